//! Converts a panic during the processing of one page into an error value, so that the run continues.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

thread_local! {
    /// Whether this thread is inside [`catch_panic`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The source location of the last caught panic. Only the panic hook receives it.
    static PANIC_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// A caught panic.
#[derive(Debug, thiserror::Error)]
pub(crate) struct InternalError {
    message: String,
    location: Option<String>,
}

impl InternalError {
    /// Returns the `problem` message for `subject`, usually the URI of the page that was being processed.
    pub fn describe(&self, subject: &str) -> String {
        format!("{subject} was not checked: {self}")
    }
}

impl fmt::Display for InternalError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("internal error")?;
        if let Some(location) = &self.location {
            write!(formatter, " at {location}")?;
        }
        write!(formatter, " ({}); please report this bug", self.message)
    }
}

/// Runs `operation`. If it panics, returns the panic as an error and prints nothing.
///
/// After an error the caller must discard any state that `operation` mutates.
pub(crate) fn catch_panic<T>(operation: impl FnOnce() -> T) -> Result<T, InternalError> {
    install_hook();
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(operation));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| InternalError { message: extract_message(&*payload), location: PANIC_LOCATION.take() })
}

/// Wraps the current panic hook, which still handles every panic outside [`catch_panic`].
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // With `panic = "abort"` nothing is caught, so the message must be printed. `set_hook` panics during unwinding.
    if cfg!(panic = "abort") || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_CATCHING.get() {
                PANIC_LOCATION.set(info.location().map(Location::to_string));
            } else {
                previous_hook(info);
            }
        }));
    });
}

fn extract_message(payload: &(dyn Any + Send)) -> String {
    let message = payload.downcast_ref::<&str>().copied().or_else(|| Some(payload.downcast_ref::<String>()?));
    message.unwrap_or("no message").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_has_the_message_and_the_source_location() {
        let index = 3;
        let error = catch_panic(|| panic!("index {index} is out of range")).unwrap_err().to_string();
        assert!(error.contains("index 3 is out of range") && error.contains(file!()), "{error}");
    }

    #[test]
    fn a_nested_call_restores_the_state_of_the_outer_call() {
        let is_catching_after_inner_call = catch_panic(|| {
            assert!(catch_panic(|| panic!("inner")).is_err());
            IS_CATCHING.get()
        });
        assert!(is_catching_after_inner_call.unwrap() && !IS_CATCHING.get());
    }
}
