//! Pages so large that they are searched in windows, and that their occurrences are joined.

use mojiscope::charset::Charset::Windows1252;
use mojiscope::diff::{Change, compare};
use mojiscope::http::Page;
use mojiscope::rules::{Settings, diagnose};

const PARAGRAPH: &str = "<p>Les élèves préfèrent la bibliothèque en été, où il fait frais.</p>\n";
const LETTERS_PER_PARAGRAPH: usize = 8;

fn misdecode(text: &str) -> String {
    Windows1252.decode(text.as_bytes()).into_owned()
}

fn create_page(body: &str) -> Page<'_> {
    Page::html(body.as_bytes(), Some("UTF-8"))
}

#[test]
fn every_occurrence_is_counted_and_repaired_across_windows() {
    const PARAGRAPH_COUNT: usize = 8000;
    let original = format!("<meta charset=utf-8>{}", PARAGRAPH.repeat(PARAGRAPH_COUNT));
    let garbled = misdecode(&original);
    let findings = diagnose(&create_page(&garbled), &Settings::default()).findings;
    let counts: Vec<_> = findings.iter().map(|finding| (&*finding.rule, finding.count)).collect();
    assert_eq!(counts, [("saved-mojibake", PARAGRAPH_COUNT * LETTERS_PER_PARAGRAPH)]);
    assert!(crate::repair_payload::repair_page("text/html; charset=utf-8", garbled).text() == original);
}

#[test]
fn diff_distinguishes_new_damage_from_edits_among_joined_occurrences() {
    let create_body = |last: &str| misdecode(&format!("<meta charset=utf-8>{}{last}", PARAGRAPH.repeat(600)));
    let before = create_body(PARAGRAPH);
    let compare_with =
        |last: String| compare(&create_page(&before), &create_page(&create_body(&last)), &Settings::default());
    assert_eq!(compare_with(PARAGRAPH.replace(" la ", " notre ")).verdict, Change::Harmless);
    let findings = compare_with(PARAGRAPH.replace(" la ", " ça ")).findings;
    assert_eq!(
        findings.iter().map(|finding| (&*finding.samples[0].seen, finding.count)).collect::<Vec<_>>(),
        [("Ã§", 1)]
    );
}
