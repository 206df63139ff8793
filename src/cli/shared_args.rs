//! Arguments shared by several commands.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::Config;
use crate::charset::reader::Reader;
use crate::report::OutputFormat;
use crate::rules::{Settings, Severity};

#[derive(clap::Args, Clone, Copy, Debug)]
pub struct ThreadArgs {
    /// Number of worker threads [default: one per core]
    #[arg(long, short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ThreadArgs {
    pub fn get_thread_count(self) -> NonZeroUsize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }
}

#[derive(clap::Args, Clone)]
pub struct OutputArgs {
    /// Output format
    #[arg(long, ignore_case = true, default_value = "text")]
    pub format: OutputFormat,

    /// Write the results to this file atomically [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(clap::Args, Clone, Default)]
pub struct CheckArgs {
    /// List clean and unchanged pages too
    #[arg(long)]
    pub all: bool,

    #[command(flatten)]
    pub fail_on: FailOnArgs,

    /// Show at most N pages in full. JSON Lines and CSV always contain all
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,

    /// Suppress the findings listed in this baseline file
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,

    /// Save this run's findings as a baseline, for --baseline
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,

    /// Exit with 0 even if there are findings. An incomplete check still exits with 2
    #[arg(long)]
    pub exit_zero: bool,

    /// See [`crate::report::ReportOptions::has_single_input`].
    #[arg(skip)]
    pub has_single_input: bool,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct FailOnArgs {
    /// The lowest severity that gives exit status 1
    #[arg(long, ignore_case = true, value_name = "SEVERITY", default_value = "error")]
    fail_on: FailureThreshold,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum FailureThreshold {
    #[default]
    Error,
    Warning,
    Notice,
    Never,
}

impl FailOnArgs {
    pub fn to_severity(self) -> Option<Severity> {
        match self.fail_on {
            FailureThreshold::Error => Some(Severity::Error),
            FailureThreshold::Warning => Some(Severity::Warning),
            FailureThreshold::Notice => Some(Severity::Notice),
            FailureThreshold::Never => None,
        }
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct ReaderArgs {
    /// Check pages as this consumer would decode them
    #[arg(long, ignore_case = true, default_value = Reader::BROWSER.name(), value_parser = build_reader_parser())]
    pub reader: Reader,
}

impl ReaderArgs {
    /// Returns the rule settings of `config` with the selected consumer profile.
    pub fn build_settings(self, config: &Config) -> Result<Settings> {
        Ok(Settings { reader: self.reader, ..config.settings.clone() })
    }
}

fn build_reader_parser() -> impl TypedValueParser<Value = Reader> {
    let possible_values = Reader::all().map(|reader| PossibleValue::new(reader.name()).help(reader.summary()));
    PossibleValuesParser::new(possible_values).try_map(|name| name.parse())
}
