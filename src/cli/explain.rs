//! `mojiscope explain`: diagnoses one string.

use std::ffi::OsString;
use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::shared_args::{CheckArgs, FailOnArgs, OutputArgs};
use super::{Config, Status, run_report};
use crate::archive::Problem;
use crate::mojibake::explain_bytes;
use crate::panic_boundary::catch_panic;
use crate::report::{CommandKind, Totals};

/// Maximum size of the text on stdin. `scan` and `show` handle whole pages.
const MAX_STDIN_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Garbled text has severity error.\n\nExamples:\n  mojiscope explain 'cafÃ©'\n  head -n 1 export.csv | mojiscope explain -"
)]
pub struct ExplainArgs {
    /// The garbled text, or - to read it from stdin
    text: OsString,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    fail_on: FailOnArgs,
}

pub fn run(args: ExplainArgs, _: &Config) -> Result<Status> {
    let from_stdin = args.text == "-";
    let bytes = if from_stdin { read_stdin()? } else { args.text.into_encoded_bytes() };
    let check_args = CheckArgs { fail_on: args.fail_on, ..CheckArgs::default() };
    run_report::write_report(CommandKind::Explain, &args.output, &check_args, from_stdin.then_some("-"), |report| {
        match catch_panic(|| explain_bytes(&bytes)) {
            Ok(explanation) => report.write_row(explanation)?,
            Err(error) => {
                report.write_row(Problem::new(if from_stdin { "-" } else { "TEXT" }, 0, error.describe("the text")))?
            }
        }
        Ok(Totals::default())
    })
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(bytes.len() as u64 <= MAX_STDIN_BYTES, "stdin is larger than 16 MiB; use `scan` for files and archives");
    Ok(bytes)
}
