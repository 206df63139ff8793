//! Classifies the invalid sequences of a mostly UTF-8 page: as byte edits, truncation, legacy text or unexplained.

use std::ops::Range;

use super::Charset;
use super::detect_legacy::{CharsetHints, detect_charset, score_decoded_anomaly};
use super::detect_mixed::{compute_utf8_margin, find_text_node, is_tag_delimiter};
use super::edited_utf8::{find_edited_runs, is_invertible_sequence};
use super::encoding_runs::{EncodingRun, EncodingRuns, RunEncoding};
use super::model::{self, BIT, LanguageContext};
use super::non_ascii::{count_non_ascii_bytes, count_utf8_errors, find_enclosing_run, find_run_end, has_valid_lead};
use crate::markup::parse_reference;
use crate::mojibake::steps::StepFamily;

/// Text with at least this many UTF-8 errors, and one error per this many non-ASCII bytes, is all legacy text.
const LEGACY_ERROR_COUNT: usize = 4;

/// The number of ASCII bytes on each side of a legacy run that are scored with it.
const CONTEXT_LENGTH: usize = 10;

/// The maximum distance from legacy text of a word that is valid UTF-8 only by chance.
const MAX_EXTENSION_DISTANCE: usize = 400;

/// A legacy run that is this much less plausible than noise is unexplained.
const MAX_RUN_ANOMALY: i32 = 12 * BIT;

/// If the page has unexplained bytes, legacy runs must have this many times as many non-ASCII bytes.
const MIN_EXPLAINED_RATIO: usize = 2;

/// The number of errors at the start of a page that [`has_broken_sequences`] examines.
const PROBED_ERROR_COUNT: usize = 8;

/// The windows-1252 punctuation and symbols that templates put beside UTF-8 words.
const LEGACY_PUNCTUATION: &[u8] = b"\x80\x85\x91\x92\x93\x94\x96\x97\xa0\xa9\xab\xae\xbb";

/// Lists the invalid sequences of `body`.
fn list_utf8_errors(body: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let error = std::str::from_utf8(&body[offset..]).err()?;
        let start = offset + error.valid_up_to();
        offset = error.error_len().map_or(body.len(), |length| start + length);
        Some(start..offset)
    })
}

/// Returns true if the first errors of `body` are fragments of UTF-8 sequences, regardless of the error count.
pub(super) fn has_broken_sequences(body: &[u8]) -> bool {
    // The continuation bytes after a line break are errors of their own.
    let errors =
        list_utf8_errors(body).filter(|error| body[error.start] >= 0xc0 || !body[..error.start].ends_with(b"\n"));
    errors
        .take(PROBED_ERROR_COUNT)
        .all(|error| is_invertible_sequence(body, error.start) || follows_referenced_byte(body, error.start))
}

