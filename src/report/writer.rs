//! The report writer: counts rows, passes them to a formatter and appends the summary.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::baseline::{Baseline, BaselineStats};
use super::display_limits::RowAdmission;
use super::format::{OutputFormat, ReportFormatter};
use super::grouping::CauseGrouper;
use super::log_commands::LogCommandEscaper;
use super::row::{Row, RowOrigin};
use super::row_encoder::{EncodedRow, RowEncoder, RowMetadata};
use super::summary::{CommandKind, Summary, Totals};
use crate::panic_boundary::catch_panic;
use crate::rules::Severity;

/// The capacity of a pipe on Linux.
const BUFFER_BYTES: usize = 64 * 1024;

/// The options of a [`Report`].
#[derive(Clone, Debug)]
pub struct ReportOptions {
    /// The format to write.
    pub format: OutputFormat,
    /// Whether text output uses ANSI styles.
    pub colour: bool,
    /// Whether to list clean and unchanged pages too.
    pub includes_all_pages: bool,
    /// Whether a text listing of records has a file column. Required if there are several inputs.
    pub includes_file_names: bool,
    /// The lowest severity that fails the run, if any does.
    pub fail_on: Option<Severity>,
    /// The maximum number of pages shown in detail, overriding the format's default. JSON Lines and CSV ignore it.
    pub limit: Option<usize>,
    /// Accepted findings, which are hidden and do not fail the run.
    pub baseline: Option<Baseline>,
    /// The path at which to save the findings of this run as a baseline. They then count as baselined.
    pub write_baseline: Option<PathBuf>,
    /// Whether all pages are from one file or directory. It then matches a baseline of one input under any name.
    pub has_single_input: bool,
    /// The configuration file to name in the summary.
    pub config_file: Option<String>,
    /// Edits the message of each problem before it is formatted.
    pub rewrite_problem: Option<fn(&mut String)>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        let fail_on = Some(Severity::Error);
        Self {
            format: OutputFormat::Text,
            colour: false,
            includes_all_pages: false,
            includes_file_names: false,
            fail_on,
            limit: None,
            baseline: None,
            write_baseline: None,
            has_single_input: false,
            config_file: None,
            rewrite_problem: None,
        }
    }
}

/// Writes rows in one format, and then their summary.
pub struct Report<W: Write> {
    encoder: RowEncoder,
    formatter: Box<dyn ReportFormatter>,
    out: BufWriter<LogCommandEscaper<BrokenPipeGuard<W>>>,
    summary: Summary,
    grouping: CauseGrouper,
    baselined_count: u64,
    new_baseline: Baseline,
}

impl<W: Write> Report<W> {
    /// Creates a report that writes the rows of `command` to `out`.
    pub fn new(command: CommandKind, options: ReportOptions, out: W) -> Self {
        let grouping = CauseGrouper::default();
        let out = LogCommandEscaper::new(BrokenPipeGuard { out, is_closed: false }, options.format.get_escape_syntax());
        Self {
            formatter: options.format.create_formatter(command, &options),
            out: BufWriter::with_capacity(BUFFER_BYTES, out),
            summary: Summary::new(command, options.fail_on),
            baselined_count: 0,
            new_baseline: Baseline::default(),
            encoder: RowEncoder::new(command, options, grouping.examples()),
            grouping,
        }
    }

    pub(super) fn command(&self) -> CommandKind {
        self.summary.command
    }

    /// Returns an encoder for the worker threads.
    pub fn encoder(&self) -> RowEncoder {
        self.encoder.clone()
    }

    /// Adds a row.
    pub fn write_row(&mut self, row: impl Into<Row>) -> io::Result<()> {
        self.write_encoded_row(self.encoder.encode_row(row))
    }

