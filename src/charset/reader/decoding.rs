//! A consumer's implementation of a charset, which may be a subset of the browser charset of the same name.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use fearless_simd::prelude::*;

use crate::charset::Charset;
use crate::simd::{BytePredicate, MatchPositions, SimdBlock};

/// The way in which a consumer decodes bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decoding {
    /// The charset, or the superset of it that browsers implement.
    pub charset: Charset,
    /// The subset of `charset` that the consumer implements.
    pub subset: Option<CharsetSubset>,
    /// True if a byte order mark of this charset is kept in the text, as U+FEFF.
    pub keeps_bom: bool,
}

/// An older charset that is a subset of a WHATWG encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CharsetSubset {
    /// A Windows code page whose unassigned bytes are errors, not controls.
    StrictWindows,
    /// windows-1254 with controls at 80 to 9F.
    Iso8859_9,
    /// windows-874 without the punctuation at 80 to 9F.
    Tis620,
    /// GBK without its extensions to GB 2312.
    Gb2312,
    /// GBK without the four-byte sequences of GB 18030.
    Gbk,
    /// Shift_JIS without the NEC and IBM rows of code page 932.
    ShiftJis,
    /// EUC-JP without the NEC and IBM rows.
    EucJp,
    /// EUC-KR without the syllables that code page 949 added.
    EucKr,
    /// Big5 without the Hong Kong supplement.
    Big5,
}

impl From<Charset> for Decoding {
    fn from(charset: Charset) -> Self {
        Self { charset, subset: None, keeps_bom: false }
    }
}

impl Decoding {
    /// Returns the charset that a browser uses for the same label.
    pub fn to_web_superset(self) -> Charset {
        match self.charset {
            Charset::Latin1 | Charset::Ascii => Charset::Windows1252,
            other => other,
        }
    }

    /// Returns the length of the byte order mark that the consumer strips from `payload`, or 0.
    pub fn get_stripped_bom_length(self, payload: &[u8]) -> usize {
        let matching_bom =
            Encoding::for_bom(payload).filter(|&(encoding, _)| self.charset.to_encoding_rs() == Some(encoding));
        matching_bom.filter(|_| !self.keeps_bom).map_or(0, |(_, length)| length)
    }

    /// Decodes `bytes`, which must start at a character boundary. Each unsupported character becomes one U+FFFD.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        let mut rest = &bytes[self.get_stripped_bom_length(bytes)..];
        let mut text = String::new();
        while let Some(unsupported) = self.subset.and_then(|_| self.find_first_difference(rest)) {
            text += &self.charset.decode(&rest[..unsupported.start]);
            text.push(match self.subset {
                Some(CharsetSubset::Iso8859_9) => char::from(rest[unsupported.start]),
                _ => char::REPLACEMENT_CHARACTER,
            });
            rest = &rest[unsupported.end..];
        }
        if text.is_empty() { self.charset.decode(rest) } else { (text + &self.charset.decode(rest)).into() }
    }

    /// Returns the range of the first character that the consumer rejects, or decodes differently from
    /// [`to_web_superset`](Self::to_web_superset). `bytes` must start at a character boundary.
    pub fn find_first_difference(self, bytes: &[u8]) -> Option<Range<usize>> {
        if self.subset.is_none() && self.to_web_superset() == self.charset {
            return None;
        }
        let mut starts = MatchPositions::new(bytes, self);
        let mut offset = 0;
        while let Some(candidate) = starts.next() {
            // A byte that cannot start or continue a longer sequence is always followed by a character boundary.
            let ends_character =
                |&byte: &u8| !byte.is_ascii_digit() && self.get_sequence_length(&[byte, 0xa1, 0xa1]) == 1;
            offset += bytes[offset..candidate].iter().rposition(ends_character).map_or(0, |last| last + 1);
            while offset + self.get_sequence_length(&bytes[offset..]) <= candidate {
                offset += self.get_sequence_length(&bytes[offset..]);
            }
            let character = &bytes[offset..offset + self.get_sequence_length(&bytes[offset..])];
            if self.is_unsupported_character(character)
                && !self.to_web_superset().decode(character).contains(char::REPLACEMENT_CHARACTER)
            {
                return Some(offset..offset + character.len());
            }
            offset += character.len();
            starts.skip_to(offset);
        }
        None
    }

    /// Returns the length of the sequence at the start of `bytes`.
    fn get_sequence_length(self, bytes: &[u8]) -> usize {
        match (self.charset, bytes) {
            (Charset::Gbk, [0x81..=0xfe, b'0'..=b'9', 0x81..=0xfe, b'0'..=b'9', ..]) => 4,
            (Charset::EucJp, [0x8f, 0xa1..=0xfe, 0xa1..=0xfe, ..]) => 3,
            (Charset::EucJp, [0x8e | 0xa1..=0xfe, 0xa1..=0xfe, ..])
            | (Charset::ShiftJis, [0x81..=0x9f | 0xe0..=0xfc, 0x40..=0xff, ..])
            | (Charset::Gbk | Charset::EucKr | Charset::Big5, [0x81..=0xfe, 0x40..=0xff, ..]) => 2,
            _ => 1,
        }
    }

    fn is_unsupported_character(self, character: &[u8]) -> bool {
        let is_control = |byte: u8| {
            self.to_web_superset().upper_half().is_some_and(|half| half[usize::from(byte & 0x7f)] == char::from(byte))
        };
        match (self.subset, character) {
            (None, _) if self.charset == Charset::Ascii => true,
            (None | Some(CharsetSubset::Iso8859_9), &[byte @ ..=0x9f]) => !is_control(byte),
            (Some(CharsetSubset::StrictWindows), &[byte @ ..=0x9f]) => is_control(byte),
            (Some(CharsetSubset::Tis620), [..=0x9f]) => true,
            (Some(CharsetSubset::Gb2312), _) => !is_in_gb2312(character),
            (Some(CharsetSubset::Gbk), _) => character.len() != 2,
            (Some(CharsetSubset::ShiftJis), [0x80] | [0x87 | 0xed..=0xff, _]) => true,
            (Some(CharsetSubset::EucJp), [0xad | 0xf9..=0xff, _]) => true,
            (Some(CharsetSubset::EucKr), [..=0xa0, _] | [_, ..=0xa0]) => true,
            (
                Some(CharsetSubset::Big5),
                [..=0xa0 | 0xc8 | 0xfa..=0xff, _] | [0xa3, 0xc0..=0xff] | [0xf9, 0xd6..=0xff],
            ) => true,
            _ => false,
        }
    }
}

