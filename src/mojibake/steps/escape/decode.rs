//! Finds the escapes in one run of text, and verifies the text that they stand for.

use std::ops::Range;

use super::evidence::{MIN_ESCAPE_SCORE, WordClass, classify_word, is_url, may_be_url_or_code};
use super::form::{EscapeForm, EscapeToken, EscapeValue, FORMS};
use super::remainder::{has_remainder, is_ordinary_word_ending};
use super::tokenize::{add_plus_tokens, add_string_literal_tokens, tokenize};
use super::word::{EscapedWord, split_sequences, split_words, unescape_bytes};
use super::{Escape, RunContext, encoded_word, legacy, reverse_misdecoding};
use crate::charset::{Charset, model};
use crate::mojibake::steps::{ChainInversion, StepFamily, is_well_formed_text};
use crate::mojibake::{Chain, Step};

/// Maximum number of layers of one notation that a chain names. More are decoded all the same.
const MAX_NAMED_LAYERS: usize = 3;

/// Maximum ratio of technical words with escapes to words that are evidence of damage.
const MAX_CODE_WORDS_PER_PROSE_WORD: usize = 2;

/// Maximum number of bytes of a run that the language model scores.
const MAX_SCORED_BYTES: usize = 2048;

/// The escapes of one notation in one run.
#[derive(Clone, Debug)]
pub(crate) struct EscapeMatch {
    pub escape: Escape,
    /// Either all of its occurrences have an original text or none has.
    pub inversion: ChainInversion,
    /// Whether some words have escapes that are technical, accidental or examples.
    pub has_excused_words: bool,
}

impl EscapeMatch {
    fn overlaps_match(&self, other: &Self) -> bool {
        self.inversion.occurrences.iter().any(|(range, _)| {
            let index = other.inversion.occurrences.partition_point(|(other, _)| other.end <= range.start);
            other.inversion.occurrences.get(index).is_some_and(|(other, _)| other.start < range.end)
        })
    }

    /// Replaces the occurrences by one that covers them all. `original` is the original text of all of `run`.
    fn merge_occurrences(&mut self, run: &str, original: &str) {
        let (first, last) =
            (&self.inversion.occurrences[0].0, &self.inversion.occurrences[self.inversion.occurrences.len() - 1].0);
        let common_length = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs.take_while(|(left, right)| left == right).map(|(left, _)| left.len_utf8()).sum()
        };
        let start = common_length(&mut run[..first.start].chars().zip(original.chars()));
        let suffix_length = common_length(&mut run[last.end..].chars().rev().zip(original[start..].chars().rev()));
        let original = original[start..original.len() - suffix_length].into();
        self.inversion.occurrences = vec![(start..run.len() - suffix_length, Some(original))];
    }
}

/// Returns the escapes in `run`, one match for each notation, whatever their score. No two matches overlap.
pub(crate) fn find_escapes(run: &str, context: &RunContext) -> Vec<EscapeMatch> {
    let mut matches = find_outer_escapes(run, context);
    let is_only_match = matches.len() == 1;
    for found in &mut matches {
        if !StepFamily::Escape.is_enabled() {
            found.inversion = std::mem::take(&mut found.inversion).clear_chain_if_disabled(StepFamily::Escape);
        } else if !verify_original_text(run, found, context, is_only_match) {
            found.inversion.discard_original_texts();
        }
    }
    matches
}

fn find_outer_escapes(run: &str, context: &RunContext) -> Vec<EscapeMatch> {
    let notations = FORMS.chunk_by(|left, right| left.escape == right.escape || right.escape.is_character_reference());
    let mut is_present = [false; 256];
    run.bytes().for_each(|byte| is_present[usize::from(byte)] = true);
    let notations =
        notations.filter(|forms| forms.iter().any(|form| is_present[usize::from(form.get_required_byte())]));
    let mut candidates: Vec<_> = notations.filter_map(|forms| match_escape_forms(run, forms, context, true)).collect();
    if candidates
        .iter()
        .enumerate()
        .any(|(index, left)| candidates[..index].iter().any(|right| left.overlaps_match(right)))
    {
        // `\u8217?` is RTF or JSON, and `\303\251 ` is octal or CSS: the more plausible result wins.
        candidates.sort_by_cached_key(|candidate| {
            let decoded = candidate.inversion.restore_run(run);
            let text = decoded.as_deref().unwrap_or(run);
            (
                candidate.inversion.scored_words.is_empty(),
                model::cost(&text[..text.floor_char_boundary(MAX_SCORED_BYTES)]),
            )
        });
    }
    let mut matches = Vec::from_iter(is_present[usize::from(b'=')].then(|| match_encoded_words(run)).flatten());
    for candidate in candidates {
        if !matches.iter().any(|found| found.overlaps_match(&candidate)) {
            matches.push(candidate);
        }
    }
    matches
}

