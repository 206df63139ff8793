//! Repairs one page: selects the verified occurrences, rewrites the payload, then analyses the result again.

mod declarations;
mod document;
mod escaping;
mod selection;
mod transcode;

use document::PayloadDocument;
use selection::{DetectedDamage, EditPlan};

use crate::analysis::PageAnalysis;
use crate::charset::Charset;
use crate::page::Page;
use crate::rules::{self, Finding, SamplingMode, Settings, Severity, Verdict, Violation};

/// One repair can uncover more damage, as when escapes hide a misdecoding.
/// A page that needs more passes is more likely noise than text, and stays unchanged.
const MAX_PASSES: usize = 3;

/// A page with its verified damage reversed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepairedPage {
    /// The new payload.
    pub body: Vec<u8>,
    /// The charset that the Content-Type header must now name, if that changes.
    pub header_label: Option<String>,
    /// The repaired occurrences, with offsets into the old payload.
    pub repaired: Vec<Finding>,
    /// The findings on the new payload.
    pub remaining: Vec<Finding>,
}

/// The result of [`repair_page`].
#[derive(Debug)]
pub enum RepairOutcome {
    Clean,
    /// The page has these findings, and no repair is verified or requested.
    Unchanged(Vec<Finding>),
    Changed {
        original_verdict: Verdict,
        page: RepairedPage,
    },
}

/// The analysis of one version of a page. Analysis dominates the cost, so it both verifies a repair and proposes the
/// next.
struct PageEvaluation {
    findings: Vec<Finding>,
    /// Whether a built-in rule finds an error, whatever the user's settings report.
    has_errors: bool,
    proposal: Option<RepairProposal>,
}

/// A repair whose result has not been analysed yet.
struct RepairProposal {
    page: RepairedPage,
    /// Whether it leaves error occurrences, which the analysis of the result must still find.
    is_partial: bool,
}

/// Analyses `page` and repairs its verified errors, and with `include_risky` its warnings too.
pub fn repair_page(page: &Page, settings: &Settings, include_risky: bool) -> RepairOutcome {
    let min_severity = if include_risky { Severity::Warning } else { Severity::Error };
    let PageEvaluation { findings, proposal, .. } = evaluate_page(page, settings, min_severity);
    let repaired_page =
        proposal.and_then(|proposal| run_repair_passes(page, &findings, proposal, settings, min_severity));
    match (repaired_page, Verdict::of(&findings)) {
        (Some(page), original_verdict) => RepairOutcome::Changed { original_verdict, page },
        (None, Verdict::Clean) => RepairOutcome::Clean,
        (None, _) => RepairOutcome::Unchanged(findings),
    }
}

/// Applies `first_proposal` and those that follow from it while each reduces the damage.
/// Returns `None` if the first does not, if one makes unrepaired damage undetectable, or if they do not converge.
fn run_repair_passes(
    page: &Page,
    findings: &[Finding],
    first_proposal: RepairProposal,
    settings: &Settings,
    min_severity: Severity,
) -> Option<RepairedPage> {
    let (mut proposal, mut accepted, mut has_unrepaired_errors) = (Some(first_proposal), None::<RepairedPage>, false);
    for pass_index in 0.. {
        let Some(RepairProposal { page: mut next, is_partial }) = proposal.take() else { break };
        next.header_label = next.header_label.or_else(|| accepted.as_ref()?.header_label.clone());
        let result = evaluate_page(&next.as_page(page), settings, min_severity);
        let was_partial = has_unrepaired_errors;
        has_unrepaired_errors |= is_partial;
        // The repaired text may have been the only evidence for the rest of the damage.
        if has_unrepaired_errors && !result.has_errors {
            return None;
        }
        let previous_findings = accepted.as_ref().map_or(findings, |previous| &previous.remaining);
        if count_occurrences(&result.findings, min_severity) >= count_occurrences(previous_findings, min_severity) {
            break;
        }
        // A later pass lacks the evidence for which an earlier pass left some damage unrepaired.
        if pass_index == MAX_PASSES || pass_index > 0 && was_partial {
            return None;
        }
        let repaired = accepted.map_or(next.repaired, |previous| previous.repaired);
        (accepted, proposal) = (Some(RepairedPage { repaired, remaining: result.findings, ..next }), result.proposal);
    }
    accepted
}