    /// Adds a row that this report's [`row_encoder`](Self::row_encoder) has encoded.
    pub fn write_encoded_row(&mut self, EncodedRow { bytes: encoded, layout, metadata }: EncodedRow) -> io::Result<()> {
        let Some(metadata) = metadata else { return self.formatter.write_encoded_row(&encoded, layout, &mut self.out) };
        let RowMetadata {
            row,
            row_class,
            counts,
            group_keys: keys,
            unlisted_notices,
            baselined_count,
            baseline_records,
            suppressions,
        } = *metadata;
        // Reproducers come after their pages. Hide a reproducer if all findings of its rule are baselined.
        if matches!(row.as_deref(), Some(Row::Culprit(reproducer)) if self.baselined_count > 0 && !self.grouping.has_rule(&reproducer.rule))
        {
            return Ok(());
        }
        self.summary.counts += counts;
        self.summary.totals.unlisted_notices += unlisted_notices;
        suppressions.into_iter().for_each(|suppression| self.summary.totals.config.count_suppression(suppression));
        self.baselined_count += baselined_count;
        self.new_baseline.extend(baseline_records);
        if let Some(keys) = keys {
            self.grouping.group_page(keys, row.as_deref().and_then(Row::as_page_view).as_ref());
        }
        match (row, row_class) {
            _ if !encoded.is_empty() => self.formatter.write_encoded_row(&encoded, layout, &mut self.out)?,
            (Some(row), _) => {
                let origin = RowOrigin::new(&row);
                match catch_panic(|| self.formatter.write_row(*row, &mut self.out)) {
                    Ok(admission) => {
                        if let (RowAdmission::Rejected, Some(row_class)) = (admission?, row_class) {
                            self.encoder.mark_class_rejected(row_class);
                        }
                    }
                    Err(error) => {
                        self.formatter.discard_partial_row();
                        self.write_row(origin.into_problem(&error))?;
                    }
                }
            }
            (None, Some(row_class)) => self.formatter.count_omitted_page(row_class),
            (None, None) => {}
        }
        Ok(())
    }

    /// Returns true if a write failed with a broken pipe. Rows are still counted, so the status remains correct.
    pub fn is_output_closed(&self) -> bool {
        self.out.get_ref().get_ref().is_closed
    }

    /// Writes the summary, and the baseline if `ReportOptions::write_baseline` is set.
    pub fn finish(mut self, totals: Totals) -> io::Result<Summary> {
        let mut summary = self.summary;
        summary.totals += totals;
        summary.totals.config.files.extend(self.encoder.options().config_file.clone());
        summary.counts.notices += summary.totals.unlisted_notices;
        (summary.causes, summary.hosts, summary.encodings) = self.grouping.finish();

        let baseline_stats = match self.encoder.options() {
            // A run with no pages must not overwrite an existing baseline.
            ReportOptions { write_baseline: Some(_), .. } if summary.totals.pages == 0 => None,
            ReportOptions { write_baseline: Some(path), has_single_input, .. } => {
                self.new_baseline.has_single_input = *has_single_input;
                self.new_baseline.write_file(path).map_err(io::Error::other)?;
                Some(BaselineStats::from_written_baseline(&self.new_baseline, self.baselined_count))
            }
            ReportOptions { baseline, .. } => {
                baseline.as_ref().map(|baseline| BaselineStats::from_applied_baseline(baseline, self.baselined_count))
            }
        };
        summary.totals += Totals { baseline: baseline_stats, ..Totals::default() };
        summary.status = summary.compute_status();

        self.formatter.finish(&summary, &mut self.out)?;
        self.out.flush()?;
        Ok(summary)
    }
}

/// A writer that discards output after a broken pipe, as when piped to `head`.
struct BrokenPipeGuard<W> {
    out: W,
    is_closed: bool,
}

impl<W: Write> BrokenPipeGuard<W> {
    fn run_unless_closed(&mut self, action: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
        if !self.is_closed {
            match action(&mut self.out) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
                result => return result,
            }
        }
        Ok(())
    }
}

impl<W: Write> Write for BrokenPipeGuard<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.run_unless_closed(|out| out.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.run_unless_closed(W::flush)
    }
}
