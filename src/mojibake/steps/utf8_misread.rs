//! The inverse of decoding UTF-8 as a legacy charset. It proposes edits; the search decides which to keep.

use std::ops::Range;

use super::cleanup::InverseStepTable;
use super::code_pages::{ByteBitSet, ByteTable, CodePage};
use super::missing_bytes::MissingByteResolver;
use super::{Cleanup, Loss, Step};
use crate::charset::model::{BIT, LazyLanguageContext};
use crate::charset::{decode_char_at, find_non_ascii_runs};
use crate::mojibake::correction::{EditAssumptions, EditList, GAP};
use crate::mojibake::words::{is_c1_control, is_combining_accent};

/// Edits end after about this many bytes, so that each makes a readable sample.
const MAX_EDIT_LENGTH: usize = 48;

/// The cost of a space for the A0 of `à` or of a no-break space, and for any other A0.
const COMMON_SPACE_COST: i32 = 2 * BIT;
const RARE_SPACE_COST: i32 = 9 * BIT;

/// The cost of taking a `?` right after a lead byte for a lost byte.
const QUESTION_MARK_COST: i32 = 10 * BIT;

/// The cost of each dropped byte, and of an image that ASCII text can contain by chance.
const DROPPED_BYTE_COST: i32 = 4 * BIT;
const ASCII_IMAGE_COST: i32 = 2 * BIT;

/// The cost of each surviving byte of a lost character. Without it, a gap would always be the cheapest reading.
const SURVIVING_BYTE_COST: i32 = 5 * BIT;

/// The cost of a continuation byte that a shorter sequence leaves behind it.
const ORPHAN_COST: i32 = 12 * BIT;

/// The cost of each surviving byte in a multi-byte charset, where the byte can have any value.
const RAW_BYTE_COST: i32 = 8 * BIT;

/// Stands for the unknown bytes behind a U+FFFD. It is never valid UTF-8.
const PLACEHOLDER: u8 = 0xff;

/// A placeholder invalidates at most this many bytes after it.
const MAX_TRAIL_COUNT: usize = 3;

/// A few characters have two codes and encode as the other. One invalid byte in this many is tolerated.
const BYTES_PER_AMBIGUOUS_CODE: usize = 24;

const CONTINUATION_BYTES: ByteBitSet = ByteBitSet::from_range(0x80, 0xbf);
const LEAD_BYTES: [(ByteBitSet, usize); 3] = [
    (ByteBitSet::from_range(0xc2, 0xdf), 2),
    (ByteBitSet::from_range(0xe0, 0xef), 3),
    (ByteBitSet::from_range(0xf0, 0xf4), 4),
];

/// UTF-8 decoded as `code_page`, and optionally changed by one more step.
#[derive(Clone, Copy)]
pub(crate) struct Utf8Misread {
    pub code_page: CodePage,
    pub follow_up: Option<&'static InverseStepTable>,
}

impl From<CodePage> for Utf8Misread {
    fn from(code_page: CodePage) -> Self {
        Self { code_page, follow_up: None }
    }
}

impl Utf8Misread {
    /// Replaces `edits` by one edit for each part of `text` that this misreading can have produced.
    pub(in crate::mojibake) fn compute_inverse_edits<'a>(
        self,
        text: &'a str,
        language: &'a LazyLanguageContext<'a>,
        edits: &mut EditList,
    ) {
        edits.clear();
        match self.code_page.get_byte_table() {
            Some(table) => SequenceParser {
                text,
                table,
                follow_up: self.follow_up,
                missing_bytes: MissingByteResolver::new(text, language),
            }
            .parse_text(edits),
            None => invert_multi_byte_misread(text, self.code_page, edits),
        }
    }
}

/// Parses UTF-8 sequences out of text that a single-byte code page decoded.
struct SequenceParser<'a> {
    text: &'a str,
    table: &'a ByteTable,
    follow_up: Option<&'a InverseStepTable>,
    missing_bytes: MissingByteResolver<'a>,
}

/// One UTF-8 sequence.
#[derive(Default)]
struct Utf8Sequence {
    end: usize,
    /// The bytes that are known, in order.
    bytes: [u8; 4],
    known_count: usize,
    dropped_count: usize,
    /// `None` if a byte is lost or ambiguous.
    code_point: Option<u32>,
    assumptions: EditAssumptions,
}

