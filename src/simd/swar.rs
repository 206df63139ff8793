//! SIMD within a register (SWAR). Most names and values end within a few words, where this is faster than `memchr`.

/// A 1 in each byte.
const ONES: u64 = u64::MAX / 0xff;

/// Up to eight bytes in little-endian order, padded with zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SwarWord(u64);

impl SwarWord {
    pub const LEN: usize = 8;

    /// Packs `bytes`. Returns `None` if there are more than eight.
    pub const fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        if bytes.len() > Self::LEN {
            return None;
        }
        let mut word = 0;
        while let [rest @ .., last] = bytes {
            (word, bytes) = (word << 8 | *last as u64, rest);
        }
        Some(Self(word))
    }

    /// Loads eight bytes at `start`. Returns `None` if fewer remain.
    #[inline(always)]
    pub fn load(bytes: &[u8], start: usize) -> Option<Self> {
        Some(Self(u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?)))
    }

    /// Keeps the first `count` bytes. `count` must be at least 1.
    #[inline(always)]
    pub fn truncate(self, count: usize) -> Self {
        Self(self.0 & u64::MAX >> (64 - 8 * count))
    }

    /// Converts ASCII letters to lower case. Other bytes may change too, but none becomes a letter.
    #[inline(always)]
    pub fn to_lowercase(self) -> Self {
        Self(self.0 | ONES << 5)
    }

    /// Parses the first `count` bytes as a decimal number. Returns `None` if `count` is 0 or any is not a digit.
    #[inline(always)]
    pub fn parse_decimal(self, count: usize) -> Option<u32> {
        let digits = (self.0 ^ (ONES * 0x30)).checked_shl(64 - 8 * count as u32)?;
        // Each step joins neighbours: digits into pairs, those into fours, and those into eight.
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        let are_digits = (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) == 0;
        are_digits.then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
    }

    #[inline(always)]
    pub fn find_byte_index(self, byte: u8) -> Option<usize> {
        Self(self.0 ^ (ONES * u64::from(byte))).find_byte_below(1)
    }

    /// Returns the index of the first byte that is less than `bound`, which must be ASCII.
    #[inline(always)]
    pub fn find_byte_below(self, bound: u8) -> Option<usize> {
        let found = self.0.wrapping_sub(ONES * u64::from(bound)) & !self.0 & ONES << 7;
        (found != 0).then(|| found.trailing_zeros() as usize / 8)
    }
}

/// Returns the offset of the first `byte` at or after `from`, or `bytes.len()` if there is none.
#[inline(always)]
pub(crate) fn find_byte(bytes: &[u8], byte: u8, mut from: usize) -> usize {
    if let Some(prefix) = bytes[from..].first_chunk::<{ 4 * SwarWord::LEN }>() {
        for &word in prefix.as_chunks().0 {
            match SwarWord(u64::from_le_bytes(word)).find_byte_index(byte) {
                Some(index) => return from + index,
                None => from += SwarWord::LEN,
            }
        }
    }
    memchr::memchr(byte, &bytes[from..]).map_or(bytes.len(), |index| from + index)
}

#[cfg(test)]
mod tests {
    use proptest::array::uniform8;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn decimal_parsing_matches_str_parse(
            bytes in uniform8(prop_oneof![1 => b','..=u8::MAX, 8 => b'0'..=b'9']),
            count in 0..=8usize,
        ) {
            assert_parses_like_str(bytes, count);
        }

        #[test]
        fn searches_match_a_linear_search(bytes in any::<[u8; 8]>(), bound in 0..0x80u8, index in 0..8usize) {
            assert_matches_linear_search(bytes, bound, bytes[index]);
        }
    }

    fn assert_parses_like_str(bytes: [u8; 8], count: usize) {
        let expected = std::str::from_utf8(&bytes[..count]).ok().and_then(|digits| digits.parse().ok());
        assert_eq!(SwarWord::load(&bytes, 0).unwrap().parse_decimal(count), expected);
    }

    fn assert_matches_linear_search(bytes: [u8; 8], bound: u8, needle: u8) {
        let word = SwarWord::load(&bytes, 0).unwrap();
        assert_eq!(word.find_byte_below(bound), bytes.iter().position(|&byte| byte < bound));
        assert_eq!(word.find_byte_index(needle), bytes.iter().position(|&byte| byte == needle));
        assert_eq!(SwarWord::from_bytes(&bytes[..3]), Some(word.truncate(3)));
    }
}
