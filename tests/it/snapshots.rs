//! Snapshots of every format for each command, and of every help text.
//!
//! After an intended change, update them with `INSTA_UPDATE=always cargo test snapshots`.

use insta::assert_snapshot;
use regex::Regex;

use crate::support::Sandbox;

const ROW_FORMATS: &[&str] = &["text", "jsonl", "csv"];
const ALL_FORMATS: &[&str] = &["text", "jsonl", "csv", "html", "markdown", "sarif", "junit", "github"];

const COMMANDS: [&str; 13] = [
    "scan",
    "show",
    "explain",
    "diff",
    "trace",
    "list",
    "cat",
    "extract",
    "repair",
    "report",
    "rules",
    "completions",
    "man",
];

/// Asserts one snapshot for each of `formats`, of `arguments` run beside the archives of the founding incident.
fn assert_format_snapshots(arguments: &[&str], formats: &[&str]) {
    // The style sheet and the script of the HTML report do not depend on the results.
    let static_elements = Regex::new(r"(?s)<style>.*?</style>|<script>.*?</script>").unwrap();
    for format in formats {
        let sandbox = Sandbox::new();
        sandbox.write("before.warc.gz", include_bytes!("../../corpus/incident/before.warc.gz"));
        sandbox.write("after.warc.gz", include_bytes!("../../corpus/incident/after.warc.gz"));
        if arguments[0] == "report" {
            sandbox.run(&["scan", "after.warc.gz", "--format", "jsonl", "-o", "results.jsonl"]);
        }
        let run = sandbox.run(&[arguments, &["--format", format]].concat());
        let output = static_elements.replace_all(run.stdout_text(), "").replace(env!("CARGO_PKG_VERSION"), "VERSION");
        assert_snapshot!(
            format!("{}-{format}", arguments[0]),
            format!("exit status {}\n{output}{}", run.code, run.stderr)
        );
    }
}

#[test]
fn check_commands_match_their_snapshots() {
    assert_format_snapshots(&["scan", "after.warc.gz"], ALL_FORMATS);
    assert_format_snapshots(&["show", "after.warc.gz"], ALL_FORMATS);
    assert_format_snapshots(&["diff", "before.warc.gz", "after.warc.gz"], ALL_FORMATS);
    assert_format_snapshots(&["report", "results.jsonl"], ALL_FORMATS);
}

#[test]
fn trace_matches_its_snapshots() {
    assert_format_snapshots(&["trace", "before.warc.gz", "--filter", "expand=sed 's/&#160;/\u{a0}/g'"], ALL_FORMATS);
}

#[test]
fn other_commands_match_their_snapshots() {
    assert_format_snapshots(&["explain", "cafÃ© crÃ¨me"], ROW_FORMATS);
    assert_format_snapshots(&["list", "after.warc.gz"], &[ROW_FORMATS, &["cdxj"]].concat());
    assert_format_snapshots(&["extract", "after.warc.gz", "--verdict", "damaged", "-o", "out.warc.gz"], ROW_FORMATS);
    assert_format_snapshots(&["repair", "after.warc.gz", "-o", "out.warc.gz"], ROW_FORMATS);
}

#[test]
fn help_matches_its_snapshots() {
    let sandbox = Sandbox::new();
    let get_help = |arguments: &[&str]| {
        String::from_utf8(sandbox.command(arguments).env("COLUMNS", "100").output().unwrap().stdout).unwrap()
    };
    assert_snapshot!("help", get_help(&["--help"]));
    assert_snapshot!("help-scan-short", get_help(&["scan", "-h"]));
    for command in COMMANDS {
        assert_snapshot!(format!("help-{command}"), get_help(&[command, "--help"]));
    }
}
