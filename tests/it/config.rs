//! `mojiscope.toml`.

use mojiscope::report::OutputFormat;
use serde_json::json;

use crate::support::{CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive};

fn create_sandbox(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "clean.warc.gz",
        build_archive(&[("http://a.example/1", CLEAN_PAGE), ("http://a.example/old/2", CLEAN_PAGE)]),
    );
    sandbox.write(
        "bad.warc.gz",
        build_archive(&[("http://a.example/1", GARBLED_PAGE), ("http://a.example/old/2", GARBLED_PAGE)]),
    );
    sandbox.write("mojiscope.toml", config);
    sandbox
}

fn run_scan(config: &str, input: &str) -> CommandOutput {
    create_sandbox(config).run(&["scan", "--format", "jsonl", input])
}

/// Returns the name of the rule that the garbled page violates.
fn get_violated_rule() -> String {
    run_scan("", "bad.warc.gz").rows("page")[0]["findings"][0]["rule"].as_str().unwrap().to_owned()
}

#[test]
fn flags_override_the_command_table_which_overrides_top_level_keys() {
    let sandbox = create_sandbox("format = 'jsonl'\nfail-on = 'never'\n[scan]\nfail-on = 'error'\n");
    assert_eq!(sandbox.run(&["scan", "bad.warc.gz"]).assert_exit_code(1).summary()["damaged"], 2);
    assert_eq!(sandbox.run(&["diff", "clean.warc.gz", "bad.warc.gz"]).assert_exit_code(0).rows("change").len(), 2);
    sandbox.run(&["scan", "bad.warc.gz", "--fail-on", "never"]).assert_exit_code(0);
}

#[test]
fn flags_numbers_lists_and_limits_are_all_keys() {
    assert_eq!(run_scan("all = true\nthreads = 2", "clean.warc.gz").assert_exit_code(0).rows("page").len(), 2);
    assert_eq!(run_scan("exclude = ['/old/', '/none/']", "bad.warc.gz").assert_exit_code(1).summary()["pages"], 1);
    assert_eq!(run_scan("max-page-size = 50", "clean.warc.gz").assert_exit_code(2).summary()["problems"], 2);
}

#[test]
fn the_nearest_file_applies_unless_config_or_no_config_is_given() {
    let sandbox = create_sandbox("fail-on = 'never'");
    sandbox.write("deep/down/strict.toml", "");
    let run_scan = |extra_args: &[&str]| -> CommandOutput {
        let mut command = sandbox.command(&[&["scan", "../../bad.warc.gz"], extra_args].concat());
        command.current_dir(sandbox.path("deep/down")).output().unwrap().into()
    };
    run_scan(&[]).assert_exit_code(0);
    run_scan(&["--no-config"]).assert_exit_code(1);
    run_scan(&["--config", "strict.toml"]).assert_exit_code(1);
    run_scan(&["--config", "missing.toml"]).assert_exit_code(2).assert_stderr_contains("cannot read missing.toml");
    sandbox.write("deep/mojiscope.toml", "");
    run_scan(&[]).assert_exit_code(1);
}

#[test]
fn paths_are_relative_to_the_config_directory() {
    let sandbox = create_sandbox("");
    sandbox.write("ci/gate.toml", "baseline = 'known'");
    sandbox
        .run(&["scan", "bad.warc.gz", "--config", "ci/gate.toml", "--write-baseline", "ci/known"])
        .assert_exit_code(0);
    sandbox.run(&["--config", "ci/gate.toml", "scan", "bad.warc.gz"]).assert_exit_code(0);
}

#[test]
fn a_rule_can_be_lowered_or_turned_off() {
    let rule = get_violated_rule();
    assert_eq!(
        run_scan(&format!("[severity]\n{rule} = 'warning'"), "bad.warc.gz").assert_exit_code(0).summary()["risky"],
        2
    );
    assert_eq!(
        run_scan(&format!("[severity]\n{rule} = 'off'"), "bad.warc.gz").assert_exit_code(0).rows("page").len(),
        0
    );
}

