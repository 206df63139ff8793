//! The view model of the HTML templates. Values are plain text, which the templates escape.

use crate::mojibake::Chain;
use crate::report::grouping::{compute_cause_key, extract_host};
use crate::report::hexdump::{self, HexdumpLine};
use crate::report::page_view::PageRowView;
use crate::report::{Cause, RowCounts, Summary, messages};
use crate::rules::{self, Finding, Rule, Sample};
use crate::text::to_hex;
use crate::trace::ReproducerRow;

/// Maximum number of bars in a chart.
const MAX_BARS: usize = 8;
/// Maximum number of samples shown for a finding.
const MAX_SAMPLES: usize = 2;

/// Returns the value and the label of each metric below the headline.
pub fn build_metrics(summary: &Summary) -> Vec<(String, &'static str)> {
    let Summary { totals, counts: RowCounts { damaged, risky, problems, .. }, .. } = summary;
    let mut metrics = match &totals.comparison {
        Some(stats) => {
            vec![(stats.pairs(), "compared"), (*damaged, "damaged"), (*risky, "risky"), (stats.lost, "lost")]
        }
        None => vec![(totals.pages, "examined"), (*damaged, "damaged"), (*risky, "risky")],
    };
    let with_noun = |count, singular, plural| (count, if count == 1 { singular } else { plural });
    metrics.extend([
        with_noun(summary.causes.len() as u64, "cause", "causes"),
        with_noun(*problems, "problem", "problems"),
    ]);
    metrics.into_iter().map(|(count, label)| (messages::format_number(count), label)).collect()
}

pub struct BarChart {
    pub title: &'static str,
    pub bars: Vec<ChartBar>,
    pub note: Option<String>,
}

pub struct ChartBar {
    pub label: String,
    pub class: &'static str,
    pub page_count: String,
    pub percent: u64,
}

impl BarChart {
    fn new(title: &'static str, total: u64, bars: impl Iterator<Item = (String, &'static str, u64)>) -> Self {
        let bars: Vec<_> = bars.take(MAX_BARS).collect();
        let max_page_count = bars.iter().map(|&(.., pages)| pages).fold(1, u64::max);
        let omitted_count = total.saturating_sub(bars.len() as u64);
        let bar = |(label, class, pages): (_, _, u64)| ChartBar {
            label,
            class,
            page_count: messages::format_number(pages),
            percent: pages.saturating_mul(100).div_ceil(max_page_count),
        };
        let note = (omitted_count > 0).then(|| format!("and {} more", messages::format_number(omitted_count)));
        Self { title, bars: bars.into_iter().map(bar).collect(), note }
    }
}

pub fn build_charts(summary: &Summary) -> Vec<BarChart> {
    let Summary { causes, hosts, encodings, .. } = summary;
    // A rule has one bar for each chain. The card number distinguishes them.
    let cause_bars = (1..).zip(causes).map(|(number, cause)| {
        (format!("{number}. {}", messages::format_message(&cause.rule)), cause.severity.into(), cause.pages)
    });
    let host_bars = hosts.top.iter().map(|top| (messages::format_host(&top.host), "", top.pages));
    let encoding_bars = encodings.iter().map(|pair| {
        (format!("{} → {}", pair.declared.map_or("nothing", |declared| declared.name()), pair.actual), "", pair.pages)
    });
    let mut by_host = BarChart::new("Hosts", hosts.count, host_bars);
    if hosts.partial {
        by_host.note = Some("and too many more to count; these figures may be too low".into());
    }
    let charts = [
        BarChart::new("Causes", causes.len() as u64, cause_bars),
        by_host,
        BarChart::new("Declared → actual", encodings.len() as u64, encoding_bars),
    ];
    charts.into_iter().filter(|chart| !chart.bars.is_empty()).collect()
}

pub struct CauseCard {
    pub rule: String,
    pub severity: &'static str,
    pub title: String,
    pub page_count: String,
    pub stage: Option<String>,
    pub steps: ChainView,
    pub rule_docs: Option<&'static Rule>,
    pub hosts: String,
    pub example: String,
    pub excerpt: Option<ExcerptView>,
    pub hint: Option<String>,
}

impl CauseCard {
    pub fn new(cause: &Cause) -> Self {
        Self {
            rule: messages::format_message(&cause.rule),
            severity: cause.severity.into(),
            title: messages::format_cause_title(cause),
            page_count: messages::format_count_with_noun(cause.pages, "page"),
            stage: cause.stage.as_deref().map(messages::format_message),
            steps: ChainView::new(&cause.chain),
            rule_docs: rules::find_rule(&cause.rule),
            hosts: messages::format_hosts(&cause.hosts, 5),
            example: messages::format_uri(&cause.example.uri),
            excerpt: cause.example.sample.as_ref().map(ExcerptView::new),
            hint: messages::describe_shared_text(cause).as_deref().map(messages::capitalize_first_letter),
        }
    }
}

