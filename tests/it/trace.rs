//! `mojiscope trace`, with filters made of standard Unix tools.
#![cfg(unix)]

use std::process::Command;
use std::time::{Duration, Instant};

use mojiscope::http::{ContentType, Kind, Page};
use mojiscope::rules::{Settings, Verdict, diagnose};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_response_with_headers, get_corpus_path,
};

/// Runs `trace`, and asserts that it leaves no temporary file.
fn run_trace(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    let output = build_trace_command(sandbox, args).output().unwrap();
    assert_eq!(sandbox.list_file_names("temp's dir"), [""; 0]);
    output.into()
}

fn build_trace_command(sandbox: &Sandbox, args: &[&str]) -> Command {
    std::fs::create_dir_all(sandbox.path("temp's dir")).unwrap();
    let mut command = sandbox.command(&[&["trace", "--format=jsonl"], args].concat());
    command.env("TMPDIR", sandbox.path("temp's dir"));
    command
}

fn create_one_page_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc.gz", build_archive(&[("http://a.example/", CLEAN_PAGE)]));
    sandbox
}

fn list_harmful_changes(run: &CommandOutput) -> Vec<Value> {
    run.rows("change").into_iter().filter(|row| row["verdict"] == "harmful").collect()
}

fn get_first_problem(run: &CommandOutput) -> String {
    run.rows("problem")[0]["message"].as_str().unwrap().to_owned()
}

fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(20), "timed out after 20 s waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until the processes whose IDs a filter wrote to `pids` have exited.
fn assert_processes_exited(sandbox: &Sandbox) {
    let pids = String::from_utf8(sandbox.read("pids")).unwrap();
    assert!(!pids.is_empty());
    for pid in pids.lines() {
        let is_zombie = |stat: String| stat.contains(") Z ");
        wait_until("the filter ends", || std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, is_zombie));
    }
}

#[test]
fn no_probe_is_damaged_before_any_filter() {
    for probe in mojiscope::trace::build_probes() {
        let content_type = ContentType::parse(probe.content_type.as_bytes()).unwrap();
        let kind = Kind::of_media_type(&content_type.media_type).unwrap();
        let page = Page { kind, ..Page::html(&probe.body, content_type.charset.as_deref()) };
        let diagnosis = diagnose(&page, &Settings::default());
        assert_ne!(diagnosis.verdict, Verdict::Damaged, "{}: {:?}", probe.name, diagnosis.findings);
    }
}

#[test]
fn cat_passes() {
    let run = run_trace(&Sandbox::new(), &["--filter", "a=cat"]).assert_exit_code(0);
    assert_eq!(run.summary()["comparison"]["unchanged"], mojiscope::trace::build_probes().len());
}

#[test]
fn only_the_faulty_filter_is_reported_with_a_minimal_reproducer() {
    let sandbox = Sandbox::new();
    let filters = ["--filter", "a=cat", "--filter", "b=iconv -f latin1 -t utf-8", "--filter", "c=cat"];
    let run = run_trace(&sandbox, &filters).assert_exit_code(1);
    assert!(list_harmful_changes(&run).len() > 20 && list_harmful_changes(&run).iter().all(|row| row["stage"] == "b"));
    assert!(run.rows("culprit").iter().all(|row| row["filter"] == "b"));

    let reproducer = &run.rows("culprit")[0];
    assert!(reproducer["input"]["length"].as_u64().unwrap() < 60, "{reproducer}");
    let print = |side: &str, next_command: &str| {
        let line = format!("printf '{}' | {next_command}", reproducer[side]["printf"].as_str().unwrap());
        Command::new("sh").args(["-c", &line]).output().unwrap().stdout
    };
    assert_eq!(print("input", "iconv -f latin1 -t utf-8"), print("output", "cat"));
    assert_eq!(run.stdout, run_trace(&sandbox, &[&filters[..], &["--threads=1"]].concat()).stdout);
}

