//! User settings for a diagnosis.

use super::{Finding, IgnoreSet, Pattern, Severity};
use crate::charset::reader::Reader;

/// Settings that control how pages are checked.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The consumer profile that decodes the pages.
    pub reader: Reader,
    /// Severity overrides by rule name; `None` disables the rule.
    pub severities: Vec<(String, Option<Severity>)>,
    /// Findings to suppress.
    pub ignores: IgnoreSet,
    /// Custom rules.
    pub patterns: Vec<Pattern>,
    /// A string to search for in the displayed text. Pages that contain it get a `shown-text` notice.
    pub shows: Option<String>,
}

/// A finding that [`Settings`] removed or gave a lower severity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suppression {
    /// The rule name.
    pub rule: String,
    /// The severity that is reported; `None` if the finding is removed.
    pub severity: Option<Severity>,
}

impl Suppression {
    /// Returns `None` unless `configured` is lower than `detected`.
    pub(crate) fn new(rule: &str, detected: Severity, configured: Option<Severity>) -> Option<Self> {
        (configured < Some(detected)).then(|| Self { rule: rule.into(), severity: configured })
    }
}

impl Settings {
    /// Returns the severity to report for a finding of `rule` at `uri`, or `None` if the finding is suppressed.
    pub fn severity_for(&self, rule: &str, uri: &str, detected: Severity) -> Option<Severity> {
        if self.ignores.matches(rule, uri) { None } else { self.override_severity(rule, detected) }
    }

    /// Applies `severities` alone to a finding of `rule`.
    pub(super) fn override_severity(&self, rule: &str, detected: Severity) -> Option<Severity> {
        let Some(&(_, configured)) = self.severities.iter().find(|(name, _)| name == rule) else {
            return Some(detected);
        };
        // An override does not raise a finding that was downgraded, such as one inside a script.
        let is_downgraded = super::find_rule(rule).is_some_and(|rule| detected < rule.severity);
        configured.map(|configured| if is_downgraded { configured.min(detected) } else { configured })
    }

    /// Returns these settings without `severities` and `ignores`, or `None` if those cannot suppress anything at `uri`.
    ///
    /// Comparison detectors consult the settings, so only a second run with these shows what was suppressed.
    pub(crate) fn strip_suppressions(&self, uri: &str) -> Option<Self> {
        let lowers_severity = self.severities.iter().any(|&(_, severity)| severity < Some(Severity::Error));
        (lowers_severity || self.ignores.list_candidates(uri).next().is_some()).then(|| Self {
            reader: self.reader,
            patterns: self.patterns.clone(),
            ..Self::default()
        })
    }

    /// Returns the suppressions that apply to `findings`, which have their default severities, at `uri`.
    pub(crate) fn list_suppressions(&self, uri: &str, findings: &[Finding]) -> Vec<Suppression> {
        let to_suppression = |finding: &Finding| {
            Suppression::new(&finding.rule, finding.severity, self.severity_for(&finding.rule, uri, finding.severity))
        };
        findings.iter().filter_map(to_suppression).collect()
    }
}
