//! Partitioned scans: `--shard`, `--output-dir` and `--resume`.

use std::fs::{self, File};

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_response_record, compress_gzip, parse_rows,
};

/// Creates a sandbox with five archives, two of them with the same file name.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (n, name) in ["a/0", "a/1", "a/2", "b/é 3", "b/0"].iter().enumerate() {
        let uris = ["clean", "bad"].map(|page| format!("http://site{n}.example/{page}"));
        sandbox.write(
            &format!("crawl/{name}.warc.gz"),
            build_archive(&[(&uris[0], CLEAN_PAGE), (&uris[1], GARBLED_PAGE)]),
        );
    }
    sandbox
}

fn run_scan(sandbox: &Sandbox, extra_args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["scan", "--format", "jsonl"], extra_args].concat())
}

fn list_results(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .list_file_names("out")
        .iter()
        .filter(|name| !name.starts_with('.'))
        .map(|name| format!("out/{name}"))
        .collect()
}

fn merge_summaries(sandbox: &Sandbox, files: &[String]) -> serde_json::Value {
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    sandbox.run(&[&["report", "--format", "jsonl"], &files[..]].concat()).assert_exit_code(1).summary()
}

/// Replaces the damaged page of `page.warc` with a clean one of the same size and mtime. The exit status of
/// `--resume` then shows whether it read the file again.
fn repair_preserving_metadata(sandbox: &Sandbox) {
    let path = sandbox.path("page.warc");
    let time = path.metadata().unwrap().modified().unwrap();
    let mut clean_page = CLEAN_PAGE.to_vec();
    clean_page.resize(GARBLED_PAGE.len(), b' ');
    fs::write(&path, build_response_record("http://a.example/", "text/html", &clean_page)).unwrap();
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

fn create_scanned_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("page.warc", build_response_record("http://a.example/", "text/html", GARBLED_PAGE));
    run_scan(&sandbox, &["page.warc", "--output-dir", "out"]).assert_exit_code(1);
    repair_preserving_metadata(&sandbox);
    sandbox
}

const RESUME_ARGS: [&str; 4] = ["page.warc", "--output-dir", "out", "--resume"];

#[test]
fn shards_merge_to_the_summary_of_one_run() {
    let sandbox = create_sandbox();
    let files = ["0", "1", "2"].map(|n| {
        run_scan(&sandbox, &["crawl", "--shard", &format!("{n}/3"), "--exit-zero", "-o", n]).assert_exit_code(0);
        n.to_owned()
    });
    assert_eq!(files.each_ref().map(|file| parse_rows(&sandbox.read(file), "page").len()), [2, 2, 1]);
    assert_eq!(merge_summaries(&sandbox, &files), run_scan(&sandbox, &["crawl"]).summary());
}

#[test]
fn a_merge_with_a_missing_shard_is_incomplete() {
    let sandbox = create_sandbox();
    for n in [0, 2] {
        sandbox.write(&format!("out/{n}.jsonl"), run_scan(&sandbox, &["crawl", "--shard", &format!("{n}/4")]).stdout);
    }
    let merged = sandbox.run(&["report", "out", "--fail-on", "never"]).assert_exit_code(2);
    assert!(merged.stdout_text().contains("no result for 2 of 4 shards (1/4, 3/4)"), "{}", merged.stdout_text());
    assert!(sandbox.run(&["report", "out/2.jsonl"]).assert_exit_code(1).stdout_text().contains("shard     2/4"));
}

#[test]
fn an_out_of_range_or_empty_shard_is_an_error() {
    let sandbox = create_sandbox();
    run_scan(&sandbox, &["crawl", "--shard", "3/3"]).assert_exit_code(2).assert_stderr_contains("0 to N-1");
    run_scan(&sandbox, &["crawl", "--shard", "7/8"]).assert_exit_code(2).assert_stderr_contains("at most 5 shards");
}

#[test]
fn each_input_gets_a_result_and_the_output_is_that_of_one_run() {
    let sandbox = create_sandbox();
    let single_run = run_scan(&sandbox, &["crawl"]).assert_exit_code(1);
    run_scan(&sandbox, &["crawl", "--output-dir", "out", "--shard", "1/2"]).assert_exit_code(1);
    assert_eq!(list_results(&sandbox).len(), 2);
    assert_eq!(
        run_scan(&sandbox, &["crawl", "--output-dir", "out", "--resume"]).assert_exit_code(1).stdout_text(),
        single_run.stdout_text()
    );
    assert_eq!(merge_summaries(&sandbox, &list_results(&sandbox)), single_run.summary());
    run_scan(&sandbox, &["./crawl/../crawl", "--output-dir", "out"]).assert_exit_code(1);
    assert_eq!(list_results(&sandbox).len(), 5);
}

