//! Parallel reading with the same results as sequential reading.
//!
//! A large file is split into chunks. For each chunk, a worker guesses the first record boundary, then decompresses,
//! parses and processes records until it passes the end of the chunk, so the data stays in that core's cache. The
//! calling thread takes the chunks in order and accepts one only if it starts where the previous one ended. It parses
//! any remainder (corrupt data, a wrong guess, a very large record, one compressed stream over many chunks) itself,
//! with error recovery, and dispatches those records to the workers in batches.

mod batch_dispatcher;
mod ordered_sink;
mod pool;
mod result;
mod scheduler;
mod tasks;

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Continue};
use std::ops::Range;
use std::sync::Arc;

use batch_dispatcher::BatchDispatcher;
use ordered_sink::OrderedSink;
use pool::{PoolState, TaskHandle, WorkerPool};
use result::{RecordRunner, ResultItem};
use scheduler::{PendingTask, TaskScheduler};
use tasks::ChunkResult;

use super::decompress::ReadBounds;
use super::open::ArchiveFile;
use super::parser::{ParseEvent, ParserBuffers, RecordParser};
use super::{Event, Job, Reader};

/// Bytes of a pipe retained before the last accepted record, because a worker may have started a chunk earlier.
const PIPE_RETAINED_BYTES: u64 = 2 << 20;

/// Maximum scheduling lookahead as a multiple of the queue depth: about 200 MB of a compressed file per thread.
const MAX_LOOKAHEAD_FACTOR: usize = 128;

