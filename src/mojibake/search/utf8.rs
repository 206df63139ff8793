//! Finds the code page, and any later step, that best explains suspect words as misread UTF-8.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashSet;

use super::selection::{GainThresholds, score_proposed_text, select_edits};
use crate::charset::model::{BIT, is_letter};
use crate::charset::{Charset, iter_non_ascii_chars};
use crate::mojibake::correction::{Correction, Edit, EditList, GAP};
use crate::mojibake::detect::{DetectionState, is_well_formed_word};
use crate::mojibake::steps::cleanup::InverseStepTable;
use crate::mojibake::steps::code_pages::{CodePage, CodePageSet, is_east_asian};
use crate::mojibake::steps::utf8_misread::Utf8Misread;
use crate::mojibake::steps::{Cleanup, Loss, Step, StepFamily};
use crate::mojibake::words::{expand_to_word, find_c1_controls, is_c1_control, map_c1_control};

/// The gain that one word needs before it is evidence, on top of a bit for each doubling of the text's length.
const WORD_PRIOR: i32 = 3 * BIT;

/// The prior of a step after the misreading.
const FOLLOW_UP_PRIOR: i32 = 6 * BIT;

/// The extra prior of such a step where it left other garbled words unchanged.
const REFUTATION_COST: i32 = 200 * BIT;

/// The prior of a text that was read partly as windows-1252 and partly as ISO-8859-1.
const TWO_DECODERS_PRIOR: i32 = 12 * BIT;

/// With this much evidence, no further words are scored.
const DECISIVE_EVIDENCE: i32 = 50 * BIT;

/// The maximum number of words that are scored in all code pages. Later ones are scored in windows-1252 alone.
const MAX_WORD_COUNT: usize = 48;

/// This many unlikely bigrams are not all valid UTF-8 by chance.
const MIN_STRUCTURAL_COUNT: usize = 12;

/// The maximum number of words on which two code pages are compared.
const MAX_DISPUTED_COUNT: usize = 6;

/// The maximum number of unlikely bigrams whose characters are compared.
const MAX_LISTED_COUNT: usize = 1024;

/// The margin by which a code page must beat another that gives different text.
const MIN_MARGIN: i32 = 5 * BIT;

/// The maximum number of times that the word of one disputed character counts.
const MAX_DISPUTED_WEIGHT: i32 = 3;

/// The cost of a letter beside an edit that the edit leaves: a misreading spares none.
const REMAINDER_COST: i32 = 8 * BIT;

/// The anomaly from which a word with a stray lead byte is garbled, in a text that is mostly garbled.
const MIN_ORPHAN_LEAD_SCORE: i32 = -4 * BIT;

/// `Ã’s` is more often a letter with an apostrophe than `Òs`.
const APOSTROPHE_COST: i32 = 8 * BIT;

/// The best hypothesis, with every edit that it allows.
pub(super) struct Utf8Hypothesis {
    misread: Utf8Misread,
    edits: EditList,
    /// The number of unlikely bigrams outside the evident edits.
    unexplained_count: usize,
    /// The characters that another code page, about as likely, encodes differently.
    ambiguous_characters: Vec<char>,
}

impl Utf8Hypothesis {
    /// Returns `None` if the first `max_word_count` suspects show no misreading of UTF-8.
    pub(super) fn find_best_hypothesis(detection: &DetectionState, max_word_count: usize) -> Option<Self> {
        if detection.stats.unlikely.is_empty() || !StepFamily::Utf8Misread.is_enabled() {
            return None;
        }
        let plain = Self::detect_full_windows_1252_misread(detection).or_else(|| {
            let (code_page, ambiguous_characters) = find_best_code_page(detection, max_word_count)?;
            Some(Self { ambiguous_characters, ..Self::new(detection, code_page.into()) })
        });
        if plain.as_ref().is_some_and(|plain| plain.unexplained_count == 0) || !StepFamily::Cleanup.is_enabled() {
            return plain;
        }
        let cleaned =
            find_follow_up_step(detection, plain.as_ref(), max_word_count).map(|misread| Self::new(detection, misread));
        let cleaned = cleaned.filter(|cleaned| !cleaned.has_unchanged_adjacent_character(detection.text));

        // Where a cleanup affected only part of the text, a later round finds it.
        let count_covered = |it: &Self| it.edits.list.iter().map(|edit| edit.stored.len()).sum::<usize>();
        plain.into_iter().chain(cleaned).max_by_key(count_covered)
    }

