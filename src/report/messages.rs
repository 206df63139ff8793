//! Messages shared by the human-readable formats. Archive text in the returned strings is already escaped.

use std::fmt::Write;

use super::escape::{escape_and_truncate, escape_invisible_chars};
use super::page_view::{PageRowView, PageVersionView};
use super::{Cause, CommandKind, Hosts, RowCounts, Status, Summary};
use crate::archive::Problem;
use crate::charset::Charset;
use crate::charset::declaration::Declared;
use crate::diff::{Rewrite, Tally};
use crate::mojibake::Chain;
use crate::rules::{self, Actual, Finding, Sample, Severity};
use crate::trace::InlinePage;

/// Maximum characters shown of a URI. Browsers and crawlers have a similar limit.
const MAX_URI_CHARS: usize = 2_000;
/// Maximum characters shown of a message, which may include a filter's stderr.
const MAX_MESSAGE_CHARS: usize = 2_000;
/// Maximum lines shown of a message.
pub const MAX_MESSAGE_LINES: usize = 30;
/// Maximum characters shown of an inline page.
const MAX_INLINE_PAGE_CHARS: usize = 400;
/// Maximum characters shown of garbled text or of a charset label.
const MAX_EXCERPT_CHARS: usize = 48;

/// Formats `count` with thousands separators, as in `1,234,567`.
pub fn format_number(count: u64) -> String {
    let mut digits = count.to_string();
    for comma in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(comma, ',');
    }
    digits
}

/// Formats `count` with `noun`, as in `1 page` or `2 pages`.
pub fn format_count_with_noun(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_number(count), if count == 1 { "" } else { "s" })
}

pub fn capitalize_first_letter(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

pub fn format_uri(uri: &str) -> String {
    if uri.is_empty() { "(no URL)".into() } else { escape_and_truncate(uri, MAX_URI_CHARS).into() }
}

pub fn format_message(message: &str) -> String {
    escape_and_truncate(message, MAX_MESSAGE_CHARS).into()
}

pub fn format_excerpt(text: &str) -> String {
    escape_and_truncate(text, MAX_EXCERPT_CHARS).into()
}

pub fn format_host(host: &str) -> String {
    if host.is_empty() { "(no host)".into() } else { escape_invisible_chars(host).into() }
}

/// Returns true if `label` equals the name of `charset`, ignoring case, hyphens and underscores.
pub fn is_charset_name(label: &str, charset: Charset) -> bool {
    let normalize = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    normalize(label) == normalize(charset.name())
}

/// Formats a declaration, as in `ISO-8859-1 (header), read as windows-1252`.
pub fn format_declaration(declared: Option<&Declared>) -> String {
    let Some(Declared { encoding, label, source, offset }) = declared else { return "nothing".into() };
    let location = offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
    let read_as = if is_charset_name(label, *encoding) { String::new() } else { format!(", read as {encoding}") };
    format!("{} ({source}{location}){read_as}", format_excerpt(label))
}

/// Formats a detected encoding, as in `windows-1252, mixed with another encoding`.
pub fn format_detected_encoding(actual: &Actual) -> String {
    let mut text = actual.encoding.to_string();
    if !actual.ambiguous_with.is_empty() {
        let ambiguous_names: Vec<_> = actual.ambiguous_with.iter().map(|charset| charset.name()).collect();
        let _ = write!(text, " (or {}: the text does not tell them apart)", ambiguous_names.join(" or "));
    }
    text + if actual.mixed { ", mixed with another encoding" } else { "" }
}

/// Formats a record location, as in `crawl.warc.gz at 1234`. Returns `None` if `version.file` is empty.
pub fn format_location(version: &PageVersionView) -> Option<String> {
    (!version.file.is_empty())
        .then(|| format!("{} at {}", escape_invisible_chars(version.file), escape_invisible_chars(version.locator)))
}

/// Returns text such as `3 times; first at payload offset 283, in body text`, or `None` if `finding` has no sample.
pub fn describe_occurrences(finding: &Finding) -> Option<String> {
    let Sample { offset, place: region, .. } = finding.samples.first()?;
    Some(match finding.count {
        0 | 1 => format!("at payload offset {offset}, in {region}"),
        count => format!("{} times; first at payload offset {offset}, in {region}", format_number(count as u64)),
    })
}

/// Replaces each run of ASCII whitespace in `text` with one space, as a browser does, and escapes the result.
pub fn collapse_whitespace(text: &str) -> String {
    let mut collapsed = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_ascii_whitespace() {
            true if collapsed.ends_with(' ') => {}
            true => collapsed.push(' '),
            false => collapsed.push(character),
        }
    }
    format_message(&collapsed)
}

