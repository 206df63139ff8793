//! Markdown for a pull request comment. Archive text appears only in code spans and blocks, where it cannot create
//! links, mentions or embedded content.

use std::io::{self, Write};

use super::text::TextWriter;
use crate::report::display_limits::{DisplayLimits, RetainedRows};
use crate::report::page_view::PageRowView;
use crate::report::{Cause, Status, Summary, messages};
use crate::rules;

pub const PAGE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 10, max_per_cause: 2, max_count: 30 };
const MAX_CAUSES: usize = 15;
/// GitHub rejects a comment of over 65,536 characters. The margin is for the final notes.
const MAX_BYTES: usize = 60_000;

/// A Markdown buffer that rejects blocks that would exceed `max_bytes`.
struct CommentBuffer {
    text: String,
    max_bytes: usize,
}

impl CommentBuffer {
    fn try_append_block(&mut self, block: &str) -> bool {
        let fits = self.text.len() + block.len() <= self.max_bytes;
        if fits {
            self.text += block;
        }
        fits
    }
}

pub fn write_document(rows: &RetainedRows, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let mut comment =
        CommentBuffer { text: format_summary(summary), max_bytes: if rows.has_limit { usize::MAX } else { MAX_BYTES } };
    if summary.counts.problems > 0 {
        comment.text += "\n### Could not check\n\n";
        let lines =
            rows.problems.iter().map(|problem| format!("- {}\n", format_code_span(&messages::format_problem(problem))));
        let shown_count = lines.take(MAX_CAUSES).filter(|line| comment.try_append_block(line)).count();
        comment.text.extend(
            messages::describe_omitted_problems(summary.counts.problems, shown_count).map(|note| format!("- {note}\n")),
        );
    }
    for reproducer in &rows.reproducers {
        comment.try_append_block(&format!(
            "\n{}",
            format_code_block(|writer| writer.write_reproducers(std::slice::from_ref(reproducer)))
        ));
    }
    if !summary.causes.is_empty() {
        comment.text += "\n### Causes\n\n| Pages | Rule | What happened | Shown | Meant | Fix |\n| ---: | --- | --- | --- | --- | --- |\n";
        let shown_count = summary
            .causes
            .iter()
            .take(MAX_CAUSES)
            .filter(|cause| comment.try_append_block(&format_cause_row(cause)))
            .count();
        if shown_count < summary.causes.len() {
            comment.text += &format!(
                "\nAnd {}.\n",
                messages::format_count_with_noun((summary.causes.len() - shown_count) as u64, "more cause")
            );
        }
    }
    if rows.iter_pages().next().is_some() {
        comment.text += "\n### Pages\n";
    }
    let oversized_count =
        rows.iter_pages().filter(|page_view| !comment.try_append_block(&format_page(page_view))).count();
    comment.text.extend(
        messages::describe_omitted_pages(rows.count_omitted_pages() + oversized_count as u64)
            .map(|note| format!("\n{note}\n")),
    );
    out.write_all(comment.text.as_bytes())
}

fn format_summary(summary: &Summary) -> String {
    let icon = match summary.status {
        Status::Passed => "✅",
        Status::Failed => "❌",
        Status::Incomplete => "⚠️",
    };
    let (command, status) = (summary.command.name(), summary.status);
    let fields = format_code_block(|writer| writer.write_summary_fields(summary));
    format!(
        "## {icon} mojiscope {command} {status}\n\n**{}.**\n\n{fields}",
        messages::capitalize_first_letter(&messages::format_headline(summary))
    )
}

fn format_cause_row(cause: &Cause) -> String {
    let rule = rules::find_rule(&cause.rule);
    let sample = cause.example.sample.as_ref();
    let stage =
        cause.stage.as_deref().map(|stage| format!(" from {}", format_code_span(&messages::format_message(stage))));
    let chain = (!cause.chain.0.is_empty()).then(|| format!("<br>_{}_", cause.chain));
    let title = rule.map_or_else(|| format_code_span(&messages::format_cause_title(cause)), |rule| rule.title().into());
    let cells = [
        messages::format_number(cause.pages),
        format!(
            "{} ({}){}",
            format_code_span(&messages::format_message(&cause.rule)),
            cause.severity,
            stage.unwrap_or_default()
        ),
        format!(
            "{title}{}<br>{}",
            chain.unwrap_or_default(),
            format_code_span(&messages::format_hosts(&cause.hosts, 3))
        ),
        sample.map(|sample| format_code_span(&messages::format_excerpt(&sample.seen))).unwrap_or_default(),
        sample
            .map(|sample| {
                sample.meant.as_deref().map_or("lost".into(), |it| format_code_span(&messages::format_excerpt(it)))
            })
            .unwrap_or_default(),
        rule.map(|rule| rule.cure().into()).unwrap_or_default(),
    ];
    format!("| {} |\n", cells.map(|cell| escape_pipes(&cell)).join(" | "))
}

/// Escapes `|`, which ends a table cell even inside a code span. A preceding backslash is separated from it, since it
/// cancels the escape in some renderers.
fn escape_pipes(cell: &str) -> String {
    cell.replace("\\|", "\\ |").replace('|', "\\|")
}

fn format_page(page_view: &PageRowView) -> String {
    // Keep the URI out of the `<summary>` element: in raw HTML, `@name` is still parsed as a mention.
    let heading = format!("**{}** {}", page_view.verdict, format_code_span(&messages::format_uri(page_view.uri)));
    if page_view.findings.is_empty() {
        return format!("\n{heading}\n");
    }
    format!(
        "\n{heading}\n<details><summary>Evidence</summary>\n\n{}\n</details>\n",
        format_code_block(|writer| writer.write_page(page_view))
    )
}

/// Returns at least `min_length` backticks, and more than the longest run of them in `text`.
fn build_code_fence(text: &str, min_length: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).fold(min_length, usize::max))
}

fn format_code_span(text: &str) -> String {
    let padding = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{0}{padding}{text}{padding}{0}", build_code_fence(text, 1))
}

fn format_code_block(write: impl FnOnce(&mut TextWriter)) -> String {
    let mut writer = TextWriter::without_colour();
    write(&mut writer);
    format!("{0}text\n{1}\n{0}\n", build_code_fence(&writer.text, 3), writer.text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_terminate_code_span_or_block() {
        assert_eq!(format_code_span("a``b"), "```a``b```");
        assert_eq!(format_code_span("`a"), "`` `a ``");
        assert_eq!(format_code_block(|writer| writer.write_line("```")), "````text\n```\n````\n");
        assert_eq!(escape_pipes("a|b\\|c"), "a\\|b\\ \\|c");
    }
}
