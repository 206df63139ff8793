//! Runs a chain of filters one at a time to identify the filter that damages pages.
//!
//! The output of each filter is written to an archive, and the archives are compared as stages by [`crate::diff`]. Then
//! one page for each filter and rule is minimized to a reproducer.

mod filter;
mod minimize;
mod owned_page;
mod probes;
mod process;
mod reproducer;
mod row;
mod stage;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use filter::{Filter, ParseFilterError};
pub use probes::{Probe, build_probes, write_probe_archive, write_probe_directory};
pub(crate) use process::{become_subreaper, kill_descendants};
use reproducer::FirstFailures;
pub(crate) use row::{InlinePage, ReproducerRow};
pub(crate) use workspace::Workspace;

use crate::archive::writer::{Safeguards, WriteError, WriteOptions, Writer};
use crate::archive::{Input, Problem};
use crate::diff::{self, ChangeRow, Counts, Diff, Stage};
use crate::pipeline::{self, Pipeline};
use crate::rules::Settings;

/// The name of the stage before the first filter.
const FIRST_STAGE_NAME: &str = "input";
/// Allowed ratio of output size to input size. Escaping every byte as a reference grows a page at most eightfold.
const MAX_GROWTH_FACTOR: u64 = 10;
/// An archive filter is allowed one `timeout` for each this many pages.
const PAGES_PER_TIMEOUT: u64 = 100;

/// The options of a [`Tracer`].
#[derive(Clone)]
pub struct TraceOptions {
    /// The filters in execution order. Their names should be unique.
    pub filters: Vec<Filter>,
    /// The time limit of a filter for one page, or for each 100 pages of an archive.
    pub timeout: Duration,
    /// The number of bytes that a filter may write in addition to 10 times its input size.
    pub max_output: u64,
    /// Maximum number of filter runs used to minimize one page.
    pub max_minimize_runs: usize,
    /// The consumer profile and rule settings.
    pub settings: Settings,
    /// Maximum percentage of the pages that may be lost.
    pub max_lost: f64,
    /// If true, unchanged pages also get rows.
    pub all: bool,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self {
            filters: Vec::new(),
            // A JVM needs a few seconds to start on a busy machine.
            timeout: Duration::from_secs(30),
            max_output: 16 << 20,
            // Enough for a page of 100 KB with one error; see the tests of `minimize_body`.
            max_minimize_runs: 60,
            settings: Settings::default(),
            max_lost: diff::DEFAULT_MAX_LOST,
            all: false,
        }
    }
}

impl TraceOptions {
    fn compute_process_limits(&self, page_count: u64, bytes: u64) -> process::ProcessLimits {
        let timeouts = page_count.div_ceil(PAGES_PER_TIMEOUT).max(1).try_into().unwrap_or(u32::MAX);
        let bytes = bytes.saturating_mul(MAX_GROWTH_FACTOR).saturating_add(self.max_output);
        process::ProcessLimits { timeout: self.timeout.saturating_mul(timeouts), max_file_size: bytes }
    }
}

/// A result of a trace. All changes precede the first reproducer.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant is documented by its field type")]
pub enum TraceEvent {
    Change(Box<ChangeRow>),
    Reproducer(ReproducerRow),
    Problem(Problem),
}

/// Runs a chain of filters.
pub struct Tracer {
    options: TraceOptions,
    workspace: Workspace,
    stage_directory: Option<PathBuf>,
}

impl Tracer {
    /// Creates a tracer with its own temporary directory.
    pub fn new(options: TraceOptions) -> io::Result<Self> {
        Ok(Self { options, workspace: Workspace::new()?, stage_directory: None })
    }

    /// Keeps the archive of each stage in `directory`, which must not contain the archives of another trace.
    pub fn with_stage_directory(self, directory: PathBuf) -> Self {
        Self { stage_directory: Some(directory), ..self }
    }

    /// Returns the workspace, through which a signal handler can cancel the trace.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Returns a pipeline over the pages of [`build_probes`], as a source for [`run`](Self::run).
    pub fn create_probe_pipeline(&self, options: pipeline::Options) -> Result<Pipeline, WriteError> {
        let path = self.workspace.path().join("probes.warc");
        let writer = Writer::create(&path, WriteOptions::default())?;
        write_probe_archive(&writer)?;
        writer.finish()?;
        let bytes = std::fs::read(&path).and_then(|bytes| std::fs::remove_file(&path).map(|()| bytes));
        Ok(Pipeline::new([Input::bytes("probes", bytes.map_err(WriteError::with_path(&path))?)], options))
    }

