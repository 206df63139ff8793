//! A revisit is checked with its own HTTP header and the payload of its original.

use serde_json::json;

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_raw_record, build_response_record, compress_gzip,
};

const URI: &str = "http://a.example/";
const OTHER_URI: &str = "http://a.example/copy";
const UTF8: &str = "200 OK\r\nContent-Type: text/html; charset=utf-8";
const LATIN1: &str = "200 OK\r\nContent-Type: text/html; charset=ISO-8859-1";
const DIGEST: (&str, &str) = ("WARC-Payload-Digest", "sha1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA");

fn build_original(header: &str, body: &[u8]) -> Vec<u8> {
    build_raw_record("response", URI, &[DIGEST], &[format!("HTTP/1.1 {header}\r\n\r\n").as_bytes(), body].concat())
}

fn build_revisit(uri: &str, header: &str) -> Vec<u8> {
    build_raw_record("revisit", uri, &[DIGEST], format!("HTTP/1.1 {header}\r\n\r\n").as_bytes())
}

/// Runs `command` on one WARC file for each of `archives`.
fn run_on_archives(command: &[&str], archives: &[&[u8]]) -> CommandOutput {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..archives.len()).map(|index| format!("{index}.warc")).collect();
    names.iter().zip(archives).for_each(|(name, archive)| drop(sandbox.write(name, archive)));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    sandbox.run(&[command, &["--format", "jsonl"], &names].concat())
}

#[test]
fn scan_reports_a_wrong_label_at_the_revisit_in_either_input_order() {
    let (original, revisit) = (build_original(UTF8, CLEAN_PAGE), build_revisit(OTHER_URI, LATIN1));
    for (archives, expected_file) in [([&original[..], &revisit], "1.warc"), ([&revisit, &original], "0.warc")] {
        let run = run_on_archives(&["scan"], &archives).assert_exit_code(1);
        let [row] = &run.rows("page")[..] else { panic!("{}", run.stdout_text()) };
        assert_eq!((&row["uri"], &row["file"]), (&json!(OTHER_URI), &json!(expected_file)));
        assert_eq!(row["findings"][0]["rule"], "utf8-in-legacy-page");
        assert_eq!((&run.summary()["records"], &run.summary()["pages"]), (&json!(2), &json!(2)));
    }
}

#[test]
fn the_content_coding_of_the_original_applies() {
    let original = build_original(&format!("{UTF8}\r\nContent-Encoding: gzip"), &compress_gzip(CLEAN_PAGE));
    run_on_archives(&["scan"], &[&compress_gzip(&[original, build_revisit(URI, LATIN1)].concat())]).assert_exit_code(1);
}

#[test]
fn revisits_that_are_not_checked_are_counted_by_reason() {
    let archive = [
        build_original(UTF8, CLEAN_PAGE),
        build_revisit(URI, "200 OK\r\nContent-Type: text/html;charset=UTF-8"),
        build_revisit(URI, "304 Not Modified\r\nContent-Type: text/html; charset=ISO-8859-1"),
        build_raw_record("revisit", URI, &[DIGEST], b""),
        build_raw_record("revisit", URI, &[("WARC-Refers-To", "<urn:absent>")], b""),
        build_revisit(URI, "200 OK\r\nContent-Type: image/png"),
    ]
    .concat();
    let scan = run_on_archives(&["scan"], &[&archive]).assert_exit_code(0).summary();
    assert_eq!(scan["skipped"], json!({"revisit": 3, "revisit-without-original": 1, "not-text": 1}));
    let diff = run_on_archives(&["diff"], &[&archive, &archive]).assert_exit_code(0).summary();
    assert_eq!(diff["skipped"], json!({"revisit": 6, "revisit-without-original": 2, "not-text": 2}));
}

#[test]
fn show_finds_an_unselected_original_with_and_without_an_index() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", [build_original(UTF8, GARBLED_PAGE), build_revisit(OTHER_URI, UTF8)].concat());
    let show =
        || sandbox.run(&["show", "a.warc", "--uri", OTHER_URI, "--format", "jsonl"]).assert_exit_code(1).rows("page");
    let expected_rows = show();
    assert_eq!(expected_rows[0]["uri"], OTHER_URI);
    sandbox.run(&["list", "a.warc", "--format", "cdxj", "-o", "a.cdxj"]).assert_exit_code(0);
    assert_eq!(show(), expected_rows);
}

