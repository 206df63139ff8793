//! Escapes that show in the text of a page.

use std::ops::Range;

use foldhash::HashMap;

use crate::analysis::{PageAnalysis, TextRun, extract_surrounding_text, find_runs, list_runs};
use crate::markup::Place;
use crate::mojibake::Escape;
use crate::mojibake::steps::escape::{
    EscapeMatch, MIN_ESCAPE_SCORE, MIN_UNKNOWN_ESCAPE_SCORE, RunContext, find_escapes, find_unknown_escapes,
};
use crate::page::Kind;
use crate::rules::page::inversions::{build_violations, compute_page_score};
use crate::rules::{RuleId, Violation};

type PageMatches<'r> = Vec<(&'r TextRun, EscapeMatch)>;

/// The matches of each run that has any, by its range in the page. A page may be searched twice.
type MatchCache = HashMap<Range<usize>, Vec<EscapeMatch>>;

/// The number of words with escapes that show quoted-printable damage in code.
const MIN_CODE_WORD_COUNT: usize = 3;

pub(super) fn detect<'a>(analysis: &'a PageAnalysis, offsets: &[usize]) -> Vec<Violation<'a>> {
    if offsets.is_empty() {
        return Vec::new();
    }
    let runs = find_runs(analysis, offsets);
    let mut cache = MatchCache::default();
    let matches = find_verified_matches(analysis, &runs, &mut cache);
    if matches.is_empty() {
        return detect_unknown_escapes(analysis, &runs);
    }
    // The prefilter passes over escapes of ASCII, such as a soft line break, which an exact repair must decode too.
    let has_ascii_escapes = matches.iter().any(|(_, found)| {
        matches!(found.escape, Escape::QuotedPrintable | Escape::Percent | Escape::BackslashStripped)
    });
    let all_runs = if has_ascii_escapes { list_runs(analysis) } else { Vec::new() };
    let mut matches = if has_ascii_escapes { find_verified_matches(analysis, &all_runs, &mut cache) } else { matches };
    // Where the markup is encoded too, decoding the text alone would leave a broken page that looks repaired.
    if has_ascii_escapes && analysis.text().contains("=3D\"") && analysis.page.kind != Kind::Plain {
        let quoted_printable = matches.iter_mut().filter(|(_, found)| found.escape == Escape::QuotedPrintable);
        quoted_printable.for_each(|(_, found)| found.inversion.discard_original_texts());
    }
    let (references, others): (Vec<_>, Vec<_>) =
        matches.into_iter().partition(|(_, found)| found.escape == Escape::Reference);
    let groups = [
        (RuleId::EscapedTwice, references, "character references were escaped again, so they show as text"),
        (RuleId::VisibleEscapes, others, "escapes were left in the text, so they show instead of their characters"),
    ];
    let violations = groups.into_iter().flat_map(|(rule, matches, message)| {
        build_violations(rule, matches.into_iter().map(|(run, found)| (run, found.inversion)), message)
    });
    violations.collect()
}

/// Returns the matches in `runs` of each notation that has enough evidence in the page.
fn find_verified_matches<'r>(analysis: &PageAnalysis, runs: &'r [TextRun], cache: &mut MatchCache) -> PageMatches<'r> {
    let mut matches = PageMatches::new();
    // Of all notations, only quoted-printable counts in code.
    let may_be_mail = |text: &str| {
        let is_escape = |&offset: &usize| text.as_bytes().get(offset + 1).is_some_and(u8::is_ascii_hexdigit);
        let mut signs = memchr::memchr_iter(b'=', text.as_bytes());
        match analysis.page.kind {
            Kind::Plain => signs.next().is_some(),
            _ => signs.filter(is_escape).nth(MIN_CODE_WORD_COUNT - 1).is_some(),
        }
    };
    for run in runs.iter().filter(|run| run.region != Place::Code || may_be_mail(run.text())) {
        let (extract, range) = (|| extract_surrounding_text(analysis, run), run.find_source_range());
        let mut found = cache.remove(&range).unwrap_or_else(|| find_escapes(run.text(), &RunContext::new(&extract)));
        if !found.is_empty() {
            cache.insert(range, found.clone());
        }
        found.retain(|found| !is_escape_expected(analysis, run, found));
        for mut found in found {
            if run.is_embedded && found.escape.is_character_reference() {
                escape_markup(&mut found);
            }
            matches.push((run, found));
        }
    }
    let mut escapes: Vec<_> = matches.iter().map(|(_, found)| found.escape).collect();
    escapes.sort_unstable();
    escapes.dedup();
    for escape in escapes {
        let of_notation =
            || matches.iter().filter(|(_, found)| found.escape == escape).map(|(run, found)| (*run, &found.inversion));
        let is_verified = compute_page_score(of_notation()) >= MIN_ESCAPE_SCORE;
        let is_widespread = of_notation()
            .filter(|(run, inversion)| inversion.compute_score(run.text()) >= MIN_ESCAPE_SCORE)
            .nth(1)
            .is_some();
        // Weak evidence in one run counts only if the notation damaged several others.
        matches.retain_mut(|(run, found)| {
            if found.escape != escape
                || is_verified && found.inversion.compute_score(run.text()) >= MIN_ESCAPE_SCORE / 2
            {
                return true;
            }
            if found.has_excused_words {
                found.inversion.discard_original_texts();
            }
            is_widespread
        });
    }
    matches
}

