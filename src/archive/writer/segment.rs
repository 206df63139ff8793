//! Splits a record that is too large for one file (WARC 1.1, "Record segmentation").

use std::io::{self, BufRead, BufReader, Read};

use super::{Encoded, Encoder, NewHeader, WriteError};
use crate::archive::Header;
use crate::archive::verify_digests::{DigestMismatch, verify_block_digest};

/// Bytes reserved in each file for its `warcinfo` and the segment's header.
const OVERHEAD_BYTES: u64 = 2048;
/// Minimum block length of a segment. Below it, files would consist mostly of headers.
const MIN_SEGMENT_BYTES: u64 = 1024;

/// Passes `emit` the segments of `record`, each sized for a file of about `max_size` bytes. The record is not split if
/// it is already a segment, if only its header is large, or if it fails its block digest, since its segments would get
/// valid digests.
pub(super) fn split_record(
    mut record: Encoded,
    max_size: u64,
    encoder: &Encoder,
    mut emit: impl FnMut(Encoded) -> Result<(), WriteError>,
) -> Result<(), WriteError> {
    let verification = verify_encoded_record(&mut record).map_err(WriteError::Block)?;
    record.rewind().map_err(WriteError::Block)?;
    if verification.is_err() {
        return emit(record);
    }
    let mut decompressed = BufReader::new(record.open_decompressed_reader().map_err(WriteError::Block)?);
    let (mut first_header, total_len) = read_header(&mut decompressed).map_err(WriteError::Block)?;
    let segment_len = max_size.saturating_sub(OVERHEAD_BYTES).max(MIN_SEGMENT_BYTES);
    let mut block = decompressed.take(total_len);
    if total_len <= segment_len || first_header.get("WARC-Segment-Number").is_some() {
        return emit(encoder.encode_stream(first_header, block)?);
    }
    let mut truncation_reason = first_header.remove("WARC-Truncated");
    first_header.set_field_unchecked("WARC-Segment-Number", 1);
    emit(encoder.encode_stream(first_header.clone(), (&mut block).take(segment_len))?)?;
    let segment_count = total_len.div_ceil(segment_len);
    for number in 2..=segment_count {
        let mut header = build_continuation_header(&first_header, number)?;
        if number == segment_count {
            header.set_field_unchecked("WARC-Segment-Total-Length", total_len);
            truncation_reason.take().map(|reason| header.set("WARC-Truncated", reason)).transpose()?;
        }
        emit(encoder.encode_stream(header, (&mut block).take(segment_len))?)?;
    }
    Ok(())
}

fn verify_encoded_record(record: &mut Encoded) -> io::Result<Result<(), DigestMismatch>> {
    let mut decompressed = BufReader::new(record.open_decompressed_reader()?);
    let (header, block_len) = read_header(&mut decompressed)?;
    verify_block_digest(header.get("WARC-Block-Digest"), decompressed.take(block_len))
}

fn build_continuation_header(first_header: &NewHeader, number: u64) -> Result<NewHeader, WriteError> {
    let mut header = NewHeader::new("continuation")?;
    let inherited = [
        ("WARC-Date", "WARC-Date"),
        ("WARC-Target-URI", "WARC-Target-URI"),
        ("WARC-Record-ID", "WARC-Segment-Origin-ID"),
        // Only its algorithm and encoding are kept.
        ("WARC-Block-Digest", "WARC-Block-Digest"),
    ];
    for (from, to) in inherited {
        first_header.get(from).map(|value| header.set(to, value)).transpose()?;
    }
    header.set_field_unchecked("WARC-Segment-Number", number);
    Ok(header)
}

/// Reads the header at the start of `record`. Returns it with the length of the block.
fn read_header(record: &mut impl BufRead) -> io::Result<(NewHeader, u64)> {
    let (mut bytes, mut line) = (Vec::new(), Vec::new());
    while !matches!(&line[..], b"\r\n" | b"\n") {
        line.clear();
        if record.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if matches!(line[0], b' ' | b'\t') {
            // A folded line, which a copied record may have.
            bytes.truncate(bytes.trim_ascii_end().len());
        }
        bytes.extend(&line);
    }
    let header = Header::parse(&bytes).ok_or(io::ErrorKind::InvalidData)?;
    Ok((NewHeader::from(&header), header.content_length()))
}
