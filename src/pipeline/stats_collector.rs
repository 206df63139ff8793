//! Receives the events of a run in archive order, updates the statistics and forwards results to the sink.

use super::missing_body::ExchangePart;
use super::requested_uris::{MatchCollector, RequestedUris};
use super::revisit_check::PassLogs;
use super::visitor::{Disposition, LogEntry, VisitOutcome};
use super::{Notice, Options, Tally};
use crate::archive::{Event, Input, Problem, SkippedFiles};
use crate::http::SkipReason;

pub(super) struct StatsCollector<'a, S> {
    pub logs: PassLogs,
    options: &'a Options,
    inputs: &'a [Input],
    sink: S,
    match_collector: MatchCollector<'a>,
    stats: Tally,
    skipped: [u64; SkipReason::ALL.len()],
    skipped_files: SkippedFiles,
    previous_part: Option<ExchangePart>,
    bytes_read: u64,
    total_bytes: Option<u64>,
}

impl<'a, S> StatsCollector<'a, S> {
    pub fn new(options: &'a Options, inputs: &'a [Input], requested_uris: &'a RequestedUris<'a>, sink: S) -> Self {
        let total_bytes = inputs.iter().map(Input::size).sum();
        let (logs, stats, skipped, skipped_files) = Default::default();
        Self {
            logs,
            options,
            inputs,
            sink,
            match_collector: MatchCollector::new(requested_uris),
            stats,
            skipped,
            skipped_files,
            previous_part: None,
            bytes_read: 0,
            total_bytes,
        }
    }

    pub fn handle_event<T, E>(&mut self, mut event: Event<VisitOutcome<T>>) -> Result<(), E>
    where
        S: FnMut(Result<T, Problem>) -> Result<(), E>,
    {
        if let Event::Record(outcome) = &mut event {
            self.stats.records += 1;
            match &outcome.log_entry {
                Some(LogEntry::Capture(entry)) => self.logs.captures.push(entry),
                Some(LogEntry::Revisit(entry)) => self.logs.revisits.push(entry),
                None => {}
            }
            let previous_part = std::mem::replace(&mut self.previous_part, outcome.exchange_part.take());
            if let Some(problem) = previous_part
                .zip(self.previous_part.as_mut())
                .and_then(|(previous, next)| previous.check_exchange_body(next))
            {
                self.handle_deferred_event(Event::Problem(problem))?;
            }
        }
        self.handle_deferred_event(event)
    }

    /// Like [`handle_event`](Self::handle_event), for a record that is already counted as read.
    pub fn handle_deferred_event<T, E>(&mut self, event: Event<VisitOutcome<T>>) -> Result<(), E>
    where
        S: FnMut(Result<T, Problem>) -> Result<(), E>,
    {
        match event {
            Event::Record(outcome) => {
                self.count_disposition(outcome.disposition);
                outcome.uri_matches.into_iter().for_each(|uri_match| self.match_collector.add_match(uri_match));
                if let Some(problem) = outcome.problem {
                    self.handle_event(Event::Problem(*problem))?;
                }
                return outcome.output.map_or(Ok(()), |output| (self.sink)(Ok(output)));
            }
            Event::Problem(problem) => {
                self.stats.problems += 1;
                return (self.sink)(Err(problem));
            }
            Event::Skipped(input) => self.skip_file(self.inputs[input].name()),
            Event::SkippedEntry(input, path) => self.skip_file(&format!("{}/{path}", self.inputs[input].name())),
            Event::Progress(bytes) => {
                self.bytes_read += bytes;
                self.options.emit_notice(Notice::Progress { done: self.bytes_read, total: self.total_bytes });
            }
            Event::Finished(_) => {}
        }
        Ok(())
    }

    fn skip_file(&mut self, name: &str) {
        self.skipped[SkipReason::OtherFile as usize] += 1;
        self.skipped_files.add_file(name);
    }

    fn count_disposition(&mut self, disposition: Disposition) {
        match disposition {
            Disposition::Page => self.stats.pages += 1,
            Disposition::Skipped(reason) => self.skipped[reason as usize] += 1,
            Disposition::Listed | Disposition::Deferred => {}
        }
    }

    pub fn finish<T, E>(self) -> Result<Tally, E>
    where
        S: FnMut(Result<T, Problem>) -> Result<(), E>,
    {
        if let Some(warning) = self.skipped_files.format_warning() {
            self.options.emit_notice(Notice::Warning(&warning));
        }
        let Self { options, inputs, mut sink, match_collector, mut stats, skipped, .. } = self;
        let reasons = SkipReason::ALL.iter().zip(skipped).filter(|&(_, count)| count > 0);
        stats.skipped = reasons.map(|(reason, count)| (reason.name().to_owned(), count)).collect();
        stats.missing = match_collector.into_missing();
        if !options.allow_missing {
            for missing in &stats.missing {
                stats.problems += 1;
                sink(Err(missing.problem(inputs)))?;
            }
        }
        Ok(stats)
    }
}
