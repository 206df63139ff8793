//! Decompression of a source, one member at a time.
//!
//! An uncompressed file is treated as a single member that needs no verification.

mod codec;
mod pipe_buffer;
mod read_buffer;
mod source;

use std::collections::VecDeque;
use std::io;

pub use codec::{Codec, GZIP_MAGIC, GzipDecoder, ZSTD_MAGIC, parse_skippable_frame_len};
use codec::{DEFLATE_WINDOW_SIZE, DecodeError, DecoderCache};
pub use read_buffer::ReadBounds;
use read_buffer::{MAX_RETAINED_MEMBER_SIZE, ReadBuffer};
pub use source::{ByteSource, SharedTempFile, SourceReader};

use crate::Parameter;

/// Range of output capacities for one decoder call. Nine pages in ten fit the minimum and are inflated in one call.
const DECODE_STEP_SIZES: std::ops::RangeInclusive<usize> = 256 << 10..=1 << 20;
/// Input and output bytes per call with [`DecompressingReader::small_reads`]: enough for a gzip header, its code tables
/// and a first line.
const SMALL_READ_SIZE: usize = 1 << 10;
/// Decompressed bytes after which the compression ratio of bzip2 is limited.
const BZIP2_RATIO_EXEMPT_SIZE: u64 = 256 << 20;

/// A read or decode error. It is returned by every read until the next [`DecompressingReader::seek`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamError {
    /// The source ends inside the member at this offset.
    Truncated { member: u64 },
    /// The member at this offset cannot be decoded, or fails its checksum, in which case its end is known.
    Corrupt { member: u64, reason: String, end: Option<u64> },
    /// No member starts here.
    MissingMagic { offset: u64 },
    /// Reading the source failed.
    Io { offset: u64, reason: String },
    /// A limit of the [`ReadBounds`] was exceeded.
    OutOfBounds,
}

impl StreamError {
    pub fn format_message(&self, codec: &Codec) -> String {
        let member = codec.get_member_name();
        match self {
            Self::Truncated { .. } => format!("the archive is truncated inside a {member}"),
            Self::Corrupt { reason, .. } => format!("a {member} is corrupt ({reason})"),
            Self::MissingMagic { .. } => format!("there are stray bytes where a {member} should start"),
            Self::Io { offset, reason } => format!("reading failed at offset {offset}: {reason}"),
            Self::OutOfBounds => "the record extends beyond the read bounds".into(),
        }
    }
}

/// The position of a decompressed byte: the file offset of its member, and its offset in that member's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamPosition {
    pub offset: u64,
    pub skip: u64,
}

/// The first bytes of a member.
pub struct MemberPrefix<'a> {
    pub compressed: &'a [u8],
    pub decompressed: &'a [u8],
}

struct MemberStart {
    offset: u64,
    /// The decompressed position of its first byte, in the same coordinates as `DecompressingReader::base`.
    start: u64,
}

/// A buffered, decompressing reader. One thread reuses it for successive sources.
#[derive(Default)]
pub struct DecompressingReader {
    /// Decode in small steps, because only a prefix may be needed.
    pub small_reads: bool,
    /// Bytes decompressed since the source was attached.
    pub decompressed_bytes: u64,
    codec: Codec,
    read_buffer: ReadBuffer,
    decoders: DecoderCache,
    buffer: Vec<u8>,
    /// The decompressed position of `buffer[0]`; in an uncompressed file, its offset.
    base: u64,
    pos: usize,
    end: usize,
    /// The members that the bytes from `pos` on came from.
    members: VecDeque<MemberStart>,
    in_member: bool,
    error: Option<StreamError>,
}

impl DecompressingReader {
    pub fn attach_source(&mut self, source: &ByteSource, codec: &Codec, offset: u64, bounds: ReadBounds) {
        self.read_buffer.attach_source(source, bounds);
        self.codec = codec.clone();
        (self.small_reads, self.decompressed_bytes) = (false, 0);
        self.seek(offset);
    }

    /// Seeks to file offset `offset`, which must be the start of a member unless the file is uncompressed.
    pub fn seek(&mut self, offset: u64) {
        self.read_buffer.seek(offset);
        self.members.clear();
        (self.base, self.pos, self.end, self.in_member, self.error) = (offset, 0, 0, false, None);
    }

    /// Seeks to `position`. Returns false if the input ends before it.
    pub fn seek_position(&mut self, position: StreamPosition) -> Result<bool, StreamError> {
        self.seek(position.offset);
        let mut remaining = position.skip;
        while remaining > 0 && self.fill_buffer(0)? {
            remaining -= self.consume_up_to(remaining);
        }
        Ok(remaining == 0)
    }