#[test]
fn a_pipe_is_a_problem_only_if_a_revisit_changes_the_header() {
    let scan_stdin = |header| {
        let archive = [build_original(UTF8, CLEAN_PAGE), build_revisit(URI, header)].concat();
        Sandbox::new().run_with_stdin(&["scan", "-", "--format", "jsonl"], &archive)
    };
    scan_stdin(UTF8).assert_exit_code(0);
    assert!(
        scan_stdin(LATIN1).assert_exit_code(2).rows("problem")[0]["message"]
            .as_str()
            .unwrap()
            .contains("save it to a file")
    );
}

#[test]
fn many_revisits_keep_archive_order_at_any_thread_count() {
    let uris: Vec<_> = (0..1100).map(|index| format!("{URI}{index}")).collect();
    let revisits =
        uris.iter().enumerate().map(|(index, uri)| build_revisit(uri, if index % 99 == 0 { LATIN1 } else { UTF8 }));
    let archive = revisits.chain([build_original(UTF8, CLEAN_PAGE)]).collect::<Vec<_>>().concat();
    for thread_count in ["1", "3"] {
        let rows = run_on_archives(&["scan", "--threads", thread_count], &[&archive]).assert_exit_code(1).rows("page");
        assert!(rows.iter().map(|row| row["uri"].as_str().unwrap()).eq(uris.iter().step_by(99)));
    }
}

#[test]
fn diff_compares_revisits_on_either_side() {
    let original = build_original(UTF8, CLEAN_PAGE);
    let append_to_original = |record: Vec<u8>| [original.clone(), record].concat();
    let deduplicated = append_to_original(build_revisit(OTHER_URI, UTF8));
    let stored_twice = append_to_original(build_response_record(OTHER_URI, "text/html; charset=utf-8", CLEAN_PAGE));
    for (before, after, expected_code) in [
        (&original, build_revisit(URI, UTF8), 0),
        (&original, build_revisit(URI, LATIN1), 1),
        (&original, append_to_original(build_revisit(URI, LATIN1)), 1),
        (&stored_twice, deduplicated.clone(), 0),
        (&deduplicated, stored_twice.clone(), 0),
        (&deduplicated, original.clone(), 0),
        (&deduplicated, append_to_original(build_revisit(OTHER_URI, LATIN1)), 1),
        (&deduplicated, append_to_original(build_response_record(OTHER_URI, "text/html", GARBLED_PAGE)), 1),
    ] {
        let run = run_on_archives(&["diff"], &[before, &after]).assert_exit_code(expected_code);
        let verdicts: Vec<_> = run.rows("change").iter().map(|row| row["verdict"].clone()).collect();
        assert_eq!(verdicts, vec![json!("harmful"); expected_code as usize], "{}", run.stdout_text());
    }
}

#[test]
fn cat_decodes_a_revisit_with_its_own_label() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", [build_original(UTF8, "<p>café".as_bytes()), build_revisit(OTHER_URI, LATIN1)].concat());
    assert_eq!(
        sandbox.run(&["cat", "a.warc", "--uri", OTHER_URI, "--text"]).assert_exit_code(0).stdout_text(),
        "<p>cafÃ©"
    );
}

#[test]
fn a_split_run_does_not_pass_a_revisit_whose_original_is_in_another_part() {
    let (original, revisit) = (build_original(UTF8, CLEAN_PAGE), build_revisit(OTHER_URI, LATIN1));
    run_on_archives(&["scan", "--output-dir", "results"], &[&original, &revisit]).assert_exit_code(2);
    run_on_archives(&["scan", "--shard", "1/2"], &[&original, &revisit]).assert_exit_code(2);
    run_on_archives(&["scan", "--output-dir", "results"], &[&[original, revisit].concat()]).assert_exit_code(1);
}

#[test]
fn repair_reports_a_revisit_that_stays_damaged() {
    let archive = [build_original(UTF8, CLEAN_PAGE), build_revisit(OTHER_URI, LATIN1)].concat();
    let run = run_on_archives(&["repair", "-o", "repaired.warc"], &[&archive]).assert_exit_code(1);
    assert!(run.stdout_text().contains(OTHER_URI), "{}", run.stdout_text());
}
