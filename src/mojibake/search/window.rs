//! Searches one window of an excerpt: undoes the likeliest misreading, examines the result again, and finally verifies
//! every change.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use super::changes::TextChanges;
use super::legacy;
use super::replay_check::reject_unreproducible_edits;
use super::utf8::Utf8Hypothesis;
use super::verify::ChangeVerifier;
use crate::charset::model::LazyLanguageContext;
use crate::mojibake::correction::Correction;
use crate::mojibake::detect::{DetectionState, RunBounds};
use crate::mojibake::steps::code_pages::CodePageSet;
use crate::mojibake::words::count_non_ascii;
use crate::mojibake::{Excerpt, Step};
use crate::text::OffsetMap;

/// Allows for three misreadings of one text, and as many other causes beside them.
const MAX_ROUND_COUNT: usize = 6;

/// The number of suspects that are searched for misread UTF-8 at first, and at most.
const LEADING_SUSPECT_COUNT: usize = 6;
const MAX_SUSPECT_COUNT: usize = 4000;

/// A range of an excerpt.
pub(super) struct SearchWindow<'a> {
    pub excerpt: &'a Excerpt,
    pub range: Range<usize>,
}

/// All ranges count bytes from the start of the window.
#[derive(Default)]
pub(super) struct WindowResult {
    /// The window with all proposed changes applied. Empty if there were none.
    pub repaired: String,
    pub changes: TextChanges,
    pub unexplained: Vec<Range<usize>>,
}

impl SearchWindow<'_> {
    /// `find_run` returns the run at an offset of the excerpt's source.
    pub(super) fn search_chains(
        &self,
        language: &LazyLanguageContext,
        find_run: &dyn Fn(usize) -> RunBounds,
    ) -> WindowResult {
        let (mut result, mut remainders) = (WindowResult::default(), Vec::new());
        let last_run = RefCell::new(RunBounds { range: 0..0, is_visible: false });
        for round in 0..=MAX_ROUND_COUNT {
            let text = if round == 0 { self.as_str() } else { &result.repaired };
            let offsets = result.changes.build_offset_map();
            let find_run = |offset: usize| {
                let offset = self.excerpt.find_source_offset(self.range.start + offsets.find_source_offset(offset));
                if !last_run.borrow().range.contains(&offset) {
                    last_run.replace(find_run(offset));
                }
                last_run.borrow().clone()
            };
            let detection = DetectionState::new(text, &find_run, language);
            let literal = || self.mask_references(text, &result.changes, &offsets);
            let mut correction = (round < MAX_ROUND_COUNT).then(|| propose_correction(&detection, &literal)).flatten();
            if let Some(correction) = &mut correction {
                reject_unreproducible_edits(text, correction);
                remainders.extend(correction.remainders.iter().map(|range| offsets.find_source_range(range)));
            }
            let Some(correction) = correction.filter(|correction| !correction.edits.list.is_empty()) else {
                let verifier = ChangeVerifier { stored: self.as_str(), repaired: &detection, offsets: &offsets };
                result.unexplained = verifier.verify_changes(&mut result.changes, remainders);
                break;
            };
            result.repaired = correction.edits.apply_edits(text);
            result.changes.add_correction(&correction);
        }
        self.mark_referenced_causes(&mut result.changes);
        result
    }

    fn as_str(&self) -> &str {
        &self.excerpt.text[self.range.clone()]
    }

    pub(super) fn to_excerpt_range(&self, range: &Range<usize>) -> Range<usize> {
        self.range.start + range.start..self.range.start + range.end
    }

    fn mark_referenced_causes(&self, TextChanges { list, causes }: &mut TextChanges) {
        for (index, cause) in causes.iter_mut().enumerate().filter(|_| self.excerpt.contains_reference(&self.range)) {
            let ranges =
                || list.iter().filter(|change| change.cause == index).map(|it| self.to_excerpt_range(&it.stored));
            if ranges().filter(|range| self.excerpt.contains_reference(range)).count() * 2 > ranges().count() {
                cause.chain.0.push(Step::WrittenAsReferences);
            }
        }
    }

    /// Returns `text`, the window with `changes` applied, with line feeds in place of each referenced character.
    ///
    /// References pass through a misreading unchanged, unless they were written after it and so are nearly all there is.
    fn mask_references<'a>(&self, text: &'a str, changes: &TextChanges, offsets: &OffsetMap) -> Cow<'a, str> {
        let mut literal = Cow::Borrowed(text);
        let start = self.range.start;
        let references = || self.excerpt.list_references(&self.range).map(|it| it.start - start..it.end - start);
        if let reference_count @ 1.. = references().count()
            && reference_count * 20 < count_non_ascii(self.as_str()) * 19
        {
            for range in references().filter(|range| !changes.contains_offset(range.start)) {
                literal.to_mut().replace_range(offsets.find_derived_range(&range), &"\n\n\n\n\n\n\n\n"[..range.len()]);
            }
        }
        literal
    }
}

