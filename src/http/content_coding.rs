//! Transfer and content codings, and their decompressors.

use std::fmt;

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use sirocco::{Format, inflate};
use zstd::stream::raw::{self, Operation};

/// A transfer or content coding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// `chunked`.
    Chunked,
    /// `gzip`.
    Gzip,
    /// `deflate` with the zlib wrapper that the standard requires.
    Zlib,
    /// `deflate` without the wrapper, as some servers send it.
    Deflate,
    /// `br`.
    Brotli,
    /// `zstd`.
    Zstd,
}

impl Coding {
    pub(super) fn from_name(name: &[u8]) -> Option<Self> {
        const NAMES: [(&str, Coding); 7] = [
            ("chunked", Coding::Chunked),
            ("gzip", Coding::Gzip),
            ("br", Coding::Brotli),
            ("zstd", Coding::Zstd),
            ("deflate", Coding::Deflate),
            ("x-gzip", Coding::Gzip),
            ("x-deflate", Coding::Deflate),
        ];
        NAMES.iter().find(|(candidate, _)| name.eq_ignore_ascii_case(candidate.as_bytes())).map(|&(_, coding)| coding)
    }

    /// Returns the coding whose magic number `bytes` starts with. No text starts with one of these.
    pub(super) fn from_magic(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Returns the coding to try on `bytes` when the header declares `self`. Servers confuse the names, so the magic
    /// number takes precedence.
    pub(super) fn resolve_from_magic(self, bytes: &[u8]) -> Option<Self> {
        let has_zlib_header = matches!(*bytes, [method, flags, ..]
            if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31));
        Self::from_magic(bytes).or(match self {
            Self::Gzip | Self::Deflate if has_zlib_header => Some(Self::Zlib),
            Self::Deflate | Self::Brotli => Some(self),
            _ => None,
        })
    }
}

impl fmt::Display for Coding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Chunked => "chunked",
            Self::Gzip => "gzip",
            Self::Zlib | Self::Deflate => "deflate",
            Self::Brotli => "br",
            Self::Zstd => "zstd",
        })
    }
}

/// The reason why decompression stopped before the end of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BodyDecompressError {
    Truncated,
    Corrupt,
    TooLarge,
}

/// A buffer for decompressed bytes. It stays initialized between uses, to avoid zeroing it for each page.
#[derive(Default)]
pub(super) struct DecompressionBuffer {
    storage: Vec<u8>,
    length: usize,
}

impl DecompressionBuffer {
    /// Most pages fit without growing.
    const INITIAL_CAPACITY: usize = 256 << 10;

    pub(super) fn bytes(&self) -> &[u8] {
        &self.storage[..self.length]
    }

    pub(super) fn capacity(&self) -> usize {
        self.storage.len()
    }

    /// Ensures spare capacity. The buffer may grow to `limit + 1` bytes, so that exceeding `limit` is detectable.
    fn reserve(&mut self, limit: usize) -> Result<(), BodyDecompressError> {
        if self.length > limit {
            return Err(BodyDecompressError::TooLarge);
        }
        if self.length == self.storage.len() {
            let size = (2 * self.length).max(Self::INITIAL_CAPACITY).min(limit.saturating_add(1));
            self.storage.reserve_exact(size - self.length);
            self.storage.resize(size, 0);
        }
        Ok(())
    }
}

/// Decompressors, created on first use and then reused.
#[derive(Default)]
pub(super) struct Decompressors {
    inflate: Option<Box<inflate::Decoder>>,
    zstd: Option<raw::Decoder<'static>>,
}

