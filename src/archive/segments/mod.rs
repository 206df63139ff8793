//! Records that are stored in segments, which are matched by record id alone.

mod candidates;
mod joiner;
mod search;
mod sibling_files;

use std::sync::{Arc, Mutex};

pub use joiner::SegmentJoiner;
use search::{CandidateFile, SegmentSearch, SegmentSearchError};

use super::header::parse_decimal;
use super::open::ArchiveFile;
use super::parser::{ParserBuffers, describe_record};
use super::verify_digests::DigestVerifier;
use super::{
    BlockStream, Format, Header, Locator, OwnedRecord, Problem, Reader, Record, RecordType, lock_ignoring_poison,
};
use crate::Parameter;

/// Identifies a segment by the record id of the first segment and the segment number.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SegmentKey {
    id: Arc<[u8]>,
    number: u64,
}

impl SegmentKey {
    /// Returns `None` unless `record` is a first segment or a continuation with an origin id. Cycles are impossible:
    /// every continuation refers to the first segment, which is not a continuation.
    fn from_record(record: &Record<'_>) -> Option<Self> {
        let (header, number) = (&record.header, record.header.segment_number()?);
        let id = match (header.record_type(), number) {
            (RecordType::Continuation, 2..) => header.get_uri("WARC-Segment-Origin-ID")?,
            (RecordType::Continuation, _) | (_, 0 | 2..) => return None,
            (_, 1) => header.get_uri("WARC-Record-ID")?,
        };
        Some(Self { id: id.into(), number })
    }
}

/// Returns the reason why a record with a `WARC-Segment-Number` has no segment key.
fn describe_invalid_segment(header: &Header<'_>) -> String {
    match (header.record_type(), header.segment_number().unwrap_or(0)) {
        (RecordType::Continuation, 2..) => "it has no WARC-Segment-Origin-ID".into(),
        (RecordType::Continuation, number) => {
            format!("WARC-Segment-Number is {number}, but a continuation needs 2 or more")
        }
        (_, 1) => "it has no WARC-Record-ID".into(),
        (_, number) => format!("WARC-Segment-Number is {number}, but a first segment needs 1"),
    }
}

#[derive(Clone)]
struct SegmentLocation {
    source: SegmentSource,
    locator: Locator,
    len: u64,
    /// `WARC-Segment-Total-Length`, which only the last segment has.
    total_len: Option<u64>,
}

#[derive(Clone)]
enum SegmentSource {
    File(CandidateFile),
    /// The temporary file to which a segment from a pipe was copied.
    Spool(Arc<ArchiveFile>),
}

impl SegmentLocation {
    fn new(record: &Record<'_>, source: SegmentSource) -> Self {
        let total_len = record.header.get("WARC-Segment-Total-Length").and_then(parse_decimal);
        Self { source, locator: record.locator, len: record.header.content_length(), total_len }
    }

    fn open_archive_file(&self, reader: &Reader, buffers: &mut ParserBuffers) -> Result<Arc<ArchiveFile>, Problem> {
        match &self.source {
            SegmentSource::Spool(archive_file) => Ok(archive_file.clone()),
            SegmentSource::File(file) if file.input.name() == reader.inputs()[file.index].name() => {
                reader.fetch_cache.open_archive_file(reader, file.index, self.locator)
            }
            SegmentSource::File(file) => {
                let build_error = || {
                    Problem::new(
                        file.input.name().clone(),
                        self.locator.offset,
                        "the file that contains the segment can no longer be read",
                    )
                };
                file.open_archive_file(reader, self.locator.entry.unwrap_or(0), buffers).ok_or_else(build_error)
            }
        }
    }
}

/// Finds segments, and caches the location of every segment that it encounters.
#[derive(Default)]
pub(super) struct SegmentFinder(Mutex<SegmentSearch>);

/// All segments of one record, in order.
pub(super) struct SegmentList {
    segments: Vec<SegmentLocation>,
    len: u64,
}

impl SegmentFinder {
    fn insert_segment(&self, key: SegmentKey, segment: SegmentLocation) {
        lock_ignoring_poison(&self.0).seen_segments.insert(key, segment);
    }

