//! Scores words against the languages of the page that contains them.

use super::character_classes::{CharClassState, role};
use super::language::{LANGUAGES, Language};
use super::ngrams::get_language_mask;
use super::{BIT, Costs, costs, costs_of};
use crate::charset::Charset;

/// The cost of a lost character (U+FFFD) in any decoding, about that of a rare letter.
pub(crate) const GAP_COST: i32 = 10 * BIT;

/// The maximum penalty for a language that the page does not use. Pages quote other languages.
const MAX_LANGUAGE_PENALTY: i32 = 12 * BIT;

/// The maximum penalty for all other languages in a page that is only English.
const MAX_ENGLISH_PAGE_PENALTY: i32 = 4 * BIT;

/// The weight of the `lang` attribute, which templates often get wrong.
const DECLARED_LANGUAGE_BONUS: i32 = 10 * BIT;

/// The cost of a character drawn at random from the upper half of a single-byte charset.
const NARROW_NOISE_COST: i32 = 7 * BIT;

/// The cost of any other character drawn at random.
const WIDE_NOISE_COST: i32 = 14 * BIT;

/// The cost of the end of a word that has no ASCII letter.
const WORD_END_COST: i32 = 3 * BIT;

/// A prior over languages, derived from the clean text of one page.
#[derive(Default)]
pub(crate) struct LanguageContext {
    /// Added to a text's cost in each language. Negative for a rare language that the page uses.
    pub(super) penalties: Costs,
    /// The main language other than English, if there is one.
    language: Option<Language>,
    is_english: bool,
}

impl LanguageContext {
    /// Derives the prior from `clean_text` and from the BCP 47 tag that the page declares.
    pub(crate) fn new(clean_text: &str, declared_tag: Option<&str>) -> Self {
        let text_costs = costs(clean_text).0;
        let max_cost = text_costs.into_iter().fold(0, i32::max);
        let english_saving = max_cost - text_costs[Language::ENGLISH.index()];
        let get_rarity = |index: usize| i32::from(LANGUAGES[index].1) * BIT;
        let is_declared = |index: usize| {
            let primary_subtag = |tag: &'static str| tag.split('-').next().unwrap_or(tag);
            declared_tag.is_some_and(|tag| tag.eq_ignore_ascii_case(primary_subtag(LANGUAGES[index].0)))
        };
        // Related languages give some English words a low cost, which is no evidence for them.
        let mut posterior: [i32; LANGUAGES.len()] = std::array::from_fn(|index| {
            let evidence = (max_cost - text_costs[index] - english_saving / 2).max(0);
            get_rarity(index) - evidence - if is_declared(index) { DECLARED_LANGUAGE_BONUS } else { 0 }
        });
        posterior[Language::ENGLISH.index()] = 0;
        let best = Language::all().min_by_key(|language| posterior[language.index()]).unwrap_or(Language::ENGLISH);
        let shift = match best {
            Language::ENGLISH => (english_saving / 8).min(MAX_ENGLISH_PAGE_PENALTY),
            _ => -posterior[best.index()],
        };
        let mut penalties = Costs(std::array::from_fn(|index| {
            (posterior[index] + shift - get_rarity(index)).min(MAX_LANGUAGE_PENALTY)
        }));
        penalties.0[Language::ENGLISH.index()] = 0;
        Self {
            penalties,
            language: Some(best).filter(|&best| best != Language::ENGLISH),
            is_english: best == Language::ENGLISH && shift == MAX_ENGLISH_PAGE_PENALTY,
        }
    }

    /// Returns the cost of `text` in the likeliest language of the page. U+FFFD counts as [`GAP_COST`].
    pub(crate) fn score_text(&self, text: &str) -> i32 {
        self.score_chars(text.chars())
    }

    /// Like [`score_text`](Self::score_text), for text that is not in a string.
    pub(crate) fn score_chars(&self, text: impl IntoIterator<Item = char>) -> i32 {
        let mut gap_count = 0;
        let mut known = text.into_iter().filter(|&character| {
            gap_count += i32::from(matches!(character, char::REPLACEMENT_CHARACTER | '\u{feff}'));
            // A byte order mark is common at the start of a text, and is no part of its word.
            !matches!(character, char::REPLACEMENT_CHARACTER | '\u{feff}')
        });
        let text_costs = costs_of(&mut known);
        (text_costs + self.penalties).least() + gap_count * GAP_COST
    }

