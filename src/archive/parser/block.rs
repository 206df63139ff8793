//! Buffers or skips a block, and checks that the record ends at its Content-Length.

use memchr::memmem;

use super::header::count_leading_newlines;
use super::{
    BLOCK_PREFIX_SIZE, NeedsBlock, ParseError, ParseErrorKind, ParsedHeader, ParsedRecord, RecordParser, ResumePoint,
    describe_record, funnelback,
};
use crate::Parameter;
use crate::archive::decompress::StreamError;
use crate::archive::framing::{Framing, starts_with_record};
use crate::archive::verify_digests::DigestVerifier;
use crate::archive::{Format, Header, RecordType, arc};

/// Maximum number of newline bytes buffered after a block. Further ones are skipped.
const MAX_BUFFERED_NEWLINES: usize = 4 << 10;
/// Bytes examined after a block: enough for a version line, or an ARC header line with a URL of typical length.
const LOOKAHEAD_SIZE: usize = 4 << 10;

/// Why a block was not read to its end.
enum BlockReadError {
    Stream(StreamError),
    /// The archive ends inside the block.
    UnexpectedEof,
    /// A member inside the block starts with another record.
    NextRecord,
    /// The block is followed by neither a blank line nor a record.
    MissingTerminator,
}

impl From<StreamError> for BlockReadError {
    fn from(stream_error: StreamError) -> Self {
        Self::Stream(stream_error)
    }
}

/// Returns true if a record starts in `bytes[1..end]` and extends past `end`. A Content-Length that is too large may
/// end at a blank line of the next record by coincidence.
fn ends_inside_record(bytes: &[u8], end: usize) -> bool {
    let last = memmem::rfind(&bytes[..end], b"\nWARC/").map(|line_end| line_end + 1);
    let record_end = last.and_then(|record_start| {
        Header::parse(&bytes[record_start..])
            .map(|header| header.content_length().saturating_add((record_start + header.as_bytes().len()) as u64))
    });
    record_end.is_some_and(|record_end| record_end > end as u64)
}

