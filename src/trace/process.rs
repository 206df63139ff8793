//! Runs a command with time and output limits, and kills all of its processes afterwards.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fmt, thread};

#[cfg(unix)]
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group};

use super::workspace::RunDirectory;
use crate::Parameter;
use crate::panic_boundary::InternalError;

/// Enough for a Java stack trace with its cause.
const MAX_STDERR_BYTES: u64 = 4096;
/// A fast command such as `cat` exits within a millisecond, so the first polls are frequent.
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);
/// A command with unbounded output writes about 10 MB in this time.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The poll interval is the elapsed time divided by this, which bounds the relative overhead of polling.
const POLL_INTERVAL_DIVISOR: u32 = 8;

/// The resource limits of one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct ProcessLimits {
    pub(super) timeout: Duration,
    /// Maximum size of each file that the command writes.
    pub(super) max_file_size: u64,
}

/// The reason why a run produced no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum FilterError {
    #[error("produced no result: {0}")]
    Io(#[from] io::Error),
    #[error("failed ({0})")]
    Status(ExitStatus),
    #[error("was stopped after {0:?}; raise the timeout {limit} if it needs longer", limit = Parameter::FilterTimeout)]
    Timeout(Duration),
    #[error("was stopped after writing more than {0} bytes; raise the limit {limit} if that is intended", limit = Parameter::MaxOutput)]
    OutputLimit(u64),
    #[error("wrote no archive to {{out}}")]
    NoOutput,
    #[error("was interrupted")]
    Cancelled,
    #[error("was not run: {0}")]
    Internal(InternalError),
}

/// A [`FilterError`] with an excerpt of the standard error of the command.
#[derive(Debug)]
pub(super) struct FilterFailure {
    pub(super) error: FilterError,
    pub(super) stderr: String,
}

impl FilterFailure {
    /// Returns true if the failure may be specific to the page, so that the filter should still run on the next page.
    pub(super) fn is_page_specific(&self) -> bool {
        match self.error {
            // The shell's statuses for "not executable" and "not found".
            FilterError::Status(status) => !matches!(status.code(), Some(126 | 127)),
            FilterError::Internal(_) => true,
            _ => false,
        }
    }
}

impl From<io::Error> for FilterFailure {
    fn from(error: io::Error) -> Self {
        Self { error: error.into(), stderr: String::new() }
    }
}

impl fmt::Display for FilterFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stderr.trim() {
            "" => write!(formatter, "{}", self.error),
            stderr => write!(formatter, "{}; its stderr: {stderr}", self.error),
        }
    }
}

/// Returns a command that runs `line` in the system shell.
pub(super) fn build_shell_command(line: &str) -> Command {
    #[cfg(unix)]
    {
        let mut command = Command::new("/bin/sh");
        std::os::unix::process::CommandExt::process_group(command.arg("-c").arg(line), 0);
        command
    }
    #[cfg(windows)]
    {
        let mut command = Command::new("cmd");
        std::os::windows::process::CommandExt::raw_arg(command.args(["/S", "/C"]), format!("\"{line}\""));
        command
    }
}

/// Quotes `path` as one shell word. A path without special characters stays unquoted, so that it also works inside the
/// user's own quotes.
pub(super) fn quote_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-:".contains(c) || c == std::path::MAIN_SEPARATOR) {
        text.into_owned()
    } else if cfg!(windows) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Runs `command`, which must create the file `result_path`. Its output goes to the files `stdout` and `stderr` in
/// `run_directory`.
///
/// Files are used instead of pipes because a pipe stays open as long as any orphaned descendant has it open.
pub(super) fn run_command(
    mut command: Command,
    run_directory: &RunDirectory<'_>,
    result_path: &Path,
    limits: ProcessLimits,
) -> Result<(), FilterFailure> {
    let [stdout, stderr, temporary] = ["stdout", "stderr", "tmp"].map(|name| run_directory.path().join(name));
    let open_log = |path: &Path| File::options().append(true).create(true).open(path);
    // The temporary files of the command are removed with the directory, even if the command is killed.
    command.env("TMPDIR", temporary).stdout(open_log(&stdout)?).stderr(open_log(&stderr)?);
    let outcome = ProcessGroup(command.spawn()?).wait_with_limits(run_directory, limits);
    let outcome = outcome.and_then(|()| if result_path.is_file() { Ok(()) } else { Err(FilterError::NoOutput) });
    outcome.map_err(|error| FilterFailure { error, stderr: read_log_excerpt(&stderr).unwrap_or_default() })
}

