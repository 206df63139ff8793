//! Passes records from reader workers to a writer, including records that are too large to buffer.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Take};

use super::{Compression, Encoded, Encoder, WriteError, Writer};
use crate::archive::{Format, Locator, Problem, Reader, Record, RecordType};

/// A record that a worker has prepared for the writer.
pub(crate) enum PendingRecord {
    Ready(Result<Encoded, WriteError>),
    /// The record must be read again. `member_len` is its on-disk length, if those bytes can be copied verbatim.
    Unbuffered {
        input: usize,
        locator: Locator,
        member_len: Option<u64>,
    },
}

impl Encoder {
    /// Encodes a copy of `record` if its bytes are buffered. Otherwise returns the location from which to read it
    /// again.
    pub(crate) fn prepare_record_copy(&self, record: &Record<'_>) -> PendingRecord {
        let is_gzip = self.compression == Compression::Gzip;
        if record.is_whole() || (is_gzip && record.member.is_some()) {
            return PendingRecord::Ready(self.copy(record));
        }
        let has_own_member = record.format == Format::Warc && record.locator == Locator::at(record.locator.offset);
        let can_copy_member = is_gzip && has_own_member && record.header.record_type() != RecordType::Warcinfo;
        PendingRecord::Unbuffered {
            input: record.input,
            locator: record.locator,
            member_len: record.stored_len.filter(|_| can_copy_member),
        }
    }
}

impl Writer {
    /// Writes `record`. If it cannot be read again, it is omitted and the read error is returned.
    pub(crate) fn write_pending_record(
        &self,
        record: PendingRecord,
        reader: &Reader,
    ) -> Result<Option<Problem>, WriteError> {
        let (input, locator, member_len) = match record {
            PendingRecord::Ready(encoded) => return self.append(encoded?).map(|()| None),
            PendingRecord::Unbuffered { input, locator, member_len } => (input, locator, member_len),
        };
        if let Some(member) = member_len.and_then(|len| open_gzip_member(reader, input, locator.offset, len)) {
            return self.append(Encoded::from_member(member)).map(|()| None);
        }
        let block = match reader.stream(input, locator) {
            Ok(block) => block,
            Err(problem) => return Ok(Some(problem)),
        };
        let partial_record = block.record().to_owned_record();
        let partial_record = partial_record.as_record();
        match self.encoder.copy_stream(&partial_record, block) {
            Err(WriteError::Block(cause)) => {
                Ok(Some(partial_record.problem(format!("{} was left out: {cause}", partial_record.uri()))))
            }
            encoded => self.append(encoded?).map(|()| None),
        }
    }
}

/// Opens the gzip member of `len` bytes at `offset`. Copying a large member is many times faster than recompressing it.
fn open_gzip_member(reader: &Reader, input: usize, offset: u64, len: u64) -> Option<Take<File>> {
    let input = &reader.inputs()[input];
    // Only a regular file has a size and can be opened a second time.
    let mut file = File::open(input.size().and(input.as_path())?).ok()?;
    let mut magic = [0; 2];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut magic)).ok()?;
    file.seek(SeekFrom::Start(offset)).ok()?;
    (magic == *b"\x1f\x8b").then(|| file.take(len))
}
