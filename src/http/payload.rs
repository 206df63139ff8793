//! Decodes a stored body to its payload. Headers often declare the wrong codings, so each is checked against the bytes.

use std::io::{self, BufRead, BufReader, Read};

use super::chunked::{self, ChunkFraming};
use super::content_coding::{BodyDecompressError, Coding, DecompressionBuffer, Decompressors};
use super::{ContentType, Head, Kind, sniff};
use crate::Parameter;
use crate::archive::Limits;

/// Maximum total capacity of the buffers that a decoder keeps between pages.
const MAX_RETAINED_BYTES: usize = 8 << 20;

/// An error in decoding a [`Payload`]. If ignored, it would be indistinguishable from mojibake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    /// The stored body is truncated inside this coding. The payload is a correct prefix.
    #[error("the body is truncated inside its {0} coding")]
    BreaksOff(Coding),
    /// This coding could not be decoded, and is still applied to the payload.
    #[error("the {0} coding of the body is corrupt")]
    Corrupt(Coding),
    /// A text type has a compressed body, and the header does not declare the coding.
    #[error("the body is still compressed with {0}, which its HTTP header does not declare")]
    StillCompressed(Coding),
    /// The body is not text, and the header declares an unsupported coding.
    #[error("the body has a content coding other than gzip, deflate, br and zstd")]
    UnknownCoding,
    /// More compressions are stacked than the limit allows.
    #[error("the body has more than {0} compressions, one inside the other; raise the limit {limit} to check it", limit = Parameter::MaxCodings)]
    TooManyCodings(usize),
    /// The payload is over the limit, in bytes.
    #[error("the payload is larger than the limit of {0} bytes; raise the limit {limit} to check it", limit = Parameter::MaxBlock)]
    TooLarge(usize),
    /// The response has status 206, and its range is not the whole resource.
    #[error(
        "the response has status 206 and holds only a range of the page; fetch all of it, or skip its URL {}",
        Parameter::Exclude
    )]
    PartialContent,
    /// The stored body is far shorter than its HTTP header declares, and the record has no `WARC-Truncated`.
    #[error("the body has {stored} of the {declared} bytes that its HTTP header declares, and no WARC-Truncated")]
    ShortBody {
        /// The length of the stored body.
        stored: u64,
        /// The value of Content-Length, or the length in Content-Range.
        declared: u64,
    },
}

/// A body after decoding its transfer and content codings.
#[derive(Clone, Copy, Debug)]
pub struct Payload<'a> {
    /// The bytes that `cat` prints and that offsets refer to.
    pub bytes: &'a [u8],
    /// The decoding error, if `bytes` may differ from what the server sent.
    pub doubt: Option<Doubt>,
    undone: &'a [Coding],
}

impl<'a> Payload<'a> {
    /// Creates a payload from a body that has no codings.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self { bytes, doubt: None, undone: &[] }
    }

    /// Returns the codings that were decoded, outermost first. The header may declare others.
    pub fn undone(&self) -> &'a [Coding] {
        self.undone
    }

    /// Decodes the same codings from the stream `stored`. For a body that is too large to buffer, decode a prefix and
    /// then pass the whole body here.
    pub fn stream<'r, R: BufRead + 'r>(&self, stored: R) -> io::Result<Box<dyn BufRead + 'r>> {
        const BUFFER_BYTES: usize = 64 << 10;
        self.undone.iter().try_fold(Box::new(stored) as Box<dyn BufRead>, |encoded, coding| {
            let decoded: Box<dyn Read> = match coding {
                Coding::Chunked => Box::new(chunked::ChunkedReader::new(encoded)),
                Coding::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(encoded)),
                Coding::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(encoded)),
                Coding::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(encoded)),
                Coding::Brotli => Box::new(brotli_decompressor::Decompressor::new(encoded, BUFFER_BYTES)),
                Coding::Zstd => Box::new(zstd::Decoder::with_buffer(encoded)?),
            };
            Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, decoded)) as Box<dyn BufRead>)
        })
    }
}

/// Decodes bodies, reusing its buffers and decompressors. Use one per thread.
pub struct Decoder {
    limit: usize,
    max_codings: usize,
    dechunked: Vec<u8>,
    decompressed: DecompressionBuffer,
    spare: DecompressionBuffer,
    decompressors: Decompressors,
    declared_codings: Vec<Coding>,
    decoded_codings: Vec<Coding>,
}

impl Decoder {
    /// Creates a decoder limited to [`max_block`](Limits::max_block) bytes and [`max_codings`](Limits::max_codings).
    pub fn new(limits: &Limits) -> Self {
        let (limit, max_codings) = (limits.max_block.try_into().unwrap_or(usize::MAX), limits.max_codings);
        let (dechunked, decompressed, spare, decompressors, declared_codings, undone) = Default::default();
        Self {
            limit,
            max_codings,
            dechunked,
            decompressed,
            spare,
            decompressors,
            declared_codings,
            decoded_codings: undone,
        }
    }

