//! `scan`, and what all commands share: output, exit statuses, pipes and signals.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_response_record, get_corpus_path,
};

/// Correct in a browser, but misdecoded by an indexer that ignores the HTTP header.
const HEADER_ONLY_PAGE: &[u8] = "<!doctype html><title>Menu</title><p>Un café crème, s’il vous plaît.".as_bytes();

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("clean.warc.gz", build_archive(&[("http://a.example/clean", CLEAN_PAGE)]));
    sandbox.write(
        "mixed.warc.gz",
        build_archive(&[("http://a.example/clean", CLEAN_PAGE), ("http://a.example/bad", GARBLED_PAGE)]),
    );
    sandbox.write(
        "risky.warc",
        build_response_record("http://a.example/risky", "text/html; charset=utf-8", HEADER_ONLY_PAGE),
    );
    sandbox
}

/// Builds enough pages with `body` that their rows exceed the pipe buffer.
fn build_many_pages(body: &[u8]) -> Vec<u8> {
    (0..3000).flat_map(|n| build_response_record(&format!("http://a.example/{n}"), "text/html", body)).collect()
}

fn list_uris(run: &CommandOutput) -> Vec<String> {
    run.rows("page").iter().map(|row| row["uri"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_incident_is_one_error_with_its_bytes() {
    let sandbox = Sandbox::new();
    sandbox.run(&["scan", &get_corpus_path("incident/before.warc.gz")]).assert_exit_code(0);
    let after = get_corpus_path("incident/after.warc.gz");
    let run = sandbox.run(&["scan", "--format", "jsonl", &after]).assert_exit_code(1);
    let [page] = &run.rows("page")[..] else { panic!("one page") };
    assert_eq!((&page["verdict"], &page["status"]), (&"damaged".into(), &200.into()));
    assert_eq!(page["declared"]["encoding"], "windows-1252");
    assert_eq!(page["actual"]["encoding"], "UTF-8");
    let [finding] = &page["findings"].as_array().unwrap()[..] else { panic!("one finding") };
    assert_eq!((&finding["rule"], &finding["count"]), (&"utf8-in-legacy-page".into(), &3.into()));

    let payload = sandbox.run(&["cat", &after, "--at", page["locator"].as_str().unwrap()]).assert_exit_code(0).stdout;
    let offset = finding["samples"][0]["offset"].as_u64().unwrap() as usize;
    assert_eq!(payload[offset..offset + 2], [0xc2, 0xa0]);
}

#[test]
fn a_row_has_the_record_offset_and_capture_date() {
    let run = create_sandbox().run(&["scan", "--format", "jsonl", "mixed.warc.gz"]);
    let page = &run.rows("page")[0];
    assert_eq!(page["offset"], build_archive(&[("http://a.example/clean", CLEAN_PAGE)]).len());
    assert_eq!((&page["file"], &page["date"]), (&"mixed.warc.gz".into(), &"2026-01-01T00:00:00Z".into()));
}

#[test]
fn clean_pages_are_counted_and_listed_only_with_all() {
    let sandbox = create_sandbox();
    let run = sandbox.run(&["scan", "--format", "jsonl", "mixed.warc.gz"]).assert_exit_code(1);
    assert_eq!(list_uris(&run), ["http://a.example/bad"]);
    assert_eq!((&run.summary()["pages"], &run.summary()["damaged"]), (&2.into(), &1.into()));
    let all = sandbox.run(&["scan", "--format", "jsonl", "--all", "mixed.warc.gz"]).assert_exit_code(1);
    assert_eq!(list_uris(&all), ["http://a.example/clean", "http://a.example/bad"]);
}

#[test]
fn the_threshold_and_the_reader_decide_the_status() {
    let sandbox = create_sandbox();
    sandbox.run(&["scan", "risky.warc"]).assert_exit_code(0);
    sandbox.run(&["scan", "risky.warc", "--fail-on", "warning"]).assert_exit_code(1);
    sandbox.run(&["scan", "risky.warc", "--reader", "padre"]).assert_exit_code(1);
    sandbox.run(&["scan", "mixed.warc.gz", "--fail-on", "never"]).assert_exit_code(0);
}

#[test]
fn exit_zero_ignores_findings_but_not_problems() {
    let sandbox = create_sandbox();
    sandbox.run(&["scan", "--exit-zero", "mixed.warc.gz"]).assert_exit_code(0);
    sandbox.run(&["scan", "--exit-zero", "mixed.warc.gz", "missing.warc"]).assert_exit_code(2);
    sandbox.run(&["scan", "--exit-zero", "mixed.warc.gz", "--include", "nothing"]).assert_exit_code(2);
}

#[test]
fn a_bad_input_is_a_problem_and_the_others_are_still_reported() {
    let sandbox = create_sandbox();
    let intact = sandbox.read("clean.warc.gz");
    sandbox.write("cut.warc.gz", &intact[..intact.len() / 2]);
    sandbox.write("empty.warc", "");
    sandbox.write("noise.warc", [0, 1, 2, 3, 255].repeat(100));
    for bad in ["missing.warc", "cut.warc.gz", "empty.warc", "noise.warc"] {
        let run = sandbox.run(&["scan", "--format", "jsonl", bad, "mixed.warc.gz"]).assert_exit_code(2);
        assert_eq!(run.rows("problem")[0]["file"], bad);
        assert_eq!(list_uris(&run), ["http://a.example/bad"]);
    }
}

#[test]
fn output_is_the_same_at_any_thread_count_and_from_a_pipe() {
    let (sandbox, input) = (Sandbox::new(), build_many_pages(GARBLED_PAGE));
    let scan = |threads| {
        sandbox.run_with_stdin(&["scan", "--format", "jsonl", "--threads", threads, "-"], &input).assert_exit_code(1)
    };
    let one = scan("1");
    assert_eq!(one.summary()["damaged"], 3000);
    assert!(one.stdout == scan("7").stdout);
}

#[test]
fn shows_lists_matching_pages_and_warns_of_omitted_damage() {
    let sandbox = create_sandbox();
    let scan = |text| sandbox.run(&["scan", "--format", "jsonl", "--shows", text, "mixed.warc.gz"]);
    assert_eq!(list_uris(&scan("Ã©").assert_exit_code(1)), ["http://a.example/bad"]);
    assert_eq!(
        list_uris(&scan("café").assert_exit_code(0).assert_stderr_contains("left out")),
        ["http://a.example/clean"]
    );
    scan("").assert_exit_code(2);
}

#[test]
fn baselined_damage_passes_and_new_damage_fails() {
    let sandbox = create_sandbox();
    sandbox.write("new.warc.gz", build_archive(&[("http://a.example/new", GARBLED_PAGE)]));
    sandbox.run(&["scan", "mixed.warc.gz", "--write-baseline", "known"]).assert_exit_code(0);
    sandbox.run(&["scan", "mixed.warc.gz", "--baseline", "known"]).assert_exit_code(0);
    sandbox.run(&["scan", "mixed.warc.gz", "new.warc.gz", "--baseline", "known"]).assert_exit_code(1);
    sandbox
        .run(&["scan", "mixed.warc.gz", "--baseline", "known", "-o", "known"])
        .assert_exit_code(2)
        .assert_stderr_contains("input");
}

#[test]
fn file_output_equals_stdout_and_has_no_colour() {
    let sandbox = create_sandbox();
    let printed = sandbox.run(&["scan", "mixed.warc.gz"]).assert_exit_code(1);
    assert!(printed.stdout_text().contains("http://a.example/bad") && !printed.stdout_text().contains('\x1b'));
    assert_eq!(printed.stderr, "");
    sandbox.write("out.txt", "an earlier result");
    assert_eq!(sandbox.run(&["scan", "mixed.warc.gz", "-o", "out.txt"]).assert_exit_code(1).stdout_text(), "");
    assert_eq!(sandbox.read("out.txt"), printed.stdout);
}

#[test]
fn colour_can_be_forced_and_no_color_wins() {
    let sandbox = create_sandbox();
    let mut command = sandbox.command(&["scan", "mixed.warc.gz"]);
    assert!(command.env("CLICOLOR_FORCE", "1").output().unwrap().stdout.contains(&0x1b));
    assert!(!command.env("NO_COLOR", "1").output().unwrap().stdout.contains(&0x1b));
}

#[test]
fn a_closed_pipe_exits_with_2_without_a_message() {
    let sandbox = Sandbox::new();
    sandbox.write("late.warc", [build_many_pages(CLEAN_PAGE), build_many_pages(GARBLED_PAGE)].concat());
    let mut child = sandbox.command(&["scan", "--all", "--format", "jsonl", "late.warc"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    assert_eq!(CommandOutput::from(child.wait_with_output().unwrap()).assert_exit_code(2).stderr, "");
}

#[test]
fn every_command_has_an_example_a_manual_page_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.run(&["man", "man1"]).assert_exit_code(0);
    let completions = sandbox.run(&["completions", "bash"]).assert_exit_code(0);
    let pages = sandbox.list_file_names("man1");
    let commands: Vec<_> =
        pages.iter().filter_map(|page| page.strip_prefix("mojiscope-")?.strip_suffix(".1")).collect();
    assert!(commands.contains(&"scan") && commands.contains(&"repair"));
    for command in commands {
        let help = sandbox.run(&[command, "--help"]).assert_exit_code(0);
        let examples = help.stdout_text().split_once("Examples:").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("mojiscope {command}")), "{command} has no example");
        assert!(completions.stdout_text().contains(&format!("mojiscope,{command})")));
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn an_input_cannot_be_the_output_under_any_path() {
        let sandbox = create_sandbox();
        let (input, before) = (sandbox.path("mixed.warc.gz"), sandbox.read("mixed.warc.gz"));
        std::os::unix::fs::symlink(&input, sandbox.path("soft")).unwrap();
        fs::hard_link(&input, sandbox.path("hard")).unwrap();
        for name in ["mixed.warc.gz", "./mixed.warc.gz", "soft", "hard"] {
            sandbox.run(&["scan", "mixed.warc.gz", "-o", name]).assert_exit_code(2).assert_stderr_contains("input");
            sandbox.run(&["scan", ".", "-o", name]).assert_exit_code(2).assert_stderr_contains("input");
        }
        let from_stdin = sandbox.command(&["scan", "-", "-o", "soft"]).stdin(File::open(&input).unwrap()).output();
        CommandOutput::from(from_stdin.unwrap()).assert_exit_code(2).assert_stderr_contains("input");
        let appending = File::options().append(true).open(&input).unwrap();
        CommandOutput::from(sandbox.command(&["scan", "soft"]).stdout(appending).output().unwrap())
            .assert_exit_code(2)
            .assert_stderr_contains("input");
        assert_eq!(sandbox.read("mixed.warc.gz"), before);
    }

    #[test]
    fn devices_are_written_in_place() {
        let sandbox = create_sandbox();
        let printed = sandbox.run(&["scan", "mixed.warc.gz"]).stdout;
        assert_eq!(sandbox.run(&["scan", "mixed.warc.gz", "-o", "/dev/stdout"]).assert_exit_code(1).stdout, printed);
        assert_eq!(sandbox.run(&["scan", "mixed.warc.gz", "-o", "/dev/null"]).assert_exit_code(1).stdout_text(), "");
        sandbox
            .run(&["scan", "clean.warc.gz", "-o", "/dev/full"])
            .assert_exit_code(2)
            .assert_stderr_contains("No space left");
    }

    #[test]
    fn a_failed_write_keeps_the_existing_file_and_leaves_no_temporary_file() {
        let sandbox = Sandbox::new();
        sandbox.write("in.warc", build_many_pages(GARBLED_PAGE));
        sandbox.write("out", "earlier");
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -f 64 && exec "$0" scan --format jsonl in.warc -o out"#]);
        let run = shell.arg(env!("CARGO_BIN_EXE_mojiscope")).current_dir(sandbox.path("")).output().unwrap();
        CommandOutput::from(run).assert_exit_code(2).assert_stderr_contains("cannot write to out");
        assert_eq!(sandbox.list_file_names(""), ["in.warc", "out"]);
        assert_eq!(sandbox.read("out"), b"earlier");
    }

    #[test]
    fn a_signal_leaves_no_file_even_if_the_input_then_ends_cleanly() {
        crate::trace::reset_inherited_signals();
        for (name, number) in [("INT", 2), ("TERM", 15)] {
            let sandbox = Sandbox::new();
            let mut child = sandbox.command(&["scan", "-", "-o", "out"]).stdin(Stdio::piped()).spawn().unwrap();
            // The input exceeds the pipe buffer, so the scan has started when this returns.
            child.stdin.as_mut().unwrap().write_all(&build_many_pages(CLEAN_PAGE).repeat(4)).unwrap();
            assert_eq!(sandbox.list_file_names("").len(), 1);
            Command::new("sh").args(["-c", &format!("kill -s {name} {}", child.id())]).status().unwrap();
            assert_eq!(child.wait().unwrap().signal(), Some(number));
            assert_eq!(sandbox.list_file_names(""), [""; 0]);
        }
    }
}
