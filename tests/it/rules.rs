//! Runs the examples on each rule's page, and checks the evidence of each finding.

use mojiscope::charset::Charset;
use mojiscope::http::{Kind, Page};
use mojiscope::rules::{self, Diagnosis, Settings, Severity};

use crate::support::Sandbox;

/// Returns the bytes of `example`, in which `\xNN` is one byte.
pub fn parse_example_bytes(example: &str) -> Vec<u8> {
    let example = example.replace("{padding}", &" ".repeat(1100));
    let mut fragments = example.split("\\x");
    let mut bytes = fragments.next().unwrap().as_bytes().to_vec();
    for fragment in fragments {
        bytes.push(u8::from_str_radix(&fragment[..2], 16).unwrap());
        bytes.extend(&fragment.as_bytes()[2..]);
    }
    bytes
}

fn diagnose_example(example: &str) -> (Vec<u8>, Diagnosis) {
    let (header, body) = example.split_once("\n\n").unwrap();
    let body = parse_example_bytes(body);
    let kind = if header.contains("xml") { Kind::Xml } else { Kind::Html };
    let page = Page { kind, ..Page::html(&body, header.split_once("charset=").map(|(_, label)| label)) };
    let reader = header.lines().find_map(|line| line.strip_prefix("Reader: ")?.parse().ok()).unwrap_or_default();
    let diagnosis = rules::diagnose(&page, &Settings { reader, shows: Some("Â".into()), ..Settings::default() });
    (body, diagnosis)
}

fn extract_examples<'a>(page: &'a str, kind: &str) -> Vec<&'a str> {
    page.split(&format!("```http {kind}\n")).skip(1).map(|rest| rest.split_once("\n```").unwrap().0).collect()
}

#[test]
fn positive_examples_are_reported_with_matching_bytes() {
    for rule in rules::list_rules() {
        for example in extract_examples(rule.page, "fires") {
            let (body, diagnosis) = diagnose_example(example);
            let is_serious = |severity| severity >= rule.severity.min(Severity::Warning);
            let finding = diagnosis.findings.iter().find(|it| it.rule == rule.name && is_serious(it.severity));
            let finding =
                finding.unwrap_or_else(|| panic!("{} has no finding on\n{example}\n{diagnosis:#?}", rule.name));
            assert!(finding.samples.iter().all(|sample| crate::support::to_hex(&body[sample.range()]) == sample.hex));
            let errors = diagnosis.findings.iter().filter(|it| it.severity == Severity::Error).count();
            assert!(errors <= 1, "one cause gives {errors} findings:\n{example}\n{diagnosis:#?}");
        }
    }
}

#[test]
fn negative_examples_are_not_reported() {
    for rule in rules::list_rules() {
        for example in extract_examples(rule.page, "quiet") {
            let (_, diagnosis) = diagnose_example(example);
            let is_false_positive = |it: &rules::Finding| {
                it.severity == Severity::Error || it.rule == rule.name && it.severity >= rule.severity
            };
            assert!(
                !diagnosis.findings.iter().any(is_false_positive),
                "{} has a false positive on\n{example}\n{diagnosis:#?}",
                rule.name
            );
        }
    }
}

fn diagnose_text(text: &str, charset: Charset) -> Diagnosis {
    let body = charset.encode(&format!("<meta charset={charset}><p>{text}</p>")).unwrap();
    rules::diagnose(&Page::html(&body, Some(charset.name())), &Settings::default())
}

#[test]
fn unusual_spellings_are_clean() {
    for (text, charset) in [
        (
            "Wybierz poprawna\u{328} wartos\u{301}c\u{301}. Wrzesien\u{301}, kon\u{301}cowego ukos\u{301}nika. ",
            Charset::Utf8,
        ),
        ("Vaqtni to‘g‘ri kiriting. Yil ko‘rsatilmagan. Bu maydon bo‘sh bo‘lishi mumkin emas. ", Charset::Windows1252),
        ("바로 이런 상황 ㅜㅁㅜ 정말 슬퍼요 ㅜㅜ 그래도 재미있다 ㅋㅋㅋ ㅎㅎ ㅠㅠ ", Charset::EucKr),
        ("這也是給人舒服的感覺 我們都有這樣的感覺", Charset::Big5),
        (
            "See example.org/open-data?show-zero=1 and example.org/all-schools?page-size=2 or /some-more?sort-by=3 ",
            Charset::Utf8,
        ),
        ("<i>&#xf099;</i> <i>&#xf09a;</i> <i>&#xe608;</i> <i>&#xe10f;</i> Schöne Grüße ", Charset::Utf8),
    ] {
        for copies in [1, 40] {
            assert_eq!(diagnose_text(&text.repeat(copies), charset).findings, [], "{text}");
        }
    }
}

