//! Hex dump of the bytes of a sample.

use crate::rules::Sample;

const BYTES_PER_LINE: usize = 16;
/// Context bytes before the offending bytes. This centres a short range in one line.
const PREFIX_BYTES: usize = 6;
/// Maximum number of lines in a dump. The start of a long range is sufficient evidence.
const MAX_LINES: usize = 3;

/// One line of a hex dump.
pub struct HexdumpLine {
    /// The payload offset of the first byte.
    pub offset: usize,
    /// The prefix, the offending bytes and the suffix.
    pub parts: [Vec<u8>; 3],
    /// True if the offending range starts in this line.
    pub starts_range: bool,
    /// True if the offending range ends in this line.
    pub ends_range: bool,
}

impl HexdumpLine {
    /// Returns `bytes` as text, with a dot for each byte that is not printable ASCII.
    pub fn format_ascii(bytes: &[u8]) -> String {
        bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' }).collect()
    }

    /// Returns the number of unused byte columns.
    pub fn count_unused_columns(&self) -> usize {
        BYTES_PER_LINE - self.parts.iter().map(Vec::len).sum::<usize>()
    }
}

/// Returns the hex dump of the offending bytes of `sample`. Offsets are clamped, since saved rows may have been edited.
pub fn build_hexdump(sample: &Sample) -> Vec<HexdumpLine> {
    let bytes: Vec<u8> = sample.context.hex.split(' ').map_while(|pair| u8::from_str_radix(pair, 16).ok()).collect();
    let start = sample.offset.saturating_sub(sample.context.offset).min(bytes.len());
    let end = (start + sample.hex.split_ascii_whitespace().count()).min(bytes.len());
    let build_line = |line_start: usize| {
        let line_end = (line_start + BYTES_PER_LINE).min(bytes.len());
        let boundaries = [line_start, start.clamp(line_start, line_end), end.clamp(line_start, line_end), line_end];
        HexdumpLine {
            offset: sample.context.offset.saturating_add(line_start),
            parts: [0, 1, 2].map(|part| bytes[boundaries[part]..boundaries[part + 1]].to_vec()),
            starts_range: line_start <= start,
            ends_range: end <= line_end,
        }
    };
    (start.saturating_sub(PREFIX_BYTES)..end).step_by(BYTES_PER_LINE).take(MAX_LINES).map(build_line).collect()
}
