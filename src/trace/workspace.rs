//! The temporary directory of a trace, and cancellation of a trace from another thread.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tempfile::TempDir;

/// A running filter is killed within milliseconds. This only bounds the wait for a thread that has panicked.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

/// A temporary directory in which filters run. It is removed when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Workspace(Arc<WorkspaceState>);

#[derive(Debug)]
struct WorkspaceState {
    directory: TempDir,
    is_cancelled: AtomicBool,
    running_count: AtomicUsize,
}

impl Workspace {
    /// Creates a workspace in the temporary directory of the system.
    pub fn new() -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("mojiscope-trace-").tempdir()?;
        Ok(Self(Arc::new(WorkspaceState { directory, is_cancelled: false.into(), running_count: 0.into() })))
    }

    /// Kills the running filters, prevents new runs and removes the directory. Call it before exiting on a signal:
    /// filters have their own process groups, so Ctrl-C does not reach them.
    pub fn cancel_runs(&self) {
        self.0.is_cancelled.store(true, SeqCst);
        let start = Instant::now();
        // Removal fails while other threads are still adding files.
        while (self.0.running_count.load(SeqCst) > 0 || fs::remove_dir_all(self.path()).is_err())
            && self.path().exists()
            && start.elapsed() < CLEANUP_TIMEOUT
        {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.0.directory.path()
    }

    pub(super) fn start_run(&self) -> io::Result<RunDirectory<'_>> {
        let directory = tempfile::tempdir_in(self.path())?;
        self.0.running_count.fetch_add(1, SeqCst);
        let run = RunDirectory { state: &self.0, directory };
        if run.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        ["in", "tmp"].into_iter().try_for_each(|name| fs::create_dir(run.path().join(name)))?;
        Ok(run)
    }
}

/// The directory of one filter run, with the subdirectories `in` for its input and `tmp` for its temporary files.
pub(super) struct RunDirectory<'a> {
    state: &'a WorkspaceState,
    directory: TempDir,
}

impl RunDirectory<'_> {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn is_cancelled(&self) -> bool {
        self.state.is_cancelled.load(SeqCst)
    }
}

impl Drop for RunDirectory<'_> {
    fn drop(&mut self) {
        self.state.running_count.fetch_sub(1, SeqCst);
    }
}
