//! Finds the offsets that may be ASCII traces of damage in visible text, without lexing the page.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::analysis::PageAnalysis;
use crate::markup::{ReferenceSyntax, lex_spans, parse_reference};
use crate::mojibake::steps::escape::{is_affix_punctuation, measure_angle_bracket_escape, starts_with_escape};
use crate::mojibake::steps::trail_byte::find_backslash_trail_charsets;
use crate::mojibake::steps::utf16::is_unexpected_control;
use crate::page::Kind;
use crate::simd::{BytePredicate, MaskSource, MatchPositions, SimdBlock, TrigramPredicate};

const DIGITS: &[u8] = b"0123456789";
const HEX_DIGITS: &[u8] = b"0123456789abcdefABCDEF";
const ANY: &[u8] = b"";

/// Each escape of a non-ASCII character, or of `&`, contains one of these or a backslash.
const TRIGGERS: TrigramPredicate = TrigramPredicate::new([
    [b"\x00\x01\x02\x03\x04\x05\x06\x07\x0e\x0f", ANY, ANY],
    [b"\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f", ANY, ANY],
    // The starts of scripts and style sheets, which are skipped.
    [b"<", b"s", b"ct"],
    // `u00e9`, `#233;`, `_x00E9_`
    [b"uU#x{$", DIGITS, HEX_DIGITS],
    // `uc548`, `U+00E9`
    [b"uU", b"+abcdf", DIGITS],
    // `xc3`, `=C3`, `%C3`, `<c3>`, `&lt;c3&gt;`
    [b"x=%<;_~", b"abcdefABCDEF", DIGITS],
    // `=FC`, `%FC`
    [b"=%", b"CDEF", b"ABCDEF"],
    // The ends of common entity names.
    [b"tvmsuordi", b"elpotcgh", b";"],
]);

/// Keeps the [`TRIGGERS`], except the most frequent of those that [`is_escape_candidate`] rejects or no repair needs.
#[derive(Clone, Copy)]
struct TriggerPredicate {
    has_references: bool,
}

impl BytePredicate for TriggerPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let marks = TRIGGERS.match_mask(block);
        if marks == 0 {
            return 0;
        }
        let (letters, digits) = (block.mask_range(0, b'A', b'z'), block.mask_range(0, b'0', b'9'));
        let name_ends = block.mask_byte(2, b';');
        // `TrigramPredicate` matches these first bytes only because their halves occur in a set.
        let false_matches = block.mask_range(0, b',', b'9') | block.mask_range(0, b's', b't') & !name_ends;
        // Escapes of ASCII are no evidence, except `%25`, which may be a second layer.
        let ascii_escapes = (letters | digits) << 1
            & block.mask_byte(0, b'%')
            & block.mask_range(1, b'0', b'7')
            & !(block.mask_byte(1, b'2') & block.mask_byte(2, b'5'));
        let references = if self.has_references { mask_plain_references(block, letters, name_ends) } else { 0 };
        marks & !(false_matches | ascii_escapes | references)
    }
}

/// Returns the trigrams of `block` that are in a reference to anything but `&` or a control. Most references are.
#[inline(always)]
fn mask_plain_references<S: Simd>(block: SimdBlock<S>, letters: u64, name_ends: u64) -> u64 {
    let starts = block.mask_byte(0, b'&') << 1;
    let is_long_number = block.mask_range(3, b'0', b'9') & !block.mask_byte(1, b'0');
    let is_apostrophe =
        block.mask_byte(2, b'9') & block.mask_byte(1, b'3') | block.mask_byte(3, b'9') & block.mask_byte(2, b'3');
    let numbers = starts & block.mask_byte(0, b'#') & (is_long_number | is_apostrophe);
    // The addition carries each start through the letters after it.
    let names = letters & !letters.wrapping_add(starts & letters);
    // A longer name may end in a name without its `&`, as `&emdash;` does, unless it ends like `acute` or `grave`.
    let is_accent = block.mask_range(0, b't', b'v') & block.mask_byte(1, b'e');
    let is_amp = block.mask_byte(0, b'm') & block.mask_byte(1, b'p');
    let is_short = starts << 2 | starts << 3 & !block.mask_byte(0, b'o') | starts << 4 & is_accent;
    numbers | names & name_ends & is_short & !is_amp
}

/// Offsets of the page's text, in ascending order.
#[derive(Default)]
pub(super) struct CandidateOffsets {
    pub escapes: Vec<usize>,
    /// C0 controls, and letters that may have lost their high bit.
    pub controls: Vec<usize>,
    pub trail_bytes: Vec<usize>,
}

