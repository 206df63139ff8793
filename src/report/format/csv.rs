//! CSV for spreadsheets: one line for each finding, then one summary line.

use std::borrow::Cow;
use std::io::{self, Write};

use super::{ReportFormatter, RowLayout};
use crate::report::escape::escape_and_truncate;
use crate::report::page_view::{PageRowView, REPAIRED_VERDICT};
use crate::report::{CommandKind, Row, Summary, messages};
use crate::rules::Finding;

/// Without a BOM, Excel decodes UTF-8 as the system's legacy charset.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// An Excel cell is limited to 32,767 characters, and an escaped character takes up to ten.
const MAX_CELL_CHARS: usize = 3_200;

fn get_header_line(command: CommandKind) -> &'static str {
    match command {
        CommandKind::Scan => {
            "type,verdict,uri,file,locator,declared,actual,rule,severity,count,offset,place,hex,seen,meant,chain,message"
        }
        CommandKind::Diff | CommandKind::Trace => {
            "type,verdict,uri,stage,file,locator,declared,actual,rule,severity,count,offset,place,hex,before_offset,\
             before_hex,seen,meant,chain,message"
        }
        CommandKind::Repair => {
            "type,verdict,uri,file,locator,mended,rule,severity,count,offset,place,hex,seen,meant,chain,message"
        }
        CommandKind::List => "type,uri,warc_type,media_type,status,date,length,file,locator,message",
        CommandKind::Extract => "type,uri,warc_type,reason,file,locator,message",
        CommandKind::Explain => "type,seen,meant,chain,message",
    }
}

/// Pairs of column name and value. Names that are not in the command's header are ignored.
type Cells<'a> = Vec<(&'static str, Cow<'a, str>)>;

pub struct CsvFormatter {
    command: CommandKind,
    has_written_header: bool,
}

impl CsvFormatter {
    pub fn new(command: CommandKind) -> Self {
        Self { command, has_written_header: false }
    }
}

impl ReportFormatter for CsvFormatter {
    fn encode_row(&self, row: &Row, out: &mut Vec<u8>) -> RowLayout {
        encode_lines(self.command, row, out);
        RowLayout::Line
    }

    fn write_encoded_row(&mut self, bytes: &[u8], _: RowLayout, out: &mut dyn Write) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_written_header, true) {
            out.write_all(&[BYTE_ORDER_MARK, get_header_line(self.command).as_bytes(), b"\r\n"].concat())?;
        }
        out.write_all(bytes)
    }

    fn finish(&mut self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Vec::new();
        encode_lines(self.command, &summary.clone().into(), &mut line);
        self.write_encoded_row(&line, RowLayout::Line, out)
    }
}

fn encode_lines(command: CommandKind, row: &Row, out: &mut Vec<u8>) {
    for cells in build_lines(row) {
        let value = |column| match cells.iter().find(|(name, _)| *name == column) {
            Some((_, value)) => escape_cell(value),
            None => Cow::Borrowed(if column == "type" { row.name() } else { "" }),
        };
        let values: Vec<_> = get_header_line(command).split(',').map(value).collect();
        // An import that splits at both commas and semicolons keeps a quoted cell whole.
        let has_semicolon = values.iter().any(|value| value.contains(';'));
        let quote_style = if has_semicolon { csv::QuoteStyle::NonNumeric } else { csv::QuoteStyle::Necessary };
        let mut builder = csv::WriterBuilder::new();
        builder.terminator(csv::Terminator::CRLF).quote_style(quote_style).buffer_capacity(512);
        let fields = values.iter().map(|value| value.as_bytes());
        builder.from_writer(&mut *out).write_record(fields).expect("writing to a Vec cannot fail");
    }
}

