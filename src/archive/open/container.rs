//! Zip, WACZ and tar files as one flat list of entries, with nested containers expanded in place.

use std::io::{self, Read};
use std::sync::Arc;

use super::detect_format::{FileFormat, detect_format, has_archive_name, has_container_name};
use super::zip_file::{RATIO_EXEMPT_SIZE, ZipEntry, ZipFile, verify_crc};
use super::{ArchiveFile, copy_to_temp_file, tar_file, wacz};
use crate::Parameter;
use crate::archive::Problem;
use crate::archive::decompress::{
    ByteSource, DecompressingReader, ReadBounds, SharedTempFile, SourceReader, StreamError,
};
use crate::archive::framing::Framing;

/// Maximum number of containers around one entry. A zip file can contain itself.
const MAX_DEPTH: usize = 4;
/// Maximum length in bytes of an entry's path, including the containers around it (`PATH_MAX` on Linux).
pub const MAX_PATH_LEN: usize = 4096;

pub struct Container {
    /// The outermost file, from which each entry inherits its name and limits.
    outer: ArchiveFile,
    /// Prepended to an entry's path to form the URI of a page.
    uri_prefix: String,
    entries: Vec<ContainerEntry>,
    /// The files under `indexes/`, if the outermost file is a WACZ.
    indexes: Vec<ContainerEntry>,
    /// Each zip file with its path, which is empty for the outermost file.
    zip_files: Vec<(Arc<str>, Arc<ZipFile>)>,
    listing_problems: Vec<Problem>,
}

pub struct ContainerEntry {
    pub path: Arc<str>,
    pub data: EntryData,
    /// Whether content other than WARC or ARC is a problem, whatever the file extension.
    pub requires_archive: bool,
}

pub enum EntryData {
    Stored(ByteSource),
    Zip(ZipEntry),
    /// A tar link or device, which has no content.
    Special,
}

/// The direct children of one container.
#[derive(Default)]
pub struct ContainerListing {
    pub entries: Vec<ContainerEntry>,
    pub indexes: Vec<ContainerEntry>,
    /// Reasons why `entries` may be incomplete.
    pub errors: Vec<String>,
}

impl ContainerEntry {
    pub fn new(path: &[u8], data: EntryData) -> Self {
        Self { path: String::from_utf8_lossy(path).trim_start_matches("./").into(), data, requires_archive: false }
    }

    pub fn get_file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the content, and its CRC-32 if that has not been verified.
    pub fn open_content(&self) -> Result<(ByteSource, Option<u32>), String> {
        match &self.data {
            EntryData::Stored(source) => Ok((source.clone(), None)),
            EntryData::Zip(entry) => entry.open_content(None),
            EntryData::Special => Ok((ByteSource::from_bytes(Arc::default()), None)),
        }
    }
}

impl Container {
    /// Lists the entries of `file`, whose detected format `content` is either `Zip` or `Tar`.
    pub fn open(
        mut file: ArchiveFile,
        content: FileFormat,
        uri_prefix: String,
        stream: &mut DecompressingReader,
    ) -> Result<Self, Problem> {
        if file.source.len().is_none() {
            // Entries are read by offset, and the central directory of a zip file is at its end.
            file.source = copy_to_temp_file(file.source.create_reader(), &file.limits)
                .map_err(|reason| file.build_problem(0, &reason))?;
        }
        let ratio_limit = file.source.len().unwrap_or(0).saturating_mul(file.limits.max_zip_ratio);
        let mut builder = ContainerBuilder {
            container: Self {
                outer: file.clone(),
                uri_prefix,
                entries: Vec::new(),
                indexes: Vec::new(),
                zip_files: Vec::new(),
                listing_problems: Vec::new(),
            },
            temp_store: SharedTempFile::default(),
            remaining_bytes: ratio_limit.max(RATIO_EXEMPT_SIZE),
            stream,
        };
        builder.add_container(&file, content, 1).map_err(|reason| file.build_problem(0, &reason))?;
        Ok(builder.container)
    }

