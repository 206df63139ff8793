//! Matches findings against baseline entries that another revision of the diagnosis wrote.
//!
//! That revision may have given the same damage another rule or chain, grouped it into other findings, or sampled
//! wider or narrower byte ranges. Only the bytes are comparable. Each entry of a page is therefore a budget of
//! occurrences, which the findings that overlap its evidence consume. A finding that exceeds the budget is new.

use std::cmp::Reverse;

use super::{BaselineEntry, BaselineKey};
use crate::charset::Charset;
use crate::mojibake::{Escape, Loss, Step};
use crate::rules::{Finding, Sample};

/// Absorbs the rounding error of fractional budgets.
const EPSILON: f64 = 1e-6;
/// Revision 1 counted only part of the damage that it had no step for. Below 2, so that doubled damage fails.
const UNDERCOUNT_FACTOR: f64 = 1.9;
/// Two rules may delimit a few of many occurrences differently. This adds nothing to a count below 20.
const RECOUNT_FACTOR: f64 = 1.05;

/// The part of an entry that no finding has consumed yet.
struct EntryBudget<'a> {
    key: &'a BaselineKey,
    entry: &'a BaselineEntry,
    /// In the entry's unit of counting. A narrower occurrence consumes a fraction.
    remaining_count: f64,
    /// Whether a sample of any finding on the page overlaps the entry's evidence.
    is_confirmed: bool,
}

/// Returns, for each of the `findings` of a page, whether the page's `entries` accept it.
pub(super) fn match_findings(findings: &[Finding], entries: &[(&BaselineKey, &BaselineEntry)]) -> Vec<bool> {
    let mut budgets: Vec<_> = entries.iter().map(|&(key, entry)| EntryBudget::new(key, entry, findings)).collect();
    // The best-supported matches go first, so that a new finding cannot take the budget of an old one.
    let mut order: Vec<_> = (0..findings.len()).collect();
    order.sort_by_cached_key(|&index| {
        let finding = &findings[index];
        let is_exact = budgets.iter().any(|budget| budget.is_exact_match(finding));
        Reverse((is_exact, finding.severity, budgets.iter().any(|budget| budget.overlaps_finding(finding))))
    });
    let mut is_accepted = vec![false; findings.len()];
    for index in order {
        is_accepted[index] = consume_budgets(&findings[index], &mut budgets);
    }
    is_accepted
}

/// Subtracts `finding` from the related budgets. Returns false, and subtracts nothing, if they do not cover it.
fn consume_budgets(finding: &Finding, budgets: &mut [EntryBudget]) -> bool {
    // An entry covers all findings of its rule and chain, with the highest count, so this may exceed the budget.
    if let Some(budget) = budgets.iter_mut().find(|budget| budget.is_exact_match(finding)) {
        budget.entry.mark_entry_matched();
        budget.remaining_count = (budget.remaining_count - finding.count as f64).max(0.0);
        return true;
    }
    let mut related: Vec<_> = budgets
        .iter_mut()
        .filter(|budget| budget.may_share_occurrences(finding) || budget.may_be_in_unsampled_occurrences(finding))
        .collect();
    if related.iter().all(|budget| !budget.may_share_occurrences(finding)) {
        return false;
    }
    related.iter().for_each(|budget| budget.entry.mark_entry_matched());
    related.retain(|budget| finding.severity <= budget.entry.severity);
    related
        .sort_by_key(|budget| Reverse((budget.key.matches_rule_and_chain(finding), budget.overlaps_finding(finding))));

    let is_matched = |sample: &&Sample| related.iter().any(|budget| overlaps_evidence(sample, budget.entry));
    let unmatched_count = finding.samples.len() - finding.samples.iter().filter(is_matched).count();
    let unsampled_count: usize = related.iter().map(|budget| budget.entry.unsampled).sum();
    let capacity: f64 =
        related.iter().map(|budget| budget.remaining_count * budget.compute_occurrence_ratio(finding)).sum();
    let mut unassigned_count = finding.count as f64;
    if related.is_empty() || unmatched_count > unsampled_count || unassigned_count > capacity + EPSILON {
        return false;
    }
    for budget in related {
        let scale = budget.compute_occurrence_ratio(finding);
        let assigned_count = unassigned_count.min(budget.remaining_count * scale);
        budget.remaining_count -= assigned_count / scale;
        unassigned_count -= assigned_count;
    }
    true
}

