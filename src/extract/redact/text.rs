//! Redacts credentials in header fields and in unstructured text: logs, command lines, header dumps and settings.
//!
//! Where the end of a value is ambiguous, the rest of the line is redacted with it.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr, memrchr};
use regex::bytes::Regex;

use crate::uri::redact_credentials;

const PLACEHOLDER: &[u8] = b"REDACTED";

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is a valid constant")
}

/// An absolute URL, the query of a relative one, or a name.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"(?:[A-Za-z][A-Za-z0-9+.-]{0,15}://|\?)[^\s"<>]*|[\w.-]+"#));

/// The name of a header field, setting or command-line option whose value is a credential.
static SENSITIVE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        "cookie|authorization|authentication|token|secret|passw|passphrase|credential|session|signature|csrf|xsrf|jwt",
        "(?:api|access|private|auth)key|^(?:https?|ftp|all)_proxy$",
        "(?:^|[-_.])(?:o?auth|bearer|key|pass|pwd|sid|otp|assertion)(?:$|[-_.])",
        // The options of wget and curl that take a login, a proxy, cookies or a request body.
        "(?:post|body)[-_]?data|^--(?:post|body)-d|^--(?:http-|ftp-|proxy-)?pas|^--(?:data.*|form.*|json|user|proxy|proxy-user)$|^-[ubdfx]$",
    ];
    compile_regex(&format!("(?i){}", alternatives.join("|")))
});

/// What follows the name in `a: b`, `a=b`, `<a>b`, `"a": "b"`, `name="a" value="b"` and `"name": "a", "value": "b"`.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"^(?:\\?["'](?:[\s,]+["']?value["']?)?)?[ \t]*[:=>][ \t]*"#));

