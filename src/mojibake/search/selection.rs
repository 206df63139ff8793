//! Decides run by run which of the edits that an inverse proposes are better than the stored text.

use std::ops::Range;

use foldhash::HashMap;

use crate::charset::Charset;
use crate::charset::model::BIT;
use crate::mojibake::Loss;
use crate::mojibake::correction::{Edit, EditList, GAP};
use crate::mojibake::detect::DetectionState;
use crate::mojibake::words::{count_non_ascii, expand_to_word, is_word_separator, map_c1_control};

/// The maximum length in bytes of the edits that are scored as one word.
const MAX_WORD_LENGTH: usize = 64;

/// With this gain, the rest of a run that replays in full is not scored.
const DECISIVE_RUN_GAIN: i32 = 60 * BIT;

/// Below this gain, a word is clean text in any case.
const MIN_WORD_GAIN: i32 = -8 * BIT;

/// The same where the misreading affected the whole text.
const MIN_WORD_GAIN_IN_WHOLE: i32 = -20 * BIT;

/// A misreading that covers this share of the non-ASCII characters, in enough edits, affected the whole text.
const WHOLE_SHARE: (usize, usize) = (9, 10);
const MIN_WHOLE_EDIT_COUNT: usize = 3;

/// A whole-text misreading makes at most one in this many characters clearly worse.
const MIN_CHARACTERS_PER_WORSE: usize = 12;

/// Clean text is valid UTF-8 by chance for at most this many bytes.
pub(super) const MAX_CHANCE_LENGTH: usize = 8;

/// The gains that edits need.
pub(super) struct GainThresholds {
    /// For a run that replays in full.
    pub run: i32,
    /// For such a run if the misreading affected the whole text.
    pub whole: i32,
    /// For one word in a run that does not replay in full.
    pub word: i32,
    /// Whether the edits follow the structure of UTF-8, which is evidence by itself.
    pub is_structural: bool,
}

/// The outcome of [`select_edits`].
pub(super) struct EditSelection {
    pub is_whole: bool,
    /// Words that neither reading fits clearly, in a text that is otherwise garbled.
    pub undecided: Vec<Range<usize>>,
}

/// Removes from `edits` those that are not better than the stored text.
pub(super) fn select_edits(
    detection: &DetectionState,
    edits: &mut EditList,
    thresholds: &GainThresholds,
) -> EditSelection {
    let text = detection.text;
    let count = |edit: &Edit| count_non_ascii(&text[edit.stored.clone()]);
    let assumed_count: usize =
        edits.list.iter().filter(|edit| !edit.assumptions.has_direct_evidence()).map(count).sum();
    let evident_count = detection.stats.non_ascii_count - edits.count_unedited_characters(text) - assumed_count;
    let covered_count = evident_count + assumed_count.min(2 * evident_count);
    let visible_edits = edits.list.iter().filter(|edit| (detection.find_run)(edit.stored.start).is_visible);
    let is_whole = covered_count * WHOLE_SHARE.1 >= detection.stats.non_ascii_count * WHOLE_SHARE.0
        && visible_edits
            .map(|edit| edit.original.len().div_ceil(4))
            .scan(0, |sum, count| {
                *sum += count;
                Some(*sum)
            })
            .any(|sum| sum >= MIN_WHOLE_EDIT_COUNT);
    let mut selection = EditSelection { is_whole, undecided: Vec::new() };
    if is_whole && thresholds.is_structural && evident_count == detection.stats.non_ascii_count && assumed_count == 0 {
        return selection;
    }

    let mut cache: HashMap<&str, i32> = HashMap::default();
    let mut compute_gain = |word: &[Edit]| {
        let range = find_word_range(text, word);
        *cache.entry(&text[range.clone()]).or_insert_with(|| compute_gain(detection, edits, range, word))
    };
    // The gain of each run that replays in full.
    let mut runs: Vec<(&[Edit], Option<i32>)> = Vec::new();
    for (run_edits, is_full) in group_edits_by_run(detection, &edits.list) {
        let length: usize = run_edits.iter().map(|edit| edit.original.len()).sum();
        let mut gain =
            if is_whole && thresholds.is_structural && length > MAX_CHANCE_LENGTH { DECISIVE_RUN_GAIN } else { 0 };
        for word in group_edits_by_word(text, run_edits).filter(|_| is_full) {
            if gain.abs() >= DECISIVE_RUN_GAIN {
                break;
            }
            gain += compute_gain(word);
        }
        runs.push((run_edits, is_full.then_some(gain)));
    }
    // Any text in a single-byte charset can be decoded in another, so there only the gains show the extent.
    let worse_runs = runs.iter().filter(|(_, gain)| gain.is_some_and(|gain| gain < MIN_WORD_GAIN));
    let worse_count: usize = worse_runs.flat_map(|(run_edits, _)| *run_edits).map(count).sum();
    selection.is_whole &= thresholds.is_structural || worse_count * MIN_CHARACTERS_PER_WORSE < covered_count;

    let mut kept = Vec::with_capacity(edits.list.len());
    for (run_edits, run_gain) in runs {
        let is_whole = selection.is_whole;
        let is_run_accepted =
            run_gain.is_some_and(|gain| gain > if is_whole { thresholds.whole } else { thresholds.run });
        let is_chance = |edit: &Edit| is_coincidental_bigram(text, &edit.stored, edits.get_original_text(edit));
        if thresholds.is_structural && !is_whole && run_gain.is_none() && run_edits.iter().all(is_chance) {
            continue;
        }
        for mut word in group_edits_by_word(text, run_edits) {
            let is_accepted = match is_run_accepted {
                true if is_whole => {
                    word.iter().all(|edit| edit.assumptions.has_direct_evidence())
                        || compute_gain(word) > MIN_WORD_GAIN_IN_WHOLE
                }
                true => compute_gain(word) > MIN_WORD_GAIN,
                false => {
                    // The end of a clean word and the space after it can pass for one more sequence.
                    while let [first, rest @ ..] = word
                        && !rest.is_empty()
                        && first.assumptions.has_loss(Loss::NoBreakSpace)
                        && compute_gain(rest) >= compute_gain(word)
                    {
                        word = rest;
                    }
                    compute_gain(word) > thresholds.word
                }
            };
            let is_change = |edit: &Edit| edits.get_original_text(edit) != &text[edit.stored.clone()];
            if is_accepted {
                kept.extend(word.iter().filter(|edit| is_change(edit)).cloned());
            } else if is_whole && run_gain.is_some() && word.iter().any(is_change) {
                selection.undecided.push(word[0].stored.start..word[word.len() - 1].stored.end);
            }
        }
    }
    edits.list = kept;
    selection
}