/// Returns the encoding runs of a mostly UTF-8 page. If `allows_legacy` is false, no run is in a legacy charset.
pub(super) fn find_runs(body: &[u8], hints: CharsetHints, allows_legacy: bool) -> EncodingRuns {
    let mut errors: Vec<_> = list_utf8_errors(body).collect();
    let context = LanguageContext::from_page(body);
    let mut runs =
        if StepFamily::ByteEdit.is_enabled() { find_edited_runs(body, &errors, &context) } else { Vec::new() };
    remove_covered_errors(&mut errors, &runs);

    let (mut legacy_ranges, mut classified_end) = (Vec::<Range<usize>>::new(), 0);
    let edited_count = runs.len();
    for error in &errors {
        if error.start < classified_end {
            continue;
        }
        let run = match body[error.start..] {
            [0xed, 0xa0..=0xaf, 0x80..=0xbf, 0xed, 0xb0..=0xbf, 0x80..=0xbf, ..] => {
                EncodingRun { range: error.start..error.start + 6, encoding: RunEncoding::Surrogates }
            }
            _ if follows_referenced_byte(body, error.start) => {
                EncodingRun { range: error.clone(), encoding: RunEncoding::UnescapedByte }
            }
            _ => {
                let previous_end = classified_end.max(
                    runs[..edited_count][..runs[..edited_count].partition_point(|run| run.range.start < error.start)]
                        .last()
                        .map_or(0, |run| run.range.end),
                );
                match classify_error(body, error, previous_end).filter(|_| allows_legacy) {
                    Some(range) => {
                        classified_end = range.end;
                        legacy_ranges.push(range);
                        continue;
                    }
                    None => EncodingRun {
                        range: error.clone(),
                        encoding: if is_truncation(body, error) {
                            RunEncoding::Truncated
                        } else {
                            RunEncoding::Invalid
                        },
                    },
                }
            }
        };
        classified_end = run.range.end;
        runs.push(run);
    }
    runs.sort_by_key(|run| run.range.start);

    let samples = legacy_ranges.iter().map(|range| &body[expand_to_word(body, range)]);
    let legacy = (!legacy_ranges.is_empty())
        .then(|| detect_charset(&model::sample_of(samples), hints, Some(&context)))
        .flatten();
    // Single windows-1252 symbols are common in UTF-8 pages, but not at the start or in the middle of a word.
    let is_symbol_in_word = |range: &Range<usize>| {
        matches!(body[range.end - 1..], [0xa2..=0xaa | 0xac | 0xae..=0xb3 | 0xb6 | 0xb8..=0xbe, b'a'..=b'z', ..])
    };
    let is_common_charset =
        |charset: Charset| charset == Charset::Windows1252 && !legacy_ranges.iter().any(is_symbol_in_word);
    let legacy = legacy.filter(|legacy| is_common_charset(legacy.charset) || !are_utf8_fragments(body, &legacy_ranges));
    let legacy = legacy.filter(|_| !are_stray_latin_continuation_bytes(body, &legacy_ranges));

    if let Some(charset) = legacy.as_ref().map(|legacy| legacy.charset) {
        let mut legacy_runs = build_legacy_runs(body, &legacy_ranges, charset);
        // One text node seldom has two unrelated faults, so a short run beside an edit is likelier to be part of it.
        let edited: Vec<_> =
            runs.iter().filter(|run| matches!(run.encoding, RunEncoding::Edited { .. })).cloned().collect();
        legacy_runs.retain(|run| {
            let is_beside_edit = !edited.is_empty()
                && count_non_ascii_bytes(&body[run.range.clone()]) <= char::MAX.len_utf8()
                && is_covered_by_runs(&edited, &find_text_node(body, run.range.start));
            !is_beside_edit
                && !is_isolated_invalid_byte(body, &run.range)
                && is_plausible_in_charset(body, &run.range, charset, &context)
        });
        runs.retain(|run| !is_covered_by_runs(&legacy_runs, &run.range));
        runs.extend(legacy_runs);
        runs.sort_by_key(|run| run.range.start);
    }
    let runs = reject_runs_beside_invalid_bytes(body, add_invalid_runs(body, runs));
    EncodingRuns::with_embedded_runs(
        body,
        Charset::Utf8,
        runs,
        legacy.map(|legacy| legacy.ambiguous_charsets).unwrap_or_default(),
    )
}

/// Returns true if the bytes in `ranges` are all lead bytes, or all continuation bytes, of valid characters in `body`.
///
/// Such bytes, like a single byte, are more likely fragments of those characters than text in an uncommon charset.
fn are_utf8_fragments(body: &[u8], ranges: &[Range<usize>]) -> bool {
    let bytes = || ranges.iter().flat_map(|range| &body[range.clone()]).copied();
    if !bytes().all(|byte| byte < 0xc0) && !bytes().all(|byte| byte >= 0xc2) {
        return false;
    }
    if bytes().count() == 1 {
        return true;
    }
    let mut is_used = [false; 256];

    body.utf8_chunks().flat_map(|chunk| chunk.valid().bytes()).for_each(|byte| is_used[usize::from(byte)] = true);
    bytes().filter(|&byte| is_used[usize::from(byte)]).count() * 10 >= bytes().count() * 9
}

