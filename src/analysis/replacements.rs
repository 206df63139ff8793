//! Separates stored U+FFFD from U+FFFD that decoding produced.

use std::borrow::Cow;
use std::ops::Range;

use super::PageAnalysis;

const REPLACEMENT: &str = "\u{fffd}";

/// The runs of U+FFFD in the text of a page, outside saved mojibake.
#[derive(Default)]
pub(super) struct ReplacementRuns {
    pub stored: Vec<Range<usize>>,
    pub malformed: Vec<Range<usize>>,
}

impl ReplacementRuns {
    pub fn new(analysis: &PageAnalysis) -> Self {
        let (decoded, excerpt) = (analysis.decoded(), analysis.excerpt());
        let (mut replacements, mut cursor) = (Self::default(), decoded.offset_cursor());
        for found in excerpt
            .find_character_ranges(char::REPLACEMENT_CHARACTER)
            .filter(|found| !analysis.chain_search().is_garbled_at(found.start))
        {
            let range = excerpt.find_source_range(&found);
            if decoded.text[range.clone()].is_ascii() {
                replacements.stored.push(range);
                continue;
            }
            // Text that borrows the payload has no malformed bytes.
            let is_stored = matches!(decoded.text, Cow::Borrowed(_)) || {
                let bytes = &decoded.body[cursor.find_payload_offset(range.start)..];
                bytes.starts_with(REPLACEMENT.as_bytes())
                    || decoded.main.encode(REPLACEMENT).is_some_and(|encoded| bytes.starts_with(&encoded))
            };
            let runs = if is_stored { &mut replacements.stored } else { &mut replacements.malformed };
            match runs.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => runs.push(range),
            }
        }
        replacements
    }
}
