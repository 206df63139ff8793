//! Correctly stored text that a consumer decodes in a wrong charset.

use std::ops::Range;

use super::PageAnalysis;
use crate::charset::Charset;
use crate::charset::reader::Decoding;
use crate::markup::lex_spans;

/// The misdecoded text of one source charset.
pub(crate) struct Misdecoding {
    pub source_charset: Charset,
    pub ranges: Vec<Range<usize>>,
}

pub(super) fn find_misdecodings(analysis: &PageAnalysis, decoding: Decoding) -> Vec<Misdecoding> {
    let (decoded, charset) = (analysis.decoded(), decoding.to_web_superset());
    let changes_ascii = |charset: Charset| !charset.is_ascii_compatible() && charset != Charset::Iso2022Jp;
    if charset != decoded.main && (changes_ascii(charset) || changes_ascii(decoded.main)) {
        let ranges = lex_spans(decoded.text.as_bytes(), analysis.page.kind).map(|span| span.range);
        let ranges = ranges.filter(|range| !decoded.text[range.clone()].trim().is_empty()).collect();
        return vec![Misdecoding { source_charset: decoded.main, ranges }];
    }
    let mut misdecodings: Vec<Misdecoding> = Vec::new();
    for (source_charset, ranges) in decoded.find_misdecoded_ranges(charset) {
        match misdecodings.iter_mut().find(|misdecoding| misdecoding.source_charset == source_charset) {
            Some(misdecoding) => misdecoding.ranges.extend(ranges),
            None => misdecodings.push(Misdecoding { source_charset, ranges }),
        }
    }
    misdecodings
}
