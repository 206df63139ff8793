//! Correctly stored text that the consumer decodes in a wrong charset.

use super::client_misdecoding::attribute_to_client;
use crate::analysis::{Misdecoding, PageAnalysis};
use crate::charset::Charset::{self, Utf8};
use crate::mojibake::Step;
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let misdecodings = analysis.misdecodings().iter().filter(|_| !analysis.is_undeclared());
    let violations = misdecodings.filter_map(|misdecoding| {
        let rule = match (misdecoding.source_charset, analysis.decoding().charset) {
            (Utf8, _) => RuleId::Utf8InLegacyPage,
            (_, Utf8) => RuleId::LegacyInUtf8Page,
            _ => RuleId::WrongCharset,
        };
        Some(attribute_to_client(analysis, build_violation(analysis, rule, misdecoding)?))
    });
    violations.collect()
}

pub(super) fn build_violation<'a>(
    analysis: &'a PageAnalysis,
    rule: RuleId,
    misdecoding: &Misdecoding,
) -> Option<Violation<'a>> {
    let (written, read) = (misdecoding.source_charset, analysis.decoding().charset);
    let occurrences = Occurrence::from_intact_ranges(analysis, &misdecoding.ranges);
    Violation::new(rule, occurrences, [Step::Misread { written, read }].into(), format_message(analysis, written))
}

fn format_message(analysis: &PageAnalysis, source_charset: Charset) -> String {
    let decoded = analysis.decoded();
    let extent = if decoded.is_mixed() { "some of the text is" } else { "the text is" };
    let ambiguous_charsets = decoded.ambiguous_charsets.iter().filter(|_| source_charset != Utf8);
    let alternatives: String = ambiguous_charsets.map(|charset| format!(" or {charset}")).collect();
    let caveat = if alternatives.is_empty() { "" } else { " (they cannot be told apart here)" };
    let declared = match &analysis.selection().declaration {
        Some(declaration) => format!("the {} says {}", declaration.source, declaration.label_text()),
        None => {
            format!("the {} reader finds no declaration and takes {}", analysis.consumer(), analysis.decoding().charset)
        }
    };
    format!("{extent} {source_charset}{alternatives}{caveat}, but {declared}")
}
