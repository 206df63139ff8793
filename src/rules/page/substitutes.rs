//! `¿` in place of lost characters, and U+FFFD that was misread as a multi-byte charset and saved.

use fearless_simd::prelude::*;

use super::inversions::{build_violations, compute_page_score};
use crate::analysis::{PageAnalysis, find_runs};
use crate::markup::Place;
use crate::mojibake::steps::substitutes::{
    MIN_INVERTED_MARK_SCORE, MISREAD_REPLACEMENT_STARTS, create_replacement_chain, find_inverted_marks,
    is_misplaced_inverted_mark, measure_misread_replacements,
};
use crate::rules::quoted_examples::downgrade_quoted_mojibake;
use crate::rules::{Occurrence, RuleId, Violation};
use crate::simd::{BytePredicate, MatchPositions, SimdBlock};

/// The number of misread U+FFFD that show the damage. One is two characters, which can be a real word.
const MIN_REPLACEMENT_COUNT: usize = 2;

/// Keeps `¿`, and the characters that begin a misread U+FFFD by their last two bytes.
#[derive(Clone, Copy)]
struct SubstituteSuffixPredicate([[u8; 2]; 5]);

impl BytePredicate for SubstituteSuffixPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let mut matches = block.match_byte(0, self.0[0][0]) & block.match_byte(1, self.0[0][1]);
        for [first, second] in &self.0[1..] {
            matches |= block.match_byte(0, *first) & block.match_byte(1, *second);
        }
        matches.to_bitmask()
    }
}

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let (excerpt, starts) = (analysis.excerpt(), &*MISREAD_REPLACEMENT_STARTS);
    let ends = std::array::from_fn(|index| {
        let character = starts.get(index).map_or('¿', |&(start, _)| start);
        *character.encode_utf8(&mut [0; 4]).as_bytes().last_chunk().unwrap_or(&[0; 2])
    });
    let mut marks = MatchPositions::new(excerpt.text.as_bytes(), SubstituteSuffixPredicate(ends));
    if marks.peek().is_none() {
        return Vec::new();
    }
    let (mut inverted_marks, mut replacements) = (Vec::new(), vec![(Vec::new(), 0); starts.len()]);
    while let Some(offset) = marks.next() {
        let start = excerpt.text.floor_char_boundary(offset);
        let rest = &excerpt.text[start..];
        if rest.starts_with('¿') {
            if is_misplaced_inverted_mark(&excerpt.text, start) && !analysis.chain_search().has_match_at(start) {
                inverted_marks.push(excerpt.find_source_range(&(start..offset + 2)).start);
            }
        } else if let Some(index) = starts.iter().position(|&(character, _)| rest.starts_with(character))
            && let (range, count @ 1..) = measure_misread_replacements(&excerpt.text, start, starts[index].1)
            && !analysis.chain_search().has_match_at(start)
        {
            marks.skip_to(range.end);
            replacements[index].0.push(excerpt.find_source_range(&range));
            replacements[index].1 += count;
        }
    }
    let groups = replacements.into_iter().zip(starts).filter(|((_, count), _)| *count >= MIN_REPLACEMENT_COUNT);
    let violations = groups.filter_map(|((ranges, _), &(_, read))| {
        let message = "U+FFFD stood for lost characters, and was then misread and saved";
        Violation::new(
            RuleId::ReplacementCharacters,
            Occurrence::from_lost_ranges(analysis, ranges),
            create_replacement_chain(read),
            message,
        )
    });
    let violations = violations.map(|violation| downgrade_quoted_mojibake(analysis, violation));
    violations.chain(detect_inverted_question_marks(analysis, &inverted_marks)).collect()
}

fn detect_inverted_question_marks<'a>(analysis: &PageAnalysis, offsets: &[usize]) -> Vec<Violation<'a>> {
    if offsets.is_empty() {
        return Vec::new();
    }
    let runs = find_runs(analysis, offsets);
    let prose_runs = runs.iter().filter(|run| run.region != Place::Code || run.text().contains(' '));
    let inversions: Vec<_> = prose_runs.filter_map(|run| Some((run, find_inverted_marks(run.text())?))).collect();
    if compute_page_score(inversions.iter().map(|(run, inversion)| (*run, inversion))) < MIN_INVERTED_MARK_SCORE {
        return Vec::new();
    }
    build_violations(RuleId::QuestionMarks, inversions, "inverted question marks stand in place of other characters")
}
