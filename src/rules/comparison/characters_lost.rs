//! Characters that became `?` or U+FFFD, or were removed, in text that is otherwise the same.
//!
//! Editors delete characters too. A codec differs in that it removes all characters of a Unicode block, and no others.

use std::collections::HashMap;
use std::ops::Range;

use super::PagePair;
use super::regression::Regression;
use super::remaining_characters::{
    RemainingCharacters, is_latin_letter, is_substitute_character, is_visible_character,
};
use super::text_garbled::is_part_of_repair;
use crate::analysis::{Alignment, Hunk, RangePair};
use crate::charset::{Charset, model};
use crate::markup::expand_references;
use crate::mojibake::{Loss, Step};
use crate::rules::RuleId;
use crate::text::{SEPARATOR, VisibleText, strip_whitespace};

/// A lost character leaves at most one substitute for each of its bytes.
const MAX_SUBSTITUTES: usize = 4;

/// Deletions of one character, with none left, that indicate a codec which lacks just that one.
const MIN_DELETION_REPEATS: usize = 3;

/// Shorter words often have a neighbour in the dictionary that lacks one letter: Czech `až` and `a`.
const MIN_WORD_CHARS: usize = 3;

/// Characters around a word that tell the language model its language.
const CONTEXT_CHARACTERS: usize = 60;

/// Bytes of markup on each side of a removed fragment that must now stand together.
const MARKUP_BYTES: usize = 12;

/// Removed fragments that are looked up in the later markup, each at the cost of a search.
const MAX_LOOKUPS: usize = 64;

/// Characters that must be those of the earlier bytes read one byte late.
const SHIFTED_CHARACTERS: usize = 2;

/// The sizes of buffers are multiples of one of these. An edit falls across such a border in about one case of 200.
const BUFFER_UNITS: [usize; 2] = [512, 1000];

/// The question marks of other scripts, which say the same in ASCII.
const QUESTION_MARKS: [char; 3] = ['？', '؟', '\u{37e}'];

/// Reports each kind of loss. If `has_misdecoding`, U+FFFD is attributed to that.
pub(super) fn detect<'a>(pair: &PagePair<'a>, hunks: &[&Hunk], has_misdecoding: bool) -> Vec<Regression<'a>> {
    let mut losses = find_losses(pair.alignment, hunks);
    losses.retain(|(change, loss)| match loss {
        _ if pair.has_ignored_damage(&change.new) => false,
        // Removing text that was garbled already is a cleanup.
        Loss::Dropped => !pair.has_earlier_damage(&change.old),
        Loss::Replacement => !has_misdecoding,
        _ => true,
    });
    let descriptions = [
        (Loss::Replacement, "became U+FFFD"),
        (Loss::QuestionMark, "became ? or a like mark"),
        (Loss::Dropped, "were dropped"),
    ];
    let regressions = descriptions.into_iter().filter_map(|(loss, description)| {
        let changes: Vec<_> = losses.iter().filter(|it| it.1 == loss).map(|(change, _)| change.clone()).collect();
        (!changes.is_empty()).then(|| {
            let message = format!("characters that the earlier page had {description}");
            Regression::new(RuleId::CharactersLost, [Step::Lost { loss }].into(), message).with_changes(pair, changes)
        })
    });
    regressions.collect()
}

/// Returns every loss, in no particular order.
fn find_losses<'a>(alignment: &'a Alignment<'a>, hunks: &[&Hunk]) -> Vec<(RangePair, Loss)> {
    let remaining = &RemainingCharacters::new(alignment);
    let mut found = Vec::new();
    let (mut removed, mut misdecoded) = (Vec::new(), Vec::new());
    for hunk in hunks.iter().filter(|hunk| !alignment.old.get_substring(&hunk.pair.old).is_ascii()) {
        if hunk.pair.new.is_empty() {
            removed.push(&hunk.pair);
        } else if let Some(losses) = split_into_losses(alignment, &hunk.pair) {
            found.extend(losses);
        } else if is_invalid_utf8_dropped(alignment, &hunk.pair) {
            misdecoded.push((alignment.trim_common_affixes(&hunk.pair), Loss::Dropped));
        } else if let Some(loss) = find_byte_desync(alignment, hunk) {
            misdecoded.push(loss);
        } else if alignment.align_words(hunk).is_related {
            // The hunk was edited as well, so only the loss of letters from within a word says anything.
            let words = alignment.align_words(hunk).changed.iter().filter(|word| !word.new.is_empty());
            let in_words = words.filter_map(|word| split_into_losses(alignment, word)).flatten();
            found.extend(in_words.filter(|(pair, loss)| *loss != Loss::Dropped || is_in_word(alignment, pair)));
        }
    }
    let deletions = DeletedCharacters::new(alignment, remaining, &found);
    found.retain(|(pair, loss)| match loss {
        Loss::Dropped => deletions.is_codec_deletion(pair),
        _ => !may_be_added_question_mark(alignment, pair),
    });
    if !removed.is_empty() && alignment.new.text.is_ascii() {
        let emptied = removed.into_iter().take(MAX_LOOKUPS).filter(|pair| is_element_emptied(alignment, &pair.old));
        found.extend(emptied.map(|pair| (pair.clone(), Loss::Dropped)));
    }
    found.extend(misdecoded);
    found
}