/// Returns true if `ranges` contain only a few continuation bytes next to ASCII letters, and at least half of them also
/// occur as the last byte of a Latin letter in `body`.
fn are_stray_latin_continuation_bytes(body: &[u8], ranges: &[Range<usize>]) -> bool {
    const MAX_ORPHAN_COUNT: usize = 4;
    let offsets = || ranges.iter().flat_map(Range::clone).filter(|&offset| !body[offset].is_ascii());
    let is_letter = |offset: usize| body.get(offset).is_some_and(u8::is_ascii_lowercase);
    let is_orphan = |offset: usize| body[offset] < 0xc0 && (is_letter(offset.wrapping_sub(1)) || is_letter(offset + 1));
    let ends_letter = |&offset: &usize| body.windows(2).any(|it| matches!(it[0], 0xc3..=0xc8) && it[1] == body[offset]);
    offsets().nth(MAX_ORPHAN_COUNT).is_none()
        && offsets().all(is_orphan)
        && offsets().filter(ends_letter).count() * 2 >= offsets().count()
}

fn is_covered_by_runs(runs: &[EncodingRun], range: &Range<usize>) -> bool {
    runs.get(runs.partition_point(|run| run.range.end <= range.start)).is_some_and(|run| run.range.start < range.end)
}

fn remove_covered_errors(errors: &mut Vec<Range<usize>>, runs: &[EncodingRun]) {
    errors.retain(|error| !is_covered_by_runs(runs, error));
}

/// Adds a run for each invalid sequence between `runs`, so that the rest of the page is valid UTF-8.
fn add_invalid_runs(body: &[u8], runs: Vec<EncodingRun>) -> Vec<EncodingRun> {
    let mut complete: Vec<EncodingRun> = Vec::with_capacity(runs.len());
    for run in runs.into_iter().map(Some).chain([None]) {
        let (start, end) =
            (complete.last().map_or(0, |last| last.range.end), run.as_ref().map_or(body.len(), |run| run.range.start));
        let errors = list_utf8_errors(&body[start..end]).map(|error| start + error.start..start + error.end);
        complete.extend(errors.map(|range| EncodingRun { range, encoding: RunEncoding::Invalid }).chain(run));
    }
    complete
}

/// Marks legacy and edited runs as invalid if their text node also has unexplained bytes.
fn reject_runs_beside_invalid_bytes(body: &[u8], mut runs: Vec<EncodingRun>) -> Vec<EncodingRun> {
    let is_invalid = |run: &&EncodingRun| run.encoding == RunEncoding::Invalid;
    let mut nodes: Vec<EncodingRun> = Vec::new();
    for run in runs.iter().filter(is_invalid) {
        if nodes.last().is_none_or(|node| node.range.end < run.range.end) {
            let node = find_text_node(body, run.range.start);
            let start = node.start.max(nodes.last().map_or(0, |last| last.range.end));
            nodes.push(EncodingRun { range: start..node.end, encoding: RunEncoding::Invalid });
        }
    }
    let count_bytes = |predicate: fn(RunEncoding) -> bool| -> usize {
        runs.iter()
            .filter(|run| predicate(run.encoding))
            .map(|run| count_non_ascii_bytes(&body[run.range.clone()]))
            .sum()
    };
    // Some bytes of an unknown corruption match a legacy charset by chance.
    let is_minor = count_bytes(|it| matches!(it, RunEncoding::Charset(_)))
        < MIN_EXPLAINED_RATIO * count_bytes(|it| it == RunEncoding::Invalid);
    let count = runs.len();
    runs.retain(|run| !(is_minor && matches!(run.encoding, RunEncoding::Charset(_))));
    runs.retain(|run| {
        !matches!(run.encoding, RunEncoding::Charset(_) | RunEncoding::Edited { .. })
            || !is_covered_by_runs(&nodes, &run.range)
    });
    if runs.len() == count { runs } else { add_invalid_runs(body, runs) }
}