    /// Returns true if the follow-up step would have changed a non-ASCII character right after an edit.
    fn has_unchanged_adjacent_character(&self, text: &str) -> bool {
        let neighbours = self.edits.list.iter().filter(|edit| !self.edits.contains_offset(edit.stored.end));
        let neighbours = neighbours.filter_map(|edit| text[edit.stored.end..].chars().next());
        let neighbours: String = neighbours.filter(|it| !it.is_ascii()).flat_map(|it| [it, ' ']).collect();
        self.misread
            .follow_up
            .is_some_and(|table| table.step.apply_to_bytes(neighbours.as_bytes()) != neighbours.as_bytes())
    }

    /// A text that is valid UTF-8 in windows-1252 throughout, in many sequences, needs no language model.
    fn detect_full_windows_1252_misread(detection: &DetectionState) -> Option<Self> {
        let table =
            CodePage::WESTERN.get_byte_table().filter(|_| detection.stats.unlikely.len() >= MIN_STRUCTURAL_COUNT)?;
        let bytes =
            iter_non_ascii_chars(detection.text).take(MIN_STRUCTURAL_COUNT).map(|(_, character)| table.get(character));
        let start: Vec<u8> = bytes.collect::<Option<_>>()?;
        std::str::from_utf8(&start).err().is_none_or(|error| error.error_len().is_none()).then_some(())?;
        let western = Self::new(detection, CodePage::WESTERN.into());
        (western.edits.sum_assumptions().cost == 0 && western.edits.count_unedited_characters(detection.text) == 0)
            .then_some(())?;
        let (code_page, ambiguous_characters) =
            resolve_code_page_tie(detection, CodePage::WESTERN, CodePageSet::find_utf8_decoders("Ã©"));
        let best = if code_page == CodePage::WESTERN { western } else { Self::new(detection, code_page.into()) };
        Some(Self { ambiguous_characters, ..best })
    }

    fn new(detection: &DetectionState, misread: Utf8Misread) -> Self {
        let unlikely = &detection.stats.unlikely;
        let mut edits = EditList::with_capacity(unlikely.len() / 4);
        misread.compute_inverse_edits(detection.text, detection.language, &mut edits);
        let (mut unexplained_count, mut offsets) = (unlikely.len(), unlikely.iter().peekable());
        for edit in edits.list.iter().filter(|edit| is_unambiguous_edit(&edits, edit) || misread.follow_up.is_some()) {
            while let Some(&offset) = offsets.next_if(|&&offset| offset < edit.stored.end) {
                unexplained_count -= usize::from(offset >= edit.stored.start);
            }
        }
        Self { misread, edits, unexplained_count, ambiguous_characters: Vec::new() }
    }

