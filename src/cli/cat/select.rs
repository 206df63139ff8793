//! Selects the records that `cat` prints.

use std::collections::HashMap;
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};

use super::super::{Status, stderr};
use crate::archive::{Locator, OwnedRecord, Record};
use crate::http::Capture;
use crate::pipeline::{Pipeline, RecordRow, Revisit};
use crate::report::escape_invisible_chars;

/// Maximum total size of records buffered during the search. Fetching one again can mean decompressing a whole file.
const MAX_BUFFERED_BYTES: usize = 32 << 20;

/// Maximum number of captures listed per URI in a warning, and of such warnings.
const MAX_LISTED_CAPTURES: usize = 8;

/// Which of the captures of one URI to print.
#[derive(Clone, Copy)]
pub enum CaptureSelector {
    Nth(NonZeroUsize),
    Last,
    All,
}

impl FromStr for CaptureSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "first" => Ok(Self::Nth(NonZeroUsize::MIN)),
            "last" => Ok(Self::Last),
            "all" => Ok(Self::All),
            number => number.parse().map(Self::Nth).or(Err("expected first, last, all, or a number from 1")),
        }
    }
}

/// A record to be printed.
pub struct SelectedCapture {
    pub input: usize,
    pub locator: Locator,
    /// The buffered record, or `None` if it must be fetched again.
    pub buffered: Option<OwnedRecord>,
    pub row: RecordRow,
    revisit: Option<Revisit>,
    /// The revisit that this original was substituted for. Its HTTP header selects the charset.
    pub revisit_record: Option<OwnedRecord>,
}

impl SelectedCapture {
    pub fn new(record: &Record) -> Self {
        let (row, revisit) =
            (RecordRow::new(record, &Capture::from_record(record)), Revisit::from_header(&record.header));
        Self { input: record.input, locator: record.locator, buffered: None, row, revisit, revisit_record: None }
    }
}

/// Returns the captures that match the pipeline's selection and `selector`, in archive order.
pub fn select_captures(
    pipeline: &Pipeline,
    selector: Option<CaptureSelector>,
    is_selective: bool,
) -> Result<(Vec<SelectedCapture>, Status)> {
    let buffered_bytes = AtomicUsize::new(0);
    let select_record = |record: &Record, _: &Capture| {
        let is_complete = record.is_whole() && record.header.segment_number().is_none();
        let is_buffered = is_complete && buffered_bytes.fetch_add(record.raw.len(), Relaxed) < MAX_BUFFERED_BYTES;
        Some(SelectedCapture {
            buffered: is_buffered.then(|| record.to_owned_record()),
            ..SelectedCapture::new(record)
        })
    };
    let mut captures = Vec::new();
    let stats = pipeline.records(select_record, |result| {
        ensure!(
            is_selective || selector.is_some() || captures.is_empty() || result.is_err(),
            "the input contains several captures: select one with --uri or --at (`mojiscope list` shows them), or use --capture all"
        );
        result.map_or_else(stderr::print_warning, |capture| captures.push(capture));
        Ok(())
    })?;
    if captures.is_empty() && stats.problems == 0 {
        bail!("no capture among the {} records matches the selection; `mojiscope list` shows them", stats.records);
    }
    let status = if stats.problems == 0 { Status::Passed } else { Status::Incomplete };
    Ok((apply_selector(captures, selector)?, status))
}

fn apply_selector(captures: Vec<SelectedCapture>, selector: Option<CaptureSelector>) -> Result<Vec<SelectedCapture>> {
    let mut by_uri = HashMap::<&str, Vec<usize>>::new();
    captures.iter().enumerate().for_each(|(index, capture)| by_uri.entry(&capture.row.uri).or_default().push(index));
    let mut groups: Vec<_> = by_uri.into_values().collect();
    groups.sort_unstable();

    let mut is_selected = vec![matches!(selector, Some(CaptureSelector::All)); captures.len()];
    for group in &groups {
        let position = match selector {
            Some(CaptureSelector::Nth(number)) => number.get() - 1,
            Some(CaptureSelector::Last) => group.len() - 1,
            Some(CaptureSelector::All) | None => 0,
        };
        let Some(&index) = group.get(position) else {
            bail!(describe_captures(&captures, group, "--capture asks for more"))
        };
        is_selected[index] = true;
    }
    for group in groups.iter().filter(|group| selector.is_none() && group.len() > 1).take(MAX_LISTED_CAPTURES) {
        stderr::print_warning(describe_captures(
            &captures,
            group,
            "this is the first; select with --capture N, last or all",
        ));
    }
    Ok(captures
        .into_iter()
        .zip(is_selected)
        .filter_map(|(capture, is_selected)| is_selected.then_some(capture))
        .collect())
}

fn describe_captures(captures: &[SelectedCapture], group: &[usize], hint: &str) -> String {
    let plural = if group.len() == 1 { "" } else { "s" };
    let mut text =
        format!("{} has {} capture{plural}; {hint}", escape_invisible_chars(&captures[group[0]].row.uri), group.len());
    for (number, &index) in (1..).zip(group.iter().take(MAX_LISTED_CAPTURES)) {
        let RecordRow { date, status, warc_type, file, locator, .. } = &captures[index].row;
        let (date, status) = (
            escape_invisible_chars(date.as_deref().unwrap_or("-")),
            status.map_or("-".into(), |code| code.to_string()),
        );
        let _ = write!(text, "\n  {number}  {date}  {status}  {warc_type}  {file} --at {locator}");
    }
    text + if group.len() > MAX_LISTED_CAPTURES { "\n  ..." } else { "" }
}

/// Replaces each revisit with its original record. Drops revisits whose original is not among the inputs.
pub fn resolve_revisits(pipeline: &Pipeline, captures: &mut Vec<SelectedCapture>) -> Status {
    let revisits: Vec<_> = captures.iter().filter_map(|capture| capture.revisit.clone()).collect();
    let (mut originals, count) = (pipeline.originals(&revisits).into_iter(), captures.len());
    captures.retain_mut(|capture| {
        if capture.revisit.is_none() {
            return true;
        }
        let Some((input, locator)) = originals.next().flatten() else {
            let uri = escape_invisible_chars(&capture.row.uri);
            stderr::print_warning(format!(
                "{uri} is a revisit, and its original is not among the inputs; add the earlier crawl, which --headers may name"
            ));
            return false;
        };
        capture.revisit_record = capture.buffered.take().or_else(|| pipeline.reader().fetch(capture.input, capture.locator).ok());
(capture.input, capture.locator) = (input, locator);
        true
    });
    if captures.len() == count { Status::Passed } else { Status::Incomplete }
}
