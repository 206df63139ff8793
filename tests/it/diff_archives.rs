//! `diff` on archives: page pairing, stages, missing pages and shards.

use serde_json::Value;

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_raw_record, build_response_record,
    compress_gzip, get_corpus_path,
};

/// Runs `diff` on the archives, named `0`, `1` and so on.
fn run_diff(archives: &[&[u8]], options: &[&str]) -> CommandOutput {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..archives.len()).map(|number| number.to_string()).collect();
    names.iter().zip(archives).for_each(|(name, archive)| drop(sandbox.write(name, archive)));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    sandbox.run(&[&["diff", "--format", "jsonl"], &names[..], options].concat())
}

fn list_verdicts(run: &CommandOutput) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    run.rows("change").iter().map(|row| format!("{} {}", text(&row["verdict"]), text(&row["uri"]))).collect()
}

fn build_site(pages: usize, body: impl Fn(usize) -> &'static [u8]) -> Vec<Vec<u8>> {
    (0..pages).map(|number| build_response_record(&format!("http://a/{number}"), "text/html", body(number))).collect()
}

#[test]
fn the_incident_fails_with_both_sides_and_the_chain() {
    let (before, after) = (get_corpus_path("incident/before.warc.gz"), get_corpus_path("incident/after.warc.gz"));
    let run = Sandbox::new().run(&["diff", "--format", "jsonl", &before, &after]).assert_exit_code(1);
    let row = &run.rows("change")[0];
    let [finding] = &row["findings"].as_array().unwrap()[..] else { panic!("{row}") };
    let sample = &finding["samples"][0];
    assert_eq!((&finding["count"], &sample["hex"], &sample["seen"]), (&3.into(), &"c2 a0".into(), &"Â\u{a0}".into()));
    assert_eq!(sample["before"]["hex"], crate::support::to_hex(b"&#160;"));
    assert_eq!(finding["chain"][0]["step"], "references-expanded");
    let text = Sandbox::new().run(&["diff", &before, &after]).assert_exit_code(1);
    assert!(
        ["&#160;", "C2 A0", "Â", "&#39;", "&apos;"].iter().all(|part| text.stdout_text().contains(part)),
        "{}",
        text.stdout_text()
    );
}

