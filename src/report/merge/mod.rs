//! Reads results that were saved as JSON Lines, to merge them and convert them to any format.

mod parse_line;
mod parsers;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::num::NonZeroUsize;

use crossbeam_channel::Receiver;

use super::stats::RowCounts;
use super::{CommandKind, Report, Totals};
use crate::archive::Problem;
use crate::parallel::WorkerPool;
use parse_line::{MAX_ROW_BYTES, ParsedLine, read_last_row};
use parsers::{Lines, parse_batch};

/// The size of a parse task. It takes under a millisecond, and is still in the CPU cache when parsing starts.
const BATCH_BYTES: usize = 256 << 10;
/// Batches in flight for each thread, so that no thread waits for input.
const BATCHES_PER_THREAD: usize = 3;

/// Merges saved results into one report, as if a single run had made them.
///
/// A result that is truncated, edited or in a newer format is reported as a problem, so the report cannot pass.
pub struct ResultMerger {
    threads: usize,
    totals: Totals,
    progress: FileProgress,
}

/// An item that has been read but not yet merged.
enum PendingItem {
    Lines(Receiver<Lines>),
    /// The end of a file, with the error that stopped reading, if any.
    End {
        name: String,
        error: Option<String>,
    },
}

/// The merge state of the current file.
#[derive(Default)]
struct FileProgress {
    offset: u64,
    line_number: u64,
    summary_count: u64,
    /// The counts of the rows since the last summary, or `None` if there are no such rows.
    pending_counts: Option<RowCounts>,
    pending_page_count: u64,
    error: Option<String>,
}

impl ResultMerger {
    /// Creates a merger that parses rows on `threads` threads.
    pub fn new(threads: NonZeroUsize) -> Self {
        Self { threads: threads.get(), totals: Totals::default(), progress: FileProgress::default() }
    }

    /// Returns the command in the last row of `result`, and rewinds it.
    pub fn read_command(result: &mut (impl Read + Seek)) -> Option<CommandKind> {
        serde_json::from_value(read_last_row(result).ok()??.command?.into()).ok()
    }

    /// Adds the rows of `files` to `report`. A file may contain several results. Fails only on a write error.
    pub fn merge_files<R: Read + Seek>(
        &mut self,
        files: impl IntoIterator<Item = (String, io::Result<R>)>,
        report: &mut Report<impl Write>,
    ) -> io::Result<()> {
        std::thread::scope(|scope| {
            let (encoder, command) = (report.encoder(), report.command());
            let create_parser = move || move |batch: Vec<u8>| parse_batch(&batch, &encoder, command);
            let mut parsers = WorkerPool::new(scope, self.threads, create_parser);
            let mut slots = VecDeque::new();
            for (name, file) in files {
                let mut input = open_result(file, report.command());
                let error = loop {
                    for slot in slots.drain(..slots.len().saturating_sub(BATCHES_PER_THREAD * self.threads)) {
                        self.merge_item(slot, report)?;
                    }
                    match input.as_mut().map_err(|error| error.clone()).and_then(read_batch) {
                        Ok(batch) if !batch.is_empty() => {
                            slots.push_back(PendingItem::Lines(parsers.submit_task(batch)))
                        }
                        ending => break ending.err(),
                    }
                };
                slots.push_back(PendingItem::End { name, error });
            }
            slots.into_iter().try_for_each(|slot| self.merge_item(slot, report))
        })
    }

    /// Returns the totals of all results, for [`Report::finish`].
    pub fn into_totals(self) -> Totals {
        self.totals
    }

    fn merge_item(&mut self, slot: PendingItem, report: &mut Report<impl Write>) -> io::Result<()> {
        match slot {
            PendingItem::Lines(lines) => {
                let lines = lines.recv().expect("a parser answers unless it has panicked");
                lines.into_iter().try_for_each(|(length, parsed)| self.merge_line(length, parsed, report))
            }
            PendingItem::End { name, error } => {
                let mut progress = std::mem::take(&mut self.progress);
                // Page rows without a summary still count as examined pages.
                self.totals.pages += progress.pending_page_count;
                let error = progress.error.take().or(error).or_else(|| progress.find_end_of_file_error());
                error.map_or(Ok(()), |message| report.write_row(Problem::new(name, progress.offset, message)))
            }
        }
    }

    /// Merges one line of `length` bytes. Lines after the first error in a file are ignored.
    fn merge_line(&mut self, length: usize, parsed: ParsedLine, report: &mut Report<impl Write>) -> io::Result<()> {
        let progress = &mut self.progress;
        if progress.error.is_some() {
            return Ok(());
        }
        progress.line_number += 1;
        let error = match parsed {
            ParsedLine::Ignored => None,
            ParsedLine::Error(error) => Some(error),
            ParsedLine::Row(row, counts, is_page) => {
                *progress.pending_counts.get_or_insert_default() += counts;
                progress.pending_page_count += u64::from(is_page);
                report.write_encoded_row(row)?;
                None
            }
            ParsedLine::Summary(summary) => {
                let rows = progress.pending_counts.take().unwrap_or_default();
                let actual = (rows.damaged, rows.risky, rows.problems);
                let expected = (summary.counts.damaged, summary.counts.risky, summary.counts.problems);
                progress.pending_page_count = 0;
                progress.summary_count += 1;
                self.totals += summary.totals;
                (actual != expected).then(|| {
                    format!(
                        "is a summary with (damaged, risky, problems) = {expected:?}, but its rows have {actual:?}: \
                         the result is truncated or edited"
                    )
                })
            }
        };
        match error {
            Some(error) => progress.error = Some(format!("line {} {error}", progress.line_number)),
            None => progress.offset += length as u64,
        }
        Ok(())
    }
}

impl FileProgress {
    fn find_end_of_file_error(&self) -> Option<String> {
        match (self.pending_counts, self.summary_count) {
            (Some(_), _) => Some("the result is truncated: it ends without its summary; run its command again".into()),
            (None, 0) => Some("the result is empty; its command may have failed, so run it again".into()),
            (None, _) => None,
        }
    }
}

/// Returns a buffered reader, or an error if the last row of `file` is incompatible with a report of `command`.
fn open_result<R: Read + Seek>(file: io::Result<R>, command: CommandKind) -> Result<BufReader<R>, String> {
    let mut file = file.map_err(format_read_error)?;
    match read_last_row(&mut file).map_err(format_read_error)?.and_then(|last| last.find_incompatibility(command)) {
        Some(incompatibility) => Err(incompatibility),
        None => Ok(BufReader::new(file)),
    }
}

/// Reads about `BATCH_BYTES` of complete lines. Returns an empty buffer at end of input.
fn read_batch(input: &mut impl BufRead) -> Result<Vec<u8>, String> {
    // The extra capacity is for the remainder of a typical last row.
    let mut batch = Vec::with_capacity(BATCH_BYTES + BATCH_BYTES / 16);
    input.by_ref().take(BATCH_BYTES as u64).read_to_end(&mut batch).map_err(format_read_error)?;
    input.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut batch).map_err(format_read_error)?;
    Ok(batch)
}

fn format_read_error(error: io::Error) -> String {
    format!("cannot be read: {error}")
}
