//! SIMD scans for non-ASCII bytes.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::{BytePredicate, MatchPositions, MinBytePredicate, SimdBlock, count_matches_with_simd};

/// Returns the maximal runs of non-ASCII bytes, in order.
pub(crate) fn find_non_ascii_runs(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut matches = MatchPositions::new(bytes, MinBytePredicate(0x80));
    std::iter::from_fn(move || {
        let start = matches.peek()?;
        let mut end = start;
        loop {
            end += matches.peek_mask().trailing_ones() as usize;
            matches.skip_to(end);
            if bytes.get(end).is_none_or(u8::is_ascii) || matches.peek().is_none() {
                return Some(start..end);
            }
        }
    })
}

/// Returns the non-ASCII characters of `text` with their offsets.
#[inline]
pub(crate) fn iter_non_ascii_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    MatchPositions::new(text.as_bytes(), MinBytePredicate(0xc0)).map(
        #[inline(always)]
        |offset| (offset, decode_char_at(text, offset).0),
    )
}

/// Returns the non-ASCII character that starts at `offset`, and its end offset.
#[inline(always)]
pub(crate) fn decode_char_at(text: &str, offset: usize) -> (char, usize) {
    let bits = |byte: u8| u32::from(byte & 0x3f);
    let (character, length) = match text.as_bytes()[offset..] {
        [lead @ ..0xe0, last, ..] => (char::from_u32(u32::from(lead & 0x1f) << 6 | bits(last)), 2),
        [lead @ ..0xf0, second, last, ..] => {
            (char::from_u32(u32::from(lead & 15) << 12 | bits(second) << 6 | bits(last)), 3)
        }
        _ => (text[offset..].chars().next(), 4),
    };
    (character.unwrap_or_default(), offset + length)
}

/// Returns the number of non-ASCII characters in `text`.
pub(crate) fn count_non_ascii_chars(text: &str) -> usize {
    count_matches_with_simd(text.as_bytes(), MinBytePredicate(0xc0))
}

/// Returns the run of non-ASCII bytes that contains `offset`.
pub(super) fn find_enclosing_run(bytes: &[u8], offset: usize) -> Range<usize> {
    bytes[..offset].iter().rposition(u8::is_ascii).map_or(0, |before| before + 1)..find_run_end(bytes, offset)
}

pub(super) fn find_run_end(bytes: &[u8], offset: usize) -> usize {
    bytes[offset..].iter().position(u8::is_ascii).map_or(bytes.len(), |length| offset + length)
}

/// Returns true if `lead` starts a valid UTF-8 sequence in `bytes`.
pub(super) fn has_valid_lead(bytes: &[u8], lead: u8) -> bool {
    const MAX_PROBED_LEAD_COUNT: usize = 64;
    let is_valid = |offset: usize| {
        bytes[offset..bytes.len().min(offset + 4)].utf8_chunks().next().is_some_and(|chunk| !chunk.valid().is_empty())
    };
    memchr::memchr_iter(lead, bytes).take(MAX_PROBED_LEAD_COUNT).any(is_valid)
}

pub(super) fn count_non_ascii_bytes(bytes: &[u8]) -> usize {
    count_matches_with_simd(bytes, MinBytePredicate(0x80))
}

/// Counts the continuation bytes where UTF-8 expects none, and the other bytes where it expects one.
pub(super) fn count_utf8_errors(bytes: &[u8]) -> usize {
    #[derive(Clone, Copy)]
    struct Utf8ErrorPredicate;

    impl BytePredicate for Utf8ErrorPredicate {
        #[inline(always)]
        fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
            let expects_continuation =
                block.match_range(2, 0xc0, 0xff) | block.match_range(1, 0xe0, 0xff) | block.match_range(0, 0xf0, 0xff);
            (expects_continuation ^ block.match_range(3, 0x80, 0xbf)).to_bitmask()
        }
    }

    // Continuation bytes that are missing after the end of `bytes` do not count.
    count_matches_with_simd(bytes, Utf8ErrorPredicate)
        - count_matches_with_simd(&bytes[bytes.len().saturating_sub(3)..], Utf8ErrorPredicate)
}

/// Returns the offsets at which UTF-8 may start within legacy text: a lead byte and a continuation byte that follow
/// ASCII, or that begin one of the punctuation marks that filters insert.
pub(super) fn find_utf8_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let is_first = matches!(*bytes, [0xc2..=0xff, 0x80..0xc0, ..]);
    is_first.then_some(0).into_iter().chain(MatchPositions::new(bytes, Utf8StartPredicate).map(|before| before + 1))
}

#[derive(Clone, Copy)]
struct Utf8StartPredicate;

impl BytePredicate for Utf8StartPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let pairs = block.match_range(1, 0xc2, 0xff) & block.match_range(2, 0x80, 0xbf);
        let spaces_and_quotes = block.match_byte(1, 0xc2)
            & (block.match_byte(2, 0xa0) | block.match_byte(2, 0xab) | block.match_byte(2, 0xbb));
        (pairs
            & (block.match_range(0, 0, 0x7f)
                | spaces_and_quotes
                | block.match_byte(1, 0xe2) & block.match_byte(2, 0x80)))
        .to_bitmask()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scans_work_across_block_boundaries() {
        for padding in 0..140 {
            let bytes = [&b"a".repeat(padding)[..], "é".as_bytes(), b"   \xa9 b"].concat();
            assert_eq!(
                find_non_ascii_runs(&bytes).collect::<Vec<_>>(),
                [padding..padding + 2, padding + 5..padding + 6]
            );
            assert_eq!(find_utf8_starts(&bytes).collect::<Vec<_>>(), [padding]);
            assert_eq!((count_non_ascii_bytes(&bytes), count_utf8_errors(&bytes)), (3, 1));
        }
    }
}
