//! Writes a command's rows and summary to the output, and computes the exit status.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::flag_hints::insert_flag_hints;
use super::shared_args::{CheckArgs, OutputArgs};
use super::{Output, Status, signals, stderr};
use crate::report::{self, Baseline, CommandKind, OutputFormat, Totals};

/// The report that receives a command's rows.
pub type OutputReport<'a> = report::Report<&'a mut dyn Write>;

/// Opens the output, calls `run` to add the rows and writes the summary. Fails if the output is one of `inputs`.
pub fn write_report(
    command: CommandKind,
    output: &OutputArgs,
    check_args: &CheckArgs,
    inputs: impl IntoIterator<Item = impl Into<PathBuf>>,
    run: impl FnOnce(&mut OutputReport) -> Result<Totals>,
) -> Result<Status> {
    let inputs =
        inputs.into_iter().map(Into::into).chain(check_args.baseline.clone()).chain(check_args.write_baseline.clone());
    let status = write_report_with_options(
        command,
        build_report_options(command, output, check_args)?,
        output,
        inputs.collect(),
        run,
    )?;
    Ok(if check_args.exit_zero && status == Status::Failed { Status::Passed } else { status })
}

/// Like [`write_report`], for the records of `list`.
pub fn write_record_list(
    output: &OutputArgs,
    show_file_names: bool,
    inputs: Vec<PathBuf>,
    run: impl FnOnce(&mut OutputReport) -> Result<Totals>,
) -> Result<Status> {
    let options = report::ReportOptions {
        includes_file_names: show_file_names,
        ..build_report_options(CommandKind::List, output, &CheckArgs::default())?
    };
    write_report_with_options(CommandKind::List, options, output, inputs, run)
}

fn write_report_with_options(
    command: CommandKind,
    options: report::ReportOptions,
    output: &OutputArgs,
    inputs: Vec<PathBuf>,
    run: impl FnOnce(&mut OutputReport) -> Result<Totals>,
) -> Result<Status> {
    let mut destination = Output::create(output.output.as_deref(), inputs)?;
    let options = report::ReportOptions { colour: destination.has_colour(), ..options };
    let mut report = OutputReport::new(command, options, &mut destination);
    let totals = run(&mut report)?;
    stderr::clear_progress();
    signals::exit_if_signalled();
    let status = report.finish(totals)?.status;
    // Every row has been counted, so the status is valid even after a broken pipe.
    destination.finish().or_else(|error| if super::output::is_pipe_closed() { Ok(()) } else { Err(error) })?;
    Ok(status)
}

/// Builds the report options, validating the arguments before any input is read.
fn build_report_options(
    command: CommandKind,
    output: &OutputArgs,
    check_args: &CheckArgs,
) -> Result<report::ReportOptions> {
    let format = output.format;
    let list_supported_formats = || {
        OutputFormat::ALL
            .iter()
            .filter(|it| it.supports_command(command))
            .map(|it| it.name())
            .collect::<Vec<_>>()
            .join(", ")
    };
    ensure!(
        format.supports_command(command),
        "`{}` cannot write {format}; --format must be one of {}",
        command.name(),
        list_supported_formats()
    );
    let extension = output.output.as_deref().and_then(Path::extension).unwrap_or_default();
    if let Some(implied_format) = OutputFormat::ALL
        .iter()
        .find(|it| extension.eq_ignore_ascii_case(it.extension()) && it.supports_command(command))
        && format == OutputFormat::Text
        && *implied_format != format
    {
        stderr::print_warning(format_args!(
            "writing plain text, since -o does not choose the format; add --format {implied_format}"
        ));
    }
    if let Some(path) = &check_args.write_baseline {
        ensure!(output.output.as_ref() != Some(path), "--write-baseline and -o name the same file");
        Baseline::check_output_path(path)?;
        signals::install_signal_handlers();
    }
    Ok(report::ReportOptions {
        format,
        includes_all_pages: check_args.all,
        fail_on: check_args.fail_on.to_severity(),
        limit: check_args.limit,
        // A new baseline replaces the old one, which the configuration may name before it exists.
        baseline: check_args
            .baseline
            .as_deref()
            .filter(|_| check_args.write_baseline.is_none())
            .map(Baseline::read)
            .transpose()?,
        write_baseline: check_args.write_baseline.clone(),
        has_single_input: check_args.has_single_input,
        config_file: super::config::get_loaded_config_path(),
        rewrite_problem: Some(insert_flag_hints),
        ..report::ReportOptions::default()
    })
}
