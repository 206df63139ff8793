//! Parses the header block of a stored HTTP response as leniently as browsers do.

use std::ops::Range;

use super::header_end::is_blank_line;

/// An HTTP response header. Every span is a byte range of the block that it was parsed from.
#[derive(Clone, Debug)]
pub struct Head<'a> {
    /// The block up to the first byte of the body.
    bytes: &'a [u8],
    start: usize,
    fields: Range<usize>,
    status: Option<u16>,
    complete: bool,
    /// The lines from the first Content-Type to the last, so that the common case needs no second pass.
    content_types: Range<usize>,
    /// Likewise for Transfer-Encoding and Content-Encoding.
    codings: Range<usize>,
    /// Likewise for Content-Length.
    content_lengths: Range<usize>,
}

/// One field of a [`Head`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// The name as written.
    pub name: &'a [u8],
    /// The value without surrounding white space. A folded value retains its line breaks.
    pub value: &'a [u8],
    /// The range of all lines of the field, including their terminators.
    pub span: Range<usize>,
    /// The range of [`value`](Self::value).
    pub value_span: Range<usize>,
}

impl Field<'_> {
    /// Returns true if the field is called `name`, ignoring case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }
}

impl<'a> Head<'a> {
    /// Parses the final response header at the start of `block`, skipping interim (1xx) responses.
    ///
    /// ```
    /// let block = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\ncontent-type : text/html\n\n<p>";
    /// let head = mojiscope::http::Head::parse(block).unwrap();
    /// assert_eq!(head.status(), Some(200));
    /// assert_eq!(head.get("Content-Type"), Some(&b"text/html"[..]));
    /// assert_eq!(&block[head.body_start()..], b"<p>");
    /// ```
    pub fn parse(block: &'a [u8]) -> Option<Self> {
        Self::parse_last_header(block, |status| (100..200).contains(&status))
            .or_else(|| Self::parse_without_status_line(block))
    }

    /// Parses the last header in the output of `curl -i`, which also prints those of redirects, challenges and a proxy.
    pub fn parse_transcript(block: &'a [u8]) -> Option<Self> {
        Self::parse_last_header(block, |_| true)
    }

    fn parse_last_header(block: &'a [u8], may_precede: impl Fn(u16) -> bool) -> Option<Self> {
        let mut header = Self::parse_with_status_line(block, 0)?;
        while header.status.is_some_and(&may_precede)
            && let Some(next) = Self::parse_with_status_line(block, header.body_start())
        {
            header = next;
        }
        Some(header)
    }

    fn parse_with_status_line(block: &'a [u8], offset: usize) -> Option<Self> {
        // Browsers skip up to four bytes before the status line, such as the previous response's line terminator.
        const MAX_LEADING_BYTES: usize = 4;
        let start = offset
            + block[offset..].iter().take(MAX_LEADING_BYTES).take_while(|byte| byte.is_ascii_whitespace()).count();
        if !block.get(start..start + 4)?.eq_ignore_ascii_case(b"HTTP") {
            return None;
        }
        let end = find_line_end(block, start);
        let line = &block[start..end];
        let version = line.split(u8::is_ascii_whitespace).next()?;
        let status = parse_status_code(&line[version.len()..]);
        let is_version = !version.contains(&b':') && (status.is_some() || version.get(4) == Some(&b'/'));
        is_version.then(|| Self::read_fields(block, start, end, status))
    }

