//! Writes a repaired copy of an archive. Damaged pages are rewritten, and all other records are copied byte for byte.

mod http_header;
mod page;
mod plan;
mod record;
mod repairer;
mod row;

use std::sync::OnceLock;

use page::RepairOutcome;
use plan::{RepairPlan, may_revisit_page};
use repairer::PageRepairer;
pub use row::RepairRow;

use crate::archive::writer::{Encoder, PendingRecord, WriteError, Writer};
use crate::archive::{Problem, RecordType};
use crate::http::SkipReason;
use crate::pipeline::{Found, Pipeline, Tally, Visit};
use crate::rules::{Settings, Verdict, diagnose};

/// Options for [`run_repair`].
#[derive(Clone, Default)]
pub struct RepairOptions {
    /// The settings for diagnosing pages.
    pub settings: Settings,
    /// Also repair pages that the chosen consumer decodes correctly but others may not.
    pub include_risky: bool,
}

/// Writes every record of the inputs to `writer`, repairing the pages that `pipeline` selects. If `writer` is `None`,
/// this is a dry run. `sink` receives the problems, and a row for each page that is not clean.
///
/// A pipeline over a pipe or a URL must [keep its streams](crate::archive::ReadOptions::keep_streams).
pub fn run_repair<E: From<WriteError>>(
    pipeline: &Pipeline,
    options: &RepairOptions,
    writer: Option<&Writer>,
    mut sink: impl FnMut(Result<RepairRow, Problem>) -> Result<(), E>,
) -> Result<Tally, E> {
    let (repairer, plan) = (PageRepairer::new(pipeline, options), OnceLock::new());
    let mut tally = if let Some(writer) = writer {
        let job = RepairProcessor { repairer: &repairer, encoder: writer.encoder(), plan: &plan };
        pipeline.everything(
            |visit| job.process_record(visit),
            |result| match result {
                Ok((record, rows)) => match writer.write_pending_record(record, pipeline.reader())? {
                    Some(problem) => sink(Err(problem)),
                    None => rows.into_iter().try_for_each(&mut sink),
                },
                Err(problem) => sink(Err(problem)),
            },
        )
    } else {
        let work = |found: &Found<'_>| {
            let (outcome, problem) = repairer.repair_page(found);
            Some((build_row(found, outcome)?, problem))
        };
        pipeline.map_stored_pages(work, |result| match result {
            Ok((row, problem)) => problem.map(Err).into_iter().chain([Ok(row)]).try_for_each(&mut sink),
            Err(problem) => sink(Err(problem)),
        })
    }?;
    // A revisit whose own label garbles an unchanged original is copied, and so remains damaged.
    if tally.skipped.contains_key(SkipReason::Revisit.name()) && repairer.can_reread_inputs() {
        let plan = plan.get_or_init(|| RepairPlan::new(&repairer));
        let check_revisit = |found: &Found<'_>| {
            let is_copied = found.record.header.record_type() == RecordType::Revisit
                && plan.find_original_metadata(found.record).is_none();
            let diagnosis = is_copied.then(|| diagnose(&found.page, &options.settings))?;
            build_row(found, RepairOutcome::Unchanged(diagnosis.findings)).filter(|row| row.verdict == Verdict::Damaged)
        };
        // The first pass has reported the problems.
        pipeline.pages(check_revisit, |row| {
            row.map_or(Ok(()), |row| {
                tally.pages += 1;
                sink(Ok(row))
            })
        })?;
    }
    Ok(tally)
}

struct RepairProcessor<'a> {
    repairer: &'a PageRepairer<'a>,
    encoder: &'a Encoder,
    plan: &'a OnceLock<RepairPlan>,
}

impl RepairProcessor<'_> {
    /// Returns the record to write for `visit`, if any, with its problem and its row.
    fn process_record(&self, visit: &Visit<'_>) -> Option<(PendingRecord, Vec<Result<RepairRow, Problem>>)> {
        let copy = || self.encoder.prepare_record_copy(visit.record);
        if let Some(found) = &visit.found {
            let (outcome, problem) = self.repairer.repair_page(found);
            let record = match &outcome {
                RepairOutcome::Changed { page, .. } => {
                    PendingRecord::Ready(record::encode_repaired_page(found, page, self.encoder))
                }
                _ => copy(),
            };
            return Some((record, problem.map(Err).into_iter().chain(build_row(found, outcome).map(Ok)).collect()));
        }
        let get_plan = || self.plan.get_or_init(|| RepairPlan::new(self.repairer));
        if visit.record.header.record_type() == RecordType::Continuation
            && get_plan().is_joined_continuation(visit.record)
        {
            return None;
        }
        let metadata = (may_revisit_page(visit) && visit.record.is_whole())
            .then(|| get_plan().find_original_metadata(visit.record));
        let updated =
            metadata.flatten().and_then(|metadata| record::encode_revisit(visit, metadata, self.encoder).transpose());
        let Some(updated) = updated else { return Some((copy(), Vec::new())) };
        Some(match self.repairer.verify_digests(visit.record) {
            Ok(()) => (PendingRecord::Ready(updated), Vec::new()),
            Err(problem) => (copy(), vec![Err(problem)]),
        })
    }
}

fn build_row(found: &Found<'_>, outcome: RepairOutcome) -> Option<RepairRow> {
    let (was, mended, findings) = match outcome {
        RepairOutcome::Clean => return None,
        RepairOutcome::Unchanged(findings) => (Verdict::of(&findings), Vec::new(), findings),
        RepairOutcome::Changed { original_verdict, page } => (original_verdict, page.repaired, page.remaining),
    };
    let (file, locator) = (found.record.file.to_string(), found.record.locator.to_string());
    Some(RepairRow {
        uri: found.page.uri.to_owned(),
        file,
        locator,
        was,
        verdict: Verdict::of(&findings),
        mended,
        findings,
    })
}
