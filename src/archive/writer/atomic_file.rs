//! Atomic file output: a file is renamed to its final name when it is complete, and never overwrites an input.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;
use tempfile::TempPath;

use super::WriteError;
use crate::archive::decompress::DecompressingReader;
use crate::archive::open::{OpenedInput, has_archive_name};
use crate::archive::{Input, ReadOptions, Reader};

/// Large enough that small records and rows cost few system calls.
const BUFFER_BYTES: usize = 256 << 10;

/// Number of bytes written between two writeback requests.
const WRITEBACK_INTERVAL_BYTES: u64 = 2 << 20;

/// The temporary paths of all unfinished files.
static UNFINISHED_PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Which existing files an output may overwrite. By default, none.
#[derive(Clone, Debug, Default)]
pub struct Safeguards {
    /// The input files, which are never overwritten, even through a link. `-` denotes standard input.
    pub inputs: Vec<PathBuf>,
    /// Whether any other existing file may be replaced. Only a [`Writer`](super::Writer) replaces an archive.
    pub force: bool,
}

impl Safeguards {
    /// Returns an error if `path` must not be written to.
    pub fn check(&self, path: &Path) -> Result<(), WriteError> {
        match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => Err(WriteError::IsFolder(path.to_owned())),
            Ok(existing) if existing.is_file() && self.is_input_path(path) => Err(WriteError::IsInput(path.to_owned())),
            Ok(_) if !self.force && !is_stream_path(path) => Err(WriteError::Exists(path.to_owned())),
            _ => Ok(()),
        }
    }

    fn is_input_path(&self, path: &Path) -> bool {
        let Ok(output) = Handle::from_path(path) else { return false };
        self.inputs.iter().any(|input| {
            if input == Path::new("-") {
                return Handle::stdin().is_ok_and(|stdin| stdin == output);
            }
            // Opening a named pipe would block until it has a writer.
            input.is_file() && Handle::from_path(input).is_ok_and(|input| input == output)
        })
    }
}

/// A buffered file that has a hidden temporary name ending in `.part` until [`finish`](Self::finish) renames it.
///
/// Dropping it unfinished removes the temporary file and leaves an existing file at the final path unchanged. Devices
/// and pipes, such as `/dev/null`, are written to directly.
///
/// ```
/// use std::io::Write;
/// use mojiscope::archive::writer::{OutputFile, Safeguards};
///
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("result.txt");
/// let mut file = OutputFile::create(&path, &Safeguards::default())?;
/// file.write_all(b"done")?;
/// assert!(!path.exists());
/// file.finish()?;
/// assert_eq!(std::fs::read(&path)?, b"done");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct OutputFile {
    file: BufWriter<File>,
    path: PathBuf,
    pending: Option<PendingRename>,
    /// The byte range for which writeback has not been requested yet.
    dirty_range: Range<u64>,
}

#[derive(Debug)]
struct PendingRename {
    from: TempPath,
    to: PathBuf,
    replace: bool,
    _guard: UnfinishedPathGuard,
}

/// Removes its path from [`UNFINISHED_PATHS`] when dropped.
#[derive(Debug)]
struct UnfinishedPathGuard(PathBuf);

impl Drop for UnfinishedPathGuard {
    fn drop(&mut self) {
        lock_unfinished_paths().remove(&self.0);
    }
}

/// Removes every unfinished [`OutputFile`] of this process. Call it before exiting on a signal, when no destructor
/// runs.
pub fn remove_unfinished_files() {
    for path in lock_unfinished_paths().iter() {
        // The removal fails harmlessly if the file has just been renamed.
        let _ = fs::remove_file(path);
    }
}