    /// Parses a Funnelback header, which has no status line. To avoid matching plain text, it must have a Content-Type
    /// or an `X-Funnelback-` field.
    fn parse_without_status_line(block: &'a [u8]) -> Option<Self> {
        let name_length = block.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'-')?;
        if name_length == 0 || block[name_length] != b':' {
            return None;
        }
        let header = Self::read_fields(block, 0, 0, None);
        let is_funnelback_field = |field: Field| starts_with_ignore_case(field.name, b"x-funnelback-");
        (header.complete && (!header.content_types.is_empty() || header.fields().any(is_funnelback_field)))
            .then_some(header)
    }

    fn read_fields(block: &'a [u8], start: usize, first_field: usize, status: Option<u16>) -> Self {
        let (mut content_types, mut codings, mut content_lengths) = (0..0, 0..0, 0..0);
        let mut offset = first_field;
        let (body_start, complete) = loop {
            let Some(&first) = block.get(offset) else { break (offset, false) };
            if first == b'<' {
                // A field cannot start with `<`, so the server omitted the blank line.
                break (offset, true);
            }
            if first == b'\r' || first == b'\n' {
                let end = find_line_end(block, offset);
                if is_blank_line(&block[offset..end]) {
                    break (end, true);
                }
            }
            let end = find_field_end(block, offset);
            if matches!(first | 0x20, b'c' | b't') {
                let line = &block[offset..end];
                if starts_with_ignore_case(line, b"content-type") {
                    extend_range(&mut content_types, offset..end);
                } else if starts_with_ignore_case(line, b"content-encoding")
                    || starts_with_ignore_case(line, b"transfer-encoding")
                {
                    extend_range(&mut codings, offset..end);
                } else if starts_with_ignore_case(line, b"content-length") {
                    extend_range(&mut content_lengths, offset..end);
                }
            }
            offset = end;
        };
        Self {
            bytes: &block[..body_start],
            start,
            fields: first_field..offset,
            status,
            complete,
            content_types,
            codings,
            content_lengths,
        }
    }

    /// Returns the status code, or `None` if the status line is missing or has no code.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// Returns the offset of this header, which follows any interim responses.
    pub fn start(&self) -> usize {
        self.start
    }

    /// Returns the offset of the blank line, at which a new field can be inserted.
    pub fn fields_end(&self) -> usize {
        self.fields.end
    }

    /// Returns the offset of the stored body.
    pub fn body_start(&self) -> usize {
        self.bytes.len()
    }

    /// Returns false if the block ends inside the header.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Returns the fields in order, including duplicates. Lines without a colon are skipped.
    pub fn fields(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.parse_fields_in_range(self.fields.clone())
    }

    /// Returns the value of the first field called `name`.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.fields().find(|field| field.is(name)).map(|field| field.value)
    }

    /// Returns the value of each Content-Type field.
    pub fn content_types(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.parse_fields_in_range(self.content_types.clone())
            .filter(|field| field.is("content-type"))
            .map(|field| field.value)
    }

    /// Returns the value of the first Content-Length field, if it is a number.
    pub(super) fn get_content_length(&self) -> Option<u64> {
        let field =
            self.parse_fields_in_range(self.content_lengths.clone()).find(|field| field.is("content-length"))?;
        str::from_utf8(field.value).ok()?.parse().ok()
    }

    /// Returns the names of the declared codings, in the order in which the server applied them.
    pub(super) fn list_declared_codings(&self) -> impl Iterator<Item = &'a [u8]> {
        ["content-encoding", "transfer-encoding"]
            .into_iter()
            .flat_map(|name| self.parse_fields_in_range(self.codings.clone()).filter(move |field| field.is(name)))
            .flat_map(|field| field.value.split(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
    }

    pub(super) fn declares_codings(&self) -> bool {
        !self.codings.is_empty()
    }

    fn parse_fields_in_range(&self, lines: Range<usize>) -> impl Iterator<Item = Field<'a>> + use<'a> {
        parse_fields(&self.bytes[..lines.end], lines.start)
    }

    /// Returns the lines from the first Content-Type field to the last.
    pub(super) fn get_content_type_lines(&self) -> &'a [u8] {
        &self.bytes[self.content_types.clone()]
    }
}

/// Parses the fields of `bytes`, starting at `offset`.
pub(super) fn parse_fields(bytes: &[u8], mut offset: usize) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        while offset < bytes.len() {
            let span = offset..find_field_end(bytes, offset);
            offset = span.end;
            if let Some(field) = split_field(bytes, span) {
                return Some(field);
            }
        }
        None
    })
}

fn split_field(bytes: &[u8], span: Range<usize>) -> Option<Field<'_>> {
    let line = &bytes[span.clone()];
    let colon = line.iter().position(|&byte| byte == b':')?;
    let untrimmed = line[colon + 1..].trim_ascii_end();
    let value = untrimmed.trim_ascii_start();
    let value_end = span.start + colon + 1 + untrimmed.len();
    Some(Field { name: line[..colon].trim_ascii_end(), value, span, value_span: value_end - value.len()..value_end })
}

