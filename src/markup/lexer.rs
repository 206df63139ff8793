//! Splits a page into text, readable attributes, scripts and comments, as the HTML tokenizer would, without copying.
//!
//! It works on the bytes of any ASCII-compatible charset: no trail byte of a multi-byte one is `<`, `>`, `=` or a quote.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::Place;
use super::tag::{TagCursor, is_name_terminator, pack_name};
use crate::page::Kind;
use crate::simd::{SwarWord, find_byte};

/// A range of a page that contains content rather than markup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The byte range in the page.
    pub range: Range<usize>,
    /// The region that the range belongs to.
    pub place: Place,
    /// True if character references are not expanded here, as in a script, CDATA or plain text.
    pub literal: bool,
}

/// Returns the spans of `body` in order. The bytes between them are [`Place::Markup`].
pub fn lex_spans(body: &[u8], kind: Kind) -> SpanLexer<'_> {
    let create_single_span = |place| vec![Span { range: 0..body.len(), place, literal: true }];
    let (position, pending) = match kind {
        Kind::Html | Kind::Xml => (0, Vec::new()),
        // Scripts and style sheets are scanned only on request, so their text counts as visible.
        Kind::Plain | Kind::Json | Kind::Script | Kind::Style => (body.len(), create_single_span(Place::Body)),
    };
    SpanLexer { body, is_xml: kind == Kind::Xml, position, pending, code_depth: 0, in_title: false }
}

/// The iterator that [`lex_spans`] returns.
pub struct SpanLexer<'a> {
    body: &'a [u8],
    is_xml: bool,
    position: usize,
    /// The spans of the last tag that are not yet returned, in reverse order.
    pending: Vec<Span>,
    code_depth: usize,
    in_title: bool,
}

impl Iterator for SpanLexer<'_> {
    type Item = Span;

    #[inline]
    fn next(&mut self) -> Option<Span> {
        while self.pending.is_empty() {
            match self.body.get(self.position..)? {
                [] => return None,
                [b'<', next, ..] if self.is_markup_start(*next) => self.position = self.lex_markup(self.position),
                _ => return Some(self.lex_text()),
            }
        }
        self.pending.pop()
    }
}

const fn pack_literal(bytes: &[u8]) -> SwarWord {
    SwarWord::from_bytes(bytes).expect("the name has at most 8 bytes")
}

const ALT: SwarWord = pack_literal(b"alt");
const META: SwarWord = pack_literal(b"meta");
const TITLE: SwarWord = pack_literal(b"title");
const SCRIPT: SwarWord = pack_literal(b"script");
const STYLE: SwarWord = pack_literal(b"style");
const TEXTAREA: SwarWord = pack_literal(b"textarea");
const XMP: SwarWord = pack_literal(b"xmp");
const CODE_ELEMENTS: [SwarWord; 5] =
    [pack_literal(b"code"), pack_literal(b"pre"), pack_literal(b"kbd"), pack_literal(b"samp"), pack_literal(b"tt")];
const HIDDEN_ELEMENTS: [SwarWord; 3] = [pack_literal(b"iframe"), pack_literal(b"noembed"), pack_literal(b"noframes")];

