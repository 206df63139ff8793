//! Compares two versions of one page by the text that the consumer displays.

use xxhash_rust::xxh3::xxh3_64;

use super::rewrites::find_rewrites;
use super::{Change, ChangeRow, Rewrite, Side};
use crate::analysis::{Alignment, PageAnalysis};
use crate::charset::reader::hash_header_labels;
use crate::page::Page;
use crate::rules::comparison::{PagePair, find_regressions, is_mostly_removed};
use crate::rules::{Diagnosis, Finding, SamplingMode, Settings, Severity, Suppression};
use crate::text::Segmentation;

/// The result of comparing two versions of a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// Harmful, harmless or unchanged.
    pub verdict: Change,
    /// The findings that are new in the later page, most severe first.
    pub findings: Vec<Finding>,
    /// The findings that the settings removed or downgraded.
    pub suppressions: Vec<Suppression>,
    /// Changes in how characters are escaped.
    pub rewrites: Vec<Rewrite>,
    /// True if the later page retains less than 10% of the text.
    pub lost: bool,
    /// The earlier page. Its encodings are set only if there are findings.
    pub before: Side,
    /// The later page. Its encodings are set only if there are findings.
    pub after: Side,
}

impl Comparison {
    /// Converts this comparison into the row for `uri` in `stage`.
    pub fn into_row(self, uri: String, stage: Option<String>) -> ChangeRow {
        let Self { verdict, findings, suppressions, rewrites, lost, before, after } = self;
        let (before, after) = (Some(before), Some(after));
        ChangeRow { stage, findings, suppressions, rewrites, lost, before, after, ..ChangeRow::new(uri, verdict) }
    }
}

/// Compares `before` with `after` and classifies the change.
///
/// ```
/// use mojiscope::diff::{Change, compare};
/// use mojiscope::{http::Page, rules::Settings};
///
/// let page = |body| Page::html(body, Some("ISO-8859-1"));
/// let verdict = |after| compare(&page(b"<p>Room&#160;12"), &page(after), &Settings::default()).verdict;
/// assert_eq!(verdict(b"<p>Room\xa012"), Change::Harmless);
/// assert_eq!(verdict(b"<p>Room\xc2\xa012"), Change::Harmful);
/// ```
pub fn compare(before: &Page, after: &Page, settings: &Settings) -> Comparison {
    let get_metadata = |page: &Page| (page.kind, page.head_known, hash_header_labels(page));
    if before.body == after.body && get_metadata(before) == get_metadata(after) {
        let (findings, suppressions, rewrites, lost, before, after) = Default::default();
        return Comparison { verdict: Change::Unchanged, findings, suppressions, rewrites, lost, before, after };
    }
    let stripped_settings = settings.strip_suppressions(after.uri);
    let [earlier, later] = [before, after].map(|page| PageAnalysis::new_for_sampling(page, settings.reader));
    let [old, new] = [&earlier, &later].map(|analysis| analysis.extract_displayed_text(Segmentation::Lines));
    let alignment = Alignment::new(&old, &new);
    let detect = |settings| find_regressions(&PagePair::new([&earlier, &later], &alignment, settings));
    let findings = detect(settings);
    let suppressions =
        settings.list_suppressions(after.uri, &stripped_settings.as_ref().map(detect).unwrap_or_default());
    let is_harmful = findings.first().is_some_and(|finding| finding.severity == Severity::Error);
    let [before, after] =
        if findings.is_empty() { Default::default() } else { [&earlier, &later].map(describe_page_version) };
    Comparison {
        verdict: if is_harmful { Change::Harmful } else { Change::Harmless },
        before,
        after,
        findings,
        suppressions,
        rewrites: find_rewrites(&alignment),
        lost: is_mostly_removed(&old, &new),
    }
}

fn describe_page_version(analysis: &PageAnalysis) -> Side {
    Side { declared: analysis.selection().to_declared(), actual: Some(analysis.decoded().into()), ..Side::default() }
}

/// Checks a page that has no earlier version. Its findings are warnings, since nothing shows that the change caused
/// them.
pub(super) fn check_added_page(page: &Page, settings: &Settings) -> (Side, Vec<Finding>, Vec<Suppression>) {
    let analysis = PageAnalysis::new_for_sampling(page, settings.reader);
    let Diagnosis { findings, suppressions, .. } = Diagnosis::from_analysis(&analysis, settings, SamplingMode::Brief);
    let findings = findings.into_iter().filter(|finding| finding.severity > Severity::Notice);
    let findings = findings.map(|finding| Finding { severity: Severity::Warning, ..finding });
    (describe_page_version(&analysis), findings.collect(), suppressions)
}

/// Hashes the displayed ASCII letters and digits, which neither rewriting nor most damage changes.
pub(super) fn hash_ascii_text(page: &Page, settings: &Settings) -> u64 {
    let analysis = PageAnalysis::new(page, settings.reader);
    let visible = analysis.extract_displayed_text(Segmentation::Lines);
    xxh3_64(&visible.text.bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>())
}
