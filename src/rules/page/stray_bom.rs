//! U+FEFF after the start of a page.

use crate::analysis::PageAnalysis;
use crate::rules::violation::RuleRef;
use crate::rules::{Occurrence, RuleId, Severity, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let excerpt = analysis.excerpt();
    let ranges = excerpt.find_character_ranges('\u{feff}').map(|range| excerpt.find_source_range(&range));
    let ranges: Vec<_> = ranges.filter(|range| range.start > 0).collect();
    Vec::from_iter(Violation::from_matches(
        RuleRef::BuiltIn(RuleId::StrayBom),
        Severity::Notice,
        Occurrence::from_intact_ranges(analysis, &ranges),
        "a byte order mark stands in the middle of the page",
    ))
}
