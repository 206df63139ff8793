//! Correctly encoded test pages. Each common filter bug damages at least one of them.

use std::io::Write;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::owned_page::OwnedPage;
use crate::archive::writer::{OutputFile, Safeguards, WriteError, Writer};

/// Not a real host: the `.example` domain is reserved.
pub(super) const PROBE_BASE_URL: &str = "http://probes.example/";

/// Common buffer sizes (powers of two from 512 bytes to 64 KiB, and round decimal sizes) are multiples of one of these,
/// and are smaller than the long probes.
const BUFFER_STEPS: [usize; 2] = [512, 1000];
const LONG_PROBE_BYTES: usize = 66 << 10;

const FRENCH: &str = "Le café près de l'église sert des crêpes à la crème brûlée, même à Noël.";
const TYPOGRAPHY: &str = "“It’s a naïve plan – and it costs €20,” she said… The café agreed.";
const POLISH: &str = "W środę pójdziemy nad rzekę, żeby zobaczyć łabędzie i źródło pod starą wierzbą.";
const RUSSIAN: &str = "Вечером мы пойдём в театр, а потом будем пить чай и говорить о новой книге.";
const GREEK: &str = "Το πρωί πήγαμε στη θάλασσα και το βράδυ φάγαμε όλοι μαζί στην πλατεία.";
const TURKISH: &str = "Öğleden sonra çarşıya gidip çocuklar için ışıklı bir oyuncak aldık.";
const ARABIC: &str = "ذهبنا إلى السوق في الصباح واشترينا الخبز والفاكهة لجميع أفراد الأسرة.";
const JAPANESE: &str = "明日の午後、駅の近くの図書館で新しいソフトの使い方を発表します。";
const SIMPLIFIED: &str = "我们明天下午去图书馆看书，然后一起在学校附近吃晚饭。";
const TRADITIONAL: &str = "我們明天下午去圖書館看書，然後一起在學校附近吃晚飯。";
const KOREAN: &str = "내일 오후에 친구와 함께 도서관에 가서 새로 나온 책을 읽을 것입니다.";
const FOUR_BYTES: &str = "Well done 🎉 and thank you 😀! The clef is 𝄞, and the shop is called 𠮷野家.";
const REFERENCES: &str = "It&#39;s 5&#160;km to the caf&eacute;, or 3&nbsp;miles &#8211; &ldquo;a short walk&rdquo; \
                          for &#x20AC;0 &#128512; with Tom &amp; Ann, as 3 &lt; 5.";

/// A built-in test page.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The file name, which is also the path of the URI.
    pub name: String,
    /// The Content-Type that it must be served with.
    pub content_type: String,
    /// The payload.
    pub body: Vec<u8>,
}