impl SequenceParser<'_> {
    fn parse_text(&self, edits: &mut EditList) {
        /// The images of a lead byte and of two continuation bytes can all be ASCII.
        const MAX_ASCII_PREFIX: usize = 2;
        let mut parsed = 0;
        for run in find_non_ascii_runs(self.text.as_bytes()) {
            let lookbehind = if self.follow_up.is_some() { MAX_ASCII_PREFIX } else { 0 };
            let mut start = self.text.ceil_char_boundary(run.start.saturating_sub(lookbehind)).max(parsed);
            while start < run.end
                && self.follow_up.is_none()
                && edits.list.last().is_none_or(|last| last.stored.end < start || last.stored.len() >= MAX_EDIT_LENGTH)
                && let Some(end) = self.parse_valid_utf8(start..run.end, edits)
            {
                start = end;
            }
            while start < run.end {
                start = (self.follow_up.is_some() || self.can_start_sequence(start))
                    .then(|| self.parse_character(start, edits))
                    .flatten()
                    .unwrap_or_else(|| self.text.ceil_char_boundary(start + 1));
            }
            parsed = start;
        }
    }

    /// Returns true if a lead byte is at `start`, with a possible continuation. Most letters of clean text fail.
    #[inline(always)]
    fn can_start_sequence(&self, start: usize) -> bool {
        let mut characters = self.text[start..].chars();
        characters.next().and_then(|first| self.table.get(first)).is_some_and(|byte| byte >= 0xc2)
            && characters.next().is_some_and(|second| {
                matches!(second, ' ' | '?' | GAP) || self.table.get(second).is_some_and(|byte| byte < 0xc0)
            })
    }

    /// The fast path: adds one edit if the start of `run` is valid UTF-8 as it stands. Returns the end of the edit.
    #[inline(always)]
    fn parse_valid_utf8(&self, run: Range<usize>, edits: &mut EditList) -> Option<usize> {
        let (mut bytes, mut length, mut end) = ([0; MAX_EDIT_LENGTH], 0, run.start);
        while end < run.end {
            let (character, next) = decode_char_at(self.text, end);
            let byte = self.table.get(character)?;
            if byte >= 0xc0 && end - run.start >= MAX_EDIT_LENGTH {
                break;
            }
            *bytes.get_mut(length)? = byte;
            (length, end) = (length + 1, next);
        }
        edits.push(run.start..end, std::str::from_utf8(&bytes[..length]).ok()?, EditAssumptions::default());
        Some(end)
    }

    /// Adds the edit for the character whose first byte is at `start`. Returns the end of the edit.
    fn parse_character(&self, start: usize, edits: &mut EditList) -> Option<usize> {
        let mut sequence = self.parse_sequence(start)?;
        if let Some(high @ 0xd800..0xdc00) = sequence.code_point {
            let second = self.parse_sequence(sequence.end)?;
            let low = second.code_point.filter(|low| (0xdc00..0xe000).contains(low))?;
            (sequence.end, sequence.code_point) = (second.end, Some(0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff)));
            sequence.assumptions = sequence.assumptions.union(second.assumptions);
            sequence.assumptions.has_surrogates = true;
        }
        let original = sequence.code_point.map_or(Some(GAP), char::from_u32)?;
        let Utf8Sequence { mut end, mut assumptions, bytes, known_count, dropped_count, .. } = sequence;
        if self.text[start..end].is_ascii() || self.follow_up.is_some() && is_c1_control(original) {
            return None;
        }
        if assumptions.has_loss(Loss::NoBreakSpace) && original != GAP && self.text[..end].ends_with(' ') {
            // A capital does not follow a small letter, so the lead byte lost some other byte.
            let is_in_word = edits.list.last().is_some_and(|last| last.stored.end == start);
            if original.is_uppercase() && is_in_word && edits.buffer.ends_with(char::is_lowercase) {
                return None;
            }
            end = self.missing_bytes.resolve_space_as_nbsp_byte(start..end, &bytes[..known_count - 1], original)?;
        } else if dropped_count > 0 && known_count == 1 {
            assumptions.cost += self.missing_bytes.score_orphan_lead_byte(start..end, bytes[0], dropped_count)?;
        }
        edits.append(start..end, original, assumptions, MAX_EDIT_LENGTH);
        Some(end)
    }

    /// Returns the cheapest sequence at `start`; of equally cheap ones, the longest.
    fn parse_sequence(&self, start: usize) -> Option<Utf8Sequence> {
        let first = self.text[start..].chars().next()?;
        let bytes = match self.follow_up {
            Some(images) => images.find_source_bytes(first),
            None => ByteBitSet::from_byte(self.table.get(first).filter(|&byte| byte >= 0xc2)?),
        };
        let widths = LEAD_BYTES.iter().filter(|(leads, _)| !leads.intersection(bytes).is_empty());
        let sequences = widths.filter_map(|&(leads, width)| self.parse_sequence_of_width(start, leads, width));
        sequences.min_by_key(|sequence| {
            let rest = &self.text[sequence.end..];
            let leaves_orphan = self.follow_up.is_some()
                && rest.starts_with(|next: char| !next.is_ascii())
                && self.match_prefix(rest, CONTINUATION_BYTES).is_some();
            sequence.assumptions.cost + i32::from(leaves_orphan) * ORPHAN_COST - (sequence.end - start) as i32 * 3 * BIT
        })
    }

    fn parse_sequence_of_width(&self, start: usize, leads: ByteBitSet, width: usize) -> Option<Utf8Sequence> {
        let drops_controls =
            self.follow_up.is_some_and(|it| it.step == Step::Cleaned { cleanup: Cleanup::ControlsDropped });
        let mut sequence = Utf8Sequence { end: start, ..Utf8Sequence::default() };
        let mut matched_count = 0;
        for index in 0..width {
            let rest = &self.text[sequence.end..];
            let (byte, length) = match (
                self.match_prefix(rest, if index == 0 { leads } else { CONTINUATION_BYTES }),
                rest.chars().next(),
            ) {
                // Upper-casing makes `SS` of `ß`, which is far more often just text.
                (Some((_, 2)), Some('S')) if index == 0 => return None,
                (Some((bytes, length)), _) => {
                    matched_count += 1;
                    sequence.assumptions.cost +=
                        if rest.as_bytes()[..length].is_ascii() { ASCII_IMAGE_COST } else { 0 };
                    (bytes.to_byte(), length)
                }
                _ if index == 0 => return None,
                _ if drops_controls => {
                    sequence.dropped_count += 1;
                    sequence.assumptions.cost += DROPPED_BYTE_COST;
                    (None, 0)
                }
                (_, Some(' ')) if self.follow_up.is_some() => return None,
                // No punctuation ends in A0, so the space follows a quote whose last byte was dropped.
                (_, Some(' ')) if sequence.bytes[..2] == [0xe2, 0x80] || rest[1..].starts_with(is_combining_accent) => {
                    return None;
                }
                (_, Some(' ')) => {
                    let cost =
                        if matches!(sequence.bytes[0], 0xc2 | 0xc3) { COMMON_SPACE_COST } else { RARE_SPACE_COST };
                    sequence.assumptions.add_loss(Loss::NoBreakSpace, cost);
                    (Some(0xa0), 1)
                }
                (_, Some(GAP)) => {
                    sequence.assumptions.add_loss(Loss::Replacement, 0);
                    (None, GAP.len_utf8())
                }
                (_, Some('?')) => {
                    sequence
                        .assumptions
                        .add_loss(Loss::QuestionMark, if matched_count > 1 { 0 } else { QUESTION_MARK_COST });
                    (None, 1)
                }
                _ => return None,
            };
            sequence.end += length;
            if let Some(byte) = byte {
                sequence.bytes[sequence.known_count] = byte;
                sequence.known_count += 1;
            }
        }
        if sequence.known_count < width {
            sequence.assumptions.has_gap = true;
            sequence.assumptions.cost += (matched_count - 1) * SURVIVING_BYTE_COST;
            // Any accented letter could be a lead byte that lost all of its continuation bytes.
            let is_arbitrary =
                sequence.dropped_count > 1 && matched_count == 1 && !matches!(sequence.bytes[0], 0xe2 | 0xe3);
            return (!is_arbitrary).then_some(sequence);
        }
        let lead_bits = u32::from(sequence.bytes[0]) & 0x7f >> width;
        let code_point =
            sequence.bytes[1..width].iter().fold(lead_bits, |code, &byte| code << 6 | u32::from(byte & 0x3f));
        sequence.code_point = Some(code_point);
        let is_valid = ([0x80, 0x800, 0x10000][width - 2]..0x110000).contains(&code_point);
        (is_valid && (width == 2 || matched_count > 1)).then_some(sequence)
    }

    #[inline(always)]
    fn match_prefix(&self, text: &str, allowed: ByteBitSet) -> Option<(ByteBitSet, usize)> {
        if let Some(images) = self.follow_up {
            return images.match_prefix(text, allowed);
        }
        let character = text.chars().next()?;
        let bytes = ByteBitSet::from_byte(self.table.get(character)?).intersection(allowed);
        (!bytes.is_empty()).then(|| (bytes, character.len_utf8()))
    }
}

