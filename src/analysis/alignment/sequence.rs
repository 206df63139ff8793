//! A windowed Myers diff of two sequences of keys.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Units aligned at a time, which keeps the time linear on unrelated texts. Few real pages have as many fragments.
const WINDOW_LEN: usize = 4096;

/// The minimum distance between the starts of two windows.
const MIN_WINDOW_ADVANCE: usize = WINDOW_LEN / 8;

/// The length of an equal run that is not a chance match.
const MIN_ANCHOR_LEN: usize = 8;

/// A range of each sequence, and whether the two are equal.
pub(super) type DiffRun = (Range<usize>, Range<usize>, bool);

/// Partitions both sequences into alternating equal and differing runs.
pub(super) fn diff_sequences(old: &[u64], new: &[u64]) -> Vec<DiffRun> {
    let prefix_len = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let suffix_len =
        old[prefix_len..].iter().rev().zip(new[prefix_len..].iter().rev()).take_while(|(old, new)| old == new).count();
    let ends = (old.len() - suffix_len, new.len() - suffix_len);
    let mut runs = Vec::new();
    extend_runs(&mut runs, (prefix_len, prefix_len), true);
    let mut start_offsets = (prefix_len, prefix_len);
    while start_offsets.0 < ends.0
        && start_offsets.1 < ends.1
        && (ends.0 - start_offsets.0, ends.1 - start_offsets.1) != (1, 1)
    {
        let window_ends = (ends.0.min(start_offsets.0 + WINDOW_LEN), ends.1.min(start_offsets.1 + WINDOW_LEN));
        let mut input = InternedInput::default();
        input.update_before(old[start_offsets.0..window_ends.0].iter().copied());
        input.update_after(new[start_offsets.1..window_ends.1].iter().copied());
        let to_absolute = |old: u32, new: u32| (start_offsets.0 + old as usize, start_offsets.1 + new as usize);
        let mut boundaries = Vec::new();
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            boundaries.push((to_absolute(hunk.before.start, hunk.after.start), true));
            boundaries.push((to_absolute(hunk.before.end, hunk.after.end), false));
        }
        boundaries.push((window_ends, true));
        // Towards the end of a window, units match by chance. What follows the last long match is aligned again.
        let is_anchor = |&last: &usize| {
            let (start, (end, is_equal)) =
                (last.checked_sub(1).map_or(start_offsets, |before| boundaries[before].0), boundaries[last]);
            is_equal
                && end.0 - start.0 >= MIN_ANCHOR_LEN
                && (end.0 - start_offsets.0).max(end.1 - start_offsets.1) >= MIN_WINDOW_ADVANCE
        };
        if let Some(last) = (0..boundaries.len()).rfind(is_anchor).filter(|_| window_ends != ends) {
            boundaries.truncate(last + 1);
        }
        for (end, is_equal) in boundaries {
            extend_runs(&mut runs, end, is_equal);
            start_offsets = end;
        }
    }
    extend_runs(&mut runs, ends, false);
    extend_runs(&mut runs, (old.len(), new.len()), true);
    runs
}

/// Extends `runs` to `end`.
fn extend_runs(runs: &mut Vec<DiffRun>, end: (usize, usize), is_equal: bool) {
    let start = runs.last().map_or((0, 0), |(old, new, _)| (old.end, new.end));
    match runs.last_mut() {
        _ if start == end => {}
        Some((old, new, was_equal)) if *was_equal == is_equal => (old.end, new.end) = end,
        _ => runs.push((start.0..end.0, start.1..end.1, is_equal)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_both_sides_and_stay_aligned_across_windows() {
        let mut random = fastrand::Rng::with_seed(3);
        // As on a page, some units recur all the time and the others never.
        let unit = |_| if random.bool() { random.u64(..500) } else { random.u64(1000..) };
        let old: Vec<u64> = (0..5 * WINDOW_LEN).map(unit).collect();
        let mut new = old.clone();
        for _ in 0..20 {
            let index = random.usize(..new.len() - 300);
            new.splice(index..index + random.usize(..300), (0..random.usize(..40)).map(|_| 999));
        }
        let (mut end, mut matched) = ((0, 0), 0);
        for (old_run, new_run, is_equal) in diff_sequences(&old, &new) {
            assert_eq!((old_run.start, new_run.start), end);
            end = (old_run.end, new_run.end);
            if is_equal {
                matched += new_run.len();
                assert_eq!(old[old_run], new[new_run]);
            }
        }
        assert_eq!(end, (old.len(), new.len()));
        // The library gives up a few matches to bound its time.
        assert!(matched * 100 >= new.iter().filter(|&&unit| unit != 999).count() * 98, "{matched} of {}", new.len());
    }
}
