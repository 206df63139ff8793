//! Merging saved results, the published schema, and baselines.

use std::path::Path;

use mojiscope::report::OutputFormat;

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_archive, compress_gzip, get_corpus_path};

/// Returns a sandbox with the results of three archives in `parts/`, and the paths of those archives.
fn create_partial_results() -> (Sandbox, [String; 3]) {
    let (sandbox, inputs) =
        (Sandbox::new(), ["site.warc.gz", "wget.warc.gz", "incident/after.warc.gz"].map(get_corpus_path));
    for (index, input) in inputs.iter().enumerate() {
        sandbox.write(
            &format!("parts/{index}.jsonl"),
            sandbox.run(&["scan", input, "--format", "jsonl"]).assert_exit_code(1).stdout,
        );
    }
    (sandbox, inputs)
}

#[test]
fn merged_results_equal_a_single_run_in_every_format() {
    let (sandbox, [a, b, c]) = create_partial_results();
    sandbox.write("parts/notes.txt", "not a result");
    sandbox.write("parts/.unfinished.jsonl", "{");
    for format in OutputFormat::ALL.iter().map(|format| format.name()) {
        let complete = sandbox.run(&["scan", &a, &b, &c, "--format", format]).assert_exit_code(1);
        assert_eq!(
            sandbox.run(&["report", "parts", "--format", format]).assert_exit_code(1).stdout_text(),
            complete.stdout_text(),
            "{format}"
        );
    }
}

#[test]
fn the_summary_does_not_depend_on_input_order_source_or_duplicates() {
    let (sandbox, _) = create_partial_results();
    let summary = |results: &[&str]| {
        sandbox.run(&[&["report", "--format", "jsonl"], results].concat()).assert_exit_code(1).summary()
    };
    let expected = summary(&["parts"]);
    assert_eq!(summary(&["parts/2.jsonl", "parts/1.jsonl", "./parts"]), expected);

    let joined = [2, 0, 1].map(|index| sandbox.read(&format!("parts/{index}.jsonl"))).concat();
    assert_eq!(
        sandbox.run_with_stdin(&["report", "-", "--format", "jsonl"], &joined).assert_exit_code(1).summary(),
        expected
    );
    sandbox.write("saved.jsonl", format!("\u{feff}{}", String::from_utf8(joined).unwrap().replace('\n', "\r\n\r\n")));
    assert_eq!(summary(&["saved.jsonl"]), expected);
}

#[test]
fn a_directory_yields_its_results_under_any_name_and_compression() {
    let (sandbox, [input, ..]) = create_partial_results();
    let rows = sandbox.read("parts/0.jsonl");
    let mut bzip2_rows = Vec::new();
    std::io::copy(&mut bzip2::read::BzEncoder::new(&rows[..], Default::default()), &mut bzip2_rows).unwrap();
    let files = [
        ("a.jsonl.gz", compress_gzip(&rows)),
        ("a.NDJSON", rows.clone()),
        ("a.json", rows.clone()),
        ("a.json.zst", zstd::encode_all(&rows[..], 1).unwrap()),
        ("part-00000", rows.clone()),
        ("part-00000.bz2", bzip2_rows),
        ("slurm-1.out", rows.clone()),
    ];
    let expected = sandbox.run(&["report", "parts/0.jsonl", "--format=jsonl"]).summary();
    for (index, (name, content)) in files.into_iter().enumerate() {
        sandbox.write(&format!("{index}/{name}"), content);
        sandbox.write(&format!("{index}/_SUCCESS"), "");
        let run = sandbox.run(&["report", &index.to_string(), "--format=jsonl"]).assert_exit_code(1);
        assert_eq!((run.summary(), run.stderr.as_str()), (expected.clone(), ""), "{name}");
    }
    assert_eq!(sandbox.run_with_stdin(&["report", "-", "--format=jsonl"], &compress_gzip(&rows)).summary(), expected);
    sandbox.run(&["scan", &input, "--write-baseline", "parts/baseline.json"]).assert_exit_code(0);
    sandbox.run(&["report", "parts"]).assert_exit_code(1).assert_stderr_contains("baseline.json");
}

