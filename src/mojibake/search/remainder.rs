//! Finds garbled text that the changes leave in their own runs. There, an odd word needs no further evidence.

use std::ops::Range;

use foldhash::HashMap;

use super::changes::{TextChange, TextChanges};
use crate::charset::model::BIT;
use crate::mojibake::correction::GAP;
use crate::mojibake::detect::{DetectionState, has_misplaced_capital, is_well_formed_word};
use crate::mojibake::steps::code_pages::CodePage;
use crate::mojibake::words::expand_to_word;

/// The maximum number of unchanged characters that are examined on each side of a change.
const MAX_EXAMINED_COUNT: usize = 96;

/// The anomaly from which a malformed word is a remainder.
const MIN_MALFORMED_SCORE: i32 = 6 * BIT;

/// The same for any word with a character that a lead byte of UTF-8 decodes to.
const MIN_LEAD_SCORE: i32 = 3 * BIT;

/// Returns the ranges of the repaired text, which `detection` describes, that are remainders.
pub(super) fn find_remainders(detection: &DetectionState, changes: &TextChanges) -> Vec<Range<usize>> {
    let text = detection.text;
    let (mut remainders, mut scores) = (Vec::new(), HashMap::default());
    let mut examine = |change: &TextChange, characters: &mut dyn Iterator<Item = (usize, char)>| {
        let mut characters =
            characters.filter(|&(_, it)| !it.is_ascii() && it != GAP).take(MAX_EXAMINED_COUNT).peekable();
        let Some(run) = characters.peek().map(|_| (detection.find_run)(change.original.start)) else { return };
        let code_page = changes.causes[change.cause].get_utf8_code_page();
        for (offset, character) in characters.take_while(|&(offset, _)| (detection.find_run)(offset) == run) {
            let range = offset..offset + character.len_utf8();
            // In a code page of another script, lead bytes are common letters.
            let is_lead = character < 'Ͱ'
                && code_page.and_then(|it| it.get_byte_table()?.get(character)).is_some_and(|byte| {
                    matches!(byte, 0xc2..=0xdb | 0xe2 | 0xe3) || byte >= 0xe0 && !character.is_lowercase()
                });
            let touches_change = range.start == change.original.end || range.end == change.original.start;
            let unlikely = &detection.stats.unlikely;
            let is_unlikely =
                unlikely.get(unlikely.partition_point(|&it| it + 3 < offset)).is_some_and(|&it| it <= offset);
            // `Â†’` is `â†’` in upper case rather than a control before a quote.
            let continues_control = range.start == change.original.end
                && changes.causes[change.cause].has_preexisting_c1_controls()
                && character != '\u{a0}';
            let word = expand_to_word(text, &range);
            let is_usual_lead =
                is_lead && ('Â'..='Å').contains(&character) && !detection.get_language_context().has_letter(character);
            if continues_control
                || code_page.is_some_and(|code_page| has_restored_sequence_prefix(text, offset, code_page, changes))
                || is_usual_lead && word.start <= change.original.end && change.original.start <= word.end
            {
                remainders.push(range);
            } else if is_lead || is_unlikely {
                let word = &text[word];
                let score = *scores.entry(word).or_insert_with(|| detection.get_language_context().score_anomaly(word));
                let min_score = if is_lead || touches_change { MIN_LEAD_SCORE } else { MIN_MALFORMED_SCORE };
                if score > min_score
                    && (is_lead || touches_change || !is_well_formed_word(word) && !has_misplaced_capital(word))
                {
                    remainders.push(range);
                }
            }
        }
    };
    for (index, change) in changes.list.iter().enumerate() {
        let before =
            index.checked_sub(1).map_or(0, |previous| changes.list[previous].original.end)..change.original.start;
        let after = change.original.end..changes.list.get(index + 1).map_or(text.len(), |next| next.original.start);
        let list = |range: Range<usize>| {
            let unchanged = Some(&text[range.clone()]).filter(|unchanged| !unchanged.is_ascii()).unwrap_or_default();
            unchanged.char_indices().map(move |(offset, character)| (range.start + offset, character))
        };
        examine(change, &mut list(before).rev());
        examine(change, &mut list(after));
    }
    remainders
}

/// Returns true if `text` has at `offset` the first two of the three bytes of a character that a change restored.
fn has_restored_sequence_prefix(text: &str, offset: usize, code_page: CodePage, changes: &TextChanges) -> bool {
    let mut bytes =
        text[offset..].chars().map(|it| code_page.get_byte_table().filter(|_| !is_non_latin_letter(it))?.get(it));
    let (Some(Some(lead @ 0xe0..0xf0)), Some(Some(second @ 0x80..0xc0))) = (bytes.next(), bytes.next()) else {
        return false;
    };
    let mut originals = changes.list.iter().take(MAX_EXAMINED_COUNT).map(|change| &text[change.original.clone()]);
    originals.any(|original| original.as_bytes().windows(2).any(|pair| pair == [lead, second]))
}

/// In a code page of a non-Latin alphabet, lead bytes are common letters.
fn is_non_latin_letter(character: char) -> bool {
    ('Ͱ'..'\u{2000}').contains(&character)
}
