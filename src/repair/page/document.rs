//! The syntax of a payload, determined from its content because servers mislabel JSON and XML.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::analysis::PageAnalysis;
use crate::charset::Charset;
use crate::charset::declaration::{self, Source};
use crate::http::sniff_markup_kind;
use crate::markup::{Place, RegionIndex, Span};
use crate::page::{Kind, Page};

/// The number of bytes searched for the root element, for the start of a URL, and for the start of a tag.
const MAX_SEARCH_BYTES: usize = 1024;

/// An analysed page with its actual syntax. Offsets count bytes of the analysed text.
pub(super) struct PayloadDocument<'a, 'p> {
    pub analysis: &'a PageAnalysis<'p>,
    /// The syntax of the content, which may differ from the kind that the Content-Type gives.
    pub syntax: Kind,
    is_valid_json: bool,
    /// The regions by `syntax`, if that differs from the page's kind.
    regions: Option<RegionIndex>,
}

impl<'a, 'p> PayloadDocument<'a, 'p> {
    pub fn new(analysis: &'a PageAnalysis<'p>) -> Self {
        let (kind, content) = (analysis.page.kind, trim_prolog(analysis.text()));
        let json_result = content.starts_with(['{', '[', '"']).then(|| parse_json(content));
        let syntax = match &json_result {
            Some(Ok(())) if !content.starts_with('"') => Kind::Json,
            // Truncated by the crawler.
            Some(Err(error)) if error.is_eof() && !content.starts_with('"') => Kind::Json,
            _ if is_xml(content, kind) => Kind::Xml,
            _ => kind,
        };
        let is_valid_json = syntax == Kind::Json && matches!(json_result, Some(Ok(())));
        Self { analysis, syntax, is_valid_json, regions: (syntax != kind).then(|| RegionIndex::new(syntax)) }
    }

    pub fn text(&self) -> &'a str {
        self.analysis.text()
    }

    /// Returns the span, or the markup between two spans, that contains `offset`.
    pub fn find_span(&self, offset: usize) -> Span {
        match &self.regions {
            Some(regions) => regions.find_span(self.text().as_bytes(), offset),
            None => self.analysis.find_span(offset),
        }
    }

    /// Returns true if a program may depend on the exact text of `range`: in a script, style, URL or form value.
    pub fn is_machine_readable(&self, range: &Range<usize>) -> bool {
        let span = self.find_span(range.start);
        matches!(self.syntax, Kind::Script | Kind::Style)
            || !span.place.is_user_visible()
            || self.is_in_textarea(&span)
            || self.is_in_url(range)
    }

    fn is_in_textarea(&self, span: &Span) -> bool {
        const TAG: &[u8] = b"<textarea";
        let prefix = self.get_text_prefix(span.range.start);
        let last_tag = memchr::memrchr(b'<', prefix).and_then(|start| prefix.get(start..start + TAG.len()));
        span.place != Place::Attribute && last_tag.is_some_and(|tag| tag.eq_ignore_ascii_case(TAG))
    }

    fn is_in_url(&self, range: &Range<usize>) -> bool {
        let prefix = self.get_text_prefix(range.start);
        let is_delimiter = |byte: &u8| byte.is_ascii_whitespace() || b"<>\"".contains(byte);
        let word_start = range.start - prefix.iter().rev().take_while(|byte| !is_delimiter(byte)).count();
        // An occurrence may be a whole word, and so include the scheme.
        let word = &self.text().as_bytes()[word_start..range.end];
        word.windows(3).any(|window| matches!(window, b"://" | br":\/"))
    }

    fn get_text_prefix(&self, end: usize) -> &[u8] {
        &self.text().as_bytes()[end.saturating_sub(MAX_SEARCH_BYTES)..end]
    }

    /// Returns false if `new_body`, which is in `charset`, has an encoding or JSON error that the page did not have.
    /// The markup of XML is kept well-formed by escaping alone.
    pub fn is_well_formed_after_edit(&self, new_body: &[u8], charset: Charset) -> bool {
        if !matches!(self.syntax, Kind::Json | Kind::Xml) {
            return true;
        }
        let page = Page { kind: self.syntax, ..self.analysis.page };
        let xml_charset = declaration::find_declarations(&page)
            .find_by_source(Source::Xml)
            .and_then(|declaration| declaration.charset);
        let mut old_charsets = xml_charset.into_iter().chain([self.analysis.decoding().charset]);
        // Bytes that are kept as evidence may be valid in the old charset only.
        let has_new_encoding_error =
            has_encoding_error(new_body, charset) && old_charsets.any(|old| !has_encoding_error(page.body, old));
        !has_new_encoding_error && (!self.is_valid_json || parse_json(trim_prolog(&charset.decode(new_body))).is_ok())
    }
}

fn has_encoding_error(bytes: &[u8], charset: Charset) -> bool {
    charset
        .to_encoding_rs()
        .is_some_and(|encoding| encoding.decode_without_bom_handling_and_without_replacement(bytes).is_none())
}

/// Removes a byte order mark and leading white space.
fn trim_prolog(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_ascii_start()
}

/// Accepts a sequence of values, as in JSON Lines.
fn parse_json(text: &str) -> serde_json::Result<()> {
    serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().try_for_each(|value| value.map(drop))
}

/// Returns true if `content` has an XML declaration, a namespace or a single root element that HTML does not have.
///
/// XHTML that is declared as HTML is excluded: it is tokenized as HTML, and the escapes for HTML are valid XML.
fn is_xml(content: &str, declared_kind: Kind) -> bool {
    let start = &content[..content.floor_char_boundary(MAX_SEARCH_BYTES)];
    let is_start_tag = |tag: &&str| tag.starts_with(char::is_alphabetic);
    let Some(root_tag) = start.strip_prefix('<').and_then(|rest| rest.split('<').find(is_start_tag)) else {
        return false;
    };
    let root_name = root_tag.split(|it: char| it.is_whitespace() || "/>".contains(it)).next().unwrap_or_default();
    let has_html_root = sniff_markup_kind(format!("<{root_name}>").as_bytes()) == Some(Kind::Html);
    if has_html_root && declared_kind == Kind::Html {
        return false;
    }
    start.starts_with("<?xml")
        || root_tag.contains("xmlns")
        || !has_html_root && content.trim_end().ends_with(&format!("</{root_name}>"))
}
