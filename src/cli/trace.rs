//! `mojiscope trace`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::selection::{SourceArgs, parse_seconds, parse_size};
use super::shared_args::{CheckArgs, OutputArgs, ReaderArgs};
use super::{Config, Status, run_report, signals};
use crate::archive::writer::{Safeguards, WriteOptions, Writer};
use crate::report::{CommandKind, Totals};
use crate::trace::{self, Filter, TraceEvent, TraceOptions, Tracer};

const AFTER_HELP: &str = "\
A filter is a shell command. It reads one page on stdin and writes it to stdout, with these variables set:
  MOJISCOPE_URI, MOJISCOPE_CONTENT_TYPE   the page's URL and Content-Type
  MOJISCOPE_CHARSET                       the encoding that a browser decodes it with
  MOJISCOPE_CONTENT_TYPE_FILE             write a new Content-Type to this file to change it
A command with {in} and {out} instead maps one whole WARC to another; {in-stem} and {out-stem} lack the .warc.
Without INPUT, built-in probe pages are used.

Examples:
  mojiscope trace --filter a=cat --filter 'b=iconv -f latin1 -t utf-8' --filter c=cat
  mojiscope trace sample.warc.gz --filter 'scraper=./refilter --in {in} --out {out}'
  mojiscope trace --write-probes probes.warc.gz";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct TraceArgs {
    /// A filter to run (repeatable); they run in the order given
    #[arg(long = "filter", value_name = "NAME=COMMAND")]
    filters: Vec<Filter>,
    /// Timeout of a filter for one page, or for each 100 pages of an archive
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "30")]
    timeout: Duration,
    /// Maximum output of a filter beyond ten times the size of its input
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "16M")]
    max_output: u64,
    /// Maximum number of filter runs to minimize the reproducer of one failure
    #[arg(long, value_name = "N", default_value_t = TraceOptions::default().max_minimize_runs)]
    shrink_runs: usize,
    /// Keep the archive of each stage in this directory, for `show`, `cat` and `diff`
    #[arg(long, value_name = "DIRECTORY")]
    keep: Option<PathBuf>,
    /// Only write the probe pages: as a WARC if PATH contains .warc, otherwise as a directory
    #[arg(long, value_name = "PATH")]
    write_probes: Option<PathBuf>,
    /// Let --write-probes replace existing files
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    max_lost_args: super::diff::MaxLostArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    reader: ReaderArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: TraceArgs, config: &Config) -> Result<Status> {
    if let Some(path) = &args.write_probes {
        ensure!(args.source.inputs.is_empty(), "--write-probes takes no input");
        return write_probes(path, args.force);
    }
    let source = if args.source.inputs.is_empty() { None } else { Some(args.source.build_pipeline()?) };
    let tracer = create_tracer(&args, config)?;
    let workspace = tracer.workspace().clone();
    trace::become_subreaper();
    let _cleanup = signals::register_cleanup(move || {
        workspace.cancel_runs();
        trace::kill_descendants();
    });
    let files = source.as_ref().map(|source| args.source.list_input_files(source)).unwrap_or_default();
    let status = run_report::write_report(CommandKind::Trace, &args.output, &args.check, files, |report| {
        let source = match source {
            Some(source) => source,
            None => tracer.create_probe_pipeline(args.source.selection.build_options()?)?,
        };
        let counts = tracer.run(&source, |event| {
            // Do not report the failure of a filter that Ctrl-C terminated.
            signals::exit_if_signalled();
            anyhow::Ok(match event {
                TraceEvent::Change(row) => report.write_row(*row),
                TraceEvent::Reproducer(row) => report.write_row(row),
                TraceEvent::Problem(problem) => report.write_row(problem),
            }?)
        })?;
        Ok(Totals { comparison: Some(counts.comparison), ..counts.read.into() })
    });
    trace::kill_descendants();
    status
}

fn create_tracer(args: &TraceArgs, config: &Config) -> Result<Tracer> {
    ensure!(!args.filters.is_empty(), "no filter: specify one or more as --filter NAME=COMMAND (see --help)");
    let mut names = HashSet::new();
    if let Some(duplicate) = args.filters.iter().find(|filter| !names.insert(filter.name())) {
        bail!("two filters are called {}; each --filter needs a unique name", duplicate.name());
    }
    let options = TraceOptions {
        filters: args.filters.clone(),
        timeout: args.timeout,
        max_output: args.max_output,
        max_minimize_runs: args.shrink_runs,
        settings: args.reader.build_settings(config)?,
        max_lost: args.max_lost_args.max_lost,
        all: args.check.all,
    };
    let tracer = Tracer::new(options).context("cannot create a temporary directory; check TMPDIR")?;
    Ok(match &args.keep {
        Some(directory) => tracer.with_stage_directory(directory.clone()),
        None => tracer,
    })
}

fn write_probes(path: &Path, force: bool) -> Result<Status> {
    signals::install_signal_handlers();
    let safeguards = Safeguards { force, ..Safeguards::default() };
    if path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(".warc")) {
        let writer = Writer::create(path, WriteOptions { safeguards, ..WriteOptions::default() })?;
        trace::write_probe_archive(&writer)?;
        writer.finish()?;
    } else {
        trace::write_probe_directory(path, &safeguards)?;
    }
    Ok(Status::Passed)
}
