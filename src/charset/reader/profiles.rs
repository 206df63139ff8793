//! The table of consumer profiles. To add a consumer, add an entry to [`PROFILES`].

use super::labels::LabelTable;
use super::{Decoding, header, meta, tika_detection};
use crate::charset::Charset::{self, Latin1, Utf8, Windows1252};
use crate::charset::declaration::{
    Declaration, DeclarationContext, Declarations, MAX_META_SEARCH_BYTES, PRESCAN_BYTES, Source,
};
use crate::page::{Kind, Page};

/// A consumer's own search for a declaration.
type DeclarationParser = for<'a> fn(&Page<'a>, &Declarations<'a>) -> Option<Declaration<'a>>;

/// Takes the payload and its actual charset, and returns the decoding that a consumer detects.
type CharsetDetector = fn(&[u8], Charset) -> Decoding;

pub(super) struct ConsumerProfile {
    pub name: &'static str,
    pub summary: &'static str,
    pub source: &'static str,
    pub limits: &'static str,
    pub label_table: LabelTable,
    /// Whether a UTF-8 byte order mark that did not decide the charset stays in the text.
    pub keeps_utf8_bom: bool,
    /// `None` if detection is assumed to find the actual charset.
    pub detector: Option<CharsetDetector>,
    /// The change to a program that makes this library decode a correct page correctly.
    pub client_fix: Option<&'static str>,
    /// Whether `html_order` applies to XHTML too.
    parses_xhtml_as_html: bool,
    html_order: LookupOrder,
    /// The lookup orders for other page types. Types that are not listed follow the standards.
    other_orders: &'static [(&'static [Kind], LookupOrder)],
}

/// The steps by which a consumer searches for a declaration, and the fallback if none succeeds.
#[derive(Clone, Copy)]
pub(super) struct LookupOrder {
    pub steps: &'static [LookupStep],
    pub fallback: DecodingFallback,
}

#[derive(Clone, Copy)]
pub(super) enum DecodingFallback {
    Assume(Charset),
    /// Assumes the charset that the function returns, or detects one.
    Compute(fn(&Page) -> Option<Charset>),
    Detect,
    /// Detects the charset, but returns UTF-8 only for local files.
    DetectLegacy,
}

/// One location in which a consumer searches for a declaration.
#[derive(Clone, Copy)]
pub(super) struct LookupStep {
    /// The source of the standard's declarations that it accepts; `None` if it has a `parser`.
    source: Option<Source>,
    pub parser: Option<DeclarationParser>,
    /// The search limit in the head, in bytes.
    max_head_bytes: usize,
    /// The other contexts in which a meta is accepted, and the search limit there in bytes.
    other_contexts: (&'static [DeclarationContext], usize),
    /// If set, the only charset that this step accepts.
    required_charset: Option<Charset>,
    /// If set, an unknown label selects this charset and ends the search.
    pub on_unknown: Option<Charset>,
}

impl LookupStep {
    const fn from_source(source: Source) -> Self {
        Self {
            source: Some(source),
            parser: None,
            max_head_bytes: usize::MAX,
            other_contexts: (&[], 0),
            required_charset: None,
            on_unknown: None,
        }
    }

    const fn from_parser(parser: DeclarationParser) -> Self {
        Self { source: None, parser: Some(parser), ..HTTP }
    }

    /// Accepts a meta in the first `max_bytes` bytes, in the head or in one of `contexts`.
    const fn from_meta_limit(max_bytes: usize, contexts: &'static [DeclarationContext]) -> Self {
        Self { max_head_bytes: max_bytes, other_contexts: (contexts, max_bytes), ..HEAD_META }
    }

    const fn with_unknown_label_fallback(self, charset: Charset) -> Self {
        Self { on_unknown: Some(charset), ..self }
    }

    pub fn matches_declaration(&self, declaration: &Declaration) -> bool {
        let (contexts, max_bytes) = self.other_contexts;
        Some(declaration.source) == self.source
            && match declaration.context {
                DeclarationContext::Head => declaration.is_within_prefix(self.max_head_bytes),
                other => contexts.contains(&other) && declaration.is_within_prefix(max_bytes),
            }
    }

