//! Detection: finds text that is implausible, without reference to any cause.

mod anomaly;
mod bigram_stats;
mod foreign_letters;
mod shape;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

pub(super) use anomaly::WordAnomaly;
use bigram_stats::BigramStats;
pub(super) use shape::{
    has_misplaced_capital, has_substituted_apostrophe, is_unspaced_spanish_question, is_well_formed_word,
};

use super::words::{count_non_ascii_and_replacements, expand_to_word, is_word_separator};
use crate::charset::model::{self, BIT, LanguageContext, LazyLanguageContext};

/// A suspect ends after about this many bytes.
const MAX_SUSPECT_LENGTH: usize = 48;

/// With more unlikely bigrams than this, visible text is examined first, so that scripts cannot use up any limit.
const MAX_UNORDERED_COUNT: usize = 24;

/// The extent of one text node, attribute value or line: the unit of verification.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct RunBounds {
    /// The range in the page's text.
    pub range: Range<usize>,
    pub is_visible: bool,
}

/// The detection results for one version of an excerpt, each computed on first use.
pub(super) struct DetectionState<'a> {
    pub text: &'a str,
    pub stats: BigramStats,
    /// Returns the run that contains an offset of `text`.
    pub find_run: &'a dyn Fn(usize) -> RunBounds,
    pub language: &'a LazyLanguageContext<'a>,
    is_typical: OnceCell<bool>,
    suspects: RefCell<SuspectWordCache>,
    anomalies: OnceCell<Vec<WordAnomaly>>,
}

/// The suspect words that have been listed so far. Several hypotheses read the same ones.
#[derive(Default)]
struct SuspectWordCache {
    words: Vec<Range<usize>>,
    /// The number of unlikely bigrams that have been expanded to words.
    offset_count: usize,
}

impl<'a> DetectionState<'a> {
    pub(super) fn new(
        text: &'a str,
        find_run: &'a dyn Fn(usize) -> RunBounds,
        language: &'a LazyLanguageContext<'a>,
    ) -> Self {
        let (is_typical, suspects, anomalies) = Default::default();
        Self { text, stats: BigramStats::new(text), find_run, language, is_typical, suspects, anomalies }
    }

    pub(super) fn get_language_context(&self) -> &LanguageContext {
        self.language.get()
    }

    /// Returns true if the text as a whole reads as some language. The cheaper test comes first.
    pub(super) fn is_plausible_text(&self) -> bool {
        *self.is_typical.get_or_init(|| {
            self.stats.has_mostly_common_bigrams() && model::is_unremarkable(self.text)
                || model::is_fluent(&sample_words(self.text))
        })
    }

    /// Lists the words that contain an unlikely bigram, in order. Words that are mostly U+FFFD hold no evidence.
    pub(super) fn list_suspect_words(&self) -> impl Iterator<Item = Range<usize>> {
        (0..).map_while(|index| {
            let SuspectWordCache { words, offset_count } = &mut *self.suspects.borrow_mut();
            while words.len() <= index {
                let word = self.expand_bigram_to_word(offset_count)?;
                let has_evidence = self.stats.gap_count == 0 || {
                    let (character_count, gap_count) = count_non_ascii_and_replacements(&self.text[word.clone()]);
                    gap_count * 2 < character_count + usize::from(gap_count < 2)
                };
                words.extend(has_evidence.then_some(word));
            }
            Some(words[index].clone())
        })
    }

    /// Returns the word around the unlikely bigram at `index`, and advances `index` past that word.
    fn expand_bigram_to_word(&self, index: &mut usize) -> Option<Range<usize>> {
        let (text, unlikely) = (self.text, &self.stats.unlikely);
        let expand = |offset: usize| expand_to_word(text, &(offset..text.ceil_char_boundary(offset + 1)));
        let mut word = expand(*unlikely.get(*index)?);
        *index += 1;
        while let Some(&next) = unlikely.get(*index).filter(|&&next| next < word.end) {
            *index += 1;
            if word.len() < MAX_SUSPECT_LENGTH && !text[word.end..].starts_with(is_word_separator) {
                word.end = expand(next).end.max(word.end);
            }
        }
        Some(word)
    }

    /// Like [`list_suspect_words`](Self::list_suspect_words), but with visible words first if there are many.
    pub(super) fn list_suspect_words_by_priority(&self) -> impl Iterator<Item = Range<usize>> {
        let is_first = move |word: &Range<usize>| {
            self.stats.unlikely.len() <= MAX_UNORDERED_COUNT || (self.find_run)(word.start).is_visible
        };
        self.list_suspect_words().filter(is_first).chain(self.list_suspect_words().filter(move |word| !is_first(word)))
    }

    /// Returns the cost of a misplaced character in `word` that the model, which scores letters, does not see.
    pub(super) fn compute_shape_cost(&self, word: &str) -> i32 {
        const SHAPE_COST: i32 = 20 * BIT;
        let is_contraction =
            shape::has_substituted_apostrophe(word) && self.get_language_context().language().is_none();
        if is_contraction || shape::has_en_dash_before_suffix(word) { SHAPE_COST } else { 0 }
    }

    /// Like [`score_word_as_written`](Self::score_word_as_written), but also allows for a language that the model lacks.
    pub(super) fn score_words_in_any_language(&self, words: &str) -> i32 {
        self.score_word_as_written(words)
            .min(shape::score_words_as_unknown_language(words, self.get_language_context()).unwrap_or(i32::MAX))
    }

    /// Returns the cost of `word` as written on purpose: as language, with homoglyphs, or as an ornament.
    pub(super) fn score_word_as_written(&self, word: &str) -> i32 {
        const HOMOGLYPH_COST: i32 = 6 * BIT;
        let mut cost =
            self.get_language_context().score_text(word).min(shape::score_text_as_ornament(word).unwrap_or(i32::MAX));
        if word.contains(|it| ('Ѐ'..='џ').contains(&it)) && word.bytes().any(|byte| byte.is_ascii_alphabetic()) {
            let latin = word.chars().map(|character| shape::find_latin_homoglyph(character).unwrap_or(character));
            cost = cost.min(self.get_language_context().score_chars(latin) + HOMOGLYPH_COST);
        }
        cost
    }
}

/// Returns the words that say most about the charset of `text`.
pub(super) fn sample_words(text: &str) -> String {
    String::from_utf8(model::sample(text.as_bytes())).unwrap_or_default()
}
