//! Thread-safe positioned reads from files, pipes, memory and HTTP ranges.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use super::pipe_buffer::PipeBuffer;
use super::read_until_full;
use crate::archive::lock_ignoring_poison;
use crate::archive::remote::RemoteReader;

/// A file, a pipe, an in-memory buffer or a remote body, or a byte range of one.
#[derive(Clone, Default)]
pub struct ByteSource {
    storage: SourceStorage,
    base: u64,
    len: Option<u64>,
}

#[derive(Clone, Default)]
enum SourceStorage {
    #[default]
    Empty,
    File(Arc<File>),
    Bytes(Arc<Vec<u8>>),
    Pipe(Arc<PipeBuffer>),
    Ranges(Arc<Mutex<RemoteReader>>),
}

impl ByteSource {
    pub fn from_file(file: File, len: u64) -> Self {
        Self { storage: SourceStorage::File(Arc::new(file)), base: 0, len: Some(len) }
    }

    pub fn from_bytes(bytes: Arc<Vec<u8>>) -> Self {
        Self { len: Some(bytes.len() as u64), storage: SourceStorage::Bytes(bytes), base: 0 }
    }

    pub fn from_pipe(pipe: impl Read + Send + 'static) -> Self {
        Self::from_pipe_at(0, |_| pipe)
    }

    /// Creates a pipe source that starts at or shortly before `offset`. `open` receives the exact start offset.
    pub fn from_pipe_at<R: Read + Send + 'static>(offset: u64, open: impl FnOnce(u64) -> R) -> Self {
        Self { storage: SourceStorage::Pipe(Arc::new(PipeBuffer::new(offset, open))), base: 0, len: None }
    }

    /// Creates a source that uses range requests. Returns `None` if the server does not support them or gives no
    /// length.
    pub fn from_remote_ranges(remote: &RemoteReader) -> Option<Self> {
        let len = remote.length().filter(|_| remote.supports_ranges())?;
        Some(Self { storage: SourceStorage::Ranges(Arc::new(Mutex::new(remote.clone_at(0)))), base: 0, len: Some(len) })
    }

    /// Converts a remote source to a pipe, so that one full pass is a single download instead of many range requests.
    pub fn into_sequential(self) -> Self {
        match (&self.storage, self.len) {
            (SourceStorage::Ranges(remote), Some(len)) => {
                Self::from_pipe(lock_ignoring_poison(remote).clone_at(self.base).take(len))
            }
            _ => self,
        }
    }

    /// Copies all bytes of a reader to a temporary file that is deleted when the source is dropped.
    pub fn from_temp_copy(bytes: impl Read) -> io::Result<Self> {
        SharedTempFile::default().append_stream(bytes)
    }

    /// Returns the range of at most `len` bytes that begins at `start`.
    pub fn slice(&self, start: u64, len: u64) -> Self {
        let len = self.len.map(|total_len| total_len.saturating_sub(start).min(len));
        Self { storage: self.storage.clone(), base: self.base.saturating_add(start), len }
    }

    /// Returns `None` for a pipe, which discards [released](Self::release_bytes_before) bytes.
    pub fn len(&self) -> Option<u64> {
        self.len
    }

    /// Reads at `offset` until `output` is full or the source ends.
    pub fn read_at(&self, offset: u64, output: &mut [u8]) -> io::Result<usize> {
        let remaining = self.len.map_or(u64::MAX, |len| len.saturating_sub(offset));
        let requested_len = (output.len() as u64).min(remaining) as usize;
        let (absolute_offset, output) = (self.base.saturating_add(offset), &mut output[..requested_len]);
        match &self.storage {
            _ if output.is_empty() => Ok(0),
            SourceStorage::Empty => Ok(0),
            SourceStorage::File(file) => read_exact_bytes(output, |filled_len, rest| {
                read_file_at(file, absolute_offset + filled_len as u64, rest)
            }),
            SourceStorage::Bytes(bytes) => (&bytes[absolute_offset as usize..]).read(output),
            SourceStorage::Pipe(pipe_buffer) => pipe_buffer.read_at(absolute_offset, output),
            SourceStorage::Ranges(remote) => {
                let mut remote = lock_ignoring_poison(remote);
                remote.seek(SeekFrom::Start(absolute_offset))?;
                read_exact_bytes(output, |_, rest| remote.read(rest))
            }
        }
    }

    /// Returns true if the source has a byte at `offset`. A pipe is read up to that offset.
    pub fn has_byte_at(&self, offset: u64) -> bool {
        self.len.map_or_else(|| matches!(self.read_at(offset, &mut [0]), Ok(1)), |len| offset < len)
    }

    /// Allows a pipe to discard the bytes before `offset`.
    pub fn release_bytes_before(&self, offset: u64) {
        if let SourceStorage::Pipe(pipe_buffer) = &self.storage {
            pipe_buffer.release_bytes_before(self.base.saturating_add(offset));
        }
    }

    /// Returns the first offset that has not been released.
    pub fn get_first_readable_offset(&self) -> u64 {
        match &self.storage {
            SourceStorage::Pipe(pipe_buffer) => pipe_buffer.get_released_offset().saturating_sub(self.base),
            _ => 0,
        }
    }

    /// Returns a sequential reader that releases the bytes it has read.
    pub fn create_reader(&self) -> SourceReader {
        SourceReader { source: self.clone(), offset: 0 }
    }
}

/// Like [`read_until_full`], but fails on a short read: the range is within the input's size at the start of the run.
fn read_exact_bytes(output: &mut [u8], read: impl FnMut(usize, &mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
    let count = read_until_full(output, read)?;
    if count < output.len() {
        return Err(io::Error::other("the file shrank during the run; run again when nothing is writing to it"));
    }
    Ok(count)
}

/// A temporary file shared by many sources. It is created on first use, and deleted when the last source is dropped.
#[derive(Default)]
pub struct SharedTempFile {
    file: Option<Arc<File>>,
    len: u64,
}

impl SharedTempFile {
    /// Copies all of `reader` to the end of the file. `reader` may itself read from this store.
    pub fn append_stream(&mut self, mut reader: impl Read) -> io::Result<ByteSource> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(Arc::new(tempfile::tempfile()?)).clone(),
        };
        let (base, mut buffer) = (self.len, vec![0; 256 << 10]);
        while let count @ 1.. = read_until_full(&mut buffer, |_, rest| reader.read(rest))? {
            // On Windows, a positioned read moves the file cursor.
            (&*file).seek(SeekFrom::Start(self.len))?;
            (&*file).write_all(&buffer[..count])?;
            self.len += count as u64;
        }
        Ok(ByteSource { storage: SourceStorage::File(file), base, len: Some(self.len - base) })
    }
}

#[cfg(unix)]
fn read_file_at(file: &File, offset: u64, output: &mut [u8]) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, output, offset)
}

#[cfg(windows)]
fn read_file_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, out, offset)
}

/// A `Read` and `Seek` adapter for a [`ByteSource`].
#[derive(Clone)]
pub struct SourceReader {
    source: ByteSource,
    offset: u64,
}

impl Read for SourceReader {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read_at(self.offset, output)?;
        self.offset += count as u64;
        self.source.release_bytes_before(self.offset);
        Ok(count)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(delta) => self.offset.checked_add_signed(delta),
            SeekFrom::End(delta) => self.source.len.and_then(|len| len.checked_add_signed(delta)),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
