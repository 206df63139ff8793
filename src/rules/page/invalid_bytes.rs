//! Bytes that are invalid in the page's charset: cut characters, byte-wise edits, and those of unknown cause.

use std::ops::Range;

use crate::analysis::PageAnalysis;
use crate::charset::{Charset, RunEncoding};
use crate::mojibake::{Chain, Loss, Step};
use crate::rules::{Occurrence, RuleId, Violation};
use crate::text::RangeSet;

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let (mut truncated, mut invalid, mut edited) = (Vec::new(), Vec::new(), Vec::<(Step, Vec<Range<usize>>)>::new());
    for run in analysis.decoded().runs() {
        match run.encoding {
            RunEncoding::Truncated => truncated.push(run.text),
            RunEncoding::UnescapedByte if !analysis.is_mojibake_at(run.text.start) => invalid.push(run.text),
            RunEncoding::Edited { edit, .. } => {
                match edited.iter_mut().find(|(step, _)| *step == Step::BytesEdited { edit }) {
                    Some((_, ranges)) => ranges.push(run.text),
                    None => edited.push((Step::BytesEdited { edit }, vec![run.text])),
                }
            }
            _ => {}
        }
    }
    let truncated = RangeSet::from_iter(truncated);
    let is_cut = |range: &Range<usize>| {
        let ends_page = range.end == analysis.text().len() && range.len() == char::REPLACEMENT_CHARACTER.len_utf8();
        truncated.overlaps(range)
            || ends_page && (analysis.page.truncated || is_multi_byte_legacy(analysis.decoded().main))
    };
    let (cut, malformed): (Vec<_>, Vec<_>) = analysis.malformed_ranges().iter().cloned().partition(is_cut);
    invalid.extend(malformed);
    invalid.sort_by_key(|range| range.start);

    let mut violations = Vec::from_iter(build_truncation_violation(analysis, cut));
    violations.extend(edited.into_iter().filter_map(|(step, ranges)| {
        let occurrences = Occurrence::from_intact_ranges(analysis, &ranges);
        Violation::new(
            RuleId::InvalidBytes,
            occurrences,
            [step].into(),
            "an edit of single bytes broke UTF-8 characters",
        )
    }));
    if !invalid.is_empty() {
        let message = format!("some bytes are not valid {}, and the cause is unknown", analysis.decoded().main);
        let occurrences = Occurrence::from_lost_ranges(analysis, invalid);
        violations.extend(Violation::new(RuleId::InvalidBytes, occurrences, Chain::default(), message));
    }
    violations
}

fn is_multi_byte_legacy(charset: Charset) -> bool {
    charset != Charset::Utf8 && !charset.is_single_byte()
}

fn build_truncation_violation<'a>(analysis: &'a PageAnalysis, ranges: Vec<Range<usize>>) -> Option<Violation<'a>> {
    let message = match (ranges.len(), ranges.last()?.end == analysis.text().len(), analysis.page.truncated) {
        (1, true, true) => "the crawler's size limit cut the last character in half",
        (1, true, false) => "the page ends in the middle of a character",
        _ => "text was cut in the middle of a character",
    };
    let occurrences = Occurrence::from_lost_ranges(analysis, ranges);
    Violation::new(RuleId::CutCharacter, occurrences, [Step::Lost { loss: Loss::Cut }].into(), message)
}