#[test]
fn an_unreadable_result_or_incomplete_spark_output_is_a_problem() {
    let rows = create_partial_results().0.read("parts/2.jsonl");
    let compressed = compress_gzip(&rows);
    let files: [(&str, &[u8]); 5] = [
        ("a.jsonl.gz", &compressed[..compressed.len() - 4]),
        ("a.json", b""),
        ("part-00001.snappy", b"\0\0\x01"),
        ("part-00002", &rows),
        ("_temporary/0/part-00001", &rows),
    ];
    for (name, content) in files {
        let sandbox = Sandbox::new();
        sandbox.write("out/part-00000", &rows);
        sandbox.write("out/_SUCCESS", "");
        sandbox.write(&format!("out/{name}"), content);
        assert_eq!(
            sandbox.run(&["report", "out", "--format=jsonl"]).assert_exit_code(2).summary()["problems"],
            1,
            "{name}"
        );
    }
}

#[test]
fn a_result_without_pages_does_not_fail_the_merge() {
    let sandbox = Sandbox::new();
    sandbox.write("crawl.warc.gz", build_archive(&[("http://a.example/", CLEAN_PAGE)]));
    sandbox.run(&["scan", "crawl.warc.gz", "--format", "jsonl", "-o", "all.jsonl"]).assert_exit_code(0);
    sandbox
        .run(&["scan", "crawl.warc.gz", "--exclude", ".", "--format", "jsonl", "-o", "none.jsonl"])
        .assert_exit_code(2);
    sandbox.run(&["report", "none.jsonl"]).assert_exit_code(2);
    sandbox.run(&["report", "none.jsonl", "all.jsonl"]).assert_exit_code(0);
}

#[test]
fn merged_diff_shards_equal_a_single_run() {
    let (sandbox, uris) = (Sandbox::new(), Vec::from_iter((0..20).map(|page| format!("http://a.example/{page}"))));
    let pages = |body, count| build_archive(&Vec::from_iter(uris.iter().take(count).map(|uri| (uri.as_str(), body))));
    sandbox.write("before.warc.gz", pages(CLEAN_PAGE, 20));
    sandbox.write("after.warc.gz", pages(GARBLED_PAGE, 15));
    let diff = |more: &[&str]| {
        sandbox.run(&[&["diff", "before.warc.gz", "after.warc.gz", "--format", "jsonl"], more].concat())
    };
    for shard in 0..3 {
        sandbox.write(&format!("parts/{shard}.jsonl"), diff(&["--shard", &format!("{shard}/3")]).stdout);
    }
    let (merged, complete) =
        (sandbox.run(&["report", "parts", "--format", "jsonl"]).assert_exit_code(1).summary(), diff(&[]).summary());
    assert_eq!((&merged["damaged"], &merged["comparison"]["lost"]), (&15.into(), &5.into()));
    for field in ["pages", "causes", "comparison", "status"] {
        assert_eq!(merged[field], complete[field], "{field}");
    }
}

#[test]
fn a_truncated_result_is_a_problem() {
    let (sandbox, _) = create_partial_results();
    let complete = sandbox.read("parts/0.jsonl");
    let line_ends = complete.iter().enumerate().filter(|&(_, &byte)| byte == b'\n').map(|(offset, _)| offset + 1);
    for end in line_ends.chain([0, 1, 100, complete.len() - 2]).filter(|&end| end < complete.len()) {
        sandbox.write("cut.jsonl", &complete[..end]);
        let run = sandbox.run(&["report", "cut.jsonl", "parts/1.jsonl", "--fail-on", "never"]).assert_exit_code(2);
        assert!(
            run.stdout_text().contains(if end == 0 { "is empty" } else { "truncated" }),
            "{end}:\n{}",
            run.stdout_text()
        );
        assert!(run.stdout_text().contains("museo.example"), "the other result is still reported");
    }
}

#[test]
fn a_result_with_missing_rows_is_a_problem() {
    let (sandbox, _) = create_partial_results();
    let result = String::from_utf8(sandbox.read("parts/2.jsonl")).unwrap();
    sandbox.write("edited.jsonl", result.lines().last().unwrap());
    assert!(sandbox.run(&["report", "edited.jsonl"]).assert_exit_code(2).stdout_text().contains("truncated or edited"));
}

#[test]
fn an_unmergeable_input_is_reported_with_its_reason() {
    let (sandbox, [archive, ..]) = create_partial_results();
    sandbox.write("newer.jsonl", "{\"type\":\"page\",\"shape\":2}\n{\"type\":\"summary\",\"version\":2}\n");
    sandbox.write("empty/notes.txt", "");
    sandbox.run(&["list", &archive, "--format", "jsonl", "-o", "list.jsonl"]).assert_exit_code(0);
    let cases = [
        ("newer.jsonl", "format version 2, newer"),
        ("list.jsonl", "a result of `list`"),
        (&archive, "--format jsonl"),
        ("absent.jsonl", "cannot be read"),
        ("empty", "contains no output of"),
    ];
    for (result, expected_message) in cases {
        let run = sandbox.run(&["report", "parts", result]).assert_exit_code(2);
        assert!(run.stdout_text().contains(expected_message), "{result}:\n{}", run.stdout_text());
    }
}

