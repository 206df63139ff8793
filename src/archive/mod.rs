//! Web archives as streams of records: containers, framing, recovery and writing.
//!
//! A [`Reader`] runs a [`Job`] on every record of its [`Input`]s in parallel and returns the results in
//! archive order. Corrupt data is reported as a [`Problem`] among the results, and reading resumes after it.

mod arc;
mod decompress;
pub(crate) mod digest;
mod error;
mod file_name;
mod framing;
mod header;
mod input;
mod job;
mod limits;
mod locator;
mod open;
mod parallel;
mod parser;
mod random_access;
mod reader;
mod record;
pub mod remote;
mod segments;
mod skipped;
pub(crate) mod verify_digests;
pub mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::Problem;
pub(crate) use header::strip_angle_brackets;
pub use header::{Header, RecordType};
pub use input::Input;
pub use job::{Event, Job};
pub use limits::Limits;
pub use locator::{Locator, ParseLocatorError, RecordLocation};
pub(crate) use parser::describe_record;
pub use random_access::BlockStream;
pub use reader::{ReadOptions, Reader};
pub use record::{Format, OwnedRecord, Record};
pub(crate) use skipped::SkippedFiles;

/// Locks `mutex`, ignoring poisoning: a panic on another thread is propagated when that thread is joined.
fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
