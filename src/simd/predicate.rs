//! Byte predicates that test 64 bytes at a time, for any SIMD width.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x16, u8x64};

/// The number of bytes tested at once: one for each bit of a mask.
pub(super) const BLOCK_SIZE: usize = 64;

/// The maximum number of following bytes that a predicate may inspect.
pub(super) const MAX_LOOKAHEAD: usize = 3;

/// A predicate on each byte of a block. Implementations must be `#[inline(always)]`, or they are compiled without the
/// vector instructions.
pub(crate) trait BytePredicate: Copy {
    /// Returns one bit for each matching byte. The lowest bit is the first byte.
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64;
}

/// Four predicates that are evaluated together.
pub(crate) trait BytePredicateSet: Copy {
    fn match_masks<S: Simd>(self, block: SimdBlock<S>) -> [u64; 4];
}

impl<A: BytePredicate, B: BytePredicate, C: BytePredicate, D: BytePredicate> BytePredicateSet for (A, B, C, D) {
    #[inline(always)]
    fn match_masks<S: Simd>(self, block: SimdBlock<S>) -> [u64; 4] {
        // Without `black_box`, LLVM packs the four masks into one AVX2 vector bit by bit, at ten times the cost.
        [
            black_box(self.0.match_mask(block)),
            black_box(self.1.match_mask(block)),
            black_box(self.2.match_mask(block)),
            black_box(self.3.match_mask(block)),
        ]
    }
}

/// A block of input followed by its lookahead bytes, padded with zeros past the end of the input.
#[derive(Clone, Copy)]
pub(crate) struct SimdBlock<'a, S>(pub(super) S, pub(super) &'a [u8; BLOCK_SIZE + MAX_LOOKAHEAD]);

impl<S: Simd> SimdBlock<'_, S> {
    /// Matches each position at which the byte `lookahead` further on equals `byte`.
    #[inline(always)]
    pub(crate) fn match_byte(self, lookahead: usize, byte: u8) -> mask8x64<S> {
        self.load_bytes(lookahead).simd_eq(byte)
    }

    /// Like [`match_byte`](Self::match_byte), ignoring case. If `letter` is punctuation, a control byte matches too.
    #[inline(always)]
    pub(crate) fn match_byte_ignore_case(self, lookahead: usize, letter: u8) -> mask8x64<S> {
        (self.load_bytes(lookahead) | 0x20).simd_eq(letter)
    }

    /// Matches each position at which the byte `lookahead` further on is in `first..=last`.
    #[inline(always)]
    pub(crate) fn match_range(self, lookahead: usize, first: u8, last: u8) -> mask8x64<S> {
        (self.load_bytes(lookahead) - first).simd_le(last - first)
    }

    /// [`match_byte`](Self::match_byte) as a bit mask, which can be shifted to look behind.
    #[inline(always)]
    pub(crate) fn mask_byte(self, lookahead: usize, byte: u8) -> u64 {
        self.match_byte(lookahead, byte).to_bitmask()
    }

    /// [`match_range`](Self::match_range) as a bit mask.
    #[inline(always)]
    pub(crate) fn mask_range(self, lookahead: usize, first: u8, last: u8) -> u64 {
        self.match_range(lookahead, first, last).to_bitmask()
    }

    #[inline(always)]
    fn look_up_nibbles(self, table: &[u8; 16], indices: u8x64<S>) -> u8x64<S> {
        u8x64::block_splat(u8x16::from_slice(self.0, table)).swizzle_dyn_within_blocks(indices)
    }

    #[inline(always)]
    fn load_bytes(self, lookahead: usize) -> u8x64<S> {
        u8x64::from_slice(self.0, &self.1[lookahead..lookahead + BLOCK_SIZE])
    }
}

/// Matches bytes greater than or equal to this value.
#[derive(Clone, Copy)]
pub(crate) struct MinBytePredicate(pub u8);

impl BytePredicate for MinBytePredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        block.load_bytes(0).simd_ge(self.0).to_bitmask()
    }
}

/// A set of non-ASCII bytes, stored as one bit per high nibble for each low nibble.
#[derive(Clone, Copy)]
pub(crate) struct NonAsciiSet([u8; 16]);

impl NonAsciiSet {
    pub(crate) const ALL: Self = Self([0xff; 16]);

