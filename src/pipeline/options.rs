//! Pipeline options and progress events.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Selection;
use crate::archive::ReadOptions;

/// The settings of a [`Pipeline`](super::Pipeline).
#[derive(Clone, Default)]
pub struct Options {
    /// Threads, limits and digests. `limits.max_block` also caps a decoded payload.
    pub read: ReadOptions,
    /// The record filter.
    pub selection: Selection,
    /// If true, scripts and style sheets also count as pages.
    pub scripts: bool,
    /// The indexes in which to look up the selected URIs.
    pub indexes: Indexes,
    /// If true, a requested URI that is not found is only listed in [`Tally::missing`](super::Tally::missing) and is
    /// not reported as a problem. Use it for a run over a subset of the inputs.
    pub allow_missing: bool,
    /// Whether other runs read further inputs of the same crawl. An absent original of a revisit is then a problem.
    pub has_other_inputs: bool,
    /// Callback for progress events and warnings.
    pub observer: Option<Arc<Observer>>,
}

type Observer = dyn Fn(Notice<'_>) + Send + Sync;

/// Which CDX or CDXJ indexes to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Indexes {
    /// Indexes next to an archive or inside a WACZ.
    #[default]
    Nearby,
    /// The index files at these paths.
    Files(Vec<PathBuf>),
    /// No index: always read every record.
    Never,
}

/// A progress event or warning. It does not affect the results of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice<'a> {
    /// The progress of the run, in on-disk bytes.
    Progress {
        /// Bytes read so far.
        done: u64,
        /// Total size of the inputs, or `None` if an input is a stream.
        total: Option<u64>,
    },
    /// A warning for the user, for example that an index is stale.
    Warning(&'a str),
}

impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { read, selection, scripts, indexes, allow_missing, has_other_inputs, observer: _ } = self;
        let mut options = formatter.debug_struct("Options");
        options.field("read", read).field("selection", selection).field("scripts", scripts);
        options.field("indexes", indexes).field("allow_missing", allow_missing);
        options.field("has_other_inputs", has_other_inputs).finish_non_exhaustive()
    }
}

impl Options {
    /// Returns the options for an internal lookup over all captures, without the user's selection or observer.
    pub(super) fn to_lookup_options(&self) -> Self {
        let mut selection = Selection::default();
        selection.default_to_captures();
        Self {
            read: self.read.clone(),
            selection,
            indexes: self.indexes.clone(),
            allow_missing: true,
            ..Self::default()
        }
    }

    pub(super) fn emit_notice(&self, notice: Notice<'_>) {
        if let Some(observer) = &self.observer {
            observer(notice);
        }
    }
}
