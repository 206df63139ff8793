//! `show`: the detailed view of one page.

use serde_json::json;

use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_archive, build_response_record, get_corpus_path};

const URI: &str = "http://a.example/";

fn create_sandbox(content_type: &str, body: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "crawl.warc",
        [
            build_response_record(URI, content_type, body),
            build_response_record("http://b.example/", "text/html", CLEAN_PAGE),
        ]
        .concat(),
    );
    sandbox
}

#[test]
fn the_incident_is_shown_step_by_step_with_every_occurrence() {
    let run = Sandbox::new()
        .run(&["show", &get_corpus_path("incident/after.warc.gz"), "--uri", "http://forum.example.org/t/1"])
        .assert_exit_code(1);
    for expected_text in [
        "DECLARATIONS",
        "this one wins",
        "browser        garbled",
        "read as windows-1252",
        "3 of 3",
        "html > body",
        "  fix  ",
    ] {
        assert!(run.stdout_text().contains(expected_text), "{expected_text} is not in:\n{}", run.stdout_text());
    }
    assert_eq!(run.stdout_text().matches("[c2 a0]").count(), 3);
}

#[test]
fn declarations_have_their_offsets_and_readers_their_own_text() {
    let body = "<!-- <meta charset=koi8-r> --><meta charset=iso-8859-1><p>Un café crème, s’il vous plaît.";
    let sandbox = create_sandbox("text/html; charset=utf-8", body.as_bytes());
    let rows = sandbox.run(&["show", "crawl.warc", "--uri", URI, "--format", "jsonl"]).assert_exit_code(0).rows("page");
    let detail = &rows[0]["detail"];
    let declarations =
        detail["declarations"].as_array().unwrap().iter().map(|it| json!([it["label"], it["offset"], it["remark"]]));
    let expected = [
        json!(["utf-8", null, null]),
        json!(["koi8-r", body.find("koi8"), "commented out"]),
        json!(["iso-8859-1", body.find("iso"), null]),
    ];
    assert_eq!(declarations.collect::<Vec<_>>(), expected);

    let [browser, meta_indexer] = [0, 1].map(|index| &detail["readers"][index]);
    assert!(browser["garbled"] == false && browser["text"].as_str().unwrap().contains("café"), "{browser}");
    assert!(
        meta_indexer["garbled"] == true && !meta_indexer["text"].as_str().unwrap().contains("café"),
        "{meta_indexer}"
    );
}

#[test]
fn every_occurrence_has_its_element_path() {
    let body =
        [GARBLED_PAGE, "<li class=dish>Un cafÃ© ".repeat(40).as_bytes(), "<img alt='Un cafÃ©'>".as_bytes()].concat();
    let rows = create_sandbox("text/html", &body)
        .run(&["show", "crawl.warc", "--uri", URI, "--format", "jsonl"])
        .assert_exit_code(1)
        .rows("page");
    let (finding, elements) = (&rows[0]["findings"][0], rows[0]["detail"]["elements"][0].as_array().unwrap());
    assert_eq!((finding["samples"].as_array().unwrap().len(), elements.len()), (45, 45));
    assert_eq!(elements[44], "html > body > li.dish > img[alt]");
}

#[test]
fn a_clean_page_is_shown() {
    let run = create_sandbox("text/html", CLEAN_PAGE).run(&["show", "crawl.warc", "--uri", URI]).assert_exit_code(0);
    assert!(
        run.stdout_text().starts_with("CLEAN  http://a.example/") && run.stdout_text().contains("café crème"),
        "{}",
        run.stdout_text()
    );
}

#[test]
fn uri_is_optional_only_for_a_single_page() {
    let sandbox = create_sandbox("text/html", GARBLED_PAGE);
    sandbox.write("one.warc.gz", build_archive(&[(URI, GARBLED_PAGE)]));
    sandbox.run(&["show", "one.warc.gz"]).assert_exit_code(1);
    sandbox.run(&["show", "crawl.warc"]).assert_exit_code(2).assert_stderr_contains("--uri");
    assert!(
        sandbox
            .run(&["show", "crawl.warc", "--uri", "https://a.example/"])
            .assert_exit_code(2)
            .stdout_text()
            .contains(URI)
    );
}
