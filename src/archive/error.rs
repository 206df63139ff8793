//! The error type for inputs and records that could not be read or checked.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An input or record that could not be read or checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The name of the input.
    pub file: Arc<str>,
    /// The file offset at which the error starts, before decompression. In a WACZ, relative to the entry named in the
    /// message.
    pub offset: u64,
    /// The cause of the error and the extent of the lost data. It may quote the archive, so escape it before display.
    pub message: String,
}

impl Problem {
    /// Creates a problem at `offset` in `file`.
    pub fn new(file: impl Into<Arc<str>>, offset: u64, message: impl Into<String>) -> Self {
        Self { file: file.into(), offset, message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, offset {}: {}", self.file, self.offset, self.message)
    }
}

impl std::error::Error for Problem {}
