//! The output row of `list`.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::archive::Record;
use crate::http::Capture;

/// One record of an archive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordRow {
    /// The target URI; empty if the record has none.
    pub uri: String,
    /// The record's type, in lower case. ARC entries are `response`.
    pub warc_type: Cow<'static, str>,
    /// The payload's declared media type, in lower case and without parameters.
    pub media_type: Option<String>,
    /// The HTTP status code.
    pub status: Option<u16>,
    /// The `WARC-Date`, as written.
    pub date: Option<String>,
    /// The size of the block in bytes, including any HTTP header.
    pub length: u64,
    /// The name of the input that contains the record.
    pub file: Arc<str>,
    /// The location of the record in that input, as accepted by `cat --at`.
    pub locator: String,
}

impl RecordRow {
    /// Creates the row for `record`. `capture` is its parsed block.
    pub fn new(record: &Record, capture: &Capture) -> Self {
        Self {
            uri: record.uri().into_owned(),
            warc_type: record.header.type_name(),
            media_type: capture.media_type().map(str::to_owned),
            status: capture.status(),
            date: record.header.get("WARC-Date").map(|date| String::from_utf8_lossy(date).into_owned()),
            length: record.block_len,
            file: record.file.clone(),
            locator: record.locator.to_string(),
        }
    }
}
