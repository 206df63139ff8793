//! Pairs the captures of each stage with those of earlier stages. Pairing is one-to-one, so no two pages are merged.

use std::collections::{HashMap, HashSet};

use super::catalog::{CatalogEntry, EntryId};
use super::signature::ContentSignature;

const NO_ENTRY: EntryId = EntryId::MAX;

type UriKey = fn(&CatalogEntry) -> u64;

/// The URI keys used for pairing, strictest first, each with the policy for captures that remain indistinguishable.
const URI_KEYS: [(UriKey, TiePolicy); 3] = [
    (|entry| entry.uri_hash, TiePolicy::InOrder),
    (|entry| entry.sessionless_uri_hash, TiePolicy::InOrder),
    (|entry| entry.normalized_uri_hash, TiePolicy::UniqueOnly),
];

/// The captures of all stages, joined into one history for each page.
pub(super) struct CapturePairing {
    /// For each entry, the paired entry of an earlier stage, or `NO_ENTRY`.
    previous: Vec<EntryId>,
    /// For an unpaired capture, an earlier capture of the same URI.
    earlier_captures: HashMap<EntryId, EntryId>,
    /// The last entry of each history: first those of the last stage in archive order, then those that end earlier.
    pub ends: Vec<EntryId>,
}

impl CapturePairing {
    /// `hash_texts` returns, for each given page, a hash of its text that rewriting and garbling do not change.
    /// `compute_signatures` returns their signatures; its flag is true for pages of the later stage.
    pub fn new(
        entries: &[CatalogEntry],
        hash_texts: impl Fn(&[EntryId]) -> Vec<u64>,
        compute_signatures: impl Fn(&[EntryId], bool) -> Vec<ContentSignature>,
    ) -> Self {
        let mut pairing =
            Self { previous: vec![NO_ENTRY; entries.len()], earlier_captures: HashMap::new(), ends: Vec::new() };
        let (mut start, mut old_duplicates) = (0, Vec::new());
        for stage in entries.chunk_by(|first, second| first.stage == second.stage) {
            let ids = start..start + stage.len() as EntryId;
            start = ids.end;
            let is_distinct_page = |&id: &EntryId| entries[id as usize].is_page() && !entries[id as usize].is_duplicate;
            let (pages, mut placeholders) = ids.clone().partition(is_distinct_page);
            let mut round = PairingRound { entries, previous: &mut pairing.previous, old: pairing.ends, new: pages };
            for (uri_key, fallback) in URI_KEYS {
                round.pair_pages(uri_key, fallback, &hash_texts);
                round.pair_remaining_pages(uri_key, fallback, &mut old_duplicates, &mut placeholders);
            }
            round.pair_by_content(&compute_signatures);
            pairing.earlier_captures.extend(find_earlier_captures(entries, ids.start, &round.new));
            old_duplicates.extend(placeholders.into_iter().filter(|&id| entries[id as usize].is_page()));
            let mut unpaired = round.old;
            unpaired.sort_unstable();
            let is_history_end = |id: &EntryId| is_distinct_page(id) || pairing.previous[*id as usize] != NO_ENTRY;
            pairing.ends = ids.filter(is_history_end).chain(unpaired).collect();
        }
        pairing
    }

    /// Returns the entries of the page whose history ends at `end`, latest first.
    pub fn iter_history(&self, end: EntryId) -> impl Iterator<Item = EntryId> {
        std::iter::successors(Some(end), |&id| Some(self.previous[id as usize]).filter(|&id| id != NO_ENTRY))
    }

    pub fn get_earlier_capture(&self, id: EntryId) -> Option<EntryId> {
        self.earlier_captures.get(&id).copied()
    }
}

/// Returns, for each entry in `unpaired`, the last capture of its URI before the entry `start`.
fn find_earlier_captures(entries: &[CatalogEntry], start: EntryId, unpaired: &[EntryId]) -> Vec<(EntryId, EntryId)> {
    if start == 0 || unpaired.is_empty() {
        return Vec::new();
    }
    let mut last: HashMap<u64, EntryId> =
        unpaired.iter().map(|&id| (entries[id as usize].uri_hash, NO_ENTRY)).collect();
    for (id, entry) in (0..start).zip(entries).filter(|(_, entry)| entry.is_page()) {
        last.entry(entry.uri_hash).and_modify(|last| *last = id);
    }
    unpaired
        .iter()
        .map(|&id| (id, last[&entries[id as usize].uri_hash]))
        .filter(|&(_, earlier_capture)| earlier_capture != NO_ENTRY)
        .collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TiePolicy {
    /// Pair only if exactly one capture on each side has the key.
    UniqueOnly,
    /// Pair captures with equal keys in order of date, then of catalog index.
    InOrder,
}

/// The pairing of one stage with its predecessors. `old` and `new` are the captures that are still unpaired.
struct PairingRound<'a> {
    entries: &'a [CatalogEntry],
    previous: &'a mut [EntryId],
    old: Vec<EntryId>,
    new: Vec<EntryId>,
}

