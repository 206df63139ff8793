//! Characters that were replaced, removed or inserted systematically, by any mechanism.
//!
//! An editor changes words, and the letters of those words remain in use elsewhere. A program changes characters: each
//! one that it affects is gone from the text that it processed, and is replaced in the same way in every word. So an
//! edit is a *candidate* if it eliminates its characters from a scope (the page, its body or one hunk), and candidates
//! are evidence if they agree on a map from characters to replacements.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::implausible_text::compare_costs;
use super::regression::Regression;
use super::remaining_characters::{collect_characters, is_cjk_character, is_latin_letter};
use super::{PagePair, text_garbled};
use crate::analysis::{CharacterEdit, EditScript, Hunk};
use crate::charset::model::BIT;
use crate::mojibake::{Chain, Loss, Step};
use crate::rules::RuleId;
use crate::text::SEPARATOR;

/// A page with more than one reworded byte in this many was translated or rewritten.
const REWORDED_DIVISOR: usize = 8;

/// The longest replacement of one character, such as its Unicode name.
const MAX_REPLACEMENT_CHARS: usize = 64;

/// The longest repeated unit of a replacement, such as `%D0` or `锟斤拷`.
const MAX_CHARS_PER_PLACEHOLDER: usize = 4;

/// The longest edit that is taken for part of a word.
const MAX_IN_WORD_CHARS: usize = 3;

/// The evidence that the candidates of a page, or of one hunk, must reach.
const PAGE_THRESHOLD: usize = 6;
const HUNK_THRESHOLD: usize = 8;

/// The evidence of a degraded letter, and of each repeat of a mapping.
const STRONG_POINTS: usize = 3;

/// The evidence of a deleted word, of a doubled character, and of any edit within a word if the page has no other kind of change.
const WEAK_POINTS: usize = 2;

/// Repeats of a word with a degraded letter give one point each, up to this total: one name may be respelt.
const MAX_DUPLICATE_POINTS: usize = 2;

/// The letters on each side of an edit that identify its word.
const MAX_WORD_CHARS: usize = 8;

/// A map is inconsistent if one in this many repeats of a character has another replacement.
const REPEATS_PER_CONFLICT: usize = 4;

/// The cost increase per edit above which a change of letters is not a spelling reform, and one of ideographs not a
/// conversion between Simplified and Traditional Chinese.
const MIN_LETTER_COST_INCREASE: i32 = BIT;
const MIN_IDEOGRAPH_COST_INCREASE: i32 = 3 * BIT;

/// The edits that are tested for being a repair, each at the cost of a chain search.
const MAX_REPAIR_PROBES: usize = 5;

/// The cost decrease per edit that marks any replacement as a repair.
const MIN_REPAIR_COST_DECREASE: i32 = 8 * BIT;

pub(super) fn detect<'a>(pair: &PagePair<'a>, scripts: &[(&Hunk, EditScript)]) -> Option<Regression<'a>> {
    let (old, new) = (pair.alignment.old, pair.alignment.new);
    // Many filters process the body alone, so a character that the title keeps is still eliminated from the body.
    let page_scopes: [OnceCell<CharacterInventory>; 2] = Default::default();
    let (mut page_candidates, mut hunk_candidates) = (Vec::new(), Vec::new());
    let (mut is_only_change, mut reworded_bytes) = (true, 0);
    for (hunk, script) in scripts {
        // A one-to-one map may permute an alphabet, and then every letter still occurs.
        let remaining = if script.is_one_to_one {
            script.kept.iter().copied().collect()
        } else {
            collect_characters(new, [&hunk.pair.new])
        };
        let hunk_scope = CharacterInventory::new(collect_characters(old, [&hunk.pair.old]), remaining);
        let candidates = hunk_scope.select_candidate_edits(pair, script);
        is_only_change &= candidates.len() == script.edits.len();
        if candidates.is_empty() {
            reworded_bytes += script.edits.iter().map(|edit| edit.pair.old.len()).sum::<usize>();
            continue;
        }
        let is_body = old.find_fragment(hunk.pair.old.start).is_some_and(|fragment| fragment.is_body_text());
        let page_scope = page_scopes[usize::from(is_body)].get_or_init(|| {
            let [old, new] = [old, new].map(|visible| {
                let fragments = visible.fragments.iter().filter(|fragment| fragment.is_body_text() || !is_body);
                collect_characters(visible, fragments.map(|fragment| &fragment.range))
            });
            CharacterInventory::new(old, new)
        });
        page_candidates.extend(page_scope.select_candidate_edits(pair, script));
        hunk_candidates.push(candidates);
    }
    // In a page that was translated or rewritten, some short hunks look consistent by chance.
    if reworded_bytes * REWORDED_DIVISOR > old.text.len() {
        for candidates in hunk_candidates.iter_mut().chain([&mut page_candidates]) {
            candidates.retain(|edit| is_inside_word(edit) && edit.old.len() <= 1);
        }
    }
    if is_systematic_substitution(pair, &page_candidates, PAGE_THRESHOLD, is_only_change) {
        return Some(build_regression(pair, &page_candidates));
    }
    hunk_candidates.retain(|candidates| is_systematic_substitution(pair, candidates, HUNK_THRESHOLD, is_only_change));
    (!hunk_candidates.is_empty()).then(|| build_regression(pair, &hunk_candidates.concat()))
}

