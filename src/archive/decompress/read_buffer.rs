//! A buffer of compressed input, and the bounds on its reads.

use std::io::{self, Read};

use super::{ByteSource, StreamError};

/// Maximum size of a member that is retained during decompression, so that it can be copied without recompression.
pub const MAX_RETAINED_MEMBER_SIZE: u64 = 4 << 20;
/// Maximum distance that error recovery can seek back in a pipe.
const PIPE_LOOKBACK: u64 = 16 << 20;
/// Most compressed pages fit in one read of this size.
const MIN_READ_SIZE: u64 = 16 << 10;
/// Fits in the L2 cache together with its decompressed output.
const MAX_READ_SIZE: u64 = 256 << 10;

/// The read-ahead hint and the hard limits for one pass over a source.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadBounds {
    /// Reads shrink towards this offset and grow again after it. With `None`, all reads are small.
    expected_end: Option<u64>,
    /// Reading past this offset is [`StreamError::OutOfBounds`]. Only a reader without this limit releases bytes of a
    /// pipe.
    max_offset: Option<u64>,
    /// Decompressing more than this many bytes is also [`StreamError::OutOfBounds`].
    pub(super) max_decompressed_bytes: Option<u64>,
}

impl ReadBounds {
    pub fn with_expected_end(expected_end: u64) -> Self {
        Self { expected_end: Some(expected_end), ..Self::default() }
    }

    /// Returns bounds with small reads, for parsing headers and skipping blocks.
    pub fn for_header_scan() -> Self {
        Self::default()
    }

    pub fn with_limits(self, max_offset: u64, max_decompressed_bytes: u64) -> Self {
        Self { max_offset: Some(max_offset), max_decompressed_bytes: Some(max_decompressed_bytes), ..self }
    }

    pub(super) fn get_read_size(&self, offset: u64) -> usize {
        self.expected_end.map_or(0, |until| offset.abs_diff(until)).saturating_add(MIN_READ_SIZE).min(MAX_READ_SIZE)
            as usize
    }
}

#[derive(Default)]
pub struct ReadBuffer {
    pub source: ByteSource,
    pub bounds: ReadBounds,
    /// Bytes read from the source since it was attached.
    pub bytes_read: u64,
    /// Bytes from this offset on stay in the buffer, up to [`MAX_RETAINED_MEMBER_SIZE`].
    pub retain_from: u64,
    /// The error from the last call of `Read::read`.
    pub read_error: Option<StreamError>,
    buffer: Vec<u8>,
    base: u64,
    pos: usize,
    end: usize,
}

impl ReadBuffer {
    pub fn attach_source(&mut self, source: &ByteSource, bounds: ReadBounds) {
        *self = Self { source: source.clone(), bounds, buffer: std::mem::take(&mut self.buffer), ..Self::default() };
    }

    pub fn offset(&self) -> u64 {
        self.base + self.pos as u64
    }

    pub fn buffered_bytes(&self) -> &[u8] {
        &self.buffer[self.pos..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.pos += count;
    }

    /// Returns the bytes from `offset` to the current offset, if they are still buffered.
    pub fn get_bytes_since(&self, offset: u64) -> Option<&[u8]> {
        self.buffer.get(usize::try_from(offset.checked_sub(self.base)?).ok()?..self.pos)
    }

    pub fn seek(&mut self, offset: u64) {
        self.retain_from = offset;
        match offset.checked_sub(self.base).filter(|&pos| pos <= self.end as u64) {
            Some(pos) => self.pos = pos as usize,
            None => (self.base, self.pos, self.end) = (offset, 0, 0),
        }
    }

    /// Reads until `count` bytes are buffered or the source ends.
    pub fn fill_buffer_to_len(&mut self, count: usize) -> Result<&[u8], StreamError> {
        while self.buffered_bytes().len() < count && self.fill_buffer()? {}
        Ok(self.buffered_bytes())
    }

    /// Reads more bytes into the buffer. Returns false at the end of the source.
    pub fn fill_buffer(&mut self) -> Result<bool, StreamError> {
        let retained_len = self
            .offset()
            .checked_sub(self.retain_from)
            .filter(|&retained_len| retained_len <= MAX_RETAINED_MEMBER_SIZE)
            .unwrap_or(0);
        let dropped = self.pos.saturating_sub(retained_len as usize);
        if dropped > 0 {
            self.buffer.copy_within(dropped..self.end, 0);
            (self.base, self.pos, self.end) = (self.base + dropped as u64, self.pos - dropped, self.end - dropped);
        }
        let offset = self.base.saturating_add(self.end as u64);
        let free_range = self.end..self.end + self.bounds.get_read_size(offset);
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(buffer.len().max(free_range.end), 0);
        let count = self.read_at(offset, &mut buffer[free_range]);
        self.buffer = buffer;
        self.end += count.clone()?;
        Ok(count? > 0)
    }

    /// Reads from the source at `offset`, bypassing the buffer but enforcing the bounds.
    pub fn read_at(&mut self, offset: u64, output: &mut [u8]) -> Result<usize, StreamError> {
        match self.bounds.max_offset {
            Some(max_offset) if offset > max_offset => return Err(StreamError::OutOfBounds),
            Some(_) => {}
            None => self.source.release_bytes_before(offset.saturating_sub(PIPE_LOOKBACK)),
        }
        let count = self
            .source
            .read_at(offset, output)
            .map_err(|error| StreamError::Io { offset, reason: error.to_string() })?;
        self.bytes_read += count as u64;
        Ok(count)
    }
}

impl Read for ReadBuffer {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if let Err(stream_error) = self.fill_buffer_to_len(1) {
            self.read_error = Some(stream_error);
            return Err(io::ErrorKind::Other.into());
        }
        let count = self.buffered_bytes().read(output)?;
        self.consume(count);
        Ok(count)
    }
}
