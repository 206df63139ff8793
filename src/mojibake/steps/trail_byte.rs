//! In Shift_JIS, Big5 and GBK, some characters end in the byte of `\`, which byte-wise quoting doubles or strips.

use std::ops::Range;

use super::inversion::ChainInversion;
use super::{Step, StepFamily};
use crate::charset::Charset;
use crate::charset::model::{self, BIT};

/// The score at which a page counts as damaged.
pub(crate) const MIN_TRAIL_BYTE_SCORE: u32 = 4;

/// Bytes after a lead byte that are compared with and without the trail byte.
const WINDOW_BYTES: usize = 12;

/// Characters before a lead byte that give the language model its context.
const CONTEXT_CHARACTERS: usize = 3;

/// The cost by which a window must become more plausible with the trail byte restored.
const MIN_GAIN: i32 = 20 * BIT;

/// Returns `text` as it reads after each byte 5C of its form in `charset` was replaced by `count` of them.
pub(super) fn repeat_backslashes(text: &str, charset: Charset, count: usize) -> String {
    let bytes = charset.encode_lossy(text).into_iter();
    let bytes: Vec<_> =
        bytes.flat_map(|byte| std::iter::repeat_n(byte, if byte == b'\\' { count } else { 1 })).collect();
    charset.decode(&bytes).into_owned()
}

/// Returns the charsets in which the last byte of `character` is that of `\`.
pub(crate) fn find_backslash_trail_charsets(character: char) -> impl Iterator<Item = Charset> {
    [Charset::ShiftJis, Charset::Big5, Charset::Gbk]
        .into_iter()
        .filter(move |&charset| has_backslash_trail(character, charset))
}

fn has_backslash_trail(character: char, charset: Charset) -> bool {
    let mut bytes = Vec::new();
    !character.is_ascii() && charset.encode_into(character, &mut bytes) && matches!(bytes[..], [_, b'\\'])
}

/// Finds the backslashes in `run` that repeat a trail byte, as in `表\示`.
///
/// Every affected character of the run must have them, and no other non-ASCII character may, as it does in a path.
pub(crate) fn remove_doubled_trail_bytes(run: &str) -> Option<ChainInversion> {
    let first = run
        .match_indices('\\')
        .find_map(|(offset, _)| run[..offset].chars().next_back().filter(|it| !it.is_ascii()))?;
    find_backslash_trail_charsets(first).find_map(|charset| {
        let mut inversion =
            ChainInversion { chain: [Step::TrailByteDoubled { charset }].into(), ..ChainInversion::default() };
        let mut removed_count = 0;
        for (start, character) in run.char_indices().filter(|(_, character)| !character.is_ascii()) {
            let rest = &run[start + character.len_utf8()..];
            let following = rest.trim_start_matches('\\');
            let backslash_count = rest.len() - following.len();
            if has_backslash_trail(character, charset) != (backslash_count > 0) {
                return None;
            }
            if backslash_count > 0 {
                let range = start..run.len() - following.len();
                // `\n` and `\cite` are commands, and the last character of a directory name precedes a separator.
                let score = if following.starts_with(|next: char| !next.is_ascii()) {
                    4
                } else {
                    u32::from(following.is_empty()) * 2
                };
                inversion.scored_words.extend((score > 0).then(|| (range.clone(), score)));
                inversion.occurrences.push((range, Some(character.into())));
                removed_count += backslash_count;
            }
        }
        if run.matches('\\').count() > removed_count {
            let is_path = run.contains(r":\") || run.trim_start().starts_with('\\');
            if is_path {
                return None;
            }
            inversion.discard_original_texts();
        }
        Some(inversion.clear_chain_if_disabled(StepFamily::ByteEdit))
    })
}

/// Returns the byte ranges of `bytes` where a lead byte of `charset` lost the trail byte 5C and took the next byte.
///
/// The result is a guess for each range, so only the damage is reported and no original text.
pub(crate) fn find_stripped_trail_bytes(bytes: &[u8], charset: Charset) -> Vec<Range<usize>> {
    let is_lead = |byte: u8| match charset {
        Charset::ShiftJis => matches!(byte, 0x81..=0x9f | 0xe0..=0xfc),
        _ => byte > 0x80,
    };
    // Text after a stripped byte is out of step, so the window is cut at a character of either reading.
    let score = |parts: &[&[u8]], is_cut: bool| {
        let bytes = parts.concat();
        let text = charset.decode(&bytes);
        let text = if is_cut { text.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&text) } else { &text };
        model::cost(text)
    };
    let (mut ranges, mut offset, mut context) = (Vec::new(), 0, Vec::<Vec<u8>>::new());
    while let Some(&byte) = bytes.get(offset) {
        let mut character = bytes[offset..bytes.len().min(offset + 1 + usize::from(is_lead(byte)))].to_vec();
        let mut length = character.len();
        if is_lead(byte) {
            let (before, end) = (context.concat(), bytes.len().min(offset + 1 + WINDOW_BYTES));
            let (after, is_cut) = (&bytes[offset + 1..end], end < bytes.len());
            let restored = score(&[&before, &[byte, b'\\'], after], is_cut);
            // The byte may also have been lost from one of the next characters.
            let is_best = || {
                (offset + 2..end).filter(|&next| is_lead(bytes[next])).all(|next| {
                    restored <= score(&[&before, &bytes[offset..=next], br"\", &bytes[next + 1..end]], is_cut)
                })
            };
            if restored + MIN_GAIN <= score(&[&before, &[byte], after], is_cut) && is_best() {
                ranges.push(offset..offset + length);
                (character, length) = (vec![byte, b'\\'], 1);
            }
        }
        context.push(character);
        if context.len() > CONTEXT_CHARACTERS {
            context.remove(0);
        }
        offset += length;
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [(&str, Charset); 2] = [
        ("新しいソフトの機能を画面に表示して、十分に確認してください。", Charset::ShiftJis),
        ("這個功能需要管理員的許可才能成功使用。", Charset::Big5),
    ];

    #[test]
    fn removes_doubled_trail_bytes() {
        for (original, charset) in TEXTS {
            let run = repeat_backslashes(original, charset, 2);
            assert_eq!(remove_doubled_trail_bytes(&run).unwrap().restore_run(&run).as_deref(), Some(original));
        }
    }

    #[test]
    fn a_path_has_no_doubled_trail_bytes() {
        assert!(
            [r"C:\予定表\資料", r"予定表\資料\写真", r"表\示と可能性"]
                .into_iter()
                .all(|run| remove_doubled_trail_bytes(run).is_none())
        );
    }

    #[test]
    fn finds_stripped_trail_bytes_only_in_damaged_text() {
        for (original, charset) in TEXTS {
            let bytes = charset.encode(original).unwrap();
            assert!(find_stripped_trail_bytes(&bytes, charset).is_empty());
            let stripped: Vec<_> = bytes.into_iter().filter(|&byte| byte != b'\\').collect();
            assert!(!find_stripped_trail_bytes(&stripped, charset).is_empty());
        }
    }
}
