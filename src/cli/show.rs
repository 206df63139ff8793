//! `mojiscope show`.

use anyhow::{Result, ensure};

use super::selection::SourceArgs;
use super::shared_args::{CheckArgs, FailOnArgs, OutputArgs, ReaderArgs};
use super::{Config, Status, run_report};
use crate::report::{CommandKind, Totals};
use crate::scan::PageRow;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope show crawl.warc.gz --uri http://forum.example.org/t/1
  mojiscope show saved-page.html --reader jsoup")]
pub struct ShowArgs {
    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    fail_on: FailOnArgs,

    #[command(flatten)]
    reader: ReaderArgs,

    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: ShowArgs, config: &Config) -> Result<Status> {
    let settings = args.reader.build_settings(config)?;
    let pipeline = args.source.build_pipeline()?;
    let selection = &pipeline.options().selection;
    let has_uri_selection = !selection.uris.is_empty() || !selection.include.is_empty();
    let check_args = CheckArgs { all: true, fail_on: args.fail_on, ..CheckArgs::default() };

    run_report::write_report(
        CommandKind::Scan,
        &args.output,
        &check_args,
        args.source.list_input_files(&pipeline),
        |report| {
            // Without a URL selection, buffer the first page until it is known to be the only one.
            let mut first_page: Option<PageRow> = None;
            let stats = pipeline.pages(
            |record| Some(PageRow::with_detail(record, &settings)),
            |page| {
                match page {
                    Ok(page) if has_uri_selection => report.write_row(page)?,
                    Ok(page) => ensure!(
                        first_page.replace(page).is_none(),
                        "there is more than one page; choose one with --uri URI (`mojiscope scan` names the garbled ones)"
                    ),
                    Err(problem) => report.write_row(problem)?,
                }
                Ok(())
            },
        )?;
            first_page.map(|page| report.write_row(page)).transpose()?;
            Ok(Totals::from(stats))
        },
    )
}
