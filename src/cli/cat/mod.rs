//! `mojiscope cat`: prints the payload, headers, raw bytes or decoded text of a record.

mod print;
mod select;
mod terminal_escape;

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::selection::SourceArgs;
use super::shared_args::ReaderArgs;
use super::{Config, Output, Status};
use crate::archive::{Locator, remote};
use crate::pipeline::Pipeline;
use print::{RecordPart, RecordPrinter};
use select::{CaptureSelector, SelectedCapture};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope cat crawl.warc.gz --uri http://forum.example.org/t/1 | hexdump -C
  mojiscope cat crawl.warc.gz --at 1234 --headers")]
pub struct CatArgs {
    /// The record at this locator, as `list` and `scan` print it
    #[arg(long, value_name = "LOCATOR", conflicts_with_all = ["uri", "uris_from"])]
    at: Option<Locator>,
    /// Which capture of a URL: first, last, all, or a number from 1 [default: first, with a warning if there are more]
    #[arg(long, value_name = "WHICH")]
    capture: Option<CaptureSelector>,
    /// Print the record's header and its HTTP header
    #[arg(long, group = "part")]
    headers: bool,
    /// Print the whole record as it is stored, uncompressed
    #[arg(long, group = "part")]
    raw: bool,
    /// Print the page as --reader decodes it, in UTF-8
    #[arg(long, group = "part")]
    text: bool,
    #[command(flatten)]
    reader: ReaderArgs,
    /// Write to this file atomically [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

impl CatArgs {
    fn get_record_part(&self) -> RecordPart {
        match self {
            Self { headers: true, .. } => RecordPart::Headers,
            Self { raw: true, .. } => RecordPart::Raw,
            Self { text: true, .. } => RecordPart::Text(self.reader.reader),
            _ => RecordPart::Payload,
        }
    }
}

pub fn run(args: CatArgs, _: &Config) -> Result<Status> {
    let (inputs, mut options) = (args.source.inputs.collect_inputs()?, args.source.selection.build_options()?);
    let is_selective = !options.selection.is_everything();
    let needs_payload = matches!(args.get_record_part(), RecordPart::Payload | RecordPart::Text(_));
    options.selection.default_to_captures();
    options.read.join_segments = needs_payload;
    // Records are located first and fetched afterwards. A URL can be requested again, but a pipe must be spooled.
    options.read.keep_streams = !inputs.iter().all(|input| remote::is_http_url(input.name()));
    let pipeline = Pipeline::new(inputs, options);
    let mut output = Output::create(args.output.as_deref(), args.source.list_input_files(&pipeline))?;
    let (mut captures, mut status) = match args.at {
        Some(locator) => (vec![find_record_at(&pipeline, locator)?], Status::Passed),
        None => select::select_captures(&pipeline, args.capture, is_selective)?,
    };
    if needs_payload {
        status = status.max(select::resolve_revisits(&pipeline, &mut captures));
    }
    // Return before `finish`, so that an existing output file is not replaced by an empty one.
    if captures.is_empty() {
        return Ok(Status::Incomplete);
    }

    let mut printer = RecordPrinter::new(pipeline.reader(), args.get_record_part());
    for record in captures {
        status = status.max(printer.print_record(record, &mut output)?);
    }
    output.finish()?;
    Ok(status)
}

fn find_record_at(pipeline: &Pipeline, locator: Locator) -> Result<SelectedCapture> {
    let inputs = 0..pipeline.reader().inputs().len();
    let (records, failures): (Vec<_>, Vec<_>) = inputs
        .map(|input| pipeline.reader().stream(input, locator).map(|start| SelectedCapture::new(&start.record())))
        .partition(Result::is_ok);
    let mut records = records.into_iter().flatten();
    match (records.next(), records.next(), failures.into_iter().find_map(Result::err)) {
        (Some(only), None, _) => Ok(only),
        (None, _, Some(problem)) => Err(problem.into()),
        _ => bail!("several inputs have a record at {locator}; name only the file that `list` gave with it"),
    }
}
