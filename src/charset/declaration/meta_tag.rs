//! The attributes of one meta element, and the charset that the HTML standard and Chromium each read from them.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

use super::meta_prescan::find_word;
use super::{Declaration, DeclarationContext, PRESCAN_BYTES, Source};
use crate::markup::expand_references;

/// The payload ranges of the attribute values that affect the charset.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct MetaAttributes {
    pub charset: Option<Range<usize>>,
    pub content: Option<Range<usize>>,
    pub http_equiv: Option<Range<usize>>,
}

impl MetaAttributes {
    pub(super) fn get_value_range_mut(&mut self, name: &[u8]) -> Option<&mut Option<Range<usize>>> {
        match name {
            _ if name.eq_ignore_ascii_case(b"charset") => Some(&mut self.charset),
            _ if name.eq_ignore_ascii_case(b"content") => Some(&mut self.content),
            _ if name.eq_ignore_ascii_case(b"http-equiv") => Some(&mut self.http_equiv),
            _ => None,
        }
    }
}

/// A complete meta tag that has a `charset` or `http-equiv` attribute.
pub(crate) struct MetaTag<'a> {
    pub(super) body: &'a [u8],
    /// The payload offset of `<`.
    pub(super) start: usize,
    pub(super) context: DeclarationContext,
    /// The first occurrence of each attribute.
    pub attributes: MetaAttributes,
    /// The last occurrence of each repeated attribute.
    pub(super) duplicates: MetaAttributes,
}

impl<'a> MetaTag<'a> {
    /// Returns the declaration that the standard's prescan reads.
    pub(super) fn parse_standard_declaration(&self) -> Option<Declaration<'a>> {
        let MetaAttributes { charset, content, http_equiv } = self.attributes.clone();
        let label = charset.or_else(|| {
            http_equiv.filter(|value| self.body[value.clone()].eq_ignore_ascii_case(b"content-type"))?;
            let content = content?;
            let label = find_label_in_content(&self.body[content.clone()], b";")?;
            Some(content.start + label.start..content.start + label.end)
        })?;
        Some(Declaration::from_body_range(Source::Meta, self.body, label, self.context))
            .filter(|meta| !meta.label.is_empty())
    }

    /// Returns the declaration that Blink's `EncodingFromMetaAttributes` reads. Unlike the standard's prescan, it
    /// expands character references, takes the last of repeated attributes, and ends a label at a quote.
    pub(super) fn parse_chromium_declaration(&self) -> Option<Declaration<'a>> {
        let (first, last) = (self.attributes.clone(), self.duplicates.clone());
        if self.context == DeclarationContext::Body && self.start >= PRESCAN_BYTES {
            return None;
        }
        if let Some(charset) = last.charset.or(first.charset) {
            return self.extract_label(charset, |value| Some(0..value.len()));
        }
        let content = last.content.or(first.content).filter(|_| self.is_content_type_pragma())?;
        self.extract_label(content, |value| find_label_in_content(value, b";\"'"))
    }

    /// Returns false if Chromium certainly reads the same label as `standard`, the result of the prescan.
    pub(super) fn is_parser_dependent(&self, standard: Option<&Declaration>) -> bool {
        let MetaAttributes { charset, content, http_equiv } = &self.attributes;
        let has_reference = |value: &Range<usize>| self.body[value.clone()].contains(&b'&');
        self.duplicates != MetaAttributes::default()
            || [charset, content, http_equiv].into_iter().flatten().any(has_reference)
            || standard.is_some_and(|meta| {
                meta.label.iter().any(|byte| b"\"'".contains(byte))
                    || self.start < PRESCAN_BYTES && meta.is_beyond_prescan()
            })
    }

    /// Returns true if `http-equiv`, with its character references expanded, is `content-type`.
    pub fn is_content_type_pragma(&self) -> bool {
        let mut values = [&self.attributes.http_equiv, &self.duplicates.http_equiv].into_iter().flatten();
        values.any(|value| self.expand_value(value.clone()).eq_ignore_ascii_case(b"content-type"))
    }

    /// Returns the declaration whose label `find_label` locates in the attribute value at `value`, after the expansion
    /// of character references. If there are any, the range of the declaration is all of `value`.
    pub fn extract_label(
        &self,
        value: Range<usize>,
        find_label: impl FnOnce(&[u8]) -> Option<Range<usize>>,
    ) -> Option<Declaration<'a>> {
        let expanded = self.expand_value(value.clone());
        let label = find_label(&expanded)?;
        Some(match expanded {
            Cow::Borrowed(_) => {
                let range = value.start + label.start..value.start + label.end;
                Declaration::from_body_range(Source::Meta, self.body, range, self.context)
            }
            Cow::Owned(text) => {
                Declaration::from_label(Source::Meta, text[label].trim_ascii().to_vec().into(), value, self.context)
            }
        })
    }

    fn expand_value(&self, value: Range<usize>) -> Cow<'a, [u8]> {
        let bytes = &self.body[value];
        match expand_references(&String::from_utf8_lossy(bytes), true) {
            Cow::Borrowed(_) => bytes.into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }
    }
}

/// "Extracting a character encoding from a meta element". An unquoted label ends at white space or `terminators`.
fn find_label_in_content(content: &[u8], terminators: &[u8]) -> Option<Range<usize>> {
    let mut rest = content;
    let value = loop {
        rest = rest[find_word(rest, b"charset")? + b"charset".len()..].trim_ascii_start();
        if let Some(value) = rest.strip_prefix(b"=") {
            break value.trim_ascii_start();
        }
    };
    let start = content.len() - value.len();
    let is_in_label = |byte: &&u8| !byte.is_ascii_whitespace() && !terminators.contains(byte);
    Some(match *value.first()? {
        quote @ (b'"' | b'\'') => start + 1..start + 1 + memchr(quote, &value[1..])?,
        _ => start..start + value.iter().take_while(is_in_label).count(),
    })
}
