//! Converts a stored record to a page, or determines why it is not one.

use super::response_header::starts_with_ignore_case;
use super::{Coding, ContentType, Decoder, Doubt, Head, Kind, Page, Payload, completeness, sniff};
use crate::archive::{Format, Header, Record, RecordType};

/// URI prefixes of the records that crawlers write about a crawl, in lower case.
const CRAWLER_METADATA_PREFIXES: [&str; 14] = [
    // wget, Heritrix and NetarchiveSuite.
    "metadata:",
    "dns:",
    "whois:",
    "filedesc:",
    // wpull.
    "urn:x-wpull:",
    // Browsertrix.
    "urn:pageinfo:",
    "urn:text:",
    "urn:textfinal:",
    "urn:view:",
    "urn:thumbnail:",
    "urn:fullpage",
    // Brozzler.
    "youtube-dl:",
    "screenshot:",
    "thumbnail:",
];

/// Why a record was not examined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// A request, metadata, `warcinfo` or other record that contains no payload from a site.
    NoPayload,
    /// A crawler's log, DNS lookup, screenshot or other record about the crawl.
    CrawlerMetadata,
    /// A response without a body: to HEAD, or with status 1xx, 204, 205 or 304.
    NoBody,
    /// A revisit, whose payload is in another record. In a summary, one that is checked at its original.
    Revisit,
    /// A revisit whose original is not among the inputs.
    RevisitWithoutOriginal,
    /// A continuation segment. The record is counted at its first segment.
    Continuation,
    /// A payload that is not text, such as an image or a download.
    NotText,
    /// A script or style sheet, when those are not requested.
    Script,
    /// Binary data under a text type.
    Binary,
    /// A record with neither a body nor a media type.
    Empty,
    /// A byte range of a resource, which may start and end inside a character.
    Partial,
    /// A payload that could not be decoded. It is also reported as a problem.
    Unreadable,
    /// A record that the selection excludes.
    NotSelected,
    /// A file in an input directory that is neither an archive nor a page.
    OtherFile,
}

impl SkipReason {
    /// All variants, indexed by `reason as usize`.
    pub const ALL: [Self; 14] = [
        Self::NoPayload,
        Self::CrawlerMetadata,
        Self::NoBody,
        Self::Revisit,
        Self::RevisitWithoutOriginal,
        Self::Continuation,
        Self::NotText,
        Self::Script,
        Self::Binary,
        Self::Empty,
        Self::Partial,
        Self::Unreadable,
        Self::NotSelected,
        Self::OtherFile,
    ];

    /// Returns the name used in summaries.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoPayload => "no-payload",
            Self::CrawlerMetadata => "crawler-metadata",
            Self::NoBody => "no-body",
            Self::Revisit => "revisit",
            Self::RevisitWithoutOriginal => "revisit-without-original",
            Self::Continuation => "continuation",
            Self::NotText => "not-text",
            Self::Script => "script-or-style",
            Self::Binary => "binary",
            Self::Empty => "empty",
            Self::Partial => "partial",
            Self::Unreadable => "unreadable",
            Self::NotSelected => "not-selected",
            Self::OtherFile => "other-file",
        }
    }
}

/// The reason why a record yields no page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotAPage {
    /// The record is not a page.
    Skipped(SkipReason),
    /// The record is a page, but its payload is unreliable.
    Unreliable(Doubt),
}

/// The parsed block of a record: an optional HTTP header and the stored body.
#[derive(Clone, Debug)]
pub struct Capture<'a> {
    /// The HTTP header, if one was stored.
    pub head: Option<Head<'a>>,
    /// The content type of the payload, from the HTTP header or, without one, from the WARC header.
    pub content_type: Option<ContentType<'a>>,
    /// The rest of the block, with its transfer and content codings still applied.
    pub stored_body: &'a [u8],
    record_type: RecordType,
    truncated: bool,
    /// The header that describes `stored_body`. It is `response_header`, except in a resolved revisit.
    body_header: Option<Head<'a>>,
}

