//! Pages and text fragments that lost all of their text, most of it, or its end.

use std::ops::Range;

use memchr::memmem;

use super::PagePair;
use super::regression::Regression;
use crate::analysis::{Alignment, Hunk, RangePair};
use crate::mojibake::{Loss, Step};
use crate::page::Kind;
use crate::rules::RuleId;
use crate::text::{NON_WHITESPACE, SEPARATOR, TextFragment, VisibleText};

/// A page that keeps less than one part in this many of its text counts as lost.
const MIN_KEPT_DIVISOR: usize = 10;

/// Bytes at the end of the later text that show where in the earlier text it stops.
const TAIL_BYTES: usize = 64;

/// What must be missing from a page that is still properly closed. Less may be a shortened last word.
const MIN_MISSING_BYTES: usize = 64;

/// What must be missing if not one other byte has changed: more than a full stop or a plural ending.
const MIN_ENDING_BYTES: usize = 3;

/// The end tags that a cut takes away, and the bytes at the end of a page in which they are looked for.
const CLOSING_TAGS: [&str; 2] = ["</html>", "</body>"];
const CLOSING_BYTES: usize = 256;

/// Thai, the first script in Unicode that is written without spaces.
const FIRST_UNSPACED: char = '\u{e00}';

/// Characters shown on each side of a cut, and bytes shown of an emptied page.
const SAMPLE_LEN: usize = 16;

const CUT: Step = Step::Lost { loss: Loss::Cut };

/// Reports a page that is emptied or breaks off, unless one of `known` does.
pub(super) fn detect<'a>(pair: &PagePair<'a>, known: &[Regression]) -> Option<Regression<'a>> {
    let Alignment { old, new, .. } = *pair.alignment;
    if let (Some(start), None) = (find_body_start(old), find_body_start(new)) {
        let removed = start..old.expand_range(&(start..start), SAMPLE_LEN, |_| true).end;
        let payload_len = pair.later.analysis.page.body.len();
        let occurrence = pair.later.create_occurrence(
            &(payload_len.saturating_sub(SAMPLE_LEN)..payload_len),
            Some(old.get_substring(&removed)),
        );
        let chain = [Step::Lost { loss: Loss::Dropped }].into();
        let mut regression = Regression::new(RuleId::PageEmptied, chain, "the page has no body text left");
        regression.push_occurrence(occurrence, || Some(old.find_payload_range(&removed)));
        return Some(regression);
    }
    let offset =
        find_truncation_offset(pair).filter(|_| !known.iter().any(|it| it.violation.chain.0.contains(&CUT)))?;
    let message = match pair.later.analysis.page.truncated {
        true => "the page breaks off, at the crawler's size limit, where its text used to go on",
        false => "the page breaks off where its text used to go on",
    };
    let change = build_truncation_change(pair.alignment, offset, new.text.trim_ascii_end().len());
    Some(Regression::new(RuleId::PageBrokenOff, [CUT].into(), message).with_changes(pair, vec![change]))
}

