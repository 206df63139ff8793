//! `mojiscope extract`: redaction of credentials.

use data_encoding::HEXLOWER;
use memchr::memmem;
use mojiscope::archive::OwnedRecord;
use sha2::{Digest, Sha256};

use crate::support::{GARBLED_PAGE, Sandbox, build_raw_record, compress_gzip};
use crate::writer::{generate_random_bytes, get_field, read_records};

const URI: &str = "http://a.example/";
const RESPONSE_HEADER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: id=SECRET\r\n\r\n";

fn compute_sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(bytes)))
}

/// Returns a record with valid digests, whose block is `http_header` followed by `payload`.
fn build_record(warc_type: &str, uri: &str, http_header: &[u8], payload: &[u8]) -> Vec<u8> {
    let block = [http_header, payload].concat();
    let (block_digest, payload_digest) = (compute_sha256(&block), compute_sha256(payload));
    build_raw_record(
        warc_type,
        uri,
        &[("WARC-Block-Digest", &block_digest), ("WARC-Payload-Digest", &payload_digest)],
        &block,
    )
}

/// Extracts `input` with a selection, and returns the `record_count` redacted records. All digests must be valid.
fn extract_redacted(input: &[u8], record_count: usize) -> Vec<OwnedRecord> {
    let sandbox = Sandbox::new();
    sandbox.write("in", input);
    let run =
        sandbox.run(&["extract", "in", "--exclude=absent", "--format=jsonl", "-o", "out.warc"]).assert_exit_code(0);
    assert!(!run.stdout_text().contains("SECRET") && memmem::find(&sandbox.read("out.warc"), b"SECRET").is_none());
    assert_eq!(run.rows("extracted").iter().filter(|row| row["redacted"] == true).count(), record_count);
    run.assert_stderr_contains("--keep-credentials");
    let mut records = read_records([sandbox.path("out.warc")]);
    records.retain(|record| get_field(record, "Mojiscope-Redacted").is_some());
    assert_eq!(records.len(), record_count);
    assert!(records.iter().all(|record| memmem::find(record.as_record().block, b"SECRET").is_none()));
    records
}

#[test]
fn header_values_are_redacted_and_the_payload_is_kept() {
    let request = "GET /?q=1 HTTP/1.1\r\nHost: a.example\r\ncookie : @\r\nAuthorization: @\r\nProxy-Authorization:@\n\
                   X-Api-Key: @\r\nX-Amz-Security-Token: @\r\nX-Auth: @\r\nAccept: */*\r\n\r\n";
    let response = "HTTP/1.1 103 Hints\r\nSet-Cookie: @\r\n\r\nHTTP/1.1 200 OK\r\nSet-Cookie2: @\r\nVary: Cookie\r\n\
                    Access-Control-Allow-Credentials: true\r\n\r\n";
    let cases = [("request", request, ""), ("response", response, "password: kept"), ("revisit", response, "")];
    for (warc_type, http_header, body) in cases {
        let block = http_header.replace('@', "a=SECRET;\r\n\tb=SECRET") + body;
        let input = build_raw_record(
            warc_type,
            URI,
            &[("WARC-Block-Digest", &compute_sha256(block.as_bytes()))],
            block.as_bytes(),
        );
        let original = build_raw_record("response", "http://absent.example/", &[("WARC-Record-ID", "<a:1>")], b"");
        let input = [b"WARC/1.1\r\nWARC-Refers-To: <a:1>", &input[8..], &original].concat();
        let redacted = &extract_redacted(&input, 1)[0];
        let expected = http_header.replace('@', "REDACTED") + body;
        assert_eq!(str::from_utf8(redacted.as_record().block).unwrap(), expected);
        assert_eq!(get_field(redacted, "WARC-Block-Digest").unwrap(), compute_sha256(expected.as_bytes()));
        assert_eq!(get_field(redacted, "Mojiscope-Redacted").unwrap(), "http-header");
    }
}

#[test]
fn request_bodies_are_removed() {
    for body in [b"kennwort=SECRET".to_vec(), [&generate_random_bytes(1, 6 << 20)[..], b"SECRET"].concat()] {
        let http_header = format!("POST /login HTTP/1.1\r\nContent-Length: {}\r\nHost: a.example\r\n\r\n", body.len());
        let redacted = &extract_redacted(&build_record("request", URI, http_header.as_bytes(), &body), 1)[0];
        assert_eq!(redacted.as_record().block, b"POST /login HTTP/1.1\r\nHost: a.example\r\n\r\n");
    }
}