#[test]
fn a_directory_with_missing_results_is_incomplete() {
    let sandbox = create_sandbox();
    let report = || sandbox.run(&["report", "out", "--format", "jsonl"]);
    run_scan(&sandbox, &["crawl", "--output-dir", "out", "--shard", "1/2"]).assert_exit_code(1);
    assert!(report().assert_exit_code(2).stdout_text().contains("lacks 3 of its 5 results"));
    run_scan(&sandbox, &["crawl", "--output-dir", "out", "--shard", "0/2"]).assert_exit_code(1);
    assert_eq!(report().assert_exit_code(1).summary(), run_scan(&sandbox, &["crawl"]).summary());
}

#[test]
fn a_deleted_result_is_a_problem_and_a_compressed_one_is_not() {
    let sandbox = create_sandbox();
    let expected = run_scan(&sandbox, &["crawl", "--output-dir", "out"]).assert_exit_code(1).summary();
    let paths = list_results(&sandbox);
    let compressed = compress_gzip(&sandbox.read(&paths[0]));
    fs::remove_file(sandbox.path(&paths[0])).unwrap();
    for arguments in [&["report", "out"][..], &["report", &paths[1], &paths[2]]] {
        assert!(sandbox.run(arguments).assert_exit_code(2).stdout_text().contains("lacks 1 of its 5 results"));
    }
    sandbox.write(&format!("{}.gz", paths[0]), compressed);
    assert_eq!(sandbox.run(&["report", "out", "--format=jsonl"]).assert_exit_code(1).summary(), expected);
}

#[test]
fn a_uri_missing_from_every_shard_is_a_problem() {
    let existing = "--uri=http://site0.example/clean http://site4.example/clean";
    for (uri, exit_code) in [("--uri=http://site1.example/clean", 0), ("--uri=http://site1.example/typo", 2)] {
        let sandbox = create_sandbox();
        // The second run reuses the results of the first.
        for _ in 0..2 {
            let run = run_scan(&sandbox, &["crawl", "--output-dir=out", "--resume", existing, uri])
                .assert_exit_code(exit_code);
            assert_eq!(run.stdout_text().contains("1 of 3 requested URLs: http://site1.example/typo"), exit_code == 2);
        }
        sandbox.run(&["report", "out"]).assert_exit_code(exit_code);
        for index in 0..2 {
            let run = run_scan(&sandbox, &["crawl", &format!("--shard={index}/2"), existing, uri]).assert_exit_code(0);
            sandbox.write(&format!("{index}.jsonl"), run.stdout);
        }
        sandbox.run(&["report", "0.jsonl"]).assert_exit_code(0);
        sandbox.run(&["report", "0.jsonl", "1.jsonl"]).assert_exit_code(exit_code);
    }
}

#[test]
fn resuming_reuses_a_finished_result_whatever_the_threads_or_format() {
    let sandbox = create_scanned_sandbox();
    sandbox.run(&[&["scan", "--threads", "3", "--format", "text"], &RESUME_ARGS[..]].concat()).assert_exit_code(1);
    run_scan(&sandbox, &RESUME_ARGS[..3]).assert_exit_code(0);
}

#[test]
fn resuming_scans_again_under_other_options() {
    for options in [&["--reader", "jsoup"][..], &["--all"], &["--exclude", "x{9}"], &["--max-page-size", "1MB"]] {
        run_scan(&create_scanned_sandbox(), &[&RESUME_ARGS, options].concat()).assert_exit_code(0);
    }
    let sandbox = create_scanned_sandbox();
    sandbox.write("mojiscope.toml", "[[pattern]]\nname = 'todo'\ntext = 'TODO'\n");
    run_scan(&sandbox, &RESUME_ARGS).assert_exit_code(0);
}

#[test]
fn resuming_scans_again_when_the_input_or_the_result_has_changed() {
    let sandbox = create_scanned_sandbox();
    sandbox.write("page.warc", build_response_record("http://a.example/", "text/html", CLEAN_PAGE));
    run_scan(&sandbox, &RESUME_ARGS).assert_exit_code(0);

    let sandbox = create_scanned_sandbox();
    let result = &list_results(&sandbox)[0];
    sandbox.write(result, &sandbox.read(result)[..50]);
    run_scan(&sandbox, &RESUME_ARGS).assert_exit_code(0);
}

#[test]
fn an_input_with_a_problem_gets_no_resume_stamp() {
    let sandbox = Sandbox::new();
    sandbox.write("page.warc", &build_response_record("http://a.example/", "text/html", CLEAN_PAGE)[..250]);
    run_scan(&sandbox, &RESUME_ARGS).assert_exit_code(2);
    assert_eq!(list_results(&sandbox).len(), 1);
    assert!(!sandbox.list_file_names("out").iter().any(|name| name.ends_with(".stamp")));
    run_scan(&sandbox, &RESUME_ARGS).assert_exit_code(2);
}

#[test]
fn output_dir_rejects_a_pipe() {
    run_scan(&Sandbox::new(), &["-", "--output-dir", "out"]).assert_exit_code(2).assert_stderr_contains("is a pipe");
}
