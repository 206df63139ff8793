//! Record selection by URI, status, media type and record type.

use std::ops::RangeInclusive;

use regex::Regex;

use crate::archive::RecordType;
use crate::http::Capture;

/// The record types that represent the content served at a URI.
const CAPTURE_TYPES: [RecordType; 4] =
    [RecordType::Response, RecordType::Resource, RecordType::Revisit, RecordType::Conversion];

/// A record is selected if it meets every condition. An empty list matches every record.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Exact URIs. A value that contains whitespace and is not in the inputs is split into several URIs.
    pub uris: Vec<String>,
    /// The URI must match at least one of these patterns.
    pub include: Vec<Regex>,
    /// The URI must match none of these patterns.
    pub exclude: Vec<Regex>,
    /// HTTP status codes.
    pub statuses: Vec<RangeInclusive<u16>>,
    /// Declared media types in lower case, such as `text/html` or `text/*`.
    pub media_types: Vec<String>,
    /// WARC record types.
    pub record_types: Vec<RecordType>,
}

impl Selection {
    /// Returns true if every record is selected.
    pub fn is_everything(&self) -> bool {
        self.uris.is_empty()
            && self.include.is_empty()
            && self.exclude.is_empty()
            && self.statuses.is_empty()
            && self.media_types.is_empty()
            && self.record_types.is_empty()
    }

    /// Sets `record_types` to the capture types if it is empty, which excludes requests and metadata.
    pub fn default_to_captures(&mut self) {
        if self.record_types.is_empty() {
            self.record_types = CAPTURE_TYPES.to_vec();
        }
    }

    /// Returns true if `uri` and `record_type` meet `include`, `exclude` and `record_types`. `uris` is not checked.
    pub(super) fn matches_header(&self, uri: &str, record_type: RecordType) -> bool {
        matches_condition_list(&self.record_types, |&requested| requested == record_type)
            && matches_condition_list(&self.include, |pattern| pattern.is_match(uri))
            && !self.exclude.iter().any(|pattern| pattern.is_match(uri))
    }

    pub(super) fn matches_capture(&self, capture: &Capture) -> bool {
        let matches_media_type = |requested: &str, media_type: &str| match requested.strip_suffix('*') {
            Some(prefix) => media_type.starts_with(prefix.trim_start_matches("*/")),
            None => media_type == requested,
        };
        matches_condition_list(&self.statuses, |range| capture.status().is_some_and(|status| range.contains(&status)))
            && matches_condition_list(&self.media_types, |requested| {
                capture.media_type().is_some_and(|actual| matches_media_type(requested, actual))
            })
    }

    /// Returns true if only record types that an index lists can be selected.
    pub(super) fn selects_only_captures(&self) -> bool {
        !self.statuses.is_empty()
            || (!self.record_types.is_empty() && self.record_types.iter().copied().all(is_capture))
    }
}

fn matches_condition_list<T>(conditions: &[T], is_met: impl FnMut(&T) -> bool) -> bool {
    conditions.is_empty() || conditions.iter().any(is_met)
}

pub(super) fn is_capture(record_type: RecordType) -> bool {
    CAPTURE_TYPES.contains(&record_type)
}
