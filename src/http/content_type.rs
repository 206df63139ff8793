//! The media type and charset label of a response: "extract a MIME type" in the WHATWG Fetch Standard.

use std::borrow::Cow;

use data_url::mime::Mime;

use super::response_header::starts_with_ignore_case;

/// Maximum number of parameters parsed in full. Real types have one or two, and the parser is quadratic in their
/// number.
const MAX_PARAMETERS: usize = 64;

/// The effective value of the Content-Type fields of a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContentType<'a> {
    /// Type and subtype, in lower case.
    pub media_type: Cow<'a, str>,
    /// The `charset` parameter as written, without quotes.
    pub charset: Option<Cow<'a, str>>,
}

impl<'a> ContentType<'a> {
    /// Parses one field value. Returns `None` if it contains no valid media type.
    pub fn parse(value: &'a [u8]) -> Option<Self> {
        Self::extract([value])
    }

    /// Parses the `values` of all Content-Type fields. The last valid media type applies. If it has no charset, it
    /// inherits that of an earlier value with the same media type.
    pub fn extract(values: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        let mut values = values.into_iter();
        let (first, second) = (values.next()?, values.next());
        if second.is_none()
            && let Some(common) = Self::parse_simple_value(first)
        {
            return Some(common);
        }
        let values: Vec<_> = [first].into_iter().chain(second).chain(values).collect();
        Self::parse_value_list(&encoding_rs::mem::decode_latin1(&values.join(&b", "[..])))
    }

    /// The fast path: parses `type/subtype` and `type/subtype; charset=label` without allocating.
    fn parse_simple_value(value: &'a [u8]) -> Option<Self> {
        let slash_index = count_token_bytes(value);
        let subtype_len = count_token_bytes(value[slash_index..].strip_prefix(b"/")?);
        if slash_index == 0 || subtype_len == 0 {
            return None;
        }
        let text = std::str::from_utf8(value).ok()?;
        let (media_type, rest) = text.split_at(slash_index + 1 + subtype_len);
        if rest.is_empty() {
            return Some(Self { media_type: media_type.into(), charset: None });
        }
        let parameter = rest.strip_prefix(';')?.trim_start_matches(' ');
        let label = starts_with_ignore_case(parameter.as_bytes(), b"charset=").then(|| &parameter[8..])?;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        (!label.is_empty() && label.bytes().all(is_plain))
            .then(|| Self { media_type: media_type.into(), charset: Some(label.into()) })
    }

    fn parse_value_list(values: &str) -> Option<Self> {
        let mut effective: Option<Self> = None;
        let mut inherited_charset = None;
        for mime in split_value_list(values).filter_map(parse_mime) {
            let media_type = format!("{}/{}", mime.type_, mime.subtype);
            if media_type == "*/*" {
                continue;
            }
            let own_charset = mime.get_parameter("charset").map(|label| Cow::from(label.to_owned()));
            if effective.as_ref().is_none_or(|earlier| earlier.media_type != media_type) {
                inherited_charset.clone_from(&own_charset);
            }
            effective = Some(Self {
                media_type: media_type.into(),
                charset: own_charset.or_else(|| inherited_charset.clone()),
            });
        }
        effective
    }
}

/// Parses one MIME type. With more than `MAX_PARAMETERS` parameters, only the charset is kept.
pub(crate) fn parse_mime(value: &str) -> Option<Mime> {
    let mut parts = value.split(';');
    if parts.clone().nth(MAX_PARAMETERS).is_none() {
        return value.parse().ok();
    }
    let essence = parts.next()?;
    let charset = parts.find(|part| starts_with_ignore_case(part.trim_start().as_bytes(), b"charset="));
    format!("{essence};{}", charset.unwrap_or_default()).parse().ok()
}

/// Returns the length of the prefix of `bytes` that consists of the characters of common lower-case media types.
fn count_token_bytes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'+' | b'.')).count()
}

/// Splits at the commas that are outside quoted strings.
fn split_value_list(values: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    values.split(move |character| {
        let splits = character == ',' && !quoted;
        quoted ^= character == '"' && !escaped;
        escaped = quoted && character == '\\' && !escaped;
        splits
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;

    fn extract(values: &[&str]) -> String {
        let content_type = ContentType::extract(values.iter().map(|value| value.as_bytes()));
        content_type.map_or("none".into(), |content_type| {
            format!("{} {}", content_type.media_type, content_type.charset.unwrap_or_default())
        })
    }

    #[test]
    fn repeated_fields_follow_the_fetch_standard() {
        assert_eq!(extract(&["text/plain;charset=gbk, text/html"]), "text/html ");
        assert_eq!(extract(&["text/html;charset=gbk;a=b", "text/html;x=y"]), "text/html gbk");
        assert_eq!(extract(&["text/html;charset=gbk", "x/x", "text/html;x=y"]), "text/html ");
        assert_eq!(extract(&["text/html", "text/html; charset=Big5"]), "text/html Big5");
        for ignored in ["cannot-parse", "*/*", ""] {
            assert_eq!(extract(&["text/html", ignored]), "text/html ");
        }
    }

    #[test]
    fn parameters_may_be_quoted_folded_or_in_any_case() {
        assert_eq!(extract(&["Text/HTML ;\r\n\tCharset=\"UTF-8\""]), "text/html UTF-8");
        assert_eq!(extract(&[r#"text/html; a="x,\"y/z"; charset=koi8-r"#]), "text/html koi8-r");
        assert_eq!(extract(&["text/html; charset = utf-8"]), "text/html ");
        assert_eq!(extract(&["html"]), "none");
    }

    #[test]
    fn the_fast_path_agrees_with_the_standard_parser() {
        let prefixes = vec!["", "text/html", "text/html;charset="];
        let tokens =
            vec!["text", "/", "/html", ";", "; ", "charset=", "CHARSET=", "utf-8", "\"", ",", " ", "é", "*", "X"];
        let values = (select(prefixes), prop::collection::vec(select(tokens), 0..5))
            .prop_map(|(prefix, tokens)| prefix.to_owned() + &tokens.concat());
        let config = ProptestConfig {
            cases: 10_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let fast_path_count = Cell::new(0);
        let result = TestRunner::new(config).run(&values, |value| {
            if let Some(actual) = ContentType::parse_simple_value(value.as_bytes()) {
                prop_assert_eq!(Some(actual), ContentType::parse_value_list(&value));
                fast_path_count.set(fast_path_count.get() + 1);
            }
            Ok(())
        });
        result.unwrap();
        assert!(fast_path_count.get() > 500);
    }
}
