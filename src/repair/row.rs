//! The output row of `repair`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{Finding, Verdict};

/// A page that was not clean, and the result of its repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RepairRow {
    /// The page's URI.
    pub uri: String,
    /// The input file that contains the original record.
    pub file: String,
    /// The original record's locator in `file`, as accepted by `cat --at`.
    pub locator: String,
    /// The verdict on the original page.
    pub was: Verdict,
    /// The verdict on the output page.
    pub verdict: Verdict,
    /// The repaired findings; empty if the record was copied unchanged. In each sample `seen` is the text before and
    /// `meant` the text after. Offsets count bytes of the original payload.
    pub mended: Vec<Finding>,
    /// The remaining findings. Offsets count bytes of the output payload.
    pub findings: Vec<Finding>,
}