/// The normalized characters of the earlier and the later version of some text.
struct CharacterInventory {
    old: HashSet<char>,
    new: HashSet<char>,
    /// True if `new` has no letter outside ASCII.
    has_only_ascii_letters: bool,
}

impl CharacterInventory {
    fn new(old: HashSet<char>, new: HashSet<char>) -> Self {
        let has_only_ascii_letters = new.iter().all(|character| character.is_ascii() || !character.is_alphabetic());
        Self { old, new, has_only_ascii_letters }
    }

    /// Returns the candidates of `script`, or none if the hunk was also reworded too much.
    fn select_candidate_edits<'e>(&self, pair: &PagePair, script: &'e EditScript) -> Vec<&'e CharacterEdit> {
        let (mut candidates, others): (Vec<_>, Vec<_>) =
            script.edits.iter().partition(|it| self.is_candidate_edit(pair, it));
        if script.is_reworded_by(others) {
            return Vec::new();
        }
        // Two different sentences in one script share a few letters, whereas a map keeps either most letters or none.
        let changed_count: usize = candidates.iter().map(|edit| edit.old.len()).sum();
        let keeps_few_letters =
            changed_count > script.kept.len() && script.kept.iter().any(|it| !it.is_ascii() && it.is_alphabetic());
        if keeps_few_letters && !script.is_one_to_one {
            candidates.retain(|edit| count_placeholders(edit) > 0);
        }
        candidates.retain(|edit| !is_cleanup_edit(pair, edit));
        candidates
    }

    fn is_candidate_edit(&self, pair: &PagePair, edit: &CharacterEdit) -> bool {
        let is_eliminated = || edit.old.iter().all(|character| *character == ' ' || !self.new.contains(character));
        match (edit.old.len(), edit.new.len()) {
            (0, _) if duplicates_adjacent_chars(edit) => true,
            (0, count) => {
                // Bullets and anchors are added at the ends of a fragment.
                let fragment = pair.alignment.new.expand_range(&edit.pair.new, 1, |_| true);
                let is_at_end = fragment.start == edit.pair.new.start || fragment.end == edit.pair.new.end;
                count <= MAX_REPLACEMENT_CHARS
                    && (edit.neighbours != [' '; 2]
                        || matches!(edit.new[..], [letter] if !letter.is_ascii() && letter.is_alphabetic()))
                    && !(is_at_end && edit.new.iter().all(|character| !character.is_alphabetic()))
                    && edit.new.iter().all(|character| !self.old.contains(character) && !is_cjk_character(*character))
            }
            (_, 0) => {
                let old = pair.alignment.old;
                let fragment =
                    old.find_fragment(edit.pair.old.start).map_or("", |it| old.get_substring(&it.range).trim());
                let is_element =
                    fragment.len() <= edit.pair.old.len() || old.get_substring(&edit.pair.old).contains(SEPARATOR);
                let is_script_removed =
                    self.has_only_ascii_letters && !edit.old.iter().any(char::is_ascii_alphanumeric);
                !is_element && (is_script_removed || !deletes_word(edit)) && is_eliminated()
            }
            (old_count, new_count) => new_count <= old_count * MAX_REPLACEMENT_CHARS && is_eliminated(),
        }
    }
}

/// Returns true if `edit` removes or repairs earlier damage, or causes damage that the user ignores.
fn is_cleanup_edit(pair: &PagePair, edit: &CharacterEdit) -> bool {
    let is_debris = |character: &char| character.is_control() || *character == char::REPLACEMENT_CHARACTER;
    let is_unescaping = edit.old == ['\\'] && edit.new.is_empty() && edit.neighbours[1] == '"';
    !edit.old.is_empty() && edit.old.iter().all(is_debris)
        || is_unescaping
        || pair.has_earlier_damage(&edit.pair.old)
        || pair.has_ignored_damage(&edit.pair.new)
}

