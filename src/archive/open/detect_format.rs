//! File format detection by content.
//!
//! The file name is used only where the content is ambiguous: plain text is a page if it has a page extension, and a
//! file with an archive extension is never a page.

use std::io::Read;
use std::sync::Arc;

use memchr::{memchr, memmem};

use super::ArchiveFile;
use super::tar_file::has_tar_magic;
use crate::Parameter;
use crate::archive::Header;
use crate::archive::decompress::{Codec, DecompressingReader, ReadBounds, ZSTD_MAGIC, parse_skippable_frame_len};
use crate::archive::file_name::{find_media_type, get_extension, is_extension_in_list};
use crate::archive::framing::{Framing, starts_with_record};

/// Decompressed bytes used for detection; equal to the length of a browser's `<meta>` prescan.
const SAMPLE_SIZE: usize = 1024;
/// Maximum bytes searched for a record in a file with a corrupt start. Nearly all records are smaller.
const MAX_SEARCH_BYTES: u64 = 1 << 20;
/// Maximum number of candidate offsets in that search. The gzip magic occurs by chance once in 16 MiB.
const MAX_SEARCH_CANDIDATES: usize = 256;
/// Maximum total bytes read for those candidates. In a sequence of empty members, each would read megabytes.
const MAX_CANDIDATE_READ_BYTES: u64 = 16 * MAX_SEARCH_BYTES;

const DICTIONARY_FRAME: &[u8] = b"\x5d\x2a\x4d\x18";
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

const ARCHIVE_EXTENSIONS: &str = "warc arc wet wat wacz";
const TAR_EXTENSIONS: &str = "tar tgz txz tbz tbz2 tzst";
const ZIP_EXTENSIONS: &str = "zip wacz epub maff";
/// Zip files whose XML and HTML entries are internal to a document or program.
const ZIP_DOCUMENT_EXTENSIONS: &str =
    "docx docm dotx xlsx xlsm xltx pptx pptm ppsx potx odt ods odp odg kmz jar apk whl xpi";
/// Unsupported formats that may contain pages.
const UNSUPPORTED_EXTENSIONS: &str = "7z rar cab cpio iso lz lzma lzo z zim mht mhtml har webarchive";
const UNSUPPORTED_SIGNATURES: [(&[u8], &str); 7] = [
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"MSCF\0\0\0\0", "CAB"),
    (b"LZIP\x01", "lzip"),
    (b"\x1f\x9d\x90", "compress"),
    (b"ZIM\x04", "ZIM"),
    (b"PK\x07\x08", "split zip"),
];
/// The extensions of pages that suggest no media type.
const PAGE_EXTENSIONS: &str = "xht php asp aspx jsp cgi cfm text";

/// Files that often quote markup, and are pages only if they start like a complete document.
const SOURCE_EXTENSIONS: &str =
    "c cpp cs go h ipynb java jsonl jsx kt log pl py rb rs rst sh sql toml ts tsx vue yaml yml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Archive,
    Zip,
    Tar,
    /// An unsupported format that may contain pages, with its name.
    Unsupported(&'static str),
    Page,
    Empty,
    Other,
}

impl FileFormat {
    /// Fails if a file with this content and `name` may contain unreadable pages, and so must not be skipped.
    pub fn check_format_supported(self, name: &str) -> Result<(), String> {
        let message = match self {
            Self::Unsupported(format) => &format!(
                "it may contain pages, but its format ({format}) is not supported; extract it, or leave it out"
            ),
            Self::Empty if has_archive_name(name) || has_container_name(name) => "it is empty",
            Self::Page | Self::Other if has_archive_name(name) => {
                "it is not a web archive, despite its name: it contains no WARC or ARC record"
            }
            Self::Other if has_container_name(name) => "it is not a zip or tar file, despite its name",
            _ => return Ok(()),
        };
        Err(message.to_owned())
    }
}

pub fn has_archive_name(name: &str) -> bool {
    is_extension_in_list(get_extension(name), ARCHIVE_EXTENSIONS)
}

pub fn has_container_name(name: &str) -> bool {
    is_extension_in_list(get_extension(name), ZIP_EXTENSIONS)
        || is_extension_in_list(get_extension(name), TAR_EXTENSIONS)
}

