//! Tracks which configuration files were applied and which findings they suppressed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{escape_invisible_chars, messages};
use crate::rules::Suppression;

/// The effect of the configuration on a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfigUsage {
    /// The configuration file. Merged results list the files of all parts.
    pub files: BTreeSet<String>,
    /// By rule, the number of findings removed by `[[ignore]]` or by the severity `off`.
    pub suppressed: BTreeMap<String, u64>,
    /// By rule, the number of findings that `[severity]` lowered.
    pub downgraded: BTreeMap<String, u64>,
}

impl ConfigUsage {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn count_suppression(&mut self, Suppression { rule, severity }: Suppression) {
        let counts = if severity.is_some() { &mut self.downgraded } else { &mut self.suppressed };
        *counts.entry(rule).or_default() += 1;
    }

    fn list_counts(&self) -> impl Iterator<Item = (&'static str, &BTreeMap<String, u64>)> {
        let counts = [("suppressed", &self.suppressed), ("downgraded", &self.downgraded)];
        counts.into_iter().filter(|(_, counts)| !counts.is_empty())
    }

    /// Returns phrases for the headline, such as `3 findings suppressed by the config`.
    pub(super) fn describe_totals(&self) -> impl Iterator<Item = String> {
        self.list_counts().map(|(verb, counts)| {
            format!("{} {verb} by the config", messages::format_count_with_noun(counts.values().sum(), "finding"))
        })
    }

    /// Returns a line for each file, and lines such as `suppressed 2 saved-mojibake, 1 stray-bom`.
    pub(super) fn describe_details(&self) -> impl Iterator<Item = String> {
        let counts = self.list_counts().map(|(verb, counts)| {
            let rules = counts
                .iter()
                .map(|(rule, &count)| format!("{} {}", messages::format_number(count), escape_invisible_chars(rule)));
            format!("{verb} {}", rules.collect::<Vec<_>>().join(", "))
        });
        self.files.iter().map(|file| escape_invisible_chars(file).into_owned()).chain(counts)
    }
}

impl AddAssign for ConfigUsage {
    fn add_assign(&mut self, other: Self) {
        self.files.extend(other.files);
        for (totals, counts) in [(&mut self.suppressed, other.suppressed), (&mut self.downgraded, other.downgraded)] {
            counts.into_iter().for_each(|(rule, count)| *totals.entry(rule).or_default() += count);
        }
    }
}
