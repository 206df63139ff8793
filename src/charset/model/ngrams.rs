//! Letter n-gram tables, one for each script. A row contains the cost of an n-gram in each language of the script.
//!
//! `tools/model/ngrams.py` writes the tables, with the cost of backing off to a shorter n-gram already in the rows.

use super::character_classes::role;
use super::language::{LANGUAGES, Language};

/// The number of table cost units in one bit.
pub(super) const UNITS_PER_BIT: i16 = 4;
/// Added to every cost in a row, because the back-off correction can make a cost negative.
pub(super) const ROW_OFFSET: i16 = 16 * UNITS_PER_BIT;
/// The symbol before and after each word.
pub(super) const BOUNDARY: u16 = 0;
const HASH_MULTIPLIER: u32 = 0x9e37_79b1;

/// The extra cost in bits of a word from another language, such as a name, in addition to that language's rarity.
const FOREIGN_WORD_BITS: i16 = 9;
/// The same for English: pages in any language contain English words, code and markup.
const ENGLISH_WORD_BITS: i16 = 2;

pub(super) static LATIN: NgramTable<40> = NgramTable::new(include_bytes!("tables/latin.bin"), role::LATIN, 0..40);
pub(super) static CYRILLIC: NgramTable<8> =
    NgramTable::new(include_bytes!("tables/cyrillic.bin"), role::CYRILLIC, 40..48);
/// The scripts with few languages, in the order of their roles.
pub(super) static SMALL_SCRIPTS: [NgramTable<4>; 5] = [
    NgramTable::new(include_bytes!("tables/greek.bin"), role::GREEK, 48..49),
    NgramTable::new(include_bytes!("tables/hebrew.bin"), role::HEBREW, 49..52),
    NgramTable::new(include_bytes!("tables/arabic.bin"), role::ARABIC, 52..56),
    NgramTable::new(include_bytes!("tables/thai.bin"), role::THAI, 56..57),
    NgramTable::new(include_bytes!("tables/cjk.bin"), role::CJK, 57..61),
];

/// Hashed trigrams over a full table of pairs; for CJK, hashed pairs over a table of single characters.
pub(super) struct NgramTable<const LANES: usize> {
    pub role: u8,
    /// The index of the language in the first lane. Lanes past the script's last language have the maximum cost.
    pub first_language: usize,
    /// For each lane, the extra cost of a word of its language in a text of another language.
    pub loanword_costs: [i16; LANES],
    /// For each symbol, a bit for each lane whose language has that letter.
    language_masks: &'static [[u8; 8]],
    /// For each symbol, its cost relative to the average non-ASCII letter of each lane's language.
    pub surprisals: &'static [[u8; LANES]],
    symbol_bits: u32,
    key_mask: u32,
    hash_shift: u32,
    /// The n-gram in each slot, whose row has the same number.
    keys: &'static [[u8; 4]],
    /// The back-off row for n-grams without a slot, indexed by `previous * stride + symbol`. Rows count from
    /// `keys.len()`.
    backoff: &'static [[u8; 2]],
    stride: usize,
    rows: &'static [[u8; LANES]],
}

impl<const LANES: usize> NgramTable<LANES> {
    const fn new(table: &'static [u8], role: u8, languages: std::ops::Range<usize>) -> Self {
        let (header, table) = table.split_at(12);
        let [slot_bits, symbol_count, backoff] = *header.as_chunks().0 else { panic!("the header has three fields") };
        let (slot_bits, symbol_count) = (u32::from_le_bytes(slot_bits), u32::from_le_bytes(symbol_count) as usize);
        let (language_masks, table) = table.split_at(8 * symbol_count);
        let (surprisals, table) = table.split_at(LANES * symbol_count);
        let (keys, table) = table.split_at(4 << slot_bits);
        let (backoff, rows) = table.split_at(2 * u32::from_le_bytes(backoff) as usize);
        let (symbol_bits, key_mask, stride) =
            if role == role::CJK { (16, u32::MAX, 0) } else { (8, 0xff_ffff, symbol_count) };

        let mut loanword_costs = [FOREIGN_WORD_BITS * UNITS_PER_BIT; LANES];
        let mut language = languages.start;
        while language < languages.end {
            let is_english = language == Language::ENGLISH.index();
            let bits = if is_english { ENGLISH_WORD_BITS } else { FOREIGN_WORD_BITS + LANGUAGES[language].1 };
            loanword_costs[language - languages.start] = bits * UNITS_PER_BIT;
            language += 1;
        }
        Self {
            role,
            first_language: languages.start,
            loanword_costs,
            language_masks: language_masks.as_chunks().0,
            surprisals: surprisals.as_chunks().0,
            symbol_bits,
            key_mask,
            hash_shift: u32::BITS - slot_bits,
            keys: keys.as_chunks().0,
            backoff: backoff.as_chunks().0,
            stride,
            rows: rows.as_chunks().0,
        }
    }

    /// Returns the costs of `symbol` after `history`, and appends it to `history`. A word starts with a history of 0.
    #[inline(always)]
    pub fn score_next_symbol(&self, history: &mut u32, symbol: u16) -> &'static [u8; LANES] {
        let backoff = self.backoff[(*history & 0xff) as usize * self.stride + usize::from(symbol)];
        let backoff = self.keys.len() + usize::from(u16::from_le_bytes(backoff));
        *history = (*history << self.symbol_bits | u32::from(symbol)) & self.key_mask;
        let slot = (history.wrapping_mul(HASH_MULTIPLIER) >> self.hash_shift) as usize;
        &self.rows[std::hint::select_unpredictable(u32::from_le_bytes(self.keys[slot]) == *history, slot, backoff)]
    }

    fn get_language_mask(&self, symbol: u16) -> u64 {
        u64::from_le_bytes(self.language_masks[usize::from(symbol)]) << self.first_language
    }
}

/// Returns the bit set of languages that have `symbol` in their alphabet, or among their common characters.
#[inline]
pub(super) fn get_language_mask(role: u8, symbol: u16) -> u64 {
    match role {
        role::LATIN => LATIN.get_language_mask(symbol),
        role::CYRILLIC => CYRILLIC.get_language_mask(symbol),
        role::GREEK.. => SMALL_SCRIPTS[usize::from(role - role::GREEK)].get_language_mask(symbol),
        _ => 1 << Language::OTHER.index(),
    }
}
