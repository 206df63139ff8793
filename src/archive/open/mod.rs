//! Opens an input as one or more archive files.

mod container;
mod detect_format;
mod tar_file;
mod wacz;
mod zip_file;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, OnceLock};

pub use container::Container;
pub use detect_format::has_archive_name;
use detect_format::{FileFormat, detect_format};

use super::decompress::{ByteSource, Codec, DecompressingReader};
use super::framing::Framing;
use super::input::InputSource;
use super::remote::RemoteReader;
use super::{Input, Limits, Problem, ReadOptions, lock_ignoring_poison};
use crate::Parameter;

const UNKNOWN_FORMAT_MESSAGE: &str = "it is not a web archive (WARC, ARC, WACZ), a zip or tar file, or a saved page";

/// A sequence of records: a file, or an entry of a container.
#[derive(Clone)]
pub struct ArchiveFile {
    pub file: Arc<str>,
    pub input: usize,
    /// The entry index and path, if it is in a container.
    pub entry: Option<(u32, Arc<str>)>,
    pub source: ByteSource,
    pub codec: Codec,
    pub framing: Framing,
    /// The offset of the first record, after any BOM or zstd dictionary.
    pub start: u64,
    pub limits: Limits,
    pub verify_digests: bool,
}

impl ArchiveFile {
    /// Creates an uncompressed WARC file. Format detection updates `codec`, `framing` and `start`.
    pub fn new(file: Arc<str>, input: usize, source: ByteSource, limits: Limits) -> Self {
        let (codec, framing) = (Codec::Plain, Framing::Warc);
        Self { file, input, entry: None, source, codec, framing, start: 0, limits, verify_digests: false }
    }

    pub fn build_problem(&self, offset: u64, message: &str) -> Problem {
        match &self.entry {
            Some((_, name)) => Problem::new(self.file.clone(), offset, format!("in {name}: {message}")),
            None => Problem::new(self.file.clone(), offset, message),
        }
    }

    pub fn get_entry_index(&self) -> Option<u32> {
        self.entry.as_ref().map(|(index, _)| *index)
    }

    pub fn is_gzip(&self) -> bool {
        matches!(self.codec, Codec::Gzip)
    }

    /// Returns true if the codec's magic bytes are at `offset`, or the source ends exactly there.
    pub fn is_member_boundary(&self, offset: u64) -> bool {
        let mut boundary_bytes = [0; 7];
        let count = self.source.read_at(offset.saturating_sub(1), &mut boundary_bytes);
        count.is_ok_and(|count| count == 1 || boundary_bytes[1..].starts_with(self.codec.magic_bytes()))
    }

    pub fn get_record_magic(&self) -> Option<&'static [u8]> {
        match (&self.framing, self.codec.is_uncompressed()) {
            (Framing::Warc, true) => Some(b"WARC/"),
            (Framing::Warc | Framing::Arc, false) => Some(self.codec.magic_bytes()),
            _ => None,
        }
    }

    pub fn get_page_uri(&self) -> Option<&str> {
        match &self.framing {
            Framing::Page(uri) => Some(uri),
            Framing::Warc | Framing::Arc => None,
        }
    }
}

/// An input after format detection.
#[derive(Clone)]
pub enum OpenedInput {
    Single(Arc<ArchiveFile>),
    Container(Arc<Container>),
    /// A file in a directory that is neither an archive nor a page.
    Skipped,
}

impl OpenedInput {
    pub fn count_files(&self) -> u32 {
        match self {
            Self::Single(_) => 1,
            Self::Container(container) => container.list_entry_paths().len() as u32,
            Self::Skipped => 0,
        }
    }

    /// Opens file `index`, which must be below [`count_files`](Self::count_files), and verifies any container checksum.
    /// Returns `None` for an entry that is neither an archive nor a page.
    pub fn open_archive_file(
        &self,
        index: u32,
        stream: &mut DecompressingReader,
    ) -> Result<Option<Arc<ArchiveFile>>, Problem> {
        match self {
            Self::Single(archive_file) => Ok(Some(archive_file.clone())),
            Self::Container(container) => Ok(container.open_archive_file(index, true, stream)?.map(Arc::new)),
            Self::Skipped => Ok(None),
        }
    }

    /// Returns the path of entry `index`, which is empty outside a container.
    pub fn get_entry_path(&self, index: u32) -> Arc<str> {
        match self {
            Self::Container(container) => container.get_entry_path(index).unwrap_or_default(),
            Self::Single(_) | Self::Skipped => Arc::default(),
        }
    }
}

type CachedInput = Arc<OnceLock<Result<OpenedInput, Problem>>>;

/// Opens inputs, and caches the temporary copies of streams that cannot be reopened.
pub struct InputOpener {
    pub options: ReadOptions,
    cached_streams: Mutex<HashMap<usize, CachedInput>>,
}

impl InputOpener {
    pub fn new(options: ReadOptions) -> Self {
        Self { options, cached_streams: Mutex::default() }
    }

    pub fn open_input(
        &self,
        input: &Input,
        index: usize,
        stream: &mut DecompressingReader,
    ) -> Result<OpenedInput, Problem> {
        if input.size().is_some() || !self.options.keep_streams {
            return self.open_input_at_offset(input, index, 0, stream);
        }
        let cached = lock_ignoring_poison(&self.cached_streams).entry(index).or_default().clone();
        cached.get_or_init(|| self.open_input_at_offset(input, index, 0, stream)).clone()
    }

