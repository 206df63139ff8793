//! The entries of an uncompressed tar file.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use tar::EntryType;

use super::container::{ContainerEntry, ContainerListing, EntryData, MAX_PATH_LEN};
use super::has_archive_name;
use crate::Parameter;
use crate::archive::Limits;
use crate::archive::decompress::{ByteSource, SourceReader};

const BLOCK_SIZE: u64 = 512;

/// Returns true if `bytes` start with a POSIX or GNU tar header.
pub fn has_tar_magic(bytes: &[u8]) -> bool {
    matches!(bytes.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"))
}

/// Lists the entries up to the first corrupt header.
pub fn list_entries(source: &ByteSource, limits: &Limits) -> ContainerListing {
    let mut listing = ContainerListing::default();
    if let Err(error) = read_headers(source, limits, &mut listing) {
        let entry_count = listing.entries.len();
        listing.errors.push(format!("the tar file is truncated or corrupt after {entry_count} entries ({error})"));
    }
    listing
}

fn read_headers(source: &ByteSource, limits: &Limits, listing: &mut ContainerListing) -> io::Result<()> {
    let remaining_bytes = Cell::new(limits.max_block);
    let reader = BoundedHeaderReader {
        inner: source.create_reader(),
        max_bytes: limits.max_block,
        remaining_bytes: &remaining_bytes,
    };
    let mut archive = tar::Archive::new(reader);
    // Otherwise a zeroed header, or the end of the first of two concatenated files, would hide all later entries.
    archive.set_ignore_zeros(true);
    let mut data_end = 0;
    for entry in archive.entries_with_seek()? {
        let entry = entry?;
        remaining_bytes.set(limits.max_block);
        let (path, content) = (entry.path_bytes(), source.slice(entry.raw_file_position(), entry.size()));
        if path.len() > MAX_PATH_LEN {
            return Err(io::Error::other(format!("a path is over the limit of {MAX_PATH_LEN} bytes")));
        }
        let (name, is_truncated) = (String::from_utf8_lossy(&path), content.len() != Some(entry.size()));
        let data = match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => None,
            EntryType::Link | EntryType::Symlink | EntryType::Char | EntryType::Block | EntryType::Fifo => {
                Some(EntryData::Special)
            }
            EntryType::GNUSparse => {
                listing.errors.push(format!("{name} is a sparse file, which is not supported; extract it first"));
                continue;
            }
            // The records before a truncation are complete, but a truncated page would cause false findings.
            _ => (!is_truncated || has_archive_name(&name)).then_some(EntryData::Stored(content)),
        };
        listing.entries.extend(data.map(|data| ContainerEntry::new(&path, data)));
        if is_truncated {
            return Err(io::Error::other(format!("it ends inside {name}")));
        }
        data_end = (entry.raw_file_position() + entry.size()).next_multiple_of(BLOCK_SIZE);
    }
    // Without this check, a truncation between two entries would go unnoticed.
    if source.has_byte_at(data_end + BLOCK_SIZE - 1) {
        Ok(())
    } else {
        Err(io::Error::other("no end-of-archive block"))
    }
}

/// Bounds the bytes read for one entry's headers, because the tar library loads extended headers of any size.
struct BoundedHeaderReader<'a> {
    inner: SourceReader,
    max_bytes: u64,
    remaining_bytes: &'a Cell<u64>,
}

impl Read for BoundedHeaderReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(output)?;
        let remaining_bytes = self.remaining_bytes.get().checked_sub(count as u64);
        let message = || format!("a header is over the limit of {} bytes {}", self.max_bytes, Parameter::MaxBlock);
        self.remaining_bytes.set(remaining_bytes.ok_or_else(|| io::Error::other(message()))?);
        Ok(count)
    }
}

impl Seek for BoundedHeaderReader<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}
