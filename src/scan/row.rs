//! The output row of `scan` and `show`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Detail;
use crate::charset::declaration::Declared;
use crate::pipeline::Found;
use crate::rules::{Actual, Diagnosis, Finding, Suppression, Verdict};

/// One page, with its location and findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PageRow {
    /// The target URI of the page.
    pub uri: String,
    /// The name of the input that contains the page.
    pub file: Arc<str>,
    /// The location of the record in that input, as accepted by `--at`.
    pub locator: String,
    /// The file offset of the record, or of the compressed member that contains it.
    pub offset: u64,
    /// The `WARC-Date`, as written.
    pub date: Option<String>,
    /// The HTTP status code, if the record has an HTTP header.
    pub status: Option<u16>,
    /// The media type of the payload, in lower case and without parameters.
    pub media_type: Option<String>,
    /// The overall result of the findings.
    pub verdict: Verdict,
    /// The effective declaration for the selected reader, if any.
    pub declared: Option<Declared>,
    /// The detected encoding of the payload.
    pub actual: Actual,
    /// One finding for each cause, most severe first.
    pub findings: Vec<Finding>,
    /// The findings that the settings removed or downgraded. The summary counts them.
    #[serde(skip)]
    pub suppressions: Vec<Suppression>,
    /// Additional fields, present only for `show`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Box<Detail>>,
}

impl PageRow {
    /// Creates the row for the page `found` from its diagnosis.
    pub fn new(
        found: &Found<'_>,
        Diagnosis { verdict, declared, actual, findings, suppressions, .. }: Diagnosis,
    ) -> Self {
        let record = found.record;
        Self {
            uri: found.page.uri.to_owned(),
            file: record.file.clone(),
            locator: record.locator.to_string(),
            offset: record.locator.offset,
            date: record.header.get("WARC-Date").map(|date| String::from_utf8_lossy(date).into_owned()),
            status: found.capture.status(),
            media_type: Some(found.media_type().to_owned()),
            verdict,
            declared,
            actual,
            findings,
            suppressions,
            detail: None,
        }
    }
}
