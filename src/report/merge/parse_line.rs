//! Parses one line of a saved result.

use std::io::{self, Read, Seek, SeekFrom};

use serde::Deserialize;

use crate::report::stats::RowCounts;
use crate::report::{CommandKind, EncodedRow, FORMAT_VERSION, Row, RowEncoder, Summary};

/// Maximum length of a row. A summary with the maximum number of causes takes about 4 MB.
pub const MAX_ROW_BYTES: u64 = 32 << 20;

/// The fields of a row that are stable across format versions.
#[derive(Deserialize)]
pub struct RowEnvelope {
    #[serde(rename = "type")]
    row_type: String,
    version: Option<u32>,
    pub command: Option<String>,
}

pub enum ParsedLine {
    /// The encoded row, its counts before the baseline is applied, and whether it is about a page.
    Row(EncodedRow, RowCounts, bool),
    Summary(Box<Summary>),
    /// A blank line, or a type of row that a later release added.
    Ignored,
    Error(String),
}

impl RowEnvelope {
    /// Returns an error message if this is a summary with a newer version or a command other than `expected_command`.
    pub fn find_incompatibility(self, expected_command: CommandKind) -> Option<String> {
        match self {
            Self { row_type, .. } if row_type != "summary" => None,
            Self { version: Some(version), .. } if version > FORMAT_VERSION => Some(format!(
                "is in format version {version}, newer than version {FORMAT_VERSION} that this mojiscope reads; upgrade mojiscope"
            )),
            Self { command: Some(command), .. } if command != expected_command.name() => Some(format!(
                "is a result of `{command}`, which cannot be merged with those of `{}`",
                expected_command.name()
            )),
            _ => None,
        }
    }
}

/// Parses the last line of `result`, and rewinds it. Returns `None` if that line is not a row.
pub fn read_last_row(result: &mut (impl Read + Seek)) -> io::Result<Option<RowEnvelope>> {
    let length = result.seek(SeekFrom::End(0))?;
    let mut row = None;
    for tail_length in [64 << 10, MAX_ROW_BYTES] {
        let mut tail = Vec::new();
        result.seek(SeekFrom::Start(length.saturating_sub(tail_length)))?;
        result.by_ref().take(tail_length).read_to_end(&mut tail)?;
        let tail = tail.trim_ascii_end();
        let start = memchr::memrchr(b'\n', tail);
        if start.is_some() || length <= tail_length {
            row = serde_json::from_slice(trim_line(&tail[start.unwrap_or(0)..])).ok();
            break;
        }
    }
    result.rewind()?;
    Ok(row)
}

fn trim_line(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii();
    line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line)
}

pub fn parse_line(line: &[u8], encoder: &RowEncoder, expected_command: CommandKind) -> ParsedLine {
    let json = trim_line(line);
    let error = match Row::from_json(json) {
        Ok(Row::Summary(summary)) if summary.version <= FORMAT_VERSION && summary.command == expected_command => {
            return ParsedLine::Summary(Box::new(summary));
        }
        Ok(Row::Summary(_)) => None,
        Ok(row) => {
            let (counts, is_page) = (RowCounts::from_row(&row), row.as_page_view().is_some());
            return ParsedLine::Row(encoder.encode_row(row), counts, is_page);
        }
        Err(_) if json.is_empty() => return ParsedLine::Ignored,
        Err(error) => Some(error),
    };
    match serde_json::from_slice::<RowEnvelope>(json) {
        Ok(envelope) if !Row::NAMES.contains(&envelope.row_type.as_str()) => ParsedLine::Ignored,
        Ok(envelope) => ParsedLine::Error(envelope.find_incompatibility(expected_command).unwrap_or_else(|| {
            // The parser was given one line, so its own line number is always 1.
            let reason = error.map(|error| error.to_string().replace(" line 1 ", " ")).unwrap_or_default();
            format!("is a row that this mojiscope cannot read: {reason}")
        })),
        Err(error) if error.is_eof() && !line.ends_with(b"\n") => ParsedLine::Error(format!(
            "ends after {} bytes: the result is truncated; run its command again",
            line.len()
        )),
        Err(_) => ParsedLine::Error("is not a row: expected the UTF-8 JSON Lines that `--format jsonl` writes".into()),
    }
}
