//! Serializes and compresses records. This is the expensive part of writing, and needs no lock on the output.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sirocco::deflate::{self, Flush, Level};
use tempfile::SpooledTempFile;

use super::digests::{DigestCalculator, DigestScope};
use super::{NewHeader, WriteError};
use crate::archive::{Format, Record, RecordType};

const RECORD_END: &[u8] = b"\r\n\r\n";
/// Maximum size of a streamed record that stays in memory. Nearly all pages are smaller.
const MAX_IN_MEMORY_BYTES: usize = 4 << 20;
/// Number of bytes read from a stream at a time. Servers reject HTTP headers far below this size.
const READ_BUFFER_BYTES: u64 = 256 << 10;

/// How each record of a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// No compression.
    Plain,
    /// One gzip member per record.
    Gzip,
    /// One Zstandard frame per record, with a checksum and without a dictionary.
    Zstd,
}

impl Compression {
    /// Returns the compression for the extension of `path`: gzip for `.gz`, Zstandard for `.zst`, otherwise none.
    pub fn for_name(path: &Path) -> Self {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "gz" => Self::Gzip,
            Some(extension) if extension == "zst" || extension == "zstd" => Self::Zstd,
            _ => Self::Plain,
        }
    }
}

/// A serialized and compressed record, ready for [`Writer::append`](super::Writer::append).
#[derive(Debug)]
pub struct Encoded {
    bytes: RecordStorage,
    len: u64,
    pub(super) compression: Compression,
    pub(super) is_warcinfo: bool,
}

#[derive(Debug)]
enum RecordStorage {
    Memory(Vec<u8>),
    Spool(SpooledTempFile),
    /// A byte range of an input file.
    Range(io::Take<File>),
}

impl Encoded {
    /// Returns the number of bytes that the record occupies in the file.
    pub fn stored_len(&self) -> u64 {
        self.len
    }

    /// Wraps a gzip member of an input file. It must not contain a `warcinfo` record.
    pub(super) fn from_member(member: io::Take<File>) -> Self {
        Self {
            len: member.limit(),
            bytes: RecordStorage::Range(member),
            compression: Compression::Gzip,
            is_warcinfo: false,
        }
    }

    pub(super) fn write_to(self, file: &mut impl Write) -> io::Result<()> {
        match self.bytes {
            RecordStorage::Memory(bytes) => file.write_all(&bytes),
            RecordStorage::Spool(mut spool) => io::copy(&mut spool, file).map(drop),
            RecordStorage::Range(mut range) => match io::copy(&mut range, file)? == self.len {
                true => Ok(()),
                false => Err(io::Error::other("an input has shrunk since it was read")),
            },
        }
    }

    /// Seeks back to the first byte after [`open_decompressed_reader`](Self::open_decompressed_reader).
    pub(super) fn rewind(&mut self) -> io::Result<()> {
        match &mut self.bytes {
            RecordStorage::Memory(_) => Ok(()),
            RecordStorage::Spool(spool) => spool.rewind(),
            RecordStorage::Range(range) => range.rewind(),
        }
    }

    /// Returns a reader for the decompressed record.
    pub(super) fn open_decompressed_reader(&mut self) -> io::Result<Box<dyn Read + '_>> {
        let stored: Box<dyn Read> = match &mut self.bytes {
            RecordStorage::Memory(bytes) => Box::new(&bytes[..]),
            RecordStorage::Spool(spool) => Box::new(spool),
            RecordStorage::Range(range) => Box::new(range),
        };
        Ok(match self.compression {
            Compression::Plain => stored,
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(stored))),
            Compression::Zstd => Box::new(zstd::Decoder::new(stored)?),
        })
    }
}

/// Encodes records for one [`Writer`](super::Writer), on any number of threads at once.
///
/// `Content-Length` and `WARC-Block-Digest` are always computed. So is `WARC-Payload-Digest`, except for records
/// without a whole payload (revisits, segments, metadata) and for chunked HTTP bodies, on whose digest tools disagree.
/// In those cases the header keeps its existing value. A digest has the algorithm and encoding of the one that it
/// replaces, and is SHA-1 in base32 if the header has none.
pub struct Encoder {
    pub(super) compression: Compression,
    spool_directory: PathBuf,
    gzip_pool: CompressorPool<deflate::Encoder>,
    fast_gzip_pool: CompressorPool<deflate::Encoder>,
    zstd_pool: CompressorPool<zstd::bulk::Compressor<'static>>,
}

impl Encoder {
    pub(super) fn new(compression: Compression, spool_directory: PathBuf) -> Self {
        Self {
            compression,
            spool_directory,
            gzip_pool: CompressorPool::new(),
            fast_gzip_pool: CompressorPool::new(),
            zstd_pool: CompressorPool::new(),
        }
    }

    /// Encodes a record whose block is in memory.
    pub fn encode(&self, header: NewHeader, block: &[u8]) -> Result<Encoded, WriteError> {
        self.encode_with_digest_scope(header, block, DigestScope::BlockAndPayload)
    }

