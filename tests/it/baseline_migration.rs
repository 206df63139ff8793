//! Baselines that an earlier revision of the diagnosis wrote.

use crate::support::to_hex;
use mojiscope::archive::Input;
use mojiscope::markup::Place;
use mojiscope::pipeline::{Options, Pipeline};
use mojiscope::report::{self, Baseline, CommandKind, Report, Status, Totals};
use mojiscope::rules::{Finding, Sample, Severity};
use mojiscope::scan::Scanner;
use serde_json::{Value, json};

use crate::support::{GARBLED_PAGE, Sandbox, build_archive};

const URI: &str = "http://a.example/";
const BODY: &str = "Un cafÃ© crÃ¨me, un thÃ©, un glaÃ§on, du pÃ¢tÃ© et mo?na";

fn build_misread_chain() -> Value {
    json!([{"step": "misread", "written": "UTF-8", "read": "windows-1252"}])
}

/// Builds an entry with one sample for each of `texts`.
fn build_entry(rule: &str, count: usize, texts: &[&str]) -> Value {
    let evidence: Vec<_> = texts.iter().map(|text| to_hex(text.as_bytes())).collect();
    json!({"uri": URI, "rule": rule, "severity": "error", "count": count, "evidence": evidence,
        "unsampled": count - texts.len(), "chain": build_misread_chain()})
}

/// Builds a finding without a chain, with one sample at the first occurrence of each of `texts` in [`BODY`].
fn build_finding(rule: &'static str, count: usize, texts: &[&str]) -> Finding {
    let build_sample = |text: &&str| {
        let start = BODY.find(text).unwrap();
        Sample::new(BODY.as_bytes(), start..start + text.len(), Place::Body, text.to_string(), None)
    };
    let (samples, message, chain) = (texts.iter().map(build_sample).collect(), String::new(), Default::default());
    Finding { rule: rule.into(), severity: Severity::Error, count, message, chain, samples, word_hashes: String::new() }
}

/// Returns true if a page with `findings` passes against the baseline `file`.
fn passes_with_file(file: &Value, findings: &[Finding]) -> bool {
    let sandbox = Sandbox::new();
    let baseline = Some(Baseline::read(&sandbox.write("baseline.json", file.to_string())).unwrap());
    let mut report =
        Report::new(CommandKind::Scan, report::ReportOptions { baseline, ..Default::default() }, Vec::new());
    let pipeline =
        Pipeline::new([Input::bytes("page.warc.gz", build_archive(&[(URI, GARBLED_PAGE)]))], Options::default());
    let stats = pipeline.pages(
        |found| Scanner::default().row(found),
        |row| report.write_row(mojiscope::scan::PageRow { findings: findings.to_vec(), ..row.unwrap() }),
    );
    report.finish(Totals::from(stats.unwrap())).unwrap().status == Status::Passed
}

fn passes_with_entries(entries: &[Value], findings: &[Finding]) -> bool {
    passes_with_file(&json!({"version": 1, "entries": entries}), findings)
}

#[test]
fn another_rule_and_chain_pass_up_to_the_recorded_count() {
    let entries = [build_entry("saved-mojibake", 2, &["Ã©", "Ã¨"])];
    assert!(passes_with_entries(&entries, &[build_finding("unexplained-mojibake", 2, &["Ã©", "Ã¨"])]));
    assert!(!passes_with_entries(&entries, &[build_finding("unexplained-mojibake", 3, &["Ã©", "Ã¨", "Ã©"])]));
    assert!(!passes_with_entries(&entries, &[build_finding("unexplained-mojibake", 2, &["Ã©", "Ã§"])]));
}

#[test]
fn another_rule_may_count_a_few_more_of_many_occurrences() {
    let entries = [build_entry("saved-mojibake", 100, &["Ã©", "Ã¨"])];
    assert!(passes_with_entries(&entries, &[build_finding("unexplained-mojibake", 105, &["Ã©", "Ã¨"])]));
    assert!(!passes_with_entries(&entries, &[build_finding("unexplained-mojibake", 106, &["Ã©", "Ã¨"])]));
}

#[test]
fn wider_narrower_and_shifted_samples_pass() {
    let characters = [build_entry("saved-mojibake", 2, &["Ã©", "Ã¨"])];
    assert!(passes_with_entries(&characters, &[build_finding("unexplained-mojibake", 2, &["cafÃ©", "crÃ¨me"])]));
    assert!(passes_with_entries(&characters, &[build_finding("unexplained-mojibake", 2, &["cafÃ", "¨me"])]));

    let word = [build_entry("saved-mojibake", 1, &["Ã¢tÃ©"])];
    assert!(passes_with_entries(&word, &[build_finding("saved-mojibake", 2, &["Ã¢", "Ã©"])]));
    assert!(!passes_with_entries(&word, &[build_finding("saved-mojibake", 4, &["Ã¢", "Ã©", "Ã©"])]));
}

#[test]
fn split_findings_share_the_count_of_the_entry() {
    let entries = [build_entry("saved-mojibake", 6, &["Ã©", "Ã¨", "Ã©"])];
    let first_part = build_finding("saved-mojibake", 4, &["Ã©", "Ã¨", "Ã©"]);
    assert!(passes_with_entries(
        &entries,
        &[build_finding("unexplained-mojibake", 2, &["Ã§", "Ã¢"]), first_part.clone()]
    ));
    assert!(!passes_with_entries(
        &entries,
        &[build_finding("unexplained-mojibake", 3, &["Ã§", "Ã¢", "Ã§"]), first_part]
    ));
}

