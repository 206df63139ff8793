//! A small crawl of five fictional sites. Each fault is produced by the bug that causes it in practice.

use encoding_rs::{Encoding, SHIFT_JIS, UTF_8, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use super::capture::Capture;

const UTF8: &str = "text/html; charset=utf-8";
const LATIN1: &str = "text/html; charset=ISO-8859-1";
const NO_CHARSET: &str = "text/html";

/// A green GIF of one pixel.
const LOGO: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\x2e\x8b\x57\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

pub fn build_captures() -> Vec<Capture> {
    [build_library_site(), build_bakery_site(), build_news_site(), build_travel_site(), build_school_site()]
        .into_iter()
        .flatten()
        .collect()
}

/// Clean pages with likely false positives: a real question mark, a quoted HTML entity, accented capitals.
fn build_library_site() -> Vec<Capture> {
    let home = build_html(
        "en",
        "utf-8",
        "Riverside Library",
        "<p>Looking for a quiet desk? We’re open 9–17 on weekdays, and the café serves crêpes until noon.</p>\n\
         <img src=\"/logo.gif\" alt=\"A green square\">",
    );
    let guide = build_html(
        "en",
        "utf-8",
        "Writing for our website",
        "<p>Keep a number and its unit together by typing <code>&amp;nbsp;</code> between them.</p>",
    );
    let portuguese = build_html(
        "pt",
        "utf-8",
        "Clube de leitura",
        "<p>ATENÇÃO: a sessão de «AMANHÃ» começa às três. Não é preciso fazer inscrição.</p>",
    );
    let feed = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<rss version=\"2.0\"><channel><title>New books</title>\n\
                <item><title>A naïve guide to smørrebrød</title></item>\n</channel></rss>\n";
    vec![
        Capture::page("https://library.example/", UTF8, home),
        Capture::page("https://library.example/logo.gif", "image/gif", LOGO),
        Capture::page("https://library.example/style-guide", UTF8, guide),
        Capture::page("https://library.example/pt/clube", UTF8, portuguese).with_gzip_encoding(),
        Capture::page("https://library.example/feed.xml", "application/rss+xml", feed),
    ]
}

/// A Latin-1 site whose shared footer was saved as UTF-8.
fn build_bakery_site() -> Vec<Capture> {
    let footer = "<footer>© Boulangerie du Marché, fermée le lundi</footer>\n";
    let page = |path: &str, title: &str, text: &str| {
        let markup = build_html("fr", "ISO-8859-1", title, text);
        let (top, bottom) = markup.split_at(markup.find("</body>").expect("every page has a body"));
        let body = [&encode(top, WINDOWS_1252), footer.as_bytes(), bottom.as_bytes()].concat();
        Capture::page(&format!("http://boulangerie.example{path}"), LATIN1, body)
    };
    let home = page("/", "Bienvenue", "<p>Notre pain est pétri à la main et cuit au feu de bois dès l'aube.</p>");
    let home_revisit = home.revisit();
    vec![
        home,
        page("/gateaux", "Nos gâteaux", "<p>Éclairs au café, tartes à la crème et bûches de Noël sur commande.</p>"),
        page("/acces", "Accès", "<p>La boutique se trouve derrière l'église, à côté de l'hôtel de ville.</p>"),
        home_revisit,
    ]
}

/// A UTF-8 site with articles from three faulty imports.
fn build_news_site() -> Vec<Capture> {
    let page = |path: &str, title: &str, text: &str| {
        Capture::page(&format!("https://zeitung.example{path}"), UTF8, build_html("de", "utf-8", title, text))
    };
    let bridge = "<p>Die Brücke über den Fluss ist wieder geöffnet. Fußgänger dürfen sie ab März benutzen.</p>";
    let market = "<p>Auf dem Wochenmarkt gibt es frisches Gemüse, würzigen Käse und süße Äpfel.</p>";
    vec![
        page("/", "Stadtanzeiger", "<p>Nachrichten für die Südstadt, täglich außer sonntags.</p>"),
        page("/archiv/bruecke", "Freie Fahrt", &WINDOWS_1252.decode(bridge.as_bytes()).0),
        page("/archiv/markt", "Wochenmarkt", &String::from_utf8_lossy(&encode(market, WINDOWS_1252))),
        page("/leserbriefe", "Leserbriefe", "<p>Vielen Dank f&amp;uuml;r den sch&amp;ouml;nen Bericht.</p>"),
    ]
}

/// Legacy charsets: one declared correctly, one labelled with the server's default.
fn build_travel_site() -> Vec<Capture> {
    let japanese = build_html(
        "ja",
        "Shift_JIS",
        "山の温泉旅館",
        "<p>駅から歩いて十分です。朝食には地元の野菜と焼き魚をご用意しております。</p>",
    );
    let russian = build_html(
        "ru",
        "windows-1251",
        "Расписание поездов",
        "<p>Утренний поезд отправляется в восемь часов. Билеты можно купить в кассе вокзала или у проводника.</p>",
    );
    vec![
        Capture::page("http://travel.example/ja/onsen", "text/html; charset=Shift_JIS", encode(&japanese, SHIFT_JIS)),
        Capture::page("http://travel.example/ru/poezda", LATIN1, encode(&russian, WINDOWS_1251)),
    ]
}

/// A site partly migrated to UTF-8: correct in a browser, but one page keeps its old meta.
fn build_school_site() -> Vec<Capture> {
    let page = |title: &str, text: &str, encoding| encode(&build_html("pl", "windows-1250", title, text), encoding);
    let old = page("Plan lekcji", "<p>Zajęcia zaczynają się o ósmej, a kończą późnym popołudniem.</p>", WINDOWS_1250);
    let moved = page("Stołówka", "<p>W środę podajemy żurek, pierogi z mięsem i kompot ze śliwek.</p>", UTF_8);
    vec![
        Capture::page("https://szkola.example/plan", NO_CHARSET, old),
        Capture::page("https://szkola.example/stolowka", UTF8, moved),
    ]
}

fn build_html(language: &str, charset: &str, title: &str, content: &str) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"{language}\">\n<head>\n<meta charset=\"{charset}\">\n<title>{title}</title>\n\
         </head>\n<body>\n<h1>{title}</h1>\n{content}\n</body>\n</html>\n"
    )
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    let (bytes, _, unmappable) = encoding.encode(text);
    assert!(!unmappable, "{} cannot encode {text}", encoding.name());
    bytes.into_owned()
}
