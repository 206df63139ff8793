//! The compression formats of archives, and a reusable decoder for each.

use std::io::{self, Read};
use std::sync::Arc;

use lz4_flex::frame::FrameDecoder;
use lzma_rust2::XzStream;
use memchr::memmem::Finder;
use sirocco::inflate;
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::read_buffer::ReadBuffer;
use crate::Parameter;
use crate::archive::Limits;

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const LZ4_MAGIC: &[u8] = b"\x04\x22\x4d\x18";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
const BZIP2_MAGIC: &[u8] = b"BZh";
/// KiB that the xz decoder may use in addition to its dictionary.
const XZ_OVERHEAD_KIB: u64 = 1024;
/// Maximum back-reference distance in deflate (RFC 1951, section 2).
pub const DEFLATE_WINDOW_SIZE: usize = 32 << 10;
/// With a large output buffer, the inflater builds a larger table, which pays off only for members above this
/// compressed size. For a request record, building it takes three times as long as the rest of decoding.
const MAX_SMALL_MEMBER_SIZE: usize = 1536;
/// The inflater uses a slower loop within this many bytes of the end of its output buffer.
const OUTPUT_MARGIN: usize = 320;

#[derive(Clone, Debug, Default)]
pub enum Codec {
    #[default]
    Plain,
    Gzip,
    Zstd {
        dictionary: Option<Arc<[u8]>>,
        /// The base-2 logarithm of the maximum window size.
        window_log: u32,
    },
    Lz4,
    Xz {
        max_dictionary_size: u64,
    },
    Bzip2 {
        /// The format itself allows a compression ratio of over a million.
        max_ratio: u64,
    },
}

impl Codec {
    pub fn list_compression_codecs(limits: &Limits) -> [Self; 5] {
        let xz = Self::Xz { max_dictionary_size: limits.max_zstd_window };
        [Self::Gzip, Self::zstd(None, limits), Self::Lz4, xz, Self::Bzip2 { max_ratio: limits.max_zip_ratio }]
    }

    /// Returns the codec of the member that `bytes` start with.
    pub fn detect(bytes: &[u8], limits: &Limits) -> Option<Self> {
        let codec =
            Self::list_compression_codecs(limits).into_iter().find(|codec| bytes.starts_with(codec.magic_bytes()))?;
        // Text can start with `BZh`, so also require the signature of a block or of the end of the stream.
        let has_bzip2_block = matches!(bytes.get(4..8), Some(b"1AY&" | b"\x17rE8"));
        (has_bzip2_block || !matches!(codec, Self::Bzip2 { .. })).then_some(codec)
    }

    pub fn zstd(dictionary: Option<Arc<[u8]>>, limits: &Limits) -> Self {
        // The library takes windows from 1 KiB to half the address space, and to 2 GiB at most.
        Self::Zstd { dictionary, window_log: limits.max_zstd_window.max(1 << 10).ilog2().min(31).min(usize::BITS - 2) }
    }

    pub fn is_uncompressed(&self) -> bool {
        matches!(self, Self::Plain)
    }

    /// Returns the magic bytes at the start of a member.
    pub fn magic_bytes(&self) -> &'static [u8] {
        match self {
            Self::Plain => b"",
            Self::Gzip => GZIP_MAGIC,
            Self::Zstd { .. } => ZSTD_MAGIC,
            Self::Lz4 => LZ4_MAGIC,
            Self::Xz { .. } => XZ_MAGIC,
            Self::Bzip2 { .. } => BZIP2_MAGIC,
        }
    }

    /// Returns the format's term for a member, for error messages.
    pub fn get_member_name(&self) -> &'static str {
        match self {
            Self::Plain => "file",
            Self::Gzip => "gzip member",
            Self::Zstd { .. } => "zstd frame",
            Self::Lz4 => "frame of LZ4",
            Self::Xz { .. } => "stream of xz",
            Self::Bzip2 { .. } => "bzip2 stream",
        }
    }
}

/// Returns the total length of the skippable frame at the start of `bytes` (RFC 8878, section 3.1.2; also in LZ4).
pub fn parse_skippable_frame_len(bytes: &[u8]) -> Option<u64> {
    match *bytes {
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ..] => Some(8 + u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    }
}

/// The result of one decoder call.
pub struct DecodeProgress {
    pub consumed: usize,
    pub produced: usize,
    /// The member has ended, and its checksum is valid.
    pub is_finished: bool,
}

