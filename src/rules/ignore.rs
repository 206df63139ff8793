//! `[[ignore]]` entries, indexed so that the cost of a lookup does not grow with their number.
//!
//! Each URI pattern is indexed by a literal that all of its matches contain, and is run only on URIs with that literal.
//! One `RegexSet` does not scale: with unanchored patterns, each DFA state contains the start states of all of them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

/// Suppresses the findings that match both fields.
#[derive(Clone, Debug)]
pub struct Ignore {
    /// The rule name; `None` matches any rule.
    pub rule: Option<String>,
    /// A pattern to search for in the URI, with any flags inline, as in `(?i)`; `None` matches any URI.
    pub uri: Option<Regex>,
}

/// An indexed list of [`Ignore`] entries, built with `collect`.
#[derive(Clone, Default)]
pub struct IgnoreSet(Arc<IgnoreIndex>);

#[derive(Default)]
struct IgnoreIndex {
    ignores: Vec<Ignore>,
    literal_searcher: Option<AhoCorasick>,
    /// For each pattern of `literal_searcher`, the indexes of the entries that require it.
    indexes_by_literal: Vec<Vec<usize>>,
    /// The indexes of the entries that are tested on every URI.
    unindexed: Vec<usize>,
}

impl IgnoreSet {
    /// Returns true if there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.ignores.is_empty()
    }

    /// Returns true if an entry suppresses `rule` at `uri`.
    pub fn matches(&self, rule: &str, uri: &str) -> bool {
        self.list_candidates(uri).any(|ignore| {
            ignore.rule.as_ref().is_none_or(|name| name == rule)
                && ignore.uri.as_ref().is_none_or(|pattern| pattern.is_match(uri))
        })
    }

    /// Returns a superset of the entries that match `uri`.
    pub(super) fn list_candidates<'a>(&'a self, uri: &str) -> impl Iterator<Item = &'a Ignore> + use<'a> {
        let IgnoreIndex { ignores, literal_searcher, indexes_by_literal, unindexed } = &*self.0;
        let matches = literal_searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(uri));
        let mut literal_ids: Vec<_> = matches.map(|found| found.pattern().as_usize()).collect();
        literal_ids.sort_unstable();
        literal_ids.dedup();
        let indexed = literal_ids.into_iter().flat_map(|id| &indexes_by_literal[id]);
        indexed.chain(unindexed).map(|&index| &ignores[index])
    }
}

impl FromIterator<Ignore> for IgnoreSet {
    fn from_iter<I: IntoIterator<Item = Ignore>>(ignores: I) -> Self {
        let ignores: Vec<_> = ignores.into_iter().collect();
        let literals: Vec<_> =
            ignores.iter().map(|ignore| ignore.uri.as_ref().map(extract_literals).unwrap_or_default()).collect();
        let mut frequencies: HashMap<&[u8], usize> = HashMap::new();
        literals.iter().flatten().for_each(|literal| *frequencies.entry(literal).or_default() += 1);

        let mut groups: BTreeMap<&[u8], Vec<usize>> = BTreeMap::new();
        let mut unindexed = Vec::new();
        for (index, options) in literals.iter().enumerate() {
            // A literal that many patterns share, such as the host, would select all of them.
            match options.iter().min_by_key(|literal| (frequencies[literal.as_slice()], usize::MAX - literal.len())) {
                Some(literal) => groups.entry(literal).or_default().push(index),
                None => unindexed.push(index),
            }
        }
        let literal_searcher = AhoCorasick::builder().ascii_case_insensitive(true).build(groups.keys()).ok();
        if literal_searcher.is_none() {
            unindexed = (0..ignores.len()).collect();
        }
        let indexes_by_literal = groups.into_values().collect();
        Self(Arc::new(IgnoreIndex { ignores, literal_searcher, indexes_by_literal, unindexed }))
    }
}

impl fmt::Debug for IgnoreSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.ignores.fmt(formatter)
    }
}

/// Returns literals that every match of `pattern` contains, ignoring ASCII case.
fn extract_literals(pattern: &Regex) -> Vec<Vec<u8>> {
    let (mut literals, mut current) = (Vec::new(), Vec::new());
    if let Ok(hir) = regex_syntax::parse(pattern.as_str()) {
        append_literals(&hir, &mut current, &mut literals);
    }
    literals.push(current);
    literals.retain(|literal| !literal.is_empty());
    literals
}

/// Extends `current` with the literal parts of `hir`, and moves it to `literals` at any other part.
fn append_literals(hir: &Hir, current: &mut Vec<u8>, literals: &mut Vec<Vec<u8>>) {
    match hir.kind() {
        HirKind::Literal(literal) => current.extend(literal.0.iter().map(u8::to_ascii_lowercase)),
        HirKind::Capture(capture) => append_literals(&capture.sub, current, literals),
        HirKind::Concat(parts) => parts.iter().for_each(|part| append_literals(part, current, literals)),
        HirKind::Class(class) if let Some(letter) = to_ascii_letter(class) => current.push(letter),
        _ => literals.push(std::mem::take(current)),
    }
}

/// Returns the lowercase letter if `class` is exactly its two cases, as `(?i)` produces.
fn to_ascii_letter(class: &Class) -> Option<u8> {
    let Class::Unicode(class) = class else { return None };
    let [upper, lower] = class.ranges() else { return None };
    let is_pair = upper.len() == 1 && lower.len() == 1 && upper.start().eq_ignore_ascii_case(&lower.start());
    u8::try_from(lower.start()).ok().filter(|_| is_pair)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_set(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> IgnoreSet {
        patterns.into_iter().map(|pattern| Ignore { rule: None, uri: Regex::new(pattern.as_ref()).ok() }).collect()
    }

    #[test]
    fn the_index_agrees_with_the_pattern() {
        let patterns =
            ["/old/", "(?i)/OLD/", "(?i)kiosk", "old|new", "/(old)?x", "^h.*É$", "(?i)é", r"/(o(ld))/\d", "[ac]x"];
        let uris = ["http://a/old/1", "http://a/Old/", "http://a/x", "/\u{212a}IOSK", "http://a/É", "new", "ax", ""];
        for pattern in patterns {
            let (set, regex) = (build_set([pattern]), Regex::new(pattern).unwrap());
            for uri in uris {
                assert_eq!(set.matches("any", uri), regex.is_match(uri), "{pattern} on {uri}");
            }
        }
    }

    #[test]
    fn a_lookup_tests_only_the_patterns_whose_rarest_literal_occurs() {
        for template in [r"^https://example\.org/\w+/pageN/", "/pageN/", "(?i)/PAGEN/$"] {
            let set = build_set((0..300).map(|number| template.replace('N', &number.to_string())));
            assert_eq!(set.list_candidates("https://example.org/news/page17/").count(), 1, "{template}");
            assert!(set.matches("any", "https://example.org/news/page17/"), "{template}");
            assert_eq!(set.list_candidates("https://example.org/news/").count(), 0, "{template}");
        }
    }
}
