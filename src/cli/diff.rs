//! `mojiscope diff`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::selection::SelectionArgs;
use super::shared_args::{CheckArgs, OutputArgs, ReaderArgs};
use super::{Config, Status, run_report};
use crate::archive::Input;
use crate::diff::{Counts, DEFAULT_MAX_LOST, Diff, Options, Stage};
use crate::pipeline::Shard;
use crate::report::{CommandKind, Totals};

#[derive(clap::Args)]
#[command(
    override_usage = "mojiscope diff [OPTIONS] <BEFORE> <AFTER> [LATER]...
       mojiscope diff [OPTIONS] --before <INPUT>... --after <INPUT>...",
    after_help = "Examples:
  mojiscope diff unfiltered.warc.gz filtered.warc.gz
  mojiscope diff crawl/ after-tika/ after-jsoup/
  mojiscope diff --before a.warc --before b.warc --after all.warc.gz"
)]
pub struct DiffArgs {
    /// The stages, earliest first: each a file, a directory, a URL, or - for stdin
    #[arg(value_name = "STAGE")]
    stages: Vec<OsString>,

    /// An input of the first stage; repeat it for more
    #[arg(long, value_name = "INPUT")]
    before: Vec<OsString>,

    /// An input of the last stage; repeat it for more
    #[arg(long, value_name = "INPUT")]
    after: Vec<OsString>,

    /// Also pair pages whose URLs differ only in this query parameter
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore_param: Vec<String>,

    #[command(flatten)]
    max_lost_args: MaxLostArgs,

    /// Compare only shard I of N of the URLs, counted from 0; `report` merges the shards
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    reader: ReaderArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    check: CheckArgs,

    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(clap::Args)]
pub struct MaxLostArgs {
    /// Fail if more than this percentage of the pages is removed or keeps under a tenth of its text
    #[arg(long, value_name = "PERCENT", default_value_t = DEFAULT_MAX_LOST, value_parser = parse_percent)]
    pub max_lost: f64,
}

pub fn run(args: DiffArgs, config: &Config) -> Result<Status> {
    let options = Options {
        pipeline: args.selection.build_options()?,
        settings: args.reader.build_settings(config)?,
        ignored_parameters: args.ignore_param.clone(),
        max_lost: args.max_lost_args.max_lost,
        shard: args.shard,
        all: args.check.all,
    };
    let diff = Diff::new(args.build_stages()?, options);
    let files = args.selection.list_input_files(&diff.inputs().cloned().collect::<Vec<_>>());
    let check = CheckArgs { has_single_input: args.after.len() <= 1, ..args.check.clone() };
    run_report::write_report(CommandKind::Diff, &args.output, &check, files, |report| {
        let encoder = report.encoder();
        let Counts { read, comparison } = diff.run(
            |row| encoder.encode_row(row),
            |row| report.write_encoded_row(row.unwrap_or_else(|problem| encoder.encode_row(problem))),
        )?;

        Ok(Totals { comparison: Some(comparison), shards: args.shard.into_iter().collect(), ..read.into() })
    })
}

impl DiffArgs {
    fn build_stages(&self) -> Result<Vec<Stage>> {
        let positional_stages = self.stages.iter().map(std::slice::from_ref);
        let sides = [&self.before[..]].into_iter().chain(positional_stages).chain([&self.after[..]]);
        let sides: Vec<_> = sides.filter(|side| !side.is_empty()).collect();
        ensure!(
            sides.len() >= 2,
            "`diff` needs two stages to compare: specify BEFORE and AFTER, or --before and --after"
        );
        let stdin_count = sides.iter().copied().flatten().filter(|input| *input == "-").count();
        ensure!(stdin_count <= 1, "only one input can be stdin; save the other to a file");
        Ok(sides.into_iter().map(build_stage).collect())
    }
}

fn build_stage(arguments: &[OsString]) -> Stage {
    let inputs: Vec<_> = arguments.iter().map(Input::new).collect();
    let name = match &inputs[..] {
        [first, others @ ..] if !others.is_empty() => format!("{} and {} more", first.name(), others.len()),
        _ => inputs.iter().map(|input| &**input.name()).collect(),
    };
    Stage { name, inputs }
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percentage =
        text.trim_end_matches('%').trim().parse().ok().filter(|percentage| (0.0..=100.0).contains(percentage));
    percentage.ok_or("expected a percentage from 0 to 100, such as 10 or 2.5%")
}
