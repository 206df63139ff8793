//! Detects pages that a change to the filters has damaged.
//!
//! [`Diff`] pairs the pages of whole archives. [`compare()`] checks one pair: it aligns the displayed text of the two
//! versions, keeps the findings of the later version that are in changed text, and adds the findings of the comparison
//! rules.

mod catalog;
mod compare;
mod comparer;
mod normalize;
mod pairing;
mod revisits;
mod rewrites;
mod row;
mod run;
mod signature;
mod uri;

pub use compare::{Comparison, compare};
pub use row::{Change, ChangeRow, DEFAULT_MAX_LOST, Rewrite, RewriteKind, Side, Tally};
pub use run::{Counts, Diff, Options, Stage};
pub(crate) use uri::strip_session_parameters;
