//! Aligns two versions of a text: first by fragments, then on demand by words or characters.
//!
//! Damage changes non-ASCII characters and spares most others. So units that differ are matched by their skeleton,
//! which is their graphic ASCII, and failing that by their index.

mod characters;
mod sequence;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

pub(crate) use characters::{CharacterEdit, EditScript};
use sequence::diff_sequences;
use xxhash_rust::xxh3::xxh3_64;

use crate::text::{ByteSet, GRAPHIC_ASCII, NON_WHITESPACE, VisibleText};

/// Bytes of skeleton that make a fragment unmistakable wherever it moves: about two words.
const MIN_UNIQUE_SKELETON_BYTES: usize = 12;

/// Bytes of skeleton at the start of each unit that show two equally long sequences of units to correspond by index.
const SKELETON_PREFIX_BYTES: usize = 8;

/// A range of the earlier text and the corresponding range of the later one. Either may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RangePair {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Fragments that differ.
pub(crate) struct Hunk {
    pub pair: RangePair,
    words: OnceCell<WordAlignment>,
}

/// How the words of a hunk differ.
pub(crate) struct WordAlignment {
    /// In order.
    pub changed: Vec<RangePair>,
    /// Whether half of the shorter side is kept: then this is the same hunk, edited or damaged, and not another.
    pub is_related: bool,
}

pub(crate) struct Alignment<'a> {
    pub old: &'a VisibleText<'a>,
    pub new: &'a VisibleText<'a>,
    /// Fragments that differ in white space at most.
    pub unchanged: Vec<RangePair>,
    /// All other fragments, in order.
    pub changed: Vec<Hunk>,
    /// Fragments from `changed` that have the same skeleton as one elsewhere on the page.
    pub moved: Vec<Hunk>,
}

impl<'a> Alignment<'a> {
    pub fn new(old: &'a VisibleText<'a>, new: &'a VisibleText<'a>) -> Self {
        let fragments = |text: &'a VisibleText<'a>| {
            TextUnits::new(text, text.fragments.iter().map(|fragment| fragment.range.clone()))
        };
        let (old_fragments, new_fragments) = (fragments(old), fragments(new));
        let mut alignment = Self { old, new, unchanged: Vec::new(), changed: Vec::new(), moved: Vec::new() };
        let (mut old_unmatched, mut new_unmatched) = (Vec::new(), Vec::new());
        match_units(&old_fragments, &new_fragments, &mut |old, new, similarity| {
            let pair =
                RangePair { old: old_fragments.find_text_range(&old, 0), new: new_fragments.find_text_range(&new, 0) };
            match similarity {
                UnitSimilarity::Same => return alignment.unchanged.push(pair),
                UnitSimilarity::Skeleton => {}
                UnitSimilarity::None => {
                    old_unmatched.extend(old);
                    new_unmatched.extend(new);
                }
            }
            alignment.changed.push(pair.into());
        });
        let origins: HashMap<_, _> = old_fragments.hash_long_skeletons(&old_unmatched).collect();
        for (skeleton, fragment) in new_fragments.hash_long_skeletons(&new_unmatched) {
            let differs = |&&origin: &&usize| {
                !is_equal_ignoring_whitespace(
                    old_fragments.get_unit_text(origin),
                    new_fragments.get_unit_text(fragment),
                )
            };
            if let Some(&origin) = origins.get(&skeleton).filter(differs) {
                let pair = RangePair {
                    old: old_fragments.ranges[origin].clone(),
                    new: new_fragments.ranges[fragment].clone(),
                };
                alignment.moved.push(pair.into());
            }
        }
        alignment
    }

    pub fn align_words<'p>(&self, hunk: &'p Hunk) -> &'p WordAlignment {
        hunk.words.get_or_init(|| {
            let RangePair { old, new } = &hunk.pair;
            let (old_words, new_words) = (
                TextUnits::new(self.old, self.old.split_words(old)),
                TextUnits::new(self.new, self.new.split_words(new)),
            );
            let (mut changed, mut kept) = (Vec::new(), 0);
            match_units(&old_words, &new_words, &mut |old_run, new_run, similarity| {
                kept += usize::from(similarity != UnitSimilarity::None);
                if similarity != UnitSimilarity::Same {
                    changed.push(RangePair {
                        old: old_words.find_text_range(&old_run, old.start),
                        new: new_words.find_text_range(&new_run, new.start),
                    });
                }
            });
            WordAlignment { changed, is_related: kept * 2 >= old_words.ranges.len().min(new_words.ranges.len()).max(1) }
        })
    }

    /// The changed hunk that holds `offset` of the later text.
    pub fn find_hunk(&self, offset: usize) -> Option<&Hunk> {
        let hunk = self.changed.get(self.changed.partition_point(|hunk| hunk.pair.new.end <= offset))?;
        hunk.pair.new.contains(&offset).then_some(hunk)
    }

    /// The changed words that overlap `range` of the later text.
    pub fn find_changed_words(&self, range: &Range<usize>) -> &[RangePair] {
        let Some(hunk) = self.find_hunk(range.start) else { return &[] };
        let words = &self.align_words(hunk).changed;
        let first = words.partition_point(|word| word.new.end <= range.start);
        &words[first..first + words[first..].partition_point(|word| word.new.start < range.end)]
    }

    /// Returns the range pair from the first to the last changed word that overlaps `range` of the later text.
    pub fn join_words_at(&self, range: &Range<usize>) -> Option<RangePair> {
        let words = self.find_changed_words(range);
        let (first, last) = (words.first()?, words.last()?);
        Some(RangePair { old: first.old.start..last.old.end, new: first.new.start..last.new.end })
    }

    /// `pair` without the characters that both sides start or end with, but with at least one on each side.
    pub fn trim_common_affixes(&self, pair: &RangePair) -> RangePair {
        let (old, new) = (self.old.get_substring(&pair.old), self.new.get_substring(&pair.new));
        let removable_count = |text: &str| text.chars().count().saturating_sub(1);
        let common = |old: &mut dyn Iterator<Item = char>, new: &mut dyn Iterator<Item = char>, max_count| -> usize {
            old.zip(new).take(max_count).take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum()
        };
        let prefix_len = common(&mut old.chars(), &mut new.chars(), removable_count(old).min(removable_count(new)));
        let (old, new) = (&old[prefix_len..], &new[prefix_len..]);
        let suffix_len =
            common(&mut old.chars().rev(), &mut new.chars().rev(), removable_count(old).min(removable_count(new)));
        RangePair {
            old: pair.old.start + prefix_len..pair.old.end - suffix_len,
            new: pair.new.start + prefix_len..pair.new.end - suffix_len,
        }
    }
}

