//! Repairs a page only if its record passes its own digests. New digests would otherwise certify corrupt bytes.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::OnceLock;

use super::RepairOptions;
use super::page::{self, RepairOutcome};
use crate::archive::verify_digests::{verify_record_digests, verify_stored_block};
use crate::archive::{Format, Problem, Record};
use crate::charset::Charset;
use crate::page::Page;
use crate::pipeline::{Found, Pipeline, Visit};
use crate::rules;

pub(super) struct PageRepairer<'a> {
    pub pipeline: &'a Pipeline,
    options: &'a RepairOptions,
    /// The origin ids of the continuation records that fail their block digests. Computed on first use.
    corrupt_origin_ids: OnceLock<HashSet<Vec<u8>>>,
}

impl<'a> PageRepairer<'a> {
    pub fn new(pipeline: &'a Pipeline, options: &'a RepairOptions) -> Self {
        Self { pipeline, options, corrupt_origin_ids: OnceLock::new() }
    }

    /// Returns the outcome for the page in `found`, and a problem if a digest mismatch prevents its repair.
    pub fn repair_page(&self, found: &Found<'_>) -> (RepairOutcome, Option<Problem>) {
        let RepairOptions { settings, include_risky: risky } = self.options;
        let mut outcome = page::repair_page(&found.page, settings, *risky);
        // No label can declare another charset for these media types.
        if found.capture.requires_utf8()
            && let RepairOutcome::Changed { page, .. } = &mut outcome
            && let Some(charset) = page.header_label.as_deref().and_then(Charset::named)
        {
            (page.body, page.header_label) = (charset.decode(&page.body).into_owned().into(), Some("UTF-8".into()));
            page.remaining = rules::diagnose(&Page { body: &page.body, ..found.page }, settings).findings;
        }
        if matches!(outcome, RepairOutcome::Changed { .. })
            && let Err(problem) = self.verify_digests(found.record)
        {
            return (RepairOutcome::Unchanged(rules::diagnose(&found.page, settings).findings), Some(problem));
        }
        (outcome, None)
    }

    /// Checks the digests of `record` and of all its segments.
    pub fn verify_digests(&self, record: &Record<'_>) -> Result<(), Problem> {
        let cause = match verify_record_digests(record, self.pipeline.reader()) {
            Err(mismatch) => mismatch.describe_cause(),
            Ok(()) if self.has_corrupt_continuation(record) => "a segment fails its WARC-Block-Digest".to_owned(),
            Ok(()) => return Ok(()),
        };
        let (uri, hint) = (record.uri(), "restore the record from another copy, or crawl the page again");
        Err(record.problem(format!("{uri} was left unchanged, because {cause}; {hint}")))
    }

    /// A dry run does not keep a copy of a pipe, and so cannot read it again.
    pub fn can_reread_inputs(&self) -> bool {
        let reader = self.pipeline.reader();
        reader.options().keep_streams || reader.inputs().iter().all(|input| input.size().is_some())
    }

    fn has_corrupt_continuation(&self, record: &Record<'_>) -> bool {
        let id = record.header.get_uri("WARC-Record-ID").filter(|_| record.format == Format::Segmented);
        id.is_some_and(|id| self.corrupt_origin_ids.get_or_init(|| self.find_corrupt_origin_ids()).contains(id))
    }

    fn find_corrupt_origin_ids(&self) -> HashSet<Vec<u8>> {
        let (reader, mut origin_ids) = (self.pipeline.reader(), HashSet::new());
        if !self.can_reread_inputs() {
            return origin_ids;
        }
        let work = |Visit { record, .. }: &Visit<'_>| {
            let origin_id = record.header.get_uri("WARC-Segment-Origin-ID")?;
            verify_stored_block(record, reader).is_err().then(|| origin_id.to_vec())
        };
        // The main pass reports the problems.
        let Ok(_) = self.pipeline.everything::<_, Infallible>(work, |origin_id| {
            origin_ids.extend(origin_id.ok());
            Ok(())
        });
        origin_ids
    }
}
