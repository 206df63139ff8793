//! Parsing of WARC record headers.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter};

/// The value of `WARC-Type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named as in the standard")]
pub enum RecordType {
    Warcinfo,
    Response,
    Resource,
    Request,
    Metadata,
    Revisit,
    Conversion,
    Continuation,
    /// A type that the standard does not define.
    #[default]
    Other,
}

const OVERLAP_REASON: &str = "it is truncated, and another header starts inside it";
/// Maximum number of bytes of an invalid field value that an error message quotes.
const MAX_QUOTED_VALUE_LEN: usize = 40;

const TYPE_NAMES: [(&str, RecordType); 8] = [
    ("response", RecordType::Response),
    ("request", RecordType::Request),
    ("metadata", RecordType::Metadata),
    ("resource", RecordType::Resource),
    ("revisit", RecordType::Revisit),
    ("conversion", RecordType::Conversion),
    ("warcinfo", RecordType::Warcinfo),
    ("continuation", RecordType::Continuation),
];

impl RecordType {
    /// Returns the name and value of each type that the standard defines.
    pub fn named() -> impl Iterator<Item = (&'static str, Self)> {
        TYPE_NAMES.into_iter()
    }
}

/// A record's header fields in file order, including duplicates. Values are bytes, trimmed and unfolded.
///
/// ARC entries and loose pages get a synthesized WARC header, so that callers handle a single format.
#[derive(Clone, Debug)]
pub struct Header<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) index: HeaderIndex,
}

/// Values and byte ranges of the fields needed for every record, collected during parsing.
#[derive(Clone, Debug, Default)]
pub(super) struct HeaderIndex {
    /// The header length in bytes, including the blank line.
    pub len: usize,
    pub content_length: u64,
    pub record_type: RecordType,
    pub is_folded: bool,
    pub is_segmented: bool,
    /// The header's lines end in a bare LF, so the record terminator may too.
    pub has_bare_line_feeds: bool,
    truncated: bool,
    uri: Option<Range<usize>>,
    content_type: Option<Range<usize>>,
}

/// The reason why a byte sequence is not a valid header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum HeaderParseError {
    /// More input is needed.
    Incomplete,
    /// The input does not start with a version line.
    NotAHeader,
    /// The input starts with a version line, but is invalid at `offset`.
    Malformed { offset: usize, reason: Cow<'static, str> },
}

impl<'a> Header<'a> {
    /// Parses the WARC header at the start of `bytes`. Returns `None` if it is incomplete, invalid or has folded lines.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let index = index_header(bytes).ok().filter(|index| !index.is_folded)?;
        Some(Self { bytes: &bytes[..index.len], index })
    }

    /// Returns the header bytes, from the version line through the blank line.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Returns every field as a (name, value) pair.
    pub fn fields(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let bytes = self.bytes;
        split_lines(bytes).skip(1).filter_map(move |line| {
            let line = &bytes[line];
            let colon = memchr(b':', line)?;
            Some((line[..colon].trim_ascii(), line[colon + 1..].trim_ascii()))
        })
    }

    /// Returns the first value of the field `name`, matched case-insensitively.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.fields().find(|(field_name, _)| field_name.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value)
    }

    /// Like [`get`](Self::get), but strips the angle brackets around record ids and WARC 1.0 URIs.
    pub fn get_uri(&self, name: &str) -> Option<&'a [u8]> {
        self.get(name).map(strip_angle_brackets)
    }

    /// Returns the value of `WARC-Type`.
    pub fn record_type(&self) -> RecordType {
        self.index.record_type
    }

    /// Returns the value of `WARC-Type` in lower case, even for a non-standard type.
    pub fn type_name(&self) -> Cow<'static, str> {
        match TYPE_NAMES.iter().find(|(_, known)| *known == self.record_type()) {
            Some((name, _)) => Cow::Borrowed(name),
            None => String::from_utf8_lossy(self.get("WARC-Type").unwrap_or_default()).to_lowercase().into(),
        }
    }

    /// Returns `WARC-Target-URI` without angle brackets.
    pub fn target_uri(&self) -> Option<&'a [u8]> {
        self.index.uri.clone().map(|value| strip_angle_brackets(self.bytes[value].trim_ascii()))
    }

    /// Returns the record's `Content-Type`. For an HTTP message, this is not the type of the payload.
    pub fn content_type(&self) -> Option<&'a [u8]> {
        self.index.content_type.clone().map(|value| self.bytes[value].trim_ascii())
    }

    /// Returns `Content-Length`, the size of the block in the file.
    pub fn content_length(&self) -> u64 {
        self.index.content_length
    }

    /// Returns true if the record has a `WARC-Truncated` field.
    pub fn is_truncated(&self) -> bool {
        self.index.truncated
    }

    /// Returns `WARC-Segment-Number`, or `None` if the record is not segmented.
    pub fn segment_number(&self) -> Option<u64> {
        self.index.is_segmented.then(|| self.get("WARC-Segment-Number").and_then(parse_decimal)).flatten()
    }

    pub(super) fn mark_truncated(&mut self) {
        self.index.truncated = true;
    }
}

