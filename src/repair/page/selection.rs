//! Decides which occurrences are repaired.

use std::ops::Range;

use super::document::PayloadDocument;
use crate::analysis::PageAnalysis;
use crate::charset::RunEncoding;
use crate::mojibake::{Chain, Step};
use crate::rules::{Occurrence, RuleId, Severity, Violation};
use crate::text::RangeSet;

/// What the built-in rules find before the user's settings apply, so that no setting can widen a repair.
pub(super) struct DetectedDamage {
    /// The occurrences without a complete original text. Their bytes are evidence and never change.
    pub frozen_ranges: RangeSet,
    error_ranges: Vec<Range<usize>>,
    has_frozen_errors: bool,
    /// Whether user-visible text has unexplained mojibake, even if it is classified as a quoted example.
    has_unexplained_text: bool,
}

impl DetectedDamage {
    pub fn new(analysis: &PageAnalysis, violations: &[Violation]) -> Self {
        let is_frozen = |occurrence: &&Occurrence| get_verified_original_text(analysis, occurrence).is_none();
        let all = violations.iter().flat_map(list_all_occurrences);
        let errors = || violations.iter().filter(|it| it.severity == Severity::Error).flat_map(|it| &it.occurrences);
        Self {
            frozen_ranges: all.filter(is_frozen).map(|occurrence| occurrence.range.clone()).collect(),
            error_ranges: errors().map(|occurrence| occurrence.range.clone()).collect(),
            has_frozen_errors: errors().any(|occurrence| is_frozen(&occurrence)),
            has_unexplained_text: violations.iter().any(|violation| {
                violation.rule.id() == Some(RuleId::UnexplainedMojibake)
                    && violation.occurrences.iter().any(|occurrence| occurrence.region.is_user_visible())
            }),
        }
    }

    pub fn has_errors(&self) -> bool {
        !self.error_ranges.is_empty()
    }
}

/// A replacement of damaged text.
pub(super) struct RepairEdit {
    pub range: Range<usize>,
    /// Source text, already escaped for its context.
    pub replacement: String,
}

/// The changes for one pass over a page.
pub(super) struct EditPlan<'a> {
    /// Ascending and disjoint.
    pub edits: Vec<RepairEdit>,
    /// Correctly stored text outside the main charset, which is converted to the target charset.
    pub transcoded_ranges: RangeSet,
    /// False if the consumer does not use the main charset and no repaired violation says that it should.
    pub may_change_charset: bool,
    /// The violations, reduced to their repaired occurrences.
    pub violations: Vec<Violation<'a>>,
    /// Whether some error occurrences are not repaired.
    pub is_partial: bool,
}

/// Returns true if the user's settings ask for the repair of `violation`.
pub(super) fn is_repair_requested(violation: &Violation, min_severity: Severity) -> bool {
    violation.severity >= min_severity && !violation.is_uncertain
}

impl<'a> EditPlan<'a> {
    /// Returns `None` if no occurrence can be repaired.
    pub fn new(
        document: &PayloadDocument,
        violations: Vec<Violation<'a>>,
        damage: &DetectedDamage,
        min_severity: Severity,
    ) -> Option<Self> {
        let is_whole_payload = find_whole_payload_violations(document.text(), &violations, min_severity);
        let mut builder = PlanBuilder { document, damage, changes: PlannedChanges::default() };
        let mut repaired_violations = Vec::new();
        for (mut violation, mut is_whole_payload) in violations.into_iter().zip(is_whole_payload) {
            let is_requested = is_repair_requested(&violation, min_severity);
            if is_requested && replays_as_byte_edit(document.analysis, &violation) {
                is_whole_payload = true;
                violation.hidden_occurrences = list_hidden_byte_edits(document.analysis);
            }
            if is_requested || is_whole_payload {
                violation.occurrences.retain(|occurrence| builder.add_occurrence(occurrence, is_whole_payload));
                violation.hidden_occurrences.retain(|occurrence| builder.add_occurrence(occurrence, is_whole_payload));
            }
            if is_requested && !violation.occurrences.is_empty() {
                repaired_violations.push(violation);
            }
        }
        (!repaired_violations.is_empty()).then(|| builder.finish(repaired_violations))
    }

    /// Returns true if a repaired violation shows only for a consumer other than the chosen one.
    pub fn has_indexer_mismatch(&self) -> bool {
        self.violations.iter().any(|violation| violation.decoding.is_some())
    }
}

struct PlanBuilder<'a, 'p> {
    document: &'a PayloadDocument<'a, 'p>,
    damage: &'a DetectedDamage,
    changes: PlannedChanges,
}

#[derive(Default)]
struct PlannedChanges {
    edits: Vec<RepairEdit>,
    transcoded_ranges: Vec<Range<usize>>,
    /// Correctly stored text in the main charset, which needs only the right declaration.
    relabeled_ranges: Vec<Range<usize>>,
}

impl PlanBuilder<'_, '_> {
    /// Adds the change that repairs `occurrence`. Returns false if it must stay as it is.
    fn add_occurrence(&mut self, occurrence: &Occurrence, is_whole_payload: bool) -> bool {
        let (Self { document, damage, changes }, range) = (self, occurrence.range.clone());
        let Some(original) = get_verified_original_text(document.analysis, occurrence) else { return false };
        let decoded = document.analysis.decoded();
        let is_intact = original == &document.text()[range.clone()];
        if is_intact
            && decoded.find_run(|run| run.text.start <= range.start).encoding == RunEncoding::Charset(decoded.main)
        {
            changes.relabeled_ranges.push(range);
        } else if damage.frozen_ranges.overlaps(&range) || !is_whole_payload && document.is_machine_readable(&range) {
            return false;
        } else if is_intact {
            changes.transcoded_ranges.push(range);
        } else {
            let Some(replacement) = document.escape_replacement(&range, original) else { return false };
            changes.edits.push(RepairEdit { replacement: replacement.into_owned(), range });
        }
        true
    }

