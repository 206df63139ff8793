//! Copies records without their credentials. A record that has none is copied byte for byte.

mod record;
mod text;

use std::io::{self, Read};

use record::{RedactedRecord, is_redaction_range_buffered, redact_record};

use crate::Parameter;
use crate::archive::verify_digests::{DigestMismatch, verify_stored_block};
use crate::archive::writer::{DigestScope, Encoded, Encoder, WriteError};
use crate::archive::{Format, OwnedRecord, Problem, Reader, Record};

/// The number of bytes first read from a streamed block. It doubles until the HTTP header or the crawler's text fits.
const INITIAL_READ_BYTES: u64 = 64 << 10;

/// Returns true if [`redact_buffered_record`] cannot handle `record`, which then needs a [`StreamedRedaction`].
pub(super) fn needs_streaming(record: &Record<'_>) -> bool {
    !record.is_whole() || record.header.segment_number() == Some(1)
}

/// Encodes `record` without its credentials. Returns `None` if it has none.
pub(super) fn redact_buffered_record(
    record: &Record<'_>,
    reader: &Reader,
    encoder: &Encoder,
) -> Option<Result<Encoded, WriteError>> {
    let RedactedRecord { header, prefix: mut block, suffix_offset } = redact_record(record)?;
    block.extend_from_slice(suffix_offset.map_or(&[], |offset| &record.block[offset..]));
    Some(encoder.encode_replacement(record, header, &block, select_digest_scope(record, reader)))
}

/// A record that fails its block digest keeps that digest, since a new one would certify corrupt bytes.
fn select_digest_scope(record: &Record<'_>, reader: &Reader) -> DigestScope {
    match verify_stored_block(record, reader) {
        Err(DigestMismatch::Corrupt(_)) => DigestScope::Neither,
        _ => DigestScope::Block,
    }
}

/// The redacted version of a large or segmented record, whose block is read again from its input.
pub(super) struct StreamedRedaction {
    redaction: RedactedRecord,
    /// The part of the original block that follows `redaction.prefix`.
    suffix: Box<dyn Read>,
    digest_scope: DigestScope,
    /// Whether the segments become one record. Redaction changes the total length, which only the last segment states.
    pub joins_segments: bool,
}

impl StreamedRedaction {
    /// Reads the start of the block of `record`. Returns `None` if the record has no credentials.
    pub fn open(record: &OwnedRecord, reader: &Reader) -> Result<Option<Self>, Problem> {
        let record = record.as_record();
        let is_first_segment = record.header.segment_number() == Some(1);
        // The first pass has reported any missing segments.
        let joined = is_first_segment.then(|| reader.stream_joined(record.input, record.locator).ok()).flatten();
        let joins_segments = joined.is_some();
        let stored = joined.map_or_else(|| reader.stream(record.input, record.locator), Ok)?;
        let mut block: Box<dyn Read> = match record.format {
            Format::Funnelback => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            _ => Box::new(stored),
        };
        let (buffer, block_len) = read_block_start(&record, &mut block, reader.options().limits.max_block)
            .map_err(|cause| describe_read_error(&record, &cause))?;
        let Some(mut redaction) = redact_record(&Record { block: &buffer, block_len, ..record.clone() }) else {
            return Ok(None);
        };
        // A Funnelback block of this size is written uncompressed.
        redaction.header.remove("Uncompressed-Content-Length");
        if joins_segments {
            redaction.header.remove("WARC-Segment-Number");
            redaction.header.remove("WARC-Segment-Total-Length");
        }
        let suffix: Box<dyn Read> = match redaction.suffix_offset {
            Some(offset) => Box::new(io::Cursor::new(buffer[offset..].to_vec()).chain(block)),
            None => Box::new(io::empty()),
        };
        Ok(Some(Self { redaction, suffix, digest_scope: select_digest_scope(&record, reader), joins_segments }))
    }

    /// Reads the rest of the block and encodes the record.
    pub fn encode_record(self, encoder: &Encoder) -> Result<Encoded, WriteError> {
        let RedactedRecord { header, prefix, .. } = self.redaction;
        encoder.encode_stream_with_digest_scope(header, prefix.chain(self.suffix), self.digest_scope)
    }
}

/// Returns the problem for a record that is omitted because its block could not be read.
pub(super) fn describe_read_error(record: &Record<'_>, cause: &io::Error) -> Problem {
    record.problem(format!("a {} record could not be redacted, and was left out: {cause}", record.header.type_name()))
}

/// Reads as much of `block` as redaction has to examine, up to `max_bytes`. Also returns the length of the whole block,
/// or `u64::MAX` if there is more.
fn read_block_start(record: &Record<'_>, block: &mut impl Read, max_bytes: u64) -> io::Result<(Vec<u8>, u64)> {
    let (mut buffer, mut target_len) = (Vec::new(), INITIAL_READ_BYTES);
    loop {
        block.take(target_len - buffer.len() as u64).read_to_end(&mut buffer)?;
        let block_len = Some(buffer.len() as u64).filter(|&len| len < target_len).unwrap_or(u64::MAX);
        if is_redaction_range_buffered(&Record { block: &buffer, block_len, ..record.clone() }) {
            return Ok((buffer, block_len));
        }
        if target_len > max_bytes {
            let hint = format!("raise it {}, or disable redaction {}", Parameter::MaxBlock, Parameter::KeepCredentials);
            return Err(io::Error::other(format!("its text is over the limit of {max_bytes} bytes; {hint}")));
        }
        target_len = target_len.saturating_mul(2).min(max_bytes.saturating_add(1));
    }
}
