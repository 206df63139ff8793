//! Statistics of the records that a run read and skipped.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Missing;

/// The statistics of a run. Statistics of several runs can be summed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// Records read, over all inputs.
    pub records: u64,
    /// Pages checked.
    pub pages: u64,
    /// Records that were not checked, by skip reason.
    pub skipped: BTreeMap<String, u64>,
    /// Number of errors that prevented data from being read or checked.
    pub problems: u64,
    /// The requested URIs that were not found.
    #[serde(skip)]
    pub missing: Vec<Missing>,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.pages += other.pages;
        self.problems += other.problems;
        for (reason, count) in other.skipped {
            *self.skipped.entry(reason).or_default() += count;
        }
        self.missing.extend(other.missing);
    }
}
