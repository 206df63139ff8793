//! CDX and CDXJ indexes: lookup of the requested records, and index generation.
//!
//! An index is only an optimization. It is used for an archive only if it lists the archive's sentinel records and each
//! of its locators points to a record with the listed URI. Otherwise the archive is read in full.

mod discovery;
mod indexer;
mod staleness;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

pub(super) use crate::cdx::cdxj_writer::to_cdx_timestamp;
pub use crate::cdx::cdxj_writer::{CdxjLine, CdxjWriter};
use crate::cdx::search::IndexHit;
use crate::cdx::surt::to_surt_key;
use discovery::{IndexCandidate, IndexSource};
pub use indexer::{CdxjIndexer, IndexEvent};
use staleness::SentinelRecord;

use super::{Indexes, Notice, Options};
use crate::archive::{Input, Locator, Reader};

/// Seeks are single-threaded, so a parallel full pass is faster if there is more than one hit per this many on-disk
/// bytes.
const BYTES_PER_SEEK: u64 = 256 << 10;

/// This many seeks take negligible time, so they are allowed for an archive of any size.
const MIN_SEEK_LIMIT: u64 = 64;

/// The index lookup for one input.
struct IndexQuery {
    candidates: Vec<IndexCandidate>,
    /// The names of the inner archives, if the input is a WACZ.
    entries: Vec<String>,
    sentinels: Vec<SentinelRecord>,
}

/// Returns, for each input, the locators of the records to read, or `None` if it needs a full pass.
pub(super) fn plan_seeks(reader: &Reader, options: &Options, uris: &[&str]) -> Vec<Option<Vec<Locator>>> {
    let inputs = 0..reader.inputs().len();
    let queries: Vec<_> = inputs.clone().map(|input| build_index_query(reader, input, &options.indexes)).collect();
    let keys: BTreeSet<_> = uris.iter().map(|uri| to_surt_key(uri)).collect();
    let hits_by_index = search_indexes(reader, &queries, &keys, options);

    let mut planner = SeekPlanner { reader, options, keys, unlisted_uris: uris.iter().copied().collect() };
    let plan: Vec<_> =
        inputs.clone().map(|input| planner.find_locators(input, &queries[input], &hits_by_index)).collect();
    match planner.unlisted_uris.iter().min() {
        Some(uri) if plan.iter().any(Option::is_some) => {
            if !options.allow_missing {
                options
                    .emit_notice(Notice::Warning(&format!("{uri} is not in the index; reading every record instead")));
            }
            inputs.map(|_| None).collect()
        }
        _ => plan,
    }
}

fn build_index_query(reader: &Reader, input: usize, indexes: &Indexes) -> IndexQuery {
    let candidates = discovery::find_index_candidates(reader, input, indexes);
    if candidates.is_empty() {
        return IndexQuery { candidates, entries: Vec::new(), sentinels: Vec::new() };
    }
    let entries = reader.entries(input);
    IndexQuery { candidates, sentinels: staleness::find_sentinel_records(reader, input, entries.len()), entries }
}

type HitsByIndex<'q> = BTreeMap<&'q IndexSource, Vec<IndexHit>>;

/// Searches each index once, even if several inputs share it.
fn search_indexes<'q>(
    reader: &Reader,
    queries: &'q [IndexQuery],
    keys: &BTreeSet<String>,
    options: &Options,
) -> HitsByIndex<'q> {
    let mut keys_by_index = BTreeMap::new();
    for query in queries {
        for candidate in &query.candidates {
            let keys = keys_by_index.entry(&candidate.index).or_insert_with(|| keys.clone());
            keys.extend(query.sentinels.iter().map(|sentinel| sentinel.key.clone()));
        }
    }
    let search_index = |(index, keys): (&'q IndexSource, BTreeSet<String>)| {
        let warn = |error: &io::Error| options.emit_notice(Notice::Warning(&format!("{index} was not used: {error}")));
        Some((index, index.find_hits(reader, &keys).inspect_err(warn).ok()?))
    };
    keys_by_index.into_iter().filter_map(search_index).collect()
}