    /// Returns the maximum payload size in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Decodes `stored`, the body that follows `header`.
    pub fn decode<'a>(&'a mut self, header: &Head, stored: &'a [u8]) -> Payload<'a> {
        let mut payload = Payload::plain(stored);
        if stored.is_empty() || !(header.declares_codings() || chunked::has_chunked_framing(stored)) {
            return payload;
        }
        self.release_oversized_buffers();
        let mut declaration = self.parse_declared_codings(header);
        self.decoded_codings.clear();
        if (declaration.chunked || chunked::has_chunked_framing(stored))
            && dechunk_payload(&mut payload, declaration.chunked, &mut self.dechunked)
        {
            self.decoded_codings.push(Coding::Chunked);
        }

        let mut is_decompressed = false;
        for &declared in self.declared_codings.iter().rev() {
            let compressed = if is_decompressed { self.decompressed.bytes() } else { payload.bytes };
            let Some(coding) = declared.resolve_from_magic(compressed).filter(|_| !compressed.is_empty()) else {
                declaration.deferred_error.get_or_insert(Doubt::Corrupt(declared));
                continue;
            };
            let error = match self.decompressors.decompress_body(coding, compressed, &mut self.spare, self.limit) {
                Ok(()) => None,
                Err(BodyDecompressError::TooLarge) => Some(Doubt::TooLarge(self.limit)),
                Err(failure) if is_uncompressed_body(header, compressed, failure, self.spare.bytes()) => continue,
                Err(BodyDecompressError::Truncated) => Some(Doubt::BreaksOff(coding)),
                Err(BodyDecompressError::Corrupt) => Some(Doubt::Corrupt(coding)),
            };
            payload.doubt = error;
            if matches!(error, Some(Doubt::Corrupt(_))) {
                break;
            }
            std::mem::swap(&mut self.decompressed, &mut self.spare);
            is_decompressed = true;
            self.decoded_codings.push(coding);
            if matches!(error, Some(Doubt::TooLarge(_))) {
                break;
            }
        }
        payload.undone = &self.decoded_codings;
        if is_decompressed {
            payload.bytes = self.decompressed.bytes();
        }
        if let Some(error) = declaration.deferred_error
            && !matches_media_type(header, payload.bytes)
        {
            payload.doubt.get_or_insert(error);
        }
        payload
    }

    /// Stores the compressions that `header` declares in `self.declared_codings`.
    fn parse_declared_codings(&mut self, header: &Head) -> CodingDeclaration {
        let mut declaration = CodingDeclaration { chunked: false, deferred_error: None };
        self.declared_codings.clear();
        for name in header.list_declared_codings() {
            match Coding::from_name(name) {
                Some(Coding::Chunked) => declaration.chunked = true,
                Some(_) if self.declared_codings.len() == self.max_codings => {
                    declaration.deferred_error = Some(Doubt::TooManyCodings(self.max_codings))
                }
                Some(coding) => self.declared_codings.push(coding),
                None if is_identity_coding(name) => {}
                None => declaration.deferred_error = Some(Doubt::UnknownCoding),
            }
        }
        declaration
    }

    fn release_oversized_buffers(&mut self) {
        if self.dechunked.capacity() + self.decompressed.capacity() + self.spare.capacity() > MAX_RETAINED_BYTES {
            (self.dechunked, self.decompressed, self.spare) = Default::default();
        }
    }
}

struct CodingDeclaration {
    chunked: bool,
    /// The error to report if the body is unreadable and a declared coding was not tried.
    deferred_error: Option<Doubt>,
}

/// Returns true if a stream without a magic number failed because it was never compressed, not because it is corrupt.
fn is_uncompressed_body(header: &Head, compressed: &[u8], failure: BodyDecompressError, decompressed: &[u8]) -> bool {
    // A stream of uncompressed blocks differs from text only in its length prefix.
    let starts_with_control = || compressed.iter().take(4).any(|&byte| byte < b' ' && !b"\t\r\n".contains(&byte));
    match failure {
        _ if Coding::from_magic(compressed).is_some() => false,
        BodyDecompressError::Truncated if !decompressed.is_empty() => {
            !starts_with_control() && sniff::is_text_or_known_format(compressed)
        }
        _ => matches_media_type(header, compressed),
    }
}

/// Returns true if `bytes` is plausible for the media type in `header`. Any bytes are plausible for a non-text type.
fn matches_media_type(header: &Head, bytes: &[u8]) -> bool {
    let is_other_type = |content_type: ContentType| Kind::of_media_type(&content_type.media_type).is_none();
    sniff::is_text_or_known_format(bytes) || ContentType::extract(header.content_types()).is_some_and(is_other_type)
}

/// Returns true if `name` denotes no coding. Some servers put a charset in Content-Encoding by mistake.
fn is_identity_coding(name: &[u8]) -> bool {
    ["", "identity", "none", "binary"].iter().any(|word| name.eq_ignore_ascii_case(word.as_bytes()))
        || encoding_rs::Encoding::for_label(name).is_some()
}

/// Decodes the chunked framing of `payload` into `dechunked`, and returns true on success. Unless `is_declared`, the
/// framing must be complete and valid, which does not happen by chance.
fn dechunk_payload<'a>(payload: &mut Payload<'a>, is_declared: bool, dechunked: &'a mut Vec<u8>) -> bool {
    match (chunked::decode_body(payload.bytes, dechunked), is_declared) {
        (ChunkFraming::Complete, _) | (ChunkFraming::Unterminated, true) => {}
        (ChunkFraming::Truncated, true) => payload.doubt = Some(Doubt::BreaksOff(Coding::Chunked)),
        (ChunkFraming::Invalid, true) => {
            payload.doubt = Some(Doubt::Corrupt(Coding::Chunked));
            return false;
        }
        _ => return false,
    }
    payload.bytes = dechunked;
    true
}
