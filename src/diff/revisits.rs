//! Turns the revisits of a stage into pages: the revisit's HTTP header with the payload of its original.

use std::io;

use super::Options;
use super::catalog::{CaptureCatalog, EntryId, compute_fingerprint};
use crate::archive::Problem;
use crate::http::{Decoder, NotAPage, SkipReason};
use crate::parallel::map_to_vec;
use crate::pipeline::{
    CaptureEntry, CaptureLog, OriginalRecord, REVISIT_BATCH_SIZE, Revisit, Tally, describe_log_error,
};

/// A revisit whose original is not known yet.
pub(super) struct PendingRevisit {
    pub reference: Revisit,
    /// [`Capture::hash_revisit_content_type`](crate::http::Capture::hash_revisit_content_type).
    pub content_type_hash: Option<u64>,
}

/// The possible originals of every stage read so far, and the unresolved revisits of the last one.
#[derive(Default)]
pub(super) struct RevisitResolver {
    logs: Vec<CaptureLog>,
    pending: Vec<(EntryId, PendingRevisit)>,
}

impl RevisitResolver {
    pub fn begin_stage(&mut self) {
        self.logs.push(CaptureLog::default());
    }

    pub fn add_capture(&mut self, entry: &CaptureEntry) {
        self.logs.last_mut().expect("begin_stage was called").push(entry);
    }

    pub fn add_revisit(&mut self, id: EntryId, revisit: PendingRevisit) {
        self.pending.push((id, revisit));
    }

    /// Updates the entries of the pending revisits in `catalog`, and their counts in `stats`. Returns the problems.
    pub fn resolve_pending_revisits(
        &mut self,
        catalog: &mut CaptureCatalog,
        options: &Options,
        stats: &mut Tally,
    ) -> Vec<Problem> {
        let (mut unchecked_ids, mut problems) = (Vec::new(), Vec::new());
        for batch in std::mem::take(&mut self.pending).chunks(REVISIT_BATCH_SIZE) {
            let originals = match self.find_originals(batch) {
                Ok(originals) => originals,
                Err(error) => {
                    problems.push(catalog.build_problem(catalog.get_entry(batch[0].0), describe_log_error(&error)));
                    break;
                }
            };
            for ((id, revisit), original) in batch.iter().zip(originals) {
                let Some((stage, original)) = original else {
                    recount_revisit(stats, Some(SkipReason::RevisitWithoutOriginal));
                    continue;
                };
                catalog.set_original(*id, stage, original);
                if original.covers_revisit(revisit.content_type_hash) {
                    let entry = &mut catalog.entries[*id as usize];
                    (entry.content_hash, entry.is_duplicate) = (original.page_hash, true);
                } else {
                    unchecked_ids.push(*id);
                }
            }
        }
        for (&id, result) in unchecked_ids.iter().zip(hash_pages(catalog, options, &unchecked_ids)) {
            match result {
                Ok(Ok(content_hash)) => {
                    catalog.entries[id as usize].content_hash = content_hash;
                    recount_revisit(stats, None);
                }
                Ok(Err(reason)) => recount_revisit(stats, Some(reason)),
                Err(problem) => {
                    problems.push(problem);
                    recount_revisit(stats, Some(SkipReason::Unreadable));
                }
            }
        }
        stats.problems += problems.len() as u64;
        problems
    }

    /// Returns the stage and the original of each revisit. Its own stage is searched first, then the earlier ones.
    fn find_originals(
        &mut self,
        batch: &[(EntryId, PendingRevisit)],
    ) -> io::Result<Vec<Option<(usize, OriginalRecord)>>> {
        let references: Vec<_> = batch.iter().map(|(_, revisit)| revisit.reference.clone()).collect();
        let mut originals = vec![None; batch.len()];
        for (stage, log) in self.logs.iter_mut().enumerate().rev() {
            if originals.iter().all(Option::is_some) {
                break;
            }
            for (slot, original) in originals.iter_mut().zip(log.find_originals(&references)?) {
                *slot = slot.or(original.map(|original| (stage, original)));
            }
        }
        Ok(originals)
    }
}

/// The [`compute_fingerprint`] of a revisit's page, or the reason why it has none.
type PageHash = Result<Result<u64, SkipReason>, Problem>;

fn hash_pages(catalog: &CaptureCatalog, options: &Options, ids: &[EntryId]) -> Vec<PageHash> {
    let read_options = &options.pipeline.read;
    let hash_page = |decoder: &mut Decoder, &id: &EntryId| -> PageHash {
        catalog.with_capture(id, |capture, uri| match capture.page(uri, options.pipeline.scripts, decoder) {
            Ok((page, _)) => Ok(Ok(compute_fingerprint(&page))),
            Err(NotAPage::Skipped(reason)) => Ok(Err(reason)),
            Err(NotAPage::Unreliable(error)) => {
                Err(catalog.build_problem(catalog.get_entry(id), format!("{uri} was not checked: {error}")))
            }
        })?
    };
    map_to_vec(ids, read_options.thread_count(), || Decoder::new(&read_options.limits), hash_page)
}

/// Moves one record from the skip reason `revisit` to `reason`, or to the pages if `reason` is `None`.
fn recount_revisit(stats: &mut Tally, reason: Option<SkipReason>) {
    stats.skipped.entry(SkipReason::Revisit.name().into()).and_modify(|count| *count -= 1);
    stats.skipped.retain(|_, count| *count > 0);
    match reason {
        Some(reason) => *stats.skipped.entry(reason.name().into()).or_default() += 1,
        None => stats.pages += 1,
    }
}
