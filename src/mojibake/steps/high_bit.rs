//! A 7-bit channel clears the high bit of each byte: UTF-8 `é` becomes `C)`, and KOI8-R `Мир` becomes `mIR`.

use std::ops::Range;

use super::inversion::{ChainInversion, expand_range_over_letters};
use super::{Step, StepFamily, is_well_formed_text};
use crate::charset::Charset;
use crate::charset::model::{self, BIT};

/// The score at which a page counts as stripped: two words with control characters, or three without.
pub(crate) const MIN_HIGH_BIT_SCORE: u32 = 6;

/// The cost by which a word must be more plausible as Russian than as it stands.
const MIN_KOI8_GAIN: i32 = 6 * BIT;

/// Signs that follow a capital in ordinary text, as in `C-sharp`.
const WORD_SEPARATORS: &[u8] = b" .,'/-";

pub(super) fn strip_high_bits(input: &[u8]) -> Vec<u8> {
    input.iter().map(|byte| byte & 0x7f).collect()
}

/// ASCII bytes that are a UTF-8 character once their high bits are set.
struct HighBitCandidate {
    range: Range<usize>,
    character: char,
    has_control: bool,
}

fn parse_candidate(bytes: &[u8], start: usize) -> Option<HighBitCandidate> {
    let length = match bytes[start] {
        0x42..=0x5f => 2,
        0x60..=0x6f => 3,
        0x70..=0x74 => 4,
        _ => return None,
    };
    let stripped = bytes.get(start..start + length).filter(|stripped| stripped[1..].iter().all(|&byte| byte < 0x40))?;
    let mut restored = [0; 4];
    restored.iter_mut().zip(stripped).for_each(|(restored, byte)| *restored = byte | 0x80);
    let character = str::from_utf8(&restored[..length]).ok()?.chars().next().filter(|it| !it.is_control())?;
    let has_control = stripped.iter().any(|byte| byte.is_ascii_control() && !b"\t\n\r".contains(byte));
    Some(HighBitCandidate { range: start..start + length, character, has_control })
}

/// Finds the UTF-8 characters in `run` that lost their high bits.
///
/// The original text is given only if no other capital with a sign after it could be such a character. A run
/// that has only such capitals gives an inversion without occurrences.
pub(crate) fn restore_utf8_high_bits(run: &str) -> Option<ChainInversion> {
    let bytes = Some(run.as_bytes()).filter(|bytes| bytes.is_ascii())?;
    // Continuation bytes are below 0x40 and lead bytes are not, so candidates never overlap.
    let candidates: Vec<_> = (0..bytes.len()).filter_map(|start| parse_candidate(bytes, start)).collect();
    let is_lowercase_at =
        |offset: Option<usize>| offset.and_then(|it| bytes.get(it)).is_some_and(u8::is_ascii_lowercase);
    let mut inversion = ChainInversion { chain: [Step::HighBitStripped].into(), ..ChainInversion::default() };
    let (mut is_lead_used, mut undecided) = ([false; 128], Vec::new());
    for sequence in candidates.chunk_by(|left, right| left.range.end == right.range.start) {
        let range = sequence[0].range.start..sequence[sequence.len() - 1].range.end;
        let (follows_letter, precedes_letter) =
            (is_lowercase_at(range.start.checked_sub(1)), is_lowercase_at(Some(range.end)));
        // Latin letters and signs have the lead bytes C2 to C5. Other scripts come in sequences.
        let is_latin = |candidate: &HighBitCandidate| candidate.character < 'ƀ';
        let has_same_script = |candidate: &HighBitCandidate| {
            let is_peer = |other: &HighBitCandidate| {
                other.has_control && bytes[other.range.start].abs_diff(bytes[candidate.range.start]) <= 1
            };
            candidate.character > '\u{36f}'
                && sequence.iter().take(64).any(is_peer)
                && !('\u{2000}'..'\u{3000}').contains(&candidate.character)
        };
        let is_long =
            sequence.len() >= 3 && sequence.iter().all(|it| model::is_letter(it.character) && it.character > '\u{36f}');
        let mut score = 0;
        for candidate in sequence {
            let is_inside_word = follows_letter && precedes_letter && model::is_letter(candidate.character);
            if candidate.has_control || is_long || has_same_script(candidate) || is_latin(candidate) && follows_letter {
                is_lead_used[usize::from(bytes[candidate.range.start])] = true;
                inversion.occurrences.push((candidate.range.clone(), Some(candidate.character.into())));
                let is_common = matches!(candidate.character, '\u{2010}'..='\u{2026}') || is_latin(candidate);
                score = score.max(match candidate.has_control {
                    true if candidate.range.len() > 2 && is_common || sequence.len() >= 3 => 3,
                    true if is_common && (follows_letter || precedes_letter) => 2,
                    false if is_inside_word && !WORD_SEPARATORS.contains(&bytes[candidate.range.start + 1]) => 2,
                    _ => 0,
                });
            } else {
                undecided.push(candidate);
            }
        }
        let word = expand_range_over_letters(run, range.clone());
        let characters = sequence.iter().map(|candidate| candidate.character);
        let restored: String =
            run[word.start..range.start].chars().chain(characters).chain(run[range.end..word.end].chars()).collect();
        let is_identifier = run[word.start..range.start]
            .bytes()
            .skip(1)
            .chain(run[range.end..word.end].bytes())
            .filter(u8::is_ascii_uppercase)
            .count()
            > 1;
        if score > 0 && !is_identifier && is_well_formed_text(&restored) && model::is_plausible(&restored) {
            inversion.scored_words.push((word, score));
        }
    }
    // `C ` may be `à` or the letter C. A lead byte at the end may have lost a `<` to the markup.
    let is_possible_lead =
        |lead: u8| matches!(lead, b'B' | b'C') || lead.is_ascii_uppercase() && is_lead_used[usize::from(lead)];
    let mut is_certain = !bytes.last().is_some_and(|&last| is_possible_lead(last));
    let is_vietnamese = |candidate: &HighBitCandidate| {
        matches!(candidate.character, 'Ạ'..='ỹ') && bytes[candidate.range.end - 1] > b' '
    };
    is_certain &= !undecided.iter().copied().any(is_vietnamese);
    for candidate in undecided.into_iter().filter(|candidate| is_possible_lead(bytes[candidate.range.start])) {
        if is_lowercase_at(Some(candidate.range.end)) && !WORD_SEPARATORS.contains(&bytes[candidate.range.start + 1]) {
            inversion.occurrences.push((candidate.range.clone(), Some(candidate.character.into())));
        } else {
            is_certain = false;
        }
    }
    inversion.occurrences.sort_by_key(|(range, _)| range.start);
    // In other scripts, any letter before a sign may be a character, so no reading is certain.
    let is_western = |character: char| character < 'ƀ' || ('\u{2010}'..='\u{2026}').contains(&character);
    let is_verified =
        |text: String| text.chars().all(is_western) && is_well_formed_text(&text) && model::is_plausible(&text);
    if !is_certain || !inversion.restore_run(run).is_some_and(is_verified) {
        inversion.discard_original_texts();
    }
    (!inversion.occurrences.is_empty() || !is_certain).then(|| inversion.clear_chain_if_disabled(StepFamily::ByteEdit))
}

