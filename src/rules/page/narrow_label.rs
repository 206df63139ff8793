//! A label whose charset, taken literally, lacks some of the page's characters.

use super::client_misdecoding::attribute_to_client;
use super::indexer_mismatch::{
    SUBSET_REMARK, build_subset_chain, build_warnings, describe_declaration, suggest_superset,
};
use crate::analysis::{MismatchReason, PageAnalysis};
use crate::rules::{Occurrence, RuleId, Severity, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let decoding = analysis.decoding();
    let ranges = analysis.decoded().find_unsupported_ranges(decoding);
    if !ranges.is_empty() {
        let declaration = analysis.selection().declaration.as_ref();
        let declared = declaration.map_or_else(|| format!("the default is {}", decoding.charset), describe_declaration);
        let consumer = analysis.consumer();
        let advice = suggest_superset(analysis, consumer, decoding);
        let message = format!("{declared}{SUBSET_REMARK}, and the {consumer} reader takes that literally{advice}");
        let occurrences = Occurrence::from_intact_ranges(analysis, &ranges);
        let violation = Violation::new(RuleId::NarrowLabel, occurrences, build_subset_chain(decoding), message);
        if let Some(error) = violation.filter(|violation| violation.severity == Severity::Error) {
            return vec![attribute_to_client(analysis, error)];
        }
    }
    build_warnings(analysis, |reason| reason == MismatchReason::NarrowLabel)
}
