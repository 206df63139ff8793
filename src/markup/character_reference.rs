//! Character references (`&eacute;`, `&#233;`) and their counterpart in JSON (`\u00e9`).

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::WINDOWS_1252;
use fearless_simd::prelude::*;
use foldhash::HashMap;
use htmlize::{BARE_ENTITY_MAX_LENGTH, ENTITIES, ENTITY_MAX_LENGTH};

use crate::page::Kind;
use crate::simd::SwarWord;
use crate::simd::{BytePredicate, SimdBlock};

/// One character reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CharacterReference {
    /// Its length in bytes.
    pub len: usize,
    /// The character that a browser shows.
    pub first: char,
    /// The second character, for the few names that expand to two.
    pub second: Option<char>,
    /// The value of a numeric reference, which may not be a valid code point.
    pub number: Option<u32>,
}

impl CharacterReference {
    /// Returns true if the reference is to a control character, a surrogate or an invalid code point.
    #[inline]
    pub fn is_invalid(self) -> bool {
        match self.first {
            char::REPLACEMENT_CHARACTER => self.number != Some(0xfffd),
            first => first < '\u{a0}' && first.is_control() && !first.is_ascii_whitespace(),
        }
    }

    /// Returns the characters that a browser displays.
    pub fn chars(self) -> impl Iterator<Item = char> {
        std::iter::once(self.first).chain(self.second)
    }
}

/// The syntax with which a page type escapes characters as ASCII.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReferenceSyntax {
    None,
    References,
    Backslashes,
}

impl ReferenceSyntax {
    pub(crate) fn from_kind(kind: Kind) -> Self {
        match kind {
            Kind::Html | Kind::Xml => Self::References,
            Kind::Json | Kind::Script => Self::Backslashes,
            Kind::Plain | Kind::Style => Self::None,
        }
    }

    /// Returns the first byte of every escape.
    pub(crate) fn get_start_byte(self) -> Option<u8> {
        match self {
            Self::None => None,
            Self::References => Some(b'&'),
            Self::Backslashes => Some(b'\\'),
        }
    }

    /// Parses the escape at the start of `bytes`. A name without `;` is accepted only if it cannot be part of a URL.
    #[inline(always)]
    pub(crate) fn parse_escape(self, bytes: &[u8]) -> Option<CharacterReference> {
        match self {
            Self::None => None,
            Self::References => parse_reference(bytes, true),
            Self::Backslashes => parse_backslash_escape(bytes),
        }
    }
}

/// Matches the possible starts of escapes, except those of `"`, which are frequent and irrelevant.
impl BytePredicate for ReferenceSyntax {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        let [start_byte, sign, first, last] = match self {
            Self::References => *b"&#Az",
            Self::Backslashes => *br"\\uu",
            Self::None => [0xff; 4],
        };
        let is_quote = block.match_byte(1, b'q') & block.match_byte(3, b'o');
        (block.match_byte(0, start_byte) & (block.match_byte(1, sign) | block.match_range(1, first, last)) & !is_quote)
            .to_bitmask()
    }
}

/// Parses the character reference at the start of `bytes`, by the rules of the HTML tokenizer.
#[inline(always)]
pub fn parse_reference(bytes: &[u8], in_attribute: bool) -> Option<CharacterReference> {
    match bytes {
        [b'&', b'#', ..] => parse_numeric_reference(bytes),
        [b'&', ..] => {
            let (len, (first, second)) =
                parse_short_named_reference(bytes).or_else(|| parse_named_reference(bytes, in_attribute))?;
            Some(CharacterReference { len, first, second, number: None })
        }
        _ => None,
    }
}

type EntityValue = (char, Option<char>);

/// The entity names that fit in a [`SwarWord`] without their `&`. A lookup in `ENTITIES` takes several times as long.
static SHORT_NAMES: LazyLock<HashMap<SwarWord, EntityValue>> = LazyLock::new(|| {
    ENTITIES
        .entries()
        .filter_map(|(name, text)| Some((SwarWord::from_bytes(&name[1..])?, decode_entity_value(text))))
        .collect()
});

fn decode_entity_value(text: &[u8]) -> EntityValue {
    let mut chars = std::str::from_utf8(text).unwrap_or_default().chars();
    (chars.next().unwrap_or_default(), chars.next())
}

/// The fast path of [`parse_named_reference`] for nearly all names, with no branch that depends on their length.
#[inline(always)]
fn parse_short_named_reference(bytes: &[u8]) -> Option<(usize, EntityValue)> {
    let word = SwarWord::load(bytes, 1)?;
    let len = word.find_byte_index(b';')? + 1;
    Some((len + 1, *SHORT_NAMES.get(&word.truncate(len))?))
}