/// Legacy bytes that are read as UTF-8, with errors ignored, leave odd letters behind: those that were valid by chance.
fn is_invalid_utf8_dropped(alignment: &Alignment, pair: &RangePair) -> bool {
    let Alignment { old, new, .. } = *alignment;
    old.decoding.charset != Charset::Utf8 && {
        let bytes = old.get_payload_bytes(&pair.old);
        let kept: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
        let displayed = strip_whitespace(new.get_substring(&pair.new));
        strip_whitespace(&expand_references(&kept, false)) == displayed && std::str::from_utf8(bytes).is_err()
    }
}

/// A decoder that loses one byte of a two-byte charset pairs each trail byte with the next lead byte from there on.
fn find_byte_desync(alignment: &Alignment, hunk: &Hunk) -> Option<(RangePair, Loss)> {
    let Alignment { old, new, .. } = *alignment;
    let charset = Some(old.decoding.charset).filter(|&it| it != Charset::Utf8 && !it.is_single_byte())?;
    let letters = |text: &str| -> String {
        text.chars().filter(|&it| !is_substitute_character(it)).take(SHIFTED_CHARACTERS).collect()
    };
    alignment.align_words(hunk).changed.iter().map(|word| alignment.trim_common_affixes(word)).find_map(|pair| {
        let [0x80..=0xff, rest @ ..] = old.get_payload_bytes(&pair.old) else { return None };
        let shifted = letters(&charset.decode(rest));
        let displayed = new.get_substring(&pair.new);
        let loss = match displayed.chars().next()? {
            '?' => Loss::QuestionMark,
            char::REPLACEMENT_CHARACTER => Loss::Replacement,
            _ => Loss::Dropped,
        };
        let is_conclusive = shifted.chars().count() > usize::from(loss == Loss::Dropped);
        (is_conclusive && shifted == letters(displayed)).then_some((pair, loss))
    })
}

/// The losses that turn the earlier side of `pair` into the later, if losses and white space alone can.
fn split_into_losses(alignment: &Alignment, pair: &RangePair) -> Option<Vec<(RangePair, Loss)>> {
    let (mut old, mut new) = (alignment.old.get_substring(&pair.old), alignment.new.get_substring(&pair.new));
    let mut losses = Vec::new();
    loop {
        let same: usize =
            old.chars().zip(new.chars()).take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum();
        (old, new) = (&old[same..], &new[same..]);
        let (next_old, next_new) = (old.trim_ascii_start(), new.trim_ascii_start());
        match (next_old.chars().next(), next_new.chars().next()) {
            (None, None) => return Some(losses),
            (first, other) if first == other => (old, new) = (next_old, next_new),
            (Some(first), _) if !first.is_ascii() => {
                old = next_old;
                new = if next_new.starts_with(is_substitute_character) && !is_dropped_before_space(old, new) {
                    next_new
                } else {
                    new
                };
                let (lost, substitutes, loss) = measure_next_loss(old, new)?;
                let start = (pair.old.end - old.len(), pair.new.end - new.len());
                losses.push((RangePair { old: start.0..start.0 + lost, new: start.1..start.1 + substitutes }, loss));
                (old, new) = (&old[lost..], &new[substitutes..]);
            }
            _ => return None,
        }
    }
}

