//! Which URIs of `--uri` a partial scan found, so that a merge can detect those that no part has.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::messages;
use crate::pipeline::Missing;
use crate::uri::redact_credentials;

/// Storing every missing URI in every part would take space proportional to their product.
const MAX_EXAMPLE_COUNT: usize = 20;

/// The result of searching some of the inputs for one list of URIs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UriCoverage {
    /// The number of distinct URIs in the list.
    pub requested: u64,
    /// The hashes of the URIs that were found.
    pub found: BTreeSet<String>,
    /// Some of the URIs that were not found.
    pub missing: Vec<String>,
}

impl UriCoverage {
    /// Returns a hash of the list `requested_uris` and its coverage, or `None` if the list is empty.
    pub fn from_search(requested_uris: &[String], missing: &[Missing]) -> Option<(String, Self)> {
        // The pipeline splits a value that it does not find at white space, and reports each missing part.
        let requested = requested_uris
            .iter()
            .flat_map(|uri| uri.split_whitespace())
            .map(redact_credentials)
            .collect::<BTreeSet<_>>();
        let requested: Vec<&str> = requested.iter().map(|uri| &**uri).collect();
        let missing: HashSet<_> = missing.iter().map(|missing| redact_credentials(&missing.uri)).collect();
        let (absent, found): (Vec<&str>, Vec<&str>) = requested.iter().partition(|uri| missing.contains(**uri));
        let coverage = Self {
            requested: requested.len() as u64,
            found: found.into_iter().map(hash_text).collect(),
            missing: absent.into_iter().take(MAX_EXAMPLE_COUNT).map(str::to_owned).collect(),
        };
        (coverage.requested > 0).then(|| (hash_text(&requested.join(" ")), coverage))
    }

    /// Adds the coverage of the same list by another part.
    pub(super) fn merge_coverage(&mut self, other: Self) {
        self.found.extend(other.found);
        self.missing.extend(other.missing);
        self.missing.retain(|uri| !self.found.contains(&hash_text(uri)));
        self.missing.sort_unstable();
        self.missing.dedup();
        self.missing.truncate(MAX_EXAMPLE_COUNT);
    }

    /// Returns an error message if some URIs were not found.
    pub fn describe_missing_uris(&self) -> Option<String> {
        let missing_count = self.requested.saturating_sub(self.found.len() as u64);
        let examples = if self.missing.is_empty() { String::new() } else { format!(": {}", self.missing.join(" , ")) };
        (missing_count > 0).then(|| {
            let requested = messages::format_count_with_noun(self.requested, "requested URL");
            format!("no input has {missing_count} of {requested}{examples} (`mojiscope list` shows the stored URLs)")
        })
    }
}

fn hash_text(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}
