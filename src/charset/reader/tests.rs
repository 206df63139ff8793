use super::*;
use crate::charset::Charset::*;
use crate::charset::declaration;
use crate::page::Kind;

fn select_method(reader: &str, page: &Page) -> DecodingMethod {
    reader.parse::<Reader>().unwrap().select_encoding(page, &declaration::find_declarations(page)).method
}

/// Returns the charset that each reader selects, in the order of `Reader::all`, with `?` for detection.
fn list_selected_charsets(body: &str, header: Option<&str>) -> String {
    let page = Page::html(body.as_bytes(), header);
    let name = |reader: Reader| {
        reader.select_encoding(&page, &declaration::find_declarations(&page)).decoding().map(|it| it.charset.name())
    };
    Reader::all().map(|reader| name(reader).unwrap_or("?")).collect::<Vec<_>>().join(" ")
}

fn resolve_decoding(reader: &str, label: &str) -> Decoding {
    match select_method(reader, &Page::html(b"", Some(label))) {
        DecodingMethod::Decodes(decoding) => decoding,
        DecodingMethod::Detects { .. } => panic!("{reader} does not know {label}"),
    }
}

#[test]
fn readers_differ_in_declaration_precedence() {
    assert_eq!(
        list_selected_charsets("\u{feff}<meta charset=big5>", Some("gbk")),
        "UTF-8 Big5 GBK UTF-8 Big5 gb18030 GBK Big5"
    );
}

#[test]
fn readers_have_their_own_defaults() {
    assert_eq!(
        list_selected_charsets("<p>", None),
        "? ISO-8859-1 ISO-8859-1 UTF-8 ? windows-1252 ISO-8859-1 ISO-8859-1"
    );
}

#[test]
fn readers_differ_in_search_limit() {
    let late = format!("<head><!--{}--><meta charset=gbk>", " ".repeat(6000));
    assert_eq!(list_selected_charsets(&late, None), "GBK GBK ISO-8859-1 UTF-8 GBK gb18030 ISO-8859-1 GBK");
    let in_body = late.replace("head", "body");
    assert_eq!(list_selected_charsets(&in_body, None), "? GBK ISO-8859-1 UTF-8 GBK gb18030 ISO-8859-1 ISO-8859-1");
}

#[test]
fn only_regex_searches_match_a_commented_meta() {
    let html = "<!-- <meta charset=big5> --><meta charset=gbk>";
    assert_eq!(list_selected_charsets(html, None), "GBK GBK GBK GBK GBK Big5 ISO-8859-1 GBK");
}

#[test]
fn an_unknown_label_stops_some_readers() {
    assert_eq!(
        list_selected_charsets("<meta charset=gbk>", Some("nonsense")),
        "GBK GBK ISO-8859-1 GBK GBK gb18030 UTF-8 GBK"
    );
}

#[test]
fn browser_prefers_a_meta_element_to_a_meta_in_a_script() {
    let script = "<script>'<meta charset=big5>'</script>";
    assert!(list_selected_charsets(script, None).starts_with("Big5"));
    assert!(list_selected_charsets(&format!("{script}<meta charset=gbk>"), None).starts_with("GBK"));
}

#[test]
fn browser_detects_utf8_only_for_a_file() {
    let served = Page::html(b"", None);
    assert_eq!(select_method("browser", &served), DecodingMethod::Detects { detects_utf8: false });
    assert_eq!(
        select_method("browser", &Page { head_known: false, ..served }),
        DecodingMethod::Detects { detects_utf8: true }
    );
    assert_eq!(select_method("browser", &Page { kind: Kind::Xml, ..served }), DecodingMethod::Decodes(Utf8.into()));
}

#[test]
fn literal_labels_exclude_superset_extensions() {
    for (label, charset, shared, added) in [
        ("iso-8859-1", Windows1252, "é", "“"),
        ("us-ascii", Windows1252, "e", "é"),
        ("iso-8859-9", Windows1254, "ğ", "€"),
        ("tis-620", Windows874, "ก", "…"),
        ("gb2312", Gbk, "望", "瞭"),
        ("gbk", Gb18030, "瞭", "😀"),
        ("shift_jis", ShiftJis, "表ｱ", "①"),
        ("euc-jp", EucJp, "表ｱ", "①"),
        ("euc-kr", EucKr, "한", "똠"),
        ("big5", Big5, "許", "碁"),
    ] {
        let encode = |text: &str| charset.to_encoding_rs().unwrap().encode(text).0.into_owned();
        let (start, bytes) = (encode(shared).len(), encode(&format!("{shared}{added}{shared}")));
        let subset = resolve_decoding("header-indexer", label);
        assert_eq!(subset.find_first_difference(&bytes), Some(start..bytes.len() - start), "{label}");
        let text = subset.decode(&bytes);
        assert!(text.starts_with(shared) && text.ends_with(shared) && !text.contains(added), "{label}: {text}");
        assert_eq!(resolve_decoding("browser", label).find_first_difference(&bytes), None, "{label}");
    }
}

#[test]
fn java_and_python_have_their_own_names_and_tables() {
    assert_eq!(resolve_decoding("requests", "Latin-1").charset, Latin1);
    assert_eq!(resolve_decoding("jsoup", "cp850").charset, Ibm850);
    assert_eq!(resolve_decoding("jsoup", "macintosh").charset, Utf8);
    assert_eq!(resolve_decoding("jsoup", "utf-16").charset, Utf16Be);
    assert_eq!(resolve_decoding("nutch", "latin1").decode(b"\x93\x81"), "“\u{fffd}");
}

#[test]
fn requests_keeps_the_byte_order_mark() {
    assert_eq!(resolve_decoding("requests", "utf-8").decode(b"\xef\xbb\xbfa"), "\u{feff}a");
    assert_eq!(resolve_decoding("browser", "utf-8").decode(b"\xef\xbb\xbfa"), "a");
}

#[test]
fn unknown_name_error_lists_the_readers() {
    assert!("lynx".parse::<Reader>().unwrap_err().to_string().contains("browser, meta-indexer"));
}