#[test]
fn crawler_records_are_redacted() {
    let arguments = br#"wget-arguments: "--password=SECRET" "--header" "Cookie: a=SECRET" "ftp://u:SECRET@a.example/""#;
    let large_log = ["200 OK\n".repeat(9), " ".repeat(6 << 20), "\nAuthorization: Basic SECRET\n".into()].concat();
    let input = [
        build_record("warcinfo", "", b"", arguments),
        build_record("resource", "metadata://gnu.org/software/wget/warc/wget_arguments.txt", b"", arguments),
        build_record("resource", "metadata://gnu.org/software/wget/warc/wget.log", b"", large_log.as_bytes()),
        build_record("metadata", URI, b"", br#"{"Headers":{"Set-Cookie":"a=SECRET"}}"#),
    ];
    extract_redacted(&input.concat(), 4);
}

#[test]
fn a_page_with_credentials_in_its_uri_is_found_by_that_uri() {
    let (sandbox, uri) = (Sandbox::new(), "http://user:SECRET@a.example/page?X-Amz-Signature=SECRET");
    let request = format!("GET /page?X-Amz-Signature=SECRET HTTP/1.1\r\nReferer: {uri}\r\n\r\n");
    let input = [
        build_record("request", uri, request.as_bytes(), b""),
        build_record("response", uri, RESPONSE_HEADER, GARBLED_PAGE),
    ];
    extract_redacted(&input.concat(), 2);
    let arguments = ["extract", "-", "--uri", uri, "--format=jsonl", "-o", "out.warc"];
    let run = sandbox.run_with_stdin(&arguments, &input.concat()).assert_exit_code(0);
    for uri in [uri, run.rows("extracted")[1]["uri"].as_str().unwrap()] {
        assert_eq!(sandbox.run(&["cat", "out.warc", "--uri", uri]).assert_exit_code(0).stdout, GARBLED_PAGE);
    }
}

#[test]
fn every_record_format_is_redacted() {
    for payload in [GARBLED_PAGE.to_vec(), generate_random_bytes(1, 6 << 20)] {
        let block = [RESPONSE_HEADER, &payload].concat();
        let block_length = block.len().to_string();
        let continuation_fields = [
            ("WARC-Segment-Origin-ID", "<a:1>"),
            ("WARC-Segment-Number", "2"),
            ("WARC-Segment-Total-Length", &block_length),
        ];
        // The first segment ends inside the cookie.
        let segments = [
            build_raw_record(
                "response",
                URI,
                &[("WARC-Record-ID", "<a:1>"), ("WARC-Segment-Number", "1")],
                &block[..57],
            ),
            build_raw_record("continuation", URI, &continuation_fields, &block[57..]),
        ];
        for input in [
            compress_gzip(&build_record("response", URI, RESPONSE_HEADER, &payload)),
            [format!("{URI} 192.0.2.1 20050102030405 text/html {block_length}\n").as_bytes(), &block, b"\n"].concat(),
            build_raw_record(
                "response",
                URI,
                &[("Uncompressed-Content-Length", &block_length)],
                &compress_gzip(&block),
            ),
            segments.concat(),
            block.clone(),
        ] {
            assert!(extract_redacted(&input, 1)[0].as_record().block.ends_with(&payload));
        }
    }
}

#[test]
fn bytes_are_exact_with_keep_credentials_and_without_a_selection() {
    let (sandbox, input) = (Sandbox::new(), build_record("response", URI, RESPONSE_HEADER, GARBLED_PAGE));
    for arguments in [&["--verdict=damaged", "--keep-credentials"][..], &[]] {
        sandbox
            .run_with_stdin(&[&["extract", "-", "-o", "out.warc", "--force"], arguments].concat(), &input)
            .assert_exit_code(0);
        assert!(sandbox.read("out.warc").ends_with(&input));
    }
}

#[test]
fn a_corrupt_record_still_fails_its_digest_after_redaction() {
    let (sandbox, block) = (Sandbox::new(), [RESPONSE_HEADER, GARBLED_PAGE].concat());
    let input = build_raw_record("response", URI, &[("WARC-Block-Digest", &compute_sha256(b"other"))], &block);
    sandbox.run_with_stdin(&["extract", "-", "--verdict=damaged", "-o", "out.warc"], &input).assert_exit_code(0);
    assert!(memmem::find(&sandbox.read("out.warc"), b"SECRET").is_none());
    assert!(
        sandbox
            .run(&["scan", "out.warc", "--verify-digests"])
            .assert_exit_code(2)
            .stdout_text()
            .contains("WARC-Block-Digest")
    );
}

#[test]
fn a_log_too_large_to_redact_is_omitted() {
    let (sandbox, log) = (Sandbox::new(), "Cookie: SECRET\n".repeat(200_000));
    let input =
        [build_raw_record("metadata", URI, &[], log.as_bytes()), build_raw_record("resource", URI, &[], GARBLED_PAGE)]
            .concat();
    let run = sandbox.run_with_stdin(&["extract", "-", "--uri", URI, "--max-page-size=1M", "-o", "out.warc"], &input);
    assert!(run.assert_exit_code(2).stdout_text().contains("--keep-credentials"));
    assert!(memmem::find(&sandbox.read("out.warc"), b"SECRET").is_none());
}
