//! The encoded words of mail headers (RFC 2047): `=?UTF-8?Q?caf=C3=A9?=`.

use std::ops::Range;

use data_encoding::{BASE64, BASE64_NOPAD};
use memchr::memmem;

use crate::charset::Charset;

/// RFC 2047 allows 75 bytes, but encoders exceed that.
const MAX_WORD_BYTES: usize = 2048;

pub(super) fn encode_word(bytes: &[u8], charset: Charset) -> String {
    format!("=?{charset}?B?{}?=", BASE64.encode(bytes))
}

/// Returns each sequence of encoded words with its text, which is `None` if a word is malformed or truncated.
pub(super) fn decode_words(text: &str) -> Vec<(Range<usize>, Option<String>)> {
    let mut words = memmem::find_iter(text.as_bytes(), b"=?").filter_map(|start| parse_word(text, start)).peekable();
    let mut sequences: Vec<(Range<usize>, Option<String>)> = Vec::new();
    while let Some(mut word) = words.next() {
        let is_adjacent =
            |end: usize, start: usize| text.get(end..start).is_some_and(|gap| gap.trim_ascii().is_empty());
        // Encoders split a character between two words.
        while let Some(next) =
            words.next_if(|next| next.charset == word.charset && is_adjacent(word.range.end, next.range.start))
        {
            word.range.end = next.range.end;
            word.bytes = word.bytes.zip(next.bytes).map(|(mut bytes, next_bytes)| {
                bytes.extend(next_bytes);
                bytes
            });
        }
        let decoded = word.charset.zip(word.bytes).map(|(charset, bytes)| charset.decode(&bytes).into_owned());
        let decoded = decoded.filter(|decoded| !decoded.contains(char::REPLACEMENT_CHARACTER));
        match sequences.last_mut() {
            Some((range, _)) if word.range.start < range.end => {}
            // White space between two words is not part of the text.
            Some((range, previous)) if is_adjacent(range.end, word.range.start) => {
                range.end = word.range.end;
                *previous = previous.take().zip(decoded).map(|(previous, decoded)| previous + &decoded);
            }
            _ => sequences.push((word.range, decoded)),
        }
    }
    sequences
}

struct EncodedWord {
    range: Range<usize>,
    charset: Option<Charset>,
    bytes: Option<Vec<u8>>,
}

fn parse_word(text: &str, start: usize) -> Option<EncodedWord> {
    let window = &text[start + 2..text.floor_char_boundary(start + MAX_WORD_BYTES)];
    let (label, rest) = window.split_once('?')?;
    let (encoding, rest) = rest.split_once('?').filter(|(encoding, _)| matches!(*encoding, "Q" | "q" | "B" | "b"))?;
    // RFC 2231 appends a language to the label.
    let charset = Charset::for_label(label.split('*').next()?.as_bytes());
    if charset.is_none() && !label.contains(|character: char| character.is_ascii_digit()) || label.contains(' ') {
        return None;
    }
    let payload_start = start + 2 + window.len() - rest.len();
    let Some((payload, _)) = rest.split_once('?').filter(|(_, after)| after.starts_with('=')) else {
        let length = rest.find(char::is_whitespace).unwrap_or(rest.len());
        return Some(EncodedWord { range: start..payload_start + length, charset, bytes: None });
    };
    let bytes = match encoding {
        "Q" | "q" => decode_q_encoding(payload),
        _ => BASE64_NOPAD.decode(payload.trim_end_matches('=').as_bytes()).ok(),
    };
    Some(EncodedWord { range: start..payload_start + payload.len() + 2, charset, bytes })
}

fn decode_q_encoding(payload: &str) -> Option<Vec<u8>> {
    let payload = payload.replace('_', " ");
    let mut parts = payload.split('=');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    payload.is_ascii().then_some(bytes)
}
