//! Threads, checks and limits for reading archives.

use std::path::PathBuf;
use std::time::Duration;

use super::super::shared_args::ThreadArgs;
use crate::archive::{Limits, ReadOptions, remote};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    #[command(flatten)]
    threads: ThreadArgs,
    /// Check each record against its WARC digests
    #[arg(long)]
    verify_digests: bool,
    /// Maximum bytes to read while searching for a missing segment; the count resets when one is found
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = format_size(Limits::default().patience))]
    patience: u64,
    /// Maximum size of a page, stored or decoded
    #[arg(long = "max-page-size", value_name = "SIZE", value_parser = parse_size)]
    #[arg(default_value = format_size(Limits::default().max_block))]
    max_block: u64,
    /// Maximum size of a record header
    #[arg(long = "max-header-size", value_name = "SIZE", value_parser = parse_size)]
    #[arg(default_value = format_size(Limits::default().max_header), hide_short_help = true)]
    max_header: u64,
    /// Maximum size of a record of any type
    #[arg(long = "max-record-size", value_name = "SIZE", value_parser = parse_size)]
    #[arg(default_value = format_size(Limits::default().max_record), hide_short_help = true)]
    max_record: u64,
    /// Maximum number of segments in one record
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_segments, hide_short_help = true)]
    max_segments: u64,
    /// Maximum decompression ratio of a zip, WACZ, tar or bzip2 file
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_zip_ratio, hide_short_help = true)]
    max_zip_ratio: u64,
    /// Maximum window and dictionary size of a zstd or xz archive
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    #[arg(default_value = format_size(Limits::default().max_zstd_window), hide_short_help = true)]
    max_zstd_window: u64,
    /// Maximum number of content codings on one HTTP body
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_codings, hide_short_help = true)]
    max_codings: usize,
    /// Maximum number of redirects to follow from a URL
    #[arg(long, value_name = "N", default_value_t = remote::Options::default().max_redirects, hide_short_help = true)]
    max_redirects: u32,
    /// Timeout for connecting to a server, for its response, and for each read
    #[arg(long, value_name = "SECONDS", value_parser = parse_fetch_timeout)]
    #[arg(default_value = "10", hide_short_help = true)]
    fetch_timeout: Duration,
    /// Number of retries after a transient request failure
    #[arg(long, value_name = "N", default_value_t = remote::Options::default().retries, hide_short_help = true)]
    retries: u32,
    /// Trust the certificate authorities in this PEM file, instead of the built-in ones [default: $SSL_CERT_FILE]
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    _end: HelpHeadingReset,
}

/// Without this, clap would list a command's later options under the heading above.
#[derive(clap::Args)]
#[command(next_help_heading = None::<&str>)]
struct HelpHeadingReset {}

impl ReadArgs {
    pub fn build_options(&self) -> ReadOptions {
        ReadOptions {
            threads: self.threads.get_thread_count().get(),
            limits: Limits {
                max_header: self.max_header,
                max_block: self.max_block,
                max_record: self.max_record,
                max_zip_ratio: self.max_zip_ratio,
                max_zstd_window: self.max_zstd_window,
                max_codings: self.max_codings,
                max_segments: self.max_segments,
                patience: self.patience,
            },
            verify_digests: self.verify_digests,
            remote: remote::Options {
                timeout: self.fetch_timeout,
                retries: self.retries,
                max_redirects: self.max_redirects,
                ca_file: self
                    .ca_file
                    .clone()
                    .or_else(|| std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()).map(PathBuf::from)),
                use_proxy_variables: true,
                ..remote::Options::default()
            },
            ..ReadOptions::default()
        }
    }
}

/// Parses a positive number of seconds with an optional `s` suffix.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("expected seconds, such as 30 or 0.5")
}

fn parse_fetch_timeout(text: &str) -> Result<Duration, &'static str> {
    const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);
    parse_seconds(text)
        .ok()
        .filter(|&timeout| timeout <= MAX_TIMEOUT)
        .ok_or("expected seconds, above 0 and up to a day")
}

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

/// Parses a byte count with an optional binary unit: `500`, `64k`, `1.5GB`, `2 MiB`.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim_end();
    let unit = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit);
    let power = UNITS.iter().position(|&candidate| candidate == unit);
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let size = number.zip(power).map(|(number, power)| (number * 1024_f64.powi(power as i32)) as u64);
    size.ok_or("expected a size such as 500K, 64M or 2G")
}

/// Formats `size` with the largest exact unit. Leaks the string, since clap needs `'static` defaults and there are few.
fn format_size(size: u64) -> &'static str {
    let power = (size.trailing_zeros() as usize / 10).min(UNITS.len() - 1);
    format!("{}{}", size >> (10 * power), UNITS[power]).leak()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_sizes_with_binary_units() {
        for (text, size) in [("500", 500), ("64k", 64 << 10), ("1.5GB", 3 << 29), ("2 MiB", 2 << 20), ("0", 0)] {
            assert_eq!(parse_size(text), Ok(size));
            assert_eq!(parse_size(format_size(size)), Ok(size));
        }
        for text in ["", "M", "-1", "1,5M", "3 pages", "inf"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
