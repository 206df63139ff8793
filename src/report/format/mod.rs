//! Output formats. To add one, write its module and add a variant to [`OutputFormat`].

mod csv;
mod github;
mod html;
mod jsonl;
mod junit;
mod markdown;
mod sarif;
mod text;

use std::io::{self, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::display_limits::{DisplayLimits, RetainedRows, RowAdmission, RowClass};
use super::{CommandKind, EscapeSyntax, ReportOptions, Row, Summary};

/// The output format of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr, VariantArray)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OutputFormat {
    /// Human-readable: each page with its evidence, then the causes
    Text,
    /// JSON Lines: every row, for programs and for `mojiscope report`
    Jsonl,
    /// One file to open in a browser or to mail
    Html,
    /// A table for a spreadsheet
    Csv,
    /// A comment for a pull request
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, for the test view of a CI system
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

/// Converts rows to one output format.
///
/// A report creates two instances. The worker threads share one and call only [`encode_row`](Self::encode_row). The
/// writer thread owns the other and calls the remaining methods in row order.
pub(super) trait ReportFormatter: Send + Sync {
    /// Encodes `row` into the empty buffer `out` if its output is independent of other rows. Otherwise leaves `out`
    /// empty, and the row is passed to [`write_row`](Self::write_row).
    fn encode_row(&self, _row: &Row, _out: &mut Vec<u8>) -> RowLayout {
        RowLayout::Line
    }

    /// Writes the output of [`encode_row`](Self::encode_row).
    fn write_encoded_row(&mut self, bytes: &[u8], _layout: RowLayout, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(bytes)
    }

    /// Writes a row that was not encoded, or retains it until [`finish`](Self::finish).
    fn write_row(&mut self, _row: Row, _out: &mut dyn Write) -> io::Result<RowAdmission> {
        Ok(RowAdmission::Rejected)
    }

    /// Drops the buffered output of a call to [`write_row`](Self::write_row) that panicked.
    fn discard_partial_row(&mut self) {}

    /// Counts a page that a worker dropped because [`write_row`](Self::write_row) had rejected its class.
    fn count_omitted_page(&mut self, _row_class: RowClass) {}

    /// Writes the retained rows and `summary`.
    fn finish(&mut self, summary: &Summary, out: &mut dyn Write) -> io::Result<()>;
}

/// Determines the spacing around an encoded row in text output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum RowLayout {
    /// An item of a list.
    #[default]
    Line,
    /// A detailed page, which blank lines separate from adjacent rows.
    Block,
}

/// The formatter of a format that retains a limited number of rows and writes one document at the end.
struct DocumentFormatter<F> {
    rows: RetainedRows,
    write_document: F,
}

impl<F> DocumentFormatter<F>
where
    F: Fn(&RetainedRows, &Summary, &mut dyn Write) -> io::Result<()> + Send + Sync,
{
    fn new(default_limits: DisplayLimits, options: &ReportOptions, write_document: F) -> Self {
        Self {
            rows: RetainedRows::new(options.limit.map_or(default_limits, DisplayLimits::from_max_count), options),
            write_document,
        }
    }
}

impl<F> ReportFormatter for DocumentFormatter<F>
where
    F: Fn(&RetainedRows, &Summary, &mut dyn Write) -> io::Result<()> + Send + Sync,
{
    fn write_row(&mut self, row: Row, _: &mut dyn Write) -> io::Result<RowAdmission> {
        Ok(self.rows.try_retain_row(row))
    }

    fn count_omitted_page(&mut self, row_class: RowClass) {
        self.rows.count_page(row_class);
    }

    fn finish(&mut self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        (self.write_document)(&self.rows, summary, out)
    }
}

/// Returns true if `file` is a local path, which a code hosting service can link to.
fn is_local_path(file: &str) -> bool {
    !matches!(file, "" | "-") && !crate::archive::remote::is_http_url(file)
}

impl OutputFormat {
    /// All formats.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns the name that `--format` takes.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the usual file extension, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Text | Self::Github => "txt",
            Self::Markdown => "md",
            Self::Junit => "xml",
            Self::Jsonl | Self::Html | Self::Csv | Self::Sarif => self.name(),
        }
    }

    pub(super) fn create_formatter(self, command: CommandKind, options: &ReportOptions) -> Box<dyn ReportFormatter> {
        match self {
            Self::Text => Box::new(text::TextFormatter::new(command, options)),
            Self::Jsonl => Box::new(jsonl::JsonlFormatter),
            Self::Csv => Box::new(csv::CsvFormatter::new(command)),
            Self::Html => Box::new(DocumentFormatter::new(html::PAGE_LIMITS, options, html::write_document)),
            Self::Markdown => {
                Box::new(DocumentFormatter::new(markdown::PAGE_LIMITS, options, markdown::write_document))
            }
            Self::Sarif => Box::new(DocumentFormatter::new(sarif::PAGE_LIMITS, options, sarif::write_document)),
            Self::Junit => Box::new(DocumentFormatter::new(junit::PAGE_LIMITS, options, junit::write_document)),
            Self::Github => Box::new(DocumentFormatter::new(github::PAGE_LIMITS, options, github::write_document)),
        }
    }

    pub(super) fn get_escape_syntax(self) -> EscapeSyntax {
        match self {
            Self::Text | Self::Csv | Self::Markdown => EscapeSyntax::Text,
            Self::Github => EscapeSyntax::WorkflowCommands,
            Self::Jsonl | Self::Sarif => EscapeSyntax::Json,
            Self::Html | Self::Junit => EscapeSyntax::Markup,
        }
    }

    /// Returns true if this format can represent the rows of `command`.
    pub fn supports_command(self, command: CommandKind) -> bool {
        command.is_check_command() || matches!(self, Self::Text | Self::Jsonl | Self::Csv)
    }
}

/// The error for a string that is not the name of an [`OutputFormat`].
#[derive(Debug, thiserror::Error)]
#[error("unknown format {0:?}; use one of {names}", names = OutputFormat::ALL.iter().map(|it| it.name()).collect::<Vec<_>>().join(", "))]
pub struct ParseFormatError(String);

impl FromStr for OutputFormat {
    type Err = ParseFormatError;

    fn from_str(name: &str) -> Result<Self, ParseFormatError> {
        let has_name = |format: &Self| format.name().eq_ignore_ascii_case(name);
        Self::ALL.iter().copied().find(has_name).ok_or_else(|| ParseFormatError(name.into()))
    }
}
