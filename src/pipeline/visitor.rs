//! Per-record processing on the worker threads: selection, payload decoding and the call to `work`.

use super::Options;
use super::capture_log::{CaptureEntry, RevisitEntry};
use super::missing_body::ExchangePart;
use super::requested_uris::{RequestedUris, UriMatch};
use super::selection::is_capture;
use crate::archive::{self, Header, Problem, Record};
use crate::http::{Capture, Decoder, Doubt, NotAPage, Payload, SkipReason};
use crate::page::Page;
use crate::panic_boundary::catch_panic;

/// A page and the record that contains it.
#[derive(Clone, Copy, Debug)]
pub struct Found<'a> {
    /// The stored record. If it is a revisit, the payload is that of its original.
    pub record: &'a Record<'a>,
    /// The HTTP header, status and media type of the record.
    pub capture: &'a Capture<'a>,
    /// The decoded payload. Its only possible error is a truncated coding in a record that is marked as truncated.
    pub payload: Payload<'a>,
    /// The page to check.
    pub page: Page<'a>,
}

impl<'a> Found<'a> {
    /// The declared media type, or the sniffed one if none was declared.
    pub fn media_type(&self) -> &'a str {
        self.capture.media_type().unwrap_or(self.page.kind.media_type())
    }
}

/// A record of the inputs, whether selected or not.
#[derive(Clone, Copy, Debug)]
pub struct Visit<'a> {
    /// The stored record. A large record that is not a page may not be [fully buffered](Record::is_whole).
    pub record: &'a Record<'a>,
    /// The HTTP header, status and media type of the record.
    pub capture: &'a Capture<'a>,
    /// True if the record matches the selection.
    pub selected: bool,
    /// The page, if the record is selected and contains one.
    pub found: Option<Found<'a>>,
}

/// The records that a run passes to `work`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum VisitScope {
    /// The selected pages.
    Pages,
    /// The selected pages, followed by those of the selected revisits.
    PagesAndRevisits,
    /// The headers of the selected records.
    Headers,
    /// Every record, and the selected pages.
    AllRecords,
}

/// The result of visiting one record.
pub(super) struct VisitOutcome<T> {
    pub output: Option<T>,
    pub disposition: Disposition,
    pub problem: Option<Box<Problem>>,
    pub uri_matches: Vec<UriMatch>,
    pub log_entry: Option<LogEntry>,
    pub exchange_part: Option<ExchangePart>,
    buffered_bytes: usize,
}

/// The data retained from a record to resolve revisits after the pass.
pub(super) enum LogEntry {
    Capture(CaptureEntry),
    Revisit(RevisitEntry),
}

impl<T> VisitOutcome<T> {
    pub fn from_skip_reason(reason: SkipReason) -> Self {
        let disposition = Disposition::Skipped(reason);
        Self {
            output: None,
            disposition,
            problem: None,
            uri_matches: Vec::new(),
            log_entry: None,
            exchange_part: None,
            buffered_bytes: 0,
        }
    }

    pub fn from_problem(problem: Problem) -> Self {
        Self { problem: Some(Box::new(problem)), ..Self::from_skip_reason(SkipReason::Unreadable) }
    }

    /// Sets `disposition` and `problem` from the `result` of [`RecordVisitor::find_page`] for `record`, and returns the
    /// page.
    fn apply_page_result<'p>(&mut self, record: &Record<'_>, result: PageResult<'p>) -> Option<Found<'p>> {
        let (disposition, payload_error, extent) = match &result {
            Ok(found) => {
                (Disposition::Page, found.capture.check_body_length(&found.payload), "was checked only in part")
            }
            Err((reason, payload_error)) => (Disposition::Skipped(*reason), *payload_error, "was not checked"),
        };
        self.disposition = disposition;
        self.problem = payload_error
            .map(|payload_error| Box::new(record.problem(format!("{} {extent}: {payload_error}", record.uri()))));
        result.ok()
    }
}

