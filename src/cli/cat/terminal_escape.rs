//! Escapes archive bytes for a terminal, to prevent escape sequence injection.

use std::io::{self, BufRead, Read, Write};

use crate::report::escape_invisible_chars;

/// Longer lines are processed in chunks. A character split by a chunk boundary is printed as escaped bytes.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Copies `bytes` as text, with control characters escaped and invalid UTF-8 as `\xNN`.
pub fn copy_escaped_text(bytes: &mut impl BufRead, terminal: &mut impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    while bytes.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let content = line.strip_suffix(b"\n").map(|content| content.strip_suffix(b"\r").unwrap_or(content));
        for chunk in content.unwrap_or(&line).utf8_chunks() {
            let cells: Vec<_> = chunk.valid().split('\t').map(escape_invisible_chars).collect();
            write!(terminal, "{}{}", cells.join("\t"), chunk.invalid().escape_ascii())?;
        }
        terminal.write_all(if content.is_some() { b"\n" } else { b"" })?;
        line.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_control_characters_except_newlines_and_tabs() {
        let mut terminal = Vec::new();
        super::copy_escaped_text(&mut &b"\x1b[2J\tcaf\xc3\xa9 \xe9\r\n\r\xc2\x9b\x9b"[..], &mut terminal).unwrap();
        assert_eq!(String::from_utf8(terminal).unwrap(), "<U+001B>[2J\tcafé \\xe9\n<U+000D><U+009B>\\x9b");
    }
}