/// Returns true for a byte from 80 to 9F after a reference to a Latin-1 character. `htmlentities` leaves such bytes.
fn follows_referenced_byte(body: &[u8], offset: usize) -> bool {
    let is_c1 = |byte: &&u8| (0x80..0xa0).contains(*byte);
    let before = &body[..offset - body[..offset].iter().rev().take(2).take_while(is_c1).count()];
    let ampersand =
        before.iter().rev().take(10).position(|&byte| byte == b'&').map(|distance| before.len() - distance - 1);
    is_c1(&&body[offset])
        && ampersand
            .and_then(|start| parse_reference(&before[start..], false).filter(|it| start + it.len == before.len()))
            .is_some_and(|reference| match reference.first {
                'Â'..='ô' => true,
                '\u{a0}'..='¿' => before[..before.len() - reference.len].ends_with(b";"),
                _ => false,
            })
}

/// Returns the range that may be legacy text, or `None` if `error` is a fragment of UTF-8. The range starts at
/// `min_start` or later.
fn classify_error(body: &[u8], error: &Range<usize>, min_start: usize) -> Option<Range<usize>> {
    // Without a limit, the cost would be quadratic in the length of a non-ASCII run.
    let window = min_start.max(error.start.saturating_sub(96))..body.len().min(error.end + 96);
    let local = find_enclosing_run(&body[window.clone()], error.start - window.start);
    let sequence = window.start + local.start..window.start + local.end;
    let valid: String = body[sequence.clone()].utf8_chunks().map(|chunk| chunk.valid()).collect();
    let bigrams = || valid.chars().zip(valid.chars().skip(1));
    let is_text = valid.chars().all(|it| model::is_ordinary(' ', it) || model::is_ordinary(it, ' '))
        || bigrams().filter(|&(first, second)| model::is_ordinary(first, second)).count() * 2 > bigrams().count();
    let is_utf8 = valid.is_empty() || is_text && valid.len() >= (sequence.len() - valid.len()) * 2;
    let node = find_text_node(body, error.start);
    let nearby = &body[node.start.max(error.start.saturating_sub(96))..node.end.min(window.end)];
    let error_count = count_utf8_errors(nearby);
    let is_among_legacy =
        error_count >= LEGACY_ERROR_COUNT && error_count * LEGACY_ERROR_COUNT >= count_non_ascii_bytes(nearby);
    let is_lead_in_use = || has_valid_lead(&body[node.clone()], body[error.start]);
    match body[error.clone()] {
        _ if is_truncation(body, error) && !is_among_legacy && (is_utf8 || error.len() > 1 && valid.is_empty()) => None,
        _ if !is_utf8 || is_among_legacy => Some(sequence.start..find_run_end(body, error.start)),
        // A fragment of a sequence whose other bytes were replaced by ASCII punctuation.
        [0x80..0xc0] if matches!(body[..sequence.start], [.., previous, b'\'' | b'?' | b'_'] if !previous.is_ascii_alphanumeric()) => {
            None
        }
        [0xc2 | 0xc3]
            if body.get(error.end).is_some_and(u8::is_ascii_whitespace)
                && !body[..error.start].last().is_some_and(u8::is_ascii_uppercase) =>
        {
            None
        }
        [lead @ 0xc2..=0xd1]
            if matches!(body.get(error.end), Some(b'\'' | b'?' | b'_' | b' ' | b'\n'))
                && has_valid_lead(
                    &body[error.start.saturating_sub(1 << 14)..body.len().min(error.start + (1 << 14))],
                    lead,
                ) =>
        {
            None
        }
        // A lead byte that valid characters of the same text use too.
        [0xc2..=0xf4, ..] if error.len() > 1 && !valid.is_empty() || is_lead_in_use() => None,
        // Punctuation may come from a legacy charset, but no letter does in the middle of a UTF-8 word.
        [byte] if valid.contains(char::is_alphabetic) && !LEGACY_PUNCTUATION.contains(&byte) && byte < 0xc0 => None,
        _ => Some(error.clone()),
    }
}

