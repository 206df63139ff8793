//! Parses a batch of lines.

use super::parse_line::{ParsedLine, parse_line};
use crate::report::{CommandKind, RowEncoder};

/// Each line's length and content, up to the first fault.
pub type Lines = Vec<(usize, ParsedLine)>;

pub fn parse_batch(mut batch: &[u8], encoder: &RowEncoder, job: CommandKind) -> Lines {
    let mut lines = Lines::new();
    while !batch.is_empty() && !matches!(lines.last(), Some((_, ParsedLine::Error(_)))) {
        let line;
        (line, batch) = batch.split_at(memchr::memchr(b'\n', batch).map_or(batch.len(), |end| end + 1));
        lines.push((line.len(), parse_line(line, encoder, job)));
    }
    lines
}
