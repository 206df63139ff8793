//! Rules over the totals of a run.

use super::{RuleId, Settings, Severity, Suppression};

/// `too-many-lost`: returns true if `lost_count` is more than `max_percent` of `earlier_count` pages.
pub(crate) fn exceeds_lost_page_limit(lost_count: u64, earlier_count: u64, max_percent: f64) -> bool {
    lost_count as f64 * 100.0 > earlier_count as f64 * max_percent
}

/// Returns a suppression if `settings` exempt the lost page at `uri` from `too-many-lost`.
pub(crate) fn find_lost_page_suppression(settings: &Settings, uri: &str) -> Option<Suppression> {
    let rule = RuleId::TooManyLost.name();
    settings
        .severity_for(rule, uri, Severity::Error)
        .is_none()
        .then(|| Suppression { rule: rule.into(), severity: None })
}

/// Returns the severity of `too-many-lost` if `settings` lower it without turning it off.
pub(crate) fn find_lost_page_severity(settings: &Settings) -> Option<Severity> {
    settings
        .override_severity(RuleId::TooManyLost.name(), Severity::Error)
        .filter(|&severity| severity < Severity::Error)
}
