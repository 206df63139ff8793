//! Compares whole archives: hashes every page, pairs the hashes, then rereads only the pages that differ.

use super::catalog::{CaptureCatalog, EntryId, LoosePageNaming, PendingEntry, compute_fingerprint};
use super::comparer::PageComparer;
use super::pairing::CapturePairing;
use super::revisits::RevisitResolver;
use super::{ChangeRow, DEFAULT_MAX_LOST, Tally};
use crate::archive::{Input, Problem};
use crate::parallel::{map_batches, map_to_vec};
use crate::pipeline::Shard;
use crate::pipeline::{self, CaptureEntry, Pipeline, Visit};
use crate::rules::Settings;

/// The pages at one point of a filter chain.
pub struct Stage {
    /// The name of the stage in the output rows.
    pub name: String,
    /// The archives, directories or files that contain its pages.
    pub inputs: Vec<Input>,
}

/// The options of a [`Diff`].
#[derive(Clone)]
pub struct Options {
    /// The selection and read options for each stage.
    pub pipeline: pipeline::Options,
    /// The consumer profile and rule settings.
    pub settings: Settings,
    /// Query parameters that are ignored when pairing pages, in addition to the well-known session IDs.
    pub ignored_parameters: Vec<String>,
    /// Maximum percentage of the earlier pages that may be lost.
    pub max_lost: f64,
    /// If set, only the URIs in this shard are compared.
    pub shard: Option<Shard>,
    /// If true, unchanged pages also get rows.
    pub all: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (pipeline, settings, ignored_parameters) = Default::default();
        Self { pipeline, settings, ignored_parameters, max_lost: DEFAULT_MAX_LOST, shard: None, all: false }
    }
}

/// The statistics of a [`Diff`] run.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// Records and pages, over all stages.
    pub read: pipeline::Tally,
    /// Page counts by verdict.
    pub comparison: Tally,
}

/// A comparison of two or more stages.
pub struct Diff {
    stage_names: Vec<String>,
    pipelines: Vec<Pipeline>,
    options: Options,
}

/// The reason why a run ends early.
enum DiffAbort<E> {
    Sink(E),
    Problem(Problem),
}

impl Diff {
    /// Creates a comparison of `stages`, earliest first. Directories are expanded, but no input is read.
    pub fn new(stages: impl IntoIterator<Item = Stage>, mut options: Options) -> Self {
        options.pipeline.read.keep_streams = true;
        options.pipeline.allow_missing = true;
        let open = |stage: Stage| (stage.name, Pipeline::new(stage.inputs, options.pipeline.clone()));
        let (stage_names, pipelines) = stages.into_iter().map(open).unzip();
        Self { stage_names, pipelines, options }
    }

