//! Remains of UTF-16: both bytes of each code unit read as characters, or only the low byte kept.

use std::ops::Range;

use super::inversion::{ChainInversion, expand_range_over_letters};
use super::{Step, StepFamily, is_well_formed_text};
use crate::charset::Charset;
use crate::charset::model::{self, BIT};
use crate::text::apply_edits;

/// The score at which a page counts as damaged: one UTF-16 string, or two words with a low byte.
pub(crate) const MIN_UTF16_SCORE: u32 = 4;

/// The cost by which the best reading must beat each one that gives another text.
const MIN_MARGIN: i32 = 8 * BIT;

/// Returns true for a C0 control that has no use in running text.
pub(crate) fn is_unexpected_control(character: char) -> bool {
    character < ' ' && !matches!(character, '\u{8}'..='\r')
}

pub(super) fn drop_high_bytes(text: &str) -> String {
    text.encode_utf16().map(|unit| char::from(unit as u8)).collect()
}

/// Finds a UTF-16 string in `run` whose bytes were read one at a time, so that every other character is a control.
pub(crate) fn restore_code_units(run: &str) -> Option<ChainInversion> {
    let characters: Vec<_> = run.char_indices().collect();
    // The high bytes of Latin, Greek, Cyrillic, Hebrew, Arabic and Thai.
    let is_high_byte = |character: char| matches!(character, '\0' | '\u{3}'..='\u{6}' | '\u{e}');
    let has_pattern = characters.windows(6).any(|window| {
        let mut pairs = window.chunks(2).map(|pair| (pair[0].1, pair[1].1));
        pairs.all(|(high, low)| high == window[0].1 && is_high_byte(high) && low != high) && window[1].1 != window[3].1
    });
    let is_control = |&(_, character): &(usize, char)| is_unexpected_control(character);
    let first = characters.iter().position(is_control).filter(|_| has_pattern)?;
    let last = characters.iter().rposition(is_control)?;
    let find_offset = |index: usize| characters.get(index).map_or(run.len(), |&(offset, _)| offset);

    let mut readings = Vec::new();
    for (start, end) in (first.saturating_sub(3)..=first).flat_map(|start| [(start, last + 1), (start, last + 2)]) {
        let range = find_offset(start)..find_offset(end);
        for written in [Charset::Utf16Be, Charset::Utf16Le] {
            if let Some(original) = decode_code_units(run, range.clone(), written) {
                let text = apply_edits(run, [(range.clone(), &original)]);
                readings.push((model::cost(&text), text, range.clone(), original, written));
            }
        }
    }
    readings.sort_by_key(|&(cost, ..)| cost);
    let best = readings.first().filter(|(best_cost, best, ..)| {
        model::is_plausible(best)
            && readings.iter().all(|(cost, text, ..)| text == best || *cost >= best_cost + MIN_MARGIN)
    });
    let (range, original, chain) = match best {
        Some((_, _, range, original, written)) => (
            range.clone(),
            Some(original.clone()),
            [Step::Misread { written: *written, read: Charset::Windows1252 }].into(),
        ),
        None => (find_offset(first)..find_offset(last + 1), None, Default::default()),
    };
    let scored_words = vec![(range.clone(), MIN_UTF16_SCORE)];
    Some(
        ChainInversion { chain, occurrences: vec![(range, original)], scored_words }
            .clear_chain_if_disabled(StepFamily::ByteEdit),
    )
}

