//! Turns a violation into a finding whose samples quote the payload.

use std::borrow::Cow;
use std::ops::Range;

use super::violation::RuleRef;
use super::{Finding, Occurrence, Sample, Severity, Violation};
use crate::analysis::PageAnalysis;
use crate::charset::reader::Decoding;
use crate::markup::{Place, ReferenceSyntax, expand_references};
use crate::text::OffsetCursor;

/// The number of samples of a finding under [`SamplingMode::Brief`].
pub(crate) const MAX_SAMPLES: usize = 3;

/// The number of samples of a finding under [`SamplingMode::Detailed`].
pub(super) const MAX_DETAILED_SAMPLES: usize = 1000;

/// Bytes of undamaged text shown on each side of a sample.
const CONTEXT_BYTES: usize = 36;

/// The length of a brief sample, where truncation keeps `seen` and `meant` in step.
const MAX_SAMPLE_CHARS: usize = 12;

/// The length of any brief sample.
pub(super) const MAX_SAMPLE_BYTES: usize = 1024;

/// Which occurrences become samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SamplingMode {
    /// The first few, truncated.
    Brief,
    /// As many as a person would read, each up to [`MAX_SAMPLE_BYTES`].
    Detailed,
    /// All, in full.
    Complete,
}

pub(crate) fn build_finding(analysis: &PageAnalysis, violation: &Violation, sampling: SamplingMode) -> Finding {
    let sample_count = match sampling {
        SamplingMode::Complete => usize::MAX,
        SamplingMode::Detailed => MAX_DETAILED_SAMPLES,
        // A warning applies to all of a page alike, and whole crawls have it: one sample is enough.
        SamplingMode::Brief if violation.severity == Severity::Warning => 1,
        SamplingMode::Brief => MAX_SAMPLES,
    };
    let occurrences = &violation.occurrences;
    let mut builder = SampleBuilder::new(analysis, violation.decoding.unwrap_or_else(|| analysis.decoding()));
    let samples = occurrences.iter().take(sample_count).enumerate().map(|(index, occurrence)| {
        let (range, original) = if sampling == SamplingMode::Complete
            || sampling == SamplingMode::Detailed && occurrence.range.len() <= MAX_SAMPLE_BYTES
        {
            (occurrence.range.clone(), occurrence.original.as_deref())
        } else {
            truncate_occurrence(analysis.text(), occurrence)
        };
        let previous_end = index.checked_sub(1).map_or(0, |previous| occurrences[previous].range.end);
        let next_start = occurrences.get(index + 1).map_or(usize::MAX, |next| next.range.start);
        let next_start = if range.end < occurrence.range.end { range.end } else { next_start };
        builder.build_sample(range, occurrence.region, original, previous_end..next_start)
    });
    Finding {
        rule: match violation.rule {
            RuleRef::BuiltIn(id) => id.name().into(),
            RuleRef::Custom(name) => name.to_owned().into(),
        },
        severity: violation.severity,
        count: violation.count_occurrences(),
        message: violation.message.clone(),
        chain: violation.chain.clone(),
        samples: samples.collect(),
        word_hashes: super::word_hashes::hash_words(analysis.text(), violation),
    }
}

pub(super) struct SampleBuilder<'a, 'p> {
    analysis: &'a PageAnalysis<'p>,
    decoding: Decoding,
    cursor: OffsetCursor<'a>,
}

impl<'a, 'p> SampleBuilder<'a, 'p> {
    /// The samples show what `decoding` displays.
    pub fn new(analysis: &'a PageAnalysis<'p>, decoding: Decoding) -> Self {
        Self { analysis, decoding, cursor: analysis.decoded().offset_cursor() }
    }

    /// Builds the sample for `range` of the analysed text, with context from within `undamaged`.
    pub fn build_sample(
        &mut self,
        range: Range<usize>,
        region: Place,
        original: Option<&str>,
        undamaged: Range<usize>,
    ) -> Sample {
        let (decoded, text) = (self.analysis.decoded(), self.analysis.text());
        let bytes = self.cursor.find_payload_range(&range);
        let span = self.analysis.find_span(range.start);
        let has_references = !span.literal && self.analysis.notation == ReferenceSyntax::References;
        // A charset with escape sequences cannot be decoded from the middle.
        let displayed = if !decoded.main.is_ascii_compatible() && self.decoding.charset == decoded.main {
            text[range.clone()].into()
        } else {
            self.decoding.decode(&decoded.body[bytes.clone()])
        };
        let displayed = if displayed.is_empty() {
            text[range.clone()].into()
        } else {
            render_sample_text(displayed, has_references).into_owned()
        };

        let start =
            range.start.saturating_sub(CONTEXT_BYTES).max(span.range.start).max(undamaged.start).min(range.start);
        let end = (range.end + CONTEXT_BYTES).min(span.range.end).min(undamaged.end).max(range.end);
        let prefix = render_sample_text(text[text.ceil_char_boundary(start)..range.start].into(), has_references);
        let suffix = render_sample_text(text[range.end..text.floor_char_boundary(end)].into(), has_references);
        Sample {
            lead: collapse_whitespace(&prefix).trim_ascii_start().into(),
            trail: collapse_whitespace(&suffix).trim_ascii_end().into(),
            ..Sample::new(decoded.body, bytes, region, displayed, original.map(str::to_owned))
        }
    }
}

fn render_sample_text(text: Cow<'_, str>, has_references: bool) -> Cow<'_, str> {
    if has_references && text.contains('&') { expand_references(&text, false).into_owned().into() } else { text }
}

/// Returns a prefix of a long occurrence, if it corresponds to its original character by character.
pub(super) fn truncate_occurrence<'a>(text: &str, occurrence: &'a Occurrence) -> (Range<usize>, Option<&'a str>) {
    let (range, original) = (occurrence.range.clone(), occurrence.original.as_deref());
    let stored = &text[range.clone()];
    let prefix_len = |text: &str| text.char_indices().nth(MAX_SAMPLE_CHARS).map_or(text.len(), |(offset, _)| offset);
    if stored.len() <= MAX_SAMPLE_CHARS {
        return (range, original);
    }
    if stored.len() > MAX_SAMPLE_BYTES {
        let original = original.map(|original| &original[..original.floor_char_boundary(MAX_SAMPLE_BYTES)]);
        return (range.start..range.start + stored.floor_char_boundary(MAX_SAMPLE_BYTES), original);
    }
    if stored.contains('&') || original.is_some_and(|original| original.chars().count() != stored.chars().count()) {
        return (range, original);
    }
    (range.start..range.start + prefix_len(stored), original.map(|original| &original[..prefix_len(original)]))
}

/// Replaces each run of ASCII white space with one space.
fn collapse_whitespace(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let needs_change = |any, (&first, &second): (&u8, &u8)| any | (second < b' ') | (first == b' ') & (second == b' ');
    if bytes.first().is_none_or(|&first| first >= b' ' && !bytes.iter().zip(&bytes[1..]).fold(false, needs_change)) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for (index, word) in text.split(|character: char| character.is_ascii_whitespace()).enumerate() {
        if index > 0 && !line.ends_with(' ') {
            line.push(' ');
        }
        line += word;
    }
    line.into()
}
