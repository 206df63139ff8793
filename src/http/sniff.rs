//! Classifies a payload as a kind of text or as binary, by its media type or else by its first bytes.

use super::Kind;
use super::response_header::starts_with_ignore_case;
use crate::media_type;

/// Number of payload bytes examined. The WHATWG MIME Sniffing Standard reads up to 1445 bytes.
const SAMPLE_BYTES: usize = 1024;

/// Text has far fewer than one binary control byte in this many bytes. Compressed data has one in ten, and other binary
/// formats have more.
const BYTES_PER_CONTROL: usize = 32;

/// Maximum number of distinct control bytes in text. Up to 4 have been observed; compressed data has nearly all 25.
const MAX_DISTINCT_CONTROLS: usize = 5;

/// Magic numbers of formats that are often served with a text type. Some, such as PDF, start with a long ASCII run.
const SIGNATURES: &[&[u8]] = &[
    b"%PDF-",
    b"%!PS-Adobe-",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0\xa1\xb1",
    b"\x7fELF",
    b"OggS\0",
    b"wOFF\0",
    b"wOF2\0",
    b"Rar!\x1a",
    b"7z\xbc\xaf\x27\x1c",
];

/// The tags that identify HTML in the MIME Sniffing Standard, and a few more that pages start with.
const HTML_TAGS: &[&str] = &[
    "!doctype html",
    "html",
    "head",
    "script",
    "iframe",
    "h1",
    "div",
    "font",
    "table",
    "a",
    "style",
    "title",
    "b",
    "body",
    "br",
    "p",
    "meta",
    "link",
    "frameset",
    "center",
    "span",
    "h2",
    "ul",
];

impl Kind {
    /// Returns the kind of text for the lower-case `media_type`, or `None` if it is not a text type.
    pub fn of_media_type(media_type: &str) -> Option<Self> {
        match media_type {
            "text/html" => Some(Self::Html),
            "text/plain" => Some(Self::Plain),
            "text/xml" | "application/xml" | "text/xsl" | "text/xml-external-parsed-entity" => Some(Self::Xml),
            "application/json" | "text/json" | "text/x-json" => Some(Self::Json),
            "text/css" => Some(Self::Style),
            _ if media_type.ends_with("+xml") => Some(Self::Xml),
            _ if media_type.ends_with("+json") => Some(Self::Json),
            _ if ["javascript", "ecmascript", "/jscript"].iter().any(|end| media_type.ends_with(end)) => {
                Some(Self::Script)
            }
            // Heritrix stores DNS answers under this type.
            "text/dns" => None,
            _ if media_type.starts_with("text/") && !is_generic_media_type(media_type) => Some(Self::Plain),
            _ => None,
        }
    }

    /// Returns the usual media type for this kind of text.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Html => "text/html",
            Self::Xml => "application/xml",
            Self::Json => "application/json",
            Self::Plain => "text/plain",
            Self::Script => "text/javascript",
            Self::Style => "text/css",
        }
    }
}

/// WebVTT, server-sent events and cache manifests are decoded as UTF-8 whatever their `charset` parameter says.
pub(super) fn requires_utf8(media_type: &str) -> bool {
    matches!(media_type, "text/vtt" | "text/event-stream" | "text/cache-manifest")
}

/// Returns the charset label that applies to `media_type` by its specification, given the `charset` parameter.
pub(super) fn resolve_charset_label<'a>(
    media_type: &str,
    parameter: Option<&'a str>,
    has_http_header: bool,
) -> Option<&'a str> {
    match media_type {
        _ if requires_utf8(media_type) => Some("UTF-8"),
        // A saved file may have been served with any label.
        _ if !has_http_header => parameter,
        // RFC 7111, RFC 5545, RFC 6350, RFC 9512, and the W3C's Turtle and Notation3.
        "text/csv" | "text/calendar" | "text/vcard" | "text/yaml" | "text/x-yaml" | "text/turtle" | "text/n3" => {
            parameter.or(Some("UTF-8"))
        }
        _ => parameter,
    }
}

/// Returns true if `media_type` is a placeholder for an unknown type.
pub(super) fn is_generic_media_type(media_type: &str) -> bool {
    media_type.ends_with("/octet-stream") || media_type.ends_with("/unknown") || media_type == "application/x-unknown"
}

/// Returns the kind of text that the file name in `uri` suggests.
pub(super) fn infer_kind_from_uri(uri: &str) -> Option<Kind> {
    Kind::of_media_type(infer_media_type_from_uri(uri)?)
}

/// Returns the media type that the file name in `uri` suggests.
pub(super) fn infer_media_type_from_uri(uri: &str) -> Option<&'static str> {
    media_type::find_by_extension(&get_extension(uri)?)
}

/// Returns true for a `uri` such as `sitemap.xml.gz`, which servers often label with the type of its content.
pub(super) fn has_compressed_extension(uri: &str) -> bool {
    matches!(get_extension(uri).as_deref(), Some("gz" | "tgz" | "svgz" | "zst"))
}

fn get_extension(uri: &str) -> Option<String> {
    Some(uri.split(['?', '#']).next()?.rsplit_once('.')?.1.to_ascii_lowercase())
}

