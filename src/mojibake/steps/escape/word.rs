//! Groups escapes by the word that contains them, and decodes them.

use std::ops::Range;

use super::form::{EscapeToken, EscapeValue};
use crate::charset::Charset;

/// Text between white space, with at least one escape. White space inside an escape does not end it.
pub(super) struct EscapedWord<'a> {
    pub run: &'a str,
    pub range: Range<usize>,
    pub tokens: &'a [EscapeToken],
}

pub(super) fn split_words<'a>(run: &'a str, tokens: &'a [EscapeToken]) -> Vec<EscapedWord<'a>> {
    let is_space = |character: char| character.is_ascii_whitespace();
    let groups = tokens.chunk_by(|left, right| !run[left.range.end..right.range.start].contains(is_space));
    let words = groups.map(|tokens| {
        let (first, last) = (tokens[0].range.start, tokens[tokens.len() - 1].range.end);
        let start = run[..first].rfind(is_space).map_or(0, |space| space + 1);
        let end = run[last..].find(is_space).map_or(run.len(), |length| last + length);
        EscapedWord { run, range: start..end, tokens }
    });
    words.collect()
}

/// Returns each maximal sequence of adjacent escapes with its range.
pub(super) fn split_sequences(tokens: &[EscapeToken]) -> impl Iterator<Item = (Range<usize>, &[EscapeToken])> {
    let sequences = tokens.chunk_by(|left, right| left.range.end == right.range.start);
    sequences.map(|tokens| (tokens[0].range.start..tokens[tokens.len() - 1].range.end, tokens))
}

/// Returns the bytes of `run[range]` with `tokens` unescaped. An invalid escape gives a byte that UTF-8 lacks.
pub(super) fn unescape_bytes(run: &str, range: Range<usize>, tokens: &[EscapeToken]) -> Vec<u8> {
    let (mut bytes, mut copied) = (Vec::with_capacity(range.len()), range.start);
    for token in tokens {
        bytes.extend(&run.as_bytes()[copied..token.range.start]);
        match token.value {
            EscapeValue::Byte(byte) => bytes.push(byte),
            EscapeValue::Char(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
            EscapeValue::Empty => {}
            EscapeValue::Invalid => bytes.push(0xff),
        }
        copied = token.range.end;
    }
    bytes.extend(&run.as_bytes()[copied..range.end]);
    bytes
}

impl EscapedWord<'_> {
    pub(super) fn as_str(&self) -> &str {
        &self.run[self.range.clone()]
    }

    /// Returns the word with `placeholder` in place of each escape.
    pub(super) fn mask_escapes(&self, placeholder: &str) -> String {
        let (mut masked, mut copied) = (String::new(), self.range.start);
        for token in self.tokens {
            masked.extend([&self.run[copied..token.range.start], placeholder]);
            copied = token.range.end;
        }
        masked + &self.run[copied..self.range.end]
    }

    /// Returns the unescaped word, with byte escapes read in `charset` and U+FFFD for what is malformed.
    pub(super) fn decode_escapes(&self, charset: Charset) -> String {
        charset.decode(&unescape_bytes(self.run, self.range.clone(), self.tokens)).into_owned()
    }
}
