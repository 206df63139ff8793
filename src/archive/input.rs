//! Input arguments, and their expansion to files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::remote;
use crate::uri;

/// A file, a directory, standard input, an `http(s)://` URL or bytes in memory.
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    pub(super) source: InputSource,
    /// The path relative to the directory argument in which the file was found.
    pub(super) relative_path: Option<Arc<str>>,
    size: Option<u64>,
}

/// Omits `source`, which may contain credentials.
impl std::fmt::Debug for Input {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Input").field("name", &self.name).field("size", &self.size).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(super) enum InputSource {
    Path(PathBuf),
    Stdin,
    /// The full URL, including credentials that are redacted in the name.
    Url(Arc<str>),
    Bytes(Arc<Vec<u8>>),
    /// An error message. The input stays in the list so that the error is reported in input order.
    Unreadable(String),
}

impl Input {
    /// Parses a command-line argument: `-`, an `http(s)://` URL or a path.
    pub fn new(argument: impl AsRef<OsStr>) -> Self {
        let argument = argument.as_ref();
        let text = argument.to_string_lossy();
        match &*text {
            "-" => Self::stdin(),
            url if remote::is_http_url(url) => Self::url(url),
            url if url.contains("://") && !Path::new(argument).exists() => {
                let message = "cannot be opened: only URLs that start with http:// or https:// are supported";
                Self { source: InputSource::Unreadable(message.into()), ..Self::url(url) }
            }
            _ => Self::path(argument),
        }
    }

    /// A file, a directory, or the stem of a Funnelback store.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::from_source(path.to_string_lossy().into(), InputSource::Path(path))
    }

    /// Standard input, named `-`.
    pub fn stdin() -> Self {
        Self::from_source("-".into(), InputSource::Stdin)
    }

    /// A live page or a remote archive. Credentials in `url` are sent, but redacted in the name.
    pub fn url(url: &str) -> Self {
        Self::from_source(uri::redact_credentials(url).into(), InputSource::Url(url.into()))
    }

    /// An archive or page in memory, reported as `name`.
    pub fn bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { size: Some(bytes.len() as u64), ..Self::from_source(name.into(), InputSource::Bytes(Arc::new(bytes))) }
    }

    fn from_source(name: Arc<str>, source: InputSource) -> Self {
        Self { name, source, relative_path: None, size: None }
    }

    /// Returns the name used in results and error messages.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Returns a hash of the URL, which distinguishes inputs whose names are equal after redaction.
    pub fn hash_url(&self) -> Option<u64> {
        let InputSource::Url(url) = &self.source else { return None };
        Some(xxhash_rust::xxh3::xxh3_64(uri::strip_userinfo(url).as_bytes()))
    }

    /// Returns the path if the input is on the file system.
    pub fn as_path(&self) -> Option<&Path> {
        match &self.source {
            InputSource::Path(path) => Some(path),
            _ => None,
        }
    }

    /// Returns the size in bytes, known after expansion. `None` for a pipe or a URL, which is not seekable.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Replaces each directory with its files, recursively and sorted by name, and each Funnelback stem with its file.
    ///
    /// Symbolic links are followed, but each directory is visited once. A missing path stays in the list and produces a
    /// [`Problem`](super::Problem) when it is read. Expansion is idempotent.
    pub fn expand(inputs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut files = Vec::new();
        for input in inputs {
            match input.as_path().filter(|_| input.size.is_none()).map(fs::metadata) {
                None => files.push(input),
                Some(Ok(metadata)) if metadata.is_dir() => input.walk_directory(&mut files),
                Some(Ok(metadata)) => files.push(Self { size: metadata.is_file().then_some(metadata.len()), ..input }),
                Some(Err(error)) => {
                    files.push(input.resolve_funnelback_stem().unwrap_or_else(|| input.into_unreadable(&error)))
                }
            }
        }
        files
    }

    fn into_unreadable(self, error: &io::Error) -> Self {
        Self { source: InputSource::Unreadable(format!("cannot be opened: {error}")), ..self }
    }

    /// Returns the input with `.warc` appended if that file exists. Funnelback's tools omit the extension.
    fn resolve_funnelback_stem(&self) -> Option<Self> {
        let mut path = self.as_path()?.as_os_str().to_owned();
        path.push(".warc");
        let size = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.len();
        Some(Self { size: Some(size), ..Self::path(path) })
    }

    fn walk_directory(self, files: &mut Vec<Self>) {
        let Some(root) = self.as_path() else { return };
        let initial_count = files.len();
        let mut visited = HashSet::new();
        let is_new = |entry: &walkdir::DirEntry| {
            !entry.file_type().is_dir()
                || entry.path().canonicalize().map_or(true, |canonical_path| visited.insert(canonical_path))
        };
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_new) {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                // Opening a named pipe or a device could block indefinitely.
                Ok((metadata, _)) if !metadata.is_file() => {}
                Ok((metadata, entry)) => {
                    let relative_path =
                        entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into();
                    files.push(Self {
                        relative_path: Some(relative_path),
                        size: Some(metadata.len()),
                        ..Self::path(entry.path())
                    });
                }
                Err(error) => {
                    // Only a symbolic link loop has no I/O error, and its target has already been listed.
                    let input = Self::path(error.path().unwrap_or(root));
                    files.extend(error.io_error().map(|error| input.into_unreadable(error)));
                }
            }
        }
        if files.len() == initial_count {
            files.push(Self { source: InputSource::Unreadable("the directory contains no files".into()), ..self });
        }
    }
}
