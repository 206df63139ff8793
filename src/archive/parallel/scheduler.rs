//! Splits the inputs into tasks ahead of result collection.

use std::ops::Range;
use std::sync::Arc;

use super::ParallelReader;
use super::pool::{TaskHandle, WorkerContext};
use super::result::{ResultItem, ResultList};
use super::tasks::{ChunkResult, read_chunk, read_small_files};
use crate::archive::decompress::DecompressingReader;
use crate::archive::open::{ArchiveFile, OpenedInput};
use crate::archive::{Event, Input, Job};

/// File bytes per task: 1 to 2 ms of work, against about 20 µs of dispatch overhead. It is independent of the thread
/// count, so the results are too.
const COMPRESSED_CHUNK_SIZE: u64 = 512 << 10;
const PLAIN_CHUNK_SIZE: u64 = 2 << 20;
/// Maximum number of small files per task. Opening one costs about as much as reading 8 KiB.
const MAX_FILES_PER_TASK: usize = 64;

/// An entry in the queue of scheduled work, which is in archive order.
pub enum PendingTask<'env, T> {
    Files {
        end: usize,
        handle: TaskHandle<'env, (ResultList<T>, usize)>,
    },
    BeginFile(Arc<ArchiveFile>),
    /// The records that start before `end_offset`.
    Chunk {
        archive_file: Arc<ArchiveFile>,
        end_offset: u64,
        handle: TaskHandle<'env, Option<ChunkResult<T>>>,
    },
    EndFile,
    Item(ResultItem<T>),
    Items(Vec<ResultItem<T>>),
}

/// The scheduling position in the list of inputs.
pub struct TaskScheduler {
    inputs: Range<usize>,
    /// A large input, with the indexes of its archive files that are not scheduled yet.
    current_input: Option<(usize, OpenedInput, Range<u32>)>,
    /// An archive file, with the start offset of its next chunk.
    current_file: Option<(Arc<ArchiveFile>, u64)>,
}

impl TaskScheduler {
    pub fn new(inputs: Range<usize>) -> Self {
        Self { inputs, current_input: None, current_file: None }
    }

    /// Returns true if the next task is another chunk of an open, seekable file, which needs no extra memory or
    /// descriptor.
    pub fn has_remaining_chunks(&self) -> bool {
        self.current_file.as_ref().is_some_and(|(archive_file, _)| archive_file.source.len().is_some())
    }

    /// Skips the chunks of `archive_file` that end before `offset`.
    pub fn skip_chunks(&mut self, archive_file: &Arc<ArchiveFile>, offset: u64) {
        if let Some((_, next)) =
            self.current_file.as_mut().filter(|(scheduled, _)| Arc::ptr_eq(scheduled, archive_file))
        {
            *next =
                (*next).max(if offset == u64::MAX { offset } else { offset - offset % get_chunk_size(archive_file) });
        }
    }
}

fn get_chunk_size(archive_file: &ArchiveFile) -> u64 {
    if archive_file.codec.is_uncompressed() { PLAIN_CHUNK_SIZE } else { COMPRESSED_CHUNK_SIZE }
}

/// Returns the number of leading `inputs` that are small enough to form one task together.
pub fn count_small_files(inputs: &[Input]) -> usize {
    let mut total = 0;
    let fits = |input: &&Input| {
        total = input.size().unwrap_or(u64::MAX).saturating_add(total);
        total <= COMPRESSED_CHUNK_SIZE
    };
    inputs.iter().take(MAX_FILES_PER_TASK).take_while(fits).count()
}

/// Opens archive file `index` of `input`. The error is the item that reports why it is not read.
pub fn open_archive_file<T>(
    opened: &OpenedInput,
    input: usize,
    index: u32,
    stream: &mut DecompressingReader,
) -> Result<Arc<ArchiveFile>, ResultItem<T>> {
    let archive_file = opened.open_archive_file(index, stream).map_err(ResultItem::from_problem)?;
    archive_file.ok_or_else(|| ResultItem::from_event(Event::SkippedEntry(input, opened.get_entry_path(index))))
}

