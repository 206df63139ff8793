//! `mojiscope repair`: records, headers and files.

use std::io::Write;

use mojiscope::archive::{OwnedRecord, RecordType};
use sha1::{Digest, Sha1};

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_raw_record, build_response_record,
    build_response_with_headers, compress_gzip, get_corpus_path,
};
use crate::writer::{generate_random_bytes, get_field, read_records};

const URI: &str = "http://a.example/";

fn run_repair(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["repair", "--format=jsonl"], args].concat())
}

/// Repairs `input`, asserts that no damage remains, and returns the records other than `warcinfo`.
fn repair_records(input: &[u8]) -> Vec<OwnedRecord> {
    let sandbox = Sandbox::new();
    sandbox.run_with_stdin(&["repair", "-", "-o", "out.warc.gz"], input).assert_exit_code(0);
    sandbox.run(&["scan", "out.warc.gz"]).assert_exit_code(0);
    let records = read_records([sandbox.path("out.warc.gz")]).into_iter();
    records.filter(|record| record.as_record().header.record_type() != RecordType::Warcinfo).collect()
}

fn get_block_text(record: &OwnedRecord) -> String {
    String::from_utf8(record.as_record().block.to_vec()).unwrap()
}

fn build_clean_block(fields: &str) -> String {
    format!(
        "HTTP/1.1 200 OK\r\n{fields}Content-Length: {}\r\n\r\n{}",
        CLEAN_PAGE.len(),
        str::from_utf8(CLEAN_PAGE).unwrap()
    )
}

#[test]
fn only_damaged_pages_and_their_revisits_change_and_a_second_run_changes_nothing() {
    let sandbox = Sandbox::new();
    let run = run_repair(&sandbox, &[&get_corpus_path("site.warc.gz"), "-o", "once.warc.gz"]).assert_exit_code(1);
    let rows = run.rows("repair");
    let unrepaired_uris: Vec<_> =
        rows.iter().filter(|row| row["verdict"] == "damaged").map(|row| &row["uri"]).collect();
    assert_eq!(unrepaired_uris, ["https://zeitung.example/archiv/markt"]);

    let (before, after) =
        (read_records([get_corpus_path("site.warc.gz")]), read_records([sandbox.path("once.warc.gz")]));
    assert_eq!(before.len(), after.len());
    let changed: Vec<_> =
        before.iter().zip(&after).filter(|(old, new)| old.as_record().member != new.as_record().member).collect();
    assert_eq!(changed.len(), 7, "six pages and a revisit");
    for (old, new) in changed {
        assert!(get_field(new, "Mojiscope-Repair").is_some());
        assert_eq!(get_field(new, "Mojiscope-Original-Payload-Digest"), get_field(old, "WARC-Payload-Digest"));
        assert_eq!(get_field(new, "WARC-Record-ID"), get_field(old, "WARC-Record-ID"));
    }

    run_repair(&sandbox, &["once.warc.gz", "-o", "twice.warc.gz"]).assert_exit_code(1);
    assert!(sandbox.read("twice.warc.gz") == sandbox.read("once.warc.gz"));
    run_repair(&sandbox, &[&get_corpus_path("site.warc.gz"), "--threads=1", "-o", "alone.warc.gz"]).assert_exit_code(1);
    assert!(sandbox.read("alone.warc.gz") == sandbox.read("once.warc.gz"));
}

#[test]
fn risky_pages_change_only_on_request() {
    let (sandbox, site) = (Sandbox::new(), get_corpus_path("site.warc.gz"));
    run_repair(&sandbox, &[&site, "--include=szkola", "-o", "a.warc.gz"]).assert_exit_code(0);
    assert!(sandbox.read("a.warc.gz") == std::fs::read(&site).unwrap());
    run_repair(&sandbox, &[&site, "--include=szkola", "--risky", "-o", "b.warc.gz"]).assert_exit_code(0);
    sandbox.run(&["scan", "b.warc.gz", "--include=szkola", "--fail-on=warning"]).assert_exit_code(0);
}

#[test]
fn a_dry_run_gives_the_same_rows_and_no_file() {
    let (sandbox, site) = (Sandbox::new(), get_corpus_path("site.warc.gz"));
    let dry = run_repair(&sandbox, &[&site, "--dry-run", "-o", "a.warc"]).assert_exit_code(1);
    assert!(sandbox.list_file_names(".").is_empty());
    assert_eq!(dry.rows("repair"), run_repair(&sandbox, &[&site, "-o", "a.warc"]).rows("repair"));
}

