//! Filters the selected records by verdict and rule.

use std::borrow::Cow;
use std::collections::HashMap;
use std::num::NonZeroUsize;

use super::plan::SelectedRecord;
use crate::archive::Problem;
use crate::mojibake::Chain;
use crate::page::Page;
use crate::pipeline::{Pipeline, Tally};
use crate::rules::{self, Finding, Settings, Severity, Verdict};

/// Conditions on the diagnosis of a page. If none is set, every selected record is extracted, even if it is not a page.
#[derive(Clone, Default)]
pub struct ExtractCriteria {
    /// The page must have one of these verdicts.
    pub verdicts: Vec<Verdict>,
    /// The page must violate one of these rules.
    pub rules: Vec<String>,
    /// The maximum number of pages extracted for each combination of rule and chain.
    pub examples: Option<NonZeroUsize>,
    /// The settings for diagnosing pages.
    pub settings: Settings,
    /// Copy the selected records byte for byte, without redacting cookies, passwords and tokens.
    pub keep_credentials: bool,
}

/// A rule name and a chain. Pages without a matching finding share the default value.
type CauseKey = (Cow<'static, str>, Chain);

impl ExtractCriteria {
    pub(super) fn is_empty(&self) -> bool {
        self.verdicts.is_empty() && self.rules.is_empty() && self.examples.is_none()
    }

    /// Returns the causes of the matching findings in `page`. The result is empty if `page` does not meet the criteria.
    fn list_causes(&self, page: &Page<'_>) -> Vec<CauseKey> {
        let diagnosis = rules::diagnose(page, &self.settings);
        if !self.verdicts.is_empty() && !self.verdicts.contains(&diagnosis.verdict) {
            return Vec::new();
        }
        let is_match = |finding: &Finding| match &self.rules[..] {
            [] => finding.severity > Severity::Notice,
            rules => rules.iter().any(|rule| *rule == finding.rule),
        };
        let mut causes: Vec<_> =
            diagnosis.findings.into_iter().filter(is_match).map(|it| (it.rule, it.chain)).collect();
        if causes.is_empty() && self.rules.is_empty() && !self.verdicts.is_empty() {
            causes.push(CauseKey::default());
        }
        causes
    }
}

pub(super) fn select_records<E>(
    pipeline: &Pipeline,
    criteria: &ExtractCriteria,
    mut sink: impl FnMut(Result<SelectedRecord, Problem>) -> Result<(), E>,
) -> Result<Tally, E> {
    if criteria.is_empty() {
        return pipeline.records(|record, _| Some(SelectedRecord::from_record(record)), sink);
    }
    let max_examples = criteria.examples.map_or(usize::MAX, NonZeroUsize::get);
    let mut example_counts: HashMap<CauseKey, usize> = HashMap::new();
    pipeline.pages(
        |found| {
            let causes = criteria.list_causes(&found.page);
            (!causes.is_empty()).then(|| (SelectedRecord::from_record(found.record), causes))
        },
        |page| {
            let (selected, causes) = match page {
                Ok(page) => page,
                Err(problem) => return sink(Err(problem)),
            };
            let mut is_selected = false;
            for cause in causes {
                let count = example_counts.entry(cause).or_default();
                *count += 1;
                is_selected |= *count <= max_examples;
            }
            if is_selected { sink(Ok(selected)) } else { Ok(()) }
        },
    )
}
