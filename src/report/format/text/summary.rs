//! The end of a text report: causes, reproducers, problems, status and counts.

use super::writer::{BOLD, ERROR_STYLE, SUCCESS_STYLE, TextWriter, WARNING_STYLE, get_severity_style};
use crate::archive::Problem;
use crate::report::{Cause, Status, Summary, escape_invisible_chars, messages};
use crate::trace::ReproducerRow;

/// Default number of causes shown with an example and a fix. Each takes about ten lines.
pub const DETAILED_CAUSE_COUNT: usize = 3;
/// Default maximum number of causes listed.
const MAX_CAUSES: usize = 20;

impl TextWriter {
    /// Writes the first `detailed_count` causes with an example and a fix, and further ones in short form.
    pub(in crate::report) fn write_causes(&mut self, causes: &[Cause], detailed_count: usize) {
        if causes.is_empty() {
            return;
        }
        self.write_line(self.apply_style(BOLD, "CAUSES"));
        let max_count = detailed_count.max(MAX_CAUSES);
        for (index, cause) in causes.iter().take(max_count).enumerate() {
            self.write_cause(cause, index < detailed_count);
        }
        if causes.len() > max_count {
            self.write_line(format_args!("  and {} more; --all shows them", causes.len() - max_count));
        }
        if causes.len() > detailed_count {
            self.write_blank_line();
        }
    }

    fn write_cause(&mut self, cause: &Cause, is_detailed: bool) {
        let style = get_severity_style(Some(cause.severity));
        let stage =
            cause.stage.as_deref().map(|stage| format!(", from {}", escape_invisible_chars(stage))).unwrap_or_default();
        let rule = self.apply_style(BOLD, escape_invisible_chars(&cause.rule));
        let description = format!("{rule} on {}{stage}", messages::format_count_with_noun(cause.pages, "page"));
        self.write_styled_field(style, cause.severity.into(), description);
        if is_detailed {
            self.write_wrapped_field("", &messages::format_cause_title(cause));
            self.write_chain(&cause.chain);
            self.write_wrapped_field("hosts", &messages::format_hosts(&cause.hosts, 5));
            self.write_field("example", messages::format_uri(&cause.example.uri));
            cause.example.sample.iter().for_each(|sample| self.write_sample_texts(sample, style));
        } else {
            let chain = if cause.chain.0.is_empty() { String::new() } else { format!("{}; ", cause.chain) };
            self.write_wrapped_field("", &format!("{chain}on {}", messages::format_hosts(&cause.hosts, 2)));
        }
        if let Some(hint) = messages::describe_shared_text(cause) {
            self.write_wrapped_field(if is_detailed { "hint" } else { "" }, &hint);
        }
        if is_detailed {
            self.write_cause_and_fix(&cause.rule);
            self.write_blank_line();
        }
    }

    pub(in crate::report) fn write_reproducers(&mut self, reproducers: &[ReproducerRow]) {
        for reproducer in reproducers {
            self.write_heading(
                ERROR_STYLE,
                "reproducer",
                &format!("filter {}", escape_invisible_chars(&reproducer.filter)),
            );
            self.write_field("rule", self.apply_style(BOLD, escape_invisible_chars(&reproducer.rule)));
            self.write_wrapped_field("", &messages::format_message(&reproducer.message));
            self.write_field("page", messages::format_uri(&reproducer.uri));
            self.write_field("input", messages::format_inline_page(&reproducer.input));
            self.write_field("output", messages::format_inline_page(&reproducer.output));
            self.write_blank_line();
        }
    }

    pub(super) fn write_problems(&mut self, problems: &[Problem], total: u64) {
        for problem in problems {
            let heading = self.apply_style(ERROR_STYLE, "PROBLEM");
            let mut lines = problem.message.lines().map(messages::format_message);
            let first = lines.next().unwrap_or_default();
            self.write_line(format_args!(
                "{heading}  {}, offset {}: {first}",
                escape_invisible_chars(&problem.file),
                problem.offset
            ));
            // Prefix the lines of a failed filter's stderr with `|`, so that they cannot be mistaken for report lines.
            lines.take(messages::MAX_MESSAGE_LINES).for_each(|line| self.write_line(format_args!("         | {line}")));
        }
        if let Some(note) = messages::describe_omitted_problems(total, problems.len()) {
            self.write_line(note);
        }
        if total > 0 {
            self.write_blank_line();
        }
    }

    pub(in crate::report) fn write_status(&mut self, summary: &Summary) {
        let style = match summary.status {
            Status::Passed if summary.counts.damaged == 0 => SUCCESS_STYLE,
            Status::Failed => ERROR_STYLE,
            _ => WARNING_STYLE,
        };
        self.write_heading(style, summary.status.into(), &messages::format_headline(summary));
        self.write_summary_fields(summary);
    }

    pub(in crate::report) fn write_summary_fields(&mut self, summary: &Summary) {
        for (label, value) in messages::list_summary_fields(summary) {
            self.write_wrapped_field(label, &value);
        }
    }
}
