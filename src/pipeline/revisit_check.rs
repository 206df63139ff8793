//! The last phase of a run over pages: checks each revisit's HTTP header with the payload of its original.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::capture_log::{
    CaptureLog, OriginalRecord, REVISIT_BATCH_SIZE, RevisitEntry, RevisitLog, describe_log_error,
};
use super::visitor::{RecordVisitor, VisitOutcome};
use super::{Pipeline, Revisit, Visit};
use crate::archive::{Event, Input, Job, Problem, Record, remote};
use crate::http::{Capture, Decoder, SkipReason};
use crate::parallel::map_batches;

/// Maximum number of revisit records buffered for the worker threads.
const MAX_BUFFERED_REVISITS: usize = 1024;

/// The capture and revisit logs written during the pass over the inputs.
#[derive(Default)]
pub(super) struct PassLogs {
    pub captures: CaptureLog,
    pub revisits: RevisitLog,
}

enum RevisitCheckError<E> {
    Log(io::Error),
    Sink(E),
}

impl<E> From<io::Error> for RevisitCheckError<E> {
    fn from(error: io::Error) -> Self {
        Self::Log(error)
    }
}

pub(super) struct RevisitChecker<'a, W> {
    pub pipeline: &'a Pipeline,
    pub visitor: &'a RecordVisitor<'a, W>,
    /// True if the pass used an index to seek, so that the capture log lacks the records of other URIs.
    pub is_log_partial: bool,
    /// The number of revisits with their own Content-Type whose originals were not found.
    pub unresolved_count: AtomicU64,
}

impl<T: Send, W: Fn(&Visit<'_>) -> Option<T> + Sync> RevisitChecker<'_, W> {
    /// Passes `sink` one outcome for each revisit in `logs`, in archive order.
    pub fn run<E>(
        &self,
        logs: PassLogs,
        mut sink: impl FnMut(Event<VisitOutcome<T>>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.check_logged_revisits(logs, |outcome| sink(Event::Record(outcome))) {
            Ok(()) => match self.unresolved_count.load(Relaxed) {
                unresolved_count @ 1.. if self.pipeline.options().has_other_inputs => {
                    let message = format!(
                        "revisit records were not checked, because their originals may be in the inputs of another part (count: {unresolved_count}); scan the inputs in one run, or select only response records"
                    );
                    sink(Event::Problem(Problem::new(self.get_input(0).name().clone(), 0, message)))
                }
                _ => Ok(()),
            },
            Err(RevisitCheckError::Sink(error)) => Err(error),
            Err(RevisitCheckError::Log(error)) => {
                sink(Event::Problem(Problem::new(self.get_input(0).name().clone(), 0, describe_log_error(&error))))
            }
        }
    }

    fn check_logged_revisits<E>(
        &self,
        mut logs: PassLogs,
        mut sink: impl FnMut(VisitOutcome<T>) -> Result<(), E>,
    ) -> Result<(), RevisitCheckError<E>> {
        let (mut offset, mut remaining_count) = (0, logs.revisits.get_entry_count());
        while remaining_count > 0 {
            let batch_size = remaining_count.min(REVISIT_BATCH_SIZE);
            let mut revisits = Vec::with_capacity(batch_size);
            logs.revisits.read_entries(offset, batch_size, |entry| {
                let revisit = self.parse_record(&entry).and_then(|record| Revisit::from_header(&record.header));
                revisits.push(revisit.unwrap_or_default());
                Ok::<(), io::Error>(())
            })?;
            for originals in self.find_originals(&mut logs.captures, &revisits)?.chunks(MAX_BUFFERED_REVISITS) {
                let mut pairs = Vec::with_capacity(originals.len());
                offset = logs.revisits.read_entries(offset, originals.len(), |entry| {
                    pairs.push((entry, originals[pairs.len()]));
                    Ok::<(), io::Error>(())
                })?;
                self.check_revisit_pairs(&pairs, &mut sink).map_err(RevisitCheckError::Sink)?;
            }
            remaining_count -= batch_size;
        }
        Ok(())
    }

    fn find_originals(&self, log: &mut CaptureLog, revisits: &[Revisit]) -> io::Result<Vec<Option<OriginalRecord>>> {
        let mut originals = log.find_originals(revisits)?;
        if self.is_log_partial && self.pipeline.reader().inputs().iter().all(|input| self.can_reread_input(input)) {
            let unresolved = originals.iter_mut().zip(revisits).filter(|(original, _)| original.is_none());
            let (slots, revisits): (Vec<_>, Vec<_>) = unresolved.map(|(slot, revisit)| (slot, revisit.clone())).unzip();
            for (slot, location) in slots.into_iter().zip(self.pipeline.originals(&revisits)) {
                *slot = location.map(|(input, locator)| OriginalRecord { input, locator, ..OriginalRecord::default() });
            }
        }
        Ok(originals)
    }

    fn check_revisit_pairs<E>(
        &self,
        pairs: &[(RevisitEntry, Option<OriginalRecord>)],
        mut sink: impl FnMut(VisitOutcome<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let check_batch = |decoder: &mut Decoder, batch: &[(RevisitEntry, Option<OriginalRecord>)]| -> Vec<_> {
            batch.iter().map(|(entry, original)| self.check_revisit(entry, *original, decoder)).collect()
        };
        let thread_count = self.pipeline.options().read.thread_count();
        map_batches(
            pairs,
            thread_count,
            || self.visitor.state(),
            check_batch,
            |outcomes| outcomes.into_iter().try_for_each(&mut sink),
        )
    }

    fn check_revisit(
        &self,
        entry: &RevisitEntry,
        original: Option<OriginalRecord>,
        decoder: &mut Decoder,
    ) -> VisitOutcome<T> {
        let Some(revisit) = self.parse_record(entry) else {
            return VisitOutcome::from_skip_reason(SkipReason::RevisitWithoutOriginal);
        };
        let content_type_hash = Capture::from_record(&revisit).hash_revisit_content_type();
        let Some(original) = original else {
            self.unresolved_count.fetch_add(content_type_hash.is_some().into(), Relaxed);
            return VisitOutcome::from_skip_reason(SkipReason::RevisitWithoutOriginal);
        };
        if original.covers_revisit(content_type_hash) {
            return VisitOutcome::from_skip_reason(SkipReason::Revisit);
        }
        let input = self.get_input(original.input);
        let fetched = if self.can_reread_input(input) {
            self.pipeline.reader().fetch(original.input, original.locator).map_err(|problem| problem.to_string())
        } else {
            Err(format!("the pipe {} cannot be read twice; save it to a file", input.name()))
        };
        match fetched {
            Ok(record) => self.visitor.visit_revisit(&revisit, &record.as_record(), decoder),
            Err(cause) => VisitOutcome::from_problem(revisit.problem(format!(
                "the revisit of {} was not checked: it needs the payload of its original, but {cause}",
                revisit.uri()
            ))),
        }
    }

    fn parse_record<'e>(&'e self, entry: &'e RevisitEntry) -> Option<Record<'e>> {
        entry.parse_record(self.get_input(entry.input).name())
    }

    fn get_input(&self, index: usize) -> &Input {
        &self.pipeline.reader().inputs()[index]
    }

    fn can_reread_input(&self, input: &Input) -> bool {
        input.size().is_some() || self.pipeline.options().read.keep_streams || remote::is_http_url(input.name())
    }
}
