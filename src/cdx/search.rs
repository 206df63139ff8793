//! Finds the lines for a set of keys in one index, by binary search if it is sorted and by linear scan otherwise.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use super::parser::{CdxLegend, IndexLine};
use super::surt::to_surt_key;
use crate::uri::redact_credentials;

/// Maximum number of characters of a malformed line that an error message quotes.
const MAX_QUOTED_CHARS: usize = 60;

/// Far longer than any real line. It bounds the memory used for a file that is not an index.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// Size of one read. Binary search stops when its range is no larger than this.
const BLOCK_SIZE: u64 = 4096;

/// One binary search costs about as much as a linear scan of this many bytes.
const BYTES_PER_BINARY_SEARCH: u64 = 32 << 10;

/// Number of evenly spaced samples that must be in order for the index to be treated as sorted.
const SAMPLE_COUNT: u64 = 32;

/// An index line that matches one of the keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct IndexHit {
    pub file: Option<String>,
    pub offset: u64,
    pub key: String,
}

/// Returns the hits for `keys` in an `index` of `size` bytes.
pub(crate) fn search_index(index: impl Read + Seek, size: u64, keys: &BTreeSet<String>) -> io::Result<Vec<IndexHit>> {
    let mut lines = IndexLineReader::new(BufReader::with_capacity(BLOCK_SIZE as usize, index), keys)?;
    let is_binary_search_faster = size / BYTES_PER_BINARY_SEARCH > keys.len() as u64;
    if !is_binary_search_faster || is_gzip(&mut lines.input)? || !lines.is_sample_sorted(size)? {
        lines.input.rewind()?;
        return scan_index(lines.input, keys);
    }
    // The key of a POST has the request body sorted into its query, so all lines with the same path are read.
    let paths: BTreeSet<_> = keys.iter().filter_map(|key| key.split('?').next()).collect();
    for path in paths {
        if keys.contains(path) {
            lines.collect_prefix_hits(&format!("{path} "), size)?;
        }
        lines.collect_prefix_hits(&format!("{path}?"), size)?;
    }
    Ok(lines.hits)
}

/// Returns the hits for `keys` by a linear scan of `index`, which may be gzip-compressed.
fn scan_index(index: impl Read, keys: &BTreeSet<String>) -> io::Result<Vec<IndexHit>> {
    let mut input = BufReader::new(index);
    let input: Box<dyn BufRead> = if is_gzip(&mut input)? {
        Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input)))
    } else {
        Box::new(input)
    };
    let mut lines = IndexLineReader::new(input, keys)?;
    while lines.read_capture_line()? {
        lines.push_hit_if_requested()?;
    }
    Ok(lines.hits)
}

fn is_gzip(input: &mut impl BufRead) -> io::Result<bool> {
    Ok(input.fill_buf()?.starts_with(b"\x1f\x8b"))
}

struct IndexLineReader<'k, R> {
    input: R,
    legend: CdxLegend,
    line: Vec<u8>,
    keys: &'k BTreeSet<String>,
    hits: Vec<IndexHit>,
}

