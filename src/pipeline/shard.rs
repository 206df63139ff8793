//! Splits a run into N shards of equal size, for distribution over several machines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Maximum number of missing shards listed in a message.
const MAX_LISTED_SHARDS: usize = 20;

/// Shard `I` of `N`, counted from 0 and written as `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

/// An error from parsing a [`Shard`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected I/N with I from 0 to N-1, such as 0/4 to 3/4")]
pub struct ShardError;

impl Shard {
    /// Returns true if `key` belongs to this shard. The assignment is stable across machines and versions.
    pub fn contains_key(self, key: &[u8]) -> bool {
        xxhash_rust::xxh3::xxh3_64(key) % self.count == self.index
    }

    /// Returns every Nth of `items`, starting at index I. Unlike hashing, this splits a short list evenly.
    pub fn select_items<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        (0..).zip(items).filter(move |(position, _)| position % self.count == self.index).map(|(_, item)| item)
    }

    /// Returns a message that lists the missing shards for each shard count in `shards` whose set is incomplete.
    pub fn describe_missing(shards: &[Self]) -> Vec<String> {
        let mut indexes_by_count: BTreeMap<u64, BTreeSet<u64>> = BTreeMap::new();
        for shard in shards {
            indexes_by_count.entry(shard.count).or_default().insert(shard.index);
        }
        let describe = |(count, present): (u64, BTreeSet<u64>)| {
            let missing = (0..count).filter(|index| !present.contains(index)).map(|index| Self { index, count });
            let listed: Vec<_> = missing.take(MAX_LISTED_SHARDS).map(String::from).collect();
            let (total, listed) = (count - present.len() as u64, listed.join(", "));
            let ellipsis = if total > MAX_LISTED_SHARDS as u64 { ", …" } else { "" };
            (total > 0).then(|| format!("no result for {total} of {count} shards ({listed}{ellipsis}); run those too"))
        };
        indexes_by_count.into_iter().filter_map(describe).collect()
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err(ShardError),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_and_item_is_in_exactly_one_shard() {
        let shards = ["0/3", "1/3", "2/3"].map(|text| text.parse::<Shard>().unwrap());
        for key in 0..=u8::MAX {
            assert_eq!(shards.iter().filter(|shard| shard.contains_key(&[key])).count(), 1);
        }
        assert_eq!(shards.map(|shard| shard.select_items("abcdefg".chars()).collect::<String>()), ["adg", "be", "cf"]);
    }

    #[test]
    fn invalid_shards_are_rejected() {
        for text in ["3/3", "0/0", "-1/2", "1", "1/", "a/b", ""] {
            assert_eq!(text.parse::<Shard>(), Err(ShardError), "{text}");
        }
    }
}