impl<'a> Capture<'a> {
    /// Parses the block of `record`.
    pub fn from_record(record: &Record<'a>) -> Self {
        if record.format != Format::Loose {
            return Self::new(&record.header, record.block);
        }
        let mut capture = Self::from_http_header(&record.header, record.block, Head::parse_transcript(record.block));
        if capture.head.is_none() && capture.content_type.is_none() {
            let by_name = sniff::infer_media_type_from_uri(&record.uri());
            let media_type = by_name.or_else(|| sniff::sniff_markup_kind(record.block).map(Kind::media_type));
            capture.content_type = media_type.map(|it| ContentType { media_type: it.into(), charset: None });
        }
        capture
    }

    /// Parses `block`, which may be only a prefix of the record's block.
    pub fn new(header: &Header<'a>, block: &'a [u8]) -> Self {
        // The WARC Content-Type of a response is often wrong, so it is ignored there.
        let may_be_http = match header.record_type() {
            RecordType::Response | RecordType::Revisit => true,
            RecordType::Resource | RecordType::Conversion => header.content_type().is_some_and(is_http_message),
            _ => false,
        };
        Self::from_http_header(header, block, may_be_http.then(|| Head::parse(block)).flatten())
    }

    fn from_http_header(header: &Header<'a>, block: &'a [u8], http_header: Option<Head<'a>>) -> Self {
        let get_warc_content_type =
            || header.content_type().filter(|value| !is_http_message(value)).and_then(ContentType::parse);
        let content_type = match &http_header {
            // Funnelback headers may omit Content-Type.
            Some(http_header) if http_header.status().is_none() => {
                ContentType::extract(http_header.content_types()).or_else(get_warc_content_type)
            }
            Some(http_header) => ContentType::extract(http_header.content_types()),
            None => get_warc_content_type(),
        };
        let stored_body = &block[http_header.as_ref().map_or(0, Head::body_start)..];
        Self {
            body_header: http_header.clone(),
            head: http_header,
            content_type,
            stored_body,
            record_type: header.record_type(),
            truncated: header.is_truncated(),
        }
    }

    /// Returns the capture that a replay tool serves for this revisit: the payload of `original`, with the revisit's
    /// HTTP header. The content codings remain those of `original`, since they describe the stored bytes.
    pub fn resolve_revisit(&self, original: Self) -> Self {
        if !self.overrides_original_header() {
            return original;
        }
        Self { head: self.head.clone(), content_type: self.content_type.clone(), ..original }
    }

    /// A 304 response describes no representation, and browsers ignore its Content-Type.
    fn overrides_original_header(&self) -> bool {
        self.status().is_some_and(|status| status != 304)
    }

    /// Hashes the parts of the header that affect how the payload is decoded to text.
    pub(crate) fn hash_content_type(&self) -> u64 {
        // Consumers parse the fields differently, so the unparsed values count too.
        let values = self.head.iter().flat_map(Head::content_types).flatten().copied().filter(|&byte| byte != b' ');
        let parsed = [self.media_type(), self.get_charset_parameter()].into_iter().flatten().flat_map(str::bytes);
        let bytes = parsed.chain(values).map(|byte| byte.to_ascii_lowercase());
        bytes.fold(self.head.is_some().into(), |hash: u64, byte| hash.wrapping_mul(131).wrapping_add(byte.into()))
    }

    /// Returns [`hash_content_type`](Self::hash_content_type), or `None` if this revisit keeps its original's header.
    pub(crate) fn hash_revisit_content_type(&self) -> Option<u64> {
        self.overrides_original_header().then(|| self.hash_content_type())
    }

    fn get_charset_parameter(&self) -> Option<&str> {
        self.content_type.as_ref()?.charset.as_deref()
    }

    /// Returns [`Doubt::ShortBody`] if much of the body is missing and the record does not declare that.
    pub fn check_body_length(&self, payload: &Payload) -> Option<Doubt> {
        completeness::check_body_length(
            self.body_header.as_ref().filter(|_| !self.truncated)?,
            self.stored_body,
            payload,
        )
    }

