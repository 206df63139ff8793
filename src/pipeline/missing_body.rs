//! Tells a response whose body is missing from a response to HEAD, by the request record beside it.

use xxhash_rust::xxh3::xxh3_64;

use crate::archive::{Problem, Record, RecordType};
use crate::http::{Capture, Doubt};

/// A GET request, or a response without the body that its header declares.
pub(super) struct ExchangePart {
    id_hash: Option<u64>,
    concurrent_id_hash: Option<u64>,
    uri_hash: u64,
    /// For a response, the problem to report if its request was a GET.
    problem: Option<Box<Problem>>,
}

impl ExchangePart {
    /// `has_no_body` says that `record` was skipped for that reason.
    pub fn new(record: &Record<'_>, capture: &Capture<'_>, has_no_body: bool) -> Option<Self> {
        let problem = if has_no_body {
            let error =
                Doubt::ShortBody { stored: 0, declared: capture.get_declared_body_length().filter(|&it| it > 0)? };
            Some(Box::new(record.problem(format!("{} was not checked: {error}", record.uri()))))
        } else if record.header.record_type() == RecordType::Request && record.block.starts_with(b"GET ") {
            None
        } else {
            return None;
        };
        let [id_hash, concurrent_id_hash, uri_hash] = ["WARC-Record-ID", "WARC-Concurrent-To", "WARC-Target-URI"]
            .map(|name| record.header.get_uri(name).map(xxh3_64));
        Some(Self { id_hash, concurrent_id_hash, uri_hash: uri_hash?, problem })
    }

    /// Returns the response's problem if `self` and `next`, the record after it, are one exchange.
    pub fn check_exchange_body(self, next: &mut Self) -> Option<Problem> {
        let is_linked = match (self.concurrent_id_hash, next.concurrent_id_hash) {
            // A GET after an empty response may be a new exchange: wget sends HEAD first.
            (None, None) => self.problem.is_none() && self.uri_hash == next.uri_hash,
            (first, second) => first.is_some() && first == next.id_hash || second.is_some() && second == self.id_hash,
        };
        let is_exchange = is_linked && self.problem.is_some() != next.problem.is_some();
        is_exchange.then(|| self.problem.or_else(|| next.problem.take()))?.map(|problem| *problem)
    }
}
