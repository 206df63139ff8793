//! Scores a text in all languages in one pass.
//!
//! The cost of a word in a language is the minimum of its n-gram cost there and its cost as a loanword from the best
//! language. So English terms and foreign names have a bounded cost in every language, and a word updates only the
//! lanes of its own script.

use fearless_simd::{Level, dispatch};

use super::BIT;
use super::character_classes::{CharClassState, CharStep, role};
use super::costs::{Costs, MAX_COST};
use super::language::Language;
use super::ngrams::{BOUNDARY, CYRILLIC, LATIN, NgramTable, ROW_OFFSET, SMALL_SCRIPTS, UNITS_PER_BIT};

/// A longer run of letters is scored as several words, which keeps its sums within 16 bits.
const MAX_WORD_LETTERS: i16 = 120;
/// The cost in bits of selecting the script of a word that has no statistics.
const UNMODELLED_SCRIPT_BITS: i16 = 4;
/// The extra cost in bits of such a word in any language except [`Language::OTHER`].
const UNMODELLED_LOANWORD_BITS: i16 = 7;
/// One lane for each language, plus the unused lanes of the last script.
const LANE_COUNT: usize = 64;
/// The role of the step past the last character.
const END: u8 = u8::MAX;

/// Returns the cost of `text` in its most likely language.
pub fn cost(text: &str) -> i32 {
    costs(text).least()
}

/// Returns the cost of `text` in every language, as if it were surrounded by spaces.
pub fn costs(text: &str) -> Costs {
    costs_of(text.chars())
}

/// Like [`costs`], for text that is not in a string.
pub fn costs_of(text: impl IntoIterator<Item = char>) -> Costs {
    // Wider vectors add up more languages at once.
    dispatch!(Level::new(), _simd => compute_costs(text))
}

#[inline(always)]
fn compute_costs(text: impl IntoIterator<Item = char>) -> Costs {
    let mut savings = [0; LANE_COUNT];
    let mut scorer =
        TextScorer { text: text.into_iter(), state: CharClassState::default(), base_cost: 0, savings: &mut savings };
    scorer.score_text();
    if !scorer.state.is_after_space() {
        scorer.base_cost += i64::from(scorer.state.classify_next_char(' ').cost);
    }
    let unit = BIT / i32::from(UNITS_PER_BIT);
    let base_cost = scorer.base_cost.min(i64::from(MAX_COST / unit)) as i32;
    let mut costs = Costs::default();
    for (cost, saved) in costs.0.iter_mut().zip(savings) {
        *cost = (base_cost - saved).max(0) * unit;
    }
    costs
}

struct TextScorer<'a, Text> {
    text: Text,
    state: CharClassState,
    /// The running cost, in quarter bits, for a language in which every word is a loanword.
    base_cost: i64,
    /// The reduction of that cost for each language.
    savings: &'a mut [i32; LANE_COUNT],
}

impl<Text: Iterator<Item = char>> TextScorer<'_, Text> {
    #[inline(always)]
    fn score_text(&mut self) {
        let mut step = self.read_next_step();
        while self.base_cost < i64::from(MAX_COST) {
            step = match step.role {
                role::LATIN => self.score_word(&LATIN, step),
                role::BETWEEN_WORDS | role::IGNORED => self.read_next_step(),
                role::CYRILLIC => self.score_word(&CYRILLIC, step),
                role::UNMODELLED => self.score_unmodelled_word(),
                END => break,
                role => self.score_word(&SMALL_SCRIPTS[usize::from(role - role::GREEK)], step),
            };
        }
    }

    #[inline(always)]
    fn read_next_step(&mut self) -> CharStep {
        let Some(character) = self.text.next() else { return CharStep { role: END, symbol: BOUNDARY, cost: 0 } };
        let step = self.state.classify_next_char(character);
        self.base_cost += i64::from(step.cost);
        step
    }

    /// Returns the next step whose role is not `IGNORED`.
    #[inline(always)]
    fn read_next_word_step(&mut self) -> CharStep {
        loop {
            let step = self.read_next_step();
            if step.role != role::IGNORED {
                return step;
            }
        }
    }

    /// Scores the word that starts with `step`, and returns the step after it.
    #[inline(always)]
    fn score_word<const LANES: usize>(&mut self, ngrams: &NgramTable<LANES>, mut step: CharStep) -> CharStep {
        let mut ngram_costs = [0i16; LANES];
        let (mut history, mut row_count) = (0, 1);
        while step.role == ngrams.role && row_count < MAX_WORD_LETTERS {
            add_row(&mut ngram_costs, ngrams.score_next_symbol(&mut history, step.symbol));
            row_count += 1;
            step = self.read_next_word_step();
        }
        add_row(&mut ngram_costs, ngrams.score_next_symbol(&mut history, BOUNDARY));
        let loanword_cost = accumulate_savings(
            &ngram_costs,
            &ngrams.loanword_costs,
            &mut self.savings[ngrams.first_language..][..LANES],
        );
        self.base_cost += i64::from(loanword_cost - row_count * ROW_OFFSET);
        step
    }

    #[inline(always)]
    fn score_unmodelled_word(&mut self) -> CharStep {
        self.base_cost += i64::from((UNMODELLED_SCRIPT_BITS + UNMODELLED_LOANWORD_BITS) * UNITS_PER_BIT);
        self.savings[Language::OTHER.index()] += i32::from(UNMODELLED_LOANWORD_BITS * UNITS_PER_BIT);
        loop {
            let step = self.read_next_word_step();
            if step.role != role::UNMODELLED {
                return step;
            }
        }
    }
}

#[inline(always)]
fn add_row<const LANES: usize>(sums: &mut [i16; LANES], row: &[u8; LANES]) {
    for lane in 0..LANES {
        sums[lane] += i16::from(row[lane]);
    }
}

/// Returns the cost of a word as a loanword. For each language with a lower n-gram cost, adds the difference to
/// `savings`.
#[inline(always)]
fn accumulate_savings<const LANES: usize>(
    ngram_costs: &[i16; LANES],
    loanword_costs: &[i16; LANES],
    savings: &mut [i32],
) -> i16 {
    let mut loanword_cost = i16::MAX;
    for lane in 0..LANES {
        loanword_cost = loanword_cost.min(ngram_costs[lane] + loanword_costs[lane]);
    }
    for lane in 0..LANES {
        savings[lane] += i32::from((loanword_cost - ngram_costs[lane]).max(0));
    }
    loanword_cost
}
