//! Detects stale indexes with sentinel records: captures that are cheap to find, and that an index lacks if it was
//! built from another version of the input.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use crate::archive::{Locator, Reader, RecordType, remote};
use crate::cdx::surt::to_surt_key;

/// Increasing sizes of the file suffix that is searched for the last capture. The first is enough for most pages.
const SEARCH_WINDOW_SIZES: [u64; 3] = [128 << 10, 1 << 20, 16 << 20];

/// Maximum number of offsets tried. Crawlers end a file with a few log and request records, and the limit bounds the
/// time spent on a payload with many false record signatures.
const MAX_ATTEMPTS: usize = 32;

/// A capture that every up-to-date index lists.
pub(super) struct SentinelRecord {
    pub locator: Locator,
    pub key: String,
}

/// Returns the last capture of an archive, which grows by appending, or the first capture of each of the `entry_count`
/// archives of a WACZ, which grows by whole archives.
pub(super) fn find_sentinel_records(reader: &Reader, input: usize, entry_count: usize) -> Vec<SentinelRecord> {
    match entry_count {
        0 => find_last_capture(reader, input).into_iter().collect(),
        _ => (0..).take(entry_count).filter_map(|entry| find_first_capture(reader, input, entry)).collect(),
    }
}

fn find_first_capture(reader: &Reader, input: usize, entry: u32) -> Option<SentinelRecord> {
    let mut locator = Locator { entry: Some(entry), ..Locator::at(0) };
    for _ in 0..MAX_ATTEMPTS {
        if let Some(sentinel) = read_sentinel(reader, input, locator) {
            return Some(sentinel);
        }
        locator.offset += reader.fetch(input, locator).ok()?.as_record().stored_len?;
    }
    None
}

/// Returns the last capture of an HTTP(S) URL, or `None` if it is outside `SEARCH_WINDOW_SIZES` or not seekable.
fn find_last_capture(reader: &Reader, input: usize) -> Option<SentinelRecord> {
    let size = reader.inputs()[input].size()?;
    let mut file = File::open(reader.inputs()[input].as_path()?).ok()?;
    let magic = reader.get_record_magic(input)?;

    let (mut searched_from, mut attempts) = (size, 0..MAX_ATTEMPTS);
    for window in SEARCH_WINDOW_SIZES {
        let (start, mut bytes) = (size.saturating_sub(window), Vec::new());
        file.seek(SeekFrom::Start(start)).ok()?;
        file.by_ref().take(searched_from - start + magic.len() as u64 - 1).read_to_end(&mut bytes).ok()?;
        for offset in memchr::memmem::rfind_iter(&bytes, magic).map(|position| start + position as u64) {
            attempts.next()?;
            if let Some(sentinel) = read_sentinel(reader, input, Locator::at(offset)) {
                return Some(sentinel);
            }
        }
        searched_from = start;
    }
    None
}

fn read_sentinel(reader: &Reader, input: usize, locator: Locator) -> Option<SentinelRecord> {
    let start = reader.stream(input, locator).ok()?;
    let (record, uri) = (start.record(), start.record().uri());
    let is_indexed =
        matches!(record.header.record_type(), RecordType::Response | RecordType::Revisit | RecordType::Resource);
    (is_indexed && remote::is_http_url(&uri)).then(|| SentinelRecord { locator, key: to_surt_key(&uri) })
}
