//! The pass that indexes the inputs: it computes missing payload digests and pairs captures with their requests.

use std::io::{self, Read};
use std::sync::OnceLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::archive::digest::{DigestAlgorithm, DigestHasher};
use crate::archive::{Input, Problem, Reader, Record, RecordType, remote, strip_angle_brackets};
use crate::cdx::cdxj_writer::CdxjLine;
use crate::cdx::parser::get_base_name;
use crate::cdx::request::RequestQuery;
use crate::http::Capture;
use crate::pipeline::{Options, Pipeline, Selection};

/// An event that [`CdxjIndexer::index_records`] passes to its sink.
#[derive(Debug)]
pub enum IndexEvent {
    /// The line of one capture.
    Line(CdxjLine),
    /// The input with this index has a capture that other tools cannot seek to, and which therefore has no line.
    Unseekable(usize),
    /// Corrupt input, an exceeded limit, or a digest that could not be computed.
    Problem(Problem),
}

/// Produces the CDXJ lines of the selected captures.
pub struct CdxjIndexer {
    /// Selects requests too, so `selection` is applied to its records again.
    pipeline: Pipeline,
    selection: Selection,
    /// For each input, the `filename` of each archive in it.
    file_names: Vec<OnceLock<Vec<String>>>,
}

/// A capture or a non-GET request.
struct IndexerEntry {
    ids: RecordIds,
    event: Option<IndexEvent>,
    /// The target URI and query of a request.
    request: Option<Box<(String, RequestQuery)>>,
}

/// Hashes of `WARC-Record-ID` and `WARC-Concurrent-To`, each combined with the target URI.
#[derive(Clone, Copy)]
struct RecordIds {
    record_id: Option<u64>,
    concurrent_to: Option<u64>,
}

impl RecordIds {
    fn is_concurrent_with(self, other: Self) -> bool {
        (self.record_id.is_some() && self.record_id == other.concurrent_to)
            || (other.record_id.is_some() && other.record_id == self.concurrent_to)
    }
}

impl CdxjIndexer {
    /// Creates an indexer over `inputs` without reading them.
    pub fn new(inputs: impl IntoIterator<Item = Input>, mut options: Options) -> Self {
        options.read.join_segments = false;
        options.selection.default_to_captures();
        let selection = options.selection.clone();
        options.selection.record_types.push(RecordType::Request);
        options.selection.statuses.clear();
        options.selection.media_types.clear();
        let pipeline = Pipeline::new(inputs, options);
        let file_names = pipeline.reader().inputs().iter().map(|_| OnceLock::new()).collect();
        Self { pipeline, selection, file_names }
    }

    /// Returns the pipeline that reads the inputs.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Passes each line and problem to `sink`, unsorted. An error from `sink` ends the run.
    pub fn index_records<E>(&self, mut sink: impl FnMut(IndexEvent) -> Result<(), E>) -> Result<(), E> {
        let mut previous: Option<IndexerEntry> = None;
        let work = |record: &Record, capture: &Capture| self.create_entry(record, capture);
        self.pipeline.records(work, |entry| {
            let mut entry = match entry {
                Ok(entry) => entry,
                Err(problem) => return sink(IndexEvent::Problem(problem)),
            };
            if let Some(previous) = previous.as_mut().filter(|previous| previous.ids.is_concurrent_with(entry.ids)) {
                apply_request_query(previous, &mut entry);
                apply_request_query(&mut entry, previous);
            }
            previous.replace(entry).and_then(|entry| entry.event).map_or(Ok(()), &mut sink)
        })?;
        previous.and_then(|entry| entry.event).map_or(Ok(()), sink)
    }

    fn create_entry(&self, record: &Record, capture: &Capture) -> Option<IndexerEntry> {
        let record_type = record.header.record_type();
        let is_selected = self.selection.record_types.contains(&record_type) && self.selection.matches_capture(capture);
        let query = if record_type == RecordType::Request { self.parse_request(record) } else { None };
        if !is_selected && query.is_none() {
            return None;
        }
        let [date, digest, record_id, concurrent_id] =
            get_header_values(record, ["WARC-Date", "WARC-Payload-Digest", "WARC-Record-ID", "WARC-Concurrent-To"]);
        let uri_hash = xxh3_64(record.header.target_uri().unwrap_or_default());
        let hash_id = |id| xxh3_64_with_seed(strip_angle_brackets(id), uri_hash);
        Some(IndexerEntry {
            ids: RecordIds { record_id: record_id.map(hash_id), concurrent_to: concurrent_id.map(hash_id) },
            event: is_selected.then(|| self.create_cdxj_line(record, capture, date.unwrap_or_default(), digest)),
            request: query.map(|query| Box::new((record.uri().into_owned(), query))),
        })
    }

