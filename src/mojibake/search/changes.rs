//! Composes the corrections of successive rounds into changes to the excerpt, each with its chain.

use std::ops::Range;

use crate::charset::Charset::{Latin1, Utf8, Windows1252};
use crate::mojibake::correction::Correction;
use crate::mojibake::steps::code_pages::CodePage;
use crate::mojibake::{Chain, Loss, Step};
use crate::text::OffsetMap;

/// One replaced range.
#[derive(Clone)]
pub(super) struct TextChange {
    /// The range in the excerpt.
    pub stored: Range<usize>,
    /// The range in the repaired excerpt.
    pub original: Range<usize>,
    /// An index into [`TextChanges::causes`].
    pub cause: usize,
}

pub(super) struct ChangeCause {
    pub chain: Chain,
    pub prior: i32,
    pub is_whole: bool,
}

impl ChangeCause {
    /// Returns true for the misreadings as windows-1252 or ISO-8859-1 that make up most mojibake.
    pub(super) fn is_common_misread(&self) -> bool {
        !self.has_cleanup_step()
            && self.chain.0.iter().all(|step| match step {
                Step::Misread { written, read } => {
                    matches!((written, read), (Utf8, Windows1252 | Latin1) | (Windows1252, Latin1))
                }
                _ => true,
            })
    }

    pub(super) fn has_cleanup_step(&self) -> bool {
        self.chain.0.iter().any(|step| matches!(step, Step::Cleaned { .. } | Step::Lost { loss: Loss::LetterCase }))
    }

    /// Returns true if the misreadings and cleanups of one chain are all in the other.
    pub(super) fn has_nested_chain(&self, other: &Self) -> bool {
        let is_subset = |first: &Self, second: &Self| {
            let is_incidental = |step: &Step| matches!(step, Step::Lost { loss } if *loss != Loss::LetterCase);
            first.chain.0.iter().all(|step| is_incidental(step) || second.chain.0.contains(step))
        };
        is_subset(self, other) || is_subset(other, self)
    }

    /// Returns true if the text had C1 controls before its UTF-8 was misread.
    pub(super) fn has_preexisting_c1_controls(&self) -> bool {
        matches!(self.chain.0[..], [Step::Misread { written: Windows1252, read: Latin1 }, Step::Misread { .. }, ..])
    }

    pub(super) fn starts_with_utf8_misread(&self) -> bool {
        self.get_utf8_code_page().is_some()
    }

    /// Returns the code page that UTF-8 was read as, if that is the first misreading.
    pub(super) fn get_utf8_code_page(&self) -> Option<CodePage> {
        match *self.chain.0.iter().find(|step| matches!(step, Step::Misread { .. }))? {
            Step::Misread { written: Utf8, read } => Some(CodePage::from_charset(read).unwrap_or(CodePage::WESTERN)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct TextChanges {
    pub list: Vec<TextChange>,
    pub causes: Vec<ChangeCause>,
}

impl TextChanges {
    /// Returns the mapping between the excerpt (its source) and the repaired excerpt.
    pub(super) fn build_offset_map(&self) -> OffsetMap {
        let mut map = OffsetMap::with_capacity(self.list.len());
        self.list.iter().for_each(|change| map.push_replacement(change.stored.clone(), change.original.clone()));
        map
    }

    /// Returns true if a change contains `offset` of the excerpt.
    pub(super) fn contains_offset(&self, offset: usize) -> bool {
        let index = self.list.partition_point(|change| change.stored.end <= offset);
        self.list.get(index).is_some_and(|change| change.stored.contains(&offset))
    }

    /// Returns the indexes of the changes that overlap `range` of the repaired excerpt.
    pub(super) fn find_overlapping_changes(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.list.partition_point(|change| change.original.end <= range.start);
        first..first + self.list[first..].iter().take_while(|change| change.original.start < range.end).count()
    }

    /// Adds one round. An edit that overlaps earlier changes merges with them and extends their chain.
    pub(super) fn add_correction(&mut self, correction: &Correction) {
        let edits = &correction.edits;
        let mut earlier = std::mem::take(&mut self.list).into_iter().peekable();
        self.list.reserve(earlier.len().max(edits.list.len()));
        let mut later = edits.list.iter().peekable();
        // The distances from offsets before this round to those in the excerpt, and to those after this round.
        let (mut to_stored, mut to_original) = (0, 0);
        let mut extended: Vec<(Option<usize>, usize)> = Vec::new();
        while let Some(start) = earlier
            .peek()
            .map(|change| change.original.start)
            .into_iter()
            .chain(later.peek().map(|edit| edit.stored.start))
            .min()
        {
            let (stored_start, original_start) =
                (start.wrapping_add_signed(to_stored), start.wrapping_add_signed(to_original));
            let (mut end, mut cause, mut is_edited) = (start, None, false);
            loop {
                let limit = end.max(start + 1);
                if let Some(change) = earlier.next_if(|change| change.original.start < limit) {
                    to_stored += change.stored.len() as isize - change.original.len() as isize;
                    (end, cause) = (end.max(change.original.end), cause.max(Some(change.cause)));
                } else if let Some(edit) = later.next_if(|edit| edit.stored.start < limit) {
                    to_original += edit.original.len() as isize - edit.stored.len() as isize;
                    (end, is_edited) = (end.max(edit.stored.end), true);
                } else {
                    break;
                }
            }
            let cause = match (cause, extended.iter().find(|(from, _)| *from == cause)) {
                (Some(cause), _) if !is_edited => cause,
                (_, Some(&(_, known))) => known,
                _ => {
                    let index = self.extend_cause(cause, correction);
                    extended.push((cause, index));
                    index
                }
            };
            let stored = stored_start..end.wrapping_add_signed(to_stored);
            self.list.push(TextChange {
                stored,
                original: original_start..end.wrapping_add_signed(to_original),
                cause,
            });
        }
    }

    /// Returns the index of the cause made of the steps of `correction`, then those of the cause `later`.
    fn extend_cause(&mut self, later: Option<usize>, correction: &Correction) -> usize {
        let later = later.map(|index| &self.causes[index]);
        let chain =
            Chain(correction.steps.iter().chain(later.iter().flat_map(|cause| &cause.chain.0)).copied().collect());
        let is_whole = correction.is_whole && later.is_none_or(|cause| cause.is_whole);
        let prior = correction.prior + later.map_or(0, |cause| cause.prior);
        self.causes.iter().position(|cause| cause.chain == chain).unwrap_or_else(|| {
            self.causes.push(ChangeCause { chain, prior, is_whole });
            self.causes.len() - 1
        })
    }
}
