//! Distinguishes a damaged page from one that quotes examples of damage.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Occurrence, Violation};
use crate::analysis::PageAnalysis;
use crate::markup::{Place, expand_references};
use crate::page::Kind;

/// Words for garbled text itself. A title or opening that has one says what the page is about.
static SUBJECT_TERMS: LazyLock<Regex> = LazyLock::new(|| {
    compile_terms_regex(&[
        "mojibake",
        "garbled",
        "double-encod",
        "double encod",
        "zeichensalat",
        "ракозябр",
        "рякозябр",
        "文字化け",
        "乱码",
        "亂碼",
        "krzaki",
        "replacement character",
        "u+fffd",
    ])
});

/// Words that stand near a quoted example of wrong decoding.
static ENCODING_TERMS: LazyLock<Regex> = LazyLock::new(|| {
    compile_terms_regex(&[
        "utf-8",
        "utf8",
        "latin-1",
        "latin1",
        "8859",
        "1252",
        "charset",
        "encoding",
        "unicode",
        "kodierung",
        "encodage",
    ])
});

/// Bytes of page on each side of an example in which such words are looked for.
const CONTEXT_BYTES: usize = 400;

/// Bytes of page that hold its title and opening.
const PAGE_PREFIX_BYTES: usize = 3000;

/// Inline code and small samples are shorter than this; a mail or a text file inside `pre` is longer.
const MAX_INLINE_CODE_BYTES: usize = 80;

/// The number of occurrences examined, and the fraction that may look like real damage in a page that quotes.
const MAX_EXAMINED: usize = 24;
const UNQUOTED_DIVISOR: usize = 5;

/// Downgrades `violation` to a notice if the page quotes the garbled text as an example.
pub(super) fn downgrade_quoted_mojibake<'a>(analysis: &PageAnalysis, violation: Violation<'a>) -> Violation<'a> {
    let examined = &violation.occurrences[..violation.occurrences.len().min(MAX_EXAMINED)];
    let mut subject = None;
    let mut is_subject = || {
        *subject.get_or_insert_with(|| {
            contains_any_term(&extract_visible_text(analysis, 0..PAGE_PREFIX_BYTES), &SUBJECT_TERMS)
        })
    };
    let mut used = examined.iter().filter(|occurrence| !is_quoted_occurrence(analysis, occurrence, &mut is_subject));
    if used.nth(examined.len() / UNQUOTED_DIVISOR).is_some() {
        violation
    } else {
        violation.into_notice("; the page seems to quote this on purpose")
    }
}

fn is_quoted_occurrence(
    analysis: &PageAnalysis,
    occurrence: &Occurrence,
    is_subject: &mut impl FnMut() -> bool,
) -> bool {
    let span = analysis.find_span(occurrence.range.start).range;
    if occurrence.region == Place::Code && span.len() <= MAX_INLINE_CODE_BYTES {
        return true;
    }
    let nearby = extract_visible_text(
        analysis,
        occurrence.range.start.saturating_sub(CONTEXT_BYTES)..occurrence.range.end + CONTEXT_BYTES,
    );
    if contains_any_term(&nearby, &SUBJECT_TERMS) || is_subject() {
        return true;
    }
    contains_any_term(&nearby, &ENCODING_TERMS)
        && (occurrence.region == Place::Code || is_cited_example(analysis, occurrence, &span, &nearby))
}

/// Whether the occurrence has no original and stands alone, or stands in quotes, or beside the right spelling of its word.
fn is_cited_example(analysis: &PageAnalysis, occurrence: &Occurrence, span: &Range<usize>, nearby: &str) -> bool {
    let before = &analysis.text()[analysis
        .text()
        .ceil_char_boundary(span.start.max(occurrence.range.start.saturating_sub(CONTEXT_BYTES)))
        ..occurrence.range.start];
    let after = &analysis.text()[occurrence.range.end
        ..analysis
            .text()
            .floor_char_boundary(span.end.clamp(occurrence.range.end, occurrence.range.end + CONTEXT_BYTES))];
    let (outside, inside) =
        (before.trim_end_matches(char::is_alphanumeric), after.trim_start_matches(char::is_alphanumeric));
    let (head, tail) = (&before[outside.len()..], &after[..after.len() - inside.len()]);
    // In JSON, straight quotes are syntax.
    let is_quote = |c| {
        c == '"' && analysis.page.kind != Kind::Json
            || matches!(c, '\'' | '“' | '”' | '‘' | '’' | '„' | '«' | '»' | '`')
    };
    let right = occurrence.original.as_ref().map(|original| format!("{head}{original}{tail}").to_ascii_lowercase());
    let is_alone = head.is_empty() && tail.is_empty();
    // A symbol that stands alone, such as `Â©`, is usually real damage, unless the page shows the right one too.
    is_alone && occurrence.original.is_none()
        || outside.ends_with(is_quote) && inside.starts_with(is_quote)
        || right.is_some_and(|right| nearby.contains(&right))
}

/// What people read in `range`, with ASCII in lower case.
fn extract_visible_text(analysis: &PageAnalysis, range: Range<usize>) -> String {
    let end = analysis.text().floor_char_boundary(range.end);
    let (mut text, mut at) = (String::with_capacity(range.len()), analysis.text().ceil_char_boundary(range.start));
    while at < end {
        let span = analysis.find_span(at);
        if span.place.is_user_visible() {
            text += &expand_references(&analysis.text()[at..span.range.end.min(end)], false);
        }
        text.extend((span.range.end < end && !text.ends_with(' ')).then_some(' '));
        at = span.range.end;
    }
    text.make_ascii_lowercase();
    text
}

fn compile_terms_regex(terms: &[&str]) -> Regex {
    let pattern = terms.iter().map(|term| regex::escape(term)).collect::<Vec<_>>().join("|");
    Regex::new(&pattern).expect("escaped terms form a valid pattern")
}

fn contains_any_term(text: &str, terms: &Regex) -> bool {
    // A name in a URL, an identifier, a header or a JSON member is metadata, not prose about encodings.
    let is_metadata = |token: &str| token.contains(['/', '_', '=', '{']) || token.contains("\":");
    let is_prose = |offset: usize| {
        let start = text[..offset].rfind(|it: char| it.is_ascii_whitespace()).map_or(0, |index| index + 1);
        let token = text[start..].split_ascii_whitespace().next().unwrap_or_default();
        !is_metadata(token) && !text[..start].trim_ascii_end().ends_with("\":")
    };
    terms.find_iter(text).any(|term| is_prose(term.start()))
}
