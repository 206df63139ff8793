//! Tests of the whole module, from a stored record to its page.

use std::cell::RefCell;
use std::io::{self, Write};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use sirocco::Format;

use super::*;
use crate::archive::{Header, Limits};

const TEXT: &[u8] = "<!doctype html><p>Voilà un café crème, voilà un café crème, et encore un.</p>\n".as_bytes();
const LIMIT: usize = 1 << 20;

fn create_decoder() -> Decoder {
    Decoder::new(&Limits { max_block: LIMIT as u64, ..Limits::default() })
}

fn compress_deflate(format: Format, bytes: &[u8]) -> Vec<u8> {
    sirocco::compress(format, sirocco::deflate::Level::DEFAULT, bytes)
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    compress_deflate(Format::Gzip, bytes)
}

/// Returns a Brotli stream of uncompressed blocks, which needs no encoder (RFC 7932, section 11.1).
fn compress_brotli(bytes: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x0c];
    for fragment in bytes.chunks(1 << 16) {
        stream.extend(&((fragment.len() as u32 - 1) << 3 | 1 << 19).to_le_bytes()[..3]);
        stream.extend(fragment);
    }
    stream.push(0x03);
    stream
}

fn compress_zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn encode_chunked(bytes: &[u8], size: usize) -> Vec<u8> {
    let mut stored = Vec::new();
    for chunk in bytes.chunks(size).chain([&[][..]]) {
        write!(stored, "{:x}\r\n", chunk.len()).unwrap();
        stored.extend([chunk, b"\r\n"].concat());
    }
    stored
}

fn encode_with_each_coding(text: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let (first, second) = text.split_at(text.len() / 2);
    vec![
        ("Transfer-Encoding: Chunked", encode_chunked(text, 23)),
        ("Content-Encoding: x-gzip", compress_gzip(text)),
        ("Content-Encoding: gzip", [compress_gzip(first), compress_gzip(second)].concat()),
        ("Content-Encoding: deflate", compress_deflate(Format::Zlib, text)),
        ("Content-Encoding: deflate", compress_deflate(Format::Deflate, text)),
        ("Content-Encoding: deflate", compress_gzip(text)),
        ("Content-Encoding: br", compress_brotli(text)),
        ("Content-Encoding: zstd", [compress_zstd(first), compress_zstd(second)].concat()),
        ("Content-Encoding: gzip, br", compress_brotli(&compress_gzip(text))),
        (
            "Content-Encoding: zstd\r\nTransfer-Encoding: gzip, chunked",
            encode_chunked(&compress_gzip(&compress_zstd(text)), 9),
        ),
    ]
}

#[derive(Debug, PartialEq)]
struct PageSnapshot {
    kind: Kind,
    body: Vec<u8>,
    label: Option<String>,
    head_known: bool,
}

fn parse_record(warc_fields: &str, uri: &str, block: &[u8]) -> Result<PageSnapshot, NotAPage> {
    let header = format!("WARC/1.1\r\n{warc_fields}\r\nContent-Length: {}\r\n\r\n", block.len());
    let capture = Capture::new(&Header::parse(header.as_bytes()).unwrap(), block);
    let mut decoder = create_decoder();
    let (Page { kind, body, header_label, head_known, .. }, _) = capture.page(uri, false, &mut decoder)?;
    Ok(PageSnapshot { kind, body: body.to_vec(), label: header_label.map(str::to_owned), head_known })
}

fn build_block(fields: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\n{fields}\r\n\r\n").as_bytes(), body].concat()
}

fn parse_response(fields: &str, body: &[u8]) -> Result<PageSnapshot, NotAPage> {
    parse_record("WARC-Type: response", "http://a.example/", &build_block(fields, body))
}

fn decode_html(fields: &str, body: &[u8]) -> Result<Vec<u8>, NotAPage> {
    parse_response(&format!("Content-Type: text/html\r\n{fields}"), body).map(|page| page.body)
}

fn build_long_text() -> Vec<u8> {
    (0..20_000).flat_map(|number| format!("<p>Numéro {}</p>\n", number * 7919).into_bytes()).collect()
}

#[test]
fn every_coding_is_decoded_in_memory_and_as_a_stream() {
    let mut decoder = create_decoder();
    for text in [build_long_text(), TEXT.to_vec()] {
        for (fields, stored) in encode_with_each_coding(&text) {
            let header = build_block(fields, b"");
            let payload = decoder.decode(&Head::parse(&header).unwrap(), &stored);
            assert!(payload.bytes == text && payload.doubt.is_none(), "{fields}");
            assert!(io::read_to_string(payload.stream(&stored[..]).unwrap()).unwrap().as_bytes() == text, "{fields}");
        }
    }
}

