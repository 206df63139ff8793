//! Worker tasks: reading a chunk of a large file, or a group of small files.

use std::ops::Range;

use super::pool::WorkerContext;
use super::result::{RecordRunner, ResultItem, ResultList};
use crate::archive::decompress::ReadBounds;
use crate::archive::open::{ArchiveFile, OpenedInput};
use crate::archive::parser::{ParseEvent, RecordParser};
use crate::archive::{Event, Header, Job, Reader};

/// Maximum result bytes of a task; the calling thread reads the rest. A chunk of pages decompresses to about 3 MB.
const MAX_RESULT_BYTES: usize = 16 << 20;
/// Maximum bytes that a task decompresses. Only a decompression bomb exceeds it.
const MAX_DECOMPRESSED_BYTES: u64 = 256 << 20;
/// Maximum block size that a worker buffers. The calling thread reads larger blocks, one at a time.
const MAX_WORKER_BLOCK_SIZE: u64 = 8 << 20;
/// Decompressed bytes without a member boundary after which a worker treats the file as a single stream.
const MAX_BYTES_WITHOUT_BOUNDARY: u64 = 4 << 20;
/// Maximum distance from the chunk start that a worker reads. Bytes read from a pipe must stay in memory.
const MAX_FILE_READ_DISTANCE: u64 = 256 << 20;
const MAX_PIPE_READ_DISTANCE: u64 = 10 << 20;
/// Maximum number of candidate members that a worker tries before leaving its chunk to the calling thread.
const MAX_START_CANDIDATES: usize = 64;
/// Maximum total bytes read for those candidates. Workers on other chunks would read the same bytes again.
const MAX_START_SEARCH_BYTES: u64 = 4 << 20;

/// The results for the valid records between two boundaries.
pub struct ChunkResult<T> {
    /// The results are accepted only if the preceding records end at this offset.
    pub start: u64,
    pub end: u64,
    pub items: ResultList<T>,
}

/// Reads the records that start in `chunk`, up to the first parse error.
pub fn read_chunk<J: Job>(
    runner: RecordRunner<'_, J>,
    worker: &mut WorkerContext<J::State>,
    archive_file: &ArchiveFile,
    chunk: Range<u64>,
) -> Option<ChunkResult<J::Output>> {
    let is_pipe = archive_file.source.len().is_none();
    let max_offset = chunk.start + if is_pipe { MAX_PIPE_READ_DISTANCE } else { MAX_FILE_READ_DISTANCE };
    let bounds = ReadBounds::with_expected_end(chunk.end.min(archive_file.source.len().unwrap_or(u64::MAX)))
        .with_limits(max_offset, MAX_DECOMPRESSED_BYTES);
    let mut parser = RecordParser::new(archive_file, &mut worker.buffers, chunk.start, bounds);
    parser.max_buffered_size = MAX_WORKER_BLOCK_SIZE;
    let start = if chunk.start == archive_file.start {
        archive_file.start
    } else {
        find_chunk_start(&mut parser, archive_file, &chunk)?
    };
    let needs_block = |header: &Header<'_>, prefix: &[u8]| runner.needs_block(header, prefix, is_pipe);
    let mut items = ResultList::default();
    let (mut end, mut item_count, mut decompressed_bytes) = (start, 0, parser.stream().decompressed_bytes);
    while end < chunk.end && items.byte_size < MAX_RESULT_BYTES {
        match parser.parse_next_record_strict(&needs_block) {
            Ok(Some(parsed)) => runner.process_parsed_record(&mut worker.state, &parser, &parsed, &mut items),
            Ok(None) => {}
            Err(_) => break,
        }
        match parser.find_resume_offset() {
            Some(boundary) => {
                (end, item_count, decompressed_bytes) =
                    (boundary, items.entries.len(), parser.stream().decompressed_bytes)
            }
            None if parser.stream().decompressed_bytes - decompressed_bytes > MAX_BYTES_WITHOUT_BOUNDARY => break,
            None => {}
        }
    }
    items.entries.truncate(item_count);
    Some(ChunkResult { start, end, items })
}

/// Moves `parser` to the first candidate record header in `chunk` and returns its offset.
fn find_chunk_start(parser: &mut RecordParser<'_>, archive_file: &ArchiveFile, chunk: &Range<u64>) -> Option<u64> {
    if archive_file.codec.is_uncompressed() {
        let found = parser.skip_to_next_header(|parser| parser.get_file_offset() >= chunk.end).ok()?;
        return Some(parser.get_file_offset()).filter(|&start| found && start < chunk.end);
    }
    let mut from = chunk.start;
    for _ in 0..MAX_START_CANDIDATES {
        parser.stream().seek_to_next_member(from, chunk.end).ok().filter(|&found| found)?;
        let start = parser.get_file_offset();
        if parser.member_may_start_with_record().ok()? && parser.member_starts_with_record() {
            return Some(start);
        }
        if parser.stream().bytes_read() > MAX_START_SEARCH_BYTES {
            break;
        }
        from = start + 1;
    }
    None
}

/// Reads small files completely, with error recovery. Also returns the index of the first input that exceeds a worker's
/// limits, or `inputs.end`.
pub fn read_small_files<J: Job>(
    runner: RecordRunner<'_, J>,
    worker: &mut WorkerContext<J::State>,
    reader: &Reader,
    inputs: Range<usize>,
) -> (ResultList<J::Output>, usize) {
    let mut items = ResultList::default();
    for input in inputs.clone() {
        let item_count = items.entries.len();
        match reader.open_input(input, &mut worker.buffers.stream) {
            Ok(OpenedInput::Single(archive_file)) if read_entire_file(runner, worker, &archive_file, &mut items) => {}
            Ok(OpenedInput::Single(_) | OpenedInput::Container(_)) => {
                items.entries.truncate(item_count);
                return (items, input);
            }
            Ok(OpenedInput::Skipped) => items.push(ResultItem::from_event(Event::Skipped(input))),
            Err(problem) => items.push(ResultItem::from_problem(problem)),
        }
        items.push(ResultItem::from_event(Event::Progress(reader.inputs()[input].size().unwrap_or(0))));
        items.push(ResultItem::from_event(Event::Finished(input)));
    }
    (items, inputs.end)
}

fn read_entire_file<J: Job>(
    runner: RecordRunner<'_, J>,
    worker: &mut WorkerContext<J::State>,
    archive_file: &ArchiveFile,
    items: &mut ResultList<J::Output>,
) -> bool {
    let mut parser = RecordParser::new(
        archive_file,
        &mut worker.buffers,
        archive_file.start,
        ReadBounds::with_expected_end(archive_file.source.len().unwrap_or(0)),
    );
    parser.max_buffered_size = MAX_WORKER_BLOCK_SIZE;
    while items.byte_size < MAX_RESULT_BYTES {
        match parser.parse_next_event(&|header, prefix| runner.needs_block(header, prefix, false)) {
            ParseEvent::Record(parsed) => runner.process_parsed_record(&mut worker.state, &parser, &parsed, items),
            ParseEvent::Problem(problem) => items.push(ResultItem::from_problem(problem)),
            ParseEvent::CorruptMember(member) => items.push(ResultItem::CorruptMember(member)),
            ParseEvent::TooLarge => return false,
            ParseEvent::End => return true,
        }
    }
    false
}
