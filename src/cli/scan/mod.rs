//! `mojiscope scan`.

mod resume;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::selection::SourceArgs;
use super::shared_args::{CheckArgs, OutputArgs, ReaderArgs};
use super::{Config, Status, run_report, stderr};
use crate::archive::{Input, Problem};
use crate::pipeline::Shard;
use crate::pipeline::{Found, Pipeline};
use crate::report::{CommandKind, EncodedRow, Report, Totals, UriCoverage};
use crate::rules::{self, RuleId, Settings, Verdict};
use crate::scan::{PageRow, Scanner};
use resume::PerInputResults;

#[derive(clap::Args)]
#[command(mut_args = shorten_help, after_help = "Examples:
  mojiscope scan crawl.warc.gz
  mojiscope scan crawls/ --format html -o report.html
  mojiscope scan crawl.warc.gz --shows 'Â'
  mojiscope scan crawls/ --shard 0/4 --output-dir results --resume")]
pub struct ScanArgs {
    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    check: CheckArgs,

    #[command(flatten)]
    reader: ReaderArgs,

    /// Report only pages that display TEXT, including clean ones
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    shows: Option<String>,

    #[command(flatten)]
    source: SourceArgs,

    /// Scan every Nth input file, starting at index I (from 0)
    #[arg(long, value_name = "I/N", help_heading = SHARDING_HEADING)]
    shard: Option<Shard>,

    /// Also save one JSON Lines result for each input in this directory
    #[arg(long, value_name = "DIRECTORY", help_heading = SHARDING_HEADING)]
    output_dir: Option<PathBuf>,

    /// Reuse the results in --output-dir that were finished on the same input with the same options
    #[arg(long, help_heading = SHARDING_HEADING)]
    resume: bool,
}

const SHARDING_HEADING: &str = "Sharding";

/// The options that `-h` lists, few enough to fit on one screen. `--help` lists all.
const SHORT_HELP_OPTIONS: [&str; 9] =
    ["format", "output", "all", "fail-on", "baseline", "reader", "shows", "uri", "threads"];

fn shorten_help(arg: clap::Arg) -> clap::Arg {
    let is_hidden = arg.get_long().is_some_and(|name| !SHORT_HELP_OPTIONS.contains(&name));
    arg.hide_short_help(is_hidden)
}

pub fn run(args: ScanArgs, config: &Config) -> Result<Status> {
    ensure!(!args.resume || args.output_dir.is_some(), "--resume needs --output-dir, where the results are saved");
    let settings = Settings { shows: args.shows, ..args.reader.build_settings(config)? };
    let scanner = Scanner { settings, all: args.check.all };

    let mut options = args.source.selection.build_options()?;
    options.allow_missing = args.shard.is_some() || args.output_dir.is_some();
    let arguments = args.source.inputs.collect_inputs()?;
    let check = CheckArgs { has_single_input: arguments.len() == 1, ..args.check };
    let mut inputs = Input::expand(arguments);
    options.has_other_inputs = inputs.len() > 1
        && (args.output_dir.is_some()
            || args.shard.is_some_and(|shard| shard.select_items(inputs.clone()).count() < inputs.len()));
    // Collected before sharding, so that the inputs of other shards are also protected from overwriting.
    let mut files = args.source.selection.list_input_files(&inputs);
    files.extend_from_slice(args.source.inputs.get_list_files());
    args.output_dir.as_ref().map(|directory| resume::write_manifest(directory, &inputs)).transpose()?;
    if let Some(shard) = args.shard {
        let count = inputs.len();
        inputs = shard.select_items(inputs).collect();
        if inputs.is_empty() {
            stderr::print_warning(format_args!(
                "shard {shard} has none of the {count} inputs; use at most {count} shards"
            ));
        }
    }

    run_report::write_report(CommandKind::Scan, &args.output, &check, &files, |report| {
        let mut totals = match &args.output_dir {
            Some(directory) => {
                PerInputResults::new(directory, args.resume, &scanner, options, &check).scan_inputs(&inputs, report)
            }
            None => scan_pages(&scanner, &Pipeline::new(inputs, options), report),
        }?;
        if let (Some(directory), None) = (&args.output_dir, args.shard) {
            for message in totals.take_missing_uris() {
                report.write_row(Problem::new(directory.to_string_lossy(), 0, message))?;
            }
        }
        Ok(Totals { shards: args.shard.into_iter().collect(), ..totals })
    })
}

/// A worker's result for a page with findings.
enum PageOutcome {
    Row(EncodedRow),
    /// The page is damaged but does not contain the `--shows` text.
    OtherDamage,
}

fn scan_pages(scanner: &Scanner, pipeline: &Pipeline, report: &mut Report<impl Write>) -> Result<Totals> {
    let encoder = report.encoder();
    let shows = scanner.settings.shows.as_deref();
    let check_page = |record: &Found<'_>| {
        // Unlike `Scanner::row`, this keeps a page whose findings are all suppressed: the summary counts them.
        let diagnosis = rules::diagnose(&record.page, &scanner.settings);
        if !scanner.all && diagnosis.findings.is_empty() && diagnosis.suppressions.is_empty() {
            return None;
        }
        let row = PageRow::new(record, diagnosis);
        if shows.is_none() || row.findings.iter().any(|finding| finding.rule == RuleId::ShownText.name()) {
            return Some(PageOutcome::Row(encoder.encode_row(row)));
        }
        (row.verdict == Verdict::Damaged).then_some(PageOutcome::OtherDamage)
    };
    let mut omitted_count = 0_u64;
    let stats = pipeline.pages(check_page, |outcome| {
        match outcome {
            Ok(PageOutcome::Row(row)) => report.write_encoded_row(row)?,
            Ok(PageOutcome::OtherDamage) => omitted_count += 1,
            Err(problem) => report.write_row(problem)?,
        }
        ensure!(!report.is_output_closed(), "the output pipe is closed");
        Ok(())
    })?;
    if let Some(text) = shows.filter(|_| omitted_count > 0) {
        stderr::print_warning(format_args!(
            "damaged pages left out because they do not show {text:?}: {omitted_count}"
        ));
    }
    let options = pipeline.options();
    let coverage = UriCoverage::from_search(&options.selection.uris, &stats.missing).filter(|_| options.allow_missing);
    Ok(Totals { shows: scanner.settings.shows.clone(), uri_coverage: coverage.into_iter().collect(), ..stats.into() })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn short_help_fits_on_one_screen_and_long_help_is_complete() {
        let render_help = |flag| {
            let command = crate::cli::Cli::command().term_width(100);
            command.try_get_matches_from(["mojiscope", "scan", flag]).unwrap_err().to_string()
        };
        let short_help = render_help("-h");
        assert!(short_help.lines().count() <= 36, "{short_help}");
        assert!(render_help("--help").contains("--max-page-size"));
    }
}
