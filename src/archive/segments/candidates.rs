//! The files that may contain an unseen segment. A fully searched file is removed, so no search visits it again.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::search::CandidateFile;
use super::sibling_files::{SearchDirection, list_archives, order_search_ranges};
use crate::archive::{Input, Reader};

#[derive(Default)]
pub struct SegmentCandidates {
    /// Indexes of the inputs that are not fully searched; `None` before the first search.
    pending_inputs: Option<BTreeSet<usize>>,
    directories: HashMap<PathBuf, DirectoryArchives>,
}

struct DirectoryArchives {
    archives: Vec<PathBuf>,
    /// Indexes of the `archives` that are not fully searched.
    pending: BTreeSet<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CandidateId {
    Input(usize),
    /// An index into the archives in the directory of the input that the search is for.
    Sibling(usize),
}

fn get_input_directory(reader: &Reader, input: usize) -> Option<&Path> {
    reader.inputs()[input].as_path()?.parent()
}

/// Returns the members of `pending` in each range, in the direction given with it.
fn iterate_pending_indices<const N: usize>(
    pending: &BTreeSet<usize>,
    ranges: [(Range<usize>, SearchDirection); N],
) -> impl Iterator<Item = usize> + Clone {
    ranges.into_iter().flat_map(|(range, direction)| {
        let mut members = pending.range(range).copied();
        std::iter::from_fn(
            move || if direction == SearchDirection::Forwards { members.next() } else { members.next_back() },
        )
    })
}

impl SegmentCandidates {
    /// Returns the pending siblings of `input`, then the other pending inputs. Each directory is listed only once.
    pub fn list_pending_candidates<'a>(
        &'a mut self,
        reader: &'a Reader,
        input: usize,
        direction: SearchDirection,
    ) -> impl Iterator<Item = (CandidateId, Option<CandidateFile>)> + Clone {
        let input_count = reader.inputs().len();
        let pending_inputs = &*self
            .pending_inputs
            .get_or_insert_with(|| (0..input_count).filter(|&index| reader.is_seekable(index)).collect());
        let directory = get_input_directory(reader, input).map(|parent| {
            &*self.directories.entry(parent.to_owned()).or_insert_with(|| {
                let archives = list_archives(parent);
                DirectoryArchives { pending: (0..archives.len()).collect(), archives }
            })
        });
        let siblings =
            directory.zip(reader.inputs()[input].as_path()).into_iter().flat_map(move |(directory, path)| {
                iterate_pending_indices(&directory.pending, order_search_ranges(path, &directory.archives, direction))
                    .map(move |index| {
                        let path = Some(&directory.archives[index]).filter(|path| path.is_file());
                        let sibling =
                            Input::expand(path.map(Input::path)).pop().filter(|sibling| sibling.size().is_some());
                        (
                            CandidateId::Sibling(index),
                            sibling.map(|sibling| CandidateFile { input: sibling, index: input }),
                        )
                    })
            });
        let others =
            iterate_pending_indices(pending_inputs, direction.order_adjacent_ranges(0..input, input + 1..input_count));
        siblings
            .chain(others.map(move |index| (CandidateId::Input(index), Some(CandidateFile::from_input(reader, index)))))
    }

    /// Removes a candidate that `list_pending_candidates` returned for `input`.
    pub fn remove_candidate(&mut self, reader: &Reader, input: usize, id: CandidateId) {
        let (pending, index) = match id {
            CandidateId::Input(index) => (self.pending_inputs.as_mut(), index),
            CandidateId::Sibling(index) => {
                let directory = get_input_directory(reader, input).and_then(|parent| self.directories.get_mut(parent));
                (directory.map(|directory| &mut directory.pending), index)
            }
        };
        if let Some(pending) = pending {
            pending.remove(&index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::ReadOptions;

    #[test]
    fn searching_for_every_input_visits_each_file_once_per_list() {
        let (directory, file_count) = (tempfile::tempdir().unwrap(), 50);
        (0..file_count).for_each(|index| std::fs::write(directory.path().join(format!("{index}.warc")), "").unwrap());
        let reader = Reader::new([Input::path(directory.path())], ReadOptions::default());
        let (mut candidates, mut visit_count) = (SegmentCandidates::default(), 0);
        for input in 0..file_count {
            let ids: Vec<_> = candidates
                .list_pending_candidates(&reader, input, SearchDirection::Forwards)
                .map(|(id, _)| id)
                .collect();
            visit_count += ids.len();
            ids.into_iter().for_each(|id| candidates.remove_candidate(&reader, input, id));
        }
        assert_eq!(visit_count, 2 * file_count);
    }
}
