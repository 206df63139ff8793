//! The search order of the files that may contain a record's other segments.
//!
//! The IIPC guideline names files `Prefix-Timestamp-Serial-Crawlhost.warc.gz`. Names only order the search.

use std::cmp::Ordering;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::archive::open::has_archive_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SearchDirection {
    /// For continuations.
    Forwards,
    /// For the first segment.
    Backwards,
}

impl SearchDirection {
    /// Returns the index ranges `before` and `after` a file in search order, each traversed away from that file.
    pub fn order_adjacent_ranges(self, before: Range<usize>, after: Range<usize>) -> [(Range<usize>, Self); 2] {
        let (before, after) = ((before, Self::Backwards), (after, Self::Forwards));
        if self == Self::Forwards { [after, before] } else { [before, after] }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ArchiveFileName<'a> {
    prefix: &'a str,
    timestamp: &'a str,
    serial: u64,
}

impl<'a> ArchiveFileName<'a> {
    fn from_path(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let digits = |text: &'a str| &text[..text.bytes().take_while(u8::is_ascii_digit).count()];
        name.match_indices('-').find_map(|(dash, _)| {
            let rest = &name[dash + 1..];
            let timestamp = Some(digits(rest)).filter(|timestamp| timestamp.len() >= "YYYYMMDD".len())?;
            let serial = digits(rest[timestamp.len()..].strip_prefix('-')?).parse().ok()?;
            Some(Self { prefix: &name[..dash], timestamp, serial })
        })
    }
}

fn compare_paths(a: &Path, b: &Path) -> Ordering {
    ArchiveFileName::from_path(a).cmp(&ArchiveFileName::from_path(b)).then_with(|| a.cmp(b))
}

/// Returns the archives in `directory`, sorted by prefix, timestamp and serial.
pub fn list_archives(directory: &Path) -> Vec<PathBuf> {
    let readable_path = if directory.as_os_str().is_empty() { Path::new(".") } else { directory };
    let names = std::fs::read_dir(readable_path).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut archives: Vec<_> =
        names.filter(|name| has_archive_name(&name.to_string_lossy())).map(|name| directory.join(name)).collect();
    archives.sort_by(|a, b| compare_paths(a, b));
    archives
}

/// Returns the index ranges of the sorted `archives` other than `file` in search order: first those with its prefix.
pub fn order_search_ranges(
    file: &Path,
    archives: &[PathBuf],
    direction: SearchDirection,
) -> [(Range<usize>, SearchDirection); 4] {
    let prefix = ArchiveFileName::from_path(file).map(|name| name.prefix);
    let compare_prefix = |other: &PathBuf| ArchiveFileName::from_path(other).map(|name| name.prefix).cmp(&prefix);
    let prefix_start = archives.partition_point(|other| compare_prefix(other).is_lt());
    let prefix_end = archives.partition_point(|other| compare_prefix(other).is_le());
    let file_start = archives.partition_point(|other| compare_paths(other, file).is_lt());
    let file_end = archives.partition_point(|other| compare_paths(other, file).is_le());
    let [first, second] = direction.order_adjacent_ranges(prefix_start..file_start, file_end..prefix_end);
    let [third, fourth] = direction.order_adjacent_ranges(0..prefix_start, prefix_end..archives.len());
    [first, second, third, fourth]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_by_serial_then_timestamp_then_prefix() {
        let path = |name: &str| PathBuf::from(name.replace('T', "-2026010100000") + "-host.warc.gz");
        let order = |direction| {
            let names = ["a-bT1-9", "a-bT2-10", "a-bT2-11", "a-bT2-9", "a-bT2-8", "a-bT2-7", "a-bT3-0", "zT2-10"];
            let mut archives = names.map(path);
            archives.sort_by(|a, b| compare_paths(a, b));
            let mut ordered = Vec::new();
            for (range, direction) in order_search_ranges(&path("a-bT2-9"), &archives, direction) {
                let mut paths = archives[range].to_vec();
                if direction == SearchDirection::Backwards {
                    paths.reverse();
                }
                ordered.extend(paths);
            }
            ordered
        };
        let forwards = ["a-bT2-10", "a-bT2-11", "a-bT3-0", "a-bT2-8", "a-bT2-7", "a-bT1-9", "zT2-10"];
        assert_eq!(order(SearchDirection::Forwards), forwards.map(path));
        let backwards = ["a-bT2-8", "a-bT2-7", "a-bT1-9", "a-bT2-10", "a-bT2-11", "a-bT3-0", "zT2-10"];
        assert_eq!(order(SearchDirection::Backwards), backwards.map(path));
    }
}
