//! Tests whether a text is plausible in some language, so that other decodings need not be tried.

use super::character_classes::{CharClassState, role};
use super::ngrams::{UNITS_PER_BIT, get_language_mask};
use super::{BIT, Costs, Language, costs, is_letter, is_ordinary};

/// Returns the maximum mean cost of a character in fluent text. Correct text costs about three quarters of it.
fn get_char_budget(character: char, role: u8) -> i32 {
    match role {
        role::LATIN => 9 * BIT / 2,
        role::BETWEEN_WORDS if character == ' ' => 2 * BIT,
        role::BETWEEN_WORDS if character.is_ascii() => 7 * BIT,
        role::BETWEEN_WORDS | role::IGNORED | role::CJK => 12 * BIT,
        role::UNMODELLED => 9 * BIT,
        _ => 11 * BIT / 2,
    }
}
/// The extra budget for one unusual word in a short text.
const BASE_BUDGET: i32 = 10 * BIT;
/// The maximum cost of plausible text, as a percentage of the budget.
const PLAUSIBLE_PERCENT: i64 = 130;
/// A symbol before a lower-case letter may be a misdecoded capital, as in `’νθρωπος`, if the two cost more than this.
const MAX_PREFIX_COST: u16 = 14 * UNITS_PER_BIT as u16;
/// The maximum margin by which a language that lacks some of the text's letters may score better.
const MAX_ALTERNATIVE_MARGIN: i32 = 12 * BIT;
/// One word in this many may be a name with foreign letters.
const WORDS_PER_NAME: usize = 8;
const CHARACTERS_PER_WORD: usize = 3;
/// One CJK character in this many may be rare in the language.
const CHARACTERS_PER_RARE_CHARACTER: usize = 25;
/// Every letter is checked against the alphabets, but only this many bytes are scored with n-grams.
const MAX_SCORED_BYTES: usize = 256;
/// The same limit for words without non-ASCII letters. They help to identify the language, or may contain a letter that
/// was misdecoded as a symbol.
const MAX_CONTEXT_BYTES: usize = 96;

/// Returns true if the non-ASCII words of `text` use the alphabet of one language and have a low cost in it.
///
/// This is false for nearly every wrong decoding, but also for some correct text: lists of names, two languages, or
/// words split by character references. So false is no evidence of an error; for that, use [`is_plausible`].
pub fn is_fluent(text: &str) -> bool {
    let mut alphabet_filter = AlphabetFilter { languages: u64::MAX, ..AlphabetFilter::default() };
    // Words whose only non-ASCII characters are symbols are often English, so they are scored separately.
    let (mut accented, mut symbolic, mut context) = (WordExcerpt::new(), WordExcerpt::new(), WordExcerpt::new());
    for word in split_words(text) {
        if !word.is_ascii() {
            let Some(word_info) = alphabet_filter.add_word(word) else { return false };
            let (excerpt, max_bytes) = if word_info.is_accented {
                (&mut accented, MAX_SCORED_BYTES)
            } else {
                (&mut symbolic, MAX_CONTEXT_BYTES)
            };
            excerpt.add_word(word, word_info.budget, max_bytes);
        } else if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            context.add_word(word, 0, MAX_CONTEXT_BYTES);
        }
    }
    if !symbolic.words.is_empty() && !symbolic.is_within_budget(costs(&symbolic.words).least() - BASE_BUDGET) {
        return false;
    }
    if accented.words.is_empty() {
        return true;
    }
    let accented_costs = costs(&accented.words);
    let total_costs = accented_costs + costs(&context.words);
    let Some(language) = find_best_language(&total_costs, |language| alphabet_filter.accepts_language(language)) else {
        return false;
    };
    // English is excluded because pages in every language contain it.
    let alternative = find_best_language(&total_costs, |language| language != Language::ENGLISH).unwrap_or(language);
    total_costs[language] <= total_costs[alternative] + MAX_ALTERNATIVE_MARGIN
        && accented.is_within_budget(accented_costs[language])
}

/// Returns true if the non-ASCII words of `text` are language rather than noise, allowing for names and rare words.
///
/// This is true for nearly all correct text, and for wrong decodings that change only a few letters.
pub fn is_plausible(text: &str) -> bool {
    let non_ascii_words: String =
        split_words(text).filter(|word| !word.is_ascii()).flat_map(|word| [word, " "]).collect();
    let mut state = CharClassState::default();
    let budget: i64 = non_ascii_words
        .chars()
        .map(|character| i64::from(get_char_budget(character, state.classify_next_char(character).role)))
        .sum();
    i64::from(costs(&non_ascii_words).least() - 2 * BASE_BUDGET) * 100 <= budget * PLAUSIBLE_PERCENT
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_ascii_whitespace().flat_map(|word| word.split(['<', '>'])).filter(|word| !word.is_empty())
}

