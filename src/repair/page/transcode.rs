//! Writes the repaired payload in one charset. Bytes are copied wherever no conversion is needed.

use std::ops::Range;

use super::document::PayloadDocument;
use super::selection::{EditPlan, RepairEdit};
use crate::charset::declaration::Source;
use crate::charset::{Charset, RunEncoding};
use crate::page::Kind;
use crate::text::{OffsetCursor, RangeSet};

/// Returns the charsets to try for the new payload, in order of preference.
pub(super) fn list_target_charsets(document: &PayloadDocument, plan: &EditPlan) -> Vec<Charset> {
    let (decoded, declarations) = (document.analysis.decoded(), &document.analysis.declarations);
    let needs_encoder = !plan.edits.is_empty() || decoded.is_mixed();
    // Parsers of JSON, and of XML without a declaration, assume UTF-8.
    let defaults_to_utf8 = match document.syntax {
        Kind::Json => true,
        Kind::Xml => declarations.find_by_source(Source::Xml).is_none(),
        _ => false,
    };
    match decoded.main {
        Charset::Utf8 => vec![Charset::Utf8],
        // It is stateful, so bytes cannot be spliced.
        Charset::Iso2022Jp if needs_encoder => vec![Charset::Utf8],
        main if needs_encoder && defaults_to_utf8 && main.is_ascii_compatible() => vec![Charset::Utf8, main],
        main => vec![main, Charset::Utf8],
    }
}

/// Returns the payload with `plan` applied, or `None` if `target` lacks a character or a frozen byte would change.
pub(super) fn write_payload(
    document: &PayloadDocument,
    plan: &EditPlan,
    frozen_ranges: &RangeSet,
    target: Charset,
) -> Option<Vec<u8>> {
    let decoded = document.analysis.decoded();
    let has_changes = !plan.edits.is_empty() || !plan.transcoded_ranges.is_empty();
    if has_changes && matches!(target, Charset::Iso2022Jp | Charset::Replacement) {
        return None;
    }
    let output = Vec::with_capacity(decoded.body.len() + decoded.body.len() / 16);
    let prefers_ascii = decoded.body.is_ascii() && decoded.main.is_ascii_compatible();
    let cursor = decoded.offset_cursor();
    let mut writer = PayloadWriter { document, plan, frozen_ranges, target, prefers_ascii, cursor, output };
    let (mut edits, mut offset) = (plan.edits.iter().peekable(), 0);
    for run in decoded.runs() {
        while offset < run.text.end {
            if let Some(edit) = edits.next_if(|edit| edit.range.start <= offset) {
                writer.write_edit(edit)?;
                offset = edit.range.end;
            } else {
                let end = edits.peek().map_or(run.text.end, |edit| edit.range.start.min(run.text.end));
                writer.write_unedited_range(offset..end, run.encoding)?;
                offset = end;
            }
        }
    }
    Some(writer.output)
}

/// Ranges are in the analysed text, and are written in ascending order.
struct PayloadWriter<'a, 'p> {
    document: &'a PayloadDocument<'a, 'p>,
    plan: &'a EditPlan<'a>,
    frozen_ranges: &'a RangeSet,
    target: Charset,
    /// An all-ASCII page may rely on that instead of a declaration, so new characters are escaped where possible.
    prefers_ascii: bool,
    cursor: OffsetCursor<'a>,
    output: Vec<u8>,
}

impl PayloadWriter<'_, '_> {
    fn write_edit(&mut self, edit: &RepairEdit) -> Option<()> {
        edit.replacement.chars().try_for_each(|character| self.write_character(character, &edit.range))
    }

    fn write_unedited_range(&mut self, range: Range<usize>, encoding: RunEncoding) -> Option<()> {
        let analysis = self.document.analysis;
        match encoding {
            RunEncoding::Charset(charset) if charset == self.target => self.copy_bytes(range),
            RunEncoding::Charset(charset) if !charset.is_ascii_compatible() || !self.target.is_ascii_compatible() => {
                self.convert_text(range)?;
            }
            // The consumer displays this text correctly, now or with the new declaration, and must continue to.
            RunEncoding::Charset(charset)
                if self.plan.may_change_charset
                    && (charset == analysis.decoded().main || charset == analysis.decoding().to_web_superset()) =>
            {
                self.convert_text(range)?;
            }
            // Text in any other encoding is converted only where its repair was selected.
            _ => {
                let mut offset = range.start;
                for gap in self.plan.transcoded_ranges.list_gaps(range.clone()) {
                    self.convert_text(offset..gap.start)?;
                    offset = gap.end;
                    self.copy_bytes(gap);
                }
                self.convert_text(offset..range.end)?;
            }
        }
        Some(())
    }

    fn copy_bytes(&mut self, range: Range<usize>) {
        let (analysis, start) = (self.document.analysis, self.cursor.find_payload_offset(range.start));
        // Trailing bytes that decode to nothing, such as an escape sequence, are kept too.
        let is_last = range.end == analysis.text().len();
        let end = if is_last { analysis.page.body.len() } else { self.cursor.find_payload_offset(range.end) };
        self.output.extend_from_slice(&analysis.page.body[if range.start == 0 { 0 } else { start }..end]);
    }

    fn convert_text(&mut self, range: Range<usize>) -> Option<()> {
        let malformed_ranges = self.document.analysis.malformed_ranges();
        for (index, character) in self.document.text()[range.clone()].char_indices() {
            let character_range = range.start + index..range.start + index + character.len_utf8();
            let is_malformed = || {
                let index = malformed_ranges.partition_point(|malformed| malformed.end <= character_range.start);
                malformed_ranges.get(index).is_some_and(|malformed| malformed.start <= character_range.start)
            };
            if !character.is_ascii() && (self.frozen_ranges.overlaps(&character_range) || is_malformed()) {
                return None;
            }
            self.write_character(character, &character_range)?;
        }
        Some(())
    }

    /// Writes `character` in place of `range`, as an escape if the target charset lacks it.
    fn write_character(&mut self, character: char, range: &Range<usize>) -> Option<()> {
        let escape = || self.document.escape_non_ascii(range, character);
        let preferred_escape = (self.prefers_ascii && !character.is_ascii()).then(escape).flatten();
        if preferred_escape.is_none() && self.target.encode_into(character, &mut self.output) {
            return Some(());
        }
        self.output.extend(self.target.encode(&preferred_escape.or_else(escape)?)?);
        Some(())
    }
}
