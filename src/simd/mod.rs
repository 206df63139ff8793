//! Byte search with vector instructions, and with 64-bit words for short distances.

mod matches;
mod predicate;
mod swar;

pub(crate) use matches::{MaskSource, MatchMasks, MatchPositions, count_matches_with_simd};
pub(crate) use predicate::{
    BytePredicate, MinBytePredicate, NonAsciiOrBytesPredicate, NonAsciiSet, SimdBlock, TrigramPredicate,
};
pub(crate) use swar::{SwarWord, find_byte};
