//! Question marks that an encoder wrote for characters that it lacked.

use crate::analysis::PageAnalysis;
use crate::markup::Place;
use crate::mojibake::steps::question_marks::{MIN_QUESTION_MARK_SCORE, SuspectWord, find_suspect_words};
use crate::mojibake::{Loss, Step};
use crate::page::Kind;
use crate::rules::{Occurrence, RuleId, Violation};

/// Preformatted text is often code, with operators and wildcards, so it needs this many times the evidence.
const CODE_EVIDENCE_FACTOR: u32 = 4;

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    if matches!(analysis.page.kind, Kind::Script | Kind::Style) {
        return Vec::new();
    }
    let excerpt = analysis.excerpt();
    let mut words = find_suspect_words(
        analysis.text(),
        excerpt.iter_question_marks(),
        !excerpt.has_non_ascii_letters(),
        MIN_QUESTION_MARK_SCORE,
    );
    words.retain(|word| analysis.find_region(word.range.start).is_user_visible());
    let weigh_word = |word: &SuspectWord| {
        word.score
            * if analysis.find_region(word.range.start) == Place::Code && !word.is_contraction {
                1
            } else {
                CODE_EVIDENCE_FACTOR
            }
    };
    if words.iter().map(weigh_word).sum::<u32>() < MIN_QUESTION_MARK_SCORE * CODE_EVIDENCE_FACTOR {
        return Vec::new();
    }
    Vec::from_iter(Violation::new(
        RuleId::QuestionMarks,
        Occurrence::from_lost_ranges(analysis, words.into_iter().map(|word| word.range)),
        [Step::Lost { loss: Loss::QuestionMark }].into(),
        "question marks stand where an encoder met characters that it lacked",
    ))
}