    pub(super) fn into_correction(self, detection: &DetectionState) -> Option<Correction> {
        let Self { misread: Utf8Misread { code_page, follow_up }, mut edits, ambiguous_characters, .. } = self;
        let prior = code_page.get_prior_cost() + follow_up.map_or(0, |_| FOLLOW_UP_PRIOR);
        let thresholds = GainThresholds { run: prior / 3, whole: -24 * BIT, word: prior / 2, is_structural: true };
        if code_page != CodePage::WESTERN {
            remove_windows_1252_edits(detection, &mut edits);
        }
        let mut selection = select_edits(detection, &mut edits, &thresholds);
        if edits.list.is_empty() {
            return None;
        }
        if !ambiguous_characters.is_empty() {
            let ambiguous = edits
                .list
                .extract_if(.., |edit| detection.text[edit.stored.clone()].contains(&ambiguous_characters[..]));
            selection.undecided.extend(ambiguous.map(|edit| edit.stored));
        }
        let assumptions = edits.sum_assumptions();
        let is_gap_stored = |edit: &&_| edits.get_original_text(edit).contains(GAP);
        let was_lost_before =
            edits.buffer.contains(GAP) && edits.list.iter().filter(is_gap_stored).any(|edit| !edit.assumptions.has_gap);
        let mut steps = Vec::new();
        steps.extend(was_lost_before.then_some(Step::Lost { loss: Loss::Replacement }));
        steps.extend(assumptions.has_surrogates.then_some(Step::SplitIntoSurrogates));
        steps.push(Step::Misread { written: Charset::Utf8, read: identify_decoder(detection.text, code_page, &edits) });
        steps.extend(follow_up.map(|table| table.step));
        steps.extend(assumptions.list_losses().map(|loss| Step::Lost { loss }));
        selection.undecided.extend(find_orphan_lead_bytes(detection, code_page, &edits));
        Some(Correction { steps, edits, prior, is_whole: selection.is_whole, remainders: selection.undecided })
    }
}

/// Returns true if no cleanup can explain `edit` better.
fn is_unambiguous_edit(edits: &EditList, edit: &Edit) -> bool {
    edit.assumptions.has_direct_evidence() && !edits.get_original_text(edit).starts_with(is_c1_control)
}

/// Returns strict ISO-8859-1 in place of windows-1252 if the edits contain controls that only it produces.
pub(super) fn identify_decoder(text: &str, code_page: CodePage, edits: &EditList) -> Charset {
    let is_strict = code_page == CodePage::WESTERN
        && find_c1_controls(text)
            .any(|(offset, control)| map_c1_control(control) != control && edits.contains_offset(offset));
    if is_strict { Charset::Latin1 } else { code_page.charset() }
}

/// One page can have both kinds of misreading. A later round takes the words that windows-1252 explains better.
fn remove_windows_1252_edits(detection: &DetectionState, edits: &mut EditList) {
    if edits.list.len() > MAX_WORD_COUNT && edits.count_unedited_characters(detection.text) == 0 {
        return;
    }
    let (mut western, mut list) = (EditList::default(), std::mem::take(&mut edits.list));
    list.retain(|edit| {
        let (stored, original) = (&detection.text[edit.stored.clone()], edits.get_original_text(edit));
        if !stored.starts_with(|character| ('Â'..='ô').contains(&character)) {
            return true;
        }
        Utf8Misread::from(CodePage::WESTERN).compute_inverse_edits(stored, detection.language, &mut western);
        let score = |replacement: &str| {
            let word = expand_to_word(detection.text, &edit.stored);
            let parts = [
                &detection.text[word.start..edit.stored.start],
                replacement,
                &detection.text[edit.stored.end..word.end],
            ];
            score_proposed_text(detection, &parts.concat())
        };
        western.count_unedited_characters(stored) > 0
            || western.buffer == original
            || score(original) <= score(&western.buffer)
    });
    edits.list = list;
}

