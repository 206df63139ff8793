//! SARIF 2.1.0, within what GitHub's code scanning accepts.
//!
//! The physical location of a result is the archive, since code scanning requires a file in the repository. The page is
//! its logical location.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::jsonl::write_json;
use crate::report::baseline::compute_fingerprint;
use crate::report::display_limits::{DisplayLimits, RetainedRows};
use crate::report::page_view::PageRowView;
use crate::report::summary::NOTHING_CHECKED;
use crate::report::{Status, Summary, messages};
use crate::rules::{self, Finding, Severity};

/// GitHub shows 5,000 results of a run.
pub const PAGE_LIMITS: DisplayLimits = DisplayLimits { initial_count: 4_000, max_per_cause: 20, max_count: 5_000 };
/// GitHub rejects a run of over 25,000 results, and a file of over 10 MB after compression.
const MAX_RESULTS: usize = 24_000;
const MAX_BYTES: usize = 9_000_000;

/// The rule id of the results that represent problems.
const COULD_NOT_CHECK: &str = "could-not-check";

#[derive(Default)]
struct SarifResults {
    /// The serialized results, comma-separated. `Value` trees would use ten times the memory.
    json: Vec<u8>,
    count: usize,
    /// Each rule that has a result, with the severity of its first result.
    rules: Vec<(String, Severity)>,
    /// The use count of each fingerprint. Captures of one page have the same fingerprint.
    fingerprint_counts: HashMap<String, usize>,
}

impl SarifResults {
    fn build_result(&mut self, rule: &str, severity: Severity, text: &str, file: &str, fingerprint: String) -> Value {
        let index = self.rules.iter().position(|(name, _)| name == rule).unwrap_or_else(|| {
            self.rules.push((rule.into(), severity));
            self.rules.len() - 1
        });
        let use_count =
            *self.fingerprint_counts.entry(fingerprint.clone()).and_modify(|use_count| *use_count += 1).or_insert(1);
        json!({
            "ruleId": rule,
            "ruleIndex": index,
            "level": get_sarif_level(severity),
            "message": build_message(text),
            // With a `startLine`, GitHub's uploader hashes that line and warns that the fingerprint differs. Its own
            // hash would be equal for all pages of an archive.
            "locations": [{ "physicalLocation": { "artifactLocation": { "uri": build_artifact_uri(file) } } }],
            "partialFingerprints": { "primaryLocationLineHash": format!("{fingerprint}:{use_count}") },
        })
    }

    fn add_result(&mut self, result: &Value) {
        self.json.extend((self.count > 0).then_some(b','));
        self.count += 1;
        write_json(result, &mut self.json);
    }

    fn add_finding(&mut self, page_view: &PageRowView, finding: &Finding) {
        let (text, fingerprint) =
            (messages::format_finding_line(page_view, finding), compute_fingerprint(page_view.uri, finding));
        let mut result = self.build_result(&finding.rule, finding.severity, &text, page_view.page.file, fingerprint);
        let uri = messages::format_uri(page_view.uri);
        result["locations"][0]["logicalLocations"] = json!([{ "fullyQualifiedName": uri, "kind": "resource" }]);
        result["occurrenceCount"] = finding.count.max(1).into();
        result["properties"] = json!({
            "locator": page_view.page.locator,
            "payloadOffset": finding.samples.first().map(|sample| sample.offset),
            "chain": finding.chain.to_string(),
            "stage": page_view.stage,
        });
        self.add_result(&result);
    }
}

pub fn write_document(rows: &RetainedRows, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    // Run findings and problems are results too, because most viewers show only results.
    let mut results = SarifResults::default();
    for run_finding in summary.list_run_findings() {
        let result = results.build_result(
            run_finding.name,
            run_finding.severity,
            &run_finding.message,
            "",
            run_finding.name.into(),
        );
        results.add_result(&result);
    }
    for problem in &rows.problems {
        let fingerprint = format!("{COULD_NOT_CHECK}-{}", problem.offset);
        let result = results.build_result(
            COULD_NOT_CHECK,
            Severity::Error,
            &messages::format_problem(problem),
            &problem.file,
            fingerprint,
        );
        results.add_result(&result);
    }
    let mut omitted_count = rows.count_omitted_pages();
    for page_view in rows.iter_pages() {
        if results.count >= MAX_RESULTS || results.json.len() >= MAX_BYTES {
            omitted_count += 1;
        } else {
            page_view.findings.iter().for_each(|finding| results.add_finding(&page_view, finding));
        }
    }

    let mut json =
        br#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[{"#.to_vec();
    let rules: Vec<_> = results.rules.iter().map(|(name, severity)| build_rule(name, *severity)).collect();
    let driver = json!({ "name": "mojiscope", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules });
    for (name, value) in [
        ("tool", json!({ "driver": driver })),
        ("invocations", json!([build_invocation(rows, summary, omitted_count)])),
        ("properties", json!({ "summary": messages::format_headline(summary), "status": summary.status })),
    ] {
        write!(json, "\"{name}\":")?;
        write_json(&value, &mut json);
        json.push(b',');
    }
    [&json[..], b"\"results\":[", &results.json, b"]}]}\n"].into_iter().try_for_each(|part| out.write_all(part))
}

