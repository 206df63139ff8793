//! Turns the inversions of single runs into the violations of a page.

use foldhash::HashMap;

use crate::analysis::TextRun;
use crate::mojibake::Chain;
use crate::mojibake::steps::ChainInversion;
use crate::rules::{Occurrence, RuleId, Violation};

/// Returns the total score of the distinct words in `inversions`.
pub(super) fn compute_page_score<'r>(inversions: impl IntoIterator<Item = (&'r TextRun, &'r ChainInversion)>) -> u32 {
    let words = inversions.into_iter().flat_map(|(run, inversion)| {
        inversion.scored_words.iter().map(move |(range, score)| (&run.text()[range.clone()], *score))
    });
    words.collect::<HashMap<_, _>>().values().sum()
}

/// Returns one violation for each chain in `inversions`, which must be in the order of the page.
pub(super) fn build_violations<'a, 'r>(
    rule: RuleId,
    inversions: impl IntoIterator<Item = (&'r TextRun, ChainInversion)>,
    message: &str,
) -> Vec<Violation<'a>> {
    let mut groups: Vec<(Chain, Vec<Occurrence>)> = Vec::new();
    for (run, ChainInversion { chain, occurrences, .. }) in inversions {
        let occurrences = occurrences.into_iter().map(|(range, original)| Occurrence {
            count: 1,
            range: run.displayed.find_source_range(&range),
            region: run.region,
            original: original.map(Into::into),
        });
        match groups.iter_mut().find(|(known, _)| *known == chain) {
            Some((_, known)) => known.extend(occurrences),
            None => groups.push((chain, occurrences.collect())),
        }
    }
    groups.into_iter().filter_map(|(chain, occurrences)| Violation::new(rule, occurrences, chain, message)).collect()
}
