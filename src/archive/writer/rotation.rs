//! File rotation: the sequence of output files of one writer.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uuid::Uuid;

use super::{Encoded, Encoder, NewHeader, OutputFile, Safeguards, WriteError};

const PLACEHOLDER: &str = "%s";
const WARCINFO: &str = concat!(
    "software: mojiscope/",
    env!("CARGO_PKG_VERSION"),
    "\r\nformat: WARC File Format 1.1\r\n",
    "conformsTo: https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/\r\n",
);

pub(super) struct RotatingFiles {
    names: FileNameGenerator,
    max_size: u64,
    safeguards: Safeguards,
    /// Encodes the `warcinfo` records.
    encoder: Encoder,
    current: CurrentOutputFile,
    finished_paths: Vec<PathBuf>,
}

struct CurrentOutputFile {
    file: OutputFile,
    size: u64,
    /// Whether the file contains a record other than `warcinfo`.
    has_content: bool,
}

impl RotatingFiles {
    /// Opens the first file immediately, so that an invalid `pattern` fails before any work is done.
    pub fn create(
        pattern: &Path,
        max_size: Option<u64>,
        safeguards: Safeguards,
        encoder: Encoder,
    ) -> Result<Self, WriteError> {
        let names = FileNameGenerator::new(pattern);
        if max_size.is_some() && names.format_path(0) == names.format_path(1) {
            return Err(WriteError::NoPattern(pattern.to_owned()));
        }
        let current = CurrentOutputFile::create(&names.format_path(0), &safeguards)?;
        Ok(Self {
            names,
            max_size: max_size.unwrap_or(u64::MAX),
            safeguards,
            encoder,
            current,
            finished_paths: Vec::new(),
        })
    }

    pub fn append_record(&mut self, record: Encoded) -> Result<(), WriteError> {
        if self.current.has_content && self.current.size.saturating_add(record.stored_len()) > self.max_size {
            let next =
                CurrentOutputFile::create(&self.names.format_path(self.finished_paths.len() + 1), &self.safeguards)?;
            self.finished_paths.push(std::mem::replace(&mut self.current, next).finish()?);
        }
        if !record.is_warcinfo {
            self.ensure_warcinfo()?;
        }
        self.current.append_record(record)
    }

    pub fn finish(mut self) -> Result<Vec<PathBuf>, WriteError> {
        self.ensure_warcinfo()?;
        self.finished_paths.push(self.current.finish()?);
        Ok(self.finished_paths)
    }

    /// Writes a `warcinfo` record if the current file is empty.
    fn ensure_warcinfo(&mut self) -> Result<(), WriteError> {
        if self.current.size > 0 {
            return Ok(());
        }
        let mut header = NewHeader::new("warcinfo")?;
        let name = self.current.file.path().file_name().unwrap_or_default().to_string_lossy();
        header.set("WARC-Filename", name.replace(['\r', '\n'], " "))?.set("Content-Type", "application/warc-fields")?;
        self.current.append_record(self.encoder.encode(header, WARCINFO.as_bytes())?)
    }
}

impl CurrentOutputFile {
    fn create(path: &Path, safeguards: &Safeguards) -> Result<Self, WriteError> {
        Ok(Self { file: OutputFile::create_archive(path, safeguards)?, size: 0, has_content: false })
    }

    fn append_record(&mut self, record: Encoded) -> Result<(), WriteError> {
        self.size += record.stored_len();
        self.has_content |= !record.is_warcinfo;
        record.write_to(&mut self.file).map_err(WriteError::with_path(self.file.path()))
    }

    fn finish(self) -> Result<PathBuf, WriteError> {
        let path = self.file.path().to_owned();
        self.file.finish().map(|()| path)
    }
}

struct FileNameGenerator {
    pattern: PathBuf,
    /// The start time, so that names sort chronologically, and a random suffix that separates concurrent runs.
    run_id: String,
}

impl FileNameGenerator {
    fn new(pattern: &Path) -> Self {
        let run_id = format!("{}-{:08x}", Timestamp::now().strftime("%Y%m%d%H%M%S%6f"), Uuid::new_v4().as_fields().0);
        Self { pattern: pattern.to_owned(), run_id }
    }

    fn format_path(&self, file_index: usize) -> PathBuf {
        match self.pattern.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(PLACEHOLDER)) {
            Some(name) => {
                self.pattern.with_file_name(name.replace(PLACEHOLDER, &format!("{}-{file_index:07}", self.run_id)))
            }
            None => self.pattern.clone(),
        }
    }
}
