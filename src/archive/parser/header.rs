//! Parsing of the next record header, and the search for one.

use memchr::{memchr, memmem};

use super::{ParseError, ParseErrorKind, ParsedHeader, ParserBuffers, RecordParser, ResumePoint};
use crate::Parameter;
use crate::archive::decompress::StreamError;
use crate::archive::framing::Framing;
use crate::archive::header::{HeaderParseError, check_version_line, index_header, unfold_header};
use crate::archive::{Format, arc};

const VERSION_PREFIX: &[u8] = b"WARC/";
/// Below this size, reparsing an incomplete header after every read has negligible cost.
const MAX_REPARSED_HEADER_SIZE: usize = 4 << 10;

pub fn count_leading_newlines(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count()
}

impl RecordParser<'_> {
    /// Parses the next header without consuming it. Returns `None` at end of input.
    pub fn parse_next_header(&mut self) -> Result<Option<ParsedHeader>, ParseError> {
        if let Framing::Page(_) = self.archive_file.framing {
            return self.parse_page_header();
        }
        let to_parse_error = |parser: &Self, stream_error| {
            ParseError::from_stream_error(parser.buffers.stream.get_stream_position(0), stream_error)
        };
        if !self.skip_newlines().map_err(|error| to_parse_error(self, error))? {
            self.is_finished = true;
            return Ok(None);
        }
        let message = match self.read_header().map_err(|error| to_parse_error(self, error))? {
            Ok(header) => return Ok(Some(header)),
            Err(HeaderParseError::NotAHeader) => {
                let position = self.buffers.stream.get_stream_position(0);
                return Err(ParseError { position, kind: ParseErrorKind::NotARecord, resume: ResumePoint::Ahead(1) });
            }
            Err(HeaderParseError::Malformed { reason, .. }) => format!("a record's header is malformed: {reason}"),
            Err(HeaderParseError::Incomplete) if self.is_header_too_long() => {
                format!(
                    "a record's header is over the limit of {} bytes {}",
                    self.archive_file.limits.max_header,
                    Parameter::MaxHeader
                )
            }
            Err(HeaderParseError::Incomplete) => "the archive is truncated inside a record's header".into(),
        };
        Err(ParseError::from_framing_error(self.buffers.stream.get_stream_position(0), message, ResumePoint::Ahead(1)))
    }

    /// Consumes CR and LF bytes. Returns false at end of input.
    fn skip_newlines(&mut self) -> Result<bool, StreamError> {
        let stream = self.stream();
        loop {
            stream.consume(count_leading_newlines(stream.buffered_bytes()));
            if !stream.buffered_bytes().is_empty() {
                return Ok(true);
            }
            if !stream.fill_buffer(0)? {
                return Ok(false);
            }
        }
    }

    fn is_header_too_long(&self) -> bool {
        self.buffers.stream.buffered_bytes().len() as u64 >= self.archive_file.limits.max_header
    }

    /// Parses the header at the front of the stream, reading more while it is incomplete and below `max_header`.
    fn read_header(&mut self) -> Result<Result<ParsedHeader, HeaderParseError>, StreamError> {
        let mut result = self.parse_header();
        while matches!(result, Err(HeaderParseError::Incomplete)) && !self.is_header_too_long() {
            let previous_len = self.buffers.stream.buffered_bytes().len();
            if !self.buffers.stream.fill_buffer(0)? {
                return Ok(self.parse_header());
            }
            let new = &self.buffers.stream.buffered_bytes()[previous_len.saturating_sub(2)..];
            let has = |ending: &[u8]| memmem::find(new, ending).is_some();
            let is_arc = matches!(self.archive_file.framing, Framing::Arc)
                && check_version_line(self.buffers.stream.buffered_bytes()).is_err();
            if previous_len < MAX_REPARSED_HEADER_SIZE || has(b"\n\r\n") || has(b"\n\n") || is_arc && has(b"\n") {
                result = self.parse_header();
            }
        }
        Ok(result)
    }

    fn parse_header(&mut self) -> Result<ParsedHeader, HeaderParseError> {
        let ParserBuffers { stream, rewritten_header, .. } = &mut *self.buffers;
        let data = &stream.buffered_bytes()
            [..(stream.buffered_bytes().len() as u64).min(self.archive_file.limits.max_header) as usize];
        let position = stream.get_stream_position(0);
        match index_header(data) {
            Ok(index) if index.is_folded => {
                let len = index.len;
                unfold_header(&data[..len], rewritten_header);
                let malformed = HeaderParseError::Malformed {
                    offset: len,
                    reason: "WARC-Type or Content-Length is missing or invalid after unfolding".into(),
                };
                let index = index_header(rewritten_header).map_err(|_| malformed)?;
                Ok(ParsedHeader { position, len, index, format: Format::Warc, is_rewritten: true })
            }
            Ok(index) => {
                Ok(ParsedHeader { position, len: index.len, index, format: Format::Warc, is_rewritten: false })
            }
            Err(HeaderParseError::NotAHeader) if matches!(self.archive_file.framing, Framing::Arc) => {
                let line = arc::ArcHeaderLine::parse(data)?;
                Ok(ParsedHeader {
                    position,
                    len: line.len,
                    index: line.to_warc_header(rewritten_header),
                    format: Format::Arc,
                    is_rewritten: true,
                })
            }
            Err(error) => Err(error),
        }
    }

    /// Discards bytes until a complete header is at the front of the stream. Returns false at end of input, or when
    /// `should_stop`, which is called before each read, returns true.
    pub fn skip_to_next_header(&mut self, should_stop: impl Fn(&Self) -> bool) -> Result<bool, StreamError> {
        let finder = memmem::Finder::new(VERSION_PREFIX);
        loop {
            let is_arc = matches!(self.archive_file.framing, Framing::Arc);
            let stream = self.stream();
            let data = stream.buffered_bytes();
            let found = if is_arc { memchr(b'\n', data).map(|end| end + 1) } else { finder.find(data) };
            let Some(start) = found else {
                stream.consume(data.len().saturating_sub(if is_arc { 0 } else { VERSION_PREFIX.len() - 1 }));
                if should_stop(self) || !self.buffers.stream.fill_buffer(0)? {
                    return Ok(false);
                }
                if is_arc && self.is_at_member_start() && self.read_header()?.is_ok() {
                    return Ok(true);
                }
                continue;
            };
            stream.consume(start);
            // The bytes parsed for an invalid header contain no version line, except for the line that made it invalid.
            let skip_len = match self.read_header()? {
                Ok(_) => return Ok(true),
                Err(HeaderParseError::Malformed { offset, .. }) => offset,
                Err(HeaderParseError::Incomplete) if self.is_header_too_long() => {
                    self.archive_file.limits.max_header as usize / 2
                }
                Err(HeaderParseError::Incomplete) => self.buffers.stream.buffered_bytes().len(),
                Err(HeaderParseError::NotAHeader) => 0,
            };
            self.buffers.stream.consume_up_to(skip_len.max(usize::from(!is_arc)) as u64);
        }
    }

    /// At a member boundary, returns true if a header starts at the first byte of the next member. Does not skip empty
    /// members.
    pub fn member_starts_with_record(&mut self) -> bool {
        self.stream().fill_from_next_member() == Ok(true) && matches!(self.read_header(), Ok(Ok(_)))
    }

    fn is_at_member_start(&self) -> bool {
        !self.archive_file.codec.is_uncompressed() && self.buffers.stream.get_stream_position(0).skip == 0
    }

    /// Returns the fields of the header that [`parse_next_header`](Self::parse_next_header) has just returned.
    pub fn get_header(&self, header: &ParsedHeader) -> crate::archive::Header<'_> {
        self.build_header(header, self.buffers.stream.buffered_bytes())
    }
}
