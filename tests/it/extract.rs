//! `mojiscope extract`.

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_raw_record, build_response_record,
    build_response_with_headers, compress_gzip, get_corpus_path,
};
use crate::writer::{generate_random_bytes, get_field, read_records};

fn run_extract(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["extract", "--format=jsonl"], args].concat())
}

/// Returns the type and the reason of each copied record.
fn list_copied_records(run: &CommandOutput) -> Vec<String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    run.rows("extracted").iter().map(|row| format!("{} {}", text(&row["warc_type"]), text(&row["reason"]))).collect()
}

#[test]
fn everything_is_copied_byte_for_byte_between_any_two_compressions() {
    let sandbox = Sandbox::new();
    let video = build_response_record("http://a.example/film", "video/mp4", &generate_random_bytes(1, 5 << 20));
    let irregular = b"WARC/1.0\nwarc-type: metadata\nFolded: a\n b\nContent-Length: 2\n\nhi\r\n\r\n".to_vec();
    let records = [
        build_raw_record("warcinfo", "", &[], b"a: b\r\n"),
        video,
        irregular,
        build_response_record("http://a.example/", "text/html", CLEAN_PAGE),
    ];
    sandbox.write("0.warc.gz", records.iter().flat_map(|record| compress_gzip(record)).collect::<Vec<_>>());
    let names = ["0.warc.gz", "1.warc.gz", "2.warc.zst", "3.warc", "4.warc.gz"];
    for pair in names.windows(2) {
        run_extract(&sandbox, &[pair[0], "-o", pair[1]]).assert_exit_code(0);
    }
    sandbox.run_with_stdin(&["extract", "-", "-o", "5.warc"], &sandbox.read("4.warc.gz")).assert_exit_code(0);
    assert!(sandbox.read("1.warc.gz") == sandbox.read("0.warc.gz"));
    assert!(sandbox.read("3.warc") == records.concat() && sandbox.read("5.warc") == records.concat());
}

#[test]
fn a_page_is_extracted_with_its_request_in_either_reference_direction() {
    let sandbox = Sandbox::new();
    let run = run_extract(&sandbox, &[&get_corpus_path("wget.warc.gz"), "--verdict=damaged", "-o", "a.warc"])
        .assert_exit_code(0);
    assert_eq!(list_copied_records(&run), ["request request", "response selected"]);
    let run = run_extract(&sandbox, &[&get_corpus_path("site.warc.gz"), "--verdict=RISKY", "-o", "b.warc"])
        .assert_exit_code(0);
    assert_eq!(list_copied_records(&run), ["response selected", "request request"]);
    assert_eq!(
        get_field(&read_records([sandbox.path("b.warc")])[2], "WARC-Target-URI").unwrap(),
        "https://szkola.example/stolowka"
    );
}

#[test]
fn a_revisit_is_extracted_with_its_original_and_both_requests() {
    let run = run_extract(&Sandbox::new(), &[&get_corpus_path("site.warc.gz"), "--warc-type=revisit", "-o", "a.warc"])
        .assert_exit_code(0);
    assert_eq!(
        list_copied_records(&run),
        ["response original", "request request", "revisit selected", "request request"]
    );
}

#[test]
fn an_original_is_found_by_digest_in_a_later_input_or_reported_missing() {
    let sandbox = Sandbox::new();
    let hex = [("WARC-Payload-Digest", "sha1:da39a3ee5e6b4b0d3255bfef95601890afd80709")];
    let base32 = [("WARC-Payload-Digest", "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ")];
    sandbox.write("new.warc", build_raw_record("revisit", "http://a.example/new", &hex, b""));
    sandbox
        .write("old.warc", build_raw_record("response", "http://a.example/old", &base32, b"HTTP/1.1 200 OK\r\n\r\n"));
    let run = run_extract(&sandbox, &["new.warc", "old.warc", "--include=new", "-o", "a.warc"]).assert_exit_code(0);
    assert_eq!(list_copied_records(&run), ["revisit selected", "response original"]);
    let run = run_extract(&sandbox, &["new.warc", "-o", "b.warc"]).assert_exit_code(2);
    assert!(run.rows("problem")[0]["message"].as_str().unwrap().contains("without its payload"));
    assert_eq!(list_copied_records(&run), ["revisit selected"]);
}