    /// Returns true if there are no entries, and no error that could hide one.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.collect_listing_problems().is_empty()
    }

    /// Returns every reason why an entry may be missing from the list. This reads each local zip header.
    pub fn collect_listing_problems(&self) -> Vec<Problem> {
        let inconsistent_headers = self
            .zip_files
            .iter()
            .filter_map(|(path, zip)| Some(self.build_problem(path, &zip.validate_central_directory().err()?)));
        self.listing_problems.iter().cloned().chain(inconsistent_headers).collect()
    }

    pub fn list_entry_paths(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.entries.iter().map(|entry| &entry.path)
    }

    pub fn get_entry_path(&self, index: u32) -> Option<Arc<str>> {
        self.entries.get(index as usize).map(|entry| entry.path.clone())
    }

    /// Returns each index with its path and length. Fails if the listing has problems, which a lookup would not report.
    pub fn open_indexes(&self) -> Result<Vec<(String, u64, SourceReader)>, Problem> {
        let open_index = |entry: &ContainerEntry| {
            self.listing_problems.first().cloned().map_or(Ok(()), Err)?;
            let (source, _) = entry.open_content().map_err(|reason| self.build_problem(&entry.path, &reason))?;
            Ok((entry.path.to_string(), source.len().unwrap_or(0), source.create_reader()))
        };
        self.indexes.iter().map(open_index).collect()
    }

    /// Opens entry `index`, or returns `None` if it is neither an archive nor a page.
    ///
    /// With `is_full_read`, content without checksums of its own is first verified against the zip file's CRC-32.
    pub fn open_archive_file(
        &self,
        index: u32,
        is_full_read: bool,
        stream: &mut DecompressingReader,
    ) -> Result<Option<ArchiveFile>, Problem> {
        let Some(entry) = self.entries.get(index as usize) else {
            return Err(self.outer.build_problem(0, &format!("it has no entry {index}")));
        };
        let to_problem = |reason: String| self.build_problem(&entry.path, &reason);
        let (source, unverified_crc) = entry.open_content().map_err(to_problem)?;
        let mut archive_file = self.build_archive_file(index, entry, source);
        let content = match entry.data {
            EntryData::Special => return Ok(None),
            _ => detect_format(&mut archive_file, &entry.path, stream).map_err(to_problem)?,
        };
        content.check_format_supported(&entry.path).map_err(to_problem)?;
        match content {
            FileFormat::Archive => {}
            FileFormat::Zip | FileFormat::Tar => {
                return Err(to_problem("it is a zip or tar file under another extension; extract it first".into()));
            }
            _ if entry.requires_archive => return Err(to_problem("it is not a WARC or ARC file".into())),
            FileFormat::Page => {
                archive_file.framing = Framing::Page(format!("{}{}", self.uri_prefix, entry.path).into())
            }
            _ => return Ok(None),
        }
        if is_full_read {
            verify_crc(&archive_file.source, unverified_crc.filter(|_| !archive_file.is_gzip())).map_err(to_problem)?;
            archive_file.source = archive_file.source.into_sequential();
        }
        Ok(Some(archive_file))
    }

    fn build_archive_file(&self, index: u32, entry: &ContainerEntry, source: ByteSource) -> ArchiveFile {
        let ArchiveFile { file, input, limits, verify_digests, .. } = &self.outer;
        let archive_file = ArchiveFile::new(file.clone(), *input, source, *limits);
        ArchiveFile { entry: Some((index, entry.path.clone())), verify_digests: *verify_digests, ..archive_file }
    }

    fn build_problem(&self, path: &Arc<str>, message: &str) -> Problem {
        ArchiveFile { entry: (!path.is_empty()).then(|| (0, path.clone())), ..self.outer.clone() }
            .build_problem(0, message)
    }
}

struct ContainerBuilder<'a> {
    container: Container,
    /// One file for all decompressed containers, so that their number does not exhaust file descriptors.
    temp_store: SharedTempFile,
    /// Decompression budget of all nesting levels together. A budget for each level would multiply the ratio.
    remaining_bytes: u64,
    stream: &'a mut DecompressingReader,
}

