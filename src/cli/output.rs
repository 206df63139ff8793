//! The output destination: stdout, or an atomically written file that never replaces an input or an archive.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Result, bail};

use super::{signals, stderr};
use crate::archive::writer::{OutputFile, Safeguards};

/// The capacity of a pipe on Linux.
const BUFFER_BYTES: usize = 64 * 1024;

static PIPE_CLOSED: AtomicBool = AtomicBool::new(false);

/// The path of the loaded config file, which is an input of every command.
pub static CONFIG_FILE: OnceLock<PathBuf> = OnceLock::new();

/// Returns true if a write failed with `BrokenPipe`.
pub fn is_pipe_closed() -> bool {
    PIPE_CLOSED.load(Ordering::Relaxed)
}

/// A buffered destination. No file is created or changed unless [`finish`](Self::finish) succeeds.
pub enum Output {
    Stdout(BufWriter<Stdout>),
    File(OutputFile),
}

impl Output {
    /// Opens `path`, or stdout for `None` and `-`. Fails if it is one of `inputs`, in which `-` means stdin.
    pub fn create(path: Option<&Path>, inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self> {
        let inputs = inputs.into_iter().map(Into::into).chain(CONFIG_FILE.get().cloned()).collect();
        let safeguards = Safeguards { inputs, force: true };
        if let Some(path) = path.filter(|&path| path != "-") {
            signals::install_signal_handlers();
            return Ok(Self::File(OutputFile::create(path, &safeguards)?));
        }
        // The shell has already truncated the target of `>`, so an empty file needs no protection.
        let stdout = Path::new("/dev/stdout");
        if stdout.metadata().is_ok_and(|file| file.len() > 0) && safeguards.check(stdout).is_err() {
            bail!("stdout is redirected to one of the inputs; redirect it to another file");
        }
        Ok(Self::stdout())
    }

    /// Returns stdout without the input check, for commands that read no files.
    pub fn stdout() -> Self {
        Self::Stdout(BufWriter::with_capacity(BUFFER_BYTES, Stdout { is_terminal: io::stdout().is_terminal() }))
    }

    /// Returns true if the destination is a terminal, to which raw archive bytes must not be written.
    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Stdout(stdout) if stdout.get_ref().is_terminal)
    }

    /// Returns true if ANSI styles are enabled: by default on a terminal, unless `NO_COLOR` is set.
    pub fn has_colour(&self) -> bool {
        matches!(self, Self::Stdout(_)) && AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    /// Flushes the buffer and, for a file, renames it to its final path.
    pub fn finish(mut self) -> Result<()> {
        stderr::clear_progress();
        signals::exit_if_signalled();
        self.flush()?;
        match self {
            Self::Stdout(_) => Ok(()),
            Self::File(file) => Ok(file.finish()?),
        }
    }

    #[inline]
    fn with_writer<T>(&mut self, action: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let result = match self {
            Self::Stdout(stdout) => action(stdout),
            Self::File(file) => action(file),
        };
        result.map_err(|error| self.add_error_context(error))
    }

    fn add_error_context(&self, error: io::Error) -> io::Error {
        PIPE_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
        let name = match self {
            Self::Stdout(_) => Path::new("stdout"),
            Self::File(file) => file.path(),
        };
        io::Error::new(error.kind(), format!("cannot write to {}: {error}", name.display()))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with_writer(|out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with_writer(|out| out.flush())
    }
}

/// A stdout writer that suspends the progress bar while it writes to a terminal.
pub struct Stdout {
    is_terminal: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stdout().write(bytes);
        if self.is_terminal { stderr::suspend_progress(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
