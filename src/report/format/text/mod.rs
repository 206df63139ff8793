//! Human-readable text. Pages are written as they are found. The summary comes last, so that it stays on the screen.

mod detail;
mod other_rows;
mod page;
mod summary;
mod writer;

use std::io::{self, Write};

pub(super) use summary::DETAILED_CAUSE_COUNT;
use writer::DIMMED;
pub(in crate::report) use writer::TextWriter;

use super::{ReportFormatter, RowLayout};
use crate::report::display_limits::{DisplayLimits, PageQuota, RetainedRows, RowAdmission, RowClass};
use crate::report::page_view::PageRowView;
use crate::report::{CommandKind, ReportOptions, Row, Status, Summary, messages};
use crate::rules::Severity;
use crate::scan::PageRow;

/// Limits on the pages shown with evidence, for errors and for other severities. More pages of one cause would be
/// redundant.
const DETAILED_ERROR_LIMITS: DisplayLimits = DisplayLimits { initial_count: 0, max_per_cause: 3, max_count: 12 };
const DETAILED_NON_ERROR_LIMITS: DisplayLimits = DisplayLimits { initial_count: 0, max_per_cause: 2, max_count: 4 };
/// Limits on the additional pages that are listed in one line each.
const ONE_LINE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 30, max_per_cause: 1, max_count: 40 };

pub struct TextFormatter {
    command: CommandKind,
    includes_all_pages: bool,
    /// If true, every page is shown, so its output is independent of earlier pages.
    is_unlimited: bool,
    includes_file_names: bool,
    error_quota: PageQuota,
    /// `None` if `ReportOptions::limit` is set. All severities then share `error_quota`.
    non_error_quota: Option<PageQuota>,
    retained_rows: RetainedRows,
    writer: TextWriter,
    detailed_page_count: u64,
    /// True if the last output was a list item, so that the next block needs a blank line before it.
    is_in_list: bool,
}

impl TextFormatter {
    pub fn new(command: CommandKind, options: &ReportOptions) -> Self {
        let limit = options.limit;
        Self {
            command,
            includes_all_pages: options.includes_all_pages,
            is_unlimited: options.includes_all_pages && limit.is_none(),
            includes_file_names: options.includes_file_names,
            error_quota: PageQuota::new(limit.map_or(DETAILED_ERROR_LIMITS, DisplayLimits::from_max_count)),
            non_error_quota: limit.is_none().then(|| PageQuota::new(DETAILED_NON_ERROR_LIMITS)),
            retained_rows: RetainedRows::new(
                if limit.is_some() { DisplayLimits::from_max_count(0) } else { ONE_LINE_LIMITS },
                options,
            ),
            writer: TextWriter::new(options.colour),
            detailed_page_count: 0,
            is_in_list: false,
        }
    }

    fn encode_page(&self, page_view: &PageRowView, out: &mut Vec<u8>) -> RowLayout {
        let mut writer = TextWriter::new(self.writer.uses_colour);
        let layout = if page_view.iter_all_findings().next().is_some() {
            writer.write_page(page_view);
            writer.write_blank_line();
            RowLayout::Block
        } else {
            writer.write_page_line(page_view);
            RowLayout::Line
        };
        *out = writer.text.into_bytes();
        layout
    }

    fn end_list(&mut self) {
        if std::mem::take(&mut self.is_in_list) {
            self.writer.write_blank_line();
        }
    }

    fn write_or_retain_page(&mut self, row: Row) -> RowAdmission {
        let Some(page_view) = row.as_page_view() else { return self.retained_rows.try_retain_row(row) };
        let row_class = RowClass::from_page(&page_view);
        let quota = match &mut self.non_error_quota {
            Some(non_error_quota) if row_class.max_severity() < Some(Severity::Error) => non_error_quota,
            _ => &mut self.error_quota,
        };
        if row_class.max_severity().is_some() && quota.try_accept_page(row_class) {
            self.end_list();
            self.writer.write_page(&page_view);
            self.writer.write_blank_line();
            self.detailed_page_count += 1;
            RowAdmission::Accepted
        } else {
            self.retained_rows.try_retain_row(row)
        }
    }

