//! A panic on one page becomes a problem, and the run continues.

use std::convert::Infallible;
use std::process::Command;

use mojiscope::archive::{Input, Problem};
use mojiscope::diff::{self, ChangeRow, Diff, Stage};
use mojiscope::pipeline::{Found, Options, Pipeline, Visit};

use crate::support::{CLEAN_PAGE, CommandOutput, GARBLED_PAGE, build_archive};

const URIS: [&str; 3] = ["http://a.example/first", "http://a.example/failing", "http://a.example/last"];
const FAILING_URI: &str = URIS[1];

fn build_input(body: &[u8]) -> Input {
    Input::bytes("pages.warc.gz", build_archive(&URIS.map(|uri| (uri, body))))
}

/// Returns `uri`, or panics if it is [`FAILING_URI`].
fn check_uri(uri: &str) -> String {
    assert!(uri != FAILING_URI, "injected failure");
    uri.to_owned()
}

fn collect_into<T>(results: &mut Vec<T>) -> impl FnMut(T) -> Result<(), Infallible> {
    |result| {
        results.push(result);
        Ok(())
    }
}

#[track_caller]
fn assert_only_failing_page_is_a_problem(results: &[Result<String, Problem>]) {
    let [Ok(first), Err(problem), Ok(last)] = results else { panic!("{results:?}") };
    assert_eq!([first, last], [URIS[0], URIS[2]]);
    assert!(problem.message.starts_with(FAILING_URI) && problem.message.contains("injected failure"), "{problem}");
    assert!(&*problem.file == "pages.warc.gz" && problem.offset > 0, "{problem}");
}

#[test]
fn the_pipeline_reports_the_page_and_continues() {
    let (pipeline, mut results) = (Pipeline::new([build_input(CLEAN_PAGE)], Options::default()), Vec::new());
    let Ok(stats) = pipeline.pages(|found| Some(check_uri(found.page.uri)), collect_into(&mut results));
    assert_only_failing_page_is_a_problem(&results);
    assert_eq!((stats.records, stats.pages, stats.problems, stats.skipped["unreadable"]), (3, 2, 1, 1));
}

#[test]
fn a_panic_that_does_not_depend_on_the_payload_is_reported_once() {
    let (pipeline, mut results) = (Pipeline::new([build_input(CLEAN_PAGE)], Options::default()), Vec::new());
    let Ok(stats) = pipeline.records(|record, _| Some(check_uri(&record.uri())), collect_into(&mut results));
    assert_only_failing_page_is_a_problem(&results);
    assert_eq!((stats.records, stats.problems), (3, 1));
}

/// `repair` relies on this to copy the record.
#[test]
fn a_job_over_all_records_receives_the_record_without_its_page() {
    let (pipeline, mut results) = (Pipeline::new([build_input(CLEAN_PAGE)], Options::default()), Vec::new());
    let check_page = |found: Found<'_>| check_uri(found.page.uri);
    let work = |visit: &Visit<'_>| Some((visit.found.map(check_page), visit.record.block.ends_with(CLEAN_PAGE)));
    let Ok(_) = pipeline.everything(work, collect_into(&mut results));
    assert!(matches!(results[..], [Ok((Some(_), true)), Err(_), Ok((None, true)), Ok((Some(_), true))]), "{results:?}");
}

#[test]
fn diff_reports_the_pair_and_continues() {
    let stages =
        [CLEAN_PAGE, GARBLED_PAGE].map(|body| Stage { name: body.len().to_string(), inputs: vec![build_input(body)] });
    let (diff, mut results) = (Diff::new(stages, diff::Options::default()), Vec::new());
    let Ok(counts) = diff.run(|row: ChangeRow| check_uri(&row.uri), collect_into(&mut results));
    assert_only_failing_page_is_a_problem(&results);
    assert_eq!(counts.read.problems, 1);
}

/// The test harness captures panic messages, so this runs another test of this file in a child process.
#[test]
fn a_caught_panic_prints_nothing() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", "panic_isolation::the_pipeline_reports_the_page_and_continues"]);
    let run = CommandOutput::from(command.output().unwrap()).assert_exit_code(0);
    assert!(run.stdout_text().contains("1 passed") && run.stderr.is_empty(), "{}{}", run.stdout_text(), run.stderr);
}
