//! Discovers the index files that may cover an input.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::archive::{Input, Reader, remote};
use crate::cdx::search::{IndexHit, search_index};
use crate::pipeline::Indexes;

const INDEX_EXTENSIONS: [&str; 5] = ["cdxj", "cdx", "cdxj.gz", "cdx.gz", "os.cdx.gz"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum IndexSource {
    File(PathBuf),
    /// All indexes inside the WACZ input with this input index.
    Embedded(usize),
}

/// An index that may cover an input.
pub(super) struct IndexCandidate {
    pub index: IndexSource,
    /// True if the index is specific to this input, so that a mismatch causes a warning.
    pub is_dedicated: bool,
}

/// Returns the indexes to try for `input`, best first.
pub(super) fn find_index_candidates(reader: &Reader, input: usize, indexes: &Indexes) -> Vec<IndexCandidate> {
    let archive = &reader.inputs()[input];
    let to_candidate = |path: &PathBuf| IndexCandidate {
        index: IndexSource::File(path.clone()),
        is_dedicated: reader.inputs().len() == 1,
    };
    match indexes {
        // A pipe is not seekable.
        _ if archive.size().is_none() && !remote::is_http_url(archive.name()) => Vec::new(),
        Indexes::Never => Vec::new(),
        Indexes::Files(paths) => paths.iter().map(to_candidate).collect(),
        Indexes::Nearby => {
            let embedded = (!reader.entries(input).is_empty())
                .then_some(IndexCandidate { index: IndexSource::Embedded(input), is_dedicated: false });
            archive.as_path().into_iter().flat_map(find_sibling_indexes).chain(embedded).collect()
        }
    }
}

/// Returns the index files next to `archive`. For `crawl.warc.gz`, these are `crawl.warc.gz.cdxj`, `crawl.warc.cdxj`,
/// `crawl.cdxj`, and `index.cdxj` in the same directory or in pywb's `indexes` directory.
fn find_sibling_indexes(archive: &Path) -> impl Iterator<Item = IndexCandidate> {
    let strip_extension = |stem: &PathBuf| stem.extension().map(|_| stem.with_extension(""));
    let dedicated = std::iter::successors(Some(archive.to_owned()), strip_extension).take(3).map(|stem| (stem, true));
    let shared = ["index", "../indexes/index"].map(|stem| (archive.with_file_name(stem), false));
    dedicated
        .chain(shared)
        .flat_map(|(stem, is_dedicated)| {
            INDEX_EXTENSIONS.map(|extension| (PathBuf::from(format!("{}.{extension}", stem.display())), is_dedicated))
        })
        .filter(move |(path, _)| path != archive && path.is_file())
        .map(|(path, is_dedicated)| IndexCandidate { index: IndexSource::File(path), is_dedicated })
}

impl IndexSource {
    pub fn find_hits(&self, reader: &Reader, keys: &BTreeSet<String>) -> io::Result<Vec<IndexHit>> {
        match self {
            Self::File(path) => File::open(path).and_then(|file| search_index(&file, file.metadata()?.len(), keys)),
            Self::Embedded(input) => {
                let mut hits = Vec::new();
                for (name, size, index) in reader.wacz_indexes(*input).map_err(io::Error::other)? {
                    if INDEX_EXTENSIONS.iter().any(|extension| name.ends_with(extension)) {
                        hits.extend(search_index(index, size, keys)?);
                    }
                }
                Ok(hits)
            }
        }
    }

    pub fn is_older_than(&self, archive: &Input) -> bool {
        let get_modified_time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        matches!(self, Self::File(path) if get_modified_time(path) < archive.as_path().and_then(get_modified_time))
    }
}

impl fmt::Display for IndexSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(formatter, "the index {}", path.display()),
            Self::Embedded(_) => formatter.write_str("the index inside the WACZ"),
        }
    }
}
