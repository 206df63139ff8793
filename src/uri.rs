//! Redaction of the credentials in a URL. Every input URL passes through here before it is displayed or stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};

const REDACTED: &str = "REDACTED";

/// Substrings of the normalized names of password parameters.
const PASSWORD_SUBSTRINGS: [&str; 5] = ["password", "passwd", "passphrase", "pwd", "secret"];

/// Substrings of the normalized names of other secret parameters.
const TOKEN_SUBSTRINGS: [&str; 13] = [
    "signature",
    "token",
    "credential",
    "authorization",
    "apikey",
    "accesskey",
    "authkey",
    "privatekey",
    "subscriptionkey",
    "sessionid",
    "sessid",
    "hmac",
    "jwt",
];

/// Normalized names of secret parameters that also occur inside ordinary words, such as `sig` in `design`.
const TOKEN_NAMES: [&str; 11] =
    ["sig", "auth", "tempauth", "otp", "policy", "keypairid", "googleaccessid", "rlkey", "hdnts", "hdnea", "bearer"];

/// Names that are also used for ordinary values, as in `code=404`. They are secret if the value looks random.
const AMBIGUOUS_NAMES: [&str; 9] = ["key", "code", "sid", "session", "ticket", "sign", "hash", "md5", "verify"];

const MIN_RANDOM_VALUE_LENGTH: usize = 16;

/// Maximum depth of URLs nested in parameter values.
const MAX_NESTING_DEPTH: usize = 3;

/// Returns `url` without its userinfo and with `REDACTED` as the value of each secret parameter.
///
/// `url` need not be valid. Text without `://`, such as a file path, is returned unchanged.
pub(crate) fn redact_credentials(url: &str) -> Cow<'_, str> {
    if !url.contains("://") {
        return url.into();
    }
    let redacted = redact_parameters(&strip_userinfo(url));
    if redacted == url { url.into() } else { redacted.into() }
}

/// Applies [`redact_credentials`] to each URL in `text`.
pub(crate) fn redact_urls(text: &str) -> Cow<'_, str> {
    static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"://[^\s<>"]+"#).expect("the pattern is constant"));
    if !text.contains("://") {
        return text.into();
    }
    URL.replace_all(text, |url: &Captures| redact_credentials(&url[0]).into_owned())
}

/// Redacts the secret parameters in the path, query and fragment of `url`, which must have no userinfo.
pub(crate) fn redact_parameters(url: &str) -> String {
    redact_matching_parameters(url, is_secret_parameter, MAX_NESTING_DEPTH)
}

/// Redacts only the password parameters of `url`, which must have no userinfo.
pub(crate) fn redact_passwords(url: &str) -> String {
    redact_matching_parameters(url, |name, _| is_password_name(name), 0)
}

/// Removes `user:password@`. Userinfo with an unescaped `/`, `?` or `#` becomes `REDACTED@`, because its end is a guess.
pub(crate) fn strip_userinfo(url: &str) -> Cow<'_, str> {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |index| index + "://".len()));
    match (find_unescaped_userinfo_end(rest), get_authority(rest).rfind('@')) {
        (Some(index), _) => [scheme, REDACTED, &rest[index..]].concat().into(),
        (None, Some(index)) => [scheme, &rest[index + 1..]].concat().into(),
        (None, None) => url.into(),
    }
}

fn get_authority(after_scheme: &str) -> &str {
    after_scheme.split(['/', '?', '#']).next().unwrap_or_default()
}