impl<'a> EntryBudget<'a> {
    fn new(key: &'a BaselineKey, entry: &'a BaselineEntry, findings: &[Finding]) -> Self {
        let mut samples = findings.iter().flat_map(|finding| &finding.samples);
        let is_confirmed = samples.any(|sample| overlaps_evidence(sample, entry));
        Self { key, entry, remaining_count: entry.count as f64, is_confirmed }
    }

    fn is_exact_match(&self, finding: &Finding) -> bool {
        self.key.matches_rule_and_chain(finding) && self.entry.accepts_finding(finding)
    }

    fn overlaps_finding(&self, finding: &Finding) -> bool {
        finding.samples.iter().any(|sample| overlaps_evidence(sample, self.entry))
    }

    /// Returns true if `finding` may describe some of the entry's occurrences.
    fn may_share_occurrences(&self, finding: &Finding) -> bool {
        let (old_steps, new_steps) = (&self.key.chain.0, &finding.chain.0);
        // A finding that was split off may have only occurrences that the entry did not sample.
        let may_be_split_off = self.is_confirmed
            && self.entry.unsampled > 0
            && (self.key.rule == finding.rule
                || new_steps.is_empty()
                || new_steps.iter().any(|step| old_steps.contains(step)));
        self.key.matches_rule_and_chain(finding) || self.overlaps_finding(finding) || may_be_split_off
    }

    /// Returns true if the entry's evidence is in no sample of the page, and may be in the unsampled part of `finding`.
    fn may_be_in_unsampled_occurrences(&self, finding: &Finding) -> bool {
        !self.is_confirmed && finding.count > finding.samples.len()
    }

    /// Returns how many occurrences of `finding` fit in one of the entry: more than 1 if its samples are narrower,
    /// or if it has another rule or chain.
    fn compute_occurrence_ratio(&self, finding: &Finding) -> f64 {
        let evidence = &self.entry.evidence;
        let is_narrower = |sample: &&Sample| {
            !sample.hex.is_empty()
                && !evidence.contains(&sample.hex)
                && evidence.iter().any(|hex| hex.contains(&sample.hex))
        };
        let min_sample_length =
            finding.samples.iter().filter(is_narrower).map(|sample| count_hex_bytes(&sample.hex)).min();
        let max_evidence_length = evidence.iter().map(|hex| count_hex_bytes(hex)).max().unwrap_or(1);
        let width_ratio = min_sample_length.map_or(1, |length| max_evidence_length.div_ceil(length)) as f64;
        let count_factor = match finding.chain.0.iter().all(is_step_of_revision_1) {
            _ if self.key.matches_rule_and_chain(finding) => 1.0,
            true => RECOUNT_FACTOR,
            false => UNDERCOUNT_FACTOR,
        };
        width_ratio * count_factor
    }
}

fn is_step_of_revision_1(step: &Step) -> bool {
    match *step {
        // It did not search the DOS and Mac code pages as source charsets.
        Step::Misread { written, .. } => written.to_encoding_rs().is_some() && written != Charset::Macintosh,
        Step::Escaped { escape } => matches!(escape, Escape::Reference | Escape::Percent | Escape::Backslash),
        Step::Lost { loss } => matches!(
            loss,
            Loss::NoBreakSpace | Loss::LetterCase | Loss::Replacement | Loss::QuestionMark | Loss::Dropped | Loss::Cut
        ),
        _ => matches!(step, Step::SplitIntoSurrogates | Step::ReferencesExpanded | Step::WrittenAsReferences),
    }
}

/// Returns true if the bytes of `sample` are part of one evidence value, or one such value overlaps them in the page.
fn overlaps_evidence(sample: &Sample, entry: &BaselineEntry) -> bool {
    let overlaps_in_context = |hex: &str| {
        sample.context.hex.match_indices(hex).any(|(index, _)| {
            let start = sample.context.offset.saturating_add(index / 3);
            start < sample.offset.saturating_add(count_hex_bytes(&sample.hex))
                && sample.offset < start.saturating_add(count_hex_bytes(hex))
        })
    };
    // An empty range, as for removed text, is a substring of every value.
    entry.evidence.iter().any(|hex| match hex.is_empty() || sample.hex.is_empty() {
        true => *hex == sample.hex,
        false => hex.contains(&sample.hex) || overlaps_in_context(hex),
    })
}

fn count_hex_bytes(hex: &str) -> usize {
    hex.len().div_ceil(3)
}