/// Removes the enclosing angle brackets from `uri`, if present.
pub(crate) fn strip_angle_brackets(uri: &[u8]) -> &[u8] {
    uri.strip_prefix(b"<").and_then(|inner| inner.strip_suffix(b">")).unwrap_or(uri)
}

/// Returns the range of each LF-terminated line, excluding the LF.
fn split_lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    memchr_iter(b'\n', bytes).map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

/// Parses an unsigned integer. Saturates on overflow, so that an oversized length exceeds its limit instead of
/// wrapping.
pub(super) fn parse_decimal(digits: &[u8]) -> Option<u64> {
    let append = |sum: u64, digit: &u8| sum.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
    (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then(|| digits.iter().fold(0, append))
}

/// Checks that `bytes` start with a version line such as `WARC/1.0`.
pub(super) fn check_version_line(bytes: &[u8]) -> Result<(), HeaderParseError> {
    const MAX_VERSION_LEN: usize = 16;
    let (name, rest) = bytes.split_at(bytes.len().min(5));
    if !name.eq_ignore_ascii_case(&b"WARC/"[..name.len()]) {
        return Err(HeaderParseError::NotAHeader);
    }
    match rest.iter().take(MAX_VERSION_LEN).position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b' ' | b'\r')) {
        Some(end) if rest[end] == b'\n' && rest[0].is_ascii_digit() => Ok(()),
        None if rest.len() < MAX_VERSION_LEN => Err(HeaderParseError::Incomplete),
        _ => Err(HeaderParseError::NotAHeader),
    }
}

/// Indexes the header at the start of `bytes`. If `is_folded` is set, only `len` is valid: call [`unfold_header`] and
/// index the result.
pub(super) fn index_header(bytes: &[u8]) -> Result<HeaderIndex, HeaderParseError> {
    check_version_line(bytes)?;
    let mut index = HeaderIndex::default();
    let (mut length, mut record_type) = (None, None);
    for range in split_lines(bytes).skip(1) {
        let (offset, line) = (range.start, &bytes[range.clone()]);
        // Dispatching on the first letters of a name is much cheaper than splitting every line.
        let field = |name: &[u8]| find_value_start(line, name).map(|start| offset + start..range.end);
        match line {
            [] | [b'\r'] => {
                (index.len, index.has_bare_line_feeds) = (range.end + 1, line.is_empty());
                return build_header_index(
                    index,
                    length.map(|value| &bytes[value]),
                    record_type.map(|value| &bytes[value]),
                );
            }
            [b' ' | b'\t', ..] => index.is_folded = true,
            [b'C' | b'c', ..] => {
                length = length.or_else(|| field(b"Content-Length"));
                index.content_type = index.content_type.or_else(|| field(b"Content-Type"));
            }
            [_, _, _, _, b'-', b'T' | b't', ..] => {
                if let Some(value) = field(b"WARC-Type") {
                    if record_type
                        .replace(value)
                        .is_some_and(|first| contains_version_line(&bytes[first.start..offset]))
                    {
                        return Err(HeaderParseError::Malformed { offset, reason: OVERLAP_REASON.into() });
                    }
                } else if let Some(value) = field(b"WARC-Target-URI") {
                    index.uri.get_or_insert(value);
                } else {
                    index.truncated |= field(b"WARC-Truncated").is_some();
                }
            }
            [_, _, _, _, b'-', b'S' | b's', ..] => index.is_segmented |= field(b"WARC-Segment-Number").is_some(),
            [_, _, _, _, b'/', ..] if check_version_line(&bytes[offset..]).is_ok() => {
                return Err(HeaderParseError::Malformed { offset, reason: OVERLAP_REASON.into() });
            }
            _ => {}
        }
    }
    Err(HeaderParseError::Incomplete)
}

fn contains_version_line(fields: &[u8]) -> bool {
    memchr::memmem::find(fields, b"WARC/").is_some()
}

