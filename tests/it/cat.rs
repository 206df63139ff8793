//! `cat`.

use crate::support::{
    CLEAN_PAGE, Sandbox, build_archive, build_raw_record, build_response_record, build_response_with_headers,
    compress_gzip,
};

const URI: &str = "http://a.example/";
const DIGEST: (&str, &str) = ("WARC-Payload-Digest", "sha1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB");
const HTTP_HEADER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n";

fn create_sandbox(records: &[Vec<u8>]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", records.concat());
    sandbox
}

fn run_cat(sandbox: &Sandbox, args: &[&str]) -> Vec<u8> {
    sandbox.run(&[&["cat", "a.warc"], args].concat()).assert_exit_code(0).stdout
}

fn encode_chunked(bytes: &[u8]) -> Vec<u8> {
    let frame = |chunk: &[u8]| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
    bytes.chunks(5000).chain([&[][..]]).flat_map(frame).collect()
}

fn build_encoded_response(body: &[u8]) -> Vec<u8> {
    let fields =
        [("Content-Type", "text/html; charset=koi8-r"), ("Content-Encoding", "gzip"), ("Transfer-Encoding", "chunked")];
    build_response_with_headers(URI, &fields, &encode_chunked(&compress_gzip(body)))
}

#[test]
fn each_part_of_a_record_can_be_printed() {
    let stored = build_encoded_response(b"<p>\xcd\xc9\xd2");
    let sandbox =
        create_sandbox(&[build_response_record("http://a.example/other", "text/html", CLEAN_PAGE), stored.clone()]);
    assert_eq!(run_cat(&sandbox, &["--uri", URI]), b"<p>\xcd\xc9\xd2");
    assert_eq!(run_cat(&sandbox, &["--uri", URI, "--text"]), "<p>мир".as_bytes());
    assert_eq!(run_cat(&sandbox, &["--uri", URI, "--raw"]), stored);
    let headers = run_cat(&sandbox, &["--uri", URI, "--headers"]);
    assert!(stored.starts_with(&headers) && headers.ends_with(b"Transfer-Encoding: chunked\r\n\r\n"));
}

#[test]
fn text_is_decoded_by_the_selected_consumer() {
    let sandbox = create_sandbox(&[build_response_record(
        URI,
        "text/html; charset=utf-8",
        "<meta charset=windows-1252>é".as_bytes(),
    )]);
    assert!(run_cat(&sandbox, &["--text"]).ends_with(">é".as_bytes()));
    assert!(run_cat(&sandbox, &["--text", "--reader", "padre"]).ends_with(">Ã©".as_bytes()));
    let image = create_sandbox(&[build_response_record(URI, "image/png", b"\x89PNG")]);
    image.run(&["cat", "a.warc", "--text"]).assert_exit_code(2).assert_stderr_contains("omit --text");
}

#[test]
fn every_listed_locator_resolves_to_its_record() {
    let records = ["one", "two", "three"]
        .map(|word| build_response_record(&format!("{URI}{word}"), "text/plain", word.as_bytes()));
    for bytes in [
        records.concat(),
        compress_gzip(&records.concat()),
        records.iter().flat_map(|record| compress_gzip(record)).collect(),
    ] {
        let sandbox = create_sandbox(std::slice::from_ref(&bytes));
        let rows = sandbox.run(&["list", "a.warc", "--format", "jsonl"]).rows("record");
        let locators: Vec<_> = rows.iter().map(|row| row["locator"].as_str().unwrap()).collect();
        assert_eq!(locators.iter().flat_map(|at| run_cat(&sandbox, &["--at", at])).collect::<Vec<_>>(), b"onetwothree");
        assert_eq!(
            sandbox.run_with_stdin(&["cat", "-", "--at", locators[1]], &bytes).assert_exit_code(0).stdout_text(),
            "two"
        );
        assert_eq!(sandbox.run(&["cat", "a.warc", "--at", "7"]).assert_exit_code(2).stdout_text(), "");
    }
}

