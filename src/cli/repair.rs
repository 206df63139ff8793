//! `mojiscope repair`.

use anyhow::{Context, Result};

use super::archive_output::{self, ArchiveOutputArgs};
use super::selection::SourceArgs;
use super::shared_args::{CheckArgs, FailOnArgs, ReaderArgs};
use super::{Config, Status};
use crate::archive::Problem;
use crate::repair::{RepairOptions, run_repair};
use crate::report::{CommandKind, Totals};

#[derive(clap::Args)]
#[command(after_help = "Every record is copied. A selection only limits which pages may be repaired.
--fail-on applies to the findings that remain after the repair.

Examples:
  mojiscope repair crawl.warc.gz --dry-run
  mojiscope repair crawl.warc.gz -o repaired.warc.gz
  mojiscope repair crawls/ --risky --max-size 1G -o 'repaired-%s.warc.gz'")]
pub struct RepairArgs {
    #[command(flatten)]
    archive: ArchiveOutputArgs,
    /// Show what would change without writing an archive
    #[arg(long)]
    dry_run: bool,
    /// Also repair risky pages, which --reader decodes correctly but an indexer may not
    #[arg(long)]
    risky: bool,
    #[command(flatten)]
    fail_on: FailOnArgs,
    #[command(flatten)]
    reader: ReaderArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: RepairArgs, config: &Config) -> Result<Status> {
    let options = RepairOptions { settings: args.reader.build_settings(config)?, include_risky: args.risky };
    let pipeline = args.source.build_pipeline_with(|options| options.read.keep_streams = !args.dry_run)?;
    args.archive.write_report(
        CommandKind::Repair,
        CheckArgs { fail_on: args.fail_on, ..CheckArgs::default() },
        |report| {
            let create = || {
                let path =
                    args.archive.output.as_ref().context("no output archive: specify one with -o, or use --dry-run")?;
                args.archive.create_writer(path, args.source.list_input_files(&pipeline))
            };
            let writer = (!args.dry_run).then(create).transpose()?;
            let stats = run_repair(&pipeline, &options, writer.as_ref(), |row| {
                anyhow::Ok(match row {
                    Ok(row) => report.write_row(row),
                    Err(problem) => report.write_row(problem),
                }?)
            })?;
            if stats.records == 0 && stats.problems == 0 {
                let file = pipeline.reader().inputs().first().map_or("-".into(), |input| input.name().clone());
                report.write_row(Problem::new(
                    file,
                    0,
                    "the inputs have no records, so nothing was repaired or written",
                ))?;
            }
            let written = writer
                .filter(|_| stats.records > 0)
                .map(archive_output::finish_archive)
                .transpose()?
                .unwrap_or_default();
            Ok(Totals { written, ..stats.into() })
        },
    )
}
