//! The manifest of an `--output-dir`: the results that it must contain. It keeps an interrupted run, a shard that
//! never started or a deleted result from being reported as a complete scan.
//!
//! A manifest is a hidden file with one result name per line.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::Output;
use super::result_files::COMPRESSION_SUFFIXES;
use crate::archive::Problem;

const EXTENSION: &str = "expected";

pub struct ResultManifest(PathBuf);

impl ResultManifest {
    /// Writes the manifest that lists `names` into `directory`. All shards of one input list share a manifest.
    pub fn write_to_directory(directory: &Path, names: &[String]) -> Result<()> {
        let lines = names.join("\n");
        let path = directory.join(format!(".{:016x}.{EXTENSION}", xxh3_64(lines.as_bytes())));
        if !path.exists() {
            let mut output = Output::create(Some(&path), None::<PathBuf>)?;
            output.write_all(lines.as_bytes())?;
            output.finish()?;
        }
        Ok(())
    }

    /// Returns a problem for each manifest with missing results that is under a directory in `arguments`, or that lists
    /// a file in `arguments`, as with `results/*.jsonl`.
    pub fn find_missing_results(arguments: &[PathBuf]) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut names_by_directory: BTreeMap<&Path, HashSet<&OsStr>> = BTreeMap::new();
        for argument in arguments {
            if argument.is_dir() {
                problems.extend(
                    Self::find_manifests(argument, usize::MAX).filter_map(|manifest| manifest.check_results(None)),
                );
            } else if let (Some(parent), Some(name)) = (argument.parent(), argument.file_name()) {
                let directory = if parent == "" { Path::new(".") } else { parent };
                names_by_directory.entry(directory).or_default().insert(name);
            }
        }
        for (directory, names) in names_by_directory {
            problems
                .extend(Self::find_manifests(directory, 1).filter_map(|manifest| manifest.check_results(Some(&names))));
        }
        problems
    }

    fn find_manifests(directory: &Path, max_depth: usize) -> impl Iterator<Item = Self> {
        let walker = walkdir::WalkDir::new(directory).max_depth(max_depth).follow_links(true).sort_by_file_name();
        let is_manifest = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == EXTENSION)
                && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        walker.into_iter().flatten().map(walkdir::DirEntry::into_path).filter(is_manifest).map(Self)
    }

    /// Returns a problem if a listed result is missing, unless the manifest lists none of `selected_names`.
    fn check_results(&self, selected_names: Option<&HashSet<&OsStr>>) -> Option<Problem> {
        let to_problem = |message: String| Problem::new(self.0.to_string_lossy(), 0, message);
        let lines = match fs::read_to_string(&self.0) {
            Ok(lines) => lines,
            Err(error) => return Some(to_problem(format!("cannot be read: {error}"))),
        };
        let is_selected = |name: String| selected_names.is_none_or(|names| names.contains(OsStr::new(&name)));
        if !lines.lines().flat_map(list_file_name_variants).any(is_selected) {
            return None;
        }
        let is_missing = |name: &&str| !list_file_name_variants(name).any(|name| self.0.with_file_name(name).exists());
        let missing: Vec<_> = lines.lines().filter(is_missing).collect();
        let (first, missing_count, expected_count) = (missing.first()?, missing.len(), lines.lines().count());
        Some(to_problem(format!(
            "a scan into this directory lacks {missing_count} of its {expected_count} results, such as {first}; finish it with --resume, \
             or delete this file to report on the others"
        )))
    }
}

/// Returns `name` and the names of its compressed forms.
fn list_file_name_variants(name: &str) -> impl Iterator<Item = String> {
    std::iter::once("").chain(COMPRESSION_SUFFIXES).map(move |suffix| format!("{name}{suffix}"))
}