fn find_value_start(line: &[u8], name: &[u8]) -> Option<usize> {
    let (field_name, rest) = line.split_at_checked(name.len())?;
    let value = rest.trim_ascii_start().strip_prefix(b":")?;
    (field_name == name || field_name.eq_ignore_ascii_case(name)).then(|| line.len() - value.len())
}

fn build_header_index(
    mut index: HeaderIndex,
    length: Option<&[u8]>,
    record_type: Option<&[u8]>,
) -> Result<HeaderIndex, HeaderParseError> {
    if index.is_folded {
        return Ok(index);
    }
    let offset = index.len;
    let build_error = |reason: String| HeaderParseError::Malformed { offset, reason: reason.into() };
    let record_type = record_type.ok_or_else(|| build_error("it has no WARC-Type".into()))?.trim_ascii();
    let length = length.ok_or_else(|| build_error("it has no Content-Length".into()))?.trim_ascii();
    index.content_length = parse_decimal(length).ok_or_else(|| {
        let value = length[..length.len().min(MAX_QUOTED_VALUE_LEN)].escape_ascii();
        build_error(format!("Content-Length \"{value}\" is not a non-negative integer"))
    })?;
    let known = TYPE_NAMES.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(record_type));
    index.record_type = known.map_or(RecordType::Other, |&(_, known)| known);
    Ok(index)
}

/// Writes `header` to `output`, joining each folded line to the previous line with a space.
pub(super) fn unfold_header(header: &[u8], output: &mut Vec<u8>) {
    output.clear();
    for line in split_lines(header).map(|line| &header[line]) {
        if matches!(line, [b' ' | b'\t', ..]) {
            output.truncate(output.trim_ascii_end().len());
            output.push(b' ');
        }
        output.extend_from_slice(line.trim_ascii());
        output.extend_from_slice(b"\r\n");
    }
}

/// Writes a WARC header to `output` for a record that has none. Omits `fields` with an empty value.
pub(super) fn synthesize_header(fields: &[(&str, &[u8])], content_length: u64, output: &mut Vec<u8>) -> HeaderIndex {
    output.clear();
    output.extend_from_slice(b"WARC/1.1\r\n");
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        output.extend_from_slice(name.as_bytes());
        output.extend_from_slice(b": ");
        output.extend(value.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }));
        output.extend_from_slice(b"\r\n");
    }
    output.extend_from_slice(format!("Content-Length: {content_length}\r\n\r\n").as_bytes());
    index_header(output).expect("fields include WARC-Type, and no value contains a line terminator")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_preserve_order_duplicates_and_bytes() {
        let bytes =
            b"warc/1.0\nwarc-type : RESPONSE\nX: 1\nX: \xff\nWARC-Target-URI: <a b>\nContent-Length: 07\n\nrest";
        let header = Header::parse(bytes).unwrap();
        assert_eq!(header.record_type(), RecordType::Response);
        assert_eq!((header.target_uri(), header.content_length()), (Some(&b"a b"[..]), 7));
        let duplicates: Vec<_> = header.fields().filter(|(name, _)| name == b"X").map(|(_, value)| value).collect();
        assert_eq!(duplicates, [b"1", b"\xff"]);
    }

    #[test]
    fn invalid_content_length_is_quoted_in_the_error() {
        let bytes = b"WARC/1.0\r\nWARC-Type: resource\r\nContent-Length: -1\r\n\r\n";
        let Err(HeaderParseError::Malformed { reason, .. }) = index_header(bytes) else {
            panic!("expected a malformed header")
        };
        assert_eq!(reason, "Content-Length \"-1\" is not a non-negative integer");
    }

    #[test]
    fn any_value_may_be_folded() {
        let bytes = b"WARC/1.0\r\nWARC-Type:\r\n resource\r\nContent-Length:\r\n\t12\r\nX: a\r\n  b\r\n\r\n";
        assert!(index_header(bytes).unwrap().is_folded);
        let mut unfolded = Vec::new();
        unfold_header(bytes, &mut unfolded);
        let header = Header::parse(&unfolded).unwrap();
        assert_eq!((header.content_length(), header.get("x")), (12, Some(&b"a b"[..])));
    }

    #[test]
    fn truncated_header_does_not_merge_with_next_header() {
        let bytes = b"WARC/1.0\r\nWARC-Type: request\r\nWARC-Date: 20WARC/1.0\r\nWARC-Type: response\r\n";
        assert!(matches!(index_header(bytes), Err(HeaderParseError::Malformed { .. })));
    }
}
