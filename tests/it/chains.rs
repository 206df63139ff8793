//! Properties of the chain search: it reverses a chain exactly or gives no original, and it never invents a letter.

use mojiscope::charset::Charset::{self, *};
use mojiscope::http::Page;
use mojiscope::mojibake::{ByteEdit, Chain, Cleanup, Loss, Step, explain, explain_bytes};
use mojiscope::rules::{Settings, Severity, Verdict, diagnose};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::explain::SENTENCES;

const LOST_CHARACTER: char = char::REPLACEMENT_CHARACTER;

const CLEANUPS: [Cleanup; 7] = [
    Cleanup::ControlsDropped,
    Cleanup::Uppercased,
    Cleanup::Nfd,
    Cleanup::Nfkc,
    Cleanup::Nfkd,
    Cleanup::QuotesStraightened,
    Cleanup::AccentsStripped,
];

fn create_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() }
}

fn create_utf8_misdecoding(read: Charset) -> Step {
    Step::Misread { written: Utf8, read }
}

/// Generates a sentence and a registered chain that applies to it.
fn generate_case() -> impl Strategy<Value = (&'static str, Chain)> {
    let is_legacy = |charset: &Charset| charset.is_ascii_compatible() && ![Utf8, UserDefined, Ascii].contains(charset);
    let legacy_charsets: Vec<_> = Charset::ALL.iter().copied().filter(is_legacy).collect();
    let western = create_utf8_misdecoding(Windows1252);
    select(SENTENCES).prop_flat_map(move |(sentence, written)| {
        let chain = prop_oneof![
            select(legacy_charsets.clone()).prop_map(|read| vec![create_utf8_misdecoding(read)]),
            select(&[Windows1252, Latin1, Windows1251, Macintosh][..])
                .prop_map(move |read| vec![western, create_utf8_misdecoding(read)]),
            select(&[Windows1252, Latin1][..]).prop_map(move |read| vec![Step::Misread { written, read }]),
            select(&CLEANUPS[..]).prop_map(move |cleanup| vec![western, Step::Cleaned { cleanup }]),
            select(&[Loss::NoBreakSpace, Loss::LetterCase, Loss::Replacement, Loss::QuestionMark][..])
                .prop_map(move |loss| vec![western, Step::Lost { loss }]),
        ];
        chain.prop_map(move |steps| (sentence, Chain(steps)))
    })
}

/// Asserts that the findings on `stored` propose no text that `original` lacks. Returns the verdict.
fn check_proposals(original: &str, stored: &[u8]) -> Verdict {
    let body = [b"<meta charset=utf-8><p>", stored].concat();
    let diagnosis = diagnose(&Page::html(&body, Some("UTF-8")), &Settings::default());
    let errors = diagnosis.findings.iter().filter(|finding| finding.severity == Severity::Error);
    for proposed in errors.flat_map(|finding| &finding.samples).filter_map(|sample| sample.meant.as_deref()) {
        let is_in_original = |fragment: &str| original.to_lowercase().contains(fragment.to_lowercase().trim());
        assert!(
            proposed.split(LOST_CHARACTER).all(is_in_original),
            "{proposed:?} is not in {original:?}: {diagnosis:#?}"
        );
    }
    diagnosis.verdict
}

proptest! {
    #![proptest_config(create_config())]

    #[test]
    fn a_registered_chain_is_reversed_exactly_or_left_unexplained((sentence, chain) in generate_case()) {
        let stored = chain.stages(sentence).pop().unwrap().text;
        prop_assume!(stored != sentence);
        prop_assert_eq!(check_proposals(sentence, stored.as_bytes()), Verdict::Damaged, "{}: {}", chain, stored);
        let explanation = explain(&stored);
        if explanation.chain.is_reversible() && !explanation.unexplained {
            prop_assert_eq!(explanation.repaired.to_lowercase(), sentence.to_lowercase(), "{}: {}", chain, stored);
        }
    }

    #[test]
    fn random_byte_edits_yield_no_invented_character(
        (sentence, _) in select(SENTENCES),
        edits in prop::collection::vec((any::<Index>(), prop::option::of(0x20..0x7fu8)), 1..4),
        is_misread: bool,
    ) {
        // Each edit removes a non-ASCII byte or replaces it by ASCII, and so destroys one character.
        let mut bytes = sentence.as_bytes().to_vec();
        for (index, replacement) in edits {
            let offsets: Vec<_> = (0..bytes.len()).filter(|&offset| !bytes[offset].is_ascii()).collect();
            let offset = *index.get(&offsets);
            bytes.splice(offset..=offset, replacement);
        }
        let stored = if is_misread { Windows1252.decode(&bytes).into_owned().into_bytes() } else { bytes.clone() };
        let allowed_characters = [sentence, &String::from_utf8_lossy(&stored), &String::from_utf8_lossy(&bytes), "\u{fffd}"].concat();
        let explanation = explain_bytes(&stored);
        prop_assert!(explanation.repaired.chars().all(|character| allowed_characters.contains(character)), "{:?}", explanation);
    }
}

