//! A set of offsets, stored as sorted disjoint ranges.

use std::ops::Range;

#[derive(Default)]
pub(crate) struct RangeSet(Vec<Range<usize>>);

impl FromIterator<Range<usize>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let is_contiguous = later.start <= earlier.end;
            if is_contiguous {
                earlier.end = earlier.end.max(later.end);
            }
            is_contiguous
        });
        Self(ranges)
    }
}

impl RangeSet {
    pub fn into_ranges(self) -> Vec<Range<usize>> {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns true if `range` shares an offset with the set.
    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        self.list_ranges_after(range.start).first().is_some_and(|next| next.start < range.end)
    }

    /// Returns true if `range`, which may be empty, overlaps the set or is adjacent to it.
    pub fn overlaps_or_adjoins(&self, range: &Range<usize>) -> bool {
        self.overlaps(&(range.start.saturating_sub(1)..range.end + 1))
    }

    /// Returns the non-empty parts of `bounds` that are not in the set, in ascending order.
    pub fn list_gaps(&self, bounds: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let inner = self.list_ranges_after(bounds.start).iter().take_while(move |range| range.start < bounds.end);
        let starts = std::iter::once(bounds.start).chain(inner.clone().map(|range| range.end));
        let ends = inner.map(|range| range.start).chain([bounds.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }

    /// Returns the ranges that end after `offset`.
    fn list_ranges_after(&self, offset: usize) -> &[Range<usize>] {
        &self.0[self.0.partition_point(|range| range.end <= offset)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_ranges_and_lists_the_gaps() {
        let set: RangeSet = [8..12, 2..4, 3..5, 6..6].into_iter().collect();
        assert_eq!(set.list_gaps(0..14).collect::<Vec<_>>(), [0..2, 5..8, 12..14]);
        assert!(set.list_gaps(3..10).eq(std::iter::once(5..8)));
        assert_eq!([4..6, 5..8, 11..20].map(|range| set.overlaps(&range)), [true, false, true]);
    }
}