impl RepairedPage {
    fn as_page<'a>(&'a self, original: &Page<'a>) -> Page<'a> {
        Page { body: &self.body, ..*original }.replace_header_label(self.header_label.as_deref())
    }
}

fn evaluate_page(page: &Page, settings: &Settings, min_severity: Severity) -> PageEvaluation {
    let analysis = PageAnalysis::new(page, settings.reader);
    let violations = rules::detect_violations(&analysis);
    let damage = DetectedDamage::new(&analysis, &violations);
    let (violations, _) = rules::apply_settings(violations, &analysis, settings);
    let findings = build_findings(&analysis, &violations);
    let proposal = propose_repair(&analysis, violations, &damage, min_severity);
    PageEvaluation { findings, has_errors: damage.has_errors(), proposal }
}

fn build_findings(analysis: &PageAnalysis, violations: &[Violation]) -> Vec<Finding> {
    violations.iter().map(|violation| rules::build_finding(analysis, violation, SamplingMode::Brief)).collect()
}

fn propose_repair(
    analysis: &PageAnalysis,
    violations: Vec<Violation>,
    damage: &DetectedDamage,
    min_severity: Severity,
) -> Option<RepairProposal> {
    let is_requested = violations.iter().any(|violation| selection::is_repair_requested(violation, min_severity));
    if !is_requested || is_charset_ambiguous(analysis) {
        return None;
    }
    let document = PayloadDocument::new(analysis);
    let plan = EditPlan::new(&document, violations, damage, min_severity)?;
    let (body, header_label) = rewrite_payload(&document, &plan, damage, min_severity)?;
    let repaired = build_findings(analysis, &plan.violations);
    let page = RepairedPage { body, header_label, repaired, remaining: Vec::new() };
    Some(RepairProposal { page, is_partial: plan.is_partial })
}

/// Returns true if the detected charsets may be wrong, so that any repair would be a guess.
fn is_charset_ambiguous(analysis: &PageAnalysis) -> bool {
    let fits_two_charsets = !analysis.decoded().ambiguous_charsets.is_empty()
        && analysis.misdecodings().iter().any(|misdecoding| misdecoding.source_charset != Charset::Utf8);
    // Under any other label, the Japanese after an undecoded escape sequence would be displayed as ASCII.
    fits_two_charsets || analysis.decoding().charset == Charset::Iso2022Jp && analysis.text().contains("\x1b$")
}

/// Returns the new payload and header label, or `None` if no charset can represent the repair or nothing changes.
fn rewrite_payload(
    document: &PayloadDocument,
    plan: &EditPlan,
    damage: &DetectedDamage,
    min_severity: Severity,
) -> Option<(Vec<u8>, Option<String>)> {
    let analysis = document.analysis;
    let write_in = |charset| {
        let body = transcode::write_payload(document, plan, &damage.frozen_ranges, charset)?;
        document.is_well_formed_after_edit(&body, charset).then_some(body)
    };
    let (body, header_label) = if plan.may_change_charset {
        let serves_indexers = min_severity < Severity::Error || plan.has_indexer_mismatch();
        let declare =
            |charset| declarations::update_declarations(document, write_in(charset)?, charset, serves_indexers);
        transcode::list_target_charsets(document, plan).into_iter().find_map(declare)?
    } else {
        (write_in(analysis.decoding().to_web_superset())?, None)
    };
    (body != analysis.page.body || header_label.is_some()).then_some((body, header_label))
}

/// Returns the number of error occurrences, and that of the other occurrences of at least `min_severity`.
fn count_occurrences(findings: &[Finding], min_severity: Severity) -> (usize, usize) {
    findings.iter().fold((0, 0), |(errors, others), &Finding { severity, count, .. }| match severity {
        Severity::Error => (errors + count, others),
        _ => (errors, others + if severity >= min_severity { count } else { 0 }),
    })
}

#[cfg(test)]
mod tests;
