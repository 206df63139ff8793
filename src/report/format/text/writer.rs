//! Labelled, wrapped and coloured lines.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

use crate::rules::Severity;

/// The wrap width. It is independent of the terminal, so that output is reproducible.
const WRAP_WIDTH: usize = 100;
/// The indentation of a field's value.
const INDENT: &str = "            ";

pub const BOLD: Style = Style::new().bold();
pub const DIMMED: Style = Style::new().dimmed();
pub const ERROR_STYLE: Style = AnsiColor::Red.on_default().bold();
pub const SUCCESS_STYLE: Style = AnsiColor::Green.on_default().bold();
pub const WARNING_STYLE: Style = AnsiColor::Yellow.on_default().bold();
const NOTICE_STYLE: Style = AnsiColor::Cyan.on_default().bold();

pub fn get_severity_style(severity: Option<Severity>) -> Style {
    match severity {
        Some(Severity::Error) => ERROR_STYLE,
        Some(Severity::Warning) => WARNING_STYLE,
        _ => NOTICE_STYLE,
    }
}

/// A buffer for styled text. The caller must escape untrusted input.
pub struct TextWriter {
    pub text: String,
    pub uses_colour: bool,
}

impl TextWriter {
    pub fn new(uses_colour: bool) -> Self {
        Self { text: String::new(), uses_colour }
    }

    pub fn without_colour() -> Self {
        Self::new(false)
    }

    pub fn apply_style(&self, style: Style, text: impl Display) -> String {
        if self.uses_colour { format!("{style}{text}{style:#}") } else { text.to_string() }
    }

    pub fn write_line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{line}");
    }

    pub fn write_blank_line(&mut self) {
        self.text.push('\n');
    }

    /// Writes the first line of a block, such as `DAMAGED  http://…`.
    pub fn write_heading(&mut self, style: Style, label: &str, title: &str) {
        self.write_line(format_args!(
            "{}  {}",
            self.apply_style(style, label.to_uppercase()),
            self.apply_style(BOLD, title)
        ));
    }

    /// Writes `label` and `value` in one line, without wrapping.
    pub fn write_field(&mut self, label: &str, value: impl Display) {
        self.write_styled_field(DIMMED, label, value);
    }

    pub fn write_styled_field(&mut self, style: Style, label: &str, value: impl Display) {
        self.write_line(format_args!("  {} {value}", self.apply_style(style, format_args!("{label:<9}"))));
    }

    /// Writes `label` and `text`, wrapped at word boundaries.
    pub fn write_wrapped_field(&mut self, label: &str, text: &str) {
        let options = textwrap::Options::new(WRAP_WIDTH - INDENT.len())
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.write_field(label, textwrap::wrap(text, options).join(&format!("\n{INDENT}")));
    }
}
