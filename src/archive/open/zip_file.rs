//! The entries of a zip file, and their content.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use zip::{CompressionMethod, ZipArchive};

use super::container::{ContainerEntry, EntryData};
use crate::Parameter;
use crate::archive::decompress::{ByteSource, SharedTempFile, SourceReader};

/// A compressed entry up to this size is decompressed to memory, and may have any compression ratio.
pub const RATIO_EXEMPT_SIZE: u64 = 8 << 20;

pub struct ZipFile {
    source: ByteSource,
    archive: ZipArchive<SourceReader>,
    max_ratio: u64,
}

pub struct ZipEntry {
    zip: Arc<ZipFile>,
    index: usize,
    /// The uncompressed size according to the central directory.
    pub size: u64,
    pub is_compressed: bool,
}

impl ZipFile {
    pub fn open(source: ByteSource, max_ratio: u64) -> Result<Self, String> {
        let archive = ZipArchive::new(source.create_reader())
            .map_err(|error| format!("the zip file is truncated or corrupt ({error})"))?;
        // Entries that share their bytes would multiply the ratio that each is allowed.
        let get_stored_size = |index| Some(archive.by_index_data(index).ok()?.compressed_size());
        if Some((0..archive.len()).filter_map(get_stored_size).fold(0, u64::saturating_add)) > source.len() {
            return Err("the zip file is corrupt, or a zip bomb: its entries overlap".into());
        }
        Ok(Self { source, archive, max_ratio })
    }

    /// Returns every entry that is not a directory.
    pub fn list_entries(self: &Arc<Self>) -> Vec<ContainerEntry> {
        let build_entry = |(index, path): (usize, &[u8])| {
            let metadata = self.archive.by_index_data(index).ok().filter(|_| !path.ends_with(b"/"))?;
            let (size, is_compressed) = (metadata.size(), metadata.compression() != CompressionMethod::Stored);
            Some(ContainerEntry::new(path, EntryData::Zip(ZipEntry { zip: self.clone(), index, size, is_compressed })))
        };
        self.archive.file_names_raw().enumerate().filter_map(build_entry).collect()
    }

    /// The central directory has no checksum, and a wrong name or count there would hide an entry.
    pub fn validate_central_directory(&self) -> Result<(), String> {
        let result = self.archive.clone().validate_header_consistency();
        result.map_err(|error| format!("an entry may have been missed; unzip it to be sure ({error})"))
    }
}

impl ZipEntry {
    /// Returns the content, and its CRC-32 if that has not been verified. Decompresses into `temp_store`, if given.
    pub fn open_content(&self, temp_store: Option<&mut SharedTempFile>) -> Result<(ByteSource, Option<u32>), String> {
        let mut archive = self.zip.archive.clone();
        let file = archive.by_index(self.index).map_err(|error| format!("it cannot be opened: {error}"))?;
        let (size, stored_size, max_ratio) = (self.size, file.compressed_size(), self.zip.max_ratio);
        if let (false, Some(start)) = (self.is_compressed, file.data_start()) {
            if stored_size != size {
                return Err(format!(
                    "it is not compressed, but its compressed size of {stored_size} bytes differs from its size of {size}"
                ));
            }
            return Ok((self.zip.source.slice(start, size), Some(file.crc32())));
        }
        if size > RATIO_EXEMPT_SIZE && size / stored_size.max(1) > max_ratio {
            return Err(format!(
                "it unpacks from {stored_size} to {size} bytes, over the limit of {max_ratio} to 1 {}",
                Parameter::MaxZipRatio
            ));
        }
        // One more byte lets the zip library reach the end and verify the checksum, yet bounds a wrong `size`.
        let mut reader = file.take(size.saturating_add(1));
        let content = match temp_store {
            Some(temp_store) => temp_store.append_stream(reader),
            None if size > RATIO_EXEMPT_SIZE => ByteSource::from_temp_copy(reader),
            None => {
                let mut buffer = Vec::with_capacity(size as usize);
                reader.read_to_end(&mut buffer).map(|_| ByteSource::from_bytes(Arc::new(buffer)))
            }
        };
        match content.map_err(|error| format!("it cannot be decompressed: {error}"))? {
            source if source.len() == Some(size) => Ok((source, None)),
            source => {
                let actual_size = match source.len().unwrap_or(0) {
                    len if len > size => format!("more than {size}"),
                    len => len.to_string(),
                };
                Err(format!("it decompresses to {actual_size} bytes, but the zip file declares {size}"))
            }
        }
    }
}

/// Compares the CRC-32 of `source` with `expected_crc`, if that is given.
pub fn verify_crc(source: &ByteSource, expected_crc: Option<u32>) -> Result<(), String> {
    let Some(expected_crc) = expected_crc else { return Ok(()) };
    let mut reader = flate2::CrcReader::new(source.create_reader());
    let buffer_size = source.len().unwrap_or(u64::MAX).clamp(1, 256 << 10) as usize;
    io::copy(&mut BufReader::with_capacity(buffer_size, &mut reader), &mut io::sink())
        .map_err(|error| format!("cannot be read: {error}"))?;
    if reader.crc().sum() != expected_crc {
        return Err("it is corrupt (wrong zip checksum), so none of its records can be trusted".into());
    }
    Ok(())
}
