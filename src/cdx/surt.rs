//! The sort key of CDX indexes: a URI in the canonical SURT form that pywb and OpenWayback look up.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::host::{encode_idna, normalize_ipv4};

/// Maximum number of percent-decoding passes. Real URIs need two or three.
const MAX_UNESCAPE_PASSES: usize = 8;

/// Returns the SURT key of `uri`, which is printable ASCII without spaces. For example,
/// `http://www.Example.org/a/?y=2&x=1` gives `org,example)/a?x=1&y=2`.
pub(crate) fn to_surt_key(uri: &str) -> String {
    let mut key = String::with_capacity(uri.len());
    push_surt_key(&mut key, uri);
    key
}

pub(crate) fn push_surt_key(key: &mut String, uri: &str) {
    let uri = uri.trim_ascii();
    if uri.is_empty() {
        return key.push('-');
    }
    let uri = if memchr::memchr3(b'\t', b'\r', b'\n', uri.as_bytes()).is_some() {
        uri.replace(['\t', '\r', '\n'], "").into()
    } else {
        Cow::from(uri)
    };
    let uri = strip_repeated_schemes(uri.split_once('#').map_or(&*uri, |(rest, _)| rest));
    let (rest, query) = uri.split_once('?').unwrap_or((uri, ""));
    let (scheme, (authority, path)) = match rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        Some((scheme, rest)) => (scheme, rest.strip_prefix("//").map_or(("", rest), split_authority)),
        None => ("http", split_authority(rest)),
    };
    let (host, port) = split_host_and_port(authority);
    // In `http:/example.org` and `http:///example.org`, the first path segment is the host.
    let is_host_in_path = host.is_empty() && scheme.starts_with("http") && !path.is_empty();
    let (host, path) = if is_host_in_path { split_authority(path.trim_start_matches('/')) } else { (host, path) };
    let mut path = normalize_escapes(if is_host_in_path && path.is_empty() { "/" } else { path });
    if push_authority(key, scheme, host, port) {
        path = remove_dot_segments(path);
    } else {
        key.extend([scheme, ":"]);
    }
    let (path, query) = (strip_path_session_id(&path), strip_query_session_id(normalize_escapes(query)));
    if path.is_empty() && !query.is_empty() {
        key.push('/');
    }
    key.push_str(path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(&path));
    push_query(key, &query);
}

/// `http://https://example.org` gives `https://example.org`.
fn strip_repeated_schemes(mut uri: &str) -> &str {
    fn strip_scheme(uri: &str) -> Option<&str> {
        uri.strip_prefix("http://").or_else(|| uri.strip_prefix("https://"))
    }
    while let Some(rest) = strip_scheme(uri).filter(|rest| strip_scheme(rest).is_some()) {
        uri = rest;
    }
    uri
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn split_authority(text: &str) -> (&str, &str) {
    text.split_at(text.find('/').unwrap_or(text.len()))
}

fn split_host_and_port(authority: &str) -> (&str, Option<u16>) {
    let address = authority.rsplit_once('@').map_or(authority, |(_, address)| address).trim_end_matches(':');
    let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((address, ""));
    (host.trim_matches(['[', ']']), port.parse().ok())
}

/// Appends the reversed host and the port. Returns false, and appends nothing, if the canonical host is empty.
fn push_authority(key: &mut String, scheme: &str, host: &str, port: Option<u16>) -> bool {
    let bytes = decode_nested_escapes(host);
    let mut host = match (!bytes.is_ascii()).then(|| encode_idna(&bytes)).flatten() {
        Some(encoded) => normalize_escapes(&encoded).into_owned().into(),
        None => normalize_escapes(host),
    };
    if host.contains("..") {
        host = host.replace("..", ".").into();
    }
    let host = normalize_ipv4(host.trim_matches('.'));
    if host.is_empty() {
        return false;
    }
    let after_www = host.strip_prefix("www").map(|rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()));
    let host = after_www.and_then(|rest| rest.strip_prefix('.')).filter(|_| scheme != "dns").unwrap_or(&host);
    for (index, label) in host.rsplit('.').enumerate() {
        key.extend([if index == 0 { "" } else { "," }, label]);
    }
    match port {
        None | Some(0) => {}
        Some(80) if scheme.eq_ignore_ascii_case("http") => {}
        Some(443) if scheme.eq_ignore_ascii_case("https") => {}
        Some(port) => key.extend([":", &port.to_string()]),
    }
    key.push(')');
    true
}

fn push_query(key: &mut String, query: &str) {
    if !query.is_empty() {
        let mut parameters: Vec<_> = query.split('&').collect();
        parameters.sort_unstable_by_key(|pair| {
            pair.split_once('=').map_or((*pair, None), |(name, value)| (name, Some(value)))
        });
        for (index, parameter) in parameters.into_iter().enumerate() {
            key.extend([if index == 0 { "?" } else { "&" }, parameter]);
        }
    }
}

