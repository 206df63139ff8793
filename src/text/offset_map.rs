//! Converts offsets between a source text and a text derived from it.

use std::cell::Cell;
use std::ops::Range;

/// Anchors after the last result that are tried before a binary search. Queries are mostly in ascending order.
const LINEAR_PROBE_COUNT: usize = 4;

/// A range of the source that was not copied. After it, both texts are equal up to the next anchor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OffsetAnchor {
    pub source: Range<usize>,
    /// The text that replaces `source`, such as the character of a reference. Empty if `source` was skipped.
    pub derived: Range<usize>,
}

/// The offset mapping of a text that is built by copying, skipping and replacing ranges of a source, in order.
#[derive(Default)]
pub(crate) struct OffsetMap {
    anchors: Vec<OffsetAnchor>,
    /// The number of anchors that end at or before the last queried offset of the derived text.
    last_count: Cell<usize>,
}

impl OffsetMap {
    pub fn with_capacity(anchor_count: usize) -> Self {
        Self { anchors: Vec::with_capacity(anchor_count), last_count: Cell::new(0) }
    }

    /// Records that copying continues from `source_offset`, at `derived_offset`.
    #[inline]
    pub fn push_skip(&mut self, source_offset: usize, derived_offset: usize) {
        let skip_start = extrapolate_source_offset(self.anchors.last(), derived_offset).min(source_offset);
        self.anchors.push(OffsetAnchor { source: skip_start..source_offset, derived: derived_offset..derived_offset });
    }

    /// Records that the non-empty range `derived` replaces `source`.
    #[inline]
    pub fn push_replacement(&mut self, source: Range<usize>, derived: Range<usize>) {
        self.anchors.push(OffsetAnchor { source, derived });
    }

    /// Returns the replacements that overlap `derived`, in order.
    pub fn find_replacements(&self, derived: &Range<usize>) -> impl Iterator<Item = &OffsetAnchor> + Clone + use<'_> {
        let (anchors, end) = (&self.anchors[self.count_anchors_before(derived.start)..], derived.end);
        anchors.iter().take_while(move |anchor| anchor.derived.start < end).filter(|anchor| !anchor.derived.is_empty())
    }

    /// Returns the source offset of the character at `derived_offset`.
    #[inline]
    pub fn find_source_offset(&self, derived_offset: usize) -> usize {
        let (before, after) = self.anchors.split_at(self.count_anchors_before(derived_offset));
        match after.first() {
            Some(anchor) if anchor.derived.start <= derived_offset => anchor.source.start,
            _ => extrapolate_source_offset(before.last(), derived_offset),
        }
    }

    /// Returns the smallest range of the source that contains all of `derived`.
    #[inline]
    pub fn find_source_range(&self, derived: &Range<usize>) -> Range<usize> {
        let start = self.find_source_offset(derived.start);
        if derived.is_empty() {
            return start..start;
        }
        let (before, after) = self.anchors.split_at(self.count_anchors_before(derived.end - 1));
        match after.first() {
            Some(anchor) if anchor.derived.start < derived.end => start..anchor.source.end,
            _ => start..extrapolate_source_offset(before.last(), derived.end),
        }
    }

    /// Returns the derived text of `source`, which is empty if all of `source` was skipped.
    ///
    /// The map does not know where the derived text ends: the caller must clamp the result.
    pub fn find_derived_range(&self, source: &Range<usize>) -> Range<usize> {
        let convert = |offset: usize, is_end: bool| {
            let count = self.anchors.partition_point(|anchor| anchor.source.end + usize::from(is_end) <= offset);
            let (before, after) = self.anchors.split_at(count);
            match after.first() {
                Some(anchor) if anchor.source.start < offset && is_end => anchor.derived.end,
                Some(anchor) if anchor.source.start < offset => anchor.derived.start,
                _ => before.last().map_or(offset, |anchor| anchor.derived.end + offset - anchor.source.end),
            }
        };
        let start = convert(source.start, false);
        start..convert(source.end, true).max(start)
    }

    #[inline]
    fn count_anchors_before(&self, derived_offset: usize) -> usize {
        let is_before = |anchor: &OffsetAnchor| anchor.derived.end <= derived_offset;
        let first = self.last_count.get().saturating_sub(1);
        let nearby = self.anchors[first..].iter().take(LINEAR_PROBE_COUNT);
        self.last_count.set(match nearby.filter(|anchor| is_before(anchor)).count() {
            0 | LINEAR_PROBE_COUNT => self.anchors.partition_point(is_before),
            count => first + count,
        });
        self.last_count.get()
    }
}

#[inline]
fn extrapolate_source_offset(previous: Option<&OffsetAnchor>, derived_offset: usize) -> usize {
    previous.map_or(derived_offset, |anchor| anchor.source.end + derived_offset - anchor.derived.end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Each operation is a source length and a derived length: equal for a copy, 0 for a skip.
        #[test]
        fn every_segment_maps_in_both_directions(operations in prop::collection::vec((1..5usize, 0..5usize), 0..24)) {
            let (mut map, mut segments) = (OffsetMap::default(), Vec::new());
            let (mut source_end, mut derived_end) = (0, 0);
            for (source_len, derived_len) in operations {
                let (source, derived) = (source_end..source_end + source_len, derived_end..derived_end + derived_len);
                (source_end, derived_end) = (source.end, derived.end);
                if derived_len == 0 {
                    map.push_skip(source_end, derived_end);
                } else if derived_len != source_len {
                    map.push_replacement(source.clone(), derived.clone());
                }
                segments.push((source, derived));
            }
            for (source, derived) in segments.iter().chain(segments.iter().rev()) {
                prop_assert_eq!(&map.find_derived_range(source), derived);
                if !derived.is_empty() {
                    let is_replaced = source.len() != derived.len();
                    let last_byte = map.find_source_range(&(derived.end - 1..derived.end));
                    prop_assert_eq!(&map.find_source_range(derived), source);
                    prop_assert_eq!(last_byte, if is_replaced { source.clone() } else { source.end - 1..source.end });
                    prop_assert_eq!(map.find_replacements(derived).count(), usize::from(is_replaced));
                }
            }
        }
    }
}
