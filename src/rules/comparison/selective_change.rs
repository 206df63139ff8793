//! Changes that affect exactly the words with certain non-ASCII characters, and make those words implausible.
//!
//! This needs no map between characters, so it covers encodings of whole words, such as Punycode.

use std::ops::Range;

use foldhash::HashSet;

use super::regression::Regression;
use super::remaining_characters::is_cjk_character;
use super::{PagePair, text_garbled};
use crate::analysis::{Alignment, EditScript, Hunk, RangePair};
use crate::charset::model::{self, BIT};
use crate::charset::{count_non_ascii_chars, iter_non_ascii_chars};
use crate::mojibake::Chain;
use crate::rules::RuleId;
use crate::text::GRAPHIC_ASCII;

/// The characters on each side of an edit that belong to its word. Text without spaces has no longer words than this.
const MAX_WORD_CHARS: usize = 24;
const MAX_SYLLABIC_WORD_CHARS: usize = 1;

/// The different words that are scored together.
const MAX_SCORED_WORDS: usize = 64;

/// How much more the changed words must cost than text of their length: in bits, and as a factor.
const MIN_EXCESS_COST: f64 = 20.0 * BIT as f64;
const MIN_COST_RATIO: f64 = 1.4;
const MIN_ANCHORED_COST_RATIO: f64 = 1.15;

/// The number of characters from which an equal number of new symbols is no coincidence.
const MIN_ESCAPED_CHARS: isize = 3;

pub(super) fn detect<'a>(pair: &PagePair<'a>, scripts: &[(&Hunk, EditScript)]) -> Option<Regression<'a>> {
    let alignment = pair.alignment;
    let selective: Vec<_> =
        scripts.iter().filter_map(|(hunk, script)| find_selectively_changed_words(alignment, hunk, script)).collect();
    // In a page that was edited as well, a few hunks are selective by chance.
    if selective.len() * 2 <= scripts.len() {
        return None;
    }
    let mut words = selective.concat();
    words.retain(|word| !pair.has_earlier_damage(&word.old) && !pair.has_ignored_damage(&word.new));
    let regression = || Regression::new(RuleId::TextGarbled, Chain::default(), text_garbled::MESSAGE);
    (has_one_symbol_per_character(alignment, &words) || has_higher_word_cost(alignment, &words)).then(|| {
        regression().with_changes(pair, words.iter().map(|word| alignment.trim_common_affixes(word)).collect())
    })
}

/// Returns the changed words of `hunk`, if it keeps its ASCII and each has a character that no unchanged word has.
fn find_selectively_changed_words(alignment: &Alignment, hunk: &Hunk, script: &EditScript) -> Option<Vec<RangePair>> {
    let Alignment { old, new, .. } = *alignment;
    GRAPHIC_ASCII.is_subsequence(old.get_substring(&hunk.pair.old), new.get_substring(&hunk.pair.new)).then_some(())?;
    let mut words: Vec<RangePair> = Vec::new();
    for edit in &script.edits {
        let [old, new] = [(old, &edit.pair.old), (new, &edit.pair.new)].map(|(visible, range)| {
            let word =
                visible.expand_range(range, MAX_WORD_CHARS, |it| !it.is_ascii_whitespace() && !is_cjk_character(it));
            visible.expand_range(&word, MAX_SYLLABIC_WORD_CHARS, is_cjk_character)
        });
        match words.last_mut() {
            Some(last) if old.start <= last.old.end || new.start <= last.new.end => {
                (last.old.end, last.new.end) = (last.old.end.max(old.end), last.new.end.max(new.end));
            }
            _ => words.push(RangePair { old, new }),
        }
    }
    let list_non_ascii =
        |range: &Range<usize>| iter_non_ascii_chars(old.get_substring(range)).map(|(_, character)| character);
    let starts = [hunk.pair.old.start].into_iter().chain(words.iter().map(|word| word.old.end));
    let gaps = starts.zip(words.iter().map(|word| word.old.start).chain([hunk.pair.old.end]));
    let unchanged: HashSet<_> =
        gaps.filter(|(start, end)| start < end).flat_map(|(start, end)| list_non_ascii(&(start..end))).collect();
    let is_selected = |word: &RangePair| list_non_ascii(&word.old).any(|character| !unchanged.contains(&character));
    words.iter().all(is_selected).then_some(words)
}

/// Returns true if `words` cost more than the earlier words at their length.
fn has_higher_word_cost(alignment: &Alignment, words: &[RangePair]) -> bool {
    let mut seen = HashSet::default();
    let texts =
        words.iter().map(|word| (alignment.old.get_substring(&word.old), alignment.new.get_substring(&word.new)));
    let (old, new): (Vec<_>, Vec<_>) = texts.filter(|(old, _)| seen.insert(*old)).take(MAX_SCORED_WORDS).unzip();
    // Kept ASCII letters show that the words are the same ones, so less evidence is needed.
    let is_anchored = old.len() > 1
        && old.iter().all(|word| word.contains(|it: char| it.is_ascii_alphabetic()) || word.chars().count() == 1);
    let (old, new) = (old.join(" "), new.join(" "));
    let growth = new.chars().count() as f64 / old.chars().count().max(1) as f64;
    let (actual, expected) = (f64::from(model::cost(&new)), f64::from(model::cost(&old)) * growth.max(1.0));
    actual - expected >= MIN_EXCESS_COST
        && actual >= expected * if is_anchored { MIN_ANCHORED_COST_RATIO } else { MIN_COST_RATIO }
}

/// Returns true if `words` gained one symbol, such as an escape prefix, for each non-ASCII character that they lost.
fn has_one_symbol_per_character(alignment: &Alignment, words: &[RangePair]) -> bool {
    let mut gains = [0isize; 128];
    let mut lost_count = 0;
    for word in words {
        for (text, sign) in [(alignment.old.get_substring(&word.old), -1), (alignment.new.get_substring(&word.new), 1)]
        {
            lost_count -= sign * count_non_ascii_chars(text) as isize;
            text.bytes().filter(u8::is_ascii_punctuation).for_each(|byte| gains[usize::from(byte)] += sign);
        }
    }
    let is_prefix = |symbol: &u8| !b",.'\"-".contains(symbol) && gains[usize::from(*symbol)] == lost_count;
    lost_count >= MIN_ESCAPED_CHARS && (0..128).any(|symbol| is_prefix(&symbol))
}