/// In a mostly garbled text, finds lead bytes outside the edits:
/// what is left of characters whose other bytes some unknown step changed.
fn find_orphan_lead_bytes(detection: &DetectionState, code_page: CodePage, edits: &EditList) -> Vec<Range<usize>> {
    let (text, Some(table)) = (detection.text, code_page.get_byte_table()) else { return Vec::new() };
    let uncovered_count = edits.count_unedited_characters(text);
    if uncovered_count == 0 || uncovered_count * 3 > detection.stats.non_ascii_count {
        return Vec::new();
    }
    let mut is_lead = [false; 256];
    edits
        .list
        .iter()
        .flat_map(|edit| edits.get_original_text(edit).bytes())
        .filter(|&byte| byte >= 0xc2)
        .for_each(|byte| is_lead[usize::from(byte)] = true);
    is_lead[0xc2..=0xc5].fill(true);
    is_lead[0xe2] = true;
    let is_stray = |&(offset, character): &(usize, char)| {
        table.get(character).is_some_and(|byte| is_lead[usize::from(byte)])
            && !edits.contains_offset(offset)
            && detection.score_word(expand_to_word(text, &(offset..offset + character.len_utf8()))).score
                > MIN_ORPHAN_LEAD_SCORE
    };
    // Continuation bytes between two edits are what is left of a character that lost its lead byte.
    let is_continuation = |character| character != '\u{a0}' && matches!(table.get(character), Some(0x80..0xc0));
    let gaps = edits.list.windows(2).map(|pair| pair[0].stored.end..pair[1].stored.start);
    let orphans = gaps.filter(|gap| text[gap.clone()].chars().all(is_continuation) && gap.len() > 3);
    let leads =
        iter_non_ascii_chars(text).filter(is_stray).map(|(offset, character)| offset..offset + character.len_utf8());
    leads.chain(orphans).collect()
}

/// One suspect word, with the readings that have been scored. Many code pages give the same reading.
struct SuspectWordScorer<'a> {
    detection: &'a DetectionState<'a>,
    text: &'a str,
    cost_as_written: Option<i32>,
    costs: Vec<(String, i32)>,
    edits: EditList,
}

impl<'a> SuspectWordScorer<'a> {
    fn new(detection: &'a DetectionState<'a>, range: Range<usize>) -> Self {
        let range = expand_range_over_ideographs(detection.text, range);
        // The space after the word may be its last byte.
        let end = range.end + usize::from(detection.text[range.end..].starts_with([' ', '"']));
        Self {
            detection,
            text: &detection.text[range.start..end],
            cost_as_written: None,
            costs: Vec::new(),
            edits: EditList::default(),
        }
    }

    /// Returns by how much `misread` lowers the cost of the word, or 0 if it does not apply.
    fn compute_gain(&mut self, misread: Utf8Misread) -> i32 {
        let Some(cost) = self.score_decoding(misread) else { return 0 };
        // Ornaments are valid UTF-8 in some rare code page by chance, but seldom in windows-1252.
        let is_common = misread.code_page == CodePage::WESTERN && misread.follow_up.is_none();
        let detection = self.detection;
        match is_common {
            true => detection.get_language_context().score_text(self.text) - cost,
            false => {
                *self.cost_as_written.get_or_insert_with(|| detection.score_words_in_any_language(self.text)) - cost
            }
        }
    }

