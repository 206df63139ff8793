//! Borrowed and owned archive records.

use std::borrow::Cow;
use std::sync::Arc;

use super::header::HeaderIndex;
use super::{Header, Locator, Problem};

/// The format in which a record is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// A WARC record.
    Warc,
    /// A WARC record with a gzip-compressed block, as written by Funnelback. `block` is decompressed; `raw` is not.
    Funnelback,
    /// Several WARC segments. `block` is their concatenation; `header` and `raw` are those of the first.
    Segmented,
    /// An ARC entry.
    Arc,
    /// A standalone page: a `response` if it starts with an HTTP header block, otherwise a `resource`.
    Loose,
}

/// A record borrowed from the reader's buffers, as passed to a [`Job`](super::Job).
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// The name of its input.
    pub file: &'a Arc<str>,
    /// The index of its input in [`Reader::inputs`](super::Reader::inputs).
    pub input: usize,
    /// The location of the record in that input.
    pub locator: Locator,
    /// The record's size in the file, as a CDX index counts it. `None` if it shares a compressed member.
    pub stored_len: Option<u64>,
    /// The storage format.
    pub format: Format,
    /// The header fields.
    pub header: Header<'a>,
    /// The block, or only a prefix of it: see [`is_whole`](Self::is_whole).
    pub block: &'a [u8],
    /// The length of the full block. If that is unknown, a value greater than `block.len()`.
    pub block_len: u64,
    /// The header and block as stored, without the record terminator. Only a prefix, unless the block is complete.
    pub raw: &'a [u8],
    /// The compressed gzip member, if it contains exactly this WARC record with a standard terminator and is at most 4
    /// MiB.
    pub member: Option<&'a [u8]>,
}

impl<'a> Record<'a> {
    /// Returns true if `block` is complete. Otherwise the processor did not request it or a problem has been reported,
    /// and [`Reader::stream`](super::Reader::stream) reads the full block.
    pub fn is_whole(&self) -> bool {
        self.block.len() as u64 == self.block_len
    }

    /// Returns the target URI, or an empty string. Invalid UTF-8 is percent-encoded, so that distinct URIs stay
    /// distinct.
    pub fn uri(&self) -> Cow<'a, str> {
        let bytes = self.header.target_uri().unwrap_or_default();
        str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            let mut text = String::new();
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
            }
            Cow::Owned(text)
        })
    }

    /// Creates a [`Problem`] at this record's offset.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.file.clone(), self.locator.offset, message)
    }

    /// Returns a copy that outlives the reader's buffers.
    pub fn to_owned_record(&self) -> OwnedRecord {
        let mut bytes = Vec::new();
        let layout = RecordLayout::append_record(self, &mut bytes);
        OwnedRecord { file: self.file.clone(), bytes, layout }
    }

    /// Returns an owned copy whose block is `bytes`, reusing that allocation.
    pub(super) fn to_owned_with_block(&self, mut bytes: Vec<u8>) -> OwnedRecord {
        let block = 0..bytes.len();
        let layout = RecordLayout { block, ..RecordLayout::append_record(self, &mut bytes) };
        OwnedRecord { file: self.file.clone(), bytes, layout }
    }
}

/// A record that owns its bytes.
#[derive(Clone, Debug)]
pub struct OwnedRecord {
    file: Arc<str>,
    bytes: Vec<u8>,
    layout: RecordLayout,
}

impl OwnedRecord {
    /// Returns a borrowed view of the record.
    pub fn as_record(&self) -> Record<'_> {
        self.layout.to_record(&self.file, &self.bytes)
    }
}

/// A record's metadata and byte ranges in a buffer that may contain several records.
#[derive(Clone, Debug)]
pub(super) struct RecordLayout {
    input: usize,
    locator: Locator,
    stored_len: Option<u64>,
    format: Format,
    header_index: HeaderIndex,
    block_len: u64,
    header: ByteRange,
    block: ByteRange,
    raw: ByteRange,
    member: Option<ByteRange>,
}

type ByteRange = std::ops::Range<usize>;

impl RecordLayout {
    /// Copies `record` to the end of `buffer`.
    pub fn append_record(record: &Record<'_>, buffer: &mut Vec<u8>) -> Self {
        buffer.reserve(record.raw.len() + record.member.map_or(0, <[u8]>::len));
        let mut copy = |bytes: &[u8]| {
            buffer.extend_from_slice(bytes);
            buffer.len() - bytes.len()..buffer.len()
        };
        let raw = copy(record.raw);
        let member = record.member.map(&mut copy);
        // The header and block are usually subslices of `raw`, and then need no separate copy.
        let raw_pointers = record.raw.as_ptr_range();
        let mut locate_or_copy = |slice: &[u8]| {
            let slice_pointers = slice.as_ptr_range();
            if slice_pointers.start < raw_pointers.start || slice_pointers.end > raw_pointers.end {
                return copy(slice);
            }
            let start = raw.start + (slice_pointers.start.addr() - raw_pointers.start.addr());
            start..start + slice.len()
        };
        Self {
            input: record.input,
            locator: record.locator,
            stored_len: record.stored_len,
            format: record.format,
            header_index: record.header.index.clone(),
            block_len: record.block_len,
            header: locate_or_copy(record.header.bytes),
            block: locate_or_copy(record.block),
            raw,
            member,
        }
    }

    pub fn to_record<'a>(&self, file: &'a Arc<str>, buffer: &'a [u8]) -> Record<'a> {
        Record {
            file,
            input: self.input,
            locator: self.locator,
            stored_len: self.stored_len,
            format: self.format,
            header: Header { bytes: &buffer[self.header.clone()], index: self.header_index.clone() },
            block: &buffer[self.block.clone()],
            block_len: self.block_len,
            raw: &buffer[self.raw.clone()],
            member: self.member.clone().map(|span| &buffer[span]),
        }
    }
}
