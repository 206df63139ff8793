//! JSON Lines: one object for each row, with the summary last.

use std::io::{self, Write};

use super::{ReportFormatter, RowLayout};
use crate::report::escape::is_terminal_control;
use crate::report::{Row, Summary};

pub struct JsonlFormatter;

impl ReportFormatter for JsonlFormatter {
    fn encode_row(&self, row: &Row, out: &mut Vec<u8>) -> RowLayout {
        // A typical row fits without reallocation.
        out.reserve(if matches!(row, Row::Record(_)) { 384 } else { 2048 });
        write_json(row, out);
        out.push(b'\n');
        RowLayout::Line
    }

    fn finish(&mut self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Vec::new();
        self.encode_row(&summary.clone().into(), &mut line);
        out.write_all(&line)
    }
}

/// Appends `value` to `out` as compact JSON. Also escapes terminal controls and line separators that JSON allows
/// unescaped.
pub fn write_json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).expect("rows have only string keys, and writing to a Vec cannot fail");
    // JSON is ASCII outside its strings, so one search of the output covers all strings.
    let controls = find_terminal_controls(&out[start..]);
    if controls.is_empty() {
        return;
    }
    let (json, mut copied_length) = (out.split_off(start), 0);
    for (offset, character) in controls {
        out.extend_from_slice(&json[copied_length..offset]);
        out.extend_from_slice(b"\\u");
        out.extend((0..4).rev().map(|digit| b"0123456789abcdef"[(character as usize >> (4 * digit)) & 15]));
        copied_length = offset + character.len_utf8();
    }
    out.extend_from_slice(&json[copied_length..]);
}

/// Returns the terminal controls in `json` with their offsets, sorted. In UTF-8, each starts with one of four bytes.
fn find_terminal_controls(json: &[u8]) -> Vec<(usize, char)> {
    let character =
        |offset: usize| json[offset..json.len().min(offset + 3)].utf8_chunks().next()?.valid().chars().next();
    let starts = memchr::memchr3_iter(0xc2, 0xd8, 0xe2, json).chain(memchr::memchr_iter(0x7f, json));
    let mut controls: Vec<_> =
        starts.filter_map(|offset| Some((offset, character(offset).filter(|&it| is_terminal_control(it))?))).collect();
    controls.sort_unstable();
    controls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_characters_and_escapes_terminal_controls() {
        let text: String = ('\0'..='\u{2fff}').chain(('\0'..='\u{2fff}').rev()).collect();
        let mut json = Vec::new();
        write_json(&text, &mut json);
        assert!(!std::str::from_utf8(&json).unwrap().contains(is_terminal_control));
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
    }
}
