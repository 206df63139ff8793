//! Selects the pages to show in formats that limit their page count.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::grouping::compute_cause_key;
use super::page_view::PageRowView;
use super::{ReportOptions, Row};
use crate::archive::Problem;
use crate::rules::Severity;
use crate::trace::ReproducerRow;

/// Maximum number of problems to list. A corrupt file usually repeats one error, and the summary counts them all.
const MAX_PROBLEMS: usize = 50;

/// Limits on the number of pages that a format shows.
#[derive(Clone, Copy)]
pub struct DisplayLimits {
    /// The number of pages that are accepted regardless of their cause.
    pub initial_count: usize,
    /// After `initial_count` pages, a page is accepted only if its cause has fewer pages than this, so that a common
    /// cause cannot hide a rare one.
    pub max_per_cause: usize,
    /// The maximum total number of pages.
    pub max_count: usize,
}

impl DisplayLimits {
    /// Returns limits that accept the first `page_count` pages, regardless of their cause.
    pub const fn from_max_count(pages: usize) -> Self {
        Self { initial_count: pages, max_per_cause: 0, max_count: pages }
    }
}

/// The properties that determine whether a page is accepted. After one page of a class is rejected, all later ones are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowClass {
    priority: DisplayPriority,
    /// The key and the severity of the page's most severe cause.
    primary_cause: Option<(u64, Severity)>,
}

/// The display order of pages. Each priority has its own quota, so that early warnings cannot displace later errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum DisplayPriority {
    Error,
    Warning,
    Informational,
    Clean,
}

impl RowClass {
    pub fn from_page(page_view: &PageRowView) -> Self {
        let priority = match page_view.max_severity() {
            Some(Severity::Error) => DisplayPriority::Error,
            Some(Severity::Warning) => DisplayPriority::Warning,
            _ if page_view.is_missing_or_has_findings() => DisplayPriority::Informational,
            _ => DisplayPriority::Clean,
        };
        let primary_cause = page_view.iter_all_findings().min_by_key(|finding| Reverse(finding.severity));
        Self {
            priority,
            primary_cause: primary_cause.map(|finding| (compute_cause_key(finding, page_view.stage), finding.severity)),
        }
    }

    /// Returns the highest severity of the page's findings, including repaired ones.
    pub fn max_severity(self) -> Option<Severity> {
        self.primary_cause.map(|(_, severity)| severity)
    }
}

/// Whether a formatter accepted a row for display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowAdmission {
    Accepted,
    Rejected,
}

/// Applies [`DisplayLimits`] to a stream of pages.
pub struct PageQuota {
    limits: DisplayLimits,
    accepted_count: usize,
    counts_by_cause: HashMap<Option<(u64, Severity)>, usize>,
}

impl PageQuota {
    pub fn new(limits: DisplayLimits) -> Self {
        Self { limits, accepted_count: 0, counts_by_cause: HashMap::new() }
    }

    /// Returns true if a page with the cause of `row_class` has been accepted.
    fn has_cause(&self, row_class: RowClass) -> bool {
        self.counts_by_cause.get(&row_class.primary_cause).is_some_and(|&pages| pages > 0)
    }

    pub fn try_accept_page(&mut self, row_class: RowClass) -> bool {
        if self.accepted_count >= self.limits.max_count {
            return false;
        }
        let cause_count = self.counts_by_cause.entry(row_class.primary_cause).or_default();
        let is_accepted = self.accepted_count < self.limits.initial_count || *cause_count < self.limits.max_per_cause;
        *cause_count += usize::from(is_accepted);
        self.accepted_count += usize::from(is_accepted);
        is_accepted
    }
}

/// The rows that a formatter retains until the summary is available.
pub struct RetainedRows {
    /// One quota and its rows for each [`DisplayPriority`].
    priorities: [(PageQuota, Vec<RetainedRow>); 4],
    max_count: usize,
    includes_clean_pages: bool,
    eligible_count: u64,
    /// True if `ReportOptions::limit` is set.
    pub has_limit: bool,
    pub problems: Vec<Problem>,
    pub reproducers: Vec<ReproducerRow>,
}

