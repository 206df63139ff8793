//! The visible runs of a page: text nodes, attribute values and JSON strings, as they are displayed.

use std::ops::Range;
use std::rc::Rc;

use super::PageAnalysis;
use crate::markup::{Place, ReferenceSyntax, lex_spans};
use crate::mojibake::steps::escape::{MAX_ANGLE_ESCAPE_BYTES, measure_angle_bracket_escape};
use crate::page::Kind;
use crate::text::DisplayedText;

/// One run of visible text.
pub(crate) struct TextRun {
    pub displayed: DisplayedText,
    /// [`Place::Code`] also for source code outside a code element.
    pub region: Place,
    /// True for HTML inside a feed, a JSON string or a text file, whose references were expanded as well.
    pub is_embedded: bool,
}

impl TextRun {
    pub fn text(&self) -> &str {
        &self.displayed.text
    }

    /// Returns its range in the page's text.
    pub fn find_source_range(&self) -> Range<usize> {
        self.displayed.find_source_range(&(0..self.text().len()))
    }
}

/// A range of the page's text that has one run, or several if it contains embedded HTML.
struct RunContainer {
    range: Range<usize>,
    region: Place,
    notation: ReferenceSyntax,
}

/// Returns the visible runs that contain one of `offsets`, which must be ascending.
pub(crate) fn find_runs(analysis: &PageAnalysis, offsets: &[usize]) -> Vec<TextRun> {
    let (containers, mut offsets) = (list_containers(analysis, Some(offsets)), offsets);
    let containers = containers.map_while(|container| {
        let (contained, rest) = offsets.split_at(offsets.partition_point(|&offset| offset < container.range.end));
        let is_finished = offsets.is_empty();
        offsets = rest;
        (!is_finished).then(|| contained.last().is_some_and(|&last| last >= container.range.start).then_some(container))
    });
    containers.flatten().flat_map(|container| expand_container(analysis, container)).collect()
}

/// Returns all visible runs.
pub(crate) fn list_runs(analysis: &PageAnalysis) -> Vec<TextRun> {
    list_containers(analysis, None).flat_map(|container| expand_container(analysis, container)).collect()
}

/// With `targets`, which must be ascending, it may omit the containers that have none of those offsets.
fn list_containers<'a>(
    analysis: &'a PageAnalysis,
    mut targets: Option<&'a [usize]>,
) -> Box<dyn Iterator<Item = RunContainer> + 'a> {
    let (text, notation) = (analysis.text(), analysis.notation);
    if analysis.page.kind == Kind::Json {
        return Box::new(list_json_values(text.as_bytes()).map(move |range| RunContainer {
            range,
            region: Place::Body,
            notation,
        }));
    }
    let is_html = analysis.page.kind == Kind::Html;
    let measure_escapes = move |start: usize| {
        let mut end = start;
        while let Some(length) = measure_angle_bracket_escape(&text.as_bytes()[end..]).filter(|_| is_html) {
            end += length;
        }
        end
    };
    let mut offset = 0;
    Box::new(std::iter::from_fn(move || {
        while offset < text.len() {
            if let Some(targets) = &mut targets {
                *targets = &targets[targets.partition_point(|&target| target < offset)..];
                // A container starts with the span of the next target, unless an escape joins that to an earlier one.
                let start = analysis.find_span(*targets.first()?).range.start;
                if start > offset
                    && (start.saturating_sub(MAX_ANGLE_ESCAPE_BYTES)..=start).all(|it| measure_escapes(it) == it)
                {
                    offset = start;
                }
            }
            let span = analysis.find_span(offset);
            let (mut range, mut region) = (offset..span.range.end, span.place);
            if region == Place::Markup {
                // `<U+00E9>` is text that an HTML parser takes for a tag.
                let mut tags =
                    memchr::memchr_iter(b'<', &text.as_bytes()[range.clone()]).map(|distance| offset + distance);
                if let Some(start) = tags.find(|&start| measure_escapes(start) > start) {
                    (range, region) = (start..start, Place::Body);
                }
            }
            while matches!(region, Place::Body | Place::Code) && measure_escapes(range.end) > range.end {
                range.end = measure_escapes(range.end);
                let next = analysis.find_span(range.end);
                if matches!(next.place, Place::Body | Place::Code) {
                    (range.end, region) = (next.range.end.max(range.end), next.place);
                }
            }
            offset = range.end.max(offset + 1);
            if region.is_user_visible() {
                return Some(RunContainer {
                    range,
                    region,
                    notation: if span.literal { ReferenceSyntax::None } else { notation },
                });
            }
        }
        None
    }))
}

