//! A loose page as one record.

use super::{BLOCK_PREFIX_SIZE, NeedsBlock, ParseError, ParsedHeader, ParsedRecord, ParserBuffers, RecordParser};
use crate::archive::Format;
use crate::archive::decompress::StreamError;
use crate::archive::file_name::find_media_type;
use crate::archive::header::synthesize_header;

impl RecordParser<'_> {
    /// Synthesizes the header of a loose page, whose length is not known yet. Returns `None` on later calls.
    pub(super) fn parse_page_header(&mut self) -> Result<Option<ParsedHeader>, ParseError> {
        if std::mem::replace(&mut self.is_finished, true) {
            return Ok(None);
        }
        let position = self.buffers.stream.get_stream_position(0);
        self.buffers
            .stream
            .fill_buffer_to_len(b"HTTP/".len())
            .map_err(|stream_error| ParseError::from_stream_error(position, stream_error))?;
        Ok(Some(self.synthesize_page_header(0)))
    }

    fn synthesize_page_header(&mut self, content_length: u64) -> ParsedHeader {
        let ParserBuffers { stream, rewritten_header, .. } = &mut *self.buffers;
        let is_response = stream.buffered_bytes().get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"HTTP/"));
        let uri = self.archive_file.get_page_uri().unwrap_or_default();
        let content_type = if is_response { Some("application/http; msgtype=response") } else { find_media_type(uri) };
        let fields: [(&str, &[u8]); 3] = [
            ("WARC-Type", if is_response { b"response" } else { b"resource" }),
            ("WARC-Target-URI", uri.as_bytes()),
            ("Content-Type", content_type.unwrap_or_default().as_bytes()),
        ];
        let index = synthesize_header(&fields, content_length, rewritten_header);
        ParsedHeader {
            position: stream.get_stream_position(0),
            len: 0,
            index,
            format: Format::Loose,
            is_rewritten: true,
        }
    }

    /// Reads a loose page, which extends to the end of its source.
    pub(super) fn read_loose_page(
        &mut self,
        header: ParsedHeader,
        needs_block: NeedsBlock<'_>,
    ) -> Result<ParsedRecord, ParseError> {
        let to_parse_error = |stream_error| ParseError::from_stream_error(header.position, stream_error);
        let limit = self.archive_file.limits.max_block;
        let exceeds = |parser: &mut Self, max_len: u64| {
            let requested_len = usize::try_from(max_len).unwrap_or(usize::MAX).saturating_add(1);
            parser
                .buffers
                .stream
                .fill_buffer_to_len(requested_len)
                .map(|data| data.len() as u64 > max_len)
                .map_err(to_parse_error)
        };
        let mut error_message = None;
        let mut is_whole = !exceeds(self, self.always_buffered_size.min(limit))?;
        let prefix = self.buffers.stream.buffered_bytes().len().saturating_sub(1).min(BLOCK_PREFIX_SIZE);
        if !is_whole && needs_block(&self.get_header(&header), &self.buffers.stream.buffered_bytes()[..prefix]) {
            is_whole = !exceeds(self, limit.min(self.max_buffered_size))?;
            if !is_whole && self.max_buffered_size < limit {
                return Err(to_parse_error(StreamError::OutOfBounds));
            }
            error_message = (!is_whole).then(|| self.archive_file.limits.format_block_limit_error("the page"));
        }
        let available_len = self.buffers.stream.buffered_bytes().len();
        let stored_len = self.archive_file.source.len();
        let len = stored_len
            .filter(|_| self.archive_file.codec.is_uncompressed())
            .unwrap_or_default()
            .max(available_len as u64);
        let buffered_len = if is_whole { available_len } else { prefix };
        let block_len = if is_whole { available_len as u64 } else { len };
        Ok(ParsedRecord {
            error_message,
            buffered_len,
            stored_len,
            ..ParsedRecord::new(self.synthesize_page_header(block_len))
        })
    }
}
