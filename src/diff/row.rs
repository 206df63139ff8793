//! The output rows and statistics of a comparison.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::charset::declaration::Declared;
use crate::rules::run::{exceeds_lost_page_limit, find_lost_page_suppression};
use crate::rules::{Actual, Finding, RuleId, Settings, Severity, Suppression};

/// The default percentage of the earlier pages that may be lost before the comparison fails.
pub const DEFAULT_MAX_LOST: f64 = 10.0;

/// The verdict on the change to a page.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// The payload and the charset label are identical.
    Unchanged,
    /// Changed, with no new damage.
    Harmless,
    /// Only in the later archive.
    Added,
    /// Only in the earlier archive.
    Removed,
    /// Newly damaged, newly mislabelled, emptied or truncated.
    Harmful,
}

/// The `change` row: one page, before and after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeRow {
    /// The page's URI in the later archive, or in the earlier one if it was removed.
    pub uri: String,
    /// The verdict on the change.
    pub verdict: Change,
    /// The first stage that damaged, removed or added the page.
    pub stage: Option<String>,
    /// The findings that are new in the later page. Pre-existing damage is excluded.
    pub findings: Vec<Finding>,
    /// The findings that the settings removed or downgraded. The summary counts them.
    #[serde(skip)]
    pub suppressions: Vec<Suppression>,
    /// Changes in how characters are escaped, including harmless ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Rewrite>,
    /// True if the page counts towards `--max-lost`: it was removed, or retains less than 10% of its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
    /// The earlier page, to which the `before` offsets of the samples refer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Side>,
    /// The later page, to which the `offset` of each sample refers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Side>,
}

impl ChangeRow {
    /// Creates a row with only `uri` and `verdict` set.
    pub fn new(uri: String, verdict: Change) -> Self {
        let (stage, findings, rewrites, lost, before, after) = Default::default();
        Self { uri, verdict, stage, findings, rewrites, lost, before, after, suppressions: Vec::new() }
    }

    /// Records a suppression if the page is lost and `settings` exempt it from `too-many-lost`.
    pub(super) fn suppress_ignored_loss(mut self, settings: &Settings) -> Self {
        self.suppressions.extend(self.lost.then(|| find_lost_page_suppression(settings, &self.uri)).flatten());
        self
    }
}

/// One of the two pages of a comparison.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Side {
    /// The URI of this version, if it differs from that of the row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    /// The name of the input that contains the page; empty if the page is not stored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// The location of the record in that input, as accepted by `cat --at`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub locator: String,
    /// The effective declaration, if there is one and the page was checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<Declared>,
    /// The detected encoding, if the page was checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<Actual>,
}

/// The characters whose escaping changed in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rewrite {
    /// The kind of change.
    pub kind: RewriteKind,
    /// The earlier form of the first such character: a reference, or bytes such as `C2 A0`.
    pub before: String,
    /// The later form of that character.
    pub after: String,
    /// The number of characters rewritten in this way.
    pub count: usize,
    /// True if the displayed characters are unchanged.
    pub harmless: bool,
}

/// The kinds of change in how a character is escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RewriteKind {
    /// `&#39;` became `&apos;`.
    NumericToNamed,
    /// `&nbsp;` became `&#160;`.
    NamedToNumeric,
    /// `&#160;` became `&#xa0;`, or `&nbsp` became `&nbsp;`.
    Respelt,
    /// `&#160;` became bytes.
    Expanded,
    /// Bytes became `&eacute;`.
    Escaped,
    /// `&eacute;` became `&amp;eacute;`.
    EscapedAgain,
}

impl std::fmt::Display for RewriteKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::NumericToNamed => "numeric references named",
            Self::NamedToNumeric => "named references made numeric",
            Self::Respelt => "references respelt",
            Self::Expanded => "references expanded",
            Self::Escaped => "characters written as references",
            Self::EscapedAgain => "references escaped again",
        })
    }
}

/// The statistics of a comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// Pairs in which the change damaged the page.
    pub harmful: u64,
    /// Pairs that differ without new damage.
    pub harmless: u64,
    /// Pairs that do not differ.
    pub unchanged: u64,
    /// Pages with no earlier version.
    pub added: u64,
    /// Pages with no later version.
    pub removed: u64,
    /// Earlier pages that were removed or retain less than 10% of their text.
    pub lost: u64,
    /// Maximum percentage of the earlier pages that may be lost.
    pub max_lost: f64,
    /// The lost pages that the configuration exempts from `too-many-lost`. They also count in `lost`.
    #[serde(default)]
    pub lost_ignored: u64,
    /// The severity of `too-many-lost`, if the configuration lowers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_severity: Option<Severity>,
    /// The rewrites of all pairs, by kind, each with its first example.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Rewrite>,
}

impl Default for Tally {
    fn default() -> Self {
        let (harmful, harmless, unchanged, added, removed, lost, lost_ignored, lost_severity, rewrites) =
            Default::default();
        let max_lost = DEFAULT_MAX_LOST;
        Self { harmful, harmless, unchanged, added, removed, lost, max_lost, lost_ignored, lost_severity, rewrites }
    }
}

impl Tally {
    /// Adds `row` to the statistics.
    pub fn count(&mut self, row: &ChangeRow) {
        *match row.verdict {
            Change::Unchanged => &mut self.unchanged,
            Change::Harmless => &mut self.harmless,
            Change::Added => &mut self.added,
            Change::Removed => &mut self.removed,
            Change::Harmful => &mut self.harmful,
        } += 1;
        self.lost += u64::from(row.lost);
        self.lost_ignored +=
            u64::from(row.suppressions.iter().any(|suppression| suppression.rule == RuleId::TooManyLost.name()));
        self.add_rewrites(&row.rewrites);
    }

    /// Returns the number of compared pairs. If it is 0, nothing was checked.
    pub fn pairs(&self) -> u64 {
        self.harmful + self.harmless + self.unchanged
    }

    /// Returns the number of pages in the earlier archive.
    pub fn earlier(&self) -> u64 {
        self.pairs() + self.removed
    }

    /// Returns true if more pages are lost than [`max_lost`](Self::max_lost) allows, which fails the comparison.
    pub fn too_many_lost(&self) -> bool {
        let [lost, earlier] = [self.lost, self.earlier()].map(|count| count.saturating_sub(self.lost_ignored));
        exceeds_lost_page_limit(lost, earlier, self.max_lost)
    }

    fn add_rewrites(&mut self, rewrites: &[Rewrite]) {
        let key = |rewrite: &Rewrite| (rewrite.harmless, rewrite.kind);
        for rewrite in rewrites {
            match self.rewrites.binary_search_by_key(&key(rewrite), key) {
                Ok(index) => self.rewrites[index].count += rewrite.count,
                Err(index) => self.rewrites.insert(index, rewrite.clone()),
            }
        }
    }
}

/// Merges the statistics of two shards. `max_lost` and `lost_severity` come from the first shard with an earlier page.
impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        if self.earlier() == 0 {
            self.max_lost = other.max_lost;
            self.lost_severity = other.lost_severity;
        }
        self.harmful += other.harmful;
        self.harmless += other.harmless;
        self.unchanged += other.unchanged;
        self.added += other.added;
        self.removed += other.removed;
        self.lost += other.lost;
        self.lost_ignored += other.lost_ignored;
        self.add_rewrites(&other.rewrites);
    }
}