#[test]
fn a_repaired_body_has_no_content_or_transfer_coding() {
    let compressed = compress_gzip(GARBLED_PAGE);
    let chunked = [format!("{:x}\r\n", compressed.len()).as_bytes(), &compressed, b"\r\n0\r\n\r\n"].concat();
    let fields = [
        ("Content-Type", "text/html"),
        ("Content-Encoding", "gzip"),
        ("Transfer-Encoding", "chunked"),
        ("Server", "x"),
    ];
    let records = repair_records(&build_response_with_headers(URI, &fields, &chunked));
    assert_eq!(get_block_text(&records[0]), build_clean_block("Content-Type: text/html\r\nServer: x\r\n"));
}

#[test]
fn a_wrong_label_is_corrected_wherever_it_is_stored() {
    let duplicate_headers = [("Content-Type", "text/html; charset=latin1"), ("Content-Type", "text/html; level=1")];
    let resource = build_raw_record("resource", URI, &[("Content-Type", "text/html; charset=latin1")], CLEAN_PAGE);
    let records =
        repair_records(&[build_response_with_headers(URI, &duplicate_headers, CLEAN_PAGE), resource].concat());
    assert!(
        get_block_text(&records[0])
            .starts_with("HTTP/1.1 200 OK\r\nContent-Type: text/html; level=1;charset=UTF-8\r\n"),
        "{}",
        get_block_text(&records[0])
    );
    assert_eq!(get_field(&records[1], "Content-Type").unwrap(), "text/html; charset=UTF-8");
}

#[test]
fn a_revisit_is_updated_even_if_it_precedes_its_original() {
    let http_header =
        format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n", GARBLED_PAGE.len());
    let value = format!("sha1:{}", data_encoding::BASE32.encode(&Sha1::digest(GARBLED_PAGE)));
    let digest = ("WARC-Payload-Digest", &*value);
    let revisit = build_raw_record("revisit", URI, &[digest], http_header.as_bytes());
    let other = build_raw_record("revisit", "http://b.example/", &[("WARC-Refers-To", "<urn:elsewhere>")], b"");
    let original = build_raw_record("response", URI, &[digest], &[http_header.as_bytes(), GARBLED_PAGE].concat());
    let records = repair_records(&[revisit, other.clone(), original].concat());
    assert_eq!(get_field(&records[0], "WARC-Payload-Digest"), get_field(&records[2], "WARC-Payload-Digest"));
    assert!(get_block_text(&records[2]).starts_with(&get_block_text(&records[0])));
    assert!(other.starts_with(records[1].as_record().raw));
}

#[test]
fn a_revisit_of_a_clean_page_with_the_same_digest_is_unchanged() {
    let value = format!("sha1:{}", data_encoding::HEXLOWER.encode(&Sha1::digest(CLEAN_PAGE)));
    let digest = ("WARC-Payload-Digest", &*value);
    let page = |id: &str, label: &str| {
        let http_header = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html; charset={label}\r\n\r\n");
        build_raw_record(
            "response",
            URI,
            &[digest, ("WARC-Record-ID", id)],
            &[http_header.as_bytes(), CLEAN_PAGE].concat(),
        )
    };
    let revisit = |id: &str| build_raw_record("revisit", URI, &[digest, ("WARC-Refers-To", id)], b"");
    let records =
        repair_records(&[page("<a:1>", "latin1"), page("<a:2>", "utf-8"), revisit("<a:1>"), revisit("<a:2>")].concat());
    let changed: Vec<_> = records.iter().map(|record| get_field(record, "Mojiscope-Repair").is_some()).collect();
    assert_eq!(changed, [true, false, true, false]);
}

