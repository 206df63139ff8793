//! Finds changes in how characters are escaped: from references to bytes, from bytes to references, or between
//! references.

use std::ops::Range;

use super::{Rewrite, RewriteKind};
use crate::analysis::{Alignment, RangePair};
use crate::charset::Charset;
use crate::text::{OffsetAnchor, VisibleText, to_hex};

/// Maximum number of distinct references searched for in one changed hunk. Each costs one search of the hunk.
const MAX_SEARCHES: usize = 128;

/// The occurrence counts of one representation of `character` in both versions. An empty `reference` means the literal
/// character.
#[derive(Clone, Copy)]
struct CharacterForm<'a> {
    character: &'a str,
    reference: &'a str,
    before: usize,
    after: usize,
}

/// Returns the rewrites of a page by kind, harmful ones first.
pub(super) fn find_rewrites(alignment: &Alignment) -> Vec<Rewrite> {
    let mut rewrites = RewriteCollector { alignment, rewrites: Vec::new(), forms: Vec::new() };
    let [old, new] =
        [alignment.old, alignment.new].map(|item| item.find_references(&(0..item.text.len())).collect::<Vec<_>>());
    if !has_same_references(alignment, [&old, &new]) {
        rewrites.compare_range_pairs(alignment.unchanged.iter(), true, [&old, &new]);
        rewrites.compare_range_pairs(alignment.changed.iter().map(|hunk| &hunk.pair), false, [&old, &new]);
    }
    rewrites.rewrites.sort_by_key(|rewrite| (rewrite.harmless, rewrite.kind));
    rewrites.rewrites
}

struct RewriteCollector<'a, 'p> {
    alignment: &'a Alignment<'p>,
    rewrites: Vec<Rewrite>,
    /// Reused between hunks.
    forms: Vec<CharacterForm<'a>>,
}

impl<'a> RewriteCollector<'a, '_> {
    /// `pairs` must be sorted by offset.
    fn compare_range_pairs(
        &mut self,
        pairs: impl Iterator<Item = &'a RangePair>,
        is_unchanged: bool,
        [mut old, mut new]: [&[&OffsetAnchor]; 2],
    ) {
        for pair in pairs.filter(|pair| !pair.old.is_empty() && !pair.new.is_empty()) {
            let references = [take_references(&mut old, &pair.old), take_references(&mut new, &pair.new)];
            if !has_same_references(self.alignment, references) {
                self.compare_ranges(pair, is_unchanged, references);
            }
        }
    }

    fn compare_ranges(&mut self, pair: &RangePair, is_unchanged: bool, references: [&[&OffsetAnchor]; 2]) {
        let Alignment { old, new, .. } = *self.alignment;
        let mut forms = std::mem::take(&mut self.forms);
        for (text, references, before) in [(old, references[0], 1), (new, references[1], 0)] {
            forms.extend(references.iter().map(|item| CharacterForm {
                character: text.get_substring(&item.derived),
                reference: &text.source[item.source.clone()],
                before,
                after: 1 - before,
            }));
        }
        forms.sort_unstable_by(|left, right| {
            left.character
                .bytes()
                .cmp(right.character.bytes())
                .then_with(|| left.reference.bytes().cmp(right.reference.bytes()))
        });
        forms.dedup_by(|next, kept| {
            let is_repeat = next.reference == kept.reference;
            if is_repeat {
                (kept.before, kept.after) = (kept.before + next.before, kept.after + next.after);
            }
            is_repeat
        });
        let characters = forms.chunk_by_mut(|left, right| left.character == right.character);
        for character_forms in characters.take(if is_unchanged { usize::MAX } else { MAX_SEARCHES }) {
            self.match_character_forms(pair, is_unchanged, character_forms);
        }
        forms.clear();
        self.forms = forms;
    }

    /// Matches the representations of one character whose count decreased with those whose count increased.
    fn match_character_forms(&mut self, pair: &RangePair, is_unchanged: bool, forms: &mut [CharacterForm]) {
        let Alignment { old, new, .. } = *self.alignment;
        let character = forms[0].character;
        let reference_counts = forms.iter().fold((0, 0), |sum, item| (sum.0 + item.before, sum.1 + item.after));
        let displayed_counts = match is_unchanged {
            true => [reference_counts.0.max(reference_counts.1); 2],
            false => [old.get_substring(&pair.old), new.get_substring(&pair.new)]
                .map(|text| count_occurrences(text, character)),
        };
        let (before, after) = (
            displayed_counts[0].saturating_sub(reference_counts.0),
            displayed_counts[1].saturating_sub(reference_counts.1),
        );
        let mut literal = CharacterForm { character, reference: "", before, after };
        for form in forms.iter_mut().chain([&mut literal]) {
            form.before -= subtract_available_count(&mut form.after, form.before);
        }
        if !is_unchanged && reference_counts.0 > 0 {
            self.extract_harmful_rewrites(pair, forms);
        }
        let mut gained = [&literal].into_iter().chain(&*forms).flat_map(|item| std::iter::repeat_n(item, item.after));
        for old_form in [&literal].into_iter().chain(&*forms) {
            for new_form in gained.by_ref().take(old_form.before) {
                self.add_rewrite(classify_rewrite(old_form.reference, new_form.reference), true, 1, || {
                    (format_character_form(old, *old_form), format_character_form(new, *new_form))
                });
            }
        }
    }

    /// Records the references that were double-escaped or expanded to misdecoded bytes, and subtracts them from
    /// `forms`.
    fn extract_harmful_rewrites(&mut self, pair: &RangePair, forms: &mut [CharacterForm]) {
        let Alignment { old, new, .. } = *self.alignment;
        let gained = |needle: &str| {
            count_occurrences(new.get_substring(&pair.new), needle)
                .saturating_sub(count_occurrences(old.get_substring(&pair.old), needle))
        };
        let character = forms[0].character;
        let misdecoded = new.decoding.charset.decode(character.as_bytes());
        let mut expanded =
            if new.decoding.charset.is_ascii_compatible() && misdecoded != character { gained(&misdecoded) } else { 0 };
        for form in forms.iter_mut().filter(|form| form.before > 0).take(MAX_SEARCHES) {
            let old_form = form.reference;
            let escaped = subtract_available_count(&mut form.before, gained(old_form));
            self.add_rewrite(RewriteKind::EscapedAgain, false, escaped, || {
                (old_form.into(), old_form.replacen('&', "&amp;", 1))
            });
            let taken = subtract_available_count(&mut form.before, expanded);
            expanded -= taken;
            self.add_rewrite(RewriteKind::Expanded, false, taken, || {
                (old_form.into(), to_hex(character.as_bytes()).to_uppercase())
            });
        }
    }

    fn add_rewrite(&mut self, kind: RewriteKind, harmless: bool, count: usize, example: impl Fn() -> (String, String)) {
        match self.rewrites.iter_mut().find(|rewrite| (rewrite.kind, rewrite.harmless) == (kind, harmless)) {
            Some(rewrite) => rewrite.count += count,
            None if count > 0 => {
                let (before, after) = example();
                self.rewrites.push(Rewrite { kind, before, after, count, harmless });
            }
            None => {}
        }
    }
}

