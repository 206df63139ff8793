//! Append-only logs of the captures and revisits of a pass, so that revisits are resolved without a second pass.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use super::Revisit;
use super::revisit::{CaptureKey, OriginalIndex, RevisitQuery};
use crate::archive::{Format, Header, Locator, Record, RecordLocation};
use crate::http::Capture;

/// Size above which a log moves from memory to a temporary file.
const MAX_MEMORY_BYTES: usize = 4 << 20;

/// Number of revisits resolved by one read of a [`CaptureLog`]. Each uses about 500 bytes of memory.
pub(crate) const REVISIT_BATCH_SIZE: usize = 100_000;

/// A record that contains a payload, and so may be the original of a revisit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OriginalRecord {
    pub input: usize,
    pub locator: Locator,
    /// [`Capture::hash_content_type`], or `None` if the record was not selected.
    pub content_type_hash: Option<u64>,
    /// The caller's hash of the page, or 0.
    pub page_hash: u64,
}

impl OriginalRecord {
    /// Returns true if checking this record also covers a revisit with this [`Capture::hash_revisit_content_type`].
    pub fn covers_revisit(&self, revisit_hash: Option<u64>) -> bool {
        self.content_type_hash.is_some_and(|hash| revisit_hash.is_none_or(|revisit_hash| revisit_hash == hash))
    }
}

/// An entry of a [`CaptureLog`].
pub(crate) struct CaptureEntry(CaptureKey, OriginalRecord);

impl CaptureEntry {
    /// Returns `None` if `record` cannot be an original.
    pub fn new(record: &Record, capture: &Capture, is_selected: bool, page_hash: u64) -> Option<Self> {
        let key = CaptureKey::new(&record.header, capture.status())?;
        let content_type_hash = is_selected.then(|| capture.hash_content_type());
        Some(Self(key, OriginalRecord { input: record.input, locator: record.locator, content_type_hash, page_hash }))
    }

    fn write_to(&self, output: &mut impl Write) -> io::Result<()> {
        let Self(CaptureKey { id, digest, uri, date, is_status_200 }, original) = *self;
        let flags = u64::from(is_status_200) | u64::from(original.content_type_hash.is_some()) << 1;
        write_location(output, original.input, original.locator)?;
        write_u64_array(
            output,
            [id, digest, uri, date, flags, original.content_type_hash.unwrap_or(0), original.page_hash],
        )
    }

    fn read_from(source: &mut impl Read) -> io::Result<Self> {
        let (input, locator) = read_location(source)?;
        let [id, digest, uri, date, flags, content_type_hash, page_hash] = read_u64_array(source)?;
        let key = CaptureKey { id, digest, uri, date, is_status_200: flags & 1 != 0 };
        let content_type_hash = (flags & 2 != 0).then_some(content_type_hash);
        Ok(Self(key, OriginalRecord { input, locator, content_type_hash, page_hash }))
    }
}

/// The possible originals of a pass, at 88 bytes each.
#[derive(Default)]
pub(crate) struct CaptureLog(LogFile);

impl CaptureLog {
    pub fn push(&mut self, entry: &CaptureEntry) {
        self.0.append_entry(|output| entry.write_to(output));
    }

    /// Returns the original of each of `revisits`. Reads the whole log once.
    pub fn find_originals(&mut self, revisits: &[Revisit]) -> io::Result<Vec<Option<OriginalRecord>>> {
        let (query, mut originals) = (RevisitQuery::new(revisits), OriginalIndex::default());
        let (entry_count, mut source) = (self.0.entry_count, self.0.open_reader_at(0)?);
        for _ in 0..entry_count {
            let CaptureEntry(key, original) = CaptureEntry::read_from(&mut source)?;
            query.find_matches(key, original).for_each(|key_match| originals.insert_match(key_match));
        }
        Ok(revisits.iter().map(|revisit| originals.find_original(revisit)).collect())
    }
}

/// A copy of a revisit record.
pub(super) struct RevisitEntry {
    pub input: usize,
    pub locator: Locator,
    /// The WARC header, followed by the HTTP header if there is one.
    bytes: Vec<u8>,
}

impl RevisitEntry {
    pub fn new(record: &Record, capture: &Capture) -> Self {
        let http_header = &record.block[..record.block.len() - capture.stored_body.len()];
        Self { input: record.input, locator: record.locator, bytes: [record.header.as_bytes(), http_header].concat() }
    }