    /// Passes the pages of `source` through the filters, with one concurrent filter process for each thread of
    /// `source`. If a filter is aborted, `sink` receives a problem and the preceding filters are still checked.
    pub fn run<E: From<WriteError>>(
        &self,
        source: &Pipeline,
        sink: impl FnMut(TraceEvent) -> Result<(), E>,
    ) -> Result<Counts, E> {
        let pipeline::Options { read, scripts, observer, .. } = source.options().clone();
        let stage_options = pipeline::Options { read, scripts, observer, ..pipeline::Options::default() };
        let Self { options, workspace, stage_directory } = self;
        TraceRun { options, workspace, stage_directory: stage_directory.as_deref(), stage_options }.run(source, sink)
    }
}

/// One run of a [`Tracer`].
struct TraceRun<'a> {
    options: &'a TraceOptions,
    workspace: &'a Workspace,
    stage_directory: Option<&'a Path>,
    /// The options for reading the stages: those of the source, without its selection.
    stage_options: pipeline::Options,
}

impl TraceRun<'_> {
    fn run<E: From<WriteError>>(
        &self,
        source: &Pipeline,
        mut sink: impl FnMut(TraceEvent) -> Result<(), E>,
    ) -> Result<Counts, E> {
        let mut stages = vec![self.create_stage_path(0, FIRST_STAGE_NAME)?];
        let read = stage::write_first_stage(source, &stages[0], |problem| sink(TraceEvent::Problem(problem)))?;
        for filter in self.options.filters.iter().take_while(|_| read.pages > 0) {
            let path = self.create_stage_path(stages.len(), filter.name())?;
            let outcome = self.apply_filter(filter, &stages[stages.len() - 1], &path, read.pages)?;
            for message in outcome.error_messages {
                sink(TraceEvent::Problem(Problem::new(format!("filter {}", filter.name()), 0, message)))?;
            }
            if !outcome.is_complete {
                break;
            }
            stages.push(path);
        }
        let comparison = if stages.len() > 1 { self.compare_stages(&stages, sink)? } else { diff::Tally::default() };
        Ok(Counts { read, comparison })
    }

    fn compare_stages<E>(
        &self,
        stages: &[PathBuf],
        mut sink: impl FnMut(TraceEvent) -> Result<(), E>,
    ) -> Result<diff::Tally, E> {
        let TraceOptions { filters, settings, max_lost, all, .. } = self.options.clone();
        let names = std::iter::once(FIRST_STAGE_NAME).chain(filters.iter().map(Filter::name));
        let named_stages =
            names.zip(stages).map(|(name, path)| Stage { name: name.into(), inputs: vec![Input::path(path)] });
        let options =
            diff::Options { pipeline: self.stage_options.clone(), settings, max_lost, all, ..diff::Options::default() };
        let mut first_failures = FirstFailures::default();
        let counts = Diff::new(named_stages, options).run(Box::new, |result| match result {
            Ok(mut row) => {
                first_failures.add_row(&row);
                for side in row.before.iter_mut().chain(&mut row.after).filter(|_| self.stage_directory.is_none()) {
                    (side.file, side.locator) = Default::default();
                }
                sink(TraceEvent::Change(row))
            }
            Err(problem) => sink(TraceEvent::Problem(self.attribute_problem_to_filter(problem, stages))),
        })?;
        first_failures
            .minimize_failures(self)
            .try_for_each(|reproducer| sink(reproducer.map_or_else(TraceEvent::Problem, TraceEvent::Reproducer)))?;
        Ok(counts.comparison)
    }

    /// If `problem` is in the output archive of a filter, replaces the temporary file name with the name of the filter.
    fn attribute_problem_to_filter(&self, problem: Problem, stages: &[PathBuf]) -> Problem {
        let writer = stages[1..].iter().zip(&self.options.filters).find(|(path, _)| Path::new(&*problem.file) == *path);
        let file =
            writer.map_or(problem.file.clone(), |(_, filter)| format!("output of filter {}", filter.name()).into());
        Problem { file, ..problem }
    }

    fn create_stage_path(&self, number: usize, name: &str) -> Result<PathBuf, WriteError> {
        let directory = self.stage_directory.unwrap_or(self.workspace.path());
        std::fs::create_dir_all(directory).map_err(WriteError::with_path(directory))?;
        let path = directory.join(format!("{number}-{name}.warc"));
        Safeguards::default().check(&path).map(|()| path)
    }

    fn open_stage(&self, stage: &Path) -> Pipeline {
        Pipeline::new([Input::path(stage)], self.stage_options.clone())
    }
}
