//! Minimizes a failing page by delta debugging.

use crate::charset::Charset;

/// The result of testing a reduced page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrialResult {
    /// The filter was run and the error occurred.
    Reproduced,
    /// The filter was run and the error did not occur.
    NotReproduced,
    /// The reduced page is not a valid test case, so the filter was not run.
    Invalid,
}

/// Bounds the total number of trials. An invalid page needs no filter run, but checking it still takes time.
const TRIALS_PER_RUN: usize = 20;

/// A longer non-ASCII word is assumed to be in a script without spaces, and is split into characters.
const MAX_WORD_BYTES: usize = 40;
const MAX_CHARACTER_BYTES: usize = 4;

/// Removes successively smaller ranges of `body` while the error reproduces, in at most `remaining_runs` filter runs.
/// The last page for which `try_page` returned [`TrialResult::Reproduced`] is the smallest.
pub(super) fn minimize_body(
    body: &[u8],
    charset: Charset,
    mut remaining_runs: usize,
    mut try_page: impl FnMut(&[u8]) -> TrialResult,
) {
    let mut remaining_trials = remaining_runs.saturating_mul(TRIALS_PER_RUN);
    let mut tokens = split_tokens(body, charset);
    let mut chunk_size = tokens.len();
    while chunk_size > 1 {
        chunk_size = chunk_size.min(tokens.len()).div_ceil(2);
        // Start at the end, since the declarations at the start are usually required.
        let mut end = tokens.len();
        while end > 0 && remaining_runs > 0 && remaining_trials > 0 {
            let start = end.saturating_sub(chunk_size);
            let trial = try_page(&[tokens[..start].concat(), tokens[end..].concat()].concat());
            if trial == TrialResult::Reproduced {
                tokens.drain(start..end);
            }
            remaining_runs -= usize::from(trial != TrialResult::Invalid);
            remaining_trials -= 1;
            end = start;
        }
    }
}

/// Splits `body` into tags and words. Only UTF-16 and ISO-2022-JP can have `<`, `>` or whitespace bytes inside a
/// character, and there a wrong split only produces an invalid trial.
fn split_tokens(body: &[u8], charset: Charset) -> Vec<&[u8]> {
    let mut tokens = Vec::new();
    let mut rest = body;
    while let Some((&first, after)) = rest.split_first() {
        let length = match first {
            b'<' => memchr::memchr2(b'<', b'>', after).map(|offset| offset + usize::from(after[offset] == b'>')),
            _ => after.iter().position(|byte| *byte == b'<' || byte.is_ascii_whitespace()),
        };
        let (token, tail) = rest.split_at(1 + length.unwrap_or(after.len()));
        match token.len() > MAX_WORD_BYTES && first != b'<' && !token.is_ascii() {
            true => tokens.extend(split_characters(token, charset)),
            false => tokens.push(token),
        }
        rest = tail;
    }
    tokens
}

fn split_characters(mut text: &[u8], charset: Charset) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let is_complete = |length: &usize| !charset.decode(&text[..*length]).contains(char::REPLACEMENT_CHARACTER);
        let length = (1..=text.len().min(MAX_CHARACTER_BYTES)).find(is_complete).unwrap_or(1);
        text.split_off(..length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minimize_test_page(page: &str, max_runs: usize) -> (String, usize) {
        let (mut best, mut runs) = (page.to_owned(), 0);
        minimize_body(page.as_bytes(), Charset::Utf8, max_runs, |candidate| {
            let text = std::str::from_utf8(candidate).unwrap();
            if !text.contains("<meta charset=x>") {
                return TrialResult::Invalid;
            }
            runs += 1;
            if !text.contains("café") {
                return TrialResult::NotReproduced;
            }
            best = text.to_owned();
            TrialResult::Reproduced
        });
        (best, runs)
    }

    #[test]
    fn keeps_only_required_tokens() {
        let filler = "<p class='a b'>some words</p>\n".repeat(2000);
        let (best, runs) = minimize_test_page(&format!("<html><meta charset=x>{filler}<b>café</b>{filler}"), 1000);
        assert_eq!(best, "<meta charset=x>café");
        assert!(runs < 60, "{runs} runs");
    }

    #[test]
    fn splits_text_without_spaces_at_character_boundaries() {
        let text = "図書館で新しいソフトの使い方を発表します。";
        assert_eq!(minimize_test_page(&format!("<meta charset=x>{text}café{text}"), 1000).0, "<meta charset=x>café");
    }

    #[test]
    fn stops_at_the_run_limit() {
        assert_eq!(minimize_test_page(&format!("<meta charset=x>{} café", " word".repeat(500)), 3).1, 3);
    }
}
