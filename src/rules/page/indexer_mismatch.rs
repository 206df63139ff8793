//! Declarations that work for the chosen consumer and not for a plain indexer.

use crate::analysis::{IndexerMismatch, MismatchReason, PageAnalysis};
use crate::charset::declaration::{Declaration, Source};
use crate::charset::reader::{Decoding, Reader};
use crate::mojibake::{Chain, Loss, Step};
use crate::rules::{Occurrence, RuleId, Severity, Violation};

pub(super) const SUBSET_REMARK: &str = ", which has only some of the page's characters";

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    // The detectors of these two rules choose between the warning and an error.
    build_warnings(analysis, |reason| !matches!(reason, MismatchReason::NarrowLabel | MismatchReason::Undeclared))
}

/// Returns a warning for each mismatch whose reason satisfies `predicate`.
pub(super) fn build_warnings<'a>(
    analysis: &'a PageAnalysis,
    predicate: impl Fn(MismatchReason) -> bool,
) -> Vec<Violation<'a>> {
    let mismatches = analysis.indexer_mismatches().iter().filter(|mismatch| predicate(mismatch.reason));
    mismatches.filter_map(|mismatch| build_warning(analysis, mismatch)).collect()
}

fn build_warning<'a>(analysis: &'a PageAnalysis, mismatch: &IndexerMismatch) -> Option<Violation<'a>> {
    let is_meta = mismatch.declaration.as_ref().is_some_and(|declaration| declaration.source == Source::Meta);
    let (rule, remark) = match mismatch.reason {
        MismatchReason::Conflict => (RuleId::ConflictingDeclarations, ""),
        MismatchReason::LateMeta => (RuleId::LateDeclaration, ", but comes too late"),
        MismatchReason::NoMeta if is_meta => (RuleId::MissingMeta, ", but only some parsers find it"),
        MismatchReason::NoMeta => (RuleId::MissingMeta, ", but no meta does"),
        MismatchReason::UnknownLabel => (RuleId::UnknownLabel, ", which is no known charset"),
        MismatchReason::NarrowLabel => (RuleId::NarrowLabel, SUBSET_REMARK),
        MismatchReason::Undeclared => (RuleId::UndeclaredCharset, "nothing declares the charset"),
    };
    let (written, read) = (mismatch.misdecoding.source_charset, mismatch.decoding.charset);
    let (chain, effect) = if rule == RuleId::NarrowLabel {
        (
            build_subset_chain(mismatch.decoding),
            ["loses the others", &suggest_superset(analysis, mismatch.indexer, mismatch.decoding)].concat(),
        )
    } else {
        ([Step::Misread { written, read }].into(), ["reads this ", written.name(), " page as ", read.name()].concat())
    };
    let declared = mismatch.declaration.as_ref().map(describe_declaration).unwrap_or_default();
    let (article, name) =
        if mismatch.indexer == Reader::BROWSER { ("", "Chromium") } else { ("the ", mismatch.indexer.name()) };
    let message = [&declared, remark, ", so ", article, name, " ", &effect].concat();
    let occurrences = Occurrence::from_intact_ranges(analysis, &mismatch.misdecoding.ranges);
    let violation = Violation::new(rule, occurrences, chain, message)?;
    Some(Violation { severity: Severity::Warning, decoding: Some(mismatch.decoding), ..violation })
}

pub(super) fn describe_declaration(declaration: &Declaration) -> String {
    let offset = declaration.offset().filter(|_| declaration.source == Source::Meta);
    let location = offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
    ["the ", declaration.source.name(), &location, " says ", &declaration.label_text()].concat()
}

/// Returns the end of a `narrow-label` message: the declaration under which `consumer` has all characters of the page.
pub(super) fn suggest_superset(analysis: &PageAnalysis, consumer: Reader, subset: Decoding) -> String {
    match consumer.find_superset_label(subset, analysis.page.body) {
        Some(label) => format!("; declare {label}"),
        None => "; convert to UTF-8".to_owned(),
    }
}

/// Returns what a consumer does to the characters that `decoding`, a subset of a web charset, lacks.
pub(super) fn build_subset_chain(decoding: Decoding) -> Chain {
    match decoding.to_web_superset() {
        written if written == decoding.charset => [Step::Lost { loss: Loss::Replacement }].into(),
        written => [Step::Misread { written, read: decoding.charset }].into(),
    }
}
