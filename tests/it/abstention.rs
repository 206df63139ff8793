//! Damage that resembles a known chain is reported without an original text.

use mojiscope::charset::Charset::{Ibm850, Latin1, Macintosh, Windows1252};
use mojiscope::http::Page;
use mojiscope::rules::{Settings, Severity, Verdict, diagnose};

fn misdecode(text: &str) -> String {
    Windows1252.decode(text.as_bytes()).into_owned()
}

fn get_verdict(body: impl AsRef<[u8]>) -> Verdict {
    let body = [b"<meta charset=utf-8>", body.as_ref()].concat();
    diagnose(&Page::html(&body, Some("UTF-8")), &Settings::default()).verdict
}

/// Asserts that `body` is damaged, and returns the concatenated original texts of its errors.
fn list_proposals(body: impl AsRef<[u8]>) -> String {
    let diagnosis = diagnose(&Page::html(body.as_ref(), Some("UTF-8")), &Settings::default());
    assert_eq!(diagnosis.verdict, Verdict::Damaged);
    let errors = diagnosis.findings.iter().filter(|finding| finding.severity == Severity::Error);
    errors.flat_map(|finding| &finding.samples).filter_map(|it| it.meant.as_deref()).collect()
}

/// Returns the payload after `repair`.
fn repair_body(body: impl AsRef<[u8]>) -> String {
    crate::repair_payload::repair_page("text/html; charset=utf-8", body).text().to_owned()
}

#[test]
fn lower_cased_mojibake_is_not_decoded_to_another_character() {
    for (clean, original) in [("圖書館星期一不開放。", "使用者手冊"), ("도서관은 월요일에 쉽니다.", "다음으로")]
    {
        let proposals = list_proposals(format!("<p>{clean} École</p><p>{}</p>", misdecode(original).to_lowercase()));
        assert!(proposals.chars().all(|it| original.contains(it) || it == '\u{fffd}'), "{proposals}");
        assert_eq!(list_proposals(format!("<p>{clean} École</p><p>{}</p>", misdecode(original))), original);
    }
}

#[test]
fn an_invalid_byte_in_a_utf8_word_or_in_binary_data_is_not_legacy_text() {
    for invalid_bytes in [&b"\xd0\xb0.K7c\xf4-7,"[..], b" 7`k`\xb4-k/7"] {
        let body = ["<p>Библиотека открыта каждый день.<p>Новая книг".as_bytes(), invalid_bytes].concat();
        assert_eq!(list_proposals(body), "");
    }
}

#[test]
fn a_text_node_with_a_byte_edit_has_no_legacy_text() {
    let body =
        [b"<p>sayfa\xe2\xa012, ", "“".as_bytes(), b"k\xe3\xbct\xe3\xbcphane kap\xe4\xb1s\xe4\xb1 a\xe3\xa7\xe4\xb1k"];
    let proposals = list_proposals(["<p>Kütüphane bugün açık değil.".as_bytes(), &body.concat()].concat());
    assert!(proposals.chars().all(|it| "\u{a0}üıç".contains(it)), "{proposals}");
}

#[test]
fn an_incomplete_sequence_rejects_its_run() {
    let stored =
        Latin1.decode("những tài liệu nền tảng".as_bytes()).replace(|it| ('\u{80}'..'\u{a0}').contains(&it), "");
    let body = format!("<p>The “basic” documents — a “short” list…</p><p>Documents ({stored})</p>");
    assert_eq!(get_verdict(&body), Verdict::Damaged);
    assert_eq!(repair_body(&body), body);
}

#[test]
fn a_character_on_which_related_code_pages_differ_is_not_guessed() {
    let sentence = "<p>Både små og større bøker står på hylla når du går inn døra, før du får låne dem.</p>";
    let original = format!("{}<p>Vi har stasjonære maskiner.</p>", sentence.repeat(30));
    let repaired = repair_body(&*Ibm850.decode(&Macintosh.encode(&original).unwrap()));
    assert!(repaired.contains("stasjonære") || repaired.contains("stasjon¥re"), "{repaired}");
}

#[test]
fn a_coincidental_sequence_in_unexplained_damage_is_not_decoded() {
    let noise = "<p>Þ¤ð¦þ±Ð¬ý ¦ÞðÐ¤¤þ÷Ý ÷þ¤Ý¦¦ðÞ ¬¬ýÞ÷ð¤Ð ±÷Ýþ¦¦ÞÞð ¤÷ðÝý¦¬Þ ÞÞ÷¦ý¬ðÝ</p>";
    assert_eq!(list_proposals(format!("{noise}<p>Â¶Â¾</p><p>–ß‚é</p>")), "");
}

#[test]
fn words_of_private_use_characters_are_damage_and_icons_are_not() {
    let encode = |it: char| if it == ' ' { it } else { char::from_u32(0xf000 + it as u32 % 0x100).unwrap() };
    let words: String = "книги можно вернуть в любой день недели".chars().map(encode).collect();
    assert_eq!(list_proposals(format!("<p>{words}")), "");
    assert_eq!(get_verdict("<p>Rating: \u{f005}\u{f005}\u{f005}\u{f123}\u{f006} \u{f09a} \u{f099}"), Verdict::Clean);
}

#[test]
fn text_with_swapped_utf16_bytes_is_damage() {
    let swapped: Vec<u16> = "خانه".encode_utf16().map(u16::swap_bytes).collect();
    assert_eq!(list_proposals(format!("<p>کتابخانه امروز باز است<p>{}", String::from_utf16_lossy(&swapped))), "");
    assert_eq!(get_verdict("<p>\u{3000}\u{3000}一开始图书馆只有一间阅览室。"), Verdict::Clean);
}

#[test]
fn cjk_punctuation_is_not_proposed_for_a_latin_page() {
    let quotation = "<p>The so-called ã\u{80}\u{9c}reading roomã\u{80}\u{9d} is closed.</p>";
    let body = format!("<p>Le cafÃ(c) est fermÃ(c), la mÃ(c)diathÃ(c)que aussi.</p>{}", quotation.repeat(3));
    assert_eq!(list_proposals(quotation), "");
    assert_eq!(list_proposals(body), "");
}

#[test]
fn words_of_unassigned_code_points_are_damage() {
    let words = (0..8).map(|index| (0..3).filter_map(move |it| char::from_u32(0x38000 + index * 97 + it * 31)));
    let text: String = words.flat_map(|word| word.chain([' '])).collect();
    assert_eq!(list_proposals(format!("<p>{text}")), "");
}

#[test]
fn one_legacy_word_does_not_turn_no_break_spaces_into_its_charset() {
    let spacers = "<div>\u{a0}</div><p>The hall is open on all days of the week.</p><div>&nbsp;</div>".repeat(12);
    let page = format!("<script>/* hidden once itÕs been shown */</script>{spacers}<p>© The Library</p>");
    let proposals = list_proposals(misdecode(&page));
    assert!(proposals.chars().all(|character| page.contains(character)), "{proposals}");
}

#[test]
fn a_no_break_space_does_not_keep_a_short_word_of_its_run_from_being_repaired() {
    let original = "<p>Библиотека открыта каждый день, кроме воскресенья.<p>Читальный зал находится на втором этаже.\
                    <td>\u{a0}3. Книги и журналы выдают на неделю.";
    let bytes = mojiscope::charset::Charset::Iso8859_5.encode(original).unwrap();
    let page = format!("<meta charset=utf-8>{}", Windows1252.decode(&bytes));
    assert_eq!(repair_body(page), format!("<meta charset=utf-8>{original}"));
}
