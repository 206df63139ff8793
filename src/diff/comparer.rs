//! Compares the versions of one page across the stages and builds its row.

use super::catalog::{CaptureCatalog, EntryId};
use super::compare::{Comparison, check_added_page, compare, hash_ascii_text};
use super::pairing::CapturePairing;
use super::signature::ContentSignature;
use super::{Change, ChangeRow, Options, Side};
use crate::archive::Problem;
use crate::http::{Decoder, NotAPage, SkipReason, is_bodyless_status};
use crate::page::Page;
use crate::panic_boundary::catch_panic;

/// The per-thread state for comparing pages.
pub(super) struct PageComparer<'a> {
    catalog: &'a CaptureCatalog<'a>,
    stage_names: &'a [String],
    options: &'a Options,
    decoders: [Decoder; 2],
}

impl<'a> PageComparer<'a> {
    pub fn new(catalog: &'a CaptureCatalog<'a>, stage_names: &'a [String], options: &'a Options) -> Self {
        let limits = &options.pipeline.read.limits;
        Self { catalog, stage_names, options, decoders: [Decoder::new(limits), Decoder::new(limits)] }
    }

    /// Runs `operation` on the page of entry `id`, and converts a panic into a problem that names its URI.
    pub fn run_with_panic_boundary<T>(
        &mut self,
        id: EntryId,
        operation: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        catch_panic(|| operation(self)).unwrap_or_else(|error| {
            *self = Self::new(self.catalog, self.stage_names, self.options);
            Err(self.catalog.build_problem(self.catalog.get_entry(id), error.describe(&self.load_uri(id)?)))
        })
    }

    /// Builds the row of the page whose history ends at `end`. Returns `None` if only intermediate stages have the
    /// page.
    pub fn build_row(&mut self, pairing: &CapturePairing, end: EntryId) -> Result<Option<ChangeRow>, Problem> {
        let mut history: Vec<EntryId> = pairing.iter_history(end).collect();
        history.reverse();
        let is_added = self.catalog.get_entry(history[0]).stage > 0;
        let earlier_capture = pairing.get_earlier_capture(history[0]);
        history.splice(..0, earlier_capture);
        let mut last_present = history[0];
        let mut versions = vec![last_present];
        let mut latest_row = None;
        for &id in &history[1..] {
            let last = versions[versions.len() - 1];
            if self.catalog.get_entry(id).content_hash == self.catalog.get_entry(last).content_hash {
                last_present = id;
            } else if let Some(row) = self.compare_entries(last, id)? {
                if row.verdict == Change::Harmful {
                    let lost = !is_added && (row.lost || !self.is_in_last_stage(end));
                    return Ok(Some(ChangeRow { lost, ..row }));
                }
                versions.push(id);
                (last_present, latest_row) = (id, Some(row));
            }
        }
        let (first, last) = (versions[0], versions[versions.len() - 1]);
        match (is_added, self.is_in_last_stage(last_present), versions.len()) {
            (true, false, _) => Ok(None),
            (true, true, _) => self
                .build_added_row(history[usize::from(earlier_capture.is_some())], last, earlier_capture.is_some())
                .map(Some),
            (false, false, _) => self.build_removed_row(first, last_present).map(Some),
            (false, true, 1) => self.build_unchanged_row(first, last_present).map(Some),
            (false, true, 2) => Ok(latest_row),
            (false, true, _) => self.compare_entries(first, last),
        }
    }

    /// Returns the [`hash_ascii_text`] of entry `id`, or 0 if it cannot be read. The comparison reports that error
    /// later.
    pub fn compute_text_hash(&mut self, id: EntryId) -> u64 {
        let text_hash = self.run_with_panic_boundary(id, |Self { catalog, options, decoders, .. }| {
            with_page(catalog, options, id, &mut decoders[0], |page| hash_ascii_text(page, &options.settings))
        });
        text_hash.ok().flatten().unwrap_or_default()
    }

    /// Returns the [`ContentSignature`] of a page, which is empty if the page cannot be read.
    pub fn compute_signature(&mut self, id: EntryId, is_later_version: bool) -> ContentSignature {
        let signature = self.run_with_panic_boundary(id, |Self { catalog, options, decoders, .. }| {
            let compute = |page: &Page| ContentSignature::new(page, &options.settings, is_later_version);
            with_page(catalog, options, id, &mut decoders[0], compute)
        });
        signature.ok().flatten().unwrap_or_default()
    }