pub fn read_records<J: Job, B>(
    reader: &Reader,
    inputs: Range<usize>,
    processor: &J,
    sink: &mut dyn FnMut(Event<J::Output>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    // Do not start threads for a single task.
    let is_one_task = scheduler::count_small_files(&reader.inputs()[inputs.clone()]) == inputs.len();
    let thread_count = if is_one_task { 1 } else { reader.options().thread_count() };
    let shared = PoolState::default();
    std::thread::scope(|scope| {
        let engine = ParallelReader {
            reader,
            runner: RecordRunner { processor, join_segments: reader.options().join_segments },
            pool: WorkerPool::new(processor, thread_count, scope, &shared),
            scheduler: TaskScheduler::new(inputs),
            ordered_sink: OrderedSink::new(reader, processor, sink),
            buffers: ParserBuffers::default(),
            position: 0,
            reread_bytes: 0,
        };
        engine.run()
    })
}

struct ParallelReader<'scope, 'env, J: Job, B> {
    reader: &'env Reader,
    runner: RecordRunner<'env, J>,
    pool: WorkerPool<'scope, 'env, J>,
    scheduler: TaskScheduler,
    ordered_sink: OrderedSink<'scope, J, B>,
    buffers: ParserBuffers,
    /// The end offset of the current file's records that were passed to the sink; `u64::MAX` once all were.
    position: u64,
    /// [`RecordParser::reread_bytes`] for the current file.
    reread_bytes: u64,
}

impl<J: Job, B> ParallelReader<'_, '_, J, B> {
    fn run(mut self) -> ControlFlow<B> {
        let mut pending_tasks = VecDeque::new();
        loop {
            while self.has_queue_capacity(pending_tasks.len())
                && let Some(task) = self.schedule_next_task(!pending_tasks.is_empty())
            {
                pending_tasks.push_back(task);
            }
            if let Some(PendingTask::Chunk { end_offset, handle, .. }) = pending_tasks.front()
                && self.position < *end_offset
                && !self.pool.wait_for_any_task(handle)
            {
                continue;
            }
            match pending_tasks.pop_front() {
                None => return Continue(()),
                Some(PendingTask::Item(item)) => self.push_item(item)?,
                Some(PendingTask::Items(items)) => {
                    self.ordered_sink.extend(items, &mut self.pool.local_worker.state)?
                }
                Some(PendingTask::BeginFile(archive_file)) => self.begin_file(&archive_file),
                Some(PendingTask::Chunk { archive_file, end_offset, handle }) => {
                    self.merge_chunk_result(&archive_file, end_offset, handle)?
                }
                Some(PendingTask::EndFile) => self.ordered_sink.end_file(&mut self.pool.local_worker.state)?,
                Some(PendingTask::Files { end, handle }) => {
                    let (items, first_unread) = handle.wait_for_result();
                    self.ordered_sink.extend(items.entries, &mut self.pool.local_worker.state)?;
                    (first_unread..end).try_for_each(|input| self.read_input_sequentially(input))?;
                }
            }
        }
    }

    /// Returns true if another task may be scheduled. While a slow chunk, such as one with a video, is pending, the
    /// queue grows as long as threads would otherwise be idle.
    fn has_queue_capacity(&self, pending_count: usize) -> bool {
        let depth = self.pool.get_queue_depth();
        pending_count < depth
            || pending_count / MAX_LOOKAHEAD_FACTOR < depth
                && self.scheduler.has_remaining_chunks()
                && self.pool.needs_more_tasks()
    }

    fn push_item(&mut self, item: ResultItem<J::Output>) -> ControlFlow<B> {
        self.ordered_sink.push(item, &mut self.pool.local_worker.state)
    }

    fn begin_file(&mut self, archive_file: &Arc<ArchiveFile>) {
        (self.position, self.reread_bytes) = (archive_file.start, 0);
        self.ordered_sink.begin_file(archive_file);
    }

    fn merge_chunk_result(
        &mut self,
        archive_file: &Arc<ArchiveFile>,
        end_offset: u64,
        handle: TaskHandle<'_, Option<ChunkResult<J::Output>>>,
    ) -> ControlFlow<B> {
        if self.position >= end_offset {
            return Continue(());
        }
        if let Some(chunk_result) = handle.wait_for_result() {
            self.read_records_sequentially(archive_file, chunk_result.start)?;
            if self.position == chunk_result.start {
                self.position = chunk_result.end;
                self.ordered_sink.extend(chunk_result.items.entries, &mut self.pool.local_worker.state)?;
            }
        }
        self.read_records_sequentially(archive_file, end_offset)?;
        self.scheduler.skip_chunks(archive_file, self.position);
        if self.position < u64::MAX {
            archive_file.source.release_bytes_before(self.position.saturating_sub(PIPE_RETAINED_BYTES));
        }
        self.ordered_sink.report_progress(self.position)
    }

    /// Reads a small file that exceeded a worker's limits.
    fn read_input_sequentially(&mut self, input: usize) -> ControlFlow<B> {
        let (opened, items) = self.open_input(input);
        self.ordered_sink.extend(items, &mut self.pool.local_worker.state)?;
        for index in 0..opened.count_files() {
            match scheduler::open_archive_file(&opened, input, index, &mut self.buffers.stream) {
                Err(item) => self.push_item(item)?,
                Ok(archive_file) => {
                    self.begin_file(&archive_file);
                    self.read_records_sequentially(&archive_file, u64::MAX)?;
                    self.ordered_sink.end_file(&mut self.pool.local_worker.state)?;
                }
            }
        }
        self.push_item(ResultItem::from_event(Event::Finished(input)))
    }

    /// Parses records on the calling thread, with error recovery, up to the first boundary at or after `end_offset`.
    fn read_records_sequentially(&mut self, archive_file: &ArchiveFile, end_offset: u64) -> ControlFlow<B> {
        if self.position >= end_offset {
            return Continue(());
        }
        let mut parser = RecordParser::new(
            archive_file,
            &mut self.buffers,
            self.position,
            ReadBounds::with_expected_end(end_offset),
        );
        parser.reread_bytes = self.reread_bytes;
        let (runner, is_pipe) = (self.runner, archive_file.source.len().is_none());
        let mut dispatcher = BatchDispatcher::new(runner, &mut self.pool, &mut self.ordered_sink, &archive_file.file);
        while self.position < end_offset {
            match parser.parse_next_event(&|header, prefix| runner.needs_block(header, prefix, is_pipe)) {
                ParseEvent::Record(parsed) => {
                    parser
                        .get_record_problem(&parsed)
                        .map_or(Continue(()), |problem| dispatcher.push_item(ResultItem::from_problem(problem)))?;
                    if !parsed.is_corrupt {
                        dispatcher.push_record(&parser.get_record(&parsed), parsed.unchecked_member)?;
                    }
                }
                ParseEvent::Problem(problem) => dispatcher.push_item(ResultItem::from_problem(problem))?,
                ParseEvent::CorruptMember(member) => dispatcher.push_item(ResultItem::CorruptMember(member))?,
                ParseEvent::End => {}
                ParseEvent::TooLarge => unreachable!("this parser has no block size limit"),
            }
            self.position = parser.find_resume_offset().unwrap_or(self.position);
            dispatcher.report_progress(parser.get_file_offset())?;
        }
        self.reread_bytes = parser.reread_bytes;
        dispatcher.flush_pending_results()
    }
}