/// Returns the index of the `@` that ends userinfo which extends past the authority of RFC 3986.
fn find_unescaped_userinfo_end(after_scheme: &str) -> Option<usize> {
    let authority = get_authority(after_scheme);
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    let has_fragment_only = after_scheme[authority.len()..].starts_with('#');
    if !authority.contains(':') || (is_qualified_host(host_and_port) && !has_fragment_only) {
        return None;
    }
    let mut indexes = after_scheme.match_indices('@').map(|(index, _)| index).filter(|&index| index > authority.len());
    let precedes_host = |index: usize| {
        is_qualified_host(after_scheme[index + 1..].split(['/', '?', '#', '@']).next().unwrap_or_default())
    };
    if authority.contains('@') || parse_host(host_and_port).is_none() {
        return indexes
            .clone()
            .rfind(|&index| precedes_host(index) && !ends_in_query_string(&after_scheme[..index]))
            .or(indexes.next_back());
    }
    // `name:123/a@b.example` is also a valid URL, in which `/@user` and `?email=a@b.example` are common.
    indexes
        .find(|&index| precedes_host(index))
        .filter(|&index| !after_scheme[..index].ends_with('/') && !ends_in_query_string(&after_scheme[..index]))
}

fn ends_in_query_string(prefix: &str) -> bool {
    prefix.split_once('?').is_some_and(|(_, query)| query.contains('='))
}

/// Returns the host of `host` or `host:port`, or `None` if the syntax is invalid.
fn parse_host(host_and_port: &str) -> Option<&str> {
    let (host, port) =
        host_and_port.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((host_and_port, "0"));
    let is_name = host.chars().all(|character| character.is_alphanumeric() || "-._".contains(character));
    (port.parse::<u16>().is_ok() && (is_name || host.starts_with('['))).then_some(host)
}

fn is_qualified_host(host_and_port: &str) -> bool {
    parse_host(host_and_port).is_some_and(|host| host.contains(['.', '[']) || host == "localhost")
}

/// Redacts each parameter for which `is_match(normalized name, value)` is true, in URLs nested up to `depth` too.
fn redact_matching_parameters(url: &str, is_match: fn(&str, &str) -> bool, depth: usize) -> String {
    let query_start = url.find(['?', '#']).unwrap_or(url.len());
    let (mut redacted, mut rest) = (String::with_capacity(url.len()), url);
    while let Some((prefix, suffix)) = rest.split_once('=') {
        redacted.extend([prefix, "="]);
        let is_in_path = url.len() - suffix.len() <= query_start;
        let name = normalize_parameter_name(prefix.rsplit(['/', '?', '&', ';', '#']).next().unwrap_or_default());
        let is_delimiter = |character| "?&;#".contains(character) || (is_in_path && character == '/');
        let (value, remainder) = suffix.split_at(suffix.find(is_delimiter).unwrap_or(suffix.len()));
        rest = remainder;
        if is_match(&name, value) {
            redacted.push_str(REDACTED);
            if !is_in_path {
                // A secret may contain an unescaped `;`, `?` or `#`.
                rest = &rest[rest.find('&').unwrap_or(rest.len())..];
            }
        } else {
            redacted.push_str(redact_nested_url(value, is_match, depth).as_deref().unwrap_or(value));
        }
    }
    redacted + rest
}

/// Returns the redacted, percent-encoded form of `value` if it is a URL with credentials.
fn redact_nested_url(value: &str, is_match: fn(&str, &str) -> bool, depth: usize) -> Option<String> {
    let decoded = percent_decode_str(value).decode_utf8_lossy();
    let depth = depth.checked_sub(1).filter(|_| decoded.contains(['/', '?', '%']))?;
    let without_userinfo = if decoded.contains("://") { strip_userinfo(&decoded) } else { Cow::from(&*decoded) };
    let redacted = redact_matching_parameters(&without_userinfo, is_match, depth);
    (redacted != decoded).then(|| utf8_percent_encode(&redacted, NON_ALPHANUMERIC).to_string())
}