struct RetainedRow {
    row: Row,
    /// True for the first page of a cause, which pages of other causes must not displace.
    is_first_of_cause: bool,
}

impl RetainedRows {
    pub fn new(limits: DisplayLimits, options: &ReportOptions) -> Self {
        // Retain twice the display limit, so that a cause that first occurs late still has a page.
        let priorities = std::array::from_fn(|_| {
            (PageQuota::new(DisplayLimits { max_count: limits.max_count.saturating_mul(2), ..limits }), Vec::new())
        });
        Self {
            priorities,
            max_count: limits.max_count,
            includes_clean_pages: options.includes_all_pages,
            eligible_count: 0,
            has_limit: options.limit.is_some(),
            problems: Vec::new(),
            reproducers: Vec::new(),
        }
    }

    pub fn try_retain_row(&mut self, row: Row) -> RowAdmission {
        match row {
            Row::Problem(problem) if self.problems.len() < MAX_PROBLEMS => self.problems.push(problem),
            Row::Culprit(reproducer) => self.reproducers.push(reproducer),
            row => {
                let Some(row_class) = row.as_page_view().as_ref().map(RowClass::from_page) else {
                    return RowAdmission::Rejected;
                };
                self.count_page(row_class);
                let is_eligible = self.is_displayable_class(row_class);
                let (quota, rows) = &mut self.priorities[row_class.priority as usize];
                let is_first_of_cause =
                    quota.limits.max_per_cause > 0 && row_class.primary_cause.is_some() && !quota.has_cause(row_class);
                if !(is_eligible && quota.try_accept_page(row_class)) {
                    return RowAdmission::Rejected;
                }
                rows.push(RetainedRow { row, is_first_of_cause });
            }
        }
        RowAdmission::Accepted
    }

    /// Counts a page of `row_class`, whether or not it is retained.
    pub fn count_page(&mut self, row_class: RowClass) {
        self.eligible_count += u64::from(self.is_displayable_class(row_class));
    }

    fn is_displayable_class(&self, row_class: RowClass) -> bool {
        self.includes_clean_pages || row_class.priority != DisplayPriority::Clean
    }

    /// Iterates over the pages to show, by priority and then in archive order.
    pub fn iter_pages(&self) -> impl Iterator<Item = PageRowView<'_>> {
        let iter_rows = || self.priorities.iter().flat_map(|(_, rows)| rows);
        let mut remaining_count =
            self.max_count.saturating_sub(iter_rows().filter(|retained| retained.is_first_of_cause).count());
        let is_within_limit = move |retained: &&RetainedRow| {
            retained.is_first_of_cause
                || remaining_count.checked_sub(1).map(|decremented| remaining_count = decremented).is_some()
        };
        iter_rows().filter(is_within_limit).take(self.max_count).filter_map(|retained| retained.row.as_page_view())
    }

    /// Returns true if no eligible page was counted.
    pub fn is_empty(&self) -> bool {
        self.eligible_count == 0
    }

    /// Returns the number of eligible pages that are not shown.
    pub fn count_omitted_pages(&self) -> u64 {
        self.eligible_count - self.iter_pages().count() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::Scanner;

    #[test]
    fn retains_a_page_of_each_cause_at_the_limit() {
        let mut pages = Vec::new();
        Scanner::default().scan(["corpus/site.warc.gz"], |page| page.map(|page| pages.push(page))).unwrap();
        let mut retained_rows = RetainedRows::new(
            DisplayLimits { initial_count: 7, max_per_cause: 3, max_count: 8 },
            &ReportOptions::default(),
        );
        for page in pages.iter().flat_map(|page| [page; 2]) {
            retained_rows.try_retain_row(page.clone().into());
        }
        let mut rules: Vec<_> = retained_rows.iter_pages().map(|page_view| &page_view.findings[0].rule).collect();
        assert_eq!((rules.len(), retained_rows.count_omitted_pages()), (8, 8));
        rules.dedup();
        assert_eq!(rules.len(), 6);
        assert_eq!(rules[5], "conflicting-declarations");
    }
}
