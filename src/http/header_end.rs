//! Finds the blank line that ends an HTTP header.

/// An incremental search for the end of an HTTP header. The first line, which is the start line, never ends it.
///
/// A blank line starts with CR or LF and contains only white space. A line that starts with a space or a tab is folded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum HeaderEndScanner {
    #[default]
    InLine,
    LineStart,
    InBlankLine,
    Finished,
}

impl HeaderEndScanner {
    /// Consumes the next `bytes` of a message. Returns the part that follows the header, which may be empty.
    pub fn skip_header<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        while *self != Self::Finished
            && let Some(&byte) = bytes.split_off_first()
        {
            *self = match (*self, byte) {
                (Self::LineStart | Self::InBlankLine, b'\n') => Self::Finished,
                (_, b'\n') => Self::LineStart,
                (Self::LineStart, b'\r') => Self::InBlankLine,
                (Self::InBlankLine, _) if byte.is_ascii_whitespace() => Self::InBlankLine,
                _ => Self::InLine,
            };
        }
        bytes
    }
}

/// Returns the offset after the blank line that ends the header of `message`, or `None` if there is none.
pub(crate) fn find_header_end(message: &[u8]) -> Option<usize> {
    let mut scanner = HeaderEndScanner::default();
    let body = scanner.skip_header(message);
    (scanner == HeaderEndScanner::Finished).then(|| message.len() - body.len())
}

/// Returns true if `line` ends a header. Its LF may be missing at the end of the input.
pub(super) fn is_blank_line(line: &[u8]) -> bool {
    let mut scanner = HeaderEndScanner::LineStart;
    scanner.skip_header(line);
    matches!(scanner, HeaderEndScanner::InBlankLine | HeaderEndScanner::Finished)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_ends_at_the_first_blank_line_for_any_fragment_size() {
        for header in ["GET /\r\nA: b\r\n\r\n", "GET /\n\n", "GET /\r\r\n\r\r\n", "GET /\nA:\n \n\rB: c\n\r \n"] {
            let message = format!("{header}a\n\nb").into_bytes();
            assert_eq!(find_header_end(&message), Some(header.len()), "{header:?}");
            assert_eq!(find_header_end(&message[..header.len() - 1]), None, "{header:?}");
            for fragment_len in 1..message.len() {
                let mut scanner = HeaderEndScanner::default();
                let body: Vec<_> = message.chunks(fragment_len).map(|bytes| scanner.skip_header(bytes)).collect();
                assert_eq!(body.concat(), b"a\n\nb", "{header:?}");
            }
        }
    }
}
