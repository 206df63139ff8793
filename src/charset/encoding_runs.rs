//! The byte ranges of a payload, each with its detected encoding.

use std::ops::Range;

use super::non_ascii::count_non_ascii_bytes;
use super::{ByteEdit, Charset};

/// The encoding of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunEncoding {
    Charset(Charset),
    /// One character as two surrogate halves of three bytes each (CESU-8).
    Surrogates,
    /// The remaining bytes of a truncated UTF-8 character.
    Truncated,
    /// One UTF-8 character that a byte-wise edit broke.
    Edited {
        edit: ByteEdit,
        character: char,
    },
    /// A byte of UTF-8 whose neighbours were written as references. It is decoded as windows-1252.
    UnescapedByte,
    /// An invalid sequence that nothing explains.
    Invalid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EncodingRun {
    pub range: Range<usize>,
    pub encoding: RunEncoding,
}

pub(crate) struct EncodingRuns {
    pub main: Charset,
    /// Alternatives to the legacy charset that the evidence does not rule out.
    pub ambiguous_charsets: Vec<Charset>,
    /// The runs that cover the page, in order. Empty if the whole page is in `main`.
    pub runs: Vec<EncodingRun>,
}

impl EncodingRuns {
    /// Creates the runs of a page that is in `outer_charset` except for `embedded_runs`. The charset with more
    /// non-ASCII characters becomes `main`.
    pub(super) fn with_embedded_runs(
        body: &[u8],
        outer_charset: Charset,
        embedded_runs: Vec<EncodingRun>,
        ambiguous_charsets: Vec<Charset>,
    ) -> Self {
        let Some(last) = embedded_runs.last() else {
            return Self { main: outer_charset, ambiguous_charsets, runs: Vec::new() };
        };
        let tail = EncodingRun { range: last.range.end..body.len(), encoding: RunEncoding::Charset(outer_charset) };
        let (mut runs, mut covered_end, mut embedded_charset) = (Vec::new(), 0, outer_charset);
        for embedded in embedded_runs {
            if let RunEncoding::Charset(charset) = embedded.encoding {
                embedded_charset = charset;
            }
            runs.push(EncodingRun {
                range: covered_end..embedded.range.start,
                encoding: RunEncoding::Charset(outer_charset),
            });
            covered_end = embedded.range.end;
            runs.push(embedded);
        }
        runs.push(tail);
        runs.retain(|run| !run.range.is_empty());
        let compute_weight = |charset: Charset| {
            let matching_runs = runs.iter().filter(|run| run.encoding == RunEncoding::Charset(charset));
            let non_ascii_count =
                matching_runs.map(|run| count_non_ascii_bytes(&body[run.range.clone()])).sum::<usize>();
            (if charset.is_single_byte() { non_ascii_count * 2 } else { non_ascii_count }, charset == Charset::Utf8)
        };
        Self {
            main: std::cmp::max_by_key(outer_charset, embedded_charset, |&charset| compute_weight(charset)),
            ambiguous_charsets,
            runs,
        }
    }
}
