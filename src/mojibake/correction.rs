//! The inverse of one misreading, as edits to a text.

use std::ops::Range;

use super::words::count_non_ascii;
use super::{Loss, Step};

/// Stands for a character that is lost.
pub(super) const GAP: char = char::REPLACEMENT_CHARACTER;

/// Edits to one text, in order.
#[derive(Default)]
pub(super) struct EditList {
    pub list: Vec<Edit>,
    /// The replacement texts, concatenated.
    pub buffer: String,
}

#[derive(Clone)]
pub(super) struct Edit {
    pub stored: Range<usize>,
    /// The replacement, in [`EditList::buffer`].
    pub original: Range<usize>,
    pub assumptions: EditAssumptions,
}

/// What an edit assumes beyond the misreading itself.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct EditAssumptions {
    /// The prior cost of the assumptions.
    pub cost: i32,
    pub has_surrogates: bool,
    /// Whether the misreading destroyed a character. A gap without this was a U+FFFD before the misreading.
    pub has_gap: bool,
    loss_mask: u8,
}

/// The losses that an edit can assume, in the order of a chain.
const LOSSES: [Loss; 3] = [Loss::NoBreakSpace, Loss::Replacement, Loss::QuestionMark];

impl EditAssumptions {
    pub(super) fn add_loss(&mut self, loss: Loss, cost: i32) {
        self.loss_mask |= LOSSES.iter().position(|&known| known == loss).map_or(0, |index| 1 << index);
        self.cost += cost;
    }

    pub(super) fn list_losses(self) -> impl Iterator<Item = Loss> {
        LOSSES.into_iter().enumerate().filter(move |(index, _)| self.loss_mask >> index & 1 == 1).map(|(_, loss)| loss)
    }

    pub(super) fn has_loss(self, loss: Loss) -> bool {
        self.list_losses().any(|assumed| assumed == loss)
    }

    /// Returns true if the stored characters alone establish the edit. A decoder writes U+FFFD by itself.
    pub(super) fn has_direct_evidence(self) -> bool {
        self.cost == 0 || self.list_losses().eq([Loss::Replacement])
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(other.cost),
            has_surrogates: self.has_surrogates | other.has_surrogates,
            has_gap: self.has_gap | other.has_gap,
            loss_mask: self.loss_mask | other.loss_mask,
        }
    }
}

impl EditList {
    /// Reserves memory for `count` short edits.
    pub(super) fn with_capacity(count: usize) -> Self {
        Self { list: Vec::with_capacity(count), buffer: String::with_capacity(4 * count) }
    }

    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.buffer.clear();
    }

    pub(super) fn push(&mut self, stored: Range<usize>, original: &str, assumptions: EditAssumptions) {
        let start = self.buffer.len();
        self.buffer += original;
        self.list.push(Edit { stored, original: start..self.buffer.len(), assumptions });
    }

    /// Like `push`, but extends the last edit if it is adjacent and shorter than `max_length` bytes.
    ///
    /// An edit that ends in an assumed A0 stays apart, so that it can be rejected by itself.
    pub(super) fn append(
        &mut self,
        stored: Range<usize>,
        original: char,
        assumptions: EditAssumptions,
        max_length: usize,
    ) {
        match self.list.last_mut() {
            Some(last)
                if last.stored.end == stored.start
                    && last.stored.len() < max_length
                    && !last.assumptions.has_loss(Loss::NoBreakSpace) =>
            {
                self.buffer.push(original);
                (last.stored.end, last.original.end) = (stored.end, self.buffer.len());
                last.assumptions = last.assumptions.union(assumptions);
            }
            _ => self.push(stored, original.encode_utf8(&mut [0; 4]), assumptions),
        }
    }

    pub(super) fn get_original_text(&self, edit: &Edit) -> &str {
        &self.buffer[edit.original.clone()]
    }

    /// Returns the edit that contains `offset`.
    pub(super) fn find_edit_at(&self, offset: usize) -> Option<&Edit> {
        let index = self.list.partition_point(|edit| edit.stored.end <= offset);
        self.list.get(index).filter(|edit| edit.stored.contains(&offset))
    }

    pub(super) fn contains_offset(&self, offset: usize) -> bool {
        self.find_edit_at(offset).is_some()
    }

    /// Counts the non-ASCII characters of `text` outside the edits.
    pub(super) fn count_unedited_characters(&self, text: &str) -> usize {
        let starts = [0].into_iter().chain(self.list.iter().map(|edit| edit.stored.end));
        let gaps = starts.zip(self.list.iter().map(|edit| edit.stored.start).chain([text.len()]));
        gaps.filter(|&(start, end)| !text.as_bytes()[start..end].is_ascii())
            .map(|(start, end)| count_non_ascii(&text[start..end]))
            .sum()
    }

    pub(super) fn sum_assumptions(&self) -> EditAssumptions {
        self.list.iter().fold(EditAssumptions::default(), |sum, edit| sum.union(edit.assumptions))
    }

    /// Returns `range` of `text` with `edits`, which lie inside it, applied.
    pub(super) fn apply_edits_in_range(&self, text: &str, range: Range<usize>, edits: &[Edit]) -> String {
        let (mut edited, mut copied) = (String::with_capacity(range.len()), range.start);
        for edit in edits {
            edited += &text[copied..edit.stored.start];
            edited += self.get_original_text(edit);
            copied = edit.stored.end;
        }
        edited + &text[copied..range.end]
    }

    pub(super) fn apply_edits(&self, text: &str) -> String {
        self.apply_edits_in_range(text, 0..text.len(), &self.list)
    }
}

/// A misreading that the search proposes, with the edits that undo it.
pub(super) struct Correction {
    pub steps: Vec<Step>,
    pub edits: EditList,
    /// The prior cost of the steps.
    pub prior: i32,
    /// Whether the misreading affected nearly all non-ASCII characters of the text.
    pub is_whole: bool,
    /// Text that the same fault seems to have damaged, but that the steps do not explain.
    pub remainders: Vec<Range<usize>>,
}