impl<'k, R: BufRead> IndexLineReader<'k, R> {
    fn new(mut input: R, keys: &'k BTreeSet<String>) -> io::Result<Self> {
        if input.fill_buf()?.starts_with(b"\xef\xbb\xbf") {
            input.consume(3);
        }
        let legend = CdxLegend::new(input.fill_buf()?.split(|&byte| byte == b'\n').next().unwrap_or_default());
        Ok(Self { input, legend, line: Vec::new(), keys, hits: Vec::new() })
    }

    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        Ok(self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)? > 0)
    }

    /// Reads the next capture line. Returns false at the end of the index.
    fn read_capture_line(&mut self) -> io::Result<bool> {
        while self.read_line()? {
            if !CdxLegend::is_metadata_line(&self.line) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Parses the current line. A malformed line invalidates the index, because it may be the one for a requested key.
    fn parse_line(&self) -> io::Result<IndexHit> {
        let text = String::from_utf8_lossy(&self.line);
        let build_error = || {
            // The query is omitted because it may contain a token.
            let prefix = redact_credentials(text.trim().split([' ', '?']).next().unwrap_or_default());
            let prefix: String = prefix.chars().take(MAX_QUOTED_CHARS).collect();
            io::Error::new(
                io::ErrorKind::InvalidData,
                format!("the line that starts with {prefix:?} is neither CDX nor CDXJ"),
            )
        };
        let IndexLine { uri, offset, file } = self.legend.parse_line(&text).ok_or_else(build_error)?;
        Ok(IndexHit { file: file.map(Into::into), offset, key: to_surt_key(&uri) })
    }

    fn push_hit_if_requested(&mut self) -> io::Result<()> {
        let hit = self.parse_line()?;
        if self.keys.contains(&hit.key) {
            self.hits.push(hit);
        }
        Ok(())
    }
}

impl<R: BufRead + Seek> IndexLineReader<'_, R> {
    /// Reads the first capture line that starts after `offset`, or the first in the file if `offset` is 0.
    fn seek_to_line(&mut self, offset: u64) -> io::Result<bool> {
        self.input.seek(SeekFrom::Start(offset))?;
        if offset > 0 {
            self.read_line()?;
        }
        self.read_capture_line()
    }

    /// Returns true if sampled pairs of lines are sorted bytewise and their keys agree with [`to_surt_key`].
    fn is_sample_sorted(&mut self, size: u64) -> io::Result<bool> {
        let (mut previous, mut mismatched_key_count) = (Vec::new(), 0);
        for sample in 0..SAMPLE_COUNT {
            if !self.seek_to_line(size / SAMPLE_COUNT * sample)? {
                break;
            }
            let key = self.parse_line()?.key;
            mismatched_key_count += u64::from(!self.line.starts_with(key.split('?').next().unwrap_or(&key).as_bytes()));
            let first = self.line.clone();
            if first < previous || (self.read_capture_line()? && self.line < first) {
                return Ok(false);
            }
            previous = first;
        }
        Ok(mismatched_key_count == 0)
    }

    /// Adds the hits among the lines that start with `prefix`, which are located by binary search.
    fn collect_prefix_hits(&mut self, prefix: &str, size: u64) -> io::Result<()> {
        let (mut low, mut high) = (0, size);
        while high - low > BLOCK_SIZE {
            let middle = low + (high - low) / 2;
            if self.seek_to_line(middle)? && &self.line[..] < prefix.as_bytes() { low = middle } else { high = middle }
        }
        let mut has_line = self.seek_to_line(low)?;
        while has_line && &self.line[..] < prefix.as_bytes() {
            has_line = self.read_capture_line()?;
        }
        while has_line && self.line.starts_with(prefix.as_bytes()) {
            self.push_hit_if_requested()?;
            has_line = self.read_capture_line()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    fn build_lines(count: u64) -> Vec<String> {
        let line = |offset: u64| {
            let uri =
                format!("http://h{}.example/p{}{}", offset % 7, offset % 500, ["", "?q=1", "/x"][offset as usize % 3]);
            format!("{} 2026 {{\"url\": \"{uri}\", \"offset\": \"{offset}\"}}\n", to_surt_key(&uri))
        };
        (0..count).map(line).collect()
    }

    fn collect_hits(hits: io::Result<Vec<IndexHit>>) -> BTreeSet<IndexHit> {
        hits.unwrap().into_iter().collect()
    }

    /// Counts the bytes that are read.
    struct CountingReader<'a>(io::Cursor<&'a [u8]>, &'a mut usize);

    impl Read for CountingReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|count| *self.1 += count)
        }
    }

    impl Seek for CountingReader<'_> {
        fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
            self.0.seek(target)
        }
    }

    #[test]
    fn binary_search_finds_every_line_with_few_reads() {
        let mut lines = build_lines(30_000);
        lines.sort();
        let index = lines.concat();
        let get_key = |line: &String| line.split(' ').next().unwrap().to_owned();
        for key in lines.iter().step_by(997).chain(lines.last()).map(get_key) {
            let expected = lines.iter().filter(|line| line.starts_with(&format!("{key} "))).count();
            let mut read = 0;
            let input = CountingReader(io::Cursor::new(index.as_bytes()), &mut read);
            assert_eq!(collect_hits(search_index(input, index.len() as u64, &[key].into())).len(), expected);
            assert!(read < index.len() / 5, "{read}");
        }
    }

    #[test]
    fn binary_search_finds_every_post_to_one_url() {
        let url = "http://a.example/api";
        let format_line = |offset| {
            format!(
                "{}?__wb_method=post&id={offset:04} 2026 {{\"url\": \"{url}\", \"offset\": {offset}}}\n",
                to_surt_key(url)
            )
        };
        let index: String = (0..3000).map(format_line).collect();
        assert_eq!(
            collect_hits(search_index(io::Cursor::new(&index), index.len() as u64, &[to_surt_key(url)].into())).len(),
            3000
        );
    }

    #[test]
    fn unsorted_or_concatenated_index_is_scanned_linearly() {
        let unsorted = build_lines(12_000);
        let mut two_files = unsorted.clone();
        two_files.chunks_mut(10_500).for_each(<[String]>::sort);
        for index in [unsorted.concat(), two_files.concat()] {
            let keys = [to_surt_key("http://h0.example/p0")].into();
            let hits = collect_hits(search_index(io::Cursor::new(&index), index.len() as u64, &keys));
            assert_eq!(hits.iter().map(|hit| hit.offset).collect::<Vec<_>>(), [0, 10_500]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200,
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn corrupt_index_returns_an_error_or_only_matching_hits(
            cut: Index,
            edits in vec((any::<Index>(), select(&b"\n \"{}%/?:[@\\\xff\0"[..])), 0..20),
        ) {
            let mut lines = build_lines(1200);
            lines.sort();
            let mut index = lines.concat().into_bytes();
            index.truncate(index.len() - cut.index(index.len() / 2));
            edits.into_iter().for_each(|(offset, byte)| *offset.get_mut(&mut index) = byte);
            let keys = BTreeSet::from([to_surt_key("http://h3.example/p3")]);
            let hits = search_index(io::Cursor::new(&index), index.len() as u64, &keys).unwrap_or_default();
            prop_assert!(hits.iter().all(|hit| keys.contains(&hit.key)));
        }
    }
}
