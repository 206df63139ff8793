//! Garbled text for which no chain passes verification.

use crate::analysis::PageAnalysis;
use crate::mojibake::{Chain, Step};
use crate::rules::quoted_examples::downgrade_quoted_mojibake;
use crate::rules::{Occurrence, RuleId, Violation};
use crate::text::RangeSet;

/// Reports the garbled text that none of `others`, the violations of the other detectors, accounts for.
pub(in crate::rules) fn detect<'a>(analysis: &'a PageAnalysis, others: &[Violation]) -> Option<Violation<'a>> {
    let ranges = Some(analysis.chain_search().unexplained_ranges()).filter(|ranges| !ranges.is_empty())?;
    // A consumer's misdecoding comes on top of the stored damage, and explains none of it.
    let explanations = others.iter().filter(|other| !matches!(other.chain.0[..], [] | [Step::Misread { .. }]));
    let explained: RangeSet = explanations.flat_map(|other| &other.occurrences).map(|it| it.range.clone()).collect();
    let ranges = ranges
        .iter()
        .map(|range| analysis.excerpt().find_source_range(range))
        .filter(|range| !explained.overlaps(range));
    let message = "the text is garbled, and the cause is unknown";
    let occurrences = Occurrence::from_lost_ranges(analysis, ranges);
    let violation = Violation::new(RuleId::UnexplainedMojibake, occurrences, Chain::default(), message)?;
    Some(downgrade_quoted_mojibake(analysis, violation))
}
