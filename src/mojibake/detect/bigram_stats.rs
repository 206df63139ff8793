//! The one pass over clean text: it finds adjacent characters that are unlikely in every language.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::shape::SPACING_ACCENTS;
use crate::charset::model::BigramClass;
use crate::charset::{count_non_ascii_chars, decode_char_at};
use crate::mojibake::correction::GAP;
use crate::mojibake::steps::code_pages::{is_east_asian, is_private_use_character};
use crate::simd::{BytePredicate, MatchPositions, SimdBlock};

/// Clean text has at least this many non-ASCII characters for each unlikely bigram.
const MIN_CHARACTERS_PER_UNLIKELY: usize = 25;

/// In a text of more bytes than this, plain letters are not paired with each other or with the gaps between words.
/// UTF-8 never turns into those alone, and what a legacy charset does to so much text shows in its letter counts.
const MIN_LONG_TEXT_LENGTH: usize = 2048;

/// The small letters of Greek, Cyrillic, Hebrew and Arabic: a lead byte, and the first and last byte after it.
const PLAIN_LETTERS: [[u8; 3]; 7] = [
    [0xce, 0xac, 0xbf],
    [0xcf, 0x80, 0x8e],
    [0xd0, 0xb0, 0xbf],
    [0xd1, 0x80, 0x8f],
    [0xd7, 0x90, 0xaa],
    [0xd8, 0xa1, 0xba],
    [0xd9, 0x81, 0x8a],
];

const PLAIN_LEADS: RangeInclusive<u8> = 0xce..=0xd9;

/// White space and the commonest punctuation lie up to this byte.
const MAX_SEPARATOR: u8 = b'.';

pub(crate) struct BigramStats {
    /// The offset of the first non-ASCII member of each unlikely bigram.
    pub unlikely: Vec<usize>,
    /// The number of characters that are neither ASCII nor U+FFFD.
    pub non_ascii_count: usize,
    /// The number of U+FFFD.
    pub gap_count: usize,
}

impl BigramStats {
    pub(crate) fn new(text: &str) -> Self {
        let (bytes, is_long) = (text.as_bytes(), text.len() > MIN_LONG_TEXT_LENGTH);
        let get_byte = |offset: usize| bytes.get(offset).copied().unwrap_or(b' ');
        let is_plain = |offset: usize| is_long && is_plain_letter(&bytes[offset..]);
        // The bytes that end a sequence: ASCII, and the leads that the predicate handles.
        let ends_sequence = |byte: u8| byte.is_ascii() || is_long && PLAIN_LEADS.contains(&byte);
        let (mut unlikely, mut gap_count, mut marks) =
            (Vec::new(), 0, MatchPositions::new(bytes, BigramStartPredicate { is_long }));
        while let Some(start) = marks.peek() {
            let (mut offset, before) = (start, get_byte(start.wrapping_sub(1)));
            let (mut character, mut end) = decode_char_at(text, offset);
            let mut last = BigramClass::from_char(character);
            if !before.is_ascii() {
                let first = text.floor_char_boundary(offset - 1);
                if !(BigramClass::from_char(decode_char_at(text, first).0).is_common_bigram_with(last)
                    || is_plain(offset) && is_plain(first))
                {
                    unlikely.push(first);
                }
            } else if !BigramClass::from_char(before.into()).is_common_bigram_with(last) {
                if is_icon_font_character(before, character, get_byte(end)) {
                    marks.skip_to(end);
                    continue;
                }
                unlikely.extend((before > MAX_SEPARATOR || !is_plain(offset)).then_some(offset));
            }
            while !ends_sequence(get_byte(end)) {
                gap_count += usize::from(character == GAP);
                let first = std::mem::replace(&mut offset, end);
                (character, end) = decode_char_at(text, offset);
                if !std::mem::replace(&mut last, BigramClass::from_char(character)).is_common_bigram_with(last) {
                    unlikely.push(first);
                }
            }
            gap_count += usize::from(character == GAP);
            marks.skip_to(end);
            let after @ ..0x80 = get_byte(end) else { continue };
            let has_unlikely_end = match character {
                // `à` with its A0 made plain is a word in Vietnamese.
                'Ã' | 'Â' if after == b' ' => true,
                // The same in decomposed form, and `â\u{a0}`, which is `Â\u{a0}` in lower case.
                '\u{302}' | '\u{303}' if after == b' ' && before == b'A' => true,
                '\u{a0}' if text[..offset].ends_with(['â', 'ã', '\u{302}', '\u{303}']) => true,
                _ if before == b'A' && end - start > 2 && bytes[start] == 0xcc && bytes[start + 2] != 0xcc => true,
                '¿' if text[..offset].ends_with("ï»") => true,
                // Best-fit mapping turns most lead bytes of IBM437 into `+`.
                '¡'..='ÿ' if before == b'+' && offset == start => true,
                // No alphabet has a word of only such letters, but a shifted alphabet does.
                '\u{180}'..'\u{2b0}' if end - start >= 8 && !before.is_ascii_alphabetic() => true,
                _ if SPACING_ACCENTS.contains(&character) && after.is_ascii_alphabetic() => {
                    character != '´' || b"aeiouycnsz".contains(&after)
                }
                // What is left of a quote or dash whose other two bytes were dropped as controls.
                'â' => is_quote_position(before, &bytes[end..]),
                // An accented letter read as one Han or Hangul character sits inside its Latin word.
                _ if is_east_asian(character)
                    && offset == start
                    && before.is_ascii_alphabetic()
                    && after.is_ascii_lowercase() =>
                {
                    true
                }
                _ => {
                    !last.is_common_bigram_with(BigramClass::from_char(after.into()))
                        && (after > MAX_SEPARATOR || !is_plain(offset))
                }
            };
            if has_unlikely_end {
                unlikely.push(offset);
            }
        }
        Self { unlikely, non_ascii_count: count_non_ascii_chars(text) - gap_count, gap_count }
    }

