//! `diff::compare`: which changes to a page are harmless and which are harmful.

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use mojiscope::diff::{Change, Comparison, RewriteKind, compare};
use mojiscope::http::{Kind, Page};
use mojiscope::rules::{self, Settings, Severity};
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::sample::{Index, select};

use crate::support::check_property;

/// Compares two pages, and asserts that each sample's bytes match the payload at its offset.
fn compare_pages(before: &Page, after: &Page) -> Comparison {
    let comparison = compare(before, after, &Settings::default());
    for sample in comparison.findings.iter().flat_map(|finding| &finding.samples) {
        assert_eq!(crate::support::to_hex(&after.body[sample.range()]), sample.hex);
        assert!(
            sample.before.iter().all(|earlier| crate::support::to_hex(&before.body[earlier.range()]) == earlier.hex)
        );
    }
    comparison
}

fn create_utf8_page(text: &str) -> Page<'_> {
    Page::html(text.as_bytes(), Some("utf-8"))
}

fn list_error_rules(before: &Page, after: &Page) -> Vec<String> {
    let findings = compare_pages(before, after).findings.into_iter();
    findings.filter(|finding| finding.severity == Severity::Error).map(|finding| finding.rule.into_owned()).collect()
}

#[track_caller]
fn assert_verdicts(expected: Change, pairs: &[(&str, &str)]) {
    let comparisons = pairs
        .iter()
        .map(|(before, after)| (before, after, compare_pages(&create_utf8_page(before), &create_utf8_page(after))));
    let mismatches: Vec<_> = comparisons.filter(|(.., comparison)| comparison.verdict != expected).collect();
    assert!(mismatches.is_empty(), "{mismatches:?}");
}

#[test]
fn rule_page_examples_give_their_documented_result() {
    let parse_side = |example: &str, other: char| {
        let lines = example.lines().filter(|line| !line.starts_with(other)).map(|line| &line[1..]);
        let (head, body): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("Content-Type"));
        (
            head.concat().split_once("charset=").map(|(_, label)| label.to_owned()),
            crate::rules::parse_example_bytes(&body.concat()),
        )
    };
    for rule in rules::list_rules() {
        for (kind, example) in rule.page.split("```diff ").skip(1).filter_map(|block| block.split_once('\n')) {
            let sides = ['+', '-'].map(|other| parse_side(example.split_once("\n```").unwrap().0, other));
            let [before, after] = [0, 1].map(|index| Page::html(&sides[index].1, sides[index].0.as_deref()));
            assert_eq!(
                list_error_rules(&before, &after),
                if kind == "fires" { vec![rule.name] } else { vec![] },
                "{example}"
            );
        }
    }
}

#[test]
fn edits_and_new_markup_are_harmless() {
    assert_verdicts(
        Change::Harmless,
        &[
            ("<p>caf&eacute; <b>crème</b>", "<div>\n  café cr&#xE8;me\n</div>"),
            ("<p>Un <b>caf</b>é ici", "<p>Un café ici"),
            ("<p>A naïve plan", "<p>A naive plan"),
            (&format!("<p>Our Q&amp;A</p><footer>{}</footer>", "Town of Example ".repeat(9)), "<p>Our Q&amp;A</p>"),
            ("<p>Use <b>bold</b>", "<p>Use &lt;b&gt; and &lt;/b&gt; for <b>bold</b>"),
            ("<p>Un café à côté", "<p>Un cafe\u{301} a\u{300} co\u{302}te\u{301}"),
            ("<p>The ﬁrst ﬂoor, 2º and 3ª", "<p>The first floor, 2o and 3a"),
            ("<p>Привет, мир<p>Welcome", "<p>Hello, world<p>Welcome"),
            ("<p>Μια βόλτα από το τοπίο της πόλης", "<p>Μια βόλτα από τοπίο της πόλης"),
            (
                "<p>我們明天下午去圖書館<p>然後一起吃飯<p>學校附近<p>歡迎學生",
                "<p>我们明天下午去图书馆<p>然后一起吃饭<p>学校附近<p>欢迎学生",
            ),
            ("<p>Herr Müller kommt später", "<p>Herr Möller kommt später"),
            ("<p>Elle est créée ici, à côté", "<p>Elle est créé ici, à côté"),
            ("<p>Un caféé crème", "<p>Un café crème"),
            ("<p>Přijdu až zítra večer", "<p>Přijdu a zítra večer"),
            ("<p>Bu programı şimdi çalıştırın", "<p>Bu program şimdi çalıştırın"),
            ("<p>Ştiinţă şi tehnică", "<p>Știință și tehnică"),
            ("<p>It costs £5 — “cheap”", "<p>It costs €5 - \"cheap\""),
            ("<p>Привет, дорогой мир", "<p>Привет, мир"),
            ("<p>图书馆今天上午九点开门。", "<p>图书馆今天九点开门。"),
            ("<p>你明天来吗？好的", "<p>你明天来吗?好的"),
            ("<p>Ça va… bien", "<p>Ça va ? bien"),
            ("<p>See you there 🎉</p>", "<p>See you there</p>"),
            ("<h1>Usage<a href=#u>¶</a></h1><p>Text", "<h1>Usage</h1><p>Text"),
            ("<p>Room&nbsp;12</p><p>&nbsp;</p><p>co&shy;operate", "<p>Room 12</p><p></p><p>cooperate"),
            ("<p>The first cats", "<p>The first cat"),
            ("<p>One. Two is a second sentence.", "<p>One."),
            ("<p>a</p><p>b</p>", "<p>a</p>"),
        ],
    );
}

