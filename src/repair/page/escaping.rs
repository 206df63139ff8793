//! Escapes repaired text for its position in the document, so that it cannot change the document's structure.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::document::PayloadDocument;
use crate::markup::{Place, ReferenceSyntax};
use crate::page::Kind;

/// Ends one CDATA section and starts the next.
const CDATA_SPLIT: &str = "]]><![CDATA[";

/// The lexical context of an offset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LexicalContext {
    Plain,
    JsonString,
    Text,
    Attribute {
        is_quoted: bool,
    },
    Cdata,
    /// Tags, scripts, styles and comments, whose inner syntax is unknown.
    Opaque,
}

impl PayloadDocument<'_, '_> {
    fn find_lexical_context(&self, range: &Range<usize>) -> LexicalContext {
        match self.syntax {
            Kind::Plain => return LexicalContext::Plain,
            Kind::Json => return LexicalContext::JsonString,
            Kind::Script | Kind::Style => return LexicalContext::Opaque,
            Kind::Html | Kind::Xml => {}
        }
        let span = self.find_span(range.start);
        let prefix = &self.text()[..span.range.start];
        match span.place {
            place if !place.is_user_visible() || range.end > span.range.end => LexicalContext::Opaque,
            Place::Attribute | Place::Description => {
                LexicalContext::Attribute { is_quoted: prefix.ends_with(['"', '\'']) }
            }
            _ if !span.literal => LexicalContext::Text,
            _ if prefix.ends_with("<![CDATA[") => LexicalContext::Cdata,
            _ => LexicalContext::Opaque,
        }
    }

    /// Returns the source text that represents `original` at `range`, or `None` if the context cannot represent it.
    pub fn escape_replacement<'t>(&self, range: &Range<usize>, original: &'t str) -> Option<Cow<'t, str>> {
        let (context, prefix) = (self.find_lexical_context(range), &self.text()[..range.start]);
        let has_references = ReferenceSyntax::from_kind(self.syntax) == ReferenceSyntax::References;
        // After these characters, ASCII text or a deletion could complete a tag, a reference or `]]>`.
        let joins_token = match original.chars().next() {
            Some(first) => first.is_ascii() && prefix.ends_with(['<', '&']),
            None => prefix.ends_with(['<', '&', ']', '-']),
        };
        if has_references && (joins_token || original.contains(is_forbidden_in_xml)) {
            return None;
        }
        let stored_delimiters = list_delimiters(&self.text()[range.clone()], self.analysis.notation);
        let delimiters = list_delimiters(original, ReferenceSyntax::None);
        // Delimiters that the damage did not touch are already source text.
        if context == LexicalContext::Plain || delimiters.is_empty() || delimiters == stored_delimiters {
            return Some(original.into());
        }
        if context == LexicalContext::Opaque {
            let mut stored = stored_delimiters.iter();
            return delimiters.iter().all(|delimiter| stored.any(|it| it == delimiter)).then_some(original.into());
        }
        let mut escaped = String::with_capacity(2 * original.len());
        original.chars().for_each(|character| self.push_escaped_character(character, context, &mut escaped));
        Some(escaped.into())
    }

    fn push_escaped_character(&self, character: char, context: LexicalContext, output: &mut String) {
        // JSON that is served as HTML is also read as HTML.
        let has_references =
            context != LexicalContext::JsonString || self.analysis.notation == ReferenceSyntax::References;
        let _ = match (context, character) {
            (LexicalContext::Cdata, ']') => write!(output, "]{CDATA_SPLIT}"),
            (LexicalContext::Cdata, '>') => write!(output, "{CDATA_SPLIT}>"),
            (LexicalContext::Cdata, _) => output.write_char(character),
            (LexicalContext::JsonString, '"' | '\\') => write!(output, "\\{character}"),
            (LexicalContext::JsonString, ..' ') => output.write_str(&format_backslash_escape(character)),
            (_, '&') if has_references => output.write_str("&amp;"),
            (_, '<') if has_references => output.write_str("&lt;"),
            (_, '>') if has_references => output.write_str("&gt;"),
            (LexicalContext::Text, ']')
            | (LexicalContext::Attribute { .. }, '"' | '\'')
            | (LexicalContext::Attribute { is_quoted: false }, ..=' ') => {
                output.write_str(&format_reference(character))
            }
            _ => output.write_char(character),
        };
    }

    /// Returns an ASCII escape for the non-ASCII `character` in place of `range`, if the context has one.
    pub fn escape_non_ascii(&self, range: &Range<usize>, character: char) -> Option<String> {
        let (notation, context) = (self.analysis.notation, self.find_lexical_context(range));
        // Where references are not part of the syntax, the stored ones show that some later parser expands them.
        let replaces_references =
            || notation == ReferenceSyntax::References && self.text()[range.clone()].contains('&');
        match context {
            _ if notation == ReferenceSyntax::Backslashes => Some(format_backslash_escape(character)),
            // HTML maps these numbers to other characters.
            _ if ('\u{80}'..'\u{a0}').contains(&character) => None,
            LexicalContext::Text | LexicalContext::Attribute { .. } => Some(format_reference(character)),
            _ => replaces_references().then(|| format_reference(character)),
        }
    }
}

/// Returns the ASCII characters of `text` other than letters and digits, outside escapes of non-ASCII characters.
fn list_delimiters(text: &str, notation: ReferenceSyntax) -> Vec<u8> {
    let (mut delimiters, mut rest) = (Vec::new(), text.as_bytes());
    while let [byte, ..] = *rest {
        let mut length = 1;
        if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
            match notation.parse_escape(rest).filter(|escape| !escape.first.is_ascii()) {
                Some(escape) => length = escape.len,
                None => delimiters.push(byte),
            }
        }
        rest = &rest[length..];
    }
    delimiters
}

/// XML 1.0, production 2.
fn is_forbidden_in_xml(character: char) -> bool {
    matches!(character, ..' ' | '\u{fffe}' | '\u{ffff}') && !matches!(character, '\t' | '\n' | '\r')
}

fn format_reference(character: char) -> String {
    format!("&#{};", u32::from(character))
}

fn format_backslash_escape(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
