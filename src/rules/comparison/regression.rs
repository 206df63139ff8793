//! The result of a comparison detector.

use std::ops::Range;

use super::PagePair;
use super::page_pair::PageVersion;
use crate::analysis::{PageAnalysis, RangePair};
use crate::markup::Place;
use crate::mojibake::Chain;
use crate::rules::finding_builder::{MAX_SAMPLE_BYTES, SampleBuilder};
use crate::rules::violation::RuleRef;
use crate::rules::{
    Finding, MAX_SAMPLES, Occurrence, RuleId, Sample, SamplingMode, Severity, Violation, build_finding,
};
use crate::text::SEPARATOR;

/// Characters shown on each side of a deletion, which itself has no bytes.
const DELETION_CONTEXT_CHARS: usize = 1;

/// A violation in the later page, with the corresponding ranges of the earlier one.
pub(super) struct Regression<'a> {
    pub violation: Violation<'a>,
    /// For each of the first [`MAX_SAMPLES`] occurrences, the range of the earlier payload, if it is known.
    pub earlier_ranges: Vec<Option<Range<usize>>>,
}

impl<'a> Regression<'a> {
    /// Creates an error without occurrences.
    pub fn new(rule: RuleId, chain: Chain, message: impl Into<String>) -> Self {
        Self::from(Violation {
            rule: RuleRef::BuiltIn(rule),
            severity: Severity::Error,
            message: message.into(),
            chain,
            occurrences: Vec::new(),
            hidden_occurrences: Vec::new(),
            decoding: None,
            is_uncertain: false,
        })
    }

    /// Adds an occurrence for each of `changes`.
    pub fn with_changes(mut self, pair: &PagePair<'a>, mut changes: Vec<RangePair>) -> Self {
        changes.sort_unstable_by_key(|change| (change.new.start, change.old.start));
        changes.dedup();
        changes.iter().for_each(|change| self.push_change(pair, change));
        self
    }

    /// Adds an occurrence whose original is the earlier side of `change`.
    pub fn push_change(&mut self, pair: &PagePair<'a>, change: &RangePair) {
        let context = if change.new.is_empty() { DELETION_CONTEXT_CHARS } else { 0 };
        let [old, new] = [(&pair.earlier, &change.old), (&pair.later, &change.new)].map(|(version, range)| {
            let range = version.visible.expand_range(range, context, |_| true);
            // A sample must not span markup.
            range.start
                ..version.visible.get_substring(&range).find(SEPARATOR).map_or(range.end, |len| range.start + len)
        });
        let occurrence = pair.later.create_occurrence(&pair.later.visible.find_payload_range(&new), None);
        let original = Some(pair.earlier.visible.get_substring(&old).into());
        self.push_occurrence(Occurrence { original, ..occurrence }, || {
            Some(pair.earlier.visible.find_payload_range(&old))
        });
    }

    pub fn push_occurrence(&mut self, occurrence: Occurrence<'a>, find_earlier: impl FnOnce() -> Option<Range<usize>>) {
        self.violation.occurrences.push(occurrence);
        if self.earlier_ranges.len() < MAX_SAMPLES {
            self.earlier_ranges.push(find_earlier());
        }
    }

    pub fn is_error(&self) -> bool {
        self.violation.severity == Severity::Error
    }

    pub fn to_finding(&self, pair: &PagePair) -> Finding {
        let mut finding = build_finding(pair.later.analysis, &self.violation, SamplingMode::Brief);
        for (sample, earlier_range) in finding.samples.iter_mut().zip(&self.earlier_ranges) {
            let Some(range) = earlier_range else { continue };
            sample.before = Some(Box::new(build_earlier_sample(
                pair.earlier.analysis,
                pair.earlier.create_occurrence(range, None),
                sample,
            )));
            if self.violation.rule.id() == Some(RuleId::PageEmptied) {
                // The sample quotes the last bytes of a page that displays nothing.
                (sample.seen, sample.lead, sample.place) = (String::new(), String::new(), Place::Body);
            }
        }
        finding
    }
}

fn build_earlier_sample(analysis: &PageAnalysis, occurrence: Occurrence, later: &Sample) -> Sample {
    // If `later` is truncated, this sample covers the same characters.
    let text = &analysis.text()[occurrence.range.clone()];
    let original = later.meant.as_deref().filter(|original| !original.is_empty() && text.starts_with(original));
    let len = original.map_or_else(|| text.floor_char_boundary(MAX_SAMPLE_BYTES), str::len);
    let range = occurrence.range.start..occurrence.range.start + len;
    let sample =
        SampleBuilder::new(analysis, analysis.decoding()).build_sample(range, occurrence.region, None, 0..usize::MAX);
    Sample { meant: Some(sample.seen.clone()), ..sample }
}

impl<'a> From<Violation<'a>> for Regression<'a> {
    fn from(violation: Violation<'a>) -> Self {
        Self { violation, earlier_ranges: Vec::new() }
    }
}

impl<'a> PageVersion<'a> {
    pub fn create_occurrence(&self, payload: &Range<usize>, original: Option<&'a str>) -> Occurrence<'a> {
        Occurrence::new(self.analysis, self.find_analysed_range(payload), original.map(Into::into))
    }
}