#[test]
fn old_damage_and_its_repair_are_harmless() {
    assert_verdicts(
        Change::Harmless,
        &[
            ("<p>Un cafÃ© noir<p>Bonjour", "<p>Bonsoir<p>Un <i>cafÃ©</i> bien noir"),
            ("<p>Un cafÃ© noir", "<p>Deux cafÃ©s noirs"),
            ("<p>Un caf&Atilde;&copy; noir", "<p>Un cafÃ© noir"),
            ("<h1>Un cafÃ© noir, merci</h1>", "<title>Un cafÃ© noir, merci</title><h1>Un cafÃ© noir, merci</h1>"),
            ("<p>Un cafÃ© noir", "<p>Un café noir"),
            ("<p>Only Â£5 today", "<p>Only £5 today"),
            ("<p>RoomÂ\u{a0}12 is open", "<p>Room 12 is open"),
            ("<p>Ïðèâåò, äîðîãîé ìèð", "<p>Привет, дорогой мир"),
            ("<p>Un caf\u{fffd} noir", "<p>Un caf noir"),
            ("<p>Fish &amp;amp; chips", "<p>Fish &amp; chips"),
        ],
    );
}

#[test]
fn minimal_new_damage_is_harmful() {
    assert_verdicts(
        Change::Harmful,
        &[
            ("<p>Un café crème", "<p>Un caf? crème"),
            ("<p>Un café crème", "<p>Un café crme"),
            ("<p>Un café crème, s’il vous plaît", "<p>Un caf crème, s’il vous plaît"),
            ("<p>Un café crème au bar", "<p>Deux caf? crème au comptoir"),
            ("<p>It’s 12 € now", "<p>Its 12  now"),
            ("<p>See you there 🎉</p><p>café", "<p>See you there </p><p>café"),
            ("<p>See you there 🎉", "<p>See you there ?"),
            ("<p>图书馆今天九点开门。", "<p>图书馆今?九点开门。"),
            ("<p>Привет, дорогой мир", "<p>Привет, дор?гой мир"),
            ("<table><tr><td>Name</td><td>图书馆</td></tr></table>", "<table><tr><td>Name</td><td></td></tr></table>"),
            ("<img alt='Zürich'><p>Map", "<img alt='Z?rich'><p>Map"),
            ("<p>The old café by the river<p>One<p>Two", "<p>One<p>Two<p>The old caf? by the river"),
            ("<p>Fish &amp; chips", "<p>Fish &amp;amp; chips"),
            ("<p>Un cafÃ© noir<p>Une crème", "<p>Un cafÃ© noir<p>Une crÃ¨me"),
            ("<p>Un cafÃ© noir", "<p>Un cafÃ© noir<p>Encore un cafÃ© ici"),
            ("<p>Un cafÃ© noir<p>Un thé vert", "<p>Un café noir<p>Un thÃ© vert"),
            ("<p>Un cafÃ© noir", "<p>Un cafÃƒÂ© noir"),
            ("<p>One</p><p>Two</p></body></html>", "<p>One</p>"),
            ("<p>One</p><p>Two</p></body></html>", "<p>One</p><"),
            ("<p>Fish &amp; chips</p></body></html>", "<p>Fish &am"),
            ("<p>A naïve café", "<p>A naive cafe"),
            ("<p>Open <b>daily</b></p>", "<p>Open &lt;b&gt;daily&lt;/b&gt;</p>"),
            ("<p>Grüße aus Köln", "<p>Gr__e aus K_ln"),
            ("<h1>Привет</h1><p>Дорогой мир, 12", "<h1>Privet</h1><p>Dorogoi mir, 12"),
            ("<img alt='Логотип'><p>Книга о Debian и сетях", "<img alt='Логотип'><p>  Debian  "),
            ("<p>It’s open", "<p>It\u{19}s open"),
            ("<p>It’s open", "<p>It¿s open"),
            ("<p>Håndbok", r"<p>H\xe5ndbok"),
            ("<p>Håndbok", "<p>H=C3=A5ndbok"),
            ("<p>H&aring;ndbok", "<p>Haring;ndbok"),
            ("<p>Министерство культуры", "<p>МинÐ¸стерство культуры"),
            ("<p>Наша касса открыта", "<p>Наша ка?са открыта"),
            ("<p>图书馆开门。欢迎学生。", "<p>图书馆开门?欢迎学生。"),
            ("<p>One</p><p>Two <a href='x'>and</a> more", "<P>One</P><P>Two <a hr"),
        ],
    );
}

