//! Writes a pywb-compatible CDXJ index: one line for each capture, sorted bytewise.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::ops::Range;

use super::parser::get_base_name;
use super::request::RequestQuery;
use super::surt::{push_surt_key, to_surt_key};
use crate::archive::{Format, Record, RecordType};
use crate::http::Capture;

/// Maximum size of the lines sorted in memory, about 250,000 lines. Larger indexes use an external merge sort.
const MAX_BUFFERED_BYTES: usize = 48 << 20;

/// Capacity reserved for a typical line, excluding its key and URI.
const FIELDS_CAPACITY: usize = 256;

/// One line of a CDXJ index.
#[derive(Clone, Debug)]
pub struct CdxjLine(Vec<u8>);

impl CdxjLine {
    /// Returns true if other tools can read `record` by an offset and a length.
    pub(crate) fn is_seekable_record(record: &Record) -> bool {
        record.stored_len.is_some() && record.locator.skip == 0 && record.format != Format::Loose
    }

    /// Formats the line for a seekable `record` in the file `archive`.
    pub(crate) fn new(record: &Record, capture: &Capture, archive: &str, date: &[u8], digest: Option<&str>) -> Self {
        let length = record.stored_len.unwrap_or_default();
        let (uri, header) = (record.uri(), &record.header);
        let mut line = String::with_capacity(FIELDS_CAPACITY + 2 * uri.len());
        push_surt_key(&mut line, &uri);
        let mut line = line.into_bytes();
        line.push(b' ');
        line.extend(to_cdx_timestamp(date));
        line.push(b' ');

        let media_type =
            if header.record_type() == RecordType::Revisit { Some("warc/revisit") } else { capture.media_type() };
        let status = capture.status().map(|status| status.to_string());
        let (length, offset) = (length.to_string(), record.locator.offset.to_string());
        let fields = [
            ("{\"url\": ", Some(&*uri)),
            (", \"mime\": ", media_type),
            (", \"status\": ", status.as_deref()),
            // pywb finds the original of a revisit by its digest, and compares SHA-1 without the label.
            (", \"digest\": ", digest.map(|digest| digest.strip_prefix("sha1:").unwrap_or(digest))),
            (", \"length\": ", Some(&length)),
            (", \"offset\": ", Some(&offset)),
            (", \"filename\": ", Some(get_base_name(archive).unwrap_or("-"))),
        ];
        for (prefix, value) in fields.into_iter().filter_map(|(prefix, value)| Some((prefix, value?))) {
            line.extend(prefix.as_bytes());
            push_ascii_string(&mut line, value);
        }
        line.extend(b"}\n");
        Self(line)
    }

    /// Replaces the key by that of the non-GET `request` to `uri`, and appends the fields that describe the request.
    pub(crate) fn set_request(&mut self, uri: &str, request: &RequestQuery) {
        let key_length = memchr::memchr(b' ', &self.0).unwrap_or_default();
        self.0.splice(..key_length, to_surt_key(&request.append_to_url(uri)).into_bytes());
        self.0.truncate(self.0.len() - "}\n".len());
        for (prefix, value) in [(", \"method\": ", &request.method), (", \"requestBody\": ", &request.body)] {
            if !value.is_empty() {
                self.0.extend(prefix.as_bytes());
                push_ascii_string(&mut self.0, value);
            }
        }
        self.0.extend(b"}\n");
    }
}

/// Converts `date` to `YYYYMMDDhhmmss`. Missing components default to the start of the year, day or hour.
pub fn to_cdx_timestamp(date: &[u8]) -> [u8; 14] {
    let mut digits = *b"19700101000000";
    digits.iter_mut().zip(date.iter().filter(|byte| byte.is_ascii_digit())).for_each(|(slot, &digit)| *slot = digit);
    digits
}

/// Appends `text` as a JSON string in printable ASCII, as pywb does. This also keeps control characters out of a
/// terminal.
fn push_ascii_string(line: &mut Vec<u8>, text: &str) {
    let is_literal = |byte: u8| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
    line.push(b'"');
    // A fold without early exit lets the compiler vectorize the test.
    if text.bytes().fold(true, |all, byte| all & is_literal(byte)) {
        line.extend(text.as_bytes());
    } else {
        for unit in text.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if is_literal(byte) => line.push(byte),
                _ => line.extend(format!("\\u{unit:04x}").as_bytes()),
            }
        }
    }
    line.push(b'"');
}

/// Sorts any number of lines in bounded memory.
#[derive(Debug, Default)]
pub struct CdxjWriter {
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
    runs: Vec<BufReader<File>>,
}

impl CdxjWriter {
    /// Adds `line`. Fails only if a temporary file cannot be written.
    pub fn push(&mut self, line: &CdxjLine) -> io::Result<()> {
        self.lines.push(self.bytes.len()..self.bytes.len() + line.0.len());
        self.bytes.extend(&line.0);
        if self.bytes.len() > MAX_BUFFERED_BYTES { self.spill_sorted_run() } else { Ok(()) }
    }

    /// Writes the sorted index to `output`.
    pub fn finish(mut self, output: &mut impl Write) -> io::Result<()> {
        if self.runs.is_empty() {
            return self.write_sorted_lines(output);
        }
        self.spill_sorted_run()?;
        // Each run is seeded with an empty line, which sorts first and writes nothing.
        let mut merge_heap: BinaryHeap<_> = (0..self.runs.len()).map(|run| Reverse((Vec::new(), run))).collect();
        while let Some(Reverse((mut line, run))) = merge_heap.pop() {
            output.write_all(&line)?;
            line.clear();
            if self.runs[run].read_until(b'\n', &mut line)? > 0 {
                merge_heap.push(Reverse((line, run)));
            }
        }
        Ok(())
    }

    fn spill_sorted_run(&mut self) -> io::Result<()> {
        let mut run = BufWriter::new(tempfile::tempfile()?);
        self.write_sorted_lines(&mut run)?;
        let mut run = run.into_inner()?;
        run.rewind()?;
        self.runs.push(BufReader::new(run));
        Ok(())
    }

    fn write_sorted_lines(&mut self, output: &mut impl Write) -> io::Result<()> {
        let bytes = &self.bytes;
        self.lines.sort_unstable_by_key(|line| &bytes[line.clone()]);
        self.lines.drain(..).try_for_each(|line| output.write_all(&bytes[line]))?;
        self.bytes.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_runs_are_merged_in_sorted_order() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut lines: Vec<_> = (0..1000).map(|_| format!("{}\n", random.u16(..500))).collect();
        let mut writer = CdxjWriter::default();
        for run in lines.chunks(300) {
            writer.spill_sorted_run().unwrap();
            run.iter().for_each(|line| writer.push(&CdxjLine(line.clone().into_bytes())).unwrap());
        }
        let mut written = Vec::new();
        writer.finish(&mut written).unwrap();
        lines.sort();
        assert_eq!(written, lines.concat().as_bytes());
    }

    #[test]
    fn dates_of_any_precision_give_fourteen_digits() {
        assert_eq!(&to_cdx_timestamp(b"2026-03-04T05:06:07.891Z"), b"20260304050607");
        assert_eq!(&to_cdx_timestamp(b"2026-03"), b"20260301000000");
    }
}
