//! Text that was replaced by something that nobody writes. One occurrence is enough, and no chain is needed.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashSet;

use super::regression::Regression;
use super::remaining_characters::collect_characters;
use super::{PagePair, text_garbled};
use crate::analysis::{Alignment, CharacterEdit, EditScript, Hunk, RangePair};
use crate::charset::model::{self, BIT};
use crate::mojibake::Chain;
use crate::rules::RuleId;

/// The number of changes that are scored together, and the characters around each that identify the language.
const MAX_SCORED_CHANGES: usize = 32;
const CONTEXT_CHARS: usize = 24;

/// The clusters that are scored in one page.
const MAX_SCORED_CLUSTERS: usize = 256;

/// Edits with at most this many bytes between them form one cluster: garbled text matches by chance here and there.
const MAX_CLUSTER_GAP: usize = 3;

/// The bytes of a replacement in which the number of the replaced character is looked for.
const MAX_NOTATION_BYTES: usize = 16;

/// The characters on each side of a change in which the slash of a URL is looked for.
const MAX_URL_CHARS: usize = 200;

/// The cost of prose per byte of UTF-8 in the scripts where it is highest, and that of names and technical terms.
const NORMAL_COST_PER_BYTE: f64 = 3.0 * BIT as f64;
const MAX_NORMAL_COST_PER_BYTE: f64 = 4.0 * BIT as f64;

/// How much more a replacement must cost than normal text of its length: in bits, and as a factor.
const MIN_EXCESS_COST: f64 = 28.0 * BIT as f64;
const MIN_COST_RATIO: f64 = 1.8;

/// The cost per byte above which ASCII is an encoding of bytes. Commands and URLs stay below it.
const MIN_ENCODED_COST_PER_BYTE: f64 = 6.0 * BIT as f64;

/// The shortest ASCII whose cost is significant, and the most bytes that an encoding writes for one.
const MIN_ENCODED_BYTES: usize = 12;
const MAX_ENCODED_EXPANSION: usize = 4;

pub(super) fn detect<'a>(pair: &PagePair<'a>, scripts: &[(&Hunk, EditScript)]) -> Option<Regression<'a>> {
    let alignment = pair.alignment;
    let old_characters = OnceCell::<HashSet<char>>::new();
    let is_novel = |character: char| {
        !old_characters
            .get_or_init(|| collect_characters(alignment.old, [&(0..alignment.old.text.len())]))
            .contains(&character)
    };
    let is_adjacent =
        |one: &CharacterEdit, next: &CharacterEdit| next.pair.old.start <= one.pair.old.end + MAX_CLUSTER_GAP;
    let (mut changes, mut scored_count) = (Vec::new(), 0);
    let is_control = |character: char| character.is_control() || character == char::REPLACEMENT_CHARACTER;
    for (hunk, script) in scripts {
        let previous_count = changes.len();
        let is_edited = OnceCell::new();
        let check_edited = || {
            let others = script.edits.chunk_by(is_adjacent).filter(|cluster| !resembles_misdecoding(cluster, is_novel));
            script.is_reworded_by(others.flatten())
        };
        for cluster in script.edits.chunk_by(is_adjacent) {
            let (first, last) = (&cluster[0].pair, &cluster[cluster.len() - 1].pair);
            let change = RangePair { old: first.old.start..last.old.end, new: first.new.start..last.new.end };
            let is_damage = cluster.iter().flat_map(|edit| &edit.new).any(|&it| is_control(it) && is_novel(it))
                || cluster.iter().any(|edit| contains_code_point_number(alignment, &edit.pair))
                || scored_count < MAX_SCORED_CLUSTERS
                    && resembles_misdecoding(cluster, is_novel)
                    && !*is_edited.get_or_init(check_edited)
                    && {
                        scored_count += 1;
                        is_replacement_implausible(alignment, &change)
                    };
            changes.extend(is_damage.then_some(change));
        }
        if changes.len() == previous_count {
            let words = alignment.align_words(hunk).changed.iter().map(|word| alignment.trim_common_affixes(word));
            changes.extend(words.filter(|word| {
                is_ascii_encoding(alignment.old.get_substring(&word.old), alignment.new.get_substring(&word.new))
            }));
        }
    }
    changes.retain(|change| !pair.has_earlier_damage(&change.old) && !pair.has_ignored_damage(&change.new));
    let regression = || Regression::new(RuleId::TextGarbled, Chain::default(), text_garbled::MESSAGE);
    (!changes.is_empty()).then(|| regression().with_changes(pair, changes))
}

