//! Baselines of accepted findings, so that only new damage fails a build.
//!
//! An entry is keyed by rule, URI and chain, and contains the offending bytes and the hashes of the damaged words.
//! Offsets, record ids and session ids change with every crawl and are not compared.

mod migration;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::AddAssign;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Parameter;
use crate::archive::writer::{OutputFile, Safeguards, WriteError};
use crate::diff::strip_session_parameters;
use crate::mojibake::Chain;
use crate::rules::{Finding, Severity, WORD_HASH_LENGTH};

/// The version of the file format.
const VERSION: u32 = 1;
/// Increment this when a release gives the same damage other rules, chains, counts or sample ranges.
const DIAGNOSIS_REVISION: u32 = 2;

/// An error from reading or writing a baseline.
#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    /// The file cannot be read.
    #[error("cannot read the baseline {path}: {reason}; write one first {}", Parameter::WriteBaseline)]
    Unreadable {
        /// The path of the baseline.
        path: PathBuf,
        /// The I/O error.
        reason: io::Error,
    },
    /// The file is not a valid baseline.
    #[error("{path} is not a baseline: {reason}; write one first {}", Parameter::WriteBaseline)]
    Malformed {
        /// The path of the baseline.
        path: PathBuf,
        /// The parse error, with its line number.
        reason: serde_json::Error,
    },
    /// The file has an unsupported format version.
    #[error("{path} is a baseline of version {version}, and this mojiscope reads version {VERSION}; upgrade mojiscope")]
    Version {
        /// The path of the baseline.
        path: PathBuf,
        /// The version in the file.
        version: u32,
    },
    /// The output path is an existing file that is not a baseline.
    #[error("{0} exists and is not a baseline, so it is not overwritten; choose another path")]
    NotABaseline(PathBuf),
    /// A write to the file failed.
    #[error("cannot write the baseline {path}: {reason}")]
    Unwritable {
        /// The path of the baseline.
        path: PathBuf,
        /// The I/O error.
        reason: io::Error,
    },
    /// The file cannot be created.
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// A set of accepted findings.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    entries: BTreeMap<BaselineKey, BaselineEntry>,
    pub(super) has_single_input: bool,
    only_input: Option<String>,
    /// Whether the file was written with another [`DIAGNOSIS_REVISION`].
    needs_migration: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct BaselineKey {
    uri: String,
    /// See [`get_input_directory`]. `None` matches the page in any input.
    input: Option<String>,
    rule: String,
    chain: Chain,
}

#[derive(Clone, Debug)]
struct BaselineEntry {
    severity: Severity,
    count: usize,
    evidence: BTreeSet<String>,
    unsampled: usize,
    /// `None` if the words were not recorded.
    word_hashes: Option<BTreeSet<WordHash>>,
    was_found: Arc<AtomicBool>,
}

type WordHash = [u8; WORD_HASH_LENGTH];

/// The serialized form of an entry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BaselineRecord {
    uri: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    rule: String,
    severity: Severity,
    count: usize,
    /// The offending bytes of the samples.
    evidence: BTreeSet<String>,
    /// The number of occurrences without a sample.
    unsampled: usize,
    chain: Chain,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    word_hashes: String,
}

/// The fields that all versions of the file format have.
#[derive(Deserialize)]
struct VersionHeader {
    version: u32,
}

#[derive(Deserialize)]
struct BaselineFile<Entries> {
    #[serde(rename = "version")]
    _version: u32,
    /// Absent in files of revision 1.
    diagnosis_revision: Option<u32>,
    #[serde(default)]
    single_input: bool,
    entries: Entries,
}

impl BaselineRecord {
    pub fn new(uri: &str, input: Option<&str>, finding: &Finding) -> Self {
        Self {
            uri: strip_session_parameters(uri, &[]).into_owned(),
            input: input.map(str::to_owned),
            word_hashes: finding.word_hashes.clone(),
            rule: finding.rule.to_string(),
            severity: finding.severity,
            count: finding.count,
            evidence: finding.samples.iter().map(|sample| sample.hex.clone()).collect(),
            unsampled: finding.count.saturating_sub(finding.samples.len()),
            chain: finding.chain.clone(),
        }
    }
}

