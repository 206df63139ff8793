//! `mojiscope repair`: digests and lengths.

use data_encoding::{BASE32, BASE32_NOPAD, BASE64, HEXLOWER, HEXUPPER};
use mojiscope::archive::OwnedRecord;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_raw_record, compress_gzip};
use crate::writer::{generate_random_bytes, get_field, read_records};

const URI: &str = "http://a.example/";
const HTTP_HEADER: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n";

fn compute_sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(bytes)))
}

/// Repairs `input`, and returns the records after the `warcinfo`.
fn repair_records(input: &[u8]) -> Vec<OwnedRecord> {
    let sandbox = Sandbox::new();
    sandbox.run_with_stdin(&["repair", "-", "-o", "out.warc"], input).assert_exit_code(0);
    read_records([sandbox.path("out.warc")]).split_off(1)
}

#[test]
fn a_record_that_fails_a_digest_is_copied_unchanged() {
    let block = [HTTP_HEADER.as_bytes(), GARBLED_PAGE].concat();
    let (valid, invalid, total_length) = (compute_sha256(&block), compute_sha256(b"other"), block.len().to_string());
    let revisit = build_raw_record("revisit", URI, &[("WARC-Refers-To", "<a:1>")], HTTP_HEADER.as_bytes());
    let build_response = |fields: &[(&str, &str)], block| {
        build_raw_record("response", URI, &[fields, &[("WARC-Record-ID", "<a:1>")]].concat(), block)
    };
    let continuation_fields = [
        ("WARC-Segment-Origin-ID", "<a:1>"),
        ("WARC-Segment-Number", "2"),
        ("WARC-Segment-Total-Length", &total_length),
        ("WARC-Block-Digest", &invalid),
    ];
    let compressed = compress_gzip(&block);
    for records in [
        build_response(&[("WARC-Block-Digest", &invalid)], &block),
        build_response(&[("WARC-Payload-Digest", &invalid)], &block),
        build_response(&[("WARC-Block-Digest", &valid), ("WARC-Payload-Digest", &invalid)], &block),
        build_response(&[("WARC-Block-Digest", "whirlpool:00")], &block),
        build_response(&[("WARC-Block-Digest", &invalid)], &compressed),
        [
            build_response(&[("WARC-Segment-Number", "1")], &block[..110]),
            build_raw_record("continuation", URI, &continuation_fields, &block[110..]),
        ]
        .concat(),
    ] {
        let (sandbox, input) = (Sandbox::new(), [&records[..], &revisit].concat());
        sandbox.write("in.warc", &input);
        for argument in ["--dry-run", "--output=out.warc"] {
            let run = sandbox.run(&["repair", "in.warc", "--format=jsonl", argument]).assert_exit_code(2);
            assert!(
                run.rows("problem")[0]["message"].as_str().unwrap().contains("left unchanged"),
                "{}",
                run.stdout_text()
            );
            assert_eq!(run.rows("repair")[0]["verdict"], "damaged");
        }
        assert!(sandbox.read("out.warc").ends_with(&input));
    }
}

#[test]
fn a_revisit_that_fails_its_digest_is_copied_unchanged() {
    let (sandbox, invalid) = (Sandbox::new(), compute_sha256(b"other"));
    let page = build_raw_record(
        "response",
        URI,
        &[("WARC-Record-ID", "<a:1>")],
        &[HTTP_HEADER.as_bytes(), GARBLED_PAGE].concat(),
    );
    let fields = [("WARC-Refers-To", "<a:1>"), ("WARC-Block-Digest", &invalid)];
    let revisit = build_raw_record("revisit", URI, &fields, HTTP_HEADER.as_bytes());
    sandbox.run_with_stdin(&["repair", "-", "-o", "out.warc"], &[&page[..], &revisit].concat()).assert_exit_code(2);
    assert!(sandbox.read("out.warc").ends_with(&revisit));
}