/// Returns true if a non-ASCII character was replaced by its code point or its UTF-8 bytes, in any notation.
fn contains_code_point_number(alignment: &Alignment, change: &RangePair) -> bool {
    let Some(character) = alignment.old.get_substring(&change.old).chars().next().filter(|it| !it.is_ascii()) else {
        return false;
    };
    // URLs are displayed with or without percent-encoding.
    let is_url = alignment
        .old
        .get_substring(&alignment.old.expand_range(&change.old, MAX_URL_CHARS, |it| !it.is_whitespace()))
        .contains('/');
    let following =
        alignment.new.text[change.new.start..].bytes().take(MAX_NOTATION_BYTES).take_while(u8::is_ascii_graphic);
    let following: String = following.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    // Every notation has a prefix, which tells it from a number in the text.
    let groups: Vec<_> = following
        .split(|it: char| !it.is_ascii_hexdigit())
        .filter(|it| !it.is_empty())
        .map(|it| it.trim_start_matches('0'))
        .collect();
    if is_url && following.starts_with('%')
        || change.new.is_empty()
        || groups.is_empty()
        || following.starts_with(|it: char| it.is_ascii_hexdigit())
        || !following.contains(|it: char| it.is_ascii_digit())
    {
        return false;
    }
    let (number, mut utf8) = (u32::from(character), [0; 4]);
    character.encode_utf8(&mut utf8);
    let [first, second, ..] = utf8;
    groups[0].starts_with(&format!("{number:x}"))
        || groups[0].starts_with(&number.to_string())
        || [format!("{first:x}{second:x}"), format!("{first:o}{second:o}")]
            .iter()
            .any(|bytes| groups.concat().starts_with(bytes))
}

/// A wrong decoder turns non-ASCII into other non-ASCII, and takes or leaves at most one ASCII byte for each character.
fn resembles_misdecoding(cluster: &[CharacterEdit], is_novel: impl Fn(char) -> bool) -> bool {
    let [old, new] = [|edit: &CharacterEdit| edit.old.clone(), |edit: &CharacterEdit| edit.new.clone()]
        .map(|side| cluster.iter().flat_map(side).collect::<Vec<_>>());
    let is_mostly_non_ascii = |side: &[char]| {
        let non_ascii_count = side.iter().filter(|character| !character.is_ascii()).count();
        non_ascii_count >= side.iter().filter(|character| character.is_ascii_alphabetic()).count().max(1)
    };
    is_mostly_non_ascii(&old)
        && is_mostly_non_ascii(&new)
        && (old.len() == new.len() || new.iter().any(|&it| !it.is_ascii() && is_novel(it)))
}

/// Compares the cost of the replacement with that of normal text of its length.
///
/// The replacement must be costly in the earlier context, which rules out other edits nearby, and in the later one,
/// which rules out a translation.
fn is_replacement_implausible(alignment: &Alignment, change: &RangePair) -> bool {
    let [old, new] = [(alignment.old, &change.old), (alignment.new, &change.new)]
        .map(|(visible, range)| visible.get_substring(&visible.expand_range(range, CONTEXT_CHARS, |_| true)));
    let old_rate = f64::from(model::cost(old)) / old.len() as f64;
    let costs = compare_costs(alignment, [change].into_iter());
    let in_old_context = f64::from(costs.new - costs.old) + old_rate * change.old.len() as f64;
    let in_new_context =
        f64::from(model::cost(new)) - old_rate.max(NORMAL_COST_PER_BYTE) * (new.len() - change.new.len()) as f64;
    let actual = in_old_context.min(in_new_context);
    let expected = old_rate.clamp(NORMAL_COST_PER_BYTE, MAX_NORMAL_COST_PER_BYTE) * change.new.len() as f64;
    actual - expected >= MIN_EXCESS_COST && actual >= expected * MIN_COST_RATIO
}

/// Returns true if `new` has the length and the entropy of `old` in a binary-to-text encoding, such as Base64.
fn is_ascii_encoding(old: &str, new: &str) -> bool {
    let has_encoded_length =
        (old.chars().count().max(MIN_ENCODED_BYTES)..=MAX_ENCODED_EXPANSION * old.len()).contains(&new.len());
    let is_dense = || new.is_ascii() && new.split_ascii_whitespace().count() <= old.split_whitespace().count();
    !old.is_ascii()
        && has_encoded_length
        && is_dense()
        && f64::from(model::cost(new)) >= MIN_ENCODED_COST_PER_BYTE * new.len() as f64 + MIN_EXCESS_COST
}

/// The language-model costs of some text before and after its changes.
pub(super) struct CostComparison {
    pub old: i32,
    pub new: i32,
    pub change_count: usize,
}

/// Scores the first of `changes`. Both sides get the earlier context, so that only the changes make a difference.
pub(super) fn compare_costs<'c>(alignment: &Alignment, changes: impl Iterator<Item = &'c RangePair>) -> CostComparison {
    let Alignment { old, new, .. } = *alignment;
    let changes: Vec<_> = changes.take(MAX_SCORED_CHANGES).collect();
    let (mut old_text, mut new_text, mut scored_end) = (String::new(), String::new(), 0);
    for (index, change) in changes.iter().enumerate() {
        let Range { start, end } = old.expand_range(&change.old, CONTEXT_CHARS, |_| true);
        let next_start = changes.get(index + 1).map_or(usize::MAX, |next| next.old.start);
        let prefix = &old.text[start.max(scored_end).min(change.old.start)..change.old.start];
        scored_end = end.min(next_start).max(change.old.end);
        let (suffix, separator) =
            (&old.text[change.old.end..scored_end], if scored_end == next_start { "" } else { " " });
        old_text.extend([prefix, old.get_substring(&change.old), suffix, separator]);
        new_text.extend([prefix, new.get_substring(&change.new), suffix, separator]);
    }
    CostComparison { old: model::cost(&old_text), new: model::cost(&new_text), change_count: changes.len() }
}
