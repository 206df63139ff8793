//! Order-independent processing of rows, on the worker thread that produced them. Most rows are dropped there: only
//! their encoded bytes and counts are sent to the writer thread.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use super::baseline::{BaselineRecord, get_input_directory};
use super::display_limits::RowClass;
use super::format::{ReportFormatter, RowLayout};
use super::grouping::{GroupKeys, SharedExamples};
use super::row::RowOrigin;
use super::stats::RowCounts;
use super::{CommandKind, ReportOptions, Row};
use crate::panic_boundary::catch_panic;
use crate::rules::{Finding, Severity, Suppression};

/// Maximum size of `rejected_classes`. Pages of further classes are sent to the writer thread, which only costs time.
const MAX_REJECTED_CLASSES: usize = 10_000;

/// Filters, counts and encodes rows. It can be used from any thread.
#[derive(Clone)]
pub struct RowEncoder(Arc<EncoderState>);

/// State shared with the workers. A stale read of `examples` or `rejected_classes` only retains a row unnecessarily.
struct EncoderState {
    options: ReportOptions,
    formatter: Box<dyn ReportFormatter>,
    examples: SharedExamples,
    rejected_classes: RwLock<HashSet<RowClass>>,
}

/// A row that a worker has processed, ready to be added to a [`Report`](super::Report).
#[derive(Debug)]
pub struct EncodedRow {
    pub(super) bytes: Vec<u8>,
    pub(super) layout: RowLayout,
    /// `None` if the row has no effect other than its bytes.
    pub(super) metadata: Option<Box<RowMetadata>>,
}

/// The data that the report needs from a row, apart from its encoded bytes.
#[derive(Debug, Default)]
pub(super) struct RowMetadata {
    /// The row, if the formatter may show it or it may become the example of a cause.
    pub row: Option<Box<Row>>,
    /// Set for a page that the formatter did not encode.
    pub row_class: Option<RowClass>,
    pub counts: RowCounts,
    pub group_keys: Option<GroupKeys>,
    pub unlisted_notices: u64,
    pub baselined_count: u64,
    pub baseline_records: Vec<BaselineRecord>,
    pub suppressions: Vec<Suppression>,
}

impl RowEncoder {
    pub(super) fn new(command: CommandKind, options: ReportOptions, examples: SharedExamples) -> Self {
        let formatter = options.format.create_formatter(command, &options);
        Self(Arc::new(EncoderState { options, formatter, examples, rejected_classes: RwLock::default() }))
    }

    pub(super) fn options(&self) -> &ReportOptions {
        &self.0.options
    }

    /// Applies the baseline to `row`, and encodes it if the format allows.
    pub fn encode_row(&self, row: impl Into<Row>) -> EncodedRow {
        let (mut row, mut metadata, mut encoded) = (row.into(), RowMetadata::default(), Vec::new());
        if let (Row::Problem(problem), Some(rewrite)) = (&mut row, self.0.options.rewrite_problem) {
            rewrite(&mut problem.message);
        }
        metadata.suppressions = row.take_suppressions();
        self.apply_baseline(&mut row, &mut metadata);
        let (page_view, min_severity) = (row.as_page_view(), self.get_min_reported_severity());
        if let Some(page_view) = &page_view {
            metadata.group_keys = GroupKeys::new(page_view, min_severity);
            // A page that only the baseline cleared must not be listed as clean.
            if metadata.group_keys.is_none()
                && (metadata.baselined_count > 0
                    || page_view.is_hidden_by_default && !self.0.options.includes_all_pages)
            {
                metadata.unlisted_notices = page_view.findings.len() as u64;
                return EncodedRow { bytes: encoded, layout: RowLayout::default(), metadata: Some(Box::new(metadata)) };
            }
        }
        metadata.counts = RowCounts::from_row(&row);
        let layout = match catch_panic(|| self.0.formatter.encode_row(&row, &mut encoded)) {
            Ok(layout) => layout,
            Err(_) if matches!(row, Row::Problem(_)) => RowLayout::default(),
            Err(error) => return self.encode_row(RowOrigin::new(&row).into_problem(&error)),
        };
        let is_needed = match &page_view {
            Some(page_view) => {
                metadata.row_class = encoded.is_empty().then(|| RowClass::from_page(page_view));
                metadata.row_class.is_some_and(|row_class| self.may_accept_class(row_class))
                    || metadata
                        .group_keys
                        .as_ref()
                        .is_some_and(|keys| self.0.examples.is_example_candidate(keys, page_view.uri))
            }
            None => encoded.is_empty() || matches!(row, Row::Culprit(_)),
        };
        let needs_metadata = is_needed || page_view.is_some() || metadata.counts != RowCounts::default();
        metadata.row = is_needed.then(|| Box::new(row));
        EncodedRow { bytes: encoded, layout, metadata: needs_metadata.then(|| Box::new(metadata)) }
    }

    fn may_accept_class(&self, row_class: RowClass) -> bool {
        !self.0.rejected_classes.read().unwrap_or_else(PoisonError::into_inner).contains(&row_class)
    }

    /// Records that the formatter rejects all further pages of `row_class`.
    pub(super) fn mark_class_rejected(&self, row_class: RowClass) {
        let mut row_classes = self.0.rejected_classes.write().unwrap_or_else(PoisonError::into_inner);
        if row_classes.len() < MAX_REJECTED_CLASSES {
            row_classes.insert(row_class);
        }
    }

    /// Returns the minimum severity for causes and baselines. Notices are included only if they fail the run.
    fn get_min_reported_severity(&self) -> Severity {
        self.0.options.fail_on.map_or(Severity::Warning, |min_severity| min_severity.min(Severity::Warning))
    }

    fn apply_baseline(&self, row: &mut Row, metadata: &mut RowMetadata) {
        let ReportOptions { baseline, write_baseline, has_single_input, .. } = &self.0.options;
        if baseline.is_none() && write_baseline.is_none() {
            return;
        }
        let input = row.as_page_view().and_then(|page_view| get_input_directory(page_view.uri, page_view.page.file));
        row.remove_findings(|uri: &str, findings: &[Finding]| {
            let is_baselined = match (baseline, write_baseline) {
                (Some(baseline), None) => {
                    // A single input directory may have been renamed.
                    let former_input =
                        baseline.get_single_input_directory().filter(|_| *has_single_input && input.is_some());
                    baseline.match_findings(uri, former_input.or(input.as_deref()), findings)
                }
                _ => {
                    let is_recorded = |finding: &Finding| finding.severity >= self.get_min_reported_severity();
                    let recorded = findings.iter().filter(|finding| is_recorded(finding));
                    metadata
                        .baseline_records
                        .extend(recorded.map(|finding| BaselineRecord::new(uri, input.as_deref(), finding)));
                    findings.iter().map(is_recorded).collect()
                }
            };
            metadata.baselined_count += is_baselined.iter().filter(|&&is_baselined| is_baselined).count() as u64;
            is_baselined
        });
    }
}
