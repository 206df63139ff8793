//! Incremental verification of `WARC-Block-Digest` and `WARC-Payload-Digest`.

use std::io::{self, Read};

use super::digest::{BLOCK_DIGEST, Digest, DigestHasher, PAYLOAD_DIGEST};
use super::{Format, Header, Reader, Record, RecordType};
use crate::http::{ChunkedDecoder, HeaderEndScanner};

/// A failed digest verification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DigestMismatch {
    /// The block digest does not match, or the payload digest does not match and there is no block digest.
    Corrupt(&'static str),
    /// The block digest matches, so only the payload digest is wrong.
    PayloadOnly,
    /// This field names an unknown algorithm, or its value is malformed.
    Unparsable(&'static str),
}

impl DigestMismatch {
    pub fn invalidates_record(self) -> bool {
        matches!(self, Self::Corrupt(_))
    }

    /// Returns what is wrong with the record, as a clause for a problem message.
    pub fn describe_cause(self) -> String {
        match self {
            Self::Corrupt(field) => format!("it does not match its {field}"),
            Self::PayloadOnly => format!("it does not match its {PAYLOAD_DIGEST}"),
            Self::Unparsable(field) => format!("its {field} has an unknown algorithm or encoding"),
        }
    }

    pub fn format_message(self, record: &str) -> String {
        match self {
            Self::Corrupt(field) => format!("{record} does not match its {field}, and was left out"),
            Self::PayloadOnly => format!("{record} does not match its {PAYLOAD_DIGEST}, though its block is intact"),
            Self::Unparsable(field) => {
                format!("the {field} of {record} has an unknown algorithm or encoding, and was not checked")
            }
        }
    }
}

/// Checks `block` against `field`, the value of a `WARC-Block-Digest`. Reads nothing if `field` is absent or unparsable.
pub(crate) fn verify_block_digest(
    field: Option<&[u8]>,
    mut block: impl Read,
) -> io::Result<Result<(), DigestMismatch>> {
    let Some(field) = field else { return Ok(Ok(())) };
    let Some(expected) = Digest::parse(field) else { return Ok(Err(DigestMismatch::Unparsable(BLOCK_DIGEST))) };
    let mut hasher = DigestHasher::new(expected.algorithm);
    io::copy(&mut block, &mut hasher)?;
    Ok(if hasher.finish() == expected { Ok(()) } else { Err(DigestMismatch::Corrupt(BLOCK_DIGEST)) })
}

/// Checks the block digest of `record`, or of its first segment. A block that is not in memory is read from `reader`,
/// and counts as a mismatch if that fails.
pub(crate) fn verify_stored_block(record: &Record<'_>, reader: &Reader) -> Result<(), DigestMismatch> {
    let Some(field) = record.header.get(BLOCK_DIGEST) else { return Ok(()) };
    // `raw` has the stored bytes, where `block` may be decompressed or joined.
    let stored_block = || record.raw.get(record.raw.len().checked_sub(record.header.content_length() as usize)?..);
    let result = match record.is_whole().then(stored_block).flatten() {
        Some(block) => verify_block_digest(Some(field), block).ok(),
        None => {
            reader.stream(record.input, record.locator).ok().and_then(|it| verify_block_digest(Some(field), it).ok())
        }
    };
    result.unwrap_or(Err(DigestMismatch::Corrupt(BLOCK_DIGEST)))
}

/// Checks the block digest and the payload digest of `record`, whose whole block must be in memory.
pub(crate) fn verify_record_digests(record: &Record<'_>, reader: &Reader) -> Result<(), DigestMismatch> {
    verify_stored_block(record, reader)?;
    let is_one_segment = record.header.segment_number().is_some() && record.format != Format::Segmented;
    let mut verifier = DigestVerifier { block: None, ..DigestVerifier::new(&record.header, !is_one_segment) };
    verifier.update(record.block);
    verifier.finish()
}

/// Verifies the digests of a record incrementally.
pub(super) struct DigestVerifier {
    block: Option<(Digest, DigestHasher)>,
    unparsable_field: Option<&'static str>,
    payload: Option<PayloadHashers>,
}

/// WARC writers define the payload differently, so each interpretation is hashed and any of them may match.
struct PayloadHashers {
    expected: Digest,
    /// The whole block, for records that are not HTTP messages.
    whole_block: Option<DigestHasher>,
    stored_body: DigestHasher,
    dechunked_body: DigestHasher,
    header_scanner: HeaderEndScanner,
    chunked_decoder: ChunkedDecoder,
}

impl DigestVerifier {
    /// `is_whole_record` is false for a single segment, whose payload digest covers all segments.
    pub fn new(header: &Header<'_>, is_whole_record: bool) -> Self {
        let field = |name| header.get(name).and_then(Digest::parse).map(|digest| (digest.algorithm, digest));
        // The digest of a revisit describes its original, and that of a truncated record may describe the full
        // response.
        let has_payload = is_whole_record && header.record_type() != RecordType::Revisit && !header.is_truncated();
        let is_http = header
            .content_type()
            .is_some_and(|content_type| content_type.to_ascii_lowercase().starts_with(b"application/http"));
        Self {
            unparsable_field: [BLOCK_DIGEST, PAYLOAD_DIGEST]
                .into_iter()
                .find(|name| header.get(name).is_some() && field(*name).is_none()),
            block: field(BLOCK_DIGEST).map(|(algorithm, expected)| (expected, DigestHasher::new(algorithm))),
            payload: field(PAYLOAD_DIGEST).filter(|_| has_payload).map(|(algorithm, expected)| PayloadHashers {
                expected,
                whole_block: (!is_http).then(|| DigestHasher::new(algorithm)),
                stored_body: DigestHasher::new(algorithm),
                dechunked_body: DigestHasher::new(algorithm),
                header_scanner: HeaderEndScanner::default(),
                chunked_decoder: ChunkedDecoder::new_lenient(),
            }),
        }
    }

    /// Creates a verifier for joined segments, whose block digests were verified individually.
    pub fn for_payload_only(header: &Header<'_>) -> Self {
        Self { block: None, unparsable_field: None, ..Self::new(header, true) }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        if let Some((_, hasher)) = &mut self.block {
            hasher.update(bytes);
        }
        if let Some(payload) = &mut self.payload {
            if let Some(whole) = &mut payload.whole_block {
                whole.update(bytes);
            }
            let body = payload.header_scanner.skip_header(bytes);
            payload.stored_body.update(body);
            payload.chunked_decoder.decode_fragment(body, |data| payload.dechunked_body.update(data));
        }
    }

    pub fn finish(self) -> Result<(), DigestMismatch> {
        let block = self.block.map(|(expected, hasher)| hasher.finish() == expected);
        let payload = self.payload.is_none_or(
            |PayloadHashers {
                 expected,
                 whole_block: whole,
                 stored_body: stored,
                 dechunked_body: dechunked,
                 chunked_decoder,
                 ..
             }| {
                let dechunked = (!chunked_decoder.has_error()).then_some(dechunked);
                [Some(stored), dechunked, whole].into_iter().flatten().any(|hasher| hasher.finish() == expected)
            },
        );
        match (block, payload) {
            (Some(false), _) => Err(DigestMismatch::Corrupt(BLOCK_DIGEST)),
            (None, false) => Err(DigestMismatch::Corrupt(PAYLOAD_DIGEST)),
            (Some(true), false) => Err(DigestMismatch::PayloadOnly),
            (_, true) => self.unparsable_field.map_or(Ok(()), |field| Err(DigestMismatch::Unparsable(field))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::digest::DigestAlgorithm;

    const CHUNKED: &[u8] = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\n\r\n";

    fn verify_block(fields: &str, block: &[u8]) -> Result<(), DigestMismatch> {
        let header_text =
            format!("WARC/1.1\r\nWARC-Type: response\r\n{fields}\r\nContent-Length: {}\r\n\r\n", block.len());
        let mut verifier = DigestVerifier::new(&Header::parse(header_text.as_bytes()).unwrap(), true);
        block.chunks(3).for_each(|fragment| verifier.update(fragment));
        verifier.finish()
    }

    fn compute_sha1(bytes: &[u8]) -> String {
        Digest::compute(DigestAlgorithm::Sha1, bytes).to_string()
    }

    #[test]
    fn digests_are_verified_in_every_encoding() {
        for digest in [
            "sha1:VGMT4NSHA2AWVOR6EVYXQUGCNSONBWE5",
            "SHA-1:a9993e364706816aba3e25717850c26c9cd0d89d",
            "sha1:qZk+NkcGgWq6PiVxeFDCbJzQ2J0=",
            "sha1:qZk-NkcGgWq6PiVxeFDCbJzQ2J0",
            "md5:900150983CD24FB0D6963F7D28E17F72",
            "sha-256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        ] {
            assert_eq!(verify_block(&format!("{BLOCK_DIGEST}: {digest}"), b"abc"), Ok(()), "{digest}");
            assert_eq!(
                verify_block(&format!("{BLOCK_DIGEST}: {digest}"), b"abd"),
                Err(DigestMismatch::Corrupt(BLOCK_DIGEST)),
                "{digest}"
            );
        }
    }

    #[test]
    fn an_unknown_algorithm_fails_verification() {
        assert_eq!(
            verify_block(&format!("{BLOCK_DIGEST}: whirlpool:00"), b"abc"),
            Err(DigestMismatch::Unparsable(BLOCK_DIGEST))
        );
    }

    #[test]
    fn a_payload_digest_may_cover_the_chunk_framing_or_not() {
        for payload in [&b"abc"[..], b"2;x=y\r\nab\r\n1\r\nc\r\n0\r\n\r\n"] {
            assert_eq!(verify_block(&format!("{PAYLOAD_DIGEST}: {}", compute_sha1(payload)), CHUNKED), Ok(()));
        }
        let mismatched_field = format!("{PAYLOAD_DIGEST}: {}", compute_sha1(b"ab"));
        assert_eq!(verify_block(&mismatched_field, CHUNKED), Err(DigestMismatch::Corrupt(PAYLOAD_DIGEST)));
        assert_eq!(
            verify_block(&format!("{mismatched_field}\r\n{BLOCK_DIGEST}: {}", compute_sha1(CHUNKED)), CHUNKED),
            Err(DigestMismatch::PayloadOnly)
        );
    }
}
