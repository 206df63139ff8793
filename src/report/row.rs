//! The row type from which all formats are written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::archive::{Locator, Problem};
use crate::diff::{Change, ChangeRow};
use crate::extract::ExtractRow;
use crate::mojibake::Explanation;
use crate::panic_boundary::InternalError;
use crate::pipeline::RecordRow;
use crate::repair::RepairRow;
use crate::rules::{Finding, Severity, Suppression, Verdict};
use crate::scan::PageRow;
use crate::trace::ReproducerRow;

/// Declares `Row`, and a conversion from each type that it wraps.
macro_rules! rows {
    ($($(#[$about:meta])* $variant:ident($row:ty) = $name:literal,)*) => {
        /// One line of mojiscope's JSON Lines. The last of a run is its summary.
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type")]
        #[non_exhaustive]
        pub enum Row { $($(#[$about])* #[serde(rename = $name)] $variant($row),)* }

        impl Row {
            /// All values of the `type` field.
            pub(super) const NAMES: &[&str] = &[$($name,)*];

            /// Parses one line of JSON Lines.
            pub fn from_json(json: &[u8]) -> serde_json::Result<Self> {
                // Fast path: if `type` is the first field, as in mojiscope's output, serde need not buffer the others.
                $(if json.starts_with(concat!(r#"{"type":""#, $name, '"').as_bytes()) {
                    return serde_json::from_slice(json).map(Self::$variant);
                })*
                serde_json::from_slice(json)
            }

            /// Returns the value of the `type` field.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$variant(_) => $name,)* }
            }
        }

        $(impl From<$row> for Row {
            fn from(row: $row) -> Self {
                Self::$variant(row)
            }
        })*
    };
}

rows! {
    /// A page that `scan` examined.
    Page(PageRow) = "page",
    /// A stored record, from `list`.
    Record(RecordRow) = "record",
    /// A page that `diff` or `trace` compared.
    Change(ChangeRow) = "change",
    /// A string, from `explain`.
    Text(Explanation) = "text",
    /// A minimal reproducer for one failing filter, from `trace`.
    Culprit(ReproducerRow) = "culprit",
    /// A page that `repair` repaired or left damaged.
    Repair(RepairRow) = "repair",
    /// A record that `extract` copied.
    Extracted(ExtractRow) = "extracted",
    /// An input, record or page that could not be read or checked.
    Problem(Problem) = "problem",
    /// The summary of the run.
    Summary(Summary) = "summary",
}

/// Returns the JSON Schema of [`Row`].
pub fn generate_schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Row).as_value())
}

/// Identifies a row in the problem that replaces it if formatting panics.
pub(super) struct RowOrigin {
    file: String,
    offset: u64,
    subject: String,
}

impl RowOrigin {
    pub fn new(row: &Row) -> Self {
        let Some(page_view) = row.as_page_view() else {
            return Self { file: "-".into(), offset: 0, subject: format!("a {} row", row.name()) };
        };
        let offset = page_view.page.locator.parse().map_or(0, |locator: Locator| locator.offset);
        Self { file: page_view.page.file.into(), offset, subject: page_view.uri.into() }
    }

    pub fn into_problem(self, error: &InternalError) -> Problem {
        Problem::new(self.file, self.offset, format!("{} could not be formatted: {error}", self.subject))
    }
}

impl Row {
    pub(super) fn take_suppressions(&mut self) -> Vec<Suppression> {
        match self {
            Self::Page(PageRow { suppressions, .. }) | Self::Change(ChangeRow { suppressions, .. }) => {
                std::mem::take(suppressions)
            }
            _ => Vec::new(),
        }
    }

    /// Removes the findings for which `select` returns true, given the URI and all findings, and updates the verdict.
    pub(super) fn remove_findings(&mut self, select: impl FnOnce(&str, &[Finding]) -> Vec<bool>) {
        let remove_selected = |uri: &str, findings: &mut Vec<Finding>| {
            let mut is_selected = select(uri, findings).into_iter();
            findings.retain(|_| is_selected.next() != Some(true));
        };
        match self {
            Self::Page(PageRow { uri, findings, verdict, .. })
            | Self::Repair(RepairRow { uri, findings, verdict, .. }) => {
                remove_selected(uri, findings);
                *verdict = Verdict::of(findings);
            }
            Self::Change(ChangeRow { uri, findings, verdict, .. }) => {
                remove_selected(uri, findings);
                if *verdict == Change::Harmful && findings.iter().all(|finding| finding.severity < Severity::Error) {
                    *verdict = Change::Harmless;
                }
            }
            _ => {}
        }
    }
}