/// Returns the length and the characters of the named reference at the start of `bytes`.
fn parse_named_reference(bytes: &[u8], in_attribute: bool) -> Option<(usize, EntityValue)> {
    let end = 1 + bytes[1..].iter().take(ENTITY_MAX_LENGTH).take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let find_unterminated = |len: usize| Some((len, *SHORT_NAMES.get(&SwarWord::from_bytes(&bytes[1..len])?)?));
    let terminated = bytes.get(..=end).filter(|name| name[end] == b';').and_then(|name| ENTITIES.get(name));
    terminated.map(|text| (end + 1, decode_entity_value(text))).or_else(|| match in_attribute {
        // So that `?a=1&copy=2` stays a URL.
        true if bytes.get(end) == Some(&b'=') => None,
        true => find_unterminated(end),
        false => (3..=end.min(BARE_ENTITY_MAX_LENGTH)).rev().find_map(find_unterminated),
    })
}

#[inline(always)]
fn parse_numeric_reference(bytes: &[u8]) -> Option<CharacterReference> {
    let (start, (digits, number)) = match SwarWord::load(bytes, 2) {
        Some(word)
            if let Some(digits) = word.find_byte_index(b';')
                && let Some(number) = word.parse_decimal(digits) =>
        {
            (2, (digits, number))
        }
        _ if matches!(bytes.get(2), Some(b'x' | b'X')) => (3, parse_digits::<16>(&bytes[3..])),
        _ => (2, parse_digits::<10>(&bytes[2..])),
    };
    let end = start + digits;
    let first = match number {
        0x80..=0x9f => decode_windows_1252(number as u8),
        _ => char::from_u32(number).filter(|_| number != 0).unwrap_or(char::REPLACEMENT_CHARACTER),
    };
    let len = end + usize::from(bytes.get(end) == Some(&b';'));
    (end > start).then_some(CharacterReference { len, first, second: None, number: Some(number) })
}

/// Browsers decode references to C1 controls as windows-1252 bytes.
#[cold]
fn decode_windows_1252(byte: u8) -> char {
    WINDOWS_1252.decode_without_bom_handling(&[byte]).0.chars().next().unwrap_or_default()
}

/// Returns the number of leading digits in `bytes` and their value, or `u32::MAX` if it is far out of range.
#[inline]
fn parse_digits<const RADIX: u32>(bytes: &[u8]) -> (usize, u32) {
    let (mut count, mut value) = (0, 0u32);
    while let Some(digit) = bytes.get(count).and_then(|&byte| char::from(byte).to_digit(RADIX)) {
        if value > char::MAX.into() {
            return (bytes.iter().take_while(|&&byte| char::from(byte).is_digit(RADIX)).count(), u32::MAX);
        }
        value = value * RADIX + digit;
        count += 1;
    }
    (count, value)
}

/// Parses the `\uXXXX` escape, or surrogate pair of escapes, at the start of `bytes`.
fn parse_backslash_escape(bytes: &[u8]) -> Option<CharacterReference> {
    let unit = |offset: usize| {
        let digits = bytes.get(offset..offset + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let units = std::iter::once(unit(0)?).chain(std::iter::once_with(|| unit(6)).flatten());
    let first = char::decode_utf16(units).next()?.ok()?;
    Some(CharacterReference { len: 6 * first.len_utf16(), first, second: None, number: Some(first.into()) })
}

/// Returns `text` with its character references expanded.
pub fn expand_references(text: &str, in_attribute: bool) -> Cow<'_, str> {
    let (mut expanded, mut copied_end) = (String::new(), 0);
    for offset in memchr::memchr_iter(b'&', text.as_bytes()) {
        if let Some(reference) = parse_reference(&text.as_bytes()[offset..], in_attribute) {
            expanded.push_str(&text[copied_end..offset]);
            expanded.extend(reference.chars());
            copied_end = offset + reference.len;
        }
    }
    if copied_end == 0 { text.into() } else { (expanded + &text[copied_end..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_references_like_a_browser() {
        let text = "&eacute;&#233&#xE9;&#146;&#0;&#55357;&#99999999999;&notit;&copy=1&#;&nope;";
        assert_eq!(expand_references(text, false), "ééé’\u{fffd}\u{fffd}\u{fffd}¬it;©=1&#;&nope;");
        assert_eq!(expand_references("?a&copy=1&notit;&copy b", true), "?a&copy=1&notit;© b");
    }

    #[test]
    fn every_name_is_parsed_with_any_suffix() {
        for (name, text) in ENTITIES.entries() {
            for after in [&b""[..], b" ;", b" and more;"] {
                let reference = parse_reference(&[name, after].concat(), true).unwrap();
                assert_eq!((reference.len, reference.chars().collect::<String>().as_bytes()), (name.len(), *text));
            }
        }
    }

    #[test]
    fn joins_escaped_surrogates() {
        assert_eq!(parse_backslash_escape(br"\ud83d\ude00").map(|escape| (escape.first, escape.len)), Some(('😀', 12)));
        assert_eq!(parse_backslash_escape(br"\ud83d "), None);
    }
}
