//! The data retained for each page between the passes: a few hashes and the location of its record.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::normalize::normalize_uri;
use super::revisits::PendingRevisit;
use super::{Options, Side, strip_session_parameters};
use crate::archive::{Format, Header, Locator, OwnedRecord, Problem, Record, RecordLocation, RecordType};
use crate::charset::reader::hash_header_labels;
use crate::fs::RecordSpool;
use crate::http::Capture;
use crate::page::{Kind, Page};
use crate::pipeline::{OriginalRecord, Pipeline, Revisit, Visit};

/// The index of an entry in the catalog. Entries of later stages have higher indexes.
pub(super) type EntryId = u32;

/// One capture in one stage.
pub(super) struct CatalogEntry {
    pub uri_hash: u64,
    /// The URI without web session parameters.
    pub sessionless_uri_hash: u64,
    /// `sessionless_uri_hash` after [`normalize_uri`].
    pub normalized_uri_hash: u64,
    /// Hash of the payload and its charset label. 0 for a placeholder: a record that has no page but may replace one,
    /// such as an empty response.
    pub content_hash: u64,
    /// The digits of `WARC-Date`.
    pub date: u64,
    pub stage: u32,
    /// True for a revisit whose page is checked at its original. It can be paired, but is never added or removed.
    pub is_duplicate: bool,
    input: u32,
    locator: Locator,
    /// The offset of the record in the spool plus 1, or 0 if the record is reread from its input.
    spool_position: u64,
}

impl CatalogEntry {
    pub fn is_page(&self) -> bool {
        self.content_hash != 0
    }
}

/// The name by which a loose page is paired.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoosePageNaming {
    /// No name: every stage is a single file, so the files are paired regardless of their names.
    Anonymous,
    /// The last path component: the stage is a single file, and another stage is not.
    FileName,
    /// The URI of its record.
    Uri,
}

impl LoosePageNaming {
    fn get_name<'a>(self, record: &Record<'a>) -> Cow<'a, str> {
        let uri = record.uri();
        let is_file = || record.format == Format::Loose && record.locator.entry.is_none() && !uri.contains("://");
        match self {
            Self::Anonymous if is_file() => "".into(),
            Self::FileName if is_file() && **record.file == *uri => {
                uri.rsplit(std::path::is_separator).next().unwrap_or_default().to_owned().into()
            }
            _ => uri,
        }
    }
}

/// An entry that a worker has created and that is not in the catalog yet.
pub(super) struct PendingEntry {
    entry: CatalogEntry,
    compressed_record: Option<Vec<u8>>,
    pub revisit: Option<PendingRevisit>,
}

impl PendingEntry {
    /// `content_hash` is the [`compute_fingerprint`] of the page of `visit`, or 0.
    pub fn new(
        visit: &Visit,
        content_hash: u64,
        stage: usize,
        naming: LoosePageNaming,
        options: &Options,
    ) -> Option<Self> {
        let Visit { record, capture, selected, found } = *visit;
        let revisit = (selected && capture.is_page_revisit(&record.uri(), options.pipeline.scripts))
            .then(|| Revisit::from_header(&record.header))
            .flatten()
            .map(|reference| PendingRevisit { reference, content_type_hash: capture.hash_revisit_content_type() });
        let may_replace_page = || {
            matches!(record.header.record_type(), RecordType::Response | RecordType::Resource)
                && capture.media_type().and_then(Kind::of_media_type).is_some()
        };
        if found.is_none() && revisit.is_none() && !(selected && stage > 0 && may_replace_page()) {
            return None;
        }
        let uri = naming.get_name(record);
        let sessionless_uri = strip_session_parameters(&uri, &options.ignored_parameters);
        let normalized_uri = normalize_uri(&sessionless_uri);
        if options.shard.is_some_and(|shard| !shard.contains_key(&normalized_uri)) {
            return None;
        }
        let date = record.header.get("WARC-Date").unwrap_or_default().iter().filter(|byte| byte.is_ascii_digit());
        let entry = CatalogEntry {
            uri_hash: xxh3_64(uri.as_bytes()),
            sessionless_uri_hash: xxh3_64(sessionless_uri.as_bytes()),
            normalized_uri_hash: xxh3_64(&normalized_uri),
            content_hash,
            date: date.take("YYYYMMDDhhmmss".len()).fold(0, |date, digit| date * 10 + u64::from(digit - b'0')),
            stage: stage as u32,
            is_duplicate: false,
            input: record.input as u32,
            locator: record.locator,
            spool_position: 0,
        };
        // Rereading a record inside a long compressed stream would require decompressing all preceding data.
        let needs_spooling =
            record.format == Format::Segmented || (record.stored_len.is_none() && record.format != Format::Loose);
        Some(Self {
            entry,
            revisit,
            compressed_record: needs_spooling
                .then(|| RecordSpool::compress_record(&record.uri(), record.header.as_bytes(), record.block)),
        })
    }
}