#[test]
fn multiple_captures_are_reported_and_selectable() {
    let sandbox =
        create_sandbox(&["1", "2", "3"].map(|body| build_response_record(URI, "text/plain", body.as_bytes())));
    assert_eq!(
        sandbox
            .run(&["cat", "a.warc", "--uri", URI])
            .assert_exit_code(0)
            .assert_stderr_contains("has 3 captures")
            .stdout_text(),
        "1"
    );
    for (capture, expected) in [("2", "2"), ("last", "3"), ("all", "123")] {
        let run = sandbox.run(&["cat", "a.warc", "--uri", URI, "--capture", capture]).assert_exit_code(0);
        assert_eq!((run.stdout_text(), &*run.stderr), (expected, ""));
    }
    sandbox
        .run(&["cat", "a.warc", "--uri", URI, "--capture", "4"])
        .assert_exit_code(2)
        .assert_stderr_contains("has 3 captures");
    sandbox.run(&["cat", "a.warc"]).assert_exit_code(2).assert_stderr_contains("select one with --uri");
}

#[test]
fn a_missing_uri_prints_nothing_and_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc.gz", build_archive(&[("https://a.example/?s=1", CLEAN_PAGE)]));
    sandbox.write("page.html", "earlier");
    sandbox
        .run(&["cat", "a.warc.gz", "--uri", URI, "-o", "page.html"])
        .assert_exit_code(2)
        .assert_stderr_contains("nearest: https://a.example/?s=1");
    assert_eq!(sandbox.read("page.html"), b"earlier");
}

#[test]
fn a_revisit_is_resolved_across_files_by_any_reference_field() {
    let fields = [DIGEST, ("WARC-Record-ID", "<urn:x:1>"), ("WARC-Date", "2025-05-05T05:05:05.123Z")];
    let original = |uri| build_raw_record("response", uri, &fields, &[HTTP_HEADER, CLEAN_PAGE].concat());
    let later =
        build_raw_record("response", URI, &[("WARC-Date", "2027-01-01T00:00:00Z")], &[HTTP_HEADER, b"other"].concat());
    let other_uri = "http://b.example/";
    for (at, reference_fields) in [
        (other_uri, &[("WARC-Refers-To", "<urn:x:1>")][..]),
        (other_uri, &[("WARC-Payload-Digest", "SHA1:0000000000000000000000000000000000000001")]),
        (other_uri, &[("WARC-Refers-To-Target-URI", other_uri), ("WARC-Refers-To-Date", "2025-05-05T05:05:05Z")]),
        (URI, &[("WARC-Profile", "http://netpreserve.org/warc/1.0/revisit/server-not-modified")]),
    ] {
        let sandbox = create_sandbox(&[build_raw_record("revisit", URI, reference_fields, HTTP_HEADER)]);
        sandbox.write("b.warc", [original(at), later.clone()].concat());
        assert_eq!(run_cat(&sandbox, &["b.warc", "--uri", URI]), CLEAN_PAGE, "{reference_fields:?}");
        assert_eq!(
            sandbox.run(&["cat", "a.warc"]).assert_exit_code(2).assert_stderr_contains("is a revisit").stdout_text(),
            ""
        );
    }
}

#[test]
fn the_referenced_date_selects_among_originals_with_one_digest() {
    let build_capture = |date, label: &str| {
        let block =
            [format!("HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset={label}\r\n\r\n").as_bytes(), b"\xe9"]
                .concat();
        build_raw_record("response", URI, &[DIGEST, ("WARC-Date", date)], &block)
    };
    let revisit = build_raw_record("revisit", URI, &[DIGEST, ("WARC-Refers-To-Date", "2025-02-02T00:00:00Z")], b"");
    let sandbox = create_sandbox(&[
        build_capture("2025-01-01T00:00:00Z", "koi8-r"),
        build_capture("2025-02-02T00:00:00Z", "latin1"),
        revisit,
    ]);
    assert_eq!(run_cat(&sandbox, &["--uri", URI, "--capture", "last", "--text"]), "é".as_bytes());
}

#[test]
fn a_record_over_the_page_limit_is_streamed() {
    let body = crate::writer::generate_random_bytes(6, 3 << 20);
    for stored in [build_response_record(URI, "video/mp4", &body), build_encoded_response(&body)] {
        let sandbox = create_sandbox(std::slice::from_ref(&stored));
        assert!(run_cat(&sandbox, &["--uri", URI, "--max-page-size", "2M"]) == body);
        assert!(run_cat(&sandbox, &["--at", "0", "--raw", "--max-page-size", "2M"]) == stored);
        assert!(
            sandbox.run_with_stdin(&["cat", "-", "--max-page-size", "2M"], &stored).assert_exit_code(0).stdout == body
        );
    }
}

