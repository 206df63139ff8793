//! Decides whether the escapes in a word are damage, or belong there: in a URL, in source code or in an example.

use std::ops::Range;

use super::form::{EscapeToken, EscapeValue};
use super::word::{EscapedWord, split_sequences, unescape_bytes};
use super::{Escape, RunContext};
use crate::charset::Charset;
use crate::charset::model::{self, is_letter, is_ordinary};
use crate::mojibake::steps::is_well_formed_text;

/// The score at which the escapes of one notation count as damage, summed over distinct words.
pub(crate) const MIN_ESCAPE_SCORE: u32 = 4;

/// Bytes on each side of a word in which the syntax of source code counts.
const CODE_WINDOW_BYTES: usize = 160;

/// Bytes on each side of an example in which its character or a term for it counts.
const EXAMPLE_WINDOW_BYTES: usize = 80;

/// Terms for escapes themselves. They excuse only an escape that also stands alone or in quotation marks.
const ESCAPE_TERMS: [&str; 16] = [
    "entit",
    "escap",
    "character reference",
    "code point",
    "codepoint",
    "ampersand",
    "breaking space",
    "break space",
    "encod",
    "decod",
    "bytes",
    "esperluette",
    "maskier",
    "kodier",
    "转义",
    "エスケープ",
];

/// Words after an escape that make it the subject of a definition.
const DEFINITION_VERBS: [&str; 7] = [" is ", " means ", " stands for ", " represents ", " becomes ", " = ", " → "];

/// What the escapes in one word show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WordClass {
    /// They may be damage. With a score of 0 they are damage only if other words show that.
    Prose { score: u32 },
    /// They are part of a URL, a path or source code.
    Technical,
    /// The text is about them.
    Example,
    /// They match by accident, as in a hash or a user name.
    Accidental,
}

/// Classifies `word`, whose byte escapes are in `charset`.
pub(super) fn classify_word(word: &EscapedWord, charset: Charset, context: &RunContext) -> WordClass {
    if may_be_url_or_code(word) {
        return WordClass::Technical;
    }
    let decoded = word.decode_escapes(charset);
    let is_significant = |token: &&EscapeToken| match token.value {
        // `x=20` and `100%25` are ordinary text, but `\u0026` and `&quot;` are not.
        EscapeValue::Byte(byte) => !byte.is_ascii(),
        EscapeValue::Char(character) => {
            !character.is_ascii()
                || token.escape.is_character_reference()
                || token.escape == Escape::Underscore
                || "\"&'<>=".contains(character)
        }
        EscapeValue::Empty => false,
        EscapeValue::Invalid => true,
    };
    let mut significant = word.tokens.iter().filter(is_significant).peekable();
    if significant.peek().is_none() {
        return WordClass::Prose { score: 0 };
    }
    let is_malformed_bytes = decoded.contains(char::REPLACEMENT_CHARACTER)
        && !decoded.contains(|c: char| !c.is_ascii() && is_letter(c))
        && word.tokens.iter().any(|token| matches!(token.value, EscapeValue::Byte(_)));
    let score = if charset == Charset::Utf8 && !is_malformed_bytes && significant.any(|token| !token.is_ambiguous) {
        Some(MIN_ESCAPE_SCORE)
    } else {
        score_ambiguous_word(word, &decoded, charset)
    };
    match score {
        None => WordClass::Accidental,
        Some(_) if is_escaping_example(word, &decoded, context) => WordClass::Example,
        Some(score) => WordClass::Prose { score },
    }
}

/// Returns true if `word` is certainly a URL, an absolute path or a query.
pub(super) fn is_url(word: &EscapedWord) -> bool {
    let masked = word.mask_escapes("0");
    let has_query = masked.contains('=') && (masked.contains(['?', '&']) || word.tokens[0].escape == Escape::Percent);
    has_query
        || masked.contains("://")
        || masked.starts_with('/') && masked.len() > 1 && masked[1..].contains(['/', '.'])
        || masked.contains('/') && has_file_extension(&masked) && masked.contains(['?', ':'])
}

/// Returns true if `text` has a dot before a small letter, as file and host names do.
fn has_file_extension(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_lowercase())
}

