//! Markup that was escaped as if it were text, so that the consumer now sees its tags.

use std::collections::HashMap;

use memchr::memmem;

use super::PagePair;
use super::regression::Regression;
use crate::analysis::{Alignment, Hunk, RangePair};
use crate::markup::Place;
use crate::mojibake::{Escape, Step};
use crate::page::Kind;
use crate::rules::RuleId;

/// The maximum number of bytes between `</` and `>`, as in `blockquote` or `figcaption`.
const MAX_NAME_BYTES: usize = 10;

/// Different tags that are looked up, each at the cost of some searches.
const MAX_LOOKUPS: usize = 16;

/// Reports each end tag that has left the markup and entered the body text, with the end of the earlier hunk.
pub(super) fn detect<'a>(page_pair: &PagePair<'a>, hunks: &[&Hunk]) -> Vec<Regression<'a>> {
    let Alignment { old, new, .. } = *page_pair.alignment;
    // Feeds carry HTML as escaped text.
    if new.kind != Kind::Html || !new.text.contains("</") {
        return Vec::new();
    }
    let count = |text: &str, tag: &str| memmem::find_iter(text.as_bytes(), tag).count();
    let (mut changes, mut cache) = (Vec::new(), HashMap::new());
    for Hunk { pair, .. } in hunks {
        for (offset, _) in new.get_substring(&pair.new).match_indices("</") {
            let start = pair.new.start + offset;
            let name_len =
                new.text[start + 2..].bytes().take(MAX_NAME_BYTES).take_while(u8::is_ascii_alphanumeric).count();
            let range = start..start + "</>".len() + name_len;
            let Some(tag) = new.text.get(range.clone()).filter(|tag| name_len > 0 && tag.ends_with('>')) else {
                continue;
            };
            let is_within_budget = cache.len() < MAX_LOOKUPS;
            let was_markup =
                || is_within_budget && count(&old.text, tag) == 0 && count(new.source, tag) < count(old.source, tag);
            let is_body = new.find_fragment(start).is_some_and(|fragment| fragment.region == Place::Body);
            if is_body && *cache.entry(tag).or_insert_with(was_markup) {
                changes.push(RangePair {
                    old: old.expand_range(&(pair.old.end..pair.old.end), MAX_NAME_BYTES, |_| true),
                    new: range,
                });
            }
        }
    }
    if changes.is_empty() {
        return Vec::new();
    }
    let chain = [Step::Escaped { escape: Escape::Reference }].into();
    let regression = Regression::new(RuleId::TextGarbled, chain, "markup was escaped, and now shows as text");
    vec![regression.with_changes(page_pair, changes)]
}