/// `literal` returns the text with referenced characters masked.
fn propose_correction<'a>(detection: &DetectionState, literal: &dyn Fn() -> Cow<'a, str>) -> Option<Correction> {
    if detection.stats.non_ascii_count == 0 {
        return None;
    }
    let count_explained = |correction: &Correction| {
        detection.stats.unlikely.iter().filter(|&&offset| correction.edits.contains_offset(offset)).count()
    };
    // A legacy misreading of the whole text leaves no suspects, and a later round finds what it hid.
    let mut explained_text = None;
    let mut explain_whole = || {
        let correction = explained_text.get_or_insert_with(|| legacy::propose_text_correction(detection, literal));
        correction.take_if(|correction| correction.is_whole)
    };
    let has_many_suspects = detection.stats.unlikely.len() > LEADING_SUSPECT_COUNT;
    if has_many_suspects
        && !may_be_misread_utf8(detection)
        && let Some(correction) = explain_whole()
    {
        return Some(correction);
    }
    let mut hypothesis = Utf8Hypothesis::find_best_hypothesis(detection, LEADING_SUSPECT_COUNT);
    if hypothesis.is_none() && has_many_suspects {
        if let Some(correction) = explain_whole() {
            return Some(correction);
        }
        hypothesis = Utf8Hypothesis::find_best_hypothesis(detection, MAX_SUSPECT_COUNT);
    }
    let utf8 = hypothesis.and_then(|hypothesis| hypothesis.into_correction(detection));
    let utf8_count = match &utf8 {
        Some(correction) if correction.is_whole && correction.edits.sum_assumptions().has_direct_evidence() => {
            return utf8;
        }
        Some(correction) => count_explained(correction),
        None => 0,
    };
    if utf8_count > 0 && utf8_count * 10 >= detection.stats.unlikely.len() * 9 {
        return utf8;
    }
    // Legacy text is valid UTF-8 here and there, so the explanation that accounts for more comes first.
    let legacy = explained_text
        .unwrap_or_else(|| legacy::propose_text_correction(detection, literal))
        .or_else(|| legacy::propose_word_correction(detection, literal));
    let legacy = legacy.filter(|legacy| utf8.is_none() || count_explained(legacy) > utf8_count);
    legacy.or(utf8).or_else(|| legacy::propose_c1_control_correction(detection))
}

/// Tests the structure of the first unlikely bigrams. It only decides which inverse is tried first.
fn may_be_misread_utf8(detection: &DetectionState) -> bool {
    const TESTED_BIGRAM_COUNT: usize = 48;
    CodePageSet::may_be_misread_utf8(detection.stats.unlikely.iter().take(TESTED_BIGRAM_COUNT).map(|&offset| {
        let mut characters = detection.text[offset..].chars();
        [characters.next(), characters.next()].map(Option::unwrap_or_default)
    }))
}