/// Returns true if escapes of this notation belong in `run`, by the kind of its page or its region.
fn is_escape_expected(analysis: &PageAnalysis, run: &TextRun, found: &EscapeMatch) -> bool {
    let is_plain = analysis.page.kind == Kind::Plain;
    match found.escape {
        // A text file with MIME headers is the source of a mail.
        Escape::QuotedPrintable | Escape::EncodedWord if is_plain => {
            ["MIME-Version:", "Content-Transfer-Encoding:"].iter().any(|header| analysis.text().contains(header))
        }
        // Mail archives put the text of a message in `pre`.
        Escape::QuotedPrintable if run.region == Place::Code => {
            found.inversion.scored_words.len() < MIN_CODE_WORD_COUNT
                || run.text().contains("Content-Transfer-Encoding:")
        }
        _ if run.region == Place::Code => true,
        // Markdown and other text formats have references for spaces and signs.
        Escape::Reference if is_plain && !run.is_embedded => !found.inversion.occurrences.iter().any(|(range, _)| {
            let (before, after) = (&run.text()[..range.start], &run.text()[range.end..]);
            let is_sign = ["&nbsp;", "&amp;", "&lt;", "&gt;", "&mdash;", "&ndash;"]
                .iter()
                .any(|sign| run.text()[range.clone()].starts_with(sign));
            !is_sign
                && (before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic) || range.len() > 20)
        }),
        _ => false,
    }
}

/// The original of a reference in embedded HTML is HTML too, so it keeps one layer of escaping.
fn escape_markup(found: &mut EscapeMatch) {
    for original in found.inversion.occurrences.iter_mut().filter_map(|(_, original)| original.as_mut()) {
        *original = original.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
}

fn detect_unknown_escapes<'a>(analysis: &PageAnalysis, runs: &[TextRun]) -> Vec<Violation<'a>> {
    let prose_runs = runs.iter().filter(|run| run.region != Place::Code);
    let matches = prose_runs.filter_map(|run| {
        let extract = || extract_surrounding_text(analysis, run);
        Some((run, find_unknown_escapes(run.text(), &RunContext::new(&extract))?))
    });
    let mut matches: Vec<_> = matches.collect();
    matches.sort_by(|(_, (left, _)), (_, (right, _))| left.cmp(right));
    let score_group = |group: &[(&TextRun, (String, _))]| {
        compute_page_score(group.iter().map(|(run, (_, inversion))| (*run, inversion)))
    };
    let mut groups = matches.chunk_by(|(_, (left, _)), (_, (right, _))| left == right);
    let Some(prefix) =
        groups.find(|group| score_group(group) >= MIN_UNKNOWN_ESCAPE_SCORE).map(|group| group[0].1.0.clone())
    else {
        return Vec::new();
    };
    let inversions =
        matches.into_iter().filter(|(_, (other, _))| *other == prefix).map(|(run, (_, inversion))| (run, inversion));
    build_violations(
        RuleId::VisibleEscapes,
        inversions,
        &format!("numbers after `{prefix}` stand in place of letters, in an unknown notation"),
    )
}
