//! A text payload and the metadata with which it was served.

/// The families of text types. Each has its own rules for declaring a charset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `text/html`.
    Html,
    /// XHTML, feeds and other XML.
    Xml,
    /// JSON.
    Json,
    /// Plain text.
    Plain,
    /// JavaScript.
    Script,
    /// A style sheet.
    Style,
}

/// A text payload to be diagnosed.
#[derive(Clone, Copy, Debug)]
pub struct Page<'a> {
    /// The URI of the page.
    pub uri: &'a str,
    /// The payload, after decoding its transfer and content codings. Every reported offset refers to these bytes.
    pub body: &'a [u8],
    /// The kind of text.
    pub kind: Kind,
    /// The `charset` parameter of the effective Content-Type, as written.
    pub header_label: Option<&'a str>,
    /// The unparsed Content-Type. If it is `None`, every reader gets `header_label` and the usual type of `kind`.
    pub raw_content_type: Option<crate::http::RawContentType<'a>>,
    /// False if the HTTP header is unknown, as for a loose file. Its charset declaration may then be missing too.
    pub head_known: bool,
    /// Whether the crawler marked the payload as truncated (`WARC-Truncated`).
    pub truncated: bool,
}

impl<'a> Page<'a> {
    /// Creates an HTML page served over HTTP, with `header_label` as the charset in its Content-Type.
    pub fn html(body: &'a [u8], header_label: Option<&'a str>) -> Self {
        Self {
            uri: "",
            body,
            kind: Kind::Html,
            header_label,
            raw_content_type: None,
            head_known: true,
            truncated: false,
        }
    }
}
