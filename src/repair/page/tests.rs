//! Most tests give the violations directly, so that they do not depend on what the diagnosis can explain.

use super::*;
use crate::mojibake::{Chain, Step};
use crate::page::Kind;
use crate::rules::{Occurrence, RuleId};

/// The stored text of an occurrence, and its original text if that is known.
type OccurrenceSpec<'a> = (&'a str, Option<&'a str>);

/// Proposes a repair of `page` for one violation, with an occurrence at each match of each of `specs`.
fn build_proposal(page: &Page, specs: &[OccurrenceSpec]) -> Option<RepairProposal> {
    let analysis = PageAnalysis::new(page, Settings::default().reader);
    let mut occurrences = Vec::new();
    for &(stored, original) in specs {
        let ranges = analysis.text().match_indices(stored).map(|(start, _)| start..start + stored.len());
        occurrences.extend(ranges.map(|range| Occurrence::new(&analysis, range, original.map(Into::into))));
    }
    occurrences.sort_by_key(|occurrence| occurrence.range.start);
    let (visible, hidden_occurrences) =
        occurrences.into_iter().partition(|occurrence| occurrence.region.is_user_visible());
    let chain = Chain::from([Step::Misread { written: Charset::Utf8, read: Charset::Windows1252 }]);
    let violations =
        vec![Violation { hidden_occurrences, ..Violation::new(RuleId::SavedMojibake, visible, chain, "")? }];
    let damage = DetectedDamage::new(&analysis, &violations);
    propose_repair(&analysis, violations, &damage, Severity::Error)
}

/// Returns the UTF-8 `body` after the proposed repair, or `body` itself if there is none.
fn rewrite_body(kind: Kind, body: &str, specs: &[OccurrenceSpec]) -> String {
    let proposal = build_proposal(&Page { kind, ..Page::html(body.as_bytes(), Some("utf-8")) }, specs);
    proposal.map_or(body.into(), |proposal| String::from_utf8(proposal.page.body).unwrap())
}

const E_ACUTE: OccurrenceSpec = ("Ã©", Some("é"));
const DELIMITERS: OccurrenceSpec = ("STORED", Some("\"'\\ <&]]>"));

#[test]
fn occurrences_without_a_complete_original_keep_their_bytes() {
    let specs = [E_ACUTE, ("Ã¸Ã", None), ("â€", Some("\u{fffd}")), ("Ã¸", Some("ø"))];
    let proposal = build_proposal(&Page::html("<p>cafÃ© xÃ¸Ãx â€".as_bytes(), Some("utf-8")), &specs).unwrap();
    assert_eq!(proposal.page.body, "<p>café xÃ¸Ãx â€".as_bytes());
    assert!(proposal.is_partial);
    assert_eq!(proposal.page.repaired[0].count, 1);
}

#[test]
fn a_partial_repair_is_rejected_if_the_remaining_damage_becomes_undetectable() {
    let (page, settings) = (Page::html("<p>Un cafÃ© crÃ¨me, merci".as_bytes(), Some("utf-8")), Settings::default());
    let previous_findings = rules::diagnose(&page, &settings).findings;
    let is_accepted = |specs: &[OccurrenceSpec]| {
        run_repair_passes(&page, &previous_findings, build_proposal(&page, specs).unwrap(), &settings, Severity::Error)
            .is_some()
    };
    assert!(is_accepted(&[E_ACUTE, ("Ã¨", Some("è"))]));
    assert!(!is_accepted(&[E_ACUTE, ("Ã¨", Some("è")), ("merci", None)]));
}

#[test]
fn a_charset_change_is_refused_if_it_would_change_unexplained_bytes() {
    let page = Page { kind: Kind::Plain, ..Page::html(b"Gr\xfc\xdfe aus K\xf6ln, ARROW", Some("windows-1252")) };
    let converted = build_proposal(&page, &[("ARROW", Some("→"))]).unwrap().page;
    assert_eq!(
        (&converted.body[..], converted.header_label.as_deref()),
        ("Grüße aus Köln, →".as_bytes(), Some("UTF-8"))
    );
    assert!(build_proposal(&page, &[("ARROW", Some("→")), ("ö", None)]).is_none());
}

