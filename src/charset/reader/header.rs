//! The Content-Type parsers of jsoup, Nutch and requests. Browsers use [`crate::http::ContentType`].

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::charset::Charset;
use crate::charset::declaration::Declaration;
use crate::page::Page;

/// jsoup's `HttpConnection`, which gets the last field from `HttpURLConnection`.
pub(super) fn parse_jsoup_header<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    parse_last_field(page, |value| Some(&value[find_jsoup_label(value)?]))
}

/// `DataUtil.getCharsetFromContentType`, which jsoup applies to the header and to the `content` of a meta.
pub(super) fn find_jsoup_label(value: &[u8]) -> Option<Range<usize>> {
    const PREFIX: &[u8] = b"charset=";
    let is_word_start =
        |offset: usize| !value[..offset].last().is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_');
    let mut windows = value.windows(PREFIX.len()).enumerate();
    let (offset, _) = windows.find(|&(offset, window)| window.eq_ignore_ascii_case(PREFIX) && is_word_start(offset))?;
    let rest = value[offset + PREFIX.len()..].trim_ascii_start();
    let start = value.len() - rest.len() + usize::from(matches!(rest, [b'"' | b'\'', ..]));
    let length = value[start..].iter().take_while(|it| !it.is_ascii_whitespace() && !b",;\"'".contains(it)).count();
    // jsoup also accepts `charset=charset=utf-8`.
    let prefix_length = if value[start..].starts_with(PREFIX) { PREFIX.len() } else { 0 };
    Some(start + prefix_length..start + length)
}

/// `EncodingDetector.parseCharacterEncoding`, whose search is case-sensitive. `protocol-http` keeps the last field.
pub(super) fn parse_nutch_header<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    parse_last_field(page, |value| {
        let rest = &value[memmem::find(value, b"charset=")? + b"charset=".len()..];
        Some(match rest.split(|&byte| byte == b';').next()?.trim_ascii() {
            [b'"', label @ .., b'"'] => label.trim_ascii(),
            label => label,
        })
    })
}

/// `requests.utils.get_encoding_from_headers`: the last `charset` parameter counts, even if it is empty.
pub(super) fn parse_requests_header<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    if page.raw_content_type.is_none() {
        return Declaration::from_header_label(page);
    }
    let label = match join_fields(page) {
        Cow::Borrowed(value) => find_requests_label(value)?.into(),
        Cow::Owned(value) => find_requests_label(&value)?.to_vec().into(),
    };
    Some(Declaration::from_http_label(label))
}

/// The charset that requests uses without a `charset` parameter, or `None` if it detects one.
pub(super) fn get_requests_default(page: &Page) -> Option<Charset> {
    let value = join_fields(page);
    let media_type = value.split(|&byte| byte == b';').next()?;
    // These are case-sensitive substring tests in requests too.
    [("text", Charset::Latin1), ("application/json", Charset::Utf8)]
        .into_iter()
        .find_map(|(substring, charset)| memmem::find(media_type, substring.as_bytes()).map(|_| charset))
}

/// Returns a hash that is equal for pages whose Content-Type gives each reader the same label or default.
pub(crate) fn hash_header_labels(page: &Page) -> u64 {
    let declarations = [
        Declaration::from_header_label(page),
        parse_jsoup_header(page),
        parse_nutch_header(page),
        parse_requests_header(page),
    ];
    let seed = get_requests_default(page).filter(|_| page.header_label.is_none()).map_or(0, |it| it as u64 + 1);
    declarations.into_iter().fold(seed, |seed, declaration| match declaration {
        Some(declaration) => xxh3_64_with_seed(&declaration.label.to_ascii_lowercase(), seed),
        None => seed.wrapping_add(1).rotate_left(8),
    })
}

fn find_requests_label(value: &[u8]) -> Option<&[u8]> {
    value.split(|&byte| byte == b';').skip(1).fold(None, |label, parameter| {
        let parameter = parameter.trim_ascii();
        match memchr::memchr(b'=', parameter) {
            Some(equals) if trim_quotes(&parameter[..equals]).eq_ignore_ascii_case(b"charset") => {
                Some(trim_quotes(&parameter[equals + 1..]))
            }
            _ => label,
        }
    })
}

/// Removes quotes and spaces from both ends.
fn trim_quotes(mut text: &[u8]) -> &[u8] {
    while let [b'"' | b'\'' | b' ', rest @ ..] | [rest @ .., b'"' | b'\'' | b' '] = text {
        text = rest;
    }
    text
}

/// urllib3 joins repeated fields with commas.
fn join_fields<'a>(page: &Page<'a>) -> Cow<'a, [u8]> {
    let Some(raw) = page.raw_content_type else { return page.kind.media_type().as_bytes().into() };
    let mut values = raw.list_values();
    let first = values.next().unwrap_or_default().into();
    values.fold(first, |mut joined: Cow<[u8]>, value| {
        joined.to_mut().extend(b", ".iter().chain(value));
        joined
    })
}

fn parse_last_field<'a>(page: &Page<'a>, find_label: fn(&[u8]) -> Option<&[u8]>) -> Option<Declaration<'a>> {
    let Some(raw) = page.raw_content_type else { return Declaration::from_header_label(page) };
    Some(Declaration::from_http_label(find_label(raw.list_values().last()?)?.into()))
}
