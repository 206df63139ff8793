//! Resolves charset labels for each family of consumers.

use super::{CharsetSubset, Decoding};
use crate::charset::Charset;
use crate::charset::declaration::Declaration;

const JAVA: &str = include_str!("java.txt");
const PYTHON: &str = include_str!("python.txt");

/// A mapping from labels to decodings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LabelTable {
    /// The Encoding Standard's labels, in which legacy labels map to supersets.
    Web,
    /// The same labels, each mapped to exactly the charset that it names.
    Literal,
    /// `java.nio.charset.Charset.forName`.
    Java,
    /// Java's, with the supersets of Nutch's `EncodingDetector.ALIASES`.
    JavaSupersets,
    /// Java's, with `x-user-defined` for windows-1252.
    Tika,
    /// Python's `codecs.lookup`.
    Python,
}

impl LabelTable {
    /// Resolves the label of `declaration`. The byte order mark of `body` determines the byte order of UTF-16.
    pub fn resolve_declaration(self, declaration: &Declaration, body: &[u8]) -> Option<Decoding> {
        match self {
            Self::Web => declaration.charset.map(Decoding::from),
            _ => self.resolve_label(&declaration.label, body),
        }
    }

    /// Returns the decoding that `label` names in this table, regardless of where it is declared.
    pub fn resolve_label(self, label: &[u8], body: &[u8]) -> Option<Decoding> {
        let (name, default_utf16) = match self {
            Self::Web => return Charset::for_label(label).map(Decoding::from),
            Self::Literal => return resolve_literal_label(label),
            Self::Tika if label.eq_ignore_ascii_case(b"x-user-defined") => ("windows-1252", Charset::Utf16Be),
            Self::Java | Self::JavaSupersets | Self::Tika => (find_canonical_name(JAVA, label)?, Charset::Utf16Be),
            Self::Python => (find_canonical_name(PYTHON, &normalize_label(label))?, Charset::Utf16Le),
        };
        let name = match (self, name) {
            (Self::JavaSupersets, "iso-8859-1") => "windows-1252",
            (Self::JavaSupersets, "euc-kr") => "windows-949",
            (Self::JavaSupersets, "gbk") => "gb18030",
            _ => name,
        };
        let decoding = match (name, body) {
            ("utf-16", [0xfe, 0xff, ..]) => Charset::Utf16Be.into(),
            ("utf-16", [0xff, 0xfe, ..]) => Charset::Utf16Le.into(),
            ("utf-16", _) => default_utf16.into(),
            _ => resolve_literal_label(name.as_bytes()).or_else(|| Charset::named(name).map(Decoding::from))?,
        };
        let has_unassigned_bytes = name.starts_with("windows-") && decoding.charset.is_single_byte();
        Some(Decoding {
            subset: decoding.subset.or(has_unassigned_bytes.then_some(CharsetSubset::StrictWindows)),
            ..decoding
        })
    }
}

pub(super) fn is_java_name(label: &[u8]) -> bool {
    find_canonical_name(JAVA, label).is_some()
}

fn find_canonical_name(table: &'static str, label: &[u8]) -> Option<&'static str> {
    table.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (charset, names) = line.split_once(' ')?;
        names.split(' ').any(|name| label.eq_ignore_ascii_case(name.as_bytes())).then_some(charset)
    })
}

/// Python's `encodings.normalize_encoding`: each run of punctuation becomes one underscore.
fn normalize_label(label: &[u8]) -> Vec<u8> {
    let words = label.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'.').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(&b'_')
}

/// Resolves a label of the Encoding Standard to exactly the charset that it names, not to the browser's superset.
fn resolve_literal_label(label: &[u8]) -> Option<Decoding> {
    let charset = Charset::for_label(label)?;
    let is_one_of = |names: &[&str]| names.iter().any(|name| label.eq_ignore_ascii_case(name.as_bytes()));
    let subset = match charset {
        Charset::Windows1252 if is_one_of(&["ascii", "us-ascii", "ansi_x3.4-1968"]) => {
            return Some(Charset::Ascii.into());
        }
        Charset::Windows1252 if !label.ends_with(b"1252") => return Some(Charset::Latin1.into()),
        Charset::Windows1254 if !label.ends_with(b"1254") => Some(CharsetSubset::Iso8859_9),
        Charset::Windows874 if !label.ends_with(b"874") => Some(CharsetSubset::Tis620),
        Charset::Gbk if is_one_of(&["gbk", "x-gbk"]) => Some(CharsetSubset::Gbk),
        Charset::Gbk => Some(CharsetSubset::Gb2312),
        Charset::ShiftJis if !is_one_of(&["windows-31j", "ms932"]) => Some(CharsetSubset::ShiftJis),
        Charset::EucJp => Some(CharsetSubset::EucJp),
        Charset::EucKr if !is_one_of(&["windows-949"]) => Some(CharsetSubset::EucKr),
        Charset::Big5 if !is_one_of(&["big5-hkscs"]) => Some(CharsetSubset::Big5),
        _ => None,
    };
    Some(Decoding { subset, ..charset.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_tables_names_a_charset() {
        for line in JAVA.lines().chain(PYTHON.lines()).filter(|line| !line.starts_with('#')) {
            let name = line.split(' ').next().unwrap();
            assert!(resolve_literal_label(name.as_bytes()).is_some() || Charset::named(name).is_some(), "{line}");
        }
    }
}
