//! The archives of the corpus that are built from source.

#[path = "capture.rs"]
mod capture;
#[path = "incident.rs"]
mod incident;
#[path = "site.rs"]
mod site;

use std::error::Error;
use std::path::Path;

/// Writes the archives to `directory`, and returns their relative paths.
pub fn build_archives(directory: &Path) -> Result<Vec<&'static str>, Box<dyn Error>> {
    std::fs::create_dir_all(directory.join("incident"))?;
    let archives = [
        ("incident/before.warc.gz", incident::build_before()),
        ("incident/after.warc.gz", incident::build_after()),
        ("site.warc.gz", site::build_captures()),
    ];
    for (name, captures) in &archives {
        capture::write_archive(directory, name, captures)?;
    }
    Ok(archives.map(|(name, _)| name).into())
}