pub enum DecodeError {
    Truncated,
    /// The member was fully decoded but its checksum is wrong. Contains its compressed length.
    Checksum(u64),
    Corrupt(String),
}

/// One decoder per codec, created lazily because most runs need only one.
#[derive(Default)]
pub struct DecoderCache {
    gzip: Option<Box<GzipDecoder>>,
    zstd: Option<(DCtx<'static>, Option<Arc<[u8]>>)>,
    lz4: Option<Box<FrameDecoder<ReadBuffer>>>,
    lz4_in_frame: bool,
    xz: Option<Box<XzStream>>,
    bzip2: Option<bzip2::Decompress>,
}

impl DecoderCache {
    pub fn get_gzip_decoder(&mut self) -> &mut GzipDecoder {
        self.gzip.get_or_insert_default()
    }

    /// Resets the decoder of `codec` for a new member.
    pub fn begin_member(&mut self, codec: &Codec) -> Result<(), DecodeError> {
        match codec {
            Codec::Plain => {}
            Codec::Gzip => self.get_gzip_decoder().reset(),
            Codec::Zstd { dictionary, window_log } => {
                let (context, loaded) = self.zstd.get_or_insert_with(|| (DCtx::create(), None));
                context.reset(ResetDirective::SessionOnly).map_err(convert_zstd_error)?;
                context.set_parameter(DParameter::WindowLogMax(*window_log)).map_err(convert_zstd_error)?;
                if loaded.as_ref().map(Arc::as_ptr) != dictionary.as_ref().map(Arc::as_ptr) {
                    *loaded = None;
                    context.load_dictionary(dictionary.as_deref().unwrap_or_default()).map_err(convert_zstd_error)?;
                    loaded.clone_from(dictionary);
                }
            }
            // This decoder cannot be reset.
            Codec::Lz4 if std::mem::replace(&mut self.lz4_in_frame, true) => self.lz4 = None,
            Codec::Lz4 => {}
            Codec::Xz { .. } => self.xz = None,
            Codec::Bzip2 { .. } => self.bzip2 = None,
        }
        Ok(())
    }

    pub fn decode_zstd(&mut self, input: &[u8], output: &mut [u8]) -> Result<DecodeProgress, DecodeError> {
        let (context, _) = self.zstd.get_or_insert_with(|| (DCtx::create(), None));
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        let remaining = context.decompress_stream(&mut output, &mut input).map_err(convert_zstd_error)?;
        Ok(DecodeProgress { consumed: input.pos(), produced: output.pos(), is_finished: remaining == 0 })
    }

    pub fn decode_xz(
        &mut self,
        input: &[u8],
        output: &mut [u8],
        max_dictionary_size: u64,
    ) -> Result<DecodeProgress, DecodeError> {
        let max_memory_kib = u32::try_from(max_dictionary_size / 1024 + XZ_OVERHEAD_KIB).unwrap_or(u32::MAX);
        let decoder = self.xz.get_or_insert_with(|| Box::new(XzStream::new_mem_limit(false, max_memory_kib)));
        let result = decoder.process(input, output, lzma_rust2::Action::Run).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => DecodeError::Corrupt(format!(
                "or its dictionary is over the limit of {max_dictionary_size} bytes {}",
                Parameter::MaxZstdWindow
            )),
            _ => DecodeError::Corrupt(error.to_string()),
        })?;
        let is_finished = result.status == lzma_rust2::Status::StreamEnd;
        Ok(DecodeProgress { consumed: result.bytes_consumed, produced: result.bytes_produced, is_finished })
    }

    pub fn decode_bzip2(&mut self, input: &[u8], output: &mut [u8]) -> Result<DecodeProgress, DecodeError> {
        let decoder = self.bzip2.get_or_insert_with(|| bzip2::Decompress::new(false));
        let (total_in, total_out) = (decoder.total_in(), decoder.total_out());
        let status = decoder.decompress(input, output).map_err(|error| DecodeError::Corrupt(error.to_string()))?;
        Ok(DecodeProgress {
            consumed: (decoder.total_in() - total_in) as usize,
            produced: (decoder.total_out() - total_out) as usize,
            is_finished: status == bzip2::Status::StreamEnd,
        })
    }

    /// The LZ4 decoder owns its reader, so `read_buffer` is swapped into it for the duration of the call.
    pub fn decode_lz4(
        &mut self,
        read_buffer: &mut ReadBuffer,
        output: &mut [u8],
    ) -> Result<DecodeProgress, DecodeError> {
        let decoder = self.lz4.get_or_insert_with(|| Box::new(FrameDecoder::new(ReadBuffer::default())));
        std::mem::swap(decoder.get_mut(), read_buffer);
        let result = decoder.read(output);
        std::mem::swap(decoder.get_mut(), read_buffer);
        let produced = result.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => DecodeError::Truncated,
            _ => DecodeError::Corrupt(error.to_string()),
        })?;
        self.lz4_in_frame = produced > 0;
        Ok(DecodeProgress { consumed: 0, produced, is_finished: produced == 0 })
    }
}