#[test]
fn systematic_substitution_is_harmful_without_a_chain() {
    let cases = [
        ("<p>Το πρωί πήγαμε στη θάλασσα", "<p>Το πρωι πηγαμε στη θαλασσα", "characters-lost"),
        ("<p>Ёлка и новый чайник", "<p>Елка и новыи чаиник", "characters-lost"),
        ("<p>窓口で申し込みが可能です。", "<p>窓口て申し込みか可能てす。", "characters-lost"),
        ("<p>ห้องสมุดเปิดให้บริการทุกวัน", "<p>หองสมดเปดใหบรการทกวน", "characters-lost"),
        ("<p>می\u{200c}رود و می\u{200c}آید و کتاب\u{200c}ها", "<p>میرود و میآید و کتابها", "characters-lost"),
        ("<p>See /usr/share/doc for more", "<p>See usrsharedoc for more", "characters-lost"),
        ("<p>Привет, дорогой мир", "<p>Рсйгжу, епспдпк нйс", "text-garbled"),
        ("<p>图书馆今天九点开门", "<p>□□□□□□□□□", "text-garbled"),
        ("<p>It's Ann's and Tom's", r"<p>It\'s Ann\'s and Tom\'s", "text-garbled"),
        // Only one field was processed.
        ("<p>Été à Orléans<p>Élèves déjà très âgés", "<p>Été à Orléans<p>Eleves deja tres ages", "characters-lost"),
    ];
    for (before, after, expected) in cases {
        assert_eq!(list_error_rules(&create_utf8_page(before), &create_utf8_page(after)), [expected], "{after}");
    }
    let finding = &compare_pages(&create_utf8_page(cases[0].0), &create_utf8_page(cases[0].1)).findings[0];
    let sample = &finding.samples[0];
    assert_eq!((finding.count, &*sample.seen, sample.meant.as_deref()), (3, "ι", Some("ί")));
    assert!(finding.chain.0.is_empty());
}

#[test]
fn documented_equivalences_are_harmless() {
    assert_verdicts(
        Change::Harmless,
        &[
            ("<p>“One” — ‘two’ – «three»… it’s Ann’s", "<p>\"One\" -- 'two' - \"three\"... it's Ann's"),
            ("<p>Größe der Straße, außen weiß", "<p>GRÖSSE DER STRASSE, AUSSEN WEISS"),
            ("<p>ｶﾞｲﾄﾞﾌﾞｯｸ，９時〜６時、７月〜８月〜", "<p>ガイドブック,9時～6時、7月～8月～"),
            ("<p>1.2 Soup 1.2.2 Tea 2.2 Cake", "<p>1.3 Soup 1.3.3 Tea 3.3 Cake"),
            ("<p>Eleves deja tres ages en ete", "<p>Élèves déjà très âgés en été"),
            ("<h2>One</h2><h2>Two</h2><h2>Three</h2>", "<h2>One#</h2><h2>Two#</h2><h2>Three#</h2>"),
            ("<p>请安装软件。这个软件很好。新的软件在哪里", "<p>请安装程序。这个程序很好。新的程序在哪里"),
            (r"<p>It\'s Ann\'s and Tom\'s", "<p>It's Ann's and Tom's"),
        ],
    );
}