/// Returns all built-in test pages. A browser displays each of them correctly.
pub fn build_probes() -> Vec<Probe> {
    [
        build_reference_probes(),
        build_charset_probes(),
        build_declaration_probes(),
        build_media_type_probes(),
        build_buffer_probes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Appends a response record for each probe to `writer`.
pub fn write_probe_archive(writer: &Writer) -> Result<(), WriteError> {
    build_probes()
        .into_iter()
        .try_for_each(|probe| writer.append(OwnedPage::from(probe).encode_record(writer.encoder())?))
}

/// Writes the probes to `directory` as a crawlable site. `index.html` links to each probe and lists its Content-Type,
/// and `.htaccess` configures Apache to send that type.
pub fn write_probe_directory(directory: &Path, safeguards: &Safeguards) -> Result<(), WriteError> {
    let probes = build_probes();
    let (mut links, mut types) = (String::new(), String::new());
    for Probe { name, content_type, .. } in &probes {
        links += &format!("<li><a href=\"{name}\">{name}</a>: {content_type}</li>\n");
        types += &format!("<Files \"{name}\">\n    ForceType \"{content_type}\"\n</Files>\n");
    }
    let index = format_document(&format_meta_element("UTF-8"), &format!("<ul>\n{links}</ul>"));
    let types = format!("AddDefaultCharset Off\n{types}");
    let site_files = [("index.html", index.as_bytes()), (".htaccess", types.as_bytes())];
    let files = probes.iter().map(|probe| (&*probe.name, &*probe.body)).chain(site_files);
    let files: Vec<_> = files.map(|(name, bytes)| (directory.join(name), bytes)).collect();

    files.iter().try_for_each(|(path, _)| safeguards.check(path))?;
    std::fs::create_dir_all(directory).map_err(WriteError::with_path(directory))?;
    for (path, bytes) in &files {
        let mut file = OutputFile::create(path, safeguards)?;
        file.write_all(bytes).map_err(WriteError::with_path(path))?;
        file.finish()?;
    }
    Ok(())
}

/// Returns pure ASCII probes, which only a filter that expands references can damage.
fn build_reference_probes() -> Vec<Probe> {
    vec![
        build_declared_probe("no-break-space", "ISO-8859-1", "It&#39;s 5&#160;km from here."),
        build_declared_probe("references-latin1", "ISO-8859-1", REFERENCES),
        build_declared_probe("references-utf-8", "UTF-8", REFERENCES),
    ]
}

fn build_charset_probes() -> Vec<Probe> {
    let scripts = [FRENCH, TYPOGRAPHY, POLISH, RUSSIAN, GREEK, ARABIC, JAPANESE, KOREAN].join("</p>\n<p>");
    let legacy = [
        ("ISO-8859-1", FRENCH),
        ("windows-1252", TYPOGRAPHY),
        ("ISO-8859-2", POLISH),
        ("windows-1250", POLISH),
        ("windows-1251", RUSSIAN),
        ("KOI8-R", RUSSIAN),
        ("windows-1253", GREEK),
        ("windows-1254", TURKISH),
        ("windows-1256", ARABIC),
        ("Shift_JIS", JAPANESE),
        ("EUC-JP", JAPANESE),
        ("GBK", SIMPLIFIED),
        ("Big5", TRADITIONAL),
        ("EUC-KR", KOREAN),
    ];
    let unicode = [("utf-8", FRENCH), ("many-scripts", &scripts), ("four-byte-characters", FOUR_BYTES)];
    let unicode = unicode.into_iter().map(|(name, text)| build_declared_probe(name, "UTF-8", text));
    unicode.chain(legacy.map(|(label, text)| build_declared_probe(&label.to_lowercase(), label, text))).collect()
}

/// Returns a probe for each way in which sites declare a charset, to detect filters that check only one source.
fn build_declaration_probes() -> Vec<Probe> {
    let http_equiv = r#"<meta http-equiv="Content-Type" content="text/html; charset=windows-1251">"#;
    let attributes = format!(
        "<p><img src=\"data:,\" alt=\"{TYPOGRAPHY}\"> <input placeholder=\"{FRENCH}\"> Plain words in between.</p>"
    );
    let utf8 = |head: &str| format_paragraph_page(head, TYPOGRAPHY).into_bytes();
    vec![
        build_probe("meta-only-utf-8.html", "text/html", utf8(&format_meta_element("UTF-8"))),
        build_probe(
            "meta-only-latin1.html",
            "text/html",
            encode_text(&format_paragraph_page(&format_meta_element("ISO-8859-1"), FRENCH), "ISO-8859-1"),
        ),
        build_probe(
            "http-equiv-only.html",
            "text/html",
            encode_text(&format_paragraph_page(http_equiv, RUSSIAN), "windows-1251"),
        ),
        build_probe("header-only-utf-8.html", "text/html; charset=UTF-8", utf8("")),
        build_probe(
            "header-only-legacy.html",
            "text/html; charset=ISO-8859-2",
            encode_text(&format_paragraph_page("", POLISH), "ISO-8859-2"),
        ),
        build_probe("byte-order-mark.html", "text/html", [b"\xef\xbb\xbf", &utf8("")[..]].concat()),
        // Browsers read this label as windows-1252; Java and Python do not.
        build_declared_probe("curly-quotes-as-latin1", "ISO-8859-1", TYPOGRAPHY),
        build_probe(
            "attributes.html",
            "text/html; charset=UTF-8",
            format_document(&format_meta_element("UTF-8"), &attributes).into_bytes(),
        ),
    ]
}

fn build_media_type_probes() -> Vec<Probe> {
    let xhtml = format!(
        "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<html xmlns=\"http://www.w3.org/1999/xhtml\">\n\
         <head><title>Probe</title></head>\n<body><p>{FRENCH}</p></body>\n</html>\n"
    );
    vec![
        build_probe("xml-declaration.xhtml", "application/xhtml+xml", encode_text(&xhtml, "ISO-8859-1")),
        build_probe("plain.txt", "text/plain; charset=UTF-8", format!("{TYPOGRAPHY}\n{RUSSIAN}\n").into_bytes()),
    ]
}

/// Returns long probes that detect filters that decode each buffer separately, or that stop after the first buffer.
fn build_buffer_probes() -> Vec<Probe> {
    let build_long_probe = |name: &str, label: &str, word: &str| {
        let page = format_document(&format_meta_element(label), "<p>\0</p>");
        let (prefix, suffix) = page.split_once('\0').unwrap_or_default();
        let mut body = prefix.as_bytes().to_vec();
        fill_across_buffer_boundaries(&mut body, &encode_text(word, label));
        body.extend(suffix.as_bytes());
        build_probe(name, &format!("text/html; charset={label}"), body)
    };
    vec![
        build_long_probe("buffer-ends-utf-8.html", "UTF-8", "école"),
        build_long_probe("buffer-ends-four-bytes.html", "UTF-8", "😀"),
        build_long_probe("buffer-ends-shift_jis.html", "Shift_JIS", "図書館"),
    ]
}

/// Fills `body` with ASCII words, and inserts `word` so that each buffer boundary follows its first byte. `word` must
/// be shorter than 8 bytes, the minimum distance between two boundaries.
fn fill_across_buffer_boundaries(body: &mut Vec<u8>, word: &[u8]) {
    let mut filler = "the quick reader turns one more page and ".split_inclusive(' ').cycle().peekable();
    for end in (1..LONG_PROBE_BYTES).filter(|end| BUFFER_STEPS.iter().any(|step| end % step == 0)) {
        while let Some(next) = filler.next_if(|next| body.len() + next.len() < end) {
            body.extend(next.as_bytes());
        }
        body.resize(end - 1, b' ');
        body.extend(word);
        body.push(b' ');
    }
}

/// Builds a probe that declares `label` in both the HTTP header and a `<meta>` element.
fn build_declared_probe(stem: &str, label: &str, text: &str) -> Probe {
    build_probe(
        &format!("{stem}.html"),
        &format!("text/html; charset={label}"),
        encode_text(&format_paragraph_page(&format_meta_element(label), text), label),
    )
}

fn build_probe(name: &str, content_type: &str, body: Vec<u8>) -> Probe {
    Probe { name: name.to_owned(), content_type: content_type.to_owned(), body }
}

fn format_meta_element(label: &str) -> String {
    format!("<meta charset=\"{label}\">")
}

fn format_paragraph_page(head: &str, text: &str) -> String {
    format_document(head, &format!("<p>{text}</p>"))
}

fn format_document(head: &str, content: &str) -> String {
    format!("<!DOCTYPE html>\n<html>\n<head>{head}<title>Probe</title></head>\n<body>\n{content}\n</body>\n</html>\n")
}

fn encode_text(text: &str, label: &str) -> Vec<u8> {
    let (bytes, _, unmappable) = Encoding::for_label(label.as_bytes()).unwrap_or(UTF_8).encode(text);
    debug_assert!(!unmappable, "{label} cannot encode {text}");
    bytes.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_buffer_sizes_split_a_character() {
        for probe in &build_buffer_probes()[..2] {
            let text = std::str::from_utf8(&probe.body).unwrap();
            for size in [512, 1000, 1024, 4096, 8000, 8192, 10_000, 16_384, 32_768, 65_536] {
                assert!(!text.is_char_boundary(size), "{} at {size}", probe.name);
            }
        }
    }
}
