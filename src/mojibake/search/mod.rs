//! The chain search over an excerpt, and its results.

mod changes;
mod legacy;
mod remainder;
mod replay_check;
mod selection;
mod utf8;
mod verify;
mod window;

use std::ops::Range;

use window::{SearchWindow, WindowResult};

use super::detect::RunBounds;
use super::{Chain, Excerpt, Loss, Step};
use crate::charset::model::LazyLanguageContext;

/// A long excerpt is searched in windows of about this many bytes, since a search takes many times its text in memory.
const WINDOW_LENGTH: usize = 256 << 10;

/// The verified causes and the unexplained damage of one excerpt. All ranges count bytes of the excerpt.
#[derive(Default)]
pub(crate) struct ChainSearch {
    matches: Vec<ChainMatch>,
    unexplained: Vec<Range<usize>>,
    explains_losses: bool,
}

/// One verified cause with its occurrences.
pub(crate) struct ChainMatch {
    pub chain: Chain,
    /// Whether it affected the text as a whole, rather than some words.
    pub is_whole: bool,
    occurrences: Vec<PackedOccurrence>,
    /// The original texts of the occurrences, concatenated.
    originals: String,
}

/// The lengths fit, since no occurrence is longer than its window.
struct PackedOccurrence {
    start: usize,
    stored_length: u32,
    original_length: u32,
}

impl ChainMatch {
    /// Lists each range with its original text.
    pub(crate) fn list_occurrences(&self) -> impl ExactSizeIterator<Item = (Range<usize>, &str)> {
        let mut originals = &*self.originals;
        self.occurrences.iter().map(move |occurrence| {
            let original;
            (original, originals) = originals.split_at(occurrence.original_length as usize);
            (occurrence.start..occurrence.start + occurrence.stored_length as usize, original)
        })
    }

    fn contains_offset(&self, offset: usize) -> bool {
        let earlier = &self.occurrences[..self.occurrences.partition_point(|it| it.start <= offset)];
        earlier.last().is_some_and(|last| offset - last.start < last.stored_length as usize)
    }
}

impl ChainSearch {
    /// Searches `excerpt`, which was made from `source`. `find_run` returns the run at an offset of `source`.
    pub(crate) fn new(source: &str, excerpt: &Excerpt, find_run: &dyn Fn(usize) -> RunBounds) -> Self {
        let (mut search, language) = (Self::default(), LazyLanguageContext::new(source.as_bytes()));
        let mut start = 0;
        while start < excerpt.text.len() {
            let window = SearchWindow { excerpt, range: start..start + measure_window(&excerpt.text[start..]) };
            search.add_window_result(&window, window.search_chains(&language, find_run));
            start = window.range.end;
        }
        search
    }

    /// Searches a plain string, in which each line is a run.
    pub(crate) fn from_text(text: &str, excerpt: &Excerpt) -> Self {
        Self::new(text, excerpt, &|offset| RunBounds {
            range: find_delimited_range(text, offset, b'\n'),
            is_visible: true,
        })
    }

    fn add_window_result(
        &mut self,
        window: &SearchWindow,
        WindowResult { repaired, changes, unexplained }: WindowResult,
    ) {
        self.unexplained.extend(unexplained.iter().map(|range| window.to_excerpt_range(range)));
        for (cause_index, cause) in changes.causes.iter().enumerate() {
            let own_changes = || changes.list.iter().filter(|change| change.cause == cause_index);
            let change_count @ 1.. = own_changes().count() else { continue };
            self.explains_losses |= cause.is_whole
                && !cause.is_common_misread()
                && cause.chain.0.contains(&Step::Lost { loss: Loss::Replacement });
            let index = self.matches.iter().position(|known| known.chain == cause.chain).unwrap_or_else(|| {
                let (occurrences, originals) = Default::default();
                self.matches.push(ChainMatch { chain: cause.chain.clone(), is_whole: true, occurrences, originals });
                self.matches.len() - 1
            });
            let found = &mut self.matches[index];
            found.is_whole &= cause.is_whole;
            found.occurrences.reserve(change_count);
            for change in own_changes() {
                found.originals += &repaired[change.original.clone()];
                found.occurrences.push(PackedOccurrence {
                    start: window.range.start + change.stored.start,
                    stored_length: change.stored.len() as u32,
                    original_length: change.original.len() as u32,
                });
            }
        }
    }

    /// The verified causes, in the order in which they were found.
    pub(crate) fn matches(&self) -> &[ChainMatch] {
        &self.matches
    }

    /// The garbled ranges that no verified chain explains, in order.
    pub(crate) fn unexplained_ranges(&self) -> &[Range<usize>] {
        &self.unexplained
    }

    /// Returns true if a verified chain explains `offset`.
    pub(crate) fn has_match_at(&self, offset: usize) -> bool {
        self.matches.iter().any(|found| found.contains_offset(offset))
    }

    /// Returns true if `offset` is garbled, whether or not a chain explains it.
    pub(crate) fn is_garbled_at(&self, offset: usize) -> bool {
        let index = self.unexplained.partition_point(|range| range.end <= offset);
        self.has_match_at(offset) || self.unexplained.get(index).is_some_and(|range| range.contains(&offset))
    }

    /// Returns true if a decoder that rejects many bytes misread the whole text, which accounts for any U+FFFD in it.
    pub(crate) fn explains_replacement_characters(&self) -> bool {
        self.explains_losses
    }
}

/// Returns the length of the first window of `text`. It ends with a line or at a tag if possible, else between words.
fn measure_window(text: &str) -> usize {
    let Some(candidates) = text.as_bytes().get(WINDOW_LENGTH..).filter(|rest| rest.len() > WINDOW_LENGTH) else {
        return text.len();
    };
    let candidates = &candidates[..WINDOW_LENGTH / 2];
    // A space after a non-ASCII character may stand for its last byte.
    let find_ascii_pair = || candidates.array_windows().position(|[first, second]| first.is_ascii() && *second == b' ');
    let find_space = || memchr::memchr(b' ', candidates);
    match memchr::memchr2(b'\n', b'>', candidates).or_else(find_ascii_pair).or_else(find_space) {
        Some(distance) => WINDOW_LENGTH + distance + 1,
        // A cut inside a garbled character would leave it unexplained.
        None => text.floor_char_boundary(u32::MAX as usize / 4),
    }
}

/// Returns the part of `text` around `offset` that ends at `delimiter` on both sides.
pub(crate) fn find_delimited_range(text: &str, offset: usize, delimiter: u8) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset.min(text.len()));
    let end = memchr::memchr(delimiter, after).map_or(text.len(), |length| offset + length + 1);
    memchr::memrchr(delimiter, before).map_or(0, |index| index + 1)..end
}
