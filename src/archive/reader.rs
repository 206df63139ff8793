//! The entry point for reading archives, sequentially or by locator.

use std::io::{Read, Seek};
use std::ops::{ControlFlow, Range};

use super::decompress::DecompressingReader;
use super::open::{InputOpener, OpenedInput};
use super::random_access::{BlockStream, FetchCache};
use super::segments::SegmentFinder;
use super::{Event, Input, Job, Limits, Locator, OwnedRecord, Problem, parallel, remote};

/// Options for a [`Reader`].
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// Worker threads; 0 for one per core.
    pub threads: usize,
    /// Limits on the sizes and counts in an archive.
    pub limits: Limits,
    /// Check `WARC-Block-Digest` and `WARC-Payload-Digest`.
    pub verify_digests: bool,
    /// Join the blocks of a segmented record onto its first segment, and report missing segments.
    pub join_segments: bool,
    /// Copy pipes and URLs to a temporary file, so that they can be read again or accessed by locator.
    pub keep_streams: bool,
    /// Options for fetching URLs.
    pub remote: remote::Options,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            threads: 0,
            limits: Limits::default(),
            verify_digests: false,
            join_segments: true,
            keep_streams: false,
            remote: remote::Options::default(),
        }
    }
}

impl ReadOptions {
    /// Returns [`threads`](Self::threads), or the number of cores if that is 0.
    pub fn thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        }
    }
}

/// Reads a list of inputs. It can be shared between threads.
///
/// ```
/// use std::ops::ControlFlow;
/// use mojiscope::archive::{Event, Input, Job, ReadOptions, Reader, Record};
///
/// struct Uris;
///
/// impl Job for Uris {
///     type State = ();
///     type Output = String;
///     fn state(&self) {}
///     fn work(&self, _: &mut (), record: &Record<'_>) -> String {
///         record.uri().into_owned()
///     }
/// }
///
/// let warc = "WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: urn:x\r\nContent-Length: 2\r\n\r\nhi\r\n\r\n";
/// let reader = Reader::new([Input::bytes("one.warc", warc)], ReadOptions::default());
/// let first = reader.read(&Uris, |event| match event {
///     Event::Record(uri) => ControlFlow::Break(uri),
///     _ => ControlFlow::Continue(()),
/// });
/// assert_eq!(first, ControlFlow::Break("urn:x".to_owned()));
/// ```
pub struct Reader {
    inputs: Vec<Input>,
    pub(super) opener: InputOpener,
    pub(super) fetch_cache: FetchCache,
    pub(super) segment_finder: SegmentFinder,
}

impl Reader {
    /// Creates a reader and [expands](Input::expand) `inputs`.
    pub fn new(inputs: impl IntoIterator<Item = Input>, options: ReadOptions) -> Self {
        Self {
            inputs: Input::expand(inputs),
            opener: InputOpener::new(options),
            fetch_cache: FetchCache::default(),
            segment_finder: SegmentFinder::default(),
        }
    }

    /// Returns the expanded inputs. The `input` parameter of other methods is an index into this slice; they panic if
    /// it is out of range.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Returns the options that the reader was created with.
    pub fn options(&self) -> &ReadOptions {
        &self.opener.options
    }

    /// Runs `processor` on every record and passes the results to `sink` in archive order until `sink` returns `Break`.
    ///
    /// The sink runs on the calling thread. The records and problems do not depend on the number of threads.
    pub fn read<J: Job, B>(
        &self,
        processor: &J,
        sink: impl FnMut(Event<J::Output>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.read_inputs(0..self.inputs.len(), processor, sink)
    }

    /// Like [`read`](Self::read), but only for the index range `inputs`.
    pub fn read_inputs<J: Job, B>(
        &self,
        inputs: Range<usize>,
        processor: &J,
        mut sink: impl FnMut(Event<J::Output>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        parallel::read_records(self, inputs, processor, &mut sink)
    }

    /// Returns the record at `locator`. With [`join_segments`](ReadOptions::join_segments), the locator of any segment
    /// returns the joined record.
    ///
    /// If the block exceeds [`Limits::max_block`], only a prefix is returned and [`is_whole`](super::Record::is_whole)
    /// is false. Without [`keep_streams`](ReadOptions::keep_streams), this call consumes a pipe.
    pub fn fetch(&self, input: usize, locator: Locator) -> Result<OwnedRecord, Problem> {
        let stored =
            self.fetch_cache.fetch_record(&*self.fetch_cache.open_archive_file(self, input, locator)?, locator)?;
        let record = stored.as_record();
        if !self.options().join_segments || record.header.segment_number().is_none() {
            return Ok(stored);
        }
        self.segment_finder.find_all_segments(self, &record)?.join_blocks(self)
    }

    /// Opens the block of the record at `locator` for streaming, without decoding it or limiting its size.
    pub fn stream(&self, input: usize, locator: Locator) -> Result<BlockStream, Problem> {
        BlockStream::open(self.fetch_cache.open_archive_file(self, input, locator)?, locator, Vec::new())
    }

    /// Like [`stream`](Self::stream), but concatenates the blocks of all segments of the record, starting with the
    /// first.
    pub fn stream_joined(&self, input: usize, locator: Locator) -> Result<BlockStream, Problem> {
        let stored = self.stream(input, locator)?;
        if stored.record().header.segment_number().is_none() {
            return Ok(stored);
        }
        self.segment_finder.find_all_segments(self, &stored.record())?.open_stream(self)
    }

    /// Returns the entry paths of a WACZ, zip or tar file, indexed by [`Locator::entry`]. Empty for any other input.
    pub fn entries(&self, input: usize) -> Vec<String> {
        match self.fetch_cache.open_container(self, input) {
            Some(container) => container.list_entry_paths().map(ToString::to_string).collect(),
            None => Vec::new(),
        }
    }

    /// Returns the name, length and a reader for each file under `indexes/` in a WACZ. Empty for any other input.
    pub fn wacz_indexes(
        &self,
        input: usize,
    ) -> Result<Vec<(String, u64, impl Read + Seek + Clone + Send + use<>)>, Problem> {
        self.fetch_cache.open_container(self, input).map_or(Ok(Vec::new()), |container| container.open_indexes())
    }

    /// Returns the magic bytes that each record of `input` starts with in the file, or `None` if its format has none.
    pub(crate) fn get_record_magic(&self, input: usize) -> Option<&'static [u8]> {
        self.fetch_cache.open_archive_file(self, input, Locator::at(0)).ok()?.get_record_magic()
    }

    pub(super) fn open_input(&self, input: usize, stream: &mut DecompressingReader) -> Result<OpenedInput, Problem> {
        self.opener.open_input(&self.inputs[input], input, stream)
    }

    /// Returns true if `input` can be read more than once.
    pub(super) fn is_seekable(&self, input: usize) -> bool {
        self.inputs[input].size().is_some() || self.options().keep_streams
    }
}