#[test]
fn examples_are_counted_for_each_cause() {
    let sandbox = Sandbox::new();
    let latin1 = [("Content-Type", "text/html; charset=latin1")];
    let pages = (0..5).flat_map(|n| {
        let double_encoded = build_response_record(&format!("http://a.example/{n}"), "text/html", GARBLED_PAGE);
        [double_encoded, build_response_with_headers(&format!("http://b.example/{n}"), &latin1, CLEAN_PAGE)].concat()
    });
    sandbox.write("in.warc", pages.collect::<Vec<_>>());
    let uris = |run: CommandOutput| {
        run.assert_exit_code(0).rows("extracted").iter().map(|row| row["uri"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        uris(run_extract(&sandbox, &["in.warc", "--examples=2", "-o", "a.warc"])),
        ["http://a.example/0", "http://b.example/0", "http://a.example/1", "http://b.example/1"]
    );
    let by_rule = run_extract(&sandbox, &["in.warc", "--rule=utf8-in-legacy-page", "--examples=1", "-o", "b.warc"]);
    assert_eq!(uris(by_rule), ["http://b.example/0"]);
    run_extract(&sandbox, &["in.warc", "--rule=utf8-in-legacy", "-o", "c.warc"])
        .assert_exit_code(2)
        .assert_stderr_contains("utf8-in-legacy-page");
}

#[test]
fn segments_are_written_on_request_and_extracted_together() {
    let sandbox = Sandbox::new();
    let page = [GARBLED_PAGE, &b"<p>More words.</p>".repeat(500)].concat();
    sandbox.write(
        "in.warc",
        [
            build_response_record("http://a.example/", "text/html", &page),
            build_response_record("http://b.example/", "text/html", CLEAN_PAGE),
        ]
        .concat(),
    );
    std::fs::create_dir(sandbox.path("parts")).unwrap();
    let run =
        run_extract(&sandbox, &["in.warc", "--max-size=6K", "--segment", "-o", "parts/%s.warc"]).assert_exit_code(0);
    assert_eq!(run.summary()["written"].as_array().unwrap().len(), 3);
    let run = run_extract(&sandbox, &["parts", "--verdict=damaged", "-o", "a.warc"]).assert_exit_code(0);
    assert_eq!(list_copied_records(&run), ["response selected", "continuation segment", "continuation segment"]);
    assert!(sandbox.run(&["cat", "a.warc", "--uri", "http://a.example/"]).assert_exit_code(0).stdout == page);
}

#[test]
fn an_arc_entry_becomes_a_warc_record() {
    let sandbox = Sandbox::new();
    let block = [b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n", CLEAN_PAGE].concat();
    let line = format!("http://a.example/ 192.0.2.1 20050102030405 text/html {}\n", block.len());
    sandbox.write("in.arc", [line.as_bytes(), &block, b"\n"].concat());
    run_extract(&sandbox, &["in.arc", "-o", "a.warc"]).assert_exit_code(0);
    let [_, written] = &read_records([sandbox.path("a.warc")])[..] else { panic!("a warcinfo and one record") };
    assert_eq!(written.as_record().block, block);
    assert_eq!(get_field(written, "WARC-Date").unwrap(), "2005-01-02T03:04:05Z");
    assert!(get_field(written, "WARC-Record-ID").is_some());
}

#[test]
fn nothing_is_written_for_an_empty_selection_or_a_bad_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", build_response_record("http://a.example/", "text/html", CLEAN_PAGE));
    run_extract(&sandbox, &["in.warc", "--verdict=damaged", "-o", "a.warc"]).assert_exit_code(2);
    run_extract(&sandbox, &["in.warc", "--uri=http://b.example/", "-o", "a.warc"]).assert_exit_code(2);
    run_extract(&sandbox, &["in.warc"]).assert_exit_code(2).assert_stderr_contains("-o");
    run_extract(&sandbox, &["in.warc", "-o", "-"]).assert_exit_code(2).assert_stderr_contains("stdout");
    run_extract(&sandbox, &["in.warc", "-o", "a.wacz"]).assert_exit_code(2).assert_stderr_contains("only WARC");
    run_extract(&sandbox, &["in.warc", "-o", "a.warc", "--max-size=1M"])
        .assert_exit_code(2)
        .assert_stderr_contains("%s");
    run_extract(&sandbox, &[".", "-o", "in.warc", "--force"])
        .assert_exit_code(2)
        .assert_stderr_contains("also an input");
    assert_eq!(sandbox.list_file_names("."), ["in.warc"]);
}

#[test]
fn the_header_of_an_arc_file_becomes_a_valid_warcinfo() {
    let sandbox = Sandbox::new();
    sandbox.write("in.arc", "filedesc://in.arc 0.0.0.0 20050102030405 text/plain 4\n1 0\n\n");
    run_extract(&sandbox, &["in.arc", "-o", "a.warc"]).assert_exit_code(0);
    let [warcinfo] = &read_records([sandbox.path("a.warc")])[..] else { panic!("one record") };
    assert_eq!((warcinfo.as_record().block, get_field(warcinfo, "WARC-Target-URI")), (&b"1 0\n"[..], None));
}
