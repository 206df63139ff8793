//! The inputs of a command: its arguments, and those listed in files.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::list_files;
use crate::archive::{Input, remote};

#[derive(clap::Args)]
pub struct InputArgs {
    /// Archives, saved pages, directories, http(s) URLs, or - for stdin
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Read more inputs from this file, one per line; it may be gzipped, or - for stdin
    #[arg(long, value_name = "FILE")]
    inputs_from: Vec<PathBuf>,
    /// Prefix each path in --inputs-from with this URL or directory, such as https://data.commoncrawl.org/
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

impl InputArgs {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.inputs_from.is_empty()
    }

    /// Returns the inputs in argument order, without expanding directories.
    pub fn collect_inputs(&self) -> Result<Vec<Input>> {
        ensure!(!self.is_empty(), "no input: specify an archive, a directory or a URL, or - for stdin (see --help)");
        let mut inputs: Vec<_> = self.inputs.iter().map(Input::new).collect();
        for list in &self.inputs_from {
            inputs.extend(list_files::read_list_file(list, "inputs")?.iter().map(|line| self.resolve_list_entry(line)));
        }
        Ok(inputs)
    }

    /// Returns the `--inputs-from` files.
    pub fn get_list_files(&self) -> &[PathBuf] {
        &self.inputs_from
    }

    fn resolve_list_entry(&self, line: &str) -> Input {
        match &self.base_url {
            Some(base) if !line.contains("://") => Input::new(join_base_path(base, line)),
            _ => Input::new(line),
        }
    }
}

/// Appends `path` to the path of `base`. The query of a base URL, such as a shared access signature, stays last.
fn join_base_path(base: &str, path: &str) -> String {
    let (base, query) = base.split_once('?').filter(|_| remote::is_http_url(base)).unwrap_or((base, ""));
    let joined = format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/'));
    if query.is_empty() { joined } else { format!("{joined}{}{query}", if path.contains('?') { '&' } else { '?' }) }
}
