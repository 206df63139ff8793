//! Finds the runs of UTF-8 in a page that is mostly in a legacy charset.

use std::ops::Range;

use super::Charset;
use super::detect_legacy::{CharsetHints, detect_charset};
use super::encoding_runs::{EncodingRun, EncodingRuns, RunEncoding};
use super::model::{self, BIT};
use super::non_ascii::{count_non_ascii_bytes, find_utf8_starts};

/// The margin that UTF-8 needs among legacy text. It must exceed the cost of a short word: in windows-1251, the
/// Russian `В` before a no-break space is also a no-break space in UTF-8.
const UTF8_MARGIN: i32 = 12 * BIT;

/// The margin if the legacy decoding is a whole word, such as the Russian `Рё`, which is `и` in UTF-8.
const UTF8_MARGIN_FOR_WORD: i32 = 26 * BIT;

/// The number of bytes on each side of a candidate that are scored with it.
const CONTEXT_LENGTH: usize = 10;

/// The maximum length of a candidate that is scored. No legacy text is valid UTF-8 for longer.
const MAX_SCORED_LENGTH: usize = 96;

/// The maximum distance from an offset at which the ends of its text node are searched.
const MAX_NODE_RADIUS: usize = 400;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Returns the runs of a page that is mostly legacy text, or `None` if no legacy charset gives plausible text.
pub(super) fn find_runs(body: &[u8], hints: CharsetHints) -> Option<EncodingRuns> {
    let mut candidates = find_valid_ranges(body);
    let legacy = detect_charset(&model::sample_of(list_gaps(body, &candidates)), hints, None)?;
    // In a multi-byte charset, only ASCII shows where a character starts and ends.
    let follows_trail = |range: &Range<usize>| matches!(body[..range.start], [.., 0x81..=0xff, 0x40..0x7f]);
    let is_whole = |range: &Range<usize>| is_between_ascii(body, range) && !follows_trail(range) || range.start == 0;
    candidates.retain(|range| legacy.charset.is_single_byte() || is_whole(range));
    let valid_bytes: usize = candidates.iter().map(|range| count_non_ascii_bytes(&body[range.clone()])).sum();
    let is_utf8_expected = hints.effective == Some(Charset::Utf8) && valid_bytes * 3 >= count_non_ascii_bytes(body);

    let mut embedded_runs: Vec<EncodingRun> = Vec::new();
    for range in candidates {
        let is_continued = embedded_runs.last().is_some_and(|last| body[last.range.end..range.start].is_ascii());
        let switch_margin =
            if contains_only_whole_words(body, &range, legacy.charset) { UTF8_MARGIN_FOR_WORD } else { UTF8_MARGIN };
        let lead = if is_continued || is_utf8_expected { 0 } else { switch_margin };
        if body[range.clone()].starts_with(BOM) || compute_utf8_margin(body, range.clone(), legacy.charset) > lead {
            embedded_runs.push(EncodingRun { range, encoding: RunEncoding::Charset(Charset::Utf8) });
        }
    }
    Some(EncodingRuns::with_embedded_runs(body, legacy.charset, embedded_runs, legacy.ambiguous_charsets))
}

/// Returns the ranges of valid UTF-8 that are unlikely to be accidental, merged within each text node.
fn find_valid_ranges(body: &[u8]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut examined_end = 0;
    for start in find_utf8_starts(body) {
        if start < examined_end {
            continue;
        }
        let valid = take_valid_prefix(&body[start..]);
        let end = start + valid.len();
        examined_end = end;
        let range = start..end;
        let is_punctuation = |c: char| matches!(c, '\u{a0}' | '«' | '»' | '\u{2013}'..='\u{2026}' | '\u{feff}');
        if valid.is_empty() || !is_between_ascii(body, &range) && !valid.chars().all(is_punctuation) {
            continue;
        }
        match ranges.last_mut() {
            Some(last) if body[last.end..start].iter().all(|&byte| byte.is_ascii() && !is_tag_delimiter(byte)) => {
                last.end = end
            }
            _ => ranges.push(range),
        }
    }
    ranges
}

/// Returns the longest prefix of `bytes` that consists of valid non-ASCII UTF-8 characters.
fn take_valid_prefix(bytes: &[u8]) -> &str {
    let mut length = 0;
    while let Some(width @ 2..=4) = bytes.get(length).map(|lead| lead.leading_ones() as usize)
        && bytes.get(length..length + width).is_some_and(|character| std::str::from_utf8(character).is_ok())
    {
        length += width;
    }
    std::str::from_utf8(&bytes[..length]).unwrap_or_default()
}

fn is_between_ascii(body: &[u8], range: &Range<usize>) -> bool {
    body[..range.start].last().is_none_or(u8::is_ascii) && body.get(range.end).is_none_or(u8::is_ascii)
}

/// Returns true if `range` contains only whole words when decoded as `legacy`.
fn contains_only_whole_words(body: &[u8], range: &Range<usize>, legacy: Charset) -> bool {
    let is_ascii_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
    let is_letters =
        || legacy.decode(&body[range.clone()]).chars().all(|c| c.is_alphabetic() && !c.is_ascii() || c == ' ');
    legacy.is_single_byte()
        && !is_ascii_letter(body[..range.start].last())
        && !is_ascii_letter(body.get(range.end))
        && is_letters()
}

pub(super) fn is_tag_delimiter(byte: u8) -> bool {
    matches!(byte, b'<' | b'>')
}

fn list_gaps<'a>(body: &'a [u8], ranges: &[Range<usize>]) -> impl Iterator<Item = &'a [u8]> {
    let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.end));
    starts.zip(ranges.iter().map(|range| range.start).chain([body.len()])).map(move |(start, end)| &body[start..end])
}

/// Returns the cost of the word around `range` in `legacy`, minus its cost with `range` decoded as UTF-8.
pub(super) fn compute_utf8_margin(body: &[u8], range: Range<usize>, legacy: Charset) -> i32 {
    if range.len() > MAX_SCORED_LENGTH && count_non_ascii_bytes(&body[range.clone()]) > MAX_SCORED_LENGTH / 2 {
        return i32::MAX;
    }
    let is_in_word = |byte: &&u8| {
        byte.is_ascii_graphic() && !is_tag_delimiter(**byte) || !byte.is_ascii() && legacy.is_single_byte()
    };
    let start = range.start - body[..range.start].iter().rev().take(CONTEXT_LENGTH).take_while(is_in_word).count();
    let end = range.end + body[range.end..].iter().take(CONTEXT_LENGTH).take_while(is_in_word).count();
    let parts = [
        legacy.decode(&body[start..range.start]),
        Charset::Utf8.decode(&body[range.clone()]),
        legacy.decode(&body[range.end..end]),
    ];
    model::cost(&legacy.decode(&body[start..end])) - model::cost(&parts.concat())
}

/// Returns the text around `offset` up to the nearest tags.
pub(super) fn find_text_node(body: &[u8], offset: usize) -> Range<usize> {
    let is_text = |byte: &&u8| !is_tag_delimiter(**byte);
    let before = body[..offset].iter().rev().take(MAX_NODE_RADIUS).take_while(is_text).count();
    offset - before..offset + body[offset..].iter().take(MAX_NODE_RADIUS).take_while(is_text).count()
}