impl From<RangePair> for Hunk {
    fn from(pair: RangePair) -> Self {
        Self { pair, words: OnceCell::new() }
    }
}

/// The fragments or words of one side.
struct TextUnits<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
}

impl<'a> TextUnits<'a> {
    fn new(text: &'a VisibleText, ranges: impl Iterator<Item = Range<usize>>) -> Self {
        Self { text: &text.text, ranges: ranges.collect() }
    }

    fn get_unit_text(&self, unit: usize) -> &'a str {
        &self.text[self.ranges[unit].clone()]
    }

    fn index_range(&self) -> Range<usize> {
        0..self.ranges.len()
    }

    /// The text of a run of units. An empty run lies at the end of the unit before it, or else at `origin`.
    fn find_text_range(&self, run: &Range<usize>, origin: usize) -> Range<usize> {
        let end = self.ranges[..run.end].last().map_or(origin, |last| last.end);
        self.ranges[run.clone()].first().map_or(end, |first| first.start)..end
    }

    /// For each unit of `run`, a hash of what `byte_set` keeps of it.
    fn hash_units(&self, run: &Range<usize>, byte_set: &ByteSet) -> Vec<u64> {
        let mut buffer = Vec::new();
        run.clone().map(|unit| xxh3_64(byte_set.filter_bytes_into(self.get_unit_text(unit), &mut buffer))).collect()
    }

    fn hash_long_skeletons(&self, units: &[usize]) -> impl Iterator<Item = (u64, usize)> {
        let mut buffer = Vec::new();
        units.iter().filter_map(move |&unit| {
            let skeleton = GRAPHIC_ASCII.filter_bytes_into(self.get_unit_text(unit), &mut buffer);
            (skeleton.len() >= MIN_UNIQUE_SKELETON_BYTES).then(|| (xxh3_64(skeleton), unit))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UnitSimilarity {
    Same,
    Skeleton,
    None,
}

/// Reports all units in order: one against one where possible, otherwise a run against a run.
fn match_units(old: &TextUnits, new: &TextUnits, report: &mut impl FnMut(Range<usize>, Range<usize>, UnitSimilarity)) {
    if let Some(similarities) = match_by_index(old, new) {
        return (0..)
            .zip(similarities)
            .for_each(|(unit, similarity)| report(unit..unit + 1, unit..unit + 1, similarity));
    }
    for (old_run, new_run, is_equal) in diff_sequences(
        &old.hash_units(&old.index_range(), &NON_WHITESPACE),
        &new.hash_units(&new.index_range(), &NON_WHITESPACE),
    ) {
        if is_equal {
            old_run.zip(new_run).for_each(|(old, new)| report(old..old + 1, new..new + 1, UnitSimilarity::Same));
            continue;
        }
        for (old_part, new_part, is_equal) in
            diff_sequences(&old.hash_units(&old_run, &GRAPHIC_ASCII), &new.hash_units(&new_run, &GRAPHIC_ASCII))
        {
            let (old, new) = (shift_range(old_part, old_run.start), shift_range(new_part, new_run.start));
            let similarity = if is_equal { UnitSimilarity::Skeleton } else { UnitSimilarity::None };
            if old.len() == new.len() {
                old.zip(new).for_each(|(old, new)| report(old..old + 1, new..new + 1, similarity));
            } else {
                report(old, new, similarity);
            }
        }
    }
}

/// The similarity of each unit to the one at its position, if all are alike. Most filters add and remove nothing.
fn match_by_index(old: &TextUnits, new: &TextUnits) -> Option<Vec<UnitSimilarity>> {
    let skeleton_prefix = |text| GRAPHIC_ASCII.filter_bytes(text).take(SKELETON_PREFIX_BYTES);
    let similarity = |unit| match (old.get_unit_text(unit), new.get_unit_text(unit)) {
        (old, new) if is_equal_ignoring_whitespace(old, new) => Some(UnitSimilarity::Same),
        (old, new) => skeleton_prefix(old).eq(skeleton_prefix(new)).then_some(UnitSimilarity::Skeleton),
    };
    (old.index_range() == new.index_range()).then(|| old.index_range().map(similarity).collect())?
}

/// Whether two units differ in white space at most.
fn is_equal_ignoring_whitespace(old: &str, new: &str) -> bool {
    let (old, new) = (old.trim_ascii(), new.trim_ascii());
    old == new || NON_WHITESPACE.filter_bytes(old).eq(NON_WHITESPACE.filter_bytes(new))
}

fn shift_range(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