    /// Returns the cost of the word with `misread` undone, or `None` if it does not apply.
    fn score_decoding(&mut self, misread: Utf8Misread) -> Option<i32> {
        misread.compute_inverse_edits(self.text, self.detection.language, &mut self.edits);
        let is_western = misread.code_page == CodePage::WESTERN;
        let has_character = || self.edits.buffer.contains(|character| character != GAP);
        // A gap fits any pair of accented letters, so only the usual lead bytes count as evidence for one.
        let has_usual_lead = || {
            is_western && misread.follow_up.is_none()
                || misread.follow_up.is_some() && !is_well_formed_word(self.text.trim_end())
                || is_western && self.text.contains(['Ã', 'Â', 'â', 'Ä', 'Å'])
        };
        if self.edits.list.is_empty() || !(has_character() || has_usual_lead()) {
            return None;
        }
        // A page can name a letter of its own alphabet.
        let mut characters = self.text.trim_end_matches(' ').chars();
        if let (Some(letter), None) = (characters.next(), characters.next())
            && self.detection.get_language_context().has_letter(letter)
        {
            return None;
        }
        let is_remainder = |character: Option<char>, offset: usize| {
            character.is_some_and(|it| {
                !it.is_ascii()
                    && is_letter(it)
                    && !is_east_asian(it)
                    && CodePageSet::from_character(it).contains(misread.code_page)
            }) && !self.edits.contains_offset(offset)
        };
        let mut penalty = 0;
        for edit in &self.edits.list {
            let (before, after) = (&self.text[..edit.stored.start], &self.text[edit.stored.end..]);
            let remainder_count = i32::from(is_remainder(before.chars().next_back(), before.len().wrapping_sub(1)))
                + i32::from(is_remainder(after.chars().next(), edit.stored.end));
            let is_possessive = self.text[edit.stored.clone()].ends_with('’') && matches!(after.trim_end(), "s" | "S");
            penalty +=
                edit.assumptions.cost + remainder_count * REMAINDER_COST + i32::from(is_possessive) * APOSTROPHE_COST;
        }
        let original = self.edits.apply_edits(self.text);
        let known = self.costs.iter().find(|(known, _)| *known == original).map(|&(_, cost)| cost);
        let cost = known.unwrap_or_else(|| score_proposed_text(self.detection, &original));
        self.costs.extend(known.is_none().then_some((original, cost)));
        Some(cost + penalty)
    }
}

/// Three characters of a multi-byte charset hold two of UTF-8, so a suspect among them needs a few neighbours.
fn expand_range_over_ideographs(text: &str, range: Range<usize>) -> Range<usize> {
    fn measure_ideographs(characters: impl Iterator<Item = char>) -> usize {
        characters.take(3).take_while(|&character| character > '\u{2000}').map(char::len_utf8).sum()
    }
    match text[range.clone()].contains(is_east_asian) {
        true => {
            range.start - measure_ideographs(text[..range.start].chars().rev())
                ..range.end + measure_ideographs(text[range.end..].chars())
        }
        false => range,
    }
}

fn compute_word_prior(detection: &DetectionState) -> i32 {
    WORD_PRIOR + (detection.text.len() / 64).max(1).ilog2() as i32 * BIT
}

/// Returns the code page whose evidence most exceeds its prior, with its ambiguous characters.
fn find_best_code_page(detection: &DetectionState, max_word_count: usize) -> Option<(CodePage, Vec<char>)> {
    let word_prior = compute_word_prior(detection);
    let mut evidence: Vec<i32> = CodePage::list_code_pages().map(|code_page| -code_page.get_prior_cost()).collect();
    let (mut seen, mut rivals) = (HashSet::default(), CodePageSet::default());
    for range in detection.list_suspect_words_by_priority().take(max_word_count) {
        let mut suspect = SuspectWordScorer::new(detection, range);
        let candidates = CodePageSet::find_utf8_decoders(suspect.text);
        let is_limited = seen.len() >= MAX_WORD_COUNT;
        let candidates = || candidates.iter().filter(|&code_page| !is_limited || code_page == CodePage::WESTERN);
        // A repeated name is no more evidence than a single one.
        if candidates().next().is_none() || !seen.insert(suspect.text) {
            continue;
        }
        for code_page in candidates() {
            evidence[code_page.index()] += (suspect.compute_gain(code_page.into()) - word_prior).max(0);
        }
        rivals |= CodePageSet::find_utf8_decoders(suspect.text);
        if evidence.iter().any(|&evidence| evidence > DECISIVE_EVIDENCE) {
            break;
        }
    }
    let best = CodePage::list_code_pages().min_by_key(|code_page| -evidence[code_page.index()])?;
    (evidence[best.index()] > 0).then(|| resolve_code_page_tie(detection, best, rivals))
}

