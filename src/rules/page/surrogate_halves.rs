//! Characters beyond U+FFFF that are stored as two surrogates, as in CESU-8.

use crate::analysis::PageAnalysis;
use crate::charset::RunEncoding;
use crate::mojibake::Step;
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let runs = analysis.decoded().runs().filter(|run| run.encoding == RunEncoding::Surrogates);
    let ranges: Vec<_> = runs.map(|run| run.text).collect();
    if ranges.is_empty() {
        return Vec::new();
    }
    Vec::from_iter(Violation::new(
        RuleId::SurrogateHalves,
        Occurrence::from_intact_ranges(analysis, &ranges),
        [Step::SplitIntoSurrogates].into(),
        "characters are stored as surrogate halves, which UTF-8 forbids",
    ))
}