/// Returns the text before and after `sample`.
pub fn format_context(sample: &Sample) -> (String, String) {
    (collapse_whitespace(&sample.lead).trim_start().into(), collapse_whitespace(&sample.trail).trim_end().into())
}

pub fn describe_recoverability(chain: &Chain) -> &'static str {
    if chain.is_reversible() { "the text is recoverable" } else { "some text is lost" }
}

/// Returns the properties of a page other than its findings, as (label, value). Continuation lines have an empty label.
pub fn list_page_fields(page_view: &PageRowView) -> Vec<(&'static str, String)> {
    let mut fields: Vec<_> = page_view.stage.map(|stage| ("stage", format_message(stage))).into_iter().collect();
    if let Some(before) = &page_view.before {
        for (label, version) in [("before", before), ("after", &page_view.page)] {
            let charsets = version.actual.map(|it| {
                format!("declared {}; actual {}", format_declaration(version.declared), format_detected_encoding(it))
            });
            let lines = [charsets, version.uri.map(format_uri), format_location(version)].into_iter().flatten();
            fields.extend(std::iter::once(label).chain(std::iter::repeat("")).zip(lines));
        }
    } else {
        if let Some(detected) = page_view.page.actual {
            fields.extend([
                ("declared", format_declaration(page_view.page.declared)),
                ("actual", format_detected_encoding(detected)),
            ]);
        }
        fields.extend(format_location(&page_view.page).map(|record| ("record", record)));
    }
    fields.extend(
        page_view.is_partly_repaired().then(|| ("repair", "partly repaired; the page is still damaged".into())),
    );
    fields.extend(page_view.rewrites.iter().map(|kind| ("rewrite", format_rewrite(kind))));
    fields
}

/// Formats the displayed and the original text of `sample`, as in `shown "Ã©", meant "é"`.
pub fn format_sample_texts(sample: &Sample) -> String {
    let displayed = format_excerpt(&sample.seen);
    match &sample.meant {
        Some(original) if *original == sample.seen => format!("shown \"{displayed}\""),
        Some(original) => format!("shown \"{displayed}\", meant \"{}\"", format_excerpt(original)),
        None => format!("shown \"{displayed}\", the original is lost"),
    }
}

/// Formats `finding` as one self-contained line, for annotation formats.
pub fn format_finding_line(page_view: &PageRowView, finding: &Finding) -> String {
    let mut text = format!("{}: {}", format_uri(page_view.uri), format_message(finding.message.trim_end_matches('.')));
    if let (Some(sample), Some(occurrences)) = (finding.samples.first(), describe_occurrences(finding)) {
        let _ = write!(text, " ({occurrences}: {}, {})", format_excerpt(&sample.hex), format_sample_texts(sample));
    }
    if let Some(stage) = page_view.stage {
        let _ = write!(text, ". Stage: {}", escape_invisible_chars(stage));
    }
    text + "."
}

/// Formats a rewrite with its old text, new text, classification, kind and count.
pub fn format_rewrite(rewrite: &Rewrite) -> String {
    let classification = if rewrite.harmless { "harmless" } else { "harmful" };
    let (before, after, count) =
        (format_excerpt(&rewrite.before), format_excerpt(&rewrite.after), format_number(rewrite.count as u64));
    format!("{before} became {after} ({classification}; {}: {count})", rewrite.kind)
}

/// Returns a `printf` command that outputs the page, or its size and content type if it is too long.
pub fn format_inline_page(page: &InlinePage) -> String {
    let content_type = escape_and_truncate(&page.content_type, MAX_INLINE_PAGE_CHARS);
    let size = format_count_with_noun(page.length as u64, "byte");
    match &page.printf {
        Some(format) if format.len() <= MAX_INLINE_PAGE_CHARS => {
            format!("printf '{}'  # {content_type}", escape_invisible_chars(format))
        }
        Some(_) => format!("{size} of {content_type}; --format jsonl includes them"),
        None => format!("{size} of {content_type}"),
    }
}

pub fn format_problem(problem: &Problem) -> String {
    format!(
        "{}, offset {}: {}",
        escape_invisible_chars(&problem.file),
        problem.offset,
        format_message(&problem.message)
    )
}