impl PairingRound<'_> {
    /// Pairs the pages with equal `uri_key`. Ties are resolved by payload hash, text hash, date and then `fallback`.
    fn pair_pages(&mut self, uri_key: UriKey, fallback: TiePolicy, hash_texts: impl Fn(&[EntryId]) -> Vec<u64>) {
        let combine_key =
            |entry: &CatalogEntry, value: u64| Some(uri_key(entry) ^ value.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        self.join_by_key(|_, entry| Some(uri_key(entry)), TiePolicy::UniqueOnly);
        if !self.join_by_key(|_, entry| combine_key(entry, entry.content_hash), TiePolicy::InOrder) {
            return;
        }
        let ambiguous_ids = self.find_shared_key_ids(uri_key);
        let text_hashes: HashMap<EntryId, u64> =
            ambiguous_ids.iter().copied().zip(hash_texts(&ambiguous_ids)).collect();
        self.join_by_key(|id, entry| combine_key(entry, *text_hashes.get(&id)?), TiePolicy::InOrder);
        self.join_by_key(|_, entry| combine_key(entry, entry.date), TiePolicy::UniqueOnly);
        self.join_by_key(|_, entry| Some(uri_key(entry)), fallback);
    }

    /// Pairs the remaining earlier pages with `placeholders`, and the remaining later pages with `old_duplicates`.
    fn pair_remaining_pages(
        &mut self,
        uri_key: UriKey,
        tie_policy: TiePolicy,
        old_duplicates: &mut Vec<EntryId>,
        placeholders: &mut Vec<EntryId>,
    ) {
        let join_by_uri = |round: &mut Self| {
            round.join_by_key(
                |_, entry| entry.is_page().then(|| uri_key(entry) ^ entry.content_hash),
                TiePolicy::InOrder,
            );
            // A placeholder that has a page takes precedence over the response to a HEAD request for the same URI.
            round.join_by_key(|_, entry| entry.is_page().then(|| uri_key(entry)), tie_policy);
            round.join_by_key(|_, entry| Some(uri_key(entry)), tie_policy);
        };
        std::mem::swap(&mut self.new, placeholders);
        join_by_uri(self);
        std::mem::swap(&mut self.new, placeholders);
        std::mem::swap(&mut self.old, old_duplicates);
        join_by_uri(self);
        std::mem::swap(&mut self.old, old_duplicates);
    }

    /// Pairs pages whose URIs have nothing in common, if exactly one on each side has the content or signature.
    fn pair_by_content(&mut self, compute_signatures: impl Fn(&[EntryId], bool) -> Vec<ContentSignature>) {
        if !self.join_by_key(|_, entry| entry.is_page().then_some(entry.content_hash), TiePolicy::UniqueOnly) {
            return;
        }
        let mut signatures = HashMap::new();
        for (ids, is_later) in [(&self.old, false), (&self.new, true)] {
            signatures.extend(ids.iter().copied().zip(compute_signatures(ids, is_later)));
        }
        self.join_by_key(|id, _| signatures[&id].payload, TiePolicy::UniqueOnly);
        self.join_by_key(|id, _| signatures[&id].text, TiePolicy::UniqueOnly);
    }

    /// Returns the unpaired entries whose `uri_key` occurs on both sides.
    fn find_shared_key_ids(&self, uri_key: fn(&CatalogEntry) -> u64) -> Vec<EntryId> {
        let get_key = |id: &EntryId| uri_key(&self.entries[*id as usize]);
        let later: HashSet<_> = self.new.iter().map(get_key).collect();
        let both: HashSet<_> = self.old.iter().map(get_key).filter(|uri_key| later.contains(uri_key)).collect();
        self.old.iter().chain(&self.new).filter(|id| both.contains(&get_key(id))).copied().collect()
    }

    /// Pairs captures with equal keys. Returns true if both sides still have unpaired captures.
    fn join_by_key(&mut self, key: impl Fn(EntryId, &CatalogEntry) -> Option<u64>, tie_policy: TiePolicy) -> bool {
        if self.old.is_empty() || self.new.is_empty() {
            return false;
        }
        let entries = self.entries;
        let take_sorted = |ids: &mut Vec<EntryId>| {
            let mut keyed = Vec::with_capacity(ids.len());
            ids.retain(|&id| key(id, &entries[id as usize]).map(|key| keyed.push((key, id))).is_none());
            let rank = |id: EntryId| (entries[id as usize].date, id);
            keyed.sort_unstable_by(|first, second| {
                first.0.cmp(&second.0).then_with(|| rank(first.1).cmp(&rank(second.1)))
            });
            keyed
        };
        let (old, new) = (take_sorted(&mut self.old), take_sorted(&mut self.new));
        let mut old_groups = old.chunk_by(|first, second| first.0 == second.0).peekable();
        let ids =
            |group: &[(u64, EntryId)], remaining: &mut Vec<EntryId>| remaining.extend(group.iter().map(|&(_, id)| id));
        for later in new.chunk_by(|first, second| first.0 == second.0) {
            while let Some(skipped_group) = old_groups.next_if(|group| group[0].0 < later[0].0) {
                ids(skipped_group, &mut self.old);
            }
            let earlier = old_groups.next_if(|group| group[0].0 == later[0].0).unwrap_or_default();
            let is_allowed = tie_policy == TiePolicy::InOrder || (earlier.len(), later.len()) == (1, 1);
            let pair_count = if is_allowed { earlier.len().min(later.len()) } else { 0 };
            earlier.iter().zip(&later[..pair_count]).for_each(|(old, new)| self.previous[new.1 as usize] = old.1);
            ids(&earlier[pair_count..], &mut self.old);
            ids(&later[pair_count..], &mut self.new);
        }
        old_groups.for_each(|skipped_group| ids(skipped_group, &mut self.old));
        !self.old.is_empty() && !self.new.is_empty()
    }
}
