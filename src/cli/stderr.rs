//! Output to stderr: errors, warnings and the progress bar.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use super::flag_hints::insert_flag_hints;
use crate::report::{EscapeSyntax, LogCommandEscaper};

static PROGRESS_BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Prints a fatal error with its causes.
pub fn print_error(print_error: &anyhow::Error) {
    print_message("error", AnsiColor::Red.on_default(), format!("{print_error:#}"));
}

/// Prints a warning.
pub fn print_warning(message: impl Display) {
    print_message("warning", AnsiColor::Yellow.on_default(), message.to_string());
}

fn print_message(label: &str, colour: Style, mut message: String) {
    insert_flag_hints(&mut message);
    let style = colour.bold();
    // Messages quote file names and archive text, so control characters are escaped.
    let escape_control =
        |c: char| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.to_string() };
    let message: String = crate::uri::redact_urls(&message).trim_end().chars().map(escape_control).collect();
    // A failed write to stderr cannot be reported.
    let _ = suspend_progress(|| {
        writeln!(LogCommandEscaper::new(anstream::stderr(), EscapeSyntax::Text), "{style}{label}:{style:#} {message}")
    });
}

/// Shows that `bytes_read` of `total` input bytes have been read, if stderr is a terminal.
pub fn update_progress(bytes_read: u64, total: Option<u64>) {
    static IS_ENABLED: OnceLock<bool> = OnceLock::new();
    if *IS_ENABLED.get_or_init(|| std::io::stderr().is_terminal()) {
        PROGRESS_BAR.get_or_init(|| create_progress_bar(total)).set_position(bytes_read);
    }
}

fn create_progress_bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are constant"))
}

/// Removes the progress bar permanently.
pub fn clear_progress() {
    if let Some(bar) = PROGRESS_BAR.get() {
        bar.finish_and_clear();
    }
}

/// Hides the progress bar while `write` runs.
pub fn suspend_progress<T>(write: impl FnOnce() -> T) -> T {
    match PROGRESS_BAR.get() {
        Some(bar) if !bar.is_finished() => bar.suspend(write),
        _ => write(),
    }
}
