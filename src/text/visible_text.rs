//! The user-visible text of a page, with the mapping from each character to its bytes.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use super::{DecodedPage, OffsetAnchor, OffsetCursor, OffsetMap, strip_whitespace};
use crate::charset::reader::Decoding;
use crate::markup::{self, Place, ReferenceSyntax};
use crate::page::Kind;

/// Follows each fragment. It is white space, so no word crosses it.
pub(crate) const SEPARATOR: char = '\u{c}';

/// How a page without markup is divided into fragments.
#[derive(Clone, Copy)]
pub(crate) enum Segmentation {
    /// The whole page is one fragment.
    Whole,
    /// Each line, or each string of JSON, is one.
    Lines,
}

/// The text that people read or search. Ranges count bytes of [`text`](Self::text) unless their name says otherwise.
pub(crate) struct VisibleText<'a> {
    pub kind: Kind,
    pub decoding: Decoding,
    /// The decoded payload, markup included.
    pub source: &'a str,
    /// The fragments with references expanded, each followed by [`SEPARATOR`].
    pub text: String,
    pub fragments: Vec<TextFragment>,
    body: &'a [u8],
    source_map: OffsetMap,
    payload_cursor: RefCell<OffsetCursor<'a>>,
    stripped: OnceCell<Vec<u8>>,
}

/// A text node, an attribute value, a line of plain text or a string of JSON. Never blank.
pub(crate) struct TextFragment {
    pub range: Range<usize>,
    pub source: Range<usize>,
    pub region: Place,
}

impl TextFragment {
    pub fn is_body_text(&self) -> bool {
        matches!(self.region, Place::Body | Place::Code)
    }
}

impl<'a> VisibleText<'a> {
    /// `decoding` is the one that produced `page`.
    pub fn new(page: &'a DecodedPage<'a>, decoding: Decoding, kind: Kind, segmentation: Segmentation) -> Self {
        let source = &*page.text;
        let mut visible = Self {
            kind,
            decoding,
            source,
            text: String::with_capacity(source.len()),
            fragments: Vec::with_capacity(source.len() / 64),
            body: page.body,
            source_map: OffsetMap::with_capacity(source.len() / 64),
            payload_cursor: RefCell::new(page.offset_cursor()),
            stripped: OnceCell::new(),
        };
        let (notation, mut next_opener) = (ReferenceSyntax::from_kind(kind), 0);
        let mut push = |range, region, notation| visible.push_fragment(range, region, notation, &mut next_opener);
        for span in markup::lex_spans(source.as_bytes(), kind).filter(|span| span.place.is_user_visible()) {
            match (kind, segmentation) {
                (Kind::Html | Kind::Xml, _) if span.literal => push(span.range, span.place, ReferenceSyntax::None),
                (Kind::Html | Kind::Xml, _) | (_, Segmentation::Whole) => push(span.range, span.place, notation),
                (_, Segmentation::Lines) => {
                    let mut start = 0;
                    for line in source.split_inclusive(if kind == Kind::Json { '"' } else { '\n' }) {
                        push(start..start + line.len(), span.place, notation);
                        start += line.len();
                    }
                }
            }
        }
        visible
    }

    /// `next_opener` caches the search for the next reference: most fragments have none, so one search serves many.
    fn push_fragment(&mut self, span: Range<usize>, region: Place, notation: ReferenceSyntax, next_opener: &mut usize) {
        let source = self.source;
        let bytes = &source.as_bytes()[..span.end];
        if bytes[span.start..].trim_ascii_start().is_empty() {
            return;
        }
        let (start, mut copied_end, mut offset) = (self.text.len(), span.start, span.start);
        self.source_map.push_skip(span.start, start);
        while let Some(opener) = notation.get_start_byte() {
            if *next_opener <= offset {
                let rest = source.as_bytes().get(offset..).unwrap_or_default();
                *next_opener = offset + memchr::memchr(opener, rest).unwrap_or(rest.len());
            }
            if *next_opener >= span.end {
                break;
            }
            offset = *next_opener;
            let reference = match notation {
                ReferenceSyntax::References => {
                    markup::parse_reference(&bytes[offset..], matches!(region, Place::Attribute | Place::Description))
                }
                _ => notation.parse_escape(&bytes[offset..]),
            };
            let Some(reference) = reference else {
                offset += if bytes[offset..].starts_with(br"\\") { 2 } else { 1 };
                continue;
            };
            self.text += &source[copied_end..offset];
            let character_start = self.text.len();
            self.text.extend(reference.chars());
            copied_end = offset + reference.len;
            self.source_map.push_replacement(offset..copied_end, character_start..self.text.len());
            offset = copied_end;
        }
        self.text += &source[copied_end..span.end];
        self.fragments.push(TextFragment { range: start..self.text.len(), source: span, region });
        self.text.push(SEPARATOR);
    }

