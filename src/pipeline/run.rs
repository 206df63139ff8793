//! Runs a pass over the inputs: `work` on the worker threads, statistics and `sink` on the calling thread.

use std::convert::Infallible;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use super::requested_uris::RequestedUris;
use super::revisit::{CaptureKey, OriginalIndex, RevisitQuery};
use super::revisit_check::RevisitChecker;
use super::stats_collector::StatsCollector;
use super::visitor::{RecordVisitor, VisitScope};
use super::{Found, Indexes, Options, Revisit, Tally, Visit, index};
use crate::archive::{
    Event, Input, Job, Locator, OwnedRecord, Problem, Reader, Record, RecordLocation, describe_record,
};
use crate::http::Capture;

/// Maximum number of revisits whose originals are first looked up by their likely URIs. With more revisits, some
/// original almost certainly has another URI and a full pass is needed anyway.
const MAX_URI_LOOKUP_REVISITS: usize = 64;

/// A list of inputs and the options for reading them.
///
/// Each pass takes two closures. `work` runs on the worker threads in any order. It may be called twice for a record,
/// or for a record that is later discarded, so it must have no side effects. `sink` receives the results of `work` and
/// the problems in archive order. An error from `sink` ends the run.
///
/// If `work` panics, `sink` gets a problem that names the URI, and the run continues with the page counted as
/// unreadable. The panic is not passed to the panic hook.
pub struct Pipeline {
    reader: Reader,
    options: Options,
    uris: OnceLock<Vec<String>>,
}

impl Pipeline {
    /// Creates a pipeline over `inputs`. Directories are expanded, but no input is read.
    pub fn new(inputs: impl IntoIterator<Item = Input>, mut options: Options) -> Self {
        let inputs: Vec<_> = inputs.into_iter().collect();
        // The URI of a live page is redacted, so a selected URI that repeats the input URL must be redacted to match.
        for uri in &mut options.selection.uris {
            if let std::borrow::Cow::Owned(redacted) = crate::uri::redact_credentials(uri)
                && inputs.iter().any(|input| **input.name() == redacted)
            {
                *uri = redacted;
            }
        }
        options.read.keep_streams |= options.selection.uris.iter().any(|uri| has_multiple_words(uri));
        Self { reader: Reader::new(inputs, options.read.clone()), options, uris: OnceLock::new() }
    }

