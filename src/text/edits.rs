//! Range replacement in strings and byte slices.

use std::ops::{Index, Range};

/// A slice type whose owned form can be built by concatenation.
pub(crate) trait EditableSlice: ToOwned + AsRef<[u8]> + Index<Range<usize>, Output = Self> {
    fn allocate_output(capacity: usize) -> Self::Owned;
    fn append_to(&self, output: &mut Self::Owned);
}

impl EditableSlice for str {
    fn allocate_output(capacity: usize) -> String {
        String::with_capacity(capacity)
    }

    fn append_to(&self, output: &mut String) {
        output.push_str(self);
    }
}

impl EditableSlice for [u8] {
    fn allocate_output(capacity: usize) -> Vec<u8> {
        Vec::with_capacity(capacity)
    }

    fn append_to(&self, output: &mut Vec<u8>) {
        output.extend_from_slice(self);
    }
}

/// Returns `source` with each range of `edits` replaced. The ranges must be ascending and must not overlap.
pub(crate) fn apply_edits<S: EditableSlice + ?Sized>(
    source: &S,
    edits: impl IntoIterator<Item = (Range<usize>, impl AsRef<S>)>,
) -> S::Owned {
    let source_len = source.as_ref().len();
    let (mut output, mut copied_end) = (S::allocate_output(source_len), 0);
    for (range, replacement) in edits {
        source[copied_end..range.start].append_to(&mut output);
        replacement.as_ref().append_to(&mut output);
        copied_end = range.end;
    }
    source[copied_end..source_len].append_to(&mut output);
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserts_replaces_and_deletes() {
        assert_eq!(apply_edits("a cafe.", [(0..0, "¡"), (5..6, "é"), (6..7, "")]), "¡a café");
        assert_eq!(apply_edits(&b"a\xffb"[..], [(1..2, "--")]), b"a--b");
    }
}
