//! Declarations that the chosen consumer ignores, and that the bytes newly contradict.

use std::ops::Range;

use super::PagePair;
use super::page_pair::PageVersion;
use super::regression::Regression;
use crate::charset::Charset;
use crate::charset::declaration::Declaration;
use crate::mojibake::Step;
use crate::rules::RuleId;
use crate::text::VisibleText;

/// The characters of a word that the sample shows misdecoded.
const SAMPLE_CHARS: usize = 12;

/// Reports the first declaration of the later page that is wrong, and whose counterpart in the earlier page was not.
pub(super) fn detect<'a>(pair: &PagePair<'a>) -> Option<Regression<'a>> {
    let PagePair { earlier, later, .. } = pair;
    // A declaration that agrees with the consumer is no separate cause: if it is wrong, the page is damaged.
    let mut conflicts = find_conflicting_declarations(later, later.analysis.decoding().to_web_superset());
    conflicts.find_map(|(declaration, declared, word)| {
        let actual = later.analysis.decoded().main;
        find_differing_word(later.visible, declared, actual)?;
        if find_conflicting_declarations(earlier, earlier.analysis.decoded().main)
            .any(|(it, ..)| it.source == declaration.source)
        {
            return None;
        }
        let message =
            format!("the {} says {}, but the bytes are now {actual}", declaration.source, declaration.label_text());
        let chain = [Step::Misread { written: actual, read: declared }].into();
        let mut regression = Regression::new(RuleId::DeclarationWentStale, chain, message);
        regression.violation.decoding = Some(declared.into());

        let start = word.start + later.visible.get_substring(&word).find(|it: char| !it.is_ascii()).unwrap_or_default();
        let len: usize = later.visible.text[start..word.end].chars().take(SAMPLE_CHARS).map(char::len_utf8).sum();
        let (range, original) = (start..start + len, &later.visible.text[start..start + len]);
        regression.push_occurrence(
            later.create_occurrence(&later.visible.find_payload_range(&range), Some(original)),
            || {
                earlier
                    .visible
                    .text
                    .find(original)
                    .map(|offset| earlier.visible.find_payload_range(&(offset..offset + len)))
            },
        );
        Some(regression)
    })
}

/// Returns the declarations that give other visible text than `charset`, each with its charset and the first such word.
fn find_conflicting_declarations<'a>(
    version: &PageVersion<'a>,
    charset: Charset,
) -> impl Iterator<Item = (&'a Declaration<'a>, Charset, Range<usize>)> {
    let visible = version.visible;
    version.analysis.declarations.iter().filter(|declaration| declaration.is_markup()).filter_map(move |declaration| {
        let declared = declaration.charset?;
        Some((declaration, declared, find_differing_word(visible, declared, charset)?))
    })
}

/// Returns the first word whose bytes the charsets `one` and `other` decode differently.
fn find_differing_word(visible: &VisibleText, one: Charset, other: Charset) -> Option<Range<usize>> {
    if one == other {
        return None;
    }
    let agree_on_ascii = one.is_ascii_compatible() && other.is_ascii_compatible();
    let all = 0..visible.text.len();
    let mut words =
        visible.split_words(&all).filter(|word| !(agree_on_ascii && visible.get_substring(word).is_ascii()));
    words.find(|word| {
        let bytes = visible.get_payload_bytes(word);
        one.decode(bytes) != other.decode(bytes)
    })
}