impl ContainerBuilder<'_> {
    /// Adds the entries of `file`, which is container number `depth` counted from the outermost.
    fn add_container(&mut self, file: &ArchiveFile, content: FileFormat, depth: usize) -> Result<(), String> {
        let path = file.entry.as_ref().map_or_else(Arc::default, |(_, path)| path.clone());
        let source =
            if file.codec.is_uncompressed() { file.source.clone() } else { self.decompress_to_temp_file(file, &path)? };
        let mut listing = if content == FileFormat::Zip {
            let zip = Arc::new(ZipFile::open(source, file.limits.max_zip_ratio)?);
            let name = if depth == 1 { &file.file } else { &path };
            let listing = wacz::build_zip_listing(zip.list_entries(), name, &file.limits)?;
            self.container.zip_files.push((path.clone(), zip));
            listing
        } else {
            tar_file::list_entries(&source, &file.limits)
        };
        listing.errors.iter().for_each(|message| self.add_problem(&path, message));
        if depth == 1 {
            self.container.indexes = listing.indexes;
        }
        // An archive's entry number, and so its locators, does not depend on the other files beside it.
        listing.entries.sort_by_cached_key(|entry| !entry.requires_archive && !has_archive_name(&entry.path));
        // macOS stores the extended attributes of `NAME` as `._NAME`.
        for mut entry in listing.entries.into_iter().filter(|entry| !entry.get_file_name().starts_with("._")) {
            if depth > 1 {
                entry.path = format!("{path}/{}", entry.path).into();
            }
            if entry.path.len() > MAX_PATH_LEN {
                return Err(format!("the path of an entry is over the limit of {MAX_PATH_LEN} bytes"));
            }
            let entry_path = entry.path.clone();
            if let Err(message) = self.add_entry(entry, depth > 1 || !file.codec.is_uncompressed(), depth) {
                self.add_problem(&entry_path, &message);
            }
        }
        Ok(())
    }

    /// `is_nested` says that the entry is inside more than one container or compression.
    fn add_entry(&mut self, entry: ContainerEntry, is_nested: bool, depth: usize) -> Result<(), String> {
        let is_container = has_container_name(&entry.path);
        if let EntryData::Zip(zip_entry) = &entry.data
            && (is_nested || is_container)
            && zip_entry.is_compressed
        {
            self.consume_decompression_budget(zip_entry.size)?;
        }
        if is_container {
            let (source, unverified_crc) = match &entry.data {
                EntryData::Zip(zip_entry) => zip_entry.open_content(Some(&mut self.temp_store))?,
                _ => entry.open_content()?,
            };
            let mut file = self.container.build_archive_file(0, &entry, source);
            if let content @ (FileFormat::Zip | FileFormat::Tar) = detect_format(&mut file, &entry.path, self.stream)? {
                if depth == MAX_DEPTH {
                    return Err(format!("containers are nested over the limit of {MAX_DEPTH} deep; extract it first"));
                }
                // A zip file has a checksum for each entry; a tar file has none for its data.
                verify_crc(&file.source, unverified_crc.filter(|_| content == FileFormat::Tar))?;
                return self.add_container(&file, content, depth + 1);
            }
        }
        self.container.entries.push(entry);
        Ok(())
    }

    fn add_problem(&mut self, path: &Arc<str>, message: &str) {
        let problem = self.container.build_problem(path, message);
        self.container.listing_problems.push(problem);
    }

    fn consume_decompression_budget(&mut self, byte_count: u64) -> Result<(), String> {
        let limits = &self.container.outer.limits;
        let is_within_ratio = byte_count <= self.remaining_bytes;
        self.remaining_bytes = self.remaining_bytes.saturating_sub(byte_count);
        if !is_within_ratio {
            Err(format!("the input unpacks over the limit of {} to 1 {}", limits.max_zip_ratio, Parameter::MaxZipRatio))
        } else if byte_count > limits.max_record {
            Err(format!("it unpacks over the limit of {} bytes {}", limits.max_record, Parameter::MaxRecord))
        } else {
            Ok(())
        }
    }

    /// Decompresses `file`, such as a `.tar.gz`, to the temporary file. The bytes before a truncation are kept.
    fn decompress_to_temp_file(&mut self, file: &ArchiveFile, path: &Arc<str>) -> Result<ByteSource, String> {
        self.stream.attach_source(&file.source, &file.codec, file.start, ReadBounds::with_expected_end(u64::MAX));
        let mut reader = ErrorCapturingReader { stream: self.stream, stream_error: None };
        let max_len = self.remaining_bytes.min(file.limits.max_record).saturating_add(1);
        let copy = self.temp_store.append_stream(reader.by_ref().take(max_len));
        let stream_error = reader.stream_error;
        let source = copy.map_err(|error| format!("cannot be copied to a temporary file: {error}"))?;
        self.consume_decompression_budget(source.len().unwrap_or(0))?;
        match stream_error {
            Some(stream_error @ (StreamError::Truncated { .. } | StreamError::MissingMagic { .. })) => {
                self.add_problem(path, &stream_error.format_message(&file.codec));
            }
            Some(stream_error) => {
                return Err(format!("{}, so no entry can be trusted", stream_error.format_message(&file.codec)));
            }
            None => {}
        }
        Ok(source)
    }
}

/// Reads the decompressed bytes of `stream`. An error ends the data and is stored in `stream_error`.
struct ErrorCapturingReader<'a> {
    stream: &'a mut DecompressingReader,
    stream_error: Option<StreamError>,
}

impl Read for ErrorCapturingReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.stream_error = self.stream.fill_buffer_to_len(1).err();
        self.stream.buffered_bytes().read(output).inspect(|&count| self.stream.consume(count))
    }
}