/// Chooses among code pages that agree on most characters, by the few words on which they do not.
///
/// Also returns the characters that those words leave ambiguous.
fn resolve_code_page_tie(detection: &DetectionState, mut best: CodePage, rivals: CodePageSet) -> (CodePage, Vec<char>) {
    let mut ambiguous_characters = Vec::new();
    let Some(mut table) = best.get_byte_table() else { return (best, ambiguous_characters) };
    let characters = list_distinct_characters(detection);
    let containing: Vec<_> = characters.iter().map(|it| CodePageSet::from_character(it.character)).collect();
    // Neither windows-1252 nor ISO-8859-1 gives both the controls of one and the punctuation of the other.
    let has_character = |predicate: fn(char) -> bool| characters.iter().any(|it| predicate(it.character));
    let is_inconsistent = has_character(|it| map_c1_control(it) != it)
        && has_character(|it| it > 'ÿ' && CodePageSet::from_character(it).contains(CodePage::WESTERN));
    let get_prior = |code_page: CodePage| {
        code_page.get_prior_cost()
            + if code_page == CodePage::WESTERN && is_inconsistent { TWO_DECODERS_PRIOR } else { 0 }
    };
    let count_missing = |code_page: CodePage| containing.iter().filter(|set| !set.contains(code_page)).count();
    for rival in rivals.iter() {
        let Some(rival_table) = rival.get_byte_table().filter(|_| rival != best) else { continue };
        if count_missing(rival) > count_missing(best) {
            continue;
        }
        let disputed = characters.iter().filter(|it| rival_table.get(it.character) != table.get(it.character));
        let mut margin = get_prior(best) - get_prior(rival);
        for &DistinctCharacter { character, offset, count } in disputed.clone().take(MAX_DISPUTED_COUNT) {
            let mut suspect = SuspectWordScorer::new(
                detection,
                expand_to_word(detection.text, &(offset..offset + character.len_utf8())),
            );
            let mut score = |code_page: CodePage| {
                let cost = suspect.score_decoding(code_page.into());
                let cost = cost.unwrap_or_else(|| detection.get_language_context().score_text(suspect.text));
                (cost, suspect.edits.count_unedited_characters(suspect.text))
            };
            let ((best_cost, best_uncovered), (rival_cost, rival_uncovered)) = (score(best), score(rival));
            // A reading that leaves more of the word undecoded cannot win, however rare the other's letters are.
            let max_advantage = if rival_uncovered > best_uncovered { -2 * MIN_MARGIN } else { i32::MAX };
            let advantage = (best_cost - rival_cost).min(max_advantage);

            margin += advantage * count.min(MAX_DISPUTED_WEIGHT);
        }
        if margin.abs() < MIN_MARGIN && margin != get_prior(best) - get_prior(rival) {
            ambiguous_characters.extend(disputed.map(|it| it.character));
        }
        if margin > 0 {
            (best, table) = (rival, rival_table);
        }
    }
    (best, ambiguous_characters)
}

/// A character of an unlikely bigram, with its first offset and its number of occurrences.
struct DistinctCharacter {
    character: char,
    offset: usize,
    count: i32,
}

/// Lists the characters of unlikely bigrams that some single-byte code page may have.
fn list_distinct_characters(detection: &DetectionState) -> Vec<DistinctCharacter> {
    let (mut indexes, mut distinct) = ([0u8; 1024], Vec::<DistinctCharacter>::new());
    let mut previous = None;
    for &first in detection.stats.unlikely.iter().take(MAX_LISTED_COUNT) {
        // The sequence before an unlikely one can be a likely bigram.
        let start = previous.replace(first).map_or(0, |previous| previous + 1);
        let before = detection.text[..first].char_indices().rev().take(2);
        let before = before.take_while(|&(offset, character)| offset >= start + 3 && !character.is_ascii());
        let (count, offset) = before.fold((2, first), |(count, _), (offset, _)| (count + 1, offset));
        for (distance, character) in
            detection.text[offset..].char_indices().take(count).filter(|(_, it)| ('\u{80}'..'\u{2600}').contains(it))
        {
            // The blocks of the code pages hardly collide in their low bits.
            let index = &mut indexes[(character as usize + character as usize / 1024 * 100) % 1024];
            match usize::from(*index).checked_sub(1) {
                Some(known) => distinct[known].count += 1,
                None if distinct.len() < usize::from(u8::MAX) => {
                    distinct.push(DistinctCharacter { character, offset: offset + distance, count: 1 });
                    *index = distinct.len() as u8;
                }
                None => {}
            }
        }
    }
    distinct
}

