//! Groups findings by cause and by host, in bounded memory and independently of row order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::{HashMap, HashMapExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::page_view::PageRowView;
use crate::charset::Charset;
use crate::mojibake::Chain;
use crate::rules::{Finding, Sample, Severity};

/// Maximum number of hosts that are counted exactly (about 15 MB). Above it, the least frequent are evicted.
const MAX_HOSTS: usize = 100_000;
/// The maximum length of a DNS name. Truncating to it bounds the memory for each host.
const MAX_HOST_LENGTH: usize = 255;
/// Maximum number of hosts listed for a cause. This is enough for a chart.
const MAX_LISTED_HOSTS: usize = 12;
/// Maximum number of distinct causes. Above it, findings with a new chain are grouped without their chain.
const MAX_CAUSES: usize = 2_000;
/// The pseudo-index under which a host's total over all causes is counted.
const ANY_CAUSE: usize = usize::MAX;

/// The findings that share a rule, a chain and a stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The rule's name.
    pub rule: String,
    /// The severity of the findings.
    pub severity: Severity,
    /// The steps that garbled the text.
    pub chain: Chain,
    /// In a comparison, the stage that introduced the damage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// The number of affected pages.
    pub pages: u64,
    /// The number of occurrences.
    pub count: u64,
    /// The hosts of the affected pages.
    pub hosts: Hosts,
    /// One affected page.
    pub example: Example,
}

/// A representative page of a cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// The page's URI.
    pub uri: String,
    /// The message of the finding.
    pub message: String,
    /// The first sample of the finding, if it has one.
    pub sample: Option<Sample>,
    /// The number of pages with exactly this text, for example in a shared footer.
    pub same_text: u64,
}

/// The hosts of a set of pages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hosts {
    /// The number of distinct hosts.
    pub count: u64,
    /// The hosts with the most pages.
    pub top: Vec<HostCount>,
    /// True if there were too many hosts to count exactly. The counts are then lower bounds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// The page count of one host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostCount {
    /// The host's name; empty for pages that have none, such as loose files.
    pub host: String,
    /// The number of pages.
    pub pages: u64,
}

/// The page count of one pair of declared and detected encoding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Encodings {
    /// The declared encoding, or `null` if there is no declaration.
    pub declared: Option<Charset>,
    /// The detected encoding.
    pub actual: Charset,
    /// The number of pages.
    pub pages: u64,
}

/// The data needed to group a page that does not become an example.
#[derive(Debug)]
pub(super) struct GroupKeys {
    host: String,
    encodings: Option<(Option<Charset>, Charset)>,
    findings: Vec<FindingKeys>,
}

#[derive(Debug)]
struct FindingKeys {
    index: usize,
    count: u64,
    cause_key: u64,
    text_hash: u64,
}

impl GroupKeys {
    /// Returns the keys of the findings whose severity is at least `min_severity`, or `None` if there are none.
    pub fn new(page_view: &PageRowView, min_severity: Severity) -> Option<Self> {
        let keys = |(index, finding): (usize, &Finding)| FindingKeys {
            index,
            count: finding.count as u64,
            cause_key: compute_cause_key(finding, page_view.stage),
            text_hash: compute_hash(finding.samples.first().map(|sample| (&sample.lead, &sample.seen, &sample.trail))),
        };
        let findings: Vec<_> =
            page_view.iter_all_findings().enumerate().filter(|(_, it)| it.severity >= min_severity).map(keys).collect();
        let encodings = page_view.page.actual.map(|actual| (page_view.page.get_declared_charset(), actual.encoding));
        (!findings.is_empty()).then(|| Self { host: extract_host(page_view.uri), encodings, findings })
    }
}

/// Maps each cause key to the text hash and the URI of its current example. Shared with the workers.
///
/// The example is the page with the minimum (hash, URI). This is independent of row order, and lets one counter give
/// the exact number of pages with the same text.
#[derive(Clone, Default)]
pub(super) struct SharedExamples(Arc<RwLock<HashMap<u64, (u64, String)>>>);

impl SharedExamples {
    /// Returns true if the page at `uri` could replace the example of one of its causes.
    pub fn is_example_candidate(&self, keys: &GroupKeys, uri: &str) -> bool {
        let examples = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let precedes_example =
            |keys: &FindingKeys| examples.get(&keys.cause_key).is_none_or(|it| (keys.text_hash, uri) < (it.0, &it.1));
        keys.findings.iter().any(precedes_example)
    }

