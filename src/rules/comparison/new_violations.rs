//! Violations of page rules that the later page has and the earlier page did not.

use std::ops::Range;

use super::PagePair;
use super::page_pair::PageVersion;
use super::regression::Regression;
use super::regression_filter::{RegressionFilter, find_earlier_range};
use super::text_garbled::{self, infer_chain_at};
use crate::analysis::{Alignment, RangePair};
use crate::charset::reader::{Decoding, Reader};
use crate::mojibake::{Chain, Loss, Step};
use crate::rules::finding_builder::truncate_occurrence;
use crate::rules::violation::RuleRef;
use crate::rules::{MAX_SAMPLES, Occurrence, RuleId, Severity, Violation};
use crate::text::{GRAPHIC_ASCII, strip_whitespace};

/// Each regression has only the occurrences that are new.
pub(super) fn detect<'a>(pair: &PagePair<'a>) -> Vec<Regression<'a>> {
    // Damage lies in text that the consumer did not display before, and a risk in what an indexer decodes otherwise.
    let has_new_text = pair.alignment.changed.iter().any(|hunk| !hunk.pair.new.is_empty());
    if !has_new_text && pair.settings.patterns.is_empty() && has_consistent_decoding(&pair.later) {
        return Vec::new();
    }
    let mut regressions: Vec<Regression> = Vec::new();
    for regression in pair.later.violations().iter().cloned().filter_map(|violation| filter_violation(pair, violation))
    {
        // The page rules report two misdecodings of one text separately; the earlier text shows them to be one chain.
        if !regressions.iter().any(|known| is_part_of_known_violation(pair, &regression.violation, &known.violation)) {
            regressions.push(regression);
        }
    }
    regressions
}

fn filter_violation<'a>(pair: &PagePair<'a>, violation: Violation<'a>) -> Option<Regression<'a>> {
    let is_visible = |occurrence: &Occurrence| pair.later.find_visible_range(&occurrence.range).is_some();
    let is_new = match violation.rule.id().map(|id| id.rule().severity) {
        _ if violation.severity == Severity::Notice => false,
        Some(Severity::Error) if violation.occurrences.iter().take(MAX_SAMPLES).any(is_visible) => {
            return filter_occurrences(pair, violation);
        }
        Some(Severity::Warning) if has_consistent_decoding(&pair.earlier) => true,
        Some(_) => count_earlier_occurrences(pair, &violation) == 0,
        None => count_earlier_occurrences(pair, &violation) < violation.count_occurrences(),
    };
    is_new.then(|| violation.into())
}

/// Returns true if the declarations lead the consumer and the plain indexers to the same text, which rules out any risk.
fn has_consistent_decoding(version: &PageVersion) -> bool {
    let (analysis, expected) = (version.analysis, version.analysis.decoding());
    let agrees = |decoding: Decoding| {
        decoding == expected
            || (decoding.to_web_superset() == expected.charset
                && decoding.find_first_difference(analysis.page.body).is_none())
    };
    !analysis.declarations.has_parser_dependent_meta()
        && [analysis.consumer()].into_iter().chain(Reader::PLAIN_INDEXERS).all(|consumer| {
            let selection = consumer.select_encoding(&analysis.page, &analysis.declarations);
            selection.declaration.is_some() && selection.decoding().is_some_and(agrees)
        })
}

fn count_earlier_occurrences(pair: &PagePair, violation: &Violation) -> usize {
    let is_same = |earlier: &&Violation| earlier.rule == violation.rule && earlier.severity >= violation.severity;
    pair.earlier.violations().iter().filter(is_same).map(Violation::count_occurrences).sum()
}

fn is_part_of_known_violation(pair: &PagePair, violation: &Violation, known: &Violation) -> bool {
    let find_hunk = |violation: &Violation| {
        let range = pair.later.find_visible_range(&violation.occurrences.first()?.range)?;
        Some(&pair.alignment.find_hunk(range.start)?.pair)
    };
    violation.severity == known.severity
        && known.chain.0.len() > 1
        && shares_source_charset(&violation.chain, &known.chain)
        && find_hunk(violation).is_some_and(|hunk| Some(hunk) == find_hunk(known))
}

/// Many charsets misdecode bytes alike, so only the charsets that the bytes were written in are compared.
fn shares_source_charset(one: &Chain, other: &Chain) -> bool {
    let find_source = |step: &Step| if let Step::Misread { written, .. } = *step { Some(written) } else { None };
    one.0.iter().filter_map(find_source).any(|charset| other.0.iter().filter_map(find_source).any(|it| it == charset))
}

fn filter_occurrences<'a>(pair: &PagePair<'a>, mut violation: Violation<'a>) -> Option<Regression<'a>> {
    let Alignment { new, unchanged, changed, .. } = pair.alignment;
    if changed.is_empty() {
        return None;
    }
    let mut filter = RegressionFilter::new(pair.alignment);
    let mut is_new = |range: Option<Range<usize>>| range.is_some_and(|range| filter.is_new_damage(&range));
    // If the first occurrences are new and the earlier page had none, the others need no word alignment.
    let is_all_new = violation.occurrences.len() > MAX_SAMPLES && {
        let first: Vec<_> =
            violation.occurrences[..MAX_SAMPLES].iter().map(|it| find_sample_range(pair, it).0).collect();
        // Damage that spared no non-ASCII fragment saves the analysis of the earlier page.
        let is_page_wide = || {
            first.iter().flatten().all(|range| !new.get_substring(range).is_ascii())
                && !unchanged.is_empty()
                && unchanged.iter().all(|fragment| new.get_substring(&fragment.new).is_ascii())
        };
        first.iter().cloned().all(&mut is_new) && (is_page_wide() || count_earlier_occurrences(pair, &violation) == 0)
    };
    if !is_all_new {
        let occurrences = std::mem::take(&mut violation.occurrences).into_iter();
        let occurrences = occurrences.flat_map(|occurrence| occurrence.split_by_non_ascii_runs(pair.later.analysis));
        violation.occurrences = Occurrence::collect_occurrences(
            pair.later.analysis,
            occurrences.filter(|occurrence| is_new(pair.later.find_visible_range(&occurrence.range))),
        );
    }
    (!violation.occurrences.is_empty()).then(|| reconcile_with_earlier_text(pair, violation))
}