/// Returns true if `word` may be a URL, a path or source code in which its notation is normal.
pub(super) fn may_be_url_or_code(word: &EscapedWord) -> bool {
    let masked = word.mask_escapes("0");
    match word.tokens[0].escape {
        // Markdown marks code with backticks.
        _ if is_url(word) || masked.contains('`') => true,
        Escape::Percent => {
            let has_spaces = word.tokens.iter().filter(|token| token.value == EscapeValue::Byte(b' ')).count() >= 2;
            let has_escaped_slash =
                word.tokens.iter().any(|token| matches!(token.value, EscapeValue::Byte(b'/' | b'=')));
            let has_scheme =
                masked.as_bytes().windows(2).any(|pair| pair[0] == b':' && pair[1].is_ascii_alphanumeric());
            !has_spaces
                && (has_escaped_slash
                    || has_scheme
                    || has_file_extension(&masked)
                    || masked.contains(['/', '_', '#', '[', '&', '\\']))
        }
        Escape::Backslash | Escape::Octal | Escape::Css | Escape::Rtf => {
            let is_path = matches!(word.as_str().as_bytes(), [_, b':', b'\\', ..]) || masked.starts_with(r"\\");
            // A character class or range in a regular expression.
            let is_pattern = word.tokens.len() < 8 && masked.contains(['[', '|', '^']);
            is_path || is_pattern || is_in_source_code(word)
        }
        _ => false,
    }
}

/// Returns true if the line of `word` has the syntax of a program, of JSON or of a properties file.
fn is_in_source_code(word: &EscapedWord) -> bool {
    let (run, first, last) = (word.run, word.tokens[0].range.start, word.tokens[word.tokens.len() - 1].range.end);
    let before = &run[run.ceil_char_boundary(first.saturating_sub(CODE_WINDOW_BYTES))..first];
    let after = &run[last..run.floor_char_boundary(last + CODE_WINDOW_BYTES)];
    let (before, after) = (before.rsplit('\n').next().unwrap_or_default(), after.lines().next().unwrap_or_default());
    let key = before.trim_start().split_once('=').map(|(key, _)| key.trim_end());
    let is_assignment = key.is_some_and(|key| !key.is_empty() && !key.contains(' '));
    let has_syntax = |text: &str| {
        [
            "\":", "':", "=\"", "='", "= \"", "= '", "= u", "= b", "=>", ");", "\";", "';", "{\"", "{'", "{\\", "\"}",
            "<\\/", ">>> ", "echo ", "printf",
        ]
        .iter()
        .any(|syntax| text.contains(syntax))
    };
    let is_call = before
        .as_bytes()
        .windows(3)
        .any(|it| it[0].is_ascii_alphanumeric() && it[1] == b'(' && b"\"'".contains(&it[2]));
    is_assignment
        || is_call
        || has_syntax(before)
        || has_syntax(after)
        || after.trim_end().ends_with(['{', '}']) && !after.contains('\\')
}

/// Scores escapes that ordinary text can imitate, by how well their characters fit the word. `None` if they do not.
fn score_ambiguous_word(word: &EscapedWord, decoded: &str, charset: Charset) -> Option<u32> {
    let is_legacy = charset != Charset::Utf8;
    let scores =
        split_sequences(word.tokens).map(|(range, tokens)| score_escape_sequence(word, range, tokens, charset));
    let score = if is_legacy { scores.max().unwrap_or(0) } else { scores.sum::<u32>().min(MIN_ESCAPE_SCORE) };
    let is_mostly_escapes = word.tokens.len() >= 4 && word.mask_escapes("").len() < word.as_str().len() / 2;
    // An escaped space, dash or quotation mark ends a word too.
    let mut parts = decoded.split(|character: char| !character.is_ascii() && !is_letter(character));
    let is_identifier = parts.any(|part| {
        let core = part.trim_matches(|character: char| !character.is_alphanumeric());
        // Chinese, Japanese and Korean have no space between a number and a word.
        core.contains(|it| ('\u{80}'..'\u{3000}').contains(&it))
            && core.contains(|it: char| it.is_ascii_digit() || "_=\\@%#{}[]".contains(it))
    });
    let mut pairs = decoded.chars().zip(decoded.chars().skip(1));
    // A misreading that the escapes hide has unusual pairs, but also several escapes in sequence.
    let has_ordinary_pairs = pairs.all(|(left, right)| left.is_ascii() && right.is_ascii() || is_ordinary(left, right))
        || !is_legacy && split_sequences(word.tokens).any(|(_, tokens)| tokens.len() > 1);
    let is_word = is_well_formed_text(decoded) && (is_mostly_escapes || has_ordinary_pairs && !is_identifier);
    let has_letters = decoded.contains(|character: char| !character.is_ascii() && is_letter(character));
    let needs_model = score > 0 && has_letters && (is_legacy || !is_mostly_escapes);
    let is_plausible = || decoded.split(char::is_whitespace).all(model::is_plausible);
    (is_word && (!needs_model || is_plausible())).then_some(score)
}

