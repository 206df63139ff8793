//! Normalizes text so that two versions are equal if they differ only by a harmless change. `docs/diff.md` lists these.

use std::iter::once;
use std::ops::Range;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// A character of normalized text, and the range that it came from.
#[derive(Clone)]
pub(crate) struct NormalizedToken {
    /// The character in NFKC, except that punctuation and spaces keep their form.
    pub character: char,
    /// Equal for characters that may replace each other.
    pub key: char,
    pub range: Range<usize>,
}

/// Calls `emit` with each token of `text[range]`.
pub(crate) fn normalize_text(text: &str, range: &Range<usize>, mut emit: impl FnMut(NormalizedToken)) {
    let mut previous = ' ';
    let mut characters = text[range.clone()].char_indices().map(|(offset, it)| (range.start + offset, it)).peekable();
    while let Some((start, first)) = characters.next() {
        let mut end = start + first.len_utf8();
        while let Some((offset, next)) = characters.next_if(|&(_, next)| continues_character(next)) {
            end = offset + next.len_utf8();
        }
        let mut push = |character: char| {
            let key = fold_character(character.to_lowercase().next().unwrap_or(character));
            // Joiners are part of the spelling in Arabic and Indic scripts.
            let is_spelling = matches!((previous, key), ('\u{600}'..='\u{dff}', '\u{200c}' | '\u{200d}'));
            if is_spelling || !is_format_character(key) {
                previous = key;
                let character = match key {
                    _ if first.is_ascii_whitespace() => ' ',
                    _ if key.is_alphabetic() || end > start + first.len_utf8() => character,
                    _ => first,
                };
                emit(NormalizedToken { character, key, range: start..end });
            }
        };
        let is_normalized = || first.is_ascii() || first == '´' || is_nfkc_quick(once(first)) == IsNormalized::Yes;
        if end == start + first.len_utf8() && is_normalized() {
            push(first);
        } else {
            text[start..end].nfkc().for_each(push);
        }
    }
}

/// Returns true if `character` can compose with the one before it: a mark, a trailing jamo or a half-width voicing mark.
fn continues_character(character: char) -> bool {
    character >= '\u{300}'
        && (is_combining_mark(character) || matches!(character, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}'))
}

/// Maps typographic variants, and digits, to one representative of their class.
fn fold_character(character: char) -> char {
    match character {
        '\'' | '`' | '´' | 'ʼ' | '«' | '»' | '‹' | '›' | '′' | '\u{2018}'..='\u{201f}' | '「'..='』' => '"',
        '\u{2010}'..='\u{2015}' | '−' => '-',
        '•' | '·' | '・' => '*',
        '。' => '.',
        '、' | '،' => ',',
        '؟' => '?',
        '؛' => ';',
        '⁄' => '/',
        '〜' => '~',
        '∥' => '‖',
        'ς' => 'σ',
        'ş' => 'ș',
        'ţ' => 'ț',
        _ if character.is_whitespace() => ' ',
        _ if character.is_numeric() => '0',
        _ => character,
    }
}

/// Returns true for invisible characters that only affect layout, and for icon-font code points.
pub(crate) fn is_format_character(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{e000}'..='\u{f8ff}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalize(text: &str) -> String {
        let mut normalized = String::new();
        normalize_text(text, &(0..text.len()), |token| normalized.push(token.key));
        normalized
    }

    #[test]
    fn harmless_variants_are_equal() {
        for (one, other) in [
            ("“Café” — l’ﬁn…", "\"cafe\u{301}\" - l'fin..."),
            ("ｶﾞｲﾄﾞ，한글", "ガイド,\u{1112}\u{1161}\u{11ab}글"),
            ("co\u{ad}op\u{a0}12", "COOP 34"),
            ("ΟΔΟΣ İz", "οδος iz"),
        ] {
            assert_eq!(normalize(one), normalize(other));
        }
    }

    #[test]
    fn marks_and_joiners_in_words_are_significant() {
        for (one, other) in [("ガ", "カ"), ("ό", "ο"), ("ปิด", "ปด"), ("می\u{200c}رود", "میرود")]
        {
            assert_ne!(normalize(one), normalize(other));
        }
    }
}
