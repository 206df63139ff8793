//! The charset declarations of a page.
//!
//! This module only collects them. A [`Reader`](super::reader::Reader) selects the effective one.

mod meta_prescan;
mod meta_tag;
mod prolog;

use std::borrow::Cow;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::meta_tag::MetaTag;
use super::Charset;
use crate::page::{Kind, Page};

/// The number of bytes that the HTML standard's prescan reads.
pub const PRESCAN_BYTES: usize = 1024;

/// The maximum offset at which any consumer finds a meta after the head: Tika and Nutch read 8 KB.
pub const MAX_META_SEARCH_BYTES: usize = 8192;

/// The ways to declare a charset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A byte order mark.
    Bom,
    /// The `charset` parameter of the Content-Type header.
    Http,
    /// A meta element.
    Meta,
    /// The XML declaration.
    Xml,
    /// The `@charset` rule of a style sheet.
    Css,
}

impl Source {
    /// Returns the display name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bom => "byte order mark",
            Self::Http => "header",
            Self::Meta => "meta",
            Self::Xml => "XML declaration",
            Self::Css => "@charset",
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// The syntactic context of a declaration. Consumers differ in which contexts they accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeclarationContext {
    /// The standard position; for a meta, before any tag that is not allowed in a head.
    Head,
    /// A meta after the head has ended.
    Body,
    /// A meta tag in the text of a script, style sheet or title.
    RawText,
    /// A meta that is commented out.
    Comment,
}

/// One charset declaration of a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration<'a> {
    /// The kind of declaration.
    pub source: Source,
    /// The label as written, without quotes or outer white space. For a byte order mark, its charset's name.
    pub label: Cow<'a, [u8]>,
    /// The payload range of the label or byte order mark. `None` for the header and for UTF-16 XML.
    pub range: Option<Range<usize>>,
    /// The charset that a browser uses, or `None` for an unknown label. A UTF-16 label in ASCII text means UTF-8.
    pub charset: Option<Charset>,
    /// The syntactic context.
    pub context: DeclarationContext,
}

impl<'a> Declaration<'a> {
    /// Creates the declaration whose label is at `range` of `body`.
    pub(crate) fn from_body_range(
        source: Source,
        body: &'a [u8],
        range: Range<usize>,
        context: DeclarationContext,
    ) -> Self {
        let start = range.end - body[range.clone()].trim_ascii_start().len();
        let label = body[range].trim_ascii();
        Self::from_label(source, label.into(), start..start + label.len(), context)
    }

    /// Creates a declaration in the payload, whose `label` is read from `range`.
    fn from_label(source: Source, label: Cow<'a, [u8]>, range: Range<usize>, context: DeclarationContext) -> Self {
        let charset = Charset::for_label(&label).map(|charset| match charset {
            Charset::Utf16Le | Charset::Utf16Be => Charset::Utf8,
            Charset::UserDefined if source == Source::Meta => Charset::Windows1252,
            other => other,
        });
        Self { source, label, range: Some(range), charset, context }
    }

    /// Creates the declaration of a Content-Type whose charset is `label`.
    pub(crate) fn from_http_label(label: Cow<'a, [u8]>) -> Self {
        Self {
            source: Source::Http,
            charset: Charset::for_label(&label),
            label,
            range: None,
            context: DeclarationContext::Head,
        }
    }

    /// Creates the declaration of the Content-Type of `page`, as the Fetch Standard parses it.
    pub(crate) fn from_header_label(page: &Page<'a>) -> Option<Self> {
        let label = page.header_label?.as_bytes().trim_ascii();
        (!label.is_empty()).then(|| Self::from_http_label(label.into()))
    }

    /// Returns the label as text.
    pub fn label_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.label)
    }

    /// Returns the payload offset of the label.
    pub fn offset(&self) -> Option<usize> {
        self.range.as_ref().map(|range| range.start)
    }

    /// Returns true if the first `max_bytes` bytes of the payload contain the whole label.
    pub fn is_within_prefix(&self, max_bytes: usize) -> bool {
        self.range.as_ref().is_none_or(|range| range.end < max_bytes)
    }

    /// Returns true if the label ends beyond the standard's prescan, so that only some consumers find it.
    pub fn is_beyond_prescan(&self) -> bool {
        !self.is_within_prefix(PRESCAN_BYTES)
    }

    /// Returns true if the declaration is markup, and not inside a comment or raw text.
    pub fn is_markup(&self) -> bool {
        matches!(self.context, DeclarationContext::Head | DeclarationContext::Body)
    }

    /// Returns the report form of this declaration, with its label resolved to `encoding`.
    pub fn to_declared(&self, encoding: Charset) -> Declared {
        Declared { encoding, label: self.label_text().into_owned(), source: self.source, offset: self.offset() }
    }
}

/// The declaration that wins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Declared {
    /// What the reader takes the label for.
    pub encoding: Charset,
    /// The label as written.
    pub label: String,
    /// Where it is written.
    pub source: Source,
    /// Where the label starts in the payload; absent for the header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
}