/// Scores the adjacent escapes `tokens`, which fill `range` of the run.
fn score_escape_sequence(word: &EscapedWord, range: Range<usize>, tokens: &[EscapeToken], charset: Charset) -> u32 {
    let (spelling, is_legacy) = (&word.run[range.clone()], charset != Charset::Utf8);
    let characters = charset.decode(&unescape_bytes(word.run, range.clone(), tokens)).into_owned();
    let (before, after) = (&word.run[word.range.start..range.start], &word.run[range.end..word.range.end]);
    let letter_count = characters.chars().filter(|&character| !character.is_ascii() && is_letter(character)).count();
    let follows_letter = before.ends_with(|character: char| character.is_ascii_alphabetic());
    let precedes_letter = after.starts_with(|character: char| character.is_ascii_lowercase());
    let is_alone = before.is_empty() && after.is_empty();
    // `u00e9`, `u201c` and `xc3xa9`, unlike `u2019` or `#233;`, are no part of any name or number.
    let is_unlike_number = spelling.starts_with("u00") && !characters.is_ascii()
        || spelling.starts_with("u201") && characters.starts_with(['“', '”', '„'])
        || spelling.starts_with('\\')
            && (spelling.starts_with(r"\x") || !is_legacy && spelling.contains(|it: char| it.is_ascii_digit()))
        || tokens.len() > 1;
    let score = match (follows_letter, precedes_letter) {
        _ if tokens.len() == 1 && spelling.starts_with('&') && spelling.ends_with(char::is_alphabetic) => 2,
        _ if letter_count >= 3 || !is_legacy && (letter_count == 2 || tokens.len() >= 3) => 4,
        (true, true) if letter_count > 0 || matches!(&*characters, "’" | "'") => 4,
        (true, _) | (_, true) if letter_count > 0 && is_unlike_number => 4,
        (_, true) if letter_count > 0 => 2,
        (true, _) if letter_count > 0 && is_legacy && spelling.starts_with('\\') => 2,
        (true, _) if letter_count > 0 => 1,
        _ if spelling == r"\xa0" && !before.is_empty() && !after.is_empty() => 4,
        _ if is_legacy => 0,
        _ if is_unlike_number || is_alone && matches!(spelling, "u0026" | "amp;") => 2,
        _ => u32::from(characters.starts_with(['–', '—', '‘', '’', '…'])),
    };
    // One legacy byte is two hexadecimal digits, which many words begin with: `lang=DE`, `x=false`, `100%Fat`.
    let has_lowercase_digit = spelling.contains(|character| matches!(character, 'a'..='f'));
    let needs_uppercase =
        spelling.starts_with('=') || spelling.contains(|character: char| character.is_ascii_uppercase());
    match is_legacy {
        true if has_lowercase_digit && needs_uppercase => 0,
        true if letter_count < 3 && !spelling.starts_with(r"\x") => score.min(2),
        _ => score,
    }
}

/// Returns true if the text shows `word` as an example of escaping.
fn is_escaping_example(word: &EscapedWord, decoded: &str, context: &RunContext) -> bool {
    let is_edge = |character: char| character.is_ascii_punctuation() || "“”‘’„«»，。、：（）".contains(character);
    let masked = word.mask_escapes("a");
    let (prefix_length, suffix_length) = (
        masked.len() - masked.trim_start_matches(is_edge).len(),
        masked.len() - masked.trim_end_matches(is_edge).len(),
    );
    let Some(original) = decoded.get(prefix_length..decoded.len().saturating_sub(suffix_length)) else { return false };
    let is_single_character = original.chars().count() == 1;
    let is_quote = |character: char| "\"'`“”‘’„«»".contains(character);
    let is_in_quotes = masked.trim_start_matches(['b', 'u', '(']).starts_with(is_quote)
        && masked[masked.len() - suffix_length..].contains(is_quote);

    let (run, range) = (word.run, word.range.clone());
    let before = &run[run.ceil_char_boundary(range.start.saturating_sub(EXAMPLE_WINDOW_BYTES))..range.start];
    let after = &run[range.end..run.floor_char_boundary(range.end + EXAMPLE_WINDOW_BYTES)];
    let has_original = |text: &str| {
        text.split_whitespace().any(|other| {
            other == original
                || other.trim_end_matches([',', '.', ':']).trim_matches(|it| is_quote(it) || "()".contains(it))
                    == original
        })
    };
    if !is_single_character && !is_in_quotes {
        return !original.is_empty() && (has_original(before) || has_original(after));
    }
    let has_term = |text: &str| {
        let text = text.to_ascii_lowercase();
        ESCAPE_TERMS.iter().any(|term| text.contains(term))
    };
    let is_defined = is_single_character && DEFINITION_VERBS.iter().any(|verb| after.starts_with(verb));
    if is_defined
        || is_single_character && is_in_quotes
        || [before, after].iter().any(|text| has_term(text) || has_original(text))
    {
        return true;
    }
    // An escape that fills an element has its explanation in the neighbouring ones, as in a table of codes.
    let is_whole_run = before.trim().is_empty() && after.trim().is_empty();
    is_whole_run && {
        let (before, after) = context.get_surrounding_text();
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(EXAMPLE_WINDOW_BYTES))..];
        [before, &after[..after.floor_char_boundary(EXAMPLE_WINDOW_BYTES)]]
            .iter()
            .any(|text| has_term(text) || has_original(text))
    }
}
