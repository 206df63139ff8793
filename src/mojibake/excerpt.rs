//! The parts of a page that can contain mojibake: its non-ASCII characters, each with a little context.

use std::ops::Range;

use super::steps::escape::EscapeStartPredicate;
use crate::charset::iter_non_ascii_chars;
use crate::charset::model::is_letter;
use crate::markup::{CharacterReference, ReferenceSyntax};
use crate::simd::{MaskSource, MatchMasks, MatchPositions, MinBytePredicate, NonAsciiOrBytesPredicate};
use crate::text::OffsetMap;

/// The number of ASCII letters kept on each side, enough for most of a word.
const CONTEXT_LENGTH: usize = 8;

/// Characters closer than this share a line, so that the contexts of two lines never overlap.
const MAX_GAP_LENGTH: usize = 2 * (CONTEXT_LENGTH + 2);

/// Initial capacities that suit most excerpts.
const TYPICAL_LENGTH: usize = 16 << 10;
const TYPICAL_LINE_COUNT: usize = 16;

/// An excerpt of a text, one line for each group of non-ASCII characters, with their references expanded.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub text: String,
    /// The references to a control, to no character, or to the `&` of another reference, with their source offsets.
    pub irregular_references: Vec<(usize, CharacterReference)>,
    /// The offsets of question marks and escapes in the source.
    matches: MatchMasks,
    offsets: OffsetMap,
}

impl Excerpt {
    pub(crate) fn new(source: &str, notation: ReferenceSyntax) -> Self {
        let bytes = source.as_bytes();
        let mut matches = MatchMasks::new(
            bytes,
            const { NonAsciiOrBytesPredicate::new(br"&?\") },
            (MinBytePredicate(0x80), notation, *b"?", EscapeStartPredicate),
        );
        let mut excerpt = Self { text: String::with_capacity(source.len().min(TYPICAL_LENGTH)), ..Self::default() };
        // Grown by doubling, this would go back to the system after each page that is all references.
        excerpt.offsets = OffsetMap::with_capacity(matches.count_matches::<1>() + TYPICAL_LINE_COUNT);
        let (mut high, mut openers) = (matches.iter_matches::<0>(), matches.iter_matches::<1>());
        // What the open line has reached but not yet copied.
        let mut open: Option<Range<usize>> = None;
        loop {
            let next_reference = excerpt.find_next_reference(bytes, notation, &mut openers);
            let limit = next_reference.map_or(bytes.len(), |(offset, _)| offset);
            while let Some(offset) = high.peek().filter(|&offset| offset < limit) {
                let end = offset + measure_first_match_group(high.peek_mask(), limit - offset);
                high.skip_to(end);
                open = Some(excerpt.extend_or_start_line(source, open, offset)..end);
            }
            let Some((offset, reference)) = next_reference else { break };
            let start = excerpt.extend_or_start_line(source, open, offset);
            excerpt.append_expanded_reference(&source[start..offset], reference, offset + reference.len);
            open = Some(offset + reference.len..offset + reference.len);
        }
        excerpt.end_line(source, open);
        drop((high, openers));
        // Only the question marks and escapes are read again.
        matches.retain_blocks(|[_, _, question_marks, escapes]| question_marks | escapes != 0);
        Self { matches, ..excerpt }
    }

    /// Where the source has a `?`.
    pub(crate) fn iter_question_marks(&self) -> MatchPositions<impl MaskSource> {
        self.matches.iter_matches::<2>()
    }

    /// Where the source has a backslash or may have an encoded word.
    pub(crate) fn iter_escape_starts(&self) -> MatchPositions<impl MaskSource> {
        self.matches.iter_matches::<3>()
    }

    /// Returns the next reference to a non-ASCII character, and records irregular ones on the way.
    #[inline(always)]
    fn find_next_reference(
        &mut self,
        bytes: &[u8],
        notation: ReferenceSyntax,
        openers: &mut MatchPositions<impl MaskSource>,
    ) -> Option<(usize, CharacterReference)> {
        loop {
            let offset = openers.next()?;
            let Some(reference) = notation.parse_escape(&bytes[offset..]) else {
                // In `\\u00e9`, the second backslash opens nothing.
                openers.skip_to(offset + 1 + usize::from(bytes[offset] == b'\\'));
                continue;
            };
            if reference.is_invalid()
                || reference.first == '&' && starts_with_reference_name(&bytes[offset + reference.len..])
            {
                self.record_irregular_reference(bytes, notation, offset);
            }
            if notation == ReferenceSyntax::Backslashes {
                openers.skip_to(offset + reference.len);
            }
            if !reference.first.is_ascii() {
                return Some((offset, reference));
            }
        }
    }

    /// Reads the reference again, so that all the others can stay in registers.
    #[cold]
    fn record_irregular_reference(&mut self, bytes: &[u8], notation: ReferenceSyntax, offset: usize) {
        self.irregular_references.extend(notation.parse_escape(&bytes[offset..]).map(|reference| (offset, reference)));
    }

    /// Returns the start of the source that is not yet copied, once the character at `offset` is in a line.
    #[inline(always)]
    fn extend_or_start_line(&mut self, source: &str, open: Option<Range<usize>>, offset: usize) -> usize {
        match open {
            Some(open) if offset - open.end <= MAX_GAP_LENGTH => open.start,
            _ => self.start_line(source, open, offset),
        }
    }

    /// Adds `before` and the reference after it, which ends at `end` in the source.
    #[inline(always)]
    fn append_expanded_reference(&mut self, before: &str, reference: CharacterReference, end: usize) {
        match before.as_bytes() {
            [] => {}
            [b' '] => self.text.push(' '),
            _ => self.text += before,
        }
        let start = self.text.len();
        self.text.push(reference.first);
        if let Some(second) = reference.second {
            self.text.push(second);
        }
        self.offsets.push_replacement(end - reference.len..end, start..self.text.len());
    }

    /// Ends the open line and starts one for the character at `offset`. Returns its start in the source.
    #[inline(never)]
    fn start_line(&mut self, source: &str, open: Option<Range<usize>>, offset: usize) -> usize {
        self.end_line(source, open);
        let start = offset - measure_context_before(&source.as_bytes()[..offset]);
        self.offsets.push_skip(start, self.text.len());
        start
    }

    fn end_line(&mut self, source: &str, open: Option<Range<usize>>) {
        if let Some(open) = open {
            self.text += &source[open.start..open.end + measure_context_after(&source.as_bytes()[open.end..])];
            self.text.push('\n');
        }
    }

    /// Returns the range of the source that `range` of `text` was made from.
    pub(crate) fn find_source_range(&self, range: &Range<usize>) -> Range<usize> {
        self.offsets.find_source_range(range)
    }

    pub(super) fn find_source_offset(&self, offset: usize) -> usize {
        self.offsets.find_source_offset(offset)
    }

    /// Returns the offset in `text` of the character at `source_offset`, if the excerpt has it.
    pub(crate) fn find_excerpt_offset(&self, source_offset: usize) -> Option<usize> {
        let range = self.offsets.find_derived_range(&(source_offset..source_offset + 1));
        (!range.is_empty() && range.start < self.text.len()).then_some(range.start)
    }

    /// Whether there is any letter beyond ASCII.
    pub(crate) fn has_non_ascii_letters(&self) -> bool {
        iter_non_ascii_chars(&self.text).any(|(_, character)| is_letter(character))
    }

    /// Where `text` has a character of three bytes, such as U+FFFD.
    pub(crate) fn find_character_ranges(&self, character: char) -> impl Iterator<Item = Range<usize>> {
        let mut bytes = [0; 3];
        character.encode_utf8(&mut bytes);
        MatchPositions::new(self.text.as_bytes(), bytes).map(|offset| offset..offset + 3)
    }

    /// Returns true if the source writes any of `range` as a reference.
    pub(super) fn contains_reference(&self, range: &Range<usize>) -> bool {
        self.offsets.find_replacements(range).next().is_some()
    }

    /// Lists the characters in `range` of `text` that the source writes as references.
    pub(super) fn list_references(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'_> {
        self.offsets.find_replacements(range).map(|anchor| anchor.derived.clone())
    }
}

/// Whether `bytes` start with what follows the `&` of a reference.
fn starts_with_reference_name(bytes: &[u8]) -> bool {
    let length = bytes.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'#').count();
    length > 1 && bytes.get(length) == Some(&b';')
}

/// Returns how many of `bytes`, which lead away from a character, are its context: a space or mark, then a word.
#[inline]
fn measure_context<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    /// For each byte, a bit for each distance at which it belongs.
    static DISTANCES: [u16; 256] = {
        let mut distances = [0; 256];
        let mut byte = 0;
        while byte < 0x7f {
            let may_be_trail = (byte >= 0x40) as u16;
            distances[byte as usize] = match byte {
                b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => u16::MAX,
                b' ' | b'?' | b'.' | b',' | b'\'' | b'-' => 0b11,
                // Cleanups leave these inside garbled words, and the others mark emoticons and transcriptions.
                b'+' | b'"' => 0b11,
                b'(' | b')' | b'*' | b'/' => 0b1,
                _ => may_be_trail,
            };
            byte += 1;
        }
        distances
    };
    let belonging = bytes.enumerate().map(|(distance, &byte)| DISTANCES[usize::from(byte)] & 1 << distance);
    belonging.fold(0, |all, bit| all | bit).trailing_ones() as usize
}

