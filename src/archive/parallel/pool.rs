//! A thread pool that starts its threads on demand.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, Select, Sender};

use crate::archive::Job;
use crate::archive::parser::ParserBuffers;

/// Unfinished tasks per thread: one running, and one queued for when the calling thread is busy.
const TASKS_PER_THREAD: usize = 2;
/// Maximum result bytes per thread buffered behind a slow task before scheduling pauses.
const MAX_BUFFERED_BYTES_PER_THREAD: usize = 16 << 20;

/// State shared between the pool and its threads.
#[derive(Default)]
pub struct PoolState {
    /// Set when the pool is dropped, so that tasks still queued are not run.
    is_stopped: AtomicBool,
    unfinished_count: AtomicUsize,
    /// The heap size of the results that have not been collected.
    buffered_bytes: AtomicUsize,
}

/// Counts a result's size in [`PoolState::buffered_bytes`] until the result is collected or dropped.
pub struct BufferedSizeGuard<'env>(&'env PoolState, usize);

impl Drop for BufferedSizeGuard<'_> {
    fn drop(&mut self) {
        self.0.buffered_bytes.fetch_sub(self.1, Ordering::Relaxed);
    }
}

/// Per-thread state, reused between tasks.
pub struct WorkerContext<State> {
    pub state: State,
    pub buffers: ParserBuffers,
}

impl<State> WorkerContext<State> {
    pub fn new(processor: &impl Job<State = State>) -> Self {
        Self { state: processor.state(), buffers: ParserBuffers::default() }
    }
}

type BoxedTask<'env, State> = Box<dyn FnOnce(&mut WorkerContext<State>) + Send + 'env>;

/// A handle to the result of a submitted task.
pub enum TaskHandle<'env, T> {
    Ready(T),
    /// The channel signals completion by disconnecting. A channel of results would be monomorphized for each processor,
    /// at 60 KB each.
    Pending(Arc<Mutex<Option<(T, BufferedSizeGuard<'env>)>>>, Receiver<()>),
}

impl<T> TaskHandle<'_, T> {
    pub fn wait_for_result(self) -> T {
        match self {
            Self::Ready(result) => result,
            Self::Pending(result, done_receiver) => {
                let _ = done_receiver.recv();
                result.lock().ok().and_then(|mut result| result.take()).expect("a worker thread has panicked").0
            }
        }
    }
}

pub struct WorkerPool<'scope, 'env, J: Job> {
    /// The context of the calling thread.
    pub local_worker: WorkerContext<J::State>,
    processor: &'env J,
    scope: &'scope Scope<'scope, 'env>,
    shared: &'env PoolState,
    /// Signalled whenever a task finishes.
    completion_signal: (Sender<()>, Receiver<()>),
    thread_count: usize,
    max_threads: usize,
    sender: Sender<BoxedTask<'env, J::State>>,
    receiver: Receiver<BoxedTask<'env, J::State>>,
}

impl<'scope, 'env, J: Job> WorkerPool<'scope, 'env, J> {
    /// If `threads` is 1, tasks run on the calling thread.
    pub fn new(
        processor: &'env J,
        threads: usize,
        scope: &'scope Scope<'scope, 'env>,
        shared: &'env PoolState,
    ) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let max_threads = if threads > 1 { threads } else { 0 };
        Self {
            local_worker: WorkerContext::new(processor),
            processor,
            scope,
            shared,
            completion_signal: crossbeam_channel::bounded(1),
            thread_count: 0,
            max_threads,
            sender,
            receiver,
        }
    }

    pub fn is_parallel(&self) -> bool {
        self.max_threads > 0
    }

    /// Returns the number of tasks to keep pending regardless of load.
    pub fn get_queue_depth(&self) -> usize {
        self.max_threads.saturating_mul(3).max(1)
    }

    /// Returns true if a thread will soon be idle and the buffered results are below their limit.
    pub fn needs_more_tasks(&self) -> bool {
        self.shared.unfinished_count.load(Ordering::Relaxed) < self.max_threads.saturating_mul(TASKS_PER_THREAD)
            && self.shared.buffered_bytes.load(Ordering::Relaxed)
                < self.max_threads.saturating_mul(MAX_BUFFERED_BYTES_PER_THREAD)
    }

    /// Blocks until any task finishes. Returns true if the task of `handle` has finished.
    pub fn wait_for_any_task<T>(&self, handle: &TaskHandle<'env, T>) -> bool {
        let TaskHandle::Pending(_, result) = handle else { return true };
        let mut select = Select::new_biased();
        let handle_index = select.recv(result);
        select.recv(&self.completion_signal.1);
        let ready_index = select.ready();
        let _ = self.completion_signal.1.try_recv();
        ready_index == handle_index
    }

    /// Queues `task`. `get_heap_size` returns the heap bytes of its result.
    pub fn submit_task<T: Send + 'env>(
        &mut self,
        task: impl FnOnce(&mut WorkerContext<J::State>) -> T + Send + 'env,
        get_heap_size: fn(&T) -> usize,
    ) -> TaskHandle<'env, T> {
        if self.thread_count < self.max_threads {
            self.start_thread();
        }
        if self.thread_count == 0 {
            return TaskHandle::Ready(task(&mut self.local_worker));
        }
        let ((done_sender, done_receiver), result_slot) =
            (crossbeam_channel::bounded::<()>(1), Arc::new(Mutex::new(None)));
        let (shared, completion_signal, handle) =
            (self.shared, self.completion_signal.0.clone(), TaskHandle::Pending(result_slot.clone(), done_receiver));
        shared.unfinished_count.fetch_add(1, Ordering::Relaxed);
        let task = Box::new(move |worker: &mut WorkerContext<J::State>| {
            let result = task(worker);
            let size_guard = BufferedSizeGuard(shared, get_heap_size(&result));
            shared.buffered_bytes.fetch_add(size_guard.1, Ordering::Relaxed);
            shared.unfinished_count.fetch_sub(1, Ordering::Relaxed);
            *result_slot.lock().unwrap_or_else(PoisonError::into_inner) = Some((result, size_guard));
            // If the handle was dropped, this frees the result, so that it no longer counts as buffered.
            drop((result_slot, done_sender));
            // A full channel means that a signal is already pending.
            let _ = completion_signal.try_send(());
        });
        self.sender.send(task).expect("the pool holds a receiver");
        handle
    }

    fn start_thread(&mut self) {
        let (processor, stopped, tasks) = (self.processor, &self.shared.is_stopped, self.receiver.clone());
        let run_tasks = move || {
            let mut worker = WorkerContext::new(processor);
            tasks.into_iter().filter(|_| !stopped.load(Ordering::Relaxed)).for_each(|task| task(&mut worker));
        };
        match thread::Builder::new().name("reader".into()).spawn_scoped(self.scope, run_tasks) {
            Ok(_) => self.thread_count += 1,
            // A thread or memory limit was reached: continue with the threads already started.
            Err(_) => self.max_threads = self.thread_count,
        }
    }
}

impl<J: Job> Drop for WorkerPool<'_, '_, J> {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
    }
}
