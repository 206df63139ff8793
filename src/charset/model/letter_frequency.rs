//! A fast unigram test of a whole page: whether its letter frequencies match those of some language.

use super::character_classes::{CharClassState, role};
use super::ngrams::{CYRILLIC, LATIN, NgramTable, ROW_OFFSET, SMALL_SCRIPTS, UNITS_PER_BIT};
use crate::charset::iter_non_ascii_chars;

/// The maximum number of non-ASCII characters counted, which is enough to estimate frequencies.
const MAX_SAMPLE_CHARS: usize = 400;
/// The minimum number of non-ASCII characters for a retry without capitalised words, which may be foreign names.
const MIN_CHARS_WITHOUT_NAMES: usize = 16;
/// The number of characters sampled for letter case. KOI8 and windows-1251 have their case ranges swapped.
const CASE_SAMPLE_CHARS: usize = 64;
/// Fewer capitals than this may be an abbreviation.
const MIN_UPPERCASE_COUNT: usize = 8;

/// The permitted excess surprisal of a script's letters, in quarter bits.
struct SurprisalTolerance {
    per_letter: i32,
    base: i32,
}

/// A letter outside the language's alphabet costs 20 bits, so this allows two foreign names plus one letter in forty.
const LATIN_TOLERANCE: SurprisalTolerance = SurprisalTolerance { per_letter: 2, base: 44 * UNITS_PER_BIT as i32 };
/// Letters misdecoded from another alphabet cost about one bit more each.
const ALPHABET_TOLERANCE: SurprisalTolerance = SurprisalTolerance { per_letter: 2, base: 12 * UNITS_PER_BIT as i32 };
/// The topic of a page affects the frequencies of CJK characters much more than those of letters.
const CJK_TOLERANCE: SurprisalTolerance = SurprisalTolerance { per_letter: 5, base: 24 * UNITS_PER_BIT as i32 };

/// Returns true if, in each script, the non-ASCII letters of `text` have the frequencies of some language.
///
/// This is much faster than [`is_fluent`](super::is_fluent) and more tolerant of names, but detects only misdecoding
/// that changes many letters into other letters. [`is_ordinary`](super::is_ordinary) checks symbols.
pub fn is_unremarkable(text: &str) -> bool {
    let collect_lowercase_chars = || {
        let words = text.split([' ', '\n']).filter(|word| !word.is_ascii() && !word.contains(char::is_uppercase));
        words.flat_map(str::chars).filter(|character| !character.is_ascii()).take(MAX_SAMPLE_CHARS).collect::<Vec<_>>()
    };
    has_typical_frequencies(|| iter_non_ascii_chars(text).map(|(_, character)| character)) || {
        let rest = collect_lowercase_chars();
        rest.len() >= MIN_CHARS_WITHOUT_NAMES && has_typical_frequencies(|| rest.iter().copied())
    }
}

fn has_typical_frequencies<Characters: Iterator<Item = char>>(iter_chars: impl Fn() -> Characters) -> bool {
    let (mut latin, mut cyrillic) = (LetterFrequencies::new(&LATIN), LetterFrequencies::new(&CYRILLIC));
    let mut narrow = SMALL_SCRIPTS.each_ref().map(LetterFrequencies::new);
    for character in iter_chars().take(MAX_SAMPLE_CHARS) {
        let step = CharClassState::default().classify_next_char(character);
        match step.role {
            role::LATIN => latin.add_letter(step.symbol),
            role::CYRILLIC => cyrillic.add_letter(step.symbol),
            role::GREEK.. => narrow[usize::from(step.role - role::GREEK)].add_letter(step.symbol),
            _ => {}
        }
    }
    let is_mostly_uppercase = || {
        let (uppercase_count, total_count) =
            iter_chars().take(CASE_SAMPLE_CHARS).fold((0, 0), |(uppercase_count, total_count), c| {
                (uppercase_count + usize::from(c.is_uppercase()), total_count + 1)
            });
        uppercase_count >= MIN_UPPERCASE_COUNT && 2 * uppercase_count > total_count
    };
    latin.has_typical_surprisal()
        && cyrillic.has_typical_surprisal()
        && narrow.iter().all(LetterFrequencies::has_typical_surprisal)
        && !(cyrillic.letter_count > 0 && is_mostly_uppercase())
}

/// The letter count of one script, and the total surprisal in each of its languages.
struct LetterFrequencies<const LANES: usize> {
    ngrams: &'static NgramTable<LANES>,
    letter_count: i32,
    /// Saturates at `u16::MAX`, which is far above any tolerance for `MAX_SAMPLE_CHARS` letters.
    surprisal: [u16; LANES],
}

impl<const LANES: usize> LetterFrequencies<LANES> {
    fn new(ngrams: &'static NgramTable<LANES>) -> Self {
        Self { ngrams, letter_count: 0, surprisal: [0; LANES] }
    }

    #[inline(always)]
    fn add_letter(&mut self, symbol: u16) {
        self.letter_count += 1;
        for (sum, &surprisal) in self.surprisal.iter_mut().zip(&self.ngrams.surprisals[usize::from(symbol)]) {
            *sum = sum.saturating_add(surprisal.into());
        }
    }

    fn has_typical_surprisal(&self) -> bool {
        let tolerance = match self.ngrams.role {
            role::LATIN => LATIN_TOLERANCE,
            role::CJK => CJK_TOLERANCE,
            _ => ALPHABET_TOLERANCE,
        };
        let max_surprisal = self.letter_count * (i32::from(ROW_OFFSET) + tolerance.per_letter) + tolerance.base;
        self.letter_count == 0 || self.surprisal.iter().any(|&surprisal| i32::from(surprisal) <= max_surprisal)
    }
}