/// Returns a nonzero hash that is equal for pages that no consumer can distinguish.
pub(super) fn compute_fingerprint(page: &Page) -> u64 {
    let flags = u64::from(page.kind as u8) << 1 | u64::from(page.head_known);
    xxh3_64_with_seed(page.body, hash_header_labels(page).wrapping_mul(131).wrapping_add(flags)) | 1
}

/// The entries of all stages.
pub(super) struct CaptureCatalog<'a> {
    pipelines: &'a [Pipeline],
    pub entries: Vec<CatalogEntry>,
    /// For each resolved revisit, the stage and location of its original.
    originals: HashMap<EntryId, (usize, RecordLocation)>,
    spool: RecordSpool,
}

impl<'a> CaptureCatalog<'a> {
    pub fn new(pipelines: &'a [Pipeline]) -> Self {
        Self { pipelines, entries: Vec::new(), originals: HashMap::new(), spool: RecordSpool::default() }
    }

    pub fn add_entry(
        &mut self,
        PendingEntry { mut entry, compressed_record, .. }: PendingEntry,
    ) -> Result<EntryId, Problem> {
        if let Some(compressed_record) = compressed_record {
            entry.spool_position = 1 + self
                .spool
                .append_bytes(&[&compressed_record])
                .map_err(|error| self.build_spool_problem(&entry, &error))?;
        }
        self.entries.push(entry);
        Ok(self.entries.len() as EntryId - 1)
    }

    pub fn set_original(&mut self, revisit: EntryId, stage: usize, original: OriginalRecord) {
        self.originals.insert(revisit, (stage, (original.input, original.locator)));
    }

    /// Rereads entry `id`, and runs `work` on its capture and URI. A resolved revisit has its original's payload.
    pub fn with_capture<T>(&self, id: EntryId, work: impl FnOnce(&Capture, &str) -> T) -> Result<T, Problem> {
        let loaded = self.load_record(id)?;
        let (capture, uri) = loaded.parse_capture().ok_or_else(|| self.build_reread_problem(id))?;
        let Some(&(stage, (input, locator))) = self.originals.get(&id) else { return Ok(work(&capture, &uri)) };
        let reader = self.pipelines[stage].reader();
        let original = reader.fetch(input, locator)?;
        let original = original.as_record();
        if !original.is_whole() {
            let message = reader.options().limits.format_block_limit_error(&format!("the original of {uri}"));
            return Err(self.build_problem(self.get_entry(id), message));
        }
        Ok(work(&capture.resolve_revisit(Capture::from_record(&original)), &uri))
    }

    pub fn build_reread_problem(&self, id: EntryId) -> Problem {
        self.build_problem(self.get_entry(id), "cannot reread this page; is the input still being written?")
    }

    pub fn get_entry(&self, id: EntryId) -> &CatalogEntry {
        &self.entries[id as usize]
    }

    /// Rereads the record of entry `id` from the spool or its input.
    pub fn load_record(&self, id: EntryId) -> Result<LoadedRecord, Problem> {
        let entry = self.get_entry(id);
        match entry.spool_position.checked_sub(1) {
            Some(offset) => self
                .spool
                .read_compressed_record(offset)
                .map(LoadedRecord::Spooled)
                .map_err(|error| self.build_spool_problem(entry, &error)),
            None => self.pipelines[entry.stage as usize]
                .reader()
                .fetch(entry.input as usize, entry.locator)
                .map(LoadedRecord::Fetched),
        }
    }

    /// Returns `side` with the `file` and `locator` of entry `id`.
    pub fn add_location(&self, id: EntryId, side: Side) -> Side {
        let entry = self.get_entry(id);
        Side { file: self.get_file_name(entry).to_string(), locator: entry.locator.to_string(), ..side }
    }

    pub fn build_problem(&self, entry: &CatalogEntry, message: impl Into<String>) -> Problem {
        Problem::new(self.get_file_name(entry).clone(), entry.locator.offset, message)
    }

    fn get_file_name(&self, entry: &CatalogEntry) -> &std::sync::Arc<str> {
        self.pipelines[entry.stage as usize].reader().inputs()[entry.input as usize].name()
    }

    fn build_spool_problem(&self, entry: &CatalogEntry, error: &io::Error) -> Problem {
        let advice = "set TMPDIR to a directory with more free space, or compress the archive record by record";
        self.build_problem(entry, format!("cannot store this page in a temporary file: {error}; {advice}"))
    }
}

/// A record that has been read again.
pub(super) enum LoadedRecord {
    Fetched(OwnedRecord),
    /// The URI, and the WARC header followed by the block.
    Spooled((String, Vec<u8>)),
}

impl LoadedRecord {
    pub fn parse_capture(&self) -> Option<(Capture<'_>, Cow<'_, str>)> {
        match self {
            Self::Fetched(record) => {
                let record = record.as_record();
                Some((Capture::from_record(&record), record.uri()))
            }
            Self::Spooled((uri, bytes)) => {
                let header = Header::parse(bytes)?;
                let capture = Capture::new(&header, &bytes[header.as_bytes().len()..]);
                Some((capture, uri.into()))
            }
        }
    }
}
