//! Word boundaries and character classes of an excerpt.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::steps::code_pages::is_east_asian;
use crate::charset::{Charset, count_non_ascii_chars, decode_char_at};
use crate::simd::{BytePredicate, MatchPositions, SimdBlock, count_matches_with_simd};

/// The maximum number of bytes by which a range is expanded on each side.
const MAX_EXPANSION: usize = 20;

/// Returns true for white space, and for the delimiters of tags, attributes and references.
pub(crate) fn is_word_separator(character: char) -> bool {
    const SEPARATORS: u64 = ((1 << 33) - 1) | 1 << b'<' | 1 << b'>' | 1 << b'"' | 1 << b'=' | 1 << b'&' | 1 << b';';
    SEPARATORS.unbounded_shr(character.into()) & 1 == 1
}

/// Expands `range` to the separators around it. CJK has no spaces, so one of its characters ends the expansion.
pub(super) fn expand_to_word(text: &str, range: &Range<usize>) -> Range<usize> {
    let mut word = find_word_start(text, range.start)..find_word_end(text, range.end);
    // Compatibility normalisation turns a spacing accent into a space and a combining mark.
    let is_detached_accent = |space: usize| {
        matches!(text.as_bytes().get(space..), Some([b' ', 0xcc | 0xcd, ..]))
            && text[space + 1..].starts_with(is_combining_accent)
    };
    if is_detached_accent(word.start.wrapping_sub(1)) {
        word.start = find_word_start(text, word.start - 1);
    }
    if is_detached_accent(word.end) {
        word.end = find_word_end(text, word.end + 1);
    }
    word
}

/// Characters of one or two bytes are not decoded: none of them is East Asian.
#[inline]
fn find_word_start(text: &str, offset: usize) -> usize {
    let mut start = offset;
    while offset - start < MAX_EXPANSION {
        match text.as_bytes()[..start] {
            [] => break,
            [.., byte @ 0..0x80] if is_word_separator(byte.into()) => break,
            [.., 0..0x80] => start -= 1,
            [.., 0xc0..=0xff, _] => start -= 2,
            _ => {
                start = text.floor_char_boundary(start - 1);
                if is_east_asian(decode_char_at(text, start).0) {
                    break;
                }
            }
        }
    }
    start
}

#[inline]
fn find_word_end(text: &str, offset: usize) -> usize {
    let mut end = offset;
    while end - offset < MAX_EXPANSION {
        match text.as_bytes().get(end) {
            None => break,
            Some(&byte @ ..0x80) if is_word_separator(byte.into()) => break,
            Some(..0x80) => end += 1,
            Some(..0xe0) => end += 2,
            Some(_) => {
                let character;
                (character, end) = decode_char_at(text, end);
                if is_east_asian(character) {
                    break;
                }
            }
        }
    }
    end
}

pub(super) fn is_combining_accent(character: char) -> bool {
    ('\u{300}'..'\u{370}').contains(&character)
}

/// Returns true for a C1 control, which no text contains on purpose.
pub(super) fn is_c1_control(character: char) -> bool {
    ('\u{80}'..'\u{a0}').contains(&character)
}

/// Lists the C1 controls of `text` with their offsets.
pub(crate) fn find_c1_controls(text: &str) -> impl Iterator<Item = (usize, char)> {
    #[derive(Clone, Copy)]
    struct C1ControlPredicate;

    impl BytePredicate for C1ControlPredicate {
        #[inline(always)]
        fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
            (block.match_byte(0, 0xc2) & block.match_range(1, 0x80, 0x9f)).to_bitmask()
        }
    }

    MatchPositions::new(text.as_bytes(), C1ControlPredicate).map(|offset| (offset, text.as_bytes()[offset + 1].into()))
}

/// Maps a C1 control to the windows-1252 character with the same byte, and any other character to itself.
pub(super) fn map_c1_control(character: char) -> char {
    if is_c1_control(character) { Charset::Windows1252.character(character as u8) } else { character }
}

/// Counts the characters of `text` that are neither ASCII nor U+FFFD.
pub(super) fn count_non_ascii(text: &str) -> usize {
    /// Shorter text is faster to count without vectors.
    const MIN_VECTOR_LENGTH: usize = 32;
    if text.len() < MIN_VECTOR_LENGTH {
        let (character_count, gap_count) = count_non_ascii_and_replacements(text);
        return character_count - gap_count;
    }
    count_non_ascii_chars(text) - count_matches_with_simd(text.as_bytes(), [0xef, 0xbf, 0xbd])
}

/// Counts the non-ASCII characters of the short `text`, and the U+FFFD among them.
pub(super) fn count_non_ascii_and_replacements(text: &str) -> (usize, usize) {
    let bytes = text.as_bytes();
    let gaps = bytes.array_windows().filter(|&&window| window == [0xef, 0xbf, 0xbd]);
    (bytes.iter().filter(|&&byte| byte >= 0xc0).count(), gaps.count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_end_at_separators_ideographs_and_the_length_limit() {
        let expand = |text: &'static str| {
            let offset = text.find('§').unwrap();
            &text[expand_to_word(text, &(offset..offset + 2))]
        };
        assert_eq!(expand("<b>caé§’s😀&amp;"), "caé§’s😀");
        assert_eq!(expand("図書a§b図書"), "書a§b図");
        assert_eq!(expand("x A \u{301}§ \u{308}o y"), "A \u{301}§ \u{308}o");
        assert_eq!(expand("ééééééééééééa§ééééééééééé"), "ééééééééééa§éééééééééé");
    }
}
