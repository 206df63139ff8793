//! Error recovery: finds the next valid record and reports the range that was skipped.

use super::{NeedsBlock, ParseError, ParseErrorKind, ParsedRecord, RecordParser, ResumePoint, describe_record};
use crate::archive::decompress::{GzipDecoder, MemberPrefix, StreamError, StreamPosition};
use crate::archive::framing::starts_with_record;
use crate::archive::{Header, Problem};

/// Bytes that recovery may reread, plus [`REREAD_BUDGET_PER_BYTE`] for each input byte, before it stops seeking back.
/// Real corruption needs about one member; without a budget, a file of false matches would take quadratic time.
const BASE_REREAD_BUDGET: u64 = 256 << 20;
const REREAD_BUDGET_PER_BYTE: u64 = 16;
/// The search abandons a member that decompresses to this size without a record, at a ratio above [`BOMB_RATIO`].
const BOMB_SIZE: u64 = 1 << 30;
const BOMB_RATIO: u64 = 200;
/// Enough for a record header, and usually ends before the corrupt data that follows it.
const HEADER_PEEK_SIZE: usize = 1 << 10;

/// The result of [`RecordParser::parse_next_event`].
pub enum ParseEvent {
    Record(ParsedRecord),
    Problem(Problem),
    /// The member at this offset is corrupt, so the records decoded from it are invalid.
    CorruptMember(u64),
    /// A required block exceeds [`RecordParser::max_buffered_size`].
    TooLarge,
    End,
}

/// A parse error whose extent is not known yet.
pub struct RecoveryState {
    position: StreamPosition,
    cause: String,
    /// Whether the cause is truncation rather than corruption.
    is_truncated: bool,
    /// The offset at which to search for another member after the current one has failed.
    next_member: Option<u64>,
    is_final: bool,
}