/// Reports text that ends just before a character that some storage rejects, as MySQL's `utf8mb3` does with emoji.
pub(super) fn detect_truncated_fragments<'a>(pair: &PagePair<'a>, hunks: &[&Hunk]) -> Vec<Regression<'a>> {
    let Alignment { old, new, .. } = *pair.alignment;
    let changes = hunks.iter().filter_map(|Hunk { pair: hunk, .. }| {
        let kept = new.get_substring(&hunk.new).trim_ascii();
        let mut old_bytes =
            old.get_substring(&hunk.old).bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
        NON_WHITESPACE.filter_bytes(kept).all(|byte| old_bytes.next().is_some_and(|it| it.1 == byte)).then_some(())?;
        let (before, lost) = old.get_substring(&hunk.old).split_at(old_bytes.next()?.0);
        let first_lost = lost.chars().next()?;
        let is_rejected = match first_lost.len_utf8() {
            1 => false,
            4 => kept.chars().all(|character| character.len_utf8() < 4),
            // An editor removes whole words.
            _ => kept.is_ascii() && first_lost.is_alphabetic() && before.ends_with(char::is_alphabetic),
        };
        let is_inside_fragment = !kept.is_empty() && !before.trim_end_matches(' ').ends_with(SEPARATOR);
        let loses_words = || lost.chars().filter(|character| character.is_alphanumeric()).count() > MIN_ENDING_BYTES;
        let offset = hunk.old.start + before.len();
        (is_rejected && is_inside_fragment && loses_words() && !pair.has_earlier_damage(&(offset..offset))).then(|| {
            build_truncation_change(
                pair.alignment,
                offset,
                hunk.new.start + new.get_substring(&hunk.new).trim_ascii_end().len(),
            )
        })
    });
    let changes: Vec<_> = changes.collect();
    if changes.is_empty() || changes.len() == 1 && find_truncation_offset(pair).is_some() {
        return Vec::new();
    }
    let message = "the text was cut off at its first character that some storage cannot hold";
    vec![Regression::new(RuleId::CharactersLost, [CUT].into(), message).with_changes(pair, changes)]
}

/// Returns the text on both sides of `old_offset`, and the text before `new_end`.
fn build_truncation_change(alignment: &Alignment, old_offset: usize, new_end: usize) -> RangePair {
    let expand = |visible: &VisibleText, offset| -> Range<usize> {
        visible.expand_range(&(offset..offset), SAMPLE_LEN, |_| true)
    };
    RangePair { old: expand(alignment.old, old_offset), new: expand(alignment.new, new_end).start..new_end }
}

fn find_body_start(visible: &VisibleText) -> Option<usize> {
    let fragment =
        iter_body_fragments(visible).find(|fragment| !visible.get_substring(&fragment.range).trim().is_empty())?;
    Some(fragment.range.end - visible.get_substring(&fragment.range).trim_start().len())
}

/// Returns true if `new` keeps under a tenth of the body text of `old`.
pub(crate) fn is_mostly_removed(old: &VisibleText, new: &VisibleText) -> bool {
    let length = |text: &VisibleText, max_count: usize| {
        let characters = iter_body_fragments(text).flat_map(|fragment| text.get_substring(&fragment.range).bytes());
        characters.filter(|byte| *byte > b' ' && !(0x80..0xc0).contains(byte)).take(max_count).count()
    };
    let kept = length(new, old.text.len().div_ceil(MIN_KEPT_DIVISOR)) * MIN_KEPT_DIVISOR;
    kept < old.text.len() && kept < length(old, kept + 1)
}

/// Returns the offset in the earlier text at which the later page stops, if it breaks off.
fn find_truncation_offset(pair: &PagePair) -> Option<usize> {
    let (old, new) = (pair.alignment.old, pair.alignment.new);
    let (old_page, new_page) = (&pair.earlier.analysis.page, &pair.later.analysis.page);
    let last = new.fragments.last()?;
    let same_end = old
        .fragments
        .last()
        .is_some_and(|fragment| old.get_substring(&fragment.range) == new.get_substring(&last.range));
    let is_prefix = new_page.body.len() < old_page.body.len() && old_page.body.starts_with(new_page.body);
    if (same_end && !is_prefix) || (old_page.truncated && new_page.truncated) {
        return None;
    }
    let ending = |text| Some((find_end_offset(old, text)?, text));
    let (end, shown) = ending(&new.text[..]).or_else(|| ending(strip_partial_token(&new.text)?))?;
    let has_partial_token = shown.len() < new.text.len();
    let missing = Some(old.text_without_whitespace().len() - end).filter(|&missing| missing > 0 && end > 0)?;
    let offset = 1 + old.text.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace()).nth(end - 1)?.0;
    let (kept, lost) = old.text.split_at(offset);
    let fragment_end = old.find_fragment(offset - 1)?.range.end;
    let in_fragment = !old.text[offset..fragment_end].trim_ascii().is_empty();
    let in_word = kept.ends_with(char::is_alphanumeric) && lost.starts_with(char::is_alphanumeric);
    let is_cut_short =
        in_fragment && !ends_sentence(kept) && missing >= if is_prefix { MIN_ENDING_BYTES } else { MIN_MISSING_BYTES };
    let ends_in_text = new.source[last.source.end..].trim_ascii().is_empty();
    let lost_more = old.fragments.last().is_some_and(|fragment| fragment.range.start > offset);
    let lost_closing = has_closing_tag(old) && !has_closing_tag(new);
    let is_broken = match new_page.kind {
        _ if new_page.truncated => true,
        Kind::Json => {
            !new.source.trim_ascii_end().ends_with(['}', ']']) && old.source.trim_ascii_end().ends_with(['}', ']'])
        }
        Kind::Plain | Kind::Script | Kind::Style => is_cut_short && !new.source.ends_with('\n'),
        Kind::Xml if is_prefix => true,
        _ if is_prefix && lost_closing => true,
        _ if ends_in_text => (in_fragment || has_partial_token) && (lost_closing || is_cut_short),
        // A parser may have closed the page after the cut.
        _ => ends_inside_tag(new) || (is_cut_short && (lost_more || in_word && uses_word_spacing(kept))),
    };
    is_broken.then_some(offset)
}