fn match_encoded_words(run: &str) -> Option<EscapeMatch> {
    let occurrences = encoded_word::decode_words(run);
    let escape = Escape::EncodedWord;
    let scored_words: Vec<_> = occurrences.iter().map(|(range, _)| (range.clone(), MIN_ESCAPE_SCORE)).collect();
    let chain = [Step::Escaped { escape }].into();
    (!occurrences.is_empty()).then_some(EscapeMatch {
        escape,
        inversion: ChainInversion { chain, occurrences, scored_words },
        has_excused_words: false,
    })
}

/// Returns the escapes in `run` that have one of `forms`, or `None` if they are in URLs or examples.
///
/// Without `allows_legacy`, also returns `None` if they are not Unicode.
pub(super) fn match_escape_forms(
    run: &str,
    forms: &[EscapeForm],
    context: &RunContext,
    allows_legacy: bool,
) -> Option<EscapeMatch> {
    let mut tokens = tokenize(run, forms);
    let mut escape = tokens.first()?.escape;
    let is_utf8 = legacy::is_mostly_utf8(&tokens) || legacy::convert_short_code_points(&mut tokens);
    if !is_utf8 && !allows_legacy {
        return None;
    }
    let words = split_words(run, &tokens);
    let (charset, is_certain) =
        if is_utf8 { (Charset::Utf8, true) } else { select_legacy_charset(run, &words, forms, context)? };
    let classes: Vec<_> = words.iter().map(|word| classify_word(word, charset, context)).collect();
    let is_prose = |class: &WordClass| matches!(class, WordClass::Prose { .. });
    let prose_count = classes.iter().filter(|class| is_prose(class)).count();
    let example_count = classes.iter().filter(|&&class| class == WordClass::Example).count();
    if example_count > prose_count || words.iter().all(is_url) {
        return None;
    }
    let mut scored_words: Vec<_> = (words.iter().zip(&classes))
        .filter_map(|(word, class)| match *class {
            WordClass::Prose { score } if score > 0 => Some((word.range.clone(), score)),
            _ => None,
        })
        .collect();

    // Among many escapes in code, the few that look like prose are code too.
    let is_code = |(word, class): &(&EscapedWord, &WordClass)| {
        matches!(class, WordClass::Technical | WordClass::Example) && !is_url(word)
    };
    if words.iter().zip(&classes).filter(is_code).count() > scored_words.len().max(1) * MAX_CODE_WORDS_PER_PROSE_WORD {
        scored_words.clear();
    }

    // A URL has percent escapes of its own. In every other notation, the step escaped the whole run.
    let is_kept = |word: &&EscapedWord| !(escape == Escape::Percent && is_url(word) || is_ordinary_word_ending(word));
    let has_file_names =
        escape == Escape::Percent && words.iter().any(|word| may_be_url_or_code(word) && !is_url(word));
    let mut kept: Vec<_> = words.iter().filter(is_kept).flat_map(|word| word.tokens).cloned().collect();
    if kept.is_empty() {
        return None;
    }
    let is_complete = is_certain && prose_count > 0 && !has_file_names && !has_remainder(run, &kept, &words);
    match escape {
        Escape::Backslash | Escape::Octal => add_string_literal_tokens(run, &mut kept),
        Escape::Percent if forms[0].prefix == "%" => add_plus_tokens(run, &mut kept),
        _ if kept.iter().any(|token| token.escape == Escape::Reference) => escape = Escape::Reference,
        _ => {}
    }

    let layer_count = kept.iter().map(|token| token.layer_count).max().unwrap_or(1).min(MAX_NAMED_LAYERS);
    let encoding = (!is_utf8 && is_certain).then_some(Step::Encoded { charset });
    let chain = Chain(encoding.into_iter().chain(std::iter::repeat_n(Step::Escaped { escape }, layer_count)).collect());
    let occurrences = decode_occurrences(run, &kept, charset);
    let mut found = EscapeMatch {
        escape,
        inversion: ChainInversion { chain, occurrences, scored_words },
        has_excused_words: prose_count < words.len(),
    };
    if !is_complete {
        found.inversion.discard_original_texts();
    }
    Some(found)
}

/// Returns `None` if no word can be prose, which saves the language model's work on URLs.
fn select_legacy_charset(
    run: &str,
    words: &[EscapedWord],
    forms: &[EscapeForm],
    context: &RunContext,
) -> Option<(Charset, bool)> {
    words.iter().find(|word| !may_be_url_or_code(word))?;
    let (before, after) = context.get_surrounding_text();
    let text = [before, run, after].join(" ");
    let (ascii_words, other_words): (Vec<_>, Vec<_>) = text.split_ascii_whitespace().partition(|word| word.is_ascii());
    // The words with escapes come first, since the model scores only a prefix.
    let (escaped, plain): (Vec<_>, Vec<_>) =
        ascii_words.into_iter().partition(|word| word.contains(forms[0].prefix.split_at(1).0));
    let sample = [escaped.join(" "), plain.join(" ")].join(" ");
    let bytes = unescape_bytes(&sample, 0..sample.len(), &tokenize(&sample, forms));
    Some(legacy::select_charset(&bytes, &other_words.join(" ")))
}

