//! The reproducer rows of `trace`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A minimal page that reproduces one error of one filter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CulpritRow")]
pub struct ReproducerRow {
    /// The filter's name.
    pub filter: String,
    /// The rule that the output of the filter violates.
    pub rule: String,
    /// A one-sentence description of the error in the output.
    pub message: String,
    /// The URI of the page that was minimized.
    pub uri: String,
    /// The smallest page found that still reproduces the error.
    pub input: InlinePage,
    /// The output of the filter for `input`.
    pub output: InlinePage,
}

/// A complete page, included inline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Exhibit")]
pub struct InlinePage {
    /// The Content-Type of the page.
    pub content_type: String,
    /// The size of the payload in bytes.
    pub length: usize,
    /// The payload as a `printf` format string that reproduces it exactly. It is always printable ASCII, and safe
    /// between single quotes. `null` if the page is too large to include.
    pub printf: Option<String>,
}

impl InlinePage {
    /// Large enough for a page that must cross the largest buffer size that the probes test.
    const MAX_INLINE_BYTES: usize = 80 << 10;

    pub(super) fn new(content_type: &str, body: &[u8]) -> Self {
        let printf = (body.len() <= Self::MAX_INLINE_BYTES).then(|| to_printf_format(body));
        Self { content_type: content_type.to_owned(), length: body.len(), printf }
    }
}

/// Formats `bytes` as a `printf` format string. Escapes are octal, because POSIX `printf` need not support `\x`.
fn to_printf_format(bytes: &[u8]) -> String {
    let mut format = String::with_capacity(bytes.len());
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' => format.push_str("\\n"),
            b'%' => format.push_str("%%"),
            // A leading hyphen would be parsed as an option.
            b' '..=b'~' if !b"\\'".contains(&byte) && (index, byte) != (0, b'-') => format.push(char::from(byte)),
            _ => format.push_str(&format!("\\{byte:03o}")),
        }
    }
    format
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn printf_format_round_trips_every_byte() {
        let bytes: Vec<u8> = b"-%s\\n'1".iter().copied().chain(0..=255).collect();
        let line = format!("printf '{}'", to_printf_format(&bytes));
        assert_eq!(std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout, bytes);
    }
}
