//! Finds the bytes that match a predicate, using the widest SIMD instructions that the processor supports.

use fearless_simd::{Level, Simd, dispatch};

use super::predicate::{BLOCK_SIZE, BytePredicate, BytePredicateSet, MAX_LOOKAHEAD, SimdBlock};

/// An iterator over the offsets that match a predicate, in ascending order.
pub(crate) struct MatchPositions<T> {
    source: T,
    /// The offset of the block that `mask` describes, and the offset at which the search resumes.
    block_start: usize,
    next: usize,
    /// The matches in that block that are not yet consumed.
    mask: u64,
}

/// A source of per-block match masks.
pub(crate) trait MaskSource {
    /// Returns the offset and mask of the first block with a match at or after `position`.
    fn find_next_block(&mut self, position: usize) -> Option<(usize, u64)>;
}

impl<'a, T: BytePredicate> MatchPositions<(&'a [u8], T)> {
    /// Creates an iterator that scans `bytes` lazily.
    pub(crate) fn new(bytes: &'a [u8], predicate: T) -> Self {
        Self { source: (bytes, predicate), block_start: 0, next: 0, mask: 0 }
    }
}

impl<T: MaskSource> MatchPositions<T> {
    /// Discards all matches before `position`.
    #[inline(always)]
    pub(crate) fn skip_to(&mut self, position: usize) {
        self.mask &= compute_suffix_mask(position, self.block_start);
        self.next = self.next.max(position);
    }

    /// Returns the next offset without consuming it.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<usize> {
        if self.mask == 0 {
            (self.block_start, self.mask) = self.source.find_next_block(self.next)?;
            self.next = self.block_start + BLOCK_SIZE;
        }
        Some(self.block_start + self.mask.trailing_zeros() as usize)
    }

    /// Returns the current block's mask, shifted so that the result of [`peek`](Self::peek) is the lowest bit.
    #[inline(always)]
    pub(crate) fn peek_mask(&self) -> u64 {
        self.mask.unbounded_shr(self.mask.trailing_zeros())
    }
}

impl<T: MaskSource> Iterator for MatchPositions<T> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let next = self.peek()?;
        self.mask &= self.mask - 1;
        Some(next)
    }
}

/// Returns the mask of the offsets at or after `position` in the block at `block_start`.
#[inline(always)]
fn compute_suffix_mask(position: usize, start: usize) -> u64 {
    u64::MAX.unbounded_shl(position.saturating_sub(start).min(BLOCK_SIZE) as u32)
}

impl<T: BytePredicate> MaskSource for (&[u8], T) {
    #[inline(always)]
    fn find_next_block(&mut self, position: usize) -> Option<(usize, u64)> {
        let rest = self.0.get(position..).filter(|rest| !rest.is_empty())?;
        let (start, mask) = find_block_with_simd(rest, self.1);
        if mask == 0 {
            self.0 = &[];
        }
        (mask != 0).then_some((position + start, mask))
    }
}

/// Runs `$body` for each block of `$bytes`, with its offset and a mask that excludes padding. A closure would be
/// compiled without the vector instructions.
macro_rules! for_each_block {
    ($simd:ident, $bytes:ident, |$start:ident, $block:ident, $valid_mask:ident| $body:block) => {
        let mut $start = 0;
        while let Some(block) = $bytes[$start..].first_chunk() {
            let ($block, $valid_mask) = (SimdBlock($simd, block), u64::MAX);
            $body
            $start += BLOCK_SIZE;
        }
        while let Some(rest @ [_, ..]) = $bytes.get($start..) {
            let mut padded = [0; BLOCK_SIZE + MAX_LOOKAHEAD];
            padded[..rest.len()].copy_from_slice(rest);
            let ($block, $valid_mask) = (SimdBlock($simd, &padded), !compute_suffix_mask(rest.len(), 0));
            $body
            $start += BLOCK_SIZE;
        }
    };
}

#[inline(never)]
fn find_block_with_simd(bytes: &[u8], predicate: impl BytePredicate) -> (usize, u64) {
    #[inline(always)]
    fn find_block_with_simd<S: Simd>(simd: S, bytes: &[u8], predicate: impl BytePredicate) -> (usize, u64) {
        for_each_block!(simd, bytes, |start, block, valid_mask| {
            if let mask @ 1.. = predicate.match_mask(block) & valid_mask {
                return (start, mask);
            }
        });
        (0, 0)
    }
    dispatch!(Level::new(), simd => find_block_with_simd(simd, bytes, predicate))
}

/// Returns the number of offsets in `bytes` that match `predicate`.
pub(crate) fn count_matches_with_simd(bytes: &[u8], predicate: impl BytePredicate) -> usize {
    #[inline(always)]
    fn count_matches_with_simd<S: Simd>(simd: S, bytes: &[u8], predicate: impl BytePredicate) -> usize {
        let mut count = 0;
        for_each_block!(simd, bytes, |start, block, valid_mask| {
            count += (predicate.match_mask(block) & valid_mask).count_ones() as usize;
        });
        count
    }
    dispatch!(Level::new(), simd => count_matches_with_simd(simd, bytes, predicate))
}

/// The matches of four predicates: the offset of each block that may have any, and one mask per predicate.
#[derive(Default)]
pub(crate) struct MatchMasks(Vec<(usize, [u64; 4])>);