/// Characters of a multi-byte charset straddle those of UTF-8, so a sequence of them is inverted as a whole if possible.
fn invert_multi_byte_misread(text: &str, code_page: CodePage, edits: &mut EditList) {
    let (mut bytes, mut original) = (Vec::new(), String::new());
    for run in find_non_ascii_runs(text.as_bytes()) {
        bytes.clear();
        let (mut gap_count, mut unmapped_count) = (0, 0);
        for character in text[run.clone()].chars() {
            if character == GAP || !code_page.encode_character_into(character, &mut bytes) {
                gap_count += usize::from(character == GAP);
                unmapped_count += i32::from(character != GAP);
                bytes.push(PLACEHOLDER);
            }
        }
        let ends_in_question_mark = text[run.end..].starts_with('?')
            && std::str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_none());
        original.clear();
        let (mut invalid_count, mut stray_count, mut offset, mut has_stored_gap) = (0, 0, 0, false);
        for chunk in bytes.utf8_chunks() {
            // An ASCII byte after invalid ones may be the trail byte of a clean character, so it joins the gap.
            original += match chunk.valid().as_bytes() {
                [0x40..0x80, ..] if offset > 0 => &chunk.valid()[1..],
                _ => chunk.valid(),
            };
            has_stored_gap |= chunk.valid().contains(GAP);
            let invalid = offset + chunk.valid().len()..offset + chunk.valid().len() + chunk.invalid().len();
            let nearby = &bytes[invalid.start.saturating_sub(MAX_TRAIL_COUNT)..bytes.len().min(invalid.end + 1)];
            let is_expected = nearby.contains(&PLACEHOLDER) || ends_in_question_mark && invalid.end == bytes.len();
            invalid_count += invalid.len();
            stray_count += if is_expected { 0 } else { invalid.len() };
            if !invalid.is_empty() && !original.ends_with(GAP) {
                original.push(GAP);
            }
            offset = invalid.end;
        }
        // What survives among misread U+FFFD is chance, and `replacement-characters` names that cause.
        if has_stored_gap {
            continue;
        }
        if gap_count < bytes.len() && stray_count + unmapped_count as usize <= bytes.len() / BYTES_PER_AMBIGUOUS_CODE {
            let mut assumptions = EditAssumptions::default();
            if invalid_count > 0 {
                let loss = if ends_in_question_mark { Loss::QuestionMark } else { Loss::Replacement };
                assumptions.add_loss(loss, ((invalid_count - gap_count) as i32 + unmapped_count * 2) * RAW_BYTE_COST);
                assumptions.has_gap = true;
            }
            edits.push(run.start..run.end + usize::from(ends_in_question_mark), &original, assumptions);
        } else {
            invert_embedded_words(text, run, code_page, edits);
        }
    }
}