#[test]
fn a_wrongly_declared_coding_leaves_the_body_unchanged() {
    let starts = (b' '..=b'~').map(|first| [&[first], TEXT].concat());
    for text in starts.chain([TEXT.to_vec(), b"x^ and then words".to_vec()]) {
        for fields in
            encode_with_each_coding(TEXT).into_iter().map(|(fields, _)| fields).chain(["Content-Encoding: utf-8"])
        {
            assert_eq!(decode_html(fields, &text), Ok(text.clone()), "{fields}");
        }
    }
}

#[test]
fn undeclared_chunked_framing_is_decoded() {
    assert_eq!(decode_html("X-Crawler-Transfer-Encoding: chunked", &encode_chunked(TEXT, 23)), Ok(TEXT.to_vec()));
}

#[test]
fn a_truncated_coding_is_an_error_without_warc_truncated() {
    let text = build_long_text();
    for (fields, stored) in encode_with_each_coding(&text) {
        let truncated = &stored[..stored.len() * 4 / 5 / 29 * 29 + 10];
        assert!(matches!(decode_html(fields, truncated), Err(NotAPage::Unreliable(Doubt::BreaksOff(_)))), "{fields}");
        let flagged =
            parse_record("WARC-Type: response\r\nWARC-Truncated: length", "", &build_block(fields, truncated)).unwrap();
        assert!(flagged.body.len() > text.len() / 4 && text.starts_with(&flagged.body), "{fields}");
    }
}

#[test]
fn an_undecodable_body_is_not_a_page() {
    let mut corrupt = compress_gzip(TEXT);
    *corrupt.iter_mut().nth_back(5).unwrap() ^= 1;
    let raw_deflate = compress_deflate(Format::Deflate, &build_long_text());
    let nested = (0..6).fold(TEXT.to_vec(), |bytes, _| compress_gzip(&bytes));
    for (fields, stored, expected) in [
        ("Content-Encoding: gzip", &corrupt, Doubt::Corrupt(Coding::Gzip)),
        ("Content-Encoding: gzip", &raw_deflate, Doubt::Corrupt(Coding::Gzip)),
        ("Content-Encoding: gzip", &compress_gzip(&compress_gzip(TEXT)), Doubt::StillCompressed(Coding::Gzip)),
        ("Server: a", &compress_zstd(TEXT), Doubt::StillCompressed(Coding::Zstd)),
        ("Content-Encoding: sdch", &raw_deflate, Doubt::UnknownCoding),
        ("Content-Encoding: gzip,gzip,gzip,gzip,gzip,gzip", &nested, Doubt::TooManyCodings(4)),
        ("Transfer-Encoding: chunked", &b"4\r\nab\r\n0\r\n\r\n".to_vec(), Doubt::Corrupt(Coding::Chunked)),
    ] {
        assert_eq!(decode_html(fields, stored), Err(NotAPage::Unreliable(expected)), "{fields}");
    }
}

#[test]
fn the_limit_on_decoded_size_is_exact() {
    for (fields, stored) in encode_with_each_coding(&[b'a'; LIMIT]).into_iter().skip(1) {
        assert!(fields.contains("chunked") || decode_html(fields, &stored).is_ok(), "{fields}");
    }
    for (fields, stored) in encode_with_each_coding(&[b'a'; LIMIT + 1]).into_iter().skip(1) {
        assert_eq!(decode_html(fields, &stored), Err(NotAPage::Unreliable(Doubt::TooLarge(LIMIT))), "{fields}");
    }
}

#[test]
fn the_kind_follows_the_media_type_or_is_sniffed() {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    for (fields, body, expected) in [
        ("Content-Type: application/rss+xml", TEXT, Ok(Kind::Xml)),
        ("Content-Type: application/ld+json", b"{}", Ok(Kind::Json)),
        ("Content-Type: text/plain", TEXT, Ok(Kind::Plain)),
        ("Content-Type: text/html\r\nContent-Length: 0", b"", Ok(Kind::Html)),
        ("Content-Type: text/html\r\nContent-Encoding: gzip", b"", Err(SkipReason::NoBody)),
        ("Content-Type: application/octet-stream", TEXT, Ok(Kind::Html)),
        ("Content-Encoding: gzip", &compress_gzip(TEXT), Ok(Kind::Html)),
        ("Server: a", b"words", Ok(Kind::Plain)),
        ("Content-Length: 0", b"", Err(SkipReason::Empty)),
        ("Server: a", png, Err(SkipReason::NotText)),
        ("Content-Type: application/octet-stream", b"words", Err(SkipReason::NotText)),
        ("Content-Type: image/svg+xml", b"<svg/>", Ok(Kind::Xml)),
        ("Content-Type: text/x-python", b"pass", Ok(Kind::Plain)),
        ("Content-Type: application/x-javascript", b"f()", Err(SkipReason::Script)),
        ("Content-Type: text/html", png, Err(SkipReason::Binary)),
    ] {
        assert_eq!(parse_response(fields, body).map(|page| page.kind), expected.map_err(NotAPage::Skipped), "{fields}");
    }
    let sitemap = build_block("Content-Type: text/xml", &compress_gzip(TEXT));
    assert_eq!(
        parse_record("WARC-Type: response", "http://a.example/map.xml.gz", &sitemap),
        Err(NotAPage::Skipped(SkipReason::Binary))
    );
}

