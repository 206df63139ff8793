//! Runs the detectors for damage that shows only beside the earlier text, from the most specific to the most general.

use super::regression::Regression;
use super::{
    PagePair, characters_lost, escaped_markup, implausible_text, selective_change, substitution, text_garbled,
    truncation,
};
use crate::analysis::{EditScript, Hunk};
use crate::rules::MAX_SAMPLES;

/// The bytes of hunks that are aligned character by character in one page: some tens of milliseconds.
const MAX_ALIGNED_BYTES: usize = 256 << 10;

type ComparisonDetector = for<'a> fn(&PagePair<'a>, &[&Hunk]) -> Vec<Regression<'a>>;

const DETECTORS: [ComparisonDetector; 4] =
    [escaped_markup::detect, detect_known_chains, truncation::detect_truncated_fragments, detect_unknown_chains];

/// Each detector gets only the hunks that neither `known` nor an earlier detector accounts for.
pub(super) fn detect<'a>(pair: &PagePair<'a>, known: &[Regression<'a>]) -> Vec<Regression<'a>> {
    let mut hunks: Vec<_> = pair.alignment.changed.iter().chain(&pair.alignment.moved).collect();
    let mut regressions = Vec::new();
    remove_explained_hunks(pair, &mut hunks, known);
    for detect in DETECTORS {
        if !hunks.is_empty() {
            let found = detect(pair, &hunks);
            remove_explained_hunks(pair, &mut hunks, &found);
            regressions.extend(found);
        }
    }
    regressions
}

fn remove_explained_hunks(pair: &PagePair, hunks: &mut Vec<&Hunk>, regressions: &[Regression]) {
    let errors = || regressions.iter().filter(|regression| regression.is_error()).map(|it| &it.violation);
    // One cause gives one finding, and a cause with this many occurrences could be behind any hunk.
    if errors().any(|violation| violation.occurrences.len() > MAX_SAMPLES) {
        return hunks.clear();
    }
    let explained = pair.later.collect_visible_ranges(errors());
    hunks.retain(|hunk| !explained.overlaps_or_adjoins(&hunk.pair.new));
}

fn detect_known_chains<'a>(pair: &PagePair<'a>, hunks: &[&Hunk]) -> Vec<Regression<'a>> {
    let garbled = text_garbled::detect(pair, hunks);
    let lost = characters_lost::detect(pair, hunks, garbled.is_some());
    garbled.into_iter().chain(lost).collect()
}

fn detect_unknown_chains<'a>(pair: &PagePair<'a>, hunks: &[&Hunk]) -> Vec<Regression<'a>> {
    let alignment = pair.alignment;

    let is_comparable = |hunk: &&&Hunk| !hunk.pair.old.is_empty() && !hunk.pair.new.is_empty();
    let (mut scripts, mut aligned_bytes) = (Vec::<(&Hunk, EditScript)>::new(), 0);
    for &hunk in hunks.iter().filter(is_comparable) {
        if aligned_bytes > MAX_ALIGNED_BYTES {
            break;
        }
        let mut pair = hunk.pair.clone();
        pair.old.end = alignment.old.text.floor_char_boundary(pair.old.end.min(pair.old.start + MAX_ALIGNED_BYTES));
        pair.new.end = alignment.new.text.floor_char_boundary(pair.new.end.min(pair.new.start + MAX_ALIGNED_BYTES));
        let script = alignment.diff_characters(&pair);
        // Harmless changes are cheap to align, and must not use up the budget.
        if !script.edits.is_empty() {
            aligned_bytes += pair.old.len();
            scripts.push((hunk, script));
        }
    }
    let detectors = [substitution::detect, implausible_text::detect, selective_change::detect];
    Vec::from_iter(detectors.iter().find_map(|detect| detect(pair, &scripts)))
}