impl Decompressors {
    /// Decompresses `compressed` into `output`, replacing its contents. On failure, `output` has the bytes decoded so
    /// far.
    pub(super) fn decompress_body(
        &mut self,
        coding: Coding,
        compressed: &[u8],
        output: &mut DecompressionBuffer,
        limit: usize,
    ) -> Result<(), BodyDecompressError> {
        output.length = 0;
        let mut rest = compressed;
        loop {
            rest = match coding {
                Coding::Gzip => self.decompress_deflate(Format::Gzip, rest, output, limit),
                Coding::Zlib => self.decompress_deflate(Format::Zlib, rest, output, limit),
                Coding::Deflate => self.decompress_deflate(Format::Deflate, rest, output, limit),
                Coding::Zstd => self.decompress_zstd(rest, output, limit),
                Coding::Brotli => decompress_brotli(rest, output, limit),
                Coding::Chunked => unreachable!("chunks are no compression"),
            }?;
            if Coding::from_magic(rest) != Some(coding) {
                break;
            }
        }
        // Browsers ignore trailing bytes. But without a magic number or checksum, a prefix of plain text can be a valid
        // stream, and only the number of trailing bytes reveals that.
        let lacks_checksum = matches!(coding, Coding::Deflate | Coding::Brotli);
        if lacks_checksum && rest.trim_ascii().len() > (compressed.len() - rest.len()).min(output.length) / 2 {
            return Err(BodyDecompressError::Corrupt);
        }
        if output.length > limit { Err(BodyDecompressError::TooLarge) } else { Ok(()) }
    }

    fn decompress_deflate<'a>(
        &mut self,
        format: Format,
        mut compressed: &'a [u8],
        output: &mut DecompressionBuffer,
        limit: usize,
    ) -> Result<&'a [u8], BodyDecompressError> {
        self.inflate.take_if(|decoder| decoder.format() != format);
        let decoder = self.inflate.get_or_insert_with(|| Box::new(inflate::Decoder::new(format)));
        decoder.reset();
        let start = output.length;
        loop {
            output.reserve(limit)?;
            // If the input were marked as final, the decoder would withhold the output of a truncated stream.
            let progress = decoder
                .decompress(compressed, &mut output.storage[start..], false)
                .or(Err(BodyDecompressError::Corrupt))?;
            output.length += progress.output.len();
            compressed = &compressed[progress.consumed..];
            if progress.done {
                return Ok(compressed);
            }
            if !progress.full {
                return Err(BodyDecompressError::Truncated);
            }
        }
    }

    fn decompress_zstd<'a>(
        &mut self,
        mut compressed: &'a [u8],
        output: &mut DecompressionBuffer,
        limit: usize,
    ) -> Result<&'a [u8], BodyDecompressError> {
        let decoder = match &mut self.zstd {
            Some(decoder) => decoder,
            empty => empty.insert(raw::Decoder::new().or(Err(BodyDecompressError::Corrupt))?),
        };
        decoder.reinit().or(Err(BodyDecompressError::Corrupt))?;
        loop {
            output.reserve(limit)?;
            let status = decoder
                .run_on_buffers(compressed, &mut output.storage[output.length..])
                .or(Err(BodyDecompressError::Corrupt))?;
            output.length += status.bytes_written;
            compressed = &compressed[status.bytes_read..];
            if status.remaining == 0 {
                return Ok(compressed);
            }
            if status.bytes_read == 0 && status.bytes_written == 0 {
                return Err(BodyDecompressError::Truncated);
            }
        }
    }
}

fn decompress_brotli<'a>(
    compressed: &'a [u8],
    output: &mut DecompressionBuffer,
    limit: usize,
) -> Result<&'a [u8], BodyDecompressError> {
    // The strict decoder rejects the gigabyte windows that HTTP does not allow.
    let mut state =
        BrotliState::new_strict(StandardAlloc::default(), StandardAlloc::default(), StandardAlloc::default());
    let (mut available_input, mut input_offset, mut total_output) = (compressed.len(), 0, 0);
    loop {
        output.reserve(limit)?;
        let DecompressionBuffer { storage, length } = output;
        let mut available_output = storage.len() - *length;
        match BrotliDecompressStream(
            &mut available_input,
            &mut input_offset,
            compressed,
            &mut available_output,
            length,
            storage,
            &mut total_output,
            &mut state,
        ) {
            BrotliResult::ResultSuccess => return Ok(&compressed[input_offset..]),
            BrotliResult::ResultFailure => return Err(BodyDecompressError::Corrupt),
            BrotliResult::NeedsMoreInput if available_output > 0 => return Err(BodyDecompressError::Truncated),
            BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => {}
        }
    }
}