    /// Returns the cost of `text` if an unknown fault replaced its non-ASCII characters at random.
    pub(crate) fn score_as_noise(&self, text: &str) -> i32 {
        let noise_cost: i32 = text.chars().filter(|character| !character.is_ascii()).map(get_noise_cost).sum();
        let without_noise = self.score_chars(text.chars().filter(char::is_ascii));
        if !text.bytes().any(|byte| byte.is_ascii_alphabetic()) {
            let word_count = text.split_ascii_whitespace().count() as i32;
            return noise_cost + without_noise + word_count * WORD_END_COST;
        }
        // Most letters that get garbled are vowels, without which the rest of the word is expensive.
        let mut previous = ' ';
        let with_vowels = text.chars().filter_map(|character| match std::mem::replace(&mut previous, character) {
            _ if character.is_ascii() => Some(character),
            before => before.is_ascii().then_some('e'),
        });
        noise_cost + without_noise.min(self.score_chars(with_vowels))
    }

    /// Returns by how much random noise explains `text` better than language does. Clean text scores below zero.
    pub(crate) fn score_anomaly(&self, text: &str) -> i32 {
        self.score_text(text) - self.score_as_noise(text)
    }

    /// Returns the prior cost of text of this page being stored in `charset`.
    pub(crate) fn get_charset_prior(&self, charset: Charset) -> i32 {
        self.penalties.min_cost_in(charset) - self.penalties.least()
    }

    /// The main language other than English, if there is one.
    pub(crate) fn language(&self) -> Option<Language> {
        self.language
    }

    /// Returns true if the page has substantial English text and no other language.
    pub(crate) fn is_english(&self) -> bool {
        self.is_english
    }

    /// Returns true if `letter` is in the alphabet of the page's main language.
    pub(crate) fn has_letter(&self, letter: char) -> bool {
        self.language.is_some_and(|language| find_languages(letter) >> language.index() & 1 == 1)
    }
}

/// Returns a bit for each language whose alphabet has `letter`, or no bits if it is not a letter.
pub(crate) fn find_languages(letter: char) -> u64 {
    let step = CharClassState::default().classify_next_char(letter);
    if step.role >= role::UNMODELLED { get_language_mask(step.role, step.symbol) } else { 0 }
}

/// Returns true if `languages`, a result of [`find_languages`], includes one that is common on the web.
pub(crate) fn has_common_language(languages: u64) -> bool {
    const MAX_RARITY: i16 = 5;
    LANGUAGES.iter().enumerate().any(|(index, language)| language.1 <= MAX_RARITY && languages >> index & 1 == 1)
}

fn get_noise_cost(character: char) -> i32 {
    match character {
        char::REPLACEMENT_CHARACTER => GAP_COST,
        // The blocks that single-byte charsets draw on, and the half-width katakana of Shift_JIS.
        ..'\u{180}' | 'ƒ' | '\u{2c6}'..'\u{460}' | '\u{5b0}'..'\u{653}' | '\u{e00}'..'\u{e5c}' => NARROW_NOISE_COST,
        '\u{2010}'..'\u{2123}' | '\u{2500}'..'\u{25a1}' | '\u{ff61}'..'\u{ffa0}' => NARROW_NOISE_COST,
        _ => WIDE_NOISE_COST,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn garbled_words_are_anomalous_and_clean_words_are_not() {
        let context = LanguageContext::default();
        for word in ["café", "příliš", "библиотека", "図書館", "señor", "საქართველო"]
        {
            assert!(context.score_anomaly(word) < 0, "{word}");
        }
        for word in ["cafÃ©", "Íîâîñòè", "m+¬diath+¿que", "鏄庡ぉ"] {
            assert!(context.score_anomaly(word) > 10 * BIT, "{word}");
        }
    }

    #[test]
    fn the_page_language_favours_its_own_charsets() {
        let polish = LanguageContext::new("czytelnia jest czynna od rana do wieczora przez wszystkie dni", None);
        let declared = LanguageContext::new("", Some("tr"));
        assert!(polish.has_letter('ę') && !polish.has_letter('ê'));
        assert!(polish.get_charset_prior(Charset::Windows1250) < polish.get_charset_prior(Charset::Windows1254));
        assert!(declared.get_charset_prior(Charset::Windows1254) < declared.get_charset_prior(Charset::Windows1250));
    }
}
