//! `--output-dir` and `--resume`: one saved result for each input.
//!
//! A hidden stamp file beside each result hashes the options, the input's size and modification time, and the result.
//! If any of them differs, or a run ended between writing the two files, the input is scanned again.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::archive::{Input, ReadOptions};
use crate::cli::Output;
use crate::cli::flag_hints::insert_flag_hints;
use crate::cli::manifest::ResultManifest;
use crate::cli::shared_args::CheckArgs;
use crate::pipeline::{Options, Pipeline};
use crate::report::{self, CommandKind, OutputFormat, Report, ResultMerger, Totals};
use crate::scan::Scanner;

/// Maximum stem length that keeps a file name, with its hash and extensions, within the usual limit of 255 bytes.
const MAX_STEM_LENGTH: usize = 150;

pub struct PerInputResults<'a> {
    directory: &'a Path,
    resume: bool,
    scanner: &'a Scanner,
    options: Options,
    /// Report options for saved results. They have no baseline, so that any can be applied when results are merged.
    report_options: report::ReportOptions,
    /// Everything that a result depends on, except the input.
    options_fingerprint: String,
}

impl<'a> PerInputResults<'a> {
    pub fn new(
        directory: &'a Path,
        resume: bool,
        scanner: &'a Scanner,
        options: Options,
        check_args: &CheckArgs,
    ) -> Self {
        let (all, fail_on) = (check_args.all, check_args.fail_on.to_severity());
        let config_file = crate::cli::config::get_loaded_config_path();
        let report_options = report::ReportOptions {
            format: OutputFormat::Jsonl,
            includes_all_pages: all,
            fail_on,
            config_file,
            ..report::ReportOptions::default()
        };
        let Options { read, selection, scripts, indexes, allow_missing: _, has_other_inputs: _, observer: _ } =
            &options;
        let read = ReadOptions { threads: 0, ..read.clone() };
        let options_fingerprint =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), scanner, &report_options, read, selection, scripts, indexes));
        // Set after the fingerprint, since a function's address differs between runs.
        let report_options = report::ReportOptions { rewrite_problem: Some(insert_flag_hints), ..report_options };
        Self { directory, resume, scanner, options, report_options, options_fingerprint }
    }

    /// Brings the result of each input up to date, and adds its rows to `report`.
    pub fn scan_inputs(&self, inputs: &[Input], report: &mut Report<impl Write>) -> Result<Totals> {
        let threads = NonZeroUsize::new(self.options.read.threads).unwrap_or(NonZeroUsize::MIN);
        let mut merger = ResultMerger::new(threads);
        for input in inputs {
            let path = self.update_result(input)?;
            merger.merge_files([(path.to_string_lossy().into(), File::open(&path))], report)?;
        }
        Ok(merger.into_totals())
    }

    fn update_result(&self, input: &Input) -> Result<PathBuf> {
        let name = build_result_name(input)?;
        let (path, stamp_path) = (self.directory.join(&name), self.directory.join(format!(".{name}.stamp")));
        // Read before the scan, so that an input that grows during it invalidates the stamp.
        let size_and_mtime =
            input.as_path().and_then(|path| path.metadata().ok()).map(|file| (file.len(), file.modified().ok()));
        let input_fingerprint = format!("{} {:?} {size_and_mtime:?}", self.options_fingerprint, input.name());
        let is_finished =
            || Some(fs::read_to_string(&stamp_path).ok()? == compute_result_stamp(&input_fingerprint, &path).ok()?);
        if self.resume && is_finished() == Some(true) {
            return Ok(path);
        }

        let mut output = Output::create(Some(&path), input.as_path())?;
        let mut input_report = Report::new(CommandKind::Scan, self.report_options.clone(), &mut output);
        let totals =
            super::scan_pages(self.scanner, &Pipeline::new([input.clone()], self.options.clone()), &mut input_report)?;
        let problem_count = input_report.finish(totals)?.counts.problems;
        output.finish()?;
        if problem_count == 0 {
            let stamped =
                compute_result_stamp(&input_fingerprint, &path).and_then(|stamp| fs::write(&stamp_path, stamp));
            stamped.with_context(|| format!("cannot write to {}", stamp_path.display()))?;
        }
        Ok(path)
    }
}

/// Creates `directory` and writes a manifest that lists one result for each of `inputs`.
pub fn write_manifest(directory: &Path, inputs: &[Input]) -> Result<()> {
    let names = inputs.iter().map(build_result_name).collect::<Result<Vec<_>>>()?;
    fs::create_dir_all(directory).with_context(|| format!("cannot create the directory {}", directory.display()))?;
    ResultManifest::write_to_directory(directory, &names)
}

/// Returns the result's file name: the sanitized name of `input`, and a hash of its full path for uniqueness.
fn build_result_name(input: &Input) -> Result<String> {
    let name = input.name();
    let is_pipe = &**name == "-" || input.as_path().is_some_and(|path| path.exists() && input.size().is_none());
    ensure!(!is_pipe, "--output-dir needs files or URLs, and {name} is a pipe; use -o");
    let real_path = input.as_path().and_then(|path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok());
    let full_path = real_path.as_ref().map_or(name.as_bytes(), |path| path.as_os_str().as_encoded_bytes());
    let file_name = full_path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
    let sanitize =
        |&byte: &u8| if byte.is_ascii_alphanumeric() || b".-".contains(&byte) { char::from(byte) } else { '_' };
    let stem: String = file_name.iter().take(MAX_STEM_LENGTH).map(sanitize).collect();
    // A leading dot would hide the result from `*.jsonl`.
    Ok(format!(
        "{}.{:016x}.jsonl",
        if stem.starts_with(char::is_alphanumeric) { stem } else { format!("_{stem}") },
        input.hash_url().unwrap_or_else(|| xxh3_64(full_path))
    ))
}

fn compute_result_stamp(input_fingerprint: &str, result: &Path) -> io::Result<String> {
    let mut hash = Xxh3::new();
    hash.update(input_fingerprint.as_bytes());
    for row in BufReader::new(File::open(result)?).split(b'\n') {
        hash.update(&row?);
    }
    Ok(format!("{:032x}\n", hash.digest128()))
}