fn parse_status_code(after_version: &[u8]) -> Option<u16> {
    let digits = after_version.trim_ascii_start().get(..3)?;
    digits.iter().try_fold(0, |code, &digit| digit.is_ascii_digit().then(|| code * 10 + u16::from(digit - b'0')))
}

fn find_line_end(bytes: &[u8], offset: usize) -> usize {
    memchr::memchr(b'\n', &bytes[offset..]).map_or(bytes.len(), |length| offset + length + 1)
}

/// Returns the end offset of the line at `offset`, including its folded continuation lines.
fn find_field_end(bytes: &[u8], offset: usize) -> usize {
    let mut end = find_line_end(bytes, offset);
    while matches!(bytes.get(end), Some(b' ' | b'\t')) {
        end = find_line_end(bytes, end);
    }
    end
}

fn extend_range(lines: &mut Range<usize>, addition: Range<usize>) {
    *lines = if lines.end == 0 { addition } else { lines.start..addition.end };
}

pub(super) fn starts_with_ignore_case(bytes: &[u8], prefix: &[u8]) -> bool {
    bytes.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_status_and_body(block: &str) -> Option<(Option<u16>, &str)> {
        Head::parse(block.as_bytes()).map(|header| (header.status(), &block[header.body_start()..]))
    }

    #[test]
    fn nonstandard_status_lines_are_parsed() {
        for line in ["HTTP/1.1 200 OK", "HTTP/2 200", "http/1.0  200", "HTTPX/1.1 200 OK", "\r\nHTTP 200 \u{e9}"] {
            assert_eq!(
                parse_status_and_body(&format!("{line}\r\nA: b\r\n\r\nbody")),
                Some((Some(200), "body")),
                "{line}"
            );
        }
        assert_eq!(parse_status_and_body("HTTP/1.1 OK\n\nbody"), Some((None, "body")));
    }

    #[test]
    fn plain_text_is_not_parsed_as_a_header() {
        for text in ["", "http://example.org/ 200\n\n", "HTTP is a protocol\n\n", "User-agent: *\n\n", "SSH-2.0\r\n"] {
            assert_eq!(parse_status_and_body(text), None, "{text}");
        }
    }

    #[test]
    fn fields_without_a_status_line_are_a_header() {
        assert_eq!(parse_status_and_body("Content-Type: text/html\n\nbody"), Some((None, "body")));
        assert_eq!(parse_status_and_body("X-Funnelback-AA-Domain: a\r\n\r\nbody"), Some((None, "body")));
    }

    #[test]
    fn only_interim_responses_are_skipped_except_in_a_transcript() {
        let block = "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 301 Moved\r\n\r\nHTTP/1.1 200 OK\r\n\r\nbody";
        assert_eq!(parse_status_and_body(block), Some((Some(301), "HTTP/1.1 200 OK\r\n\r\nbody")));
        assert_eq!(Head::parse_transcript(block.as_bytes()).unwrap().status(), Some(200));
        assert_eq!(parse_status_and_body("HTTP/1.1 101 Switching\r\n\r\nframes"), Some((Some(101), "frames")));
    }

    #[test]
    fn a_missing_blank_line_loses_no_markup() {
        assert_eq!(parse_status_and_body("HTTP/1.0 200 OK\nA: b\n<p>one\n\ntwo"), Some((Some(200), "<p>one\n\ntwo")));
        assert!(!Head::parse(b"HTTP/1.0 200 OK\nA: b").unwrap().is_complete());
    }

    #[test]
    fn spans_cover_folded_and_empty_fields() {
        let block = b"HTTP/1.1 200 OK\r\nno colon\r\nContent-Type : a/b;\r\n\tcharset=x \r\nEmpty:\r\n\r\n";
        let header = Head::parse(block).unwrap();
        let [folded, empty] = &header.fields().collect::<Vec<_>>()[..] else { panic!("two fields") };
        assert_eq!(&block[folded.span.clone()], b"Content-Type : a/b;\r\n\tcharset=x \r\n");
        assert_eq!(&block[folded.value_span.clone()], b"a/b;\r\n\tcharset=x");
        assert_eq!(&block[empty.value_span.start..], b"\r\n\r\n");
        assert_eq!(&block[header.fields_end()..], b"\r\n");
    }
}
