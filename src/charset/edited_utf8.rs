//! Decides whether a byte-wise edit explains the invalid sequences of a UTF-8 page, and verifies each character.

use std::ops::Range;

use foldhash::HashSet;
use memchr::memchr;

use super::ByteEdit;
use super::detect_mixed::find_text_node;
use super::encoding_runs::{EncodingRun, RunEncoding};
use super::model::{self, BIT, LanguageContext, is_unassigned};
use super::non_ascii::has_valid_lead;

/// The prior cost of an edit, relative to that of truncation or of a legacy charset.
const EDIT_PRIOR: i32 = 4 * BIT;

/// The extra cost per word of a hypothesis in which the missing byte is unknown.
const UNKNOWN_BYTE_COST: i32 = 6 * BIT;

/// With this much evidence, later characters are not scored.
const DECISIVE_EVIDENCE: i32 = 30 * BIT;

/// The maximum number of distinct words that are scored to establish an edit.
const MAX_SCORED_COUNT: usize = 12;

/// The number of errors from which the kind of edit is chosen.
const MAX_PROBED_COUNT: usize = 32;

/// The extra prior cost of `NelToSpace`: fewer white-space patterns match the byte 85 than A0.
const NEL_PRIOR: i32 = 6 * BIT;

/// The margin between two edits that give different characters.
const MIN_MARGIN: i32 = 4 * BIT;

/// The number of bytes on each side of a character that are scored with it.
const CONTEXT_LENGTH: usize = 12;

/// A corrupted character, and the edit whose inverse recovers it.
struct EditInversion {
    range: Range<usize>,
    edit: ByteEdit,
    character: char,
}

/// Returns true if some edit inverts the invalid sequence at `offset`.
pub(super) fn is_invertible_sequence(body: &[u8], offset: usize) -> bool {
    list_inversions(body, offset).next().is_some()
}

fn list_inversions(body: &[u8], offset: usize) -> impl Iterator<Item = EditInversion> {
    // Upper-casing turns the lead of three bytes into a lead of two, so the error shows only at the third byte.
    let start = if body[offset] < 0xc0 { offset.saturating_sub(2) } else { offset };
    ByteEdit::ALL.into_iter().filter_map(move |edit| {
        let (character, length) =
            edit.recover_character(&body[start..]).filter(|&(_, length)| start + length > offset)?;
        (!is_unassigned(character)).then_some(EditInversion { range: start..start + length, edit, character })
    })
}

/// Returns a run for each character that a verified edit explains. `errors` are the invalid sequences, in order.
pub(super) fn find_edited_runs(body: &[u8], errors: &[Range<usize>], context: &LanguageContext) -> Vec<EncodingRun> {
    // An edit replaces every instance of its byte, so a surviving one refutes it, unless both bytes survive.
    let survives = |byte: u8| memchr(byte, body).is_some();
    let refuted = Some([0xa0, 0x85])
        .filter(|&[first, second]| survives(first) != survives(second))
        .and_then(|bytes| bytes.into_iter().find(|&byte| survives(byte)));
    let (mut runs, mut scored_words, mut evidence) = (Vec::<EncodingRun>::new(), HashSet::default(), -EDIT_PRIOR);
    // One fault is likelier than several, so only the kind of edit that inverts the most errors is considered.
    let probed = || errors.iter().take(MAX_PROBED_COUNT).flat_map(|error| list_inversions(body, error.start));
    let kind = ByteEdit::ALL.into_iter().rev().max_by_key(|&edit| probed().filter(|it| it.edit == edit).count());
    let is_of_kind = |edit: ByteEdit| {
        Some(edit) == kind || edit.get_replaced_byte().and(kind.and_then(ByteEdit::get_replaced_byte)).is_some()
    };
    let has_white_space_run = |it: EditInversion| {
        body[find_text_node(body, it.range.start)].windows(2).any(|pair| pair.iter().all(u8::is_ascii_whitespace))
    };
    let can_be_collapsed = !probed().filter(|it| is_of_kind(it.edit)).any(has_white_space_run);
    for error in errors {
        if runs.last().is_some_and(|run| run.range.end > error.start) {
            continue;
        }
        let mut inversions: Vec<_> = list_inversions(body, error.start).collect();
        inversions.retain(|it| is_of_kind(it.edit) && runs.last().is_none_or(|run| run.range.end <= it.range.start));
        // Where valid characters have the same lead byte, this is one of them without its last byte.
        inversions.retain(|it| {
            it.edit != ByteEdit::Lowercased
                || !has_valid_lead(&body[find_text_node(body, error.start)], body[it.range.start])
                    && !ends_with_east_asian_char(&body[..it.range.start])
        });
        // A replaced byte cannot survive in the same text node.
        inversions.retain(|it| {
            it.edit
                .get_replaced_byte()
                .is_none_or(|byte| memchr(byte, &body[find_text_node(body, error.start)]).is_none())
        });
        if inversions.len() > 1 {
            inversions.retain(|it| it.edit.get_replaced_byte().is_none_or(|byte| Some(byte) != refuted));
        }
        let Some(first) = inversions.first() else { continue };
        let word = CorruptedWord::new(body, first, context, can_be_collapsed);
        let score =
            |it: &EditInversion| word.score_inversion(it) + if it.edit == ByteEdit::NelToSpace { NEL_PRIOR } else { 0 };
        if inversions.len() > 1 {
            inversions.sort_by_cached_key(score);
        }
        let (best, others) = (&inversions[0], &inversions[1..]);
        if others.first().is_some_and(|other| score(other) < score(best) + MIN_MARGIN) {
            continue;
        }
        if evidence < DECISIVE_EVIDENCE && scored_words.insert(&body[word.range.clone()]) {
            evidence += word.score_alternatives(best) - word.score_inversion(best);
            if scored_words.len() >= MAX_SCORED_COUNT && evidence <= 0 {
                return Vec::new();
            }
        }
        let range = best.range.start..best.range.end - usize::from(word.has_collapsed_space(best));
        runs.push(EncodingRun { range, encoding: RunEncoding::Edited { edit: best.edit, character: best.character } });
    }
    if evidence > 0 { runs } else { Vec::new() }
}

