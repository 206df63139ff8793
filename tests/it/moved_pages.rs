//! `diff` pairs pages whose URIs changed.

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_archive};

type Pages<'a> = &'a [(&'a str, &'a [u8])];

/// Returns the verdicts of all changed pages, after adding one unchanged page to both sides.
fn get_verdicts(before: Pages, after: Pages, options: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    for (name, pages) in [("before.warc.gz", before), ("after.warc.gz", after)] {
        sandbox.write(name, build_archive(&[pages, &[("http://unchanged.example/", b"<p>Index")]].concat()));
    }
    let run = sandbox.run(&[&["diff", "--format", "jsonl", "before.warc.gz", "after.warc.gz"], options].concat());
    run.rows("change").iter().map(|row| row["verdict"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_edited_page_is_paired_by_normalized_uri_in_any_shard() {
    let edited = [GARBLED_PAGE, b"<p>Merci"].concat();
    let before: Pages = &[("http://a.example/caf%C3%A9", CLEAN_PAGE)];
    for uri in ["https://a.example/caf%C3%A9", "http://A.example:80/caf%c3%a9/", "http://a.example/café"] {
        assert_eq!(get_verdicts(before, &[(uri, &edited)], &[]), ["harmful"], "{uri}");
        let shards = ["0/2", "1/2"].map(|shard| get_verdicts(before, &[(uri, &edited)], &["--shard", shard]));
        assert_eq!(shards.concat(), ["harmful"], "{uri}");
    }
}

#[test]
fn a_page_is_paired_by_the_ascii_that_survives_garbling() {
    let new_markup = [b"<div class=new>", GARBLED_PAGE].concat();
    let question_marks = str::from_utf8(CLEAN_PAGE).unwrap().replace(|character: char| !character.is_ascii(), "?");
    for body in [GARBLED_PAGE, &new_markup, question_marks.as_bytes()] {
        assert_eq!(get_verdicts(&[("http://a/old", CLEAN_PAGE)], &[("http://b/new", body)], &[]), ["harmful"]);
    }
    assert_eq!(get_verdicts(&[("http://a/old", CLEAN_PAGE)], &[("http://b/new", CLEAN_PAGE)], &[]), [""; 0]);
}

#[test]
fn ambiguous_pages_are_not_paired() {
    let expected = ["added", "removed", "removed"];
    let same_content: Pages = &[("http://a/1", CLEAN_PAGE), ("http://a/2", CLEAN_PAGE)];
    assert_eq!(get_verdicts(same_content, &[("http://a/3", GARBLED_PAGE)], &[]), expected);
    let same_normalized_uri: Pages = &[("http://a/x", b"<p>One"), ("http://a/x/", b"<p>Two")];
    assert_eq!(get_verdicts(same_normalized_uri, &[("https://a/x", GARBLED_PAGE)], &[]), expected);
}

#[test]
fn a_shared_template_pairs_non_latin_pages_only_if_the_later_one_is_damaged() {
    let build_page = |text: &str| format!("<meta charset=utf-8><title>Example Town Library</title><p>{text}");
    let text = "Библиотека открыта каждый день";
    let before = build_page(text);
    let get_verdicts_for = |text: &str| {
        get_verdicts(&[("http://a/1", before.as_bytes())], &[("http://a/2", build_page(text).as_bytes())], &[])
    };
    assert_eq!(get_verdicts_for("Новые книги поступили вчера"), ["added", "removed"]);
    assert_eq!(get_verdicts_for(&encoding_rs::WINDOWS_1251.decode(text.as_bytes()).0), ["harmful"]);
}

#[test]
fn a_directory_with_one_page_is_paired_by_path() {
    let sandbox = Sandbox::new();
    sandbox.write("two/1.html", CLEAN_PAGE);
    sandbox.write("two/2.html", CLEAN_PAGE);
    sandbox.write("one/1.html", [GARBLED_PAGE, b"<p>Merci"].concat());
    for later_stage in ["one", "one/1.html"] {
        let rows = sandbox.run(&["diff", "--format", "jsonl", "two", later_stage]).assert_exit_code(1).rows("change");
        assert_eq!(rows.iter().map(|row| &row["verdict"]).collect::<Vec<_>>(), ["harmful", "removed"]);
    }
}
