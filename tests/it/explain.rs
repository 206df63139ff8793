//! `explain`, and the chain search behind it.

use mojiscope::charset::Charset::{self, *};
use mojiscope::mojibake::{Chain, Step, explain};

use crate::support::Sandbox;

pub const SENTENCES: &[(&str, Charset)] = &[
    ("Die Brücke über den Fluss wird im März für größere Fahrzeuge geöffnet", Windows1252),
    ("Příští týden otevřeme novou čítárnu pro děti i jejich rodiče", Windows1250),
    ("Książki można oddać w każdy piątek przed południem", Iso8859_2),
    ("Kütüphane yarın sabah öğrenciler için açık olacak ve giriş ücretsiz", Windows1254),
    ("Skaitykla šią savaitę dirbs ilgiau, o knygų grąžinti nereikės", Windows1257),
    ("Библиотека будет открыта завтра с девяти часов утра", Windows1251),
    ("Новое расписание поездов действует с первого марта", Koi8R),
    ("Η βιβλιοθήκη θα είναι ανοιχτή αύριο το πρωί", Windows1253),
    ("הספרייה תהיה פתוחה מחר בבוקר לכל התלמידים", Windows1255),
    ("ستكون المكتبة مفتوحة غدا في الصباح لجميع الطلاب", Windows1256),
    ("ห้องสมุดจะเปิดให้บริการในวันพรุ่งนี้", Windows874),
    ("图书馆明天上午九点开放，欢迎大家前来阅读", Gbk),
    ("圖書館明天上午九點開放，歡迎大家前來閱讀", Big5),
    ("図書館は明日の朝九時から開いています", ShiftJis),
    ("도서관은 내일 아침 아홉 시에 문을 엽니다", EucKr),
];

fn garble(text: &str, steps: &[(Charset, Charset)]) -> (String, Chain) {
    let chain = Chain(steps.iter().map(|&(written, read)| Step::Misread { written, read }).collect());
    (chain.stages(text).pop().unwrap().text, chain)
}

#[test]
fn utf8_decoded_with_any_lossless_code_page_is_repaired() {
    for (sentence, _) in SENTENCES {
        for read in [Windows1252, Latin1, Windows1250, Windows1251, Iso8859_2, Koi8R, Ibm866, Ibm437, Macintosh] {
            let (garbled, _) = garble(sentence, &[(Utf8, read)]);
            assert_eq!(explain(&garbled).repaired, *sentence, "read as {read}: {garbled}");
        }
    }
}

#[test]
fn legacy_text_decoded_as_windows_1252_is_repaired() {
    for &(sentence, written) in &SENTENCES[1..] {
        let (garbled, _) = garble(sentence, &[(written, Windows1252)]);
        assert_eq!(explain(&garbled).repaired, sentence, "written as {written}: {garbled}");
    }
}

#[test]
fn chains_of_up_to_three_steps_are_identified() {
    let western = (Utf8, Windows1252);
    let chains: [&[_]; 4] = [
        &[western; 3],
        &[(Windows1251, Windows1252), western],
        &[western, (Utf8, Windows1251)],
        &[(Windows1251, Koi8R)],
    ];
    for steps in chains {
        let (garbled, chain) = garble(SENTENCES[5].0, steps);
        let explanation = explain(&garbled);
        assert_eq!((&*explanation.repaired, explanation.chain), (SENTENCES[5].0, chain));
    }
}

#[test]
fn escapes_and_small_losses_are_reversed() {
    for (garbled, expected) in [
        ("a caf&Atilde;&copy; &amp; a bar", "a café &amp; a bar"),
        ("the caf%C3%A9 is open", "the café is open"),
        (r"the caf\u00c3\u00a9 is open", "the café is open"),
        ("well done í\u{a0}½í¸€", "well done 😀"),
        ("dÃ©jÃ vu", "déjà vu"),
        ("crã¨me brã»lã©e", "crème brûlée"),
        ("un caf茅 tr猫s chaud", "un café très chaud"),
        ("Wir wünschen viel VergnÃ¼gen", "Wir wünschen viel Vergnügen"),
    ] {
        assert_eq!(explain(garbled).repaired, expected);
    }
}

#[test]
fn lost_characters_are_not_guessed() {
    for (garbled, expected_text) in
        [("he said â€œyesâ€\u{fffd}", "he said “yes\u{fffd}"), ("Geb\u{fffd}hr", "Geb\u{fffd}hr"), ("mo?na", "mo?na")]
    {
        let explanation = explain(garbled);
        assert_eq!((&*explanation.repaired, explanation.chain.is_reversible()), (expected_text, false));
    }
}

#[test]
fn correct_text_is_unchanged() {
    let unusual_texts = [
        "ATÉ AMANHÃ»",
        "Það er þungt",
        "„Gruß“",
        "x∈ℝ, ∂²/∂t²",
        "┌─┬─┐",
        "¯\\_(ツ)_/¯",
        "Ø15 × Ø28 × Ø40",
        "/caf%C3%A9?a=1",
        "",
    ];
    for text in SENTENCES.iter().map(|(sentence, _)| *sentence).chain(unusual_texts) {
        let explanation = explain(text);
        assert_eq!((&*explanation.repaired, explanation.chain), (text, Chain::default()));
    }
}

#[test]
fn the_command_takes_an_argument_or_any_bytes_on_stdin() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&["explain", "--format", "jsonl", "cafÃ©"]).rows("text");
    assert_eq!((&rows[0]["repaired"], &rows[0]["stages"][0]["hex"]), (&"café".into(), &"63 61 66 c3 a9".into()));
    let rows = sandbox.run_with_stdin(&["explain", "--format", "jsonl", "-"], b"Gr\xfc\xdfe").rows("text");
    assert_eq!(rows[0]["repaired"], "Grüße");
}

#[test]
fn garbled_text_exits_with_1() {
    let sandbox = Sandbox::new();
    sandbox.run(&["explain", "café"]).assert_exit_code(0);
    sandbox.run(&["explain", "cafÃ©"]).assert_exit_code(1);
    sandbox.run(&["explain", "cafÃ©", "--fail-on", "never"]).assert_exit_code(0);
}
