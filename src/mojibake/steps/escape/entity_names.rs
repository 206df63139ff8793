//! Entity names, and how well each identifies a reference that lost its `&` or its `;`.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::Escape;
use super::form::EscapeForm;
use crate::markup::parse_reference;

/// A letter followed by one of these is the name of an accented letter, if HTML has that name.
const ACCENTS: [&str; 9] = ["acute", "grave", "circ", "uml", "tilde", "cedil", "caron", "ogon", "slash"];

/// Other common names that no word ends in.
const DISTINCTIVE_NAMES: [&str; 28] = [
    "zwnj", "zwj", "thinsp", "emsp", "rarr", "larr", "nbsp", "quot", "apos", "lsquo", "rsquo", "sbquo", "ldquo",
    "rdquo", "bdquo", "laquo", "raquo", "ndash", "mdash", "hellip", "middot", "szlig", "aelig", "AElig", "oelig",
    "OElig", "iexcl", "iquest",
];

/// Common names that are also words or word endings, as in `hearing;`.
const AMBIGUOUS_NAMES: [&str; 19] = [
    "amp", "lt", "gt", "aring", "Aring", "uring", "eth", "thorn", "copy", "reg", "trade", "deg", "euro", "pound",
    "bull", "shy", "sect", "ordm", "ordf",
];

pub(super) struct EntityName {
    pub length: usize,
    pub character: char,
    pub is_ambiguous: bool,
}

/// The names that encoders write, each with its character and whether it is ambiguous.
static COMMON_NAMES: LazyLock<HashMap<Vec<u8>, (char, bool)>> = LazyLock::new(|| {
    let letters = ('A'..='Z').chain('a'..='z');
    let accented = letters.flat_map(|letter| ACCENTS.map(|accent| format!("{letter}{accent}")));
    let distinctive = accented.chain(DISTINCTIVE_NAMES.map(String::from)).map(|name| (name, false));
    let names = distinctive.chain(AMBIGUOUS_NAMES.map(|name| (name.into(), true)));
    let entries =
        names.filter_map(|(name, is_ambiguous)| Some((resolve_entity_name(name.as_bytes())?, name, is_ambiguous)));
    entries.map(|(character, name, is_ambiguous)| (name.into_bytes(), (character, is_ambiguous))).collect()
});

fn resolve_entity_name(name: &[u8]) -> Option<char> {
    let spelling = [b"&", name, b";"].concat();
    let reference = parse_reference(&spelling, false)?;
    (reference.len == spelling.len() && reference.second.is_none()).then_some(reference.first)
}

/// Returns a common name of `character`.
pub(super) fn find_entity_name(character: char) -> Option<&'static str> {
    let names = COMMON_NAMES.iter().filter(|(_, (named, _))| *named == character);
    str::from_utf8(names.map(|(name, _)| name).min()?).ok()
}

/// Parses the name that `text` starts with, if the suffix of `form` follows it.
pub(super) fn parse_entity_name(text: &[u8], form: &EscapeForm) -> Option<EntityName> {
    let max_length = text.iter().take(*form.digit_count.end()).take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let find_common = |length: usize| {
        let &(character, is_ambiguous) = COMMON_NAMES.get(&text[..length])?;
        Some(EntityName { length, character, is_ambiguous })
    };
    if form.suffix.is_empty() {
        // `&copy=2` is part of a query, and `R&ethics` has no reference.
        let is_reference = |name: &EntityName| match text.get(name.length) {
            Some(b'=') => false,
            next => !name.is_ambiguous || name.character == '&' && !next.is_some_and(u8::is_ascii_alphanumeric),
        };
        return (2..=max_length).rev().find_map(find_common).filter(is_reference);
    }
    if text.get(max_length) != Some(&b';') {
        return None;
    }
    match find_common(max_length) {
        Some(name) if form.escape == Escape::Reference => Some(EntityName { is_ambiguous: false, ..name }),
        None if form.escape == Escape::Reference => resolve_entity_name(&text[..max_length])
            .map(|character| EntityName { length: max_length, character, is_ambiguous: false }),
        name => name,
    }
}
