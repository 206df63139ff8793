//! Inputs that are easily mistaken for clean ones, and arguments that are easily leaked.

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_raw_record, build_response_record};

const URI: &str = "http://a.example/";

#[test]
fn an_empty_body_is_a_problem_after_get_but_not_after_head() {
    let header = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 5000\r\n\r\n";
    let build_request =
        |method: &str| build_raw_record("request", URI, &[], format!("{method} / HTTP/1.1\r\n\r\n").as_bytes());
    for (method, expected_status) in [("GET", 2), ("HEAD", 0)] {
        let records = [
            build_request(method),
            build_raw_record("response", URI, &[], header),
            build_request("GET"),
            build_response_record(URI, "text/html; charset=utf-8", CLEAN_PAGE),
        ];
        let sandbox = Sandbox::new();
        sandbox.write("a.warc", records.concat());
        sandbox.run(&["scan", "a.warc"]).assert_exit_code(expected_status);
    }
}

#[test]
fn repair_transcodes_a_media_type_that_is_always_utf8() {
    let sandbox = Sandbox::new();
    let cues = b"WEBVTT\n\n00:01.000 --> 00:04.000\nLa biblioth\xe8que est ferm\xe9e en \xe9t\xe9.\n";
    sandbox.write("a.warc", build_response_record(URI, "text/vtt", cues));
    sandbox.run(&["repair", "a.warc", "-o", "b.warc"]).assert_exit_code(0);
    sandbox.run(&["scan", "b.warc"]).assert_exit_code(0);
}

#[test]
fn a_saved_csv_file_in_a_legacy_charset_is_not_damaged() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", b"salle;\xe9tat\nLa biblioth\xe8que;ferm\xe9e en \xe9t\xe9\n");
    sandbox.run(&["scan", "a.csv"]).assert_exit_code(0);
}

#[test]
fn a_baseline_of_one_directory_does_not_cover_a_second_one() {
    let sandbox = Sandbox::new();
    for path in ["en/index.html", "fr/index.html"] {
        sandbox.write(path, GARBLED_PAGE);
    }
    sandbox.run(&["scan", "en", "--write-baseline", "baseline.json"]).assert_exit_code(0);
    sandbox.run(&["scan", "en", "fr", "--baseline", "baseline.json"]).assert_exit_code(1);
}

#[test]
fn usage_errors_and_unmatched_uris_show_no_credentials() {
    const URL: &str = "http://user:SECRET@a.example/x?token=SECRET";
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", build_response_record(URI, "text/html; charset=utf-8", CLEAN_PAGE));
    for arguments in
        [&[URL][..], &["scan", "--threads", URL], &["scan", "a.warc", "--uri", URL, "--output-dir", "results"]]
    {
        let run = sandbox.run(arguments).assert_exit_code(2);
        assert!(
            !run.stdout_text().contains("SECRET") && !run.stderr.contains("SECRET"),
            "{}{}",
            run.stdout_text(),
            run.stderr
        );
    }
}