    /// Returns the Content-Length, unless the status forbids a body or the record declares that it is truncated.
    pub(crate) fn get_declared_body_length(&self) -> Option<u64> {
        let http_header = self.body_header.as_ref().filter(|_| !self.truncated)?;
        http_header
            .get_content_length()
            .filter(|_| http_header.status().is_some_and(|status| !completeness::is_bodyless_status(status)))
    }

    /// Returns true if the media type's specification fixes its charset as UTF-8, so that no label can change it.
    pub(crate) fn requires_utf8(&self) -> bool {
        self.media_type().is_some_and(sniff::requires_utf8)
    }

    /// Returns the HTTP status code.
    pub fn status(&self) -> Option<u16> {
        self.head.as_ref()?.status()
    }

    /// Returns the declared media type of the payload, in lower case.
    pub fn media_type(&self) -> Option<&str> {
        self.content_type.as_ref().map(|content_type| &*content_type.media_type)
    }

    /// Decodes the transfer and content codings of the body.
    pub fn payload<'d>(&self, decoder: &'d mut Decoder) -> Payload<'d>
    where
        'a: 'd,
    {
        match &self.body_header {
            Some(http_header) => decoder.decode(http_header, self.stored_body),
            None => Payload::plain(self.stored_body),
        }
    }

    /// Returns the page at `uri` and its payload, if it is text. Scripts and style sheets require `include_scripts`.
    pub fn page<'p>(
        &'p self,
        uri: &'p str,
        include_scripts: bool,
        decoder: &'p mut Decoder,
    ) -> Result<(Page<'p>, Payload<'p>), NotAPage> {
        let check_requested = |kind| check_kind_included(kind, include_scripts).map_err(NotAPage::Skipped);
        let declared = self.get_declared_kind(uri).map_err(NotAPage::Skipped)?.map(check_requested).transpose()?;
        self.check_body_presence(declared)?;
        let payload = self.payload(decoder);
        let kind = declared.map_or_else(|| self.sniff_kind(uri, &payload).and_then(check_requested), Ok)?;
        self.check_payload_decoded(uri, &payload)?;
        let label = sniff::resolve_charset_label(
            self.media_type().unwrap_or_default(),
            self.get_charset_parameter(),
            self.head.is_some(),
        );
        // WET files contain extracted text, which is UTF-8 by definition and has no declaration.
        let is_wet = self.record_type == RecordType::Conversion && kind == Kind::Plain;
        let header_label = label.or(is_wet.then_some("UTF-8"));
        let (head_known, truncated) = (self.head.is_some(), self.truncated);
        // Without a Content-Type field, any type comes from the record's own header.
        let lines = self.head.as_ref().map(Head::get_content_type_lines);
        let lines = lines.filter(|lines| !lines.is_empty() || self.content_type.is_none());
        let raw_content_type = lines.map(super::RawContentType::Lines);
        Ok((Page { uri, body: payload.bytes, kind, header_label, raw_content_type, head_known, truncated }, payload))
    }

    /// Returns true if [`page`](Self::page) fails with [`SkipReason::Revisit`]: the original's payload may be a page.
    pub(crate) fn is_page_revisit(&self, uri: &str, include_scripts: bool) -> bool {
        self.record_type == RecordType::Revisit
            && self
                .get_declared_kind(uri)
                .is_ok_and(|kind| kind.is_none_or(|kind| check_kind_included(kind, include_scripts).is_ok()))
    }

    /// Returns the kind of text that the media type declares, or `None` if it must be sniffed.
    fn get_declared_kind(&self, uri: &str) -> Result<Option<Kind>, SkipReason> {
        match self.record_type {
            RecordType::Response | RecordType::Resource | RecordType::Conversion | RecordType::Revisit => {}
            RecordType::Continuation => return Err(SkipReason::Continuation),
            _ => return Err(SkipReason::NoPayload),
        }
        if is_crawler_metadata(uri) {
            return Err(SkipReason::CrawlerMetadata);
        }
        if self.record_type == RecordType::Revisit && !self.overrides_original_header() {
            return Ok(None);
        }
        match self.media_type().map(|media_type| (Kind::of_media_type(media_type), media_type)) {
            Some((None, media_type)) if !sniff::is_generic_media_type(media_type) => Err(SkipReason::NotText),
            declared => Ok(declared.and_then(|(kind, _)| kind)),
        }
    }

    /// Fails if the record has no body of its own, or only a range of one.
    fn check_body_presence(&self, kind: Option<Kind>) -> Result<(), NotAPage> {
        match &self.body_header {
            _ if self.record_type == RecordType::Revisit => Err(NotAPage::Skipped(SkipReason::Revisit)),
            Some(http_header)
                if completeness::has_no_body(http_header, self.stored_body)
                    && !completeness::is_partial_response(http_header) =>
            {
                Err(NotAPage::Skipped(SkipReason::NoBody))
            }
            // A crawler may enforce its size limit with a Range request.
            Some(http_header) if self.truncated && completeness::is_prefix_range(http_header) => Ok(()),
            Some(http_header) if completeness::is_partial_response(http_header) => {
                let is_text = kind.or_else(|| sniff::sniff_markup_kind(self.stored_body)).is_some();
                Err(if is_text {
                    NotAPage::Unreliable(Doubt::PartialContent)
                } else {
                    NotAPage::Skipped(SkipReason::Partial)
                })
            }
            _ => Ok(()),
        }
    }

    fn sniff_kind(&self, uri: &str, payload: &Payload) -> Result<Kind, NotAPage> {
        if let Some(kind) = sniff::sniff_markup_kind(payload.bytes) {
            return Ok(kind);
        }
        // Browsers download a generic type instead of displaying it, and a response without an HTTP header is from
        // another protocol.
        let is_displayed = if starts_with_ignore_case(uri.as_bytes(), b"ftp:") {
            // FTP has no media types, so a generic one is only the crawler's default.
            self.content_type.is_none() || sniff::infer_kind_from_uri(uri).is_some()
        } else {
            self.content_type.is_none() && (self.head.is_some() || self.record_type != RecordType::Response)
        };
        match payload.doubt {
            Some(error) if is_displayed && !matches!(error, Doubt::BreaksOff(_)) => Err(NotAPage::Unreliable(error)),
            _ if payload.bytes.is_empty() => Err(NotAPage::Skipped(SkipReason::Empty)),
            _ if !is_displayed || sniff::is_binary(payload.bytes) => Err(NotAPage::Skipped(SkipReason::NotText)),
            _ => Ok(sniff::infer_kind_from_uri(uri).filter(|&kind| kind != Kind::Html).unwrap_or(Kind::Plain)),
        }
    }

    /// Returns an error if `payload` is not the text that was served.
    fn check_payload_decoded(&self, uri: &str, payload: &Payload) -> Result<(), NotAPage> {
        match (payload.doubt, Coding::from_magic(payload.bytes)) {
            // A truncated coding is expected in a record with `WARC-Truncated`.
            (Some(error), _) if !(self.truncated && matches!(error, Doubt::BreaksOff(_))) => {
                Err(NotAPage::Unreliable(error))
            }
            (_, Some(coding)) if !sniff::has_compressed_extension(uri) => {
                Err(NotAPage::Unreliable(Doubt::StillCompressed(coding)))
            }
            (_, Some(_)) => Err(NotAPage::Skipped(SkipReason::Binary)),
            _ if sniff::is_binary(payload.bytes) => Err(NotAPage::Skipped(SkipReason::Binary)),
            _ => Ok(()),
        }
    }
}

fn check_kind_included(kind: Kind, include_scripts: bool) -> Result<Kind, SkipReason> {
    if matches!(kind, Kind::Script | Kind::Style) && !include_scripts { Err(SkipReason::Script) } else { Ok(kind) }
}

fn is_http_message(content_type: &[u8]) -> bool {
    starts_with_ignore_case(content_type, b"application/http")
}

fn is_crawler_metadata(uri: &str) -> bool {
    !uri.starts_with("http")
        && CRAWLER_METADATA_PREFIXES.iter().any(|prefix| starts_with_ignore_case(uri.as_bytes(), prefix.as_bytes()))
}