    pub fn get_substring(&self, range: &Range<usize>) -> &str {
        &self.text[range.clone()]
    }

    /// Returns the ranges between ASCII white space in `range`.
    pub fn split_words(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let text_address = self.text.as_ptr().addr();
        self.get_substring(range).split_ascii_whitespace().map(move |word| {
            let start = word.as_ptr().addr() - text_address;
            start..start + word.len()
        })
    }

    /// The whole text without ASCII white space.
    pub fn text_without_whitespace(&self) -> &[u8] {
        self.stripped.get_or_init(|| strip_whitespace(&self.text))
    }

    /// Returns the fragment that contains `offset`, or the last one before it.
    pub fn find_fragment(&self, offset: usize) -> Option<&TextFragment> {
        self.fragments[..self.fragments.partition_point(|fragment| fragment.range.start <= offset)].last()
    }

    /// Returns the characters of `range` that the source writes as references.
    pub fn find_references(&self, range: &Range<usize>) -> impl Iterator<Item = &OffsetAnchor> {
        self.source_map.find_replacements(range)
    }

    pub fn has_references(&self, range: &Range<usize>) -> bool {
        self.find_references(range).next().is_some()
    }

    /// Returns the range of the payload that encodes `range`.
    pub fn find_payload_range(&self, range: &Range<usize>) -> Range<usize> {
        self.convert_source_range(&self.source_map.find_source_range(range))
    }

    /// Returns the range of the payload that encodes the range `source` of [`source`](Self::source).
    pub fn convert_source_range(&self, source: &Range<usize>) -> Range<usize> {
        self.payload_cursor.borrow_mut().find_payload_range(source)
    }

    /// Returns the bytes of the payload that encode `range`.
    pub fn get_payload_bytes(&self, range: &Range<usize>) -> &'a [u8] {
        &self.body[self.find_payload_range(range)]
    }

    /// Returns the text that the range `payload` encodes in the first fragment that it overlaps, if there is any.
    pub fn find_text_range(&self, payload: &Range<usize>) -> Option<Range<usize>> {
        let source = self.payload_cursor.borrow_mut().find_text_range(payload);
        let fragment = self.fragments.get(self.fragments.partition_point(|it| it.source.end <= source.start))?;
        let overlap = source.start.max(fragment.source.start)..source.end.min(fragment.source.end);
        (!overlap.is_empty()).then(|| self.source_map.find_derived_range(&overlap))
    }

    /// Extends `range` within its fragment by at most `max_chars` characters on each side that satisfy `predicate`.
    pub fn expand_range(
        &self,
        range: &Range<usize>,
        max_chars: usize,
        predicate: impl Fn(char) -> bool,
    ) -> Range<usize> {
        let measure = |side: &mut dyn Iterator<Item = char>| -> usize {
            side.take(max_chars).take_while(|&it| it != SEPARATOR && predicate(it)).map(char::len_utf8).sum()
        };
        range.start - measure(&mut self.text[..range.start].chars().rev())
            ..range.end + measure(&mut self.text[range.end..].chars())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::charset::Charset;

    #[test]
    fn every_character_maps_to_its_bytes_and_back() {
        let html = "<p title='x&eacute;'>表 &amp; 示a</p><script>表</script>\n<b>ｱz</b>";
        for (charset, bom) in [(Charset::Utf8, "\u{feff}"), (Charset::ShiftJis, ""), (Charset::Utf16Be, "\u{feff}")] {
            let body = charset.encode_lossy(&format!("{bom}{html}"));
            let page = DecodedPage::from_decoding(&body, charset.into());
            let visible = VisibleText::new(&page, charset.into(), Kind::Html, Segmentation::Lines);
            assert_eq!(visible.text_without_whitespace(), "xé表&示aｱz".as_bytes());
            for (offset, character) in visible.text.char_indices().filter(|&(_, character)| character != SEPARATOR) {
                let range = offset..offset + character.len_utf8();
                let source = charset.decode(visible.get_payload_bytes(&range));
                assert_eq!(markup::expand_references(&source, false), character.to_string(), "{charset}");
                assert_eq!(visible.find_text_range(&visible.find_payload_range(&range)), Some(range), "{charset}");
            }
        }
    }

    #[test]
    fn bytes_in_markup_have_no_text_range() {
        let page = DecodedPage::from_decoding(b"a<a href='\xe9'>b", Charset::Windows1252.into());
        assert_eq!(
            VisibleText::new(&page, page.main.into(), Kind::Html, Segmentation::Lines).find_text_range(&(10..11)),
            None
        );
    }
}
