//! Parses decompressed bytes into records.
//!
//! [`RecordParser::parse_next_record_strict`] parses one record by its Content-Length and stops at the first error, which is
//! sufficient for the parallel workers. [`RecordParser::parse_next_event`] adds error recovery.

mod block;
mod funnelback;
mod header;
mod loose_page;
mod recovery;

pub use recovery::ParseEvent;

use super::decompress::{DecompressingReader, ReadBounds, StreamError, StreamPosition};
use super::framing::Framing;
use super::header::HeaderIndex;
use super::open::ArchiveFile;
use super::{Format, Header, Locator, Problem, Record};

/// Blocks up to this size are buffered without consulting the processor, because skipping them would save nothing.
const ALWAYS_BUFFERED_SIZE: u64 = 1 << 20;
/// Bytes buffered of any other block: enough for an HTTP header block and for sniffing the payload type.
pub const BLOCK_PREFIX_SIZE: usize = 64 << 10;

/// Returns true if a large block must be buffered, given its header and prefix.
pub type NeedsBlock<'a> = &'a dyn Fn(&Header<'_>, &[u8]) -> bool;

/// Per-thread buffers and decoders, borrowed by successive parsers.
#[derive(Default)]
pub struct ParserBuffers {
    pub stream: DecompressingReader,
    /// A header that was unfolded or synthesized.
    rewritten_header: Vec<u8>,
    /// The header and block prefix of a record whose block was skipped.
    record_prefix: Vec<u8>,
    block_decompressor: funnelback::BlockDecompressor,
}

/// Parses the records of one [`ArchiveFile`] in order.
pub struct RecordParser<'a> {
    /// Maximum block size to buffer. If a larger block is needed, parsing fails with [`StreamError::OutOfBounds`].
    pub max_buffered_size: u64,
    /// Blocks up to this size are buffered without calling [`NeedsBlock`].
    pub always_buffered_size: u64,
    /// Bytes that error recovery has read more than once.
    pub reread_bytes: u64,
    archive_file: &'a ArchiveFile,
    buffers: &'a mut ParserBuffers,
    /// Bytes of the last record that have not been consumed from the stream.
    borrowed_len: usize,
    recovery: Option<recovery::RecoveryState>,
    is_finished: bool,
}

/// A record header, parsed at the front of the stream.
pub struct ParsedHeader {
    pub position: StreamPosition,
    /// The header's length in the input, before unfolding or conversion.
    pub len: usize,
    pub index: HeaderIndex,
    format: Format,
    is_rewritten: bool,
}

/// A parsed record. [`RecordParser::get_record`] borrows its bytes until the parser advances.
pub struct ParsedRecord {
    /// The offset of the member in which the record ends, if the member continues and its checksum is not verified yet.
    pub unchecked_member: Option<u64>,
    /// An error in the record that does not affect framing.
    error_message: Option<String>,
    /// The error means that the record's bytes are unreliable.
    pub is_corrupt: bool,
    header: ParsedHeader,
    /// Whether the record's bytes are in the stream, rather than in `ParserBuffers::record_prefix`.
    is_in_stream: bool,
    /// The number of block bytes that are buffered.
    buffered_len: usize,
    block_len: u64,
    stored_len: Option<u64>,
    has_standard_terminator: bool,
}

/// The reason why no valid record starts at a position.
pub struct ParseError {
    position: StreamPosition,
    kind: ParseErrorKind,
    resume: ResumePoint,
}

enum ParseErrorKind {
    /// A stream error, with a description of the affected record, if any.
    Stream(StreamError, Option<String>),
    Framing(String),
    /// The bytes are not a record at all.
    NotARecord,
}

/// Where the search for the next record starts.
enum ResumePoint {
    /// At this index into the stream's buffered data.
    Ahead(usize),
    /// At an earlier position, with the number of bytes read since then.
    Back(StreamPosition, u64),
}

impl<'a> RecordParser<'a> {
    /// Creates a parser at file offset `offset`, where a record or member must start.
    pub fn new(archive_file: &'a ArchiveFile, buffers: &'a mut ParserBuffers, offset: u64, bounds: ReadBounds) -> Self {
        buffers.stream.attach_source(&archive_file.source, &archive_file.codec, offset, bounds);
        let (max_buffered_size, always_buffered_size) = (u64::MAX, ALWAYS_BUFFERED_SIZE);
        Self {
            max_buffered_size,
            always_buffered_size,
            reread_bytes: 0,
            archive_file,
            buffers,
            borrowed_len: 0,
            recovery: None,
            is_finished: false,
        }
    }

    /// Returns the stream, positioned after the last record.
    pub fn stream(&mut self) -> &mut DecompressingReader {
        self.buffers.stream.consume(std::mem::take(&mut self.borrowed_len));
        &mut self.buffers.stream
    }