    fn set_example(&self, cause: u64, text_hash: u64, uri: &str) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(cause, (text_hash, uri.to_owned()));
    }
}

/// Returns a hash that is equal for all findings of one cause.
pub(super) fn compute_cause_key(finding: &Finding, stage: Option<&str>) -> u64 {
    compute_hash((&*finding.rule, finding.severity, &finding.chain, stage))
}

impl Cause {
    /// Returns the [`compute_cause_key`] value of this cause's findings.
    pub(super) fn compute_key(&self) -> u64 {
        compute_hash((self.rule.as_str(), self.severity, &self.chain, self.stage.as_deref()))
    }
}

/// Returns the host of `uri` in lower case, without other normalization, or an empty string if it has none.
pub(super) fn extract_host(uri: &str) -> String {
    let scheme = uri.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    let Some(rest) = uri[scheme..].strip_prefix("://") else { return String::new() };
    let authority = &rest[..rest.bytes().take_while(|byte| !matches!(byte, b'/' | b'\\' | b'?' | b'#')).count()];
    let host = authority.rsplit('@').next().unwrap_or_default();
    // The colons of an IPv6 address are inside brackets.
    let host = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(host, _)| host);
    host[..host.floor_char_boundary(MAX_HOST_LENGTH)].to_lowercase()
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Accumulates page counts by cause, host and encoding.
#[derive(Default)]
pub(super) struct CauseGrouper {
    cause_indices: HashMap<u64, usize>,
    /// Each cause, with the hash of its example's text.
    causes: Vec<(Cause, u64)>,
    examples: SharedExamples,
    /// For each host, pairs of cause index and page count.
    hosts: HashMap<String, Vec<(usize, u64)>>,
    has_evicted_hosts: bool,
    encodings: BTreeMap<(Option<Charset>, Charset), u64>,
}

impl CauseGrouper {
    pub fn examples(&self) -> SharedExamples {
        self.examples.clone()
    }

    /// Adds a page. `page_view` may be `None` if [`SharedExamples::is_example_candidate`] returned false.
    pub fn group_page(&mut self, keys: GroupKeys, page_view: Option<&PageRowView>) {
        let mut cause_indices = vec![ANY_CAUSE];
        for keys in &keys.findings {
            let page =
                page_view.and_then(|page_view| Some((page_view, page_view.iter_all_findings().nth(keys.index)?)));
            let existing_index = self.cause_indices.get(&keys.cause_key).copied();
            let Some(cause_index) = existing_index
                .or_else(|| page.map(|(page_view, finding)| self.insert_cause(page_view, finding, keys.text_hash)))
            else {
                continue;
            };
            self.causes[cause_index].0.count += keys.count;
            if !cause_indices.contains(&cause_index) {
                cause_indices.push(cause_index);
                self.add_page(cause_index, keys.text_hash, page);
            }
        }
        self.add_host(keys.host, &cause_indices);
        if let Some(pair) = keys.encodings {
            *self.encodings.entry(pair).or_default() += 1;
        }
    }

    pub fn has_rule(&self, rule: &str) -> bool {
        self.causes.iter().any(|(cause, _)| cause.rule == rule)
    }

    /// Inserts the cause of `finding` and returns its index. Above `MAX_CAUSES`, this may be an existing chainless
    /// cause.
    fn insert_cause(&mut self, page_view: &PageRowView, finding: &Finding, text_hash: u64) -> usize {
        let cause = Cause {
            rule: finding.rule.to_string(),
            severity: finding.severity,
            chain: if self.causes.len() < MAX_CAUSES { finding.chain.clone() } else { Chain::default() },
            stage: page_view.stage.map(str::to_owned),
            pages: 0,
            count: 0,
            hosts: Hosts::default(),
            example: Example::new(page_view.uri, finding, 0),
        };
        *self.cause_indices.entry(cause.compute_key()).or_insert_with(|| {
            self.examples.set_example(cause.compute_key(), text_hash, page_view.uri);
            self.causes.push((cause, text_hash));
            self.causes.len() - 1
        })
    }