impl BaselineKey {
    /// Returns true if `finding` has the rule and the chain of this key.
    fn matches_rule_and_chain(&self, finding: &Finding) -> bool {
        self.rule == finding.rule && self.chain == finding.chain
    }
}

impl BaselineEntry {
    /// Returns true if `finding` has no higher severity, no higher count, no other bytes and no other words.
    fn accepts_finding(&self, finding: &Finding) -> bool {
        // When text moves within a page, occurrences that had no sample may come first.
        let unmatched_count = finding.samples.iter().filter(|sample| !self.evidence.contains(&sample.hex)).count();
        let has_new_word = (self.word_hashes.as_ref())
            .is_some_and(|hashes| split_word_hashes(&finding.word_hashes).iter().any(|hash| !hashes.contains(hash)));
        !has_new_word
            && finding.severity <= self.severity
            && finding.count <= self.count
            && unmatched_count <= self.unsampled
    }

    /// Records that the entry is not stale.
    fn mark_entry_matched(&self) {
        self.was_found.store(true, Ordering::Relaxed);
    }
}

fn split_word_hashes(word_hashes: &str) -> &[WordHash] {
    word_hashes.as_bytes().as_chunks().0
}

/// Returns the directory or container of a loose page. Its `uri` is a relative path, which is unique only within that.
pub(super) fn get_input_directory(uri: &str, file: &str) -> Option<String> {
    if file == uri || file.is_empty() || url::Url::parse(uri).is_ok() {
        return None;
    }
    let path = Path::new(file.strip_suffix(uri).unwrap_or(file));
    let components = path.components().filter(|component| *component != Component::CurDir);
    Some(components.collect::<PathBuf>().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

/// Returns an identifier of `finding` that is stable across crawls.
pub(super) fn compute_fingerprint(uri: &str, finding: &Finding) -> String {
    let json = serde_json::json!([strip_session_parameters(uri, &[]), finding.rule, finding.chain]).to_string();
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(json.as_bytes()))
}

impl Baseline {
    /// Reads a file that `--write-baseline` wrote.
    pub fn read(path: &Path) -> Result<Self, BaselineError> {
        let bytes = std::fs::read(path).map_err(|reason| BaselineError::Unreadable { path: path.into(), reason })?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let malformed = |reason| BaselineError::Malformed { path: path.into(), reason };
        let VersionHeader { version } = serde_json::from_str(&text).map_err(malformed)?;
        if version != VERSION {
            return Err(BaselineError::Version { path: path.into(), version });
        }
        let BaselineFile { diagnosis_revision, single_input, entries, .. } =
            serde_json::from_str(&text).map_err(malformed)?;
        let mut baseline = Self { needs_migration: diagnosis_revision != Some(DIAGNOSIS_REVISION), ..Self::default() };
        baseline.extend(entries);
        baseline.only_input = baseline.entries.keys().filter(|_| single_input).find_map(|key| key.input.clone());
        Ok(baseline)
    }

    /// Returns an error if `path` is a non-empty file that is not a baseline.
    pub fn check_output_path(path: &Path) -> Result<(), BaselineError> {
        let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
        // Parse as a stream, since `path` may be a large archive given by mistake.
        let is_baseline =
            |file| serde_json::from_reader::<_, BaselineFile<serde::de::IgnoredAny>>(io::BufReader::new(file)).is_ok();
        if has_content && !std::fs::File::open(path).is_ok_and(is_baseline) {
            return Err(BaselineError::NotABaseline(path.into()));
        }
        Ok(())
    }

    /// Adds `records`. Captures of one page share an entry, which takes their maximum severity and counts.
    pub(super) fn extend(&mut self, records: Vec<BaselineRecord>) {
        for BaselineRecord { uri, input, rule, severity, count, evidence, unsampled, chain, word_hashes } in records {
            let empty = || BaselineEntry {
                severity,
                count,
                evidence: BTreeSet::new(),
                unsampled,
                word_hashes: Some(BTreeSet::new()),
                was_found: Arc::default(),
            };
            let entry = self.entries.entry(BaselineKey { uri, input, rule, chain }).or_insert_with(empty);
            entry.severity = entry.severity.max(severity);
            entry.count = entry.count.max(count);
            entry.unsampled = entry.unsampled.max(unsampled);
            entry.evidence.extend(evidence);
            match &mut entry.word_hashes {
                Some(hashes) if !word_hashes.is_empty() => hashes.extend(split_word_hashes(&word_hashes)),
                hashes => *hashes = None,
            }
        }
    }

    /// Returns the input directory, if the baseline was written from only one.
    pub(super) fn get_single_input_directory(&self) -> Option<&str> {
        self.only_input.as_deref()
    }

    /// Returns, for each of the `findings` of the page at `uri` in `input`, whether the baseline accepts it.
    pub(super) fn match_findings(&self, uri: &str, input: Option<&str>, findings: &[Finding]) -> Vec<bool> {
        let uri = strip_session_parameters(uri, &[]);
        let list_entries = |input: Option<&str>| {
            let (input, rule, chain) = (input.map(str::to_owned), String::new(), Chain::default());
            let first_key = BaselineKey { uri: uri.to_string(), input, rule, chain };
            let entries = self.entries.range(first_key.clone()..);
            entries.take_while(move |(key, _)| key.uri == first_key.uri && key.input == first_key.input)
        };
        let entries: Vec<_> = input.map(Some).into_iter().chain([None]).flat_map(list_entries).collect();
        if self.needs_migration {
            return migration::match_findings(findings, &entries);
        }
        let is_accepted = |finding| {
            let matched = entries.iter().find(|(key, _)| key.matches_rule_and_chain(finding));
            matched
                .inspect(|(_, entry)| entry.mark_entry_matched())
                .is_some_and(|(_, entry)| entry.accepts_finding(finding))
        };
        findings.iter().map(is_accepted).collect()
    }

    /// Writes the baseline to `path`, sorted and with one line for each entry, so that diffs are easy to review.
    pub(super) fn write_file(&self, path: &Path) -> Result<(), BaselineError> {
        Self::check_output_path(path)?;
        let mut file = OutputFile::create(path, &Safeguards { inputs: Vec::new(), force: true })?;
        self.write_to(&mut file).map_err(|reason| BaselineError::Unwritable { path: path.into(), reason })?;
        Ok(file.finish()?)
    }

    fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            "{{\n  \"version\": {VERSION},\n  \"diagnosis_revision\": {DIAGNOSIS_REVISION},\n  \"single_input\": {},\n  \"entries\": [",
            self.has_single_input
        )?;
        for (index, (key, entry)) in self.entries.iter().enumerate() {
            let (
                BaselineKey { uri, input, rule, chain },
                BaselineEntry { severity, count, evidence, unsampled, word_hashes, .. },
            ) = (key.clone(), entry.clone());
            write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
            let word_hashes = word_hashes.into_iter().flatten().flatten().map(char::from).collect();
            let record = BaselineRecord { uri, input, rule, severity, count, evidence, unsampled, chain, word_hashes };
            serde_json::to_writer(&mut *out, &record)?;
        }
        writeln!(out, "\n  ]\n}}")
    }
}

