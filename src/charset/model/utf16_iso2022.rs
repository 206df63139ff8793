//! Detects the charsets that non-ASCII bytes do not identify: UTF-16 without a byte order mark, and ISO-2022-JP.

use super::{BIT, cost, guess, weigh};
use crate::charset::Charset;

/// UTF-16 in any script has a control byte within this many bytes: as the high byte of ASCII and of most alphabets, and
/// as the low byte of one CJK character in nine.
const PROBE_BYTES: usize = 128;
const MAX_SCORED_BYTES: usize = 512;
/// Text in any language costs less than this per code unit; binary data decoded as UTF-16 costs over 20 bits.
const MAX_CODE_UNIT_COST: i32 = 16 * BIT;
/// The margin that UTF-16 needs over every ASCII-compatible decoding.
const UTF16_MARGIN: i32 = 24 * BIT;

/// Returns the byte order of UTF-16 text that has no byte order mark, or `None` for any other input.
pub fn utf16(bytes: &[u8]) -> Option<Charset> {
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r');
    if !bytes.iter().take(PROBE_BYTES).fold(false, |any, &byte| any | is_control(byte)) {
        return None;
    }
    let start = &bytes[..bytes.len().min(MAX_SCORED_BYTES) & !1];
    let candidates = [Charset::Utf16Le, Charset::Utf16Be].map(|charset| (cost(&charset.decode(start)), charset));
    let (cost, charset) = candidates.into_iter().min()?;
    let is_text = cost <= MAX_CODE_UNIT_COST * (start.len() / 2) as i32 + UTF16_MARGIN;
    let is_better_than = |other: i32| cost + UTF16_MARGIN < other;
    (is_text
        && is_better_than(weigh(start, Charset::Utf8).cost)
        && is_better_than(guess(start)[0].cost)
        && !is_iso_2022_jp(start))
    .then_some(charset)
}

/// Returns true if `bytes` is ASCII and has an ISO-2022-JP escape sequence that switches to Japanese.
pub fn is_iso_2022_jp(bytes: &[u8]) -> bool {
    let is_switch = |offset: usize| matches!(bytes[offset + 1..], [b'$', b'@' | b'B', ..] | [b'(', b'I', ..]);
    memchr::memchr_iter(0x1b, bytes).any(is_switch) && bytes.is_ascii()
}