/// Returns the container format that the decompressed `sample` starts with.
fn detect_container(sample: &[u8], name: &str) -> Option<FileFormat> {
    match sample {
        _ if has_tar_magic(sample) => Some(FileFormat::Tar),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            Some(if is_extension_in_list(get_extension(name), ZIP_DOCUMENT_EXTENSIONS) {
                FileFormat::Other
            } else {
                FileFormat::Zip
            })
        }
        _ => UNSUPPORTED_SIGNATURES
            .iter()
            .find(|(signature, _)| sample.starts_with(signature))
            .map(|&(_, format)| FileFormat::Unsupported(format)),
    }
}

/// Returns the container format that `name` suggests, for a file whose `sample` has no known signature.
fn infer_container_from_name(archive_file: &ArchiveFile, sample: &[u8], name: &str) -> Option<FileFormat> {
    let extension = get_extension(name);
    let is_brotli_archive =
        name.strip_suffix(".br").is_some_and(|stem| has_archive_name(stem) || has_container_name(stem));
    if sample.trim_ascii_start().starts_with(b"<") {
        None
    } else if is_extension_in_list(extension, TAR_EXTENSIONS) {
        // The original tar format has no signature.
        Some(FileFormat::Tar)
    } else if is_brotli_archive {
        Some(FileFormat::Unsupported("Brotli"))
    } else if !archive_file.codec.is_uncompressed() && Codec::detect(sample, &archive_file.limits).is_some() {
        Some(FileFormat::Unsupported("compressed twice"))
    } else {
        UNSUPPORTED_EXTENSIONS
            .split(' ')
            .find(|listed| listed.eq_ignore_ascii_case(extension))
            .map(FileFormat::Unsupported)
    }
}

/// Detects the format of `archive_file` and sets its codec. For an archive, also sets its framing and start offset.
pub fn detect_format(
    archive_file: &mut ArchiveFile,
    name: &str,
    stream: &mut DecompressingReader,
) -> Result<FileFormat, String> {
    let mut magic = [0; 8];
    let count = archive_file.source.read_at(0, &mut magic).map_err(|error| format!("cannot be read: {error}"))?;
    match &magic[..count] {
        [] => return Ok(FileFormat::Empty),
        magic if magic.starts_with(DICTIONARY_FRAME) => {
            load_zstd_dictionary(archive_file, parse_skippable_frame_len(magic).unwrap_or(0))?
        }
        magic => archive_file.codec = detect_codec(archive_file, magic),
    }
    let (sample, has_failed) = read_sample(archive_file, &archive_file.codec, archive_file.start, stream);
    if let Some(content) = detect_container(sample, name) {
        return Ok(content);
    }
    if let Some(framing) = detect_framing(sample) {
        archive_file.framing = framing;
        archive_file.start += if archive_file.codec.is_uncompressed() && sample.starts_with(UTF8_BOM) {
            UTF8_BOM.len() as u64
        } else {
            0
        };
        return Ok(FileFormat::Archive);
    }
    if let Some(content) = infer_container_from_name(archive_file, sample, name) {
        return Ok(content);
    }
    let has_warc_fields = contains_warc_fields(sample);
    if !has_warc_fields && is_loose_page(sample, name) {
        return Ok(FileFormat::Page);
    }
    // A valid, empty stream is an archive without records. One that fails this early is read so that the error is
    // reported.
    let is_archive = has_warc_fields || has_failed || sample.is_empty();
    if let Some(found) = detect_archive_after_corruption(archive_file, stream) {
        (archive_file.codec, archive_file.framing) = found;
    } else if !infer_archive_from_name(archive_file, name) && !is_archive {
        return Ok(FileFormat::Other);
    }
    Ok(FileFormat::Archive)
}

/// Returns true if the file is large and has an archive extension, so that it is searched to its end: the corrupt
/// prefix may exceed `MAX_SEARCH_BYTES`. Sets the framing and codec from `name`.
fn infer_archive_from_name(archive_file: &mut ArchiveFile, name: &str) -> bool {
    if is_extension_in_list(get_extension(name), "arc") {
        archive_file.framing = Framing::Arc;
    }
    let is_large_archive = has_archive_name(name) && archive_file.source.has_byte_at(MAX_SEARCH_BYTES);
    let mut named_codecs = [".gz", ".zst", ".lz4", ".xz", ".bz2"]
        .into_iter()
        .zip(Codec::list_compression_codecs(&archive_file.limits))
        .filter(|(suffix, _)| name.contains(suffix));
    if let Some((_, codec)) = named_codecs.next().filter(|_| is_large_archive && archive_file.codec.is_uncompressed()) {
        archive_file.codec = codec;
    }
    is_large_archive
}

