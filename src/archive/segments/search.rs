//! Incremental search for segments, which caches the location of every segment encountered.

use std::collections::HashMap;
use std::sync::Arc;

use super::candidates::{CandidateId, SegmentCandidates};
use super::sibling_files::SearchDirection;
use super::{SegmentKey, SegmentLocation, SegmentSource};
use crate::archive::decompress::{MemberPrefix, ReadBounds};
use crate::archive::open::{ArchiveFile, OpenedInput};
use crate::archive::parser::{ParseEvent, ParserBuffers, RecordParser};
use crate::archive::{Header, Input, Locator, Reader};

/// Bytes probed in each likely file before any file is scanned in full. A continuation follows its file's `warcinfo`.
const PROBE_BYTES: u64 = 256 << 10;
const MAX_PROBED_FILES: usize = 64;
/// Decompressed bytes searched for the record header of a member with an `sl` field.
const HEADER_PEEK_BYTES: usize = 2 << 10;

/// A file to search: an input of the run, or a sibling of one.
#[derive(Clone)]
pub struct CandidateFile {
    pub input: Input,
    /// The input index; for a sibling, the index of the input in the same directory.
    pub index: usize,
}

impl CandidateFile {
    pub fn from_input(reader: &Reader, index: usize) -> Self {
        Self { input: reader.inputs()[index].clone(), index }
    }

    pub fn open_archive_file(
        &self,
        reader: &Reader,
        entry: u32,
        buffers: &mut ParserBuffers,
    ) -> Option<Arc<ArchiveFile>> {
        open_archive(&self.open_input(reader, buffers)?, entry, buffers)
    }

    fn open_input(&self, reader: &Reader, buffers: &mut ParserBuffers) -> Option<OpenedInput> {
        if self.input.name() == reader.inputs()[self.index].name() {
            // Cached, because opening a compressed tar file decompresses all of it.
            return reader.fetch_cache.open_input(reader, self.index).ok();
        }
        reader.opener.open_input(&self.input, self.index, &mut buffers.stream).ok()
    }
}

/// Returns file `entry` of an opened input, if it is a readable archive.
fn open_archive(opened: &OpenedInput, entry: u32, buffers: &mut ParserBuffers) -> Option<Arc<ArchiveFile>> {
    opened
        .open_archive_file(entry, &mut buffers.stream)
        .ok()?
        .filter(|archive_file| archive_file.get_page_uri().is_none())
}

/// The entry and offset at which the search of a file resumes, or `None` once it is complete.
type ResumePosition = Option<(u32, u64)>;

#[derive(Default)]
pub struct SegmentSearch {
    pub seen_segments: HashMap<SegmentKey, SegmentLocation>,
    /// Keyed by file name and by whether the search started mid-file.
    resume_positions: HashMap<(Arc<str>, bool), ResumePosition>,
    candidates: SegmentCandidates,
    budget: SearchBudget,
    buffers: ParserBuffers,
}

/// Unsuccessful search cost for one input. A failure does not reset it, or each orphan segment would cost a full
/// search.
#[derive(Default)]
struct SearchBudget {
    input: usize,
    /// Bytes read since a segment was last found.
    used_bytes: u64,
}

/// Why a segment was not found.
pub enum SegmentSearchError {
    NotFound,
    BudgetExhausted,
}

impl SegmentSearch {
    /// Searches for segment `key`, which belongs to the same record as the segment at `locator` in `input`.
    pub fn find_segment(
        &mut self,
        reader: &Reader,
        key: &SegmentKey,
        input: usize,
        locator: Locator,
    ) -> Result<SegmentLocation, SegmentSearchError> {
        if let Some(segment) = self.seen_segments.get(key) {
            return Ok(segment.clone());
        }
        if self.budget.input != input {
            self.budget = SearchBudget { input, ..SearchBudget::default() };
        }
        let mut candidates = std::mem::take(&mut self.candidates);
        let direction = if key.number > 1 { SearchDirection::Forwards } else { SearchDirection::Backwards };
        let mut searched_ids = Vec::new();
        let others = candidates.list_pending_candidates(reader, input, direction);
        let result = self.search_files(reader, key, locator, others, &mut searched_ids);
        searched_ids.into_iter().for_each(|id| candidates.remove_candidate(reader, input, id));
        self.candidates = candidates;
        result
    }

