//! Common and format-specific output behaviour. `tests/python` validates the formats with third-party parsers.

use mojiscope::report::{CommandKind, OutputFormat, Report, ReportOptions, Totals};
use mojiscope::scan::{PageRow, Scanner};
use proptest::collection::vec;
use proptest::prelude::any;

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_archive, check_property, get_corpus_path};

/// Creates a sandbox whose `crawl.warc.gz` has one clean page and `count` garbled ones on three hosts.
fn create_sandbox(count: usize) -> Sandbox {
    let uris: Vec<_> = (0..count).map(|page| format!("http://host{}.example/{page}", page % 3)).collect();
    let pages: Vec<_> =
        uris.iter().map(|uri| (uri.as_str(), GARBLED_PAGE)).chain([("http://clean.example/", CLEAN_PAGE)]).collect();
    let sandbox = Sandbox::new();
    sandbox.write("crawl.warc.gz", build_archive(&pages));
    sandbox
}

fn list_format_names() -> impl Iterator<Item = &'static str> {
    OutputFormat::ALL.iter().map(|format| format.name())
}

#[test]
fn every_format_names_the_page_and_its_rule_for_scan_and_diff() {
    let [before, after] = ["incident/before.warc.gz", "incident/after.warc.gz"].map(get_corpus_path);
    for command in [vec!["scan", &after], vec!["diff", &before, &after]] {
        let run = |format| Sandbox::new().run(&[&command[..], &["--format", format]].concat()).assert_exit_code(1);
        let rule = run("jsonl").summary()["causes"][0]["rule"].as_str().unwrap().to_owned();
        for format in list_format_names() {
            let run = run(format);
            for expected_text in ["http://forum.example.org/t/1", &rule] {
                assert!(
                    run.stdout_text().contains(expected_text),
                    "{command:?} as {format} lacks {expected_text}:\n{}",
                    run.stdout_text()
                );
            }
        }
    }
}

#[test]
fn every_format_shows_a_problem_beside_clean_pages() {
    let sandbox = create_sandbox(0);
    for format in list_format_names() {
        sandbox.run(&["scan", "crawl.warc.gz", "--format", format]).assert_exit_code(0);
        let run = sandbox.run(&["scan", "crawl.warc.gz", "absent.warc", "--format", format]).assert_exit_code(2);
        assert!(run.stdout_text().contains("absent.warc"), "{format}:\n{}", run.stdout_text());
        assert!(
            !run.stdout_text().contains("no damage") && !run.stdout_text().contains("No damage"),
            "{format}:\n{}",
            run.stdout_text()
        );
    }
}

