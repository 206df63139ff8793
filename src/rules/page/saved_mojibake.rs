//! Text that was misdecoded and then saved, so that no declaration can correct it.

use crate::analysis::PageAnalysis;
use crate::charset::Charset::{Latin1, Windows1252};
use crate::mojibake::{Chain, Step};
use crate::rules::quoted_examples::downgrade_quoted_mojibake;
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    let violations = analysis.chain_search().matches().iter().filter_map(|found| {
        let (chain, (rule, message)) = (&found.chain, classify_chain(&found.chain));
        let occurrences = found.list_occurrences().map(|(range, original)| {
            Occurrence::new(analysis, analysis.excerpt().find_source_range(&range), Some(original.into()))
        });
        let mut visible = Occurrence::collect_occurrences(analysis, occurrences);
        let hidden: Vec<_> = visible.extract_if(.., |occurrence| !occurrence.region.is_user_visible()).collect();
        if visible.is_empty() {
            return Violation::new(rule, hidden, chain.clone(), message);
        }
        let hidden_occurrences = if found.is_whole { hidden } else { Vec::new() };
        let violation = Violation { hidden_occurrences, ..Violation::new(rule, visible, chain.clone(), message)? };
        Some(if rule == RuleId::ControlCharacters { violation } else { downgrade_quoted_mojibake(analysis, violation) })
    });
    violations.collect()
}

/// Returns the rule and the message for `chain`.
fn classify_chain(chain: &Chain) -> (RuleId, &'static str) {
    match chain.0[..] {
        [Step::Misread { written: Windows1252, read: Latin1 }] => {
            (RuleId::ControlCharacters, "windows-1252 characters were turned into control codes")
        }
        [.., Step::WrittenAsReferences] => {
            (RuleId::MojibakeAsReferences, "the text was garbled, and then written as character references")
        }
        _ => (RuleId::SavedMojibake, "the text was garbled before it was saved"),
    }
}