impl SpanLexer<'_> {
    /// Moves the lexer state to another borrow of the same page.
    pub(super) fn with_body(self, body: &[u8]) -> SpanLexer<'_> {
        let Self { is_xml, position, pending, code_depth, in_title, .. } = self;
        SpanLexer { body, is_xml, position, pending, code_depth, in_title }
    }

    /// Returns true if a `<` followed by `next` starts markup.
    #[inline(always)]
    fn is_markup_start(&self, next: u8) -> bool {
        next.is_ascii_alphabetic() || matches!(next, b'/' | b'!' | b'?') || self.is_xml && next > 127
    }

    #[inline(always)]
    fn lex_text(&mut self) -> Span {
        let (start, mut end) = (self.position, self.position);
        loop {
            end = find_byte(self.body, b'<', end + 1);
            if self.body.get(end + 1).map_or(end == self.body.len(), |&next| self.is_markup_start(next)) {
                break;
            }
        }
        self.position = end;
        let place = match (self.in_title, self.code_depth) {
            (true, _) => Place::Title,
            (_, 0) => Place::Body,
            _ => Place::Code,
        };
        Span { range: start..self.position, place, literal: false }
    }

    /// Parses the markup at `offset`. Like the methods below, returns the offset at which lexing continues.
    #[inline(always)]
    fn lex_markup(&mut self, offset: usize) -> usize {
        match self.body[offset + 1..] {
            [b'/', letter, ..] if letter.is_ascii_alphabetic() => self.lex_end_tag(offset + 2),
            [b'!' | b'?' | b'/', ..] => self.lex_comment_or_declaration(offset),
            _ => self.lex_start_tag(offset + 1),
        }
    }

    #[cold]
    fn lex_comment_or_declaration(&mut self, offset: usize) -> usize {
        if self.body[offset..].starts_with(b"<!--") {
            return self.lex_comment(offset);
        }
        if !self.is_xml || !self.body[offset..].starts_with(b"<![CDATA[") {
            return find_byte(self.body, b'>', offset) + 1;
        }
        let start = offset + 9;
        let end = memmem::find(&self.body[start..], b"]]>").map_or(self.body.len(), |offset| start + offset);
        let place = if self.in_title { Place::Title } else { Place::Body };
        self.pending.push(Span { range: start..end, place, literal: true });
        end + 3
    }

    fn lex_comment(&mut self, start: usize) -> usize {
        // The opening dashes count as closing ones in `<!-->`, but not in `<!--!>`.
        let is_comment_end =
            |end: &usize| self.body[start + 2..*end].ends_with(b"--") || self.body[start + 4..*end].ends_with(b"--!");
        let end =
            memchr::memchr_iter(b'>', &self.body[start + 4..]).map(|offset| start + 4 + offset).find(is_comment_end);
        let end = end.map_or(self.body.len(), |end| end + 1);
        self.pending.push(Span { range: start..end, place: Place::Comment, literal: true });
        end
    }

    #[inline(always)]
    fn lex_end_tag(&mut self, start: usize) -> usize {
        let (mut tag, name) = TagCursor::parse_name(self.body, start);
        while tag.next_attribute().is_some() {}
        if self.code_depth > 0 || self.in_title {
            self.code_depth = self.code_depth.saturating_sub(usize::from(CODE_ELEMENTS.contains(&name)));
            self.in_title &= name != TITLE;
        }
        tag.position
    }

    #[inline(always)]
    fn lex_start_tag(&mut self, start: usize) -> usize {
        let (mut tag, name) = TagCursor::parse_name(self.body, start);
        if name == META {
            return self.lex_meta_tag(tag);
        }
        let tag_name = start..tag.position;
        while let Some((attribute, value)) = tag.next_attribute() {
            if is_visible_attribute(self.body, attribute) {
                self.pending.push(Span { range: value, place: Place::Attribute, literal: false });
            }
        }
        let end = self.enter_element(name, tag_name, tag.position);
        if self.pending.len() > 1 {
            self.pending.reverse();
        }
        end
    }

    #[cold]
    fn lex_meta_tag(&mut self, mut tag: TagCursor) -> usize {
        let (mut content, mut has_description_name) = (None, false);
        while let Some((attribute, value)) = tag.next_attribute() {
            let is = |expected: &[u8]| self.body[attribute.clone()].eq_ignore_ascii_case(expected);
            has_description_name |=
                (is(b"name") || is(b"property")) && is_description_meta_name(&self.body[value.clone()]);
            content = content.or(is(b"content").then_some(value));
        }
        let description = content.filter(|_| has_description_name);
        self.pending.extend(description.map(|range| Span { range, place: Place::Description, literal: false }));
        tag.position
    }

    /// Enters the element whose content begins at `start`, and consumes the content if it is raw text.
    #[inline(always)]
    fn enter_element(&mut self, name: SwarWord, tag_name: Range<usize>, start: usize) -> usize {
        // HTML ignores the slash of `<script/>`, but SVG's `<title/>` and `<style/>` are empty.
        let is_empty = || (self.is_xml || name == TITLE || name == STYLE) && self.body[..start].ends_with(b"/>");
        let raw = match name {
            SCRIPT | STYLE | TITLE if is_empty() => None,
            SCRIPT => Some((Place::Script, true)),
            STYLE => Some((Place::Style, true)),
            TITLE if self.is_xml => {
                self.in_title = true;
                None
            }
            TITLE => Some((Place::Title, false)),
            TEXTAREA if !self.is_xml => Some((Place::Code, false)),
            XMP if !self.is_xml => Some((Place::Code, true)),
            _ if HIDDEN_ELEMENTS.contains(&name) && !self.is_xml => Some((Place::Comment, true)),
            _ => {
                self.code_depth += usize::from(CODE_ELEMENTS.contains(&name) && !is_empty());
                None
            }
        };
        let Some((place, literal)) = raw else { return start };
        let end =
            if name == SCRIPT { self.find_script_end(start) } else { self.find_end_tag(&self.body[tag_name], start) };
        self.pending.push(Span { range: start..end, place, literal });
        end
    }

    /// Inside `<!--`, a `<script` makes the next `</script` part of the text ("script data double escaped").
    fn find_script_end(&self, start: usize) -> usize {
        let (mut in_comment, mut is_double_escaped) = (false, false);
        let mut offset = start;
        loop {
            let rest = &self.body[offset..];
            let Some(next) = (if in_comment { memchr::memchr2(b'<', b'>', rest) } else { memchr(b'<', rest) }) else {
                return self.body.len();
            };
            offset += next + 1;
            if self.body[..offset].ends_with(b"-->") {
                (in_comment, is_double_escaped) = (false, false);
            } else if self.body[offset - 1..].starts_with(b"</") && self.has_tag_name_at(b"script", offset + 1) {
                if !std::mem::take(&mut is_double_escaped) {
                    return offset - 1;
                }
            } else if self.body[offset - 1] == b'<' {
                is_double_escaped |= in_comment && self.has_tag_name_at(b"script", offset);
                in_comment |= self.body[offset..].starts_with(b"!--");
            }
        }
    }

    fn find_end_tag(&self, tag: &[u8], start: usize) -> usize {
        let mut candidates = memchr::memchr_iter(b'<', &self.body[start..]).map(|offset| start + offset);
        candidates
            .find(|&offset| self.body[offset..].starts_with(b"</") && self.has_tag_name_at(tag, offset + 2))
            .unwrap_or(self.body.len())
    }

    fn has_tag_name_at(&self, tag: &[u8], offset: usize) -> bool {
        let tag_name = self.body.get(offset..=offset + tag.len());
        tag_name.is_some_and(|tag_name| {
            tag_name[..tag.len()].eq_ignore_ascii_case(tag) && is_name_terminator(tag_name[tag.len()])
        })
    }
}

