//! Words that a chain of wrong steps turned into other characters.
//!
//! Among forty charsets some pair explains almost any change of one letter, and it explains a repair just as well as
//! damage. So a chain is evidence only if chance cannot produce it, or if the text is also less plausible for it.

use std::ops::Range;

use super::PagePair;
use super::implausible_text::compare_costs;
use super::regression::Regression;
use crate::analysis::{Alignment, Hunk, RangePair};
use crate::charset::Charset;
use crate::charset::model::BIT;
use crate::markup::{expand_references, parse_reference};
use crate::mojibake::{self, Chain, Escape, Loss, Step};
use crate::page::Kind;
use crate::rules::{RuleId, Severity};
use crate::text::VisibleText;

pub(super) const MESSAGE: &str = "text that was clean is now garbled";

/// The cost increase that confirms a chain. One accent changed by an editor costs up to about 10 bits.
const MIN_COST_INCREASE: i32 = 14 * BIT;

/// The number of words that must have one chain in common.
const MAX_COMPARED_WORDS: usize = 32;

/// Characters beside a changed one that may belong to the same misdecoded character, as in `â€™`.
const MAX_SEQUENCE_REST: usize = 2;

/// Failed chain searches after which a page is left to the detectors that need no chain.
const MAX_MISSES: usize = 256;

/// VisibleText without spaces comes in long "words", of which this much is enough to tell the chain.
const MAX_CHARACTERS: usize = 400;

/// An escape holds one of these.
const ESCAPE_CHARACTERS: [char; 4] = ['%', '\\', '=', ';'];

/// Words with the chain that explains each.
#[derive(Default)]
struct GarbledWords {
    /// Those that need no other evidence.
    certain: Vec<(RangePair, Chain)>,
    /// Those that an edit or a repair could explain too.
    possible: Vec<(RangePair, Chain)>,
}

pub(super) fn detect<'a>(pair: &PagePair<'a>, hunks: &[&Hunk]) -> Option<Regression<'a>> {
    let alignment = pair.alignment;
    let GarbledWords { mut certain, mut possible } = find_garbled_words(alignment, hunks);
    for words in [&mut certain, &mut possible] {
        words.retain(|(word, _)| !pair.has_ignored_damage(&word.new) && !pair.has_earlier_damage(&word.old));
    }
    let (chain, words) = match certain.first() {
        Some((_, chain)) => (chain.clone(), certain),
        None => (confirm_common_chain(alignment, &possible[..possible.len().min(MAX_COMPARED_WORDS)])?, possible),
    };
    let changes: Vec<_> = words.iter().map(|(word, _)| alignment.trim_common_affixes(word)).collect();
    let is_escaped = chain.0 == [Step::Escaped { escape: Escape::Reference }];
    let mut regression = Regression::new(RuleId::TextGarbled, chain, MESSAGE);
    if is_escaped && changes.iter().all(|change| is_unterminated_reference(alignment.old, &change.old)) {
        regression.violation.severity = Severity::Warning;
        regression.violation.message =
            "a reference that lacked its semicolon now shows as text; parsers disagree on those".into();
    }
    Some(regression.with_changes(pair, changes))
}

/// Browsers read `Ger&aumlten` as `Geräten`, but jsoup and others do not: the fault is the page's, not the filter's.
fn is_unterminated_reference(visible: &VisibleText, range: &Range<usize>) -> bool {
    let mut references = visible.find_references(range);
    let (Some(reference), None) = (references.next(), references.next()) else { return false };
    let (through, rest) = visible.source.split_at(reference.source.end);
    !through.ends_with(';') && rest.starts_with(|next: char| next.is_ascii_alphanumeric())
}

fn find_garbled_words(alignment: &Alignment, hunks: &[&Hunk]) -> GarbledWords {
    let Alignment { old, new, .. } = *alignment;
    let (mut garbled, mut miss_count) = (GarbledWords::default(), 0);
    for hunk in hunks.iter().filter(|hunk| may_be_garbled_change(alignment, &hunk.pair)) {
        if let Some(step) = find_trail_byte_step(alignment, &hunk.pair) {
            garbled.certain.push((hunk.pair.clone(), [step].into()));
            continue;
        }
        let words = alignment.align_words(hunk);
        let is_one_to_one =
            |word: &RangePair| is_one_word(old.get_substring(&word.old)) && is_one_word(new.get_substring(&word.new));
        if !words.is_related && !words.changed.iter().all(is_one_to_one) {
            continue;
        }
        for word in words.changed.iter().filter(|word| may_be_garbled_change(alignment, word)) {
            let (old_word, new_word) = (old.get_substring(&word.old), new.get_substring(&word.new));
            match infer_word_chain(alignment, word) {
                Some(chain) if is_unambiguous_chain(&chain, new_word) => garbled.certain.push((word.clone(), chain)),
                Some(chain) if !is_repaired_text(old_word, new_word) => garbled.possible.push((word.clone(), chain)),
                _ if miss_count == MAX_MISSES => return garbled,
                _ => miss_count += 1,
            }
        }
    }
    garbled
}

