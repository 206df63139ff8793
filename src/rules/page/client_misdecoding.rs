//! A correctly declared page that the consumer decodes wrongly because of its own parsing, defaults or detection.

use crate::analysis::PageAnalysis;
use crate::charset::declaration::{self, Declaration};
use crate::charset::reader::Reader;
use crate::rules::violation::RuleRef;
use crate::rules::{RuleId, Violation};

/// Returns `violation` under `client-misdecoding` if the consumer causes it, and unchanged otherwise.
pub(super) fn attribute_to_client<'a>(analysis: &PageAnalysis, violation: Violation<'a>) -> Violation<'a> {
    match describe_client_error(analysis) {
        Some(message) if !violation.is_uncertain => {
            Violation { rule: RuleRef::BuiltIn(RuleId::ClientMisdecoding), message, ..violation }
        }
        _ => violation,
    }
}

/// Returns `None` unless a browser decodes the page correctly and the consumer follows none of its declarations.
fn describe_client_error(analysis: &PageAnalysis) -> Option<String> {
    let (page, consumer) = (&analysis.page, analysis.consumer());
    let client_fix = consumer.get_client_fix()?;
    let expected = Reader::BROWSER.select_encoding(page, &analysis.declarations).decoding()?.charset;
    let decoded = analysis.decoded();
    if decoded.main != expected || decoded.is_mixed() {
        return None;
    }
    let actual = analysis.decoding().charset;
    let behaviour = match &analysis.selection().declaration {
        Some(followed) => {
            let is_followed = |it: &Declaration| {
                it.is_markup()
                    && (it.source, it.offset(), &it.label) == (followed.source, followed.offset(), &followed.label)
            };
            if declaration::find_all_declarations(page).iter().any(is_followed) {
                return None;
            }
            format!("takes {} from a {} that browsers ignore", followed.label_text(), followed.source)
        }
        None if analysis.selection().decoding().is_some() => format!("defaults to {actual}"),
        None => format!("detects {actual}"),
    };
    Some(format!("the page is correct {expected}, but the {consumer} reader {behaviour}; {client_fix}"))
}
