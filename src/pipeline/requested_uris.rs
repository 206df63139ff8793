//! Tracks which explicitly requested URIs were found, and suggests similar URIs for the missing ones.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::archive::{Input, Problem};
use crate::uri::redact_credentials;

/// Maximum number of suggestions for one missing URI. A longer list is not useful.
const MAX_SUGGESTIONS: usize = 3;

/// Each record URI is compared with this many requested URIs on each side of its sort position, so the number of
/// comparisons does not grow with the list.
const NEIGHBOUR_COUNT: usize = 2;

/// The similarity of two URIs that differ only in scheme or `www.`. URIs with nothing in common score 0.
const MAX_SIMILARITY: u32 = 1000;

/// A URI must exceed this similarity to be suggested.
const MIN_SIMILARITY: u32 = MAX_SIMILARITY / 4;

/// A requested URI that is not in the inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    /// The URI as requested.
    pub uri: String,
    /// The most similar URIs in the inputs, best first.
    pub nearest: Vec<String>,
}

impl Missing {
    /// Returns the problem that reports this URI as missing from `inputs`.
    pub fn problem(&self, inputs: &[Input]) -> Problem {
        let file = if let [only] = inputs { only.name().clone() } else { format!("{} inputs", inputs.len()).into() };
        Problem::new(file, 0, self.to_string())
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} is not in the input; ", crate::uri::redact_credentials(&self.uri))?;
        match &self.nearest[..] {
            [] => formatter.write_str("no similar URI was found (`mojiscope list` prints all URIs)"),
            nearest => write!(formatter, "nearest: {}", nearest.join(" , ")),
        }
    }
}

/// An exact or approximate match of a record's URI. Each `usize` is an index into `RequestedUris::uris`.
pub(super) enum UriMatch {
    Exact(usize),
    Similar { uri: String, similarities: Vec<(usize, u32)> },
}

/// The requested URIs of one run, shared by its workers.
pub(super) struct RequestedUris<'a> {
    /// Sorted by [`strip_uri_affixes`].
    uris: Vec<&'a str>,
    index_by_uri: HashMap<Cow<'a, str>, usize>,
    /// For each URI, the similarity that a suggestion must exceed to be sent to the [`MatchCollector`], which raises
    /// it.
    thresholds: Vec<AtomicU32>,
}

impl<'a> RequestedUris<'a> {
    pub fn new(uris: impl IntoIterator<Item = &'a str>) -> Self {
        let mut uris: Vec<_> = uris.into_iter().collect();
        uris.sort_unstable_by_key(|&uri| (strip_uri_affixes(uri), uri));
        uris.dedup();
        // `extract` stores a URI without its credentials, and the original URI must still find that record.
        let redacted = uris.iter().map(|uri| redact_credentials(uri)).zip(0..);
        let index_by_uri = redacted.chain(uris.iter().copied().map(Cow::from).zip(0..)).collect();
        Self { thresholds: uris.iter().map(|_| AtomicU32::new(MIN_SIMILARITY)).collect(), uris, index_by_uri }
    }

    pub fn uris(&self) -> &[&'a str] {
        &self.uris
    }

    pub fn matches_uri(&self, uri: &str) -> bool {
        self.uris.is_empty() || self.index_by_uri.contains_key(uri)
    }

    pub fn find_matches(&self, uri: &str) -> Vec<UriMatch> {
        let mut uri_matches = Vec::new();
        if self.uris.is_empty() {
            return uri_matches;
        }
        uri_matches.extend(self.index_by_uri.get(uri).copied().map(UriMatch::Exact));
        let actual = strip_uri_affixes(uri);
        let sort_index = self.uris.partition_point(|requested| strip_uri_affixes(requested) < actual);
        let similarities: Vec<_> = (sort_index.saturating_sub(NEIGHBOUR_COUNT)
            ..self.uris.len().min(sort_index + NEIGHBOUR_COUNT))
            .filter_map(|index| {
                let threshold =
                    Some(self.thresholds[index].load(Relaxed)).filter(|&threshold| threshold < MAX_SIMILARITY)?;
                Some((index, compute_similarity(strip_uri_affixes(self.uris[index]), actual)))
                    .filter(|&(_, similarity)| similarity > threshold)
            })
            .collect();
        if !similarities.is_empty() {
            uri_matches.push(UriMatch::Similar { uri: uri.to_owned(), similarities });
        }
        uri_matches
    }
}