/// A page, or the skip reason and the error to report, if any.
type PageResult<'p> = Result<Found<'p>, (SkipReason, Option<Doubt>)>;

#[derive(Clone, Copy)]
pub(super) enum Disposition {
    Page,
    Listed,
    /// A revisit that is classified after the pass.
    Deferred,
    Skipped(SkipReason),
}

pub(super) struct RecordVisitor<'a, W> {
    pub options: &'a Options,
    pub requested_uris: &'a RequestedUris<'a>,
    pub scope: VisitScope,
    pub work: W,
}

impl<W> RecordVisitor<'_, W> {
    fn matches_header(&self, header: &Header, uri: &str) -> bool {
        self.requested_uris.matches_uri(uri) && self.options.selection.matches_header(uri, header.record_type())
    }

    /// Returns the page in the selected `record`, or the skip reason and the error to report.
    fn find_page<'p>(
        &self,
        record: &'p Record<'p>,
        capture: &'p Capture<'p>,
        uri: &'p str,
        decoder: &'p mut Decoder,
    ) -> PageResult<'p> {
        let is_header_truncated = !record.is_whole() && capture.head.as_ref().is_some_and(|head| !head.is_complete());
        match capture.page(uri, self.options.scripts, decoder) {
            Err(NotAPage::Skipped(reason)) if !is_header_truncated => Err((reason, None)),
            Err(NotAPage::Unreliable(payload_error @ Doubt::PartialContent)) => {
                Err((SkipReason::Partial, Some(payload_error)))
            }
            Ok((page, payload)) if record.is_whole() => Ok(Found { record, capture, payload, page }),
            Err(NotAPage::Unreliable(payload_error)) if record.is_whole() => {
                Err((SkipReason::Unreadable, Some(payload_error)))
            }
            // The reader has already reported why the required block is incomplete.
            _ => Err((SkipReason::Unreadable, None)),
        }
    }
}

