//! `mojiscope repair`: what changes in a payload, and what is reported about it.

use encoding_rs::{ISO_2022_JP, WINDOWS_1252};
use mojiscope::http::Capture;
use serde_json::{Value, json};

use crate::support::{Sandbox, build_response_record};
use crate::writer::read_records;

const UTF8_HTML: &str = "text/html; charset=utf-8";
const LATIN1_HTML: &str = "text/html; charset=iso-8859-1";
const CLEAN_TEXT: &str = "La bibliothèque reste fermée en août, après la fête du lycée.";
const LOST_TEXT: &str = "Ksi??ki mo?na odda? w ka?dy poniedzia?ek";

fn garble(text: &str) -> String {
    WINDOWS_1252.decode(text.as_bytes()).0.into_owned()
}

pub struct RepairResult {
    label: Option<String>,
    body: Vec<u8>,
    row: Value,
    summary: Value,
}

impl RepairResult {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

fn write_input(content_type: &str, body: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("input.warc", build_response_record("http://a.example/", content_type, body.as_ref()));
    sandbox
}

fn run_repair(sandbox: &Sandbox, options: &[&str]) -> RepairResult {
    let run =
        sandbox.run(&[&["repair", "input.warc", "-o", "output.warc", "--force", "--format=jsonl"], options].concat());
    assert!(run.code < 2, "{}{}", run.stdout_text(), run.stderr);
    let record = read_records([sandbox.path("output.warc")]).pop().unwrap();
    let record = record.as_record();
    let capture = Capture::from_record(&record);
    let label = capture.content_type.as_ref().and_then(|it| it.charset.as_deref()).map(str::to_owned);
    let row = run.rows("repair").pop().unwrap_or_default();
    RepairResult { label, body: capture.stored_body.to_vec(), row, summary: run.summary() }
}

pub fn repair_page(content_type: &str, body: impl AsRef<[u8]>) -> RepairResult {
    run_repair(&write_input(content_type, body), &[])
}

#[test]
fn a_wrong_or_missing_header_label_alone_never_changes_the_payload() {
    let html = format!("<!doctype html><html><head><title>Horaires</title></head><p>{CLEAN_TEXT}");
    let json = json!({"text": CLEAN_TEXT, "html": "<meta charset=latin1>"}).to_string();
    let xml = format!("<?xml version='1.0' encoding='UTF-8'?><rss><title>{CLEAN_TEXT}</title></rss>");
    for (content_type, body) in [(LATIN1_HTML, &html), ("text/html", &html), (LATIN1_HTML, &json), (LATIN1_HTML, &xml)]
    {
        let result = repair_page(content_type, body);
        assert_eq!((result.text(), result.label.as_deref()), (&**body, Some("UTF-8")));
    }
    let japanese = ISO_2022_JP.encode("<p>図書館は九時に開きます。日曜日は休みです。").0;
    let result = repair_page(UTF8_HTML, &japanese);
    assert_eq!((&result.body[..], result.label.as_deref()), (&*japanese, Some("ISO-2022-JP")));
}

#[test]
fn a_wrong_meta_or_xml_declaration_is_corrected() {
    assert_eq!(repair_page(LATIN1_HTML, "<meta charset=latin1><p>café").text(), "<meta charset=UTF-8><p>café");
    let build_xml = |label| format!("<?xml version='1.0' encoding='{label}'?><a>{CLEAN_TEXT}</a>");
    for content_type in ["application/xml", "text/plain; charset=latin1", LATIN1_HTML] {
        assert_eq!(repair_page(content_type, build_xml("ISO-8859-1")).text(), build_xml("UTF-8"), "{content_type}");
    }
}

#[test]
fn xml_is_not_relabeled_to_a_charset_in_which_it_is_malformed() {
    let build_xml = |tail: &[u8]| {
        [b"<?xml version='1.0' encoding='ISO-8859-1'?><a>", CLEAN_TEXT.as_bytes(), tail, b"</a>"].concat()
    };
    assert_ne!(repair_page("application/xml", build_xml(b"")).body, build_xml(b""));
    assert_eq!(repair_page("application/xml", build_xml(b" \xe2\x80")).body, build_xml(b" \xe2\x80"));
}

#[test]
fn risky_inserts_a_meta_only_into_html_and_the_head_of_xhtml() {
    let repair_risky = |body: &str| run_repair(&write_input(UTF8_HTML, body), &["--risky"]).text().to_owned();
    assert_eq!(repair_risky("<p>café"), "<meta charset=\"UTF-8\"><p>café");
    let xhtml = "<html xmlns='http://www.w3.org/1999/xhtml'><head><title>café</title></head></html>";
    assert_eq!(repair_risky(xhtml), xhtml.replace("<head>", "<head><meta charset=\"UTF-8\"/>"));
    for body in [r#"{"name": "café"}"#, "<?xml version='1.0'?><a>café</a>", "<items><item>café</item></items>"] {
        assert_eq!(repair_risky(body), body);
    }
}

#[test]
fn a_consumer_that_ignores_the_header_gets_a_meta() {
    let result = run_repair(&write_input(UTF8_HTML, "<p>café"), &["--reader=padre"]);
    assert_eq!(result.text(), "<meta charset=\"UTF-8\"><p>café");
}

#[test]
fn json_in_a_legacy_charset_becomes_utf8() {
    let body = json!({"text": CLEAN_TEXT}).to_string();
    assert_eq!(repair_page("application/json", WINDOWS_1252.encode(&body).0).text(), body);
}

#[test]
fn utf16_xml_keeps_its_byte_order_mark_and_declaration() {
    let encode = |text: &str| -> Vec<u8> {
        let xml = format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?><a>{text}</a>");
        xml.encode_utf16().flat_map(u16::to_be_bytes).collect()
    };
    assert_eq!(repair_page("application/xml", encode(&garble(CLEAN_TEXT))).body, encode(CLEAN_TEXT));
}

#[test]
fn iso_2022_jp_with_a_few_non_ascii_bytes_keeps_its_japanese() {
    let text = "図書館は九時に開きます。日曜日は休みです。";
    for footer in ["<p>© 2026".as_bytes(), b"<p>\xa9 2026"] {
        let sandbox = write_input("text/html; charset=iso-2022-jp", [&*ISO_2022_JP.encode(text).0, footer].concat());
        run_repair(&sandbox, &[]);
        assert!(sandbox.run(&["cat", "output.warc", "--text"]).assert_exit_code(0).stdout_text().contains(text));
    }
}

#[test]
fn a_run_in_another_charset_is_converted_in_text_but_not_in_a_script() {
    let body =
        b"<p>T\xe4glich f\xfcr Sch\xfcler ge\xf6ffnet<p>B\xc3\xbccher \xe2\x86\x92<script>f('B\xc3\xbccher')</script>";
    let expected =
        b"<p>T\xe4glich f\xfcr Sch\xfcler ge\xf6ffnet<p>B\xfccher &#8594;<script>f('B\xc3\xbccher')</script>";
    assert_eq!(repair_page(LATIN1_HTML, body).body, expected);
}

#[test]
fn scripts_and_urls_change_only_with_the_whole_payload() {
    let page = format!("<p>{CLEAN_TEXT}<img src='fête.png'><script>show('août')</script>");
    assert_eq!(repair_page(UTF8_HTML, garble(&page)).text(), page);
    let markup = "<img src='fÃªte.png'><script>text.replace('Ã¨', 'è')</script>";
    assert_eq!(
        repair_page(UTF8_HTML, format!("<p>{}{markup}", garble(CLEAN_TEXT))).text(),
        format!("<p>{CLEAN_TEXT}{markup}")
    );
}

#[test]
fn surrogate_halves_in_a_script_change_only_with_the_whole_payload() {
    let (emoji, halves) = ("😀".as_bytes(), &b"\xed\xa0\xbd\xed\xb8\x80"[..]);
    let build_page = |in_text, in_script, in_comment| {
        [b"<p>", CLEAN_TEXT.as_bytes(), in_text, b"<script>f('", in_script, b"')</script><!--", in_comment, b"-->"]
            .concat()
    };
    assert_eq!(repair_page(UTF8_HTML, build_page(halves, halves, halves)).body, build_page(emoji, emoji, emoji));
    assert_eq!(repair_page(UTF8_HTML, build_page(halves, halves, emoji)).body, build_page(emoji, halves, emoji));
}

#[test]
fn reversing_an_escape_creates_no_markup() {
    let result = repair_page(UTF8_HTML, "<p title='it&amp;#39;s'>a&amp;lt;script&amp;gt;b");
    assert_eq!(result.text(), "<p title='it&#39;s'>a&lt;script&gt;b");
}

#[test]
fn a_page_with_remaining_damage_is_partly_repaired_in_every_format() {
    let sandbox = write_input(UTF8_HTML, format!("<p>{LOST_TEXT}<p>{}", garble(CLEAN_TEXT)));
    let result = run_repair(&sandbox, &[]);
    assert_eq!(result.text(), format!("<p>{LOST_TEXT}<p>{CLEAN_TEXT}"));
    assert_eq!(result.row["verdict"], "damaged");
    assert_eq!((&result.summary["mended"], &result.summary["partly_repaired"]), (&Value::Null, &json!(1)));
    for format in ["text", "csv"] {
        let run = sandbox.run(&["repair", "input.warc", "--dry-run", "--format", format]).assert_exit_code(1);
        assert!(
            run.stdout_text().contains("0 of 1 page repaired, 1 still damaged (1 partly repaired)"),
            "{}",
            run.stdout_text()
        );
    }
}

#[test]
fn settings_limit_a_repair_and_never_widen_it() {
    let script = "<script>show('fÃªte', 'août')</script>";
    let body = format!("<p>{LOST_TEXT}<p>{}{script}", garble(CLEAN_TEXT));
    let sandbox = write_input(UTF8_HTML, &body);
    sandbox.write("ignore.toml", "[[ignore]]\nrule = 'saved-mojibake'\nreason = 'test'");
    assert_eq!(run_repair(&sandbox, &["--config=ignore.toml"]).text(), body);
    sandbox.write("raise.toml", "[severity]\nsaved-mojibake = 'error'\nquestion-marks = 'off'");
    let result = run_repair(&sandbox, &["--config=raise.toml"]);
    assert_eq!(result.text(), format!("<p>{LOST_TEXT}<p>{CLEAN_TEXT}{script}"));
}

#[test]
fn no_letter_is_invented() {
    for text in ["Der Verein lädt zur „Fiesta\u{8f}“ für Schüler ein.", "Die Straße ist gesperrt.\u{9d} Grüße"]
    {
        let body = format!("<p>{text}");
        let result = repair_page(UTF8_HTML, &body);
        assert!(result.text().chars().all(|character| body.contains(character)), "{}", result.text());
    }
}

#[test]
fn a_page_is_not_repaired_if_its_remaining_damage_would_be_classified_as_a_quoted_example() {
    let body = format!("<p>{}</p><p><code>mÃ(c)diathÃ(c)que fermÃ(c)e</code></p>", garble(CLEAN_TEXT));
    let result = repair_page(UTF8_HTML, &body);
    assert_eq!((result.text(), &result.row["verdict"]), (&*body, &json!("damaged")));
}
