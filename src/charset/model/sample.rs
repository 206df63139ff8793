//! Samples the words of a page that are most informative about its charset.

use crate::simd::{MatchPositions, NonAsciiSet};

/// The maximum length of a sample. Input up to this length is its own sample.
const MAX_SAMPLE_BYTES: usize = 1536;
/// Below this length (the initial phase), the sample takes every non-ASCII word and its adjacent words.
const INITIAL_PHASE_BYTES: usize = 256;
/// The initial phase also ends after this many duplicate words, since the page then has few distinct ones.
const MAX_INITIAL_DUPLICATES: usize = 64;
/// After the initial phase, a word must have a non-ASCII byte that occurs fewer times than this in the sample.
const TARGET_OCCURRENCES: u8 = 4;
/// Above this length one occurrence is enough, which reserves capacity for bytes that first occur late in the page.
const NEARLY_FULL_BYTES: usize = 1024;
/// The maximum number of copies of a word. More add no evidence, and would multiply any error in its cost.
const MAX_WORD_COPIES: usize = 2;
/// Longer runs without a space, as in CJK and Thai, are truncated.
const MAX_WORD_BYTES: usize = 96;

/// Returns at most 1.5 KB of whole words, in which each distinct non-ASCII byte of `bytes` occurs several times.
///
/// Words are split only at character boundaries of every ASCII-compatible charset, so a sample of UTF-8 is valid UTF-8.
/// Input that is short enough, such as a sample, is returned unchanged.
pub fn sample(bytes: &[u8]) -> Vec<u8> {
    if is_short_input(bytes) { bytes.to_vec() } else { sample_of([bytes]) }
}

pub(super) fn is_short_input(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_SAMPLE_BYTES
}

/// Returns a [`sample`] of several fragments, such as the runs of visible text in a page.
pub fn sample_of<'a>(fragments: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut sampler = WordSampler {
        words: Vec::with_capacity(MAX_SAMPLE_BYTES),
        remaining_counts: [0; 256],
        needed_bytes: NonAsciiSet::ALL,
        word_hashes: Vec::with_capacity(MAX_SAMPLE_BYTES / 8),
        duplicate_count: 0,
        is_nearly_full: false,
    };
    sampler.remaining_counts[0x80..].fill(TARGET_OCCURRENCES);
    fragments.into_iter().for_each(|fragment| sampler.add_fragment(fragment));
    sampler.words
}

struct WordSampler {
    words: Vec<u8>,
    /// The number of further occurrences needed of each byte.
    remaining_counts: [u8; 256],
    needed_bytes: NonAsciiSet,
    /// A hash of each word in the sample.
    word_hashes: Vec<u32>,
    duplicate_count: usize,
    is_nearly_full: bool,
}

impl WordSampler {
    fn add_fragment(&mut self, mut rest: &[u8]) {
        while let Some(offset) = self.find_needed_byte(rest) {
            let (mut start, mut end) = (find_word_start(rest, offset), find_word_end(rest, offset));
            if end - start > MAX_WORD_BYTES {
                (start, end) = truncate_word(rest, start, offset, end);
            }
            let is_accepted = self.register_word(&rest[start..end]);
            if is_accepted && self.is_initial_phase() {
                (start, end) = extend_to_adjacent_words(rest, start, end);
            }
            if self.words.len() + end - start >= MAX_SAMPLE_BYTES {
                return;
            }
            if is_accepted {
                self.words.extend_from_slice(&rest[start..end]);
                self.words.push(b' ');
            }
            if is_accepted || !self.is_initial_phase() {
                self.count_occurrences(&rest[start..end]);
            }
            rest = &rest[end..];
        }
    }

    fn is_initial_phase(&self) -> bool {
        self.words.len() < INITIAL_PHASE_BYTES && self.duplicate_count < MAX_INITIAL_DUPLICATES
    }

    fn find_needed_byte(&self, bytes: &[u8]) -> Option<usize> {
        MatchPositions::new(bytes, if self.is_initial_phase() { NonAsciiSet::ALL } else { self.needed_bytes }).next()
    }

    /// Records `word`. Returns true if the sample has fewer than `MAX_WORD_COPIES` copies of it.
    fn register_word(&mut self, word: &[u8]) -> bool {
        let hash = xxhash_rust::xxh3::xxh3_64(word) as u32;
        let is_accepted = self.word_hashes.iter().filter(|&&other_hash| other_hash == hash).count() < MAX_WORD_COPIES;
        self.word_hashes.extend(is_accepted.then_some(hash));
        self.duplicate_count += usize::from(!is_accepted);
        is_accepted
    }

    fn count_occurrences(&mut self, word: &[u8]) {
        for &byte in word {
            let remaining_counts = &mut self.remaining_counts[usize::from(byte)];
            if *remaining_counts == 1 {
                self.needed_bytes.remove(byte);
            }
            *remaining_counts = remaining_counts.saturating_sub(1);
        }
        if !self.is_nearly_full && self.words.len() > NEARLY_FULL_BYTES {
            self.is_nearly_full = true;
            self.remaining_counts =
                self.remaining_counts.map(|remaining_counts| u8::from(remaining_counts == TARGET_OCCURRENCES));
            (0x80..=0xff)
                .filter(|&byte| self.remaining_counts[usize::from(byte)] == 0)
                .for_each(|byte| self.needed_bytes.remove(byte));
        }
    }
}

