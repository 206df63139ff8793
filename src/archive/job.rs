//! The per-record callback trait, and the events that a read produces.

use std::sync::Arc;

use super::{Header, Problem, Record};

/// A computation that a [`Reader`](super::Reader) runs on every record, in parallel.
///
/// Workers start at speculative record boundaries, so [`work`](Self::work) may be called twice for
/// one record, or for bytes that are part of another record's payload. Such outputs are discarded. Perform side
/// effects, such as counting and writing, only in the sink.
pub trait Job: Sync {
    /// Per-thread buffers and decoders, reused between records.
    type State;
    /// The value that the sink receives for each record.
    type Output: Send;

    /// Creates the state for one thread.
    fn state(&self) -> Self::State;

    /// Computes the output for `record`.
    fn work(&self, state: &mut Self::State, record: &Record<'_>) -> Self::Output;

    /// Returns true if a large or segmented block must be buffered in full, given its first 64 KiB. Otherwise
    /// `work` receives only that prefix. Blocks up to 1 MiB are always buffered.
    fn needs_block(&self, _header: &Header<'_>, _prefix: &[u8]) -> bool {
        true
    }

    /// Returns true if the record is relevant to this processor. Otherwise its missing segments are not reported.
    fn selects(&self, _header: &Header<'_>) -> bool {
        true
    }

    /// Estimates the heap bytes owned by `output`. The total bounds the outputs queued for the sink, so a small
    /// estimate lets workers run further ahead.
    fn weight(&self, _output: &Self::Output, record: &Record<'_>) -> usize {
        record.block.len()
    }
}

/// An event passed to the sink, in archive order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event<T> {
    /// The processor's output for one record.
    Record(T),
    /// Corrupt data, an exceeded limit, or an unreadable input.
    Problem(Problem),
    /// The input with this index was found in a directory and is neither an archive nor a page.
    Skipped(usize),
    /// The entry with this path, in the zip or tar file with this input index, is neither an archive nor a page.
    SkippedEntry(usize, Arc<str>),
    /// The number of input bytes, before decompression, read since the previous `Progress` event.
    Progress(u64),
    /// The input with this index has been read to its end.
    Finished(usize),
}