    /// Returns the file offset at which a new parser can resume, `u64::MAX` at end of input, or `None` inside a
    /// compressed member or during error recovery.
    pub fn find_resume_offset(&mut self) -> Option<u64> {
        if self.is_finished {
            return Some(u64::MAX);
        }
        let (is_plain, is_recovering) = (self.archive_file.codec.is_uncompressed(), self.recovery.is_some());
        let stream = self.stream();
        let between_members = stream.buffered_bytes().is_empty() && stream.get_unverified_member_offset().is_none();
        if is_recovering || !(is_plain || between_members) {
            return None;
        }
        stream.skip_skippable_frames().ok().map(|()| stream.get_file_offset())
    }

    /// Parses the next record without error recovery. Returns `None` at end of input.
    pub fn parse_next_record_strict(
        &mut self,
        needs_block: NeedsBlock<'_>,
    ) -> Result<Option<ParsedRecord>, ParseError> {
        let Some(header) = self.parse_next_header()? else { return Ok(None) };
        let mut parsed = match self.archive_file.framing {
            Framing::Page(_) => self.read_loose_page(header, needs_block)?,
            Framing::Warc | Framing::Arc => self.read_block(header, needs_block)?,
        };
        self.decompress_block(&mut parsed, needs_block)?;
        Ok(Some(parsed))
    }

    pub fn get_file_offset(&self) -> u64 {
        self.buffers.stream.get_file_offset()
    }

    pub fn get_record_problem(&self, parsed: &ParsedRecord) -> Option<Problem> {
        parsed
            .error_message
            .as_ref()
            .map(|error_message| self.archive_file.build_problem(parsed.header.position.offset, error_message))
    }

    pub fn get_record(&self, parsed: &ParsedRecord) -> Record<'_> {
        let ParsedRecord { header, .. } = parsed;
        let ParserBuffers { stream, record_prefix, block_decompressor, .. } = &*self.buffers;
        let raw = &(if parsed.is_in_stream { stream.buffered_bytes() } else { record_prefix })
            [..header.len + parsed.buffered_len];
        let decompressed = block_decompressor.get_decompressed_bytes();
        let block = match header.format {
            Format::Funnelback if decompressed.len() as u64 == parsed.block_len => decompressed,
            Format::Funnelback => &decompressed[..decompressed.len().min(BLOCK_PREFIX_SIZE)],
            _ => &raw[header.len..],
        };
        let is_copyable = parsed.has_standard_terminator
            && parsed.is_in_stream
            && parsed.stored_len.is_some()
            && self.archive_file.is_gzip();
        Record {
            file: &self.archive_file.file,
            input: self.archive_file.input,
            locator: Locator {
                entry: self.archive_file.get_entry_index(),
                offset: header.position.offset,
                skip: header.position.skip,
            },
            stored_len: parsed.stored_len,
            format: header.format,
            header: self.build_header(header, raw),
            block,
            block_len: parsed.block_len,
            raw,
            member: is_copyable.then(|| stream.get_compressed_member(header.position.offset)).flatten(),
        }
    }

    /// Builds a [`Header`] for a parsed header whose input bytes are at the start of `raw`.
    fn build_header<'b>(&'b self, header: &ParsedHeader, raw: &'b [u8]) -> Header<'b> {
        let bytes = if header.is_rewritten { &self.buffers.rewritten_header } else { &raw[..header.len] };
        Header { bytes, index: header.index.clone() }
    }
}

impl ParsedRecord {
    fn new(header: ParsedHeader) -> Self {
        Self {
            unchecked_member: None,
            error_message: None,
            is_corrupt: false,
            is_in_stream: true,
            buffered_len: 0,
            block_len: header.index.content_length,
            stored_len: None,
            has_standard_terminator: false,
            header,
        }
    }
}

impl ParseError {
    /// Returns true if neither a record nor a member starts at the error position.
    pub fn is_missing_record_start(&self) -> bool {
        matches!(self.kind, ParseErrorKind::NotARecord | ParseErrorKind::Stream(StreamError::MissingMagic { .. }, None))
    }

    fn from_stream_error(position: StreamPosition, stream_error: StreamError) -> Self {
        Self { position, kind: ParseErrorKind::Stream(stream_error, None), resume: ResumePoint::Ahead(0) }
    }

    fn from_framing_error(position: StreamPosition, message: String, resume: ResumePoint) -> Self {
        Self { position, kind: ParseErrorKind::Framing(message), resume }
    }
}

/// Describes a record for an error message by its URI, truncated to `MAX_URI_LEN` bytes.
pub fn describe_record(header: &Header<'_>) -> String {
    const MAX_URI_LEN: usize = 200;
    match header.target_uri() {
        Some(uri) => format!("the record of {}", String::from_utf8_lossy(&uri[..uri.len().min(MAX_URI_LEN)])),
        None => "the record".into(),
    }
}
