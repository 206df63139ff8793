//! A bounded summary that names the files which were neither archives nor pages.

use std::collections::BTreeMap;
use std::path::Path;

const MAX_NAMES_PER_EXTENSION: usize = 3;
/// Files with further extensions form one group with those that have none.
const MAX_EXTENSIONS: usize = 32;

/// Skipped files, grouped by extension so that thousands of images do not hide one PDF.
#[derive(Default)]
pub(crate) struct SkippedFiles {
    /// For each extension, the first names and the file count.
    groups: BTreeMap<String, (Vec<String>, usize)>,
}

impl SkippedFiles {
    pub fn add_file(&mut self, name: &str) {
        let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let has_group = self.groups.len() < MAX_EXTENSIONS || self.groups.contains_key(&extension);
        let (names, file_count) = self.groups.entry(if has_group { extension } else { String::new() }).or_default();
        names.extend((names.len() < MAX_NAMES_PER_EXTENSION).then(|| name.to_owned()));
        *file_count += 1;
    }

    /// Returns `None` if no file was skipped.
    pub fn format_warning(&self) -> Option<String> {
        let format_group = |(extension, (names, file_count)): (&String, &(Vec<String>, usize))| {
            let (unnamed_count, names) = (file_count - names.len(), names.join(", "));
            match (unnamed_count, extension.is_empty()) {
                (0, _) => names,
                (_, true) => format!("{names} and {unnamed_count} more"),
                (_, false) => format!("{names} and {unnamed_count} more .{extension}"),
            }
        };
        let groups: Vec<_> = self.groups.iter().map(format_group).collect();
        (!groups.is_empty()).then(|| format!("skipped, as neither an archive nor a page: {}", groups.join("; ")))
    }
}
