//! The table of escape forms. Each row both writes and parses one spelling.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use super::{Escape, entity_names};
use crate::charset::Charset;

/// What the payload of an escape denotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PayloadUnit {
    Byte,
    Utf16,
    CodePoint,
    /// The name of an HTML entity.
    Name,
}

/// One spelling: `prefix`, a number or name, then `suffix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct EscapeForm<'a> {
    pub escape: Escape,
    pub prefix: &'a str,
    pub radix: u32,
    pub digit_count: RangeInclusive<usize>,
    pub suffix: &'a str,
    pub unit: PayloadUnit,
    /// True if ordinary text matches this form by accident, as `succeed` matches `uccee`.
    pub is_ambiguous: bool,
}

const fn define_form(
    escape: Escape,
    (prefix, suffix): (&'static str, &'static str),
    radix: u32,
    digit_count: RangeInclusive<usize>,
    unit: PayloadUnit,
) -> EscapeForm<'static> {
    let is_ambiguous = matches!(escape, Escape::BackslashStripped | Escape::BrokenReference | Escape::Css);
    EscapeForm { escape, prefix, radix, digit_count, suffix, unit, is_ambiguous }
}

/// The first row of each notation is the one that [`Escape::escape_bytes`] writes. The longest match wins when parsing.
pub(super) static FORMS: &[EscapeForm] = {
    use Escape::*;
    use PayloadUnit::*;
    &[
        define_form(Reference, ("&#", ";"), 10, 1..=7, CodePoint),
        define_form(Reference, ("&#x", ";"), 16, 1..=6, CodePoint),
        define_form(Reference, ("&", ";"), 0, 2..=31, Name),
        define_form(BrokenReference, ("#", ";"), 10, 2..=6, CodePoint),
        define_form(BrokenReference, ("#x", ";"), 16, 2..=5, CodePoint),
        define_form(BrokenReference, ("", ";"), 0, 2..=6, Name),
        define_form(BrokenReference, ("&#", ""), 10, 2..=6, CodePoint),
        define_form(BrokenReference, ("&", ""), 0, 2..=6, Name),
        define_form(BrokenReference, ("&", ";"), 10, 3..=5, CodePoint),
        define_form(BrokenReference, ("& #", ";"), 10, 2..=6, CodePoint),
        define_form(BrokenReference, ("& ", ";"), 0, 2..=6, Name),
        define_form(Percent, ("%", ""), 16, 2..=2, Byte),
        define_form(Percent, ("%u", ""), 16, 4..=4, Utf16),
        define_form(Backslash, (r"\u", ""), 16, 4..=4, Utf16),
        define_form(Backslash, (r"\x", ""), 16, 2..=2, Byte),
        define_form(Backslash, (r"\U", ""), 16, 8..=8, CodePoint),
        define_form(Backslash, (r"\U", ""), 16, 4..=4, Utf16),
        define_form(Backslash, (r"\u{", "}"), 16, 2..=6, CodePoint),
        define_form(Backslash, (r"\x{", "}"), 16, 2..=6, CodePoint),
        define_form(BackslashStripped, ("u", ""), 16, 4..=4, Utf16),
        define_form(BackslashStripped, ("x", ""), 16, 2..=2, Byte),
        define_form(BackslashStripped, ("U", ""), 16, 8..=8, CodePoint),
        define_form(BackslashStripped, ("u{", "}"), 16, 2..=6, CodePoint),
        define_form(BackslashStripped, ("x{", "}"), 16, 2..=6, CodePoint),
        define_form(Octal, (r"\", ""), 8, 3..=3, Byte),
        define_form(Css, (r"\", " "), 16, 2..=6, CodePoint),
        define_form(Css, (r"\", ""), 16, 6..=6, CodePoint),
        define_form(Css, (r"\", ""), 16, 4..=4, Utf16),
        define_form(Rtf, (r"\u", "?"), 10, 3..=5, Utf16),
        define_form(Rtf, (r"\'", ""), 16, 2..=2, Byte),
        define_form(QuotedPrintable, ("=", ""), 16, 2..=2, Byte),
        define_form(AngleBrackets, ("<U+", ">"), 16, 4..=8, CodePoint),
        define_form(AngleBrackets, ("<", ">"), 16, 2..=2, Byte),
        define_form(Underscore, ("_x", "_"), 16, 4..=4, Utf16),
    ]
};

/// Returns the forms for which [`EscapeForm::may_match_prefix`] is true, without testing each one.
pub(super) fn list_possible_forms(text: &[u8]) -> impl Iterator<Item = &'static EscapeForm<'static>> {
    static BY_FIRST_BYTE: LazyLock<[Vec<&EscapeForm>; 128]> = LazyLock::new(|| {
        std::array::from_fn(|byte| FORMS.iter().filter(|form| form.may_match_prefix(&[byte as u8, b';'])).collect())
    });
    let forms = text.first().and_then(|&byte| BY_FIRST_BYTE.get(usize::from(byte))).map_or(&[][..], Vec::as_slice);
    forms.iter().copied().filter(|form| form.may_match_prefix(text))
}

/// Like `strip_prefix`, whose call to `memcmp` takes longer than comparing a few bytes.
#[inline(always)]
fn strip_affix<'t>(text: &'t [u8], affix: &[u8]) -> Option<&'t [u8]> {
    let (start, rest) = text.split_at_checked(affix.len())?;
    start.iter().zip(affix).all(|(left, right)| left == right).then_some(rest)
}

/// What one escape stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EscapeValue {
    Byte(u8),
    Char(char),
    /// Syntax that stands for no text, such as a soft line break.
    Empty,
    /// An unpaired surrogate, or a reference that may have lost digits.
    Invalid,
}

/// One escape in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct EscapeToken {
    pub range: Range<usize>,
    pub value: EscapeValue,
    pub escape: Escape,
    /// How many times the notation was applied: 2 for `%25C3`.
    pub layer_count: usize,
    pub is_ambiguous: bool,
}

impl EscapeForm<'_> {
    /// Returns the escapes for `character`, or `None` if this form has none.
    pub(super) fn encode_character(&self, character: char) -> Option<String> {
        match self.unit {
            PayloadUnit::Byte => character.to_string().bytes().map(|byte| self.encode_number(byte.into())).collect(),
            PayloadUnit::Utf16 => {
                character.encode_utf16(&mut [0; 2]).iter().map(|&it| self.encode_number(it.into())).collect()
            }
            PayloadUnit::CodePoint => self.encode_number(character.into()),
            PayloadUnit::Name => Some([self.prefix, entity_names::find_entity_name(character)?, self.suffix].concat()),
        }
    }

    pub(super) fn encode_number(&self, number: u32) -> Option<String> {
        let width = *self.digit_count.start();
        let digits = match self.radix {
            8 => format!("{number:0width$o}"),
            10 => format!("{number:0width$}"),
            _ if self.prefix.starts_with(['%', '=', '_']) || self.prefix.contains('+') => format!("{number:0width$X}"),
            _ => format!("{number:0width$x}"),
        };
        self.digit_count.contains(&digits.len()).then(|| [self.prefix, &digits, self.suffix].concat())
    }

    /// Returns a byte that each escape of this form contains: its first, or the `;` after a name without a prefix.
    pub(super) fn get_required_byte(&self) -> u8 {
        self.prefix.bytes().next().unwrap_or(b';')
    }

    /// Returns false if `text` cannot start with this form. This is much faster than [`parse_token`](Self::parse_token).
    #[inline]
    pub(super) fn may_match_prefix(&self, text: &[u8]) -> bool {
        match self.prefix.as_bytes().first() {
            Some(opener) => text.first() == Some(opener),
            None => {
                text.first().is_some_and(u8::is_ascii_alphabetic)
                    && text.iter().take(self.digit_count.end() + 1).any(|&byte| byte == b';')
            }
        }
    }

    /// Parses the escape at `start`. A surrogate pair is one token.
    pub(super) fn parse_token(&self, text: &[u8], start: usize) -> Option<EscapeToken> {
        let (payload_start, layer_count) = self.parse_prefix(text, start)?;
        let (mut end, mut is_ambiguous, value);
        is_ambiguous = self.is_ambiguous;
        if self.unit == PayloadUnit::Name {
            let name = entity_names::parse_entity_name(&text[payload_start..], self)?;
            end = payload_start + name.length + self.suffix.len();
            (value, is_ambiguous) = (EscapeValue::Char(name.character), name.is_ambiguous);
            // Parsers disagree on whether `&aumlten` has a reference.
            is_ambiguous |= self.suffix.is_empty() && text.get(end).is_some_and(u8::is_ascii_alphabetic);
        } else {
            let number;
            (number, end) = self.parse_number(text, payload_start)?;
            value = match self.unit {
                PayloadUnit::Byte => EscapeValue::Byte(u8::try_from(number).ok()?),
                PayloadUnit::Utf16 if let Some((character, pair_end)) = self.parse_low_surrogate(number, text, end) => {
                    end = pair_end;
                    EscapeValue::Char(character)
                }
                _ if self.escape.is_character_reference() => self.resolve_reference(number, &text[end..]),
                _ if number > char::MAX.into() => return None,
                _ => char::from_u32(number).map_or(EscapeValue::Invalid, EscapeValue::Char),
            };
            // `&#233` and `& #233;` keep enough of the syntax to be certain, unless a teaser was cut inside them.
            is_ambiguous &=
                !(self.prefix.starts_with('&') && self.prefix.ends_with('#') && value != EscapeValue::Invalid);
        }
        Some(EscapeToken { range: start..end, value, escape: self.escape, layer_count, is_ambiguous })
    }

    /// Returns the offset after the prefix, and the number of times that its first character was escaped.
    fn parse_prefix(&self, text: &[u8], start: usize) -> Option<(usize, usize)> {
        let prefix = self.prefix.as_bytes();
        let (opener, layer): (&[u8], &[u8]) = match prefix {
            [b'\\', ..] => (br"\", br"\"),
            [b'%', ..] => (b"%", b"25"),
            [b'&', ..] => (b"&", b"amp;"),
            _ => return strip_affix(&text[start..], prefix).map(|_| (start + prefix.len(), 1)),
        };
        let rest = strip_affix(&text[start..], opener)?;
        let repeat_count =
            std::iter::successors(strip_affix(rest, layer), |rest| strip_affix(rest, layer)).take(MAX_REPEATS).count();
        // The last `25` or `amp;` may be the payload itself.
        (repeat_count.saturating_sub(1)..=repeat_count).rev().find_map(|count| {
            let payload = strip_affix(&rest[count * layer.len()..], &prefix[1..])?;
            let has_payload = match self.unit {
                PayloadUnit::Name => entity_names::parse_entity_name(payload, self).is_some(),
                _ => self.parse_number(payload, 0).is_some(),
            };
            // Each layer doubles the backslashes.
            let layer_count = if opener == br"\" { (count + 1).ilog2() as usize + 1 } else { count + 1 };
            has_payload.then_some((text.len() - payload.len(), layer_count))
        })
    }

    /// Returns the number at `start` and the offset after the suffix.
    fn parse_number(&self, text: &[u8], start: usize) -> Option<(u32, usize)> {
        let digits = text[start..].iter().take(*self.digit_count.end());
        let digits = digits.map_while(|&byte| char::from(byte).to_digit(self.radix));
        let (number, count) = digits.fold((0, 0), |(number, count), digit| (number * self.radix + digit, count + 1));
        let is_complete =
            self.digit_count.contains(&count) && strip_affix(&text[start + count..], self.suffix.as_bytes()).is_some();
        is_complete.then_some((number, start + count + self.suffix.len()))
    }

    fn parse_low_surrogate(&self, high: u32, text: &[u8], start: usize) -> Option<(char, usize)> {
        let high = u16::try_from(high).ok().filter(|high| (0xd800..0xdc00).contains(high))?;
        let (low, end) = self.parse_number(text, self.parse_prefix(text, start)?.0)?;
        Some((char::decode_utf16([high, u16::try_from(low).ok()?]).next()?.ok()?, end))
    }

    /// `following` is the text after the reference.
    fn resolve_reference(&self, number: u32, following: &[u8]) -> EscapeValue {
        let is_at_truncation =
            following.is_empty() || following.starts_with(b"..") || following.starts_with("…".as_bytes());
        let is_unlikely = number < 0xa0 && !matches!(number, 34 | 38 | 39);
        match u8::try_from(number) {
            _ if self.suffix.is_empty() && (is_at_truncation && !(0xc0..0x100).contains(&number) || is_unlikely) => {
                EscapeValue::Invalid
            }
            Ok(byte) => EscapeValue::Char(Charset::Windows1252.character(byte)),
            Err(_) => char::from_u32(number).map_or(EscapeValue::Invalid, EscapeValue::Char),
        }
    }
}

/// Maximum number of extra layers in one prefix. It keeps parsing linear in a long run of backslashes.
const MAX_REPEATS: usize = 64;
