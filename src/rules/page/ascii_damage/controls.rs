//! C0 controls in the words of a page, and the other traces of the steps that leave them.

use crate::analysis::{PageAnalysis, TextRun, find_runs, list_runs};
use crate::markup::Place;
use crate::mojibake::steps::high_bit::{MIN_HIGH_BIT_SCORE, restore_koi8_high_bits, restore_utf8_high_bits};
use crate::mojibake::steps::utf16::{MIN_UTF16_SCORE, is_unexpected_control, restore_code_units, restore_high_bytes};
use crate::mojibake::steps::{ChainInversion, expand_range_over_letters};
use crate::mojibake::{Loss, Step};
use crate::rules::page::inversions::{build_violations, compute_page_score};
use crate::rules::{RuleId, Violation};

/// A known cause: its inverse, the score that the page needs, its rule and its message.
type ControlCause = (fn(&str) -> Option<ChainInversion>, u32, RuleId, &'static str);

const HIGH_BIT_MESSAGE: &str = "the high bit of each byte was cleared";

const CAUSES: [ControlCause; 4] = [
    (
        restore_code_units,
        MIN_UTF16_SCORE,
        RuleId::ControlCharacters,
        "the bytes of UTF-16 text were read one at a time",
    ),
    (restore_utf8_high_bits, MIN_HIGH_BIT_SCORE, RuleId::SavedMojibake, HIGH_BIT_MESSAGE),
    (
        restore_high_bytes,
        MIN_UTF16_SCORE,
        RuleId::ControlCharacters,
        "characters lost their high byte and became control codes",
    ),
    (restore_koi8_high_bits, MIN_HIGH_BIT_SCORE, RuleId::SavedMojibake, HIGH_BIT_MESSAGE),
];

/// Distinct words with a control inside that show damage. Editors and input methods leave single ones.
const MIN_WORD_COUNT: u32 = 2;

pub(super) fn detect<'a>(analysis: &'a PageAnalysis, offsets: &[usize]) -> Vec<Violation<'a>> {
    if offsets.is_empty() {
        return Vec::new();
    }
    let mut runs = find_runs(analysis, offsets);
    // Identifiers have capitals anywhere.
    runs.retain(|run| run.region != Place::Code || run.text().contains(is_unexpected_control));
    let has_evidence = |&(invert, min_score, ..): &ControlCause| {
        let inversions: Vec<_> = runs.iter().filter_map(|run| Some((run, invert(run.text())?))).collect();
        compute_page_score(inversions.iter().map(|(run, inversion)| (*run, inversion))) >= min_score
    };
    let causes: Vec<_> = CAUSES.into_iter().filter(has_evidence).collect();
    // A 7-bit channel also damages runs without leaving a trace that the prefilter finds.
    let is_whole_page = !causes.is_empty() && analysis.page.body.is_ascii();
    let runs = if is_whole_page { list_runs(analysis) } else { runs };
    let (mut violations, mut unexplained): (_, Vec<_>) = (Vec::new(), runs.iter().collect());
    for (invert, _, rule, message) in causes {
        let mut inversions = Vec::new();
        unexplained.retain(|&run| invert(run.text()).map(|inversion| inversions.push((run, inversion))).is_none());
        // What is ambiguous after a repair would be invisible to the next scan, so the page is repaired in full or not at all.
        let has_remainder = unexplained.iter().any(|run| find_controls_in_words(run.text()).is_some())
            || inversions
                .iter()
                .any(|(_, inversion)| inversion.occurrences.first().is_none_or(|(_, original)| original.is_none()));
        if has_remainder {
            inversions.iter_mut().for_each(|(_, inversion)| inversion.discard_original_texts());
        }
        violations.extend(build_violations(rule, inversions, message));
    }
    let inversions: Vec<(&TextRun, _)> =
        unexplained.into_iter().filter_map(|run| Some((run, find_controls_in_words(run.text())?))).collect();
    if compute_page_score(inversions.iter().map(|(run, inversion)| (*run, inversion))) >= MIN_WORD_COUNT {
        violations.extend(build_violations(RuleId::ControlCharacters, inversions, "control codes stand inside words"));
    }
    violations
}

/// Finds the controls that have a letter on each side. U+001A, the ASCII substitute, needs one only.
fn find_controls_in_words(run: &str) -> Option<ChainInversion> {
    let (mut inversion, mut end) = (ChainInversion::default(), 0);
    for (start, control) in run.match_indices(is_unexpected_control) {
        if start < end {
            continue;
        }
        end = run.len() - run[start..].trim_start_matches(is_unexpected_control).len();
        let word = expand_range_over_letters(run, start..end);
        let (before, after) = (&run[word.start..start], &run[end..word.end]);
        // A control before a capital separates two fields, and ESC begins a terminal command.
        let is_inside =
            !before.is_empty() && !after.is_empty() && !after.starts_with(char::is_uppercase) && control != "\x1b";
        if is_inside || control == "\x1a" && word.len() > end - start {
            inversion.occurrences.push((start..end, None));
            inversion.scored_words.push((word, 1));
        }
    }
    if inversion.occurrences.iter().all(|(range, _)| run[range.clone()].bytes().all(|byte| byte == 0x1a)) {
        inversion.chain = [Step::Lost { loss: Loss::SubstituteControl }].into();
    }
    // Records with delimiters have few spaces, and one control in all of their words.
    let is_delimited = inversion.occurrences.len() > run.matches(' ').count() + 2
        && run.is_ascii()
        && run
            .chars()
            .filter(|&character| is_unexpected_control(character))
            .all(|control| matches!(control, '\0'..='\u{3}' | '\u{1c}'..));
    (!inversion.occurrences.is_empty() && !is_delimited).then_some(inversion)
}
