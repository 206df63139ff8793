//! Computes the element path of a byte offset, for display. This builds a DOM, so it is too slow for bulk scans.

use std::sync::LazyLock;

use regex::Regex;
use scraper::node::Element;
use scraper::{Html, Node};

/// Noncharacters that delimit the index of each offset in the parser's input. Pages do not use them.
const SENTINELS: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];

/// The maximum number of elements in a path. The innermost ones are kept.
const MAX_STEP_COUNT: usize = 8;

/// Offsets beyond this many tags or bytes get no path: tree building takes time in proportion to depth for each tag.
const MAX_TAG_COUNT: usize = 50_000;
const MAX_PARSED_BYTES: usize = 2 << 20;

/// The number of bytes that are parsed after the last offset.
const MAX_TRAILING_BYTES: usize = 8 << 10;

/// The parser reopens each unclosed formatting element in every later paragraph, which takes quadratic memory.
/// With this prefix, they are ordinary elements.
const FORMATTING_PREFIX: &str = "formatting-";
static FORMATTING_TAGS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(</?)((?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])")
        .expect("the pattern is valid")
});

/// Returns a CSS-like path such as `body > div#main > p` for each of the `offsets` into `body`, or an empty string.
///
/// `decode` returns the text of a part of the body.
pub fn build_element_paths(body: &[u8], offsets: &[usize], decode: impl Fn(&[u8]) -> String) -> Vec<String> {
    let mut paths = vec![String::new(); offsets.len()];
    let body = &body[..body.len().min(MAX_PARSED_BYTES)];
    let body = &body[..memchr::memchr_iter(b'<', body).nth(MAX_TAG_COUNT).unwrap_or(body.len())];
    let mut order: Vec<usize> = (0..offsets.len()).filter(|&index| offsets[index] <= body.len()).collect();
    order.sort_by_key(|&index| offsets[index]);
    let (mut annotated, mut copied_end) = (String::new(), 0);
    for index in order {
        annotated += &format!("{}{}{index}{}", decode(&body[copied_end..offsets[index]]), SENTINELS[0], SENTINELS[1]);
        copied_end = offsets[index];
    }
    // The last offset may be in a tag, which counts only if it is closed.
    let end = body.len().min(copied_end + MAX_TRAILING_BYTES);
    annotated += &decode(&body[copied_end..end]);
    let annotated = FORMATTING_TAGS.replace_all(&annotated, format!("${{1}}{FORMATTING_PREFIX}${{2}}"));

    for node in Html::parse_document(&annotated).tree.nodes() {
        let texts: Vec<(&str, String)> = match node.value() {
            Node::Text(text) => vec![(text, String::new())],
            Node::Comment(comment) => vec![(comment, String::new())],
            Node::Element(element) => element.attrs().map(|(name, value)| (value, format!("[{name}]"))).collect(),
            _ => continue,
        };
        for (text, attribute) in texts {
            for index in text
                .split(SENTINELS[0])
                .skip(1)
                .filter_map(|rest| rest.split(SENTINELS[1]).next()?.parse::<usize>().ok())
            {
                let elements =
                    std::iter::once(node).chain(node.ancestors()).filter_map(|node| node.value().as_element());
                let mut steps: Vec<_> = elements.take(MAX_STEP_COUNT).map(format_path_segment).collect();
                steps.reverse();
                if let Some(path) = paths.get_mut(index) {
                    *path = steps.join(" > ") + &attribute;
                }
            }
        }
    }
    paths
}

fn format_path_segment(element: &Element) -> String {
    let name = element.name().strip_prefix(FORMATTING_PREFIX).unwrap_or(element.name());
    let has_no_sentinel = |name: &&str| !name.contains(SENTINELS);
    match (element.id().filter(has_no_sentinel), element.classes().find(has_no_sentinel)) {
        (Some(id), _) => format!("{name}#{id}"),
        (_, Some(class)) => format!("{name}.{class}"),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_include_elements_and_attributes() {
        let page = "<div id=main><p class=x>a<p>b<img alt='c'>";
        let offsets = ["c'", "a<", "b<"].map(|text| page.find(text).unwrap());
        let paths = build_element_paths(page.as_bytes(), &offsets, |bytes| String::from_utf8_lossy(bytes).into());
        let main = "html > body > div#main";
        assert_eq!(paths, [format!("{main} > p > img[alt]"), format!("{main} > p.x"), format!("{main} > p")]);
    }

    #[test]
    fn unclosed_formatting_elements_are_not_reopened() {
        let page = "<p><FONT color=1>a</p><p><font color=2>b</p><p><b class=x>c</b>";
        let paths = build_element_paths(page.as_bytes(), &[page.find("c</b").unwrap()], |bytes| {
            String::from_utf8_lossy(bytes).into()
        });
        assert_eq!(paths, ["html > body > p > b.x"]);
    }
}