pub(super) fn find_candidate_offsets(analysis: &PageAnalysis) -> CandidateOffsets {
    let (text, kind) = (analysis.text(), analysis.page.kind);
    let bytes = text.as_bytes();
    let (mut candidates, mut raw_text) = (CandidateOffsets::default(), Vec::new());
    let mut marks = MatchPositions::new(bytes, TriggerPredicate { has_references: kind != Kind::Plain });
    let mut visibility = VisibilityLexer::new(bytes, kind);
    while let Some(offset) = marks.next() {
        if bytes[offset..].starts_with(b"<s") {
            if let Some(end) = find_raw_text_end(bytes, offset).filter(|_| kind == Kind::Html) {
                marks.skip_to(end);
                raw_text.push(offset..end);
            }
            continue;
        }
        if let Some(end) = visibility.find_hidden_attribute_end(offset) {
            marks.skip_to(end);
            continue;
        }
        let list = match bytes[offset..] {
            // Terminal and ISO-2022 escape sequences.
            [0x1b, b'[' | b'(' | b')' | b']' | b'$', ..] => continue,
            [..b' ', ..] => &mut candidates.controls,
            _ if is_escaped_control(bytes, offset, kind) => &mut candidates.controls,
            _ if is_escape_candidate(bytes, offset, kind) => &mut candidates.escapes,
            _ => continue,
        };
        match visibility.find_hidden_region_end(offset) {
            Some(end) => marks.skip_to(end),
            None => list.push(offset),
        }
    }

    let is_trail_byte = |offset: usize| {
        let previous =
            text[..offset].chars().next_back().filter(|previous| !previous.is_ascii() && bytes[offset] == b'\\');
        previous.is_some_and(|previous| find_backslash_trail_charsets(previous).next().is_some())
    };
    let offsets = filter_visible_offsets(analysis, analysis.excerpt().iter_escape_starts(), &raw_text, |offset| {
        match bytes[offset..] {
            [b'?', ..] => true,
            // JSON has one layer of backslashes of its own.
            [_, next, ..] if kind == Kind::Json && next != b'\\' => false,
            _ => is_trail_byte(offset) || starts_with_escape(&bytes[offset..]),
        }
    });
    candidates.trail_bytes = offsets.iter().copied().filter(|&offset| is_trail_byte(offset)).collect();
    candidates.escapes.extend(offsets);
    candidates.escapes.sort_unstable();

    // A 7-bit channel leaves no other byte in the page.
    if analysis.page.body.is_ascii() {
        let marks = MatchPositions::new(bytes, MisplacedCapitalPredicate);
        candidates
            .controls
            .extend(filter_visible_offsets(analysis, marks, &raw_text, |offset| is_stripped_word(bytes, offset)));
        candidates.controls.sort_unstable();
    }
    candidates
}

/// Returns the `marks` outside `raw_text` that satisfy `predicate` and may be visible.
fn filter_visible_offsets(
    analysis: &PageAnalysis,
    mut marks: MatchPositions<impl MaskSource>,
    raw_text: &[Range<usize>],
    predicate: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let mut visibility = VisibilityLexer::new(analysis.text().as_bytes(), analysis.page.kind);
    let (mut offsets, mut raw_text) = (Vec::new(), raw_text.iter().peekable());
    while let Some(offset) = marks.next() {
        while raw_text.next_if(|range| range.end <= offset).is_some() {}
        let raw_text_end = raw_text.peek().filter(|range| range.start <= offset).map(|range| range.end);
        if let Some(end) = raw_text_end.or_else(|| visibility.find_hidden_attribute_end(offset)) {
            marks.skip_to(end);
        } else if predicate(offset) {
            match visibility.find_hidden_region_end(offset) {
                Some(end) => marks.skip_to(end),
                None => offsets.push(offset),
            }
        }
    }
    offsets
}

/// Keeps `</s` and `</S`.
#[derive(Clone, Copy)]
struct RawTextEndPredicate;

impl BytePredicate for RawTextEndPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        (block.match_byte(0, b'<') & block.match_byte(1, b'/') & block.match_byte_ignore_case(2, b's')).to_bitmask()
    }
}

/// Returns the offset of the end tag of the script or style sheet at `offset`.
fn find_raw_text_end(bytes: &[u8], offset: usize) -> Option<usize> {
    let rest = &bytes[offset..];
    let name = [&b"script"[..], b"style"].into_iter().find(|name| rest[1..].starts_with(name))?;
    // Inside an attribute value or a comment, the end tag may be missing.
    let is_quoted = matches!(bytes[..offset], [.., b'"' | b'\''] | [.., b'-', b'-'] | [.., b'-', b'-', b' ']);
    if is_quoted || !matches!(rest.get(name.len() + 1), Some(b'>' | b' ')) {
        return None;
    }
    let is_end_tag =
        |&start: &usize| rest[start + 2..].get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
    Some(offset + MatchPositions::new(rest, RawTextEndPredicate).find(is_end_tag).unwrap_or(rest.len()))
}