fn decode_occurrences(run: &str, tokens: &[EscapeToken], charset: Charset) -> Vec<(Range<usize>, Option<String>)> {
    if charset == Charset::Utf8 || charset.is_single_byte() {
        let decode = |(range, tokens): (Range<usize>, &[EscapeToken])| {
            // RTF mixes bytes of a legacy charset with code points.
            let parts = tokens.chunk_by(|left, right| {
                matches!(left.value, EscapeValue::Char(_)) == matches!(right.value, EscapeValue::Char(_))
            });
            let parts = parts.map(|part| {
                let bytes = unescape_bytes(run, part[0].range.start..part[part.len() - 1].range.end, part);
                let is_text = charset == Charset::Utf8 || matches!(part[0].value, EscapeValue::Char(_));
                if is_text { String::from_utf8(bytes).ok() } else { decode_bytes_strictly(&bytes, charset) }
            });
            (range, parts.collect())
        };
        return split_sequences(tokens).map(decode).collect();
    }
    // The trail byte of a character may be an unescaped letter.
    let decode = |word: EscapedWord| {
        let bytes = unescape_bytes(run, word.range.clone(), word.tokens);
        (word.range.clone(), decode_bytes_strictly(&bytes, charset).filter(|_| word.as_str().is_ascii()))
    };
    split_words(run, tokens).into_iter().map(decode).collect()
}

fn decode_bytes_strictly(bytes: &[u8], charset: Charset) -> Option<String> {
    Some(charset.decode(bytes).into_owned()).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
}

/// Undoes what the escapes of `found` hide, and returns true if the result is plausible.
///
/// Without `can_merge`, the run has other matches, which an occurrence of `found` must not grow over.
fn verify_original_text(run: &str, found: &mut EscapeMatch, context: &RunContext, can_merge: bool) -> bool {
    let Some(decoded) = found.inversion.restore_run(run) else { return false };
    let (mut original, mut inner_steps) = (decoded.clone(), Vec::new());
    if can_merge
        && found
            .inversion
            .occurrences
            .iter()
            .any(|(_, text)| text.as_ref().is_some_and(|text| text.contains(|it: char| it.is_ascii_punctuation())))
    {
        for inner in find_outer_escapes(&decoded, context)
            .into_iter()
            .filter(|inner| inner.inversion.compute_score(&decoded) >= MIN_ESCAPE_SCORE)
            .take(1)
        {
            let Some(text) = inner.inversion.restore_run(&decoded) else { return false };
            (original, inner_steps) = (text, inner.inversion.chain.0);
        }
    }
    let has_non_ascii_sequence = |text: &str| text.chars().filter(|character| !character.is_ascii()).nth(1).is_some();
    // A misreading outside the escapes is a finding of its own.
    let is_escaped = |(_, text): &(Range<usize>, Option<String>)| text.as_ref().is_some_and(|text| !text.is_ascii());
    if has_non_ascii_sequence(&original)
        && (run.is_ascii()
            || found
                .inversion
                .occurrences
                .iter()
                .filter(|it| is_escaped(it))
                .any(|(_, text)| text.as_deref().is_some_and(has_non_ascii_sequence)))
    {
        let (repaired, chain) = reverse_misdecoding(original);
        (original, inner_steps) = (repaired, [chain.0, inner_steps].concat());
    }
    if original != decoded {
        found.inversion.chain.0.splice(0..0, inner_steps);
        found.merge_occurrences(run, &original);
        if !can_merge || !found.inversion.chain.is_reversible() {
            return false;
        }
    }
    // Each original text is checked with the letter on each side of it.
    let is_valid = found.inversion.occurrences.iter().all(|(range, text)| {
        let neighbour = |character: Option<char>| character.filter(|&it| model::is_letter(it));
        let characters = neighbour(run[..range.start].chars().next_back())
            .into_iter()
            .chain(text.iter().flat_map(|text| text.chars()));
        let after = neighbour(run[range.end..].chars().next());
        is_well_formed_text(&characters.chain(after).collect::<String>())
    });
    let has_new_letters = found
        .inversion
        .occurrences
        .iter()
        .flat_map(|(_, text)| text)
        .any(|text| text.contains(|it: char| !it.is_ascii() && model::is_letter(it)));
    is_valid && (!has_new_letters || model::is_plausible(&original[..original.floor_char_boundary(MAX_SCORED_BYTES)]))
}
