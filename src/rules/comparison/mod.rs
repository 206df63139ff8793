//! Detectors that check two versions of one page.

mod broken_link;
mod changed_text;
mod characters_lost;
mod escaped_markup;
mod implausible_text;
mod new_violations;
mod page_pair;
mod regression;
mod regression_filter;
mod remaining_characters;
mod selective_change;
mod stale_declaration;
mod substitution;
mod text_garbled;
mod truncation;

pub(crate) use page_pair::PagePair;
pub(crate) use truncation::is_mostly_removed;

use regression::Regression;

use super::{Finding, Severity};

/// Returns what is wrong with the later page and was not with the earlier one, in descending order of severity.
pub(crate) fn find_regressions(pair: &PagePair) -> Vec<Finding> {
    let mut regressions = new_violations::detect(pair);
    let mut comparison_only = changed_text::detect(pair, &regressions);
    comparison_only.extend(truncation::detect(pair, &regressions));
    comparison_only.extend(broken_link::detect(pair));
    if let Some(stale) = stale_declaration::detect(pair) {
        // The page rules report the same declaration as a warning.
        regressions.retain(|it| it.violation.severity == Severity::Error || it.violation.rule.id().is_none());
        comparison_only.push(stale);
    }
    comparison_only.retain_mut(|Regression { violation, .. }| {
        let severity =
            pair.settings.severity_for(violation.rule.name(), pair.later.analysis.page.uri, violation.severity);
        severity.map(|severity| violation.severity = severity).is_some()
    });
    regressions.append(&mut comparison_only);
    regressions.sort_by_key(|regression| std::cmp::Reverse(regression.violation.severity));
    regressions.iter().map(|regression| regression.to_finding(pair)).collect()
}