fn convert_zstd_error(code: usize) -> DecodeError {
    let reason = zstd_safe::get_error_name(code).to_lowercase();
    DecodeError::Corrupt(if reason.contains("too much memory") {
        format!("or its window is over the limit {}", Parameter::MaxZstdWindow)
    } else {
        reason
    })
}

/// Inflates directly into the caller's buffer, which may be compacted between calls if it keeps the last
/// [`DEFLATE_WINDOW_SIZE`] bytes.
pub struct GzipDecoder {
    decoder: inflate::Decoder,
    /// The length of the previous output that the decoder expects at the front of its buffer.
    history_len: usize,
    /// The decoder discards old output only by compacting a buffer, so it is given this one instead of the caller's.
    scratch_buffer: Vec<u8>,
    magic: Finder<'static>,
}

impl Default for GzipDecoder {
    fn default() -> Self {
        let decoder = inflate::Decoder::new(sirocco::Format::Gzip);
        Self { decoder, history_len: 0, scratch_buffer: Vec::new(), magic: Finder::new(GZIP_MAGIC) }
    }
}

impl GzipDecoder {
    pub fn reset(&mut self) {
        self.decoder.reset();
        self.history_len = 0;
    }

    /// Returns the output capacity for the member at the start of `input`, if it appears to be small. The four bytes
    /// before the next gzip magic are its `ISIZE` field. A wrong estimate costs one extra call.
    pub fn estimate_small_member_capacity(&self, input: &[u8]) -> Option<usize> {
        let prefix = input.get(1..input.len().min(MAX_SMALL_MEMBER_SIZE)).filter(|_| self.history_len == 0)?;
        let declared_len = u32::from_le_bytes(*prefix[..self.magic.find(prefix)?].last_chunk()?) as usize;
        (declared_len <= DEFLATE_WINDOW_SIZE).then_some(declared_len + OUTPUT_MARGIN)
    }

    /// Decompresses `input` into `buffer[end..]`.
    pub fn decompress_member_bytes(
        &mut self,
        input: &[u8],
        buffer: &mut [u8],
        end: usize,
    ) -> Result<DecodeProgress, DecodeError> {
        // With only the trailer left, the decoder discards no history, but does not read its output either.
        let output = if self.history_len > DEFLATE_WINDOW_SIZE {
            &mut self.scratch_buffer
        } else {
            &mut buffer[end - self.history_len..]
        };
        let decoded = match self.decoder.decompress(input, output, false) {
            Ok(progress) => DecodeProgress {
                consumed: progress.consumed,
                produced: progress.output.len(),
                is_finished: progress.done,
            },
            Err(inflate::Error::ChecksumMismatch) => return Err(DecodeError::Checksum(self.decoder.total_in())),
            Err(error) => return Err(DecodeError::Corrupt(error.to_string())),
        };
        self.history_len += decoded.produced;
        if !decoded.is_finished && self.history_len > DEFLATE_WINDOW_SIZE {
            if self.scratch_buffer.len() < self.history_len {
                self.scratch_buffer = vec![0; self.history_len.next_power_of_two()];
            }
            self.history_len -= self.decoder.make_room(&mut self.scratch_buffer);
        }
        Ok(decoded)
    }

    /// Inflates the start of the first member of `input` into `output`. Resets any decoding in progress.
    pub fn peek_first_member<'a>(&mut self, input: &[u8], output: &'a mut [u8]) -> &'a [u8] {
        self.reset();
        self.decoder.decompress(input, output, false).map_or(&[], |progress| progress.output)
    }
}