    fn write_buffer(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.writer.text.as_bytes())?;
        self.writer.text.clear();
        Ok(())
    }

    fn write_remaining_pages(&mut self) {
        for page_view in self.retained_rows.iter_pages() {
            self.writer.write_page_line(&page_view);
            self.is_in_list = true;
        }
        let hint = "--all shows every page in full, --format html or jsonl -o FILE saves them";
        match self.retained_rows.count_omitted_pages() {
            0 if !self.is_in_list => return,
            0 => self.writer.write_line(self.writer.apply_style(DIMMED, format_args!("({hint})"))),
            omitted_count => self.writer.write_line(format_args!(
                "and {}: {hint}",
                messages::format_count_with_noun(omitted_count, "more page")
            )),
        }
        self.writer.write_blank_line();
    }
}

impl ReportFormatter for TextFormatter {
    fn encode_row(&self, row: &Row, out: &mut Vec<u8>) -> RowLayout {
        match row {
            Row::Record(record) => other_rows::encode_record(record, self.includes_file_names, out),
            Row::Page(PageRow { detail: Some(_), .. }) => {}
            _ if self.is_unlimited => {
                return row.as_page_view().map_or(RowLayout::Line, |page_view| self.encode_page(&page_view, out));
            }
            _ => {}
        }
        RowLayout::Line
    }

    fn write_encoded_row(&mut self, bytes: &[u8], layout: RowLayout, out: &mut dyn Write) -> io::Result<()> {
        if layout == RowLayout::Block {
            self.end_list();
            self.write_buffer(out)?;
            self.detailed_page_count += 1;
        } else {
            self.is_in_list = self.command != CommandKind::List;
        }
        out.write_all(bytes)
    }

    fn write_row(&mut self, row: Row, out: &mut dyn Write) -> io::Result<RowAdmission> {
        let (detailed_page_count, mut admission) = (self.detailed_page_count, RowAdmission::Accepted);
        match &row {
            Row::Page(page @ PageRow { detail: Some(detail), .. }) => {
                self.writer.write_page_detail(page, detail);
                self.writer.write_blank_line();
                self.detailed_page_count += 1;
            }
            Row::Text(explanation) => self.writer.write_explanation(explanation),
            Row::Extracted(record) => {
                self.writer.write_extracted_record(record);
                self.is_in_list = true;
            }
            _ => admission = self.write_or_retain_page(row),
        }
        self.write_buffer(out)?;
        // Flush, so that the first pages of a long run appear immediately.
        if self.detailed_page_count > detailed_page_count && self.non_error_quota.is_some() {
            out.flush()?;
        }
        Ok(admission)
    }

    fn discard_partial_row(&mut self) {
        self.writer.text.clear();
    }

    fn count_omitted_page(&mut self, row_class: RowClass) {
        self.retained_rows.count_page(row_class);
    }

    fn finish(&mut self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        self.end_list();
        self.write_remaining_pages();
        // In a short run, each page already has its example and fix. A single page needs no grouping.
        let is_short =
            self.detailed_page_count <= DETAILED_ERROR_LIMITS.max_count as u64 && self.retained_rows.is_empty();
        let detailed_count = match (is_short, self.includes_all_pages) {
            (true, _) => 0,
            (false, true) => usize::MAX,
            (false, false) => DETAILED_CAUSE_COUNT,
        };
        if self.command == CommandKind::Repair {
            self.writer.write_causes(&summary.causes, detailed_count.max(DETAILED_CAUSE_COUNT));
        } else if !is_short || self.detailed_page_count > 1 {
            self.writer.write_causes(&summary.causes, detailed_count);
        }
        self.writer.write_reproducers(&self.retained_rows.reproducers);
        self.writer.write_problems(&self.retained_rows.problems, summary.counts.problems);
        // The output of `list` and `explain` needs no summary, and is often piped to another program.
        if !matches!(self.command, CommandKind::List | CommandKind::Explain) || summary.status == Status::Incomplete {
            self.writer.write_status(summary);
        }
        self.write_buffer(out)
    }
}