fn is_systematic_substitution(
    pair: &PagePair,
    candidates: &[&CharacterEdit],
    threshold: usize,
    is_only_change: bool,
) -> bool {
    let old = pair.alignment.old;
    let (mut map, mut words, mut edits) = (SubstitutionMap::default(), HashSet::default(), Vec::new());
    let (mut points, mut duplicate_count) = (0, 0);
    for &edit in candidates {
        // A term that is replaced throughout is one edit, however often it occurs.
        let is_letter_edit = edit.old.iter().any(|character| character.is_alphabetic());
        let context_len =
            if edit.old.len() > 1 && edit.old.iter().copied().all(is_cjk_character) { 0 } else { MAX_WORD_CHARS };
        let word = old.expand_range(&edit.pair.old, context_len, char::is_alphabetic);
        if is_letter_edit && !words.insert((old.get_substring(&word), edit.pair.old.start - word.start)) {
            duplicate_count += usize::from(is_letter_degradation(edit));
            continue;
        }
        edits.push(edit);
        let is_isolated = is_only_change
            && match edit.old[..] {
                [symbol] if !symbol.is_alphanumeric() => !edit.new.is_empty(),
                _ => is_inside_word(edit) && edit.old.iter().any(|it| !it.is_ascii()),
            };
        points += if deletes_word(edit) || duplicates_adjacent_chars(edit) {
            WEAK_POINTS
        } else {
            let own_points =
                if is_letter_degradation(edit) { STRONG_POINTS } else { usize::from(is_isolated) * WEAK_POINTS };
            own_points.max(map.record_edit(edit) * STRONG_POINTS)
        };
    }
    points += duplicate_count.min(MAX_DUPLICATE_POINTS);
    points >= threshold
        && map.is_consistent()
        && (map.merge_count * 2 > map.agreement_count || !is_improvement(pair, &edits))
}

/// Letters of an alphabet are too few for a repeat to be evidence of a placeholder.
fn is_placeholder(character: char) -> bool {
    !character.is_alphanumeric() || is_cjk_character(character)
}

/// Returns how often the replacement repeats a placeholder that it starts with, if that makes up much of it.
fn count_placeholders(edit: &CharacterEdit) -> usize {
    let first = edit.new.first().filter(|&&first| is_placeholder(first));
    let count = edit.new.iter().filter(|&character| Some(character) == first).count();
    if count * MAX_CHARS_PER_PLACEHOLDER >= edit.new.len() { count } else { 0 }
}

fn is_inside_word(edit: &CharacterEdit) -> bool {
    edit.old.len() <= MAX_IN_WORD_CHARS && edit.neighbours.iter().any(|character| character.is_alphabetic())
}

/// Returns true if `edit` only doubles non-ASCII characters.
fn duplicates_adjacent_chars(edit: &CharacterEdit) -> bool {
    let is_copy =
        |character: &char| !character.is_ascii() && character.to_lowercase().any(|it| edit.neighbours.contains(&it));
    edit.old.is_empty() && edit.new.iter().all(is_copy)
}

fn deletes_word(edit: &CharacterEdit) -> bool {
    edit.new.is_empty()
        && !is_inside_word(edit)
        && edit.old.iter().any(|it| it.is_alphanumeric() && !is_combining_mark(*it))
}

/// The first character of each character's replacement: `None` for a deletion. An insertion maps from `None`.
#[derive(Default)]
struct SubstitutionMap {
    replacements: HashMap<Option<char>, Option<char>>,
    /// The symbols that start the replacement of some non-ASCII character: placeholders and escape prefixes.
    placeholders: HashSet<char>,
    agreement_count: usize,
    conflict_count: usize,
    /// The agreements in which different characters have one replacement.
    merge_count: usize,
}

impl SubstitutionMap {
    /// Adds the mappings of `edit`, and returns how many of them repeat an earlier one.
    fn record_edit(&mut self, edit: &CharacterEdit) -> usize {
        // If the lengths have no whole ratio, only the first characters are known to correspond.
        let (count, stride) = match edit.old.len() {
            count @ 1.. if count_placeholders(edit) > 1 => (count.min(count_placeholders(edit)), 0),
            count @ 1.. if edit.new.len().is_multiple_of(count) => (count, edit.new.len() / count),
            _ => (1, 0),
        };
        let previous_count = self.agreement_count;
        for index in 0..count {
            let (old, new) = (edit.old.get(index).copied(), edit.new.get(index * stride).copied());
            let placeholder = new.filter(|&new| old.is_some_and(|old| !old.is_ascii()) && is_placeholder(new));
            let is_known_placeholder = placeholder.is_some_and(|symbol| !self.placeholders.insert(symbol));
            let is_repeat = match self.replacements.entry(old) {
                _ if old == Some(' ') => continue,
                Entry::Occupied(known) if *known.get() != new => {
                    self.conflict_count += 1;
                    continue;
                }
                Entry::Occupied(_) => true,
                Entry::Vacant(entry) => {
                    entry.insert(new);
                    self.merge_count += usize::from(is_known_placeholder);
                    is_known_placeholder
                }
            };
            self.agreement_count += usize::from(is_repeat);
        }
        self.agreement_count - previous_count
    }

