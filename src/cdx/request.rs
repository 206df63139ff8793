//! The query that pywb appends to the URL of a non-GET request, so that each request body has its own index key.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use regex::bytes::Regex;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::http::Head;
use crate::uri::redact_passwords;

/// pywb truncates the query to this number of characters.
const MAX_QUERY_LENGTH: usize = 4096;

/// The bytes that Python's `quote_plus` escapes, apart from the space.
const ESCAPED_BYTES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~').remove(b' ');

/// The method and body of a request other than GET.
#[derive(Debug)]
pub(crate) struct RequestQuery {
    pub method: String,
    /// The body as a query string, with passwords redacted.
    pub body: String,
}

impl RequestQuery {
    /// Parses the block of a request record. Returns `None` for GET, or if there is no request line.
    pub fn parse(block: &[u8]) -> Option<Self> {
        let method_length = block.iter().position(|byte| !byte.is_ascii_alphabetic())?;
        let method = &block[..method_length];
        if method.is_empty() || method.eq_ignore_ascii_case(b"GET") || block[method_length] != b' ' {
            return None;
        }
        let method = String::from_utf8_lossy(method).to_ascii_uppercase();
        // `Head` parses responses, whose syntax differs only in the first line.
        let message = [b"HTTP/1.1 200", &block[memchr::memchr(b'\n', block)?..]].concat();
        let header = Head::parse(&message)?;
        let get_header = |name| str::from_utf8(header.get(name)?).ok();
        let body = &message[header.body_start()..];
        let body = get_header("content-length").and_then(|length| body.get(..length.parse().ok()?)).unwrap_or(body);
        let query = match &*method {
            "POST" | "PUT" if !body.is_empty() => encode_body(get_header("content-type").unwrap_or_default(), body),
            _ => String::new(),
        };
        let query: String = query.chars().take(MAX_QUERY_LENGTH).collect();
        Some(Self { method, body: redact_passwords(&format!("?{query}")).split_off(1) })
    }

    /// Returns the URL whose SURT key pywb looks up for this request to `url`.
    pub fn append_to_url(&self, url: &str) -> String {
        let delimiter = if url.contains('?') { '&' } else { '?' };
        let separator = if self.body.is_empty() { "" } else { "&" };
        format!("{url}{delimiter}__wb_method={}{separator}{}", self.method, self.body).replace("WB_wombat_", "")
    }
}

fn encode_body(content_type: &str, body: &[u8]) -> String {
    let query = if content_type.starts_with("application/x-www-form-urlencoded") {
        str::from_utf8(body).ok().map(|form| percent_decode_str(&form.replace('+', " ")).decode_utf8_lossy().into())
    } else if content_type.starts_with("multipart/") {
        encode_multipart_body(content_type, body)
    } else if content_type.starts_with("application/json") {
        Some(encode_json_body(body).unwrap_or_default())
    } else if content_type.starts_with("text/plain") {
        encode_json_body(body)
    } else {
        None
    };
    query.unwrap_or_else(|| {
        format!("__wb_post_data={}", data_encoding::BASE64.encode(&body[..body.len().min(MAX_QUERY_LENGTH)]))
    })
}

fn push_parameter(query: &mut String, name: &[u8], value: &[u8]) {
    let escape = |bytes: &[u8]| {
        percent_encode(&bytes[..bytes.len().min(MAX_QUERY_LENGTH)], ESCAPED_BYTES).to_string().replace(' ', "+")
    };
    if query.len() < MAX_QUERY_LENGTH {
        let separator = if query.is_empty() { "" } else { "&" };
        let _ = write!(query, "{separator}{}={}", escape(name), escape(value));
    }
}

