//! The counts that rows contribute to the summary.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Row;
use crate::rules::{RuleId, Severity};

/// The counts of a summary that are computed from its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RowCounts {
    /// Pages with an error. In a comparison, those with the verdict `harmful`.
    pub damaged: u64,
    /// Pages whose highest severity is `warning`.
    pub risky: u64,
    /// Inputs, records or pages that could not be read or checked.
    pub problems: u64,
    /// Findings of the severity `error`.
    pub errors: u64,
    /// Findings of the severity `warning`.
    pub warnings: u64,
    /// Findings of the severity `notice`, on pages with or without a row.
    pub notices: u64,
    /// From `scan --shows`: pages that show the text.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub showing: u64,
    /// From `repair`: pages that were changed and have no error left.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mended: u64,
    /// From `repair`: pages that were changed and are still damaged. They also count in `damaged`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub partly_repaired: u64,
    /// From `extract`: records that were copied.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub copied: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl RowCounts {
    pub(super) fn from_row(row: &Row) -> Self {
        let zero = Self::default();
        let Some(page_view) = row.as_page_view() else {
            return match row {
                Row::Problem(_) => Self { problems: 1, ..zero },
                Row::Text(text) => Self { errors: text.is_garbled().into(), ..zero },
                Row::Extracted(_) => Self { copied: 1, ..zero },
                _ => zero,
            };
        };
        let count_findings =
            |severity| page_view.findings.iter().filter(|finding| finding.severity == severity).count() as u64;
        Self {
            damaged: (page_view.max_severity() == Some(Severity::Error)).into(),
            risky: (page_view.max_severity() == Some(Severity::Warning)).into(),
            errors: count_findings(Severity::Error),
            warnings: count_findings(Severity::Warning),
            notices: count_findings(Severity::Notice),
            showing: page_view.findings.iter().any(|finding| finding.rule == RuleId::ShownText.name()).into(),
            mended: (!page_view.repaired_findings.is_empty() && !page_view.is_partly_repaired()).into(),
            partly_repaired: page_view.is_partly_repaired().into(),
            ..zero
        }
    }
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.damaged += other.damaged;
        self.risky += other.risky;
        self.problems += other.problems;
        self.errors += other.errors;
        self.warnings += other.warnings;
        self.notices += other.notices;
        self.showing += other.showing;
        self.mended += other.mended;
        self.partly_repaired += other.partly_repaired;
        self.copied += other.copied;
    }
}
