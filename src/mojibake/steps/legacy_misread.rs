//! The inverse of decoding one legacy charset as another. It proposes edits; the search decides which to keep.

use std::ops::Range;

use super::code_pages::CodePage;
use crate::charset::model::is_letter;
use crate::charset::{Charset, find_non_ascii_runs};
use crate::mojibake::correction::{EditAssumptions, EditList, GAP};

/// Text in `source` that was decoded as `code_page`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LegacyMisread {
    pub source: Charset,
    pub code_page: CodePage,
}

impl LegacyMisread {
    /// Returns one edit for each sequence of non-ASCII characters of `text` that this misreading can have produced.
    ///
    /// Sequences that both charsets decode alike get an edit that changes nothing.
    pub(in crate::mojibake) fn compute_inverse_edits(self, text: &str) -> EditList {
        let (mut edits, mut bytes) = (EditList::default(), Vec::new());
        for mut range in find_non_ascii_runs(text.as_bytes()) {
            bytes.clear();
            if !text[range.clone()].chars().all(|character| self.code_page.encode_character_into(character, &mut bytes))
            {
                continue;
            }
            if !self.source.is_single_byte() {
                self.add_trail_byte(text, &mut range, &mut bytes);
            }
            let original = self.source.decode(&bytes);
            if !original.contains(GAP) && !is_intentional_nbsp(text, &range, &original) {
                edits.push(range, &original, EditAssumptions::default());
            }
        }
        edits
    }

    /// Adds the ASCII character after `range` if it completes the last character of `bytes`.
    fn add_trail_byte(self, text: &str, range: &mut Range<usize>, bytes: &mut Vec<u8>) {
        if let Some(&trail @ 0x40..0x7f) = text.as_bytes().get(range.end)
            && self.source.decode(bytes).ends_with(GAP)
        {
            bytes.push(trail);
            range.end += 1;
        }
    }
}

/// Returns true for no-break spaces whose `original` is something else, and no part of a word. Any page has such spaces.
fn is_intentional_nbsp(text: &str, range: &Range<usize>, original: &str) -> bool {
    let neighbours = [range.start.wrapping_sub(1), range.end].map(|offset| text.as_bytes().get(offset));
    let is_in_word = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b' ' && original.starts_with(is_letter);
    text[range.clone()].chars().all(|character| character == '\u{a0}')
        && original != &text[range.clone()]
        && !neighbours.into_iter().flatten().any(is_in_word)
}
