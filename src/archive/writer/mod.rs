//! Writes WARC 1.1 files, uncompressed or with gzip or Zstandard per record, from any number of threads.
//!
//! ```
//! use mojiscope::archive::writer::{NewHeader, WriteOptions, Writer};
//!
//! let directory = tempfile::tempdir()?;
//! let writer = Writer::create(directory.path().join("notes.warc.gz"), WriteOptions::default())?;
//! let mut header = NewHeader::new("resource")?;
//! header.set("WARC-Target-URI", "https://example.org/note.txt")?.set("Content-Type", "text/plain")?;
//! writer.write(header, "any reader, of any length".as_bytes())?;
//! assert!(writer.finish()?[0].ends_with("notes.warc.gz"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To keep records in order and still compress on all cores, let the workers use the [`Encoder`], and
//! [`append`](Writer::append) their results from one thread:
//!
//! ```
//! use mojiscope::archive::writer::{NewHeader, WriteOptions, Writer};
//!
//! let directory = tempfile::tempdir()?;
//! let options = WriteOptions { max_size: Some(1 << 30), ..WriteOptions::default() };
//! let writer = Writer::create(directory.path().join("crawl-%s.warc.zst"), options)?;
//! let encode = |uri| writer.encoder().encode(NewHeader::response(uri)?, b"HTTP/1.1 204 No Content\r\n\r\n");
//! std::thread::scope(|scope| {
//!     let workers = ["https://example.org/a", "https://example.org/b"].map(|uri| scope.spawn(move || encode(uri)));
//!     workers.into_iter().try_for_each(|worker| writer.append(worker.join().unwrap()?))
//! })?;
//! assert_eq!(writer.finish()?.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod atomic_file;
mod copy;
mod digests;
mod encoder;
mod error;
mod header;
mod rotation;
mod segment;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub(crate) use atomic_file::remove_unfinished_files;
pub use atomic_file::{OutputFile, Safeguards};
pub(crate) use copy::PendingRecord;
pub(crate) use digests::DigestScope;
pub use encoder::{Compression, Encoded, Encoder};
pub use error::WriteError;
pub use header::NewHeader;
use rotation::RotatingFiles;

/// Options for a [`Writer`].
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The compression. By default it is [inferred from the file name](Compression::for_name).
    pub compression: Option<Compression>,
    /// The maximum file size in bytes, at which a new file starts. A larger record is written to a separate file.
    pub max_size: Option<u64>,
    /// Split a record larger than `max_size` into segments, one per file. Few other tools can join them.
    pub segment: bool,
    /// Which existing files may be overwritten.
    pub safeguards: Safeguards,
}

/// Writes records to one file, or to a series of them. Threads may share it; their records never interleave.
///
/// Each file starts with a `warcinfo`: the caller's, if that is the first record of the file, or else a generated one.
/// A file is renamed to its final name only when it is complete, so dropping the writer without
/// [`finish`](Self::finish) removes the last file. Any error also removes it, and the writer then rejects further
/// records.
pub struct Writer {
    /// `None` after an error.
    files: Mutex<Option<RotatingFiles>>,
    encoder: Encoder,
    segment_threshold: Option<u64>,
}

impl Writer {
    /// Creates a writer for `path`. A `%s` in the file name is replaced by a unique token that sorts in writing order.
    /// It is required if [`max_size`](WriteOptions::max_size) is set.
    pub fn create(path: impl AsRef<Path>, options: WriteOptions) -> Result<Self, WriteError> {
        let path = path.as_ref();
        let compression = options.compression.unwrap_or_else(|| Compression::for_name(path));
        let encoder = || Encoder::new(compression, atomic_file::select_spool_directory(path));
        let files = Mutex::new(Some(RotatingFiles::create(path, options.max_size, options.safeguards, encoder())?));
        Ok(Self { files, encoder: encoder(), segment_threshold: options.max_size.filter(|_| options.segment) })
    }

    /// Returns the encoder that prepares records for [`append`](Self::append). Its errors do not stop the writer.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Writes one record, reading `block` to its end. Lengths and digests are computed as described for [`Encoder`].
    pub fn write(&self, header: NewHeader, block: impl Read) -> Result<(), WriteError> {
        let record = self.encoder.encode_stream(header, block);
        self.with_files(|files| self.append_or_split_record(record?, files))
    }

    /// Writes an encoded record.
    pub fn append(&self, record: Encoded) -> Result<(), WriteError> {
        self.with_files(|files| self.append_or_split_record(record, files))
    }

    /// Completes the last file and returns the paths of all files, in writing order.
    pub fn finish(self) -> Result<Vec<PathBuf>, WriteError> {
        self.files.into_inner().ok().flatten().ok_or(WriteError::Poisoned)?.finish()
    }

    fn append_or_split_record(&self, record: Encoded, files: &mut RotatingFiles) -> Result<(), WriteError> {
        match self.segment_threshold {
            _ if record.compression != self.encoder.compression => Err(WriteError::WrongCompression),
            Some(max_size) if record.stored_len() > max_size => {
                segment::split_record(record, max_size, &self.encoder, |segment| files.append_record(segment))
            }
            _ => files.append_record(record),
        }
    }

    fn with_files(&self, write: impl FnOnce(&mut RotatingFiles) -> Result<(), WriteError>) -> Result<(), WriteError> {
        let mut files = self.files.lock().map_err(|_| WriteError::Poisoned)?;
        write(files.as_mut().ok_or(WriteError::Poisoned)?).inspect_err(|_| *files = None)
    }
}