#[test]
fn each_misdecoding_on_a_page_keeps_its_own_charset() {
    let findings =
        diagnose_text("InfogrÃ¡fico do dia <script>/[a-zÑñáÁéÉíÍóÓúÚüçÇ ]/</script>", Charset::Utf8).findings;
    assert_eq!(findings[0].samples[0].meant.as_deref(), Some("á"));
}

#[test]
fn an_isolated_control_does_not_flag_other_words() {
    let text = "Az Á\u{9c}gyeletes szerkesztő műsora. Új rész: szÓ what? Több érdekes beszélgetés és zene.";
    let findings = diagnose_text(text, Charset::Utf8).findings;
    assert!(!findings.is_empty());
    assert!(findings.iter().flat_map(|finding| &finding.samples).all(|sample| sample.seen.contains('\u{9c}')));
}

#[test]
fn one_garbled_word_is_detected_in_a_long_page_of_any_script() {
    for (clean_text, garbled, expected) in [
        ("Вчера мы долго гуляли по городу и говорили о книгах. ", "РїСЂРёРІРµС‚", "привет"),
        ("Χθες περπατήσαμε στην πόλη και μιλήσαμε για βιβλία. ", "ÎºÎ±Î»Î¬", "καλά"),
        ("ذهبنا أمس إلى المدينة وتحدثنا عن الكتب. ", "ظ…ط±ط\u{ad}ط¨ط§", "مرحبا"),
        ("昨日は町を歩いて本の話をしました。 ", "cafÃ©", "é"),
    ] {
        let findings = diagnose_text(&format!("{0}{garbled} {0}", clean_text.repeat(60)), Charset::Utf8).findings;
        assert_eq!(findings.first().and_then(|it| it.samples[0].meant.as_deref()), Some(expected));
    }
}

#[test]
fn a_deeply_nested_escape_has_a_bounded_sample() {
    let findings = diagnose_text(&format!("Tom &{} Jerry", "amp;".repeat(10_000)), Charset::Utf8).findings;
    assert!(findings[0].samples[0].range().len() <= 1024);
}

#[test]
fn finds_rules_by_common_name() {
    let sandbox = Sandbox::new();
    for query in ["double-encoding", "Double Encoding", "doubleutf8"] {
        assert!(
            sandbox.run(&["rules", query]).assert_exit_code(0).stdout_text().starts_with("# saved-mojibake\n"),
            "{query}"
        );
    }
    let table = sandbox.run(&["rules", "mismatch"]).assert_exit_code(0).stdout_text().to_owned();
    for name in ["utf8-in-legacy-page", "legacy-in-utf8-page", "wrong-charset"] {
        assert!(table.lines().any(|line| line.starts_with(name)), "{name}");
    }
    sandbox.run(&["rules", " "]).assert_exit_code(2);
    assert!(rules::list_rules().iter().all(|rule| rule.list_common_names().next().is_some()));
}

#[test]
fn every_rule_has_a_complete_page() {
    for rule in rules::list_rules() {
        assert!(rule.page.starts_with(&format!("# {}\n", rule.name)), "{}", rule.name);
        assert!(rule.page.contains(&format!("\nSeverity: {}\n", rule.severity)), "{}", rule.name);
        assert!([rule.title(), rule.cause(), rule.cure()].iter().all(|line| line.ends_with('.')), "{}", rule.name);
        // `too-many-lost` applies to a whole comparison, so it has no example page.
        let has_examples = rule.page.contains(" fires\n") && rule.page.contains(" quiet\n");
        assert!(has_examples || rule.name == "too-many-lost", "{} lacks examples", rule.name);
    }
    assert_eq!(
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap().count(),
        rules::list_rules().len()
    );
}

#[test]
fn the_command_lists_prints_and_suggests() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["rules"]).assert_exit_code(0).stdout_text().lines().count(), rules::list_rules().len());
    assert_eq!(
        sandbox.run(&["rules", "Cut-Character"]).assert_exit_code(0).stdout_text(),
        rules::find_rule("cut-character").unwrap().page
    );
    sandbox.run(&["rules", "cut-charcter"]).assert_exit_code(2).assert_stderr_contains("cut-character");
}
