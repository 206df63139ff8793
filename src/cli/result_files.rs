//! Finds the saved results in a directory, and decompresses them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use super::stderr;

/// Includes codecs of Spark that cannot be decompressed here, so that such a result is a problem and not skipped.
pub const COMPRESSION_SUFFIXES: [&str; 9] =
    [".gz", ".zst", ".bz2", ".xz", ".zstd", ".lz4", ".br", ".snappy", ".deflate"];
/// The number of decompressed bytes by which a file is classified.
const PREFIX_BYTES: u64 = 4096;
/// Hadoop's output committer writes this file when a job succeeds.
const SUCCESS_MARKER: &str = "_SUCCESS";
/// Hadoop's output committer keeps task attempts in this directory until the job succeeds.
const ATTEMPTS_DIRECTORY: &str = "_temporary";

/// Returns the results in and under `directory`, and warns of the other files.
///
/// Hidden names are skipped: they are temporary files, stamps or checksums.
pub fn find_results(directory: &Path) -> Vec<io::Result<PathBuf>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let walker = walkdir::WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
    let mut entries = walker.filter_entry(|entry| !is_hidden(entry));
    let (mut results, mut other_files) = (Vec::new(), Vec::new());
    while let Some(entry) = entries.next() {
        match entry {
            Err(error) => results.push(Err(error.into())),
            Ok(entry) if entry.file_type().is_dir() => {
                if entry.depth() > 0 && entry.file_name() == ATTEMPTS_DIRECTORY {
                    entries.skip_current_dir();
                    let message = format!("{} is from an unfinished Spark job; run it again", entry.path().display());
                    results.push(Err(io::Error::other(message)));
                }
            }
            Ok(entry) if entry.file_name() == SUCCESS_MARKER => {
                results.extend(check_part_numbers(entry.path().parent().unwrap_or(directory)).err().map(Err));
            }
            Ok(entry) if is_result_file(entry.path()) => results.push(Ok(entry.into_path())),
            Ok(entry) => other_files.push(entry.into_path()),
        }
    }
    if let Some(first) = other_files.first() {
        let file_count = other_files.len();
        stderr::print_warning(format_args!(
            "skipped files that are not results: {file_count}, such as {}",
            first.display()
        ));
    }
    if results.is_empty() {
        results.push(Err(io::Error::other("the directory contains no output of `--format jsonl`")));
    }
    results
}

/// Returns true if `path` is a saved result. The file name takes precedence over the content, so that an empty or
/// corrupt result is reported as a problem.
fn is_result_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = COMPRESSION_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    if name.ends_with(".jsonl") || name.ends_with(".ndjson") || parse_part_number(name).is_some() {
        return true;
    }
    // Opening a named pipe would block.
    if !path.is_file() {
        return false;
    }
    let prefix = File::open(path).and_then(|file| read_prefix(&mut open_decoder(&file)?.0));
    let Ok(prefix) = prefix else { return name.ends_with(".json") };
    match trim_json_start(&prefix) {
        // Baselines and SARIF logs are JSON too, and have no `type` key.
        json if name.ends_with(".json") => json.is_empty() || memchr::memmem::find(json, b"\"type\"").is_some(),
        json => json.starts_with(b"{\"type\":"),
    }
}

/// Returns the number of a Spark output file such as `part-00012` or `part-00012-c000.txt`.
fn parse_part_number(name: &str) -> Option<u64> {
    let digits = name.strip_prefix("part-")?.split(['.', '-']).next()?;
    digits.parse().ok().filter(|_| digits.len() >= 5)
}

/// Fails if the numbers of the `part-*` files in `directory` are not consecutive from 0.
fn check_part_numbers(directory: &Path) -> io::Result<()> {
    let names = directory.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    let numbers: BTreeSet<_> = names.iter().filter_map(|name| parse_part_number(name.to_str()?)).collect();
    (0..).zip(numbers).find(|(expected, number)| expected != number).map_or(Ok(()), |(expected, _)| {
        let path = directory.join(format!("part-{expected:05}"));
        Err(io::Error::other(format!("{} is missing; copy all output of the Spark job", path.display())))
    })
}

/// Returns `file` at its start, or a decompressed temporary copy: the last row of a result is read first.
pub fn decompress_result(mut file: File) -> io::Result<File> {
    let (mut decoder, is_compressed) = open_decoder(&file)?;
    if !is_compressed {
        drop(decoder);
        return Ok(file);
    }
    let prefix = read_prefix(&mut decoder)?;
    // The prefix is enough to reject an archive that was named by mistake.
    let limit = if trim_json_start(&prefix).starts_with(b"{") { u64::MAX } else { 0 };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut prefix.as_slice().chain(decoder.take(limit)), &mut copy)?;
    file = copy;
    file.rewind()?;
    Ok(file)
}

/// Returns a reader of the decompressed content, and whether `file` starts with the magic number of a codec.
fn open_decoder(mut file: &File) -> io::Result<(Box<dyn Read + '_>, bool)> {
    file.rewind()?;
    let prefix = read_prefix(&mut file)?;
    file.rewind()?;
    let decoder: Box<dyn Read> = match prefix[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(file)?),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::read::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(BufReader::new(file), true)),
        _ => return Ok((Box::new(file), false)),
    };
    Ok((decoder, true))
}

fn read_prefix(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    reader.take(PREFIX_BYTES).read_to_end(&mut prefix)?;
    Ok(prefix)
}

fn trim_json_start(json: &[u8]) -> &[u8] {
    json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json).trim_ascii_start()
}
