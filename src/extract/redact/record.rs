//! Computes the redacted version of one record. The payload of a capture never changes, since it is the evidence.

use super::text::{redact_field, redact_text};
use crate::archive::digest::PAYLOAD_DIGEST;
use crate::archive::writer::NewHeader;
use crate::archive::{Header, Record, RecordType};
use crate::http::{Capture, find_header_end};

/// Lists the parts of a record that were redacted.
const REDACTED_FIELD: &str = "Mojiscope-Redacted";

/// The fields that describe a request body, and are removed with it.
const REQUEST_BODY_FIELDS: [&str; 7] = [
    "Content-Length",
    "Content-Encoding",
    "Transfer-Encoding",
    "Content-MD5",
    "Digest",
    "Content-Digest",
    "Repr-Digest",
];

/// A record without its credentials.
pub(super) struct RedactedRecord {
    pub header: NewHeader,
    /// The start of the new block.
    pub prefix: Vec<u8>,
    /// The offset from which the original block follows `prefix`, or `None` if `prefix` is the whole new block.
    pub suffix_offset: Option<usize>,
}

/// Returns true if `record.block` contains every byte that [`redact_record`] has to examine.
pub(super) fn is_redaction_range_buffered(record: &Record<'_>) -> bool {
    record.is_whole()
        || match record.header.record_type() {
            RecordType::Request => find_request_body_offset(record.block) < record.block.len(),
            _ if is_crawler_text(record) => false,
            _ => Capture::from_record(record).head.is_none_or(|http_header| http_header.is_complete()),
        }
}

/// Returns the redacted version of `record`, or `None` if it has no credentials.
pub(super) fn redact_record(record: &Record<'_>) -> Option<RedactedRecord> {
    let (mut header, mut parts) = (NewHeader::from(&record.header), Vec::new());
    if header.map_values(|name, value| redact_field(name.as_bytes(), value)) {
        parts.push("warc-header");
    }
    let (prefix, suffix_offset) = if is_crawler_text(record) {
        let text = redact_text(record.block);
        if text != record.block {
            parts.push("block");
            update_payload_digest(&mut header, &text);
        }
        (text, None)
    } else {
        let is_request = record.header.record_type() == RecordType::Request;
        let body_offset = match is_request {
            true => find_request_body_offset(record.block),
            false => Capture::from_record(record).head.map_or(0, |http_header| http_header.body_start()),
        };
        let (http_header, body) = record.block.split_at(body_offset);
        // A login form can give its fields any names and encoding, so no request body is kept.
        let removes_body = is_request && !body.trim_ascii().is_empty();
        let new_http_header = redact_http_header(http_header, if removes_body { &REQUEST_BODY_FIELDS } else { &[] });
        if new_http_header != http_header {
            parts.push("http-header");
        }
        if removes_body {
            parts.push("request-body");
            update_payload_digest(&mut header, b"");
        }
        (new_http_header, (!removes_body).then_some(body_offset))
    };
    if parts.is_empty() {
        return None;
    }
    header.set_field_unchecked(REDACTED_FIELD, parts.join(", "));
    Some(RedactedRecord { header, prefix, suffix_offset })
}

/// Returns true if the block is text that the crawler wrote: its settings, its log or its notes on a capture.
fn is_crawler_text(record: &Record<'_>) -> bool {
    let is_binary = || record.header.content_type().is_some_and(|media_type| media_type.starts_with(b"image/"));
    match record.header.record_type() {
        RecordType::Warcinfo | RecordType::Metadata | RecordType::Other => !is_binary(),
        RecordType::Resource => has_crawler_uri(&record.header) && !is_binary(),
        _ => false,
    }
}

fn has_crawler_uri(header: &Header<'_>) -> bool {
    let uri = header.target_uri().unwrap_or_default().to_ascii_lowercase();
    [&b"metadata:"[..], b"urn:x-wpull:", b"urn:pageinfo:", b"youtube-dl:"].iter().any(|prefix| uri.starts_with(prefix))
}

fn update_payload_digest(header: &mut NewHeader, payload: &[u8]) {
    if header.get(PAYLOAD_DIGEST).is_some() {
        header.set_field_unchecked(PAYLOAD_DIGEST, header.get_digest_format(PAYLOAD_DIGEST).hash_bytes(payload));
    }
}

/// Returns the offset after the first blank line of the request `block`, or its length if there is none.
fn find_request_body_offset(block: &[u8]) -> usize {
    let start = block.len() - block.trim_ascii_start().len();
    find_header_end(&block[start..]).map_or(block.len(), |header_len| start + header_len)
}

/// Returns `http_header` with each field redacted, and without the fields in `removed_names`. It may have interim responses.
fn redact_http_header(http_header: &[u8], removed_names: &[&str]) -> Vec<u8> {
    let mut output = Vec::with_capacity(http_header.len());
    // A line that starts with white space continues the field before it.
    for lines in http_header.chunk_by(|&byte, next| byte != b'\n' || b" \t".contains(next)) {
        // The name of an HTTP/2 pseudo-header starts with a colon.
        let colon_index = lines.iter().skip(1).position(|&byte| byte == b':').map(|index| index + 1);
        let name = colon_index.map(|index| lines[..index].trim_ascii()).filter(|name| !name.contains(&b' '));
        let (Some(colon_index), Some(name)) = (colon_index, name) else {
            output.extend(redact_text(lines));
            continue;
        };
        if removed_names.iter().any(|removed| name.eq_ignore_ascii_case(removed.as_bytes())) {
            continue;
        }
        let value_end = lines.trim_ascii_end().len();
        let value = lines[colon_index + 1..value_end].trim_ascii_start();
        output.extend_from_slice(&lines[..value_end - value.len()]);
        output.extend(redact_field(name, value));
        output.extend_from_slice(&lines[value_end..]);
    }
    output
}
