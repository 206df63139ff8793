use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn list_metas(html: &str) -> Vec<(String, DeclarationContext)> {
    let declarations = find_declarations(&Page::html(html.as_bytes(), None));
    declarations.iter().map(|meta| (meta.label_text().into_owned(), meta.context)).collect()
}

fn find_last_label(html: &str) -> Option<String> {
    list_metas(html).pop().map(|(label, _)| label)
}

#[test]
fn finds_every_meta_syntax() {
    for html in [
        "<meta charset=koi8-r>",
        "<META/CHARSET = ' koi8-r '/>",
        "<meta charset=koi8-r charset=big5>",
        "<meta content='text/html; charset=big5' http-equiv=content-type charset=koi8-r>",
        "<meta content=\"text/html; charset;CharSet = 'koi8-r'\" http-equiv=\"Content-Type\">",
        "<meta http-equiv=content-type content=text/html;charset=koi8-r;x>",
        "<p title='<meta charset=big5>'><!--><meta charset=koi8-r>",
    ] {
        assert_eq!(find_last_label(html).as_deref(), Some("koi8-r"), "{html}");
    }
}

#[test]
fn malformed_declarations_are_ignored() {
    for html in [
        "<metacharset=koi8-r>",
        "<meta charset=koi8-r",
        "<meta charset=''>",
        "<meta name=x content='text/html; charset=koi8-r'>",
        "<meta http-equiv=content-type content=\"charset='koi8-r\">",
        "<script charset=koi8-r></script>",
        " <?xml encoding='koi8-r'?>",
    ] {
        assert_eq!(find_last_label(html), None, "{html}");
    }
}

#[test]
fn scan_stops_at_the_first_usable_meta() {
    let html = "<!-- <meta charset=a> --><script>'<meta charset=big5>'</script><meta charset=b>\
                <p><meta charset=gbk><meta charset=utf-8>";
    let expected = [
        ("a", DeclarationContext::Comment),
        ("big5", DeclarationContext::RawText),
        ("b", DeclarationContext::Head),
        ("gbk", DeclarationContext::Body),
    ];
    assert_eq!(list_metas(html), expected.map(|(label, context)| (label.to_owned(), context)));
    assert_eq!(find_all_declarations(&Page::html(html.as_bytes(), None)).iter().count(), 5);
}

#[test]
fn a_long_head_is_searched_to_its_end_and_a_long_body_is_not() {
    let filler = "if (a<b) write('</head><body>');".repeat(1000);
    assert!(find_last_label(&format!("<head><script>{filler}</SCRIPT ><meta charset=gbk>")).is_some());
    assert!(find_last_label(&format!("<body><script>{filler}</script><meta charset=gbk>")).is_none());
}

#[test]
fn ranges_point_at_the_labels() {
    let body = b"\xef\xbb\xbf<?xml version='1.0' encoding = 'UTF-16'?><meta charset=' latin1 '>";
    let declarations = find_declarations(&Page::html(body, Some("bogus")));
    let actual: Vec<_> = declarations
        .iter()
        .map(|declaration| (declaration.range.clone().map(|range| &body[range]), declaration.charset))
        .collect();
    let expected: [(Option<&[u8]>, _); 4] = [
        (Some(b"\xef\xbb\xbf"), Some(Charset::Utf8)),
        (None, None),
        (Some(b"UTF-16"), Some(Charset::Utf8)),
        (Some(b"latin1"), Some(Charset::Windows1252)),
    ];
    assert_eq!(actual, expected);
}

#[test]
fn each_type_has_its_own_declarations() {
    let list_sources = |kind, body: &[u8]| -> Vec<Source> {
        find_declarations(&Page { kind, ..Page::html(body, None) })
            .iter()
            .map(|declarations| declarations.source)
            .collect()
    };
    assert_eq!(list_sources(Kind::Style, b"@charset \"gbk\"; p {}"), [Source::Css]);
    assert_eq!(list_sources(Kind::Style, b"@charset 'gbk'; p {}"), []);
    assert_eq!(list_sources(Kind::Xml, b"<?xml encoding='gbk'?><meta charset='big5'/>"), [Source::Xml]);
    assert_eq!(list_sources(Kind::Plain, b"<?xml encoding='gbk'?><meta charset='big5'/>"), []);
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "<", ">", "</", "<!--", "-->", "--!>", "<meta ", "<meta", "charset", "=", "\"", "'", " ", "/", "gbk", "x", "<script>",
    "</script>", "<p>", "content=", "http-equiv=content-type ", "<?xml ", "encoding", "<meta charset=big5>",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn short_scan_matches_full_scan(fragments in vec(select(FRAGMENTS), 0..16)) {
        assert_scans_agree(&fragments.concat());
    }
}

fn assert_scans_agree(html: &str) {
    let page = Page::html(html.as_bytes(), None);
    let find_usable_offset = |declarations: Declarations| {
        declarations.iter().find(|it| it.is_markup() && it.charset.is_some()).and_then(Declaration::offset)
    };
    assert_eq!(
        find_usable_offset(find_declarations(&page)),
        find_usable_offset(find_all_declarations(&page)),
        "{html}"
    );
}
