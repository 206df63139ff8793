//! Writes the stage archives: the input pages, and the output of each filter for the preceding stage.

use std::convert::Infallible;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::owned_page::OwnedPage;
use super::process::FilterFailure;
use super::{Filter, TraceRun};
use crate::archive::writer::{WriteError, WriteOptions, Writer};
use crate::archive::{Format, Problem};
use crate::parallel::map_items_ordered;
use crate::pipeline::{Found, Pipeline, Tally};

/// Pages per thread in one batch. Large enough that a slow page rarely leaves the other threads idle.
const BATCH_PAGES_PER_THREAD: usize = 32;
const MAX_BATCH_BYTES: usize = 32 << 20;
/// Maximum number of page failures reported individually. The failures of one filter are usually all similar.
const MAX_REPORTED_FAILURES: usize = 3;
/// A filter that fails on this many consecutive pages is aborted. The value exceeds the 20 legacy-encoded probes, which
/// a working filter may reject.
const MAX_CONSECUTIVE_FAILURES: usize = 25;

/// Writes the pages of `source` to `path`.
pub(super) fn write_first_stage<E: From<WriteError>>(
    source: &Pipeline,
    path: &Path,
    mut report: impl FnMut(Problem) -> Result<(), E>,
) -> Result<Tally, E> {
    let writer = Writer::create(path, WriteOptions::default())?;
    let encoder = writer.encoder();
    // Records are copied verbatim, because an archive filter may support only their original format.
    let encode = |found: &Found<'_>| match found.record.format {
        Format::Segmented | Format::Loose => Some(OwnedPage::from_found(found).encode_record(encoder)),
        _ => Some(encoder.copy(found.record)),
    };
    let stats = source.map_stored_pages(encode, |page| match page {
        Ok(record) => Ok(writer.append(record?)?),
        Err(problem) => report(problem),
    })?;
    writer.finish()?;
    Ok(stats)
}

/// The result of running one filter on a stage.
#[derive(Default)]
pub(super) struct StageOutcome {
    pub error_messages: Vec<String>,
    /// True if the filter produced an output archive.
    pub is_complete: bool,
}

impl TraceRun<'_> {
    /// Runs `filter` on the archive `input_path`, which has about `page_count` pages, and writes the result to
    /// `output_path`.
    pub(super) fn apply_filter(
        &self,
        filter: &Filter,
        input_path: &Path,
        output_path: &Path,
        page_count: u64,
    ) -> Result<StageOutcome, WriteError> {
        if filter.is_archive_filter() {
            let failure =
                filter.run_on_archive((input_path, output_path), page_count, self.workspace, self.options).err();
            let error_messages: Vec<_> = failure.iter().map(|failure| format!("the filter {failure}")).collect();
            return Ok(StageOutcome { is_complete: error_messages.is_empty(), error_messages });
        }
        let writer = Writer::create(output_path, WriteOptions::default())?;
        let thread_count = self.stage_options.read.thread_count();
        let mut stage =
            PageStage { trace: self, filter, writer, thread_count, batch: Vec::new(), failures: FailureLog::default() };
        // The comparison reads this archive too, and reports its problems.
        let read_result = self.open_stage(input_path).pages(
            |found| Some(OwnedPage::from_found(found)),
            |page| page.map_or(Ok(()), |page| stage.push_page(page)),
        );
        let is_complete = match read_result.and_then(|_| stage.run_batch()) {
            Ok(()) => stage.writer.finish().map(|_| true)?,
            Err(StageAbort::FilterFailed) => false,
            Err(StageAbort::Write(error)) => return Err(error),
        };
        Ok(StageOutcome { error_messages: stage.failures.into_error_messages(is_complete), is_complete })
    }
}

enum StageAbort {
    FilterFailed,
    Write(WriteError),
}

/// Filters have side effects, so they cannot run on the pipeline's workers, which may see a record twice.
struct PageStage<'a> {
    trace: &'a TraceRun<'a>,
    filter: &'a Filter,
    writer: Writer,
    thread_count: usize,
    batch: Vec<OwnedPage>,
    failures: FailureLog,
}

impl PageStage<'_> {
    fn push_page(&mut self, page: OwnedPage) -> Result<(), StageAbort> {
        self.batch.push(page);
        let bytes: usize = self.batch.iter().map(|page| page.body.len()).sum();
        if self.batch.len() >= self.thread_count * BATCH_PAGES_PER_THREAD || bytes >= MAX_BATCH_BYTES {
            self.run_batch()?;
        }
        Ok(())
    }

    fn run_batch(&mut self) -> Result<(), StageAbort> {
        let results = self.filter_batch();
        for (mut page, result) in std::mem::take(&mut self.batch).into_iter().zip(results) {
            match result {
                Ok(filtered) => (page, self.failures.consecutive_count) = (filtered, 0),
                Err(failure) if self.failures.record_failure(&page.uri, &failure) => page.has_filter_failed = true,
                Err(_) => return Err(StageAbort::FilterFailed),
            }
            page.encode_record(self.writer.encoder())
                .and_then(|record| self.writer.append(record))
                .map_err(StageAbort::Write)?;
        }
        Ok(())
    }

    /// Returns the results in page order, at least up to the first failure that aborts the stage. No page before that
    /// failure is skipped, so the reported failure does not depend on the thread count.
    fn filter_batch(&self) -> Vec<Result<OwnedPage, FilterFailure>> {
        let Self { trace, filter, batch, .. } = self;
        let abort_index = AtomicUsize::new(usize::MAX);
        let work = |(): &mut (), (index, page): (usize, &OwnedPage)| {
            if index > abort_index.load(Relaxed) {
                return None;
            }
            let result = if page.has_filter_failed {
                Ok(page.clone())
            } else {
                filter.run_on_page(page, trace.workspace, trace.options)
            };
            if result.as_ref().is_err_and(|failure| !failure.is_page_specific()) {
                abort_index.fetch_min(index, Relaxed);
            }
            Some(result)
        };
        let mut results = Vec::with_capacity(batch.len());
        let collect_result = |result| {
            results.extend(result);
            Ok::<(), Infallible>(())
        };
        let Ok(()) =
            map_items_ordered(batch.iter().enumerate(), self.thread_count, batch.len(), || (), work, collect_result);
        results
    }
}

#[derive(Default)]
struct FailureLog {
    error_messages: Vec<String>,
    unreported_count: usize,
    consecutive_count: usize,
}

impl FailureLog {
    /// Records the `failure` on `uri`. Returns true if the stage should continue with the next page.
    fn record_failure(&mut self, uri: &str, failure: &FilterFailure) -> bool {
        if self.error_messages.len() < MAX_REPORTED_FAILURES || !failure.is_page_specific() {
            self.error_messages.push(format!("on {uri} the filter {failure}"));
        } else {
            self.unreported_count += 1;
        }
        self.consecutive_count += 1;
        failure.is_page_specific() && self.consecutive_count < MAX_CONSECUTIVE_FAILURES
    }

    fn into_error_messages(mut self, is_complete: bool) -> Vec<String> {
        let suffix = if is_complete { "" } else { ", and was aborted" };
        self.error_messages.extend(
            (self.unreported_count > 0)
                .then(|| format!("the filter failed on {} more pages{suffix}", self.unreported_count)),
        );
        self.error_messages
    }
}
