//! An owned copy of a page that is passed through the filters.

use super::probes::{PROBE_BASE_URL, Probe};
use crate::archive::writer::{Encoded, Encoder, NewHeader, WriteError};
use crate::charset::Charset;
use crate::charset::reader::Reader;
use crate::http::{ContentType, RawContentType};
use crate::page::{Kind, Page};
use crate::pipeline::Found;
use crate::rules;

/// The WARC field that marks a page on which a filter failed. Later filters skip it, as a real chain would never pass
/// it to them.
const FILTER_FAILED_FIELD: &str = "Mojiscope-Held-Back";

#[derive(Clone, Debug)]
pub(super) struct OwnedPage {
    pub uri: String,
    pub content_type: String,
    pub body: Vec<u8>,
    pub has_filter_failed: bool,
    kind: Kind,
    /// `None` if the page was stored without an HTTP header.
    status: Option<u16>,
    date: Option<Vec<u8>>,
    truncated: bool,
}

impl OwnedPage {
    pub fn from_found(found: &Found<'_>) -> Self {
        let (page, header) = (&found.page, &found.record.header);
        let charset = page.header_label.map(|label| format!("; charset={label}")).unwrap_or_default();
        Self {
            uri: page.uri.to_owned(),
            content_type: format!("{}{charset}", found.media_type()),
            body: page.body.to_vec(),
            has_filter_failed: header.get(FILTER_FAILED_FIELD).is_some(),
            kind: page.kind,
            status: page.head_known.then(|| found.capture.status().unwrap_or(200)),
            date: header.get("WARC-Date").map(<[u8]>::to_vec),
            truncated: page.truncated,
        }
    }

    /// Returns a copy of this page with `content_type` and `body` replaced.
    pub fn with_payload(&self, content_type: String, body: Vec<u8>) -> Self {
        Self { content_type, body, uri: self.uri.clone(), date: self.date.clone(), ..*self }
    }

    /// Calls `operation` with this page as a [`Page`].
    pub fn with_page<T>(&self, operation: impl FnOnce(&Page<'_>) -> T) -> T {
        let content_type = ContentType::parse(self.content_type.as_bytes());
        operation(&Page {
            uri: &self.uri,
            body: &self.body,
            kind: content_type.as_ref().and_then(|parsed| Kind::of_media_type(&parsed.media_type)).unwrap_or(self.kind),
            header_label: content_type.as_ref().and_then(|parsed| parsed.charset.as_deref()),
            raw_content_type: Some(RawContentType::Value(self.content_type.as_bytes())),
            head_known: self.status.is_some(),
            truncated: self.truncated,
        })
    }

    /// Returns the charset with which a browser decodes the page.
    pub fn resolve_charset(&self) -> Charset {
        self.with_page(|page| rules::resolve_decoding(page, Reader::BROWSER).charset)
    }

    pub fn encode_record(&self, encoder: &Encoder) -> Result<Encoded, WriteError> {
        let escape_newlines = |text: &str| text.replace('\r', "%0D").replace('\n', "%0A");
        let mut header = NewHeader::response(escape_newlines(&self.uri))?;
        if let Some(date) = self.date.as_ref().filter(|date| !date.contains(&b'\r')) {
            header.set("WARC-Date", date)?;
        }
        if self.truncated {
            header.set_field_unchecked("WARC-Truncated", "unspecified");
        }
        if self.has_filter_failed {
            header.set_field_unchecked(FILTER_FAILED_FIELD, "a filter failed on this page");
        }
        let content_type = escape_newlines(&self.content_type);
        let Some(status) = self.status else {
            header.set("WARC-Type", "resource")?.set("Content-Type", content_type)?;
            return encoder.encode(header, &self.body);
        };
        // A 206 response counts as a page only if its range is the complete payload.
        let status_line = if matches!(status, 200 | 206) { "200 OK".to_owned() } else { format!("{status} ") };
        let length = self.body.len();
        let http_header =
            format!("HTTP/1.1 {status_line}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n");
        encoder.encode(header, &[http_header.as_bytes(), &self.body].concat())
    }
}

impl From<Probe> for OwnedPage {
    fn from(Probe { name, content_type, body }: Probe) -> Self {
        let (uri, status) = (format!("{PROBE_BASE_URL}{name}"), Some(200));
        Self {
            uri,
            content_type,
            body,
            has_filter_failed: false,
            kind: Kind::Html,
            status,
            date: None,
            truncated: false,
        }
    }
}
