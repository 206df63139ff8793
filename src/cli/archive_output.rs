//! Output shared by `extract` and `repair`: a new archive at `-o`, and rows on stdout.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::selection::parse_size;
use super::shared_args::{CheckArgs, OutputArgs};
use super::{Status, run_report, signals};
use crate::archive::writer::{Safeguards, WriteOptions, Writer};
use crate::report::{CommandKind, OutputFormat, Totals};

#[derive(clap::Args)]
pub struct ArchiveOutputArgs {
    /// The output archive: gzip if its name ends in .gz, Zstandard for .zst, otherwise uncompressed
    #[arg(long, short, value_name = "ARCHIVE")]
    pub output: Option<PathBuf>,
    /// Overwrite an existing output file. An input is never overwritten
    #[arg(long)]
    force: bool,
    /// Start a new file at about this size; %s in the name is replaced to make each name unique
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Split a record that is larger than --max-size into segments
    #[arg(long, requires = "max_size")]
    segment: bool,
    /// Format of the rows on stdout
    #[arg(long, ignore_case = true, default_value = "text")]
    format: OutputFormat,
    /// Show at most N records in full. JSON Lines and CSV always contain all
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl ArchiveOutputArgs {
    /// Creates the archive writer for `path`. Fails if `path` is one of `inputs`.
    pub fn create_writer(&self, path: &Path, inputs: Vec<PathBuf>) -> Result<Writer> {
        let is_stdout = path == "-" || path == "/dev/stdout";
        ensure!(!is_stdout, "-o {} is stdout, which is used for the rows; specify a file", path.display());
        let name = path.to_string_lossy().to_lowercase();
        let is_other_format =
            [".wacz", ".zip", ".arc", ".arc.gz", ".lz4", ".xz", ".bz2"].iter().any(|suffix| name.ends_with(suffix));
        ensure!(
            !is_other_format,
            "only WARC can be written; -o {} must end in .warc, .warc.gz or .warc.zst",
            path.display()
        );
        signals::install_signal_handlers();
        let safeguards = Safeguards { inputs, force: self.force };
        let options = WriteOptions { compression: None, max_size: self.max_size, segment: self.segment, safeguards };
        Ok(Writer::create(path, options)?)
    }

    pub fn write_report(
        &self,
        command: CommandKind,
        check_args: CheckArgs,
        run: impl FnOnce(&mut run_report::OutputReport) -> Result<Totals>,
    ) -> Result<Status> {
        let output = OutputArgs { format: self.format, output: None };
        run_report::write_report(
            command,
            &output,
            &CheckArgs { limit: self.limit, ..check_args },
            Vec::<PathBuf>::new(),
            run,
        )
    }
}

/// Renames the archive to its final path. Returns the paths of all its files.
pub fn finish_archive(writer: Writer) -> Result<Vec<String>> {
    signals::exit_if_signalled();
    Ok(writer.finish()?.iter().map(|path| path.display().to_string()).collect())
}
