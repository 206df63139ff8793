//! Input, record selection and read arguments, shared by every command that reads archives.

mod inputs;
mod list_files;
mod read_args;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use regex::Regex;

pub use inputs::InputArgs;
pub use read_args::{parse_seconds, parse_size};

use super::stderr;
use crate::archive::{Input, RecordType};
use crate::pipeline::{Indexes, Notice, Options, Pipeline, Selection};

/// The inputs and the selection together, for a command that has one list of inputs.
#[derive(clap::Args)]
pub struct SourceArgs {
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub selection: SelectionArgs,
}

impl SourceArgs {
    pub fn build_pipeline(&self) -> Result<Pipeline> {
        self.build_pipeline_with(|_| {})
    }

    /// Builds the pipeline after applying `adjust` to its options.
    pub fn build_pipeline_with(&self, adjust: impl FnOnce(&mut Options)) -> Result<Pipeline> {
        let mut options = self.selection.build_options()?;
        adjust(&mut options);
        Ok(Pipeline::new(self.inputs.collect_inputs()?, options))
    }

    /// Returns every file that the run reads. No output may overwrite them.
    pub fn list_input_files(&self, pipeline: &Pipeline) -> Vec<PathBuf> {
        let mut files = self.selection.list_input_files(pipeline.reader().inputs());
        files.extend_from_slice(self.inputs.get_list_files());
        files
    }
}

/// Record selection and read arguments.
#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Only this URL (repeatable)
    ///
    /// A value with spaces is tried as one URL, then as several.
    #[arg(long, value_name = "URL", value_parser = parse_uri)]
    uri: Vec<String>,
    /// Only the URLs in this file, one per line
    #[arg(long, value_name = "FILE")]
    uris_from: Vec<PathBuf>,
    /// Only URLs that match this regular expression (repeatable)
    #[arg(long, value_name = "REGEX")]
    include: Vec<Regex>,
    /// Skip URLs that match this regular expression (repeatable)
    ///
    /// This takes precedence over all other selection options.
    #[arg(long, value_name = "REGEX")]
    exclude: Vec<Regex>,
    /// Only these HTTP statuses, such as 200,3xx,400-404
    #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = parse_status_range)]
    status: Vec<RangeInclusive<u16>>,
    /// Only these declared media types, such as text/html or 'text/*'
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = parse_media_type)]
    media_type: Vec<String>,
    /// Only these record types, such as response,resource
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = parse_record_type)]
    warc_type: Vec<RecordType>,
    /// Treat scripts and style sheets as pages too
    #[arg(long)]
    scripts: bool,
    /// Look up URLs in this CDX or CDXJ index (repeatable) [default: one beside the archive or in the WACZ]
    #[arg(long, value_name = "FILE")]
    index: Vec<PathBuf>,
    /// Use no index: read every record
    #[arg(long)]
    no_index: bool,
    #[command(flatten)]
    read_args: read_args::ReadArgs,
}

impl SelectionArgs {
    pub fn build_options(&self) -> Result<Options> {
        let mut uris = self.uri.clone();
        for list in &self.uris_from {
            uris.extend(list_files::read_list_file(list, "URIs")?);
        }
        let selection = Selection {
            uris,
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            statuses: self.status.clone(),
            media_types: self.media_type.clone(),
            record_types: self.warc_type.clone(),
        };
        let observer = Arc::new(|event: Notice<'_>| match event {
            Notice::Progress { done, total } => stderr::update_progress(done, total),
            Notice::Warning(message) => stderr::print_warning(message),
        });
        Ok(Options {
            has_other_inputs: false,
            read: self.read_args.build_options(),
            selection,
            scripts: self.scripts,
            indexes: self.resolve_indexes()?,
            allow_missing: false,
            observer: Some(observer),
        })
    }

    /// Returns the paths of `inputs`, which must be expanded, and of the `--uris-from` and `--index` files.
    pub fn list_input_files(&self, inputs: &[Input]) -> Vec<PathBuf> {
        let path = |input: &Input| input.as_path().map_or_else(|| PathBuf::from(&**input.name()), PathBuf::from);
        inputs.iter().map(path).chain(self.uris_from.iter().chain(&self.index).cloned()).collect()
    }

    fn resolve_indexes(&self) -> Result<Indexes> {
        if let Some(missing_index) = self.index.iter().find(|path| !path.is_file()) {
            anyhow::bail!("--index {}: there is no such file", missing_index.display());
        }
        Ok(match &self.index[..] {
            _ if self.no_index => Indexes::Never,
            [] => Indexes::Nearby,
            files => Indexes::Files(files.to_vec()),
        })
    }
}

fn parse_uri(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|uri| !uri.is_empty()).ok_or("the URI is empty")
}

fn parse_status_range(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (low, high) = text.split_once('-').unwrap_or((&text, &text));
    let code =
        |text: &str, fill_digit| text.replace('x', fill_digit).parse().ok().filter(|code| (100..1000).contains(code));
    let range = code(low, "0").zip(code(high, "9")).map(|(low, high)| low..=high);
    range.filter(|range| !range.is_empty()).ok_or("expected a status such as 200, 3xx or 400-404")
}

fn parse_media_type(text: &str) -> Result<String, &'static str> {
    let is_bare_type = text.contains('/') && !text.contains(';');
    is_bare_type.then(|| text.trim().to_ascii_lowercase()).ok_or("expected a type such as text/html or text/*")
}

fn parse_record_type(text: &str) -> Result<RecordType, String> {
    let entry = RecordType::named().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    let names = || RecordType::named().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
    entry.map(|(_, record_type)| record_type).ok_or_else(|| format!("expected one of {}", names()))
}