/// The declarations of one page.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declarations<'a> {
    bom: Option<Declaration<'a>>,
    http: Option<Declaration<'a>>,
    /// The XML declaration or `@charset` rule.
    prolog: Option<Declaration<'a>>,
    /// Stored inline, so that a typical page needs no allocation.
    first_meta: Option<Declaration<'a>>,
    more_metas: Vec<Declaration<'a>>,
    has_parser_dependent_meta: bool,
}

impl<'a> Declarations<'a> {
    /// Iterates over the byte order mark, the header, and then the declarations in the text in document order.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration<'a>> {
        [&self.bom, &self.http, &self.prolog, &self.first_meta].into_iter().flatten().chain(&self.more_metas)
    }

    /// Returns the first declaration from `source` that is not inside a comment or raw text.
    pub fn find_by_source(&self, source: Source) -> Option<&Declaration<'a>> {
        self.iter().find(|declaration| declaration.source == source && declaration.is_markup())
    }

    /// Returns the length of the byte order mark, or 0.
    pub fn bom_len(&self) -> usize {
        self.bom.as_ref().and_then(|bom| bom.range.as_ref()).map_or(0, |range| range.end)
    }

    /// Returns true if Chromium may read some meta differently from the standard's prescan.
    pub(crate) fn has_parser_dependent_meta(&self) -> bool {
        self.has_parser_dependent_meta
    }

    /// Returns the meta of `body` that Chromium follows, or `None` without a search if no meta is parser-dependent.
    pub(crate) fn find_chromium_meta(&self, body: &'a [u8]) -> Option<Declaration<'a>> {
        let parse = |tag: &MetaTag<'a>| tag.parse_chromium_declaration().filter(|meta| meta.charset.is_some());
        self.has_parser_dependent_meta.then(|| find_map_meta(body, parse))?
    }

    /// Parses `tag` as the standard does, and records whether Chromium's result may differ.
    fn parse_meta(&mut self, tag: &MetaTag<'a>) -> Option<Declaration<'a>> {
        let meta = tag.parse_standard_declaration();
        self.has_parser_dependent_meta |= tag.is_parser_dependent(meta.as_ref());
        meta
    }

    fn collect_non_meta_declarations(page: &Page<'a>) -> Self {
        let mut declarations =
            Self { bom: prolog::parse_bom(page.body), http: Declaration::from_header_label(page), ..Self::default() };
        declarations.prolog = match page.kind {
            Kind::Html | Kind::Xml => prolog::parse_xml_declaration(page.body, declarations.bom_len()),
            Kind::Style => prolog::parse_css_charset(page.body, declarations.bom_len()),
            Kind::Json | Kind::Plain | Kind::Script => None,
        };
        declarations
    }

    fn push_meta(&mut self, meta: Declaration<'a>) {
        match self.first_meta {
            None => self.first_meta = Some(meta),
            Some(_) => self.more_metas.push(meta),
        }
    }
}

/// Returns the declarations that can affect a consumer. The scan ends at the first meta element with a known label.
pub fn find_declarations<'a>(page: &Page<'a>) -> Declarations<'a> {
    let mut declarations = Declarations::collect_non_meta_declarations(page);
    if page.kind == Kind::Html {
        meta_prescan::scan_metas(page.body, MAX_META_SEARCH_BYTES, |tag| {
            let Some(meta) = declarations.parse_meta(tag) else { return true };
            let ends_scan = meta.is_markup() && meta.charset.is_some();
            // Among equivalent metas that do not end the scan, only the first can affect a consumer.
            let is_equivalent = |other: &Declaration| {
                (other.source, other.context, other.charset.is_some())
                    == (meta.source, meta.context, meta.charset.is_some())
            };
            if !declarations.iter().any(is_equivalent) {
                declarations.push_meta(meta);
            }
            !ends_scan
        });
    }
    declarations
}

/// Returns every declaration, including those that no consumer reaches and the metas in the head of an XHTML page.
pub fn find_all_declarations<'a>(page: &Page<'a>) -> Declarations<'a> {
    let mut declarations = Declarations::collect_non_meta_declarations(page);
    if matches!(page.kind, Kind::Html | Kind::Xml) {
        meta_prescan::scan_metas(page.body, page.body.len(), |tag| {
            let Some(meta) = declarations.parse_meta(tag) else { return true };
            // A feed embeds other documents, whose metas do not apply to it.
            if page.kind == Kind::Html || meta.context == DeclarationContext::Head {
                declarations.push_meta(meta);
            }
            true
        });
    }
    declarations
}

/// Returns the first declaration that `parse` reads from a meta element in the head or the first 8 KB of `body`.
pub(crate) fn find_map_meta<'a>(
    body: &'a [u8],
    parse: impl Fn(&MetaTag<'a>) -> Option<Declaration<'a>>,
) -> Option<Declaration<'a>> {
    let mut declaration = None;
    meta_prescan::scan_metas(body, MAX_META_SEARCH_BYTES, |tag| {
        if matches!(tag.context, DeclarationContext::Head | DeclarationContext::Body) {
            declaration = parse(tag);
        }
        declaration.is_none()
    });
    declaration
}

#[cfg(test)]
mod tests;
