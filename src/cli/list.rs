//! `mojiscope list`: prints the records of an archive, without joining segments, as rows or as a CDXJ index.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::selection::SourceArgs;
use super::shared_args::OutputArgs;
use super::{Config, Output, Status, run_report, stderr};
use crate::archive::Record;
use crate::http::Capture;
use crate::pipeline::{CdxjIndexer, CdxjWriter, IndexEvent, Pipeline, RecordRow};
use crate::report::{CommandKind, OutputFormat, Totals};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope list crawl.warc.gz --media-type text/html --status 200
  mojiscope list crawl.warc.gz --format cdxj -o crawl.cdxj     # an index for --uri")]
pub struct ListArgs {
    /// Output format; cdxj is a sorted, pywb-compatible index of the captures
    #[arg(long, ignore_case = true, default_value = "text", value_parser = build_format_parser())]
    format: ListFormat,
    /// Write to this file atomically [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy)]
enum ListFormat {
    Rows(OutputFormat),
    Cdxj,
}

fn build_format_parser() -> impl TypedValueParser<Value = ListFormat> {
    let names = OutputFormat::ALL
        .iter()
        .filter(|format| format.supports_command(CommandKind::List))
        .map(|format| format.name());
    PossibleValuesParser::new(names.chain(["cdxj"])).map(|name| name.parse().map_or(ListFormat::Cdxj, ListFormat::Rows))
}

pub fn run(args: ListArgs, _: &Config) -> Result<Status> {
    match args.format {
        ListFormat::Rows(format) => {
            let pipeline = args.source.build_pipeline_with(|options| options.read.join_segments = false)?;
            write_record_rows(
                &pipeline,
                &OutputArgs { format, output: args.output },
                args.source.list_input_files(&pipeline),
            )
        }
        ListFormat::Cdxj => {
            let indexer =
                CdxjIndexer::new(args.source.inputs.collect_inputs()?, args.source.selection.build_options()?);
            write_index(
                &indexer,
                Output::create(args.output.as_deref(), args.source.list_input_files(indexer.pipeline()))?,
            )
        }
    }
}

fn write_record_rows(pipeline: &Pipeline, output: &OutputArgs, files: Vec<PathBuf>) -> Result<Status> {
    run_report::write_record_list(output, pipeline.reader().inputs().len() > 1, files, |report| {
        let encoder = report.encoder();
        let encode_record =
            |record: &Record, capture: &Capture| Some(encoder.encode_row(RecordRow::new(record, capture)));
        let stats = pipeline.records(encode_record, |row| {
            report.write_encoded_row(row.unwrap_or_else(|problem| encoder.encode_row(problem)))?;
            // The exit status does not depend on the remaining records, so `list | head` can stop early.
            if report.is_output_closed() { Err(io::Error::from(io::ErrorKind::BrokenPipe)) } else { Ok(()) }
        })?;
        Ok(Totals { records: stats.records, skipped: stats.skipped, ..Totals::default() })
    })
}

fn write_index(indexer: &CdxjIndexer, mut output: Output) -> Result<Status> {
    let mut index = CdxjWriter::default();
    let mut unseekable = Vec::new();
    let mut has_problems = false;
    indexer.index_records(|event| {
        match event {
            IndexEvent::Line(line) => {
                return index.push(&line).context("cannot sort the index in the temporary directory");
            }
            IndexEvent::Unseekable(input) => unseekable.extend((unseekable.last() != Some(&input)).then_some(input)),
            IndexEvent::Problem(problem) => {
                has_problems = true;
                stderr::print_warning(problem);
            }
        }
        Ok(())
    })?;
    for &input in &unseekable {
        let name = indexer.pipeline().reader().inputs()[input].name();
        stderr::print_warning(format!(
            "{name} has records without a seekable offset, which are not in the index; \
             `mojiscope extract` writes a copy that is compressed record by record"
        ));
    }
    index.finish(&mut output)?;
    output.finish()?;
    Ok(if !has_problems && unseekable.is_empty() { Status::Passed } else { Status::Incomplete })
}