/// Lexes from the `<` before an offset, to tell whether it is visible. Offsets must be ascending.
struct VisibilityLexer<'a> {
    bytes: &'a [u8],
    kind: Kind,
    /// The end of the last visible span.
    visible_end: usize,
    /// The start of the last tag, and the offset from which it was searched for.
    last_search: (usize, usize),
}

impl<'a> VisibilityLexer<'a> {
    fn new(bytes: &'a [u8], kind: Kind) -> Self {
        let visible_end = if matches!(kind, Kind::Html | Kind::Xml) { 0 } else { bytes.len() };
        Self { bytes, kind, visible_end, last_search: (0, 0) }
    }

    /// Returns the end of the value at `offset` if it follows `name="` and people do not read that attribute.
    ///
    /// Most matches are in URLs and data attributes, and this is several times faster than the lexer.
    fn find_hidden_attribute_end(&self, offset: usize) -> Option<usize> {
        const MAX_SEARCHED_BYTES: usize = 512;
        const VISIBLE_NAME_SUFFIXES: [&[u8]; 5] = [b"alt", b"title", b"content", b"holder", b"label"];
        if offset < self.visible_end {
            return None;
        }
        let start = offset.saturating_sub(MAX_SEARCHED_BYTES);
        let quote = start + memchr::memrchr3(b'"', b'<', b'>', &self.bytes[start..offset])?;
        let name = self.bytes[..=quote].strip_suffix(b"=\"")?;
        let is_suffix =
            |end: &&[u8]| name.len() >= end.len() && name[name.len() - end.len()..].eq_ignore_ascii_case(end);
        if !name.last().is_some_and(u8::is_ascii_alphabetic) || VISIBLE_NAME_SUFFIXES.iter().any(is_suffix) {
            return None;
        }
        Some(offset + memchr::memchr2(b'"', b'<', &self.bytes[offset..])?).filter(|&end| end > offset)
    }

    /// Returns the end of the markup, script or comment at `offset`, or `None` if that may be visible.
    fn find_hidden_region_end(&mut self, offset: usize) -> Option<usize> {
        /// Lexing a longer tag once for each of its attributes would take quadratic time.
        const MAX_RELEXED_BYTES: usize = 4096;
        if offset < self.visible_end {
            return None;
        }
        let (last_start, searched) = self.last_search;
        let found = memchr::memrchr(b'<', &self.bytes[searched..=offset]).map(|distance| searched + distance);
        let start = found.unwrap_or(last_start);
        self.last_search = (start, offset);
        if measure_angle_bracket_escape(&self.bytes[start..]).is_some()
            || found.is_none() && offset - start > MAX_RELEXED_BYTES
        {
            return None;
        }
        let Some(span) = lex_spans(&self.bytes[start..], self.kind).find(|span| start + span.range.end > offset) else {
            return Some(self.bytes.len());
        };
        match (span.place.is_user_visible(), start + span.range.start <= offset) {
            (true, true) => {
                self.visible_end = start + span.range.end;
                None
            }
            // Escapes that look like tags may lie between two spans.
            (true, false) => Some(
                memchr::memchr(b'<', &self.bytes[offset + 1..])
                    .map_or(usize::MAX, |it| offset + 1 + it)
                    .min(start + span.range.start),
            ),
            (false, _) => Some(start + span.range.end),
        }
    }
}

/// Returns true for the `u` of `\u0019` in JSON, and for the `#` of `&#25;`.
fn is_escaped_control(bytes: &[u8], offset: usize, kind: Kind) -> bool {
    let Some(start) = offset.checked_sub(1) else { return false };
    matches!(bytes[start..], [b'\\', b'u', b'0', b'0', b'0' | b'1', ..] | [b'&', b'#', b'1'..=b'3', _, b';', ..])
        && ReferenceSyntax::from_kind(kind)
            .parse_escape(&bytes[start..])
            .is_some_and(|reference| is_unexpected_control(reference.first))
}

