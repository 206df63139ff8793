//! An ordered parallel map: items are processed on scoped threads, and the results are consumed in input order.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, Sender};

/// Maximum number of items in one task of [`map_batches`].
const MAX_BATCH_SIZE: usize = 16;

/// Maximum number of batches per thread that are submitted and not yet passed to the sink.
const MAX_PENDING_BATCHES: usize = 16;

type QueuedTask<I, R> = (I, Sender<R>);

/// Scoped threads that take tasks from one FIFO queue. Dropping the pool cancels the tasks that have not started.
pub(crate) struct WorkerPool<'scope, 'env, I, R, F> {
    scope: &'scope Scope<'scope, 'env>,
    create_worker: F,
    sender: Sender<QueuedTask<I, R>>,
    receiver: Receiver<QueuedTask<I, R>>,
    /// Each task starts at most one thread, so that a small input starts few.
    unstarted_count: usize,
}

impl<'scope, 'env, I, R, F, W> WorkerPool<'scope, 'env, I, R, F>
where
    I: Send + 'scope,
    R: Send + 'scope,
    F: FnOnce() -> W + Clone + Send + 'scope,
    W: FnMut(I) -> R,
{
    /// Creates a pool of up to `thread_count` threads. Each calls `create_worker` once, and the result for each task.
    pub fn new(scope: &'scope Scope<'scope, 'env>, thread_count: usize, create_worker: F) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self { scope, create_worker, sender, receiver, unstarted_count: thread_count }
    }

    /// Queues `item`, and returns the channel for its result. The channel is disconnected if the worker panics.
    pub fn submit_task(&mut self, item: I) -> Receiver<R> {
        if self.unstarted_count > 0 {
            self.unstarted_count -= 1;
            let (tasks, create_worker) = (self.receiver.clone(), self.create_worker.clone());
            self.scope.spawn(move || {
                // Taking a task first makes a panic in `create_worker` disconnect a channel instead of deadlocking.
                let Ok(first_task) = tasks.recv() else { return };
                let mut worker = create_worker();
                for (item, result_sender) in std::iter::once(first_task).chain(tasks) {
                    // Sending fails only if the caller no longer needs the result.
                    let _ = result_sender.send(worker(item));
                }
            });
        }
        let (result_sender, result_receiver) = crossbeam_channel::bounded(1);
        self.sender.send((item, result_sender)).expect("the pool owns a receiver");
        result_receiver
    }
}

impl<I, R, F> Drop for WorkerPool<'_, '_, I, R, F> {
    fn drop(&mut self) {
        self.receiver.try_iter().for_each(drop);
    }
}

/// Runs `work` on each of `items` on up to `thread_count` threads, and passes the results to `sink` in order.
///
/// At most `max_pending` items are submitted ahead of `sink`. Each thread calls `create_state` once. An error from
/// `sink` cancels the items that have not started, and a panic in `work` propagates to the caller.
pub(crate) fn map_items_ordered<I: Send, S, R: Send, E>(
    items: impl IntoIterator<Item = I>,
    thread_count: usize,
    max_pending: usize,
    create_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, I) -> R + Sync,
    mut sink: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let (create_state, work) = (&create_state, &work);
    thread::scope(|scope| {
        let mut pool = WorkerPool::new(scope, thread_count, move || {
            let mut state = create_state();
            move |item| work(&mut state, item)
        });
        let (mut items, mut pending) = (items.into_iter().fuse(), VecDeque::new());
        loop {
            let free_count = max_pending - pending.len();
            pending.extend(items.by_ref().take(free_count).map(|item| pool.submit_task(item)));
            // A disconnected channel means that a worker panicked, which `thread::scope` propagates.
            let Some(Ok(result)) = pending.pop_front().map(|receiver| receiver.recv()) else { return Ok(()) };
            sink(result)?;
        }
    })
}

/// Like [`map_items_ordered`], but passes `work` batches of `items` to amortize the cost of synchronization.
pub(crate) fn map_batches<I: Sync, S, R: Send, E>(
    items: &[I],
    thread_count: usize,
    create_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &[I]) -> R + Sync,
    sink: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let batches = items.chunks((items.len() / thread_count).clamp(1, MAX_BATCH_SIZE));
    map_items_ordered(batches, thread_count, thread_count.saturating_mul(MAX_PENDING_BATCHES), create_state, work, sink)
}

/// Returns the result of `work` for each of `items`, computed with [`map_batches`].
pub(crate) fn map_to_vec<I: Sync, S, R: Send>(
    items: &[I],
    thread_count: usize,
    create_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &I) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let map_batch = |state: &mut S, batch: &[I]| batch.iter().map(|item| work(state, item)).collect::<Vec<_>>();
    let Ok(()) = map_batches(items, thread_count, create_state, map_batch, |batch| {
        results.extend(batch);
        Ok::<(), Infallible>(())
    });
    results
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn results_are_in_input_order_for_any_thread_count() {
        for (item_count, thread_count) in [(0, 4), (3, 8), (2000, 1), (2000, 3)] {
            let items: Vec<usize> = (0..item_count).collect();
            assert_eq!(map_to_vec(&items, thread_count, || (), |(), &item| item), items);
        }
    }

    #[test]
    fn sink_error_stops_the_map_within_max_pending_items() {
        let call_count = AtomicUsize::new(0);
        let work = |(): &mut (), item: usize| {
            call_count.fetch_add(1, Relaxed);
            item
        };
        assert_eq!(map_items_ordered(0.., 2, 5, || (), work, Err), Err(0));
        assert!(call_count.into_inner() <= 5);
    }

    #[test]
    #[should_panic(expected = "a scoped thread panicked")]
    fn panic_in_work_propagates() {
        map_to_vec(&[0; 1000], 2, || (), |(), &item| assert_ne!(item, 0));
    }

    #[test]
    #[should_panic(expected = "a scoped thread panicked")]
    fn panic_in_create_state_propagates() {
        map_to_vec(&[0; 1000], 2, || panic!("no state"), |(), &item| item);
    }
}
