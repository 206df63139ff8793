//! `mojiscope report`.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::manifest::ResultManifest;
use super::result_files::{decompress_result, find_results};
use super::shared_args::{CheckArgs, OutputArgs, ThreadArgs};
use super::{Config, Status, run_report};
use crate::archive::Problem;
use crate::pipeline::Shard;
use crate::report::{CommandKind, ResultMerger};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope report results/ --format html -o report.html
  mojiscope report part-0.jsonl part-1.jsonl --baseline baseline.json")]
pub struct ReportArgs {
    /// Files that `--format jsonl` wrote, plain or compressed, directories of them, or - for stdin
    #[arg(required_unless_present = "schema", value_name = "RESULTS")]
    results: Vec<PathBuf>,
    /// Print the JSON Schema of a row and exit
    #[arg(long, conflicts_with = "results")]
    schema: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    threads: ThreadArgs,
}

/// One saved result.
struct ResultSource {
    path: PathBuf,
    /// A temporary copy of non-seekable input, since the last row is read first.
    copy: Option<File>,
}

pub fn run(args: ReportArgs, _: &Config) -> Result<Status> {
    if args.schema {
        let mut output = super::Output::create(args.output.output.as_deref(), None::<PathBuf>)?;
        io::Write::write_all(&mut output, crate::report::generate_schema().as_bytes())?;
        return output.finish().map(|()| Status::Passed);
    }
    let (sources, problems) = find_result_sources(&args.results);
    let read_command = |source: &ResultSource| ResultMerger::read_command(&mut source.open_file().ok()?);
    let saved_command = sources.iter().find_map(read_command).unwrap_or(CommandKind::Scan);
    run_report::write_report(
        saved_command,
        &args.output,
        &args.check,
        sources.iter().map(|source| &source.path),
        |report| {
            let mut merger = ResultMerger::new(args.threads.get_thread_count());
            for problem in problems {
                report.write_row(problem)?;
            }
            merger.merge_files(
                sources.iter().map(|source| (source.path.to_string_lossy().into(), source.open_file())),
                report,
            )?;
            let mut totals = merger.into_totals();
            let has_directory = args.results.iter().any(|path| path.is_dir());
            let mut messages = Shard::describe_missing(&totals.shards);
            let has_all_shards = messages.is_empty() && !totals.shards.is_empty();
            // A single shard named explicitly is only rendered, so the other shards are not missing.
            if has_directory || totals.shards.len() > 1 {
                totals.shards.clear();
            } else {
                messages.clear();
            }
            if messages.is_empty() && (has_directory || has_all_shards || sources.len() > 1) {
                messages = totals.take_missing_uris();
            }
            for message in messages {
                report.write_row(Problem::new(args.results[0].to_string_lossy(), 0, message))?;
            }
            Ok(totals)
        },
    )
}

/// Returns the results that `arguments` name, without duplicates, and the problems found while listing them.
fn find_result_sources(arguments: &[PathBuf]) -> (Vec<ResultSource>, Vec<Problem>) {
    let (mut sources, mut problems) = (Vec::new(), ResultManifest::find_missing_results(arguments));
    let mut seen = std::collections::HashSet::new();
    for argument in arguments {
        let paths = if argument.is_dir() { find_results(argument) } else { vec![Ok(argument.clone())] };
        for path in paths {
            match path {
                Ok(path) if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) => {}
                Ok(path) => match ResultSource::new(&path) {
                    Ok(source) => sources.push(source),
                    Err(error) => problems.push(build_read_problem(&path, error)),
                },
                Err(error) => problems.push(build_read_problem(argument, error)),
            }
        }
    }
    (sources, problems)
}

fn build_read_problem(path: &Path, error: io::Error) -> Problem {
    Problem::new(path.to_string_lossy(), 0, format!("cannot be read: {error}"))
}

impl ResultSource {
    fn new(path: &Path) -> io::Result<Self> {
        let mut stream: Box<dyn io::Read> = match path {
            _ if path == "-" => Box::new(io::stdin()),
            _ if path.metadata()?.is_file() => return Ok(Self { path: path.into(), copy: None }),
            _ => Box::new(File::open(path)?),
        };
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy)?;
        copy.rewind()?;
        Ok(Self { path: path.into(), copy: Some(copy) })
    }

    fn open_file(&self) -> io::Result<File> {
        self.copy.as_ref().map_or_else(|| File::open(&self.path), File::try_clone).and_then(decompress_result)
    }
}
