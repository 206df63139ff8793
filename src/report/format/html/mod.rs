//! A self-contained HTML file with the summary, the causes, charts and a searchable list of pages.

mod view_model;

use std::io::{self, Write};

use askama::Template;
use sha2::{Digest, Sha256};

use crate::report::display_limits::{DisplayLimits, RetainedRows};
use crate::report::{Summary, messages};
use view_model::{BarChart, CauseCard, PageCard, ReproducerCard};

/// Results in about 2 MB, which is small enough to email and to load quickly.
pub const PAGE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 500, max_per_cause: 10, max_count: 1_000 };
/// The number of cause cards that are initially expanded, and the maximum number of cause cards.
const EXPANDED_CAUSE_COUNT: usize = 3;
const MAX_CAUSES: usize = 100;

#[derive(Template)]
#[template(path = "report.html")]
struct ReportTemplate<'a> {
    style: InlineAsset,
    script: InlineAsset,
    summary: &'a Summary,
    status: &'static str,
    headline: String,
    metrics: Vec<(String, &'static str)>,
    problems: Vec<String>,
    reproducers: Vec<ReproducerCard>,
    causes: Vec<CauseCard>,
    omitted_cause_count: usize,
    charts: Vec<BarChart>,
    pages: Vec<PageCard>,
    omitted_pages_note: Option<String>,
    fields: Vec<(&'static str, String)>,
}

/// The embedded style sheet or script. The content security policy allows only these two, by hash.
struct InlineAsset {
    text: String,
    hash: String,
}

impl InlineAsset {
    fn new(source: &str) -> Self {
        // Browsers normalize line endings before hashing, and a Git checkout may have converted them to CRLF.
        let text = source.replace("\r\n", "\n");
        Self { hash: data_encoding::BASE64.encode(&Sha256::digest(&text)), text }
    }
}

pub fn write_document(rows: &RetainedRows, summary: &Summary, mut out: &mut dyn Write) -> io::Result<()> {
    let causes = &summary.causes[..summary.causes.len().min(MAX_CAUSES)];
    let omitted_problems_note = messages::describe_omitted_problems(summary.counts.problems, rows.problems.len());
    let document = ReportTemplate {
        style: InlineAsset::new(include_str!("../../../../templates/report.css")),
        script: InlineAsset::new(include_str!("../../../../templates/report.js")),
        summary,
        status: summary.status.into(),
        headline: messages::capitalize_first_letter(&messages::format_headline(summary)),
        metrics: view_model::build_metrics(summary),
        problems: rows.problems.iter().map(messages::format_problem).chain(omitted_problems_note).collect(),
        reproducers: rows.reproducers.iter().map(ReproducerCard::new).collect(),
        causes: causes.iter().map(CauseCard::new).collect(),
        omitted_cause_count: summary.causes.len() - causes.len(),
        charts: view_model::build_charts(summary),
        pages: rows.iter_pages().map(|page_view| PageCard::new(&page_view, causes)).collect(),
        omitted_pages_note: messages::describe_omitted_pages(rows.count_omitted_pages()),
        fields: messages::list_summary_fields(summary),
    };
    document.write_into(&mut out)?;
    out.write_all(b"\n")
}