/// Accumulates the URI matches of a run in archive order.
pub(super) struct MatchCollector<'a> {
    requested: &'a RequestedUris<'a>,
    /// For each requested URI, the best suggestions so far, or `None` once it is found.
    nearest: Vec<Option<Vec<(u32, String)>>>,
}

impl<'a> MatchCollector<'a> {
    pub fn new(requested: &'a RequestedUris<'a>) -> Self {
        Self { requested, nearest: vec![Some(Vec::new()); requested.uris.len()] }
    }

    pub fn add_match(&mut self, uri_match: UriMatch) {
        match uri_match {
            UriMatch::Exact(index) => {
                self.nearest[index] = None;
                self.requested.thresholds[index].store(MAX_SIMILARITY, Relaxed);
            }
            UriMatch::Similar { uri, similarities } => {
                similarities.into_iter().for_each(|(index, similarity)| self.add_suggestion(index, similarity, &uri));
            }
        }
    }

    /// Ties keep the earlier suggestion, so `thresholds` only saves work and the result does not depend on the thread
    /// count.
    fn add_suggestion(&mut self, index: usize, similarity: u32, uri: &str) {
        let Some(best) = &mut self.nearest[index] else { return };
        if best.iter().all(|(_, existing)| existing != uri) {
            best.insert(best.partition_point(|&(better, _)| better >= similarity), (similarity, uri.to_owned()));
            best.truncate(MAX_SUGGESTIONS);
            if let Some(&(worst, _)) = best.get(MAX_SUGGESTIONS - 1) {
                self.requested.thresholds[index].store(worst, Relaxed);
            }
        }
    }

    pub fn into_missing(self) -> Vec<Missing> {
        let missing = |(&uri, best): (&&str, Option<Vec<(u32, String)>>)| {
            Some(Missing { uri: uri.to_owned(), nearest: best?.into_iter().map(|(_, uri)| uri).collect() })
        };
        self.requested.uris.iter().zip(self.nearest).filter_map(missing).collect()
    }
}

/// Removes the parts of `uri` that users most often get wrong: scheme, `www.`, fragment and trailing slash.
fn strip_uri_affixes(uri: &str) -> &str {
    let rest = uri.split_once("://").map_or(uri, |(_, rest)| rest);
    let rest = rest.split_once('#').map_or(rest, |(rest, _)| rest);
    rest.strip_prefix("www.").unwrap_or(rest).trim_end_matches('/')
}

/// Half of the score is for an equal host and path, and half for the fraction of bytes in the common prefix and suffix.
fn compute_similarity(requested: &str, actual: &str) -> u32 {
    fn strip_query(uri: &str) -> &str {
        uri.split_once('?').map_or(uri, |(path, _)| path).trim_end_matches('/')
    }
    let is_equal = |(a, b): &(u8, u8)| a.eq_ignore_ascii_case(b);
    let prefix_length = requested.bytes().zip(actual.bytes()).take_while(is_equal).count();
    let suffix_length = requested
        .bytes()
        .skip(prefix_length)
        .rev()
        .zip(actual.bytes().skip(prefix_length).rev())
        .take_while(is_equal)
        .count();
    let affix_score = (prefix_length + suffix_length) as u64 * u64::from(MAX_SIMILARITY / 2)
        / requested.len().max(actual.len()).max(1) as u64;
    affix_score as u32
        + if strip_query(requested).eq_ignore_ascii_case(strip_query(actual)) { MAX_SIMILARITY / 2 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_missing(requested: &[&str], stored: &[&str]) -> Vec<Missing> {
        let requested = RequestedUris::new(requested.iter().copied());
        let mut collector = MatchCollector::new(&requested);
        stored.iter().flat_map(|uri| requested.find_matches(uri)).for_each(|uri_match| collector.add_match(uri_match));
        collector.into_missing()
    }

    #[test]
    fn scheme_difference_ranks_above_query_difference_and_typo() {
        let stored = [
            "http://elsewhere.example/",
            "http://a.example/page2?id=1",
            "http://a.example/paje?id=1",
            "http://a.example/page?session=0123456789abcdef&id=1",
            "https://www.a.example/page?id=1",
            "https://www.a.example/page?id=1",
        ];
        let [missing] = &find_missing(&["http://a.example/page?id=1", stored[0]], &stored)[..] else {
            panic!("expected exactly one missing URI")
        };
        assert_eq!(missing.nearest, [stored[4], stored[3], stored[1]]);
    }

    #[test]
    fn dissimilar_uris_are_not_suggested() {
        assert!(
            find_missing(&["http://a.example/page"], &["dns:b.org", "http://unrelated.net/x"])[0].nearest.is_empty()
        );
    }
}