/// Returns the kind of markup that `payload` starts with, if any.
pub(crate) fn sniff_markup_kind(payload: &[u8]) -> Option<Kind> {
    // Removing the byte order mark and zero bytes turns UTF-16 markup into ASCII.
    let ascii: Vec<u8> = get_sniffing_prefix(payload)
        .iter()
        .copied()
        .filter(|&byte| byte != 0)
        .skip_while(|&byte| byte >= 0x80)
        .collect();
    let tag = ascii.trim_ascii_start().strip_prefix(b"<")?;
    let starts_with_tag = |name: &str| {
        starts_with_ignore_case(tag, name.as_bytes())
            && tag.get(name.len()).is_some_and(|&next| next == b'>' || next == b'/' || next.is_ascii_whitespace())
    };
    if tag.starts_with(b"!--") || HTML_TAGS.iter().any(|name| starts_with_tag(name)) {
        Some(Kind::Html)
    } else {
        ["?xml", "rss", "feed", "rdf:RDF"].into_iter().any(starts_with_tag).then_some(Kind::Xml)
    }
}

/// Returns true if `payload` is not text in any charset.
pub(super) fn is_binary(payload: &[u8]) -> bool {
    if starts_with_bom_or_tag(payload) {
        return false;
    }
    let sample = get_sniffing_prefix(payload);
    let control_count = sample.iter().filter(|&&byte| is_binary_control(byte)).count();
    has_file_signature(sample)
        || (control_count > 1
            && control_count * BYTES_PER_CONTROL > sample.len()
            && !has_few_distinct_controls(sample, control_count)
            && !is_utf16(sample, u16::from_le_bytes)
            && !is_utf16(sample, u16::from_be_bytes))
}

/// Returns true if `bytes` is text or a known file format, and therefore not a compressed stream.
pub(super) fn is_text_or_known_format(bytes: &[u8]) -> bool {
    has_file_signature(bytes) || !is_binary(bytes)
}

fn get_sniffing_prefix(payload: &[u8]) -> &[u8] {
    &payload[..payload.len().min(SAMPLE_BYTES)]
}

fn starts_with_bom_or_tag(payload: &[u8]) -> bool {
    match payload.trim_ascii_start() {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => true,
        [b'<', tag @ ..] => tag.iter().take(5).all(|byte| matches!(byte, b' '..=b'~' | b'\r' | b'\n')),
        _ => false,
    }
}

fn has_file_signature(bytes: &[u8]) -> bool {
    SIGNATURES.iter().any(|signature| bytes.starts_with(signature))
}

/// Returns true for the standard's "binary data bytes", except the ISO 2022 shift codes.
fn is_binary_control(byte: u8) -> bool {
    byte < 0x20 && !matches!(byte, b'\t' | b'\n' | 0x0c | b'\r' | 0x0e | 0x0f | 0x1b)
}

/// Returns true if `sample` repeats a few control bytes, as exported text does with its separators. Binary data has
/// zero bytes or many distinct control bytes.
fn has_few_distinct_controls(sample: &[u8], control_count: usize) -> bool {
    let control_mask = sample
        .iter()
        .filter(|&&byte| is_binary_control(byte))
        .fold(0_u32, |control_mask, byte| control_mask | 1 << byte);
    let count = control_mask.count_ones() as usize;
    control_mask & 1 == 0 && count <= MAX_DISTINCT_CONTROLS && control_count >= 2 * count
}

/// Returns true if `sample` is plausible UTF-16. In random bytes one code unit in eight is a lone surrogate or private
/// use, and structured data has zero code units.
fn is_utf16(sample: &[u8], unit: fn([u8; 2]) -> u16) -> bool {
    let units = sample.as_chunks::<2>().0;
    let implausible = char::decode_utf16(units.iter().copied().map(unit)).filter(|decoded| match *decoded {
        Ok(character @ '\0'..' ') => is_binary_control(character as u8),
        Ok(character) => matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{fffe}' | '\u{ffff}'),
        Err(_) => true,
    });
    implausible.count() * BYTES_PER_CONTROL <= units.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn text_in_any_charset_is_not_binary() {
        for text in [
            "plain words\n",
            "Съешь же ещё этих мягких булок",
            "いろはにほへと、色は匂へど散りぬるを我が世誰ぞ常ならむ",
        ] {
            for unit in [u16::to_le_bytes, u16::to_be_bytes] {
                assert!(!is_binary(&text.encode_utf16().flat_map(unit).collect::<Vec<_>>()), "{text}");
            }
            for encoding in [encoding_rs::UTF_8, encoding_rs::ISO_2022_JP, encoding_rs::SHIFT_JIS, encoding_rs::KOI8_R]
            {
                assert!(!is_binary(&encoding.encode(text).0), "{text}");
            }
        }
        assert!(!is_binary(b"a stray \0 byte"));
        assert!(!is_binary(&b"word\x06other\x07\x08".repeat(40)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn random_bytes_are_binary(bytes in prop::collection::vec(any::<u8>(), 600).no_shrink()) {
            prop_assert!(is_binary(&bytes));
        }
    }

    #[test]
    fn padding_and_known_formats_are_binary() {
        assert!(is_binary(&[0; 64]));
        assert!(is_binary(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj"));
    }

    #[test]
    fn markup_is_detected_by_its_first_tag() {
        assert_eq!(sniff_markup_kind(b"\xef\xbb\xbf\n<!DOCTYPE HTML>"), Some(Kind::Html));
        assert_eq!(sniff_markup_kind(b"\xff\xfe<\0?\0x\0m\0l\0 \0"), Some(Kind::Xml));
        assert_eq!(sniff_markup_kind(b"<porridge> is no tag"), None);
    }
}