/// Decodes `name` and keeps its alphanumeric characters in lower case: `X-Api%5FKey` becomes `xapikey`.
fn normalize_parameter_name(name: &str) -> String {
    percent_decode_str(name)
        .filter(u8::is_ascii_alphanumeric)
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

fn is_password_name(name: &str) -> bool {
    matches!(name, "pass" | "pw") || PASSWORD_SUBSTRINGS.iter().any(|substring| name.contains(substring))
}

fn is_secret_parameter(name: &str, value: &str) -> bool {
    let is_json_web_token = value.starts_with("eyJ") && value.contains('.');
    is_password_name(name)
        || TOKEN_SUBSTRINGS.iter().any(|substring| name.contains(substring))
        || TOKEN_NAMES.contains(&name)
        || (AMBIGUOUS_NAMES.contains(&name) && is_token_like_value(value))
        || is_json_web_token
}

/// Returns true if `value` is long and is not a file name or a lower-case slug.
fn is_token_like_value(value: &str) -> bool {
    let has_extension = value.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= "html".len());
    value.len() >= MIN_RANDOM_VALUE_LENGTH
        && !has_extension
        && value.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn userinfo_is_removed_whatever_the_password_contains() {
        assert_eq!(redact_credentials("https://user:p@ss@a.example/x"), "https://a.example/x");
        assert_eq!(redact_credentials("s3://token@bucket/x"), "s3://bucket/x");
        for password in ["a/b", "a#b", "a?b", "/ab", "12/ab", "12#ab", "a@b/c", "a/b@c.d/e", "a/b/", "a?b=c"] {
            for host in ["a.example", "127.0.0.1:8080", "[::1]:8080"] {
                let url = format!("https://user:{password}@{host}/x?page=1");
                assert_eq!(redact_credentials(&url), format!("https://REDACTED@{host}/x?page=1"), "{url}");
            }
        }
        assert_eq!(redact_credentials("http://user:a/b@intranet/x"), "http://REDACTED@intranet/x");
    }

    #[test]
    fn secret_parameter_values_are_replaced() {
        for template in [
            "?X-Amz-Credential={}&X-Amz-Expires=60&X-Amz-Security-Token={}&X-Amz-Signature={}",
            "?sv=2024-01-01&sig={}",
            "?Expires=1&Policy={}&Signature={}&Key-Pair-Id={}",
            "?page=2&api%5Fkey={}&key={}",
            "?user[password]={}",
            "?a=1;token={}",
            ";jsessionid={}?page=2",
            "/token={}/a.warc",
            "#access_token={}&state=1",
            "?next=/a?token={}",
        ] {
            let build_url = |value| format!("https://a.example/x{}", template.replace("{}", value));
            assert_eq!(redact_credentials(&build_url("0123456789abcdefXYZ%3D")), build_url(REDACTED));
        }
        for query in [
            "password=a#SECRET",
            "sig=a/b;SECRET",
            "t=eyJhbGciOiJIUzI1NiJ9.e30.SECRET",
            "url=https%3A%2F%2Fb.example%2F%3Ftoken%3DSECRET",
            "url=https://user:SECRET@b.example/",
        ] {
            assert!(!redact_credentials(&format!("https://a.example/?{query}")).contains("SECRET"), "{query}");
        }
    }

    #[test]
    fn other_urls_and_paths_are_unchanged() {
        for url in [
            "https://a.example/?id=0123456789abcdef0123&author=x&design=y&code=404&key=crawl-2026-00001.warc.gz",
            "https://a.example:8443/@user/pkg@1.0?email=a@b.example#top",
            "http://web:8080/@user.name",
            "http://web:8080/?email=a@b.example",
            "https://a.example/crawl=2026/subset=warc/é?q=a%20b==",
            "mirror/page?token=1",
        ] {
            assert_eq!(redact_credentials(url), url);
        }
    }

    #[test]
    fn urls_in_text_are_redacted() {
        let text = "cannot read <https://u:p@a.example/?token=1>; see\nftp://u:p@b.example/ too";
        assert_eq!(redact_urls(text), "cannot read <https://a.example/?token=REDACTED>; see\nftp://b.example/ too");
    }
}