fn lock_unfinished_paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OutputFile {
    /// Creates the temporary file for `path`. Fails if `path` is an existing archive, even with `safeguards.force`.
    pub fn create(path: impl AsRef<Path>, safeguards: &Safeguards) -> Result<Self, WriteError> {
        let path = path.as_ref();
        safeguards.check(path)?;
        // In `-o crawl/*.warc.gz` the first archive becomes the output, and so is not among the inputs.
        if is_existing_archive(path) {
            return Err(WriteError::IsArchive(path.to_owned()));
        }
        Self::open_destination(path, safeguards)
    }

    /// Like [`create`](Self::create) for a new archive, which may replace another with `safeguards.force`.
    pub(super) fn create_archive(path: &Path, safeguards: &Safeguards) -> Result<Self, WriteError> {
        safeguards.check(path)?;
        Self::open_destination(path, safeguards)
    }

    fn open_destination(path: &Path, safeguards: &Safeguards) -> Result<Self, WriteError> {
        let (file, pending) = if is_stream_path(path) {
            (File::options().append(true).open(path).map_err(WriteError::with_path(path))?, None)
        } else {
            // If `path` is a symbolic link, its target is replaced and the link is preserved.
            let to = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
            let mut unfinished_paths = lock_unfinished_paths();
            let (file, from) = create_temporary_sibling(&to).map_err(WriteError::with_path(path))?;
            unfinished_paths.insert(from.to_path_buf());
            // Preserve the permissions of the replaced file. Some file systems do not support permissions.
            let _ = fs::metadata(&to).and_then(|replaced| file.set_permissions(replaced.permissions()));
            (
                file,
                Some(PendingRename {
                    _guard: UnfinishedPathGuard(from.to_path_buf()),
                    from,
                    to,
                    replace: safeguards.force,
                }),
            )
        };
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            path: path.to_owned(),
            pending,
            dirty_range: 0..0,
        })
    }

    /// Returns the final path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Syncs the file to disk and renames it to its final path.
    pub fn finish(mut self) -> Result<(), WriteError> {
        self.file.flush().map_err(WriteError::with_path(&self.path))?;
        let Some(PendingRename { from, to, replace, _guard }) = self.pending else { return Ok(()) };
        // Without the sync, a power failure could persist the rename but not the data.
        self.file.get_ref().sync_data().map_err(WriteError::with_path(&self.path))?;
        drop(self.file);
        let renamed = if replace { from.persist(&to) } else { from.persist_noclobber(&to) };
        renamed.map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => WriteError::Exists(self.path),
            _ => WriteError::Io { path: self.path, cause: failure.error },
        })
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.dirty_range.end += count as u64;
        let unbuffered = self.dirty_range.start..self.dirty_range.end - self.file.buffer().len() as u64;
        if self.pending.is_some() && unbuffered.end - unbuffered.start >= WRITEBACK_INTERVAL_BYTES {
            self.dirty_range.start = unbuffered.end;
            start_writeback(self.file.get_ref(), unbuffered);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Starts asynchronous writeback of `range`, so that the final sync has little left to write. Linux starts writing
/// dirty pages on `POSIX_FADV_DONTNEED`.
fn start_writeback(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(
        file,
        range.start,
        std::num::NonZero::new(range.end - range.start),
        rustix::fs::Advice::DontNeed,
    );
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}

/// Returns true if `path` is a regular file that is an archive by its name or by its content.
fn is_existing_archive(path: &Path) -> bool {
    if is_stream_path(path) {
        return false;
    }
    let Ok(target) = fs::canonicalize(path) else { return false };
    let is_named_archive = |path: &Path| path.file_name().is_some_and(|name| has_archive_name(&name.to_string_lossy()));
    is_named_archive(path) || is_named_archive(&target) || has_archive_content(&target)
}

fn has_archive_content(path: &Path) -> bool {
    match Reader::new([Input::path(path)], ReadOptions::default()).open_input(0, &mut DecompressingReader::default()) {
        Ok(OpenedInput::Single(part)) => part.get_page_uri().is_none(),
        Ok(opened) => !matches!(opened, OpenedInput::Skipped),
        // A zip file that is truncated or still being written has no central directory, and fails to open.
        Err(_) => {
            let mut magic = [0; 4];
            File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"PK\x03\x04"
        }
    }
}

/// Returns true if `path` is a device, a pipe or an inherited file descriptor, which a rename must not replace.
fn is_stream_path(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|descriptor| path.starts_with(descriptor))
        || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

/// Returns the directory for spooling large records: that of `path`, because the temporary directory may be in memory.
pub(super) fn select_spool_directory(path: &Path) -> PathBuf {
    if is_stream_path(path) { tempfile::env::temp_dir() } else { get_parent_directory(path).to_owned() }
}

fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates a temporary file in the directory of `path`, because a rename is atomic only within one file system.
fn create_temporary_sibling(path: &Path) -> io::Result<(File, TempPath)> {
    // Opened here so that it gets the usual permissions, not the owner-only ones of a temporary file.
    let open = |name: &Path| File::options().write(true).create_new(true).open(name);
    Ok(tempfile::Builder::new()
        .prefix(".mojiscope-")
        .suffix(".part")
        .make_in(get_parent_directory(path), open)?
        .into_parts())
}