/// What separates an option from its argument. wget writes each argument in double quotes, without escaping.
static ARGUMENT_SEPARATOR: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"^(?:" "|', '|", ?"|[ \t]+)"#));
static ARGUMENT_END: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"" "|\n"#));
static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"^"(?:[^"\\]|\\.)*""#));

fn is_sensitive_name(name: &[u8]) -> bool {
    // `Access-Control-Allow-Credentials` is a policy.
    let is_cors_field = name.get(..15).is_some_and(|prefix| prefix.eq_ignore_ascii_case(b"access-control-"));
    !is_cors_field && SENSITIVE_NAME.is_match(name)
}

/// Returns `value`, the value of the HTTP or WARC header field `name`, without credentials.
pub(super) fn redact_field(name: &[u8], value: &[u8]) -> Vec<u8> {
    let is_uri = name.to_ascii_lowercase().ends_with(b"target-uri");
    match value {
        [] => Vec::new(),
        _ if is_sensitive_name(name) => PLACEHOLDER.to_vec(),
        // A stored URI may contain spaces and quotes, which would end it in text.
        _ if is_uri => redact_url(value),
        _ => redact_text(value),
    }
}

/// Returns `text` without the credentials in its URLs and without the values of sensitive names.
pub(super) fn redact_text(text: &[u8]) -> Vec<u8> {
    let (mut output, mut offset) = (Vec::with_capacity(text.len()), 0);
    while let Some(token) = TOKEN.find_at(text, offset) {
        let bytes = token.as_bytes();
        let (range, replacement) = if bytes.starts_with(b"?") || bytes.contains(&b':') {
            (token.range(), redact_url(bytes))
        } else if let Some(value) = find_sensitive_value(text, token.range()) {
            (value, PLACEHOLDER.to_vec())
        } else {
            (token.end()..token.end(), Vec::new())
        };
        output.extend_from_slice(&text[offset..range.start]);
        output.extend(replacement);
        offset = range.end;
    }
    output.extend_from_slice(&text[offset..]);
    output
}

/// Redacts an absolute URL, or a query that starts with `?`.
fn redact_url(url: &[u8]) -> Vec<u8> {
    let base = if url.starts_with(b"?") { "http://host/" } else { "" };
    // Mapping each byte to one character preserves bytes that are not UTF-8.
    let absolute: String = base.chars().chain(url.iter().copied().map(char::from)).collect();
    redact_credentials(&absolute).chars().skip(base.len()).map(|character| character as u8).collect()
}

/// Returns the range of the non-empty value that follows `text[name]`, if that name is sensitive.
fn find_sensitive_value(text: &[u8], name: Range<usize>) -> Option<Range<usize>> {
    let (name_bytes, rest) = (&text[name.clone()], &text[name.end..]);
    if !is_sensitive_name(name_bytes) {
        return None;
    }
    // `PASS` is the command in a stored FTP session.
    let takes_argument = name_bytes.starts_with(b"-") || name_bytes == b"PASS";
    let separator = ASSIGNMENT.find(rest).or_else(|| ARGUMENT_SEPARATOR.find(rest).filter(|_| takes_argument))?;
    let start = name.end + separator.end();
    let value = &text[start..];
    if let Some(string) = JSON_STRING.find(value).filter(|_| rest.starts_with(b"\"") && !takes_argument) {
        return Some(start + 1..start + string.end() - 1).filter(|range| !range.is_empty());
    }
    // After a flag such as `--no-cookies`, the value is the next option, whose own argument may be a credential.
    let argument_end = (!value.starts_with(b"-")).then(|| ARGUMENT_END.find(value)).flatten();
    let end = match argument_end {
        Some(end) if end.as_bytes() != b"\n" => start + end.start(),
        _ => start + text[start..find_folded_line_end(text, start)].trim_ascii_end().len(),
    };
    (end > start).then_some(start..end)
}

/// Returns the end of the line that contains `offset`, and of the following lines that are indented further.
fn find_folded_line_end(text: &[u8], offset: usize) -> usize {
    let count_indentation = |start: usize| text[start..].iter().take_while(|byte| b" \t".contains(byte)).count();
    let find_line_end = |start: usize| memchr(b'\n', &text[start..]).map_or(text.len(), |index| start + index + 1);
    let indentation = count_indentation(memrchr(b'\n', &text[..offset]).map_or(0, |index| index + 1));
    let mut end = find_line_end(offset);
    while count_indentation(end) > indentation {
        end = find_line_end(end);
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_redacted_in_each_syntax() {
        for template in [
            r#""--password=@" "-r" "--http-passwd" "@" "-e" "proxy_password=@" "--header=Cookie: @" "-q""#,
            r#""--post-d=@" "--http-pas=@" "-q""#,
            r#""--post-data=@" "-e" "https_proxy=@" "-q""#,
            "curl -u @\nnext",
            "  Set-Cookie: @\r\n  Server: a\r\n",
            r#"{"Cookie":"@","headers":[{"name": "X-Api-Key", "value": "@"}],"size":1}"#,
            r#"<property name="password" value="@"/>"#,
            "> USER anna\n> PASS @\n< 230",
        ] {
            let redacted = redact_text(template.replace('@', r#"s3 \"c;r&t"#).as_bytes());
            assert_eq!(str::from_utf8(&redacted).unwrap(), template.replace('@', "REDACTED"));
            assert_eq!(redact_text(&redacted), redacted);
        }
    }

    #[test]
    fn ambiguous_values_are_redacted_to_the_end_of_the_line() {
        assert_eq!(redact_text(b"Cookie:\r\n a=1;\r\n\tb=2\r\nHost: a"), b"Cookie:REDACTED\r\nHost: a");
        assert_eq!(redact_text(br#""--no-cookies" "--password" "x""#), br#""--no-cookies" "REDACTED"#);
    }

    #[test]
    fn text_without_credentials_is_unchanged() {
        let text =
            b"author: A\nkeywords: token, cookie\noutlink: http://a.example/session:1?q=\xe9\nVary: Cookie\nkey:\n";
        assert_eq!(redact_text(text), text);
    }
}