    /// Opens `input` without the cache. For a remote archive, skips the download of most bytes before `offset`.
    pub fn open_input_at_offset(
        &self,
        input: &Input,
        index: usize,
        offset: u64,
        stream: &mut DecompressingReader,
    ) -> Result<OpenedInput, Problem> {
        let build_problem = |message: &str| Problem::new(input.name().clone(), 0, message);
        let (source, remote) = self.open_source(input).map_err(|reason| build_problem(&reason))?;
        let body = source.slice(remote.as_ref().map_or(0, |remote| remote.response_header().len() as u64), u64::MAX);
        let mut archive_file = ArchiveFile::new(input.name().clone(), index, body, self.options.limits);
        archive_file.verify_digests = self.options.verify_digests;
        let is_in_directory = input.relative_path.is_some();
        let content =
            detect_format(&mut archive_file, input.name(), stream).map_err(|reason| build_problem(&reason))?;
        content.check_format_supported(input.name()).map_err(|reason| build_problem(&reason))?;
        match (content, remote) {
            (FileFormat::Archive, Some(remote)) if offset > 0 && archive_file.source.len().is_none() => {
                archive_file.source = ByteSource::from_pipe_at(offset, |start| remote.clone_at(start));
            }
            (FileFormat::Archive, _) => {}
            (FileFormat::Zip | FileFormat::Tar, remote) => {
                // Only a zip file has a central directory; a tar file would take one request for each entry.
                let is_read_by_range = content == FileFormat::Zip
                    && archive_file.codec.is_uncompressed()
                    && archive_file.source.len().is_none();
                let ranges =
                    remote.filter(|_| is_read_by_range).and_then(|remote| ByteSource::from_remote_ranges(&remote));
                archive_file.source = ranges.unwrap_or(archive_file.source);
                let uri_prefix = input.relative_path.as_ref().map(|path| format!("{path}/")).unwrap_or_default();
                let container = Container::open(archive_file, content, uri_prefix, stream)?;
                return match (container.is_empty(), is_in_directory) {
                    (false, _) => Ok(OpenedInput::Container(Arc::new(container))),
                    (true, true) => Ok(OpenedInput::Skipped),
                    (true, false) => Err(build_problem("it contains no files")),
                };
            }
            (FileFormat::Empty, None) if !is_in_directory => return Err(build_problem("it is empty")),
            (_, Some(remote)) => {
                archive_file = ArchiveFile {
                    source,
                    codec: Codec::Plain,
                    framing: Framing::Page(remote.final_url().into()),
                    ..archive_file
                };
            }
            (FileFormat::Page, None) => {
                archive_file.framing = Framing::Page(input.relative_path.as_ref().unwrap_or(input.name()).clone())
            }
            _ if is_in_directory => return Ok(OpenedInput::Skipped),
            _ => return Err(build_problem(UNKNOWN_FORMAT_MESSAGE)),
        }
        Ok(OpenedInput::Single(Arc::new(archive_file)))
    }

    /// Returns the bytes of `input`. For a URL, they start with the HTTP header block, and the `RemoteReader` can request
    /// them again.
    fn open_source(&self, input: &Input) -> Result<(ByteSource, Option<RemoteReader>), String> {
        let format_open_error = |error: io::Error| format!("cannot be opened: {error}");
        let source = match &input.source {
            InputSource::Unreadable(message) => return Err(message.clone()),
            InputSource::Bytes(bytes) => ByteSource::from_bytes(bytes.clone()),
            InputSource::Stdin => self.create_pipe_source(enlarge_pipe_buffer(io::stdin()))?,
            InputSource::Path(path) => match (File::open(path).map_err(format_open_error)?, input.size()) {
                (file, Some(size)) => ByteSource::from_file(file, size),
                (pipe, None) => self.create_pipe_source(enlarge_pipe_buffer(pipe))?,
            },
            InputSource::Url(url) => {
                let body = RemoteReader::open(url, &self.options.remote).map_err(format_open_error)?;
                let (response_header, reopened) = (io::Cursor::new(body.response_header().to_vec()), body.clone_at(0));
                return Ok((self.create_pipe_source(response_header.chain(body))?, Some(reopened)));
            }
        };
        Ok((source, None))
    }

    fn create_pipe_source(&self, pipe: impl Read + Send + 'static) -> Result<ByteSource, String> {
        if self.options.keep_streams {
            copy_to_temp_file(pipe, &self.options.limits)
        } else {
            Ok(ByteSource::from_pipe(pipe))
        }
    }
}

/// Enlarges the kernel buffer of a pipe. With the default 64 KiB, writer and reader wake each other thousands of times
/// a second.
#[cfg(target_os = "linux")]
fn enlarge_pipe_buffer<P: std::os::fd::AsFd>(pipe: P) -> P {
    /// The default maximum for an unprivileged user on Linux.
    const PIPE_BYTES: usize = 1 << 20;
    // Failure (not a pipe, or not resizable) only affects speed.
    let _ = rustix::pipe::fcntl_setpipe_size(&pipe, PIPE_BYTES);
    pipe
}

#[cfg(not(target_os = "linux"))]
use std::convert::identity as widened;

/// Copies `stream` to a temporary file. Fails above `limits.max_record` bytes, because a server could send
/// indefinitely.
pub fn copy_to_temp_file(stream: impl Read, limits: &Limits) -> Result<ByteSource, String> {
    let max_len = limits.max_record;
    match ByteSource::from_temp_copy(stream.take(max_len.saturating_add(1))) {
        Ok(copy) if copy.len() <= Some(max_len) => Ok(copy),
        Ok(_) => Err(format!(
            "its temporary copy is over the limit of {max_len} bytes {}; save it to a file",
            Parameter::MaxRecord
        )),
        Err(error) => Err(format!("cannot be copied to a temporary file: {error}")),
    }
}