#[test]
fn an_ignore_needs_both_its_rule_and_its_uri_to_match() {
    let count_damaged =
        |ignore: &str| run_scan(&format!("[[ignore]]\n{ignore}"), "bad.warc.gz").summary()["damaged"].clone();
    assert_eq!(count_damaged("uri = '/old/'\nreason = 'to be deleted'"), 1);
    assert_eq!(count_damaged(&format!("rule = ['{}']", get_violated_rule())), 0);
    assert_eq!(count_damaged(&format!("rule = '{}'\nuri = '/old/'", get_violated_rule())), 1);
    assert_eq!(count_damaged("rule = 'utf8-in-legacy-page'\nuri = '/old/'"), 2);
}

#[test]
fn every_format_names_a_parent_config_and_what_it_suppressed() {
    let rule = get_violated_rule();
    let sandbox = create_sandbox(&format!("[severity]\n{rule} = 'off'"));
    sandbox.write("child/empty", "");
    for command in [&["scan", "../bad.warc.gz"][..], &["diff", "../clean.warc.gz", "../bad.warc.gz"]] {
        for format in OutputFormat::ALL {
            let mut command = sandbox.command(&[command, &["--format", format.name()]].concat());
            let run =
                CommandOutput::from(command.current_dir(sandbox.path("child")).output().unwrap()).assert_exit_code(0);
            let count =
                if *format == OutputFormat::Jsonl { format!("\"{rule}\":2") } else { format!("suppressed 2 {rule}") };
            assert!(
                run.stdout_text().contains("mojiscope.toml") && run.stdout_text().contains(&count),
                "{}",
                run.stdout_text()
            );
        }
    }
}

#[test]
fn suppression_counts_survive_a_merge() {
    let rule = get_violated_rule();
    let sandbox = create_sandbox(&format!("[severity]\n{rule} = 'notice'\n[[ignore]]\nuri = '/old/'"));
    let summary =
        sandbox.run(&["scan", "bad.warc.gz", "--output-dir=out", "--format=jsonl"]).assert_exit_code(0).summary();
    assert_eq!(summary["config"]["suppressed"], json!({&rule: 1}));
    assert_eq!(summary["config"]["downgraded"], json!({&rule: 1}));
    assert_eq!(sandbox.run(&["report", "out", "--no-config", "--format=jsonl"]).summary()["config"], summary["config"]);
}

#[test]
fn too_many_lost_obeys_severity_and_ignore() {
    for (config, fail_on, exit_code) in [
        ("", "error", 1),
        ("[severity]\ntoo-many-lost = 'off'", "notice", 0),
        ("[severity]\ntoo-many-lost = 'warning'", "error", 0),
        ("[severity]\ntoo-many-lost = 'warning'", "warning", 1),
        ("[[ignore]]\nrule = 'too-many-lost'", "error", 0),
        ("[[ignore]]\nuri = '/old/'", "error", 0),
        ("[[ignore]]\nrule = 'too-many-lost'\nuri = '/other/'", "error", 1),
        ("[[ignore]]\nrule = 'stray-bom'\nuri = '/old/'", "error", 1),
    ] {
        let sandbox = create_sandbox(config);
        sandbox.write("after.warc.gz", build_archive(&[("http://a.example/1", CLEAN_PAGE)]));
        let run = sandbox.run(&["diff", "clean.warc.gz", "after.warc.gz", "--format=jsonl", "--fail-on", fail_on]);
        sandbox.write("saved.jsonl", run.assert_exit_code(exit_code).stdout);
        let run =
            sandbox.run(&["report", "saved.jsonl", "--no-config", "--fail-on", fail_on]).assert_exit_code(exit_code);
        assert!(run.stdout_text().contains("1 of 2 earlier pages removed"), "{config}:\n{}", run.stdout_text());
    }
}