    /// Returns the record. `file` is the name of `self.input`.
    pub fn parse_record<'a>(&'a self, file: &'a Arc<str>) -> Option<Record<'a>> {
        let header = Header::parse(&self.bytes)?;
        let block = &self.bytes[header.as_bytes().len()..];
        Some(Record {
            file,
            input: self.input,
            locator: self.locator,
            stored_len: None,
            format: Format::Warc,
            header,
            block,
            block_len: block.len() as u64,
            raw: &self.bytes,
            member: None,
        })
    }
}

/// The selected revisits of a pass that may repeat a page.
#[derive(Default)]
pub(super) struct RevisitLog(LogFile);

impl RevisitLog {
    pub fn push(&mut self, entry: &RevisitEntry) {
        self.0.append_entry(|output| {
            write_location(output, entry.input, entry.locator)?;
            write_u64_array(output, [entry.bytes.len() as u64])?;
            output.write_all(&entry.bytes)
        });
    }

    pub fn get_entry_count(&self) -> usize {
        self.0.entry_count
    }

    /// Passes the `count` entries at byte `offset` to `visit`, and returns the offset of the next entry.
    pub fn read_entries<E: From<io::Error>>(
        &mut self,
        offset: u64,
        count: usize,
        mut visit: impl FnMut(RevisitEntry) -> Result<(), E>,
    ) -> Result<u64, E> {
        let mut source = self.0.open_reader_at(offset)?;
        for _ in 0..count {
            let ((input, locator), [length]) = (read_location(&mut source)?, read_u64_array(&mut source)?);
            let mut bytes = vec![0; length as usize];
            source.read_exact(&mut bytes)?;
            visit(RevisitEntry { input, locator, bytes })?;
        }
        Ok(source.stream_position()?)
    }
}

/// All appends precede the first read. A write error is deferred to that read, which a run without revisits never makes.
struct LogFile {
    file: io::Result<BufWriter<SpooledTempFile>>,
    entry_count: usize,
}

impl Default for LogFile {
    fn default() -> Self {
        Self { file: Ok(BufWriter::new(SpooledTempFile::new(MAX_MEMORY_BYTES))), entry_count: 0 }
    }
}

impl LogFile {
    fn append_entry(&mut self, write_entry: impl FnOnce(&mut BufWriter<SpooledTempFile>) -> io::Result<()>) {
        self.entry_count += 1;
        if let Ok(Err(error)) = self.file.as_mut().map(write_entry) {
            self.file = Err(error);
        }
    }

    fn open_reader_at(&mut self, offset: u64) -> io::Result<BufReader<&mut SpooledTempFile>> {
        let file = self.file.as_mut().map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
        file.seek(io::SeekFrom::Start(offset))?;
        Ok(BufReader::new(file.get_mut()))
    }
}

/// Returns the message for an `error` of a log.
pub(crate) fn describe_log_error(error: &io::Error) -> String {
    format!("revisits were not checked: temporary file: {error}; set TMPDIR to a writable directory with free space")
}

fn write_location(output: &mut impl Write, input: usize, locator: Locator) -> io::Result<()> {
    write_u64_array(output, [input as u64, locator.entry.map_or(u64::MAX, u64::from), locator.offset, locator.skip])
}

fn read_location(source: &mut impl Read) -> io::Result<RecordLocation> {
    let [input, entry, offset, skip] = read_u64_array(source)?;
    Ok((input as usize, Locator { entry: entry.try_into().ok(), offset, skip }))
}

fn write_u64_array<const N: usize>(output: &mut impl Write, words: [u64; N]) -> io::Result<()> {
    output.write_all(words.map(u64::to_le_bytes).as_flattened())
}

fn read_u64_array<const N: usize>(source: &mut impl Read) -> io::Result<[u64; N]> {
    let mut words = [[0; 8]; N];
    source.read_exact(words.as_flattened_mut())?;
    Ok(words.map(u64::from_le_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_in_batches_after_the_log_moves_to_a_file() {
        let build_locator = |index: usize| Locator { entry: Some(1), offset: index as u64, skip: 7 };
        let mut log = RevisitLog::default();
        for index in 0..10 {
            let bytes = vec![index as u8; MAX_MEMORY_BYTES / 8];
            log.push(&RevisitEntry { input: index, locator: build_locator(index), bytes });
        }
        assert!(log.0.file.as_ref().unwrap().get_ref().is_rolled());
        let (mut offset, mut entries) = (0, Vec::new());
        for count in [3, 7] {
            let collect_entry = |entry: RevisitEntry| {
                entries.push((entry.input, entry.locator, entry.bytes.last().copied()));
                Ok::<(), io::Error>(())
            };
            offset = log.read_entries(offset, count, collect_entry).unwrap();
        }
        let expected: Vec<_> = (0..10).map(|index| (index, build_locator(index), Some(index as u8))).collect();
        assert_eq!(entries, expected);
    }
}