impl RecordParser<'_> {
    pub(super) fn read_block(
        &mut self,
        header: ParsedHeader,
        needs_block: NeedsBlock<'_>,
    ) -> Result<ParsedRecord, ParseError> {
        let (limit, len) = (self.archive_file.limits.max_record, header.index.content_length);
        if len > limit {
            let name = describe_record(&self.get_header(&header));
            let message = format!("{name} claims {len} bytes, over the limit of {limit} {}", Parameter::MaxRecord);
            return Err(ParseError::from_framing_error(header.position, message, ResumePoint::Ahead(header.len)));
        }
        let mut parsed = ParsedRecord::new(header);
        let mut resume = ResumePoint::Ahead(parsed.header.len);
        match self.read_and_verify_block(&mut parsed, needs_block, &mut resume) {
            Ok(()) => Ok(parsed),
            Err(block_error) => Err(self.to_parse_error(&parsed, block_error, resume)),
        }
    }

    /// Parses the next header and buffers only a prefix of the block, without consuming it. The rest is not validated.
    pub fn parse_record_prefix(&mut self) -> Result<Option<ParsedRecord>, ParseError> {
        let Some(header) = self.parse_next_header()? else { return Ok(None) };
        if header.format == Format::Loose {
            return self.read_loose_page(header, &|_, _| false).map(Some);
        }
        let mut parsed = ParsedRecord::new(header);
        parsed.buffered_len = parsed.block_len.min(BLOCK_PREFIX_SIZE as u64) as usize;
        match self.buffer_block(&parsed.header, parsed.buffered_len) {
            Ok(()) => Ok(Some(parsed)),
            Err(block_error) => Err(self.to_parse_error(&parsed, block_error, ResumePoint::Ahead(0))),
        }
    }

    fn read_and_verify_block(
        &mut self,
        parsed: &mut ParsedRecord,
        needs_block: NeedsBlock<'_>,
        resume: &mut ResumePoint,
    ) -> Result<(), BlockReadError> {
        let (header_len, len) = (parsed.header.len, parsed.block_len);
        let should_buffer = len <= self.always_buffered_size.min(self.archive_file.limits.max_block)
            || self.should_buffer_block(parsed, needs_block)?;
        let mut verifier = self.archive_file.verify_digests.then(|| {
            let header = self.get_header(&parsed.header);
            DigestVerifier::new(&header, header.segment_number().is_none())
        });
        if should_buffer {
            parsed.buffered_len = len as usize;
            self.buffer_block(&parsed.header, parsed.buffered_len)?;
            self.check_record_end(parsed, header_len + parsed.buffered_len)?;
            let block = &self.buffers.stream.buffered_bytes()[header_len..][..parsed.buffered_len];
            verifier.iter_mut().for_each(|verifier| verifier.update(block));
        } else {
            self.skip_block(parsed, verifier.as_mut(), resume)?;
            self.check_record_end(parsed, 0)?;
        }
        if let Some(Err(mismatch)) = verifier.map(DigestVerifier::finish) {
            parsed.is_corrupt = mismatch.invalidates_record();
            parsed.error_message = Some(mismatch.format_message(&describe_record(&self.get_record_header(parsed))));
        }
        Ok(())
    }

    /// Returns true if a block above `always_buffered_size` must be buffered in full.
    fn should_buffer_block(
        &mut self,
        parsed: &mut ParsedRecord,
        needs_block: NeedsBlock<'_>,
    ) -> Result<bool, BlockReadError> {
        parsed.buffered_len = parsed.block_len.min(BLOCK_PREFIX_SIZE as u64).min(self.always_buffered_size) as usize;
        self.buffer_block(&parsed.header, parsed.buffered_len)?;
        let header = self.get_header(&parsed.header);
        let prefix = &self.buffers.stream.buffered_bytes()[parsed.header.len..][..parsed.buffered_len];
        if !funnelback::is_compressed_block(&header, prefix) && !needs_block(&header, prefix) {
            return Ok(parsed.buffered_len as u64 == parsed.block_len);
        }
        if parsed.block_len > self.archive_file.limits.max_block {
            // The limit is reported once, for the joined record.
            let is_continuation = header.record_type() == RecordType::Continuation;
            parsed.error_message = (!is_continuation)
                .then(|| self.archive_file.limits.format_block_limit_error(&describe_record(&header)));
            parsed.buffered_len = parsed.buffered_len.min(self.archive_file.limits.max_block as usize);
            return Ok(false);
        }
        if parsed.block_len > self.max_buffered_size { Err(StreamError::OutOfBounds.into()) } else { Ok(true) }
    }

    /// Reads until the header and `count` bytes of the block are buffered.
    fn buffer_block(&mut self, header: &ParsedHeader, count: usize) -> Result<(), BlockReadError> {
        loop {
            let available_len = self.buffers.stream.buffered_bytes().len() - header.len;
            if available_len >= count {
                return Ok(());
            }
            self.read_more_block_bytes(header, available_len as u64, count - available_len)?;
        }
    }

    /// Copies the header and block prefix, and skips the rest of the block.
    fn skip_block(
        &mut self,
        parsed: &mut ParsedRecord,
        mut verifier: Option<&mut DigestVerifier>,
        resume: &mut ResumePoint,
    ) -> Result<(), BlockReadError> {
        let (header, len, stream) = (&parsed.header, parsed.block_len, &mut self.buffers.stream);
        if !stream.is_within_decompression_limit(len) {
            return Err(StreamError::OutOfBounds.into());
        }
        self.buffers.record_prefix.clear();
        self.buffers.record_prefix.extend_from_slice(&stream.buffered_bytes()[..header.len + parsed.buffered_len]);
        parsed.is_in_stream = false;
        let block = stream.get_stream_position(header.len);
        stream.consume(header.len);
        let mut consumed_len = 0;
        if self.archive_file.codec.is_uncompressed() && verifier.is_none() {
            // Read the last byte to detect truncation.
            consumed_len = len - 1;
            stream.seek(block.offset.saturating_add(consumed_len));
        }
        let seeked_len = consumed_len;
        loop {
            let stream = &mut self.buffers.stream;
            let chunk =
                &stream.buffered_bytes()[..(len - consumed_len).min(stream.buffered_bytes().len() as u64) as usize];
            verifier.iter_mut().for_each(|verifier| verifier.update(chunk));
            consumed_len += stream.consume_up_to(len - consumed_len);
            *resume = ResumePoint::Back(block, consumed_len - seeked_len);
            if consumed_len == len {
                return Ok(());
            }
            self.read_more_block_bytes(header, consumed_len, 0).inspect_err(|block_error| {
                if let BlockReadError::NextRecord = block_error {
                    *resume = ResumePoint::Ahead(0);
                }
            })?;
        }
    }

    fn read_more_block_bytes(
        &mut self,
        header: &ParsedHeader,
        available_len: u64,
        requested_len: usize,
    ) -> Result<(), BlockReadError> {
        let stream = &mut self.buffers.stream;
        if stream.fill_from_member(requested_len)? {
            return Ok(());
        }
        let boundary = stream.buffered_bytes().len();
        if !stream.fill_buffer(requested_len)? {
            return Err(BlockReadError::UnexpectedEof);
        }
        // With one record per member, a Content-Length that is too large would include the following records. However,
        // a writer that puts header and block in separate members may be storing a WARC file as the payload.
        let starts_record =
            starts_with_record(&stream.buffered_bytes()[boundary..], &self.archive_file.framing) == Some(true);
        if starts_record && header.position.skip == 0 && available_len > 0 {
            Err(BlockReadError::NextRecord)
        } else {
            Ok(())
        }
    }

    /// Validates the bytes after the block, which ends at index `end` of the stream's data, and records the record's
    /// extent.
    fn check_record_end(&mut self, parsed: &mut ParsedRecord, end: usize) -> Result<(), BlockReadError> {
        let (stream, framing) = (&mut self.buffers.stream, &self.archive_file.framing);
        let (count, starts_record) = loop {
            let after = &stream.buffered_bytes()[end..];
            let count = count_leading_newlines(&after[..after.len().min(MAX_BUFFERED_NEWLINES)]);
            let starts_record = starts_with_record(&after[count..after.len().min(count + LOOKAHEAD_SIZE)], framing);
            if starts_record.is_some() || after.len() >= count + LOOKAHEAD_SIZE {
                break (count, starts_record);
            }
            let more_follows = after.len() > count;
            match stream.fill_from_member(0) {
                Ok(true) => {}
                Ok(false) => break (count, starts_record),
                Err(StreamError::Truncated { .. }) if more_follows => break (count, starts_record),
                Err(stream_error) => return Err(stream_error.into()),
            }
        };
        let (terminator, next) = stream.buffered_bytes()[end..].split_at(count);
        let is_terminated = match framing {
            Framing::Arc => count > 0 && (next.starts_with(b"\0") || arc::starts_with_scheme(next)),
            _ => terminator.starts_with(if parsed.header.index.has_bare_line_feeds { b"\n\n" } else { b"\r\n\r\n" }),
        };
        let is_mid_line = matches!(framing, Framing::Arc) && count == 0 && !arc::starts_with_known_scheme(next);
        if is_mid_line
            || starts_record == Some(false) && (!is_terminated || ends_inside_record(stream.buffered_bytes(), end))
        {
            return Err(BlockReadError::MissingTerminator);
        }
        parsed.has_standard_terminator = terminator == b"\r\n\r\n" && parsed.header.format == Format::Warc;
        parsed.unchecked_member = stream.get_unverified_member_offset();
        parsed.stored_len = match self.archive_file.codec.is_uncompressed() {
            true => Some(parsed.header.len as u64 + parsed.block_len),
            false if parsed.header.position.skip == 0 && next.is_empty() => {
                Some(stream.get_file_offset() - parsed.header.position.offset)
            }
            false => None,
        };
        self.borrowed_len = end + count;
        Ok(())
    }

    fn get_record_header(&self, parsed: &ParsedRecord) -> Header<'_> {
        self.build_header(
            &parsed.header,
            if parsed.is_in_stream { self.buffers.stream.buffered_bytes() } else { &self.buffers.record_prefix },
        )
    }

    fn to_parse_error(&self, parsed: &ParsedRecord, block_error: BlockReadError, resume: ResumePoint) -> ParseError {
        let name = describe_record(&self.get_record_header(parsed));
        let wrong_length = format!("{name} does not end where its Content-Length of {} says", parsed.block_len);
        let kind = match block_error {
            BlockReadError::Stream(stream_error) => ParseErrorKind::Stream(stream_error, Some(name)),
            BlockReadError::UnexpectedEof => {
                ParseErrorKind::Framing(format!("{wrong_length}: the archive is truncated, or the length is wrong"))
            }
            BlockReadError::NextRecord | BlockReadError::MissingTerminator => ParseErrorKind::Framing(wrong_length),
        };
        ParseError { position: parsed.header.position, kind, resume }
    }
}
