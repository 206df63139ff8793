//! The text that a payload holds, with each run decoded in its detected charset.

use std::borrow::Cow;
use std::ops::Range;

use super::OffsetCursor;
use crate::charset::reader::Decoding;
use crate::charset::{Charset, CharsetHints, EncodingRun, EncodingRuns, RunEncoding, find_non_ascii_runs};

/// Initial capacity for misdecoded ranges: about the words of one paragraph.
const TYPICAL_RANGE_COUNT: usize = 48;

/// A payload with each run decoded in its own charset.
pub(crate) struct DecodedPage<'a> {
    pub body: &'a [u8],
    pub text: Cow<'a, str>,
    pub main: Charset,
    /// Alternatives to the legacy charset that the evidence does not rule out.
    pub ambiguous_charsets: Vec<Charset>,
    /// Empty if the whole payload is in `main`.
    runs: Vec<DecodedRun>,
}

/// A range of the payload in one encoding, and the range of text that it decodes to.
#[derive(Clone)]
pub(crate) struct DecodedRun {
    pub bytes: Range<usize>,
    pub text: Range<usize>,
    pub encoding: RunEncoding,
}

impl<'a> DecodedPage<'a> {
    /// Detects the charsets of `body` and decodes it.
    pub(crate) fn new(body: &'a [u8], hints: CharsetHints) -> Self {
        let utf8 = simdutf8::basic::from_utf8(body).ok();
        match (EncodingRuns::detect(body, utf8, hints), utf8) {
            (EncodingRuns { main: Charset::Utf8, ambiguous_charsets, .. }, Some(text)) => {
                Self { body, text: text.into(), main: Charset::Utf8, ambiguous_charsets, runs: Vec::new() }
            }
            (layout, _) => Self::from_encoding_runs(body, layout),
        }
    }

    /// Decodes `body` as a consumer with `decoding` displays it.
    pub(crate) fn from_decoding(body: &'a [u8], decoding: Decoding) -> Self {
        let (mut runs, mut start, mut text_len) = (Vec::new(), decoding.get_stripped_bom_length(body), 0);
        let mut push_run = |bytes: Range<usize>, len: usize, encoding| {
            runs.push(DecodedRun { bytes, text: text_len..text_len + len, encoding });
            text_len += len;
            text_len
        };
        let (text, encoding, mut text_end) = (decoding.decode(body), RunEncoding::Charset(decoding.charset), 0);
        while let Some(unsupported) = decoding.subset.and_then(|_| decoding.find_first_difference(&body[start..])) {
            let (supported, end) = (start..start + unsupported.start, start + unsupported.end);
            text_end = push_run(supported.clone(), decoding.charset.decode(&body[supported.clone()]).len(), encoding);
            text_end =
                push_run(supported.end..end, text.ceil_char_boundary(text_end + 1) - text_end, RunEncoding::Invalid);
            start = end;
        }
        push_run(start..body.len(), text.len() - text_end, encoding);
        Self { body, text, main: decoding.charset, ambiguous_charsets: Vec::new(), runs }
    }

    pub(super) fn from_encoding_runs(body: &'a [u8], layout: EncodingRuns) -> Self {
        let mut runs = Vec::with_capacity(layout.runs.len());
        let text = if layout.runs.is_empty() {
            layout.main.decode(body)
        } else {
            let mut text = String::with_capacity(body.len() + body.len() / 2);
            for EncodingRun { range, encoding } in layout.runs {
                let start = text.len();
                text += &decode_run(&body[range.clone()], encoding);
                runs.push(DecodedRun { bytes: range, text: start..text.len(), encoding });
            }
            text.into()
        };
        Self { body, text, main: layout.main, ambiguous_charsets: layout.ambiguous_charsets, runs }
    }

    /// Returns the runs in payload order.
    pub(crate) fn runs(&self) -> impl Iterator<Item = DecodedRun> {
        self.runs.iter().cloned().chain(self.runs.is_empty().then(|| self.to_single_run()))
    }

    /// Returns the last run for which `starts_at_or_before` holds, or else the first.
    pub(crate) fn find_run(&self, starts_at_or_before: impl Fn(&DecodedRun) -> bool) -> DecodedRun {
        let count = self.runs.partition_point(starts_at_or_before);
        self.runs.get(count.saturating_sub(1)).cloned().unwrap_or_else(|| self.to_single_run())
    }

