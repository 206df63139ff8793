//! Question marks that stand where an encoder met a character that it lacked.
//!
//! A `?` is weak evidence, so each word gets a score by its shape, and only the sum over distinct words counts.

use std::ops::Range;

use foldhash::HashSet;

use super::substitutes::starts_with_contraction_suffix;
use crate::charset::model::{self, BIT, is_letter};
use crate::mojibake::detect::has_substituted_apostrophe;
use crate::simd::{MaskSource, MatchPositions};

/// The score that shows a loss: two words like `mo?na`, or more of the weaker shapes.
pub(crate) const MIN_QUESTION_MARK_SCORE: u32 = 6;

/// The accented letters that words most often end in.
const FINAL_LETTERS: [char; 12] = ['à', 'é', 'ò', 'ù', 'ì', 'á', 'í', 'ó', 'å', 'ä', 'ę', 'ă'];

/// No word is longer; a longer run of letters is data.
const MAX_WORD_BYTES: usize = 200;

/// A word with suspect question marks.
pub(crate) struct SuspectWord {
    /// From its first question mark to its last.
    pub range: Range<usize>,
    /// Zero for a word that came before.
    pub score: u32,
    /// Whether it has the shape of `don?t`, which no code has.
    pub is_contraction: bool,
}

/// The suspect words of `text`, whose question marks are at `marks`, if they have a total score of `min_score`.
///
/// `is_ascii` says that no other character survived, which makes more shapes suspect.
pub(crate) fn find_suspect_words(
    text: &str,
    marks: MatchPositions<impl MaskSource>,
    is_ascii: bool,
    min_score: u32,
) -> Vec<SuspectWord> {
    let words = collect_candidate_words(text, marks, is_ascii);
    // The language model is slow, so the upper bounds are checked first.
    let upper_bounds = words.iter().map(|word| word.compute_score(is_ascii, false));
    if upper_bounds.sum::<u32>() < min_score {
        return Vec::new();
    }
    let mut seen_words = HashSet::default();
    let suspects = words.iter().filter_map(|word| {
        let score = Some(word.compute_score(is_ascii, true)).filter(|&score| score > 0)?;
        let (start, end) = (word.before.len(), word.before.len() + word.word.len());
        let is_bare = word.word.len() < 4 && word.after.starts_with(' ') && !word.word.contains(is_letter);
        // Marks without letters are told from others by the words after them.
        let is_new = seen_words.insert(&text[start..text.ceil_char_boundary(end + if is_bare { 6 } else { 0 })]);
        let range = start + word.word.find('?')?..start + word.word.rfind('?')? + 1;
        let is_contraction =
            range.start > start && range.len() == 1 && starts_with_contraction_suffix(&text[range.end..]);
        Some(SuspectWord { range, score: if is_new { score } else { 0 }, is_contraction })
    });
    let suspects: Vec<_> = suspects.collect();
    if suspects.iter().map(|suspect| suspect.score).sum::<u32>() < min_score { Vec::new() } else { suspects }
}

/// Returns true if the short string `text` has question marks in place of lost characters.
pub(crate) fn has_question_mark_losses(text: &str) -> bool {
    // A user who asks about a string already suspects it, so half the score of a page is enough.
    let marks = MatchPositions::new(text.as_bytes(), *b"?");
    !find_suspect_words(text, marks, text.is_ascii(), MIN_QUESTION_MARK_SCORE / 2).is_empty()
        || text.split_whitespace().any(|word| word == "????")
}

fn collect_candidate_words(
    text: &str,
    mut marks: MatchPositions<impl MaskSource>,
    is_ascii: bool,
) -> Vec<QuestionMarkCandidate<'_>> {
    let bytes = text.as_bytes();
    let mut words = Vec::new();
    while let Some(offset) = marks.next() {
        let ascii =
            offset + bytes[offset..].iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b'?').count();
        let position =
            if bytes.get(ascii).is_none_or(u8::is_ascii) { ascii } else { ascii + measure_word(text[ascii..].chars()) };
        marks.skip_to(position);
        // Where other characters survive, one mark after a word just asks a question.
        if position == offset + 1 && !is_ascii || !may_follow_word(&bytes[position..]) {
            continue;
        }
        let start = offset - measure_word(text[..offset].chars().rev());
        let word =
            QuestionMarkCandidate { before: &text[..start], word: &text[start..position], after: &text[position..] };
        if may_precede_word(&bytes[..start]) && word.compute_score(is_ascii, false) > 0 && !word.is_in_url() {
            words.push(word);
        }
    }
    words
}

fn measure_word(characters: impl Iterator<Item = char>) -> usize {
    let is_word_letter =
        |character: char| character.is_ascii_alphabetic() || !character.is_ascii() && is_letter(character);
    characters.take_while(|&character| is_word_letter(character) || character == '?').map(char::len_utf8).sum()
}

/// URLs and code continue with `=`, `/`, `:` and the like.
fn may_follow_word(after: &[u8]) -> bool {
    match after {
        [b',' | b'.' | b':' | b';' | b'!' | b')' | b'"', rest @ ..] => {
            rest.first().is_none_or(|next| next.is_ascii_whitespace() || b"<.,>/".contains(next))
        }
        [next, ..] => next.is_ascii_whitespace() || !next.is_ascii() || b"<-(".contains(next),
        [] => true,
    }
}

