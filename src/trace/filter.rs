//! A user-supplied filter command, which is run either on each page or on a whole archive.

use std::path::Path;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::{fs, io};

use super::TraceOptions;
use super::owned_page::OwnedPage;
use super::process::{self, FilterFailure};
use super::workspace::Workspace;
use crate::panic_boundary::catch_panic;

/// Maximum number of bytes read from the Content-Type file that a filter writes.
const MAX_CONTENT_TYPE_BYTES: u64 = 4096;

/// A named shell command that changes pages, parsed from `NAME=COMMAND`.
///
/// A command with `{in}` and `{out}` transforms a whole archive. Any other command is run once for each page, which it
/// reads from standard input and writes to standard output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    name: String,
    command: String,
    takes_archives: bool,
}

/// An error from parsing a [`Filter`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseFilterError {
    /// The text does not start with a name and `=`.
    #[error("expected NAME=COMMAND, such as 'tidy=tidy -q', with a name of letters, digits, '.', '-' and '_'")]
    MissingName,
    /// Nothing follows the `=`.
    #[error("the command after = is empty")]
    EmptyCommand,
    /// The command has only one of the placeholders `{in}` and `{out}`.
    #[error("an archive filter needs both {{in}} and {{out}}; a page filter needs neither")]
    UnpairedPlaceholder,
}

impl FromStr for Filter {
    type Err = ParseFilterError;

    fn from_str(text: &str) -> Result<Self, ParseFilterError> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        let (name, command) =
            text.split_once('=').filter(|(name, _)| is_name(name.trim())).ok_or(ParseFilterError::MissingName)?;
        let has_placeholder = |placeholder: &str| {
            command.contains(&format!("{{{placeholder}}}")) || command.contains(&format!("{{{placeholder}-stem}}"))
        };
        match (has_placeholder("in"), has_placeholder("out")) {
            _ if command.trim().is_empty() => Err(ParseFilterError::EmptyCommand),
            (true, false) | (false, true) => Err(ParseFilterError::UnpairedPlaceholder),
            (takes_archives, _) => Ok(Self { name: name.trim().into(), command: command.into(), takes_archives }),
        }
    }
}

impl Filter {
    /// Returns the name that identifies the filter in the results.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_archive_filter(&self) -> bool {
        self.takes_archives
    }

    /// Runs a page filter on `page`. Data from the archive is passed only in files and environment variables, never in
    /// the command line.
    pub(super) fn run_on_page(
        &self,
        page: &OwnedPage,
        workspace: &Workspace,
        options: &TraceOptions,
    ) -> Result<OwnedPage, FilterFailure> {
        let charset = catch_panic(|| page.resolve_charset())
            .map_err(|error| FilterFailure { error: process::FilterError::Internal(error), stderr: String::new() })?;
        let run = workspace.start_run()?;
        let [input, output, content_type_path] =
            ["in/page", "stdout", "content-type"].map(|name| run.path().join(name));
        fs::write(&input, &page.body)?;
        let mut command = process::build_shell_command(&self.command);
        command.stdin(fs::File::open(&input)?);
        command
            .env("MOJISCOPE_URI", escape_control_characters(&page.uri))
            .env("MOJISCOPE_CONTENT_TYPE", escape_control_characters(&page.content_type));
        command.env("MOJISCOPE_CHARSET", charset.name()).env("MOJISCOPE_CONTENT_TYPE_FILE", &content_type_path);
        process::run_command(command, &run, &output, options.compute_process_limits(1, page.body.len() as u64))?;
        let content_type = read_content_type(&content_type_path)?.unwrap_or_else(|| page.content_type.clone());
        Ok(page.with_payload(content_type, fs::read(output)?))
    }

    /// Runs an archive filter on a copy of `input_path`, which has `page_count` pages, and copies the result to
    /// `output_path`.
    pub(super) fn run_on_archive(
        &self,
        (input_path, output_path): (&Path, &Path),
        page_count: u64,
        workspace: &Workspace,
        options: &TraceOptions,
    ) -> Result<(), FilterFailure> {
        let run = workspace.start_run()?;
        let (input, output) = (run.path().join("in/in.warc"), run.path().join("out.warc"));
        // The filter gets a copy, since modifying the input would change the baseline of the comparison.
        let size = fs::copy(input_path, &input)?;
        process::run_command(
            self.build_archive_command(&input, &output),
            &run,
            &output,
            options.compute_process_limits(page_count, size),
        )?;
        // A rename would fail if the stages are kept on another file system.
        Ok(fs::copy(output, output_path).map(drop)?)
    }

    fn build_archive_command(&self, input: &Path, output: &Path) -> Command {
        let placeholders = [("in", input), ("out", output)].into_iter();
        let line = placeholders.fold(self.command.clone(), |line, (placeholder, path)| {
            line.replace(&format!("{{{placeholder}-stem}}"), &process::quote_path(&path.with_extension("")))
                .replace(&format!("{{{placeholder}}}"), &process::quote_path(path))
        });
        let mut command = process::build_shell_command(&line);
        command.stdin(Stdio::null());
        command
    }
}

/// Percent-encodes control characters. An environment variable cannot contain NUL, and a script may print its value to
/// a terminal.
fn escape_control_characters(text: &str) -> String {
    let escape = |c: char| c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect();
    text.chars().map(|c| if c.is_control() { escape(c) } else { c.to_string() }).collect()
}

/// Returns the first line of the file at `path`, or `None` if the filter did not write one.
fn read_content_type(path: &Path) -> io::Result<Option<String>> {
    if !path.is_file() {
        return Ok(None);
    }
    let text = io::read_to_string(io::Read::take(fs::File::open(path)?, MAX_CONTENT_TYPE_BYTES))?;
    let Some(line) = text.trim_start_matches('\u{feff}').trim().lines().next() else { return Ok(None) };
    match crate::http::ContentType::parse(line.as_bytes()) {
        Some(_) => Ok(Some(line.trim().to_owned())),
        None => Err(io::Error::other(format!(
            "it wrote {line:?} as the Content-Type; expected a value such as text/html; charset=UTF-8"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_may_contain_equals_signs_and_braces() {
        let filter: Filter = "a=awk -v x=1 '{print}'".parse().unwrap();
        assert_eq!((filter.name(), &*filter.command, filter.takes_archives), ("a", "awk -v x=1 '{print}'", false));
        assert!("a=tool -in {in-stem} -out {out-stem}".parse::<Filter>().unwrap().takes_archives);
    }

    #[test]
    fn invalid_filters_return_specific_errors() {
        for (text, error) in [
            ("cat", ParseFilterError::MissingName),
            ("iconv --to-code=utf-8", ParseFilterError::MissingName),
            ("a= ", ParseFilterError::EmptyCommand),
            ("a=cat {in}", ParseFilterError::UnpairedPlaceholder),
        ] {
            assert_eq!(text.parse::<Filter>(), Err(error));
        }
    }
}
