//! Cleanup on a signal or a panic, when destructors do not run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use signal_hook::consts::signal;
use signal_hook::flag;

use super::{Status, stderr};

/// Interval between checks for a signal, short enough that Ctrl-C seems immediate.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type Cleanups = BTreeMap<usize, Box<dyn FnOnce() + Send>>;

static CLEANUPS: Mutex<Cleanups> = Mutex::new(BTreeMap::new());

/// The number of the received signal, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Unregisters its cleanup function when dropped.
#[must_use]
pub struct CleanupGuard(usize);

/// Runs `cleanup` if SIGINT, SIGTERM, SIGHUP, SIGQUIT or a panic ends the process before the guard is dropped.
/// Cleanup functions run in reverse order of registration.
pub fn register_cleanup(cleanup: impl FnOnce() + Send + 'static) -> CleanupGuard {
    static NEXT_KEY: AtomicUsize = AtomicUsize::new(0);
    install_signal_handlers();
    let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
    lock_cleanups().insert(key, Box::new(cleanup));
    CleanupGuard(key)
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        lock_cleanups().remove(&self.0);
    }
}

/// Installs the signal handlers and starts the polling thread. Runs that need no cleanup keep the default handlers.
pub fn install_signal_handlers() {
    static WATCHER: Once = Once::new();
    WATCHER.call_once(|| {
        let register_handler = |signal: i32| {
            if !is_signal_ignored(signal) {
                // Registering fails only for signals that cannot be caught.
                let _ = flag::register_usize(signal, SIGNAL.clone(), signal as usize);
            }
        };
        register_handler(signal::SIGINT);
        register_handler(signal::SIGTERM);
        #[cfg(unix)]
        {
            register_handler(signal::SIGHUP);
            register_handler(signal::SIGQUIT);
            // With SIGXFSZ handled, exceeding the file size limit is an ordinary write error.
            let _ = flag::register(signal::SIGXFSZ, Arc::default());
        }
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(POLL_INTERVAL);
                exit_if_signalled();
            }
        });
    });
}

/// Returns true if the process inherited `SIG_IGN` for `signal`, as it does for SIGHUP under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code, reason = "neither std, signal-hook nor rustix has a safe query for a signal's disposition")]
fn is_signal_ignored(signal: i32) -> bool {
    // SAFETY: all-zero is a valid `sigaction`, and with a null new action the call only writes to `action`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_signal_ignored(_signal: i32) -> bool {
    false
}

/// Exits if a signal was received. Call this before committing any output: Ctrl-C also terminates the process that
/// writes to stdin, which looks like a normal end of input.
pub fn exit_if_signalled() {
    let signal = SIGNAL.load(Ordering::SeqCst);
    if signal != 0 {
        stderr::clear_progress();
        // A shell aborts its loop only if the child was terminated by the signal itself.
        clean_up_and_exit(|| drop(signal_hook::low_level::emulate_default_handler(signal as i32)));
    }
}

/// Makes a panic on any thread exit with status 2, so that no other thread can wait for it or report a pass.
/// Panics inside [`catch_panic`](crate::panic_boundary::catch_panic) do not reach this hook.
pub fn install_panic_hook() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        default_hook(panic);
        clean_up_and_exit(|| {
            stderr::print_warning("this is a bug in mojiscope, and the check is incomplete; please report it")
        });
    }));
}

fn clean_up_and_exit(before_exit: impl FnOnce()) -> ! {
    // The lock is held until exit, so that no other thread registers a cleanup or exits during this one.
    let mut cleanups = lock_cleanups();
    while let Some((_, cleanup)) = cleanups.pop_last() {
        cleanup();
    }
    crate::archive::writer::remove_unfinished_files();
    before_exit();
    std::process::exit(Status::Incomplete as i32)
}

fn lock_cleanups() -> MutexGuard<'static, Cleanups> {
    CLEANUPS.lock().unwrap_or_else(PoisonError::into_inner)
}