    fn is_consistent(&self) -> bool {
        self.conflict_count * REPEATS_PER_CONFLICT <= self.agreement_count + self.conflict_count
    }
}

/// Returns true if `edit` strips a diacritic, or puts a symbol for a non-ASCII letter inside a word.
fn is_letter_degradation(edit: &CharacterEdit) -> bool {
    let is_masked = matches!((&edit.old[..], &edit.new[..]), ([old], [new]) if !old.is_ascii() && old.is_alphabetic() && !is_cjk_character(*old) && !new.is_alphabetic());
    is_masked && is_inside_word(edit) || strips_diacritics(edit)
}

/// Returns true if `edit` removes combining marks in any script, or writes a Latin letter in ASCII.
fn strips_diacritics(edit: &CharacterEdit) -> bool {
    let base_letters = edit.old.iter().copied().nfd().filter(|&character| !is_combining_mark(character)).nfc();
    let is_accented_latin = |letter: &char| !letter.is_ascii() && letter.is_alphabetic() && is_latin_letter(*letter);
    let is_in_word = edit.neighbours.iter().any(|character| character.is_alphabetic());
    !edit.old.is_empty() && base_letters.eq(edit.new.iter().copied())
        || is_in_word
            && !edit.old.is_empty()
            && edit.old.iter().all(is_accented_latin)
            && edit.new.iter().all(|it| it.is_ascii() || !it.is_alphabetic())
}

/// Returns true if the edits convert between two valid spellings, or repair damage that no page rule detects.
fn is_improvement(pair: &PagePair, edits: &[&CharacterEdit]) -> bool {
    let probes = &edits[..edits.len().min(MAX_REPAIR_PROBES)];
    if probes.iter().filter(|edit| text_garbled::is_part_of_repair(pair.alignment, &edit.pair)).count() * 2
        > probes.len()
    {
        return true;
    }
    // Text that has lost information is often cheaper than the original.
    let has_letter = |side: &[char]| side.iter().any(|character| character.is_alphabetic());
    let is_lossy = |edit: &CharacterEdit| {
        edit.new.is_empty() || strips_diacritics(edit) || has_letter(&edit.old) && !has_letter(&edit.new)
    };
    if edits.iter().filter(|edit| is_lossy(edit)).count() * 2 > edits.len() {
        return false;
    }
    let writes_letters =
        edits.iter().all(|edit| edit.new.iter().all(|it| !it.is_ascii() && it.is_alphabetic() || *it == ' '));
    let costs = compare_costs(pair.alignment, edits.iter().map(|edit| &edit.pair));
    let margin = match writes_letters {
        true if edits.iter().flat_map(|edit| &edit.new).copied().any(is_cjk_character) => MIN_IDEOGRAPH_COST_INCREASE,
        true => MIN_LETTER_COST_INCREASE,
        false => -MIN_REPAIR_COST_DECREASE,
    };
    costs.new - costs.old < margin * costs.change_count as i32
}

fn build_regression<'a>(pair: &PagePair<'a>, edits: &[&CharacterEdit]) -> Regression<'a> {
    let is_loss = |edit: &&CharacterEdit| {
        strips_diacritics(edit)
            || edit.new.iter().all(char::is_ascii) && edit.old.iter().any(|it| !it.is_ascii() && !it.is_whitespace())
    };
    let regression = if edits.iter().all(|edit| edit.new.is_empty()) {
        let chain = [Step::Lost { loss: Loss::Dropped }].into();
        Regression::new(RuleId::CharactersLost, chain, "characters that the earlier page had were dropped")
    } else if edits.iter().all(is_loss) {
        let message = "characters that the earlier page had lost their marks or were replaced by ASCII";
        Regression::new(RuleId::CharactersLost, Chain::default(), message)
    } else {
        Regression::new(RuleId::TextGarbled, Chain::default(), "characters were replaced or inserted systematically")
    };
    regression.with_changes(pair, edits.iter().map(|edit| edit.pair.clone()).collect())
}
