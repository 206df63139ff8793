//! C1 controls that no chain explains.

use crate::analysis::PageAnalysis;
use crate::mojibake::{Chain, find_c1_controls};
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let (excerpt, search) = (analysis.excerpt(), analysis.chain_search());
    let unexplained = find_c1_controls(&excerpt.text).filter(|&(offset, _)| !search.is_garbled_at(offset));
    let ranges = unexplained.map(|(offset, control)| excerpt.find_source_range(&(offset..offset + control.len_utf8())));
    // `bad-reference` reports those that are written as references.
    let ranges = ranges.filter(|range| !analysis.text()[range.clone()].starts_with('&'));
    let occurrences = Occurrence::from_lost_ranges(analysis, ranges);
    // A decoder that lost many other characters has left these too.
    if occurrences.len() <= analysis.stored_replacements().len() || search.explains_replacement_characters() {
        return Vec::new();
    }
    let message = "the text holds control codes that stand for no character";
    Vec::from_iter(Violation::new(RuleId::ControlCharacters, occurrences, Chain::default(), message))
}
