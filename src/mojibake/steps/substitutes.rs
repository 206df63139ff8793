//! Characters other than `?` and U+FFFD that stand for lost ones: `¿`, and U+FFFD that was misread in turn.

use std::ops::Range;
use std::sync::LazyLock;

use super::inversion::{ChainInversion, expand_range_over_letters};
use super::{Loss, Step};
use crate::charset::Charset;
use crate::charset::model::{self, BIT};
use crate::mojibake::Chain;

/// The score at which `¿` counts as a substitute: one English contraction, or two other words.
pub(crate) const MIN_INVERTED_MARK_SCORE: u32 = 6;

/// Bytes after a `¿` in which the `?` that closes a Spanish question is looked for.
const MAX_QUESTION_BYTES: usize = 400;

/// Returns true unless the `¿` at `offset` of `text` stands where a question can begin.
pub(crate) fn is_misplaced_inverted_mark(text: &str, offset: usize) -> bool {
    let (before, after) = (&text[..offset], &text[offset + '¿'.len_utf8()..]);
    let is_closed = after.bytes().take(MAX_QUESTION_BYTES).take_while(|&byte| byte != b'<').any(|byte| byte == b'?');
    let is_attached = before.ends_with(|it: char| it.is_ascii_alphabetic());
    is_attached && (!is_closed || starts_with_contraction_suffix(after)) || after.starts_with("¿¿") && !is_closed
}

/// Returns true if `after` starts with what follows the apostrophe of an English contraction.
pub(super) fn starts_with_contraction_suffix(after: &str) -> bool {
    let suffix = after.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default();
    matches!(suffix, "s" | "t" | "re" | "ve" | "ll" | "d" | "m")
}

/// Finds the `¿` in `run` that Oracle databases and some converters write for a character that their charset lacks.
pub(crate) fn find_inverted_marks(run: &str) -> Option<ChainInversion> {
    let mut inversion =
        ChainInversion { chain: [Step::Lost { loss: Loss::InvertedQuestionMark }].into(), ..ChainInversion::default() };
    let mut polish_count = 0;
    for (start, mark) in run.match_indices('¿') {
        let end = start + mark.len();
        let is_in_question = run[end..].bytes().take(MAX_QUESTION_BYTES).any(|byte| byte == b'?');
        let is_misplaced = is_misplaced_inverted_mark(run, start);
        match inversion.occurrences.last_mut() {
            Some((range, _)) if range.end == start => range.end = end,
            _ if is_misplaced || !is_in_question => inversion.occurrences.push((start..end, None)),
            _ => {}
        }
        if run[..start].ends_with('¿') {
            continue;
        }
        let end = run.len() - run[end..].trim_start_matches('¿').len();
        let word = expand_range_over_letters(run, start..end);
        let (before, after) = (&run[word.start..start], &run[end..word.end]);
        if is_misplaced && !after.starts_with(char::is_uppercase) {
            let score = match after {
                _ if starts_with_contraction_suffix(after) && before.is_ascii() => MIN_INVERTED_MARK_SCORE,
                "" if end - start >= 6 * mark.len() => 3,
                "" => 2,
                // `hola¿qué tal` is a question without its space and its end.
                _ if model::costs(&format!("{before} {after}")).best().0.code() == "es"
                    && after.len() > 2
                    && before.len() > 2 =>
                {
                    1
                }
                _ => 3,
            };
            let score_with = |letter: char| model::cost(&format!("{before}{letter}{after}"));
            polish_count += usize::from("’éeščłńș".chars().all(|other| score_with('ż') + 2 * BIT < score_with(other)));
            inversion.scored_words.push((word, score));
        }
    }
    // The byte BF is also `ż` in two Central European charsets, and part of many misread UTF-8 characters.
    let is_misread = run.contains(['³', '±', '¹', '¶', '¼', '½', '¾', '¬', '¦', 'Ã', 'Ð', 'Ñ']) && !run.contains("¿¿");
    if is_misread || polish_count * 2 > inversion.scored_words.len() {
        inversion.chain = Chain::default();
    }
    (!inversion.occurrences.is_empty()).then_some(inversion)
}