#[test]
fn the_probes_detect_each_kind_of_fault() {
    for (filter, probe) in [
        (r"LC_ALL=C sed 's/&#160;/\xc2\xa0/g'", "no-break-space.html"),
        (r"LC_ALL=C sed 's/&/\&amp;/g'", "references-utf-8.html"),
        (r"LC_ALL=C sed 's/\xf0[\x90-\xbf][\x80-\xbf][\x80-\xbf]/??/g'", "four-byte-characters.html"),
        (r"LC_ALL=C tr -d '\200-\237'", "windows-1252.html"),
        (r"LC_ALL=C sed 's/<meta[^>]*>//'", "meta-only-utf-8.html"),
        (r#"cat; echo text/html > "$MOJISCOPE_CONTENT_TYPE_FILE""#, "header-only-utf-8.html"),
        ("head -c 65536", "buffer-ends-utf-8.html"),
        ("dd bs=8192 count=1 | iconv -c -f utf-8 -t utf-8; iconv -c -f utf-8 -t utf-8; true", "buffer-ends-utf-8.html"),
    ] {
        let uri = format!("http://probes.example/{probe}");
        let run = run_trace(&Sandbox::new(), &["--filter", &format!("f={filter}"), "--uri", &uri, "--shrink-runs=0"]);
        assert_eq!(list_harmful_changes(&run.assert_exit_code(1)).len(), 1, "{filter}");
    }
}

#[test]
fn a_conversion_passes_only_if_it_changes_the_content_type() {
    let convert = r#"f=iconv -f "$MOJISCOPE_CHARSET" -t utf-8"#;
    let relabel =
        format!(r#"{convert}; echo "${{MOJISCOPE_CONTENT_TYPE%;*}}; charset=utf-8" > "$MOJISCOPE_CONTENT_TYPE_FILE""#);
    run_trace(&Sandbox::new(), &["--include=header-only", "--filter", convert]).assert_exit_code(1);
    run_trace(&Sandbox::new(), &["--include=header-only", "--filter", &relabel]).assert_exit_code(0);
}

#[test]
fn existing_damage_is_not_attributed_to_a_filter() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc.gz", build_archive(&[("http://a.example/", GARBLED_PAGE)]));
    run_trace(&sandbox, &["in.warc.gz", &get_corpus_path("site.warc.gz"), "--filter", "a=cat; echo"])
        .assert_exit_code(0);
}

#[test]
fn archive_filters_are_checked_like_page_filters() {
    let sandbox = create_one_page_sandbox();
    // Replaces two bytes with two, so `Content-Length` stays valid.
    let faulty_filter = r"spoil=LC_ALL=C sed 's/\xc3\xa9/??/g' {in-stem}.warc > {out}; echo clobbered > {in}";
    let run = run_trace(
        &sandbox,
        &[
            "in.warc.gz",
            "--filter",
            "pack=gzip < {in} > {out}",
            "--filter",
            "cat=cat",
            "--filter",
            faulty_filter,
            "--keep=stages",
        ],
    );
    let run = run.assert_exit_code(1);
    assert_eq!(list_harmful_changes(&run)[0]["stage"], "spoil");
    assert!(run.rows("culprit")[0]["input"]["length"].as_u64().unwrap() < CLEAN_PAGE.len() as u64);
    assert_eq!(sandbox.list_file_names("stages"), ["0-input.warc", "1-pack.warc", "2-cat.warc", "3-spoil.warc"]);
    assert_eq!(sandbox.run(&["cat", "stages/2-cat.warc", "--uri", "http://a.example/"]).stdout, CLEAN_PAGE);
}

#[test]
fn a_filter_that_leaves_no_pages_never_passes() {
    assert_eq!(run_trace(&create_one_page_sandbox(), &["in.warc.gz", "--filter", "f=true"]).code, 1);
    for filter in ["f=true {in} {out}", "f=true {in} > {out}", "f=head -c 700 {in} > {out}"] {
        let run = run_trace(&create_one_page_sandbox(), &["in.warc.gz", "--filter", filter]).assert_exit_code(2);
        assert!(run.rows("problem")[0]["file"].as_str().unwrap().ends_with("filter f"), "{filter}");
    }
}

#[test]
fn a_uri_is_passed_to_the_filter_without_shell_expansion() {
    let sandbox = Sandbox::new();
    let uri = "http://a.example/'\"$(touch oops)`touch oops`;{in}\0";
    sandbox.write("in.warc.gz", build_archive(&[(uri, CLEAN_PAGE)]));
    run_trace(&sandbox, &["in.warc.gz", "--filter", r#"f=printf %s "$MOJISCOPE_URI" > uri; cat"#]).assert_exit_code(0);
    assert_eq!(sandbox.read("uri"), uri.replace('\0', "%00").as_bytes());
    assert!(!sandbox.path("oops").exists());
}

#[test]
fn a_failure_reports_its_stderr_and_earlier_filters_are_still_checked() {
    let filters = ["--filter", "a=iconv -f latin1 -t utf-8", "--filter", "b=echo out of cheese >&2; exit 3"];
    let run = run_trace(&Sandbox::new(), &filters).assert_exit_code(2);
    assert!(get_first_problem(&run).contains("out of cheese") && run.rows("problem").len() == 4);
    assert_eq!(list_harmful_changes(&run)[0]["stage"], "a");
    assert!(
        get_first_problem(&run_trace(&Sandbox::new(), &["--filter", "a=no-such-program"]).assert_exit_code(2))
            .contains("not found")
    );
}

#[test]
fn filter_output_is_limited() {
    for filter in ["f=yes", "f=yes >&2", "f=yes {in} > {out}"] {
        let run = run_trace(&create_one_page_sandbox(), &["in.warc.gz", "--max-output=1M", "--filter", filter])
            .assert_exit_code(2);
        assert!(get_first_problem(&run).contains("--max-output") && get_first_problem(&run).len() < 5000, "{filter}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_timeout_kills_the_filter_and_its_descendants() {
    let sandbox = create_one_page_sandbox();
    let filter = "f=mktemp; echo stuck >&2; sleep 99 & echo $! >> pids; timeout 99 sleep 99 & echo $! >> pids; wait";
    let run = run_trace(&sandbox, &["in.warc.gz", "--timeout=2", "--filter", filter]).assert_exit_code(2);
    assert!(get_first_problem(&run).contains("--timeout") && get_first_problem(&run).contains("stuck"));
    assert_processes_exited(&sandbox);
}

#[cfg(target_os = "linux")]
#[test]
fn a_background_process_does_not_outlive_its_filter() {
    let sandbox = create_one_page_sandbox();
    let daemon = "setsid sh -c 'echo $$ >> pids; touch detached; exec sleep 99' & until [ -e detached ]; do :; done";
    run_trace(&sandbox, &["in.warc.gz", "--filter", &format!("f=sleep 99 & echo $! >> pids; {daemon}; cat")])
        .assert_exit_code(0);
    assert_processes_exited(&sandbox);
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_leaves_no_process_or_temporary_file() {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Resource, Rlimit, kill_process, setrlimit};

    // SIGQUIT would write a core file.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    reset_inherited_signals();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
        let sandbox = Sandbox::new();
        let arguments = ["--filter", "f=echo $$ >> pids; exec sleep 99", "-o", "report.jsonl"];
        let mut child = build_trace_command(&sandbox, &arguments).spawn().unwrap();
        wait_until("the filter starts", || sandbox.path("pids").metadata().is_ok_and(|file| file.len() > 0));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_processes_exited(&sandbox);
        assert_eq!(sandbox.list_file_names("."), ["pids", "temp's dir"]);
        assert_eq!(sandbox.list_file_names("temp's dir"), [""; 0]);
    }
}

/// Gives child processes the default signal dispositions, even if the tests run under `nohup` or in a background job:
/// `exec` resets a handled signal, and keeps an ignored one.
pub fn reset_inherited_signals() {
    for signal in [Signal::INT, Signal::HUP, Signal::QUIT] {
        signal_hook::flag::register_conditional_default(signal.as_raw(), std::sync::Arc::new(true.into())).unwrap();
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = create_one_page_sandbox();
    let script =
        r#"trap '' HUP QUIT; exec "$0" trace in.warc.gz -o report --filter "f=kill -HUP $$; kill -QUIT $$; cat""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_mojiscope")]).current_dir(sandbox.path("."));
    CommandOutput::from(shell.output().unwrap()).assert_exit_code(0);
    assert_eq!(sandbox.list_file_names("."), ["in.warc.gz", "report"]);
}

#[test]
fn the_reproducer_has_no_http_header_fields() {
    let sandbox = Sandbox::new();
    let fields = [("Content-Type", "text/html"), ("Set-Cookie", "id=SECRET")];
    sandbox.write("in.warc", build_response_with_headers("http://a.example/", &fields, CLEAN_PAGE));
    let run = run_trace(&sandbox, &["in.warc", "--filter", "f=iconv -f latin1 -t utf-8"]).assert_exit_code(1);
    assert_eq!(run.rows("culprit").len(), 1);
    assert!(!run.stdout_text().contains("SECRET"));
}

#[test]
fn the_probes_can_be_written_out() {
    let (sandbox, probes) = (Sandbox::new(), mojiscope::trace::build_probes());
    run_trace(&sandbox, &["--write-probes", "probes.warc.gz"]).assert_exit_code(0);
    assert_eq!(
        sandbox.run(&["scan", "probes.warc.gz", "--format=jsonl"]).assert_exit_code(0).summary()["pages"],
        probes.len()
    );
    run_trace(&sandbox, &["--write-probes", "site"]).assert_exit_code(0);
    let index = String::from_utf8(sandbox.read("site/index.html")).unwrap();
    for probe in probes {
        assert!(sandbox.read(&format!("site/{}", probe.name)) == probe.body && index.contains(&probe.name));
    }
    run_trace(&sandbox, &["--write-probes", "site"]).assert_exit_code(2).assert_stderr_contains("--force");
}

#[test]
fn usage_errors_are_reported() {
    run_trace(&Sandbox::new(), &[]).assert_exit_code(2).assert_stderr_contains("--filter NAME=COMMAND");
    run_trace(&Sandbox::new(), &["--filter", "a=cat", "--filter", "a=tac"])
        .assert_exit_code(2)
        .assert_stderr_contains("two filters");
}
