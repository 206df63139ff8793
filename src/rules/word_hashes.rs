//! Hashes of all damaged words of a finding, by which a baseline detects new damage that has no sample.

use xxhash_rust::xxh3::xxh3_64;

use super::{Severity, Violation};

/// 24 bits are four Base64 digits. A new word collides with one of 1,000 baselined words once in 17,000 times.
const HASH_BYTES: usize = 3;
/// The length of one hash in [`Finding::word_hashes`](super::Finding::word_hashes).
pub(crate) const WORD_HASH_LENGTH: usize = 4;
/// Limits the field to 256 KB.
const MAX_HASH_COUNT: usize = 1 << 16;
/// The maximum number of letters hashed on each side of an occurrence.
const MAX_CONTEXT_LETTERS: usize = 24;

/// Returns the sorted, distinct hashes of the occurrences in `text`, each with its adjacent ASCII letters.
///
/// Digits are excluded, since dates and counters change with every crawl. The result is empty for notices and for
/// warnings about another consumer's decoding, whose cause is the declaration and not the words.
pub(super) fn hash_words(text: &str, violation: &Violation) -> String {
    if violation.severity < if violation.decoding.is_some() { Severity::Error } else { Severity::Warning } {
        return String::new();
    }
    let bytes = text.as_bytes();
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic();
    let words = violation.occurrences.iter().map(|occurrence| {
        let (start, end) = (occurrence.range.start, occurrence.range.end);
        let prefix_length = bytes[..start].iter().rev().take(MAX_CONTEXT_LETTERS).take_while(is_letter).count();
        let suffix_length = bytes[end..].iter().take(MAX_CONTEXT_LETTERS).take_while(is_letter).count();
        &bytes[start - prefix_length..end + suffix_length]
    });
    let mut hashes: Vec<u32> = words.map(|word| (xxh3_64(word) >> (64 - 8 * HASH_BYTES)) as u32).collect();
    hashes.sort_unstable();
    hashes.dedup();
    let encoded = hashes.iter().take(MAX_HASH_COUNT).flat_map(|hash| hash.to_le_bytes().into_iter().take(HASH_BYTES));
    data_encoding::BASE64URL_NOPAD.encode(&encoded.collect::<Vec<_>>())
}
