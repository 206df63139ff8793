//! Each consumer's own parsing of the header and the meta, and the advice for its errors.

use mojiscope::charset::Charset::{self, *};
use mojiscope::diff::{self, Change};
use mojiscope::http::{ContentType, Kind, Page, RawContentType};
use mojiscope::rules::{self, Diagnosis, Settings, Verdict};

const TEXT: &str = "<p>La bibliothèque ferme à midi en été.";

/// Calls `inspect` with the page that has the Content-Type fields `values`.
fn with_page<T>(values: &[&str], body: &[u8], inspect: impl FnOnce(&Page) -> T) -> T {
    let lines: String = values.iter().map(|value| format!("Content-Type: {value}\r\nServer: test\r\n")).collect();
    let parsed = ContentType::extract(values.iter().map(|value| value.as_bytes()));
    inspect(&Page {
        kind: parsed.as_ref().and_then(|it| Kind::of_media_type(&it.media_type)).unwrap_or(Kind::Html),
        raw_content_type: Some(RawContentType::Lines(lines.as_bytes())),
        ..Page::html(body, parsed.as_ref().and_then(|it| it.charset.as_deref()))
    })
}

fn create_settings(reader: &str) -> Settings {
    Settings { reader: reader.parse().unwrap(), ..Settings::default() }
}

fn diagnose(reader: &str, values: &[&str], body: impl AsRef<[u8]>) -> Diagnosis {
    with_page(values, body.as_ref(), |page| rules::diagnose(page, &create_settings(reader)))
}

#[test]
fn each_consumer_parses_the_header_by_its_own_rules() {
    let cases: &[(&[&str], [Charset; 3])] = &[
        (&["text/html; CHARSET=koi8-r"], [Koi8R, Windows1252, Koi8R]),
        (&["text/html; charset =koi8-r"], [Utf8, Windows1252, Koi8R]),
        (&["text/html charset=koi8-r"], [Koi8R, Koi8R, Latin1]),
        (&["text/html; charset='koi8-r'"], [Koi8R, Windows1252, Koi8R]),
        (&["text/html; charset=\"koi8-r\""], [Koi8R, Koi8R, Koi8R]),
        (&["text/html; charset=koi8-r; charset=latin2"], [Koi8R, Koi8R, Iso8859_2]),
        (&["text/html; xcharset=koi8-r"], [Utf8, Koi8R, Latin1]),
        (&["text/html; charset="], [Utf8, Windows1252, Utf8]),
        (&["text/html; charset=koi8-r", "text/html"], [Utf8, Windows1252, Utf8]),
        (&["text/html", "text/html; charset=koi8-r"], [Koi8R, Koi8R, Koi8R]),
        (&["text/xml"], [Utf8, Utf8, Latin1]),
        (&["application/xml"], [Utf8, Utf8, Utf8]),
        (&["application/xhtml+xml"], [Utf8, Windows1252, Utf8]),
        (&[], [Utf8, Windows1252, Utf8]),
    ];
    for (values, expected) in cases {
        let actual = ["jsoup", "nutch", "requests"].map(|reader| diagnose(reader, values, TEXT).read_as);
        assert_eq!(actual, *expected, "{values:?}");
    }
}

#[test]
fn each_consumer_parses_the_meta_by_its_own_rules() {
    // Without a meta, jsoup defaults to UTF-8, Nutch defaults to windows-1252, and Tika detects UTF-8.
    for (head, expected) in [
        ("<meta id=a charset=koi8-r>", [Koi8R, Windows1252, Koi8R]),
        ("<meta charset=koi8-r/>", [Utf8, Koi8R, Koi8R]),
        ("<meta charset=koi8-r><meta http-equiv=content-type content='a;charset=latin2'>", [Koi8R, Iso8859_2, Koi8R]),
        ("<meta charset='koi8-r' http-equiv=content-type content='a;charset=latin2'>", [Iso8859_2, Iso8859_2, Koi8R]),
        ("<meta http-equiv=content-type content='a;charset=none'><meta charset=koi8-r>", [Koi8R, Windows1252, Koi8R]),
        ("<meta charset=none><meta charset=koi8-r>", [Utf8, Windows1252, Koi8R]),
        ("<meta name=description content='Set charset=koi8-r'>", [Utf8, Windows1252, Koi8R]),
        ("<meta charset='koi8&#45;u'>", [Koi8U, Koi8R, Utf8]),
        ("<meta charset=cp1251>", [Windows1251, Windows1251, Utf8]),
        ("<meta charset=x-user-defined>", [Utf8, Windows1252, Windows1252]),
        ("<!-- <meta charset=koi8-r> --><meta charset=latin2>", [Iso8859_2, Koi8R, Iso8859_2]),
        ("<!--\n<meta charset=koi8-r>\n--><meta charset=latin2>", [Iso8859_2, Koi8R, Koi8R]),
    ] {
        for media_type in ["text/html", "application/xhtml+xml"] {
            let body = format!("<html><head>{head}</head>{TEXT}");
            let actual = ["jsoup", "nutch", "tika"].map(|reader| diagnose(reader, &[media_type], &body).read_as);
            assert_eq!(actual, expected, "{media_type}: {head}");
        }
    }
}