/// Returns the chain behind `range` of the later text. A hunk distinguishes similar charsets better than a word does.
pub(super) fn infer_chain_at(alignment: &Alignment, range: &Range<usize>) -> Option<Chain> {
    let Alignment { old, new, .. } = *alignment;
    let pairs = [&alignment.find_hunk(range.start)?.pair, alignment.find_changed_words(range).first()?];
    pairs.into_iter().filter(|pair| old.get_substring(&pair.old).chars().nth(MAX_CHARACTERS).is_none()).find_map(
        |pair| {
            let (original, read) = (old.get_substring(&pair.old), new.decoding.charset);
            // A last misreading of UTF-8 may destroy text, but the bytes still show what it began with.
            let chain = match std::str::from_utf8(new.get_payload_bytes(&pair.new)) {
                Ok(stored) if read != Charset::Utf8 && !stored.is_ascii() => {
                    let stored = expand_references(stored, false);
                    let mut chain =
                        if stored == original { Chain::default() } else { mojibake::infer_chain(original, &stored)? };
                    chain.0.push(Step::Misread { written: Charset::Utf8, read });
                    chain
                }
                _ => mojibake::infer_chain(original, new.get_substring(&pair.new))?,
            };
            chain.0.iter().any(|step| !matches!(step, Step::Lost { .. })).then_some(chain)
        },
    )
}

/// Returns true if `change` is part of a repair, as dropping the `Â` of `Â£` is.
pub(super) fn is_part_of_repair(alignment: &Alignment, change: &RangePair) -> bool {
    let is_non_ascii = |character: char| !character.is_ascii();
    let old = alignment.old.expand_range(&change.old, MAX_SEQUENCE_REST, is_non_ascii);
    let new = alignment.new.expand_range(&change.new, MAX_SEQUENCE_REST, is_non_ascii);
    !new.is_empty() && is_repaired_text(alignment.old.get_substring(&old), alignment.new.get_substring(&new))
}

/// Returns true if `old` is `new` misdecoded from UTF-8, or escaped.
fn is_repaired_text(old: &str, new: &str) -> bool {
    old.len() > new.len()
        && old.len() <= MAX_CHARACTERS
        && mojibake::infer_chain(new, old).is_some_and(|chain| is_unambiguous_chain(&chain, old))
}

/// Returns the chain behind `words`, if the text is less plausible for it.
fn confirm_common_chain(alignment: &Alignment, words: &[(RangePair, Chain)]) -> Option<Chain> {
    let (_, first_chain) = words.first()?;
    let old_words: String = words.iter().flat_map(|(word, _)| [alignment.old.get_substring(&word.old), " "]).collect();
    let new_words: String = words.iter().flat_map(|(word, _)| [alignment.new.get_substring(&word.new), " "]).collect();
    let common_chain = mojibake::infer_chain(&old_words, &new_words);
    // The same bytes in another charset are no edit. Many words with no chain in common are nothing else.
    let margin = match common_chain {
        _ if is_charset_reinterpretation(alignment, words) => 0,
        Some(_) => MIN_COST_INCREASE,
        None => MIN_COST_INCREASE * words.len() as i32,
    };
    let costs = compare_costs(alignment, words.iter().map(|(word, _)| word));
    (costs.new - costs.old > margin).then(|| common_chain.unwrap_or_else(|| first_chain.clone()))
}

/// The second byte of many characters in Shift_JIS, GBK and Big5 is that of `\`, which quoting doubles or strips.
fn find_trail_byte_step(alignment: &Alignment, pair: &RangePair) -> Option<Step> {
    let Alignment { old, new, .. } = *alignment;
    let is_at_risk =
        matches!(old.decoding.charset, Charset::ShiftJis | Charset::Gbk | Charset::Gb18030 | Charset::Big5);
    if !is_at_risk || old.decoding != new.decoding || old.get_substring(&pair.old).contains('\\') {
        return None;
    }
    let (old_bytes, new_bytes) = (old.get_payload_bytes(&pair.old), new.get_payload_bytes(&pair.new));
    let is_other = |byte: &&u8| **byte != b'\\';
    let step = if new_bytes.len() < old_bytes.len() {
        Step::Lost { loss: Loss::Dropped }
    } else {
        Step::Escaped { escape: Escape::Backslash }
    };
    (old_bytes.contains(&b'\\') && old_bytes.iter().filter(is_other).eq(new_bytes.iter().filter(is_other)))
        .then_some(step)
}