    /// Finds segment `number` of the segmented record that `record` belongs to.
    fn find_segment(&self, reader: &Reader, record: &Record<'_>, number: u64) -> Result<SegmentLocation, Problem> {
        let name = || describe_record(&record.header);
        let build_error = || {
            record.problem(format!("{} is an invalid segment: {}", name(), describe_invalid_segment(&record.header)))
        };
        let own_key = SegmentKey::from_record(record).ok_or_else(build_error)?;
        let key = SegmentKey { number, ..own_key.clone() };
        if reader.is_seekable(record.input) {
            self.insert_segment(
                own_key,
                SegmentLocation::new(record, SegmentSource::File(CandidateFile::from_input(reader, record.input))),
            );
        }
        lock_ignoring_poison(&self.0).find_segment(reader, &key, record.input, record.locator).map_err(|search_error| {
            let reason = match search_error {
                SegmentSearchError::NotFound => "it is not among the inputs or the archives beside them".into(),
                SegmentSearchError::BudgetExhausted => {
                    format!(
                        "not found within {} bytes {}",
                        reader.options().limits.patience,
                        Parameter::MaxSegmentSearchBytes
                    )
                }
            };
            record.problem(format!("segment {number} of {} is missing: {reason}", name()))
        })
    }

    /// Finds all segments of the segmented record that `record` belongs to.
    pub fn find_all_segments(&self, reader: &Reader, record: &Record<'_>) -> Result<SegmentList, Problem> {
        let (max_segments, name) = (reader.options().limits.max_segments, || describe_record(&record.header));
        let mut list = SegmentList { segments: Vec::new(), len: 0 };
        for number in 1..=max_segments {
            let segment = self.find_segment(reader, record, number)?;
            let total_len = segment.total_len;
            list.len = list.len.saturating_add(segment.len);
            list.segments.push(segment);
            match total_len {
                Some(total) if total == list.len => return Ok(list),
                Some(total) => {
                    return Err(record.problem(format!(
                        "the segments of {} total {} bytes, but WARC-Segment-Total-Length is {total}",
                        name(),
                        list.len
                    )));
                }
                None => {}
            }
        }
        Err(record.problem(format!(
            "{} is over the limit of {max_segments} segments {}",
            name(),
            Parameter::MaxSegments
        )))
    }
}

impl SegmentList {
    /// Returns the first segment with the concatenated block, or with only its own block if the total exceeds
    /// `max_block`.
    pub fn join_blocks(&self, reader: &Reader) -> Result<OwnedRecord, Problem> {
        let mut buffers = ParserBuffers::default();
        let mut fetch = |segment: &SegmentLocation| {
            reader.fetch_cache.fetch_record(&*segment.open_archive_file(reader, &mut buffers)?, segment.locator)
        };
        let first = fetch(&self.segments[0])?;
        let mut record = Record { format: Format::Segmented, block_len: self.len, member: None, ..first.as_record() };
        if self.len > reader.options().limits.max_block {
            return Ok(record.to_owned_record());
        }
        let mut block = Vec::with_capacity(self.len as usize + record.raw.len());
        block.extend_from_slice(record.block);
        for segment in &self.segments[1..] {
            let continuation = fetch(segment)?;
            block.extend_from_slice(continuation.as_record().block);
            if continuation.as_record().header.is_truncated() {
                record.header.mark_truncated();
            }
        }
        if reader.options().verify_digests {
            let mut verifier = DigestVerifier::for_payload_only(&record.header);
            verifier.update(&block);
            verifier
                .finish()
                .map_err(|mismatch| record.problem(mismatch.format_message(&describe_record(&record.header))))?;
        }
        Ok(record.to_owned_with_block(block))
    }

    pub fn open_stream(&self, reader: &Reader) -> Result<BlockStream, Problem> {
        let mut buffers = ParserBuffers::default();
        let locations =
            self.segments.iter().map(|segment| Ok((segment.open_archive_file(reader, &mut buffers)?, segment.locator)));
        let mut locations = locations.collect::<Result<Vec<_>, Problem>>()?;
        let (archive_file, locator) = locations.remove(0);
        BlockStream::open(archive_file, locator, locations)
    }
}
