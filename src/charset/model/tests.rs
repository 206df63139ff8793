//! Tests of the whole model, on sentences written for them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::charset::Charset::{self, *};

/// A language, a sentence, and the legacy charsets that can encode it and be detected from it.
#[rustfmt::skip]
const SENTENCES: &[(&str, &str, &[Charset])] = &[
    ("fr", "Ma sœur a préféré rester à la fenêtre pendant la tempête.", &[Windows1252, Iso8859_15, Macintosh]),
    ("de", "Über die Brücke fährt täglich ein großer grüner Zug.", &[Windows1252, Macintosh]),
    ("pt", "A população não recebeu informações sobre a eleição de amanhã.", &[Windows1252, Macintosh]),
    ("is", "Það var gott veður þegar við fórum upp á fjallið í gær.", &[Windows1252]),
    ("cs", "Včera večer přišel náš soused a půjčil si žebřík.", &[Windows1250, Iso8859_2]),
    ("pl", "Wczoraj sąsiad pożyczył od nas książkę i część narzędzi.", &[Windows1250, Iso8859_2, Iso8859_16]),
    ("hu", "A következő héten gyönyörű idő várható a főváros környékén.", &[Iso8859_2]),
    ("tr", "Dün akşam komşumuz geldi ve kızının düğününü anlattı.", &[Windows1254, Iso8859_3]),
    ("lt", "Vakar kaimynų šeima išvažiavo į kaimą ir grįžo tik vėlai.", &[Windows1257, Iso8859_4, Iso8859_10]),
    ("lv", "Vakar kaimiņu ģimene aizbrauca uz jūru un atgriezās ļoti vēlu.", &[Windows1257, Iso8859_4]),
    ("mt", "Il-ġurnata kienet sabiħa ħafna u żorna l-knisja ċkejkna.", &[Iso8859_3]),
    ("eo", "Hieraŭ ŝi manĝis ĉiujn pomojn kaj aĉetis novan ĵurnalon.", &[Iso8859_3]),
    ("cy", "Roedd y dŵr yn oer iawn yn y tŷ ar ôl y storm.", &[Iso8859_14]),
    ("se", "Mun čálán sámegillii ja háliidan oažžut ođđa girjji.", &[Iso8859_10]),
    ("vi", "Hôm qua chúng tôi đi chơ\u{323} và mua đươ\u{323}c râ\u{301}t nhiê\u{300}u rau.", &[Windows1258]),
    ("ru", "Вчера вечером сосед принёс нам свежие яблоки.", &[Windows1251, Koi8R, Ibm866, Iso8859_5, MacCyrillic]),
    ("uk", "Учора ввечері сусідка принесла нам свої свіжі яблука.", &[Windows1251, Koi8U, Iso8859_5]),
    ("be", "Учора ўвечары суседка прынесла нам свежыя яблыкі.", &[Windows1251, Iso8859_5]),
    ("sr", "Јуче увече комшија нам је донео свеже воће и поврће.", &[Windows1251, Iso8859_5]),
    ("bg", "Снощи съседът ни донесе пресни ябълки от градината.", &[Windows1251]),
    ("el", "Άνοιξε το παράθυρο και κοίταξε τη θάλασσα.", &[Windows1253, Iso8859_7]),
    ("he", "אתמול בערב השכנים הביאו לנו תפוחים מן הגינה", &[Windows1255]),
    ("he-visual", "הניגה ןמ םיחופת ונל ואיבה םינכשה ברעב לומתא", &[Iso8859_8]),
    ("ar", "ذهبنا إلى السوق في الصباح واشترينا الكثير من الفاكهة.", &[Windows1256, Iso8859_6]),
    ("fa", "ديروز پدرم به بازار رفت و چند کتاب بزرگ خريد.", &[Windows1256]),
    ("ur", "ہم کل بازار گئے تھے اور بہت سے پھل لائے ہيں", &[Windows1256]),
    ("th", "เมื่อวานนี้เราไปตลาดและซื้อผลไม้มาหลายอย่าง", &[Windows874]),
    ("zh-Hans", "昨天晚上邻居给我们送来了新鲜的苹果。", &[Gbk]),
    ("zh-Hant", "昨天晚上鄰居給我們送來了新鮮的蘋果。", &[Big5, Gbk]),
    ("ja", "昨日の夜、隣の人が新しいりんごを持ってきてくれた。", &[ShiftJis, EucJp]),
    ("ko", "어제 저녁에 이웃이 신선한 사과를 가져다 주었습니다.", &[EucKr]),
    ("und", "कल शाम पड़ोसी हमारे लिए ताज़े सेब लाए।", &[]),
    ("und", "გუშინ მეზობელმა ახალი ვაშლი მოგვიტანა.", &[]),
    ("und", "ትናንት ጎረቤታችን ፖም አመጣልን።", &[]),
];

