//! Compares the length of a stored body with the length that its HTTP header declares.

use super::response_header::starts_with_ignore_case;
use super::{Doubt, Head, Payload};

/// Some crawlers store a line terminator after a header that has no body.
const MAX_PADDING_BYTES: usize = 4;

/// Smaller differences come from miscounted line terminators or from the framing of a content coding.
const MIN_MISSING_BYTES: u64 = 64;

/// Minimum stored length, as a percentage of Content-Length. Converting CRLF to LF removes less than the rest.
const MIN_STORED_PERCENT: u64 = 90;

/// The same minimum if the body was evidently rewritten under its original header.
const MIN_REWRITTEN_PERCENT: u64 = 50;

/// Number of trailing bytes searched for `</html>`, which comments and scripts may follow.
const END_TAG_SEARCH_BYTES: usize = 512;

/// Returns true if `status` forbids a body (RFC 9110, section 6.4.1 and 15.3.6).
pub(crate) fn is_bodyless_status(status: u16) -> bool {
    matches!(status, 100..200 | 204 | 205 | 304)
}

/// Returns true if the response has no body, as opposed to a body of length 0. A response to HEAD is recognised
/// without its request record: its header describes a body that is absent.
pub(super) fn has_no_body(header: &Head, stored_body: &[u8]) -> bool {
    stored_body.len() <= MAX_PADDING_BYTES
        && stored_body.iter().all(|byte| b"\r\n".contains(byte))
        && header.status().is_some_and(|status| {
            is_bodyless_status(status) || header.get_content_length().is_none_or(|it| it > stored_body.len() as u64)
        })
}

/// Returns true for a 206 response whose range is not the whole resource.
pub(super) fn is_partial_response(header: &Head) -> bool {
    header.status() == Some(206) && get_full_range_length(header).is_none()
}

/// Returns true if Content-Range starts at offset 0.
pub(super) fn is_prefix_range(header: &Head) -> bool {
    parse_prefix_range(header).is_some()
}

/// Returns the length of the resource if Content-Range covers all of it.
fn get_full_range_length(header: &Head) -> Option<u64> {
    let (last_offset, total) = parse_prefix_range(header)?.split_once('/')?;
    total.parse().ok().filter(|&total| last_offset.parse::<u64>().is_ok_and(|last| last.checked_add(1) == Some(total)))
}

/// Returns the `LAST/TOTAL` part of a Content-Range that starts at offset 0.
fn parse_prefix_range<'a>(header: &Head<'a>) -> Option<&'a str> {
    let value = header.get("content-range").filter(|value| starts_with_ignore_case(value, b"bytes 0-"))?;
    str::from_utf8(&value["bytes 0-".len()..]).ok()
}

/// Returns [`Doubt::ShortBody`] if `stored_body` is far shorter than `response_header` declares.
pub(super) fn check_body_length(header: &Head, stored_body: &[u8], payload: &Payload) -> Option<Doubt> {
    let range_length = || (header.status() == Some(206)).then(|| get_full_range_length(header))?;
    let (declared, stored) = (header.get_content_length().or_else(range_length)?, stored_body.len() as u64);
    // A coding that was decoded has marked its own end, and Transfer-Encoding overrides Content-Length.
    if declared.saturating_sub(stored) < MIN_MISSING_BYTES
        || !payload.undone().is_empty()
        || header.get("transfer-encoding").is_some()
    {
        return None;
    }
    let is_rewritten = header.declares_codings() || has_html_end_tag(stored_body);
    let min_percent = if is_rewritten { MIN_REWRITTEN_PERCENT } else { MIN_STORED_PERCENT };
    (stored * 100 < declared.saturating_mul(min_percent)).then_some(Doubt::ShortBody { stored, declared })
}

fn has_html_end_tag(body: &[u8]) -> bool {
    let suffix = &body[body.len().saturating_sub(END_TAG_SEARCH_BYTES)..];
    suffix.windows("</html>".len()).any(|window| window.eq_ignore_ascii_case(b"</html>"))
}