/// Returns true if the value of the attribute whose name is at `name` is visible to users.
#[inline(always)]
fn is_visible_attribute(body: &[u8], name: Range<usize>) -> bool {
    match name.end - name.start {
        ..=SwarWord::LEN => matches!(pack_name(body, name), ALT | TITLE),
        _ => body[name.clone()].eq_ignore_ascii_case(b"placeholder") || body[name].eq_ignore_ascii_case(b"aria-label"),
    }
}

/// Also matches the forms of social cards and Dublin Core: `og:title`, `DC.description`.
fn is_description_meta_name(meta_name: &[u8]) -> bool {
    let last = meta_name.rsplit(|&byte| byte == b':' || byte == b'.').next().unwrap_or_default();
    [&b"description"[..], b"keywords", b"title"].iter().any(|expected| last.eq_ignore_ascii_case(expected))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::markup::expand_references;

    fn list_visible_spans(page: &str, kind: Kind) -> Vec<(Place, &str)> {
        lex_spans(page.as_bytes(), kind)
            .filter(|span| span.place.is_user_visible())
            .map(|span| (span.place, &page[span.range]))
            .collect()
    }

    #[test]
    fn finds_user_visible_spans() {
        let page = "<TITLE>a<b></TITLE><meta content='d' name=Description><meta name=x content=no>\
                    <img src='>' ALT=\"e\" title=f>1 < 2<pre><b>g</b></pre>h<!-- <p>no --><script>'<p>no'</script>";
        let expected = [
            (Place::Title, "a<b>"),
            (Place::Description, "d"),
            (Place::Attribute, "e"),
            (Place::Attribute, "f"),
            (Place::Body, "1 < 2"),
            (Place::Code, "g"),
            (Place::Body, "h"),
        ];
        assert_eq!(list_visible_spans(page, Kind::Html), expected);
    }

    #[test]
    fn cdata_is_text_in_xml_only() {
        let page = "<title><![CDATA[a]]></title><script/>b";
        assert_eq!(list_visible_spans(page, Kind::Xml), [(Place::Title, "a"), (Place::Body, "b")]);
        assert_eq!(list_visible_spans("<p><![CDATA[a]]>b", Kind::Html), [(Place::Body, "b")]);
    }

    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        "<span", "<b ", "</b", ">", ">", "/", "<", "=", "\"", "'", " ", "x", "é", "<!--", "-->", "--!>", "-", "<!", "<?",
        "<script>", "</script>", "</SCRIPT ", "<style>", "</style>", "&amp;", "&notit;", "&#x41", "&", "</",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn visible_text_matches_a_full_html_parser(fragments in vec(select(FRAGMENTS), 0..14)) {
            let page = format!("<body>.{}.", fragments.concat());
            let actual: String =
                list_visible_spans(&page, Kind::Html).iter().map(|(_, text)| expand_references(text, false)).collect();
            prop_assert_eq!(actual, parse_visible_text(&page), "{}", page);
        }
    }

    fn parse_visible_text(page: &str) -> String {
        let document = scraper::Html::parse_document(page);
        let is_hidden = |element: &scraper::node::Element| matches!(element.name(), "script" | "style");
        let visible_nodes = document
            .tree
            .root()
            .descendants()
            .filter(|node| !node.parent().is_some_and(|parent| parent.value().as_element().is_some_and(is_hidden)));
        visible_nodes.filter_map(|node| node.value().as_text().map(|text| text.to_string())).collect()
    }
}