    /// Compares the entries `old` and `new`. Returns `None` if `new` has no content to compare.
    fn compare_entries(&mut self, old: EntryId, new: EntryId) -> Result<Option<ChangeRow>, Problem> {
        let (catalog, options, [old_decoder, new_decoder]) = (self.catalog, self.options, &mut self.decoders);
        let compared = with_page(catalog, options, old, old_decoder, |before| {
            with_page(catalog, options, new, new_decoder, |after| {
                (before.uri.to_owned(), after.uri.to_owned(), compare(before, after, &options.settings))
            })
        })?;
        let Some((old_uri, uri, comparison)) = compared.transpose()?.flatten() else { return Ok(None) };
        let before = catalog.add_location(old, Side { uri: (old_uri != uri).then_some(old_uri), ..comparison.before });
        let stage = (comparison.verdict == Change::Harmful).then(|| self.get_stage_name(new, 0));
        Ok(Some(
            Comparison { before, after: catalog.add_location(new, comparison.after), ..comparison }
                .into_row(uri, stage),
        ))
    }

    /// If `has_earlier_capture` is true, the page was already compared with that capture and has no new findings.
    fn build_added_row(
        &mut self,
        first: EntryId,
        last: EntryId,
        has_earlier_capture: bool,
    ) -> Result<ChangeRow, Problem> {
        let check_page = |page: &Page| (page.uri.to_owned(), check_added_page(page, &self.options.settings));
        let checked = with_page(self.catalog, self.options, last, &mut self.decoders[0], check_page)?;
        let (uri, (side, mut findings, mut suppressions)) =
            checked.ok_or_else(|| self.catalog.build_reread_problem(last))?;
        findings.retain(|_| !has_earlier_capture);
        suppressions.retain(|_| !has_earlier_capture);
        let (stage, after) = (Some(self.get_stage_name(first, 0)), Some(self.catalog.add_location(last, side)));
        Ok(ChangeRow { stage, findings, suppressions, after, ..ChangeRow::new(uri, Change::Added) })
    }

    fn build_removed_row(&self, first: EntryId, last: EntryId) -> Result<ChangeRow, Problem> {
        let (stage, before) =
            (Some(self.get_stage_name(last, 1)), Some(self.catalog.add_location(first, Side::default())));
        Ok(ChangeRow { stage, lost: true, before, ..ChangeRow::new(self.load_uri(first)?, Change::Removed) })
    }

    fn build_unchanged_row(&self, first: EntryId, last: EntryId) -> Result<ChangeRow, Problem> {
        let [before, after] = [first, last].map(|id| Some(self.catalog.add_location(id, Side::default())));
        Ok(ChangeRow { before, after, ..ChangeRow::new(self.load_uri(last)?, Change::Unchanged) })
    }

    fn load_uri(&self, id: EntryId) -> Result<String, Problem> {
        let uri = self.catalog.load_record(id)?.parse_capture().map(|(_, uri)| uri.into_owned());
        uri.ok_or_else(|| self.catalog.build_reread_problem(id))
    }

    fn is_in_last_stage(&self, id: EntryId) -> bool {
        self.catalog.get_entry(id).stage as usize + 1 == self.stage_names.len()
    }

    fn get_stage_name(&self, id: EntryId, stage_offset: usize) -> String {
        self.stage_names[self.catalog.get_entry(id).stage as usize + stage_offset].clone()
    }
}

/// Runs `work` on the page of entry `id`. A binary payload with a text media type counts as an empty page. So does a
/// missing body, unless the status forbids one: a filter that empties a page may keep its Content-Length.
fn with_page<T>(
    catalog: &CaptureCatalog,
    options: &Options,
    id: EntryId,
    decoder: &mut Decoder,
    work: impl FnOnce(&Page) -> T,
) -> Result<Option<T>, Problem> {
    catalog.with_capture(id, |capture, uri| {
        let empty_page = Page { uri, ..Page::html(b"", None) };
        let allows_body = !capture.status().is_some_and(is_bodyless_status);
        match (capture.page(uri, options.pipeline.scripts, decoder), catalog.get_entry(id).is_page()) {
            (Ok((page, _)), true) => Ok(Some(work(&page))),
            (Err(_), true) => Err(catalog.build_reread_problem(id)),
            (Err(NotAPage::Skipped(SkipReason::Binary | SkipReason::NoBody)), false) if allows_body => {
                Ok(Some(work(&empty_page)))
            }
            (_, false) => Ok(None),
        }
    })?
}