/// Returns the visible range and the original text of the sample that `occurrence` becomes.
fn find_sample_range<'o>(pair: &PagePair, occurrence: &'o Occurrence) -> (Option<Range<usize>>, Option<&'o str>) {
    let (range, original) = truncate_occurrence(pair.later.analysis.text(), occurrence);
    (pair.later.find_visible_range(&range), original)
}

/// A page rule has to infer the original text. Where the earlier page has another one, the earlier page is right.
fn reconcile_with_earlier_text<'a>(pair: &PagePair<'a>, mut violation: Violation<'a>) -> Regression<'a> {
    let Alignment { old, new, .. } = *pair.alignment;
    let (mut earlier_ranges, mut expanded_count, mut confirmed_count) = (Vec::new(), 0, 0);
    let mut unconfirmed = Vec::new();
    for occurrence in violation.occurrences.iter().take(MAX_SAMPLES) {
        let (range, original) = find_sample_range(pair, occurrence);
        let origin = range.as_ref().and_then(|range| find_earlier_range(pair.alignment, range, original));
        earlier_ranges.push(origin.as_ref().map(|origin| old.find_payload_range(origin)));
        let (Some(range), Some(origin)) = (range, origin) else { continue };
        expanded_count += usize::from(old.has_references(&origin) && !new.has_references(&range));
        if original == Some(old.get_substring(&origin)) {
            confirmed_count += 1;
        } else {
            unconfirmed.push((range, original));
        }
    }
    let is_inferred = |step: &Step| !matches!(step, Step::Lost { loss } if *loss != Loss::Cut);
    let is_open = violation.chain.0.is_empty() || violation.chain.0.iter().any(is_inferred);
    let chain = unconfirmed.first().filter(|_| is_open).and_then(|(range, _)| infer_chain_at(pair.alignment, range));
    let is_refuted = unconfirmed.iter().any(|(range, original)| {
        original.is_some_and(|original| is_original_refuted(pair.alignment, range, original, confirmed_count > 0))
    });
    let is_unexplained = violation.chain.0.is_empty() && !unconfirmed.is_empty();
    if chain.is_some() || is_refuted {
        let chain = chain.unwrap_or_default();
        if !shares_source_charset(&violation.chain, &chain) {
            (violation.rule, violation.message) = (RuleRef::BuiltIn(RuleId::TextGarbled), text_garbled::MESSAGE.into());
        }
        return replace_originals(pair, Violation { chain, ..violation });
    }
    if is_unexplained {
        return replace_originals(pair, violation);
    }
    let is_expansion = expanded_count > 0 && expanded_count == earlier_ranges.iter().flatten().count();
    if is_expansion && !violation.chain.0.is_empty() && !violation.chain.0.contains(&Step::ReferencesExpanded) {
        violation.chain.0.insert(0, Step::ReferencesExpanded);
    }
    Regression { violation, earlier_ranges }
}

/// Returns true if the earlier text at `range` of the later text lacks `original`, and not because it was reworded.
fn is_original_refuted(
    alignment: &Alignment,
    range: &Range<usize>,
    original: &str,
    is_confirmed_elsewhere: bool,
) -> bool {
    let Some(words) = alignment.join_words_at(range) else { return false };
    let (old, new) = (alignment.old.get_substring(&words.old), alignment.new.get_substring(&words.new));
    // Only changed words are aligned, so an original of several words is looked up in the whole page.
    let stripped = strip_whitespace(old);
    let haystack =
        if original.contains(char::is_whitespace) { alignment.old.text_without_whitespace() } else { &stripped };
    let is_present = |part: &str| memchr::memmem::find(haystack, &strip_whitespace(part)).is_some();
    let has_ascii_letters = old.contains(|character: char| character.is_ascii_alphabetic());
    !original.contains('&')
        && !original.split(char::REPLACEMENT_CHARACTER).all(is_present)
        && GRAPHIC_ASCII.is_subsequence(old, new)
        && (has_ascii_letters || !is_confirmed_elsewhere)
}

/// Takes the originals of the occurrences that become samples from the earlier page.
fn replace_originals<'a>(pair: &PagePair<'a>, mut violation: Violation<'a>) -> Regression<'a> {
    let occurrences = std::mem::take(&mut violation.occurrences);
    let (mut regression, mut previous) = (Regression::from(violation), None::<RangePair>);
    for occurrence in occurrences {
        let range = (regression.earlier_ranges.len() < MAX_SAMPLES).then(|| find_sample_range(pair, &occurrence).0);
        let word = range.flatten().filter(|range| find_earlier_range(pair.alignment, range, None).is_some());
        match word
            .and_then(|range| pair.alignment.find_changed_words(&range).first())
            .map(|it| pair.alignment.trim_common_affixes(it))
        {
            Some(change) if previous.as_ref() == Some(&change) => {}
            Some(change) => regression.push_change(pair, previous.insert(change)),
            None => regression.push_occurrence(Occurrence { original: None, ..occurrence }, || None),
        }
    }
    regression
}
