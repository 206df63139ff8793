//! Scores suspect words against random noise, and decides whether they are garbled.

use std::ops::Range;

use foldhash::HashSet;

use super::{DetectionState, shape};
use crate::charset::find_non_ascii_runs;
use crate::charset::model::BIT;
use crate::mojibake::words::{count_non_ascii, expand_to_word};

/// The maximum number of distinct words of each kind that are scored.
const MAX_SCORED_COUNT: usize = 64;

/// The part of a word's score that names, formulas and typing errors reach too.
const WORD_TOLERANCE: i32 = 6 * BIT;

/// The evidence that a text of one word needs. It grows with the logarithm of the text's length.
const BASE_THRESHOLD: i32 = 8 * BIT;

/// The score of a letter that stands in for a bullet, which is enough evidence by itself.
const BULLET_SCORE: i32 = 30 * BIT;

/// The extra evidence that a text needs if it is shorter than this and has an emoticon.
const DECORATIVE_PRIOR: i32 = 24 * BIT;
const MAX_DECORATIVE_LENGTH: usize = 256;

/// The minimum score of a word whose shape no language has, whatever the model makes of its letters.
const MALFORMED_WORD_SCORE: i32 = 14 * BIT;

/// The score of a shape that is too unlikely to occur by chance in a text of any length.
const DECISIVE_SCORE: i32 = 48 * BIT;

/// With more non-ASCII characters than this, a word with a spacing accent may be an ornament.
const MAX_DETACHED_COUNT: usize = 4;

/// A word that may be garbled.
#[derive(Clone)]
pub(in crate::mojibake) struct WordAnomaly {
    pub range: Range<usize>,
    /// By how much noise explains the word better than language does.
    pub score: i32,
    /// Whether the word has the shape of garbled text rather than that of an emoticon or a transcription.
    pub is_textual: bool,
    /// Whether the word is an emoticon or ornament rather than language or noise.
    is_ornament: bool,
}

impl WordAnomaly {
    /// The evidence that this word adds to the case that its page is garbled.
    pub(in crate::mojibake) fn compute_evidence(&self) -> i32 {
        if self.is_textual { (self.score - WORD_TOLERANCE).max(0) } else { 0 }
    }
}

impl DetectionState<'_> {
    /// Returns a sample of the distinct suspect words, scored, in order.
    pub(in crate::mojibake) fn get_anomalies(&self) -> &[WordAnomaly] {
        self.anomalies.get_or_init(|| {
            let mut seen = HashSet::default();
            let mut anomalies = Vec::new();
            let mut add_words = |words: &mut dyn Iterator<Item = Range<usize>>| {
                let distinct = words.filter(|word| seen.insert(&self.text[word.clone()])).take(MAX_SCORED_COUNT);
                anomalies.extend(distinct.map(|word| self.score_word(word)));
            };
            add_words(&mut self.list_suspect_words_by_priority());
            add_words(&mut self.find_foreign_words().into_iter());
            if !self.stats.has_mostly_common_bigrams() && !self.is_plausible_text() {
                // Text in a wrong alphabet can consist of common bigrams.
                let sequences =
                    find_non_ascii_runs(self.text.as_bytes()).filter(|range| (8..48).contains(&range.len()));
                add_words(&mut sequences.take(MAX_SCORED_COUNT / 2).map(|range| expand_to_word(self.text, &range)));
            }
            if let Some(range) = self.find_letter_used_as_bullet() {
                anomalies.retain(|anomaly| !anomaly.range.contains(&range.start));
                anomalies.push(WordAnomaly { range, score: BULLET_SCORE, is_textual: true, is_ornament: false });
            }
            anomalies.sort_unstable_by_key(|anomaly| anomaly.range.start);
            anomalies.dedup_by(|next, previous| next.range.start < previous.range.end);
            anomalies
        })
    }

    pub(in crate::mojibake) fn score_word(&self, range: Range<usize>) -> WordAnomaly {
        WordAnomaly::new(self, &self.text[range.clone()], range)
    }

    /// Returns the extra evidence that any fault needs in a short text with emoticons, whose spelling may be decorative.
    pub(in crate::mojibake) fn compute_decorative_prior(&self) -> i32 {
        let is_decorative =
            self.text.len() < MAX_DECORATIVE_LENGTH && self.get_anomalies().iter().any(|it| it.is_ornament);
        if is_decorative { DECORATIVE_PRIOR } else { 0 }
    }

    /// Returns true if `anomalies`, which are distinct words, show that a text is garbled.
    pub(in crate::mojibake) fn indicates_garbled_text<'a>(
        &self,
        anomalies: impl Iterator<Item = &'a WordAnomaly>,
    ) -> bool {
        let (evidence, length) =
            anomalies.filter(|anomaly| anomaly.compute_evidence() > 0).fold((0, 0), |(evidence, length), anomaly| {
                (evidence + anomaly.compute_evidence(), length + anomaly.range.len())
            });
        let dilution = (self.text.len() / length.max(16)).max(1).ilog2() as i32;
        evidence - self.compute_decorative_prior() > BASE_THRESHOLD + 2 * dilution * BIT
    }
}

impl WordAnomaly {
    /// Scores `word`, which is reported at `range`.
    pub(in crate::mojibake) fn new(detection: &DetectionState, word: &str, range: Range<usize>) -> Self {
        if shape::has_constant_low_byte(word) {
            return Self { range, score: DECISIVE_SCORE, is_textual: true, is_ornament: false };
        }
        if shape::has_only_rare_latin_letters(word)
            || shape::is_private_use_word(word)
            || shape::has_unassigned_characters(word)
            || shape::has_best_fit_lead_bytes(word)
            || shape::has_detached_accent(word) && count_non_ascii(word) <= MAX_DETACHED_COUNT
        {
            let score = detection.get_language_context().score_anomaly(word).max(MALFORMED_WORD_SCORE);
            return Self { range, score, is_textual: true, is_ornament: false };
        }
        let word = shape::extract_non_latin_part(word).unwrap_or(word);
        let shape_cost = if shape::has_substituted_apostrophe(word) { detection.compute_shape_cost(word) } else { 0 };
        let score =
            detection.score_word_as_written(word) + shape_cost - detection.get_language_context().score_as_noise(word);
        let is_miscased = || {
            shape::has_misplaced_capital(word)
                && word.ends_with(|it: char| it.is_ascii_lowercase())
                && detection.get_language_context().score_anomaly(&word.to_lowercase()) < WORD_TOLERANCE
        };
        // Spanish opens questions with `¿`, and writers leave out the space before it.
        let is_question = || {
            word.contains(['¿', '¡'])
                && (word.ends_with(['?', '!'])
                    || shape::is_unspaced_spanish_question(word)
                    || detection.get_language_context().has_letter('ñ'))
                && word.split(['¿', '¡']).all(shape::is_well_formed_word)
        };
        let is_malformed =
            shape_cost > 0 || score > 0 && !shape::is_well_formed_word(word) && !is_miscased() && !is_question();
        Self {
            range,
            score,
            is_textual: is_malformed && shape::has_mojibake_structure(word),
            is_ornament: score <= WORD_TOLERANCE
                && shape::has_ornament_symbol(word)
                && !shape::is_well_formed_word(word),
        }
    }
}
