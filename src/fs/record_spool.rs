//! A temporary store for records that are slow or impossible to reread from their input.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

/// An append-only temporary file, created on first use. It has no name, so it is removed however the process exits.
#[derive(Default)]
pub(crate) struct RecordSpool {
    file: Option<Mutex<File>>,
    length: u64,
}

impl RecordSpool {
    /// Compresses a record into a length-prefixed frame for [`append_bytes`](Self::append_bytes) and
    /// [`read_compressed_record`](Self::read_compressed_record). It needs no spool, so it can run on a worker thread.
    pub fn compress_record(uri: &str, header: &[u8], block: &[u8]) -> Vec<u8> {
        let compressed = lz4_flex::block::compress_prepend_size(
            &[&(uri.len() as u64).to_le_bytes(), uri.as_bytes(), header, block].concat(),
        );
        [&(compressed.len() as u64).to_le_bytes()[..], &compressed].concat()
    }

    /// Appends the concatenation of `parts`, and returns its offset.
    pub fn append_bytes(&mut self, parts: &[&[u8]]) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?.into()),
        };
        let (file, offset) = (file.get_mut().unwrap_or_else(PoisonError::into_inner), self.length);
        // A read or a failed append may have moved the file position.
        file.seek(SeekFrom::Start(offset))?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        self.length += parts.iter().map(|part| part.len() as u64).sum::<u64>();
        Ok(offset)
    }

    /// Reads the compressed frame at `offset`. Returns the URI, and the header followed by the block.
    pub fn read_compressed_record(&self, offset: u64) -> io::Result<(String, Vec<u8>)> {
        let mut file =
            self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.lock().unwrap_or_else(PoisonError::into_inner);
        let mut length = [0; 8];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut length)?;
        let mut compressed = vec![0; u64::from_le_bytes(length) as usize];
        file.read_exact(&mut compressed)?;
        drop(file);
        let mut record = lz4_flex::block::decompress_size_prepended(&compressed).map_err(io::Error::other)?;
        record.as_slice().read_exact(&mut length)?;
        let uri = record.drain(..length.len() + u64::from_le_bytes(length) as usize).skip(length.len()).collect();
        Ok((String::from_utf8(uri).map_err(io::Error::other)?, record))
    }

    /// Returns the file and its length in bytes, or `None` if the file was never created.
    pub fn into_file(self) -> Option<(File, u64)> {
        Some((self.file?.into_inner().unwrap_or_else(PoisonError::into_inner), self.length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compressed_records_round_trip_between_appends() {
        let (mut spool, mut offsets) = (RecordSpool::default(), Vec::new());
        let expected = ["http://a.example/", "", "http://é.example/"];
        for uri in expected {
            offsets.push(spool.append_bytes(&[&RecordSpool::compress_record(uri, b"header ", b"block")]).unwrap());
            for (&offset, uri) in offsets.iter().zip(expected).rev() {
                assert_eq!(spool.read_compressed_record(offset).unwrap(), (uri.to_owned(), b"header block".to_vec()));
            }
        }
    }

    #[test]
    fn file_is_created_by_the_first_append() {
        assert!(RecordSpool::default().into_file().is_none());
        let mut spool = RecordSpool::default();
        assert_eq!([spool.append_bytes(&[b"ab", b"c"]).unwrap(), spool.append_bytes(&[b"d"]).unwrap()], [0, 3]);
        let (file, length) = spool.into_file().unwrap();
        assert_eq!((file.metadata().unwrap().len(), length), (4, 4));
    }
}
