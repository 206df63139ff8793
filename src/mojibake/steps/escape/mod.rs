//! Escapes that were left in text, where people see them.
//!
//! [`form::FORMS`] lists the notations. [`Escape::escape_bytes`] writes them and [`find_escapes`] reverses them.

mod decode;
mod encoded_word;
mod entity_names;
mod evidence;
mod form;
mod legacy;
mod remainder;
#[cfg(test)]
mod tests;
mod tokenize;
mod unknown;
mod word;

use std::cell::OnceCell;

pub(crate) use decode::{EscapeMatch, find_escapes};
pub(crate) use evidence::MIN_ESCAPE_SCORE;
use fearless_simd::prelude::*;
use form::{FORMS, PayloadUnit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use unknown::{MIN_UNKNOWN_ESCAPE_SCORE, find_unknown_escapes, is_affix_punctuation};

use crate::charset::Charset;
use crate::markup::ReferenceSyntax;
use crate::mojibake::{Chain, ChainSearch, Excerpt};
use crate::simd::{BytePredicate, SimdBlock};
use crate::text::{DisplayedText, apply_edits};

/// A notation for characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    /// `&eacute;`
    Reference,
    /// `%C3%A9` or `%u00E9`
    Percent,
    /// `\u00e9`, `\u{e9}` or `\xc3\xa9`
    Backslash,
    /// `u00e9` or `xc3xa9`
    BackslashStripped,
    /// A reference without one of its delimiters: `eacute;`, `#233;` or `&#233`
    BrokenReference,
    /// `\303\251`
    Octal,
    /// `\e9 ` or `\0000e9`
    Css,
    /// `\'e9` or `\u233?`
    Rtf,
    /// `=C3=A9`
    QuotedPrintable,
    /// `=?UTF-8?Q?=C3=A9?=`, as in mail headers (RFC 2047)
    EncodedWord,
    /// `<U+00E9>` or `<c3><a9>`
    AngleBrackets,
    /// `_x00E9_`, as in Office Open XML
    Underscore,
}

impl Escape {
    /// Escapes all that is not ASCII in `input`. In ASCII input it escapes the notation's own first character.
    pub(super) fn escape_bytes(self, input: &[u8]) -> String {
        let mut forms = FORMS.iter().filter(|form| form.escape == self);
        let Ok(text) = str::from_utf8(input) else {
            let form = forms.find(|form| form.unit == PayloadUnit::Byte);
            let encode =
                |&byte: &u8| form.filter(|_| !byte.is_ascii()).and_then(|form| form.encode_number(byte.into()));
            return input.iter().map(|byte| encode(byte).unwrap_or_else(|| char::from(*byte).into())).collect();
        };
        match (self, forms.next()) {
            (_, None) => encoded_word::encode_word(input, Charset::Utf8),
            (Self::Reference, _) if text.is_ascii() => text.replace('&', "&amp;"),
            (Self::Percent, _) if text.is_ascii() => text.replace('%', "%25"),
            (Self::Backslash | Self::Octal, _) if text.is_ascii() => text.replace('\\', r"\\"),
            (_, Some(form)) => {
                let is_escaped =
                    |character: char| !character.is_ascii() || self == Self::QuotedPrintable && character == '=';
                let encode =
                    |character| Some(character).filter(|&it| is_escaped(it)).and_then(|it| form.encode_character(it));
                text.chars().map(|character| encode(character).unwrap_or_else(|| character.into())).collect()
            }
        }
    }

    pub(super) fn get_description(self) -> &'static str {
        match self {
            Self::Reference => "escaped again",
            Self::Percent => "percent-escaped",
            Self::Backslash => "backslash-escaped",
            Self::BackslashStripped => "backslash-escaped and stripped of backslashes",
            Self::BrokenReference => "written as references that lost a delimiter",
            Self::Octal => "octal-escaped",
            Self::Css => "CSS-escaped",
            Self::Rtf => "RTF-escaped",
            Self::QuotedPrintable => "encoded as quoted-printable",
            Self::EncodedWord => "encoded as a mail header word",
            Self::AngleBrackets => "written as codes in angle brackets",
            Self::Underscore => "escaped as in Office Open XML",
        }
    }

    /// Returns true for character references, whole or broken.
    pub(crate) fn is_character_reference(self) -> bool {
        matches!(self, Self::Reference | Self::BrokenReference)
    }
}

