//! Thread-safe random access to records by locator.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, OnceLock};

use super::decompress::{Codec, DecompressingReader, ReadBounds, StreamError, StreamPosition};
use super::input::InputSource;
use super::open::{ArchiveFile, Container, OpenedInput};
use super::parser::{ParserBuffers, RecordParser};
use super::{Format, Locator, OwnedRecord, Problem, Reader, Record, lock_ignoring_poison};

/// Maximum entries in each of the three caches: a quarter of the lowest common file descriptor limit.
const MAX_CACHE_ENTRIES: usize = 64;
/// A member up to this size is decompressed again for each record in it, which takes about a millisecond.
const MAX_UNCACHED_MEMBER_SIZE: u64 = 2 << 20;

/// A value initialized by the first thread that requests it.
type SharedCell<V> = Arc<OnceLock<V>>;
/// The input index, container entry index and offset of a compressed member.
type MemberKey = (usize, Option<u32>, u64);
/// An opened container entry; `None` if it is neither an archive nor a page.
type EntryResult = Result<Option<Arc<ArchiveFile>>, Problem>;

/// A FIFO cache that initializes each value once, even under concurrent access.
struct OnceCache<K, V>(Mutex<CacheEntries<K, V>>);

/// The cells, and their keys in insertion order.
type CacheEntries<K, V> = (HashMap<K, SharedCell<V>>, VecDeque<K>);

impl<K, V> Default for OnceCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> OnceCache<K, V> {
    /// Returns the cell for `key`, and true if it was already in the cache.
    fn get_cell(&self, key: &K) -> (SharedCell<V>, bool) {
        let (cells, order) = &mut *lock_ignoring_poison(&self.0);
        if let Some(cell) = cells.get(key) {
            return (cell.clone(), true);
        }
        if order.len() == MAX_CACHE_ENTRIES {
            order.pop_front().map(|oldest| cells.remove(&oldest));
        }
        order.push_back(key.clone());
        (cells.entry(key.clone()).or_default().clone(), false)
    }

    fn get_or_init(&self, key: &K, init: impl FnOnce() -> V) -> V {
        self.get_cell(key).0.get_or_init(init).clone()
    }
}

/// Open files and buffers reused between fetches.
#[derive(Default)]
pub(super) struct FetchCache {
    inputs: OnceCache<usize, Result<OpenedInput, Problem>>,
    entries: OnceCache<(usize, u32), EntryResult>,
    /// Large members, decompressed and verified.
    members: OnceCache<MemberKey, Option<Arc<ArchiveFile>>>,
    buffer_pool: Mutex<Vec<ParserBuffers>>,
}

impl FetchCache {
    fn with_buffers<T>(&self, operation: impl FnOnce(&mut ParserBuffers) -> T) -> T {
        let pooled = lock_ignoring_poison(&self.buffer_pool).pop();
        let mut buffers = pooled.unwrap_or_default();
        let result = operation(&mut buffers);
        lock_ignoring_poison(&self.buffer_pool).push(buffers);
        result
    }

    pub fn open_input(&self, reader: &Reader, input: usize) -> Result<OpenedInput, Problem> {
        self.inputs.get_or_init(&input, || self.with_buffers(|buffers| reader.open_input(input, &mut buffers.stream)))
    }

    /// Returns `None` unless `input` is a container. A pipe never counts, because format detection would consume it.
    pub fn open_container(&self, reader: &Reader, input: usize) -> Option<Arc<Container>> {
        match can_cache_opened_input(reader, input).then(|| self.open_input(reader, input)) {
            Some(Ok(OpenedInput::Container(container))) => Some(container),
            _ => None,
        }
    }

    /// Opens the file or container entry that `locator` refers to.
    pub fn open_archive_file(
        &self,
        reader: &Reader,
        input: usize,
        locator: Locator,
    ) -> Result<Arc<ArchiveFile>, Problem> {
        let input_file = &reader.inputs()[input];
        let opened = match can_cache_opened_input(reader, input) {
            true => self.open_input(reader, input)?,
            false => self.with_buffers(|buffers| {
                reader.opener.open_input_at_offset(input_file, input, locator.offset, &mut buffers.stream)
            })?,
        };
        let archive_file = match (opened, locator.entry) {
            (OpenedInput::Single(archive_file), None) => Ok(Some(archive_file)),
            (OpenedInput::Container(container), Some(entry)) => {
                let open_part =
                    |buffers: &mut ParserBuffers| container.open_archive_file(entry, false, &mut buffers.stream);
                Ok(self.entries.get_or_init(&(input, entry), || Ok(self.with_buffers(open_part)?.map(Arc::new)))?)
            }
            (OpenedInput::Container(_), None) => {
                Err("a locator in a WACZ, zip or tar file starts with the entry number")
            }
            (OpenedInput::Single(_), Some(_)) => Err("only a WACZ, zip or tar file has entries"),
            (OpenedInput::Skipped, _) => Ok(None),
        };
        let reason = match archive_file {
            Ok(Some(archive_file))
                if archive_file.get_page_uri().is_none() || (locator.offset, locator.skip) == (0, 0) =>
            {
                return Ok(archive_file);
            }
            Ok(Some(_)) => "a loose page is one record, at 0",
            Ok(None) => "it is neither an archive nor a page",
            Err(reason) => reason,
        };
        Err(Problem::new(input_file.name().clone(), locator.offset, format!("no record at {locator}: {reason}")))
    }

