//! Text output for one page and the evidence of its findings.

use anstyle::Style;

use super::writer::{BOLD, DIMMED, ERROR_STYLE, SUCCESS_STYLE, TextWriter, get_severity_style};
use crate::mojibake::Chain;
use crate::report::hexdump::{self, HexdumpLine};
use crate::report::page_view::PageRowView;
use crate::report::{escape_invisible_chars, messages};
use crate::rules::{self, Finding, Sample, Severity};
use crate::text::to_hex;

impl TextWriter {
    pub(in crate::report) fn write_page(&mut self, page_view: &PageRowView) {
        self.write_page_heading(page_view);
        for (label, value) in messages::list_page_fields(page_view) {
            self.write_field(label, value);
        }
        for finding in page_view.repaired_findings {
            self.write_repaired_finding(finding);
        }
        for finding in page_view.findings {
            self.write_blank_line();
            self.write_finding(finding);
        }
    }

    /// Writes the verdict, the URI and the rule names of a page in one line.
    pub(super) fn write_page_line(&mut self, page_view: &PageRowView) {
        let verdict =
            self.apply_style(get_verdict_style(page_view), format_args!("{:<7}", page_view.verdict.to_uppercase()));
        let rules: Vec<_> =
            page_view.iter_all_findings().map(|finding| escape_invisible_chars(&finding.rule)).collect();
        let note = match page_view.page.actual {
            _ if !rules.is_empty() => format!("  {}", self.apply_style(DIMMED, rules.join(", "))),
            Some(actual) => format!("  {}", self.apply_style(DIMMED, actual.encoding)),
            None => String::new(),
        };
        self.write_line(format_args!("{verdict}  {}{note}", messages::format_uri(page_view.uri)));
    }

    pub(super) fn write_page_heading(&mut self, page_view: &PageRowView) {
        self.write_heading(get_verdict_style(page_view), page_view.verdict, &messages::format_uri(page_view.uri));
    }

    fn write_repaired_finding(&mut self, finding: &Finding) {
        self.write_blank_line();
        self.write_styled_field(
            SUCCESS_STYLE,
            "repaired",
            self.apply_style(BOLD, escape_invisible_chars(&finding.rule)),
        );
        if let (Some(sample), Some(occurrences)) = (finding.samples.first(), messages::describe_occurrences(finding)) {
            self.write_field("where", occurrences);
            self.write_excerpt("before", sample, &sample.seen, ERROR_STYLE);
            self.write_excerpt("after", sample, sample.meant.as_deref().unwrap_or_default(), SUCCESS_STYLE);
        }
        self.write_chain(&finding.chain);
    }

    fn write_finding(&mut self, finding: &Finding) {
        self.write_finding_heading(finding);
        if let (Some(sample), Some(occurrences)) = (finding.samples.first(), messages::describe_occurrences(finding)) {
            self.write_field("where", occurrences);
            self.write_sample(sample, finding.severity);
        }
        self.write_chain(&finding.chain);
        if finding.severity > Severity::Notice {
            self.write_cause_and_fix(&finding.rule);
        }
    }

    pub(super) fn write_finding_heading(&mut self, finding: &Finding) {
        let rule = self.apply_style(BOLD, escape_invisible_chars(&finding.rule));
        self.write_styled_field(get_severity_style(Some(finding.severity)), finding.severity.into(), rule);
        self.write_wrapped_field("", &messages::format_message(&finding.message));
    }

    /// Writes the displayed text, the original text and the bytes of a sample.
    pub(super) fn write_sample(&mut self, sample: &Sample, severity: Severity) {
        let style = get_severity_style(Some(severity));
        self.write_sample_texts(sample, style);
        if let Some(before) = &sample.before {
            self.write_hexdump("was", before, SUCCESS_STYLE);
        }
        self.write_hexdump(if sample.before.is_some() { "now" } else { "bytes" }, sample, style);
    }

    pub(super) fn write_sample_texts(&mut self, sample: &Sample, style: Style) {
        self.write_excerpt("shown", sample, &sample.seen, style);
        match &sample.meant {
            Some(original) if *original == sample.seen => {}
            Some(original) => self.write_excerpt("meant", sample, original, SUCCESS_STYLE),
            None => self.write_field("meant", "(lost: the page no longer contains it)"),
        }
    }

    /// Writes `text` within the context of a sample. Brackets delimit it, since colour may be disabled.
    fn write_excerpt(&mut self, label: &str, sample: &Sample, text: &str, style: Style) {
        let marked = self.apply_style(style, format_args!("[{}]", messages::format_excerpt(text)));
        let (prefix, suffix) = messages::format_context(sample);
        self.write_field(label, format_args!("{prefix}{marked}{suffix}"));
    }

    fn write_hexdump(&mut self, label: &str, sample: &Sample, style: Style) {
        let width =
            sample.before.as_ref().map_or(0, |before| before.offset).max(sample.offset).to_string().len().max(6);
        for (index, line) in hexdump::build_hexdump(sample).iter().enumerate() {
            let offset = self.apply_style(DIMMED, format_args!("{:<width$}", format!("{}:", line.offset)));
            let [prefix, offending, suffix] = line.parts.each_ref().map(|part| HexdumpLine::format_ascii(part));
            let ascii = format!("|{prefix}{}{suffix}|", self.apply_style(style, offending));
            self.write_field(
                if index == 0 { label } else { "" },
                format_args!("{offset} {}  {ascii}", self.format_hex_line(line, style)),
            );
        }
    }

    fn format_hex_line(&self, line: &HexdumpLine, style: Style) -> String {
        let [prefix, offending, suffix] = line.parts.each_ref().map(|part| to_hex(part));
        let (open, close) = (if line.starts_range { '[' } else { ' ' }, if line.ends_range { ']' } else { '…' });
        let padding = " ".repeat(3 * line.count_unused_columns());
        let parts = [prefix, self.apply_style(style, format_args!("{open}{offending}{close}")), suffix];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ") + &padding
    }

    pub(super) fn write_chain(&mut self, chain: &Chain) {
        if !chain.0.is_empty() {
            self.write_wrapped_field("chain", &format!("{chain}; {}", messages::describe_recoverability(chain)));
        }
    }

    pub(super) fn write_cause_and_fix(&mut self, rule: &str) {
        if let Some(rule) = rules::find_rule(rule) {
            self.write_wrapped_field("cause", rule.cause());
            self.write_wrapped_field("fix", rule.cure());
        }
    }
}

fn get_verdict_style(page_view: &PageRowView) -> Style {
    match page_view.max_severity() {
        None if page_view.is_missing => get_severity_style(Some(Severity::Warning)),
        None | Some(Severity::Notice) => SUCCESS_STYLE,
        severity => get_severity_style(severity),
    }
}