    /// Returns the buffered, decompressed bytes that have not been consumed.
    pub fn buffered_bytes(&self) -> &[u8] {
        &self.buffer[self.pos..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.pos += count;
    }

    pub fn consume_up_to(&mut self, max_bytes: u64) -> u64 {
        let count = max_bytes.min(self.buffered_bytes().len() as u64);
        self.consume(count as usize);
        count
    }

    /// Returns the position of `data()[index]`, which need not be buffered yet.
    pub fn get_stream_position(&self, index: usize) -> StreamPosition {
        let position = self.base + (self.pos + index) as u64;
        if self.codec.is_uncompressed() {
            return StreamPosition { offset: position, skip: 0 };
        }
        let is_past_end = !self.in_member && self.pos + index >= self.end;
        match self.members.partition_point(|member| member.start <= position).checked_sub(1).filter(|_| !is_past_end) {
            Some(last) => {
                StreamPosition { offset: self.members[last].offset, skip: position - self.members[last].start }
            }
            None => StreamPosition { offset: self.read_buffer.offset(), skip: 0 },
        }
    }

    /// Returns the offset of the current member if its checksum has not been verified yet.
    pub fn get_unverified_member_offset(&self) -> Option<u64> {
        self.members.back().filter(|_| self.in_member).map(|member| member.offset)
    }

    /// Returns the file offset up to which input has been consumed.
    pub fn get_file_offset(&self) -> u64 {
        if self.codec.is_uncompressed() { self.base + self.pos as u64 } else { self.read_buffer.offset() }
    }

    /// Returns true if the read bounds allow `count` more decompressed bytes.
    pub fn is_within_decompression_limit(&self, count: u64) -> bool {
        self.read_buffer
            .bounds
            .max_decompressed_bytes
            .is_none_or(|max_bytes| self.decompressed_bytes.saturating_add(count) <= max_bytes)
    }

    pub fn bytes_read(&self) -> u64 {
        self.read_buffer.bytes_read
    }

    /// Returns the compressed bytes of the member at `offset`, if it is the latest member and is still buffered.
    pub fn get_compressed_member(&self, offset: u64) -> Option<&[u8]> {
        self.members.back().filter(|member| member.offset == offset)?;
        self.read_buffer.get_bytes_since(offset).filter(|member| member.len() as u64 <= MAX_RETAINED_MEMBER_SIZE)
    }

    /// Decompresses more bytes from this or a later member; `requested_len` is a size hint. Returns false at end of
    /// input.
    pub fn fill_buffer(&mut self, requested_len: usize) -> Result<bool, StreamError> {
        while !self.fill_from_member(requested_len)? {
            if self.codec.is_uncompressed() || !self.run_with_sticky_error(Self::begin_next_member)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// At a member boundary, decompresses the start of the next member. Returns false if it is empty or there is none.
    pub fn fill_from_next_member(&mut self) -> Result<bool, StreamError> {
        Ok(self.run_with_sticky_error(Self::begin_next_member)? && self.fill_from_member(0)?)
    }

    /// Decompresses until `count` bytes are buffered or the source ends.
    pub fn fill_buffer_to_len(&mut self, count: usize) -> Result<&[u8], StreamError> {
        while self.buffered_bytes().len() < count && self.fill_buffer(count - self.buffered_bytes().len())? {}
        Ok(self.buffered_bytes())
    }

    /// Like [`fill_buffer`](Self::fill_buffer), but returns false at the end of the member, after verifying its
    /// checksum.
    pub fn fill_from_member(&mut self, requested_len: usize) -> Result<bool, StreamError> {
        self.run_with_sticky_error(|stream| {
            if stream.codec.is_uncompressed() {
                stream.read_uncompressed_bytes(requested_len)
            } else {
                stream.decode_member(requested_len)
            }
        })
    }

    /// Discards the rest of the member to verify its checksum. Returns false if more than `max_bytes` remain.
    pub fn finish_member(&mut self, max_bytes: u64) -> Result<bool, StreamError> {
        let before = self.decompressed_bytes;
        while self.in_member && self.decompressed_bytes - before <= max_bytes {
            self.pos = self.end;
            self.fill_from_member(0)?;
        }
        Ok(!self.in_member)
    }

    /// Skips zstd and LZ4 skippable frames between members.
    pub fn skip_skippable_frames(&mut self) -> Result<(), StreamError> {
        while matches!(self.codec, Codec::Zstd { .. } | Codec::Lz4)
            && !self.in_member
            && let Some(len) = parse_skippable_frame_len(self.read_buffer.fill_buffer_to_len(8)?)
        {
            let offset = self.read_buffer.offset();
            // A corrupt length would skip valid frames, so it must point to the end of the input or to another frame.
            let mut boundary_bytes = [0; 9];
            let count = self.read_buffer.read_at(offset + len - 1, &mut boundary_bytes)?;
            let next = &boundary_bytes[1..];
            if count == 0
                || (count > 1
                    && !next.starts_with(self.codec.magic_bytes())
                    && parse_skippable_frame_len(next).is_none())
            {
                return Err(StreamError::MissingMagic { offset });
            }
            self.read_buffer.seek(offset + len);
        }
        Ok(())
    }

    /// Seeks to the first occurrence of the codec's magic bytes in `from..end_offset`. Returns false if there is none.
    pub fn seek_to_next_member(&mut self, from: u64, end_offset: u64) -> Result<bool, StreamError> {
        self.seek(from.max(self.read_buffer.source.get_first_readable_offset()));
        let magic = self.codec.magic_bytes();
        while self.read_buffer.offset() < end_offset
            && self.read_buffer.fill_buffer_to_len(magic.len())?.len() >= magic.len()
        {
            let data = self.read_buffer.buffered_bytes();
            let found = memchr::memmem::find(data, magic);
            self.seek(self.read_buffer.offset() + found.unwrap_or(data.len() + 1 - magic.len()) as u64);
            if found.is_some() {
                return Ok(self.read_buffer.offset() < end_offset);
            }
        }
        Ok(false)
    }

    /// At a gzip member boundary, decompresses the start of the next member into `output` without consuming it.
    pub fn peek_gzip_member<'a>(&'a mut self, output: &'a mut [u8]) -> Result<Option<MemberPrefix<'a>>, StreamError> {
        if !matches!(self.codec, Codec::Gzip) || self.in_member {
            return Ok(None);
        }
        let compressed = self.read_buffer.fill_buffer_to_len(SMALL_READ_SIZE + output.len())?;
        let compressed = &compressed[..compressed.len().min(SMALL_READ_SIZE + output.len())];
        Ok(Some(MemberPrefix {
            compressed,
            decompressed: self.decoders.get_gzip_decoder().peek_first_member(compressed, output),
        }))
    }

    fn run_with_sticky_error(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<bool, StreamError>,
    ) -> Result<bool, StreamError> {
        match &self.error {
            Some(stream_error) => Err(stream_error.clone()),
            None => operation(self).inspect_err(|stream_error| self.error = Some(stream_error.clone())),
        }
    }

    fn begin_next_member(&mut self) -> Result<bool, StreamError> {
        self.skip_skippable_frames()?;
        self.skip_zero_padding()?;
        let (offset, magic) = (self.read_buffer.offset(), self.codec.magic_bytes());
        self.read_buffer.retain_from = offset;
        match self.read_buffer.fill_buffer_to_len(magic.len())? {
            [] => return Ok(false),
            next if next.starts_with(magic) => {}
            next if magic.starts_with(next) => return Err(StreamError::Truncated { member: offset }),
            _ => return Err(StreamError::MissingMagic { offset }),
        }
        let (position, start) = (self.base + self.pos as u64, self.base + self.end as u64);
        if self.members.back().is_some_and(|empty| empty.start == start) {
            self.members.pop_back();
        }
        self.members.push_back(MemberStart { offset, start });
        while self.members.get(1).is_some_and(|next| next.start <= position) {
            self.members.pop_front();
        }
        self.decoders.begin_member(&self.codec).map_err(|decode_error| self.build_stream_error(decode_error))?;
        self.in_member = true;
        Ok(true)
    }

    /// Skips zero bytes after the last member, which block devices add, and those that xz allows between streams.
    /// Zero bytes anywhere else may have overwritten a member.
    fn skip_zero_padding(&mut self) -> Result<(), StreamError> {
        let offset = self.read_buffer.offset();
        if offset == 0 {
            return Ok(());
        }
        while let zero_count @ 1.. =
            self.read_buffer.fill_buffer_to_len(1)?.iter().take_while(|&&byte| byte == 0).count()
        {
            self.read_buffer.consume(zero_count);
        }
        let padding_len = self.read_buffer.offset() - offset;
        let is_xz_padding = matches!(self.codec, Codec::Xz { .. }) && padding_len.is_multiple_of(4);
        if padding_len == 0 || is_xz_padding || self.read_buffer.buffered_bytes().is_empty() {
            return Ok(());
        }
        self.read_buffer.seek(offset);
        Err(StreamError::MissingMagic { offset })
    }

    fn read_uncompressed_bytes(&mut self, requested_len: usize) -> Result<bool, StreamError> {
        let offset = self.base.saturating_add(self.end as u64);
        let size = self.read_buffer.bounds.get_read_size(offset).max(requested_len.min(*DECODE_STEP_SIZES.end()));
        self.reserve_capacity(size);
        let count = self.read_buffer.read_at(offset, &mut self.buffer[self.end..self.end + size])?;
        self.end += count;
        self.decompressed_bytes += count as u64;
        Ok(count > 0)
    }

    fn decode_member(&mut self, requested_len: usize) -> Result<bool, StreamError> {
        while self.in_member {
            let capacity = match self.codec {
                _ if self.small_reads => SMALL_READ_SIZE,
                Codec::Gzip
                    if let Some(capacity) = self
                        .decoders
                        .get_gzip_decoder()
                        .estimate_small_member_capacity(self.read_buffer.buffered_bytes()) =>
                {
                    capacity
                }
                _ => requested_len.clamp(*DECODE_STEP_SIZES.start(), *DECODE_STEP_SIZES.end()),
            };
            if !self.is_within_decompression_limit(0) {
                return Err(StreamError::OutOfBounds);
            }
            self.reserve_capacity(capacity);
            let (input, buffer) = (self.read_buffer.buffered_bytes(), &mut self.buffer[..self.end + capacity]);
            let input = if self.small_reads { &input[..input.len().min(SMALL_READ_SIZE)] } else { input };
            let result = match self.codec {
                Codec::Gzip | Codec::Plain => {
                    self.decoders.get_gzip_decoder().decompress_member_bytes(input, buffer, self.end)
                }
                Codec::Zstd { .. } => self.decoders.decode_zstd(input, &mut buffer[self.end..]),
                Codec::Lz4 => self.decoders.decode_lz4(&mut self.read_buffer, &mut buffer[self.end..]),
                Codec::Xz { max_dictionary_size } => {
                    self.decoders.decode_xz(input, &mut buffer[self.end..], max_dictionary_size)
                }
                Codec::Bzip2 { max_ratio }
                    if self.decompressed_bytes
                        > self.read_buffer.bytes_read.saturating_mul(max_ratio).max(BZIP2_RATIO_EXEMPT_SIZE) =>
                {
                    Err(DecodeError::Corrupt(format!(
                        "or it unpacks over the limit of {max_ratio} to 1 {}",
                        Parameter::MaxZipRatio
                    )))
                }
                Codec::Bzip2 { .. } => self.decoders.decode_bzip2(input, &mut buffer[self.end..]),
            };
            let progress = result.map_err(|decode_error| self.build_stream_error(decode_error))?;
            self.read_buffer.consume(progress.consumed);
            self.end += progress.produced;
            self.decompressed_bytes += progress.produced as u64;
            self.in_member = !progress.is_finished;
            if progress.produced > 0 {
                return Ok(true);
            }
            if self.in_member && progress.consumed == 0 && !self.read_buffer.fill_buffer()? {
                return Err(self.build_stream_error(DecodeError::Truncated));
            }
        }
        Ok(false)
    }

    fn build_stream_error(&mut self, decode_error: DecodeError) -> StreamError {
        let member = self.members.back().map_or(0, |member| member.offset);
        self.read_buffer.read_error.take().unwrap_or_else(|| match decode_error {
            DecodeError::Truncated => StreamError::Truncated { member },
            DecodeError::Checksum(len) => {
                StreamError::Corrupt { member, reason: "wrong checksum".into(), end: Some(member + len) }
            }
            DecodeError::Corrupt(reason) => StreamError::Corrupt { member, reason, end: None },
        })
    }

    /// Returns the number of bytes decompressed so far from the current member.
    fn get_decompressed_member_len(&self) -> u64 {
        self.members.back().filter(|_| self.in_member).map_or(0, |member| self.base + self.end as u64 - member.start)
    }

    /// Ensures `capacity` free bytes after the data. Compacts the buffer whenever that is cheap, which keeps it in the
    /// CPU cache.
    fn reserve_capacity(&mut self, capacity: usize) {
        let dropped =
            self.pos.min(self.end - self.get_decompressed_member_len().min(DEFLATE_WINDOW_SIZE as u64) as usize);
        // Unconditional compaction would take quadratic time on a sequence of wrong lengths.
        if dropped > (self.end - dropped) / 4 {
            self.buffer.copy_within(dropped..self.end, 0);
            (self.base, self.pos, self.end) = (self.base + dropped as u64, self.pos - dropped, self.end - dropped);
        }
        if self.buffer.is_empty() {
            // A new zeroed allocation uses no physical memory until it is written.
            self.buffer = vec![0; capacity.max(*DECODE_STEP_SIZES.end())];
        }
        self.buffer.resize(self.buffer.len().max(self.end + capacity), 0);
    }
}

/// Calls `read` with the filled length and the rest of `output`, until `output` is full or `read` returns 0.
fn read_until_full(
    output: &mut [u8],
    mut read: impl FnMut(usize, &mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let mut filled_len = 0;
    while filled_len < output.len() {
        match read(filled_len, &mut output[filled_len..]) {
            Ok(0) => break,
            Ok(count) => filled_len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled_len)
}