pub fn describe_omitted_pages(pages: u64) -> Option<String> {
    let hint = "--limit N lists more, and --format jsonl or csv all";
    (pages > 0).then(|| {
        format!("Counted in every total, but not listed: {}. {hint}.", format_count_with_noun(pages, "more page"))
    })
}

pub fn describe_omitted_problems(total: u64, shown_count: usize) -> Option<String> {
    let omitted_count = total.saturating_sub(shown_count as u64);
    (omitted_count > 0).then(|| {
        format!("and {}; --format jsonl lists them all", format_count_with_noun(omitted_count, "more problem"))
    })
}

/// Returns the title of the rule of `cause`. A custom rule has no title, so its message is used.
pub fn format_cause_title(cause: &Cause) -> String {
    rules::find_rule(&cause.rule).map_or_else(|| format_message(&cause.example.message), |rule| rule.title().into())
}

/// Formats at most `max_count` hosts, as in `a.example (12), b.example (3) and 2 more`.
pub fn format_hosts(hosts: &Hosts, max_count: usize) -> String {
    let top = hosts
        .top
        .iter()
        .take(max_count)
        .map(|top| format!("{} ({})", format_host(&top.host), format_number(top.pages)));
    let list = top.collect::<Vec<_>>().join(", ");
    match (hosts.count.saturating_sub(max_count as u64), hosts.partial) {
        (_, true) => format!("{list} and too many more to count"),
        (0, _) => list,
        (omitted_count, _) => format!("{list} and {} more", format_number(omitted_count)),
    }
}

/// Returns a hint if several pages of `cause` have the same garbled text.
pub fn describe_shared_text(cause: &Cause) -> Option<String> {
    /// Two matches may be one page under two URIs.
    const MIN_PAGES: u64 = 3;
    let pages = cause.example.same_text;
    (cause.example.sample.is_some() && pages >= MIN_PAGES).then(|| {
        format!(
            "the same text on {}: look for a part that they share, such as a footer",
            format_count_with_noun(pages, "page")
        )
    })
}

/// Returns text such as `4 of 40 earlier pages removed or emptied, within --max-lost (10%)`.
pub fn describe_missing_pages(stats: &Tally) -> String {
    let (missing, earlier) = (format_number(stats.lost), format_count_with_noun(stats.earlier(), "earlier page"));
    let ignored = if stats.lost_ignored > 0 {
        format!(" ({} ignored)", format_number(stats.lost_ignored))
    } else {
        String::new()
    };
    let limit = if stats.too_many_lost() { "more than --max-lost allows" } else { "within --max-lost" };
    let severity = stats.lost_severity.filter(|_| stats.too_many_lost());
    let severity = severity.map(|severity| format!(", a {severity} by the config")).unwrap_or_default();
    format!("{missing} of {earlier} removed or emptied{ignored}, {limit} ({}%){severity}", stats.max_lost)
}

/// Describes the missing pages of a comparison if their number is within the limit.
fn describe_tolerated_loss(summary: &Summary) -> Option<String> {
    summary
        .totals
        .comparison
        .as_ref()
        .filter(|stats| stats.lost > 0 && !stats.too_many_lost())
        .map(describe_missing_pages)
}

/// Describes the configuration in one line, for formats that omit the other summary fields.
pub fn describe_config(summary: &Summary) -> Option<String> {
    let details: Vec<_> = summary.totals.config.describe_details().collect();
    (!details.is_empty()).then(|| format!("config: {}", details.join("; ")))
}

