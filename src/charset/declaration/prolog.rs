//! Declarations that count only at the very start of a payload.

use encoding_rs::Encoding;
use memchr::{memchr, memmem};

use super::{Declaration, DeclarationContext, PRESCAN_BYTES, Source};
use crate::charset::Charset;

pub(super) fn parse_bom(body: &[u8]) -> Option<Declaration<'static>> {
    let (encoding, length) = Encoding::for_bom(body)?;
    Some(Declaration { range: Some(0..length), ..create_implied_declaration(Source::Bom, encoding.into()) })
}

/// The HTML standard's "get an XML encoding", on the text that begins at `start`.
pub(super) fn parse_xml_declaration(body: &[u8], start: usize) -> Option<Declaration<'_>> {
    match body {
        [b'<', 0, b'?', 0, b'x', 0, ..] => return Some(create_implied_declaration(Source::Xml, Charset::Utf16Le)),
        [0, b'<', 0, b'?', 0, b'x', ..] => return Some(create_implied_declaration(Source::Xml, Charset::Utf16Be)),
        _ if !body[start..].starts_with(b"<?xml") => return None,
        _ => {}
    }
    let tag = &body[..memchr(b'>', &body[..body.len().min(PRESCAN_BYTES)])?];
    let skip_space = |from: usize| (from..tag.len()).find(|&offset| tag[offset] > b' ');
    let equals =
        skip_space(memmem::find(tag, b"encoding")? + b"encoding".len()).filter(|&offset| tag[offset] == b'=')?;
    let quote = skip_space(equals + 1).filter(|&offset| matches!(tag[offset], b'"' | b'\''))?;
    let label = quote + 1..quote + 1 + memchr(tag[quote], &tag[quote + 1..])?;
    let is_valid = !label.is_empty() && tag[label.clone()].iter().all(|&byte| byte > b' ');
    is_valid.then(|| Declaration::from_body_range(Source::Xml, body, label, DeclarationContext::Head))
}

/// CSS Syntax, "determine the fallback encoding": only this exact byte sequence counts.
pub(super) fn parse_css_charset(body: &[u8], start: usize) -> Option<Declaration<'_>> {
    const RULE: &[u8] = b"@charset \"";
    let rest = body[start..body.len().min(PRESCAN_BYTES)].strip_prefix(RULE)?;
    let length = memchr(b'"', rest).filter(|&quote| rest.get(quote + 1) == Some(&b';'))?;
    let label = start + RULE.len();
    Some(Declaration::from_body_range(Source::Css, body, label..label + length, DeclarationContext::Head))
}

/// Creates a declaration that a byte pattern implies, without a label.
fn create_implied_declaration(source: Source, charset: Charset) -> Declaration<'static> {
    Declaration {
        source,
        label: charset.name().as_bytes().into(),
        range: None,
        charset: Some(charset),
        context: DeclarationContext::Head,
    }
}
