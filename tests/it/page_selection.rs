//! Which records are pages, and which bodies are incomplete.

use serde_json::json;

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_raw_record, build_response_record, compress_gzip,
};

const URI: &str = "http://a.example/";
const TEXT: &str = "Un café crème, s’il vous plaît, et une crêpe.";

fn build_response(header: &str, warc_fields: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let header = format!("HTTP/1.1 {header}\r\nContent-Type: text/html\r\n\r\n");
    build_raw_record("response", URI, warc_fields, &[header.as_bytes(), body].concat())
}

fn scan_archive(archive: &[u8]) -> CommandOutput {
    Sandbox::new().run_with_stdin(&["scan", "-", "--format", "jsonl"], archive)
}

fn diff_archives(before: &[u8], after: &[u8]) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write("before.warc", before);
    sandbox.write("after.warc", after);
    sandbox.run(&["diff", "before.warc", "after.warc", "--format", "jsonl"])
}

fn build_non_pages() -> Vec<u8> {
    let uris = [
        "metadata://gnu.org/software/wget/warc/wget.log",
        "urn:X-wpull:log",
        "urn:pageinfo:http://a.example/",
        "urn:textFinal:http://a.example/",
        "dns:a.example",
    ];
    let logs = uris.map(|uri| build_raw_record("resource", uri, &[("Content-Type", "text/plain")], b"log line\n"));
    let headers = ["200 OK\r\nContent-Length: 900", "200 OK", "304 X\r\nContent-Length: 0", "204 X", "101 X"];
    [logs.concat(), headers.map(|header| build_response(header, &[], b"")).concat()].concat()
}

#[test]
fn crawler_metadata_and_bodyless_responses_are_not_pages() {
    let summary = scan_archive(&build_non_pages()).assert_exit_code(2).summary();
    assert_eq!(summary["skipped"], json!({"crawler-metadata": 5, "no-body": 5}));

    let page = build_response_record(URI, "text/html", CLEAN_PAGE);
    let crawl = [build_non_pages(), page.clone()].concat();
    for (before, after) in [(&crawl, &page), (&page, &crawl)] {
        assert!(diff_archives(before, after).assert_exit_code(0).rows("change").is_empty());
    }
}

#[cfg(unix)]
#[test]
fn trace_passes_only_pages_to_filters() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", [build_non_pages(), build_response_record(URI, "text/html", CLEAN_PAGE)].concat());
    sandbox.run(&["trace", "a.warc", "--filter", "a=grep Menu"]).assert_exit_code(0);
}

#[test]
fn a_page_emptied_under_its_old_content_length_is_harmful() {
    let header = format!("200 OK\r\nContent-Length: {}", CLEAN_PAGE.len());
    let run = diff_archives(&build_response(&header, &[], CLEAN_PAGE), &build_response(&header, &[], b""))
        .assert_exit_code(1);
    assert_eq!(run.rows("change")[0]["findings"][0]["rule"], "page-emptied");
}

#[test]
fn every_text_media_type_is_checked() {
    for media_type in ["text/csv", "text/markdown", "text/vtt", "text/calendar", "text/x-rst", "image/svg+xml"] {
        scan_archive(&build_response_record(URI, &format!("{media_type}; charset=utf-8"), GARBLED_PAGE))
            .assert_exit_code(1);
    }
}

#[test]
fn the_default_charset_of_a_media_type_applies() {
    for (content_type, expected_code) in [
        ("text/csv", 0),
        ("text/calendar", 0),
        ("image/svg+xml", 0),
        ("text/vtt; charset=iso-8859-1", 0),
        ("text/csv; charset=iso-8859-1", 1),
        ("text/markdown", 1),
    ] {
        assert_eq!(
            scan_archive(&build_response_record(URI, content_type, TEXT.as_bytes())).code,
            expected_code,
            "{content_type}"
        );
    }
}

#[test]
fn ftp_text_is_a_page() {
    let body = "Un cafÃ© crÃ¨me, sâ€™il vous plaÃ®t.";
    let entry = format!("ftp://a.example/README 192.0.2.1 20080430204825 text/plain {}\n{body}\n", body.len());
    let arc = format!("filedesc://a.arc 0.0.0.0 20080430204825 text/plain 4\n1 0\n\n{entry}");
    assert_eq!(scan_archive(arc.as_bytes()).assert_exit_code(1).summary()["pages"], 1);
    let generic_type = [("Content-Type", "application/octet-stream")];
    scan_archive(&build_raw_record("resource", "ftp://a.example/a.txt", &generic_type, body.as_bytes()))
        .assert_exit_code(1);
}

#[test]
fn a_body_far_shorter_than_its_content_length_is_checked_and_is_a_problem() {
    let run = scan_archive(&build_response("200 OK\r\nContent-Length: 5000", &[], GARBLED_PAGE)).assert_exit_code(2);
    assert_eq!(run.rows("page")[0]["verdict"], "damaged");
    assert!(run.rows("problem")[0]["message"].as_str().unwrap().contains("of the 5000 bytes"));
}

#[test]
fn an_explained_length_difference_is_no_problem() {
    let body = [CLEAN_PAGE, &b"<p>Text".repeat(130)].concat();
    let complete_document = [&body[..], b"</html>"].concat();
    for (fields, body, expected_code) in [
        ("Content-Length: 1080", &body, 0),
        ("Content-Length: 1500", &body, 2),
        ("Content-Length: 1500", &complete_document, 0),
        ("Content-Length: 300\r\nContent-Encoding: gzip", &body, 0),
        ("Content-Length: 1500\r\nContent-Encoding: gzip", &body, 0),
        ("Content-Length: 9000\r\nContent-Encoding: gzip", &body, 2),
        ("Content-Length: 9000\r\nContent-Encoding: gzip", &compress_gzip(&body), 0),
        ("Content-Length: 9000\r\nTransfer-Encoding: chunked", &body, 0),
    ] {
        let run = scan_archive(&build_response(&format!("200 OK\r\n{fields}"), &[], body));
        assert_eq!(run.code, expected_code, "{fields}");
    }
    scan_archive(&build_response("200 OK\r\nContent-Length: 9000", &[("WARC-Truncated", "length")], &body))
        .assert_exit_code(0);
}

#[test]
fn a_partial_page_is_a_problem_unless_the_crawler_declares_truncation() {
    let header = format!("206 Partial\r\nContent-Range: bytes 0-{}/9000", CLEAN_PAGE.len() - 1);
    let page = build_response_record("http://a.example/other", "text/html", CLEAN_PAGE);
    let run = scan_archive(&[page, build_response(&header, &[], CLEAN_PAGE)].concat()).assert_exit_code(2);
    assert_eq!(run.summary()["skipped"], json!({"partial": 1}));
    scan_archive(&build_response(&header, &[("WARC-Truncated", "length")], CLEAN_PAGE)).assert_exit_code(0);
    scan_archive(&build_response("206 Partial\r\nContent-Range: bytes 0-8999/9000", &[], CLEAN_PAGE))
        .assert_exit_code(2);
}
