//! Workflow commands, which GitHub Actions turns into annotations.

use std::io::{self, Write};

use crate::report::display_limits::{DisplayLimits, RetainedRows};
use crate::report::{Status, Summary, escape_invisible_chars, messages};
use crate::rules::{self, Severity};

/// GitHub annotates only the first ten commands of each level in a step. The rest appear only in the log.
pub const PAGE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 50, max_per_cause: 1, max_count: 100 };

pub fn write_document(rows: &RetainedRows, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    // Write the summary first, so that it is among the ten annotations.
    let level = if summary.status == Status::Passed { Severity::Notice } else { Severity::Error };
    let title = format!("mojiscope {} {}", summary.command.name(), summary.status);
    let mut lines = vec![messages::format_headline(summary)];
    lines.extend(messages::list_summary_fields(summary).into_iter().map(|(label, value)| format!("{label}: {value}")));
    lines.extend(messages::describe_omitted_pages(rows.count_omitted_pages()));
    write_annotation(out, level, "", &title, &lines)?;

    for problem in &rows.problems {
        write_annotation(out, Severity::Error, &problem.file, "Could not check", &[messages::format_problem(problem)])?;
    }
    for reproducer in &rows.reproducers {
        let lines = [
            messages::format_message(&reproducer.message),
            format!("Minimal input: {}", messages::format_inline_page(&reproducer.input)),
        ];
        write_annotation(
            out,
            Severity::Error,
            "",
            &format!("Filter {}: {}", reproducer.filter, reproducer.rule),
            &lines,
        )?;
    }
    for page_view in rows.iter_pages() {
        for finding in page_view.findings {
            let mut lines = vec![messages::format_finding_line(&page_view, finding)];
            lines.extend(rules::find_rule(&finding.rule).map(|rule| rule.cure().into()));
            write_annotation(out, finding.severity, page_view.page.file, &finding.rule, &lines)?;
        }
    }
    Ok(())
}

fn write_annotation(out: &mut dyn Write, level: Severity, file: &str, title: &str, lines: &[String]) -> io::Result<()> {
    let escape = |text: &str| text.replace('%', "%25");
    let escape_property = |text| escape(&escape_invisible_chars(text)).replace(':', "%3A").replace(',', "%2C");
    let file = if super::is_local_path(file) { format!("file={},", escape_property(file)) } else { String::new() };
    let message = lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("%0A");
    writeln!(out, "::{level} {file}title={}::{message}", escape_property(title))
}