fn encode_multipart_body(content_type: &str, body: &[u8]) -> Option<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u);\s*name=(?:"([^"]*)"|([^;\s]*))"#).expect("the pattern is constant"));
    let boundary = content_type.split_once("boundary=")?.1.split(';').next()?.trim().trim_matches('"');
    let delimiter = format!("\r\n--{boundary}");
    let mut query = String::new();
    let mut start = memchr::memmem::find(body, &delimiter.as_bytes()["\r\n".len()..])?;
    for end in memchr::memmem::find_iter(body, &delimiter) {
        if let Some(part) = body.get(start..end)
            && let Some(header_length) = memchr::memmem::find(part, b"\r\n\r\n")
            && let Some(captures) = NAME.captures(&part[..header_length])
        {
            let (_, [name]) = captures.extract();
            push_parameter(&mut query, name, &part[header_length + "\r\n\r\n".len()..]);
        }
        start = end + delimiter.len();
    }
    Some(query)
}

fn encode_json_body(body: &[u8]) -> Option<String> {
    let (mut query, mut name_counts) = (String::new(), HashMap::new());
    let mut deserializer = serde_json::Deserializer::from_slice(body);
    JsonFlattener { name: "", query: &mut query, name_counts: &mut name_counts }.deserialize(&mut deserializer).ok()?;
    deserializer.end().ok().map(|()| query)
}

/// Appends each scalar to `query` under its innermost key, in document order, which `serde_json::Value` does not keep.
struct JsonFlattener<'a> {
    name: &'a str,
    query: &'a mut String,
    name_counts: &'a mut HashMap<String, usize>,
}

impl JsonFlattener<'_> {
    fn push_scalar<E>(self, value: impl fmt::Display) -> Result<(), E> {
        if !self.name.is_empty() && self.query.len() < MAX_QUERY_LENGTH {
            let count = *self.name_counts.entry(self.name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
            let name = if count == 1 { self.name.to_owned() } else { format!("{}.{count}_", self.name) };
            push_parameter(self.query, name.as_bytes(), value.to_string().as_bytes());
        }
        Ok(())
    }

    fn create_child<'c>(&'c mut self, name: &'c str) -> JsonFlattener<'c> {
        JsonFlattener { name, query: self.query, name_counts: self.name_counts }
    }
}

impl<'de> DeserializeSeed<'de> for JsonFlattener<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for JsonFlattener<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push_scalar("null")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push_scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.push_scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.push_scalar(value)
    }

    /// Formats `value` as Python does, and a whole number without a fraction.
    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        match format!("{value:e}").split_once("e-") {
            // Adding zero removes the sign of negative zero.
            _ if value.fract() == 0.0 => self.push_scalar(format!("{:.0}", value + 0.0)),
            Some((mantissa, exponent)) if value.abs() < 1e-4 => self.push_scalar(format!("{mantissa}e-{exponent:0>2}")),
            _ => self.push_scalar(value),
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.push_scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        let name = self.name;
        while elements.next_element_seed(self.create_child(name))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(name) = entries.next_key::<String>()? {
            entries.next_value_seed(self.create_child(&name))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_are_encoded_as_pywb_encodes_them() {
        let multipart = "--x\r\nContent-Disposition: form-data; name=\"q\"\r\n\r\na b\r\n\
                         --x\r\nContent-Disposition: form-data; filename=\"n\"; name=f\r\n\r\né\r\n--x--\r\n";
        for (content_type, body, expected) in [
            ("application/x-www-form-urlencoded", "q=a+b%21&password=x", "q=a b!&password=REDACTED"),
            ("application/json", r#"{"z":[2.0,1e-5,{"a":null}],"a":"x y"}"#, "z=2&z.2_=1e-05&a=null&a.2_=x+y"),
            ("application/json", "{", ""),
            ("text/plain", r#"{"a":true}"#, "a=true"),
            ("text/plain", "abc", "__wb_post_data=YWJj"),
            ("multipart/form-data; boundary=x", multipart, "q=a+b&f=%C3%A9"),
            ("application/x-www-form-urlencoded", &"é".repeat(5000), &"é".repeat(MAX_QUERY_LENGTH)),
        ] {
            let block = format!("POST / HTTP/1.1\r\nContent-Type: {content_type}\r\n\r\n{body}");
            assert_eq!(RequestQuery::parse(block.as_bytes()).unwrap().body, expected);
        }
    }
}
