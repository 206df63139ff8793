//! JUnit XML: a test case for each page and each problem, and one for the run as a whole.

use std::collections::HashMap;
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::{DETAILED_CAUSE_COUNT, TextWriter};
use crate::report::display_limits::{DisplayLimits, RetainedRows};
use crate::report::grouping::extract_host;
use crate::report::page_view::PageRowView;
use crate::report::{Status, Summary, escape_invisible_chars, messages};

/// Results in about 7 MB. GitLab accepts files of up to 30 MB.
pub const PAGE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 4_000, max_per_cause: 20, max_count: 5_000 };

pub fn write_document(rows: &RetainedRows, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let mut suite = TestSuite::new(format!("mojiscope {}", summary.command.name()));
    suite.add_test_case(build_summary_case(rows, summary));
    for problem in &rows.problems {
        let name = format!("{}, offset {}", escape_invisible_chars(&problem.file), problem.offset);
        let outcome = Some((NonSuccessKind::Error, "could-not-check"));
        suite.add_test_case(build_test_case(
            "problems",
            &name,
            outcome,
            &messages::format_message(&problem.message),
            &messages::format_problem(problem),
        ));
    }
    suite.add_test_cases(rows.iter_pages().map(|page_view| build_page_case(&page_view, summary)));
    deduplicate_names(&mut suite.test_cases);

    let mut report = Report::new("mojiscope");
    report.add_test_suite(suite);
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

/// Appends ` (2)`, ` (3)` and so on to repeated names: CI systems keep one test case for each class and name.
fn deduplicate_names(cases: &mut [TestCase]) {
    let mut name_counts = HashMap::new();
    for case in cases {
        loop {
            let key = (case.classname.as_deref().map(str::to_owned), case.name.as_str().to_owned());
            let count = *name_counts.entry(key).and_modify(|count| *count += 1).or_insert(1);
            if count == 1 {
                break;
            }
            case.name = format!("{} ({count})", case.name.as_str()).into();
        }
    }
}

/// Returns a test case with the status of the run, so that the report cannot pass if the run did not.
fn build_summary_case(rows: &RetainedRows, summary: &Summary) -> TestCase {
    let outcome = match summary.status {
        Status::Passed => None,
        Status::Failed => Some((NonSuccessKind::Failure, "failed")),
        Status::Incomplete => Some((NonSuccessKind::Error, "could-not-check")),
    };
    let mut writer = TextWriter::without_colour();
    writer.write_status(summary);
    writer.write_blank_line();
    writer.write_causes(&summary.causes, DETAILED_CAUSE_COUNT);
    writer.write_reproducers(&rows.reproducers);
    messages::describe_omitted_pages(rows.count_omitted_pages()).into_iter().for_each(|note| writer.write_line(note));
    build_test_case("summary", "all pages", outcome, &messages::format_headline(summary), &writer.text)
}

fn build_page_case(page_view: &PageRowView, summary: &Summary) -> TestCase {
    let failure = page_view.findings.iter().find(|finding| summary.is_failing_severity(finding.severity));
    let (rule, message) =
        failure.map(|it| (escape_invisible_chars(&it.rule), messages::format_message(&it.message))).unwrap_or_default();
    let outcome = failure.map(|_| (NonSuccessKind::Failure, &*rule));
    let mut writer = TextWriter::without_colour();
    writer.write_page(page_view);
    build_test_case(
        &messages::format_host(&extract_host(page_view.uri)),
        &messages::format_uri(page_view.uri),
        outcome,
        &message,
        &writer.text,
    )
}

fn build_test_case(
    class: &str,
    name: &str,
    outcome: Option<(NonSuccessKind, &str)>,
    message: &str,
    details: &str,
) -> TestCase {
    let mut case = TestCase::new(name, TestCaseStatus::success());
    case.set_classname(class);
    if let Some((kind, rule)) = outcome {
        case.status = TestCaseStatus::non_success(kind);
        case.status.set_type(rule).set_message(message).set_description(details);
    } else {
        case.set_system_out(details);
    }
    case
}