/// No multi-byte charset uses these as trail bytes.
pub(super) fn is_separator(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'<' | b'>' | b'"' | b'=' | b'/')
}

fn find_word_start(bytes: &[u8], inside: usize) -> usize {
    bytes[..inside].iter().rposition(|&byte| is_separator(byte)).map_or(0, |offset| offset + 1)
}

/// Scans at most `2 * MAX_WORD_BYTES` bytes.
fn find_word_end(bytes: &[u8], offset: usize) -> usize {
    offset + bytes[offset..].iter().take(2 * MAX_WORD_BYTES).take_while(|&&byte| !is_separator(byte)).count()
}

/// Extends `start..end` over the adjacent ASCII words, which identify the language if the word is only `à` or `è`.
fn extend_to_adjacent_words(bytes: &[u8], start: usize, end: usize) -> (usize, usize) {
    let is_ascii_word = |word: &[u8]| word.len() < MAX_WORD_BYTES / 4 && word.iter().all(u8::is_ascii_alphabetic);
    let before = if bytes[..start].ends_with(b" ") { find_word_start(bytes, start - 1) } else { start };
    let after = if bytes[end..].starts_with(b" ") { find_word_end(bytes, end + 1) } else { end };
    (
        if before < start && is_ascii_word(&bytes[before..start - 1]) { before } else { start },
        if after > end && is_ascii_word(&bytes[end + 1..after]) { after } else { end },
    )
}

/// Returns a short range of `start..end` that contains `offset` and lies on character boundaries.
fn truncate_word(bytes: &[u8], start: usize, offset: usize, end: usize) -> (usize, usize) {
    let is_utf8 = match std::str::from_utf8(&bytes[start..end]) {
        Ok(_) => true,
        Err(error) => error.error_len().is_none(),
    };
    let after = |lead: usize| {
        let length = match bytes[lead..] {
            [..0x80, ..] => 1,
            [byte, ..] if is_utf8 => byte.leading_ones() as usize,
            // The four-byte form of gb18030.
            [_, b'0'..=b'9', 0x81..=0xfe, b'0'..=b'9', ..] => 4,
            _ => 2,
        };
        Some(lead + length).filter(|&next| next <= end)
    };
    let boundaries = |from| std::iter::successors(Some(from), |&lead| after(lead));
    let first = boundaries(start).find(|lead| lead + MAX_WORD_BYTES / 8 > offset).unwrap_or(offset);
    (first, boundaries(first).find(|&lead| lead > offset + MAX_WORD_BYTES / 4).unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::charset::Charset;

    const ALPHABETS: [(Charset, &str); 5] = [
        (Charset::Utf8, "aé1я語😀"),
        (Charset::ShiftJis, "a1表ソ能あ語噂"),
        (Charset::Big5, "a1功許蓋一語"),
        (Charset::Gb18030, "a1丂語语😀ß"),
        (Charset::EucKr, "a1똠방각하"),
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn multi_byte_characters_are_never_split(
            indices in vec(any::<Index>(), 3000),
            mean_word_length in 2..400usize,
        ) {
            for (charset, alphabet) in ALPHABETS {
                assert_sample_has_whole_characters(&build_text(alphabet, &indices, mean_word_length), charset);
            }
        }

        #[test]
        fn sampling_is_idempotent(bytes in vec(any::<u8>(), 0..10_000)) {
            let words = sample(&bytes);
            prop_assert_eq!(sample(&words), words);
        }
    }

    /// Maps each of `indices` to a character of `alphabet`, or to a space with probability `1 / mean_word_length`.
    fn build_text(alphabet: &str, indices: &[Index], mean_word_length: usize) -> String {
        let alphabet: Vec<char> = alphabet.chars().collect();
        let values = indices.iter().map(|index| index.index(alphabet.len() * mean_word_length));
        values.map(|value| if value < alphabet.len() { ' ' } else { alphabet[value % alphabet.len()] }).collect()
    }

    fn assert_sample_has_whole_characters(text: &str, charset: Charset) {
        let words = sample(&charset.to_encoding_rs().unwrap().encode(text).0);
        assert!(!words.is_empty() && words.len() <= MAX_SAMPLE_BYTES);
        assert!(charset.decode(&words).split(' ').all(|word| text.contains(word)), "{charset}");
    }

    #[test]
    fn a_letter_first_used_at_the_end_of_a_long_page_is_in_the_sample() {
        let filler: String = (0..5000).map(|number| format!("<li>été{number} à côté</li>")).collect();
        let words = String::from_utf8(sample(format!("{filler}<p>le cœur</p>").as_bytes())).unwrap();
        assert!(words.contains("cœur"), "{words}");
    }

    #[test]
    fn a_repeated_word_counts_twice_at_most() {
        assert_eq!(sample(&b"<td>\xa0</td>".repeat(10_000)), b"\xa0 \xa0 ");
    }
}
