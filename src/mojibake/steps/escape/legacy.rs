//! The charset of byte escapes that are not UTF-8.

use foldhash::HashMap;

use super::form::{EscapeToken, EscapeValue};
use super::word::split_sequences;
use crate::charset::Charset;
use crate::charset::model::{self, BIT};

/// The cost by which the best charset must beat each one that gives another text: odds of 250 to 1.
const MIN_MARGIN: i32 = 8 * BIT;

/// Maximum number of unescaped bytes that the language model scores.
const MAX_SAMPLE_BYTES: usize = 1024;

/// Returns true if the byte escapes in `tokens` are UTF-8, apart from a few malformed ones.
pub(super) fn is_mostly_utf8(tokens: &[EscapeToken]) -> bool {
    let (mut valid_count, mut invalid_count) = (0, 0);
    let is_byte = |token: &EscapeToken| matches!(token.value, EscapeValue::Byte(_) | EscapeValue::Empty);
    for part in split_sequences(tokens).flat_map(|(_, tokens)| tokens.split(|token| !is_byte(token))) {
        let bytes =
            part.iter().filter_map(|token| if let EscapeValue::Byte(byte) = token.value { Some(byte) } else { None });
        for chunk in bytes.collect::<Vec<_>>().utf8_chunks() {
            valid_count += chunk.valid().bytes().filter(|byte| !byte.is_ascii()).count();
            invalid_count += chunk.invalid().len();
        }
    }
    // About a third of the bytes of Chinese, Japanese or Korean text are valid UTF-8 by accident.
    valid_count >= 2 * invalid_count
}

/// Python's `ascii` and JavaScript's `escape` write code points below U+0100 like bytes, beside `\u2019` or `%u2019`.
/// Converts `tokens` and returns true if they are such a mixture.
pub(super) fn convert_short_code_points(tokens: &mut [EscapeToken]) -> bool {
    let is_mixture = tokens.iter().any(|token| matches!(token.value, EscapeValue::Char('\u{100}'..)))
        && tokens.iter().all(|token| token.escape != super::Escape::Rtf);
    for token in tokens.iter_mut().filter(|_| is_mixture) {
        if let EscapeValue::Byte(byte) = token.value {
            token.value = EscapeValue::Char(byte.into());
        }
    }
    is_mixture
}

/// Splits off the last words of `sample` that have the same cost in every charset, so that they are scored once.
///
/// The second of two letters is no trail byte, and the model has one state after a small letter and a space.
fn split_ascii_suffix(sample: &[u8]) -> (&[u8], &[u8]) {
    let ascii_start = sample.iter().rposition(|byte| !byte.is_ascii()).map_or(0, |last| last + 1);
    let word_end = sample[ascii_start..].windows(3).position(|it| matches!(it, [b'a'..=b'z', b'a'..=b'z', b' ']));
    sample.split_at(word_end.map_or(sample.len(), |distance| ascii_start + distance + 3))
}

/// Returns the most likely charset of `bytes`, and whether it is certain. `context` is clean text of the same page.
pub(super) fn select_charset(bytes: &[u8], context: &str) -> (Charset, bool) {
    let sample = &bytes[..bytes.len().min(MAX_SAMPLE_BYTES)];
    let (sample, ascii_suffix) = split_ascii_suffix(sample);
    let context_costs = model::costs(context) + model::costs(&String::from_utf8_lossy(ascii_suffix));
    // Related charsets often give the same text.
    let mut costs_by_text = HashMap::default();
    let mut compute_cost = |charset: Charset| {
        let costs = *costs_by_text.entry(charset.decode(sample)).or_insert_with_key(|text| model::costs(text));
        (costs + context_costs).best_in(charset).1
    };
    let charsets = Charset::ALL.iter().filter(|&&charset| {
        charset != Charset::Utf8 && charset.to_encoding_rs().is_some() && charset.is_ascii_compatible()
    });
    let mut candidates: Vec<_> = charsets.map(|&charset| (compute_cost(charset), charset)).collect();
    candidates.sort_unstable();
    let (best_cost, best) = candidates[0];
    let text = best.decode(bytes);
    let mut rivals = candidates[1..].iter().take_while(|(cost, _)| *cost < best_cost + MIN_MARGIN);
    (best, rivals.all(|(_, rival)| rival.decode(bytes) == text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_suffix_adds_the_same_cost_in_every_charset() {
        let sample = b"caf\xe9 \xe0s \xc9t\xe9 au bord de la mer. Il fait beau";
        let (prefix, suffix) = split_ascii_suffix(sample);
        assert_eq!(suffix, b"bord de la mer. Il fait beau");
        let compute_difference = |charset: Charset| {
            let compute_costs = |bytes| model::costs(&charset.decode(bytes));
            compute_costs(sample).least() - (compute_costs(prefix) + compute_costs(suffix)).least()
        };
        for charset in [Charset::Windows1251, Charset::ShiftJis, Charset::Big5] {
            assert_eq!(compute_difference(charset), compute_difference(Charset::Windows1252), "{charset:?}");
        }
    }
}