/// A child process and its descendants. Dropping it kills them.
struct ProcessGroup(Child);

impl ProcessGroup {
    fn wait_with_limits(mut self, run_directory: &RunDirectory<'_>, limits: ProcessLimits) -> Result<(), FilterError> {
        let start = Instant::now();
        loop {
            let status = self.0.try_wait()?;
            if find_max_file_size(run_directory.path())? > limits.max_file_size {
                return Err(FilterError::OutputLimit(limits.max_file_size));
            }
            match status {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(FilterError::Status(status)),
                None if run_directory.is_cancelled() => return Err(FilterError::Cancelled),
                None if start.elapsed() > limits.timeout => return Err(FilterError::Timeout(limits.timeout)),
                None => {
                    thread::sleep((start.elapsed() / POLL_INTERVAL_DIVISOR).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL))
                }
            }
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Each step fails only if the processes have already exited.
        kill_process_tree(&mut self.0);
        let _ = self.0.kill();
        let _ = self.0.wait();
        #[cfg(unix)]
        while let Ok(Some(_)) = rustix::process::waitpgid(Pid::from_child(&self.0), WaitOptions::empty()) {}
    }
}

/// Makes this process the parent of orphaned filter processes, so that [`kill_descendants`] also finds daemons. It
/// affects the whole process, and does nothing except on Linux.
pub fn become_subreaper() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Kills all descendants of this process. Call it only from a program whose only child processes are filters.
pub fn kill_descendants() {
    #[cfg(target_os = "linux")]
    for pid in list_descendants(rustix::process::getpid()) {
        let _ = kill_process(pid, Signal::KILL);
        let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    }
}

#[cfg(unix)]
fn kill_process_tree(child: &mut Child) {
    let leader = Pid::from_child(child);
    // Some programs, `timeout` among them, leave the process group.
    let members = if matches!(child.try_wait(), Ok(None)) { list_descendants(leader) } else { Vec::new() };
    let _ = kill_process_group(leader, Signal::KILL);
    for member in members {
        let _ = kill_process(member, Signal::KILL);
    }
}

/// Returns the descendants of `ancestor`, parents before children. The list is empty except on Linux.
#[cfg(unix)]
fn list_descendants(ancestor: Pid) -> Vec<Pid> {
    let (mut pids, mut visited) = (vec![ancestor], 0);
    while let Some(parent) = pids.get(visited) {
        let threads = fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero())).into_iter().flatten().flatten();
        for children in threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()) {
            pids.extend(children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)));
        }
        visited += 1;
    }
    pids.split_off(1)
}

#[cfg(windows)]
fn kill_process_tree(child: &mut Child) {
    if matches!(child.try_wait(), Ok(None)) {
        let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &child.id().to_string()]).output();
    }
}

fn find_max_file_size(directory: &Path) -> io::Result<u64> {
    let sizes = fs::read_dir(directory)?.filter_map(|entry| entry.ok()?.metadata().ok());
    Ok(sizes.filter(fs::Metadata::is_file).map(|file| file.len()).max().unwrap_or(0))
}

/// Returns the start and the end of the log at `path`: Java prints the cause of an error first, Python last.
fn read_log_excerpt(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_STDERR_BYTES {
        (&mut file).take(MAX_STDERR_BYTES / 2).read_to_end(&mut bytes)?;
        bytes.extend(b" [...] ");
        file.seek(SeekFrom::End(-(MAX_STDERR_BYTES as i64 / 2)))?;
    }
    file.take(MAX_STDERR_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
