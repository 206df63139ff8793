//! Custom rules, which match a byte or text pattern.

use std::ops::Range;

use super::violation::RuleRef;
use super::{Occurrence, Severity, Violation};
use crate::analysis::PageAnalysis;
use crate::text::{Segmentation, TextFragment};

/// A user-defined rule.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The rule's name in findings.
    pub name: String,
    /// The severity of its findings.
    pub severity: Severity,
    /// The message of its findings.
    pub message: String,
    /// The pattern to match.
    pub matcher: Matcher,
}

/// The regular expression of a [`Pattern`], and the input that it is applied to.
#[derive(Clone, Debug)]
pub enum Matcher {
    /// Matches bytes anywhere in the payload.
    Bytes(regex::bytes::Regex),
    /// Matches the text that the consumer displays, within one user-visible fragment.
    Text(regex::Regex),
}

impl Pattern {
    pub(super) fn detect<'a>(&'a self, analysis: &'a PageAnalysis) -> Option<Violation<'a>> {
        let ranges = match &self.matcher {
            Matcher::Bytes(regex) => {
                let mut cursor = analysis.decoded().offset_cursor();
                let matches = regex.find_iter(analysis.page.body).filter(|matched| !matched.is_empty());
                matches.map(|matched| cursor.find_text_range(&matched.range())).collect()
            }
            Matcher::Text(regex) => {
                find_in_displayed_text(analysis, |text| regex.find_iter(text).map(|matched| matched.range()).collect())
            }
        };
        let occurrences = Occurrence::from_intact_ranges(analysis, &ranges);
        Violation::from_matches(RuleRef::Custom(&self.name), self.severity, occurrences, &self.message)
    }
}

/// Calls `find` on each text fragment as the consumer displays it. Returns the matches as ranges of the analysed text.
pub(super) fn find_in_displayed_text(
    analysis: &PageAnalysis,
    find: impl Fn(&str) -> Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    let visible = analysis.extract_displayed_text(Segmentation::Whole);
    let (mut ranges, mut cursor) = (Vec::new(), analysis.decoded().offset_cursor());
    for TextFragment { range: fragment, .. } in &visible.fragments {
        for matched in find(visible.get_substring(fragment)).into_iter().filter(|matched| !matched.is_empty()) {
            let payload = visible.find_payload_range(&(fragment.start + matched.start..fragment.start + matched.end));
            ranges.push(cursor.find_text_range(&payload));
        }
    }
    ranges
}
