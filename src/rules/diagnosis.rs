//! Runs the rules over one page.

use std::cmp::Reverse;

use super::page::{DETECTORS, shown_text, unexplained_mojibake};
use super::{Actual, Finding, SamplingMode, Settings, Severity, Suppression, Verdict, Violation, build_finding};
use crate::analysis::PageAnalysis;
use crate::charset::Charset;
use crate::charset::declaration::Declared;
use crate::charset::reader::{Decoding, Reader};
use crate::page::Page;

/// The result of checking one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    /// The verdict that follows from the findings.
    pub verdict: Verdict,
    /// The declaration that the consumer follows.
    pub declared: Option<Declared>,
    /// The detected encoding of the payload.
    pub actual: Actual,
    /// The charset that the consumer decodes with, by declaration, default or detection.
    pub read_as: Charset,
    /// One for each cause, in descending order of severity.
    pub findings: Vec<Finding>,
    /// The findings that the settings removed or downgraded.
    pub suppressions: Vec<Suppression>,
}

impl Diagnosis {
    pub(crate) fn from_analysis(analysis: &PageAnalysis, settings: &Settings, sampling: SamplingMode) -> Self {
        let (violations, suppressions) = apply_settings(detect_violations(analysis), analysis, settings);
        let findings: Vec<_> =
            violations.iter().map(|violation| build_finding(analysis, violation, sampling)).collect();
        Self {
            verdict: Verdict::of(&findings),
            declared: analysis.selection().to_declared(),
            actual: analysis.decoded().into(),
            read_as: analysis.decoding().charset,
            findings,
            suppressions,
        }
    }
}

/// Checks a page, with a few short samples of each finding.
pub fn diagnose(page: &Page, settings: &Settings) -> Diagnosis {
    Diagnosis::from_analysis(&PageAnalysis::new_for_sampling(page, settings.reader), settings, SamplingMode::Brief)
}

/// Checks a page, with a sample for every occurrence of each finding.
pub fn diagnose_all_occurrences(page: &Page, settings: &Settings) -> Diagnosis {
    Diagnosis::from_analysis(&PageAnalysis::new(page, settings.reader), settings, SamplingMode::Complete)
}

/// Returns the decoding that `consumer` uses for `page`, by detection if necessary.
pub fn resolve_decoding(page: &Page, consumer: Reader) -> Decoding {
    PageAnalysis::new(page, consumer).decoding()
}

/// Returns the violations of the built-in rules, with their default severities.
pub(crate) fn detect_violations<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let mut violations: Vec<_> = DETECTORS.iter().flat_map(|detect| detect(analysis)).collect();
    violations.extend(unexplained_mojibake::detect(analysis, &violations));
    violations
}

/// Adds the user's rules to the built-in `violations`, applies severities and ignores, and sorts for reporting.
pub(crate) fn apply_settings<'a>(
    mut violations: Vec<Violation<'a>>,
    analysis: &'a PageAnalysis,
    settings: &'a Settings,
) -> (Vec<Violation<'a>>, Vec<Suppression>) {
    let mut suppressions = Vec::new();
    violations.extend(settings.shows.as_deref().and_then(|query| shown_text::detect(analysis, query)));
    violations.extend(settings.patterns.iter().filter_map(|pattern| pattern.detect(analysis)));
    violations.retain_mut(|violation| {
        let severity = settings.severity_for(violation.rule.name(), analysis.page.uri, violation.severity);
        suppressions.extend(Suppression::new(violation.rule.name(), violation.severity, severity));
        severity.map(|severity| violation.severity = severity).is_some()
    });
    violations.sort_by_key(|it| (Reverse(it.severity), it.rule.id().map_or(usize::MAX, |id| id as usize)));
    (violations, suppressions)
}

/// Returns true if the consumer displays wrong characters, whatever the user's settings report.
pub(crate) fn has_visible_damage(analysis: &PageAnalysis) -> bool {
    detect_violations(analysis).iter().any(|violation| violation.severity == Severity::Error)
}
