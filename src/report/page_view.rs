//! A common view of page, change and repair rows, so that formatters are independent of the command.

use super::Row;
use crate::charset::Charset;
use crate::charset::declaration::Declared;
use crate::diff::{self, Change, ChangeRow, Rewrite};
use crate::repair::RepairRow;
use crate::rules::{Actual, Finding, RuleId, Severity, Verdict};
use crate::scan::PageRow;

/// The verdict of a page that `repair` changed and left without errors.
pub const REPAIRED_VERDICT: &str = "repaired";

/// A page and its findings.
#[derive(Default)]
pub struct PageRowView<'a> {
    pub uri: &'a str,
    pub verdict: &'static str,
    /// True if the page is clean or unchanged. It is then listed only if `ReportOptions::includes_all_pages` is set.
    pub is_hidden_by_default: bool,
    /// True if a comparison found the page removed or emptied.
    pub is_missing: bool,
    pub stage: Option<&'a str>,
    /// The version that `findings` refer to, or the earlier version of a removed page.
    pub page: PageVersionView<'a>,
    /// The earlier version, if two versions were compared.
    pub before: Option<PageVersionView<'a>>,
    pub findings: &'a [Finding],
    pub repaired_findings: &'a [Finding],
    pub rewrites: &'a [Rewrite],
}

/// The location and the encodings of one version of a page, where known.
#[derive(Default)]
pub struct PageVersionView<'a> {
    /// The URI of this version, if it differs from that of the row.
    pub uri: Option<&'a str>,
    pub file: &'a str,
    pub locator: &'a str,
    pub declared: Option<&'a Declared>,
    pub actual: Option<&'a Actual>,
}

impl<'a> PageRowView<'a> {
    /// Returns the highest severity of the unrepaired findings.
    pub fn max_severity(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// Iterates over `findings`, then `repaired_findings`.
    pub fn iter_all_findings(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.findings.iter().chain(self.repaired_findings)
    }

    /// Returns true if `repair` changed the page and errors remain.
    pub fn is_partly_repaired(&self) -> bool {
        !self.repaired_findings.is_empty() && self.max_severity() == Some(Severity::Error)
    }

    /// Returns true if the page is missing or has a finding, repaired or not.
    pub fn is_missing_or_has_findings(&self) -> bool {
        self.is_missing || self.iter_all_findings().next().is_some()
    }
}

impl PageVersionView<'_> {
    pub fn get_declared_charset(&self) -> Option<Charset> {
        self.declared.map(|declared| declared.encoding)
    }
}

impl Row {
    pub(super) fn as_page_view(&self) -> Option<PageRowView<'_>> {
        match self {
            Self::Page(row) => Some(row.into()),
            Self::Change(row) => Some(row.into()),
            Self::Repair(row) => Some(row.into()),
            _ => None,
        }
    }
}

impl<'a> From<&'a PageRow> for PageRowView<'a> {
    fn from(row: &'a PageRow) -> Self {
        let (declared, actual) = (row.declared.as_ref(), Some(&row.actual));
        Self {
            uri: &row.uri,
            verdict: row.verdict.into(),
            is_hidden_by_default: row.verdict == Verdict::Clean
                && !row.findings.iter().any(|finding| finding.rule == RuleId::ShownText.name()),
            page: PageVersionView { uri: None, file: &row.file, locator: &row.locator, declared, actual },
            findings: &row.findings,
            ..Self::default()
        }
    }
}

impl<'a> From<&'a ChangeRow> for PageRowView<'a> {
    fn from(row: &'a ChangeRow) -> Self {
        let (before, after) =
            (row.before.as_ref().map(PageVersionView::from), row.after.as_ref().map(PageVersionView::from));
        let (before, page) = if after.is_some() { (before, after) } else { (None, before) };
        Self {
            uri: &row.uri,
            verdict: row.verdict.into(),
            is_hidden_by_default: row.verdict == Change::Unchanged,
            is_missing: row.lost,
            stage: row.stage.as_deref(),
            page: page.unwrap_or_default(),
            before,
            findings: &row.findings,
            repaired_findings: &[],
            rewrites: &row.rewrites,
        }
    }
}

impl<'a> From<&'a RepairRow> for PageRowView<'a> {
    fn from(row: &'a RepairRow) -> Self {
        let is_repaired = !row.mended.is_empty() && row.verdict != Verdict::Damaged;
        Self {
            uri: &row.uri,
            verdict: if is_repaired { REPAIRED_VERDICT } else { row.verdict.into() },
            page: PageVersionView { file: &row.file, locator: &row.locator, ..PageVersionView::default() },
            findings: &row.findings,
            repaired_findings: &row.mended,
            ..Self::default()
        }
    }
}

impl<'a> From<&'a diff::Side> for PageVersionView<'a> {
    fn from(version: &'a diff::Side) -> Self {
        let (declared, actual) = (version.declared.as_ref(), version.actual.as_ref());
        Self { uri: version.uri.as_deref(), file: &version.file, locator: &version.locator, declared, actual }
    }
}