/// Returns true if `stored` is a pair that clean text in a non-Latin alphabet has too, such as `Рё` or `К»`.
fn is_coincidental_bigram(text: &str, stored: &Range<usize>, original: &str) -> bool {
    original.len() == 2
        && original.starts_with(|it: char| it.is_alphabetic() || it == '\u{a0}')
        && text[stored.clone()].starts_with(|it: char| it >= 'Ͱ' && it.is_alphabetic())
        && !text[..stored.start].ends_with(|it: char| it.is_ascii_alphanumeric() || it.is_lowercase())
        && !text[stored.end..].starts_with(|it: char| it.is_ascii_alphabetic())
}

/// Groups the edits by run. The flag is true if they cover all non-ASCII characters of the run.
fn group_edits_by_run<'a>(
    detection: &'a DetectionState,
    mut edits: &'a [Edit],
) -> impl Iterator<Item = (&'a [Edit], bool)> {
    let text = detection.text;
    std::iter::from_fn(move || {
        let start = edits.first()?.stored.start;
        let run = (detection.find_run)(start);
        let run_edits;
        (run_edits, edits) = edits
            .split_at(1 + edits[1..].iter().take_while(|edit| (detection.find_run)(edit.stored.start) == run).count());
        let is_outside = |offset: Option<usize>| offset.is_none_or(|offset| (detection.find_run)(offset) != run);
        let is_uncovered = |character: char| !character.is_ascii() && character != GAP;
        let end = run_edits[run_edits.len() - 1].stored.end;
        let is_full =
            run_edits.windows(2).all(|pair| !text[pair[0].stored.end..pair[1].stored.start].contains(is_uncovered))
                && is_outside(text[..start].rfind(is_uncovered))
                && is_outside(text[end..].find(is_uncovered).map(|distance| end + distance));
        Some((run_edits, is_full))
    })
}

/// Groups the edits that lie in one word.
fn group_edits_by_word<'a>(text: &'a str, mut edits: &'a [Edit]) -> impl Iterator<Item = &'a [Edit]> {
    std::iter::from_fn(move || {
        let start = edits.first()?.stored.start;
        let continues = |pair: &&[Edit]| {
            pair[1].stored.end - start <= MAX_WORD_LENGTH
                && !text[pair[0].stored.end..pair[1].stored.start].contains(is_word_separator)
        };
        let word;
        (word, edits) = edits.split_at(1 + edits.windows(2).take_while(continues).count());
        Some(word)
    })
}

fn find_word_range(text: &str, word: &[Edit]) -> Range<usize> {
    expand_to_word(text, &(word[0].stored.start..word[word.len() - 1].stored.end))
}

/// Returns by how much `word`, the edits inside `range`, lower its cost.
fn compute_gain(detection: &DetectionState, edits: &EditList, range: Range<usize>, word: &[Edit]) -> i32 {
    let (stored, original) = (&detection.text[range.clone()], edits.apply_edits_in_range(detection.text, range, word));
    if stored == original {
        return 0;
    }
    let assumption_cost: i32 = word.iter().map(|edit| edit.assumptions.cost).sum();
    detection.get_language_context().score_text(stored) + detection.compute_shape_cost(stored)
        - score_proposed_text(detection, &original)
        - assumption_cost
}

/// Returns the cost of proposed text. It may show one more misreading, which a later round undoes.
pub(super) fn score_proposed_text(detection: &DetectionState, text: &str) -> i32 {
    const NEXT_STEP_COST: i32 = 8 * BIT;
    let control_count = text.chars().filter(|&character| map_c1_control(character) != character).count() as i32;
    let cost =
        detection.get_language_context().score_chars(text.chars().map(map_c1_control)) + control_count * NEXT_STEP_COST;
    let is_misread_twice = text.contains(['Ã', 'Â', 'ï', 'â']) && !text.contains(|character| character > '™');
    let inner = is_misread_twice.then(|| String::from_utf8(Charset::Windows1252.encode(text)?).ok()).flatten();
    inner.map_or(cost, |inner| cost.min(detection.get_language_context().score_text(&inner) + NEXT_STEP_COST))
}