pub struct ReproducerCard {
    pub filter: String,
    pub rule: String,
    pub message: String,
    pub input: String,
    pub output: String,
}

impl ReproducerCard {
    pub fn new(reproducer: &ReproducerRow) -> Self {
        let [filter, rule, message] =
            [&reproducer.filter, &reproducer.rule, &reproducer.message].map(|text| messages::format_message(text));
        Self {
            filter,
            rule,
            message,
            input: messages::format_inline_page(&reproducer.input),
            output: messages::format_inline_page(&reproducer.output),
        }
    }
}

pub struct PageCard {
    pub uri: String,
    pub host: String,
    pub verdict: &'static str,
    pub severity: &'static str,
    /// The card numbers of the page's causes, space-separated.
    pub causes: String,
    pub fields: Vec<(&'static str, String)>,
    pub findings: Vec<FindingCard>,
}

impl PageCard {
    pub fn new(page_view: &PageRowView, causes: &[Cause]) -> Self {
        let number = |finding| {
            let key = compute_cause_key(finding, page_view.stage);
            causes.iter().position(|cause| cause.compute_key() == key).map(|index| (index + 1).to_string())
        };
        Self {
            uri: messages::format_uri(page_view.uri),
            host: messages::format_host(&extract_host(page_view.uri)),
            verdict: page_view.verdict,
            severity: page_view
                .max_severity()
                .map_or(if page_view.is_missing { "warning" } else { "clean" }, Into::into),
            causes: page_view.findings.iter().filter_map(number).collect::<Vec<_>>().join(" "),
            fields: messages::list_page_fields(page_view),
            findings: page_view.findings.iter().map(FindingCard::new).collect(),
        }
    }

    /// Returns the first excerpt, which the collapsed card shows.
    pub fn get_preview(&self) -> Option<&ExcerptView> {
        Some(&self.findings.first()?.samples.first()?.excerpt)
    }
}

pub struct FindingCard {
    pub rule: String,
    pub severity: &'static str,
    pub message: String,
    pub occurrences: Option<String>,
    pub steps: ChainView,
    pub samples: Vec<SampleView>,
}

impl FindingCard {
    fn new(finding: &Finding) -> Self {
        Self {
            rule: messages::format_message(&finding.rule),
            severity: finding.severity.into(),
            message: messages::capitalize_first_letter(&messages::format_message(
                finding.message.trim_end_matches('.'),
            )),
            occurrences: messages::describe_occurrences(finding).as_deref().map(messages::capitalize_first_letter),
            steps: ChainView::new(&finding.chain),
            samples: finding.samples.iter().take(MAX_SAMPLES).map(SampleView::new).collect(),
        }
    }
}

pub struct ChainView {
    pub descriptions: Vec<String>,
    pub recoverability: &'static str,
}

impl ChainView {
    fn new(chain: &Chain) -> Self {
        Self {
            descriptions: chain.0.iter().map(ToString::to_string).collect(),
            recoverability: messages::describe_recoverability(chain),
        }
    }
}

pub struct ExcerptView {
    pub prefix: String,
    pub displayed: String,
    pub original: Option<String>,
    pub suffix: String,
}

impl ExcerptView {
    fn new(sample: &Sample) -> Self {
        let (prefix, suffix) = messages::format_context(sample);
        Self {
            prefix,
            displayed: messages::format_excerpt(&sample.seen),
            original: sample.meant.as_deref().map(messages::format_excerpt),
            suffix,
        }
    }
}

pub struct SampleView {
    pub excerpt: ExcerptView,
    pub hexdumps: Vec<HexdumpView>,
}

impl SampleView {
    fn new(sample: &Sample) -> Self {
        let hexdumps = match &sample.before {
            Some(before) => {
                vec![HexdumpView::new("Before", "meant", before), HexdumpView::new("After", "shown", sample)]
            }
            None => vec![HexdumpView::new("Bytes", "shown", sample)],
        };
        Self { excerpt: ExcerptView::new(sample), hexdumps }
    }
}

pub struct HexdumpView {
    pub label: String,
    pub class: &'static str,
    pub lines: Vec<HexdumpLineView>,
}

/// Each array contains the prefix, the offending bytes and the suffix.
pub struct HexdumpLineView {
    pub offset: usize,
    pub hex: [String; 3],
    pub ascii: [String; 3],
}

impl HexdumpView {
    fn new(label: &str, class: &'static str, sample: &Sample) -> Self {
        let line = |line: HexdumpLine| HexdumpLineView {
            offset: line.offset,
            hex: line.parts.each_ref().map(|part| to_hex(part)),
            ascii: line.parts.each_ref().map(|part| HexdumpLine::format_ascii(part)),
        };
        let label = format!("{label}: payload offset {}, in {}", sample.offset, sample.place);
        Self { label, class, lines: hexdump::build_hexdump(sample).into_iter().map(line).collect() }
    }
}