/// Adds an edit for each part of `range` that is valid UTF-8. CJK has no spaces around a garbled word.
fn invert_embedded_words(text: &str, range: Range<usize>, code_page: CodePage, edits: &mut EditList) {
    /// Two CJK characters take this many bytes of UTF-8. Shorter sequences are often valid by chance.
    const MIN_LENGTH: usize = 6;
    let (mut start, mut bytes) = (range.start, Vec::new());
    while start < range.end {
        bytes.clear();
        let mut longest = None;
        for (offset, character) in text[start..range.end].char_indices().take(MAX_EDIT_LENGTH) {
            let error =
                code_page.encode_character_into(character, &mut bytes).then(|| std::str::from_utf8(&bytes).err());
            match error {
                Some(None) if bytes.len() >= MIN_LENGTH => {
                    longest = Some((start + offset + character.len_utf8(), bytes.len()))
                }
                Some(error) if error.is_none_or(|error| error.error_len().is_none()) => {}
                _ => break,
            }
        }
        match longest {
            Some((end, length)) => {
                edits.push(start..end, &String::from_utf8_lossy(&bytes[..length]), EditAssumptions::default());
                start = end;
            }
            None => start = text.ceil_char_boundary(start + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_fast_path_gives_the_same_edits(original in "[éàяР語😀 a\u{a0}”]{1,60}", index in 0..37usize, removed: usize) {
            let code_page = CodePage::list_code_pages().nth(index).unwrap();
            let mut bytes = original.into_bytes();
            bytes.remove(removed % bytes.len());
            let text = &*code_page.charset().decode(&bytes);
            let language = LazyLanguageContext::new(b"");
            let (mut fast, mut slow) = (EditList::default(), EditList::default());
            Utf8Misread::from(code_page).compute_inverse_edits(text, &language, &mut fast);
            let table = code_page.get_byte_table().unwrap();
            let parser = SequenceParser { text, table, follow_up: None, missing_bytes: MissingByteResolver::new(text, &language) };
            let mut offset = 0;
            while offset < text.len() {
                offset = parser.parse_character(offset, &mut slow).unwrap_or_else(|| text.ceil_char_boundary(offset + 1));
            }
            prop_assert_eq!((fast.apply_edits(text), fast.list.len()), (slow.apply_edits(text), slow.list.len()));
        }
    }
}