/// Tells `été ?` that became `t ?` from `été` that became ` ?t?`.
fn is_dropped_before_space(old: &str, new: &str) -> bool {
    let space = |character: char| character.is_ascii_whitespace();
    new.starts_with(space) && old.trim_start_matches(|character: char| !character.is_ascii()).starts_with(space)
}

/// How many bytes at the start of `old` are lost, and how many at the start of `new` stand for them.
fn measure_next_loss(old: &str, new: &str) -> Option<(usize, usize, Loss)> {
    let substitutes = &new[..new.len() - new.trim_start_matches(is_substitute_character).len()];
    let next_kept = new[substitutes.len()..].trim_ascii_start().chars().next();
    let may_be_lost =
        |character: char| (!character.is_ascii() || is_substitute_character(character)) && Some(character) != next_kept;
    // A substitute stands for the first character even if the same character comes next.
    let rest = old.strip_prefix(|_| !substitutes.is_empty()).unwrap_or(old);
    let run = &old[..old.len() - rest.trim_start_matches(may_be_lost).len()];
    let old_substitute_count = run.chars().filter(|&character| is_substitute_character(character)).count();
    let (lost, new_substitute_count) =
        (run.chars().count() - old_substitute_count, substitutes.chars().count().checked_sub(old_substitute_count)?);
    let loss = match new_substitute_count {
        _ if run.is_empty() => return None,
        0 => Loss::Dropped,
        _ if substitutes.contains(char::REPLACEMENT_CHARACTER) => Loss::Replacement,
        _ if (lost..=lost * MAX_SUBSTITUTES).contains(&new_substitute_count) => Loss::QuestionMark,
        _ => return None,
    };
    Some((run.len(), substitutes.len(), loss))
}

fn may_be_added_question_mark(alignment: &Alignment, pair: &RangePair) -> bool {
    let Alignment { old, new, .. } = *alignment;
    let is_respaced = find_adjacent_chars(&old.text, &pair.old)[0] != find_adjacent_chars(&new.text, &pair.new)[0];
    let is_open = |end: char| QUESTION_MARKS.contains(&end) || (is_respaced && end == '…');
    new.get_substring(&pair.new) == "?" && old.get_substring(&pair.old).parse().is_ok_and(is_open)
}

/// The characters on each side of `range`.
fn find_adjacent_chars(text: &str, range: &Range<usize>) -> [char; 2] {
    [text[..range.start].chars().next_back(), text[range.end..].chars().next()].map(|it| it.unwrap_or(SEPARATOR))
}

fn is_in_word(alignment: &Alignment, pair: &RangePair) -> bool {
    alignment.old.get_substring(&pair.old).chars().all(char::is_alphabetic)
        && find_adjacent_chars(&alignment.new.text, &pair.new).into_iter().any(char::is_alphabetic)
}

/// Whether `range` is one character, and the end of a buffer may have fallen inside its bytes.
fn spans_buffer_boundary(text: &VisibleText, range: &Range<usize>) -> bool {
    text.get_substring(range).parse::<char>().is_ok_and(is_visible_character)
        && text.find_references(range).next().is_none()
        && {
            let bytes = text.find_payload_range(range);
            BUFFER_UNITS.iter().any(|&unit| (bytes.start + 1).next_multiple_of(unit) < bytes.end)
        }
}

/// Whether a fragment without ASCII was removed while the tags on both sides of it stayed.
fn is_element_emptied(alignment: &Alignment, range: &Range<usize>) -> bool {
    let Some(fragment) = alignment.old.find_fragment(range.start).filter(|fragment| fragment.range == *range) else {
        return false;
    };
    let (text, source) = (alignment.old.get_substring(range).trim_ascii(), alignment.old.source.as_bytes());
    if text.bytes().any(|byte| byte.is_ascii()) || !text.chars().any(is_visible_character) {
        return false;
    }
    let (prefix, suffix) = (&source[..fragment.source.start], &source[fragment.source.end..]);
    let joined =
        [&prefix[prefix.len().saturating_sub(MARKUP_BYTES)..], &suffix[..suffix.len().min(MARKUP_BYTES)]].concat();
    let count = |markup: &[u8]| memchr::memmem::find_iter(markup, &joined).count();
    count(alignment.new.source.as_bytes()) > count(source)
}