/// Converts `text` to lower case and percent-encodes only the bytes that require it.
fn normalize_escapes(text: &str) -> Cow<'_, str> {
    let is_literal = |byte: u8| byte.is_ascii_graphic() && byte != b'%' && byte != b'#';
    if text.bytes().all(|byte| is_literal(byte) && !byte.is_ascii_uppercase()) {
        return text.into();
    }
    let mut normalized = String::with_capacity(text.len());
    for &byte in &*decode_nested_escapes(text) {
        if is_literal(byte) {
            normalized.push(byte.into())
        } else {
            normalized.push_str(percent_encoding::percent_encode_byte(byte))
        }
    }
    normalized.make_ascii_lowercase();
    normalized.into()
}

fn decode_nested_escapes(text: &str) -> Cow<'_, [u8]> {
    let mut bytes = Cow::from(text.as_bytes());
    for _ in 0..MAX_UNESCAPE_PASSES {
        match Cow::from(percent_encoding::percent_decode(&bytes)) {
            Cow::Owned(unescaped) => bytes = unescaped.into(),
            Cow::Borrowed(_) => break,
        }
    }
    bytes
}

fn remove_dot_segments(path: Cow<'_, str>) -> Cow<'_, str> {
    if !path.is_empty() && !path.contains("/.") && !path.contains("//") {
        return path;
    }
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1).filter(|&segment| segment != ".") {
        if segment != ".." || segments.pop().is_none() {
            segments.push(segment);
        }
    }
    segments.retain(|segment| !segment.is_empty());
    format!("/{}", segments.join("/")).into()
}

/// Removes the session ID that cookieless ASP.NET puts in `path`.
fn strip_path_session_id(path: &str) -> Cow<'_, str> {
    static SESSIONS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(?:[a-z]\([0-9a-z]{24}\))+", "[0-9a-z]{24}"]
            .map(|id| Regex::new(&format!(r"^(.*/)\({id}\)/([^?]+\.aspx.*)$")).expect("the pattern is constant"))
    });
    if path.contains("/(") { remove_session_ids(path, &*SESSIONS).into() } else { path.into() }
}

fn strip_query_session_id(query: Cow<'_, str>) -> Cow<'_, str> {
    static SESSIONS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            "jsessionid=[0-9a-z]{32}",
            "phpsessid=[0-9a-z]{32}",
            "sid=[0-9a-z]{32}",
            "aspsessionid[a-z]{8}=[a-z]{24}",
            "cfid=[^&]+&cftoken=[^&]+",
        ]
        .map(|id| Regex::new(&format!("^(.*){id}(?:&(.*))?$")).expect("the pattern is constant"))
    });
    // This prefilter avoids compiling the patterns in most runs.
    let may_contain_session = ["sid=", "sessionid", "cfid="].iter().any(|name| query.contains(name));
    if may_contain_session { remove_session_ids(&query, &*SESSIONS).into() } else { query }
}

/// Removes the last match of each of `patterns`, whose two groups capture the text before and after the session ID.
fn remove_session_ids(text: &str, patterns: &[Regex]) -> String {
    patterns.iter().fold(text.to_owned(), |text, pattern| pattern.replace(&text, "${1}${2}").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surt_keys_match_pywb() {
        let id = "0123456789abcdef0123456789ABCDEF";
        for (uri, expected) in [
            ("http://example.org", "org,example)/"),
            ("https://user:pw@WWW2.Example.org:443/A/b/?y=2&x=1#top", "org,example)/a/b?x=1&y=2"),
            ("http://example.org:8080//a/./b/../c?", "org,example:8080)/a/c"),
            ("http://bücher.example/é b%2541%", "example,xn--bcher-kva)/%c3%a9%20ba%25"),
            ("http://10.0.0.1/?a=&a-b=1&a", "1,0,0,10)/?a&a=&a-b=1"),
            (&format!("http://example.org/?PHPSESSID={id}&t=1"), "org,example)/?t=1"),
            (&format!("http://example.org/(S({}))/p.aspx", &id[..24]), "org,example)/p.aspx"),
            ("http://Straße.example:0/", "example,strasse)/"),
            ("http://a_b.bücher。example./", "example,xn--bcher-kva,a_b)/"),
            ("http://192.168.001.010/", "8,1,168,192)/"),
            ("http://127.1/", "1,0,0,127)/"),
            ("http://04294967297/", "1,0,0,0)/"),
            ("http://0x7f.0.0.1/", "1,0,0,0x7f)/"),
            ("ftp://example.org:80/", "org,example:80)/"),
            ("http://https://example.org:443", "org,example)/"),
            ("http:/example.org/a", "org,example)/a"),
            ("example.org/a", "org,example)/a"),
            ("dns:Example.org", "dns:example.org"),
            ("urn:pageinfo:https://example.org/", "urn:pageinfo:https://example.org"),
        ] {
            assert_eq!(to_surt_key(uri), expected);
        }
    }
}