    /// Encodes `header` and `block` as the new version of `record`, computing the digests in `scope`.
    pub(crate) fn encode_replacement(
        &self,
        record: &Record<'_>,
        mut header: NewHeader,
        block: &[u8],
        scope: DigestScope,
    ) -> Result<Encoded, WriteError> {
        if record.format != Format::Funnelback {
            return self.encode_with_digest_scope(header, block, scope);
        }
        // No reader could verify a payload digest against a compressed block.
        if record.header.get("WARC-Payload-Digest").is_none() {
            header.remove("WARC-Payload-Digest");
        }
        // Funnelback's tools expect every block of a store to be compressed.
        header.set_field_unchecked("Uncompressed-Content-Length", block.len());
        self.encode_with_digest_scope(header, &self.compress_gzip(block), scope)
    }

    fn encode_with_digest_scope(
        &self,
        mut header: NewHeader,
        block: &[u8],
        scope: DigestScope,
    ) -> Result<Encoded, WriteError> {
        header.check_mandatory_fields()?;
        let mut calculator = DigestCalculator::new(&header, block, scope);
        calculator.update(block);
        calculator.update_header_fields(&mut header);
        self.compress_record([&header.encode(), block, RECORD_END].concat(), header.has_record_type("warcinfo"))
    }

    /// Like [`encode`](Self::encode) at less than half the cost, for the few modified records among many copied ones.
    /// The payload digest in `header` is not recomputed, and gzip output is about 20% larger.
    pub(crate) fn encode_record_fast(&self, mut header: NewHeader, block: &[u8]) -> Result<Encoded, WriteError> {
        let mut calculator = DigestCalculator::new(&header, block, DigestScope::Block);
        calculator.update(block);
        calculator.update_header_fields(&mut header);
        let record = [&header.encode(), block, RECORD_END].concat();
        match self.compression {
            Compression::Gzip => {
                Ok(self.build_encoded_record(self.fast_gzip_pool.compress_gzip_member(Level::FASTEST, &record), false))
            }
            _ => self.compress_record(record, false),
        }
    }

    /// Encodes a record, reading `block` to its end. A large block is spooled to an anonymous temporary file.
    pub fn encode_stream(&self, header: NewHeader, block: impl Read) -> Result<Encoded, WriteError> {
        self.encode_stream_with_digest_scope(header, block, DigestScope::BlockAndPayload)
    }

    /// Like [`encode_stream`](Self::encode_stream), computing only the digests in `scope`.
    pub(crate) fn encode_stream_with_digest_scope(
        &self,
        mut header: NewHeader,
        mut block: impl Read,
        scope: DigestScope,
    ) -> Result<Encoded, WriteError> {
        header.check_mandatory_fields()?;
        let mut buffer = Vec::new();
        if !fill_buffer(&mut block, &mut buffer)? {
            return self.encode_with_digest_scope(header, &buffer, scope);
        }
        let (mut calculator, mut spool) = (DigestCalculator::new(&header, &buffer, scope), self.create_spool());
        while !buffer.is_empty() {
            calculator.update(&buffer);
            spool.write_all(&buffer).map_err(self.map_spool_error())?;
            fill_buffer(&mut block, &mut buffer)?;
        }
        spool.rewind().map_err(self.map_spool_error())?;
        let len = calculator.update_header_fields(&mut header);
        self.compress_stream(&header.encode(), spool, len, header.has_record_type("warcinfo"))
    }

    /// Encodes `record` byte for byte, reusing its gzip member if the output is gzip. An ARC entry or a loose page gets
    /// a WARC header. For a segmented record, only the first segment is copied.
    pub fn copy(&self, record: &Record<'_>) -> Result<Encoded, WriteError> {
        let is_warcinfo = record.header.record_type() == RecordType::Warcinfo;
        match (record.member, record.format) {
            (Some(member), _) if self.compression == Compression::Gzip => {
                Ok(self.build_encoded_record(member.to_vec(), is_warcinfo))
            }
            _ if !record.is_whole() => {
                let message = format!("only {} of its {} bytes are buffered", record.block.len(), record.block_len);
                Err(WriteError::Block(io::Error::other(message)))
            }
            (_, Format::Arc | Format::Loose) => self.encode(NewHeader::from(&record.header), record.block),
            _ => self.compress_record([record.raw, RECORD_END].concat(), is_warcinfo),
        }
    }

    /// Like [`copy`](Self::copy), for a partially buffered record. `block` reads its whole stored block.
    pub fn copy_stream(&self, record: &Record<'_>, block: impl Read) -> Result<Encoded, WriteError> {
        if matches!(record.format, Format::Arc | Format::Loose) {
            return self.encode_stream(NewHeader::from(&record.header), block);
        }
        let header = &record.header;
        self.compress_stream(
            header.as_bytes(),
            block,
            header.content_length(),
            header.record_type() == RecordType::Warcinfo,
        )
    }

    fn compress_record(&self, record: Vec<u8>, is_warcinfo: bool) -> Result<Encoded, WriteError> {
        let compressed = match self.compression {
            Compression::Plain => record,
            Compression::Gzip => self.compress_gzip(&record),
            Compression::Zstd => self.compress_zstd(&record).map_err(self.map_spool_error())?,
        };
        Ok(self.build_encoded_record(compressed, is_warcinfo))
    }

