//! The location of a record in its input.

use std::fmt;
use std::str::FromStr;

/// The index of an input, and the locator of a record in that input.
pub type RecordLocation = (usize, Locator);

/// The location of a record in its input, formatted as `[ENTRY:]OFFSET[+SKIP]`. Locators sort in archive order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Locator {
    /// In a WACZ, zip or tar file, the zero-based index into [`Reader::entries`](super::Reader::entries).
    pub entry: Option<u32>,
    /// The file offset of the record, or of the compressed member in which it starts.
    pub offset: u64,
    /// Decompressed bytes between the start of that member and the record. Other tools can seek here only if it is 0.
    pub skip: u64,
}

impl Locator {
    /// Returns the locator of the record at file offset `offset`, as given in a CDX index.
    pub fn at(offset: u64) -> Self {
        Self { entry: None, offset, skip: 0 }
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(entry) = self.entry {
            write!(f, "{entry}:")?;
        }
        write!(f, "{}", self.offset)?;
        if self.skip > 0 {
            write!(f, "+{}", self.skip)?;
        }
        Ok(())
    }
}

/// The error for a string that is not a valid [`Locator`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a locator: expected one as `list` prints them, such as 1234, 0+1234 or 1:1234")]
pub struct ParseLocatorError(String);

impl FromStr for Locator {
    type Err = ParseLocatorError;

    fn from_str(text: &str) -> Result<Self, ParseLocatorError> {
        let parse = |text: &str| {
            let (entry, rest) = match text.split_once(':') {
                Some((entry, rest)) => (Some(entry.parse().ok()?), rest),
                None => (None, text),
            };
            let (offset, skip) = rest.split_once('+').unwrap_or((rest, "0"));
            Some(Self { entry, offset: offset.parse().ok()?, skip: skip.parse().ok()? })
        };
        parse(text.trim()).ok_or_else(|| ParseLocatorError(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn display_and_parse_round_trip() {
        for text in ["0", "1234", "0+77", "2:1234", "2:1234+5"] {
            assert_eq!(text.parse::<Locator>().unwrap().to_string(), text);
        }
        for text in ["", "x", "-1", "1+", ":1", "1:2:3", "99999999999999999999"] {
            assert!(text.parse::<Locator>().is_err(), "{text}");
        }
    }
}
