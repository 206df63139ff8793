//! A page that needs a declaration and has none.

use super::indexer_mismatch::build_warnings;
use super::misdecoding::build_violation;
use crate::analysis::{MismatchReason, PageAnalysis};
use crate::charset::find_non_ascii_runs;
use crate::mojibake::Chain;
use crate::page::Kind;
use crate::rules::{Occurrence, RuleId, Severity, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    if !analysis.is_undeclared() {
        return Vec::new();
    }
    let misdecodings = analysis.misdecodings().iter();
    let mut violations: Vec<_> =
        misdecodings.filter_map(|it| build_violation(analysis, RuleId::UndeclaredCharset, it)).collect();
    if !analysis.page.head_known && !analysis.decoded().is_mixed() {
        // The declaration may have been in the header that was not saved.
        violations.iter_mut().for_each(|violation| violation.severity = violation.severity.min(Severity::Warning));
    }
    violations.extend(build_warnings(analysis, |reason| reason == MismatchReason::Undeclared));
    if violations.is_empty() && matches!(analysis.page.kind, Kind::Html | Kind::Plain) {
        violations.extend(build_detection_warning(analysis));
    }
    violations
}

/// The indexers' default happens to fit, but a browser's detection depends on its user's language.
fn build_detection_warning<'a>(analysis: &'a PageAnalysis) -> Option<Violation<'a>> {
    let ranges: Vec<_> = find_non_ascii_runs(analysis.text().as_bytes()).collect();
    let occurrences = Occurrence::from_intact_ranges(analysis, &ranges);
    let message = format!("nothing declares the charset, so readers must guess that it is {}", analysis.decoded().main);
    let violation = Violation::new(RuleId::UndeclaredCharset, occurrences, Chain::default(), message)?;
    (violation.severity == Severity::Error).then_some(Violation { severity: Severity::Warning, ..violation })
}