/// The multi-byte charsets that read the UTF-8 bytes of U+FFFD as valid text, each with the first character of that.
pub(crate) static MISREAD_REPLACEMENT_STARTS: LazyLock<Vec<(char, Charset)>> = LazyLock::new(|| {
    let charsets = Charset::ALL.iter().filter(|charset| !charset.is_single_byte() && charset.is_ascii_compatible());
    let mut starts: Vec<_> = charsets
        .filter_map(|&read| {
            let stored =
                String::from_utf8(create_replacement_chain(read).0[1].apply_to_bytes("\u{fffd}\u{fffd}".as_bytes()))
                    .ok()?;
            Some((stored.chars().next()?, read)).filter(|_| !stored.contains(char::REPLACEMENT_CHARACTER))
        })
        .collect();
    starts.dedup_by_key(|(start, _)| *start);
    starts
});

pub(crate) fn create_replacement_chain(read: Charset) -> Chain {
    [Step::Lost { loss: Loss::Replacement }, Step::Misread { written: Charset::Utf8, read }].into()
}

/// Returns the range from `start` that is UTF-8 with U+FFFD read as `charset`, and the number of U+FFFD in it.
pub(crate) fn measure_misread_replacements(text: &str, start: usize, charset: Charset) -> (Range<usize>, usize) {
    const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
    /// Bytes of other UTF-8 characters that may stand between two U+FFFD.
    const MAX_GAP_BYTES: usize = 16;
    let (mut bytes, mut checked, mut last_match_end) = (Vec::new(), 0, 0);
    let (mut end, mut count) = (start, 0);
    for (offset, character) in text[start..].char_indices() {
        if character.is_ascii() || !charset.encode_into(character, &mut bytes) {
            break;
        }
        let unchecked = &bytes[checked..];
        let valid_length = match str::from_utf8(unchecked) {
            Err(error) if error.error_len().is_some() => break,
            Err(error) => error.valid_up_to(),
            Ok(valid) => valid.len(),
        };
        if unchecked[..valid_length].windows(3).any(|window| window == REPLACEMENT) {
            (end, count, last_match_end) = (start + offset + character.len_utf8(), count + 1, bytes.len());
        } else if bytes.len() > last_match_end + MAX_GAP_BYTES || count == 0 && bytes.len() >= REPLACEMENT.len() {
            break;
        }
        checked += valid_length;
    }
    (start..end, count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derives_the_misread_replacements_of_each_charset() {
        for text in ["锟斤拷", "嚙踝蕭", "占쏙옙", "鐃緒申"] {
            let &(_, charset) = MISREAD_REPLACEMENT_STARTS.iter().find(|(start, _)| text.starts_with(*start)).unwrap();
            assert_eq!(measure_misread_replacements(&format!("{text}{text}。"), 0, charset), (0..2 * text.len(), 4));
        }
        assert_eq!(measure_misread_replacements("占有率", 0, Charset::EucKr).1, 0);
    }

    #[test]
    fn scores_inverted_marks_outside_questions() {
        let score = |run: &str| find_inverted_marks(run).map_or(0, |inversion| inversion.compute_score(run));
        for damaged in ["It¿s late", "le c¿ur de l¿homme"] {
            assert!(score(damaged) >= MIN_INVERTED_MARK_SCORE, "{damaged}");
        }
        for clean in
            ["¿Vienes? Sí, pero¿cuándo?", "¿¿¿Qué dices???", "Hola, ¿com estàs", "bueno¿como estas amigo¿donde vives"]
        {
            assert!(score(clean) < MIN_INVERTED_MARK_SCORE, "{clean}");
        }
    }
}
