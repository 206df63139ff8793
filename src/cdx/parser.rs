//! Parses the lines of a CDX or CDXJ index.

use std::borrow::Cow;

use serde::Deserialize;

/// The URI and location of one capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct IndexLine<'a> {
    pub uri: Cow<'a, str>,
    pub offset: u64,
    /// The base name of the archive, if the line has one.
    pub file: Option<Cow<'a, str>>,
}

/// The field letters from the header line of a CDX file. CDXJ has no header line.
#[derive(Clone, Debug, Default)]
pub(crate) struct CdxLegend(Option<Vec<u8>>);

#[derive(Deserialize)]
struct CdxjFields<'a> {
    #[serde(borrow)]
    url: Cow<'a, str>,
    offset: CdxjOffset,
    filename: Option<String>,
}

/// pywb writes numbers as strings, and other tools do not.
#[derive(Deserialize)]
#[serde(untagged)]
enum CdxjOffset {
    Number(u64),
    Text(String),
}

impl CdxLegend {
    /// Parses a header line such as ` CDX N b a m s k r M S V g`.
    pub fn new(first_line: &[u8]) -> Self {
        let letters = first_line.trim_ascii().strip_prefix(b"CDX ");
        Self(letters.map(|letters| letters.iter().copied().filter(u8::is_ascii_alphabetic).collect()))
    }

    /// Returns true if `line` is empty, a comment or a header line.
    pub fn is_metadata_line(line: &[u8]) -> bool {
        matches!(line.trim_ascii(), [] | [b'!' | b'#' | b'@', ..] | [b'C', b'D', b'X', b' ', ..])
    }

    pub fn parse_line<'a>(&self, line: &'a str) -> Option<IndexLine<'a>> {
        let line = line.trim();
        if let Some(json) = line.splitn(3, ' ').nth(2).filter(|rest| rest.starts_with('{')) {
            let CdxjFields { url, offset, filename } = serde_json::from_str(json).ok()?;
            let offset = match offset {
                CdxjOffset::Number(number) => number,
                CdxjOffset::Text(text) => text.parse().ok()?,
            };
            let file = filename.as_deref().and_then(get_base_name).map(|name| name.to_owned().into());
            return Some(IndexLine { uri: url, offset, file });
        }
        let columns: Vec<_> = line.split(' ').collect();
        let letters = match (&self.0, columns.len()) {
            (Some(letters), count) if letters.len() == count => &letters[..],
            (None, 9) => b"NbamskrVg",
            (None, 11) => b"NbamskrMSVg",
            _ => return None,
        };
        let get_column =
            |letter: u8| letters.iter().rposition(|&field_letter| field_letter == letter).map(|index| columns[index]);
        let offset = get_column(b'V').or_else(|| get_column(b'v'))?.parse().ok()?;
        Some(IndexLine {
            uri: get_column(b'a')?.into(),
            offset,
            file: get_column(b'g').and_then(get_base_name).map(Cow::from),
        })
    }
}

/// Returns the last component of `path`, or `None` if it is empty or `-`, which indexers write for a pipe.
pub(crate) fn get_base_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\']).next().filter(|&name| name != "-" && !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_index_dialects_parse_to_the_same_line() {
        let expected = IndexLine { uri: "http://a.example/".into(), offset: 77, file: Some("a.warc.gz".into()) };
        for (legend, line) in [
            ("", r#"example,a)/ 2026 {"url": "http://a.example/", "offset": "77", "filename": "a.warc.gz"}"#),
            ("", "example,a)/ 2026 {\"filename\":\"x/a.warc.gz\",\"offset\":77,\"url\":\"http:\\/\\/a.example/\"}\r\n"),
            ("", "example,a)/ 2026 http://a.example/ text/html 200 SUM - 77 a.warc.gz"),
            (" CDX N b a m s k r M S V g", "example,a)/ 2026 http://a.example/ text/html 200 SUM - - 9 77 a.warc.gz"),
            (" CDX a b a m s k r M V g u", "a.example 2026 http://a.example/ text/html 200 SUM - - 77 a.warc.gz <id>"),
        ] {
            assert_eq!(CdxLegend::new(legend.as_bytes()).parse_line(line), Some(expected.clone()), "{line}");
        }
    }
}