    /// Returns the record at `locator`, without joining segments, after verifying its member's checksum.
    pub fn fetch_record(&self, archive_file: &ArchiveFile, locator: Locator) -> Result<OwnedRecord, Problem> {
        self.with_buffers(|buffers| {
            if locator.skip <= MAX_UNCACHED_MEMBER_SIZE
                && let Some(record) = fetch_verified_record(archive_file, locator, MAX_UNCACHED_MEMBER_SIZE, buffers)?
            {
                return Ok(record);
            }
            // Cache the member only on the second request, which suggests that more will follow.
            let (cell, was_requested) = self.members.get_cell(&(archive_file.input, locator.entry, locator.offset));
            let decompressed = was_requested
                .then(|| cell.get_or_init(|| decompress_member(archive_file, locator.offset, &mut buffers.stream)));
            // This fails for a record that continues in the next member.
            if let Some(Some(decompressed)) = decompressed
                && let Ok(Some(record)) = fetch_verified_record(decompressed, Locator::at(locator.skip), 0, buffers)
            {
                return Ok(Record { locator, stored_len: None, ..record.as_record() }.to_owned_record());
            }
            fetch_verified_record(archive_file, locator, u64::MAX, buffers)
                .map(|record| record.expect("no member exceeds u64::MAX bytes"))
        })
    }
}

/// Returns true if `input` can be opened once for all fetches. This includes a remote WACZ, which is read with range
/// requests.
fn can_cache_opened_input(reader: &Reader, input: usize) -> bool {
    let input_file = &reader.inputs()[input];
    let is_remote_wacz =
        || matches!(input_file.source, InputSource::Url(_)) && input_file.name().to_ascii_lowercase().contains(".wacz");
    reader.is_seekable(input) || is_remote_wacz()
}

/// Returns a parser positioned at `locator`, after checking that a record header starts there.
fn create_parser_at<'a>(
    archive_file: &'a ArchiveFile,
    locator: Locator,
    buffers: &'a mut ParserBuffers,
) -> Result<RecordParser<'a>, Problem> {
    let mut parser =
        RecordParser::new(archive_file, buffers, locator.offset, ReadBounds::with_expected_end(locator.offset));
    let position = StreamPosition { offset: locator.offset, skip: locator.skip };
    let has_record = match parser.stream().seek_position(position) {
        _ if archive_file.get_page_uri().is_some() => true,
        Ok(true) => match parser.parse_next_header() {
            Ok(header) => header.is_some_and(|header| header.position == position),
            Err(parse_error) if parse_error.is_missing_record_start() => false,
            Err(parse_error) => return Err(parser.to_problem(&parse_error)),
        },
        Ok(false) | Err(StreamError::MissingMagic { .. }) => false,
        Err(stream_error) => return Err(parser.build_stream_problem(locator.offset, stream_error)),
    };
    if has_record { Ok(parser) } else { Err(build_no_record_error(archive_file, locator)) }
}

fn build_no_record_error(archive_file: &ArchiveFile, locator: Locator) -> Problem {
    archive_file.build_problem(locator.offset, &format!("no record starts at {locator}; `list` gives the locators"))
}

/// Reads the record at `locator`. Returns `None` if its member ends more than `max_trailing_bytes` after it.
fn fetch_verified_record(
    archive_file: &ArchiveFile,
    locator: Locator,
    max_trailing_bytes: u64,
    buffers: &mut ParserBuffers,
) -> Result<Option<OwnedRecord>, Problem> {
    let mut parser = create_parser_at(archive_file, locator, buffers)?;
    let parsed =
        parser.parse_next_record_strict(&|_, _| true).map_err(|parse_error| parser.to_problem(&parse_error))?;
    let parsed = parsed.ok_or_else(|| build_no_record_error(archive_file, locator))?;
    parser.get_record_problem(&parsed).filter(|_| parsed.is_corrupt).map_or(Ok(()), Err)?;
    let record = parser.get_record(&parsed).to_owned_record();
    /// The buffer of a record larger than this is freed, since the caller has a copy.
    const MAX_RETAINED_BYTES: usize = 1 << 20;
    let is_large = record.as_record().block.len() > MAX_RETAINED_BYTES;
    let result = match parser.stream().finish_member(max_trailing_bytes) {
        Ok(true) | Err(StreamError::Truncated { .. }) => Ok(Some(record)),
        Ok(false) => Ok(None),
        Err(stream_error) => Err(parser.build_stream_problem(locator.offset, stream_error)),
    };
    if is_large {
        *buffers = ParserBuffers::default();
    }
    result
}

