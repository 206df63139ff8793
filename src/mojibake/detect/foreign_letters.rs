//! Finds words whose letters are common in some language, but not in that of the page: `Wiêcej` in Polish.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::DetectionState;
use super::shape::has_substituted_apostrophe;
use crate::charset::model::{self, BIT, find_languages, has_common_language, is_letter};
use crate::charset::{decode_char_at, iter_non_ascii_chars};
use crate::mojibake::words::expand_to_word;
use crate::simd::{BytePredicate, MatchPositions, NonAsciiSet, SimdBlock};

/// With at most this many non-ASCII characters, their frequencies say nothing, and each is a candidate.
const MAX_SPARSE_COUNT: usize = 12;

/// With this many accented letters that all belong to one common language, none is foreign.
const MIN_CONSISTENT_COUNT: usize = 24;

/// The maximum number of foreign letters whose words are listed.
const MAX_CANDIDATE_COUNT: usize = 256;

/// The other Latin code pages agree with windows-1252 on these. They do on `í` too, but it is `’` in Mac Roman.
const SHARED_CHARACTERS: &str = "äöüßéçáóúâîôëÄÖÜÉÇÁÍÓÚÂÎÔË©®°·«»§£×\u{ad}";

/// Matches the lead bytes of U+0080 to U+017F.
#[derive(Clone, Copy)]
struct LatinLeadPredicate;

impl BytePredicate for LatinLeadPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        (block.match_range(0, 0xc2, 0xc5) & !(block.match_byte(0, 0xc2) & block.match_byte(1, 0xa0))).to_bitmask()
    }
}

/// Matches the [`LatinLeadPredicate`], except those of the [`SHARED_CHARACTERS`].
#[derive(Clone, Copy)]
struct ForeignLeadPredicate;

impl BytePredicate for ForeignLeadPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        const AFTER_C2: NonAsciiSet = NonAsciiSet::from_trail_bytes(SHARED_CHARACTERS, 0xc2);
        const AFTER_C3: NonAsciiSet = NonAsciiSet::from_trail_bytes(SHARED_CHARACTERS, 0xc3);
        let is_shared = block.mask_byte(0, 0xc2) & AFTER_C2.mask_members(block, 1)
            | block.mask_byte(0, 0xc3) & AFTER_C3.mask_members(block, 1);
        LatinLeadPredicate.match_mask(block) & !is_shared
    }
}

