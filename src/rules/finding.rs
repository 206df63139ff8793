//! Findings, verdicts and the byte samples that are their evidence.

use std::borrow::Cow;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::charset::Charset;
use crate::markup::Place;
use crate::mojibake::Chain;
use crate::text::{DecodedPage, to_hex};

/// Number of context bytes on each side of the offending bytes: one line of a hex dump.
const CONTEXT_BYTES: usize = 16;

/// The severity of a finding.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// An anomaly that no consumer displays, or a low-confidence detection.
    Notice,
    /// The selected consumer decodes the text correctly, but another does not.
    Warning,
    /// The selected consumer displays wrong characters.
    Error,
}

/// The classification of one page.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The selected consumer and both plain indexers decode the page correctly.
    Clean,
    /// The selected consumer decodes the page correctly, but a plain indexer does not.
    Risky,
    /// The selected consumer displays wrong characters in visible or searchable text.
    Damaged,
}

impl Verdict {
    /// Returns the verdict for the highest severity in `findings`.
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Error) => Self::Damaged,
            Some(Severity::Warning) => Self::Risky,
            _ => Self::Clean,
        }
    }
}

/// The detected encoding of a page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Actual {
    /// The main encoding.
    pub encoding: Charset,
    /// Whether some runs are in another encoding.
    pub mixed: bool,
    /// Encodings that decode to different text and that the evidence does not rule out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ambiguous_with: Vec<Charset>,
}

impl From<&DecodedPage<'_>> for Actual {
    fn from(page: &DecodedPage) -> Self {
        Self { encoding: page.main, mixed: page.is_mixed(), ambiguous_with: page.ambiguous_charsets.clone() }
    }
}

/// One cause on one page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The rule name, as accepted by `mojiscope rules`.
    pub rule: Cow<'static, str>,
    /// The severity.
    pub severity: Severity,
    /// The number of occurrences.
    pub count: usize,
    /// What is wrong, in one sentence.
    pub message: String,
    /// The steps that garbled the text, or that would garble it for the affected consumer.
    #[serde(default)]
    pub chain: Chain,
    /// The first few occurrences.
    pub samples: Vec<Sample>,
    /// A hash of four characters for each distinct damaged word, sampled or not. Baselines compare them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub word_hashes: String,
}

/// One occurrence of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    /// The offset of the offending bytes in the payload, as printed by `cat`.
    pub offset: usize,
    /// The offending bytes, in hex.
    pub hex: String,
    /// The text that the consumer displays for them.
    pub seen: String,
    /// The original text, with U+FFFD for any lost part; `null` if all of it is lost.
    pub meant: Option<String>,
    /// The region of the page.
    pub place: Place,
    /// The surrounding bytes, including the offending ones.
    pub context: Context,
    /// The correct text immediately before.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lead: String,
    /// The correct text immediately after.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub trail: String,
    /// In a comparison, the corresponding range of the earlier page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<Sample>>,
}

/// A byte range of a payload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    /// The offset in the payload.
    pub offset: usize,
    /// The bytes, in hex.
    pub hex: String,
}

impl Sample {
    /// Creates the sample for `range` of `body`.
    pub fn new(body: &[u8], range: Range<usize>, place: Place, seen: String, meant: Option<String>) -> Self {
        let context_range = range.start.saturating_sub(CONTEXT_BYTES)..body.len().min(range.end + CONTEXT_BYTES);
        Self {
            offset: range.start,
            hex: to_hex(&body[range]),
            seen,
            meant,
            place,
            context: Context { offset: context_range.start, hex: to_hex(&body[context_range]) },
            lead: String::new(),
            trail: String::new(),
            before: None,
        }
    }

    /// Returns the payload range of the offending bytes.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.hex.len().div_ceil(3)
    }
}