/// Formats a reference or a graphic ASCII character verbatim, and any other character as its bytes in hex.
fn format_character_form(text: &VisibleText, CharacterForm { character, reference, .. }: CharacterForm) -> String {
    let bytes = match (text.decoding.to_web_superset(), text.decoding.to_web_superset().to_encoding_rs()) {
        _ if !reference.is_empty() => return reference.into(),
        _ if character.bytes().all(|byte| byte.is_ascii_graphic()) => return character.into(),
        (Charset::Utf16Le, _) => character.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (Charset::Utf16Be, _) => character.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        (_, Some(encoding)) => encoding.encode(character).0,
        (_, None) => return character.into(),
    };
    to_hex(&bytes).to_uppercase()
}

/// Consumes the references in `rest` up to the end of `range`, and returns those inside `range`.
fn take_references<'a>(rest: &mut &'a [&'a OffsetAnchor], range: &Range<usize>) -> &'a [&'a OffsetAnchor] {
    let mut take_up_to = |end: usize| {
        let count = rest.iter().take_while(|reference| reference.derived.start < end).count();
        rest.split_off(..count).unwrap_or_default()
    };
    take_up_to(range.start);
    take_up_to(range.end)
}

fn has_same_references(alignment: &Alignment, [old, new]: [&[&OffsetAnchor]; 2]) -> bool {
    let is_equal = |(old_form, new_form): (&&OffsetAnchor, &&OffsetAnchor)| {
        alignment.old.source[old_form.source.clone()] == alignment.new.source[new_form.source.clone()]
    };
    old.len() == new.len() && old.iter().zip(new).all(is_equal)
}

fn count_occurrences(text: &str, needle: &str) -> usize {
    let Some(&last) = needle.as_bytes().last() else { return 0 };
    // The texts are short and the needles many, so building a `memmem::Finder` would cost more than it saves.
    memchr::memchr_iter(last, text.as_bytes())
        .filter(|&end| text.as_bytes()[..=end].ends_with(needle.as_bytes()))
        .count()
}

/// Subtracts up to `requested` from `available`, and returns the amount subtracted.
fn subtract_available_count(available: &mut usize, requested: usize) -> usize {
    let taken = requested.min(*available);
    *available -= taken;
    taken
}

fn classify_rewrite(before: &str, after: &str) -> RewriteKind {
    let is_named = |reference: &str| reference.starts_with('&') && !reference.starts_with("&#");
    match (is_named(before), is_named(after)) {
        _ if before.is_empty() => RewriteKind::Escaped,
        _ if after.is_empty() => RewriteKind::Expanded,
        (false, true) => RewriteKind::NumericToNamed,
        (true, false) => RewriteKind::NamedToNumeric,
        _ => RewriteKind::Respelt,
    }
}
