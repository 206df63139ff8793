//! The text that the user searches for, as the consumer displays it.

use crate::analysis::PageAnalysis;
use crate::rules::custom_rule::find_in_displayed_text;
use crate::rules::violation::RuleRef;
use crate::rules::{Occurrence, RuleId, Severity, Violation};

pub(in crate::rules) fn detect<'a>(analysis: &'a PageAnalysis, query: &str) -> Option<Violation<'a>> {
    // A correctly decoded page displays no non-ASCII character that its excerpt lacks.
    let is_absent = |character: char| !character.is_ascii() && !analysis.excerpt().text.contains(character);
    if analysis.is_decoded_correctly() && query.chars().any(is_absent) {
        return None;
    }
    // Text that is copied from a screen has U+0020 for U+00A0.
    let is_match = |displayed: char, typed: char| displayed == typed || displayed == '\u{a0}' && typed == ' ';
    let match_at = |text: &str, start: usize| {
        let mut rest = text[start..].chars();
        let matches = query.chars().all(|typed| rest.next().is_some_and(|displayed| is_match(displayed, typed)));
        matches.then(|| start..text.len() - rest.as_str().len())
    };
    let ranges = find_in_displayed_text(analysis, |text| {
        text.char_indices().filter_map(|(start, _)| match_at(text, start)).collect()
    });
    let occurrences = Occurrence::from_intact_ranges(analysis, &ranges);
    let message = format!("the {} reader shows \"{query}\"", analysis.consumer());
    Violation::from_matches(RuleRef::BuiltIn(RuleId::ShownText), Severity::Notice, occurrences, message)
}