#[test]
fn custom_patterns_match_text_and_bytes() {
    let offset = CLEAN_PAGE.windows(2).position(|pair| pair == "é".as_bytes()).unwrap();
    for matcher in ["text = 'é cr'", r"regex = 'é\s+cr'", "bytes = 'C3a9 20'", r"byte-regex = '\xc3[\xa9]'"] {
        let run = run_scan(&format!("[[pattern]]\nname = 'mine'\nmessage = 'no coffee'\n{matcher}"), "clean.warc.gz")
            .assert_exit_code(1);
        let finding = &run.rows("page")[0]["findings"][0];
        assert_eq!((&finding["rule"], &finding["message"]), (&"mine".into(), &"no coffee".into()));
        assert_eq!(finding["samples"][0]["offset"], offset, "{matcher}");
    }
    run_scan("[[pattern]]\nname = 'mine'\ntext = 'café'\n[[ignore]]\nrule = 'mine'", "clean.warc.gz")
        .assert_exit_code(0);
}

#[test]
fn a_config_error_has_its_line_and_a_suggestion() {
    for (config, line, expected_message) in [
        ("\nfail_on = 'never'", 2, "did you mean `fail-on`?"),
        ("[scan]\n\nraeder = 'tika'", 3, "did you mean `reader`?"),
        ("[scna]\nall = true", 1, "did you mean `scan`?"),
        ("reader = 'jsop'", 1, "did you mean `jsoup`?"),
        ("[severity]\nutf8-in-legacy-pag = 'off'", 2, "did you mean `utf8-in-legacy-page`?"),
        ("[severity]\nutf8-in-legacy-page = 'warn'", 2, "did you mean `warning`?"),
        ("[[ignore]]\nurl = 'x'", 2, "did you mean `uri`?"),
        ("[[ignore]]\nrule = [\n'utf-8-in-legacy-page']", 3, "did you mean `utf8-in-legacy-page`?"),
        ("[[ignore]]\nreason = 'all of it'", 1, "needs `rule` or `uri`"),
        ("[[ignore]]\nuri = '('", 2, "unclosed group"),
        ("[[pattern]]\nname = 'mine'\nbytes = 'c2 a'", 3, "hex digits"),
        ("[[pattern]]\nname = 'mine'\nregex = 'x*'", 3, "every page"),
        ("[[pattern]]\nname = 'mine'", 1, "exactly one of"),
        ("threads = 0", 1, "`threads` cannot be `0`"),
        ("format = ['text', 'jsonl']", 1, "takes one value"),
        ("all = true\nall = false", 2, "duplicate key"),
    ] {
        let run = run_scan(config, "clean.warc.gz")
            .assert_exit_code(2)
            .assert_stderr_contains(&format!("mojiscope.toml, line {line}: "));
        assert_eq!(run.assert_stderr_contains(expected_message).stdout_text(), "");
    }
}

#[test]
fn only_a_file_named_by_the_user_may_run_commands_or_replace_files() {
    let sandbox = create_sandbox("[trace]\nfilter = ['a=touch ran']");
    sandbox.run(&["trace", "--filter", "a=cat"]).assert_exit_code(2).assert_stderr_contains("--config");
    let sandbox = create_sandbox("[scan]\noutput = 'out'");
    sandbox.run(&["scan", "clean.warc.gz"]).assert_exit_code(2).assert_stderr_contains("--config");
    assert!(!sandbox.path("out").exists());
    sandbox.run(&["scan", "clean.warc.gz", "--config", "mojiscope.toml"]).assert_exit_code(0);
    assert!(sandbox.path("out").exists());
}

#[test]
fn a_config_with_bom_and_crlf_is_accepted() {
    run_scan("\u{feff}# gate\r\n\r\n[scan]\r\nfail-on = \"Never\"\r\n", "bad.warc.gz").assert_exit_code(0);
}