fn detect_codec(archive_file: &ArchiveFile, magic: &[u8]) -> Codec {
    let mut magic_after_padding = [0; 4];
    let padded = parse_skippable_frame_len(magic)
        .filter(|&len| len < MAX_SEARCH_BYTES)
        .map(|len| archive_file.source.read_at(len, &mut magic_after_padding));
    let magic = if padded.is_some() { &magic_after_padding } else { magic };
    let detected = Codec::detect(magic, &archive_file.limits);
    detected.unwrap_or(if padded.is_some() { Codec::zstd(None, &archive_file.limits) } else { Codec::Plain })
}

/// Loads the dictionary, which may itself be compressed, from the first frame of a `.warc.zst`.
fn load_zstd_dictionary(archive_file: &mut ArchiveFile, frame_len: u64) -> Result<(), String> {
    let format_read_error = |error| format!("its zstd dictionary is corrupt ({error}), so no record can be read");
    let (max_len, len) = (archive_file.limits.max_zstd_window, frame_len.saturating_sub(8));
    let format_limit_error =
        || format!("its zstd dictionary is over the limit of {max_len} bytes {}", Parameter::MaxZstdWindow);
    if frame_len == 0 || len <= max_len && !archive_file.source.has_byte_at(frame_len - 1) {
        return Err("the archive is truncated inside its zstd dictionary".into());
    } else if len > max_len {
        return Err(format_limit_error());
    }
    let mut dictionary = vec![0; len as usize];
    archive_file.source.read_at(8, &mut dictionary).map_err(format_read_error)?;
    if dictionary.starts_with(ZSTD_MAGIC) {
        let compressed = std::mem::take(&mut dictionary);
        let decoder = zstd::Decoder::with_buffer(&compressed[..]).map_err(format_read_error)?;
        decoder.take(max_len.saturating_add(1)).read_to_end(&mut dictionary).map_err(format_read_error)?;
    }
    if dictionary.len() as u64 > max_len {
        return Err(format_limit_error());
    }
    (archive_file.codec, archive_file.start) =
        (Codec::zstd(Some(Arc::from(dictionary)), &archive_file.limits), frame_len);
    Ok(())
}

/// Returns the first decompressed bytes at `offset`, and true if a stream error truncated them.
fn read_sample<'a>(
    archive_file: &ArchiveFile,
    codec: &Codec,
    offset: u64,
    stream: &'a mut DecompressingReader,
) -> (&'a [u8], bool) {
    stream.attach_source(
        &archive_file.source,
        codec,
        offset,
        ReadBounds::for_header_scan().with_limits(offset + 8 * MAX_SEARCH_BYTES, MAX_SEARCH_BYTES),
    );
    stream.small_reads = true;
    let has_failed = stream.fill_buffer_to_len(SAMPLE_SIZE).is_err();
    (&stream.buffered_bytes()[..stream.buffered_bytes().len().min(SAMPLE_SIZE)], has_failed)
}

fn detect_framing(sample: &[u8]) -> Option<Framing> {
    let sample = sample.strip_prefix(UTF8_BOM).unwrap_or(sample).trim_ascii_start();
    let is_arc = || sample.starts_with(b"filedesc:") || starts_with_record(sample, &Framing::Arc) == Some(true);
    match starts_with_record(sample, &Framing::Warc) {
        Some(true) => Some(Framing::Warc),
        None if sample.len() >= b"WARC/".len() => Some(Framing::Warc),
        _ => is_arc().then_some(Framing::Arc),
    }
}

/// Returns true if `sample` contains WARC header fields outside any markup that could be quoting them.
fn contains_warc_fields(sample: &[u8]) -> bool {
    let fields = &sample[..memmem::find(sample, b"<h").unwrap_or(sample.len())];
    let has = |field: &[u8]| memmem::find(fields, field).is_some();
    !sample.trim_ascii_start().starts_with(b"<") && has(b"\nWARC-Type:") && has(b"\nWARC-Record-ID:")
}

