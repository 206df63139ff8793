//! URI normalization for pairing a page with its version at an equivalent URI.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// Returns `uri` without the parts that a redirect or another crawler commonly changes: `http` or `https`, user
/// information, `www.`, the spelling of the host, the default port, dot segments, a trailing slash, percent-encoding and
/// the fragment. Of any other URI or path, only percent-encoding and a trailing slash are removed.
pub(super) fn normalize_uri(uri: &str) -> Vec<u8> {
    let Some(url) = Url::parse(uri).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return percent_decode_str(uri.trim_end_matches('/')).collect();
    };
    let authority = &url[Position::BeforeHost..Position::AfterPort];
    let mut key = Vec::with_capacity(uri.len());
    key.extend(b"//");
    key.extend(authority.strip_prefix("www.").unwrap_or(authority).as_bytes());
    key.extend(percent_decode_str(url.path().trim_end_matches('/')));
    if let Some(query) = url.query().filter(|query| !query.is_empty()) {
        key.push(b'?');
        key.extend(percent_decode_str(&query.replace('+', " ")));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_uris_have_one_key() {
        for (left, right) in [
            ("http://a.example/x", "https://a.example/x/"),
            ("http://A.Example:80", "https://www.a.example:443/?#top"),
            ("http://a.example/caf%c3%a9/%7Eann?q=a+b", "http://a.example/./café/~ann?q=a%20b"),
            ("http://bücher.example/", "http://xn--bcher-kva.example/"),
            ("docs/a%20b.html", "docs/a b.html"),
        ] {
            assert_eq!(normalize_uri(left), normalize_uri(right), "{left}");
        }
    }

    #[test]
    fn different_resources_have_different_keys() {
        for other in ["http://a.example/X", "http://a.example:8080/x", "http://a.example/x?1", "ftp://a.example/x"] {
            assert_ne!(normalize_uri("http://a.example/x"), normalize_uri(other), "{other}");
        }
    }
}