#[test]
fn a_repaired_segmented_page_becomes_one_record_and_others_stay_segmented() {
    let segments = |uri: &str, body: &[u8]| {
        let full_block = [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", body].concat();
        let (id, total) = (format!("<{uri}>"), full_block.len().to_string());
        let last =
            [("WARC-Segment-Origin-ID", &*id), ("WARC-Segment-Number", "2"), ("WARC-Segment-Total-Length", &total)];
        let first = [("WARC-Record-ID", &*id), ("WARC-Segment-Number", "1")];
        [
            build_raw_record("response", uri, &first, &full_block[..110]),
            build_raw_record("continuation", uri, &last, &full_block[110..]),
        ]
        .concat()
    };
    let records = repair_records(&[segments(URI, GARBLED_PAGE), segments("http://b.example/", CLEAN_PAGE)].concat());
    let numbers: Vec<_> = records.iter().map(|record| record.as_record().header.segment_number()).collect();
    assert_eq!(numbers, [None, Some(1), Some(2)]);
    assert_eq!(get_block_text(&records[0]), build_clean_block("Content-Type: text/html\r\n"));
}

#[test]
fn every_container_gives_the_same_repair() {
    let warc = build_response_record(URI, "text/html", GARBLED_PAGE);
    let http = [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", GARBLED_PAGE].concat();
    let arc = [format!("{URI} 192.0.2.1 20050102030405 text/html {}\n", http.len()).as_bytes(), &http, b"\n"].concat();
    let funnelback = build_raw_record(
        "response",
        URI,
        &[("Uncompressed-Content-Length", &http.len().to_string())],
        &compress_gzip(&http),
    );
    let mut wacz = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    wacz.start_file("archive/data.warc.gz", zip::write::SimpleFileOptions::default()).unwrap();
    wacz.write_all(&compress_gzip(&warc)).unwrap();
    let wacz = wacz.finish().unwrap().into_inner();
    for input in [zstd::encode_all(&warc[..], 0).unwrap(), compress_gzip(&arc), arc, funnelback, wacz, http] {
        let records = repair_records(&input);
        assert_eq!(get_block_text(&records[0]), build_clean_block("Content-Type: text/html\r\n"));
    }
}

#[test]
fn a_record_too_large_to_buffer_is_copied() {
    let sandbox = Sandbox::new();
    let large = build_response_record("http://a.example/large", "text/html", &b"<p>word".repeat(300_000));
    let video = build_response_record("http://a.example/film", "video/mp4", &generate_random_bytes(1, 3 << 20));
    sandbox.write("in.warc", [&large[..], &video, &build_response_record(URI, "text/html", GARBLED_PAGE)].concat());
    let run = run_repair(&sandbox, &["in.warc", "--max-page-size=1M", "-o", "out.warc"]).assert_exit_code(2);
    assert_eq!((run.rows("problem").len(), run.rows("repair").len()), (1, 1));
    assert!(memchr::memmem::find(&sandbox.read("out.warc"), &[large, video].concat()).is_some());
}

#[test]
fn archive_corruption_is_reported_and_the_remaining_records_are_written() {
    let sandbox = Sandbox::new();
    let video =
        compress_gzip(&build_response_record("http://a.example/film", "video/mp4", &generate_random_bytes(1, 6 << 20)));
    let mut corrupt = video.clone();
    corrupt[5 << 20] ^= 1;
    sandbox.write("in.warc.gz", [&corrupt[..], &build_archive(&[(URI, GARBLED_PAGE)]), &video[..5 << 20]].concat());
    let run = run_repair(&sandbox, &["in.warc.gz", "-o", "out.warc.gz"]).assert_exit_code(2);
    assert_eq!(run.rows("repair")[0]["verdict"], "clean");
    assert_eq!(read_records([sandbox.path("out.warc.gz")]).len(), 2);
}

#[test]
fn an_output_replaces_a_file_only_with_force_and_only_when_there_is_something_to_write() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc.gz", build_archive(&[(URI, GARBLED_PAGE)]));
    sandbox.write("out.warc", "earlier");
    run_repair(&sandbox, &["in.warc.gz", "-o", "out.warc"]).assert_exit_code(2).assert_stderr_contains("--force");
    run_repair(&sandbox, &["absent.warc.gz", "-o", "out.warc", "--force"]).assert_exit_code(2);
    assert_eq!(sandbox.read("out.warc"), b"earlier");
    run_repair(&sandbox, &["in.warc.gz", "-o", "out.warc", "--force"]).assert_exit_code(0);
    assert!(sandbox.read("out.warc").starts_with(b"WARC/1.1"));

    let mut from_stdin = sandbox.command(&["repair", "-", "-o", "out.warc", "--force"]);
    from_stdin.stdin(std::fs::File::open(sandbox.path("out.warc")).unwrap());
    CommandOutput::from(from_stdin.output().unwrap()).assert_exit_code(2).assert_stderr_contains("also an input");
}

#[cfg(unix)]
#[test]
fn a_write_failure_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", build_response_record(URI, "image/png", &generate_random_bytes(1, 900_000)));
    let mut command = std::process::Command::new("sh");
    let line = r#"ulimit -f 100; exec "$0" repair in.warc -o out.warc"#;
    command.args(["-c", line, env!("CARGO_BIN_EXE_mojiscope")]).current_dir(sandbox.path("."));
    CommandOutput::from(command.output().unwrap()).assert_exit_code(2).assert_stderr_contains("cannot write out.warc");
    assert_eq!(sandbox.list_file_names("."), ["in.warc"]);
}

#[test]
fn all_repairs_are_listed_in_one_field() {
    let page = [GARBLED_PAGE, b"<p>Fish &amp;amp; chips,&amp;nbsp;salt &amp;amp; vinegar"].concat();
    let records = repair_records(&build_response_record(URI, "text/html; charset=utf-8", &page));
    let repair_note = get_field(&records[0], "Mojiscope-Repair").unwrap();
    assert!(
        repair_note.contains("saved-mojibake; count=") && repair_note.contains("escaped-twice; count="),
        "{repair_note}"
    );
}