    /// Returns the underlying reader, which lists the inputs and fetches records by locator.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Returns the effective options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Runs `work` on each selected page.
    ///
    /// A revisit is a page too, with the payload of its original, unless that original is selected and has the same
    /// Content-Type. The results for revisits follow all others, since an original may be in a later input.
    pub fn pages<T: Send, E>(
        &self,
        work: impl Fn(&Found<'_>) -> Option<T> + Sync,
        sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        self.visit_records(
            &self.options,
            self.get_resolved_uris(),
            VisitScope::PagesAndRevisits,
            |visit| work(visit.found.as_ref()?),
            sink,
        )
    }

    /// Like [`pages`](Self::pages), but skips all revisits. For commands that rewrite the payload of a record.
    pub fn map_stored_pages<T: Send, E>(
        &self,
        work: impl Fn(&Found<'_>) -> Option<T> + Sync,
        sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        self.visit_records(
            &self.options,
            self.get_resolved_uris(),
            VisitScope::Pages,
            |visit| work(visit.found.as_ref()?),
            sink,
        )
    }

    /// Runs `work` on each selected record of any type. Bodies are not decoded, and large blocks are not buffered.
    pub fn records<T: Send, E>(
        &self,
        work: impl Fn(&Record<'_>, &Capture<'_>) -> Option<T> + Sync,
        sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        let work = |visit: &Visit<'_>| visit.selected.then(|| work(visit.record, visit.capture))?;
        self.visit_records(&self.options, self.get_resolved_uris(), VisitScope::Headers, work, sink)
    }

    /// Runs `work` on every record, selected or not, so that the caller can copy the records that it does not change.
    pub fn everything<T: Send, E>(
        &self,
        work: impl Fn(&Visit<'_>) -> Option<T> + Sync,
        sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        self.visit_records(&self.options, self.get_resolved_uris(), VisitScope::AllRecords, work, sink)
    }

    /// Returns the location of the original of each of `revisits`, or `None` if no input contains it. The selection is
    /// ignored.
    pub fn originals(&self, revisits: &[Revisit]) -> Vec<Option<RecordLocation>> {
        let (options, query, mut originals) =
            (self.options.to_lookup_options(), RevisitQuery::new(revisits), OriginalIndex::default());
        // Try the likely URIs first, since an index can look them up. Fall back to a full pass for any other URI.
        let likely_uris =
            (revisits.len() <= MAX_URI_LOOKUP_REVISITS).then(|| revisits.iter().map(|revisit| &*revisit.uri).collect());
        for uris in likely_uris.into_iter().chain([Vec::new()]) {
            if revisits.iter().all(|revisit| originals.find_original(revisit).is_some()) {
                break;
            }
            let work = |Visit { record, capture, .. }: &Visit<'_>| {
                let key = CaptureKey::new(&record.header, capture.status())?;
                Some(query.find_matches(key, (record.input, record.locator)).collect::<Vec<_>>())
            };
            let Ok(_) = self.visit_records(&options, uris, VisitScope::Headers, work, |key_matches| {
                key_matches.into_iter().flatten().for_each(|key_match| originals.insert_match(key_match));
                Ok::<(), Infallible>(())
            });
        }
        revisits.iter().map(|revisit| originals.find_original(revisit)).collect()
    }

    fn visit_records<T: Send, E>(
        &self,
        options: &Options,
        uris: Vec<&str>,
        scope: VisitScope,
        work: impl Fn(&Visit<'_>) -> Option<T> + Sync,
        sink: impl FnMut(Result<T, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        let (inputs, requested_uris) = (self.reader.inputs(), RequestedUris::new(uris));
        // Indexes do not list request or metadata records, so selecting those requires a full pass.
        let needs_only_captures = matches!(scope, VisitScope::Pages | VisitScope::PagesAndRevisits)
            || (scope == VisitScope::Headers && options.selection.selects_only_captures());
        let may_seek = needs_only_captures && !requested_uris.uris().is_empty() && options.indexes != Indexes::Never;
        let plan = if may_seek {
            index::plan_seeks(&self.reader, options, requested_uris.uris())
        } else {
            vec![None; inputs.len()]
        };

        // Behind `dyn`, so that the engine is compiled once for each type of result and not for each closure.
        let visitor = RecordVisitor {
            options,
            requested_uris: &requested_uris,
            scope,
            work: &work as &(dyn Fn(&Visit<'_>) -> Option<T> + Sync),
        };
        let mut collector = StatsCollector::new(options, inputs, &requested_uris, sink);
        let mut input_index = 0;
        for group in plan.chunk_by(|left, right| left.is_none() && right.is_none()) {
            match &group[0] {
                Some(locators) => {
                    self.read_indexed_records(input_index, locators, &visitor, |event| collector.handle_event(event))?
                }
                None => self.read_all_records(input_index..input_index + group.len(), &visitor, |event| {
                    collector.handle_event(event)
                })?,
            }
            input_index += group.len();
        }
        let checker = RevisitChecker {
            unresolved_count: 0.into(),
            pipeline: self,
            visitor: &visitor,
            is_log_partial: plan.iter().any(Option::is_some),
        };
        checker.run(std::mem::take(&mut collector.logs), |event| collector.handle_deferred_event(event))?;
        collector.finish()
    }

    fn read_all_records<J: Job, E>(
        &self,
        inputs: Range<usize>,
        job: &J,
        mut handle_event: impl FnMut(Event<J::Output>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        let _ = self.reader.read_inputs(inputs, job, |event| {
            outcome = handle_event(event);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome
    }

    fn read_indexed_records<J: Job, E>(
        &self,
        input: usize,
        locators: &[Locator],
        job: &J,
        mut handle_event: impl FnMut(Event<J::Output>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut state = job.state();
        for &locator in locators {
            let record = self.fetch_record(job, input, locator);
            handle_event(
                record.map_or_else(Event::Problem, |record| Event::Record(job.work(&mut state, &record.as_record()))),
            )?;
        }
        handle_event(Event::Progress(self.reader.inputs()[input].size().unwrap_or(0)))
    }

    /// Fetches the record at `locator`. Fails if `job` needs its block and the block exceeds `Limits::max_block`.
    fn fetch_record(&self, job: &impl Job, input: usize, locator: Locator) -> Result<OwnedRecord, Problem> {
        let fetched = self.reader.fetch(input, locator)?;
        let record = fetched.as_record();
        if !record.is_whole() && job.needs_block(&record.header, record.block) {
            return Err(
                record.problem(self.options.read.limits.format_block_limit_error(&describe_record(&record.header)))
            );
        }
        Ok(fetched)
    }

    fn get_resolved_uris(&self) -> Vec<&str> {
        self.uris.get_or_init(|| self.resolve_uris()).iter().map(String::as_str).collect()
    }

    /// Splits each selected URI that contains whitespace into several, unless the inputs contain it verbatim.
    fn resolve_uris(&self) -> Vec<String> {
        let selected_uris = self.options.selection.uris.iter().map(String::as_str);
        let multiword_uris: Vec<_> = selected_uris.clone().filter(|uri| has_multiple_words(uri)).collect();
        let mut absent = Vec::new();
        if !multiword_uris.is_empty() {
            let ignore = |_: Result<(), Problem>| Ok::<(), Infallible>(());
            let Ok(stats) = self.visit_records(
                &self.options.to_lookup_options(),
                multiword_uris,
                VisitScope::Headers,
                |_| None,
                ignore,
            );
            absent = stats.missing;
        }
        let is_absent = |uri: &str| absent.iter().any(|missing| missing.uri == uri);
        let resolve = |uri| if is_absent(uri) { str::split_whitespace(uri).collect() } else { vec![uri] };
        selected_uris.flat_map(resolve).map(str::to_owned).collect()
    }
}

fn has_multiple_words(uri: &str) -> bool {
    uri.split_whitespace().nth(1).is_some()
}
