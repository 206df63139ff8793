//! The output row of `extract`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::archive::Record;
use crate::uri::redact_credentials;

/// A record that was copied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExtractRow {
    /// The record's URI, if it has one.
    pub uri: Option<String>,
    /// The WARC record type, in lower case.
    pub warc_type: String,
    /// The input file that contains the record.
    pub file: String,
    /// The record's locator in `file`, as accepted by `cat --at`.
    pub locator: String,
    /// The reason why the record was copied.
    pub reason: Reason,
    /// Whether credentials were redacted in the copy. Omitted if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

impl ExtractRow {
    pub(super) fn new(record: &Record<'_>, reason: Reason) -> Self {
        Self {
            uri: record.header.target_uri().map(|_| record.uri().into_owned()),
            warc_type: record.header.type_name().into_owned(),
            file: record.file.to_string(),
            locator: record.locator.to_string(),
            reason,
            redacted: false,
        }
    }

    /// Returns the row for the redacted copy of the record, with the URI that the copy has.
    pub(super) fn into_redacted(self) -> Self {
        Self { uri: self.uri.as_deref().map(|uri| redact_credentials(uri).into_owned()), redacted: true, ..self }
    }
}

/// Why a record is part of an extract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    /// It matches the selection.
    Selected,
    /// It is the request for a record that was copied.
    Request,
    /// It contains the payload of a revisit that was copied.
    Original,
    /// It is another segment of a record that was copied.
    Segment,
}

impl Reason {
    /// Returns the name used in rows.
    pub fn name(self) -> &'static str {
        match self {
            Self::Selected => "selected",
            Self::Request => "request",
            Self::Original => "original",
            Self::Segment => "segment",
        }
    }
}