    fn finish(self, violations: Vec<Violation>) -> EditPlan {
        let (analysis, PlannedChanges { mut edits, transcoded_ranges, relabeled_ranges }) =
            (self.document.analysis, self.changes);
        edits.sort_by_key(|edit| edit.range.start);
        edits.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        let may_change_charset = !relabeled_ranges.is_empty()
            || analysis.decoding().to_web_superset() == analysis.decoded().main
            || analysis.page.body.is_ascii() && analysis.misdecodings().is_empty();
        let edited_ranges = edits.iter().map(|edit| edit.range.clone());
        let repaired: RangeSet = edited_ranges.chain(relabeled_ranges).chain(transcoded_ranges.clone()).collect();
        let is_partial = self.damage.has_frozen_errors
            || self.damage.has_unexplained_text && !edits.is_empty()
            || self.damage.error_ranges.iter().any(|range| !repaired.overlaps(range));
        EditPlan {
            edits,
            transcoded_ranges: transcoded_ranges.into_iter().collect(),
            may_change_charset,
            violations,
            is_partial,
        }
    }
}

/// Returns the original text of `occurrence`, unless it is unknown or has a gap for a lost character.
fn get_verified_original_text<'o>(analysis: &PageAnalysis, occurrence: &'o Occurrence) -> Option<&'o str> {
    let is_intact = |original: &str| original == &analysis.text()[occurrence.range.clone()];
    occurrence.original.as_deref().filter(|it| is_intact(it) || !it.contains(char::REPLACEMENT_CHARACTER))
}

fn list_all_occurrences<'v>(violation: &'v Violation) -> impl Iterator<Item = &'v Occurrence<'v>> {
    violation.occurrences.iter().chain(&violation.hidden_occurrences)
}

/// Returns, for each violation, whether its chain is one that accounts for every non-ASCII character of `text`.
///
/// Chains with the same misdecodings count as one, since a step such as a lost no-break space affects only some words.
fn find_whole_payload_violations(text: &str, violations: &[Violation], min_severity: Severity) -> Vec<bool> {
    let is_member = |violation: &Violation, chain: &Chain| {
        let is_hidden = || violation.occurrences.iter().all(|occurrence| !occurrence.region.is_user_visible());
        list_misdecodings(&violation.chain).eq(list_misdecodings(chain))
            && (is_repair_requested(violation, min_severity) || is_hidden())
    };
    let covers_payload = |chain: &&Chain| {
        let members = violations.iter().filter(|violation| is_member(violation, chain));
        let covered: RangeSet = members.flat_map(list_all_occurrences).map(|it| it.range.clone()).collect();
        let bom_length = text.len() - text.trim_start_matches('\u{feff}').len();
        let uncovered = covered.list_gaps(bom_length..text.len()).map(|gap| &text[gap]).filter(|gap| !gap.is_ascii());
        let mut invariant_characters = foldhash::HashSet::default();
        let mut non_ascii = uncovered.flat_map(str::chars).filter(|character| !character.is_ascii());
        non_ascii.all(|character| !invariant_characters.insert(character) || is_invariant_character(chain, character))
    };
    let requested = violations.iter().filter(|violation| is_repair_requested(violation, min_severity));
    let chains = requested.map(|violation| &violation.chain).filter(|chain| list_misdecodings(chain).next().is_some());
    let whole_payload_chain = chains.into_iter().find(covers_payload);
    violations.iter().map(|violation| whole_payload_chain.is_some_and(|chain| is_member(violation, chain))).collect()
}

fn list_misdecodings(chain: &Chain) -> impl Iterator<Item = &Step> {
    chain.0.iter().filter(|step| matches!(step, Step::Misread { .. }))
}

/// Returns true if `chain` maps `character` to itself, as when both of its charsets have it at the same byte.
fn is_invariant_character(chain: &Chain, character: char) -> bool {
    let original = character.to_string();
    apply_chain(chain, &original) == original.as_bytes()
}

fn apply_chain(chain: &Chain, text: &str) -> Vec<u8> {
    chain.0.iter().fold(text.into(), |bytes, step| step.apply_to_bytes(&bytes))
}

/// Returns true if `violation` is about bytes that are in no charset, as surrogate halves are, and its chain turns the
/// whole decoded text into the payload.
fn replays_as_byte_edit(analysis: &PageAnalysis, violation: &Violation) -> bool {
    let is_byte_edit = |occurrence: &Occurrence| {
        !matches!(
            analysis.decoded().find_run(|run| run.text.start <= occurrence.range.start).encoding,
            RunEncoding::Charset(_)
        )
    };
    violation.occurrences.iter().all(is_byte_edit)
        && apply_chain(&violation.chain, analysis.text()) == analysis.page.body
}

/// Returns the runs outside user-visible text whose bytes are in no charset.
fn list_hidden_byte_edits<'a>(analysis: &PageAnalysis) -> Vec<Occurrence<'a>> {
    let runs = analysis.decoded().runs().filter(|run| !matches!(run.encoding, RunEncoding::Charset(_)));
    let occurrences =
        runs.map(|run| Occurrence::new(analysis, run.text.clone(), Some(analysis.text()[run.text].to_owned().into())));
    occurrences.filter(|occurrence| !occurrence.region.is_user_visible()).collect()
}
