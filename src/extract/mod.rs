//! Copies selected records and their related records into a new archive.
//!
//! The inputs are read twice, once to select and once to copy, because a request or an original may be at any offset.
//! If revisits are selected, their originals are resolved between the two passes.

mod copy;
mod criteria;
mod plan;
mod record_key;
mod redact;
mod row;

use std::ops::ControlFlow;

pub use criteria::ExtractCriteria;
use plan::ExtractPlan;
pub use row::{ExtractRow, Reason};

use crate::archive::writer::{WriteError, Writer};
use crate::archive::{Event, Header, Job, Problem, Reader, Record};
use crate::pipeline::{Pipeline, Tally};

/// Writes the records that `pipeline` selects and that meet `criteria`, in archive order, with their requests, their
/// other segments and the originals of their revisits. `sink` gets a row for each, and the problems.
///
/// Credentials are redacted, unless [`ExtractCriteria::keep_credentials`] is set or neither argument restricts the records.
/// All other records are copied byte for byte.
///
/// A pipeline over a pipe or a URL must [keep its streams](crate::archive::ReadOptions::keep_streams).
pub fn run_extract<E: From<WriteError>>(
    pipeline: &Pipeline,
    criteria: &ExtractCriteria,
    writer: &Writer,
    mut sink: impl FnMut(Result<ExtractRow, Problem>) -> Result<(), E>,
) -> Result<Tally, E> {
    let (reader, mut plan) = (pipeline.reader(), ExtractPlan::default());
    let stats = criteria::select_records(pipeline, criteria, |result| {
        result.map(|selected| plan.add_record(selected, Reason::Selected)).or_else(|problem| sink(Err(problem)))
    })?;
    if plan.is_empty() {
        return Ok(stats);
    }
    plan.add_originals(pipeline).into_iter().try_for_each(|problem| sink(Err(problem)))?;

    let is_conversion = criteria.is_empty() && pipeline.options().selection.is_everything();
    copy::copy_records(reader, &plan, !is_conversion && !criteria.keep_credentials, writer, sink)?;
    Ok(stats)
}

/// Runs another pass over all records, without buffering large blocks. Errors are ignored: the first pass reported
/// them.
fn run_record_pass<T: Send, E>(
    reader: &Reader,
    work: impl Fn(&Record<'_>) -> Option<T> + Sync,
    mut sink: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let flow = reader.read(&PassProcessor(work), |event| match event {
        Event::Record(Some(output)) => sink(output).map_or_else(ControlFlow::Break, ControlFlow::Continue),
        _ => ControlFlow::Continue(()),
    });
    flow.break_value().map_or(Ok(()), Err)
}

struct PassProcessor<W>(W);

impl<T: Send, W: Fn(&Record<'_>) -> Option<T> + Sync> Job for PassProcessor<W> {
    type State = ();
    type Output = Option<T>;

    fn state(&self) {}

    fn work(&self, (): &mut (), record: &Record<'_>) -> Option<T> {
        self.0(record)
    }

    fn needs_block(&self, _: &Header<'_>, _: &[u8]) -> bool {
        false
    }

    fn selects(&self, _: &Header<'_>) -> bool {
        false
    }

    fn weight(&self, output: &Option<T>, record: &Record<'_>) -> usize {
        output.as_ref().map_or(0, |_| record.raw.len().max(record.member.map_or(0, <[u8]>::len)))
    }
}