    /// Returns the inputs of all stages.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.pipelines.iter().flat_map(|pipeline| pipeline.reader().inputs())
    }

    /// Passes `sink` the problems, then the rows in the order of the last stage, then the rows of removed pages.
    /// Each row first passes through `prepare`, on any thread. An error from `sink` ends the run.
    pub fn run<T: Send, E>(
        &self,
        prepare: impl Fn(ChangeRow) -> T + Sync,
        mut sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Counts, E> {
        let mut counts = Counts::default();
        counts.comparison.max_lost = self.options.max_lost;
        let mut catalog = CaptureCatalog::new(&self.pipelines);
        match self.read_stages(&mut catalog, &mut counts.read, |problem| sink(Err(problem))) {
            Ok(()) => self.compare_stages(&catalog, &mut counts, prepare, sink)?,
            Err(DiffAbort::Sink(error)) => return Err(error),
            Err(DiffAbort::Problem(problem)) => {
                counts.read.problems += 1;
                sink(Err(problem))?;
            }
        }
        counts.comparison.lost_severity = crate::rules::run::find_lost_page_severity(&self.options.settings);
        Ok(counts)
    }

    fn read_stages<E>(
        &self,
        catalog: &mut CaptureCatalog,
        read: &mut pipeline::Tally,
        mut report: impl FnMut(Problem) -> Result<(), E>,
    ) -> Result<(), DiffAbort<E>> {
        let (mut missing_everywhere, mut resolver) = (Vec::new(), RevisitResolver::default());
        for (stage, pipeline) in self.pipelines.iter().enumerate() {
            let naming = self.get_loose_page_naming(pipeline);
            let work = |visit: &Visit<'_>| {
                let content_hash = visit.found.map_or(0, |found| compute_fingerprint(&found.page));
                let log_entry = CaptureEntry::new(visit.record, visit.capture, visit.selected, content_hash);
                let pending_entry = PendingEntry::new(visit, content_hash, stage, naming, &self.options);
                (log_entry.is_some() || pending_entry.is_some()).then_some((log_entry, pending_entry))
            };
            resolver.begin_stage();
            let mut stats = pipeline.everything(work, |result| {
                let (log_entry, pending_entry) = match result {
                    Ok(output) => output,
                    Err(problem) => return report(problem).map_err(DiffAbort::Sink),
                };
                log_entry.inspect(|entry| resolver.add_capture(entry));
                let Some(mut pending_entry) = pending_entry else { return Ok(()) };
                let revisit = pending_entry.revisit.take();
                let id = catalog.add_entry(pending_entry).map_err(DiffAbort::Problem)?;
                revisit.into_iter().for_each(|revisit| resolver.add_revisit(id, revisit));
                Ok(())
            })?;
            let problems = resolver.resolve_pending_revisits(catalog, &self.options, &mut stats);
            problems.into_iter().try_for_each(&mut report).map_err(DiffAbort::Sink)?;
            // A URI that is missing from only some stages is an added or removed page, not an error.
            let missing = std::mem::take(&mut stats.missing);
            let missing_uris: std::collections::HashSet<_> =
                missing.iter().map(|missing| missing.uri.clone()).collect();
            missing_everywhere = if stage == 0 { missing } else { missing_everywhere };
            missing_everywhere.retain(|missing| missing_uris.contains(&missing.uri));
            *read += stats;
        }
        if self.options.shard.is_some() {
            let shard_page_count =
                catalog.entries.iter().filter(|entry| entry.is_page() && !entry.is_duplicate).count() as u64;
            *read.skipped.entry("other-shard".into()).or_default() += read.pages - shard_page_count;
            read.pages = shard_page_count;
        }
        read.problems += missing_everywhere.len() as u64;
        let mut problems =
            missing_everywhere.iter().map(|missing| missing.problem(self.pipelines[0].reader().inputs()));
        problems.try_for_each(report).map_err(DiffAbort::Sink)
    }

    fn get_loose_page_naming(&self, pipeline: &Pipeline) -> LoosePageNaming {
        let has_one_input = |pipeline: &Pipeline| pipeline.reader().inputs().len() == 1;
        match (self.pipelines.iter().all(has_one_input), has_one_input(pipeline)) {
            (true, _) => LoosePageNaming::Anonymous,
            (false, true) => LoosePageNaming::FileName,
            (false, false) => LoosePageNaming::Uri,
        }
    }

    fn compare_stages<T: Send, E>(
        &self,
        catalog: &CaptureCatalog,
        counts: &mut Counts,
        prepare: impl Fn(ChangeRow) -> T + Sync,
        mut sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut pairing = CapturePairing::new(
            &catalog.entries,
            |ids| self.map_entry_ids(catalog, ids, |comparer, id| comparer.compute_text_hash(id)),
            |ids, is_later| self.map_entry_ids(catalog, ids, |comparer, id| comparer.compute_signature(id, is_later)),
        );
        let mut ends = std::mem::take(&mut pairing.ends);
        if !self.options.all {
            let total = ends.len();
            ends.retain(|&end| !self.is_page_unchanged(catalog, &pairing, end));
            counts.comparison.unchanged = (total - ends.len()) as u64;
        }
        let work = |comparer: &mut PageComparer, ends: &[EntryId]| {
            let mut stats = Tally { max_lost: self.options.max_lost, ..Tally::default() };
            let mut prepare_row = |comparer: &mut PageComparer, end| {
                let row =
                    comparer.build_row(&pairing, end)?.map(|row| row.suppress_ignored_loss(&self.options.settings));
                Ok(row.inspect(|row| stats.count(row)).map(&prepare))
            };
            let rows = ends.iter().filter_map(|&end| {
                comparer.run_with_panic_boundary(end, |comparer| prepare_row(comparer, end)).transpose()
            });
            let rows: Vec<_> = rows.collect();
            (stats, rows)
        };
        self.map_id_batches(catalog, &ends, work, |(stats, rows)| {
            counts.comparison += stats;
            counts.read.problems += rows.iter().filter(|row| row.is_err()).count() as u64;
            rows.into_iter().try_for_each(&mut sink)
        })
    }

    fn is_page_unchanged(&self, catalog: &CaptureCatalog, pairing: &CapturePairing, end: EntryId) -> bool {
        let last = catalog.get_entry(end);
        let identical_entries = pairing
            .iter_history(end)
            .map(|id| catalog.get_entry(id))
            .take_while(|entry| entry.content_hash == last.content_hash);
        last.stage as usize + 1 == self.stage_names.len()
            && identical_entries.last().is_some_and(|first| first.stage == 0)
    }

    fn map_entry_ids<R: Send>(
        &self,
        catalog: &CaptureCatalog,
        ids: &[EntryId],
        work: impl Fn(&mut PageComparer, EntryId) -> R + Sync,
    ) -> Vec<R> {
        let create_comparer = || PageComparer::new(catalog, &self.stage_names, &self.options);
        map_to_vec(ids, self.options.pipeline.read.thread_count(), create_comparer, |comparer, &id| work(comparer, id))
    }

    /// Runs `work` on batches of `ids` in parallel, and passes the results to `sink` in order.
    fn map_id_batches<R: Send, E>(
        &self,
        catalog: &CaptureCatalog,
        ids: &[EntryId],
        work: impl Fn(&mut PageComparer, &[EntryId]) -> R + Sync,
        sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let create_comparer = || PageComparer::new(catalog, &self.stage_names, &self.options);
        map_batches(ids, self.options.pipeline.read.thread_count(), create_comparer, work, sink)
    }
}
