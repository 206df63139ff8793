//! Encodes the records that replace a repaired page and its revisits.

use super::http_header::{self, BodyLength};
use super::page::RepairedPage;
use crate::archive::digest::{Digest, PAYLOAD_DIGEST};
use crate::archive::writer::{DigestScope, Encoded, Encoder, NewHeader, WriteError};
use crate::archive::{Format, Record};
use crate::http::Capture;
use crate::pipeline::{Found, Visit};

const REPAIR_FIELD: &str = "Mojiscope-Repair";
/// Each digest, and the field that keeps its value from before the first repair.
const ORIGINAL_DIGEST_FIELDS: [(&str, &str); 2] = [
    ("WARC-Payload-Digest", "Mojiscope-Original-Payload-Digest"),
    ("WARC-Block-Digest", "Mojiscope-Original-Block-Digest"),
];

/// The new header values of a page and of its revisits.
#[derive(Clone, Debug)]
pub(super) struct UpdatedMetadata {
    media_type: &'static str,
    label: Option<Box<str>>,
    /// The digest and length of the new body. `None` if only the label was wrong, and the stored body stays.
    body: Option<(String, BodyLength)>,
}

impl UpdatedMetadata {
    pub fn new(found: &Found<'_>, page: &RepairedPage) -> Self {
        let is_new = page.body != found.page.body;
        let stored_label = found.capture.content_type.as_ref().and_then(|stored| stored.charset.as_deref());
        Self {
            media_type: found.page.kind.media_type(),
            label: page.header_label.as_deref().or(stored_label).map(Box::from),
            body: is_new.then(|| (compute_payload_digest(found.record, &page.body), get_body_length(found, page))),
        }
    }

    /// Updates `header` and returns the new HTTP header, which is empty if the record has none.
    fn update_headers(
        &self,
        record: &Record<'_>,
        capture: &Capture<'_>,
        header: &mut NewHeader,
    ) -> Result<Vec<u8>, WriteError> {
        if let Some((digest, _)) = &self.body {
            header.set_field_unchecked("WARC-Payload-Digest", digest);
        }
        let content_type = http_header::relabel_content_type(
            capture,
            record.header.content_type(),
            self.media_type,
            self.label.as_deref(),
        );
        let Some(old_http_header) = &capture.head else {
            // A revisit without an HTTP header is replayed with that of its original.
            if let Some(content_type) = content_type.filter(|_| !record.block.is_empty()) {
                header.set("Content-Type", content_type)?;
            }
            return Ok(Vec::new());
        };
        Ok(http_header::rewrite_header(
            old_http_header,
            record.block,
            content_type.as_deref(),
            self.body.as_ref().map(|&(_, length)| length),
        ))
    }
}

/// Returns the digest of `payload` in the algorithm and encoding that `record` uses.
fn compute_payload_digest(record: &Record<'_>, payload: &[u8]) -> String {
    NewHeader::from(&record.header).get_digest_format(PAYLOAD_DIGEST).hash_bytes(payload)
}

fn get_body_length(found: &Found<'_>, page: &RepairedPage) -> BodyLength {
    let (length, stored_length) = (page.body.len() as u64, found.capture.stored_body.len() as u64);
    let is_truncated = match found.capture.head.as_ref().and_then(http_header::parse_content_length) {
        // Not every crawler marks a body that ended early.
        Some(declared) if declared > stored_length.max(found.page.body.len() as u64) => true,
        // Some crawlers rewrite Content-Length to the length that they stored, and that has to be updated.
        declared => found.page.truncated && declared != Some(stored_length),
    };
    if is_truncated { BodyLength::Truncated(length) } else { BodyLength::Complete(length) }
}

/// Encodes the record for a repaired page. It keeps its id and date, by which requests, metadata and indexes refer to
/// it.
pub(super) fn encode_repaired_page(
    found: &Found<'_>,
    page: &RepairedPage,
    encoder: &Encoder,
) -> Result<Encoded, WriteError> {
    let (record, metadata) = (found.record, UpdatedMetadata::new(found, page));
    let mut header = NewHeader::from(&record.header);
    if record.format == Format::Segmented {
        header.remove("WARC-Segment-Number");
        header.remove("WARC-Segment-Total-Length");
        // The block digest covers only the first segment.
        header.remove("WARC-Block-Digest");
        if found.page.truncated && header.get("WARC-Truncated").is_none() {
            header.set_field_unchecked("WARC-Truncated", "unspecified");
        }
    }
    if header.get("WARC-Payload-Digest").is_none() {
        header.set_field_unchecked("WARC-Payload-Digest", compute_payload_digest(record, found.capture.stored_body));
    }
    preserve_original_digests(&mut header)?;
    for finding in &page.repaired {
        let chain = if finding.chain.0.is_empty() { String::new() } else { format!("; undid=\"{}\"", finding.chain) };
        append_repair_note(&mut header, &format!("{}; count={}{chain}", finding.rule, finding.count))?;
    }
    let mut block = metadata.update_headers(record, found.capture, &mut header)?;
    block.extend_from_slice(if metadata.body.is_some() { &page.body } else { found.capture.stored_body });
    if metadata.body.is_some() && record.format != Format::Funnelback {
        return encoder.encode_record_fast(header, &block);
    }
    encoder.encode_replacement(record, header, &block, DigestScope::BlockAndPayload)
}

/// Encodes the record for a revisit of a repaired page, or returns `None` if it needs no update. Replay tools serve its
/// HTTP header with the original's payload.
pub(super) fn encode_revisit(
    visit: &Visit<'_>,
    metadata: &UpdatedMetadata,
    encoder: &Encoder,
) -> Result<Option<Encoded>, WriteError> {
    let (record, capture) = (visit.record, visit.capture);
    // A 304 response describes no body, and its digest may be that of its own empty payload.
    let is_bodiless = capture.status() == Some(304);
    let declared = record.header.get("WARC-Payload-Digest").and_then(Digest::parse);
    if is_bodiless && declared.is_none_or(|declared| declared == Digest::compute(declared.algorithm, b"")) {
        return Ok(None);
    }
    let mut header = NewHeader::from(&record.header);
    preserve_original_digests(&mut header)?;
    append_repair_note(&mut header, "revisit-of-mended-record")?;
    let new_http_header = metadata.update_headers(record, capture, &mut header)?;
    let block = if is_bodiless { record.block.to_vec() } else { [&new_http_header, capture.stored_body].concat() };
    encoder.encode_replacement(record, header, &block, DigestScope::BlockAndPayload).map(Some)
}

/// Appends `note` to the list in `REPAIR_FIELD`. WARC 1.1 allows only `WARC-Concurrent-To` to be repeated.
fn append_repair_note(header: &mut NewHeader, note: &str) -> Result<(), WriteError> {
    let notes: Vec<_> = header.get(REPAIR_FIELD).into_iter().chain([note.as_bytes()]).collect();
    header.set(REPAIR_FIELD, notes.join(&b", "[..])).map(drop)
}

fn preserve_original_digests(header: &mut NewHeader) -> Result<(), WriteError> {
    for (current, original) in ORIGINAL_DIGEST_FIELDS {
        if let Some(value) = header.get(current).filter(|_| header.get(original).is_none()).map(<[u8]>::to_vec) {
            header.append(original, value)?;
        }
    }
    Ok(())
}