#[test]
fn a_result_is_never_overwritten_by_its_report() {
    let (sandbox, _) = create_partial_results();
    let before = sandbox.read("parts/1.jsonl");
    sandbox.run(&["report", "parts", "-o", "parts/1.jsonl"]).assert_exit_code(2);
    assert_eq!(sandbox.read("parts/1.jsonl"), before);
}

#[test]
fn the_published_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/row.schema.json");
    let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let current = Sandbox::new().run(&["report", "--schema"]).assert_exit_code(0);
    assert!(published == current.stdout_text(), "run `cargo run -- report --schema -o schema/row.schema.json`");
}

mod baseline {
    use super::*;

    const FIRST_URI: &str = "http://a.example/t?s=0123456789abcdef0123456789abcdef&id=1";
    const SECOND_URI: &str = "http://b.example/";

    /// Creates a sandbox whose baseline `known.json` has two garbled pages.
    fn create_baselined_sandbox() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("old.warc.gz", build_archive(&[(FIRST_URI, GARBLED_PAGE), (SECOND_URI, GARBLED_PAGE)]));
        sandbox.run(&["scan", "old.warc.gz", "--write-baseline", "known.json"]).assert_exit_code(0);
        sandbox
    }

    fn scan_with_baseline(sandbox: &Sandbox, pages: &[(&str, &[u8])]) -> crate::support::CommandOutput {
        sandbox.write("new.warc.gz", build_archive(pages));
        sandbox.run(&["scan", "new.warc.gz", "--baseline", "known.json", "--format", "jsonl", "--all"])
    }

    fn edit_garbled_page(from: &str, to: &str) -> Vec<u8> {
        std::str::from_utf8(GARBLED_PAGE).unwrap().replace(from, to).into_bytes()
    }

    #[test]
    fn baselined_damage_passes_when_its_offset_and_session_id_change() {
        let (moved, uri) =
            (edit_garbled_page("<p>", "<h1>Our menu for this week</h1><p>"), FIRST_URI.replace("0123", "ffff"));
        let run = scan_with_baseline(&create_baselined_sandbox(), &[(SECOND_URI, &moved), (&uri, GARBLED_PAGE)])
            .assert_exit_code(0);
        assert_eq!(run.summary()["baseline"], serde_json::json!({"entries": 2, "hidden": 2, "stale": 0}));
        assert!(run.rows("page").is_empty(), "a known page is not called clean");
    }

    #[test]
    fn new_more_or_other_damage_fails() {
        let sandbox = create_baselined_sandbox();
        let (more, other) =
            (edit_garbled_page("<p>", "<p>Un thÃ©. "), edit_garbled_page("cafÃ© crÃ¨me", "glaÃ§on brÃ»lant"));
        for page in [("http://c.example/", GARBLED_PAGE), (SECOND_URI, &more), (SECOND_URI, &other)] {
            let rows =
                scan_with_baseline(&sandbox, &[(FIRST_URI, GARBLED_PAGE), page]).assert_exit_code(1).rows("page");
            assert!(matches!(&rows[..], [row] if row["uri"] == page.0), "{rows:?}");
        }
    }

    #[test]
    fn damage_that_replaces_unsampled_damage_fails() {
        let sandbox = Sandbox::new();
        let build_page = |expected_message: &str| [GARBLED_PAGE, expected_message.as_bytes()].concat();
        sandbox.write("old.warc.gz", build_archive(&[(SECOND_URI, &build_page(" Un thÃ©, une bÃ»che."))]));
        sandbox.run(&["scan", "old.warc.gz", "--write-baseline", "known.json"]).assert_exit_code(0);
        for (expected_message, exit_code) in
            [(" Une bÃ»che, un thÃ©.", 0), (" Un thÃ©.", 0), (" Un thÃ©, un glaÃ§on.", 1), (" Du blÃ©, une bÃ»che.", 1)]
        {
            scan_with_baseline(&sandbox, &[(SECOND_URI, &build_page(expected_message))]).assert_exit_code(exit_code);
            sandbox.write("saved.jsonl", sandbox.run(&["scan", "new.warc.gz", "--format=jsonl"]).stdout);
            sandbox.run(&["report", "saved.jsonl", "--baseline", "known.json"]).assert_exit_code(exit_code);
        }
    }

    #[test]
    fn equal_paths_in_two_directories_have_separate_entries() {
        let sandbox = Sandbox::new();
        sandbox.write("en/index.html", GARBLED_PAGE);
        sandbox.write("fr/index.html", CLEAN_PAGE);
        sandbox.run(&["scan", "en", "fr", "--write-baseline", "known.json"]).assert_exit_code(0);
        sandbox.run(&["scan", "fr/", "./en/", "--baseline", "known.json"]).assert_exit_code(0);
        sandbox.write("fr/index.html", GARBLED_PAGE);
        for inputs in [&["en", "fr"][..], &["fr"]] {
            let run = sandbox
                .run(&[&["scan", "--baseline=known.json", "--format=jsonl"], inputs].concat())
                .assert_exit_code(1);
            assert_eq!(run.rows("page").len(), 1);
        }
    }

    #[test]
    fn a_single_directory_may_be_renamed() {
        let sandbox = Sandbox::new();
        sandbox.write("monday/index.html", GARBLED_PAGE);
        sandbox.write("tuesday/index.html", GARBLED_PAGE);
        sandbox.run(&["scan", "monday", "--write-baseline", "known.json"]).assert_exit_code(0);
        sandbox.run(&["scan", "tuesday", "--baseline", "known.json"]).assert_exit_code(0);
    }

    #[test]
    fn entries_without_input_and_word_hashes_accept_their_damage() {
        let sandbox = Sandbox::new();
        sandbox.write("en/index.html", GARBLED_PAGE);
        sandbox.write("fr/index.html", CLEAN_PAGE);
        sandbox.run(&["scan", "en", "fr", "--write-baseline", "known.json"]).assert_exit_code(0);
        let mut baseline: serde_json::Value = serde_json::from_slice(&sandbox.read("known.json")).unwrap();
        baseline.as_object_mut().unwrap().remove("diagnosis_revision").unwrap();
        for field in ["input", "word_hashes"] {
            baseline["entries"][0].as_object_mut().unwrap().remove(field).unwrap();
        }
        sandbox.write("known.json", baseline.to_string());
        sandbox.run(&["scan", "en", "fr", "--baseline", "known.json"]).assert_exit_code(0);
    }

    #[test]
    fn repaired_pages_leave_stale_entries() {
        assert_eq!(
            scan_with_baseline(&create_baselined_sandbox(), &[(FIRST_URI, GARBLED_PAGE), (SECOND_URI, CLEAN_PAGE)])
                .assert_exit_code(0)
                .summary()["baseline"]["stale"],
            1
        );
    }

    #[test]
    fn a_baseline_applies_to_diff_and_report() {
        let (sandbox, [before, after]) =
            (Sandbox::new(), ["incident/before.warc.gz", "incident/after.warc.gz"].map(get_corpus_path));
        sandbox.run(&["diff", &before, &after, "--format", "jsonl", "-o", "saved.jsonl"]).assert_exit_code(1);
        sandbox.run(&["diff", &before, &after, "--write-baseline", "known.json"]).assert_exit_code(0);
        sandbox.run(&["diff", &before, &after, "--baseline", "known.json"]).assert_exit_code(0);
        sandbox.run(&["report", "saved.jsonl", "--baseline", "known.json"]).assert_exit_code(0);
    }

    #[test]
    fn an_invalid_baseline_is_neither_used_nor_overwritten() {
        let sandbox = create_baselined_sandbox();
        sandbox.write("newer.json", r#"{"version": 2, "findings": {}}"#);
        sandbox
            .run(&["scan", "old.warc.gz", "--baseline", "newer.json"])
            .assert_exit_code(2)
            .assert_stderr_contains("version 2");
        sandbox
            .run(&["scan", "old.warc.gz", "--baseline", "absent.json"])
            .assert_exit_code(2)
            .assert_stderr_contains("--write-baseline");
        sandbox
            .run(&["scan", "old.warc.gz", "--baseline", "old.warc.gz"])
            .assert_exit_code(2)
            .assert_stderr_contains("not a baseline");

        let (archive, known) = (sandbox.read("old.warc.gz"), sandbox.read("known.json"));
        sandbox
            .run(&["scan", "old.warc.gz", "--write-baseline", "old.warc.gz"])
            .assert_exit_code(2)
            .assert_stderr_contains("not overwritten");
        sandbox.run(&["scan", "absent.warc.gz", "--write-baseline", "known.json"]).assert_exit_code(2);
        assert_eq!((sandbox.read("old.warc.gz"), sandbox.read("known.json")), (archive, known));
    }
}