/// Decompresses the member at `offset` to a temporary file. Returns `None` if it is corrupt or cannot be written.
fn decompress_member(
    archive_file: &ArchiveFile,
    offset: u64,
    stream: &mut DecompressingReader,
) -> Option<Arc<ArchiveFile>> {
    struct MemberReader<'a>(&'a mut DecompressingReader);

    impl Read for MemberReader<'_> {
        fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
            if self.0.buffered_bytes().is_empty()
                && matches!(self.0.fill_from_member(0), Err(StreamError::Corrupt { .. } | StreamError::Io { .. }))
            {
                return Err(io::ErrorKind::InvalidData.into());
            }
            self.0.buffered_bytes().read(output).inspect(|&count| self.0.consume(count))
        }
    }

    archive_file.source.len()?;
    stream.attach_source(&archive_file.source, &archive_file.codec, offset, ReadBounds::with_expected_end(u64::MAX));
    stream.fill_buffer(0).ok()?;
    let source = super::open::copy_to_temp_file(MemberReader(stream), &archive_file.limits).ok()?;
    Some(Arc::new(ArchiveFile { source, codec: Codec::Plain, start: 0, ..archive_file.clone() }))
}

/// A streaming reader for the block of one record.
///
/// Checksums are verified at the end, so the data is valid only after reading has reached the end without an error.
pub struct BlockStream {
    record_prefix: OwnedRecord,
    archive_file: Arc<ArchiveFile>,
    buffers: Box<ParserBuffers>,
    /// Unread bytes in the current block. `None` for a loose page, which extends to the end of the input.
    remaining_len: Option<u64>,
    remaining_segments: VecDeque<(Arc<ArchiveFile>, Locator)>,
}

impl BlockStream {
    pub(super) fn open(
        archive_file: Arc<ArchiveFile>,
        locator: Locator,
        remaining_segments: Vec<(Arc<ArchiveFile>, Locator)>,
    ) -> Result<Self, Problem> {
        let mut buffers = Box::<ParserBuffers>::default();
        let mut parser = create_parser_at(&archive_file, locator, &mut buffers)?;
        let parsed = parser.parse_record_prefix().map_err(|parse_error| parser.to_problem(&parse_error))?;
        let record_prefix =
            parser.get_record(&parsed.ok_or_else(|| build_no_record_error(&archive_file, locator))?).to_owned_record();
        let record = record_prefix.as_record();
        buffers.stream.consume(record.raw.len() - record.block.len());
        let remaining_len = (record.format != Format::Loose).then_some(record.block_len);
        Ok(Self { record_prefix, archive_file, buffers, remaining_len, remaining_segments: remaining_segments.into() })
    }

    /// Returns the record with only a prefix of its block. Reading starts at the first byte of the block regardless.
    pub fn record(&self) -> Record<'_> {
        self.record_prefix.as_record()
    }

    /// Ensures that the stream has buffered bytes of the block, unless all have been read.
    fn fill_buffer(&mut self) -> Result<(), Problem> {
        let offset = self.record_prefix.as_record().locator.offset;
        while self.remaining_len == Some(0) {
            let checked = self.buffers.stream.finish_member(u64::MAX).map(drop);
            checked.map_err(|stream_error| {
                self.archive_file.build_problem(offset, &stream_error.format_message(&self.archive_file.codec))
            })?;
            let Some((archive_file, locator)) = self.remaining_segments.pop_front() else { return Ok(()) };
            Self { archive_file: self.archive_file, buffers: self.buffers, remaining_len: self.remaining_len, .. } =
                Self::open(archive_file, locator, Vec::new())?;
        }
        match self.buffers.stream.fill_buffer_to_len(1) {
            Ok([]) if self.remaining_len.is_some() => {
                Err(self.archive_file.build_problem(offset, "the archive is truncated inside the record"))
            }
            Ok(_) => Ok(()),
            Err(stream_error) => {
                Err(self.archive_file.build_problem(offset, &stream_error.format_message(&self.archive_file.codec)))
            }
        }
    }
}

impl Read for BlockStream {
    /// A returned error wraps a [`Problem`].
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.fill_buffer().map_err(|problem| io::Error::new(io::ErrorKind::InvalidData, problem))?;
        let count = self.buffers.stream.buffered_bytes().take(self.remaining_len.unwrap_or(u64::MAX)).read(output)?;
        self.buffers.stream.consume(count);
        self.remaining_len = self.remaining_len.map(|remaining_len| remaining_len - count as u64);
        Ok(count)
    }
}
