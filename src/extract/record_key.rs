//! Keys by which requests and continuation segments refer to their record.

use xxhash_rust::xxh3::xxh3_128;

use crate::archive::{Header, RecordType, strip_angle_brackets};

/// A reference to a record, hashed so that millions fit in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RecordKey(u128);

impl RecordKey {
    fn new(name: &[u8]) -> Self {
        Self(xxh3_128(strip_angle_brackets(name)))
    }

    /// Returns the keys that link a request and its response. Either may refer to the other with `WARC-Concurrent-To`.
    /// Crawlers that omit that field give both the same URI and date.
    pub fn list_fetch_keys(header: &Header<'_>) -> Vec<Self> {
        let concurrent_fields = header.fields().filter(|(name, _)| name.eq_ignore_ascii_case(b"WARC-Concurrent-To"));
        let mut keys: Vec<_> = concurrent_fields.map(|(_, id)| Self::new(id)).collect();
        if let ([], Some(uri), Some(date)) = (&keys[..], header.target_uri(), header.get("WARC-Date")) {
            keys.push(Self::new(&[date, b" ", uri].concat()));
        }
        keys.extend(header.get("WARC-Record-ID").map(Self::new));
        keys
    }

    /// Returns the key of the first segment, if `header` belongs to a segment.
    pub fn from_segment(header: &Header<'_>) -> Option<Self> {
        let field =
            if header.record_type() == RecordType::Continuation { "WARC-Segment-Origin-ID" } else { "WARC-Record-ID" };
        header.segment_number().and_then(|_| header.get(field)).map(Self::new)
    }
}