/// Returns the content of each string of a JSON text that is not a key.
fn list_json_values(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    let strings = std::iter::from_fn(move || {
        let start = offset + memchr::memchr(b'"', bytes.get(offset..)?)? + 1;
        let mut end = start;
        loop {
            end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
            if bytes[end] == b'"' {
                offset = end + 1;
                return Some(start..end);
            }
            end += 2;
        }
    });
    strings.filter(|range| !bytes[range.end + 1..].trim_ascii_start().starts_with(b":"))
}

fn expand_container(analysis: &PageAnalysis, container: RunContainer) -> Vec<TextRun> {
    let RunContainer { range, region, notation } = container;
    let displayed = DisplayedText::new(analysis.text(), range, notation);
    let has_tags = || ["</", "/>", "<br>"].iter().any(|tag| displayed.text.contains(tag));
    let may_embed_html = match analysis.page.kind {
        Kind::Xml => {
            memchr::memmem::find(&analysis.text().as_bytes()[..analysis.text().len().min(1024)], b"<html").is_none()
        }
        Kind::Json => true,
        Kind::Plain => has_tags(),
        _ => false,
    };
    let region = if is_source_code(&displayed.text) { Place::Code } else { region };
    if !may_embed_html {
        return vec![TextRun { displayed, region, is_embedded: false }];
    }
    let ranges: Vec<_> = match has_tags() {
        true => lex_spans(displayed.text.as_bytes(), Kind::Html).map(|span| (span.range, span.place)).collect(),
        false => vec![(0..displayed.text.len(), region)],
    };
    let parent = Rc::new(displayed);
    let runs = ranges.into_iter().filter(|(_, place)| place.is_user_visible()).map(|(range, place)| TextRun {
        displayed: DisplayedText::from_parent(&parent, range, ReferenceSyntax::References),
        region: if place == Place::Code { place } else { region },
        is_embedded: true,
    });
    runs.collect()
}

/// Returns true if many lines of `text` have the shape of program code, whatever element or file contains it.
fn is_source_code(text: &str) -> bool {
    const MAX_EXAMINED_LINES: usize = 400;
    const MIN_CODE_LINES: usize = 3;
    const LINE_STARTS: [&str; 12] =
        ["//", "/*", "#if", "#define", "#include", "#[", "def ", "import ", "return ", "my $", "assert", ">>> "];
    let is_code_line = |line: &&str| {
        // A reference or another escape at the end of a line is no syntax.
        let last_word = line.rsplit(' ').next().unwrap_or_default();
        let has_terminator = line.ends_with(['{', '(', '['])
            || matches!(*line, "}" | ")" | "]" | "*/")
            || ["\",", "',", "),", "],", "},", "):", ");", "};", "\")", "')", "()"]
                .iter()
                .any(|end| line.ends_with(end))
            || line.ends_with(';') && !last_word.contains(['&', '#']) && line.contains(['_', '(', '=', '*', '$']);
        has_terminator || line.contains(" = ") || LINE_STARTS.iter().any(|start| line.starts_with(start))
    };
    if memchr::memchr_iter(b'\n', text.as_bytes()).nth(MIN_CODE_LINES - 2).is_none() {
        return false;
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(MAX_EXAMINED_LINES);
    let code_line_count = lines.clone().filter(is_code_line).count();
    code_line_count >= MIN_CODE_LINES && code_line_count * 6 >= lines.count()
}

/// Returns the visible text before and after `run`, with a space between two spans.
pub(crate) fn extract_surrounding_text(analysis: &PageAnalysis, run: &TextRun) -> (String, String) {
    /// Bytes of the page that are searched on each side.
    const WINDOW_BYTES: usize = 1200;
    let (text, range) = (analysis.text(), run.find_source_range());
    let extract = |range: Range<usize>| {
        let (mut offset, end) = (text.ceil_char_boundary(range.start), text.floor_char_boundary(range.end));
        let mut words = String::new();
        while offset < end {
            let span = analysis.find_span(offset);
            if span.place.is_user_visible() {
                let displayed = DisplayedText::new(text, offset..span.range.end.min(end), analysis.notation);
                words.extend(displayed.text.split_ascii_whitespace().flat_map(|word| [word, " "]));
            }
            offset = span.range.end;
        }
        words.pop();
        words
    };
    (extract(range.start.saturating_sub(WINDOW_BYTES)..range.start), extract(range.end..range.end + WINDOW_BYTES))
}