/// Decodes `run[range]` as UTF-16 that was read as windows-1252, if it is whole words and gives valid text.
fn decode_code_units(run: &str, range: Range<usize>, written: Charset) -> Option<String> {
    let is_boundary = |neighbour: Option<char>| neighbour.is_none_or(char::is_whitespace);
    if !is_boundary(run[..range.start].chars().next_back()) || !is_boundary(run[range.end..].chars().next()) {
        return None;
    }
    let stored = &run[range];
    let bytes = Charset::Windows1252.encode(stored).or_else(|| Charset::Latin1.encode(stored))?;
    let text = written.decode(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    // The wrong byte order, or a byte beside the string, gives Chinese characters and symbols.
    let is_alphabetic_script = |character: char| character < '\u{2000}' || "–—‘’‚“”„•…€™".contains(character);
    (is_well_formed_text(text) && text.chars().all(is_alphabetic_script)).then(|| text.into())
}

/// Finds the dashes and quotation marks in `run` that kept only their low byte, as `’` (U+2019) leaves U+0019.
pub(crate) fn restore_high_bytes(run: &str) -> Option<ChainInversion> {
    let mut inversion = ChainInversion { chain: [Step::HighByteDropped].into(), ..ChainInversion::default() };
    for (start, control) in run.char_indices().filter(|&(_, character)| is_unexpected_control(character)) {
        let word = expand_range_over_letters(run, start..start + 1);
        let (before, after) = (&run[word.start..start], &run[start + 1..word.end]);
        let restore = |high_byte: u32| char::from_u32(high_byte << 8 | u32::from(control));
        let (punctuation, letter) = (restore(0x20)?, restore(0x01)?);
        let score_with = |character: char| model::cost(&format!("{before}{character}{after}"));
        let score = match (punctuation, before.is_empty(), after.is_empty()) {
            // U+0019 is also what remains of the Polish `ę`.
            ('’', false, _) if score_with(letter) + MIN_MARGIN < score_with(punctuation) => return None,
            ('’', false, false) => 2,
            ('“' | '‘' | '„', true, false)
                if run[start + 1..].bytes().take(400).any(|it| matches!(it, 0x19 | 0x1c | 0x1d)) =>
            {
                1
            }
            ('“' | '”' | '’', _, true) | ('–' | '—', ..) => 0,
            _ => return None,
        };
        inversion.occurrences.push((start..start + 1, Some(punctuation.into())));
        inversion.scored_words.extend((score > 0).then_some((word, score)));
    }
    // The same step turns `…` into `&`, `•` and `™` into `"`, and `€` into `¬`, and leaves nothing above U+00FF.
    let has_ellipsis =
        run.match_indices('&').any(|(offset, _)| !run[..offset].ends_with(' ') || !run[offset + 1..].starts_with(' '));
    if has_ellipsis || run.contains(['"', '¬']) {
        inversion.discard_original_texts();
    }
    let is_replayed = !inversion.occurrences.is_empty() && run.chars().all(|character| character < '\u{100}');
    is_replayed.then(|| inversion.clear_chain_if_disabled(StepFamily::ByteEdit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restores_utf16_in_either_byte_order() {
        for original in ["Annual report", "\u{feff}Größere Änderungen", "Годовой отчет за квартал"]
        {
            for written in [Charset::Utf16Be, Charset::Utf16Le] {
                let stored = Step::Misread { written, read: Charset::Windows1252 }.apply_to_bytes(original.as_bytes());
                let run = format!("Title: {}", String::from_utf8(stored).unwrap());
                let expected = format!("Title: {}", original.trim_start_matches('\u{feff}'));
                assert_eq!(restore_code_units(&run).unwrap().restore_run(&run), Some(expected));
            }
        }
    }

    #[test]
    fn utf16_with_lost_bytes_has_no_original() {
        let run = "\0G\0r\0\u{fffd}\0n\0e\0r";
        assert_eq!(restore_code_units(run).unwrap().restore_run(run), None);
    }

    #[test]
    fn restores_punctuation_but_not_letters() {
        let original = "It’s a “small” shop – we’ll see";
        let run = drop_high_bytes(original);
        assert_eq!(restore_high_bytes(&run).unwrap().restore_run(&run).as_deref(), Some(original));
        for ambiguous in ["Będzie więcej pieniędzy", "It’s late… we’ll see"] {
            let run = drop_high_bytes(ambiguous);
            assert_eq!(restore_high_bytes(&run).and_then(|inversion| inversion.restore_run(&run)), None);
        }
    }
}
