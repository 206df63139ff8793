//! Converts between payload offsets and text offsets without building a table.
//!
//! A *boundary* is a pair of offsets that splits payload and text alike. An offset between two boundaries is rounded
//! to one of them, so results are monotonic, lie on character boundaries and do not depend on earlier queries.

use std::ops::Range;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::decoded_page::{DecodedPage, DecodedRun};
use crate::charset::{Charset, RunEncoding};

/// The maximum number of text bytes that one payload byte decodes to.
const MAX_EXPANSION: usize = 3;

/// An upper bound on the payload bytes that a decoder buffers plus those up to the next boundary.
const SKIP_MARGIN: usize = 12;

/// The minimum distance in the payload between two checkpoints.
const CHECKPOINT_INTERVAL: usize = if cfg!(test) { 8 } else { 512 };

const REPLACEMENT_LEN: usize = char::REPLACEMENT_CHARACTER.len_utf8();

#[derive(Clone, Copy, Default)]
struct CharBoundary {
    payload: usize,
    text: usize,
}

/// The offset to convert.
#[derive(Clone, Copy)]
enum OffsetQuery {
    Payload(usize),
    Text(usize),
}

impl OffsetQuery {
    /// Returns the distance from `boundary` to the offset, or `None` if `boundary` lies after it.
    fn compute_distance_from(self, boundary: CharBoundary) -> Option<usize> {
        match self {
            Self::Payload(offset) => offset.checked_sub(boundary.payload),
            Self::Text(offset) => offset.checked_sub(boundary.text),
        }
    }
}

/// A cursor over a payload and its text. Queries in ascending order take linear time in total.
pub(crate) struct OffsetCursor<'a> {
    page: &'a DecodedPage<'a>,
    /// The payload offset at which the run of the last query starts.
    run_start: Option<usize>,
    /// The last boundary at or before the last query.
    floor: CharBoundary,
    /// Earlier values of `floor` in this run, in ascending order. A backward query restarts from one of them.
    checkpoints: Vec<CharBoundary>,
    /// Created for runs whose boundaries only a decoder can find.
    stream: Option<BoundaryStream>,
}

impl<'a> OffsetCursor<'a> {
    pub(super) fn new(page: &'a DecodedPage<'a>) -> Self {
        Self { page, run_start: None, floor: CharBoundary::default(), checkpoints: Vec::new(), stream: None }
    }

    /// Returns the payload offset of the character at `text_offset`.
    pub(crate) fn find_payload_offset(&mut self, text_offset: usize) -> usize {
        self.seek_boundaries(OffsetQuery::Text(text_offset))[0].payload
    }

    /// Returns the smallest payload range that decodes to all of `range`.
    pub(crate) fn find_payload_range(&mut self, range: &Range<usize>) -> Range<usize> {
        let start = self.find_payload_offset(range.start);
        let [floor, ceiling] = self.seek_boundaries(OffsetQuery::Text(range.end));
        start..if floor.text >= range.end { floor.payload } else { ceiling.payload }
    }

    /// Returns the text of the characters that overlap the payload `range`.
    pub(crate) fn find_text_range(&mut self, range: &Range<usize>) -> Range<usize> {
        let start = self.seek_boundaries(OffsetQuery::Payload(range.start))[0].text;
        let [floor, ceiling] = self.seek_boundaries(OffsetQuery::Payload(range.end));
        start..if floor.payload >= range.end { floor.text } else { ceiling.text }
    }

