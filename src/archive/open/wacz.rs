//! WACZ: a zip file with archives under `archive/`, their indexes under `indexes/`, and a manifest that lists both.

use std::collections::HashMap;
use std::io::BufReader;

use serde::Deserialize;
use serde_json::Value;

use super::container::{ContainerEntry, ContainerListing, EntryData};
use super::has_archive_name;
use super::zip_file::verify_crc;
use crate::archive::Limits;

const MANIFEST_PATH: &str = "datapackage.json";
/// Path prefixes of the files that describe the crawl, and are not pages of it.
const METADATA_PREFIXES: [&str; 5] = [MANIFEST_PATH, "datapackage-digest.json", "pages/", "logs/", "reports/"];

#[derive(Deserialize)]
struct WaczManifest {
    #[serde(default)]
    resources: Vec<WaczResource>,
}

/// Data packages other than WACZ may omit these fields, or give an array as `path`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WaczResource {
    path: Value,
    bytes: Value,
}

/// Returns the listing of the zip file `name`. In a WACZ, separates the metadata and checks the manifest.
pub fn build_zip_listing(
    entries: Vec<ContainerEntry>,
    name: &str,
    limits: &Limits,
) -> Result<ContainerListing, String> {
    let manifest = entries.iter().find(|entry| &*entry.path == MANIFEST_PATH);
    let expected_archives = manifest.map(|entry| read_manifest(entry, limits));
    let has_archive = entries.iter().any(|entry| has_archive_name(&entry.path));
    let is_wacz = has_archive_name(name)
        || expected_archives.as_ref().is_some_and(|expected| {
            has_archive || expected.as_ref().is_ok_and(|paths| paths.iter().any(|(path, _)| has_archive_name(path)))
        });
    if !is_wacz {
        return Ok(ContainerListing { entries, ..ContainerListing::default() });
    }
    let errors = match expected_archives {
        Some(Ok(expected_archives)) => find_manifest_mismatches(&expected_archives, &entries),
        Some(Err(reason)) => {
            vec![format!("a missing archive would not be noticed: {MANIFEST_PATH} is unreadable ({reason})")]
        }
        None => Vec::new(),
    };
    let mut listing = ContainerListing { errors, ..ContainerListing::default() };
    for entry in entries {
        let requires_archive = is_archive_path(&entry.path) && !entry.get_file_name().starts_with('.');
        if entry.path.starts_with("indexes/") {
            listing.indexes.push(entry);
        } else if requires_archive || !METADATA_PREFIXES.iter().any(|prefix| entry.path.starts_with(prefix)) {
            listing.entries.push(ContainerEntry { requires_archive, ..entry });
        }
    }
    if listing.errors.is_empty() && !listing.entries.iter().any(|entry| entry.requires_archive) {
        return Err("the zip file contains no WARC or ARC file".into());
    }
    Ok(listing)
}

fn is_archive_path(path: &str) -> bool {
    path.starts_with("archive/") || has_archive_name(path)
}

/// Returns the path of each archive in the manifest, with its size in bytes if that is given.
fn read_manifest(entry: &ContainerEntry, limits: &Limits) -> Result<Vec<(String, Option<u64>)>, String> {
    if get_entry_size(entry) > Some(limits.max_block) {
        return Err(limits.format_block_limit_error("it"));
    }
    let (source, unverified_crc) = entry.open_content()?;
    verify_crc(&source, unverified_crc)?;
    let manifest: WaczManifest =
        serde_json::from_reader(BufReader::new(source.create_reader())).map_err(|error| error.to_string())?;
    let to_archive = |resource: &WaczResource| {
        let path = resource.path.as_str()?.trim_start_matches("./");
        is_archive_path(path).then(|| (path.to_owned(), resource.bytes.as_u64()))
    };
    Ok(manifest.resources.iter().filter_map(to_archive).collect())
}

fn get_entry_size(entry: &ContainerEntry) -> Option<u64> {
    if let EntryData::Zip(zip_entry) = &entry.data { Some(zip_entry.size) } else { None }
}

fn find_manifest_mismatches(expected_archives: &[(String, Option<u64>)], entries: &[ContainerEntry]) -> Vec<String> {
    let sizes: HashMap<_, _> =
        entries.iter().filter_map(|entry| Some((&*entry.path, get_entry_size(entry)?))).collect();
    let describe_mismatch = |(path, expected_size): &(String, Option<u64>)| match (sizes.get(&**path), expected_size) {
        (None, _) => Some(format!("{path} is listed in {MANIFEST_PATH}, but is missing from the WACZ")),
        (Some(size), Some(expected_size)) if size != expected_size => {
            Some(format!("{path} has {size} bytes, but {MANIFEST_PATH} lists it with {expected_size}"))
        }
        _ => None,
    };
    expected_archives.iter().filter_map(describe_mismatch).collect()
}