/// The characters that were deleted from a page.
struct DeletedCharacters<'r, 'a> {
    alignment: &'a Alignment<'a>,
    remaining: &'r RemainingCharacters<'a>,
    /// How often each was deleted alone. A deleted word says nothing of its letters.
    counts: HashMap<char, usize>,
    /// Whether most of those lay across the end of a buffer.
    is_split: bool,
}

impl<'r, 'a> DeletedCharacters<'r, 'a> {
    fn new(alignment: &'a Alignment<'a>, remaining: &'r RemainingCharacters<'a>, found: &[(RangePair, Loss)]) -> Self {
        let (mut counts, mut boundary_count) = (HashMap::new(), 0);
        for (pair, _) in found.iter().filter(|(_, loss)| *loss == Loss::Dropped) {
            if let Ok(character) = alignment.old.get_substring(&pair.old).parse() {
                *counts.entry(character).or_default() += 1;
                boundary_count += usize::from(spans_buffer_boundary(alignment.old, &pair.old));
            }
        }
        let is_split = boundary_count * 2 > counts.values().sum();
        Self { alignment, remaining, counts, is_split }
    }

    fn is_codec_deletion(&self, pair: &RangePair) -> bool {
        let (Alignment { old, new, .. }, left) = (self.alignment, self.remaining.get_kept_characters(pair));
        let (dropped, old_neighbours, new_neighbours) = (
            old.get_substring(&pair.old),
            find_adjacent_chars(&old.text, &pair.old),
            find_adjacent_chars(&new.text, &pair.new),
        );
        if !dropped.chars().any(is_visible_character) {
            let joins_words = new_neighbours.iter().all(|character| character.is_alphanumeric());
            return joins_words && dropped.contains(char::is_whitespace) && left.is_empty();
        }
        // Deleting a word deletes a space with it, and removing an element removes all of its text.
        let stands_alone = old_neighbours.iter().all(char::is_ascii_whitespace);
        let fragment = old.find_fragment(pair.old.start).map_or("", |fragment| old.get_substring(&fragment.range));
        if (stands_alone && new_neighbours != old_neighbours) || fragment.trim_ascii().len() == dropped.len() {
            return false;
        }
        let is_eliminated = |character: char| {
            let repeats = self.counts.get(&character).copied().unwrap_or_default();
            !left.has_same_block_character(character) || (repeats >= MIN_DELETION_REPEATS && !left.contains(character))
        };
        let is_conclusive = dropped.chars().filter(|&character| is_visible_character(character)).all(is_eliminated)
            || (self.is_split && spans_buffer_boundary(old, &pair.old))
            || self.is_suspicious_letter_deletion(pair, old_neighbours);
        is_conclusive && !is_part_of_repair(self.alignment, pair)
    }

    /// Returns true if `pair.old` is one letter whose deletion from a word is unlikely to be a spelling correction.
    fn is_suspicious_letter_deletion(&self, pair: &RangePair, neighbours: [char; 2]) -> bool {
        let Alignment { old, new, .. } = *self.alignment;
        let Ok(letter) = old.get_substring(&pair.old).parse::<char>() else { return false };
        let word = new.get_substring(&new.expand_range(&pair.new, MIN_WORD_CHARS, char::is_alphabetic));
        if !letter.is_alphabetic() || neighbours.contains(&letter) || word.chars().count() < MIN_WORD_CHARS {
            return false;
        }
        let cost = |text: &VisibleText, range| {
            model::cost(text.get_substring(&text.expand_range(range, CONTEXT_CHARACTERS, |_| true)))
        };
        let is_less_plausible = || cost(new, &pair.new) > cost(old, &pair.old);
        let around = |text: &VisibleText<'_>, range: &Range<usize>| {
            let word = text.expand_range(range, CONTEXT_CHARACTERS, |character| !character.is_whitespace());
            [word.start..range.start, range.end..word.end].map(|side| text.get_substring(&side).to_owned())
        };
        // The last letter is often an ending, which grammar adds and takes away: Turkish `programı` and `program`.
        let is_inner = neighbours[1].is_alphabetic();
        match is_latin_letter(letter) {
            true => is_inner || !self.remaining.get_kept_characters(pair).contains(letter) || is_less_plausible(),
            // Here any corrected spelling changes a letter outside ASCII, and the shorter word should read better.
            false => {
                is_inner
                    && neighbours[0].is_alphabetic()
                    && around(old, &pair.old) == around(new, &pair.new)
                    && is_less_plausible()
            }
        }
    }
}
