//! Reads files that list URIs or inputs, one per line.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Returns the entries of the list at `path`, or on stdin for `-`, without blank lines and `#` comments.
pub fn read_list_file(path: &Path, entry_kind: &str) -> Result<Vec<String>> {
    let bytes =
        read_file_or_stdin(path).with_context(|| format!("cannot read the list of {entry_kind} {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "{} is not UTF-8 text; save the list as UTF-8", path.display());
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines: Vec<_> = lines.map(str::to_owned).collect();
    // An empty selection matches all records, so an empty list must be an error.
    ensure!(!lines.is_empty(), "{} lists no {entry_kind}", path.display());
    Ok(lines)
}

fn read_file_or_stdin(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == "-" {
        io::stdin().read_to_end(&mut bytes)?;
    } else {
        bytes = std::fs::read(path)?;
    }
    // Common Crawl publishes its lists compressed.
    if bytes.starts_with(b"\x1f\x8b") {
        flate2::read::MultiGzDecoder::new(&std::mem::take(&mut bytes)[..]).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
