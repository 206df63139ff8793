//! The last pass: writes the planned records, redacted or byte for byte.

use std::collections::HashSet;
use std::convert::Infallible;

use super::plan::ExtractPlan;
use super::record_key::RecordKey;
use super::redact::{StreamedRedaction, describe_read_error, needs_streaming, redact_buffered_record};
use super::{ExtractRow, run_record_pass};
use crate::archive::writer::{PendingRecord, WriteError, Writer};
use crate::archive::{OwnedRecord, Problem, Reader, Record, RecordType};

/// What a worker passes to the writing thread.
enum PendingCopy {
    Exact(PendingRecord),
    Redacted(PendingRecord),
    /// The writing thread has to read the block again to redact it.
    Unexamined(Box<OwnedRecord>),
}

/// Writes the records in `plan`, and gives `sink` a row or a problem for each.
pub(super) fn copy_records<E: From<WriteError>>(
    reader: &Reader,
    plan: &ExtractPlan,
    redacts: bool,
    writer: &Writer,
    mut sink: impl FnMut(Result<ExtractRow, Problem>) -> Result<(), E>,
) -> Result<(), E> {
    let encoder = writer.encoder();
    let joined = if redacts && plan.has_segments() { find_joined_records(reader, plan) } else { HashSet::new() };
    let prepare_copy = |record: &Record<'_>| {
        let reason = plan.find_extract_reason(record)?;
        let is_continuation = record.header.record_type() == RecordType::Continuation;
        if is_continuation && RecordKey::from_segment(&record.header).is_some_and(|key| joined.contains(&key)) {
            return None;
        }
        let copy = if redacts && needs_streaming(record) {
            PendingCopy::Unexamined(Box::new(record.to_owned_record()))
        } else if let Some(encoded) = redacts.then(|| redact_buffered_record(record, reader, encoder)).flatten() {
            PendingCopy::Redacted(PendingRecord::Ready(encoded))
        } else {
            PendingCopy::Exact(encoder.prepare_record_copy(record))
        };
        Some((ExtractRow::new(record, reason), copy))
    };
    run_record_pass(reader, prepare_copy, |(row, copy): (ExtractRow, PendingCopy)| {
        sink(
            write_record_copy(copy, reader, writer)?
                .map(|is_redacted| if is_redacted { row.into_redacted() } else { row }),
        )
    })
}

/// Writes one record. Returns whether it was redacted, or the problem for which it was left out.
fn write_record_copy(copy: PendingCopy, reader: &Reader, writer: &Writer) -> Result<Result<bool, Problem>, WriteError> {
    let (outgoing, is_redacted) = match copy {
        PendingCopy::Exact(outgoing) => (outgoing, false),
        PendingCopy::Redacted(outgoing) => (outgoing, true),
        PendingCopy::Unexamined(record) => match StreamedRedaction::open(&record, reader) {
            Ok(None) => (writer.encoder().prepare_record_copy(&record.as_record()), false),
            Ok(Some(redaction)) => match redaction.encode_record(writer.encoder()) {
                Err(WriteError::Block(cause)) => return Ok(Err(describe_read_error(&record.as_record(), &cause))),
                encoded => (PendingRecord::Ready(encoded), true),
            },
            Err(problem) => return Ok(Err(problem)),
        },
    };
    Ok(writer.write_pending_record(outgoing, reader)?.map_or(Ok(is_redacted), Err))
}

/// Returns the segmented records whose continuations must not be copied, because the record is joined or left out.
/// A continuation can precede its first segment, so this takes a pass of its own.
fn find_joined_records(reader: &Reader, plan: &ExtractPlan) -> HashSet<RecordKey> {
    let find_first_segment = |record: &Record<'_>| {
        (record.header.segment_number() == Some(1) && plan.find_extract_reason(record).is_some())
            .then(|| record.to_owned_record())
    };
    let mut joined = HashSet::new();
    let Ok(()) = run_record_pass::<_, Infallible>(reader, find_first_segment, |record| {
        let redaction = StreamedRedaction::open(&record, reader);
        if redaction.map_or(true, |redaction| redaction.is_some_and(|it| it.joins_segments)) {
            joined.extend(RecordKey::from_segment(&record.as_record().header));
        }
        Ok(())
    });
    joined
}