/// Best-fit mapping can leave nothing but ASCII signs and well-formed letters, so a short text may go undetected.
#[test]
fn best_fit_mapping_is_detected_in_most_sentences_and_yields_no_wrong_text() {
    let chain = Chain(vec![create_utf8_misdecoding(Ibm437), Step::Cleaned { cleanup: Cleanup::BestFit }]);
    let is_missed = |sentence: &&str| {
        check_proposals(sentence, chain.stages(sentence).pop().unwrap().text.as_bytes()) != Verdict::Damaged
    };
    let missed: Vec<_> = SENTENCES.iter().map(|&(sentence, _)| sentence).filter(is_missed).collect();
    assert!(missed.len() <= 1, "{missed:?}");
}

#[test]
fn byte_edits_are_named_and_reversed() {
    for (stored, original, edit) in [
        (
            &b"La porte est d\xc3\xa9j\xc3  ferm\xc3\xa9e, voil\xc3  pourquoi"[..],
            "La porte est déjà fermée, voilà pourquoi",
            ByteEdit::A0ToSpace,
        ),
        (
            b"Uczniowie mog\xc4\n czyta\xc4\x87 ksi\xc4\n\xc5\xbcki",
            "Uczniowie mogą czytać książki",
            ByteEdit::NelToLineFeed,
        ),
        (b"die b\xe3\xbccherei \xe3\xb6ffnet t\xe3\xa4glich", "die bücherei öffnet täglich", ByteEdit::Lowercased),
        (b"Die B\xc3\n\xbccherei ist ge\xc3\xb6ffnet", "Die Bücherei ist geöffnet", ByteEdit::LineBreakInserted),
    ] {
        let explanation = explain_bytes(stored);
        assert_eq!((&*explanation.repaired, explanation.chain), (original, [Step::BytesEdited { edit }].into()));
    }
}

#[test]
fn oem_mac_and_short_central_european_text_is_reversed() {
    for (original, written) in [
        ("Die Bücherei öffnet täglich für Schüler", Ibm850),
        ("A biblioteca não abre na próxima manhã", Macintosh),
        ("Czytelnia będzie zamknięta w piątek", Ibm852),
        ("Czytaj dalej na naszej stronie: Więcej", Windows1250),
        ("Hesap bilgilerinizi buradan girin: Şifre", Windows1254),
    ] {
        let stored = Windows1252.decode(&written.encode(original).unwrap()).into_owned();
        assert_eq!(explain(&stored).repaired, original, "{stored}");
    }
}

#[test]
fn an_unknown_fault_gets_no_chain_and_no_original() {
    let stored = "Le cafÃ(c) est fermÃ(c), mais la mÃ(c)diathÃ¨que reste ouverte";
    let explanation = explain(stored);
    assert!(explanation.unexplained && explanation.chain.0.is_empty(), "{explanation:?}");
    assert_eq!(explanation.repaired, stored);
}

#[test]
fn a_dropped_soft_hyphen_is_not_restored_as_a_no_break_space() {
    let explanation = explain("La reuniÃ³n es aquÃ maÃ±ana");
    assert!(explanation.is_garbled() && !explanation.repaired.contains('à'), "{explanation:?}");
}

#[test]
fn cyrillic_pairs_that_are_valid_utf8_by_chance_are_clean() {
    for text in ["Сё пишется иначе, чем Рё, в этом словаре", "В\u{a0}городе работают «ДК» и «ЖК» на площади"]
    {
        assert!(!explain(text).is_garbled(), "{text}");
    }
}

#[test]
fn a_control_beside_replacement_characters_is_not_decoded_as_punctuation() {
    let explanation = explain("\u{fffd}g\u{fffd}b\u{fffd}v\u{fffd}[\u{8b}\u{fffd}");
    assert!(!explanation.repaired.contains('‹'), "{explanation:?}");
}

#[test]
fn a_short_string_is_flagged_as_too_short() {
    assert_eq!(["ñ", "é!", "café", "図書"].map(|text| explain(text).too_short), [true, true, false, false]);
}

#[test]
fn one_finding_does_not_hide_another() {
    let body =
        format!("<p>{}<p>It wonâ€™t take long.<p>Le cafÃ(c) est fermÃ(c)", "\u{fffd}\u{fffd}\u{fffd} ".repeat(40));
    let findings = diagnose(&Page::html(body.as_bytes(), Some("UTF-8")), &Settings::default()).findings;
    let rules: Vec<_> = findings.iter().filter(|it| it.severity == Severity::Error).map(|it| &*it.rule).collect();
    assert_eq!(rules, ["saved-mojibake", "unexplained-mojibake", "replacement-characters"]);
}

#[test]
fn mojibake_is_exempt_only_in_prose_about_encodings() {
    let get_verdict = |text: &str| diagnose(&Page::html(text.as_bytes(), Some("UTF-8")), &Settings::default()).verdict;
    assert_eq!(
        get_verdict("<meta charset=utf-8><p>If UTF-8 is read as Latin-1, you see \"Ã©\" instead."),
        Verdict::Clean
    );
    assert_eq!(get_verdict("<p>See https://example.org/?utf8=1 for the \"cafÃ©\" menu."), Verdict::Damaged);
}