/// The SURT key that an index lists for each locator of one input.
type KeysByLocator<'h> = BTreeMap<Locator, &'h str>;

struct SeekPlanner<'a> {
    reader: &'a Reader,
    options: &'a Options,
    keys: BTreeSet<String>,
    /// The requested URIs that have not been found through any index yet.
    unlisted_uris: HashSet<&'a str>,
}

impl SeekPlanner<'_> {
    /// Returns the locators from the first index that is valid for `input`, or `None` if it needs a full pass.
    fn find_locators(&mut self, input: usize, query: &IndexQuery, hits_by_index: &HitsByIndex) -> Option<Vec<Locator>> {
        let (archive, options) = (&self.reader.inputs()[input], self.options);
        query.candidates.iter().find_map(|IndexCandidate { index, is_dedicated }| {
            let locate_hit = |hit: &IndexHit| to_locator(hit, archive, &query.entries, *is_dedicated);
            let keys_by_locator: KeysByLocator =
                hits_by_index.get(index)?.iter().filter_map(|hit| Some((locate_hit(hit)?, &*hit.key))).collect();
            let is_listed = |sentinel: &SentinelRecord| keys_by_locator.get(&sentinel.locator) == Some(&&*sentinel.key);
            let checked = match &query.sentinels[..] {
                [] if keys_by_locator.is_empty() => return None,
                [] if index.is_older_than(archive) => Err("it is older than the archive".into()),
                sentinels => match sentinels.iter().find(|sentinel| !is_listed(sentinel)) {
                    Some(sentinel) => Err(format!("it does not list the record at {}", sentinel.locator)),
                    None => self.verify_locators(input, &keys_by_locator),
                },
            };
            let warn = |reason: &String| {
                if *is_dedicated || !keys_by_locator.is_empty() {
                    let (archive, advice) = (archive.name(), "`mojiscope list --format cdxj` writes a new one");
                    options
                        .emit_notice(Notice::Warning(&format!("{index} is stale for {archive}: {reason}; {advice}")));
                }
            };
            checked.inspect_err(warn).ok()
        })?
    }

    /// Returns the locators of the requested keys, or `None` if a full pass is faster than seeking to them. Fails if
    /// the record at a locator does not have the listed key.
    fn verify_locators(
        &mut self,
        input: usize,
        keys_by_locator: &KeysByLocator,
    ) -> Result<Option<Vec<Locator>>, String> {
        let requested: Vec<_> = keys_by_locator.iter().filter(|&(_, &key)| self.keys.contains(key)).collect();
        let size = self.reader.inputs()[input].size().unwrap_or(u64::MAX);
        if requested.len() as u64 > MIN_SEEK_LIMIT.max(size / BYTES_PER_SEEK) {
            return Ok(None);
        }
        let read_uri = |&(&locator, &listed_key): &(&Locator, &&str)| {
            let uri = self.reader.stream(input, locator).map(|start| start.record().uri().into_owned());
            let describe_mismatch = || format!("the record at {locator} does not have the URI that the index lists");
            uri.ok().filter(|uri| to_surt_key(uri) == listed_key).ok_or_else(describe_mismatch)
        };
        for uri in requested.iter().map(read_uri).collect::<Result<Vec<_>, _>>()? {
            self.unlisted_uris.remove(&*uri);
        }
        Ok(Some(requested.into_iter().map(|(&locator, _)| locator).collect()))
    }
}

/// Returns the locator of `hit` in `archive`, or `None` if `hit` refers to another file.
fn to_locator(hit: &IndexHit, archive: &Input, entries: &[String], is_dedicated: bool) -> Option<Locator> {
    let matches_file_name = |path: &str| {
        hit.file.as_deref().map_or(is_dedicated, |file| Some(file) == crate::cdx::parser::get_base_name(path))
    };
    if entries.is_empty() {
        let is_named = matches_file_name(archive.name()) || matches_file_name(archive.name().split('?').next()?);
        return is_named.then(|| Locator::at(hit.offset));
    }
    let entry = entries.iter().position(|entry| matches_file_name(entry))?;
    Some(Locator { entry: Some(entry.try_into().ok()?), ..Locator::at(hit.offset) })
}