    /// Returns the last boundary at or before `query`, and the next one.
    fn seek_boundaries(&mut self, query: OffsetQuery) -> [CharBoundary; 2] {
        let DecodedPage { body, text, .. } = self.page;
        let page_end = CharBoundary { payload: body.len(), text: text.len() };
        if query.compute_distance_from(page_end).is_some() {
            return [page_end; 2];
        }
        let start_of = |run: &DecodedRun| CharBoundary { payload: run.bytes.start, text: run.text.start };
        let run = self.page.find_run(|run| query.compute_distance_from(start_of(run)).is_some());
        if self.run_start.replace(run.bytes.start) != Some(run.bytes.start) {
            (self.floor, self.stream) = (start_of(&run), None);
            self.checkpoints.clear();
        }
        // ISO-2022-JP is the one charset whose decoder cannot start at any boundary.
        if run.encoding != RunEncoding::Charset(Charset::Iso2022Jp)
            && self.floor.payload
                >= self.checkpoints.last().map_or(run.bytes.start, |last| last.payload) + CHECKPOINT_INTERVAL
        {
            self.checkpoints.push(self.floor);
        }
        let count = self.checkpoints.partition_point(|&checkpoint| query.compute_distance_from(checkpoint).is_some());
        let restart = self.checkpoints[..count].last().copied().unwrap_or_else(|| start_of(&run));
        if query.compute_distance_from(self.floor).is_none() || restart.payload > self.floor.payload {
            (self.floor, self.stream) = (restart, None);
        }
        let (floor, distance) = (self.floor, query.compute_distance_from(self.floor).unwrap_or_default());
        let advance = |from: CharBoundary, payload, text| CharBoundary {
            payload: from.payload + payload,
            text: from.text + text,
        };
        let character_len = |offset: usize| text.ceil_char_boundary(offset + 1) - offset;
        let ceiling = match run.encoding {
            // Decoding never shortens UTF-8, so equal lengths mean equal offsets.
            RunEncoding::Charset(Charset::Utf8) if run.bytes.len() == run.text.len() => {
                let len = text.floor_char_boundary(floor.text + distance) - floor.text;
                self.floor = advance(floor, len, len);
                advance(self.floor, character_len(self.floor.text), character_len(self.floor.text))
            }
            RunEncoding::Truncated
            | RunEncoding::Invalid
            | RunEncoding::Edited { .. }
            | RunEncoding::UnescapedByte
            | RunEncoding::Charset(Charset::Replacement) => CharBoundary { payload: run.bytes.end, text: run.text.end },
            RunEncoding::Charset(charset) => match charset.to_encoding_rs().filter(|_| !charset.is_single_byte()) {
                Some(encoding) => {
                    let stream = self.stream.get_or_insert_with(|| BoundaryStream::new(encoding, floor));
                    while query.compute_distance_from(stream.boundary).is_some() {
                        self.floor = stream.boundary;
                        stream.advance_to_offset(query, &body[..run.bytes.end], run.text.end);
                    }
                    stream.boundary
                }
                None => {
                    self.floor = match query {
                        OffsetQuery::Payload(end) => {
                            advance(floor, distance, charset.decode(&body[floor.payload..end]).len())
                        }
                        OffsetQuery::Text(end) => {
                            let skipped = &text[floor.text..text.floor_char_boundary(end)];
                            advance(floor, skipped.chars().count(), skipped.len())
                        }
                    };
                    advance(self.floor, 1, character_len(self.floor.text))
                }
            },
            RunEncoding::Surrogates => {
                let count = distance / if matches!(query, OffsetQuery::Payload(_)) { 6 } else { 4 };
                self.floor = advance(floor, 6 * count, 4 * count);
                advance(self.floor, 6, 4)
            }
        };
        [self.floor, ceiling]
    }
}

/// Finds the boundaries of a multi-byte charset by feeding a decoder.
struct BoundaryStream {
    decoder: Decoder,
    /// The payload consumed and the text produced so far.
    position: CharBoundary,
    /// The last boundary found. It is behind `position` while the decoder holds bytes after a malformed sequence.
    boundary: CharBoundary,
}

impl BoundaryStream {
    fn new(encoding: &'static Encoding, start: CharBoundary) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), position: start, boundary: start }
    }

    /// Moves to the next boundary, or to a later one that is not after `query`. `body` ends with the run.
    fn advance_to_offset(&mut self, query: OffsetQuery, body: &[u8], text_end: usize) {
        let expansion = if matches!(query, OffsetQuery::Text(_)) { MAX_EXPANSION } else { 1 };
        let safe_len =
            (query.compute_distance_from(self.position).unwrap_or_default() / expansion).saturating_sub(SKIP_MARGIN);
        let skip_end = body.len().min(self.position.payload + safe_len);
        while self.position.payload < skip_end {
            self.feed_decoder(&body[..skip_end]);
        }
        let previous_text = self.position.text;
        while self.position.payload < body.len() {
            let held_len = self.feed_decoder(&body[..=self.position.payload]);
            if self.position.text > previous_text {
                let payload = (self.position.payload - held_len).max(self.boundary.payload);
                self.boundary = CharBoundary { payload, ..self.position };
                return;
            }
        }
        self.boundary = CharBoundary { payload: body.len(), text: text_end };
    }

    /// Decodes `body` from `position`, at most to the next malformed sequence. Returns the number of bytes consumed
    /// after that sequence.
    fn feed_decoder(&mut self, body: &[u8]) -> usize {
        let mut buffer = [0; 256];
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(&body[self.position.payload..], &mut buffer, false);
        self.position.payload += read;
        self.position.text += written;
        let DecoderResult::Malformed(_, held_len) = result else { return 0 };
        self.position.text += REPLACEMENT_LEN;
        let encoding = self.decoder.encoding();
        if held_len == 0 || encoding == encoding_rs::ISO_2022_JP {
            return held_len.into();
        }
        // The other decoders have no state between characters, so a new one can read the held bytes again.
        self.position.payload -= usize::from(held_len);
        self.decoder = encoding.new_decoder_without_bom_handling();
        0
    }
}

#[cfg(test)]
mod tests;