fn is_loose_page(sample: &[u8], name: &str) -> bool {
    if has_archive_name(name) {
        return false;
    }
    let has_page_extension =
        is_extension_in_list(get_extension(name), PAGE_EXTENSIONS) || find_media_type(name).is_some();
    // The "binary data bytes" of the WHATWG MIME Sniffing standard. A page may contain a few by mistake.
    let control_count = sample.iter().filter(|byte| matches!(byte, 0..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    let is_text =
        control_count <= sample.len() / 64 || sample.starts_with(b"\xff\xfe") || sample.starts_with(b"\xfe\xff");
    // Removing NULs and the BOM lets the ASCII patterns match UTF-16 markup too.
    let text: Vec<u8> = sample.iter().filter(|&&byte| byte != 0).map(u8::to_ascii_lowercase).collect();
    let text = text[text.iter().take(3).take_while(|byte| !byte.is_ascii()).count()..].trim_ascii_start();
    let starts_with_tag = matches!(text, [b'<', b'a'..=b'z' | b'!' | b'?', ..]);
    let has_html = [&b"<html"[..], b"<!doctype html", b"<body"].iter().any(|tag| memmem::find(text, tag).is_some());
    let is_response = text.starts_with(b"http/") && text.get(5).is_some_and(u8::is_ascii_digit);
    if is_extension_in_list(get_extension(name), SOURCE_EXTENSIONS) {
        return is_response || starts_with_tag && has_html;
    }
    is_response
        || is_text && (starts_with_tag || has_html || has_page_extension)
        || starts_with_tag && (has_html || has_page_extension)
}

/// Searches past a corrupt start for the first valid record, and returns its codec and framing.
fn detect_archive_after_corruption(
    archive_file: &ArchiveFile,
    stream: &mut DecompressingReader,
) -> Option<(Codec, Framing)> {
    let mut raw_bytes = vec![0; archive_file.source.len().unwrap_or(MAX_SEARCH_BYTES).min(MAX_SEARCH_BYTES) as usize];
    let count = archive_file.source.read_at(0, &mut raw_bytes).ok()?;
    let raw_bytes = &raw_bytes[..count];
    let plain = find_first_plain_record(raw_bytes).filter(|_| archive_file.codec.is_uncompressed());
    // A member after an uncompressed record is a downloaded file. Record text just inside a member is a stored
    // (uncompressed) block.
    let before_plain = &raw_bytes[..plain.as_ref().map_or(count, |(offset, _)| *offset)];
    let codecs = if archive_file.codec.is_uncompressed() {
        Codec::list_compression_codecs(&archive_file.limits).to_vec()
    } else {
        vec![archive_file.codec.clone()]
    };
    let compressed = codecs.into_iter().find_map(|codec| {
        let mut offsets = memmem::find_iter(before_plain, codec.magic_bytes()).take(MAX_SEARCH_CANDIDATES);
        let mut bytes_read = 0;
        while let Some(candidate_offset) = offsets.next().filter(|_| bytes_read < MAX_CANDIDATE_READ_BYTES) {
            if let Some(framing) = detect_framing(read_sample(archive_file, &codec, candidate_offset as u64, stream).0)
            {
                return Some((codec, framing));
            }
            bytes_read += stream.bytes_read();
        }
        None
    });
    compressed.or(plain.map(|(_, framing)| (Codec::Plain, framing)))
}

fn find_first_plain_record(raw_bytes: &[u8]) -> Option<(usize, Framing)> {
    let get_sample_at =
        |candidate_offset: usize| &raw_bytes[candidate_offset..raw_bytes.len().min(candidate_offset + 8 * SAMPLE_SIZE)];
    let starts_arc_entry = |&candidate_offset: &usize| {
        let next_line = memchr(b'\n', get_sample_at(candidate_offset))
            .map_or(&[][..], |end| &get_sample_at(candidate_offset)[end + 1..]);
        next_line.starts_with(b"HTTP/")
            && starts_with_record(get_sample_at(candidate_offset), &Framing::Arc) == Some(true)
    };
    // LZ4 keeps much of a header as literals, so also check that the record ends at its `Content-Length`.
    let starts_warc_record = |&candidate_offset: &usize| {
        Header::parse(get_sample_at(candidate_offset)).is_some_and(|header| {
            let end = header.content_length().saturating_add((candidate_offset + header.as_bytes().len()) as u64);
            let rest = usize::try_from(end).ok().and_then(|end| raw_bytes.get(end..));
            rest.map_or(raw_bytes.len() as u64 == MAX_SEARCH_BYTES, |rest| {
                rest.starts_with(b"\r\n\r\n") || rest.starts_with(b"\n\n")
            })
        })
    };
    let warc = memmem::find_iter(raw_bytes, b"WARC/").take(MAX_SEARCH_CANDIDATES).find(starts_warc_record);
    let arc = || {
        memmem::find_iter(raw_bytes, b"\nhttp")
            .take(MAX_SEARCH_CANDIDATES)
            .map(|candidate_offset| candidate_offset + 1)
            .find(starts_arc_entry)
    };
    warc.map(|candidate_offset| (candidate_offset, Framing::Warc))
        .or_else(|| arc().map(|candidate_offset| (candidate_offset, Framing::Arc)))
}