#[test]
fn a_payload_decoding_error_is_reported() {
    let compressed = compress_gzip(CLEAN_PAGE);
    let sandbox = create_sandbox(&[build_response_with_headers(
        URI,
        &[("Content-Encoding", "gzip")],
        &compressed[..compressed.len() - 12],
    )]);
    let run = sandbox.run(&["cat", "a.warc"]).assert_exit_code(2).assert_stderr_contains("is truncated");
    assert!(!run.stdout.is_empty() && CLEAN_PAGE.starts_with(&run.stdout));

    let bomb = create_sandbox(&[build_encoded_response(&vec![b' '; 3 << 20])]);
    assert_eq!(
        bomb.run(&["cat", "a.warc", "--max-page-size", "2M"])
            .assert_exit_code(2)
            .assert_stderr_contains("--max-page-size")
            .stdout_text(),
        ""
    );
}

#[test]
fn a_wrong_content_encoding_on_a_binary_body_is_ignored() {
    let body: Vec<_> = (0..=255).cycle().step_by(7).take(2000).collect();
    for coding in ["gzip", "br", "deflate"] {
        let sandbox = create_sandbox(&[build_response_with_headers(
            URI,
            &[("Content-Type", "video/mp4"), ("Content-Encoding", coding)],
            &body,
        )]);
        assert_eq!(run_cat(&sandbox, &[]), body, "{coding}");
    }
}

#[test]
fn the_output_of_curl_gives_its_last_body() {
    let sandbox = Sandbox::new();
    sandbox.write("saved", [b"HTTP/1.1 301 Moved\r\nLocation: /b\r\n\r\n", HTTP_HEADER, CLEAN_PAGE].concat());
    assert_eq!(sandbox.run(&["cat", "saved"]).assert_exit_code(0).stdout, CLEAN_PAGE);
}

#[test]
fn segments_are_joined_with_or_without_an_index() {
    let block = [HTTP_HEADER, CLEAN_PAGE].concat();
    let (first, rest) = block.split_at(HTTP_HEADER.len() + 10);
    let total = block.len().to_string();
    let last =
        [("WARC-Segment-Number", "2"), ("WARC-Segment-Origin-ID", "<urn:x:1>"), ("WARC-Segment-Total-Length", &total)];
    let sandbox = Sandbox::new();
    let (one, two) = ("c-20260101000000-00001-h.warc", "c-20260101000000-00002-h.warc");
    sandbox.write(
        one,
        build_raw_record("response", URI, &[("WARC-Segment-Number", "1"), ("WARC-Record-ID", "<urn:x:1>")], first),
    );
    sandbox.run(&["cat", one, "--uri", URI]).assert_exit_code(2).assert_stderr_contains("segment");

    sandbox.write(two, build_raw_record("continuation", URI, &last, rest));
    assert_eq!(sandbox.run(&["cat", one, "--uri", URI]).assert_exit_code(0).stdout, CLEAN_PAGE);
    sandbox.run(&["list", one, two, "--format", "cdxj", "-o", "index.cdxj"]).assert_exit_code(0);
    for inputs in [&[one][..], &[one, two]] {
        let run = sandbox.run(&[&["cat", "--uri", URI], inputs].concat()).assert_exit_code(0);
        assert_eq!((&*run.stdout, &*run.stderr), (CLEAN_PAGE, ""));
    }
}

#[test]
fn a_revisit_with_an_unknown_profile_is_not_resolved() {
    let original =
        build_raw_record("response", URI, &[("WARC-Record-ID", "<urn:x:1>")], &[HTTP_HEADER, CLEAN_PAGE].concat());
    let fields = [("WARC-Refers-To", "<urn:x:1>"), ("WARC-Profile", "http://a.example/profiles/diff")];
    let sandbox = create_sandbox(&[original, build_raw_record("revisit", URI, &fields, HTTP_HEADER)]);
    sandbox.run(&["cat", "a.warc", "--capture", "last"]).assert_exit_code(2).assert_stderr_contains("is a revisit");
}