fn encode(text: &str, charset: Charset) -> Vec<u8> {
    let (bytes, _, has_losses) = charset.to_encoding_rs().unwrap().encode(text);
    assert!(!has_losses, "{charset} cannot encode {text}");
    bytes.into_owned()
}

pub(crate) fn list_legacy_sentences() -> impl Iterator<Item = (&'static str, Charset, Vec<u8>)> {
    let encode_sentence = |&(_, text, charsets): &(_, &'static str, &'static [Charset])| {
        charsets.iter().map(move |&charset| (text, charset, encode(text, charset)))
    };
    SENTENCES.iter().flat_map(encode_sentence)
}

fn has_unlikely_bigram(text: &str) -> bool {
    let is_unlikely =
        |(previous, next): (char, char)| !(previous.is_ascii() && next.is_ascii() || is_ordinary(previous, next));
    text.chars().zip(text.chars().skip(1)).any(is_unlikely)
}

#[test]
fn clean_sentences_are_fluent_in_their_language() {
    for &(language, text, _) in SENTENCES {
        assert_eq!(costs(text).best().0.code(), language, "{text}");
        assert!(is_plausible(text), "{text}");
        // The Sami model is trained on a few hundred names, too few to cover all its bigrams.
        assert!(language == "se" || (is_fluent(text) && !has_unlikely_bigram(text)), "{text}");
    }
}

#[test]
fn misdecoded_utf8_has_unlikely_bigrams_and_a_higher_cost() {
    for &(_, text, _) in SENTENCES {
        for charset in [Windows1252, Latin1, Windows1250, Windows1251, Koi8R, Macintosh, Ibm437, Gbk, ShiftJis] {
            let garbled = charset.decode(text.as_bytes());
            assert!(cost(&garbled) > cost(text) + 40 * BIT, "{garbled}");
            assert!(has_unlikely_bigram(&garbled) && !is_fluent(&garbled), "{garbled}");
        }
    }
}

#[test]
fn single_words_cost_less_than_their_misdecodings() {
    let pairs = [
        ("café", "cafÃ©"),
        ("«AMANHÃ»", "«AMANHû"),
        ("příliš", "pøíliš"),
        ("明天", "鏄庡ぉ"),
        ("don’t", "donâ€™t"),
        ("20\u{a0}°C", "20Â\u{a0}Â°C"),
        ("😀", "ðŸ˜€"),
        ("cœur", "c½ur"),
        ("Привет", "рТЙЧЕФ"),
        ("naïve", "na\u{fffd}ve"),
    ];
    for (clean, garbled) in pairs {
        assert!(cost(clean) + 8 * BIT < cost(garbled), "{clean} {garbled}");
    }
}

#[test]
fn loanwords_have_a_bounded_cost() {
    let russian = costs("привет").best().0;
    let extra = |word| costs(word)[russian] - cost(word);
    assert!(extra("download") <= 2 * BIT && extra("Dvořák") <= 10 * BIT);
}

#[test]
fn one_wrong_letter_is_not_fluent() {
    let texts = [
        "Dün akþam komþumuz geldi ve kýzýnýn düðününü anlattý.",
        "A következõ héten szép idõ várható a fõváros környékén.",
        "Juèer je susjed posudio naše ljestve i još ih nije vratio kuæi.",
        "Ma s½ur a préféré rester à la fenêtre.",
        "’νοιξε το παράθυρο και κοίταξε τη θάλασσα.",
    ];
    for text in texts {
        assert!(!is_fluent(text), "{text}");
    }
}

#[test]
fn misdecoded_pages_have_atypical_letter_frequencies() {
    let cases = [
        ("tr", Windows1254, Windows1252),
        ("cs", Windows1250, Windows1252),
        ("hu", Iso8859_2, Windows1252),
        ("lt", Windows1257, Windows1252),
        ("ru", Koi8R, Windows1251),
        ("he", Windows1255, Windows1251),
        ("el", Windows1253, Windows1251),
        ("ko", EucKr, Gbk),
        ("zh-Hant", Big5, Gbk),
    ];
    for (language, source_charset, decoding) in cases {
        let page = SENTENCES.iter().find(|sentence| sentence.0 == language).unwrap().1.repeat(4);
        assert!(is_unremarkable(&page), "{language}");
        assert!(!is_unremarkable(&decoding.decode(&encode(&page, source_charset))), "{language}");
    }
    assert!(is_unremarkable("“Plain” — 20 € 😀") && is_unremarkable("José Müller"));
}

