//! Damage whose trace is ASCII: escapes, C0 controls, stripped high bits and doubled trail bytes.
//!
//! One vector scan finds the few runs that may have any. Only those are lexed, expanded and examined.

mod controls;
mod escapes;
mod prefilter;
mod trail_bytes;

use crate::analysis::PageAnalysis;
use crate::page::Kind;
use crate::rules::Violation;

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    if matches!(analysis.page.kind, Kind::Script | Kind::Style) {
        return Vec::new();
    }
    let candidates = prefilter::find_candidate_offsets(analysis);
    let mut violations = escapes::detect(analysis, &candidates.escapes);
    violations.extend(controls::detect(analysis, &candidates.controls));
    violations.extend(trail_bytes::detect_doubled_trail_bytes(analysis, &candidates.trail_bytes));
    violations.extend(trail_bytes::detect_stripped_trail_bytes(analysis));
    violations
}