/// Matches the first byte of every unsupported character, with few false positives in typical text.
impl BytePredicate for Decoding {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let candidates = match self.subset {
            None if self.charset != Charset::Ascii => block.match_range(0, 0x80, 0x9f),
            Some(CharsetSubset::StrictWindows | CharsetSubset::Iso8859_9 | CharsetSubset::Tis620) => {
                block.match_range(0, 0x80, 0x9f)
            }
            Some(CharsetSubset::Gbk) => {
                block.match_byte(0, 0x80)
                    | block.match_range(0, 0x81, 0xfe)
                        & block.match_range(1, b'0', b'9')
                        & block.match_range(2, 0x81, 0xfe)
            }
            Some(CharsetSubset::ShiftJis) => {
                block.match_byte(0, 0x80) | block.match_byte(0, 0x87) | block.match_range(0, 0xed, 0xff)
            }
            Some(CharsetSubset::EucJp) => block.match_byte(0, 0xad) | block.match_range(0, 0xf9, 0xff),
            _ => block.match_range(0, 0x80, 0xff),
        };
        candidates.to_bitmask()
    }
}

/// Returns true if `character` is an assigned cell of GB 2312.
fn is_in_gb2312(character: &[u8]) -> bool {
    matches!(
        character,
        [0xa1 | 0xa3 | 0xb0..=0xd6 | 0xd8..=0xf7, 0xa1..=0xfe]
            | [0xa2, 0xb1..=0xe2 | 0xe5..=0xee | 0xf1..=0xfc]
            | [0xa4, 0xa1..=0xf3]
            | [0xa5, 0xa1..=0xf6]
            | [0xa6, 0xa1..=0xb8 | 0xc1..=0xd8]
            | [0xa7, 0xa1..=0xc1 | 0xd1..=0xf1]
            | [0xa8, 0xa1..=0xba | 0xc5..=0xe9]
            | [0xa9, 0xa4..=0xef]
            | [0xd7, 0xa1..=0xf9]
    )
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SUBSETS: [(Charset, Option<CharsetSubset>); 9] = [
        (Charset::Latin1, None),
        (Charset::Ascii, None),
        (Charset::Windows1252, Some(CharsetSubset::StrictWindows)),
        (Charset::Gbk, Some(CharsetSubset::Gb2312)),
        (Charset::Gbk, Some(CharsetSubset::Gbk)),
        (Charset::ShiftJis, Some(CharsetSubset::ShiftJis)),
        (Charset::EucJp, Some(CharsetSubset::EucJp)),
        (Charset::EucKr, Some(CharsetSubset::EucKr)),
        (Charset::Big5, Some(CharsetSubset::Big5)),
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn simd_search_matches_a_linear_search(bytes in vec(b' '..=u8::MAX, 0..80)) {
            assert_matches_linear_search(&bytes);
        }
    }

    fn assert_matches_linear_search(bytes: &[u8]) {
        for (charset, subset) in SUBSETS {
            let decoding = Decoding { subset, ..charset.into() };
            let next = |offset: usize| {
                (offset < bytes.len()).then(|| offset..offset + decoding.get_sequence_length(&bytes[offset..]))
            };
            let expected = std::iter::successors(next(0), |last| next(last.end)).find(|range| {
                let character = &bytes[range.clone()];
                !character.is_ascii()
                    && decoding.is_unsupported_character(character)
                    && !decoding.to_web_superset().decode(character).contains('\u{fffd}')
            });
            assert_eq!(decoding.find_first_difference(bytes), expected, "{charset} {bytes:x?}");
        }
    }
}