    pub fn accepts_decoding(&self, decoding: &Decoding) -> bool {
        self.required_charset.is_none_or(|required_charset| required_charset == decoding.charset)
    }
}

impl ConsumerProfile {
    pub fn get_lookup_order(&self, page: &Page) -> LookupOrder {
        let kind = if self.parses_xhtml_as_html && meta::is_xhtml(page) { Kind::Html } else { page.kind };
        match (kind, self.other_orders.iter().find(|(kinds, _)| kinds.contains(&kind))) {
            (Kind::Html, _) => self.html_order,
            (_, Some(&(_, order))) => order,
            (Kind::Xml, None) => LookupOrder { steps: &[BOM, HTTP, XML], fallback: DecodingFallback::Assume(Utf8) },
            // RFC 8259: the charset parameter has no effect.
            (Kind::Json, None) => LookupOrder {
                steps: &[BOM, LookupStep { required_charset: Some(Utf8), ..HTTP }],
                fallback: DecodingFallback::Assume(Utf8),
            },
            (Kind::Plain, None) => LookupOrder { steps: &[BOM, HTTP], fallback: DecodingFallback::DetectLegacy },
            // These inherit the charset of the linking page, which is assumed to be the same as theirs.
            (Kind::Script | Kind::Style, None) => {
                LookupOrder { steps: &[BOM, HTTP, CSS], fallback: DecodingFallback::Detect }
            }
        }
    }
}

const BOM: LookupStep = LookupStep::from_source(Source::Bom);
const HTTP: LookupStep = LookupStep::from_source(Source::Http);
const XML: LookupStep = LookupStep::from_source(Source::Xml);
const CSS: LookupStep = LookupStep::from_source(Source::Css);
const HEAD_META: LookupStep = LookupStep::from_source(Source::Meta);
const CHROMIUM_META: LookupStep =
    LookupStep::from_parser(|page, declarations| declarations.find_chromium_meta(page.body));
const JSOUP_HEADER: LookupStep = LookupStep::from_parser(|page, _| header::parse_jsoup_header(page));

/// Chromium's order, as far as it departs from the standards: it also follows the header of JSON.
pub(super) const CHROMIUM: LookupOrder =
    LookupOrder { steps: &[BOM, HTTP, CHROMIUM_META], fallback: DecodingFallback::DetectLegacy };

/// jsoup parses every type except XML as HTML.
const JSOUP: LookupOrder = LookupOrder {
    steps: &[
        BOM,
        JSOUP_HEADER,
        LookupStep::from_parser(|page, _| meta::parse_jsoup_meta(page)).with_unknown_label_fallback(Utf8),
        XML,
    ],
    fallback: DecodingFallback::Assume(Utf8),
};

/// `Response.text` catches the `LookupError` of an unknown label and decodes as UTF-8.
const REQUESTS: LookupOrder = LookupOrder {
    steps: &[LookupStep::from_parser(|page, _| header::parse_requests_header(page)).with_unknown_label_fallback(Utf8)],
    fallback: DecodingFallback::Compute(header::get_requests_default),
};

/// Plain text has no meta, so even an indexer that ignores the header of a page has to use it here.
const INDEXED_PLAIN_TEXT: &[(&[Kind], LookupOrder)] =
    &[(&[Kind::Plain], LookupOrder { steps: &[HTTP], fallback: DecodingFallback::Assume(Latin1) })];

pub(super) static PROFILES: [ConsumerProfile; 8] = [
    ConsumerProfile {
        name: "browser",
        summary: "byte order mark, header, meta in the head or the first 1024 bytes, XML declaration, a guess",
        source: "the WHATWG HTML and Encoding standards; late metas as in Chrome's HTMLMetaCharsetParser (2026)",
        limits: "the guess is mojiscope's own; no parent frame, locale or user override",
        label_table: LabelTable::Web,
        keeps_utf8_bom: false,
        detector: None,
        client_fix: None,
        parses_xhtml_as_html: false,
        html_order: LookupOrder {
            steps: &[
                BOM,
                HTTP,
                LookupStep { other_contexts: (&[DeclarationContext::Body], PRESCAN_BYTES), ..HEAD_META },
                // The standard's tree builder, like Chromium, accepts most metas that only its prescan rejects.
                CHROMIUM_META,
                // The prescan accepts a meta in raw text, and only a meta element makes the parser change the encoding.
                LookupStep::from_meta_limit(PRESCAN_BYTES, &[DeclarationContext::RawText]),
                XML,
            ],
            fallback: DecodingFallback::DetectLegacy,
        },
        other_orders: &[],
    },
    ConsumerProfile {
        name: "meta-indexer",
        summary: "meta, ISO-8859-1",
        source: "a model of indexers that are given the body without its header",
        limits: "stands for no one product",
        label_table: LabelTable::Literal,
        keeps_utf8_bom: false,
        detector: None,
        client_fix: None,
        parses_xhtml_as_html: false,
        html_order: LookupOrder {
            steps: &[LookupStep { other_contexts: (&[DeclarationContext::Body], MAX_META_SEARCH_BYTES), ..HEAD_META }
                .with_unknown_label_fallback(Latin1)],
            fallback: DecodingFallback::Assume(Latin1),
        },
        other_orders: INDEXED_PLAIN_TEXT,
    },
    ConsumerProfile {
        name: "header-indexer",
        summary: "header, meta in the first 1024 bytes, ISO-8859-1",
        source: "a model of indexers that follow HTTP/1.1's old default",
        limits: "stands for no one product",
        label_table: LabelTable::Literal,
        keeps_utf8_bom: false,
        detector: None,
        client_fix: None,
        parses_xhtml_as_html: false,
        html_order: LookupOrder {
            steps: &[
                HTTP.with_unknown_label_fallback(Latin1),
                LookupStep::from_meta_limit(PRESCAN_BYTES, &[DeclarationContext::Body])
                    .with_unknown_label_fallback(Latin1),
            ],
            fallback: DecodingFallback::Assume(Latin1),
        },
        other_orders: INDEXED_PLAIN_TEXT,
    },
    ConsumerProfile {
        name: "jsoup",
        summary: "byte order mark, header, meta in the first 5 KB, XML declaration, UTF-8",
        source: "jsoup 1.15.3 (DataUtil.parseInputStream) on Java 17",
        limits: "no UTF-32, EBCDIC or other charsets that only Java has",
        label_table: LabelTable::Java,
        keeps_utf8_bom: false,
        detector: None,
        client_fix: Some("pass the charset to `Jsoup.parse(InputStream, charset, baseUri)`"),
        parses_xhtml_as_html: true,
        html_order: JSOUP,
        other_orders: &[
            (&[Kind::Xml], LookupOrder { steps: &[BOM, JSOUP_HEADER, XML], fallback: DecodingFallback::Assume(Utf8) }),
            (&[Kind::Plain, Kind::Json, Kind::Script, Kind::Style], JSOUP),
        ],
    },
    ConsumerProfile {
        name: "tika",
        summary: "meta in the first 8 KB, even in a comment, then a guess from the first 16 KB",
        source: "Apache Tika 3 (HtmlEncodingDetector, then juniversalchardet and ICU4J)",
        limits: "the statistical part of the guess is mojiscope's own, with the header as no hint",
        label_table: LabelTable::Tika,
        keeps_utf8_bom: false,
        detector: Some(tika_detection::detect_decoding),
        client_fix: Some("configure an `EncodingDetector` that follows the header and the HTML standard"),
        parses_xhtml_as_html: true,
        html_order: LookupOrder {
            steps: &[LookupStep::from_parser(|page, _| meta::parse_tika_meta(page)), BOM],
            fallback: DecodingFallback::Detect,
        },
        other_orders: &[
            (&[Kind::Xml], LookupOrder { steps: &[BOM, XML], fallback: DecodingFallback::Assume(Utf8) }),
            (
                &[Kind::Plain, Kind::Json, Kind::Script, Kind::Style],
                LookupOrder { steps: &[BOM], fallback: DecodingFallback::Detect },
            ),
        ],
    },
    ConsumerProfile {
        name: "nutch",
        summary: "header, meta in the first 8 KB, even in a comment, byte order mark, windows-1252",
        source: "Apache Nutch 1.x of 2026 (parse-html, EncodingDetector), default settings",
        limits: "no ICU4J detection, which is off by default; types other than HTML and XHTML go by the standards",
        label_table: LabelTable::JavaSupersets,
        keeps_utf8_bom: true,
        detector: None,
        client_fix: Some("set `parser.character.encoding.default` or `encodingdetector.charset.min.confidence`"),
        parses_xhtml_as_html: true,
        html_order: LookupOrder {
            steps: &[
                LookupStep::from_parser(|page, _| header::parse_nutch_header(page)),
                LookupStep::from_parser(|page, _| meta::parse_nutch_meta(page))
                    .with_unknown_label_fallback(Windows1252),
                BOM,
            ],
            fallback: DecodingFallback::Assume(Windows1252),
        },
        other_orders: &[],
    },
    ConsumerProfile {
        name: "requests",
        summary: "header, ISO-8859-1",
        source: "Python requests 2.34 (Response.text)",
        limits: "the guess for types other than text/* and application/json is mojiscope's own",
        label_table: LabelTable::Python,
        keeps_utf8_bom: true,
        detector: None,
        client_fix: Some("set `response.encoding` before reading `response.text`, or parse `response.content`"),
        parses_xhtml_as_html: false,
        html_order: REQUESTS,
        other_orders: &[(&[Kind::Xml, Kind::Json, Kind::Plain, Kind::Script, Kind::Style], REQUESTS)],
    },
    ConsumerProfile {
        name: "padre",
        summary: "meta in the head, ISO-8859-1",
        source: "Funnelback's documentation, \"Character set support\" (2026); never run against the product",
        limits: "whether it reads the header or a byte order mark is not documented; its labels are iconv's",
        label_table: LabelTable::Literal,
        keeps_utf8_bom: false,
        detector: None,
        client_fix: None,
        parses_xhtml_as_html: false,
        // Under an unsupported label the bytes go unconverted into an index that is UTF-8.
        html_order: LookupOrder {
            steps: &[HEAD_META.with_unknown_label_fallback(Utf8)],
            fallback: DecodingFallback::Assume(Latin1),
        },
        other_orders: INDEXED_PLAIN_TEXT,
    },
];