#[test]
fn verdicts_do_not_depend_on_order_container_or_thread_count() {
    let before = build_site(70, |_| CLEAN_PAGE);
    let mut after = build_site(70, |number| if number % 9 == 4 { GARBLED_PAGE } else { CLEAN_PAGE });
    after.reverse();
    let expected: Vec<_> =
        (0..70).rev().filter(|number| number % 9 == 4).map(|it| format!("harmful http://a/{it}")).collect();
    let members: Vec<u8> = after.iter().flat_map(|record| compress_gzip(record)).collect();
    for (after, threads) in [(after.concat(), "1"), (compress_gzip(&after.concat()), "3"), (members, "7")] {
        assert_eq!(
            list_verdicts(
                &run_diff(&[&compress_gzip(&before.concat()), &after], &["--threads", threads]).assert_exit_code(1)
            ),
            expected
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write("one.warc", after[..30].concat());
    sandbox.write("more/two.warc", after[30..].concat());
    let args = ["diff", "--format", "jsonl", "--before", "-", "--after", "one.warc", "--after", "more"];
    assert_eq!(list_verdicts(&sandbox.run_with_stdin(&args, &before.concat()).assert_exit_code(1)), expected);
}

#[test]
fn session_ids_are_ignored_only_without_an_exact_uri_match() {
    let [one, two, three] = ["1", "2", "3"].map(|digit| format!("http://a/?s={}&t=1", digit.repeat(32)));
    let before = build_archive(&[(&one, CLEAN_PAGE), (&two, GARBLED_PAGE)]);
    run_diff(&[&before, &build_archive(&[(&two, GARBLED_PAGE), (&one, CLEAN_PAGE)])], &[]).assert_exit_code(0);
    let run =
        run_diff(&[&before, &build_archive(&[(&three, GARBLED_PAGE), (&two, GARBLED_PAGE)])], &[]).assert_exit_code(1);
    assert_eq!(list_verdicts(&run), [format!("harmful {three}")]);
    assert_eq!(run.rows("change")[0]["before"]["uri"], one);

    let edited = [GARBLED_PAGE, b"<p>Merci"].concat();
    let (before, after) =
        (build_archive(&[("http://a/?s=tea&v=1", CLEAN_PAGE)]), build_archive(&[("http://a/?s=tea&v=2", &edited)]));
    run_diff(&[&before, &after], &[]).assert_exit_code(2);
    run_diff(&[&before, &after], &["--ignore-param", "v"]).assert_exit_code(1);
}

#[test]
fn repeated_captures_pair_by_their_text() {
    let (clean_body, garbled_body) = ("<meta charset=utf-8><p>Un thé vert", "<meta charset=utf-8><p>Une crÃ¨me");
    let captures =
        |bodies: &[&str]| build_archive(&bodies.iter().map(|body| ("http://a/", body.as_bytes())).collect::<Vec<_>>());
    let before = captures(&[clean_body, garbled_body]);
    run_diff(&[&before, &captures(&[&format!("{garbled_body}</p>"), &format!("{clean_body}</p>")])], &[])
        .assert_exit_code(0);
    run_diff(&[&before, &captures(&[garbled_body, &clean_body.replace('é', "?")])], &[]).assert_exit_code(1);
    run_diff(&[&captures(&[clean_body]), &captures(&[clean_body, &clean_body.replace('é', "?")])], &[])
        .assert_exit_code(1);
}

#[test]
fn the_first_harmful_stage_is_reported() {
    let page = |body: &[u8], end: &str| build_archive(&[("http://a/", &[body, end.as_bytes()].concat())]);
    let run = run_diff(
        &[&page(CLEAN_PAGE, ""), &page(CLEAN_PAGE, "</p>"), &page(GARBLED_PAGE, "</p>"), &page(GARBLED_PAGE, "")],
        &[],
    )
    .assert_exit_code(1);
    assert_eq!(run.rows("change")[0]["stage"], "2");
}

#[test]
fn too_many_missing_pages_fail_and_zero_pairs_are_incomplete() {
    let pages = build_site(20, |_| CLEAN_PAGE);
    let diff_first_pages =
        |count: usize, options: &[&str]| run_diff(&[&pages.concat(), &pages[..count].concat()], options);
    assert_eq!(
        list_verdicts(&diff_first_pages(18, &[]).assert_exit_code(0)),
        ["removed http://a/18", "removed http://a/19"]
    );
    diff_first_pages(17, &[]).assert_exit_code(1);
    diff_first_pages(17, &["--max-lost", "15%"]).assert_exit_code(0);
    diff_first_pages(17, &["--max-lost", "101"]).assert_exit_code(2).assert_stderr_contains("0 to 100");
    run_diff(
        &[&pages.concat(), &build_site(20, |number| if number < 3 { b"<p>U" as &[u8] } else { CLEAN_PAGE }).concat()],
        &[],
    )
    .assert_exit_code(1);
    run_diff(&[&pages.concat(), &build_archive(&[("http://b/", CLEAN_PAGE)])], &[]).assert_exit_code(2);
}

#[test]
fn an_added_page_only_warns_and_a_page_turned_binary_fails() {
    let before = build_archive(&[("http://a/", CLEAN_PAGE)]);
    let run =
        run_diff(&[&before, &build_archive(&[("http://a/", CLEAN_PAGE), ("http://b/", GARBLED_PAGE)])], &["--all"])
            .assert_exit_code(0);
    assert_eq!(list_verdicts(&run), ["unchanged http://a/", "added http://b/"]);
    assert_eq!(run.rows("change")[1]["findings"][0]["severity"], "warning");
    for body in [&b""[..], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01"] {
        let run =
            run_diff(&[&before, &build_archive(&[("http://a/", body)])], &["--max-lost", "100"]).assert_exit_code(1);
        assert_eq!(run.rows("change")[0]["findings"][0]["rule"], "page-emptied");
    }
}

#[test]
fn a_revisit_of_the_earlier_payload_is_unchanged() {
    let capture =
        |kind, digest, block: &[u8]| build_raw_record(kind, "http://a/", &[("WARC-Payload-Digest", digest)], block);
    let before =
        capture("response", "sha1:A", &[b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", CLEAN_PAGE].concat());
    assert_eq!(
        list_verdicts(&run_diff(&[&before, &capture("revisit", "sha1:A", b"")], &["--all"]).assert_exit_code(0)),
        ["unchanged http://a/"]
    );
    assert_eq!(
        list_verdicts(&run_diff(&[&before, &capture("revisit", "sha1:B", b"")], &[]).assert_exit_code(2)),
        ["removed http://a/"]
    );
}

#[test]
fn shards_partition_the_pages() {
    let (before, after) = (build_site(30, |_| CLEAN_PAGE).concat(), build_site(30, |_| GARBLED_PAGE).concat());
    let parts = ["0/3", "1/3", "2/3"]
        .map(|shard| list_verdicts(&run_diff(&[&before, &after], &["--shard", shard]).assert_exit_code(1)));
    let (mut merged, mut expected_verdicts) = (parts.concat(), list_verdicts(&run_diff(&[&before, &after], &[])));
    merged.sort();
    expected_verdicts.sort();
    assert_eq!(merged, expected_verdicts);
}

#[test]
fn two_saved_pages_are_compared_whatever_their_names() {
    let sandbox = Sandbox::new();
    sandbox.write("old.html", CLEAN_PAGE);
    sandbox.write("new.html", GARBLED_PAGE);
    sandbox.run(&["diff", "old.html", "new.html"]).assert_exit_code(1);
    sandbox.run(&["diff", "old.html"]).assert_exit_code(2).assert_stderr_contains("two stages");
    sandbox.run(&["diff", "-", "-"]).assert_exit_code(2).assert_stderr_contains("stdin");
}
