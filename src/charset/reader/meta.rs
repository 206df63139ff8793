//! The meta searches of jsoup, Nutch and Tika. None of them follows the HTML standard's prescan.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::header::find_jsoup_label;
use super::labels::is_java_name;
use crate::charset::declaration::{self, Declaration, DeclarationContext, MAX_META_SEARCH_BYTES, Source};
use crate::page::{Kind, Page};

/// The bytes that jsoup parses before it selects a charset: `DataUtil.firstReadBufferSize`, less one.
const JSOUP_BYTES: usize = 5 * 1024 - 1;

/// `DataUtil.parseInputStream`: a known label in `content` precedes `charset`, and any `charset` ends the search.
pub(super) fn parse_jsoup_meta<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    declaration::find_map_meta(get_prefix(page.body, JSOUP_BYTES), |tag| {
        let attributes = tag.attributes.clone();
        let is_selected = attributes.charset.is_some() || tag.is_content_type_pragma();
        let content = attributes.content.filter(|_| is_selected && attributes.http_equiv.is_some());
        let from_content = content.and_then(|content| tag.extract_label(content, find_jsoup_label));
        from_content.filter(|meta| is_java_name(&meta.label)).or_else(|| {
            let mut meta = tag.extract_label(attributes.charset?, |value| Some(0..value.len()))?;
            meta.label.to_mut().retain(|byte| !b"\"'".contains(byte));
            Some(meta)
        })
    })
}

/// `HtmlParser.sniffCharacterEncoding`: the first `http-equiv` meta, then a meta whose first attribute is `charset`.
pub(super) fn parse_nutch_meta<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    static PRAGMA: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#"<meta\s[^>]*http-equiv=["']?content-type[^>]*>"#));
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"charset=\s*([a-z][\w-]*)"));
    static ATTRIBUTE: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#"<meta\s+charset\s*=\s*["']?([a-z][\w-]*)[^>]*>"#));

    let prefix = get_prefix(page.body, MAX_META_SEARCH_BYTES);
    let label = PRAGMA.find(prefix).and_then(|tag| find_labels(&PARAMETER, prefix, tag.range()).next());
    let label = label.or_else(|| find_labels(&ATTRIBUTE, prefix, 0..prefix.len()).next())?;
    Some(Declaration::from_body_range(Source::Meta, page.body, label, DeclarationContext::Head))
}

/// `HtmlEncodingDetector`: the first supported `charset=` anywhere in any meta, outside comments if there is one.
pub(super) fn parse_tika_meta<'a>(page: &Page<'a>) -> Option<Declaration<'a>> {
    // Tika's pattern does not match a comment of several lines.
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"<!--[^\r\n]*?(?:-->|\r?\n?\z)"));
    static TAG: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"<\s*meta[/\s][^<>]+"));
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"\bcharset\s*=\s*(?:["']\s*)?([\w:.-]+)"#));

    let find_label = |text: &[u8]| {
        let mut labels = TAG.find_iter(text).flat_map(|tag| find_labels(&PARAMETER, text, tag.range()));
        labels.find(|label| is_tika_name(&text[label.clone()]))
    };
    let prefix = get_prefix(page.body, MAX_META_SEARCH_BYTES);
    let mut uncommented = prefix.to_vec();
    COMMENT.find_iter(prefix).for_each(|comment| uncommented[comment.range()].fill(b' '));
    let label = find_label(&uncommented).or_else(|| find_label(prefix))?;
    Some(Declaration::from_body_range(Source::Meta, page.body, label, DeclarationContext::Head))
}

/// Tika skips the aliases of Java's standard charsets that IANA does not register (TIKA-2592).
fn is_tika_name(label: &[u8]) -> bool {
    static UNREGISTERED: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"(?:8859_|iso8859[-_])(?:[124579]|13|15|15_fdis)|iso_8859-13|iso_8859_1",
            r"(?:cp|ibm-?)?(?:813|91[245]|92[03])|646|819|ibm-(?:437|819|850|866)|windows-437",
            r"cp125[0-47]|cp53\d\d|ansi-1251|koi8(?:_[ru])?|ascii7?|default|sun_eu_greek",
            r"(?:csiso)?latin[09]|l9|unicode.*|utf8|utf16|utf_16.*|x-utf-16.*",
        ];
        compile_regex(&format!("^(?:{})$", patterns.join("|")))
    });
    label.eq_ignore_ascii_case(b"x-user-defined") || is_java_name(label) && !UNREGISTERED.is_match(label)
}

/// Returns true for XHTML, which jsoup, Nutch and Tika search for a meta as they do HTML.
pub(super) fn is_xhtml(page: &Page) -> bool {
    static HTML_ROOT: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"^(?:\xef\xbb\xbf)?(?:\s|<!--(?s:.*?)-->|<[?!][^>]*>)*<html[\s>]"));
    let has_xhtml_type = |value: &[u8]| value.to_ascii_lowercase().starts_with(b"application/xhtml+xml");
    page.kind == Kind::Xml
        && (page.raw_content_type.is_some_and(|raw| raw.list_values().any(has_xhtml_type))
            || HTML_ROOT.is_match(get_prefix(page.body, MAX_META_SEARCH_BYTES)))
}

/// Returns the range in `text` of group 1 of each match of `pattern` within `range`.
fn find_labels(pattern: &Regex, text: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let start = range.start;
    let labels = pattern.captures_iter(&text[range]).filter_map(|captures| captures.get(1));
    labels.map(move |label| start + label.start()..start + label.end())
}

pub(super) fn get_prefix(body: &[u8], max_length: usize) -> &[u8] {
    &body[..body.len().min(max_length)]
}

/// Compiles a case-insensitive pattern whose classes are ASCII, as Java's are.
fn compile_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).case_insensitive(true).unicode(false).build().expect("the pattern is a valid constant")
}
