//! The trail byte 5C of Shift_JIS, Big5 or GBK, doubled or stripped.

use fearless_simd::prelude::*;

use crate::analysis::{PageAnalysis, find_runs};
use crate::charset::{Charset, model};
use crate::markup::lex_spans;
use crate::mojibake::steps::StepFamily;
use crate::mojibake::steps::trail_byte::{MIN_TRAIL_BYTE_SCORE, find_stripped_trail_bytes, remove_doubled_trail_bytes};
use crate::mojibake::{Chain, Step};
use crate::rules::page::inversions::{build_violations, compute_page_score};
use crate::rules::{Occurrence, RuleId, Violation};
use crate::simd::{BytePredicate, MatchPositions, SimdBlock};

/// Places with a stripped byte that show the damage. One may be an unusual name.
const MIN_STRIPPED_COUNT: usize = 2;

/// Maximum number of implausible bytes in which stripped bytes are searched for.
const MAX_SEARCHED_BYTES: usize = 2048;

pub(super) fn detect_doubled_trail_bytes<'a>(analysis: &'a PageAnalysis, offsets: &[usize]) -> Vec<Violation<'a>> {
    if offsets.is_empty() {
        return Vec::new();
    }
    let runs = find_runs(analysis, offsets);
    let inversions: Vec<_> =
        runs.iter().filter_map(|run| Some((run, remove_doubled_trail_bytes(run.text())?))).collect();
    if compute_page_score(inversions.iter().map(|(run, inversion)| (*run, inversion))) < MIN_TRAIL_BYTE_SCORE {
        return Vec::new();
    }
    build_violations(RuleId::SavedMojibake, inversions, "a backslash repeats the last byte of the character before it")
}

/// Keeps a non-ASCII byte before 5C.
#[derive(Clone, Copy)]
struct BackslashTrailPredicate;

impl BytePredicate for BackslashTrailPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        (block.match_range(0, 0x81, 0xfe) & block.match_byte(1, b'\\')).to_bitmask()
    }
}

pub(super) fn detect_stripped_trail_bytes<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    // The characters of GBK with this trail byte are too rare to matter.
    let (charset, body) = (analysis.decoded().main, analysis.page.body);
    if !matches!(charset, Charset::ShiftJis | Charset::Big5)
        || MatchPositions::new(body, BackslashTrailPredicate).next().is_some()
    {
        return Vec::new();
    }
    let (mut ranges, mut searched_bytes) = (Vec::new(), 0);
    for span in lex_spans(body, analysis.page.kind).filter(|span| span.place.is_user_visible()) {
        let mut start = span.range.start;
        for word in body[span.range].split_inclusive(u8::is_ascii_whitespace) {
            if searched_bytes < MAX_SEARCHED_BYTES && !word.is_ascii() && !model::is_fluent(&charset.decode(word)) {
                let searched = &word[..word.len().min(MAX_SEARCHED_BYTES)];
                searched_bytes += searched.len();
                ranges.extend(
                    find_stripped_trail_bytes(searched, charset).into_iter().map(|it| start + it.start..start + it.end),
                );
            }
            start += word.len();
        }
    }
    if ranges.len() < MIN_STRIPPED_COUNT {
        return Vec::new();
    }
    let mut cursor = analysis.decoded().offset_cursor();
    let mut ranges: Vec<_> =
        ranges.iter().map(|range| cursor.find_text_range(range)).filter(|it| !it.is_empty()).collect();
    ranges.dedup_by(|later, earlier| later.start < earlier.end);
    let chain =
        if StepFamily::ByteEdit.is_enabled() { [Step::TrailByteStripped { charset }].into() } else { Chain::default() };
    let message = "characters lost their last byte, which is that of a backslash, and took the next byte instead";
    Vec::from_iter(Violation::new(
        RuleId::SavedMojibake,
        Occurrence::from_lost_ranges(analysis, ranges),
        chain,
        message,
    ))
}
