//! Escapes in a notation that the table lacks: an affix and a number that recur inside words.

use std::ops::Range;

use foldhash::HashMap;

use super::decode::match_escape_forms;
use super::evidence::MIN_ESCAPE_SCORE;
use super::form::{EscapeForm, FORMS, PayloadUnit};
use super::{Escape, RunContext};
use crate::charset::model;
use crate::mojibake::Chain;
use crate::mojibake::steps::ChainInversion;

/// The score at which an unknown form counts as damage: three distinct words with an escape inside each.
pub(crate) const MIN_UNKNOWN_ESCAPE_SCORE: u32 = 3 * MIN_ESCAPE_SCORE;

/// The number of plausible letters that count as three words in a script without spaces.
const MIN_UNSPACED_LETTERS: usize = 8;

/// Maximum number of affixes that are tried for one run.
const MAX_AFFIXES: usize = 4;

/// The ways to read the number: radix, minimum and maximum digit count, and unit.
const NUMBER_FORMATS: [(u32, usize, usize, PayloadUnit); 4] = [
    (16, 2, 2, PayloadUnit::Byte),
    (16, 4, 4, PayloadUnit::Utf16),
    (16, 2, 6, PayloadUnit::CodePoint),
    (10, 3, 5, PayloadUnit::CodePoint),
];

/// Returns true for punctuation that does not join words or numbers in ordinary text.
pub(crate) fn is_affix_punctuation(byte: u8) -> bool {
    byte.is_ascii_punctuation() && !b"-.,:;/'\"`".contains(&byte)
}

/// Returns the prefix that explains most words of `run` as words with escaped letters, and its escapes.
pub(crate) fn find_unknown_escapes(run: &str, context: &RunContext) -> Option<(String, ChainInversion)> {
    let mut counts: HashMap<_, usize> = HashMap::default();
    for start in (0..run.len()).filter(|&start| is_affix_punctuation(run.as_bytes()[start])) {
        parse_affixes(run, start).into_iter().for_each(|affixes| *counts.entry(affixes).or_default() += 1);
    }
    let mut affixes: Vec<_> =
        counts.into_iter().filter(|((prefix, _), _)| FORMS.iter().all(|form| form.prefix != *prefix)).collect();
    affixes.sort_by_key(|&((prefix, suffix), count)| {
        (std::cmp::Reverse((count, prefix.len() + suffix.len())), prefix, suffix)
    });
    let forms = affixes.into_iter().take(MAX_AFFIXES).flat_map(|((prefix, suffix), _)| {
        // The notation only selects the rules that exclude URLs and paths; no chain names it.
        NUMBER_FORMATS.map(|(radix, min_digits, max_digits, unit)| {
            let digit_count = min_digits..=max_digits;
            EscapeForm { escape: Escape::Percent, prefix, radix, digit_count, suffix, unit, is_ambiguous: true }
        })
    });
    let matches = forms.filter_map(|form| {
        // Two hexadecimal digits in a legacy charset explain any identifier, such as `table_ba`.
        let mut found = match_escape_forms(run, std::slice::from_ref(&form), context, false)?.inversion;
        let decoded = found.restore_run(run).filter(|_| !found.scored_words.is_empty())?;
        let has_digit =
            |range: &Range<usize>| run[range.clone()].contains(|character: char| character.is_ascii_digit());
        let has_letters =
            found.occurrences.iter().flat_map(|(_, text)| text).any(|text| text.contains(char::is_alphabetic));
        if !has_letters || !model::is_plausible(&decoded) {
            return None;
        }
        found.scored_words.retain(|(range, _)| has_digit(range));
        // A script without spaces has one long word in place of several.
        let letter_count =
            decoded.chars().filter(|&character| character >= '\u{e00}' && model::is_letter(character)).count();
        if letter_count >= MIN_UNSPACED_LETTERS && run.is_ascii() {
            found.scored_words.first_mut()?.1 = MIN_UNKNOWN_ESCAPE_SCORE;
        }
        Some((form.prefix, found))
    });
    let (prefix, mut best) = matches.min_by_key(|(_, found)| std::cmp::Reverse(found.compute_score(run)))?;
    // A number at the edge of a word is a footnote or an index.
    best.scored_words.retain(|&(_, score)| score >= MIN_ESCAPE_SCORE / 2);
    best.discard_original_texts();
    (!best.scored_words.is_empty()).then(|| (prefix.into(), ChainInversion { chain: Chain::default(), ..best }))
}

/// Returns the prefix and suffix of the number that the punctuation at `start` introduces, as in `[U+00E9]`.
fn parse_affixes(run: &str, start: usize) -> Option<(&str, &str)> {
    const MAX_PREFIX_BYTES: usize = 6;
    let bytes = run.as_bytes();
    let count_digits =
        |offset: usize| bytes[offset..].iter().take(6).take_while(|byte| byte.is_ascii_hexdigit()).count();
    let is_number = |offset: &usize| {
        let digits = &bytes[*offset..*offset + count_digits(*offset)];
        let is_after_marker = !bytes[offset - 1].is_ascii_alphanumeric() || b"uUxX".contains(&bytes[offset - 1]);
        is_after_marker && digits.len() >= 2 && digits.iter().any(u8::is_ascii_digit)
    };
    let prefix_length = bytes[start..].iter().take(MAX_PREFIX_BYTES).take_while(|byte| byte.is_ascii_graphic()).count();
    let number_start = (start + 1..=start + prefix_length).find(is_number)?;
    let number_end = number_start + count_digits(number_start);
    // In `U+00E9` and `cid:233`, letters belong to the prefix.
    let start = start - usize::from(bytes[start] == b'+' && bytes[..start].ends_with(b"U"));
    let prefix = &run[start..number_start];
    let has_suffix = match bytes.get(number_end) {
        Some(b';') => true,
        Some(&next) => is_affix_punctuation(next) && !run[number_end..].starts_with(prefix),
        None => false,
    };
    Some((prefix, &run[number_end..number_end + usize::from(has_suffix)]))
}