/// Returns the step after a misreading that best explains the words that `plain` does not.
fn find_follow_up_step(
    detection: &DetectionState,
    plain: Option<&Utf8Hypothesis>,
    max_word_count: usize,
) -> Option<Utf8Misread> {
    let word_prior = compute_word_prior(detection);
    let misreads = || {
        InverseStepTable::list_tables()
            .iter()
            .map(|table| Utf8Misread { code_page: table.code_page, follow_up: Some(table) })
    };
    // A step changes every instance of a character, so one that survives in a garbled word refutes it.
    let settled =
        plain.iter().flat_map(|plain| plain.edits.list.iter().filter(|edit| is_unambiguous_edit(&plain.edits, edit)));
    let survivors: String = settled.take(MAX_WORD_COUNT).map(|edit| &detection.text[edit.stored.clone()]).collect();
    let is_refuted = |misread: Utf8Misread| {
        !survivors.is_empty()
            && misread
                .follow_up
                .is_some_and(|table| table.step.apply_to_bytes(survivors.as_bytes()) != survivors.as_bytes())
    };
    let get_prior = |misread: Utf8Misread| FOLLOW_UP_PRIOR + misread.code_page.get_prior_cost();
    // `None` until a word gains, so that most steps are never applied.
    let mut evidence: Vec<Option<i32>> = misreads().map(|_| None).collect();
    let mut seen = HashSet::default();
    let is_explained = |range: &Range<usize>| {
        plain.is_some_and(|plain| {
            let unlikely = &detection.stats.unlikely;
            let offsets = unlikely[unlikely.partition_point(|&offset| offset < range.start)..].iter();
            offsets.take_while(|&&offset| offset < range.end).all(|&offset| {
                plain.edits.find_edit_at(offset).is_some_and(|edit| is_unambiguous_edit(&plain.edits, edit))
            })
        })
    };
    let is_candidate = |range: &Range<usize>| {
        let word = &detection.text[range.clone()];
        word.chars().all(|character| character < '\u{2200}') && !is_explained(range) && seen.insert(word)
    };
    for range in
        detection.list_suspect_words_by_priority().take(max_word_count).filter(is_candidate).take(MAX_WORD_COUNT / 4)
    {
        if evidence.iter().flatten().any(|&evidence| evidence > DECISIVE_EVIDENCE) {
            break;
        }
        let mut suspect = SuspectWordScorer::new(detection, range);
        let plain_gain = plain.map_or(0, |plain| suspect.compute_gain(plain.misread));
        let baseline = if plain.is_some() { plain_gain.max(0) } else { word_prior };
        for (evidence, misread) in evidence.iter_mut().zip(misreads()) {
            let gain @ 1.. = suspect.compute_gain(misread) - baseline else { continue };
            // These steps leave mostly ASCII, which fits one odd word by chance.
            let is_loose = misread.follow_up.is_some_and(|it| {
                matches!(it.step, Step::Cleaned { cleanup: Cleanup::AccentsStripped | Cleanup::BestFit })
            });
            *evidence.get_or_insert_with(|| -get_prior(misread) - i32::from(is_refuted(misread)) * REFUTATION_COST) +=
                if is_loose { gain.min(get_prior(misread)) } else { gain };
        }
    }
    let (evidence, misread) = evidence.into_iter().zip(misreads()).min_by_key(|&(evidence, _)| Reverse(evidence))?;
    (evidence? > 0).then_some(misread)
}
