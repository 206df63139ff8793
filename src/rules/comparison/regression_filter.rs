//! Whether damage that the diagnosis finds in the later page was already in the earlier one, and what it replaced.

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;

use crate::analysis::Alignment;
use crate::text::strip_whitespace;

/// Letters on each side that make a garbled word recognisable elsewhere.
const CONTEXT_LETTERS: usize = 8;

/// A fragment this long that occurs in the earlier text too was copied from there.
const MIN_COPIED_BYTES: usize = 16;

/// Bytes searched for one page, some tens of milliseconds. Beyond it, damage in changed words counts as new.
const MAX_SEARCHED_BYTES: usize = 256 << 20;

/// How far from its expected offset the earlier text of a sample is looked for.
const MAX_ORIGIN_BYTES: usize = 2048;

pub(super) struct RegressionFilter<'a> {
    alignment: &'a Alignment<'a>,
    cache: HashMap<Vec<u8>, bool>,
    budget: usize,
}

impl<'a> RegressionFilter<'a> {
    pub fn new(alignment: &'a Alignment<'a>) -> Self {
        Self { alignment, cache: HashMap::new(), budget: MAX_SEARCHED_BYTES }
    }

    /// Whether the earlier page lacked the damage at `range` of the later text.
    pub fn is_new_damage(&mut self, range: &Range<usize>) -> bool {
        let Alignment { old, new, .. } = *self.alignment;
        self.alignment.find_changed_words(range).iter().filter(|word| !word.new.is_empty()).any(|word| {
            let damage = range.start.max(word.new.start)..range.end.min(word.new.end);
            let is_short = word.old.len().max(word.new.len()) <= MAX_ORIGIN_BYTES;
            let count = |text: &str| text.matches(new.get_substring(&damage)).count();
            let is_edited_word = is_short && count(old.get_substring(&word.old)) >= count(new.get_substring(&word.new));
            !is_edited_word && !self.is_moved_or_copied_damage(&damage)
        })
    }

    /// Whether the damaged word was moved, or its whole fragment copied.
    fn is_moved_or_copied_damage(&mut self, damage: &Range<usize>) -> bool {
        let Alignment { old, new, .. } = *self.alignment;
        let word = strip_whitespace(
            new.get_substring(&new.expand_range(damage, CONTEXT_LETTERS, |letter| letter.is_ascii_alphanumeric())),
        );
        if let Some(&result) = self.cache.get(&word) {
            return result;
        }
        let Some(budget) = self.budget.checked_sub(old.text.len() + new.text.len()) else { return false };
        self.budget = budget;
        // Damage mostly starts with a character that the earlier page does not have at all.
        let mut characters = new.get_substring(damage).matches(|_| true);
        if characters.next().is_some_and(|first| memmem::find(old.text.as_bytes(), first.as_bytes()).is_none()) {
            return false;
        }
        let count = |text: &[u8], part: &[u8]| memmem::find_iter(text, part).count();
        let is_copied = || {
            let fragment = new
                .find_fragment(damage.start)
                .map(|fragment| strip_whitespace(new.get_substring(&fragment.range)))
                .unwrap_or_default();
            fragment.len() >= MIN_COPIED_BYTES && count(old.text_without_whitespace(), &fragment) > 0
        };
        let before = count(old.text_without_whitespace(), &word);
        if before > 0 && before < count(new.text_without_whitespace(), &word) {
            return is_copied();
        }
        self.cache.insert(word, before > 0);
        before > 0
    }
}

/// The earlier text that `range` of the later text stands for, given the `original` that a page rule inferred.
pub(super) fn find_earlier_range(
    alignment: &Alignment,
    range: &Range<usize>,
    original: Option<&str>,
) -> Option<Range<usize>> {
    let pair = alignment.join_words_at(range)?;
    let old = alignment.old.get_substring(&pair.old);
    if let Some(original) = original.filter(|original| !original.is_empty() && old.len() <= MAX_ORIGIN_BYTES) {
        let expected = range.start.saturating_sub(pair.new.start) * old.len() / pair.new.len().max(1);
        if let Some(offset) =
            old.match_indices(original).map(|(offset, _)| offset).min_by_key(|offset| offset.abs_diff(expected))
        {
            return Some(pair.old.start + offset..pair.old.start + offset + original.len());
        }
    }
    let narrow = alignment.trim_common_affixes(&pair).old;
    let is_related = alignment.find_hunk(range.start).is_some_and(|hunk| alignment.align_words(hunk).is_related);
    let is_comparable = is_related || !alignment.old.get_substring(&narrow).is_ascii() && !old.contains(' ');
    (is_comparable && !narrow.is_empty() && narrow.len() <= MAX_ORIGIN_BYTES).then_some(narrow)
}
