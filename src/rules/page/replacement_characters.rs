//! U+FFFD that is stored in the page.

use std::ops::Range;

use crate::analysis::PageAnalysis;
use crate::markup::parse_reference;
use crate::mojibake::{Loss, Step};
use crate::rules::quoted_examples::downgrade_quoted_mojibake;
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let ranges = analysis.stored_replacements();
    if ranges.is_empty() || analysis.chain_search().explains_replacement_characters() {
        return Vec::new();
    }
    // `bad-reference` reports references to other numbers that merely display as U+FFFD.
    let is_replacement = |range: &&Range<usize>| {
        parse_reference(&analysis.text().as_bytes()[range.start..], false)
            .is_none_or(|reference| reference.number == Some(0xfffd))
    };
    let violation = Violation::new(
        RuleId::ReplacementCharacters,
        Occurrence::from_lost_ranges(analysis, ranges.iter().filter(is_replacement).cloned()),
        [Step::Lost { loss: Loss::Replacement }].into(),
        "U+FFFD stands where a decoder met bytes that it could not read",
    );
    Vec::from_iter(violation.map(|violation| downgrade_quoted_mojibake(analysis, violation)))
}