fn build_invocation(rows: &RetainedRows, summary: &Summary, omitted_count: u64) -> Value {
    let run_findings =
        summary.list_run_findings().into_iter().filter(|run_finding| run_finding.status == Status::Incomplete);
    let errors = (run_findings.map(|run_finding| run_finding.message))
        .chain(rows.problems.iter().map(messages::format_problem))
        .chain(messages::describe_omitted_problems(summary.counts.problems, rows.problems.len()));
    let reproducers = rows.reproducers.iter().map(|reproducer| {
        let (filter, rule) = (messages::format_message(&reproducer.filter), messages::format_message(&reproducer.rule));
        format!(
            "Minimal input on which the filter {filter} breaks {rule}: {}",
            messages::format_inline_page(&reproducer.input)
        )
    });
    let notifications = (errors.map(|text| ("error", text)))
        .chain(messages::describe_omitted_pages(omitted_count).map(|text| ("warning", text)))
        .chain(reproducers.chain(messages::describe_config(summary)).map(|text| ("note", text)))
        .map(|(level, text)| json!({ "level": level, "message": build_message(&text) }));
    json!({
        "executionSuccessful": summary.status != Status::Incomplete,
        "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
    })
}

fn build_rule(name: &str, first_severity: Severity) -> Value {
    let builtin_rule = rules::find_rule(name);
    let (title, cause, fix) = match builtin_rule {
        Some(rule) => (rule.title(), rule.cause(), rule.cure()),
        None if name == COULD_NOT_CHECK || name == NOTHING_CHECKED => (
            "Some of the input could not be checked.",
            "An input is missing, corrupt or over a limit, or it contains no page.",
            "Fix the error in the message, and run again.",
        ),
        None => (name, "A pattern from mojiscope.toml matched.", "See that file."),
    };
    let mut help = build_message(&format!("{cause} {fix}"));
    if let Some(rule) = builtin_rule {
        help["markdown"] = rule.page.into();
    }
    json!({
        "id": name,
        "shortDescription": build_message(title),
        "fullDescription": build_message(cause),
        "help": help,
        "defaultConfiguration": { "level": get_sarif_level(builtin_rule.map_or(first_severity, |rule| rule.severity)) },
    })
}

fn get_sarif_level(severity: Severity) -> &'static str {
    if severity == Severity::Notice { "note" } else { severity.into() }
}

/// Returns a message object for `text`. Escapes braces, which are placeholders (SARIF section 3.11.5), and brackets,
/// which are links (3.11.6).
fn build_message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '{' | '}' => escaped.push(character),
            '[' | ']' | '\\' => escaped.push('\\'),
            _ => {}
        }
        escaped.push(character);
    }
    json!({ "text": escaped })
}

/// Returns a URI reference for `file`. GitHub rejects schemes other than `file`, so stdin and URLs map to the
/// repository root.
fn build_artifact_uri(file: &str) -> String {
    if !super::is_local_path(file) {
        return ".".into();
    }
    let segments = file.split(std::path::is_separator).filter(|&segment| segment != ".");
    let encode = |segment: &str| {
        url::form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
    };
    let path = segments.map(encode).collect::<Vec<_>>().join("/");
    if std::path::Path::new(file).is_absolute() { format!("file:///{}", path.trim_start_matches('/')) } else { path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_inputs_to_uri_references() {
        assert_eq!(build_artifact_uri("./my crawls/a#1+é.warc"), "my%20crawls/a%231%2B%C3%A9.warc");
        assert_eq!(build_artifact_uri("https://example.org/a.warc"), ".");
        #[cfg(unix)]
        assert_eq!(build_artifact_uri("/data/a.warc"), "file:///data/a.warc");
    }

    #[test]
    fn escapes_links_and_placeholders_in_messages() {
        assert_eq!(build_message("[a](javascript:b) {0}")["text"], "\\[a\\](javascript:b) {{0}}");
    }
}