impl<'env, J: Job, B> ParallelReader<'_, 'env, J, B> {
    /// Returns `None` at the end of the inputs, or if the next input must wait until no task is pending.
    pub(super) fn schedule_next_task(&mut self, has_pending_tasks: bool) -> Option<PendingTask<'env, J::Output>> {
        if let Some((archive_file, start)) = self.scheduler.current_file.take() {
            return Some(self.schedule_chunk(archive_file, start));
        }
        if let Some((input, opened, file_indexes)) = &mut self.scheduler.current_input {
            let Some(index) = file_indexes.next() else {
                let finished = Event::Finished(*input);
                self.scheduler.current_input = None;
                return Some(PendingTask::Item(ResultItem::from_event(finished)));
            };
            return Some(match open_archive_file(opened, *input, index, &mut self.buffers.stream) {
                Ok(archive_file) => {
                    self.scheduler.current_file = Some((archive_file.clone(), archive_file.start));
                    PendingTask::BeginFile(archive_file)
                }
                Err(item) => PendingTask::Item(item),
            });
        }
        let (reader, runner) = (self.reader, self.runner);
        let inputs = &reader.inputs()[self.scheduler.inputs.clone()];
        // A connection opened early would sit idle until the server dropped it.
        inputs.first().filter(|next| next.size().is_some() || !has_pending_tasks)?;
        let files = self.scheduler.inputs.start..self.scheduler.inputs.start + count_small_files(inputs);
        self.scheduler.inputs.start = files.end.max(files.start + 1);
        if files.is_empty() {
            return self.schedule_input(files.start);
        }
        let end = files.end;
        Some(PendingTask::Files {
            end,
            handle: self.pool.submit_task(
                move |worker| read_small_files(runner, worker, reader, files),
                |(items, _)| items.byte_size,
            ),
        })
    }

    fn schedule_input(&mut self, input: usize) -> Option<PendingTask<'env, J::Output>> {
        let (opened, items) = self.open_input(input);
        let file_indexes = 0..opened.count_files();
        self.scheduler.current_input = Some((input, opened, file_indexes));
        if items.is_empty() { self.schedule_next_task(true) } else { Some(PendingTask::Items(items)) }
    }

    /// Opens `input`. Also returns the events and problems that apply to the whole input.
    pub(super) fn open_input(&mut self, input: usize) -> (OpenedInput, Vec<ResultItem<J::Output>>) {
        match self.reader.open_input(input, &mut self.buffers.stream) {
            Ok(OpenedInput::Skipped) => (OpenedInput::Skipped, vec![ResultItem::from_event(Event::Skipped(input))]),
            Ok(OpenedInput::Container(container)) => {
                let items = container.collect_listing_problems().into_iter().map(ResultItem::from_problem).collect();
                (OpenedInput::Container(container), items)
            }
            Ok(opened) => (opened, Vec::new()),
            Err(problem) => (OpenedInput::Skipped, vec![ResultItem::from_problem(problem)]),
        }
    }

    fn schedule_chunk(&mut self, archive_file: Arc<ArchiveFile>, start: u64) -> PendingTask<'env, J::Output> {
        if start == u64::MAX {
            return PendingTask::EndFile;
        }
        let end = (start / get_chunk_size(&archive_file) + 1) * get_chunk_size(&archive_file);
        let end_offset =
            if archive_file.get_page_uri().is_none() && archive_file.source.has_byte_at(end) { end } else { u64::MAX };
        self.scheduler.current_file = Some((archive_file.clone(), end_offset));
        let (runner, shared) = (self.runner, archive_file.clone());
        let task = move |worker: &mut WorkerContext<J::State>| read_chunk(runner, worker, &shared, start..end_offset);
        PendingTask::Chunk {
            archive_file,
            end_offset,
            handle: self.pool.submit_task(task, |chunk_result| {
                chunk_result.as_ref().map_or(0, |chunk_result| chunk_result.items.byte_size)
            }),
        }
    }
}
