//! Host canonicalization as in the `surt` package, which differs from the URL Standard for IDNs and IPv4 addresses.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use url::Host;

const MAX_LABEL_LENGTH: usize = 63;

/// Encodes `host` as IDNA 2003 does. Returns `None` if a label is invalid.
pub(crate) fn encode_idna(host: &[u8]) -> Option<String> {
    let host: String = host.utf8_chunks().map(|chunk| chunk.valid()).collect();
    if host.is_empty() {
        return Some(host);
    }
    let host = host.replace(['\u{3002}', '\u{ff0e}', '\u{ff61}'], ".");
    let labels: Option<Vec<_>> = host.strip_suffix('.').unwrap_or(&host).split('.').map(encode_label).collect();
    Some(labels?.join("."))
}

fn encode_label(label: &str) -> Option<String> {
    let encoded = if label.is_ascii() {
        label.to_owned()
    } else {
        // IDNA 2003 maps the deviation characters of UTS 46, and the URL Standard keeps them.
        let mapped = label.replace(['ß', 'ẞ'], "ss").replace('ς', "σ").replace(['\u{200c}', '\u{200d}'], "");
        // The suffix prevents a label of full-width digits from being parsed as an IPv4 address.
        Host::parse(&format!("{mapped}.a")).ok()?.to_string().strip_suffix(".a")?.to_owned()
    };
    (1..=MAX_LABEL_LENGTH).contains(&encoded.len()).then_some(encoded)
}

/// Rewrites a decimal or octal IPv4 address, with up to four parts, in dotted decimal. Any other host is unchanged.
pub(crate) fn normalize_ipv4(host: &str) -> Cow<'_, str> {
    if !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_digit()) {
        let append_digit = |number: u32, digit: u8| number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0'));
        return Ipv4Addr::from_bits(host.bytes().fold(0, append_digit)).to_string().into();
    }
    let max_digit = if host.starts_with('0') { b'7' } else { b'9' };
    let is_numeric = host.bytes().all(|byte| byte == b'.' || (b'0'..=max_digit).contains(&byte));
    match is_numeric.then(|| Host::parse(host)) {
        Some(Ok(Host::Ipv4(address))) => address.to_string().into(),
        _ => host.into(),
    }
}
