//! Matches revisit records to the original records that contain their payloads.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::index::to_cdx_timestamp;
use crate::archive::digest::Digest;
use crate::archive::{Header, RecordType, strip_angle_brackets};

/// A date as the decimal number `YYYYMMDDhhmmss`. Indexes store whole seconds, and revisits are often written from
/// indexes, so fractions are ignored.
type Timestamp = u64;

/// The fields by which a revisit can refer to a capture. All but `date` are hashes, and 0 means that a field is absent.
#[derive(Clone, Copy, Debug)]
pub(super) struct CaptureKey {
    pub id: u64,
    pub digest: u64,
    pub uri: u64,
    pub date: Timestamp,
    pub is_status_200: bool,
}

impl CaptureKey {
    /// Returns `None` unless the record with `header` and `status` contains a payload.
    pub fn new(header: &Header, status: Option<u16>) -> Option<Self> {
        if !matches!(header.record_type(), RecordType::Response | RecordType::Resource) || status == Some(304) {
            return None;
        }
        // This runs for every record of a scan, so the header is traversed only once.
        let (mut id, mut digest, mut date) = (None, None, None);
        for (name, value) in header.fields() {
            let slots = [("WARC-Record-ID", &mut id), ("WARC-Payload-Digest", &mut digest), ("WARC-Date", &mut date)];
            if let Some((_, slot)) =
                slots.into_iter().find(|(field_name, _)| name.eq_ignore_ascii_case(field_name.as_bytes()))
            {
                slot.get_or_insert(value);
            }
        }
        let key =
            Self::from_fields(id.map(strip_angle_brackets), digest, header.target_uri().unwrap_or_default(), date);
        Some(Self { is_status_200: status == Some(200), ..key })
    }

    fn from_fields(id: Option<&[u8]>, digest: Option<&[u8]>, uri: &[u8], date: Option<&[u8]>) -> Self {
        Self {
            id: id.map_or(0, hash_field),
            digest: digest.and_then(hash_digest).unwrap_or(0),
            uri: hash_field(uri),
            date: date.map_or(0, parse_date),
            is_status_200: false,
        }
    }
}

/// Never returns 0.
fn hash_field(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value) | 1
}

/// A digest of an unknown algorithm is compared as written.
fn hash_digest(field: &[u8]) -> Option<u64> {
    let has_value = || field.split(|&byte| byte == b':').nth(1).is_some_and(|value| !value.is_empty());
    Digest::parse(field).map(hash_field).or_else(|| has_value().then(|| hash_field(field)))
}

fn parse_date(date: &[u8]) -> Timestamp {
    to_cdx_timestamp(date).iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'))
}

/// A combination of [`CaptureKey`] fields, hashed so that millions fit in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RevisitKey(u128);

impl RevisitKey {
    /// Returns `None` if any of `fields` is 0 (absent). Different fields have distinct values, so they need no tag.
    fn new<const N: usize>(fields: [u64; N]) -> Option<Self> {
        (!fields.contains(&0)).then(|| Self(xxh3_128(fields.map(u64::to_le_bytes).as_flattened())))
    }

    /// Returns the keys of a capture, most specific first. Neither digest nor ID is sufficient alone: the same payload
    /// may be served under several URIs and charset labels, and a repaired record keeps the ID of its source.
    fn from_capture_key(CaptureKey { id, digest, uri, date, .. }: CaptureKey) -> impl Iterator<Item = Self> {
        let keys = [
            Self::new([id, digest]),
            Self::new([id]),
            Self::new([digest, uri, date]),
            Self::new([digest, uri]),
            Self::new([digest]),
            Self::new([uri, date]),
        ];
        keys.into_iter().flatten()
    }

    fn from_served_uri(key: CaptureKey) -> Option<Self> {
        Self::new([key.uri, 200])
    }
}

/// A revisit record's reference to its original.
#[derive(Clone, Debug, Default)]
pub struct Revisit {
    keys: Vec<RevisitKey>,
    /// Older crawlers write no reference for "304 Not Modified". The original is then the last capture of the URI up to
    /// this date.
    max_date: Option<Timestamp>,
    /// The most likely URI of the original.
    pub(super) uri: String,
}

impl Revisit {
    /// Parses the reference in `header`. Returns `None` if the record is not a revisit.
    pub fn from_header(header: &Header) -> Option<Self> {
        if header.record_type() != RecordType::Revisit {
            return None;
        }
        let uri = header.get_uri("WARC-Refers-To-Target-URI").or(header.target_uri()).unwrap_or_default();
        let profile = header.get_uri("WARC-Profile");
        let not_modified = profile.is_some_and(|profile| profile.ends_with(b"server-not-modified"));
        // Other profiles may store a delta against the referenced record, so for them only the digest is used.
        let is_same_payload =
            not_modified || profile.is_none_or(|profile| profile.ends_with(b"identical-payload-digest"));
        let get_reference = |name| header.get_uri(name).filter(|_| is_same_payload);
        // The digest of a 304 is that of its own empty body.
        let digest = header.get("WARC-Payload-Digest").filter(|_| !not_modified);
        let key =
            CaptureKey::from_fields(get_reference("WARC-Refers-To"), digest, uri, get_reference("WARC-Refers-To-Date"));
        let mut keys: Vec<_> = RevisitKey::from_capture_key(key).collect();
        let max_date =
            (not_modified && keys.is_empty()).then(|| parse_date(header.get("WARC-Date").unwrap_or_default()));
        keys.extend(max_date.and_then(|_| RevisitKey::from_served_uri(key)));
        Some(Self { keys, max_date, uri: String::from_utf8_lossy(uri).into_owned() })
    }
}

/// The keys of a set of revisits. The value is true if the latest matching capture is required, false for the first.
pub(super) struct RevisitQuery(HashMap<RevisitKey, bool>);

/// A record that matches a key, with its date if the latest match is required.
pub(super) type KeyMatch<T> = (RevisitKey, Option<Timestamp>, T);

impl RevisitQuery {
    pub fn new(revisits: &[Revisit]) -> Self {
        let keys = revisits
            .iter()
            .flat_map(|revisit| revisit.keys.iter().map(|&revisit_key| (revisit_key, revisit.max_date.is_some())));
        Self(keys.collect())
    }

    pub fn find_matches<T: Copy>(&self, key: CaptureKey, record: T) -> impl Iterator<Item = KeyMatch<T>> {
        RevisitKey::from_capture_key(key)
            .chain(RevisitKey::from_served_uri(key).filter(|_| key.is_status_200))
            .filter_map(move |revisit_key| Some((revisit_key, self.0.get(&revisit_key)?.then_some(key.date), record)))
    }
}

/// The first record that matched each key, or each key and date. Indexing by key instead of by revisit keeps the time
/// linear when thousands of records share a digest.
#[derive(Default)]
pub(super) struct OriginalIndex<T>(BTreeMap<(RevisitKey, Option<Timestamp>), T>);

impl<T: Copy> OriginalIndex<T> {
    pub fn insert_match(&mut self, (revisit_key, date, record): KeyMatch<T>) {
        self.0.entry((revisit_key, date)).or_insert(record);
    }

    pub fn find_original(&self, revisit: &Revisit) -> Option<T> {
        revisit.keys.iter().find_map(|&revisit_key| {
            Some(*self.0.range((revisit_key, None)..=(revisit_key, revisit.max_date)).next_back()?.1)
        })
    }
}