#[test]
fn one_implausible_replacement_is_harmful() {
    assert_verdicts(
        Change::Harmful,
        &[
            ("<h1>図書館からのお知らせ</h1>", "<h1>図\0\0書館からのお知らせ</h1>"),
            ("<p>Unsere Bücherei ist offen", "<p>Unsere B[252]cherei ist offen"),
            ("<p>Unsere Bücherei ist offen", "<p>Unsere B¤‡¦cherei ist offen"),
            ("<p>Öffnungszeiten der Bücherei", "<p>w5ZmZm51bmdzemVpdGVuIGRlciBCw7xjaGVyZWk="),
        ],
    );
}

#[test]
fn encoding_only_non_ascii_words_is_harmful() {
    assert_verdicts(
        Change::Harmful,
        &[
            ("<p>Der Fluss in München ist grün", "<p>Der Fluss in xn--Mnchen-3ya ist xn--grn-ioa"),
            ("<p>로그인", r"<p>\N{HANGUL SYLLABLE RO}\N{HANGUL SYLLABLE GEU}\N{HANGUL SYLLABLE IN}"),
            ("<p>Resolución de la instalación más rápida", "<p>Resolucióón de la instalacióón máás ráápida"),
        ],
    );
    assert_verdicts(Change::Harmless, &[("<p>Le café et la crêpe du jour", "<p>Le cafés et la crêpes du jour")]);
}

#[test]
fn text_truncated_at_an_unsupported_character_is_harmful() {
    for (text, kept) in [("Merci 🎉 et à demain", "Merci "), ("Le café ouvre à neuf heures", "Le caf")] {
        let [before, after] = [text, kept].map(|text| format!("<p>{text}</p><footer>Town of Example</footer>"));
        assert_eq!(
            list_error_rules(&create_utf8_page(&before), &create_utf8_page(&after)),
            ["characters-lost"],
            "{kept}"
        );
    }
}

#[test]
fn a_query_parameter_expanded_as_a_reference_is_harmful() {
    let link = |query: &str| format!("<p><a href='/list?page=1{query}'>Next</a>");
    for before in ["&section=2", "&amp;section=2"].map(link) {
        for after in ["§ion=2", "&#xA7;ion=2", "&sect;ion=2", "%C2%A7ion=2"].map(link) {
            let findings = compare_pages(&create_utf8_page(&before), &create_utf8_page(&after)).findings;
            assert_eq!(findings[0].samples[0].meant.as_deref(), Some("&section="), "{after}");
        }
        assert_eq!(list_error_rules(&create_utf8_page(&before), &create_utf8_page(&link("&#38;section=3"))), [""; 0]);
    }
}

#[test]
fn the_earlier_text_overrides_an_inferred_original() {
    // By itself, the later page reads as misdecoded `café crème`.
    let findings =
        compare_pages(&create_utf8_page("<p>Un cafő crőme"), &create_utf8_page("<p>Un cafÃ© crÃ¨me")).findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((&*finding.rule, finding.samples[0].meant.as_deref()), ("text-garbled", Some("ő")));
    assert!(finding.chain.0.is_empty(), "{}", finding.chain);
}

#[test]
fn only_new_occurrences_are_counted() {
    let old = "<p>Un cafÃ© noir".repeat(5);
    let comparison = compare_pages(
        &create_utf8_page(&format!("{old}<p>Une crème")),
        &create_utf8_page(&format!("{old}<p>Une crÃ¨me")),
    );
    let [finding] = &comparison.findings[..] else { panic!("{comparison:#?}") };
    assert_eq!((finding.count, &*finding.samples[0].before.as_ref().unwrap().seen), (1, "è"));
}

#[test]
fn correct_conversion_passes_and_ignoring_errors_fails_in_any_charset() {
    let texts: [(&Encoding, _); 4] = [
        (WINDOWS_1252, "Un café crème"),
        (WINDOWS_1251, "Поезд 12, вагон 3"),
        (GBK, "图书馆今天九点开门，欢迎学生和家长。"),
        (SHIFT_JIS, "図書館は九時に開きます。"),
    ];
    for (encoding, text) in texts {
        let html = format!("<p>Notice<p>{text}</p>");
        let legacy = encoding.encode(&html).0;
        let before = Page::html(&legacy, Some(encoding.name()));
        assert_eq!(list_error_rules(&before, &create_utf8_page(&html)), [""; 0], "{text}");
        assert_ne!(
            list_error_rules(&before, &create_utf8_page(&UTF_8.decode(&legacy).0.replace('\u{fffd}', ""))),
            [""; 0],
            "{text}"
        );
    }
}

