//! The name and attributes of one tag, as the HTML tokenizer reads them.

use std::ops::Range;

use crate::simd::{SwarWord, find_byte};

/// A cursor within a tag. Its methods are all inlined, so that it lives in registers.
pub(super) struct TagCursor<'a> {
    body: &'a [u8],
    /// The offset after the tag, once [`next_attribute`](Self::next_attribute) has returned `None`.
    pub position: usize,
}

impl<'a> TagCursor<'a> {
    /// Returns a cursor for the tag whose name begins at `start`, and that name as [`pack_name`] returns it.
    #[inline(always)]
    pub fn parse_name(body: &'a [u8], start: usize) -> (Self, SwarWord) {
        let mut tag = Self { body, position: start + 1 };
        tag.skip_name(is_name_terminator);
        let name = pack_name(body, start..tag.position);
        (tag, name)
    }

    /// Returns the name and value ranges of the next attribute. At the end of the tag, consumes the `>`.
    #[inline(always)]
    pub fn next_attribute(&mut self) -> Option<(Range<usize>, Range<usize>)> {
        let first = loop {
            let byte = *self.body.get(self.position)?;
            self.position += 1;
            match byte {
                b'>' => return None,
                _ if is_name_terminator(byte) => {}
                _ => break self.position - 1,
            }
        };
        self.skip_name(|byte| byte == b'=' || is_name_terminator(byte));
        let name = first..self.position;
        if self.skip_whitespace() != Some(b'=') {
            return Some((name, self.position..self.position));
        }
        self.position += 1;
        let (first_value_byte, start) = (self.skip_whitespace(), self.position);
        if let Some(quote @ (b'"' | b'\'')) = first_value_byte {
            let end = find_byte(self.body, quote, start + 1);
            self.position = self.body.len().min(end + 1);
            return Some((name, start + 1..end));
        }
        self.skip_while(|byte| !byte.is_ascii_whitespace() && byte != b'>');
        Some((name, start..self.position))
    }

    /// Advances to the first byte that satisfies `is_terminator`. Letters never do, and are skipped eight at a time.
    #[inline(always)]
    fn skip_name(&mut self, is_terminator: impl Fn(u8) -> bool) {
        if let Some(word) = SwarWord::load(self.body, self.position) {
            self.position += word.find_byte_below(b'?').unwrap_or(SwarWord::LEN);
        }
        self.skip_while(|byte| !is_terminator(byte));
    }

    #[inline(always)]
    fn skip_whitespace(&mut self) -> Option<u8> {
        self.skip_while(|byte| byte <= b' ' && byte.is_ascii_whitespace())
    }

    /// Advances to the first byte that fails `predicate`, and returns it.
    #[inline(always)]
    fn skip_while(&mut self, predicate: impl Fn(u8) -> bool) -> Option<u8> {
        loop {
            match *self.body.get(self.position)? {
                byte if predicate(byte) => self.position += 1,
                byte => return Some(byte),
            }
        }
    }
}

/// Packs the name at the non-empty `range` in lower case. Returns zero if it is longer than eight bytes.
#[inline(always)]
pub(super) fn pack_name(body: &[u8], range: Range<usize>) -> SwarWord {
    let len = range.end - range.start;
    let word = SwarWord::load(body, range.start)
        .or_else(|| SwarWord::from_bytes(&body[range]))
        .filter(|_| len <= SwarWord::LEN);
    word.map(|word| word.to_lowercase().truncate(len)).unwrap_or_default()
}

/// Returns true if `byte` terminates a tag name.
#[inline(always)]
pub(crate) fn is_name_terminator(byte: u8) -> bool {
    const TERMINATORS: u64 = 1 << b'\t' | 1 << b'\n' | 1 << 0x0c | 1 << b'\r' | 1 << b' ' | 1 << b'/' | 1 << b'>';
    byte < 64 && TERMINATORS >> byte & 1 == 1
}
