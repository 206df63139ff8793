//! Query parameters whose names were taken for character references: `&section=` became `§ion=`.

use std::ops::Range;

use memchr::{memchr_iter, memmem};

use super::PagePair;
use super::regression::Regression;
use crate::markup::{expand_references, parse_reference};
use crate::mojibake::Step;
use crate::page::Kind;
use crate::rules::RuleId;

/// The bytes before the `&` that identify the URL in the later page.
const MAX_PREFIX_BYTES: usize = 24;

/// The longest parameter name, and the longest form of one character: `%C2%A7` or `&plusmn;`.
const MAX_NAME_BYTES: usize = 40;
const MAX_ENCODED_BYTES: usize = 10;

/// The parameters that are looked up in the later page, each at the cost of a search.
const MAX_LOOKUPS: usize = 64;

/// A parameter whose name starts with a reference that needs no semicolon.
struct QueryParameter<'a> {
    /// From the `&` to the `=`, in the decoded payload.
    range: Range<usize>,
    prefix: &'a str,
    /// The result of expanding the reference.
    expanded: String,
}

pub(super) fn detect<'a>(pair: &PagePair<'a>) -> Option<Regression<'a>> {
    let (old, new) = (pair.alignment.old, pair.alignment.new);
    if !matches!(pair.earlier.analysis.page.kind, Kind::Html | Kind::Xml) {
        return None;
    }
    let parameters = memchr_iter(b'&', old.source.as_bytes()).filter_map(|offset| parse_parameter(old.source, offset));
    let mut matches: Vec<_> = (parameters.take(MAX_LOOKUPS))
        .filter(|parameter| !is_parameter_displayed_expanded(pair, parameter))
        .filter_map(|it| {
            Some((
                find_expanded_parameter(new.source, &it)
                    .filter(|_| find_expanded_parameter(old.source, &it).is_none())?,
                it.range,
            ))
        })
        .collect();
    matches.sort_by_key(|(range, _)| range.start);
    matches.dedup_by_key(|(range, _)| range.start);
    let message = "the start of a parameter name in a URL was taken for a character reference";
    let mut regression = Regression::new(RuleId::TextGarbled, [Step::ReferencesExpanded].into(), message);
    for (new_range, old_range) in matches {
        let mut occurrence = pair.later.create_occurrence(&new.convert_source_range(&new_range), None);
        occurrence.original = Some(old.source[old_range.clone()].replace("&amp;", "&").into());
        regression.push_occurrence(occurrence, || Some(old.convert_source_range(&old_range)));
    }
    (!regression.violation.occurrences.is_empty()).then_some(regression)
}

fn parse_parameter(source: &str, offset: usize) -> Option<QueryParameter<'_>> {
    let rest = source[offset + 1..].strip_prefix("amp;").unwrap_or(&source[offset + 1..]);
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let name_len = rest.bytes().take(MAX_NAME_BYTES).take_while(is_name_byte).count();
    let unescaped = ["&", rest.get(..=name_len).filter(|name| name.ends_with('='))?].concat();
    parse_reference(unescaped.as_bytes(), false).filter(|reference| reference.first != '&')?;
    let is_stable = |byte: &u8| is_name_byte(byte) || b"=?/".contains(byte);
    let prefix_len = source[..offset].bytes().rev().take(MAX_PREFIX_BYTES).take_while(is_stable).count();
    (prefix_len > 0).then(|| QueryParameter {
        range: offset..source.len() - rest.len() + name_len + 1,
        prefix: &source[offset - prefix_len..offset],
        expanded: expand_references(&unescaped, false).into_owned(),
    })
}

/// Outside attributes, browsers expand such a reference too.
fn is_parameter_displayed_expanded(pair: &PagePair, parameter: &QueryParameter) -> bool {
    let visible = pair.alignment.old;
    let range = visible.find_text_range(&visible.convert_source_range(&parameter.range));
    range.is_some_and(|range| visible.get_substring(&range) == parameter.expanded)
}

/// Returns where `source` has the expanded parameter: as a character, as a closed reference or percent-encoded.
fn find_expanded_parameter(source: &str, parameter: &QueryParameter) -> Option<Range<usize>> {
    memmem::find_iter(source.as_bytes(), parameter.prefix).find_map(|offset| {
        let start = offset + parameter.prefix.len();
        let len = source[start..].bytes().take(MAX_NAME_BYTES + MAX_ENCODED_BYTES).position(|byte| byte == b'=')? + 1;
        let unescaped = expand_references(&source[start..start + len], true);
        (percent_encoding::percent_decode_str(&unescaped).decode_utf8_lossy() == parameter.expanded)
            .then_some(start..start + len)
    })
}