/// Finds the KOI8-R words in `run` that lost their high bits, which turns them into Latin letters in inverted case.
pub(crate) fn restore_koi8_high_bits(run: &str) -> Option<ChainInversion> {
    let is_letter = |byte: &u8| (0x40..0x7f).contains(byte);
    let chain = [Step::Encoded { charset: Charset::Koi8R }, Step::HighBitStripped].into();
    let (mut inversion, mut has_other_words, mut start) =
        (ChainInversion { chain, ..ChainInversion::default() }, false, 0);
    for word in run.as_bytes().chunk_by(|left, right| is_letter(left) == is_letter(right)) {
        let range = start..start + word.len();
        start = range.end;
        if !is_letter(&word[0]) {
            // `#` and `3` are `ё` and `Ё`.
            has_other_words |= !word.is_ascii() || matches!(word, [b'#', ..] | [.., b'#']);
            continue;
        }
        let russian: String = word.iter().map(|byte| Charset::Koi8R.character(byte | 0x80)).collect();
        let has_inverted_case = word[1..].iter().all(|&byte| byte < 0x60);
        let gain = || model::cost(&run[range.clone()].to_lowercase()) - model::cost(&russian.to_lowercase());
        if word.len() > 1 && (!has_inverted_case || gain() < 0) {
            has_other_words = true;
            continue;
        }
        // Transliterated Russian in capitals is also plausible, but only this damage inverts the initial.
        if word.len() >= 4 && gain() >= MIN_KOI8_GAIN {
            inversion.scored_words.push((range.clone(), if word[0] >= 0x60 { 2 } else { 1 }));
        }
        inversion.occurrences.push((range, Some(russian)));
    }
    // Identifiers and headings in capitals are a minority of their text.
    let russian_length: usize = inversion.occurrences.iter().map(|(range, _)| range.len()).sum();
    if russian_length * 3 < run.bytes().filter(is_letter).count() * 2
        || run.bytes().filter(|&byte| byte == b'_').count() * 20 > russian_length
    {
        return None;
    }
    if has_other_words || !inversion.restore_run(run).is_some_and(|text| model::is_fluent(&text)) {
        inversion.discard_original_texts();
    }
    (!inversion.scored_words.is_empty()).then(|| inversion.clear_chain_if_disabled(StepFamily::ByteEdit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strip(text: &str, charset: Charset) -> String {
        String::from_utf8(strip_high_bits(&charset.encode(text).unwrap())).unwrap()
    }

    #[test]
    fn restores_utf8_punctuation_and_letters() {
        for original in ["We’ve met – it’s “fine”", "Le marché reste fermé, désolé, prévenez les étudiants"]
        {
            let run = strip(original, Charset::Utf8);
            assert_eq!(restore_utf8_high_bits(&run).unwrap().restore_run(&run).as_deref(), Some(original));
        }
    }

    #[test]
    fn gives_no_original_beside_an_ambiguous_capital() {
        let run = strip("Désolé, le musée est à côté", Charset::Utf8);
        let inversion = restore_utf8_high_bits(&run).unwrap();
        assert!(inversion.compute_score(&run) > 0 && inversion.restore_run(&run).is_none());
    }

    #[test]
    fn restores_koi8_only_without_latin_words() {
        let original = "Сегодня почта работает только вечером";
        let run = strip(original, Charset::Koi8R);
        assert_eq!(restore_koi8_high_bits(&run).unwrap().restore_run(&run).as_deref(), Some(original));
        let run = run + " Linux";
        assert_eq!(restore_koi8_high_bits(&run).unwrap().restore_run(&run), None);
    }

    #[test]
    fn ordinary_text_has_no_score() {
        let run = "Choose (A), (B) or (C). Vitamin C, mRNA and NASA REPORTS use ObjC.";
        assert!(
            [restore_utf8_high_bits(run), restore_koi8_high_bits(run)]
                .iter()
                .flatten()
                .all(|it| it.compute_score(run) == 0)
        );
    }
}