    /// Compresses `bytes` as one gzip member.
    fn compress_gzip(&self, bytes: &[u8]) -> Vec<u8> {
        self.gzip_pool.compress_gzip_member(Level::DEFAULT, bytes)
    }

    fn compress_zstd(&self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let create_compressor = || zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL);
        let mut compressor = self.zstd_pool.take_compressor().map_or_else(create_compressor, Ok)?;
        compressor.include_checksum(true)?;
        let mut compressed = compressor.compress(bytes)?;
        self.zstd_pool.return_compressor(compressor);
        compressed.shrink_to_fit();
        Ok(compressed)
    }

    fn compress_stream(
        &self,
        header_bytes: &[u8],
        block: impl Read,
        len: u64,
        is_warcinfo: bool,
    ) -> Result<Encoded, WriteError> {
        let mut spool = self.create_spool();
        match self.compression {
            Compression::Plain => self.write_record(header_bytes, block, len, &mut spool)?,
            Compression::Gzip => {
                let mut member = deflate::Writer::new(sirocco::Format::Gzip, Level::DEFAULT, &mut spool);
                self.write_record(header_bytes, block, len, &mut member)?;
                member.finish().map_err(self.map_spool_error())?;
            }
            Compression::Zstd => {
                let total = (header_bytes.len() + RECORD_END.len()) as u64 + len;
                let mut frame = create_zstd_encoder(&mut spool, total).map_err(self.map_spool_error())?;
                self.write_record(header_bytes, block, len, &mut frame)?;
                frame.finish().map_err(self.map_spool_error())?;
            }
        }
        let len =
            spool.stream_position().and_then(|len| spool.rewind().map(|()| len)).map_err(self.map_spool_error())?;
        Ok(Encoded { bytes: RecordStorage::Spool(spool), len, compression: self.compression, is_warcinfo })
    }

    /// Writes a record whose block must be `len` bytes long.
    fn write_record(
        &self,
        header_bytes: &[u8],
        block: impl Read,
        len: u64,
        output: &mut impl Write,
    ) -> Result<(), WriteError> {
        let (mut block, mut buffer) = (block.take(len), Vec::new());
        output.write_all(header_bytes).map_err(self.map_spool_error())?;
        while block.limit() > 0 {
            fill_buffer(&mut block, &mut buffer)?;
            if buffer.is_empty() {
                return Err(WriteError::Block(io::ErrorKind::UnexpectedEof.into()));
            }
            output.write_all(&buffer).map_err(self.map_spool_error())?;
        }
        output.write_all(RECORD_END).map_err(self.map_spool_error())
    }

    fn build_encoded_record(&self, bytes: Vec<u8>, is_warcinfo: bool) -> Encoded {
        Encoded {
            len: bytes.len() as u64,
            bytes: RecordStorage::Memory(bytes),
            compression: self.compression,
            is_warcinfo,
        }
    }

    fn create_spool(&self) -> SpooledTempFile {
        tempfile::spooled_tempfile_in(MAX_IN_MEMORY_BYTES, &self.spool_directory)
    }

    fn map_spool_error(&self) -> impl FnOnce(io::Error) -> WriteError {
        WriteError::with_path(&self.spool_directory)
    }
}

/// Idle compressors. Initializing one costs as much as compressing a small page.
struct CompressorPool<T>(Mutex<Vec<T>>);

impl<T> CompressorPool<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn take_compressor(&self) -> Option<T> {
        self.0.lock().ok()?.pop()
    }

    fn return_compressor(&self, compressor: T) {
        if let Ok(mut idle) = self.0.lock() {
            idle.push(compressor);
        }
    }
}

impl CompressorPool<deflate::Encoder> {
    /// Every call on one pool must pass the same `level`.
    fn compress_gzip_member(&self, level: Level, bytes: &[u8]) -> Vec<u8> {
        let mut encoder = self.take_compressor().unwrap_or_else(|| deflate::Encoder::new(sirocco::Format::Gzip, level));
        let mut compressed = vec![0; deflate::compress_bound(sirocco::Format::Gzip, bytes.len())];
        let len = encoder.compress(bytes, &mut compressed, Flush::Finish).output.len();
        self.return_compressor(encoder);
        compressed.truncate(len);
        compressed.shrink_to_fit();
        compressed
    }
}

/// The proposed standard for `.warc.zst` requires the checksum and the content size.
fn create_zstd_encoder<W: Write>(output: W, content_size: u64) -> io::Result<zstd::Encoder<'static, W>> {
    let mut frame = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    frame.include_checksum(true)?;
    frame.set_pledged_src_size(Some(content_size))?;
    Ok(frame)
}

/// Replaces `buffer` with the next bytes of `block`. Returns true if more bytes may follow.
fn fill_buffer(block: &mut impl Read, buffer: &mut Vec<u8>) -> Result<bool, WriteError> {
    buffer.clear();
    Ok(block.take(READ_BUFFER_BYTES).read_to_end(buffer).map_err(WriteError::Block)? as u64 == READ_BUFFER_BYTES)
}
