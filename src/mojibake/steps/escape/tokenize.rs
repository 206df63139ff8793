//! Splits a text into the escapes of one notation.

use std::ops::Range;

use super::Escape;
use super::form::{EscapeForm, EscapeToken, EscapeValue};
use crate::charset::model;

/// The length of the longest entity name that counts without its `&`.
const MAX_BARE_NAME_BYTES: usize = 6;

/// Returns the escapes in `text` that have one of `forms`, in order, without those that are ordinary text.
pub(super) fn tokenize(text: &str, forms: &[EscapeForm]) -> Vec<EscapeToken> {
    let bytes = text.as_bytes();
    let mut is_trigger = [false; 256];
    for form in forms {
        is_trigger[usize::from(form.get_required_byte())] = true;
    }
    let escape = forms[0].escape;
    let (mut tokens, mut offset) = (Vec::new(), 0);
    while let Some(distance) = bytes[offset..].iter().position(|&byte| is_trigger[usize::from(byte)]) {
        let trigger = offset + distance;
        let first_start =
            if bytes[trigger] == b';' { offset.max(trigger.saturating_sub(MAX_BARE_NAME_BYTES)) } else { trigger };
        let token = (first_start..=trigger).find_map(|start| {
            let forms = forms.iter().rev().filter(|form| form.may_match_prefix(&bytes[start..]));
            let token = forms.filter_map(|form| form.parse_token(bytes, start)).max_by_key(|token| token.range.end);
            token.or_else(|| parse_soft_line_break(bytes, start, escape))
        });
        offset = token.as_ref().map_or(trigger + 1, |token| token.range.end);
        tokens.extend(token);
    }
    match escape {
        Escape::BackslashStripped => remove_false_positive_tokens(text, tokens),
        // `<b1>` may be a tag and `\101` a path, and neither notation escapes printable ASCII.
        Escape::AngleBrackets | Escape::Octal | Escape::Css | Escape::Rtf => {
            tokens.retain(|token| !matches!(token.value, EscapeValue::Byte(..0x80) | EscapeValue::Char(..'\u{80}')));
            tokens
        }
        _ => tokens,
    }
}

fn parse_soft_line_break(text: &[u8], start: usize, escape: Escape) -> Option<EscapeToken> {
    let length = match text[start..] {
        [b'=', b'\n', ..] => 2,
        [b'=', b'\r', b'\n', ..] => 3,
        _ => return None,
    };
    (escape == Escape::QuotedPrintable).then(|| create_token(start..start + length, EscapeValue::Empty, escape))
}

fn create_token(range: Range<usize>, value: EscapeValue, escape: Escape) -> EscapeToken {
    EscapeToken { range, value, escape, layer_count: 1, is_ambiguous: false }
}

/// Without their backslash, escapes also match inside words (`stuffed`, `fixed`) and inside other notations.
fn remove_false_positive_tokens(text: &str, mut tokens: Vec<EscapeToken>) -> Vec<EscapeToken> {
    tokens.retain(|token| !text[..token.range.start].ends_with(['\\', '%', '#']));
    let has_digit =
        |token: &EscapeToken| text[token.range.clone()].contains(|character: char| character.is_ascii_digit());
    let is_hangul = |token: &EscapeToken| matches!(token.value, EscapeValue::Char('가'..='힣'));
    let has_hangul = tokens.iter().any(|token| is_hangul(token) && has_digit(token));
    let (mut kept, mut index) = (Vec::with_capacity(tokens.len()), 0);
    while let Some(token) = tokens.get(index) {
        let length = match token.value {
            EscapeValue::Byte(_) => measure_utf8_sequence(&tokens[index..]),
            EscapeValue::Char('\u{feff}' | '\u{fffd}') => 1,
            EscapeValue::Char(character) if character < '\u{80}' => usize::from("\"&'<>=".contains(character)),
            _ if has_digit(token) || text[..token.range.end].ends_with('}') => 1,
            _ if has_hangul && is_hangul(token) => usize::from(!is_part_of_latin_word(text, &tokens, index)),
            _ => 0,
        };
        kept.extend_from_slice(&tokens[index..index + length]);
        index += length.max(1);
    }
    kept
}

/// Returns how many adjacent byte escapes at the start of `tokens` form one multi-byte UTF-8 character, or 0.
fn measure_utf8_sequence(tokens: &[EscapeToken]) -> usize {
    let (mut bytes, mut end) = (Vec::with_capacity(4), tokens[0].range.start);
    for token in tokens.iter().take(4) {
        match token.value {
            EscapeValue::Byte(byte @ 0x80..) if token.range.start == end => bytes.push(byte),
            _ => break,
        }
        if str::from_utf8(&bytes).is_ok() {
            return bytes.len();
        }
        end = token.range.end;
    }
    0
}