    /// Returns true if unlikely bigrams are as rare as in clean text.
    pub(crate) fn has_mostly_common_bigrams(&self) -> bool {
        self.unlikely.len() * MIN_CHARACTERS_PER_UNLIKELY <= self.non_ascii_count
    }
}

/// Matches the start of each character whose neighbours must be checked, and of a few more at the start of a block.
#[derive(Clone, Copy)]
struct BigramStartPredicate {
    is_long: bool,
}

impl BytePredicate for BigramStartPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let starts = block.match_range(0, 0xc0, 0xff);
        if !self.is_long || block.match_range(0, *PLAIN_LEADS.start(), *PLAIN_LEADS.end()).all_false() {
            return starts.to_bitmask();
        }
        let mut plain = starts & !starts;
        for [lead, first, last] in PLAIN_LETTERS {
            plain |= block.match_byte(0, lead) & block.match_range(1, first, last);
        }
        let starts_well = plain.to_bitmask() << 2 | block.match_range(0, 0, MAX_SEPARATOR).to_bitmask() << 1;
        let ends_well = plain & !block.match_range(2, MAX_SEPARATOR + 1, 0x7f);
        (starts & !ends_well).to_bitmask() | ends_well.to_bitmask() & !starts_well
    }
}

fn is_plain_letter(bytes: &[u8]) -> bool {
    PLAIN_LETTERS.iter().any(|&[lead, first, last]| bytes[0] == lead && (first..=last).contains(&bytes[1]))
}

/// Returns true if a quote or apostrophe is likelier than a letter between `before` and `after`.
fn is_quote_position(before: u8, after: &[u8]) -> bool {
    let letter_count = after.iter().take(3).take_while(|byte| byte.is_ascii_lowercase()).count();
    match before.is_ascii_alphanumeric() {
        true => matches!(&after[..letter_count], b"" | b"s" | b"t" | b"m" | b"d" | b"re" | b"ve" | b"ll"),
        false => after.first().is_some_and(u8::is_ascii_uppercase),
    }
}

/// Icon fonts use private characters, each by itself.
fn is_icon_font_character(before: u8, character: char, after: u8) -> bool {
    let is_apart = |byte: u8| byte.is_ascii() && !byte.is_ascii_alphabetic();
    is_private_use_character(character) && is_apart(before) && is_apart(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_boundaries_do_not_change_the_result() {
        let alphabet: Vec<char> = "ааъьщЯЪё  ,?aβש語Ã©\u{a0}\u{fffd}".chars().collect();
        let mut random = fastrand::Rng::with_seed(3);
        let text: String = (0..MIN_LONG_TEXT_LENGTH).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let unlikely = |padding: usize| {
            let padded = " ".repeat(padding) + &text;
            BigramStats::new(&padded).unlikely.iter().map(|offset| offset - padding).collect::<Vec<_>>()
        };
        assert!(unlikely(0).len() > 100 && (1..64).all(|padding| unlikely(padding) == unlikely(0)));
    }
}