/// Returns true if the trigram at `offset` is part of an escape that the page's own syntax does not expand.
fn is_escape_candidate(bytes: &[u8], offset: usize, kind: Kind) -> bool {
    const MAX_NAME_BYTES: usize = 6;
    let (before, rest) = bytes.split_at(offset);
    let is_name_end = rest.get(2) == Some(&b';');
    let name_length = if is_name_end {
        before.iter().rev().take(MAX_NAME_BYTES).take_while(|it| it.is_ascii_alphanumeric()).count()
    } else {
        0
    };
    let start = offset - name_length;
    let reference_start = match bytes[..start] {
        [.., b'&'] => Some(start - 1),
        [.., b'&', b'#'] => Some(start - 2),
        _ => None,
    };
    if let Some(start) = reference_start
        && let Some(reference) = parse_reference(&bytes[start..], true)
    {
        let after = &bytes[start + reference.len..];
        let has_second_layer = || starts_with_escape(&[b"&", &after[..after.len().min(34)]].concat());
        return kind == Kind::Plain
            || reference.first == '&'
                && after.first().is_some_and(|&next| next == b'#' || next.is_ascii_alphanumeric())
                && has_second_layer();
    }
    match rest {
        _ if is_name_end => (start..=offset).any(|start| starts_with_escape(&bytes[start..])),
        // The backslash is a trigger of its own.
        _ if before.ends_with(br"\") => false,
        [b'U', b'+', ..] if before.ends_with(b"<") || before.ends_with(b";") => true,
        [b'+', ..] if before.ends_with(b"<U") || before.ends_with(b";U") => true,
        [b';', _, _, b'&', b'g', ..] => true,
        [b'x' | b'{', ..] if offset > 0 && starts_with_escape(&bytes[offset - 1..]) => true,
        // One byte is no UTF-8 character, and no prose has a sign before it.
        [b'x', _, _, next, ..] if *next != b'x' && !matches!(before, [.., b'x', _, _]) => {
            is_unknown_escape_candidate(bytes, offset)
        }
        _ => starts_with_escape(rest) || is_unknown_escape_candidate(bytes, offset),
    }
}

/// Returns true if a number with a sign before it stands at `offset`, inside a word or in a sequence of its kind.
fn is_unknown_escape_candidate(bytes: &[u8], offset: usize) -> bool {
    let is_prefix = |byte: &&u8| is_affix_punctuation(**byte) || b"Uux".contains(byte);
    let start = offset + 1 - bytes[..=offset].iter().rev().take(4).take_while(is_prefix).count();
    let number_start = offset + 1 + usize::from(bytes.get(offset + 1) == Some(&b'+'));
    let prefix = &bytes[start..number_start];
    if !prefix.iter().any(|&byte| is_affix_punctuation(byte)) {
        return false;
    }
    let digit_count = bytes[number_start..].iter().take(6).take_while(|byte| byte.is_ascii_hexdigit()).count();
    let after = &bytes[number_start + digit_count..];
    let after_suffix = if after.first().is_some_and(u8::is_ascii_punctuation) { &after[1..] } else { after };
    let is_inside_word = bytes[..start].last().is_some_and(u8::is_ascii_alphabetic)
        && after_suffix.first().is_some_and(u8::is_ascii_lowercase);
    let is_repeated =
        |after: &[u8]| after.len() > prefix.len() && (0..prefix.len()).any(|skip| after.starts_with(&prefix[skip..]));
    is_inside_word
        || (digit_count > 2 || bytes[number_start] > b'9') && (is_repeated(after) || is_repeated(after_suffix))
}

/// Keeps a small letter before `C`, `D` or `E` and a sign, or before three capitals.
#[derive(Clone, Copy)]
struct MisplacedCapitalPredicate;

impl BytePredicate for MisplacedCapitalPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let is_utf8 =
            block.match_range(1, b'C', b'E') & block.match_range(2, b'!', b'?') & block.match_range(3, b'a', b'z');
        let is_koi8 =
            block.match_range(1, b'A', b'_') & block.match_range(2, b'A', b'_') & block.match_range(3, b'A', b'_');
        (block.match_range(0, b'a', b'~') & (is_utf8 | is_koi8)).to_bitmask()
    }
}

/// Rejects the matches of [`MisplacedCapitalPredicate`] in identifiers, and in words as short as `mRNA`.
fn is_stripped_word(bytes: &[u8], offset: usize) -> bool {
    let is_word_start =
        bytes[..offset].last().is_none_or(|&previous| previous.is_ascii_whitespace() || b">\"".contains(&previous));
    bytes[offset + 2] < b'@' || is_word_start && bytes.get(offset + 4).is_some_and(|next| (b'@'..=b'_').contains(next))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_trigger(text: &str) -> bool {
        MatchPositions::new(text.as_bytes(), TriggerPredicate { has_references: true }).next().is_some()
    }

    #[test]
    fn triggers_skip_plain_references_and_escapes_of_ascii() {
        for text in ["&nbsp;", "&quot;", "&eacute;", "&#8211;", "&#039;", "one%20two", "a57b-c008"] {
            assert!(!has_trigger(text), "{text}");
        }
    }

    #[test]
    fn triggers_keep_second_layers_and_broken_references() {
        for text in ["&amp;#233;", "&#038;", "&#25;", "&emdash;", "Q&Aquot;", "caf%25C3", "caf%C3", "don%92t"] {
            assert!(has_trigger(text), "{text}");
        }
    }
}