#[test]
fn every_format_reports_that_no_page_was_examined() {
    let sandbox = create_sandbox(1);
    for format in list_format_names() {
        let run = sandbox.run(&["scan", "crawl.warc.gz", "--exclude", ".", "--format", format]).assert_exit_code(2);
        let expected_text = if format == "jsonl" { r#""status":"incomplete""# } else { "page was examined" };
        assert!(run.stdout_text().contains(expected_text), "{format}:\n{}", run.stdout_text());
    }
}

#[test]
fn every_format_reports_too_many_missing_pages() {
    let sandbox = create_sandbox(3);
    sandbox.write("later.warc.gz", build_archive(&[("http://clean.example/", CLEAN_PAGE)]));
    for format in list_format_names() {
        let run = sandbox.run(&["diff", "crawl.warc.gz", "later.warc.gz", "--format", format]).assert_exit_code(1);
        let expected_text = if format == "jsonl" { r#""status":"failed""# } else { "3 of 4 earlier pages" };
        assert!(run.stdout_text().contains(expected_text), "{format}:\n{}", run.stdout_text());
    }
}

#[test]
fn every_format_reports_missing_pages_within_the_limit() {
    let sandbox = create_sandbox(1);
    sandbox.write("later.warc.gz", build_archive(&[("http://clean.example/", CLEAN_PAGE)]));
    let expected = "1 of 2 earlier pages removed or emptied, within --max-lost";
    for format in list_format_names().filter(|&format| format != "jsonl") {
        let run = sandbox
            .run(&["diff", "crawl.warc.gz", "later.warc.gz", "--max-lost=50", "--format", format])
            .assert_exit_code(0);
        let output = if format == "text" { run.stdout_text().lines().last().unwrap() } else { run.stdout_text() };
        assert!(output.contains(expected), "{format}:\n{}", run.stdout_text());
    }
}

#[test]
fn archive_text_cannot_inject_a_log_command() {
    let uri = "http://a.example/##[error]##vso[task.complete]##teamcity[message]section_start:1:a";
    // The text format puts `[` between `##` and the damaged character.
    let page = [GARBLED_PAGE, " ##Ã©tÃ©".as_bytes()].concat();
    let sandbox = Sandbox::new();
    sandbox.write("a.warc.gz", build_archive(&[(uri, &page)]));
    let assert_no_command = |output: &str| {
        assert!(!["##[", "##vso[", "##teamcity[", "section_start:"].iter().any(|it| output.contains(it)), "{output}");
        assert!(!output.lines().any(|line| line.trim_start().starts_with("::warning")), "{output}");
    };
    for format in list_format_names() {
        assert_no_command(sandbox.run(&["show", "a.warc.gz", "--format", format]).assert_exit_code(1).stdout_text());
    }
    assert_no_command(sandbox.run(&["explain", "a\n::warning::b"]).assert_exit_code(0).stdout_text());
    let run = sandbox.run(&["scan", "a.warc.gz", "--config", &format!("{uri}\n ::warning::b")]).assert_exit_code(2);
    assert_no_command(&run.assert_stderr_contains("warning::b").stderr);
    assert_eq!(sandbox.run(&["scan", "a.warc.gz", "--format=jsonl"]).rows("page")[0]["uri"], uri);
}

#[test]
fn csv_has_no_formula_after_a_semicolon() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc.gz", build_archive(&[("http://a.example/;=1+1", GARBLED_PAGE)]));
    let run = sandbox.run(&["scan", "a.warc.gz", "--format=csv"]).assert_exit_code(1);
    assert!(run.stdout_text().contains(r#","http://a.example/;'=1+1","#), "{}", run.stdout_text());
}

#[test]
fn junit_names_are_unique_for_several_captures() {
    let sandbox = create_sandbox(1);
    let run =
        sandbox.run(&["scan", "crawl.warc.gz", "crawl.warc.gz", "crawl.warc.gz", "--format=junit"]).assert_exit_code(1);
    for suffix in ["", " (2)", " (3)"] {
        assert_eq!(
            run.stdout_text().matches(&format!(" name=\"http://host0.example/0{suffix}\"")).count(),
            1,
            "{suffix}"
        );
    }
}

#[test]
fn every_format_escapes_control_and_bidi_characters() {
    let control_characters = "\x1b[2J\x07\u{9b}\u{202e}\u{2028}";
    let page = [GARBLED_PAGE, format!(" {control_characters} cafÃ© {control_characters}").as_bytes()].concat();
    let sandbox = Sandbox::new();
    sandbox.write("odd.warc.gz", build_archive(&[(&format!("http://odd.example/{control_characters}x"), &page)]));
    for format in list_format_names() {
        let run = sandbox.run(&["scan", "odd.warc.gz", "--format", format]).assert_exit_code(1);
        assert!(
            !run.stdout_text().contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\u{2028}']),
            "{format}: {:?}",
            run.stdout_text()
        );
    }
}

#[test]
fn every_format_gives_the_same_bytes_at_any_thread_count() {
    let sandbox = create_sandbox(300);
    for format in list_format_names() {
        let run = |threads| {
            sandbox.run(&["scan", "crawl.warc.gz", "--format", format, "--threads", threads]).assert_exit_code(1)
        };
        assert!(run("1").stdout == run("5").stdout, "{format}");
    }
}

/// Workers drop rows based on the report's state, which may be stale when they read it.
#[test]
fn a_report_does_not_depend_on_worker_lookahead() {
    let mut rows = Vec::new();
    let scanner = Scanner { all: true, ..Scanner::default() };
    scanner.scan([get_corpus_path("site.warc.gz")], |row| row.map(|row| rows.push(row))).unwrap();
    check_property(1, vec((0..5_u8, any::<u16>(), 0..rows.len()), 2_000), |pages| {
        let build_row = |(host, path, index): (u8, u16, usize)| PageRow {
            uri: format!("http://host{host}.example/{path}"),
            ..rows[index].clone()
        };
        let rows: Vec<_> = pages.into_iter().map(build_row).collect();
        for &format in OutputFormat::ALL {
            let write = |batch_size| {
                let mut out = Vec::new();
                let mut report =
                    Report::new(CommandKind::Scan, ReportOptions { format, ..ReportOptions::default() }, &mut out);
                let encoder = report.encoder();
                for batch in rows.chunks(batch_size) {
                    let prepared: Vec<_> = batch.iter().map(|row| encoder.encode_row(row.clone())).collect();
                    prepared.into_iter().try_for_each(|row| report.write_encoded_row(row)).unwrap();
                }
                report.finish(Totals { pages: rows.len() as u64, ..Totals::default() }).unwrap();
                out
            };
            assert!(write(1) == write(rows.len()), "{format}");
        }
    });
}

#[test]
fn a_list_names_the_files_when_there_are_several() {
    let sandbox = create_sandbox(0);
    sandbox.write("other crawl.warc.gz", sandbox.read("crawl.warc.gz"));
    let list_first_columns = |inputs: &[&str]| {
        let run = sandbox.run(&[&["list"], inputs].concat()).assert_exit_code(0);
        Vec::from_iter(run.stdout_text().lines().filter_map(|line| line.split_whitespace().next().map(str::to_owned)))
    };
    assert_eq!(list_first_columns(&["crawl.warc.gz"]), ["0"]);
    assert_eq!(
        list_first_columns(&["crawl.warc.gz", "other crawl.warc.gz"]),
        ["crawl.warc.gz", "other<U+0020>crawl.warc.gz"]
    );
}

#[test]
fn text_shows_the_evidence_the_cause_and_the_fix() {
    let run = Sandbox::new().run(&["scan", &get_corpus_path("incident/after.warc.gz")]).assert_exit_code(1);
    let lines =
        ["DAMAGED  http://forum", "declared  ISO-8859-1", "actual    UTF-8", "3 times; first at payload offset"];
    for expected_text in
        lines.into_iter().chain(["[Â<U+00A0>]", "[c2 a0]", "  cause  ", "  fix  ", "FAILED  1 of 1 page damaged"])
    {
        assert!(run.stdout_text().contains(expected_text), "{expected_text} is not in:\n{}", run.stdout_text());
    }
}

#[test]
fn many_pages_with_one_cause_are_grouped_in_short_output() {
    let sandbox = create_sandbox(1_200);
    let run = sandbox.run(&["scan", "crawl.warc.gz"]).assert_exit_code(1);
    assert!(run.stdout_text().lines().count() < 120, "{}", run.stdout_text());
    for expected_text in
        ["1,200 of 1,201 pages damaged", "host0.example (400)", "the same text on 1,200 pages", "more pages: --all"]
    {
        assert!(run.stdout_text().contains(expected_text), "{expected_text} is not in:\n{}", run.stdout_text());
    }
    let count_detailed_pages = |option: &[&str]| {
        sandbox.run(&[&["scan", "crawl.warc.gz"], option].concat()).stdout_text().matches("  bytes  ").count()
    };
    assert_eq!([&["--limit", "7"][..], &["--limit", "0"], &["--all"]].map(count_detailed_pages), [7, 0, 1_200]);
}

#[test]
fn a_rare_cause_is_shown_beside_a_frequent_one() {
    let sandbox = create_sandbox(1_200);
    for format in ["text", "html", "markdown", "github"] {
        let run = sandbox
            .run(&["scan", "crawl.warc.gz", &get_corpus_path("incident/after.warc.gz"), "--format", format])
            .assert_exit_code(1);
        assert!(run.stdout_text().contains("c2 a0") && run.stdout_text().contains("more pages"), "{format}");
    }
}

#[test]
fn an_annotation_is_one_line_whatever_its_text() {
    let sandbox = Sandbox::new();
    sandbox.write("a,b.warc.gz", build_archive(&[("http://odd.example/%0A::error::x", GARBLED_PAGE)]));
    let run = sandbox.run(&["scan", "a,b.warc.gz", "--format", "github"]).assert_exit_code(1);
    let lines: Vec<_> = run.stdout_text().lines().collect();
    assert!(
        matches!(lines[..], [status_line, _] if status_line.starts_with("::error title=mojiscope scan failed::")),
        "{lines:?}"
    );
    assert!(
        lines[1].starts_with("::error file=a%2Cb.warc.gz,title=") && lines[1].contains("/%250A::error"),
        "{lines:?}"
    );
}

#[test]
fn an_output_extension_of_another_format_gets_a_hint() {
    let sandbox = create_sandbox(1);
    sandbox
        .run(&["scan", "crawl.warc.gz", "-o", "report.HTML"])
        .assert_exit_code(1)
        .assert_stderr_contains("add --format html");
    assert_eq!(sandbox.run(&["scan", "crawl.warc.gz", "-o", "report.txt"]).stderr, "");
}

#[test]
fn list_rejects_a_findings_format() {
    create_sandbox(1)
        .run(&["list", "crawl.warc.gz", "--format", "sarif"])
        .assert_exit_code(2)
        .assert_stderr_contains("csv");
}