#[test]
fn only_a_complete_range_is_a_page() {
    let range = |range: &str| {
        let block =
            format!("HTTP/1.1 206 Partial\r\nContent-Type: text/plain\r\nContent-Range: bytes {range}\r\n\r\nab");
        parse_record("WARC-Type: response", "", block.as_bytes()).err()
    };
    assert_eq!((range("0-1/2"), range("0-1/9")), (None, Some(NotAPage::Unreliable(Doubt::PartialContent))));
}

#[test]
fn records_without_an_http_header_use_the_warc_content_type() {
    let label = |fields: &str| parse_record(fields, "", TEXT).map(|page| (page.label, page.head_known));
    assert_eq!(
        label("WARC-Type: resource\r\nContent-Type: text/html; charset=koi8-r"),
        Ok((Some("koi8-r".into()), false))
    );
    assert_eq!(label("WARC-Type: conversion\r\nContent-Type: text/plain"), Ok((Some("UTF-8".into()), false)));
    assert_eq!(label("WARC-Type: response\r\nContent-Type: text/dns"), Err(NotAPage::Skipped(SkipReason::NotText)));
    assert_eq!(label("WARC-Type: revisit\r\nContent-Type: text/html"), Err(NotAPage::Skipped(SkipReason::Revisit)));
    assert_eq!(label("WARC-Type: metadata\r\nContent-Type: text/html"), Err(NotAPage::Skipped(SkipReason::NoPayload)));
}

#[derive(Clone, Debug)]
enum Mutation {
    Truncate,
    Insert(u8),
    Replace(u8),
}

fn generate_mutation() -> impl Strategy<Value = Mutation> {
    prop_oneof![
        1 => Just(Mutation::Truncate),
        3 => select(&b"\r\n \t:;,\"<0f"[..]).prop_map(Mutation::Insert),
        4 => any::<u8>().prop_map(Mutation::Replace),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mutated_block_never_panics_and_never_passes_its_checksum_with_other_text(
        (fields, stored) in select(encode_with_each_coding(TEXT)),
        mutations in prop::collection::vec((any::<Index>(), generate_mutation()), 1..4),
    ) {
        let mut mutated = build_block(&format!("Content-Type: text/html;\r\n charset=\"utf-8\"\r\n{fields}"), &stored);
        for (index, mutation) in mutations {
            let offset = index.index(mutated.len());
            match mutation {
                Mutation::Truncate => mutated.truncate(offset + 1),
                Mutation::Insert(byte) => mutated.insert(offset, byte),
                Mutation::Replace(byte) => mutated[offset] = byte,
            }
        }
        let Some(header) = Head::parse(&mutated) else { return Ok(()) };
        for field in header.fields() {
            prop_assert_eq!(&mutated[field.value_span], field.value);
            prop_assert!(field.span.end <= header.fields_end());
        }
        ContentType::extract(header.content_types());
        // Shared between cases, to test that a failure leaves no state in the decoder.
        thread_local!(static DECODER: RefCell<Decoder> = RefCell::new(create_decoder()));
        DECODER.with_borrow_mut(|decoder| {
            let payload = decoder.decode(&header, &mutated[header.body_start()..]);
            if payload.doubt.is_none() && payload.undone() == [Coding::Zlib] {
                prop_assert_eq!(payload.bytes, TEXT);
            }
            Ok(())
        })?;
    }
}

#[test]
fn the_charset_is_found_among_any_number_of_parameters() {
    let parameters: String = (0..100_000).map(|number| format!("; p{number}=1")).collect();
    let page = parse_response(&format!("Content-Type: text/html{parameters}; Charset=\"koi8-r\"; q=1"), TEXT).unwrap();
    assert_eq!((page.kind, page.label.as_deref()), (Kind::Html, Some("koi8-r")));
}
