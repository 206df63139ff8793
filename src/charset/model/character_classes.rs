//! Character classes and class bigrams: the part of the model that is independent of letter n-grams.
//!
//! `tools/model/characters.py` and `pairs.py` write these tables.

const BLOCK_SIZE: usize = 128;
const CLASS_COUNT: usize = 64;
const CHARACTERS: (&[u8], &[u8]) = include_bytes!("tables/characters.bin").split_at(2 * 0x11_0000 / BLOCK_SIZE);
static BLOCK_NUMBERS: &[[u8; 2]] = CHARACTERS.0.as_chunks().0;
static ENTRIES: &[[u8; 4]] = CHARACTERS.1.as_chunks().0;
static TRANSITIONS: &[[u8; 4]] = include_bytes!("tables/transitions.bin").as_chunks().0;

const CLASSIFIED_CODE_POINT_COUNT: usize = 0x2_0000;
const BIGRAM_CLASS_COUNT: usize = 1024;
static BIGRAM_TABLE: &[u8; 2 * CLASSIFIED_CODE_POINT_COUNT + BIGRAM_CLASS_COUNT * BIGRAM_CLASS_COUNT / 8] =
    include_bytes!("tables/pairs.bin");

/// Returns true if the bigram is common in some language. Nearly every garbled word contains one that is not.
#[inline]
pub fn is_ordinary(previous: char, next: char) -> bool {
    BigramClass::from_char(previous).is_common_bigram_with(BigramClass::from_char(next))
}

/// Returns true if `character` is a letter of any script. Many times faster than [`char::is_alphabetic`].
#[inline]
pub fn is_letter(character: char) -> bool {
    CharClassState::default().classify_next_char(character).role >= role::UNMODELLED
}

/// Returns true if Unicode assigns nothing to `character`.
pub(crate) fn is_unassigned(character: char) -> bool {
    // The full table is a linear search, so it comes last.
    character >= '\u{378}'
        && !is_letter(character)
        && !matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..)
        && !unicode_normalization::char::is_public_assigned(character)
}

/// Returns true if `text` has adjacent letters of two scripts. CJK and Thai have no spaces, so they may adjoin Latin.
pub(crate) fn has_script_mixture(text: &str) -> bool {
    let roles = || text.chars().map(|character| CharClassState::default().classify_next_char(character).role);
    roles().zip(roles().skip(1)).any(|(first, second)| {
        let (low, high) = (first.min(second), first.max(second));
        low >= role::UNMODELLED && low != high && !(low == role::LATIN && high >= role::THAI)
    })
}

/// A class of characters that form the same common bigrams.
#[derive(Clone, Copy)]
pub(crate) struct BigramClass(usize);

impl BigramClass {
    #[inline]
    pub fn from_char(character: char) -> Self {
        Self(
            u16::from_le_bytes(BIGRAM_TABLE.as_chunks().0[(character as usize).min(CLASSIFIED_CODE_POINT_COUNT - 1)])
                .into(),
        )
    }

    #[inline]
    pub fn is_common_bigram_with(self, next: Self) -> bool {
        let bit = (self.0 * BIGRAM_CLASS_COUNT + next.0) % (BIGRAM_CLASS_COUNT * BIGRAM_CLASS_COUNT);
        BIGRAM_TABLE[2 * CLASSIFIED_CODE_POINT_COUNT + bit / 8] >> (bit % 8) & 1 == 1
    }
}

/// The role of a character in its context: a non-letter role, or the script of a letter.
pub(super) mod role {
    pub const BETWEEN_WORDS: u8 = 0;
    /// A vowel point, soft hyphen or similar character, which does not affect the n-grams of its word.
    pub const IGNORED: u8 = 1;
    pub const UNMODELLED: u8 = 2;
    pub const LATIN: u8 = 3;
    pub const CYRILLIC: u8 = 4;
    pub const GREEK: u8 = 5;
    pub const HEBREW: u8 = 6;
    pub const ARABIC: u8 = 7;
    pub const THAI: u8 = 8;
    pub const CJK: u8 = 9;
}

/// The classification of one character in its context.
#[derive(Clone, Copy)]
pub(super) struct CharStep {
    pub role: u8,
    /// The case-insensitive index of a letter in its script's n-gram table.
    pub symbol: u16,
    /// The cost in quarter bits, excluding n-grams: case, change of script, or the whole cost of a non-letter.
    pub cost: u16,
}

/// A state machine over character classes: case, script, space and punctuation. It starts as if after a space.
#[derive(Default)]
pub(super) struct CharClassState {
    state: u8,
    previous: char,
}

impl CharClassState {
    /// Returns true if the text so far is empty or ends in white space.
    pub fn is_after_space(&self) -> bool {
        self.previous <= ' '
    }

    #[inline(always)]
    pub fn classify_next_char(&mut self, character: char) -> CharStep {
        let code = character as usize;
        let block = usize::from(u16::from_le_bytes(BLOCK_NUMBERS[code / BLOCK_SIZE]));
        let [class, rarity, symbol @ ..] = ENTRIES[block * BLOCK_SIZE + code % BLOCK_SIZE];
        let [state, role, cost @ ..] = TRANSITIONS[usize::from(self.state) * CLASS_COUNT + usize::from(class)];
        // Separator lines repeat one symbol, so only its first occurrence pays the rarity cost.
        let rarity = if character == self.previous && role == role::BETWEEN_WORDS { 0 } else { rarity };
        *self = Self { state, previous: character };
        CharStep { role, symbol: u16::from_le_bytes(symbol), cost: u16::from_le_bytes(cost) + u16::from(rarity) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_unassigned_agrees_with_the_full_table() {
        for character in '\0'..'\u{e000}' {
            assert_eq!(is_unassigned(character), !unicode_normalization::char::is_public_assigned(character));
        }
    }
}