impl RecordParser<'_> {
    /// Returns the next record, or the error that precedes it.
    pub fn parse_next_event(&mut self, needs_block: NeedsBlock<'_>) -> ParseEvent {
        if self.recovery.is_none() {
            if self.is_finished {
                return ParseEvent::End;
            }
            match self.parse_next_record_strict(needs_block) {
                Ok(parsed) => return parsed.map_or(ParseEvent::End, ParseEvent::Record),
                Err(ParseError { kind: ParseErrorKind::Stream(StreamError::OutOfBounds, _), .. }) => {
                    return ParseEvent::TooLarge;
                }
                Err(parse_error) => self.begin_recovery(parse_error),
            }
        }
        self.recover_from_parse_error()
    }

    /// Converts `parse_error` to a [`Problem`], for callers that do not recover.
    pub fn to_problem(&self, parse_error: &ParseError) -> Problem {
        self.archive_file.build_problem(parse_error.position.offset, &self.format_error(&parse_error.kind))
    }

    pub fn build_stream_problem(&self, offset: u64, stream_error: StreamError) -> Problem {
        self.archive_file.build_problem(offset, &self.format_error(&ParseErrorKind::Stream(stream_error, None)))
    }

    fn format_error(&self, kind: &ParseErrorKind) -> String {
        match kind {
            ParseErrorKind::Framing(message) => message.clone(),
            ParseErrorKind::NotARecord => "there are stray bytes where a record should start".into(),
            ParseErrorKind::Stream(stream_error, None) => stream_error.format_message(&self.archive_file.codec),
            ParseErrorKind::Stream(stream_error, Some(record)) => {
                format!("{}, in {record}", stream_error.format_message(&self.archive_file.codec))
            }
        }
    }

    /// Describes the first record of the corrupt gzip member at offset `member`, if its header is decodable. A small
    /// member fails in a single decoder call, before its header is parsed.
    fn describe_first_record(&self, member: u64) -> Option<String> {
        let (mut compressed, mut decompressed) = ([0; HEADER_PEEK_SIZE], [0; HEADER_PEEK_SIZE]);
        let count = self.archive_file.source.read_at(member, &mut compressed).ok()?;
        Header::parse(GzipDecoder::default().peek_first_member(&compressed[..count], &mut decompressed))
            .map(|header| describe_record(&header))
    }

    fn begin_recovery(&mut self, mut parse_error: ParseError) {
        if let ParseErrorKind::Stream(StreamError::Corrupt { member, .. }, record @ None) = &mut parse_error.kind
            && self.archive_file.is_gzip()
        {
            *record = self.describe_first_record(*member);
        }
        let is_truncated = matches!(parse_error.kind, ParseErrorKind::Stream(StreamError::Truncated { .. }, _));
        let (position, cause) = (parse_error.position, self.format_error(&parse_error.kind));
        self.recovery =
            Some(RecoveryState { position, cause, is_truncated, next_member: None, is_final: self.is_finished });
        let (earliest, can_reread) = (self.archive_file.source.get_first_readable_offset(), self.has_reread_budget(1));
        let stream = &mut self.buffers.stream;
        match (parse_error.resume, &parse_error.kind) {
            // The stream returns its error again when the search reaches it.
            (ResumePoint::Back(..), ParseErrorKind::Stream(..)) => {}
            // A member that starts with this record contains no other, even if the payload resembles one.
            (
                ResumePoint::Ahead(_),
                ParseErrorKind::Stream(StreamError::Truncated { member } | StreamError::Corrupt { member, .. }, _),
            ) if position == (StreamPosition { offset: *member, skip: 0 }) => {
                stream.consume(stream.buffered_bytes().len());
            }
            (ResumePoint::Ahead(count), _) => stream.consume(count),
            (ResumePoint::Back(block, _), _)
                if self.archive_file.codec.is_uncompressed() && block.offset < earliest =>
            {
                stream.seek(earliest)
            }
            (ResumePoint::Back(block, skipped_len), _)
                if block.offset >= earliest && (can_reread || skipped_len == 0) =>
            {
                self.reread_bytes += skipped_len + block.skip;
                // The stream retains any error from this seek.
                let _ = stream.seek_position(block);
            }
            (ResumePoint::Back(..), _) => {}
        }
    }

    fn has_reread_budget(&self, budget_factor: u64) -> bool {
        let budget = self
            .buffers
            .stream
            .get_file_offset()
            .saturating_mul(REREAD_BUDGET_PER_BYTE)
            .saturating_add(BASE_REREAD_BUDGET);
        self.reread_bytes < budget.saturating_mul(budget_factor)
    }

    /// Searches until it finds the next record, the end of the input, or a corrupt member.
    fn recover_from_parse_error(&mut self) -> ParseEvent {
        let Some(mut recovery) = self.recovery.take() else { return ParseEvent::End };
        while !recovery.is_final {
            let decompressed = self.buffers.stream.decompressed_bytes;
            let stream_error = match self.find_next_record(&mut recovery) {
                Ok(true) => {
                    self.buffers.stream.small_reads = false;
                    return ParseEvent::Problem(
                        self.build_recovery_problem(&recovery, Some(self.buffers.stream.get_stream_position(0))),
                    );
                }
                Ok(false) => break,
                Err(stream_error) => stream_error,
            };
            let was_false_match = self.buffers.stream.small_reads;
            if was_false_match {
                self.reread_bytes += self.buffers.stream.decompressed_bytes - decompressed;
            }
            if let Some(member) = self.skip_failed_member(stream_error, &mut recovery).filter(|_| !was_false_match) {
                self.recovery = Some(recovery);
                return ParseEvent::CorruptMember(member);
            }
        }
        self.is_finished = true;
        ParseEvent::Problem(self.build_recovery_problem(&recovery, None))
    }

    fn find_next_record(&mut self, recovery: &mut RecoveryState) -> Result<bool, StreamError> {
        if let Some(from) = recovery.next_member.take()
            && !self.seek_to_candidate_member(from, recovery.is_truncated)?
        {
            return Ok(false);
        }
        let (decompressed, compressed) =
            (self.buffers.stream.decompressed_bytes, self.buffers.stream.get_file_offset());
        let is_bomb = |parser: &Self| {
            let searched = parser.buffers.stream.decompressed_bytes - decompressed;
            searched > BOMB_SIZE
                && searched / BOMB_RATIO > parser.buffers.stream.get_file_offset().saturating_sub(compressed)
        };
        let found = self.skip_to_next_header(is_bomb)?;
        match self.buffers.stream.get_unverified_member_offset() {
            Some(member) if !found => {
                let end = Some(self.buffers.stream.get_file_offset());
                Err(StreamError::Corrupt {
                    member,
                    reason: format!("it decompresses to over {} GiB without a record", BOMB_SIZE >> 30),
                    end,
                })
            }
            None if !found && is_bomb(self) => self.find_next_record(recovery),
            _ => Ok(found),
        }
    }

    /// Seeks to the next candidate member at or after `from`. Once the reread budget is exhausted, a candidate must
    /// start with a record.
    fn seek_to_candidate_member(&mut self, mut from: u64, is_truncated: bool) -> Result<bool, StreamError> {
        while self.buffers.stream.seek_to_next_member(from, u64::MAX)? {
            let start = self.get_file_offset();
            self.buffers.stream.small_reads = true;
            if (self.has_reread_budget(1) || self.member_may_start_with_record()?)
                && (!is_truncated || self.can_decode_remaining_members(start))
            {
                return Ok(true);
            }
            from = start + 1;
        }
        Ok(false)
    }

    /// Returns true if the members from `start` decode to the end of the input. A truncated member either overran valid
    /// members, or is a truncated download that contains members of its own.
    fn can_decode_remaining_members(&mut self, start: u64) -> bool {
        let mut result = Ok(true);
        while result == Ok(true) && self.has_reread_budget(2) {
            let stream = &mut self.buffers.stream;
            result = stream.fill_buffer(0);
            self.reread_bytes += stream.consume_up_to(u64::MAX);
        }
        self.reread_bytes += self.get_file_offset() - start;
        self.buffers.stream.seek(start);
        result == Ok(false)
    }

    /// A cheap check at a member boundary that rejects nearly all gzip streams inside payloads.
    pub fn member_may_start_with_record(&mut self) -> Result<bool, StreamError> {
        let mut first = [0; 16];
        let peeked = self.buffers.stream.peek_gzip_member(&mut first)?;
        Ok(peeked.is_none_or(|MemberPrefix { decompressed: first, .. }| {
            !first.is_empty() && starts_with_record(first, &self.archive_file.framing) != Some(false)
        }))
    }

    /// Sets the offset at which the search resumes after `stream_error`. Returns the offset of the member that it
    /// invalidates, if any.
    fn skip_failed_member(&mut self, stream_error: StreamError, recovery: &mut RecoveryState) -> Option<u64> {
        let current_offset = self.buffers.stream.get_file_offset();
        let (member, end, is_corrupt) = match &stream_error {
            StreamError::MissingMagic { offset } => {
                recovery.next_member = Some(offset + 1);
                return None;
            }
            StreamError::Io { .. } | StreamError::OutOfBounds => {
                let cause = stream_error.format_message(&self.archive_file.codec);
                if !recovery.cause.starts_with(&cause) {
                    recovery.cause = format!("{}; then {cause}", recovery.cause);
                }
                recovery.is_final = true;
                return None;
            }
            // Data before a truncation is valid, unless it failed to parse: a corrupt member may also extend to the end
            // of the input.
            StreamError::Truncated { member } => (*member, None, !recovery.is_truncated),
            StreamError::Corrupt { member, end, .. } => (*member, *end, true),
        };
        if is_corrupt && member <= recovery.position.offset {
            if !recovery.cause.starts_with(&stream_error.format_message(&self.archive_file.codec)) {
                recovery.cause = stream_error.format_message(&self.archive_file.codec);
            }
            recovery.position = StreamPosition { offset: member, skip: 0 };
        }
        // Prefer the member's end, because its content may include a stored archive. If the end is unknown, the decoder
        // may have overrun valid members.
        let end = end.filter(|&end| end == current_offset || self.archive_file.is_member_boundary(end));
        self.reread_bytes += current_offset.saturating_sub(member);
        recovery.next_member =
            Some(end.unwrap_or(if self.has_reread_budget(2) { 0 } else { current_offset }).max(member + 1));
        is_corrupt.then_some(member)
    }

    fn build_recovery_problem(&self, recovery: &RecoveryState, next: Option<StreamPosition>) -> Problem {
        let RecoveryState { position, cause, .. } = recovery;
        let extent = match next {
            None => "nothing after it could be read".to_owned(),
            Some(next) if next.offset == position.offset => {
                format!(
                    "{} decompressed bytes lost, starting at byte {} of the member",
                    next.skip.saturating_sub(position.skip),
                    position.skip
                )
            }
            Some(next) => {
                let lost_bytes = next.offset.saturating_sub(position.offset);
                format!("{lost_bytes} bytes lost, up to the next record at offset {}", next.offset)
            }
        };
        self.archive_file.build_problem(position.offset, &format!("{cause}; {extent}"))
    }
}
