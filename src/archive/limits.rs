//! Bounds on the sizes and counts that an archive controls.

use crate::Parameter;

const MIB: u64 = 1 << 20;

/// Resource limits for reading an archive. A record that exceeds one is reported as a [`Problem`](super::Problem), and
/// reading continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Maximum size of a record header in bytes. Real headers are under 100 KiB, even with a `data:` URI.
    pub max_header: u64,
    /// Maximum size in bytes of a block buffered in memory, after joining segments. Common Crawl truncates at 5 MiB.
    pub max_block: u64,
    /// Maximum size in bytes of any record, buffered or not. Crawlers rotate files at about 1 GiB, but do not split a
    /// video.
    pub max_record: u64,
    /// Maximum compression ratio of a zip entry, compressed tar file or bzip2 file. Pages deflate at about 5 to 20.
    pub max_zip_ratio: u64,
    /// Maximum size in bytes of the window and of the dictionary of a zstd archive. The IIPC's proposal requires 8 MiB
    /// for each, and `zstd --long` uses a window of 128 MiB. Also bounds an xz dictionary, which is 64 MiB with `xz
    /// -9`.
    pub max_zstd_window: u64,
    /// Maximum number of content codings on one HTTP body. Misconfigured servers apply at most two.
    pub max_codings: usize,
    /// Maximum number of segments in one record. A segment normally fills a whole file.
    pub max_segments: u64,
    /// Maximum number of bytes read while searching for a missing segment. The count resets when a segment is found.
    pub patience: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_header: MIB,
            max_block: 64 * MIB,
            max_record: 16 * 1024 * MIB,
            max_zip_ratio: 200,
            max_zstd_window: 128 * MIB,
            max_codings: 4,
            max_segments: 10_000,
            patience: 4 * 1024 * MIB,
        }
    }
}

impl Limits {
    pub(crate) fn format_block_limit_error(&self, subject: &str) -> String {
        format!(
            "{subject} is over the limit of {} bytes {}, and was not read whole",
            self.max_block,
            Parameter::MaxBlock
        )
    }
}