fn ends_with_east_asian_char(bytes: &[u8]) -> bool {
    matches!(bytes, [.., 0xe3..=0xed, 0x80..0xc0, 0x80..0xc0])
}

/// A corrupted character with its surrounding text.
struct CorruptedWord<'a> {
    body: &'a [u8],
    range: Range<usize>,
    context: &'a LanguageContext,
    /// Whether the page has no run of white space, so that a pattern may have collapsed them.
    can_be_collapsed: bool,
}

impl<'a> CorruptedWord<'a> {
    fn new(body: &'a [u8], inversion: &EditInversion, context: &'a LanguageContext, can_be_collapsed: bool) -> Self {
        let breaks_neighbours = matches!(inversion.edit, ByteEdit::Lowercased | ByteEdit::Uppercased);
        let is_in_word = |byte: &&u8| {
            !matches!(byte, 0..=b' ' | b'<' | b'>' | b'"' | b';' | b'&') && (byte.is_ascii() || !breaks_neighbours)
        };
        let Range { start, end } = inversion.range;
        let before = body[..start].iter().rev().take(CONTEXT_LENGTH).take_while(is_in_word).count();
        let after = body[end..].iter().take(CONTEXT_LENGTH).take_while(is_in_word).count();
        Self { body, range: start - before..end + after, context, can_be_collapsed }
    }

    /// Scores the word with `replacement` in place of `replaced`. Other invalid bytes are left out.
    fn score_with_replacement(&self, replaced: &Range<usize>, replacement: &str) -> i32 {
        let decode = |range: Range<usize>| self.body[range].utf8_chunks().flat_map(|chunk| chunk.valid().chars());
        let (before, after) =
            (self.range.start.min(replaced.start)..replaced.start, replaced.end..self.range.end.max(replaced.end));
        self.context.score_chars(decode(before).chain(replacement.chars()).chain(decode(after)))
    }

    fn score_inversion(&self, inversion: &EditInversion) -> i32 {
        let space = if self.has_collapsed_space(inversion) { " " } else { "" };
        self.score_with_replacement(&inversion.range, &format!("{}{space}", inversion.character))
    }

    /// Returns true if the pattern also matched a real space after the byte, as in `voilà le`.
    fn has_collapsed_space(&self, inversion: &EditInversion) -> bool {
        let EditInversion { range, character, .. } = inversion;
        self.can_be_collapsed
            && self.body[range.end - 1] == b' '
            && character.is_alphabetic()
            && *character < '\u{e00}'
            && self.body.get(range.end).is_some_and(|&next| next.is_ascii_alphanumeric() || next >= 0xc2)
            && self.score_with_replacement(range, &format!("{character} "))
                < self.score_with_replacement(range, &character.to_string())
    }

    /// Returns the lowest cost of the hypotheses without the edit: a legacy charset, or a character with a missing
    /// byte.
    fn score_alternatives(&self, inversion: &EditInversion) -> i32 {
        let stored = &self.body[inversion.range.clone()];
        let charset =
            model::detect_charsets_in_context(&self.body[self.range.clone()], self.context, |_| true)[0].charset;
        let legacy = self.context.score_text(&charset.decode(&self.body[self.range.clone()]));
        let legacy = legacy.min(self.score_with_replacement(&inversion.range, &charset.decode(stored)))
            + self.context.get_charset_prior(charset);
        let Some((&last, prefix)) = stored.split_last().filter(|(last, _)| last.is_ascii()) else {
            return legacy.min(self.score_with_replacement(&inversion.range, "\u{fffd}") + 2 * UNKNOWN_BYTE_COST);
        };
        let insertions = (1..=prefix.len()).flat_map(|index| (0x80..0xc0).map(move |byte| (index, byte)));
        let completions = insertions.filter_map(|(index, byte)| {
            String::from_utf8([&prefix[..index], &[byte], &prefix[index..], &[last]].concat()).ok()
        });
        let truncation_cost = completions
            .map(|completion| self.score_with_replacement(&inversion.range, &completion) + UNKNOWN_BYTE_COST)
            .min();
        truncation_cost.map_or(legacy, |truncation_cost| truncation_cost.min(legacy))
    }
}