    /// Searches the current input and `others`. Appends the fully searched ones of `others` to `searched_ids`.
    fn search_files(
        &mut self,
        reader: &Reader,
        key: &SegmentKey,
        locator: Locator,
        others: impl Iterator<Item = (CandidateId, Option<CandidateFile>)> + Clone,
        searched_ids: &mut Vec<CandidateId>,
    ) -> Result<SegmentLocation, SegmentSearchError> {
        let input = self.budget.input;
        let is_forwards = key.number > 1;
        let current_file = reader.is_seekable(input).then(|| (None, Some(CandidateFile::from_input(reader, input))));
        let others = others.map(|(id, file)| (Some(id), file));
        // Each attempt is a file, an optional start position, and the maximum number of bytes to read.
        let current_position = is_forwards.then_some((locator.entry.unwrap_or(0), locator.offset));
        let current_probe =
            current_file.clone().into_iter().map(|current_file| (current_file, current_position, PROBE_BYTES));
        let other_probes =
            others.clone().take(if is_forwards { MAX_PROBED_FILES } else { 0 }).map(|file| (file, None, PROBE_BYTES));
        let current_remainder = current_file
            .clone()
            .into_iter()
            .filter(|_| is_forwards)
            .map(|current_file| (current_file, current_position, u64::MAX));
        let full_scans = others.chain(current_file).map(|file| (file, None, u64::MAX));
        let max_search_bytes = reader.options().limits.patience;
        // Even with the budget exhausted, probe the next bytes of the same file.
        self.budget.used_bytes =
            self.budget.used_bytes.min(max_search_bytes.saturating_sub(if is_forwards { PROBE_BYTES } else { 0 }));
        for ((id, file), begin, max_bytes) in
            current_probe.chain(other_probes).chain(current_remainder).chain(full_scans)
        {
            let Some(file) = file else {
                searched_ids.extend(id);
                continue;
            };
            let name = (file.input.name().clone(), begin.is_some());
            let resumed = self.resume_positions.get(&name).copied().unwrap_or(Some((0, 0)));
            let mut resume_position = resumed.map(|position| position.max(begin.unwrap_or(position)));
            let max_bytes = max_bytes.min(max_search_bytes.saturating_sub(self.budget.used_bytes));
            self.budget.used_bytes += self.scan_file(reader, &file, &mut resume_position, key, max_bytes);
            self.resume_positions.insert(name, resume_position);
            searched_ids.extend(id.filter(|_| resume_position.is_none()));
            if let Some(segment) = self.seen_segments.get(key) {
                self.budget.used_bytes = 0;
                return Ok(segment.clone());
            }
            if self.budget.used_bytes >= max_search_bytes && resume_position.is_some() {
                return Err(SegmentSearchError::BudgetExhausted);
            }
        }
        Err(SegmentSearchError::NotFound)
    }

    /// Reads from `resume_position` until `key` is found or `max_bytes` have been read. Returns the number of bytes
    /// read.
    fn scan_file(
        &mut self,
        reader: &Reader,
        file: &CandidateFile,
        resume_position: &mut ResumePosition,
        key: &SegmentKey,
        max_bytes: u64,
    ) -> u64 {
        let (mut used_bytes, mut opened) = (0, None);
        while let Some((entry, offset)) =
            resume_position.filter(|_| used_bytes < max_bytes && !self.seen_segments.contains_key(key))
        {
            let opened = opened
                .get_or_insert_with(|| file.open_input(reader, &mut self.buffers).unwrap_or(OpenedInput::Skipped));
            let next_entry = (entry + 1 < opened.count_files()).then_some((entry + 1, 0));
            let Some(archive_file) = open_archive(opened, entry, &mut self.buffers) else {
                *resume_position = next_entry;
                continue;
            };
            let archive_file = ArchiveFile { verify_digests: false, ..ArchiveFile::clone(&archive_file) };
            let mut parser = RecordParser::new(
                &archive_file,
                &mut self.buffers,
                offset.max(archive_file.start),
                ReadBounds::for_header_scan(),
            );
            parser.always_buffered_size = 0;
            let mut boundary = offset;
            loop {
                if !skip_member(&mut parser, &archive_file)
                    && let ParseEvent::Record(parsed) = parser.parse_next_event(&|_, _| false)
                    && let record = parser.get_record(&parsed)
                    && let Some(found_key) = SegmentKey::from_record(&record)
                {
                    self.seen_segments
                        .entry(found_key)
                        .or_insert_with(|| SegmentLocation::new(&record, SegmentSource::File(file.clone())));
                }
                // A file compressed as one stream has no member boundary, so a later search must restart it.
                let current_position = parser.find_resume_offset();
                boundary = current_position.unwrap_or(boundary);
                let is_found = current_position.is_some() && self.seen_segments.contains_key(key);
                if is_found || boundary == u64::MAX || used_bytes + parser.stream().bytes_read() >= max_bytes {
                    break;
                }
            }
            used_bytes += parser.stream().bytes_read();
            *resume_position = if boundary < u64::MAX { Some((entry, boundary)) } else { next_entry };
        }
        used_bytes
    }
}

/// Skips the next gzip member without inflating it, if it is not a segment and wget's `sl` field gives its size.
/// Returns true if it was skipped.
fn skip_member(parser: &mut RecordParser<'_>, archive_file: &ArchiveFile) -> bool {
    let Some(offset) = parser.find_resume_offset().filter(|&boundary| boundary < u64::MAX) else { return false };
    let mut start = [0; HEADER_PEEK_BYTES];
    let Ok(Some(MemberPrefix { compressed, decompressed })) = parser.stream().peek_gzip_member(&mut start) else {
        return false;
    };
    let is_no_segment = Header::parse(decompressed).is_some_and(|header| header.segment_number().is_none());
    let next = parse_sl_field(compressed).filter(|_| is_no_segment).map(|size| offset + size);
    next.filter(|&next| archive_file.is_member_boundary(next)).map(|next| parser.stream().seek(next)).is_some()
}

/// Returns the member size from its `sl` extra field. Older versions of wget omit the length of the subfield.
fn parse_sl_field(member: &[u8]) -> Option<u64> {
    const FEXTRA: u8 = 4;
    match *member.get(10..).filter(|_| member[3] & FEXTRA != 0)? {
        [12, 0, b's', b'l', 8, 0, a, b, c, d, ..] | [10, 0, b's', b'l', a, b, c, d, ..] => {
            Some(u64::from(u32::from_le_bytes([a, b, c, d]))).filter(|&size| size > 0)
        }
        _ => None,
    }
}
