//! Reduces the first failing page of each filter and rule to a minimal reproducer.

use super::minimize::{TrialResult, minimize_body};
use super::owned_page::OwnedPage;
use super::{Filter, InlinePage, ReproducerRow, TraceRun};
use crate::archive::writer::{WriteOptions, Writer};
use crate::archive::{Locator, Problem};
use crate::diff::{self, Change, ChangeRow, Side};
use crate::http::{Capture, Decoder};
use crate::panic_boundary::catch_panic;
use crate::pipeline::Found;
use crate::rules::{self, Severity};

/// The first failing page of each (filter, rule) pair.
#[derive(Default)]
pub(super) struct FirstFailures(Vec<FailingPage>);

struct FailingPage {
    uri: String,
    filter: String,
    rule: String,
    message: String,
    before: Side,
    after: Side,
}

impl FirstFailures {
    pub fn add_row(&mut self, row: &ChangeRow) {
        let (Change::Harmful, Some(filter), Some(before), Some(after)) =
            (row.verdict, &row.stage, &row.before, &row.after)
        else {
            return;
        };
        for finding in row.findings.iter().filter(|finding| finding.severity == Severity::Error) {
            if !self.0.iter().any(|existing| existing.filter == *filter && existing.rule == finding.rule) {
                let (filter, rule, message) = (filter.clone(), finding.rule.to_string(), finding.message.clone());
                self.0.push(FailingPage {
                    uri: row.uri.clone(),
                    filter,
                    rule,
                    message,
                    before: before.clone(),
                    after: after.clone(),
                });
            }
        }
    }

    /// Minimizes the first failing page of each (filter, rule) pair. Yields the reproducers in filter order.
    pub fn minimize_failures(self, trace: &TraceRun<'_>) -> impl Iterator<Item = Result<ReproducerRow, Problem>> {
        let rank = |failing_page: &FailingPage| {
            trace.options.filters.iter().position(|filter| filter.name() == failing_page.filter)
        };
        let mut ranked: Vec<_> =
            self.0.into_iter().filter_map(|failing_page| Some((rank(&failing_page)?, failing_page))).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().filter_map(|(rank, failing_page)| {
            let (filter, uri) = (&trace.options.filters[rank], failing_page.uri.clone());
            let to_problem = |error| {
                Problem::new(format!("filter {}", filter.name()), 0, format!("{uri} was not minimized: {error}"))
            };
            catch_panic(|| trace.minimize_page(filter, failing_page)).map_err(to_problem).transpose()
        })
    }
}

impl TraceRun<'_> {
    fn minimize_page(&self, filter: &Filter, failing_page: FailingPage) -> Option<ReproducerRow> {
        let FailingPage { rule, mut message, before, after, .. } = failing_page;
        let original = self.load_page(&before)?;
        let build_empty_page = || original.with_payload(original.content_type.clone(), Vec::new());
        let (mut input, mut output) = (original.clone(), self.load_page(&after).unwrap_or_else(build_empty_page));
        let settings = &self.options.settings;
        let classify_page =
            |page: &OwnedPage| (page.resolve_charset(), page.with_page(|page| rules::diagnose(page, settings).verdict));
        let (charset, verdict) = classify_page(&original);
        let mut is_aborted = false;
        minimize_body(&original.body, charset, self.options.max_minimize_runs, |body| {
            let page = original.with_payload(original.content_type.clone(), body.to_vec());
            // If the reduction itself damaged the page, a finding in the output is no evidence against the filter.
            let (new_charset, new_verdict) = classify_page(&page);
            if is_aborted || new_charset != charset || new_verdict > verdict {
                return TrialResult::Invalid;
            }
            let filtered = self.run_filter(filter, &page, &mut is_aborted);
            let Some(filtered) = filtered else { return TrialResult::NotReproduced };
            let findings =
                page.with_page(|before| filtered.with_page(|after| diff::compare(before, after, settings).findings));
            let matching_finding =
                findings.into_iter().find(|finding| finding.rule == rule && finding.severity == Severity::Error);
            let Some(finding) = matching_finding else { return TrialResult::NotReproduced };
            (input, output, message) = (page, filtered, finding.message);
            TrialResult::Reproduced
        });
        let [input, output] = [input, output].map(|page| InlinePage::new(&page.content_type, &page.body));
        Some(ReproducerRow { filter: filter.name().to_owned(), rule, message, uri: original.uri, input, output })
    }

    /// Runs `filter` on `page`. Sets `is_aborted` after a failure that rules out retries, such as a timeout.
    fn run_filter(&self, filter: &Filter, page: &OwnedPage, is_aborted: &mut bool) -> Option<OwnedPage> {
        let mut update_aborted = |failure: &super::process::FilterFailure| *is_aborted = !failure.is_page_specific();
        if !filter.is_archive_filter() {
            return filter.run_on_page(page, self.workspace, self.options).inspect_err(update_aborted).ok();
        }
        let run_directory = self.workspace.start_run().ok()?;
        let (input_path, output_path) = (run_directory.path().join("from.warc"), run_directory.path().join("to.warc"));
        let writer = Writer::create(&input_path, WriteOptions::default()).ok()?;
        page.encode_record(writer.encoder())
            .and_then(|record| writer.append(record))
            .and_then(|()| writer.finish())
            .ok()?;
        filter
            .run_on_archive((&input_path, &output_path), 1, self.workspace, self.options)
            .inspect_err(&mut update_aborted)
            .ok()?;
        // Returning the first page as an error stops the run there.
        let stop_at_first_page = |page: Result<OwnedPage, _>| page.map_or(Ok(()), Err);
        self.open_stage(&output_path).pages(|found| Some(OwnedPage::from_found(found)), stop_at_first_page).err()
    }

    fn load_page(&self, side: &Side) -> Option<OwnedPage> {
        let stored =
            self.open_stage(side.file.as_ref()).reader().fetch(0, side.locator.parse::<Locator>().ok()?).ok()?;
        let record = &stored.as_record();
        let (uri, capture) = (record.uri(), &Capture::from_record(record));
        let mut decoder = Decoder::new(&self.stage_options.read.limits);
        let (page, payload) = capture.page(&uri, self.stage_options.scripts, &mut decoder).ok()?;
        Some(OwnedPage::from_found(&Found { record, capture, payload, page }))
    }
}