/// The effect of a baseline on a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Known")]
pub struct BaselineStats {
    /// The number of entries in the baseline.
    pub entries: u64,
    /// The number of findings that it removed from the rows and the counts.
    pub hidden: u64,
    /// The number of entries that matched no finding, because the page was fixed, removed or not among the inputs.
    pub stale: u64,
    /// Whether this run wrote the baseline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub written: bool,
}

impl BaselineStats {
    pub(super) fn from_applied_baseline(baseline: &Baseline, hidden: u64) -> Self {
        let stale = baseline.entries.values().filter(|entry| !entry.was_found.load(Ordering::Relaxed)).count();
        Self { entries: baseline.entries.len() as u64, hidden, stale: stale as u64, written: false }
    }

    pub(super) fn from_written_baseline(baseline: &Baseline, hidden: u64) -> Self {
        Self { entries: baseline.entries.len() as u64, hidden, stale: 0, written: true }
    }
}

/// The shards of a run share one baseline, and each matches a disjoint subset of its entries.
impl AddAssign for BaselineStats {
    fn add_assign(&mut self, other: Self) {
        let found = |stats: &Self| stats.entries.saturating_sub(stats.stale);
        let found = found(self) + found(&other);
        self.entries = self.entries.max(other.entries);
        self.stale = self.entries.saturating_sub(found);
        self.hidden += other.hidden;
        self.written |= other.written;
    }
}