    fn add_page(&mut self, cause_index: usize, text_hash: u64, page: Option<(&PageRowView, &Finding)>) {
        let (cause, example_text_hash) = &mut self.causes[cause_index];
        cause.pages += 1;
        cause.example.same_text += u64::from(text_hash == *example_text_hash);
        if let Some((page_view, finding)) = page
            && (text_hash, page_view.uri) < (*example_text_hash, &cause.example.uri)
        {
            let same_text = if text_hash == *example_text_hash { cause.example.same_text } else { 1 };
            (cause.example, *example_text_hash) = (Example::new(page_view.uri, finding, same_text), text_hash);
            self.examples.set_example(cause.compute_key(), text_hash, page_view.uri);
        }
    }

    fn add_host(&mut self, host: String, cause_indices: &[usize]) {
        let counts = self.hosts.entry(host).or_default();
        for &cause_index in cause_indices {
            match counts.iter_mut().find(|(cause, _)| *cause == cause_index) {
                Some((_, pages)) => *pages += 1,
                None => counts.push((cause_index, 1)),
            }
        }
        if self.hosts.len() > MAX_HOSTS {
            self.evict_rare_hosts();
        }
    }

    fn evict_rare_hosts(&mut self) {
        // The first count of each host is that of `ANY_CAUSE`.
        let mut pages: Vec<_> = self.hosts.values().map(|counts| counts[0].1).collect();
        let median = *pages.select_nth_unstable(MAX_HOSTS / 2).1;
        self.hosts.retain(|_, counts| counts[0].1 > median);
        self.has_evicted_hosts = true;
    }

    /// Returns the causes, the hosts of all causes and the encoding pairs, each in descending order.
    pub fn finish(self) -> (Vec<Cause>, Hosts, Vec<Encodings>) {
        let mut by_cause: HashMap<usize, Vec<(Reverse<u64>, &str)>> = HashMap::new();
        for (host, counts) in &self.hosts {
            for &(cause_index, pages) in counts {
                by_cause.entry(cause_index).or_default().push((Reverse(pages), host));
            }
        }
        let mut hosts =
            |cause_index| Hosts::new(by_cause.remove(&cause_index).unwrap_or_default(), self.has_evicted_hosts);
        let with_hosts = |(cause_index, (cause, _))| Cause { hosts: hosts(cause_index), ..cause };
        let mut causes: Vec<_> = self.causes.into_iter().enumerate().map(with_hosts).collect();
        causes.sort_by_cached_key(|it| {
            (Reverse((it.severity, it.pages)), it.rule.clone(), it.chain.clone(), it.stage.clone())
        });

        let pair = |((declared, actual), pages)| Encodings { declared, actual, pages };
        let mut encodings: Vec<_> = self.encodings.into_iter().map(pair).collect();
        encodings.sort_by_key(|pair| Reverse(pair.pages));
        (causes, hosts(ANY_CAUSE), encodings)
    }
}

impl Hosts {
    fn new(mut host_counts: Vec<(Reverse<u64>, &str)>, partial: bool) -> Self {
        host_counts.sort_unstable();
        let top = host_counts
            .iter()
            .take(MAX_LISTED_HOSTS)
            .map(|&(Reverse(pages), host)| HostCount { host: host.into(), pages });
        Self { count: host_counts.len() as u64, top: top.collect(), partial }
    }
}

impl Example {
    fn new(uri: &str, finding: &Finding, same_text: u64) -> Self {
        Self { uri: uri.into(), message: finding.message.clone(), sample: finding.samples.first().cloned(), same_text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extracts_host_without_userinfo_and_port() {
        for uri in ["http://a.example", "HTTPS://me:pw@A.Example:8080/b@c", "ftp://a.example?to=http://b.example"] {
            assert_eq!(extract_host(uri), "a.example", "{uri}");
        }
        assert_eq!(["http://[::1]/", "http://[::1]:80/"].map(extract_host), ["[::1]"; 2]);
        assert_eq!(
            ["pages/a.html", "dns:a.example", "go?to=http://a.example/", "file:///a"].map(extract_host),
            [""; 4]
        );
    }

    #[test]
    fn evicts_rare_hosts_and_keeps_frequent_host() {
        let mut grouping = CauseGrouper::default();
        for number in 0..=2 * MAX_HOSTS {
            grouping.add_host(if number % 10 == 0 { "large".into() } else { number.to_string() }, &[ANY_CAUSE]);
            assert!(grouping.hosts.len() <= MAX_HOSTS);
        }
        let (_, hosts, _) = grouping.finish();
        assert_eq!((&hosts.top[0], hosts.partial), (&HostCount { host: "large".into(), pages: 20_001 }, true));
    }
}