    /// The set of the bytes that follow `lead` in `text`.
    pub(crate) const fn from_trail_bytes(text: &str, lead: u8) -> Self {
        let (mut set, mut bytes) = ([0; 16], text.as_bytes());
        while let [first, rest @ ..] = bytes {
            if *first == lead {
                set[rest[0] as usize % 16] |= 1 << (rest[0] >> 4 & 7);
            }
            bytes = rest;
        }
        Self(set)
    }

    /// Returns a bit for each position of `block` at which the byte `lookahead` further on is in the set.
    #[inline(always)]
    pub(crate) fn mask_members<S: Simd>(self, block: SimdBlock<S>, lookahead: usize) -> u64 {
        const BITS: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128];
        let bytes = block.load_bytes(lookahead);
        (block.look_up_nibbles(&self.0, bytes & 15) & block.look_up_nibbles(&BITS, bytes >> 4)).simd_ne(0).to_bitmask()
    }

    pub(crate) fn remove(&mut self, byte: u8) {
        self.0[usize::from(byte & 15)] &= !(byte >> 7 << (byte >> 4 & 7));
    }
}

impl BytePredicate for NonAsciiSet {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        self.mask_members(block, 0)
    }
}

/// Matches the non-ASCII bytes and a few ASCII ones, with one table lookup.
#[derive(Clone, Copy)]
pub(crate) struct NonAsciiOrBytesPredicate([u8; 16]);

impl NonAsciiOrBytesPredicate {
    pub(crate) const fn new(mut ascii_bytes: &[u8]) -> Self {
        let mut by_low_nibble = [0x80; 16];
        while let [byte, rest @ ..] = ascii_bytes {
            assert!(by_low_nibble[*byte as usize % 16] == 0x80, "two `ascii_bytes` have the same low nibble");
            (by_low_nibble[*byte as usize % 16], ascii_bytes) = (*byte, rest);
        }
        Self(by_low_nibble)
    }
}

impl BytePredicate for NonAsciiOrBytesPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let bytes = block.load_bytes(0);
        (block.look_up_nibbles(&self.0, bytes & 15).simd_eq(bytes) | bytes.simd_ge(0x80)).to_bitmask()
    }
}

/// Matches the starts of eight three-byte patterns, with some false positives.
///
/// A byte matches a set if its low nibble and its high nibble each occur in some member.
#[derive(Clone, Copy)]
pub(crate) struct TrigramPredicate([[[u8; 16]; 2]; 3]);

impl TrigramPredicate {
    /// Each pattern is three sets of bytes. An empty set matches any byte.
    pub(crate) const fn new(patterns: [[&[u8]; 3]; 8]) -> Self {
        let (mut tables, mut index) = ([[[0; 16]; 2]; 3], 0);
        while index < 8 * 3 {
            let (mut set, [low, high], bit) =
                (patterns[index / 3][index % 3], &mut tables[index % 3], 1 << (index / 3));
            let mut nibble = if set.is_empty() { 0 } else { 16 };
            while nibble < 16 {
                (low[nibble], high[nibble], nibble) = (low[nibble] | bit, high[nibble] | bit, nibble + 1);
            }
            while let [byte, rest @ ..] = set {
                low[*byte as usize % 16] |= bit;
                high[*byte as usize / 16] |= bit;
                set = rest;
            }
            index += 1;
        }
        Self(tables)
    }

    #[inline(always)]
    fn match_patterns<S: Simd>(&self, block: SimdBlock<S>, lookahead: usize) -> u8x64<S> {
        let (bytes, [low, high]) = (block.load_bytes(lookahead), &self.0[lookahead]);
        block.look_up_nibbles(low, bytes & 15) & block.look_up_nibbles(high, bytes >> 4)
    }
}

impl BytePredicate for TrigramPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let matches = self.match_patterns(block, 0) & self.match_patterns(block, 1) & self.match_patterns(block, 2);
        !matches.simd_eq(0).to_bitmask()
    }
}

/// Matches the start of each occurrence of this byte string.
impl<const LENGTH: usize> BytePredicate for [u8; LENGTH] {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let mut starts = block.match_byte(0, self[0]);
        for (lookahead, byte) in self.into_iter().enumerate().skip(1) {
            starts &= block.match_byte(lookahead, byte);
        }
        starts.to_bitmask()
    }
}
