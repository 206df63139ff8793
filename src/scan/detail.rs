//! The detailed analysis of one page for `show`. It is too slow to compute for every page of a scan.

use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PageRow;
use crate::analysis::PageAnalysis;
use crate::charset::declaration::{self, Declaration, DeclarationContext, Source};
use crate::charset::reader::Reader;
use crate::charset::{Charset, iter_non_ascii_chars};
use crate::markup::{self, expand_references};
use crate::page::{Kind, Page};
use crate::pipeline::Found;
use crate::rules::{self, Diagnosis, Finding, SamplingMode, Settings};

/// Bytes of context, a few words, on each side of the excerpt on which the consumers are compared.
const EXCERPT_MARGIN: usize = 20;

/// The fields that `show` adds to the row of a page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Detail {
    /// The size of the payload in bytes.
    pub length: usize,
    /// Every charset declaration, including those that no reader uses.
    pub declarations: Vec<DeclarationDetail>,
    /// How each reader decodes the page.
    pub readers: Vec<ConsumerDetail>,
    /// For each finding, the element path of each sample; empty for a sample outside any element.
    pub elements: Vec<Vec<String>>,
}

/// One charset declaration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct DeclarationDetail {
    /// The source of the declaration.
    pub source: Source,
    /// The label as written.
    pub label: String,
    /// The byte offset of the label in the payload; `null` for the HTTP header.
    pub offset: Option<usize>,
    /// The encoding that a browser resolves the label to; `null` if the label is unknown.
    pub encoding: Option<Charset>,
    /// The reason why some or all readers ignore the declaration.
    pub remark: Option<String>,
}

/// The decoding of the page by one reader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "View")]
pub struct ConsumerDetail {
    /// The reader.
    pub reader: Reader,
    /// The encoding that the reader uses.
    pub encoding: Charset,
    /// The source of the effective declaration, if any.
    pub follows: Option<Source>,
    /// True if the reader guesses the encoding because it finds no declaration.
    pub guesses: bool,
    /// True if the reader displays incorrect characters.
    pub garbled: bool,
    /// The displayed text of an excerpt, which is the same byte range for all readers. Empty if the text is ASCII.
    pub text: String,
}

impl PageRow {
    /// Creates the row for a page with its [`Detail`] and up to 1,000 samples of each finding.
    pub fn with_detail(found: &Found<'_>, settings: &Settings) -> Self {
        let page = &found.page;
        let mut analysis = PageAnalysis::new_for_sampling(page, settings.reader);
        let mut row = Self::new(found, Diagnosis::from_analysis(&analysis, settings, SamplingMode::Detailed));
        let excerpt = find_excerpt_range(&analysis, &row.findings);
        let mut damage_cache = HashMap::default();
        let readers = Reader::all().map(|reader| {
            analysis.set_consumer(reader);
            // Ignore patterns and severity overrides do not apply here, since they do not change what a consumer
            // displays.
            let is_garbled =
                damage_cache.entry(analysis.decoding()).or_insert_with(|| rules::has_visible_damage(&analysis));
            ConsumerDetail::new(&analysis, excerpt.clone(), *is_garbled)
        });
        row.detail = Some(Box::new(Detail {
            length: page.body.len(),
            declarations: declaration::find_all_declarations(page).iter().map(DeclarationDetail::new).collect(),
            readers: readers.collect(),
            elements: find_element_paths(page, &row.findings, row.actual.encoding),
        }));
        row
    }
}

impl DeclarationDetail {
    fn new(declaration: &Declaration) -> Self {
        let remark = match declaration.context {
            DeclarationContext::Comment => Some("commented out"),
            DeclarationContext::RawText => Some("only text inside a script, style sheet or title"),
            _ if declaration.is_beyond_prescan() => Some("too late for readers that look only at the start"),
            DeclarationContext::Body => Some("outside the head"),
            DeclarationContext::Head => None,
        };
        Self {
            source: declaration.source,
            label: declaration.label_text().into_owned(),
            offset: declaration.offset(),
            encoding: declaration.charset,
            remark: remark.map(str::to_owned),
        }
    }
}

impl ConsumerDetail {
    fn new(analysis: &PageAnalysis, excerpt: Range<usize>, garbled: bool) -> Self {
        let (page, selection, decoding) = (&analysis.page, analysis.selection(), analysis.decoding());
        let text = decoding.decode(&page.body[excerpt]);
        Self {
            reader: analysis.consumer(),
            encoding: decoding.charset,
            follows: selection.declaration.as_ref().map(|declaration| declaration.source),
            guesses: selection.decoding().is_none(),
            garbled,
            text: match page.kind {
                Kind::Html | Kind::Xml => expand_references(&text, false).into(),
                _ => text.into(),
            },
        }
    }
}

/// Returns the range of the payload on which consumers most likely differ: around the first sample in user-visible
/// text, or else the first non-ASCII character there.
fn find_excerpt_range(analysis: &PageAnalysis, findings: &[Finding]) -> Range<usize> {
    let (decoded, body) = (analysis.decoded(), analysis.page.body);
    let sample = findings.iter().flat_map(|finding| &finding.samples).find(|sample| sample.place.is_user_visible());
    if !decoded.main.is_ascii_compatible() {
        // Such an encoding cannot be decoded from an arbitrary offset.
        return sample.map_or(0..body.len().min(4 * EXCERPT_MARGIN), |sample| sample.range());
    }
    let mut cursor = decoded.offset_cursor();
    let center = match sample {
        Some(sample) => Some(cursor.find_text_range(&sample.range())),
        None => iter_non_ascii_chars(&decoded.text)
            .find(|&(offset, _)| analysis.find_region(offset).is_user_visible())
            .map(|(offset, _)| offset..offset + 1),
    };
    let Some(center) = center else { return 0..0 };
    let span = cursor.find_payload_range(&analysis.find_span(center.start).range);
    let center = sample.map_or_else(
        || {
            let start = cursor.find_payload_offset(center.start);
            start..start + 1
        },
        |sample| sample.range(),
    );
    let prefix = body[span.start.min(center.start)..center.start].iter().rev().take(EXCERPT_MARGIN);
    let limit = span.end.clamp(center.end, center.end + EXCERPT_MARGIN);
    let last_boundary = cursor.find_text_range(&(limit..limit)).start;
    center.start - prefix.take_while(|byte| byte.is_ascii()).count()
        ..cursor.find_payload_offset(last_boundary).max(center.end)
}

fn find_element_paths(page: &Page, findings: &[Finding], actual: Charset) -> Vec<Vec<String>> {
    let offsets: Vec<_> = findings.iter().flat_map(|finding| &finding.samples).map(|sample| sample.offset).collect();
    let mut paths = match page.kind {
        Kind::Html => markup::build_element_paths(page.body, &offsets, |bytes| actual.decode(bytes).into()),
        _ => vec![String::new(); offsets.len()],
    }
    .into_iter();
    findings.iter().map(|finding| paths.by_ref().take(finding.samples.len()).collect()).collect()
}