pub(super) fn encode_as_references(text: &str) -> String {
    if text.is_ascii() { text.into() } else { Escape::Reference.escape_bytes(text.as_bytes()) }
}

/// Keeps every backslash, and the `?Q?` or `?B?` of an encoded word.
#[derive(Clone, Copy)]
pub(crate) struct EscapeStartPredicate;

impl BytePredicate for EscapeStartPredicate {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let is_encoding = block.match_byte_ignore_case(1, b'q') | block.match_byte_ignore_case(1, b'b');
        (block.match_byte(0, b'\\') | block.match_byte(0, b'?') & block.match_byte(2, b'?') & is_encoding).to_bitmask()
    }
}

/// Returns true if `bytes` starts with an escape of any form that can be evidence of damage.
pub(crate) fn starts_with_escape(bytes: &[u8]) -> bool {
    let forms = form::list_possible_forms(bytes);
    forms
        .filter_map(|form| form.parse_token(bytes, 0))
        .any(|token| !matches!(token.value, form::EscapeValue::Byte(..0x80)))
}

/// The maximum result of [`measure_angle_bracket_escape`].
pub(crate) const MAX_ANGLE_ESCAPE_BYTES: usize = "<U+0001F600>".len();

/// Returns the length of the `<U+00E9>` or `<c3>` that `bytes` starts with. HTML parsers take these for tags.
#[inline]
pub(crate) fn measure_angle_bracket_escape(bytes: &[u8]) -> Option<usize> {
    if !matches!(bytes, [b'<', b'U', b'+', ..] | [b'<', _, _, b'>', ..]) {
        return None;
    }
    let token = form::list_possible_forms(bytes).find_map(|form| form.parse_token(bytes, 0))?;
    Some(token.range.end).filter(|_| {
        !matches!(token.value, form::EscapeValue::Byte(..0x80)) && !bytes[..4].eq_ignore_ascii_case(b"<dd>")
    })
}

/// The visible text before and after a run, extracted on first use.
pub(crate) struct RunContext<'a> {
    extract: &'a dyn Fn() -> (String, String),
    text: OnceCell<(String, String)>,
}

impl<'a> RunContext<'a> {
    pub(crate) fn new(extract: &'a dyn Fn() -> (String, String)) -> Self {
        Self { extract, text: OnceCell::new() }
    }

    fn get_surrounding_text(&self) -> (&str, &str) {
        let (before, after) = self.text.get_or_init(self.extract);
        (before, after)
    }
}

/// Returns `text` without the escapes that are damage, and the longest chain among them.
///
/// Escapes whose original text cannot be verified stay in the text, but still give their chain.
/// As in HTML, one layer of references is no damage.
pub(crate) fn unescape_text(text: &str) -> (String, Chain) {
    let displayed = DisplayedText::new(text, 0..text.len(), ReferenceSyntax::References);
    let matches = find_escapes(&displayed.text, &RunContext::new(&Default::default));
    let inversions = matches.iter().map(|found| &found.inversion);
    let inversions = inversions.filter(|inversion| inversion.compute_score(&displayed.text) >= MIN_ESCAPE_SCORE);
    let occurrences = inversions.clone().flat_map(|inversion| &inversion.occurrences);
    let edits =
        occurrences.filter_map(|(range, original)| Some((displayed.find_source_range(range), original.as_deref()?)));
    let mut edits: Vec<_> = edits.collect();
    edits.sort_by_key(|(range, _)| range.start);
    let chain = inversions.map(|inversion| &inversion.chain).max_by_key(|chain| chain.0.len());
    (apply_edits(text, edits), chain.cloned().unwrap_or_default())
}

/// Returns `text` with the misreading undone that its escapes hid, and the chain of that misreading.
fn reverse_misdecoding(text: String) -> (String, Chain) {
    let excerpt = Excerpt::new(&text, ReferenceSyntax::None);
    match ChainSearch::from_text(&text, &excerpt).matches() {
        [found] => {
            let edits = found.list_occurrences().map(|(range, original)| (excerpt.find_source_range(&range), original));
            (apply_edits(text.as_str(), edits), found.chain.clone())
        }
        _ => (text, Chain::default()),
    }
}