fn find_best_language(costs: &Costs, is_eligible: impl Fn(Language) -> bool) -> Option<Language> {
    let select_better = |best: Option<Language>, language| {
        let is_better = best.is_none_or(|best| costs[language] < costs[best]) && is_eligible(language);
        if is_better { Some(language) } else { best }
    };
    Language::all().fold(None, select_better)
}

/// The first words of one category, and their maximum total cost.
struct WordExcerpt {
    words: String,
    budget: i64,
}

impl WordExcerpt {
    fn new() -> Self {
        Self { words: String::with_capacity(2 * MAX_SCORED_BYTES), budget: i64::from(BASE_BUDGET) }
    }

    fn add_word(&mut self, word: &str, budget: i64, max_bytes: usize) {
        if self.words.len() < max_bytes {
            self.words.extend([word, " "]);
            self.budget += budget;
        }
    }

    fn is_within_budget(&self, cost: i32) -> bool {
        i64::from(cost) <= self.budget
    }
}

/// Tracks the languages whose alphabets contain the letters of a text. Each `u64` is a bit set of languages.
#[derive(Default)]
struct AlphabetFilter {
    /// The languages that have all the letters of the words that are not capitalised.
    languages: u64,
    /// The languages that have the letters of each capitalised word.
    names: Vec<u64>,
    /// The languages in which each CJK character is common; empty if it is part of an unlikely bigram.
    cjk: Vec<u64>,
    /// The number of words with a letter that only some languages have.
    distinctive_word_count: usize,
}

struct WordProperties {
    /// True if the word has non-ASCII letters, and not only symbols.
    is_accented: bool,
    budget: i64,
}

impl AlphabetFilter {
    /// Adds `word`. Returns `None` if it has an unlikely bigram or no language remains.
    fn add_word(&mut self, word: &str) -> Option<WordProperties> {
        let mut state = CharClassState::default();
        let mut word_info = WordProperties { is_accented: false, budget: 0 };
        let (mut previous, mut previous_role, mut prefix_cost) = (' ', role::BETWEEN_WORDS, 0);
        let mut languages = u64::MAX;
        for character in word.chars().chain([' ']) {
            let step = state.classify_next_char(character);
            let has_letter_role = step.role >= role::UNMODELLED;
            let is_unlikely_bigram = !(previous.is_ascii() && character.is_ascii() || is_ordinary(previous, character));
            let follows_costly_symbol = prefix_cost > 0 && prefix_cost + step.cost > MAX_PREFIX_COST;
            if step.role == role::CJK || (is_unlikely_bigram && previous_role == role::CJK) {
                self.cjk.push(if is_unlikely_bigram { 0 } else { get_language_mask(step.role, step.symbol) });
            } else if is_unlikely_bigram
                || (follows_costly_symbol && step.role != role::UNMODELLED && character.is_lowercase())
            {
                return None;
            } else if has_letter_role && !character.is_ascii() {
                languages &= get_language_mask(step.role, step.symbol);
            }
            word_info.is_accented |= has_letter_role && !character.is_ascii();
            word_info.budget += i64::from(get_char_budget(character, step.role));
            let is_prefix = step.role == role::BETWEEN_WORDS
                && character > '\u{a0}'
                && !is_letter(previous)
                && !previous.is_ascii_digit();
            (previous, previous_role, prefix_cost) = (character, step.role, if is_prefix { step.cost } else { 0 });
        }
        self.distinctive_word_count += usize::from(languages != u64::MAX);
        if self.languages & !languages != 0 {
            match word.chars().find(|&character| is_letter(character)) {
                Some(initial) if initial.is_uppercase() => self.names.push(languages),
                _ => self.languages &= languages,
            }
        }
        (self.languages != 0).then_some(word_info)
    }

    fn accepts_language(&self, language: Language) -> bool {
        let excludes_language = |languages: &&u64| **languages >> language.index() & 1 == 0;
        let words = self.distinctive_word_count + self.cjk.len() / CHARACTERS_PER_WORD;
        !excludes_language(&&self.languages)
            && self.names.iter().filter(excludes_language).nth(words / WORDS_PER_NAME).is_none()
            && self.cjk.iter().filter(excludes_language).nth(self.cjk.len() / CHARACTERS_PER_RARE_CHARACTER).is_none()
    }
}