/// Returns the result of the run in one sentence.
pub fn format_headline(summary: &Summary) -> String {
    let Summary { totals, counts: RowCounts { damaged, risky, .. }, .. } = summary;
    let pages = match &totals.comparison {
        Some(stats) => format_count_with_noun(stats.pairs(), "compared page"),
        None => format_count_with_noun(totals.pages, "page"),
    };
    let new =
        if totals.baseline.as_ref().is_some_and(|baseline_stats| baseline_stats.hidden > 0) { "new " } else { "" };
    let mut parts = vec![match summary.command {
        CommandKind::Repair => {
            format!(
                "{} of {pages} repaired, {} still damaged",
                format_number(summary.counts.mended),
                format_number(*damaged)
            )
        }
        CommandKind::Extract => {
            format!(
                "{} of {} copied",
                format_number(summary.counts.copied),
                format_count_with_noun(totals.records, "record")
            )
        }
        CommandKind::Explain => {
            if summary.counts.errors > 0 { "the text is garbled" } else { "the text is clean" }.into()
        }
        CommandKind::List => format!("{} read", format_count_with_noun(totals.records, "record")),
        _ if totals.shows.is_some() => {
            let (showing, text) =
                (format_number(summary.counts.showing), format_excerpt(totals.shows.as_deref().unwrap_or_default()));
            format!("\"{text}\" shows on {showing} of {pages}, {} of them damaged", format_number(*damaged))
        }
        _ if *damaged > 0 => format!("{} of {pages} damaged", format_number(*damaged)),
        _ if summary.status == Status::Passed => format!("no {new}damage in {pages}"),
        _ => format_count_with_noun(totals.comparison.as_ref().map_or(totals.pages, Tally::pairs), "page") + " checked",
    }];
    if summary.counts.partly_repaired > 0 {
        parts[0] += &format!(" ({} partly repaired)", format_number(summary.counts.partly_repaired));
    }
    if *risky > 0 {
        parts.push(format!("{} risky", format_number(*risky)));
    }
    if summary.counts.notices > 0 && summary.is_failing_severity(Severity::Notice) {
        parts.push(format_count_with_noun(summary.counts.notices, "notice"));
    }
    if summary.counts.problems > 0 {
        parts.push(format!(
            "{}, so not everything was checked",
            format_count_with_noun(summary.counts.problems, "problem")
        ));
    }
    parts.extend(summary.list_run_findings().into_iter().map(|run_finding| run_finding.message));
    parts.extend(describe_tolerated_loss(summary));
    parts.extend(totals.config.describe_totals());
    parts.join("; ")
}

/// Returns the counts of a run as (label, value).
pub fn list_summary_fields(summary: &Summary) -> Vec<(&'static str, String)> {
    let totals = &summary.totals;
    let mut fields = vec![(
        "read",
        format!(
            "{}, {}",
            format_count_with_noun(totals.records, "record"),
            format_count_with_noun(totals.pages, "page")
        ),
    )];
    fields.extend(totals.shards.iter().map(|shard| ("shard", shard.to_string())));
    if !totals.skipped.is_empty() {
        let reasons = totals
            .skipped
            .iter()
            .map(|(reason, &count)| format!("{} {}", format_number(count), escape_invisible_chars(reason)));
        fields.push(("skipped", reasons.collect::<Vec<_>>().join(", ")));
    }
    if let Some(stats) = &totals.comparison {
        let Tally { harmful, harmless, unchanged, added, removed, .. } = *stats;
        let [harmful, harmless, unchanged, added, removed] =
            [harmful, harmless, unchanged, added, removed].map(format_number);
        let pairs = format!("{harmful} harmful, {harmless} harmless, {unchanged} unchanged");
        fields.push(("changes", format!("{pairs}, {added} added, {removed} removed")));
        fields.extend(stats.rewrites.iter().map(|kind| ("rewrite", format_rewrite(kind))));
    }
    if summary.hosts.count > 1 {
        fields.push(("hosts", format_hosts(&summary.hosts, 5)));
    }
    if totals.unlisted_notices > 0 {
        fields
            .push(("notices", format!("{} on clean pages; --all lists them", format_number(totals.unlisted_notices))));
    }
    fields.extend(totals.baseline.as_ref().map(|baseline_stats| match baseline_stats.written {
        true => ("baseline", format!("written, with {}", format_count_with_noun(baseline_stats.hidden, "finding"))),
        false => (
            "baseline",
            format!(
                "{} hidden, {} stale",
                format_count_with_noun(baseline_stats.hidden, "known finding"),
                format_number(baseline_stats.stale)
            ),
        ),
    }));
    fields.extend(totals.config.describe_details().map(|detail| ("config", detail)));
    fields.extend(totals.written.iter().map(|file| ("written", escape_invisible_chars(file).into())));
    if summary.command == CommandKind::Repair {
        fields.extend(totals.written.is_empty().then(|| ("written", "nothing".into())));
        let reminder = "a repaired copy is only evidence: the cause still needs a fix";
        fields.extend((!summary.causes.is_empty()).then(|| ("next", reminder.into())));
    }
    fields.extend(describe_tolerated_loss(summary).map(|loss| ("lost", loss)));
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_numbers_with_thousands_separators() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567].map(format_number),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