/// Returns true if `error` is a partial character left by truncation at the start or end of a text.
fn is_truncation(body: &[u8], error: &Range<usize>) -> bool {
    const ELLIPSES: [&[u8]; 5] = [b"..", "…".as_bytes(), b"&hellip;", b"&#8230;", b"[..."];
    let (before, after) = (&body[..error.start], &body[error.end..]);
    let previous = before.last().copied().unwrap_or(b' ');
    if let [0x80..0xc0] = body[error.clone()] {
        let is_orphan = |byte: &&u8| (0x80..0xc0).contains(*byte);
        let before = before.trim_ascii_end();
        let starts_text =
            before.is_empty() || before.ends_with(b">") || ELLIPSES.iter().any(|mark| before.ends_with(mark));
        let rest = &after[after.iter().take(2).take_while(is_orphan).count()..];
        let next = rest[..rest.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        return starts_text
            && next.is_some_and(|next| next > '\u{370}' && next.is_alphabetic())
            && !b"\x93\x84\xab\xa0".contains(&body[error.start]);
    }
    let rest = after.trim_ascii_start();
    let ends_text =
        rest.is_empty() || matches!(rest[0], b'<' | b'"') || ELLIPSES.iter().any(|mark| rest.starts_with(mark));
    ends_text
        && match body[error.clone()] {
            [0xc2..=0xf4, ..] if after.is_empty() => true,
            [0xe0..=0xf4, 0x80..0xa0, ..] => true,
            [0xe0..=0xf4, _, ..] => !previous.is_ascii_alphabetic() || matches!(body[error.start], 0xe1),
            // In legacy text these are capitals, which do not end a lower-case word.
            [0xc2..=0xc5 | 0xc8 | 0xce..=0xd1 | 0xd7..=0xdb] if !previous.is_ascii_uppercase() && previous > b' ' => {
                true
            }
            [lead @ 0xc2..=0xf4] => has_valid_lead(&body[find_text_node(body, error.start)], lead),
            _ => false,
        }
}

/// Joins `ranges`, and extends them over neighbouring words that are valid UTF-8 only by chance.
fn build_legacy_runs(body: &[u8], ranges: &[Range<usize>], charset: Charset) -> Vec<EncodingRun> {
    let mut runs: Vec<EncodingRun> = Vec::new();
    for (index, range) in ranges.iter().enumerate() {
        let bounds =
            runs.last().map_or(0, |last| last.range.end)..ranges.get(index + 1).map_or(body.len(), |next| next.start);
        let extended = extend_range(body, range.clone(), bounds, charset);
        match runs.last_mut() {
            Some(last) if is_mergeable_gap(&body[last.range.end..extended.start], charset) => {
                last.range.end = extended.end
            }
            _ => runs.push(EncodingRun { range: extended, encoding: RunEncoding::Charset(charset) }),
        }
    }
    runs
}

/// Returns true if `gap`, between two legacy ranges, belongs to them. Short multi-byte words are often valid UTF-8.
fn is_mergeable_gap(gap: &[u8], charset: Charset) -> bool {
    !gap.iter().any(|&byte| is_tag_delimiter(byte))
        && (gap.is_ascii() || !charset.is_single_byte() && count_non_ascii_bytes(gap) <= CONTEXT_LENGTH)
}

/// Returns true if `range` has one or two non-ASCII bytes, in a word that is binary data or has UTF-8 letters.
///
/// A word is written in one charset, though its punctuation may come from another.
fn is_isolated_invalid_byte(body: &[u8], range: &Range<usize>) -> bool {
    const MAX_NON_ASCII_COUNT: usize = 2;
    const MAX_WORD_RADIUS: usize = 24;
    const MIN_SYMBOL_COUNT: usize = 2;
    let non_ascii_bytes = || body[range.clone()].iter().filter(|byte| !byte.is_ascii());
    if non_ascii_bytes().nth(MAX_NON_ASCII_COUNT).is_some()
        || non_ascii_bytes().all(|byte| LEGACY_PUNCTUATION.contains(byte))
    {
        return false;
    }
    let is_in_word = |byte: &&u8| !byte.is_ascii_whitespace() && !b"<>\"".contains(byte);
    let before = body[..range.start].iter().rev().take(MAX_WORD_RADIUS).take_while(is_in_word);
    let rest = before.chain(body[range.end..].iter().take(MAX_WORD_RADIUS).take_while(is_in_word));
    // The lead bytes of Greek, Cyrillic, Hebrew and Arabic letters.
    let has_utf8_letter = rest.clone().any(|byte| (0xce..=0xdb).contains(byte));
    has_utf8_letter || rest.filter(|byte| byte.is_ascii_control() || b"`^".contains(byte)).count() >= MIN_SYMBOL_COUNT
}

fn is_plausible_in_charset(body: &[u8], range: &Range<usize>, charset: Charset, context: &LanguageContext) -> bool {
    let text = charset.decode(&body[expand_to_word(body, range)]);
    !text.contains(
        |character| matches!(character, '\u{80}'..'\u{a0}' | '\u{2500}'..'\u{25a0}' | char::REPLACEMENT_CHARACTER),
    ) && score_decoded_anomaly(&text, charset, context) < MAX_RUN_ANOMALY
}

fn expand_to_word(body: &[u8], range: &Range<usize>) -> Range<usize> {
    let is_in_word = |byte: &&u8| byte.is_ascii() && !is_tag_delimiter(**byte) && !b"\"&;=".contains(byte);
    let before = body[..range.start].iter().rev().take(CONTEXT_LENGTH).take_while(is_in_word).count();
    range.start - before..range.end + body[range.end..].iter().take(CONTEXT_LENGTH).take_while(is_in_word).count()
}

/// Extends `range` within `bounds` over words that have a lower cost in `charset`, and over an ASCII trail byte.
fn extend_range(body: &[u8], mut range: Range<usize>, bounds: Range<usize>, charset: Charset) -> Range<usize> {
    let is_stop = |byte: &u8| !byte.is_ascii() || is_tag_delimiter(*byte);
    let is_legacy_word = |word: &Range<usize>| {
        let is_valid = !word.is_empty() && std::str::from_utf8(&body[word.clone()]).is_ok();
        is_valid
            && bounds.start <= word.start
            && word.end <= bounds.end
            && compute_utf8_margin(body, word.clone(), charset) < 0
    };
    while let Some(gap @ 1..) =
        body[bounds.start..range.start].iter().rev().take(MAX_EXTENSION_DISTANCE).position(is_stop)
        && !is_tag_delimiter(body[range.start - gap - 1])
        && let word = find_enclosing_run(body, range.start - gap - 1)
        && is_legacy_word(&word)
    {
        range.start = word.start;
    }
    while let Some(gap @ 1..) = body[range.end..bounds.end].iter().take(MAX_EXTENSION_DISTANCE).position(is_stop)
        && let word = (range.end + gap..find_run_end(body, range.end + gap))
        && is_legacy_word(&word)
    {
        range.end = word.end;
    }
    let has_trail_byte = !charset.is_single_byte() && range.end < bounds.end && (0x40..0x7f).contains(&body[range.end]);
    range.start..range.end + usize::from(has_trail_byte)
}