    fn to_single_run(&self) -> DecodedRun {
        DecodedRun { bytes: 0..self.body.len(), text: 0..self.text.len(), encoding: RunEncoding::Charset(self.main) }
    }

    /// Returns true if some non-ASCII text is in a charset other than `main`.
    pub(crate) fn is_mixed(&self) -> bool {
        let is_foreign =
            |run: &&DecodedRun| matches!(run.encoding, RunEncoding::Charset(charset) if charset != self.main);
        self.runs.iter().filter(is_foreign).any(|run| !self.text[run.text.clone()].is_ascii())
    }

    pub(crate) fn offset_cursor(&self) -> OffsetCursor<'_> {
        OffsetCursor::new(self)
    }

    /// For each run that `decoding` gets wrong, returns the run's charset and the affected ranges of text.
    pub(crate) fn find_misdecoded_ranges(
        &self,
        decoding: Charset,
    ) -> impl Iterator<Item = (Charset, Vec<Range<usize>>)> {
        self.runs().filter_map(move |run| {
            let RunEncoding::Charset(source) = run.encoding else { return None };
            if canonicalize_decoder(source) == canonicalize_decoder(decoding) {
                return None;
            }
            let mut ranges = Vec::with_capacity(run.text.len().min(TYPICAL_RANGE_COUNT));
            let to_page_range = |range: Range<usize>| run.text.start + range.start..run.text.start + range.end;
            if source.is_single_byte() && decoding.is_single_byte() {
                ranges.extend(find_differing_ranges(&self.body[run.bytes], source, decoding).map(to_page_range));
            } else {
                ranges.extend(find_non_ascii_runs(self.text[run.text.clone()].as_bytes()).map(to_page_range));
            }
            (!ranges.is_empty()).then_some((source, ranges))
        })
    }

    /// Returns the ranges of text that `decoding` gets wrong only because it is a subset of the browser's charset.
    pub(crate) fn find_unsupported_ranges(&self, decoding: Decoding) -> Vec<Range<usize>> {
        let (mut ranges, mut cursor) = (Vec::new(), self.offset_cursor());
        let superset = canonicalize_decoder(decoding.to_web_superset());
        let is_in_superset = |run: &DecodedRun| matches!(run.encoding, RunEncoding::Charset(charset) if canonicalize_decoder(charset) == superset);
        for DecodedRun { mut bytes, .. } in self.runs().filter(is_in_superset) {
            while let Some(character) = decoding.find_first_difference(&self.body[bytes.clone()]) {
                ranges.push(cursor.find_text_range(&(bytes.start + character.start..bytes.start + character.end)));
                bytes.start += character.end;
            }
        }
        ranges
    }
}

/// Maps charsets that share a decoder to one of them.
fn canonicalize_decoder(charset: Charset) -> Charset {
    match charset {
        Charset::Gb18030 => Charset::Gbk,
        Charset::Iso8859_8I => Charset::Iso8859_8,
        other => other,
    }
}

fn decode_run(bytes: &[u8], encoding: RunEncoding) -> Cow<'_, str> {
    match encoding {
        RunEncoding::Charset(charset) => charset.decode(bytes),
        RunEncoding::Truncated | RunEncoding::Invalid => "\u{fffd}".into(),
        RunEncoding::Edited { character, .. } => character.to_string().into(),
        RunEncoding::UnescapedByte => Charset::Windows1252.decode(bytes),
        RunEncoding::Surrogates => {
            let to_unit = |bytes: &[u8]| 0xd000 | u16::from(bytes[1] & 0x3f) << 6 | u16::from(bytes[2] & 0x3f);
            char::decode_utf16(bytes.chunks_exact(3).map(to_unit)).flatten().collect()
        }
    }
}

/// Returns the ranges of `source.decode(bytes)` on which the single-byte charsets `source` and `decoding` disagree.
fn find_differing_ranges(bytes: &[u8], source: Charset, decoding: Charset) -> impl Iterator<Item = Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut expansion = 0;
    for offset in find_non_ascii_runs(bytes).flatten() {
        let original = source.character(bytes[offset]);
        let range = offset + expansion..offset + expansion + original.len_utf8();
        expansion += original.len_utf8() - 1;
        match ranges.last_mut() {
            _ if original == decoding.character(bytes[offset]) => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => ranges.push(range),
        }
    }
    ranges.into_iter()
}