fn build_lines(row: &Row) -> Vec<Cells<'_>> {
    vec![match row {
        Row::Problem(problem) => vec![
            ("file", (*problem.file).into()),
            ("locator", problem.offset.to_string().into()),
            ("message", (&problem.message).into()),
        ],
        Row::Record(record) => vec![
            ("uri", (&record.uri).into()),
            ("warc_type", (*record.warc_type).into()),
            ("media_type", record.media_type.as_deref().unwrap_or_default().into()),
            ("status", record.status.map(|status| status.to_string()).unwrap_or_default().into()),
            ("date", record.date.as_deref().unwrap_or_default().into()),
            ("length", record.length.to_string().into()),
            ("file", (*record.file).into()),
            ("locator", (&record.locator).into()),
        ],
        Row::Text(text) => {
            vec![
                ("seen", (&text.input).into()),
                ("meant", (&text.repaired).into()),
                ("chain", text.chain.to_string().into()),
            ]
        }
        Row::Extracted(record) => vec![
            ("uri", record.uri.as_deref().unwrap_or_default().into()),
            ("warc_type", (&record.warc_type).into()),
            ("reason", record.reason.name().into()),
            ("file", (&record.file).into()),
            ("locator", (&record.locator).into()),
        ],
        Row::Culprit(reproducer) => vec![
            ("uri", (&reproducer.uri).into()),
            ("stage", (&reproducer.filter).into()),
            ("rule", (&reproducer.rule).into()),
            (
                "message",
                format!("{} Minimal input: {}", reproducer.message, messages::format_inline_page(&reproducer.input))
                    .into(),
            ),
        ],
        Row::Summary(summary) => {
            let parts: Vec<_> =
                std::iter::once(messages::format_headline(summary)).chain(messages::describe_config(summary)).collect();
            vec![("verdict", <&str>::from(summary.status).into()), ("message", parts.join("; ").into())]
        }
        _ => return row.as_page_view().map(|page_view| build_page_lines(&page_view)).unwrap_or_default(),
    }]
}

fn build_page_lines<'a>(page_view: &PageRowView<'a>) -> Vec<Cells<'a>> {
    let build_page_cells = || {
        let mut cells: Cells = Vec::with_capacity(24);
        cells.extend([
            // Programs read this column, and its released value is `mended`.
            ("verdict", if page_view.verdict == REPAIRED_VERDICT { "mended" } else { page_view.verdict }.into()),
            ("uri", page_view.uri.into()),
            ("stage", page_view.stage.unwrap_or_default().into()),
            ("file", page_view.page.file.into()),
            ("locator", page_view.page.locator.into()),
            ("declared", page_view.page.declared.map_or("", |declared| &declared.label).into()),
            ("actual", page_view.page.actual.map_or("", |actual| actual.encoding.name()).into()),
        ]);
        cells
    };
    let line = |(index, finding)| {
        let mut cells = build_page_cells();
        cells.push(("mended", if index < page_view.findings.len() { "no" } else { "yes" }.into()));
        add_finding(&mut cells, finding);
        cells
    };
    let lines: Vec<_> = page_view.iter_all_findings().enumerate().map(line).collect();
    if lines.is_empty() { vec![build_page_cells()] } else { lines }
}

fn add_finding<'a>(cells: &mut Cells<'a>, finding: &'a Finding) {
    cells.extend([
        ("rule", (*finding.rule).into()),
        ("severity", <&str>::from(finding.severity).into()),
        ("count", finding.count.to_string().into()),
        ("chain", finding.chain.to_string().into()),
        ("message", (&finding.message).into()),
    ]);
    let Some(sample) = finding.samples.first() else { return };
    cells.extend([
        ("offset", sample.offset.to_string().into()),
        ("place", sample.place.to_string().into()),
        ("hex", prefix_hex_bytes(&sample.hex).into()),
        ("seen", (&sample.seen).into()),
        ("meant", sample.meant.as_deref().unwrap_or_default().into()),
    ]);
    if let Some(before) = &sample.before {
        cells.extend([
            ("before_offset", before.offset.to_string().into()),
            ("before_hex", prefix_hex_bytes(&before.hex).into()),
        ]);
    }
}

/// Prefixes each byte of `hex` with `0x`, since a spreadsheet parses `09` as the number 9.
fn prefix_hex_bytes(hex: &str) -> String {
    if hex.is_empty() { String::new() } else { format!("0x{}", hex.replace(' ', " 0x")) }
}

/// Escapes `text` for a spreadsheet. Anything that it would parse as a formula or a time gets a leading apostrophe.
fn escape_cell(text: &str) -> Cow<'_, str> {
    let mut text = escape_and_truncate(text, MAX_CELL_CHARS);
    // Where the list separator is `;`, Excel starts a cell at each one, even within quotes that open mid-line.
    if text.split(';').skip(1).any(is_formula) {
        let parts = text.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.into() });
        text = parts.collect::<Vec<_>>().join(";").into();
    }
    let is_time = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') && text.contains(':');
    if is_formula(&text) || is_time { format!("'{text}").into() } else { text }
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_formulas_and_times() {
        for text in ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1", "1:12"] {
            assert_eq!(escape_cell(text), format!("'{text}"));
        }
        assert_eq!(escape_cell("\t=1"), "<U+0009>=1");
        assert_eq!(escape_cell("=a;=1+1; \"@b;c"), "'=a;'=1+1;' \"@b;c");
        assert_eq!(escape_cell("283"), "283");
    }
}