impl MatchMasks {
    /// Evaluates `predicates` in one pass. Most blocks need only `prefilter`, which must match a superset of them.
    pub(crate) fn new(bytes: &[u8], prefilter: impl BytePredicate, predicates: impl BytePredicateSet) -> Self {
        /// One block for each bit of a mask.
        const CHUNK_SIZE: usize = 64 * BLOCK_SIZE;

        #[inline(always)]
        fn compute_masks<S: Simd>(
            simd: S,
            bytes: &[u8],
            prefilter: impl BytePredicate,
            predicates: impl BytePredicateSet,
        ) -> Vec<(usize, [u64; 4])> {
            let (mut blocks, mut chunk_start) = (Vec::with_capacity(bytes.len().min(1 << 20) / BLOCK_SIZE / 4 + 4), 0);
            while let Some(chunk) = bytes[chunk_start..].first_chunk::<{ CHUNK_SIZE + MAX_LOOKAHEAD }>() {
                let block =
                    |index: usize| SimdBlock(simd, chunk[index % 64 * BLOCK_SIZE..].first_chunk().unwrap_or(&[0; _]));
                let mut candidate_blocks = 0u64;
                for index in 0..64 {
                    candidate_blocks |= u64::from(prefilter.match_mask(block(index)) != 0) << index;
                }
                while candidate_blocks != 0 {
                    let index = candidate_blocks.trailing_zeros() as usize;
                    blocks.push((chunk_start + index * BLOCK_SIZE, predicates.match_masks(block(index))));
                    candidate_blocks &= candidate_blocks - 1;
                }
                chunk_start += CHUNK_SIZE;
            }
            let rest = &bytes[chunk_start..];
            for_each_block!(simd, rest, |start, block, valid_mask| {
                if prefilter.match_mask(block) != 0 {
                    blocks.push((chunk_start + start, predicates.match_masks(block).map(|mask| mask & valid_mask)));
                }
            });
            blocks
        }

        Self(dispatch!(Level::new(), simd => compute_masks(simd, bytes, prefilter, predicates)))
    }

    /// Frees the blocks whose masks do not satisfy `predicate`, if that saves much memory.
    pub(crate) fn retain_blocks(&mut self, predicate: impl Fn([u64; 4]) -> bool) {
        const MIN_BLOCK_COUNT: usize = 1 << 12;
        if self.0.len() >= MIN_BLOCK_COUNT {
            self.0.retain(|&(_, mask)| predicate(mask));
            self.0.shrink_to_fit();
        }
    }

    /// Returns the match count of the predicate at `INDEX`.
    pub(crate) fn count_matches<const INDEX: usize>(&self) -> usize {
        self.0.iter().map(|(_, mask)| mask[INDEX].count_ones() as usize).sum()
    }

    /// Returns the matches of the predicate at `INDEX`.
    pub(crate) fn iter_matches<const INDEX: usize>(&self) -> MatchPositions<impl MaskSource> {
        MatchPositions { source: StoredMasks::<INDEX>(&self.0), block_start: 0, next: 0, mask: 0 }
    }
}

struct StoredMasks<'a, const INDEX: usize>(&'a [(usize, [u64; 4])]);

impl<const INDEX: usize> MaskSource for StoredMasks<'_, INDEX> {
    #[inline(always)]
    fn find_next_block(&mut self, position: usize) -> Option<(usize, u64)> {
        loop {
            let (start, mask) = self.0.split_off_first()?;
            if mask[INDEX] != 0
                && let mask @ 1.. = mask[INDEX] & compute_suffix_mask(position, *start)
            {
                return Some((*start, mask));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::simd::NonAsciiSet;

    #[test]
    fn byte_set_matches_exactly_its_members() {
        let (bytes, mut set): (Vec<u8>, _) = ((0..=255).collect(), NonAsciiSet::ALL);
        [b'a', 0x80, 0xd3, 0xff].into_iter().for_each(|byte| set.remove(byte));
        assert!(MatchPositions::new(&bytes, set).eq((0x81..0xff).filter(|&byte| byte != 0xd3)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn matches_agree_with_a_linear_search_after_skips(
            length in 0..10_000usize,
            gaps in (1..200usize).prop_flat_map(|max_gap| vec(1..=max_gap, 0..400)),
            skips in vec(prop_oneof![Just(0), 0..140usize], 1..20),
        ) {
            let pattern = gaps.iter().flat_map(|&gap| std::iter::repeat_n(b'a', gap - 1).chain([0xef]));
            let bytes: Vec<u8> = pattern.cycle().take(length).collect();
            assert_matches_linear_search(&bytes, &skips);
        }
    }

    fn assert_matches_linear_search(bytes: &[u8], skips: &[usize]) {
        let needle = [0xef, b'a', 0xef];
        let masks = MatchMasks::new(bytes, [0xef], ([0xef], needle, [0], [0]));
        assert_eq!(count_matches_with_simd(bytes, needle), masks.iter_matches::<1>().count());
        let (mut lazy, mut precomputed, mut position) =
            (MatchPositions::new(bytes, needle), masks.iter_matches::<1>(), 0);
        for skip in skips.iter().cycle() {
            let expected = (position..bytes.len()).find(|&offset| bytes[offset..].starts_with(&needle));
            assert_eq!((lazy.next(), precomputed.next()), (expected, expected));
            let Some(offset) = expected else { break };
            position = offset + 1 + skip;
            lazy.skip_to(position);
            precomputed.skip_to(position);
        }
    }
}
