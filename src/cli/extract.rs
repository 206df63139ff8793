//! `mojiscope extract`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::archive_output::{self, ArchiveOutputArgs};
use super::selection::SourceArgs;
use super::shared_args::{CheckArgs, ReaderArgs};
use super::{Config, Status, config, stderr};
use crate::archive::Problem;
use crate::extract::{ExtractCriteria, run_extract};
use crate::report::{CommandKind, Totals};
use crate::rules::{self, Settings, Verdict};

#[derive(clap::Args)]
#[command(after_help = "Requests, further segments and the originals of revisits are copied too.
With any selection, cookies, passwords, tokens and request bodies are redacted.

Examples:
  mojiscope extract crawl.warc.gz --uri https://example.org/page -o page.warc.gz
  mojiscope extract crawl.warc.gz --verdict damaged --examples 3 -o examples.warc.gz")]
pub struct ExtractArgs {
    #[command(flatten)]
    archive: ArchiveOutputArgs,
    /// Only pages with one of these verdicts
    #[arg(long, ignore_case = true, value_name = "VERDICTS", value_delimiter = ',', value_parser = build_verdict_parser())]
    verdict: Vec<Verdict>,
    /// Only pages with a finding of one of these rules
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    rule: Vec<String>,
    /// Only the first N pages for each cause
    #[arg(long, value_name = "N")]
    examples: Option<NonZeroUsize>,
    /// Copy the selected records byte for byte, with their cookies, passwords, tokens and request bodies
    #[arg(long)]
    keep_credentials: bool,
    #[command(flatten)]
    reader: ReaderArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: ExtractArgs, config: &Config) -> Result<Status> {
    let path = args.archive.output.as_ref().context("no output archive: specify one with -o")?;
    let settings = args.reader.build_settings(config)?;
    let rules = args.rule.iter().map(|name| resolve_rule_name(name, &settings)).collect::<Result<_>>()?;
    let criteria = ExtractCriteria {
        verdicts: args.verdict.clone(),
        rules,
        examples: args.examples,
        settings,
        keep_credentials: args.keep_credentials,
    };
    let pipeline = args.source.build_pipeline_with(|options| options.read.keep_streams = true)?;
    args.archive.write_report(CommandKind::Extract, CheckArgs::default(), |report| {
        let writer = args.archive.create_writer(path, args.source.list_input_files(&pipeline))?;
        let (mut copied_count, mut redacted_count) = (0_u64, 0_u64);
        let stats = run_extract(&pipeline, &criteria, &writer, |row| {
            copied_count += u64::from(row.is_ok());
            redacted_count += u64::from(row.as_ref().is_ok_and(|row| row.redacted));
            anyhow::Ok(match row {
                Ok(row) => report.write_row(row),
                Err(problem) => report.write_row(problem),
            }?)
        })?;
        if copied_count == 0 && stats.problems == 0 {
            report.write_row(Problem::new(path.to_string_lossy(), 0, "not written, as no record meets the selection"))?;
        }
        let written = if copied_count > 0 { archive_output::finish_archive(writer)? } else { Vec::new() };
        if redacted_count > 0 {
            stderr::print_warning(format_args!(
                "credentials were redacted in {redacted_count} of {copied_count} records; --keep-credentials copies the exact bytes"
            ));
        }
        Ok(Totals { written, ..stats.into() })
    })
}

fn resolve_rule_name(name: &str, settings: &Settings) -> Result<String> {
    let names = || {
        rules::list_rules().iter().map(|rule| rule.name).chain(settings.patterns.iter().map(|pattern| &*pattern.name))
    };
    match names().find(|rule_name| rule_name.eq_ignore_ascii_case(name.trim())) {
        Some(rule_name) => Ok(rule_name.to_owned()),
        None => bail!("{}", config::format_unknown_name("rule", name, names())),
    }
}

fn build_verdict_parser() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["damaged", "risky", "clean"])
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