impl<T, W: Fn(&Visit<'_>) -> Option<T>> RecordVisitor<'_, W> {
    /// Runs `self.work` on `record`. Without a `decoder` its page counts as unreadable.
    fn visit_record(&self, record: &Record<'_>, decoder: Option<&mut Decoder>) -> VisitOutcome<T> {
        let uri = record.uri();
        // A request record counts as a match for a requested URI only if the run lists requests.
        let lists_any_type = self.scope == VisitScope::Headers && !self.options.selection.selects_only_captures();
        let counts_as_match = lists_any_type || is_capture(record.header.record_type());
        let uri_matches = if counts_as_match { self.requested_uris.find_matches(&uri) } else { Vec::new() };
        let mut outcome = VisitOutcome { uri_matches, ..VisitOutcome::from_skip_reason(SkipReason::NotSelected) };
        let is_header_match = self.matches_header(&record.header, &uri);
        if !is_header_match && !matches!(self.scope, VisitScope::AllRecords | VisitScope::PagesAndRevisits) {
            return outcome;
        }

        let capture = Capture::from_record(record);
        let selected = is_header_match && self.options.selection.matches_capture(&capture);
        let mut found = None;
        if selected && self.scope == VisitScope::Headers {
            outcome.disposition = Disposition::Listed;
        } else if selected {
            let page = decoder.map(|decoder| self.find_page(record, &capture, &uri, decoder));
            found = outcome.apply_page_result(record, page.unwrap_or(Err((SkipReason::Unreadable, None))));
        }
        if self.scope == VisitScope::PagesAndRevisits {
            outcome.exchange_part = ExchangePart::new(
                record,
                &capture,
                matches!(outcome.disposition, Disposition::Skipped(SkipReason::NoBody)),
            );
            if matches!(outcome.disposition, Disposition::Skipped(SkipReason::Revisit)) {
                outcome.disposition = Disposition::Deferred;
                outcome.log_entry = Some(LogEntry::Revisit(RevisitEntry::new(record, &capture)));
                outcome.buffered_bytes = record.raw.len();
            } else {
                outcome.log_entry = CaptureEntry::new(record, &capture, selected, 0).map(LogEntry::Capture);
            }
        }
        outcome.output = (self.work)(&Visit { record, capture: &capture, selected, found });
        if outcome.output.is_some() {
            outcome.buffered_bytes = match self.scope {
                VisitScope::Headers => record.header.as_bytes().len(),
                _ => found
                    .map_or(0, |found| found.page.body.len())
                    .max(record.raw.len())
                    .max(record.member.map_or(0, <[u8]>::len)),
            };
        }
        outcome
    }

    /// Runs `self.work` on the page that has the HTTP header of `revisit` and the payload of `original`.
    pub fn visit_revisit(&self, revisit: &Record<'_>, original: &Record<'_>, decoder: &mut Decoder) -> VisitOutcome<T> {
        let uri = revisit.uri();
        let result = catch_panic(|| {
            let capture = Capture::from_record(revisit).resolve_revisit(Capture::from_record(original));
            let too_large = Doubt::TooLarge(decoder.limit());
            let page = match self.find_page(original, &capture, &uri, decoder) {
                Err((SkipReason::Unreadable, None)) => Err((SkipReason::Unreadable, Some(too_large))),
                page => page.map(|found| Found { record: revisit, ..found }),
            };
            let mut outcome = VisitOutcome::from_skip_reason(SkipReason::Unreadable);
            let found = outcome.apply_page_result(revisit, page);
            outcome.output = (self.work)(&Visit { record: revisit, capture: &capture, selected: true, found });
            outcome
        });
        result.unwrap_or_else(|error| {
            *decoder = Decoder::new(&self.options.read.limits);
            VisitOutcome::from_problem(revisit.problem(error.describe(&uri)))
        })
    }
}

impl<T: Send, W: Fn(&Visit<'_>) -> Option<T> + Sync> archive::Job for RecordVisitor<'_, W> {
    type State = Decoder;
    type Output = VisitOutcome<T>;

    fn state(&self) -> Decoder {
        Decoder::new(&self.options.read.limits)
    }

    fn work(&self, decoder: &mut Decoder, record: &Record<'_>) -> VisitOutcome<T> {
        catch_panic(|| self.visit_record(record, Some(decoder))).unwrap_or_else(|error| {
            *decoder = self.state();
            // A caller that copies every record still needs this one, so it is visited again without its page.
            let retried = catch_panic(|| self.visit_record(record, None));
            let problem = Some(Box::new(record.problem(error.describe(&record.uri()))));
            VisitOutcome {
                problem,
                ..retried.unwrap_or_else(|_| VisitOutcome::from_skip_reason(SkipReason::Unreadable))
            }
        })
    }

    fn needs_block(&self, header: &Header<'_>, prefix: &[u8]) -> bool {
        if self.scope == VisitScope::Headers || !self.selects(header) {
            return false;
        }
        let capture = Capture::new(header, prefix);
        let uri = String::from_utf8_lossy(header.target_uri().unwrap_or_default());
        let is_skipped =
            || matches!(capture.page(&uri, self.options.scripts, &mut self.state()), Err(NotAPage::Skipped(_)));
        // A panic here recurs in `work`, which reports it.
        let may_be_page = || !catch_panic(is_skipped).unwrap_or(false);
        capture.head.as_ref().is_some_and(|head| !head.is_complete())
            || (self.options.selection.matches_capture(&capture) && may_be_page())
    }

    fn selects(&self, header: &Header<'_>) -> bool {
        // `Record::uri` escapes a URI that is not valid UTF-8, so the decision is left to `visit_record`.
        std::str::from_utf8(header.target_uri().unwrap_or_default())
            .ok()
            .is_none_or(|uri| self.matches_header(header, uri))
    }

    fn weight(&self, outcome: &VisitOutcome<T>, _: &Record<'_>) -> usize {
        outcome.buffered_bytes
    }
}
