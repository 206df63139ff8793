use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::mojibake::Step;

const SENTENCES: [&str; 9] = [
    "Le marché reste fermé à cause de l’orage, désolé",
    "Die Brücke über den Fluss ist für Fußgänger geöffnet",
    "Zażółć gęślą jaźń, a później wróć do domu",
    "Сегодня магазин работает только вечером",
    "Το μουσείο είναι ανοιχτό κάθε μέρα",
    "今日は天気がいいので公園を散歩します。",
    "오늘은 날씨가 좋아서 공원을 산책합니다.",
    "这家商店每天早上八点开门。",
    "It’s stuffed and fixed, so we’ll succeed 😀 today",
];

/// Returns the matches in `run` that are damage.
fn find_damage(run: &str) -> Vec<EscapeMatch> {
    let mut matches = find_escapes(run, &RunContext::new(&Default::default));
    matches.retain(|found| found.inversion.compute_score(run) >= MIN_ESCAPE_SCORE);
    matches
}

/// Returns the original text of `run`, which must have damage in exactly one notation.
fn restore(run: &str) -> Option<String> {
    let matches = find_damage(run);
    assert_eq!(matches.len(), 1, "{run}");
    matches[0].inversion.restore_run(run)
}

fn encode_with(form: &form::EscapeForm, text: &str) -> String {
    let encode = |character: char| Some(character).filter(|it| !it.is_ascii()).and_then(|it| form.encode_character(it));
    text.chars().map(|character| encode(character).unwrap_or_else(|| character.into())).collect()
}

#[test]
fn reverses_the_forward_function_of_each_notation() {
    let mut escapes: Vec<_> = FORMS.iter().map(|form| form.escape).chain([Escape::EncodedWord]).collect();
    escapes.dedup();
    for (escape, sentence) in escapes.into_iter().flat_map(|escape| SENTENCES.map(|sentence| (escape, sentence))) {
        let run = escape.escape_bytes(sentence.as_bytes());
        assert_eq!(restore(&run).as_deref(), Some(sentence), "{run}");
        assert_eq!(find_damage(&run)[0].inversion.chain.0, [Step::Escaped { escape }], "{run}");
    }
}

#[test]
fn decodes_all_of_a_notation() {
    for (run, expected) in [
        ("it=E2=\n=80=99s a=3Db, in the eve=\r\nning=20", "it’s a=b, in the evening "),
        (r"b'l\'\xc3\xa9t\xc3\xa9\nest l\xc3\xa0'", "l'été\nest là"),
        (r"caf\xe9 isn\u2019t open", "café isn’t open"),
        (r"Visit our caf\\u00e9 today", "Visit our café today"),
        ("the caf%25C3%25A9 at https://example.org/%C3%A9", "the café at https://example.org/%C3%A9"),
        ("caf%C3%A9+cr%C3%A8me", "café crème"),
        ("=?utf-8?Q?caf=C3?= =?utf-8?Q?=A9_noir?= =?iso-8859-1?B?IGNy6G1l?=", "café noir crème"),
        ("Tom &amp;amp; J&eacute;r&ocircme", "Tom & Jérôme"),
        ("le cafeacute; est fermeacute; amp; vide", "le café est fermé & vide"),
        (r"the caf\u00c3\u00a9 is open", "the café is open"),
        ("Die Br=FCcke ist f=FCr Fu=DFg=E4nger ge=F6ffnet", "Die Brücke ist für Fußgänger geöffnet"),
        ("%EC%E0%E3%E0%E7%E8%ED %F0%E0%E1%EE%F2%E0%E5%F2 %E2%E5%F7%E5%F0%EE%EC", "магазин работает вечером"),
    ] {
        assert_eq!(restore(run).as_deref(), Some(expected));
    }
}

#[test]
fn gives_no_original_if_a_remainder_is_left_or_the_result_is_implausible() {
    for run in [
        "d=C3=A9j=C3=A0 ferm=C3=A",
        r"\u041c\u0438\u04",
        r"smile \ud83d today",
        r"the caf\u0378 is open",
        r"the caf\u0435 is open",
        "=?utf-8?Q?caf=C3=A9_no",
        "the caf&#233; isn&#82...",
    ] {
        assert_eq!(restore(run), None, "{run}");
    }
}

#[test]
fn code_urls_names_and_examples_are_not_damage() {
    for run in [
        "stuffed, rebuffed, fixed and exceeded in Quebec",
        "users wu2198 and liu0123, commit 3fu00e9a1c and 0xc30xa9",
        "Closes issue #233; see the hearing; it took 30 amp; fine",
        "lang=DE and color=FF00CC at 100%Fat",
        "see https://example.org/caf%C3%A9 or caf%C3%A9.html",
        r#"name = "caf\u00e9";"#,
        r#"{"name": "caf\u00e9 cr\u00e8me"}"#,
        r"greeting=Un caf\u00e9 tr\u00e8s chaud",
        r"open C:\data\u00e9\303\251 and match [\u0400-\u04ff]+",
        "write &lt; for < and &gt; for >.",
        "café becomes caf%C3%A9 there",
        r"the escape \u00e9 has six bytes",
        "the tags <dd> and <dt>",
    ] {
        assert!(find_damage(run).is_empty(), "{run}");
    }
}

#[test]
fn finds_an_unknown_form_by_its_recurrence() {
    let score = |run: &str| {
        find_unknown_escapes(run, &RunContext::new(&Default::default)).map_or(0, |(_, found)| found.compute_score(run))
    };
    for run in [
        "Die Br[U+00FC]cke ist f[U+00FC]r G[U+00E4]ste ge[U+00F6]ffnet",
        "Die Br_C3_BCcke ist f_C3_BCr G_C3_A4ste ge_C3_B6ffnet",
        "Die Br{252}cke ist f{252}r G{228}ste ge{246}ffnet",
    ] {
        assert!(score(run) >= MIN_UNKNOWN_ESCAPE_SCORE, "{run}");
    }
    assert!(score("as shown[233] and noted[241], see table_200_rows or item[250].name") < MIN_UNKNOWN_ESCAPE_SCORE);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_form_is_reversed_exactly_or_gives_no_original(
        form in prop::sample::select(FORMS),
        sentence in prop::sample::select(&SENTENCES[..]),
        skipped_count in 0..20usize,
        length in 4..60usize,
    ) {
        let original: String = sentence.chars().skip(skipped_count).take(length).collect();
        let run = encode_with(&form, &original);
        for restored in find_damage(&run).iter().filter_map(|found| found.inversion.restore_run(&run)) {
            prop_assert_eq!(&restored, &original, "{}", run);
        }
    }

    #[test]
    fn arbitrary_syntax_never_panics(run in r#"([\\%=&#;<>?'"_{} \nux+bé日]|[0-9a-fA-F]{2}|amp;|u00|=\?utf-8\?Q\?|\\xc3\\xa9){0,24}"#) {
        let (unescaped, chain) = unescape_text(&run);
        prop_assert!(unescaped == run || !chain.0.is_empty());
        find_unknown_escapes(&run, &RunContext::new(&Default::default));
    }
}