fn may_precede_word(before: &[u8]) -> bool {
    match before {
        [.., letter, b'\'' | b'-'] => letter.is_ascii_alphabetic(),
        [.., space, b'('] => space.is_ascii_whitespace() || *space == b'>',
        [.., last] => last.is_ascii_whitespace() || !last.is_ascii() || b">\"".contains(last),
        [] => true,
    }
}

struct QuestionMarkCandidate<'a> {
    before: &'a str,
    word: &'a str,
    after: &'a str,
}

impl QuestionMarkCandidate<'_> {
    /// Whether hyphens join it to a path or a query, as in `/open-data?show-all=1`.
    fn is_in_url(&self) -> bool {
        let is_delimiter = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'-';
        self.before.ends_with('-') && self.before.bytes().rev().take(MAX_WORD_BYTES).find(is_delimiter) == Some(b'/')
            || self.after.starts_with('-') && self.after.bytes().take(MAX_WORD_BYTES).find(is_delimiter) == Some(b'=')
    }

    /// Without `uses_model`, returns an upper bound of the score.
    fn compute_score(&self, is_ascii: bool, uses_model: bool) -> u32 {
        let stem = self.word.trim_end_matches('?');
        match stem.split_once('?') {
            _ if stem.len() > MAX_WORD_BYTES => 0,
            _ if has_substituted_apostrophe(stem) => MIN_QUESTION_MARK_SCORE,
            _ if stem.is_empty() => self.score_marks_without_letters(is_ascii),
            // Scripts without spaces, and those whose question mark is not `?`, keep no letter beside a lost one.
            Some(_) if stem.contains(|c: char| c >= '\u{370}' && is_letter(c)) => 0,
            Some((prefix, suffix)) => score_inner_marks(prefix, suffix, uses_model),
            None if is_ascii
                && self.is_sentence_continued()
                && self.word.len() == stem.len() + 1
                && (!uses_model || is_missing_final_accent(stem)) =>
            {
                2
            }
            None => 0,
        }
    }

    fn score_marks_without_letters(&self, is_ascii: bool) -> u32 {
        let before = self.before.trim_ascii_end();
        let starts_text = before.is_empty() || before.ends_with(['>', '"', '(']);
        let is_in_sequence = self.before.ends_with("? ") && before[..before.len() - 1].ends_with(['?', ' '])
            || self.after.starts_with(" ??");
        match self.word.len() {
            1 => {
                let is_ternary =
                    self.after.as_bytes().iter().take(80).take_while(|&&byte| byte != b'<').any(|&byte| byte == b':');
                if is_ascii && self.is_sentence_continued() && !is_ternary { 1 } else { 0 }
            }
            // One emoji, with a mark for each of its bytes. After a full stop, no question is being asked.
            4 | 8 | 12 if self.before.ends_with(' ') && before.ends_with(['.', '!']) && !before.ends_with("..") => {
                MIN_QUESTION_MARK_SCORE
            }
            _ if is_in_sequence => 2,
            8.. if starts_text || self.after.starts_with(['.', ',']) => 4,
            8.. if is_ascii => 2,
            4.. if starts_text || is_ascii && self.is_sentence_continued() => 1,
            _ if is_ascii && starts_text => 1,
            _ => 0,
        }
    }

    /// Whether the sentence continues after the word, as it would not after a question.
    fn is_sentence_continued(&self) -> bool {
        match self.after.as_bytes() {
            [b' ', next, ..] => next.is_ascii_lowercase(),
            [b',' | b';', ..] => true,
            [b'.', rest @ ..] => !rest.starts_with(b"."),
            _ => false,
        }
    }
}

/// For a word with letters after its first question mark.
fn score_inner_marks(prefix: &str, suffix: &str, uses_model: bool) -> u32 {
    let next = suffix.trim_start_matches('?');
    let starts_sentence = next.starts_with(char::is_uppercase)
        && (prefix.contains(char::is_lowercase) || next.contains(char::is_lowercase));
    match (prefix.len(), next.len()) {
        _ if next.contains('?') && !starts_sentence => 3,
        (0, 1) => 1,
        (0, _) => 2,
        _ if starts_sentence => 0,
        // Two whole words may be a question typed without its space.
        (3.., 3..) if uses_model && !is_missing_final_vowel(prefix) && !is_missing_final_accent(prefix) => 1,
        _ => 3,
    }
}

/// Whether `stem` is a better word with an accented letter after it.
fn is_missing_final_accent(stem: &str) -> bool {
    let stem_cost = model::cost(stem);
    FINAL_LETTERS.iter().any(|&letter| model::costs_of(stem.chars().chain([letter])).least() < stem_cost + 2 * BIT)
}

fn is_missing_final_vowel(stem: &str) -> bool {
    ['a', 'e'].iter().any(|&letter| model::costs_of(stem.chars().chain([letter])).least() < model::cost(stem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_lost_characters_from_questions() {
        assert!(["mo?na", "Gr??e aus K?ln", "Thanks ????"].into_iter().all(has_question_mark_losses));
        assert!(!["Why? Really??", "/find?q=maps", "a ? b : c"].into_iter().any(has_question_mark_losses));
    }
}