    fn parse_request(&self, record: &Record) -> Option<RequestQuery> {
        let (query, reader) = (RequestQuery::parse(record.block)?, self.pipeline.reader());
        let is_fetched = !record.is_whole() && is_rereadable(reader, record);
        let complete = is_fetched.then(|| reader.fetch(record.input, record.locator).ok()).flatten();
        complete.map_or(Some(query), |complete| RequestQuery::parse(complete.as_record().block))
    }

    fn create_cdxj_line(&self, record: &Record, capture: &Capture, date: &[u8], digest: Option<&[u8]>) -> IndexEvent {
        let Some(file_name) = self.get_file_name(record).filter(|_| CdxjLine::is_seekable_record(record)) else {
            return IndexEvent::Unseekable(record.input);
        };
        let digest = match digest.filter(|digest| !matches!(digest, [] | [b'-'])) {
            Some(digest) => Some(String::from_utf8_lossy(digest)),
            None if matches!(record.header.record_type(), RecordType::Revisit | RecordType::Request) => None,
            None => match compute_digest(self.pipeline.reader(), record, capture) {
                Ok(digest) => Some(digest.into()),
                Err(error) => {
                    let message =
                        format!("{} is not indexed: cannot compute its payload digest: {error}", record.uri());
                    return IndexEvent::Problem(record.problem(message));
                }
            },
        };
        IndexEvent::Line(CdxjLine::new(record, capture, file_name, date, digest.as_deref()))
    }

    fn get_file_name(&self, record: &Record) -> Option<&str> {
        let reader = self.pipeline.reader();
        // Offsets in a WACZ are relative to the inner archive, so the index uses the name of that archive.
        let names = self.file_names[record.input].get_or_init(|| match record.locator.entry {
            Some(_) => reader.entries(record.input),
            None => vec![remove_redundant_query(record.file, reader.inputs()).to_owned()],
        });
        names.get(record.locator.entry.unwrap_or(0) as usize).map(String::as_str)
    }
}

/// Returns `name` without its query if it is a URL, unless another input has the same base name.
fn remove_redundant_query<'a>(name: &'a str, inputs: &[Input]) -> &'a str {
    let Some((path, _)) = name.split_once('?').filter(|_| remote::is_http_url(name)) else { return name };
    let has_same_base_name =
        |input: &&Input| input.name().split('?').next().and_then(get_base_name) == get_base_name(path);
    if get_base_name(path).is_none() || inputs.iter().filter(has_same_base_name).nth(1).is_some() { name } else { path }
}

fn apply_request_query(request: &mut IndexerEntry, capture: &mut IndexerEntry) {
    if let (Some(IndexEvent::Line(line)), None) = (&mut capture.event, &capture.request)
        && let Some(request) = request.request.take()
    {
        line.set_request(&request.0, &request.1);
    }
}

/// Returns the first value of each of `names`, in one pass over the header.
fn get_header_values<'a, const N: usize>(record: &Record<'a>, names: [&str; N]) -> [Option<&'a [u8]>; N] {
    let mut values = [None; N];
    for (name, value) in record.header.fields() {
        if let Some(index) = names.iter().position(|expected| name.eq_ignore_ascii_case(expected.as_bytes())) {
            values[index].get_or_insert(value);
        }
    }
    values
}

fn is_rereadable(reader: &Reader, record: &Record) -> bool {
    reader.inputs()[record.input].size().is_some() || remote::is_http_url(record.file)
}

/// Computes the digest that pywb gives a record without one: SHA-1 of the stored body, with its codings intact.
fn compute_digest(reader: &Reader, record: &Record, capture: &Capture) -> io::Result<String> {
    let is_response = record.header.record_type() == RecordType::Response;
    let body_start = if is_response { record.block.len() - capture.stored_body.len() } else { 0 };
    let mut hasher = DigestHasher::new(DigestAlgorithm::Sha1);
    if record.is_whole() {
        hasher.update(&record.block[body_start..]);
    } else if is_rereadable(reader, record) {
        let mut block = reader.stream(record.input, record.locator).map_err(io::Error::other)?;
        io::copy(&mut block.by_ref().take(body_start as u64), &mut io::sink())?;
        io::copy(&mut block, &mut hasher)?;
    } else {
        return Err(io::Error::other("the record is too large to buffer from a pipe; save the archive to a file"));
    }
    Ok(hasher.finish().to_string())
}