#[test]
fn a_merged_finding_gets_the_counts_of_all_its_entries() {
    let entries = [build_entry("saved-mojibake", 2, &["Ã©", "Ã©"]), build_entry("control-characters", 1, &["Ã¨"])];
    assert!(passes_with_entries(&entries, &[build_finding("saved-mojibake", 3, &["Ã©", "Ã¨", "Ã©"])]));
    assert!(!passes_with_entries(&entries, &[build_finding("saved-mojibake", 4, &["Ã©", "Ã¨", "Ã©"])]));
}

#[test]
fn a_merged_entry_may_lie_beyond_the_samples() {
    let entries =
        [build_entry("saved-mojibake", 3, &["Ã©", "Ã¨", "Ã©"]), build_entry("cut-character", 2, &["Ã§", "Ã¢"])];
    assert!(passes_with_entries(&entries, &[build_finding("invalid-bytes", 5, &["Ã©", "Ã¨", "Ã©"])]));
    assert!(!passes_with_entries(&entries, &[build_finding("invalid-bytes", 6, &["Ã©", "Ã¨", "Ã©"])]));
}

#[test]
fn a_chain_that_revision_1_lacked_may_have_a_higher_count_but_not_a_doubled_one() {
    let entries = [build_entry("saved-mojibake", 10, &["Ã©", "Ã¨", "Ã©"])];
    let chain = json!([{"step": "misread", "written": "macintosh", "read": "windows-1252"}]);
    let build = |count| Finding {
        chain: serde_json::from_value(chain.clone()).unwrap(),
        ..build_finding("saved-mojibake", count, &["Ã©", "Ã¨", "Ã©"])
    };
    assert!(passes_with_entries(&entries, &[build(15)]));
    assert!(!passes_with_entries(&entries, &[build(20)]));
}

#[test]
fn findings_of_one_rule_and_chain_each_match_their_shared_entry() {
    let chain = serde_json::from_value(build_misread_chain()).unwrap();
    let finding = Finding { chain, ..build_finding("text-garbled", 2, &["Ã©", "Ã¨"]) };
    assert!(passes_with_entries(&[build_entry("text-garbled", 2, &["Ã©", "Ã¨"])], &[finding.clone(), finding]));
}

#[test]
fn unrelated_damage_fails_even_within_the_count() {
    let entries = [build_entry("saved-mojibake", 6, &["Ã©", "Ã¨", "Ã©"])];
    let chain = serde_json::from_value(json!([{"step": "lost", "loss": "replacement"}])).unwrap();
    let lost = Finding { chain, ..build_finding("question-marks", 1, &["?"]) };
    assert!(!passes_with_entries(&entries, &[build_finding("saved-mojibake", 2, &["Ã©", "Ã¨"]), lost]));
    assert!(!passes_with_entries(&entries, &[build_finding("invalid-bytes", 1, &["?"])]));
}

#[test]
fn a_higher_severity_or_another_uri_fails() {
    for (field, value) in [("severity", "warning"), ("uri", "http://a.example/other")] {
        let mut entry = build_entry("saved-mojibake", 1, &["Ã©"]);
        entry[field] = value.into();
        assert!(!passes_with_entries(&[entry], &[build_finding("unexplained-mojibake", 1, &["Ã©"])]), "{field}");
    }
}

#[test]
fn a_file_of_the_current_revision_is_matched_by_rule_and_chain() {
    let sandbox = Sandbox::new();
    sandbox.write("page.warc.gz", build_archive(&[(URI, GARBLED_PAGE)]));
    sandbox.run(&["scan", "page.warc.gz", "--write-baseline", "baseline.json"]).assert_exit_code(0);
    let mut file: Value = serde_json::from_slice(&sandbox.read("baseline.json")).unwrap();
    file["entries"][0]["rule"] = "control-characters".into();
    sandbox.write("baseline.json", file.to_string());
    sandbox.run(&["scan", "page.warc.gz", "--baseline", "baseline.json"]).assert_exit_code(1);

    file.as_object_mut().unwrap().remove("diagnosis_revision").unwrap();
    sandbox.write("baseline.json", file.to_string());
    let run =
        sandbox.run(&["scan", "page.warc.gz", "--baseline", "baseline.json", "--format=jsonl"]).assert_exit_code(0);
    assert_eq!(run.summary()["baseline"], json!({"entries": 1, "hidden": 1, "stale": 0}));
}

#[test]
fn every_step_of_revision_1_is_still_read() {
    let mut steps = vec![json!({"step": "misread", "written": "Shift_JIS", "read": "ISO-8859-1"})];
    steps.extend(
        ["split-into-surrogates", "references-expanded", "written-as-references"].map(|it| json!({"step": it})),
    );
    steps.extend(["reference", "percent", "backslash"].map(|escape| json!({"step": "escaped", "escape": escape})));
    let losses = ["no-break-space", "letter-case", "replacement", "question-mark", "dropped", "cut"];
    steps.extend(losses.map(|loss| json!({"step": "lost", "loss": loss})));
    let mut entry = build_entry("saved-mojibake", 1, &["Ã©"]);
    entry["chain"] = steps.into();
    assert!(passes_with_entries(&[entry], &[build_finding("saved-mojibake", 1, &["Ã©"])]));
}