fn measure_context_before(bytes: &[u8]) -> usize {
    bytes
        .last_chunk::<{ CONTEXT_LENGTH + 2 }>()
        .map_or_else(|| measure_context(bytes.iter().rev()), |near| measure_context(near.iter().rev()))
}

fn measure_context_after(bytes: &[u8]) -> usize {
    bytes
        .first_chunk::<{ CONTEXT_LENGTH + 2 }>()
        .map_or_else(|| measure_context(bytes.iter()), |near| measure_context(near.iter()))
}

/// Returns the length of the first group of `marks` whose gaps one line spans, within `max_length` bytes.
#[inline]
fn measure_first_match_group(marks: u64, max_length: usize) -> usize {
    let below = |marks: u64, length: u32| marks & !u64::MAX.unbounded_shl(length);
    let marks = below(marks, max_length.min(64) as u32);
    let bridged = [1, 2, 4, 8, MAX_GAP_LENGTH - 15].into_iter().fold(marks, |bridged, step| bridged | bridged << step);
    64 - below(marks, bridged.trailing_ones()).leading_zeros() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_words_and_maps_them_to_the_source() {
        let source = "<p class=first>caf&eacute; cr&#232;me &amp; a long stretch of plain words, <b>naïve</b>";
        let excerpt = Excerpt::new(source, ReferenceSyntax::References);
        assert_eq!(excerpt.text, "café crème\nnaïve\n");
        let spelling = |text: &str| {
            let start = excerpt.text.find(text).unwrap();
            (
                &source[excerpt.find_source_range(&(start..start + text.len()))],
                excerpt.contains_reference(&(start..start + text.len())),
            )
        };
        assert_eq!(
            [spelling("é c"), spelling("è"), spelling("ï")],
            [("&eacute; c", true), ("&#232;", true), ("ï", false)]
        );
    }
}
