//! Escapes the commands that CI systems parse from a log.
//!
//! This works on whole lines of finished output: a command can also form from archive text and the punctuation of a
//! format, or by line wrapping.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::bytes::Regex;

/// GitHub Actions, Azure Pipelines and TeamCity match `##[`, `##vso[` and `##teamcity[` anywhere in a line, and GitLab
/// its section markers.
static INLINE_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"##[A-Za-z]*\[|section_(?:start|end):[0-9]").expect("the pattern is constant"));

/// How a format escapes a character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EscapeSyntax {
    /// `<U+0023>`.
    Text,
    /// As `Text`, for a format whose lines are GitHub workflow commands: `::` at the start of a line is kept.
    WorkflowCommands,
    /// `\u0023`.
    Json,
    /// `&#35;`.
    Markup,
}

/// A writer that escapes log commands. It buffers an incomplete line until its end or until `flush`.
pub struct LogCommandEscaper<W> {
    out: W,
    syntax: EscapeSyntax,
    incomplete_line: Vec<u8>,
}

impl<W: Write> LogCommandEscaper<W> {
    /// Wraps `out`, to which text in `syntax` is written.
    pub fn new(out: W, syntax: EscapeSyntax) -> Self {
        Self { out, syntax, incomplete_line: Vec::new() }
    }

    /// Returns the wrapped writer.
    pub fn get_ref(&self) -> &W {
        &self.out
    }

    fn write_lines(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut offsets: Vec<_> = INLINE_COMMAND.find_iter(lines).map(|command| command.start()).collect();
        if matches!(self.syntax, EscapeSyntax::Text | EscapeSyntax::Markup) {
            offsets.extend(find_workflow_commands(lines));
            offsets.sort_unstable();
        }
        let mut written_length = 0;
        for offset in offsets {
            // Escaping the second character breaks `###[` too.
            let (offset, code) = (offset + 1, lines[offset + 1]);
            self.out.write_all(&lines[written_length..offset])?;
            match self.syntax {
                EscapeSyntax::Text | EscapeSyntax::WorkflowCommands => write!(self.out, "<U+{code:04X}>"),
                EscapeSyntax::Json => write!(self.out, "\\u{code:04x}"),
                EscapeSyntax::Markup => write!(self.out, "&#{code};"),
            }?;
            written_length = offset + 1;
        }
        self.out.write_all(&lines[written_length..])
    }

    fn write_buffered_line(&mut self) -> io::Result<()> {
        let line = std::mem::take(&mut self.incomplete_line);
        self.write_lines(&line)
    }
}

/// Returns the offset of each `::` that only white space precedes in its line, which GitHub's runner trims.
fn find_workflow_commands(lines: &[u8]) -> impl Iterator<Item = usize> {
    let mut previous_end = 0;
    memchr::memmem::find_iter(lines, b"::").filter(move |&offset| {
        let start = std::mem::replace(&mut previous_end, offset + 2);
        let line_start = memchr::memrchr(b'\n', &lines[start..offset]).map(|index| start + index + 1);
        let line_start = line_start.or((start == 0).then_some(0));
        line_start.is_some_and(|line_start| String::from_utf8_lossy(&lines[line_start..offset]).trim().is_empty())
    })
}

impl<W: Write> Write for LogCommandEscaper<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut lines, remainder) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |index| index + 1));
        if let Some(index) = memchr::memchr(b'\n', lines).filter(|_| !self.incomplete_line.is_empty()) {
            self.incomplete_line.extend_from_slice(&lines[..=index]);
            self.write_buffered_line()?;
            lines = &lines[index + 1..];
        }
        self.write_lines(lines)?;
        self.incomplete_line.extend_from_slice(remainder);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_buffered_line()?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escape_in_chunks(text: &str, chunk_size: usize) -> String {
        let mut escaper = LogCommandEscaper::new(Vec::new(), EscapeSyntax::Text);
        text.as_bytes().chunks(chunk_size).try_for_each(|chunk| escaper.write_all(chunk)).unwrap();
        escaper.flush().unwrap();
        String::from_utf8(escaper.out).unwrap()
    }

    #[test]
    fn commands_are_escaped_at_any_chunk_boundary() {
        let text = "::a::\n## b ::c\n \u{3000}:::d ###[e] ##vso[f]\nsection_end:1:g";
        let expected =
            ":<U+003A>a::\n## b ::c\n \u{3000}:<U+003A>:d ##<U+0023>[e] #<U+0023>vso[f]\ns<U+0065>ction_end:1:g";
        for chunk_size in 1..=text.len() {
            assert_eq!(escape_in_chunks(text, chunk_size), expected, "chunk_size {chunk_size}");
        }
    }
}