/// Whether the later text is what the earlier bytes say in one other charset, at all of `changes`.
fn is_charset_reinterpretation(alignment: &Alignment, changes: &[(RangePair, Chain)]) -> bool {
    let Alignment { old, new, .. } = *alignment;
    Charset::ALL.iter().any(|charset| {
        changes.iter().all(|(pair, _)| {
            expand_references(&charset.decode(old.get_payload_bytes(&pair.old)), false) == new.get_substring(&pair.new)
        })
    })
}

fn may_be_garbled_change(alignment: &Alignment, pair: &RangePair) -> bool {
    let (old, new) = (alignment.old.get_substring(&pair.old), alignment.new.get_substring(&pair.new));
    !old.is_empty() && (new.contains('&') || (!old.is_ascii() && (!new.is_ascii() || new.contains(ESCAPE_CHARACTERS))))
}

fn is_one_word(text: &str) -> bool {
    !text.is_empty() && !text.bytes().any(|byte| byte.is_ascii_whitespace())
}

fn infer_word_chain(alignment: &Alignment, word: &RangePair) -> Option<Chain> {
    let is_long = |pair: &RangePair| alignment.old.get_substring(&pair.old).chars().nth(MAX_CHARACTERS).is_some();
    let narrow = alignment.trim_common_affixes(word);
    // One character of a word may be misread from UTF-8 by itself, which gives a character for each of its bytes.
    let is_one_misdecoded = alignment.old.get_substring(&narrow.old).parse::<char>().is_ok_and(|character| {
        !character.is_ascii() && character.len_utf8() == alignment.new.get_substring(&narrow.new).chars().count()
    });
    let is_url = alignment.old.get_substring(&word.old).contains('/');
    let (original, displayed) = (&alignment.old.text[narrow.old.start..], &alignment.new.text[narrow.new.start..]);
    let word = if is_one_misdecoded || is_long(word) { &narrow } else { word };
    let (old, new) = (alignment.old.get_substring(&word.old), alignment.new.get_substring(&word.new));
    let is_intentional = |step: &Step| match step {
        // Feeds carry HTML as escaped text, and a URL may be shown in either form.
        Step::Escaped { escape: Escape::Reference } => alignment.new.kind == Kind::Xml,
        Step::Escaped { escape: Escape::Percent } => is_url,
        _ => false,
    };
    let is_wrong =
        |step: &Step| matches!(step, Step::Misread { .. } | Step::Escaped { .. } | Step::SplitIntoSurrogates);
    let escaped = original.chars().next().and_then(|first| identify_escape(first, displayed));
    let chain = escaped.map(|escape| [Step::Escaped { escape }].into()).or_else(|| mojibake::infer_chain(old, new));
    // Only part of the word may be misdecoded.
    let chain = chain.or_else(|| {
        let (old, new) = (alignment.old.get_substring(&narrow.old), alignment.new.get_substring(&narrow.new));
        let may_be_utf8 = *word != narrow && old.len() == new.chars().count() && !old.is_ascii();
        may_be_utf8.then(|| mojibake::infer_chain(old, new))?.filter(|chain| is_unambiguous_chain(chain, new))
    });
    chain.filter(|chain| chain.0.iter().any(is_wrong) && !chain.0.iter().any(is_intentional))
}

/// The notation in which the start of `displayed` spells out `character`, by its number, its first UTF-8 byte or its name.
fn identify_escape(character: char, displayed: &str) -> Option<Escape> {
    let (number, lead_byte) = (u32::from(character), character.encode_utf8(&mut [0; 4]).as_bytes()[0]);
    let spells = |digits: &str| {
        let digits = digits.trim_start_matches(['x', 'u', 'U', '{', '0']).as_bytes();
        let is_start = |hex: &String| digits.get(..hex.len()).is_some_and(|it| it.eq_ignore_ascii_case(hex.as_bytes()));
        [format!("{number:x}"), format!("{lead_byte:x}")].iter().any(is_start)
    };
    match displayed.split_at_checked(1)? {
        _ if character.is_ascii() => None,
        ("\\", digits) => spells(digits).then_some(Escape::Backslash),
        ("%" | "=", digits) => spells(digits).then_some(Escape::Percent),
        // A reference that has lost its ampersand.
        _ => {
            let name = displayed.split_inclusive(|it: char| !it.is_ascii_alphanumeric() && it != '#').next()?;
            let reference = parse_reference(format!("&{name}").as_bytes(), false)?;
            (name.ends_with(';') && reference.first == character).then_some(Escape::Reference)
        }
    }
}

/// UTF-8 and escapes have so much structure that no edit imitates them, and nobody types U+FFFD.
fn is_unambiguous_chain(chain: &Chain, displayed: &str) -> bool {
    let has_structure = |step: &Step| {
        matches!(step, Step::Misread { written: Charset::Utf8, .. } | Step::Escaped { .. } | Step::SplitIntoSurrogates)
    };
    displayed.contains(char::REPLACEMENT_CHARACTER)
        || (chain.is_reversible() && chain.0.first().is_some_and(has_structure))
}