/// Returns true if the letters around `tokens[index]` are more plausible with it as letters than as an escape.
fn is_part_of_latin_word(text: &str, tokens: &[EscapeToken], index: usize) -> bool {
    const MAX_CONTEXT_LETTERS: usize = 16;
    let (EscapeToken { range, value, .. }, bytes) = (&tokens[index], text.as_bytes());
    let is_adjacent = index > 0 && tokens[index - 1].range.end == range.start
        || tokens.get(index + 1).is_some_and(|next| next.range.start == range.end);
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic();
    let start = range.start - bytes[..range.start].iter().rev().take(MAX_CONTEXT_LETTERS).take_while(is_letter).count();
    let end = range.end + bytes[range.end..].iter().take(MAX_CONTEXT_LETTERS).take_while(is_letter).count();
    let EscapeValue::Char(character) = value else { return true };
    !is_adjacent
        && (start..end) != *range
        && model::cost(&text[start..end])
            < model::cost(&format!("{}{character}{}", &text[start..range.start], &text[range.end..end]))
}

/// Adds the rest of a string literal's syntax to the backslash escapes in `tokens`: `\n`, `\"` and Python's `b'…'`.
///
/// An encoder escapes every instance of a character or none, so `\n` beside a real line break is ordinary text.
pub(super) fn add_string_literal_tokens(text: &str, tokens: &mut Vec<EscapeToken>) {
    const SIMPLE_ESCAPES: [(u8, char); 7] =
        [(b'n', '\n'), (b'r', '\r'), (b't', '\t'), (b'"', '"'), (b'\'', '\''), (b'/', '/'), (b'\\', '\\')];
    let (bytes, escape) = (text.as_bytes(), tokens[0].escape);
    let is_in_token = |offset: usize| {
        let index = tokens.partition_point(|token| token.range.end <= offset);
        tokens.get(index).is_some_and(|token| token.range.contains(&offset))
    };
    let has_raw_whitespace = text.trim().contains(['\n', '\r', '\t']);
    let (mut simple_tokens, mut end) = (Vec::new(), 0);
    for start in memchr::memchr_iter(b'\\', bytes).filter(|&start| !is_in_token(start)) {
        if start < end {
            continue;
        }
        end = start + 2;
        match SIMPLE_ESCAPES.iter().find(|(letter, _)| bytes.get(start + 1) == Some(letter)) {
            Some(&(_, character)) if !(character.is_whitespace() && has_raw_whitespace) => {
                simple_tokens.push(create_token(start..end, EscapeValue::Char(character), escape));
            }
            _ => {
                simple_tokens.clear();
                break;
            }
        }
    }
    let delimiters = find_python_delimiters(text, tokens);
    tokens.extend(delimiters.into_iter().map(|range| create_token(range, EscapeValue::Empty, escape)));
    tokens.append(&mut simple_tokens);
    tokens.sort_by_key(|token| token.range.start);
}

/// Returns the opening and closing delimiters of each `b'…'` or `u'…'` that contains one of `tokens`.
fn find_python_delimiters(text: &str, tokens: &[EscapeToken]) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut quotes = memchr::memchr2_iter(b'\'', b'"', bytes).filter(|&offset| !bytes[..offset].ends_with(br"\"));
    let mut delimiters = Vec::new();
    while let Some(open) = quotes.next() {
        if !matches!(bytes[..open], [b'b' | b'u'] | [.., b' ' | b'\n' | b'\t', b'b' | b'u']) {
            continue;
        }
        let Some(close) = quotes.find(|&offset| bytes[offset] == bytes[open]) else { break };
        let next_token = tokens.get(tokens.partition_point(|token| token.range.start < open));
        if next_token.is_some_and(|token| token.range.end <= close) {
            delimiters.extend([open - 1..open + 1, close..close + 1]);
        }
    }
    delimiters
}

/// Adds the `+` that form encoding writes for a space, if `text` is one form value.
pub(super) fn add_plus_tokens(text: &str, tokens: &mut Vec<EscapeToken>) {
    if !text.trim().contains(char::is_whitespace) && !text.contains("%20") {
        let plus_signs = memchr::memchr_iter(b'+', text.as_bytes());
        tokens.extend(plus_signs.map(|start| create_token(start..start + 1, EscapeValue::Char(' '), Escape::Percent)));
        tokens.sort_by_key(|token| token.range.start);
    }
}
