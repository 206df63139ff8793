//! `mojiscope man`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, Status};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope man ~/.local/share/man/man1 && man mojiscope-scan")]
pub struct ManArgs {
    /// The output directory for mojiscope.1 and one page per command
    directory: PathBuf,
}

pub fn run(ManArgs { directory }: ManArgs) -> Result<Status> {
    std::fs::create_dir_all(&directory)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &directory))
        .with_context(|| format!("cannot write manual pages to {}", directory.display()))?;
    Ok(Status::Passed)
}