#[test]
fn decoding_each_buffer_separately_is_detected() {
    let html = "<p>图书馆今天九点开门，欢迎学生和家长来借书。</p>\n".repeat(80);
    for (encoding, replacement) in [(GBK, "?"), (GBK, ""), (UTF_8, "")] {
        let before = encoding.encode(&html).0;
        let text: String =
            before.chunks(512).map(|chunk| encoding.decode(chunk).0.replace('\u{fffd}', replacement)).collect();
        assert_ne!(
            list_error_rules(&Page::html(&before, Some(encoding.name())), &create_utf8_page(&text)),
            [""; 0],
            "{encoding:?} {replacement}"
        );
    }
}

#[test]
fn edits_in_a_double_byte_charset_are_not_reported_as_lost_bytes() {
    let before = BIG5.encode("<p>Debian管理者手冊，使用圖形的管理介面，極為有趣").0;
    let after = create_utf8_page("<p>debian管理者手冊,使用圖形的管理介面,極為有趣");
    assert_eq!(list_error_rules(&Page::html(&before, Some("big5")), &after), [""; 0]);
}

#[test]
fn lowercased_bytes_are_detected_without_a_chain() {
    let html = "<p>图书馆今天上午九点开门<p>欢迎学生和家长来借书<p>我们明天下午去学校<p>然后一起在附近吃晚饭<p>这是一个重要的问题";
    let before = GBK.encode(html).0;
    let after: Vec<u8> =
        before.iter().map(|&byte| if (0xc0..0xd7).contains(&byte) { byte + 0x20 } else { byte }).collect();
    assert_eq!(
        compare_pages(&Page::html(&before, Some("gbk")), &Page::html(&after, Some("gbk"))).verdict,
        Change::Harmful
    );
}

#[test]
fn editing_backslash_trail_bytes_is_an_error() {
    let before = SHIFT_JIS.encode("<p>予約表について、ソフトの機能は十分です。").0;
    for backslash in [&b""[..], br"\\"] {
        let after = before.split(|&byte| byte == b'\\').collect::<Vec<_>>().join(backslash);
        assert_eq!(
            list_error_rules(&Page::html(&before, Some("sjis")), &Page::html(&after, Some("sjis"))),
            ["saved-mojibake"]
        );
    }
}

#[test]
fn a_reference_on_which_parsers_disagree_only_warns() {
    let comparison =
        compare_pages(&create_utf8_page("<p>Auf allen Ger&aumlten"), &create_utf8_page("<p>Auf allen Ger&amp;aumlten"));
    assert_eq!((comparison.verdict, comparison.findings[0].severity), (Change::Harmless, Severity::Warning));
    assert_ne!(
        list_error_rules(
            &create_utf8_page("<p>Auf allen Ger&auml;ten"),
            &create_utf8_page("<p>Auf allen Ger&amp;auml;ten")
        ),
        [""; 0]
    );
}

#[test]
fn truncation_is_detected_after_a_parser_closes_the_tags() {
    let rest = "<p>The sauna opens at nine, and the café serves breakfast until noon on every day of the week.</p>";
    let before = format!("<body><p>The pool opens at seven in summer.</p>{rest}</body>");
    assert_eq!(
        list_error_rules(&create_utf8_page(&before), &create_utf8_page("<body><p>The pool opens at </p></body>")),
        ["page-broken-off"]
    );
}

#[test]
fn two_misdecodings_are_one_finding_with_the_correct_chain() {
    let before = WINDOWS_1251.encode("<p>Вечером поезд уходит в семь часов").0;
    let after = WINDOWS_1252.decode(&before).0;
    let comparison = compare_pages(&Page::html(&before, Some("cp1251")), &Page::html(after.as_bytes(), Some("cp1251")));
    let [finding] = &comparison.findings[..] else { panic!("{comparison:?}") };
    let chain = "written as windows-1251 and read as windows-1252, then written as UTF-8 and read as windows-1251";
    assert_eq!((&*finding.chain.to_string(), finding.samples[0].meant.as_deref()), (chain, Some("Вечером")));
}

