//! A range of a source with its references or JSON escapes expanded.

use std::ops::Range;
use std::rc::Rc;

use super::OffsetMap;
use crate::markup::{ReferenceSyntax, parse_reference};

/// Text as it is displayed, with the mapping back to its source.
pub(crate) struct DisplayedText {
    pub text: String,
    /// The offset in the source at which the text starts.
    start: usize,
    map: OffsetMap,
    /// The displayed text that is the source of this one, as a feed item is of the HTML in it.
    parent: Option<Rc<Self>>,
}

impl DisplayedText {
    pub(crate) fn new(source: &str, range: Range<usize>, notation: ReferenceSyntax) -> Self {
        let (start, source) = (range.start, &source[range]);
        let (mut text, mut map, mut copied) = (String::with_capacity(source.len()), OffsetMap::default(), 0);
        for offset in
            notation.get_start_byte().into_iter().flat_map(|opener| memchr::memchr_iter(opener, source.as_bytes()))
        {
            if offset >= copied
                && let Some((length, first, second)) = parse_escape(&source.as_bytes()[offset..], notation)
            {
                text += &source[copied..offset];
                let derived_start = text.len();
                text.extend(std::iter::once(first).chain(second));
                copied = offset + length;
                map.push_replacement(offset..copied, derived_start..text.len());
            }
        }
        text += &source[copied..];
        Self { text, start, map, parent: None }
    }

    /// Expands `range` of `parent` once more.
    pub(crate) fn from_parent(parent: &Rc<Self>, range: Range<usize>, notation: ReferenceSyntax) -> Self {
        Self { parent: Some(parent.clone()), ..Self::new(&parent.text, range, notation) }
    }

    /// Returns the range of the outermost source that displays as `range`.
    pub(crate) fn find_source_range(&self, range: &Range<usize>) -> Range<usize> {
        let range = self.map.find_source_range(range);
        let range = self.start + range.start..self.start + range.end;
        self.parent.as_ref().map_or(range.clone(), |parent| parent.find_source_range(&range))
    }
}

/// Returns the length and the characters of the reference or escape that `bytes` starts with.
fn parse_escape(bytes: &[u8], notation: ReferenceSyntax) -> Option<(usize, char, Option<char>)> {
    let reference = match (notation, bytes) {
        (ReferenceSyntax::Backslashes, [_, letter, ..])
            if let Some(index) = memchr::memchr(*letter, br#"nrtbf"/\"#) =>
        {
            return Some((2, b"\n\r\t\x08\x0c\"/\\"[index].into(), None));
        }

        (ReferenceSyntax::References, _) => parse_reference(bytes, false)?,
        _ => notation.parse_escape(bytes)?,
    };
    Some((reference.len, reference.first, reference.second))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_two_layers_back_to_the_source() {
        let source = r#"{"a": "x\n\u0026eacute;t\\u"}"#;
        let outer = Rc::new(DisplayedText::new(source, 7..source.len() - 2, ReferenceSyntax::Backslashes));
        let inner = DisplayedText::from_parent(&outer, 2..outer.text.len(), ReferenceSyntax::References);
        assert_eq!(inner.text, r"ét\u");
        assert_eq!(&source[inner.find_source_range(&(0..2))], r"\u0026eacute;");
    }
}
