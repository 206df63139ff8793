//! ASCII-only damage in each kind of page: detected by the SIMD scan, and mapped back to payload offsets.

use mojiscope::http::{Kind, Page};
use mojiscope::mojibake::{Chain, Escape, Step};
use mojiscope::rules::{self, Finding, Settings, Severity};
use proptest::collection::vec;
use proptest::sample::select;

use crate::support::check_property;

const ESCAPES: [Escape; 12] = [
    Escape::Reference,
    Escape::Percent,
    Escape::Backslash,
    Escape::BackslashStripped,
    Escape::BrokenReference,
    Escape::Octal,
    Escape::Css,
    Escape::Rtf,
    Escape::QuotedPrintable,
    Escape::EncodedWord,
    Escape::AngleBrackets,
    Escape::Underscore,
];

const SENTENCES: [&str; 4] = ["Die Brücke ist für Gäste offen", "Музей закрыт", "今日は休みです", "오늘은 쉽니다"];

fn find_errors(body: &str, kind: Kind) -> Vec<Finding> {
    let page = Page { kind, ..Page::html(body.as_bytes(), Some("UTF-8")) };
    let mut findings = rules::diagnose(&page, &Settings::default()).findings;
    findings.retain(|finding| finding.severity == Severity::Error);
    findings
}

/// Returns pages of each kind that display `text`.
fn build_pages(text: &str) -> [(String, Kind); 7] {
    let escape_markup = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let html = escape_markup(text);
    [
        (format!("<script>a<b</script><a href=\"/caf%C3%A9\">x</a><p>{html}</p>"), Kind::Html),
        (format!("<img src=\"a.png\" alt=\"{html}\">"), Kind::Html),
        (format!("<meta name=\"description\" content=\"{html}\">"), Kind::Html),
        (text.into(), Kind::Plain),
        (format!("<rss><description>{}</description></rss>", escape_markup(&html)), Kind::Xml),
        (format!("<rss><description><![CDATA[<p>{html}</p>]]></description></rss>"), Kind::Xml),
        (serde_json::json!({ "id": 1, "html": format!("<p>{html}</p>") }).to_string(), Kind::Json),
    ]
}

#[test]
fn each_notation_is_found_in_each_kind_of_page() {
    for (escape, sentence) in ESCAPES.into_iter().flat_map(|escape| SENTENCES.map(|sentence| (escape, sentence))) {
        let chain = Chain::from([Step::Escaped { escape }]);
        for (body, kind) in build_pages(&chain.stages(sentence)[1].text) {
            let findings = find_errors(&body, kind);
            assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding.chain)), [&chain], "{body}");
            for sample in &findings[0].samples {
                assert!(sample.meant.as_ref().is_some_and(|original| sentence.contains(original)), "{body}");
                assert_eq!(crate::support::to_hex(&body.as_bytes()[sample.range()]), sample.hex);
            }
        }
    }
}

#[test]
fn the_escapes_of_a_format_itself_are_clean() {
    for (body, kind) in [
        (
            r#"{"caf\\u00e9": "caf\u00e9 \ud83d\ude00", "html": "<p>caf&eacute; <code>\\u00e9t\\u00e9</code></p>"}"#,
            Kind::Json,
        ),
        ("<rss><title>Tom &amp;amp; Jerry</title><item><![CDATA[caf&eacute;]]></item></rss>", Kind::Xml),
        ("MIME-Version: 1.0\nSubject: =?UTF-8?Q?caf=C3=A9?=\n\nThe caf=C3=A9 is open", Kind::Plain),
        ("#include <stdio.h>\n#define SIGN \\u20ac\\u00e9\nstruct result {\n  long quot;\n};", Kind::Plain),
        ("Write `caf\\u00e9` in the file, and set SPDX_LICENSE or pKEYUSAGE for kernel_dev_t", Kind::Plain),
        ("Tom &amp; Jerry&nbsp;in Markdown", Kind::Plain),
        ("name\x01city\x01country\nanna\x01rome\x01italy\nbert\x01oslo\x01norway", Kind::Plain),
        (r#"<p data-text="the caf\u00e9"><!-- the caf=C3=A9 --><style>a::after{content:"\2192 "}</style>"#, Kind::Html),
    ] {
        assert!(find_errors(body, kind).is_empty(), "{body}");
    }
}

#[test]
fn a_page_with_stripped_high_bits_is_detected_without_control_codes() {
    for body in [
        "<p>Le marchC)s prC(s de la riviC(re ferme en dC)cembre",
        "<p>sEGODNQ PO^TA RABOTAET TOLXKO WE^EROM. pRIHODITE ZAWTRA",
    ] {
        assert_eq!(find_errors(body, Kind::Html)[0].chain.0.last(), Some(&Step::HighBitStripped), "{body}");
    }
}

#[test]
fn samples_of_random_syntax_are_at_their_offsets() {
    const PARTS: &[&str] = &[
        "<p>",
        "</p>",
        "<a title=\"",
        "<a href=\"",
        "\">",
        "<",
        ">",
        "\"",
        "'",
        " ",
        "\n",
        "<script>",
        "</script>",
        "<![CDATA[",
        "]]>",
        "\\",
        "\\u00e9",
        "u00e9",
        "xc3xa9",
        "\\xc3",
        "\\xa9",
        "\\303\\251",
        "\\e9 ",
        "\\'e9",
        "%C3%A9",
        "%E9",
        "+",
        "=C3=A9",
        "=\n",
        "=FC",
        "=?utf-8?Q?",
        "?=",
        "<U+00E9>",
        "<c3>",
        "<a9>",
        "&lt;",
        "&gt;",
        "&amp;",
        "&",
        "#233",
        ";",
        "eacute;",
        "{252}",
        "_x00E9_",
        "b'",
        "\0",
        "\x19",
        "b\0\x19",
        "\0a\0b\0c",
        "C)",
        "pRIWET",
        "¿",
        "表\\示",
        "锟斤拷",
        "é",
        "“",
        "caf",
        "it",
        "s",
        ":",
    ];
    let kinds = select(vec![Kind::Html, Kind::Xml, Kind::Plain, Kind::Json]);
    check_property(1500, (vec(select(PARTS), 1..16), kinds), |(parts, kind)| {
        let body = parts.concat();
        let body = if kind == Kind::Json { serde_json::json!([body]).to_string() } else { body };
        for sample in find_errors(&body, kind).iter().flat_map(|finding| &finding.samples) {
            assert_eq!(crate::support::to_hex(&body.as_bytes()[sample.range()]), sample.hex, "{body:?}");
        }
    });
}
