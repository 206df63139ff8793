//! Text output for record, explanation and extraction rows.

use std::io::Write;

use super::writer::{DIMMED, ERROR_STYLE, SUCCESS_STYLE, TextWriter};
use crate::charset::Charset;
use crate::extract::ExtractRow;
use crate::mojibake::{Explanation, Stage, Step};
use crate::pipeline::RecordRow;
use crate::report::escape::escape_and_truncate;
use crate::report::{escape_invisible_chars, messages};

/// Maximum characters of the text and of the hex (24 bytes) at each step of a chain.
const MAX_STEP_CHARS: usize = 71;

/// Encodes `record` as one line. The columns before the URI contain no spaces, for `awk` and `cut`.
pub fn encode_record(record: &RecordRow, includes_file: bool, out: &mut Vec<u8>) {
    let column = |text| match escape_invisible_chars(text) {
        column if column.is_empty() => "-".into(),
        column if column.contains(' ') => column.replace(' ', "<U+0020>").into(),
        column => column,
    };
    let status = record.status.map_or("-".into(), |status| status.to_string());
    let media_type = column(record.media_type.as_deref().unwrap_or_default());
    let (locator, warc_type) = (column(&record.locator), column(&record.warc_type));
    let uri = if record.uri.is_empty() { "-".into() } else { escape_invisible_chars(&record.uri) };
    out.reserve(uri.len() + 80);
    if includes_file {
        let _ = write!(out, "{}  ", column(&record.file));
    }
    let _ = writeln!(out, "{locator:>10}  {warc_type:<9} {status:<3}  {media_type:<24} {:>9}  {uri}", record.length);
}

impl TextWriter {
    pub(super) fn write_explanation(&mut self, explanation: &Explanation) {
        let Explanation { input, repaired, chain, stages, unexplained, too_short } = explanation;
        if *too_short {
            self.write_heading(DIMMED, "too short", "no fault was found, but this text is too short to judge");
            self.write_multiline_field("text", input);
        } else if *unexplained && chain.0.is_empty() {
            self.write_heading(ERROR_STYLE, "garbled", "the cause is unknown");
            self.write_multiline_field("text", input);
        } else if chain.0.is_empty() {
            self.write_heading(SUCCESS_STYLE, "clean", "nothing is wrong with this text");
            self.write_multiline_field("text", input);
        } else {
            self.write_heading(
                ERROR_STYLE,
                "garbled",
                if *unexplained { "the cause of a part is unknown" } else { messages::describe_recoverability(chain) },
            );
            self.write_multiline_field("given", input);
            self.write_multiline_field("repaired", repaired);
            self.write_blank_line();
        }
        self.write_replay_steps(stages);
    }

    fn write_multiline_field(&mut self, label: &str, text: &str) {
        for (index, line) in text.lines().enumerate() {
            self.write_field(if index == 0 { label } else { "" }, escape_invisible_chars(line));
        }
    }

    /// Writes the original text and its bytes, then the result of each step.
    pub(super) fn write_replay_steps(&mut self, stages: &[Stage]) {
        for (index, stage) in stages.iter().enumerate() {
            let text = format!("\"{}\"", escape_and_truncate(&stage.text, MAX_STEP_CHARS));
            match stage.step {
                Some(step) => {
                    self.write_field(&format!("step {index}"), step);
                    self.write_field("", text);
                }
                None if stages.len() > 1 => self.write_field("at first", text),
                None => {}
            }
            let charset = match stages.get(index + 1).and_then(|next| next.step) {
                Some(Step::Misread { written, .. }) => written,
                _ => Charset::Utf8,
            };
            if !stage.hex.is_empty() {
                let bytes = escape_and_truncate(&stage.hex, MAX_STEP_CHARS);
                self.write_field(
                    "",
                    format_args!("{bytes}  {}", self.apply_style(DIMMED, format_args!("in {charset}"))),
                );
            }
        }
    }

    pub(super) fn write_extracted_record(&mut self, record: &ExtractRow) {
        let uri = record.uri.as_deref().map_or("-".into(), messages::format_uri);
        self.write_line(format_args!(
            "{:<9} {:<13} {uri}",
            record.reason.name(),
            escape_invisible_chars(&record.warc_type)
        ));
    }
}
