//! Overlaps decompression on the calling thread with record processing on the workers.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use super::ordered_sink::OrderedSink;
use super::pool::{TaskHandle, WorkerContext, WorkerPool};
use super::result::{RecordRunner, ResultItem};
use crate::archive::record::RecordLayout;
use crate::archive::{Job, Record};

/// Target batch size in bytes, small enough to still be in a shared CPU cache when a worker reads it.
const BATCH_SIZE: usize = 512 << 10;
/// A larger record is processed in place on the calling thread instead of being copied.
const MAX_BATCHED_RECORD_SIZE: usize = 4 << 20;
/// Maximum number of pending batches. One decompressing thread cannot keep more workers busy.
const MAX_PENDING_BATCHES: usize = 12;

/// Sends records parsed on the calling thread to the workers, and their results to the ordered sink.
pub struct BatchDispatcher<'a, 'scope, 'env, J: Job, B> {
    runner: RecordRunner<'env, J>,
    pool: &'a mut WorkerPool<'scope, 'env, J>,
    ordered_sink: &'a mut OrderedSink<'scope, J, B>,
    file: &'a Arc<str>,
    batch: RecordBatch,
    pending_batches: VecDeque<TaskHandle<'env, BatchResult<J::Output>>>,
    next_progress_offset: u64,
}

/// A batch's results, and the emptied batch, whose allocation is reused.
type BatchResult<T> = (Vec<ResultItem<T>>, RecordBatch);

impl<'a, 'scope, 'env, J: Job, B> BatchDispatcher<'a, 'scope, 'env, J, B> {
    pub fn new(
        runner: RecordRunner<'env, J>,
        pool: &'a mut WorkerPool<'scope, 'env, J>,
        ordered_sink: &'a mut OrderedSink<'scope, J, B>,
        file: &'a Arc<str>,
    ) -> Self {
        Self {
            runner,
            pool,
            ordered_sink,
            file,
            batch: RecordBatch::default(),
            pending_batches: VecDeque::new(),
            next_progress_offset: 0,
        }
    }

    pub fn push_record(&mut self, record: &Record<'_>, unchecked_member: Option<u64>) -> ControlFlow<B> {
        if !self.pool.is_parallel() || record.raw.len().max(record.block.len()) > MAX_BATCHED_RECORD_SIZE {
            let item = self.runner.process_record(&mut self.pool.local_worker.state, record, unchecked_member);
            return self.push_item(item);
        }
        self.batch.records.push((RecordLayout::append_record(record, &mut self.batch.bytes), unchecked_member));
        if self.batch.get_byte_size() < BATCH_SIZE {
            return Continue(());
        }
        let is_full = self.pending_batches.len() >= self.pool.get_queue_depth().min(MAX_PENDING_BATCHES);
        let recycled_batch = if is_full { self.collect_oldest_batch()? } else { None };
        let batch = std::mem::replace(&mut self.batch, recycled_batch.unwrap_or_default());
        let (runner, file) = (self.runner, self.file.clone());
        let task = move |worker: &mut WorkerContext<J::State>| batch.process_records(runner, &mut worker.state, &file);
        self.pending_batches.push_back(self.pool.submit_task(task, |_| BATCH_SIZE));
        Continue(())
    }

    pub fn push_item(&mut self, item: ResultItem<J::Output>) -> ControlFlow<B> {
        self.flush_pending_results()?;
        self.ordered_sink.push(item, &mut self.pool.local_worker.state)
    }

    pub fn report_progress(&mut self, offset: u64) -> ControlFlow<B> {
        if offset < self.next_progress_offset {
            return Continue(());
        }
        self.next_progress_offset = offset.saturating_add(BATCH_SIZE as u64);
        self.ordered_sink.report_progress(offset)
    }

    /// Waits for the oldest batch, forwards its results and returns the emptied batch.
    fn collect_oldest_batch(&mut self) -> ControlFlow<B, Option<RecordBatch>> {
        let Some(handle) = self.pending_batches.pop_front() else { return Continue(None) };
        let (items, batch) = handle.wait_for_result();
        self.ordered_sink.extend(items, &mut self.pool.local_worker.state)?;
        Continue(Some(batch))
    }

    /// Forwards all pending results. Processes the partial batch on the calling thread, which would otherwise be idle.
    pub fn flush_pending_results(&mut self) -> ControlFlow<B> {
        let items;
        (items, self.batch) =
            std::mem::take(&mut self.batch).process_records(self.runner, &mut self.pool.local_worker.state, self.file);
        while self.collect_oldest_batch()?.is_some() {}
        self.ordered_sink.extend(items, &mut self.pool.local_worker.state)
    }
}

/// Parsed records, copied for processing on another thread.
#[derive(Default)]
struct RecordBatch {
    bytes: Vec<u8>,
    records: Vec<(RecordLayout, Option<u64>)>,
}

impl RecordBatch {
    fn get_byte_size(&self) -> usize {
        self.bytes.len() + self.records.len() * size_of::<RecordLayout>()
    }

    fn process_records<J: Job>(
        mut self,
        runner: RecordRunner<'_, J>,
        state: &mut J::State,
        file: &Arc<str>,
    ) -> BatchResult<J::Output> {
        let records = self.records.drain(..);
        let items = records
            .map(|(layout, member)| runner.process_record(state, &layout.to_record(file, &self.bytes), member))
            .collect();
        self.bytes.clear();
        (items, self)
    }
}