/// Returns the offset at which `kept` ends in the earlier text without white space.
fn find_end_offset(old: &VisibleText, kept: &str) -> Option<usize> {
    let mut tail: Vec<u8> = NON_WHITESPACE.filter_bytes(kept).rev().take(TAIL_BYTES).collect();
    tail.reverse();
    // A tail with a character that the earlier text lacks is garbled text, and saves a copy of that text.
    let last_non_ascii =
        kept[kept.floor_char_boundary(kept.len().saturating_sub(tail.len()))..].matches(|it: char| !it.is_ascii());
    if last_non_ascii.skip(1).any(|character| memmem::find(old.text.as_bytes(), character.as_bytes()).is_none()) {
        return None;
    }
    let last_match_end = memmem::rfind(old.text_without_whitespace(), &tail)? + tail.len();
    let mut old_bytes = old.text_without_whitespace().iter();
    let is_prefix = NON_WHITESPACE.filter_bytes(kept).all(|byte| old_bytes.next() == Some(&byte));
    Some(if is_prefix { old.text_without_whitespace().len() - old_bytes.len() } else { last_match_end })
}

/// `text` without what a cut leaves of a tag, a reference or a character, if it ends in such a thing.
fn strip_partial_token(text: &str) -> Option<&str> {
    let text = text.trim_ascii_end();
    let name = text.trim_end_matches(|character: char| character.is_ascii_alphanumeric() || character == '#');
    name.strip_suffix('&').or_else(|| text.strip_suffix(['<', char::REPLACEMENT_CHARACTER]))
}

fn iter_body_fragments<'a>(text: &'a VisibleText) -> impl Iterator<Item = &'a TextFragment> {
    text.fragments.iter().filter(|fragment| fragment.is_body_text())
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['"', '\'', ')', '”', '’', '»', '」'])
        .ends_with(['.', '!', '?', '…', '。', '！', '？', '؟', '।'])
}

/// In scripts without spaces, two letters side by side need not be one word.
fn uses_word_spacing(text: &str) -> bool {
    text.ends_with(|last: char| last < FIRST_UNSPACED)
}

fn has_closing_tag(text: &VisibleText) -> bool {
    let end = text.source.as_bytes()[text.source.len().saturating_sub(CLOSING_BYTES)..].to_ascii_lowercase();
    CLOSING_TAGS.iter().any(|tag| memchr::memmem::find(&end, tag.as_bytes()).is_some())
}

/// For a page whose last text is followed by markup.
fn ends_inside_tag(text: &VisibleText) -> bool {
    !text.source.trim_ascii_end().ends_with('>')
}