impl DetectionState<'_> {
    /// Returns true if the text has too few non-ASCII characters for their frequencies to say anything.
    pub(in crate::mojibake) fn has_sparse_non_ascii(&self) -> bool {
        self.stats.non_ascii_count <= MAX_SPARSE_COUNT
    }

    /// Returns the words with a character that the language of the page does not account for, in order.
    pub(super) fn find_foreign_words(&self) -> Vec<Range<usize>> {
        let text = self.text;
        let mut candidates: Vec<(usize, char)> = Vec::new();
        if self.has_sparse_non_ascii() {
            candidates.extend(iter_non_ascii_chars(text).filter(|&(offset, character)| {
                is_candidate_in_sparse_text(text, offset, character)
                    && !self.get_language_context().has_letter(character)
            }));
        } else if MatchPositions::new(text.as_bytes(), ForeignLeadPredicate).next().is_some() {
            let list_latin = || {
                MatchPositions::new(text.as_bytes(), LatinLeadPredicate)
                    .map(|offset| (offset, decode_char_at(text, offset).0))
            };
            let mut counts = [0; 256];
            list_latin().for_each(|(_, character)| counts[character as usize - 0x80] += 1);
            let distinct = || ('\u{80}'..'\u{180}').zip(counts).filter(|&(_, count)| count > 0);
            let letters = distinct()
                .map(|(character, count)| (find_languages(character), count))
                .filter(|&(owners, _)| owners != 0);
            let (languages, letter_count) =
                letters.fold((u64::MAX, 0), |(all, sum), (owners, count)| (all & owners, sum + count));
            let is_consistent = letter_count >= MIN_CONSISTENT_COUNT && has_common_language(languages);
            let mut is_foreign = [false; 256];
            for (character, _) in distinct() {
                let is_native =
                    || is_letter(character) && (is_consistent || self.get_language_context().has_letter(character));
                is_foreign[character as usize - 0x80] = !SHARED_CHARACTERS.contains(character) && !is_native();
            }
            let is_candidate = |&(offset, character): &(usize, char)| {
                is_foreign[character as usize - 0x80]
                    && (is_adjacent_to_ascii_letter(text, offset, character)
                        || is_letter(character) && text[offset + 2..].starts_with(is_letter))
                    && (character != 'í'
                        || has_substituted_apostrophe(&text[expand_to_word(text, &(offset..offset + 2))]))
            };
            if is_foreign.contains(&true) {
                candidates.extend(list_latin().filter(is_candidate).take(MAX_CANDIDATE_COUNT));
            }
        }

        let to_word =
            |(offset, character): (usize, char)| expand_to_word(text, &(offset..offset + character.len_utf8()));
        let mut words: Vec<_> = candidates.into_iter().map(to_word).collect();
        words.dedup_by(|next, previous| next.start < previous.end);
        words
    }

    /// Finds the only non-ASCII letter of an English page if it separates phrases and is a word in no language.
    ///
    /// Bullets and dashes of one charset or symbol font are letters in another.
    pub(super) fn find_letter_used_as_bullet(&self) -> Option<Range<usize>> {
        const MAX_COUNT: usize = 64;
        const MIN_WORD_COST: i32 = 18 * BIT;
        let text = if self.stats.non_ascii_count <= MAX_COUNT { self.text } else { "" };
        let letters = || iter_non_ascii_chars(text).filter(|&(_, character)| is_letter(character));
        let (first, letter) = letters()
            .next()
            .filter(|&(_, letter)| matches!(letter, 'À'..='ÿ' | 'Ђ'..='џ') && !"ÅØÆøæß".contains(letter))?;
        let get_next_word =
            |offset: usize| text[offset + letter.len_utf8()..].trim_start_matches([' ', '\u{a0}']).as_bytes();
        let is_separator = |(offset, character): (usize, char)| {
            character == letter
                && !is_adjacent_to_ascii_letter(text, offset, letter)
                && !get_next_word(offset).first().is_some_and(u8::is_ascii_lowercase)
        };
        let is_bullet = letters().all(is_separator)
            && letters().any(|(offset, _)| matches!(get_next_word(offset), [b'A'..=b'Z', b'a'..=b'z', ..]))
            && self.get_language_context().is_english()
            && model::cost(&letter.to_lowercase().to_string()) > MIN_WORD_COST;
        is_bullet.then(|| first..first + letter.len_utf8())
    }
}

fn is_adjacent_to_ascii_letter(text: &str, offset: usize, character: char) -> bool {
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
    is_letter(text.as_bytes()[..offset].last()) || is_letter(text.as_bytes().get(offset + character.len_utf8()))
}

/// Punctuation is a candidate only where it is unusual.
fn is_candidate_in_sparse_text(text: &str, offset: usize, character: char) -> bool {
    let after = &text.as_bytes()[offset + character.len_utf8()..];
    let follows_letter = text.as_bytes()[..offset].last().is_some_and(u8::is_ascii_alphabetic);
    match character {
        '’' if matches!(after, [b's' | b't' | b'd' | b'm', ..] | [b'r' | b'v', b'e', ..] | [b'l', b'l', ..]) => false,
        '’' | '–' | '—' | '“' | '”' | '„' | '…' | '•' | '™' => {
            follows_letter && after.first().is_some_and(u8::is_ascii_lowercase)
        }
        '‘' | '‚' => follows_letter,
        'ä' | 'ö' | 'ü' | 'ß' | 'é' | '\u{a0}' | '©' | '®' | '«' | '»' | '°' => false,
        _ => character < '\u{2c00}' && is_adjacent_to_ascii_letter(text, offset, character),
    }
}