#[test]
fn json_xml_and_plain_text_are_compared() {
    let is_harmful = |kind, before, after| {
        !list_error_rules(&Page { kind, ..create_utf8_page(before) }, &Page { kind, ..create_utf8_page(after) })
            .is_empty()
    };
    assert!(!is_harmful(Kind::Json, r#"{"a":"caf\u00e9","b":1}"#, "{\n \"b\": 1,\n \"a\": \"café\"\n}"));
    assert!(is_harmful(Kind::Json, r#"{"a":"caf\u00e9","b":1}"#, r#"{"a": "caf?", "b": 1}"#));
    assert!(is_harmful(Kind::Json, r#"{"a":"tea","b":1}"#, r#"{"a":"te"#));
    assert!(!is_harmful(Kind::Plain, "un café\ncrème\nmerci\n", "un café crème\r\n"));
    assert!(is_harmful(Kind::Plain, "un café\ncrème\nmerci\n", "un café\ncrème\nme"));
    assert!(!is_harmful(Kind::Xml, "<a><![CDATA[<b>é</b>]]></a>", "<a>&lt;b&gt;&#233;&lt;/b&gt;</a>"));
}

#[test]
fn rewrites_are_counted_by_kind() {
    let comparison = compare_pages(
        &create_utf8_page("<p>&#39;a&#39; &eacute; è &nbsp;<p>&#160;"),
        &create_utf8_page("<p>&apos;a&apos; é &egrave; &#160;<p>&#xa0;"),
    );
    let rewrites: Vec<_> = comparison.rewrites.iter().map(|it| (it.kind, &*it.before, &*it.after, it.count)).collect();
    let expected = [
        (RewriteKind::NumericToNamed, "&#39;", "&apos;", 2),
        (RewriteKind::NamedToNumeric, "&nbsp;", "&#160;", 1),
        (RewriteKind::Respelt, "&#160;", "&#xa0;", 1),
        (RewriteKind::Expanded, "&eacute;", "C3 A9", 1),
        (RewriteKind::Escaped, "C3 A8", "&egrave;", 1),
    ];
    assert_eq!(rewrites, expected);
}

#[test]
fn a_disabled_rule_is_not_replaced_by_another() {
    let settings = Settings { severities: vec![("saved-mojibake".into(), None)], ..Settings::default() };
    let verdict = |after| compare(&create_utf8_page("<p>Un café crème"), &create_utf8_page(after), &settings).verdict;
    assert_eq!(verdict("<p>Un cafÃ© crÃ¨me"), Change::Harmless);
    assert_eq!(verdict("<p>Un caf? crème"), Change::Harmful);
}

#[test]
fn random_pairs_never_panic_and_added_markup_is_harmless() {
    let parts: Vec<_> = "<p>|</p>|<b title='|'>|<|&amp;|&#233;|&|?| |\n|a|café|Ã©|мир|图|🎉|\u{a0}|\u{fffd}|\\u00e9|\""
        .split('|')
        .collect();
    let labels = ["utf-8", "latin1", "gb2312", "shift_jis", "utf-16", "iso-2022-jp", "iso-2022-kr", "nonsense"];
    let edit = (any::<Index>(), 0..4_usize, select(parts.clone()), 0..6_usize);
    let kinds = select(vec![Kind::Html, Kind::Html, Kind::Xml, Kind::Json, Kind::Plain]);
    let label = || select([&["utf-8"; 4][..], &labels].concat());
    let strategy = (vec(select(parts), 0..16), vec(edit, 0..3), kinds, label(), label());
    check_property(1500, strategy, |(before_parts, edits, kind, before_label, after_label)| {
        let before = before_parts.concat().into_bytes();
        let mut after = before.clone();
        for (position, deleted_len, part, inserted_len) in edits {
            let offset = position.index(after.len() + 1);
            after.splice(offset..after.len().min(offset + deleted_len), part.bytes().take(inserted_len));
        }
        let page = |body, label| Page { kind, ..Page::html(body, Some(label)) };
        compare_pages(&page(&before, before_label), &page(&after, after_label));
        let wrapped = [b"<div>\n", &before[..]].concat();
        assert_eq!(
            list_error_rules(&Page::html(&before, Some("utf-8")), &Page::html(&wrapped, Some("utf-8"))),
            [""; 0]
        );
    });
}
