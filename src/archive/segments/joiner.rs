//! Passes segments to the processor in read order: the joined record for a first segment, and continuations unchanged.

use std::collections::HashSet;
use std::io;
use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use super::{SegmentKey, SegmentLocation, SegmentSource};
use crate::Parameter;
use crate::archive::decompress::ByteSource;
use crate::archive::open::ArchiveFile;
use crate::archive::parser::{BLOCK_PREFIX_SIZE, describe_record};
use crate::archive::{Event, Format, Job, Locator, OwnedRecord, Problem, Reader, Record};
use crate::fs::RecordSpool;

type EventSink<'a, J, B> = &'a mut dyn FnMut(Event<<J as Job>::Output>) -> ControlFlow<B>;

pub struct SegmentJoiner<'a> {
    reader: &'a Reader,
    spool: Option<SegmentSpool>,
    /// The first segments seen in the current input. Without this, each duplicate id would join the same segments
    /// again.
    seen_first_segments: HashSet<SegmentKey>,
}

/// The segments of a pipe, kept as a plain WARC file until the pipe has ended.
struct SegmentSpool {
    spool: RecordSpool,
    input: usize,
    /// For each, its offset here and its place in the pipe.
    locations: Vec<(u64, Locator)>,
}

impl<'a> SegmentJoiner<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self { reader, spool: None, seen_first_segments: HashSet::new() }
    }

    pub fn push_segment<J: Job, B>(
        &mut self,
        segment: &OwnedRecord,
        processor: &J,
        state: &mut J::State,
        sink: EventSink<'_, J, B>,
    ) -> ControlFlow<B> {
        let record = segment.as_record();
        if self.reader.is_seekable(record.input) {
            return self.emit_segment(&record, processor, state, sink);
        }
        let reason = match record.is_whole().then(|| self.spool_segment(&record)) {
            Some(Ok(())) => return Continue(()),
            Some(Err(error)) => format!("it cannot be kept in a temporary file: {error}"),
            None => format!(
                "it is over the limit of {} bytes {} for a pipe; read it from a file",
                self.reader.options().limits.max_block,
                Parameter::MaxBlock
            ),
        };
        if processor.selects(&record.header) {
            sink(Event::Problem(
                record.problem(format!("a segment of {} was not joined: {reason}", describe_record(&record.header))),
            ))?;
        }
        sink(Event::Record(processor.work(state, &mark_segment_incomplete(&record))))
    }

    fn spool_segment(&mut self, record: &Record<'_>) -> io::Result<()> {
        const RECORD_TERMINATOR: &[u8] = b"\r\n\r\n";
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => {
                none.insert(SegmentSpool { spool: RecordSpool::default(), input: record.input, locations: Vec::new() })
            }
        };
        spool.locations.push((spool.spool.append_bytes(&[record.raw, RECORD_TERMINATOR])?, record.locator));
        Ok(())
    }

    /// Emits the spooled segments of a pipe at the end of the input.
    pub fn finish_input<J: Job, B>(
        &mut self,
        processor: &J,
        state: &mut J::State,
        sink: EventSink<'_, J, B>,
    ) -> ControlFlow<B> {
        if let Some(spool) = self.spool.take() {
            self.emit_spooled_segments(spool, processor, state, sink)?;
        }
        self.seen_first_segments.clear();
        Continue(())
    }

    fn emit_spooled_segments<J: Job, B>(
        &mut self,
        stash: SegmentSpool,
        processor: &J,
        state: &mut J::State,
        sink: EventSink<'_, J, B>,
    ) -> ControlFlow<B> {
        let SegmentSpool { spool, input, locations } = stash;
        let Some((file, len)) = spool.into_file() else { return Continue(()) };
        let (reader, name) = (self.reader, self.reader.inputs()[input].name().clone());
        let archive_file =
            Arc::new(ArchiveFile::new(name, input, ByteSource::from_file(file, len), reader.options().limits));
        let fetch = |offset| reader.fetch_cache.fetch_record(&archive_file, Locator::at(offset));
        for segment in locations.iter().filter_map(|&(offset, _)| fetch(offset).ok()) {
            if let Some(key) = SegmentKey::from_record(&segment.as_record()) {
                reader.segment_finder.insert_segment(
                    key,
                    SegmentLocation::new(&segment.as_record(), SegmentSource::Spool(archive_file.clone())),
                );
            }
        }
        locations.iter().try_for_each(|&(offset, locator)| match fetch(offset) {
            Ok(segment) => {
                self.emit_segment(&Record { locator, stored_len: None, ..segment.as_record() }, processor, state, sink)
            }
            Err(problem) => sink(Event::Problem(Problem { offset: locator.offset, ..problem })),
        })
    }

    fn emit_segment<J: Job, B>(
        &mut self,
        record: &Record<'_>,
        processor: &J,
        state: &mut J::State,
        sink: EventSink<'_, J, B>,
    ) -> ControlFlow<B> {
        let result = if processor.selects(&record.header) { self.join_segments(record, processor) } else { Ok(None) };
        let Record { file, input, locator, stored_len, .. } = *record;
        let record = match &result {
            Ok(Some(joined)) => Record { file, input, locator, stored_len, ..joined.as_record() },
            Ok(None) => mark_segment_incomplete(record),
            Err(problem) => {
                sink(Event::Problem(problem.clone()))?;
                mark_segment_incomplete(record)
            }
        };
        sink(Event::Record(processor.work(state, &record)))
    }

    /// Returns the joined record if this is its first segment and `processor` needs the block.
    fn join_segments<J: Job>(&mut self, record: &Record<'_>, processor: &J) -> Result<Option<OwnedRecord>, Problem> {
        let (reader, limits) = (self.reader, &self.reader.options().limits);
        let Some(key) = SegmentKey::from_record(record).filter(|key| key.number == 1) else {
            return reader.segment_finder.find_segment(reader, record, 1).map(|_| None);
        };
        if !self.seen_first_segments.insert(key) {
            let name = describe_record(&record.header);
            return Err(
                record.problem(format!("{name} is a first segment with the id of an earlier one, and was not joined"))
            );
        }
        let segments = reader.segment_finder.find_all_segments(reader, record)?;
        let is_needed =
            processor.needs_block(&record.header, &record.block[..record.block.len().min(BLOCK_PREFIX_SIZE)]);
        // A short first segment may end inside the HTTP header block, so its prefix cannot identify the payload.
        match (segments.len <= limits.max_block, is_needed) {
            (true, _) if is_needed || record.block.len() < BLOCK_PREFIX_SIZE => segments.join_blocks(reader).map(Some),
            (false, true) => Err(record.problem(limits.format_block_limit_error(&describe_record(&record.header)))),
            _ => Ok(None),
        }
    }
}

/// Marks an unjoined first segment as incomplete, so that `is_whole` returns false.
fn mark_segment_incomplete<'a>(record: &Record<'a>) -> Record<'a> {
    match record.header.segment_number() {
        Some(1) => {
            Record { format: Format::Segmented, block_len: record.block_len + 1, member: None, ..record.clone() }
        }
        _ => record.clone(),
    }
}