#[test]
fn names_are_plausible_and_noise_is_not() {
    assert!(is_plausible("Dvořák, Müller, Núñez, Þórður and Łukasz"));
    assert!(!is_plausible("Â÷åðà âå÷åðîì ñîñåä ïðèí¸ñ íàì ñâåæèå ÿáëîêè"));
}

#[test]
fn detects_every_legacy_charset_in_a_sentence_and_in_a_page() {
    let markup = b"<li><a href=\"/index.html\">Read more about the other products</a></li>\n".repeat(40);
    for (text, charset, bytes) in list_legacy_sentences() {
        for input in [bytes.clone(), [&markup, &bytes[..], &markup].concat()] {
            let candidates = guess(&input);
            assert_eq!(candidates[0].charset.decode(&bytes), text, "{charset}");
            assert!(candidates.is_sorted_by_key(|candidate| candidate.cost));
            assert!(candidates.iter().all(|&candidate| weigh(&input, candidate.charset) == candidate));
        }
    }
}

#[test]
fn detection_tolerates_a_foreign_prefix_and_an_invalid_byte() {
    for (text, charset, bytes) in list_legacy_sentences() {
        let page = [&encode("新闻 首页 ", Gbk)[..], b"\x81 ", &[&bytes[..], b" "].concat().repeat(12)].concat();
        assert_eq!(guess(&page)[0].charset.decode(&bytes), text, "{charset}");
    }
}

#[test]
fn equivalent_charsets_are_deduplicated() {
    let bytes = encode("Grüße aus Köln", Windows1252);
    let same: Vec<_> = guess(&bytes).into_iter().filter(|c| c.charset.decode(&bytes) == "Grüße aus Köln").collect();
    assert_eq!(same.iter().map(|candidate| candidate.charset).collect::<Vec<_>>(), [Windows1252]);
    assert_eq!(guess(b"")[0].charset, Windows1252);
}

#[test]
fn romanian_commas_and_cedillas_have_equal_costs() {
    assert_eq!(costs("și țară"), costs("şi ţară"));
}

#[test]
fn detects_utf16_without_a_byte_order_mark() {
    for &(_, text, _) in SENTENCES {
        let units = || text.encode_utf16();
        assert_eq!(utf16(&units().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), Some(Utf16Le), "{text}");
        assert_eq!(utf16(&units().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), Some(Utf16Be), "{text}");
        assert_eq!(utf16(format!("\0\x0c{text}").as_bytes()), None, "{text}");
    }
    assert_eq!(utf16(&[0; 600]), None);
}

#[test]
fn distinguishes_iso_2022_jp_from_terminal_escapes() {
    let bytes = encode("昨日の夜、隣の人が来た。", Iso2022Jp);
    assert!(is_iso_2022_jp(&bytes) && utf16(&bytes).is_none());
    assert!(!is_iso_2022_jp(b"\x1b[1mbold\x1b(B\x1b[m\x1b"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_bytes_have_a_candidate_and_are_not_utf16(
        bytes in select(&[0u8, 0x80, 0xe0][..]).prop_flat_map(|min_byte| vec(min_byte..=u8::MAX, 64..3000)),
    ) {
        prop_assert!(guess(&bytes)[0].cost > 0);
        prop_assert_eq!(utf16(&bytes), None);
    }
}

#[test]
fn every_character_has_a_cost_and_long_words_do_not_overflow() {
    let all_chars_costs = costs_of(char::MIN..=char::MAX);
    assert!(Language::all().all(|language| all_chars_costs[language] > 0x10_0000 * 10 * BIT));
    assert!(cost(&"ŧ".repeat(10_000)) > 10_000 * 4 * BIT);
    assert_eq!(
        std::iter::repeat_n(all_chars_costs, 100).fold(all_chars_costs, |sum, more| sum + more)[Language::OTHER],
        costs::MAX_COST
    );
}

/// Checks Kraft's inequality, which makes decodings of different lengths comparable.
#[test]
fn the_probabilities_of_all_short_texts_add_up_to_less_than_one() {
    let singles = ('!'..'\u{d7ff}').map(String::from);
    let letters = || ('a'..='z').chain('à'..='ž').chain('а'..='я');
    let pairs = letters().flat_map(|first| letters().map(move |second| String::from_iter([first, second])));
    let all: Vec<Costs> = singles.chain(pairs).map(|text| costs(&text)).collect();
    for language in Language::all() {
        let sum: f64 = all.iter().map(|costs| (-f64::from(costs[language]) / f64::from(BIT)).exp2()).sum();
        assert!((0.01..1.0).contains(&sum), "{language:?}: {sum}");
    }
}