#[test]
fn markup_delimiters_are_escaped_for_their_context() {
    assert_eq!(
        rewrite_body(Kind::Html, "<p title='STORED' alt=STORED>STORED", &[DELIMITERS]),
        "<p title='&#34;&#39;\\ &lt;&amp;]]&gt;' alt=&#34;&#39;\\&#32;&lt;&amp;]]&gt;>\"'\\ &lt;&amp;&#93;&#93;&gt;"
    );
    assert_eq!(rewrite_body(Kind::Html, "<p>a<1STORED <%41", &[("%41", Some("A"))]), "<p>a<1STORED <%41");
}

#[test]
fn xml_is_escaped_under_every_declared_kind() {
    for kind in [Kind::Xml, Kind::Html, Kind::Plain, Kind::Json] {
        let output =
            rewrite_body(kind, "<rss><a>STORED</a><b>CONTROL</b></rss>", &[DELIMITERS, ("CONTROL", Some("\u{1}"))]);
        assert_eq!(output, "<rss><a>\"'\\ &lt;&amp;&#93;&#93;&gt;</a><b>CONTROL</b></rss>", "{kind:?}");
    }
}

#[test]
fn repaired_text_cannot_end_a_cdata_section() {
    let specs = [DELIMITERS, ("%5D", Some("]")), ("%3E", Some(">"))];
    let output = rewrite_body(Kind::Xml, "<a><![CDATA[STORED ]]%3E ]%5D>]]></a>", &specs);
    let sections = output.strip_prefix("<a>").unwrap().strip_suffix("</a>").unwrap().split_terminator("]]>");
    let content: String = sections.map(|section| section.strip_prefix("<![CDATA[").unwrap()).collect();
    assert_eq!(content, "\"'\\ <&]]> ]]> ]]>");
}

#[test]
fn json_strings_stay_valid_under_every_declared_kind() {
    for kind in [Kind::Json, Kind::Html, Kind::Plain, Kind::Xml] {
        let output = rewrite_body(kind, r#"{"a": "STORED"}"#, &[("STORED", Some("\"é\\\n"))]);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&output).unwrap()["a"], "\"é\\\n", "{kind:?}");
    }
    let escaped_backslash = r#"["a\\u00e9"]"#;
    assert_eq!(rewrite_body(Kind::Plain, escaped_backslash, &[(r"\u00e9", Some("é"))]), escaped_backslash);
}

#[test]
fn escapes_inside_an_occurrence_are_not_escaped_again() {
    assert_eq!(rewrite_body(Kind::Html, "<p>Ã©&amp;Ã©", &[("Ã©&amp;Ã©", Some("é&amp;é"))]), "<p>é&amp;é");
    assert_eq!(rewrite_body(Kind::Html, "<p>Ã©&amp;Ã©", &[("Ã©&amp;Ã©", Some("é&é"))]), "<p>é&amp;é");
    assert_eq!(rewrite_body(Kind::Json, r#"["Ã©\nÃ©"]"#, &[(r"Ã©\nÃ©", Some(r"é\né"))]), r#"["é\né"]"#);
}

#[test]
fn machine_readable_text_changes_only_if_the_chain_covers_the_payload() {
    let machine_readable = "<script>f('Ã©')</script><style>a{content:'Ã©'}</style><a href=/Ã©>\
                            <input value=Ã©><textarea>Ã©</textarea> http://a.example/Ã© ";
    let body = format!("<p>cafÃ©{machine_readable}");
    assert_eq!(rewrite_body(Kind::Html, &body, &[E_ACUTE]), body.replace("Ã©", "é"));
    assert_eq!(rewrite_body(Kind::Html, &format!("{body}©"), &[E_ACUTE]), format!("<p>café{machine_readable}©"));
}

#[test]
fn utf16_stays_utf16() {
    let encode =
        |text| Charset::Utf16Le.encode(&format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?><a>{text}</a>"));
    let body = encode("cafÃ©").unwrap();
    let proposal = build_proposal(&Page { kind: Kind::Xml, ..Page::html(&body, None) }, &[E_ACUTE]).unwrap();
    assert_eq!(Some(proposal.page.body), encode("café"));
}

#[test]
fn edited_iso_2022_jp_becomes_utf8() {
    let text = "<meta charset=iso-2022-jp><p>図書館は九時に開きます。STORED";
    let body = encoding_rs::ISO_2022_JP.encode(text).0;
    let page = build_proposal(&Page::html(&body, Some("iso-2022-jp")), &[("STORED", Some("é"))]).unwrap().page;
    assert_eq!(page.body, "<meta charset=UTF-8><p>図書館は九時に開きます。é".as_bytes());
    assert_eq!(page.header_label.as_deref(), Some("UTF-8"));
}
