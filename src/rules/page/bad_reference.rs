//! Numeric references to controls, to surrogate halves or to no character.

use crate::analysis::PageAnalysis;
use crate::markup::{ReferenceSyntax, parse_reference};
use crate::mojibake::{Loss, Step};
use crate::rules::{Occurrence, RuleId, Violation};

pub(super) fn detect<'a>(analysis: &'a PageAnalysis) -> Vec<Violation<'a>> {
    if analysis.notation != ReferenceSyntax::References {
        return Vec::new();
    }
    let bytes = analysis.text().as_bytes();
    let (mut occurrences, mut end) = (Vec::<Occurrence>::new(), 0);
    for &(offset, reference) in
        analysis.excerpt().irregular_references.iter().filter(|(_, reference)| reference.is_invalid())
    {
        if offset < end || analysis.find_span(offset).literal || analysis.is_mojibake_at(offset) {
            continue;
        }
        let next = parse_reference(&bytes[offset + reference.len..], false);
        let pair = next.and_then(|next| Some((join_surrogates(reference.number?, next.number?)?, next.len)));
        end = offset + reference.len + pair.map_or(0, |(_, length)| length);
        occurrences.push(Occurrence::new(
            analysis,
            offset..end,
            pair.map(|(character, _)| character.to_string().into()),
        ));
    }
    if occurrences.is_empty() {
        return Vec::new();
    }
    let (halves, others): (Vec<_>, Vec<_>) =
        occurrences.into_iter().partition(|occurrence| occurrence.original.is_some());
    let is_invisible = others.iter().all(|occurrence| {
        parse_reference(&bytes[occurrence.range.start..], false).is_some_and(|it| it.first.is_ascii())
    });
    let halves = Violation::new(
        RuleId::BadReference,
        halves,
        [Step::SplitIntoSurrogates, Step::WrittenAsReferences].into(),
        "references name the two surrogate halves of a character, not the character",
    );
    let others = Violation::new(
        RuleId::BadReference,
        others,
        [Step::Lost { loss: Loss::Dropped }, Step::WrittenAsReferences].into(),
        "references name control codes or no character at all",
    );
    halves
        .into_iter()
        .chain(others.map(
            |violation| if is_invisible { violation.into_notice(", which browsers do not show") } else { violation },
        ))
        .collect()
}

fn join_surrogates(high: u32, low: u32) -> Option<char> {
    let halves = [u16::try_from(high).ok()?, u16::try_from(low).ok()?];
    char::decode_utf16(halves).next()?.ok().filter(|character| character.len_utf16() == 2)
}
