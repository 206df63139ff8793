//! `mojiscope completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Output, Status};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mojiscope completions bash > ~/.local/share/bash-completion/completions/mojiscope
  mojiscope completions fish > ~/.config/fish/completions/mojiscope.fish")]
pub struct CompletionsArgs {
    /// The shell to write a script for
    shell: Shell,
}

pub fn run(args: CompletionsArgs) -> Result<Status> {
    // The generators panic on a failed write, so they write to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mojiscope", &mut script);
    let mut output = Output::stdout();
    output.write_all(&script)?;
    output.finish()?;
    Ok(Status::Passed)
}