#[test]
fn segmentation_gives_no_new_digests_to_a_corrupt_record() {
    let (sandbox, invalid) = (Sandbox::new(), compute_sha256(b"other"));
    let input =
        build_raw_record("resource", URI, &[("WARC-Block-Digest", &invalid)], &generate_random_bytes(1, 20_000));
    sandbox.run_with_stdin(&["repair", "-", "--max-size=6K", "--segment", "-o", "%s.warc"], &input).assert_exit_code(0);
    assert!(sandbox.read(&sandbox.list_file_names(".")[0]).ends_with(&input));
}

#[test]
fn digests_keep_their_algorithm_and_encoding() {
    let formats: [fn(&[u8]) -> String; 6] = [
        compute_sha256,
        |bytes| format!("SHA-256:{}", BASE32.encode(&Sha256::digest(bytes))),
        |bytes| format!("sha256:{}", BASE32_NOPAD.encode(&Sha256::digest(bytes)).to_lowercase()),
        |bytes| format!("sha384:{}", HEXUPPER.encode(&Sha384::digest(bytes))),
        |bytes| format!("sha512:{}", BASE64.encode(&Sha512::digest(bytes))),
        |bytes| format!("md5:{}", HEXLOWER.encode(&md5::Md5::digest(bytes))),
    ];
    let block = [HTTP_HEADER.as_bytes(), GARBLED_PAGE].concat();
    for (index, format_payload) in formats.into_iter().enumerate() {
        let format_block = formats[(index + 1) % formats.len()];
        let build_record = |warc_type, block| {
            let (block_digest, payload_digest) = (format_block(block), format_payload(GARBLED_PAGE));
            build_raw_record(
                warc_type,
                URI,
                &[("WARC-Block-Digest", &block_digest), ("WARC-Payload-Digest", &payload_digest)],
                block,
            )
        };
        let input = [build_record("response", &block), build_record("revisit", HTTP_HEADER.as_bytes())].concat();
        let records = repair_records(&input);
        assert_eq!(records.len(), 2);
        for record in records {
            assert_eq!(get_field(&record, "WARC-Payload-Digest").unwrap(), format_payload(CLEAN_PAGE));
            assert_eq!(get_field(&record, "WARC-Block-Digest").unwrap(), format_block(record.as_record().block));
        }
    }
}

#[test]
fn a_truncated_page_is_not_declared_complete() {
    let format_length = |length: usize| format!("Content-Length: {length}\r\n");
    for (stored_field, expected_field) in [
        (format_length(5000), format_length(5000)),
        (String::new(), String::new()),
        (format_length(10), String::new()),
        (format_length(GARBLED_PAGE.len()), format_length(CLEAN_PAGE.len())),
    ] {
        let build_block = |field: &str, body| {
            [format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{field}\r\n").as_bytes(), body].concat()
        };
        let input = build_raw_record(
            "response",
            URI,
            &[("WARC-Truncated", "length")],
            &build_block(&stored_field, GARBLED_PAGE),
        );
        assert!(
            repair_records(&input)[0].as_record().block == build_block(&expected_field, CLEAN_PAGE),
            "{stored_field}"
        );
    }
}

#[test]
fn a_short_body_keeps_its_content_length_without_warc_truncated() {
    let sandbox = Sandbox::new();
    let http_header = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 5000\r\n\r\n";
    let input = build_raw_record("response", URI, &[], &[http_header, GARBLED_PAGE].concat());
    sandbox.run_with_stdin(&["repair", "-", "-o", "out.warc"], &input);
    assert!(read_records([sandbox.path("out.warc")])[1].as_record().block == [http_header, CLEAN_PAGE].concat());
}

#[test]
fn an_archive_without_records_is_a_problem() {
    let sandbox = Sandbox::new();
    for content in [Vec::new(), compress_gzip(b""), zstd::encode_all(&b""[..], 0).unwrap()] {
        sandbox.write("in.warc.gz", content);
        for [command, argument] in [["repair", "-oout.warc"], ["repair", "--dry-run"], ["extract", "-oout.warc"]] {
            let run = sandbox.run(&[command, "in.warc.gz", "--format=jsonl", argument]).assert_exit_code(2);
            assert_eq!(run.rows("problem").len(), 1);
        }
        assert_eq!(sandbox.list_file_names("."), ["in.warc.gz"]);
    }
}
