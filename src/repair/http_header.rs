//! Updates an HTTP header block for a repaired payload.

use crate::http::{Capture, Head, parse_mime};

/// Fields that describe the stored body, and become invalid when it changes.
const STORED_BODY_FIELDS: [&str; 6] =
    ["Content-Encoding", "Transfer-Encoding", "Content-MD5", "Digest", "Content-Digest", "Repr-Digest"];

/// The length of a repaired body, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) enum BodyLength {
    Complete(u64),
    /// The server sent more, so the header must not declare this length.
    Truncated(u64),
}

/// Returns the Content-Length of `header`, if it is a number.
pub(super) fn parse_content_length(header: &Head<'_>) -> Option<u64> {
    str::from_utf8(header.get("Content-Length")?).ok()?.parse().ok()
}

/// Returns the Content-Type of `capture` with `label` as its charset, or `None` if it already has that charset.
/// `media_type` is the fallback if `capture` declares none.
pub(super) fn relabel_content_type(
    capture: &Capture<'_>,
    warc_content_type: Option<&[u8]>,
    media_type: &str,
    label: Option<&str>,
) -> Option<String> {
    if capture.content_type.as_ref().and_then(|content_type| content_type.charset.as_deref()) == label {
        return None;
    }
    let media_type = capture.media_type().unwrap_or(media_type);
    let values = capture.head.iter().flat_map(Head::content_types).chain(warc_content_type);
    let parsed = values.filter_map(|value| parse_mime(str::from_utf8(value).ok()?));
    let declared = parsed.filter(|mime| media_type.split_once('/') == Some((&mime.type_, &mime.subtype))).last();
    let mut mime = declared.or_else(|| media_type.parse().ok())?;
    mime.parameters.retain(|(name, _)| name != "charset");
    mime.parameters.extend(label.map(|label| ("charset".to_owned(), label.to_owned())));
    Some(mime.to_string().replacen(';', "; ", 1))
}

/// Serializes `header` with `content_type`, and for a new body of `length` bytes without codings. All other lines are
/// unchanged. Interim responses are omitted, because tools disagree on whether they are part of the payload.
pub(super) fn rewrite_header(
    header: &Head<'_>,
    block: &[u8],
    content_type: Option<&str>,
    length: Option<BodyLength>,
) -> Vec<u8> {
    let mut changes: Vec<(&str, Option<String>)> = Vec::new();
    changes.extend(content_type.map(|value| ("Content-Type", Some(value.to_owned()))));
    match length {
        Some(BodyLength::Complete(length)) => {
            changes.push(("Content-Length", Some(length.to_string())));
            let whole_range = || format!("bytes 0-{}/{length}", length.saturating_sub(1));
            changes.push(("Content-Range", header.get("Content-Range").map(|_| whole_range())));
        }
        // A decompressed body can exceed the declared length, at which a client would stop reading.
        Some(BodyLength::Truncated(length))
            if parse_content_length(header).is_none_or(|declared| declared <= length) =>
        {
            changes.push(("Content-Length", None));
        }
        Some(BodyLength::Truncated(_)) | None => {}
    }
    if length.is_some() {
        changes.extend(STORED_BODY_FIELDS.map(|name| (name, None)));
    }

    let (mut bytes, mut copied_offset) = (Vec::new(), header.start());
    for field in header.fields() {
        let Some((name, value)) = changes.iter_mut().find(|(name, _)| field.is(name)) else { continue };
        bytes.extend(&block[copied_offset..field.span.start]);
        copied_offset = field.span.end;
        // `take` leaves `None`, so duplicates of the field are removed.
        push_field(&mut bytes, name, value.take());
    }
    bytes.extend(&block[copied_offset..header.fields_end()]);
    if !bytes.is_empty() && !bytes.ends_with(b"\n") {
        bytes.extend(b"\r\n");
    }
    changes.into_iter().for_each(|(name, value)| push_field(&mut bytes, name, value));
    bytes.extend(b"\r\n");
    bytes
}

fn push_field(bytes: &mut Vec<u8>, name: &str, value: Option<String>) {
    if let Some(value) = value {
        bytes.extend(format!("{name}: {value}\r\n").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite_block(block: &str, content_type: Option<&str>, length: Option<u64>) -> String {
        let header = Head::parse(block.as_bytes()).unwrap();
        String::from_utf8(rewrite_header(&header, block.as_bytes(), content_type, length.map(BodyLength::Complete)))
            .unwrap()
    }

    #[test]
    fn only_invalidated_fields_change() {
        let block = "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\nserver : x\ncontent-type: a/b;\n charset=c\nodd line\n\
                     Content-Encoding: br\nContent-Type: a/b\nTransfer-Encoding: chunked\n\nbody";
        assert_eq!(
            rewrite_block(block, Some("a/b; charset=d"), Some(7)),
            "HTTP/2 200\nserver : x\nContent-Type: a/b; charset=d\r\nodd line\nContent-Length: 7\r\n\r\n"
        );
    }

    #[test]
    fn a_label_change_preserves_the_codings() {
        let block = "HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 4";
        assert_eq!(rewrite_block(block, Some("a/b"), None), format!("{block}\r\nContent-Type: a/b\r\n\r\n"));
    }
}
