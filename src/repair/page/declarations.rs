//! Makes the declarations of a page agree with its bytes.

use super::document::PayloadDocument;
use crate::charset::Charset;
use crate::charset::declaration::{self, Declaration, PRESCAN_BYTES, Source};
use crate::charset::reader::Reader;
use crate::page::{Kind, Page};
use crate::text::apply_edits;

/// The maximum length of an inserted meta, which must end within the prescan.
const MAX_META_BYTES: usize = 40;

/// Returns `body`, which is in `charset`, with its wrong labels replaced, and the new header label if one is needed.
/// Returns `None` if no declaration makes the consumer use `charset`.
///
/// A label that the consumer resolves to `charset` stays, unless `serves_indexers` and a plain indexer does not.
pub(super) fn update_declarations(
    document: &PayloadDocument,
    body: Vec<u8>,
    charset: Charset,
    serves_indexers: bool,
) -> Option<(Vec<u8>, Option<String>)> {
    let (page, consumer) = (Page { body: &body, ..document.analysis.page }, document.analysis.consumer());
    let is_correct_for = |consumer: Reader, declaration: &Declaration| {
        let decoding = consumer.resolve_label(declaration, &body);
        decoding.is_some_and(|decoding| {
            decoding.to_web_superset() == charset && decoding.find_first_difference(&body).is_none()
        })
    };
    let is_correct = |declaration: &Declaration| {
        is_correct_for(consumer, declaration)
            && (!serves_indexers || Reader::PLAIN_INDEXERS.iter().all(|&it| is_correct_for(it, declaration)))
    };
    let declarations = declaration::find_all_declarations(&page);
    let effective = consumer.select_encoding(&page, &declarations).declaration;
    let is_ascii_compatible = effective.as_ref().and_then(|it| it.charset).is_none_or(Charset::is_ascii_compatible);
    if body.is_ascii() && charset.is_ascii_compatible() && is_ascii_compatible {
        return Some((body, None));
    }
    let needs_header_label = match declarations.find_by_source(Source::Http) {
        Some(header) => !is_correct(header),
        None => serves_indexers || !effective.as_ref().is_some_and(is_correct),
    };
    let header_label = needs_header_label.then(|| charset.name().to_owned());
    let page = page.replace_header_label(header_label.as_deref());

    // Use the actual syntax: a meta in a JSON string is data, and XML has a declaration under any media type.
    let embedded = declaration::find_all_declarations(&Page { kind: document.syntax, ..page });
    let is_wrong = |declaration: &&Declaration| {
        // Browsers treat a UTF-16 label in ASCII bytes as UTF-8, but XML parsers reject it.
        let names_utf16 = matches!(Charset::for_label(&declaration.label), Some(Charset::Utf16Le | Charset::Utf16Be));
        declaration.is_markup() && declaration.source != Source::Bom && (names_utf16 || !is_correct(declaration))
    };
    let wrong_ranges = embedded.iter().filter(is_wrong).filter_map(|declaration| declaration.range.clone());
    let mut new_body = apply_edits(&body[..], wrong_ranges.map(|range| (range, charset.name())));

    let is_decoded_correctly = |body: &[u8]| {
        let page = Page { body, ..page };
        let decoding = consumer.select_encoding(&page, &declaration::find_declarations(&page)).decoding();
        decoding.map(|decoding| decoding.to_web_superset() == charset && decoding.find_first_difference(body).is_none())
    };
    let has_early_meta = embedded.find_by_source(Source::Meta).is_some_and(|meta| !meta.is_beyond_prescan());
    // If only the header was wrong and the consumer follows it, the payload keeps its bytes.
    let is_transcoded = header_label.is_some() && page.body != document.analysis.page.body;
    if (serves_indexers || is_transcoded || is_decoded_correctly(&new_body) != Some(true))
        && document.syntax == Kind::Html
        && charset.is_ascii_compatible()
        && !has_early_meta
    {
        new_body = insert_meta_element(&new_body, embedded.bom_len(), charset).unwrap_or(new_body);
    }
    (is_decoded_correctly(&new_body) != Some(false)).then_some((new_body, header_label))
}

/// Inserts a meta after the doctype, `<html>` and `<head>`, as far as `body` starts with them at `start`.
/// Returns `None` for XHTML if that position is outside its head.
fn insert_meta_element(body: &[u8], start: usize, charset: Charset) -> Option<Vec<u8>> {
    let (mut position, mut offset, mut is_in_head, mut is_xhtml) = (start, start, false, false);
    loop {
        let rest = body[offset..].trim_ascii_start();
        let starts_with = |tag: &&str| rest.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag.as_bytes()));
        let (is_comment, is_head) = (starts_with(&"<!--"), ["<head>", "<head "].iter().any(starts_with));
        let is_prolog = is_head || ["<!", "<?", "<html"].iter().any(starts_with);
        let terminator: &[u8] = if is_comment { b"-->" } else { b">" };
        let Some(length) = memchr::memmem::find(rest, terminator).filter(|_| is_prolog) else { break };
        is_xhtml |= starts_with(&"<?xml") || memchr::memmem::find(&rest[..length], b"/xhtml").is_some();
        offset = body.len() - rest.len() + length + terminator.len();
        // A meta before the doctype would trigger quirks mode, which is worse than a late one.
        if starts_with(&"<!doctype") || !is_comment && offset + MAX_META_BYTES <= PRESCAN_BYTES {
            (position, is_in_head) = (offset, is_in_head || is_head);
        }
    }
    let meta = format!("<meta charset=\"{charset}\"{}>", if is_xhtml { "/" } else { "" });
    (is_in_head || !is_xhtml).then(|| apply_edits(body, [(position..position, meta)]))
}
