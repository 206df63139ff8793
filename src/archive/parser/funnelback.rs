//! Funnelback's layout: a plain WARC file in which each block is a gzip stream.

use super::{BLOCK_PREFIX_SIZE, NeedsBlock, ParseError, ParsedRecord, RecordParser, describe_record};
use crate::archive::decompress::{GZIP_MAGIC, GzipDecoder, StreamError};
use crate::archive::header::parse_decimal;
use crate::archive::{Format, Header, RecordType};

const SIZE_FIELD: &str = "Uncompressed-Content-Length";
const DECODE_STEP_SIZE: usize = 256 << 10;

/// Returns true if `block` is compressed by Funnelback. An HTTP message never starts with the gzip magic, but a
/// resource or an FTP download may.
pub fn is_compressed_block(header: &Header<'_>, block: &[u8]) -> bool {
    let is_http = || header.target_uri().is_some_and(|uri| uri.starts_with(b"http"));
    block.starts_with(GZIP_MAGIC)
        && header.segment_number().is_none()
        && (header.get(SIZE_FIELD).is_some() || header.record_type() == RecordType::Response && is_http())
}

fn get_declared_uncompressed_len(header: &Header<'_>) -> Option<u64> {
    header.get(SIZE_FIELD).and_then(parse_decimal)
}

/// Inflates blocks into a reusable buffer.
#[derive(Default)]
pub struct BlockDecompressor {
    decoder: Option<Box<GzipDecoder>>,
    buffer: Vec<u8>,
    len: usize,
}

impl BlockDecompressor {
    /// Returns whether `compressed` was fully decompressed within `max_len` bytes, or `None` if it is corrupt or
    /// truncated.
    pub fn inflate_block(&mut self, mut compressed: &[u8], max_len: u64) -> Option<bool> {
        let decoder = self.decoder.get_or_insert_default();
        decoder.reset();
        self.len = 0;
        while self.len as u64 <= max_len {
            self.buffer.resize(self.buffer.len().max(self.len + DECODE_STEP_SIZE), 0);
            let progress = decoder
                .decompress_member_bytes(compressed, &mut self.buffer[..self.len + DECODE_STEP_SIZE], self.len)
                .ok()?;
            compressed = &compressed[progress.consumed..];
            self.len += progress.produced;
            if progress.is_finished && compressed.starts_with(GZIP_MAGIC) {
                decoder.reset();
            } else if progress.is_finished {
                return Some(self.len as u64 <= max_len);
            } else if progress.produced == 0 && progress.consumed == 0 {
                return None;
            }
        }
        Some(false)
    }

    pub fn get_decompressed_bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl RecordParser<'_> {
    /// Inflates the block if it is compressed by Funnelback.
    pub(super) fn decompress_block(
        &mut self,
        parsed: &mut ParsedRecord,
        needs_block: NeedsBlock<'_>,
    ) -> Result<(), ParseError> {
        let is_whole = parsed.is_in_stream && parsed.header.format == Format::Warc && !parsed.is_corrupt;
        if !is_whole
            || !is_compressed_block(
                &self.get_header(&parsed.header),
                &self.buffers.stream.buffered_bytes()[parsed.header.len..][..parsed.buffered_len],
            )
        {
            return Ok(());
        }
        let mut decompressor = std::mem::take(&mut self.buffers.block_decompressor);
        let (header, limits) = (self.get_header(&parsed.header), &self.archive_file.limits);
        let compressed = &self.buffers.stream.buffered_bytes()[parsed.header.len..][..parsed.buffered_len];
        let mut result = decompressor.inflate_block(compressed, self.always_buffered_size.min(limits.max_block));
        let mut is_out_of_bounds = false;
        if result == Some(false)
            && needs_block(
                &header,
                &decompressor.get_decompressed_bytes()
                    [..decompressor.get_decompressed_bytes().len().min(BLOCK_PREFIX_SIZE)],
            )
        {
            result = decompressor.inflate_block(compressed, limits.max_block.min(self.max_buffered_size));
            is_out_of_bounds = result == Some(false) && self.max_buffered_size < limits.max_block;
            parsed.error_message =
                (result == Some(false)).then(|| limits.format_block_limit_error(&describe_record(&header)));
        }
        let len = decompressor.get_decompressed_bytes().len() as u64;
        match result {
            Some(true) => parsed.block_len = len,
            Some(false) => parsed.block_len = get_declared_uncompressed_len(&header).unwrap_or(0).max(len + 1),
            None => {
                parsed.is_corrupt = true;
                parsed.error_message = Some(format!("the gzip block of {} is corrupt", describe_record(&header)));
            }
        }
        parsed.header.format = Format::Funnelback;
        self.buffers.block_decompressor = decompressor;
        if is_out_of_bounds {
            Err(ParseError::from_stream_error(parsed.header.position, StreamError::OutOfBounds))
        } else {
            Ok(())
        }
    }
}
