//! The summary row of a report, and the exit status computed from it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::baseline::BaselineStats;
use super::grouping::{Cause, Encodings, Hosts};
use super::{ConfigUsage, RowCounts, UriCoverage};
use crate::diff::Tally;
use crate::pipeline;
use crate::pipeline::Shard;
use crate::rules::{RuleId, Severity};

/// The version of the row format. It is incremented only when a field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

/// The command that made the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(rename = "Job")]
#[allow(missing_docs)]
pub enum CommandKind {
    Scan,
    Diff,
    Trace,
    List,
    Explain,
    Extract,
    Repair,
}

impl CommandKind {
    /// Returns the name of the subcommand.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns true if a passing run implies that pages are clean. Such a run must not pass with zero pages.
    pub(super) fn is_check_command(self) -> bool {
        matches!(self, Self::Scan | Self::Diff | Self::Trace)
    }
}

/// The result of a run, in increasing order of severity.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// Everything was checked, and no finding has a severity of `fail_on` or higher.
    Passed,
    /// At least one finding has a severity of `fail_on` or higher.
    Failed,
    /// Some of the requested input could not be checked.
    Incomplete,
}

impl Status {
    /// Returns the exit code: 0, 1 or 2.
    pub fn exit_code(self) -> u8 {
        self as u8
    }
}

/// The counts that cannot be computed from the rows. They are summed when results are merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// Records read, over all inputs.
    pub records: u64,
    /// Pages examined.
    pub pages: u64,
    /// Records that were not examined, by reason.
    pub skipped: BTreeMap<String, u64>,
    /// For `diff` and `trace`, the counts of the comparison.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Tally>,
    /// The text that `scan --shows` looked for. Only the pages that show it have rows, and count as damaged or risky.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shows: Option<String>,
    /// The shards that `--shard` selected, so that a merge can detect a missing one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    /// The archives that `extract` or `repair` wrote; none in a dry run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    /// Notices on clean pages that have no row. The report counts these itself.
    #[serde(default)]
    pub unlisted_notices: u64,
    /// The effect of the baseline. The report counts this itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineStats>,
    /// The applied configuration and its effect. The report counts this itself.
    #[serde(default, skip_serializing_if = "ConfigUsage::is_empty")]
    pub config: ConfigUsage,
    /// For a scan of a part of the inputs, which URIs of `--uri` it found, by the hash of their list.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub uri_coverage: BTreeMap<String, UriCoverage>,
}

impl Totals {
    /// Removes `uri_coverage`, which must be that of all parts, and returns an error message for each incomplete list.
    pub fn take_missing_uris(&mut self) -> Vec<String> {
        std::mem::take(&mut self.uri_coverage).values().filter_map(UriCoverage::describe_missing_uris).collect()
    }
}

impl From<pipeline::Tally> for Totals {
    fn from(pipeline::Tally { records, pages, skipped, .. }: pipeline::Tally) -> Self {
        Self { records, pages, skipped, ..Self::default() }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        fn add_optional<T: AddAssign>(sum: &mut Option<T>, part: Option<T>) {
            match (sum.as_mut(), part) {
                (Some(sum), Some(part)) => *sum += part,
                (None, part) => *sum = part,
                (Some(_), None) => {}
            }
        }
        self.records += other.records;
        self.pages += other.pages;
        self.unlisted_notices += other.unlisted_notices;
        for (reason, count) in other.skipped {
            *self.skipped.entry(reason).or_default() += count;
        }
        self.shows = self.shows.take().or(other.shows);
        self.shards.extend(other.shards);
        self.written.extend(other.written);
        add_optional(&mut self.comparison, other.comparison);
        add_optional(&mut self.baseline, other.baseline);
        self.config += other.config;
        for (list_hash, coverage) in other.uri_coverage {
            match self.uri_coverage.entry(list_hash) {
                Entry::Occupied(entry) => entry.into_mut().merge_coverage(coverage),
                Entry::Vacant(entry) => _ = entry.insert(coverage),
            }
        }
    }
}

/// The summary of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// The version of this format.
    pub version: u32,
    /// The command that made the rows.
    pub command: CommandKind,
    /// The result of the run.
    pub status: Status,
    /// The lowest severity that fails the run; `null` if none does.
    pub fail_on: Option<Severity>,
    /// The counts of the input.
    #[serde(flatten)]
    pub totals: Totals,
    /// The counts of the rows.
    #[serde(flatten)]
    pub counts: RowCounts,
    /// The findings grouped by cause, in descending order of severity and page count.
    pub causes: Vec<Cause>,
    /// The hosts of the pages that have a cause.
    pub hosts: Hosts,
    /// The pairs of declared and detected encoding, for the pages that have a cause.
    pub encodings: Vec<Encodings>,
}

/// The name of the run finding for a check of zero pages.
pub(super) const NOTHING_CHECKED: &str = "nothing-checked";

/// A finding about the whole run.
pub(super) struct RunFinding {
    pub name: &'static str,
    pub severity: Severity,
    pub status: Status,
    pub message: String,
}

impl Summary {
    /// Creates the summary of a run with no rows.
    pub(super) fn new(command: CommandKind, fail_on: Option<Severity>) -> Self {
        Self {
            version: FORMAT_VERSION,
            command,
            status: Status::Incomplete,
            fail_on,
            totals: Totals::default(),
            counts: RowCounts::default(),
            causes: Vec::new(),
            hosts: Hosts::default(),
            encodings: Vec::new(),
        }
    }

    /// Returns true if a finding of `severity` fails the run.
    pub fn is_failing_severity(&self, severity: Severity) -> bool {
        self.fail_on.is_some_and(|min_severity| severity >= min_severity)
    }

    /// Computes the status from the counts and the run findings.
    pub(super) fn compute_status(&self) -> Status {
        let counts = [
            (Severity::Error, self.counts.errors),
            (Severity::Warning, self.counts.warnings),
            (Severity::Notice, self.counts.notices),
        ];
        let row_status = if self.counts.problems > 0 {
            Status::Incomplete
        } else if counts.iter().any(|&(severity, count)| count > 0 && self.is_failing_severity(severity)) {
            Status::Failed
        } else {
            Status::Passed
        };
        self.list_run_findings().iter().map(|run_finding| run_finding.status).fold(row_status, Status::max)
    }

    /// Returns the findings that belong to no row. Every format shows them.
    pub(super) fn list_run_findings(&self) -> Vec<RunFinding> {
        let mut run_findings = Vec::new();
        let mut add_finding =
            |name, severity, status, message| run_findings.push(RunFinding { name, severity, status, message });
        match &self.totals.comparison {
            _ if !self.command.is_check_command() => {}
            Some(comparison) if comparison.pairs() == 0 => {
                let message = "no page is on both sides, so nothing was compared".into();
                add_finding(NOTHING_CHECKED, Severity::Error, Status::Incomplete, message);
            }
            None if self.totals.pages == 0 => {
                add_finding(NOTHING_CHECKED, Severity::Error, Status::Incomplete, "no page was examined".into());
            }
            Some(comparison) if comparison.too_many_lost() => {
                let severity = comparison.lost_severity.unwrap_or(Severity::Error);
                let status = if self.is_failing_severity(severity) { Status::Failed } else { Status::Passed };
                add_finding(
                    RuleId::TooManyLost.name(),
                    severity,
                    status,
                    super::messages::describe_missing_pages(comparison),
                );
            }
            _ => {}
        }
        run_findings
    }
}