#[test]
fn tika_detects_from_a_prefix_and_has_one_latin_model() {
    let padding = " ".repeat(16 * 1024);
    for (text, charset, expected) in [
        (format!("{}{TEXT}", &padding[100..]), Utf8, Utf8),
        (format!("{padding}{TEXT}"), Utf8, Latin1),
        (format!("\r\n{padding}{TEXT}"), Utf8, Windows1252),
        (format!("{TEXT} “Merci”"), Windows1252, Latin1),
        (format!("{TEXT}\r\n“Merci”"), Windows1252, Windows1252),
        (format!("{TEXT} 3 €"), Iso8859_15, Iso8859_15),
        ("<p>Knihovna je v létě otevřena každý čtvrtek až do večera.".to_owned(), Windows1250, Latin1),
        ("<p>図書館は夏の間、正午に閉まります。".to_owned(), EucJp, EucJp),
    ] {
        let diagnosis = diagnose("tika", &[&format!("text/html; charset={charset}")], charset.encode(&text).unwrap());
        assert_eq!(diagnosis.read_as, expected, "{}", text.trim());
        assert_eq!(diagnosis.verdict == Verdict::Damaged, charset != expected, "{}", text.trim());
    }
}

#[test]
fn a_page_on_which_chromium_and_the_standard_differ_is_risky() {
    for head in [
        "<meta charset=utf-8 charset=latin2>".to_owned(),
        "<meta charset='latin&#50;'><meta charset=utf-8>".to_owned(),
        "<meta charset='utf&#x2d;8'>".to_owned(),
        "<meta http-equiv=content-type content='text/html&#59; charset&#61;utf-8'>".to_owned(),
        "<meta http-equiv=content-type content='text/html; charset=utf-8\"'>".to_owned(),
        "<title><meta charset=utf-8></title>".to_owned(),
        format!("<body>{}<meta charset=utf-8>", " ".repeat(1010)),
    ] {
        assert_eq!(diagnose("browser", &["text/html"], format!("{head}{TEXT}")).verdict, Verdict::Risky, "{head}");
    }
    let json = diagnose("browser", &["application/json; charset=latin2"], r#"{"name": "bibliothèque"}"#);
    assert_eq!(json.verdict, Verdict::Risky);
    assert!(json.findings[0].message.contains("Chromium"), "{json:?}");
    let repeated = format!("<meta charset=utf-8 charset=UTF8>{TEXT}");
    assert_eq!(diagnose("browser", &["text/html"], repeated).verdict, Verdict::Clean);
}

#[test]
fn only_a_correct_page_gets_advice_for_the_client() {
    for (reader, value, head, rule, advice) in [
        ("requests", "text/html", "<meta charset=utf-8>", "client-misdecoding", "response.encoding"),
        ("requests", "text/xml", "", "client-misdecoding", "response.encoding"),
        ("nutch", "text/html; Charset=utf-8", "", "client-misdecoding", "parser.character.encoding.default"),
        ("tika", "text/html; charset=utf-8", "<!--<meta charset=latin2>-->", "client-misdecoding", "browsers ignore"),
        ("tika", "text/html; charset=utf-8", "<meta charset=latin2>", "utf8-in-legacy-page", "meta says latin2"),
        ("requests", "text/html; charset=latin2", "<meta charset=utf-8>", "utf8-in-legacy-page", "header says latin2"),
        ("requests", "text/html", "", "undeclared-charset", "no declaration"),
    ] {
        let findings = diagnose(reader, &[value], format!("{head}{TEXT}")).findings;
        assert_eq!(findings.iter().map(|it| &*it.rule).collect::<Vec<_>>(), [rule], "{reader}: {value} {head}");
        assert!(findings[0].message.contains(advice), "{}", findings[0].message);
    }
}

#[test]
fn missing_meta_names_a_header_that_the_consumer_ignores() {
    let findings = diagnose("tika", &["text/html; charset=utf-8"], TEXT).findings;
    assert!(findings[0].message.starts_with("the header says utf-8, but no meta does"), "{findings:?}");
}

#[test]
fn a_narrow_label_is_widened_to_one_that_the_consumer_supports() {
    for (reader, label, charset, text, advice) in [
        ("browser", "Shift_JIS", ShiftJis, "図書館は①番の建物です。", "declare windows-31j"),
        ("requests", "Shift_JIS", ShiftJis, "図書館は①番の建物です。", "declare ms932"),
        ("jsoup", "EUC-JP", EucJp, "図書館は①番の建物です。", "convert to UTF-8"),
        ("jsoup", "gb2312", Gbk, "图书馆旁边有一座瞭望台。", "declare GBK"),
        ("jsoup", "latin1", Windows1252, "La “bibliothèque”", "declare windows-1252"),
    ] {
        let body = charset.encode(&format!("<meta charset={label}><p>{text}")).unwrap();
        let findings = diagnose(reader, &[&format!("text/html; charset={label}")], body).findings;
        assert_eq!(findings[0].rule, "narrow-label");
        assert!(findings[0].message.ends_with(advice), "{}", findings[0].message);
    }
}

#[test]
fn diff_detects_a_header_change_that_affects_only_one_consumer() {
    for (reader, before, after, expected) in [
        ("nutch", "text/html; charset=utf-8", "text/html; Charset=utf-8", Change::Harmful),
        ("nutch", "text/html; charset=utf-8", "text/html;charset=UTF-8", Change::Unchanged),
        ("requests", "application/xml", "text/xml", Change::Harmful),
    ] {
        let (body, settings) = (TEXT.as_bytes(), create_settings(reader));
        let comparison =
            with_page(&[before], body, |old| with_page(&[after], body, |new| diff::compare(old, new, &settings)));
        assert_eq!(comparison.verdict, expected, "{before} -> {after}");
    }
}
