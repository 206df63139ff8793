//! The detailed view of one page, for `show`.

use super::writer::{BOLD, DIMMED, ERROR_STYLE, SUCCESS_STYLE, TextWriter};
use crate::report::messages;
use crate::report::page_view::PageRowView;
use crate::rules::Finding;
use crate::scan::{ConsumerDetail, DeclarationDetail, Detail, PageRow};

impl TextWriter {
    pub(super) fn write_page_detail(&mut self, row: &PageRow, detail: &Detail) {
        let page_view = PageRowView::from(row);
        self.write_page_heading(&page_view);
        for (label, value) in messages::list_page_fields(&page_view) {
            self.write_field(label, value);
        }
        let capture_fields = [
            row.status.map(|status| format!("status {status}")),
            row.media_type.as_deref().map(messages::format_excerpt),
            Some(messages::format_count_with_noun(detail.length as u64, "byte")),
            row.date.as_deref().map(messages::format_excerpt),
        ];
        self.write_field("capture", capture_fields.into_iter().flatten().collect::<Vec<_>>().join(", "));

        self.write_section_title("DECLARATIONS");
        if detail.declarations.is_empty() {
            self.write_line("  none");
        }
        for declaration in &detail.declarations {
            let is_effective = row
                .declared
                .as_ref()
                .is_some_and(|it| (it.source, it.offset) == (declaration.source, declaration.offset));
            self.write_declaration(declaration, is_effective);
        }

        self.write_section_title("READERS");
        detail.readers.iter().for_each(|consumer| self.write_consumer(consumer));

        for (index, finding) in row.findings.iter().enumerate() {
            self.write_section_title(&format!("FINDING {} OF {}", index + 1, row.findings.len()));
            self.write_finding_detail(finding, detail.elements.get(index).map_or(&[], Vec::as_slice));
        }
    }

    fn write_section_title(&mut self, title: &str) {
        self.write_blank_line();
        self.write_line(self.apply_style(BOLD, title));
    }

    fn write_declaration(&mut self, declaration: &DeclarationDetail, is_effective: bool) {
        let location = declaration.offset.map(|offset| format!(" at payload offset {offset}")).unwrap_or_default();
        let notes = [
            match declaration.encoding {
                None => Some("unknown to browsers".to_owned()),
                Some(charset) if messages::is_charset_name(&declaration.label, charset) => None,
                Some(charset) => Some(format!("{charset} to a browser")),
            },
            declaration.remark.as_deref().map(messages::format_message),
            is_effective.then(|| self.apply_style(BOLD, "this one wins")),
        ];
        let notes: String = notes.into_iter().flatten().map(|note| format!("; {note}")).collect();
        self.write_line(format_args!(
            "  {:<14} {}{location}{notes}",
            messages::format_excerpt(&declaration.label),
            declaration.source
        ));
    }

    fn write_consumer(&mut self, consumer: &ConsumerDetail) {
        let basis = match consumer.follows {
            Some(source) => source.to_string(),
            None => if consumer.guesses { "a guess" } else { "its default" }.into(),
        };
        let outcome = if consumer.garbled {
            self.apply_style(ERROR_STYLE, "garbled")
        } else {
            self.apply_style(SUCCESS_STYLE, "right  ")
        };
        let decoding = self.apply_style(DIMMED, format_args!("{:<26}", format!("{} ({basis})", consumer.encoding)));
        let line = format!(
            "  {:<14} {outcome}  {decoding}  {}",
            consumer.reader,
            messages::collapse_whitespace(&consumer.text).trim()
        );
        self.write_line(line.trim_end());
    }

    fn write_finding_detail(&mut self, finding: &Finding, elements: &[String]) {
        self.write_finding_heading(finding);
        self.write_chain(&finding.chain);
        // A lossy chain cannot be replayed, since the original text is unknown.
        let original = finding.samples.first().and_then(|sample| sample.meant.as_deref());
        if let Some(original) = original.filter(|_| !finding.chain.0.is_empty() && finding.chain.is_reversible()) {
            let mut steps = finding.chain.stages(original);
            // The last step yields the displayed text, which has no stored bytes.
            steps.last_mut().into_iter().for_each(|step| step.hex.clear());
            self.write_replay_steps(&steps);
        }
        self.write_cause_and_fix(&finding.rule);
        for (index, sample) in finding.samples.iter().enumerate() {
            self.write_blank_line();
            let element = elements.get(index).filter(|path| !path.is_empty());
            let element = element.map(|path| format!(": {}", messages::format_message(path))).unwrap_or_default();
            let location = format!("payload offset {}, in {}{element}", sample.offset, sample.place);
            self.write_styled_field(BOLD, &format!("{} of {}", index + 1, finding.count), location);
            self.write_sample(sample, finding.severity);
        }
    }
}
