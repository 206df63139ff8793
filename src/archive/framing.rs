//! The record formats of an input, and detection of the start of a record.

use std::sync::Arc;

use super::arc;
use super::header::{HeaderParseError, check_version_line};

/// The format that divides the decompressed bytes into records.
#[derive(Clone, Debug)]
pub enum Framing {
    Warc,
    /// ARC entries, and any WARC records among them.
    Arc,
    /// A single page with this URI.
    Page(Arc<str>),
}

/// Returns whether `bytes` start with the first line of a record, or `None` if more input is needed.
pub fn starts_with_record(bytes: &[u8], framing: &Framing) -> Option<bool> {
    let first_line = match check_version_line(bytes) {
        Err(HeaderParseError::NotAHeader) if matches!(framing, Framing::Arc) => {
            arc::ArcHeaderLine::parse(bytes).map(drop)
        }
        other => other,
    };
    (first_line != Err(HeaderParseError::Incomplete)).then_some(first_line.is_ok())
}
