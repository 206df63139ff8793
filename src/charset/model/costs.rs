//! The cost of a text in every language.

use std::ops::{Add, AddAssign, Index};

use super::BIT;
use super::language::{LANGUAGES, Language};
use super::prior::PRIORS;
use crate::charset::Charset;

/// The maximum cost, reached by some tens of megabytes of text. Adding priors and other costs to it cannot overflow.
pub(super) const MAX_COST: i32 = i32::MAX / 4;

/// The cost of a text in each language. The sum of two values is the cost of both texts in the same language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Costs(pub(super) [i32; LANGUAGES.len()]);

impl Costs {
    /// Returns the most likely language and its cost, including a weak prior for common languages.
    pub fn best(&self) -> (Language, i32) {
        self.best_in(Charset::Utf8)
    }

    /// Like [`best`](Self::best) for text that was stored in `charset`, whose [`prior`](super::prior()) is included.
    pub fn best_in(&self, charset: Charset) -> (Language, i32) {
        let totals = self.add_priors(charset);
        let min_cost = totals.into_iter().fold(i32::MAX, i32::min);
        (Language::all().find(|language| totals[language.index()] == min_cost).unwrap_or(Language::OTHER), min_cost)
    }

    /// Returns the cost that [`best`](Self::best) returns.
    pub fn least(&self) -> i32 {
        self.min_cost_in(Charset::Utf8)
    }

    pub(super) fn min_cost_in(&self, charset: Charset) -> i32 {
        self.add_priors(charset).into_iter().fold(i32::MAX, i32::min)
    }

    fn add_priors(&self, charset: Charset) -> [i32; LANGUAGES.len()] {
        static RARITIES: [i16; LANGUAGES.len()] = {
            let (mut rarities, mut language) = ([0; LANGUAGES.len()], 0);
            while language < LANGUAGES.len() {
                rarities[language] = LANGUAGES[language].1 * BIT as i16;
                language += 1;
            }
            rarities
        };
        let priors = &PRIORS[charset as usize];
        std::array::from_fn(|language| self.0[language] + i32::from(RARITIES[language] + priors[language]))
    }
}

impl Default for Costs {
    fn default() -> Self {
        Self([0; LANGUAGES.len()])
    }
}

impl Index<Language> for Costs {
    type Output = i32;

    fn index(&self, language: Language) -> &i32 {
        &self.0[language.index()]
    }
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        for (sum, cost) in self.0.iter_mut().zip(other.0) {
            *sum = (*sum + cost).min(MAX_COST);
        }
    }
}

impl Add for Costs {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}
