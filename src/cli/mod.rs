//! The command-line interface: one module per subcommand, and shared helpers.

mod archive_output;
mod cat;
mod completions;
mod config;
mod diff;
mod explain;
mod extract;
mod flag_hints;
mod list;
mod man;
mod manifest;
mod output;
mod repair;
mod report;
mod result_files;
mod rules;
mod run_report;
mod scan;
mod selection;
mod shared_args;
mod show;
mod signals;
mod stderr;
mod trace;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::report::Status;
use config::{Config, ConfigArgs};
use output::Output;

const EXIT_STATUS_HELP: &str = "Exit status:
  0  passed
  1  findings at or above --fail-on
  2  the check is incomplete";

/// Finds mojibake (garbled text) in web archives, and reports the offending bytes and the cause
#[derive(Parser)]
#[command(name = "mojiscope", bin_name = "mojiscope", version, max_term_width = 120, after_help = EXIT_STATUS_HELP)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,

    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Find garbled pages, with the location and the cause
    Scan(scan::ScanArgs),
    /// Show every finding for one page
    Show(show::ShowArgs),
    /// Diagnose a garbled string and recover the original text
    Explain(explain::ExplainArgs),
    /// Compare archives from before and after a change, and fail on new damage
    Diff(diff::DiffArgs),
    /// Run filters in sequence, and identify the one that damages the text
    Trace(trace::TraceArgs),
    /// List the records of an archive
    List(list::ListArgs),
    /// Print a payload
    Cat(cat::CatArgs),
    /// Copy selected records into a new archive
    Extract(extract::ExtractArgs),
    /// Write a repaired copy of an archive
    Repair(repair::RepairArgs),
    /// Merge saved results and render them in any format
    Report(report::ReportArgs),
    /// List the rules, or print the cause and fix for one
    Rules(rules::RulesArgs),
    /// Print a completion script for a shell
    Completions(completions::CompletionsArgs),
    /// Write the manual pages
    Man(man::ManArgs),
}

impl CliCommand {
    fn run(self, config: &Config) -> Result<Status> {
        match self {
            Self::Scan(args) => scan::run(args, config),
            Self::Show(args) => show::run(args, config),
            Self::Explain(args) => explain::run(args, config),
            Self::Diff(args) => diff::run(args, config),
            Self::Trace(args) => trace::run(args, config),
            Self::List(args) => list::run(args, config),
            Self::Cat(args) => cat::run(args, config),
            Self::Extract(args) => extract::run(args, config),
            Self::Repair(args) => repair::run(args, config),
            Self::Report(args) => report::run(args, config),
            Self::Rules(args) => rules::run(args, config),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }

    /// Returns the exit status after a broken pipe: success for commands that only print, otherwise `Incomplete`.
    fn get_broken_pipe_status(&self) -> Status {
        match self {
            Self::List(_) | Self::Cat(_) | Self::Rules(_) | Self::Completions(_) => Status::Passed,
            _ => Status::Incomplete,
        }
    }
}

/// Parses the process arguments and runs the subcommand.
pub fn main() -> ExitCode {
    signals::install_panic_hook();
    let status = run().unwrap_or_else(|error| {
        stderr::print_error(&error);
        Status::Incomplete
    });
    stderr::clear_progress();
    signals::exit_if_signalled();
    status.exit_code().into()
}

fn run() -> Result<Status> {
    let (command, config) = parse_arguments()?;
    let broken_pipe_status = command.get_broken_pipe_status();
    command.run(&config).or_else(|error| if output::is_pipe_closed() { Ok(broken_pipe_status) } else { Err(error) })
}

/// Exits as clap does, but without the credentials of a URL argument that the message quotes.
fn exit_with_usage_error(error: &clap::Error) -> ! {
    match crate::uri::redact_urls(&error.to_string()) {
        std::borrow::Cow::Owned(message) if error.use_stderr() => {
            clap::Error::raw(error.kind(), message.trim_start_matches("error: ")).exit()
        }
        _ => error.exit(),
    }
}

/// Parses the arguments twice if there is a config file: they select the file, and the file sets their defaults.
fn parse_arguments() -> Result<(CliCommand, Config)> {
    let initial_cli = Cli::try_parse().unwrap_or_else(|error| exit_with_usage_error(&error));
    let Some(file) = initial_cli.config.find_file() else { return Ok((initial_cli.command, Config::default())) };
    let mut definition = Cli::command();
    let config = file.load_config(&mut definition)?;
    Ok((Cli::from_arg_matches(&definition.get_matches())?.command, config))
}
