//! Decides what happened to a continuation byte that misread UTF-8 lacks: it became a space, or it was dropped.

use std::cell::OnceCell;
use std::ops::Range;

use crate::charset::model::{BIT, GAP_COST, LazyLanguageContext};
use crate::mojibake::correction::GAP;
use crate::mojibake::words::{expand_to_word, is_c1_control};

/// The margin by which A0 must beat every dropped byte before a space is taken for it. It is the likelier fault.
const SPACE_MARGIN: i32 = -3 * BIT;

/// The same in a text in which other no-break spaces survive.
const REFUTED_SPACE_MARGIN: i32 = 8 * BIT;

/// The bytes that windows-1252 decodes to controls.
const UNASSIGNED_BYTES: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];

/// What one text shows about the bytes that it lacks. Ranges count bytes of that text.
pub(super) struct MissingByteResolver<'a> {
    text: &'a str,
    language: &'a LazyLanguageContext<'a>,
    survivors: OnceCell<PreservedCharacters>,
}

/// A step changes every instance of a character, so one that survives refutes it.
struct PreservedCharacters {
    has_double_space: bool,
    has_no_break_space: bool,
    /// The continuation bytes that can have been dropped.
    droppable: Vec<u8>,
}

impl PreservedCharacters {
    fn new(text: &str) -> Self {
        let mut droppable = Vec::from_iter((!text.contains('\u{ad}')).then_some(0xad));
        if !text.contains(|character| is_c1_control(character) || character == GAP) {
            // Strict ISO-8859-1 decodes all of 80 to 9F as controls.
            let is_western = text.contains(['€', 'ƒ', '‰', 'Ÿ', 'œ', '™', '†', '‡', '˜', 'ˆ']);
            droppable.extend((0x80..0xa0).filter(|byte| !is_western || UNASSIGNED_BYTES.contains(byte)));
        }
        Self { has_double_space: text.contains("Ã  "), has_no_break_space: text.contains('\u{a0}'), droppable }
    }
}

impl<'a> MissingByteResolver<'a> {
    pub(super) fn new(text: &'a str, language: &'a LazyLanguageContext<'a>) -> Self {
        Self { text, language, survivors: OnceCell::new() }
    }

    fn get_preserved_characters(&self) -> &PreservedCharacters {
        self.survivors.get_or_init(|| PreservedCharacters::new(self.text))
    }

    /// Tests whether the space that ends `range` was the A0 of `original`, whose other bytes are `known`.
    ///
    /// Returns the end of the edit, which excludes the space if it also stands for a real one, as in `voilÃ le`.
    pub(super) fn resolve_space_as_nbsp_byte(
        &self,
        range: Range<usize>,
        known: &[u8],
        original: char,
    ) -> Option<usize> {
        if original == '\u{a0}' {
            return Some(range.end);
        }
        let survivors = self.get_preserved_characters();
        let (joined, separate) =
            (self.score_replacement(&range, &[original]), self.score_replacement(&range, &[original, ' ']));
        let is_collapsed = self.text[range.end..].starts_with(|next: char| next.is_ascii_alphanumeric())
            && original.is_alphabetic()
            && separate < joined
            && !survivors.has_double_space;
        let margin = if survivors.has_no_break_space { REFUTED_SPACE_MARGIN } else { SPACE_MARGIN };
        let max_rival_cost = if is_collapsed { separate } else { joined } + margin;
        // `aquÃ ` is `aquí ` without its soft hyphen, not `aquà`.
        let has_rival = self
            .list_utf8_completions(known)
            .any(|rival| self.score_replacement(&range, &[rival, ' ']) < max_rival_cost);
        (!has_rival).then(|| range.end - usize::from(is_collapsed))
    }

    /// Returns the extra cost of taking `range` for `lead` without its `dropped_count` continuation bytes.
    ///
    /// A lead byte alone is evidence only if some dropped bytes make its word plausible.
    pub(super) fn score_orphan_lead_byte(&self, range: Range<usize>, lead: u8, dropped_count: usize) -> Option<i32> {
        let word = expand_to_word(self.text, &range);
        let is_isolated = self.text[word.start..range.start].is_ascii() && self.text[range.end..word.end].is_ascii();
        let score = |character: char| self.score_replacement(&range, &[character]);
        let completed = match (lead, dropped_count) {
            (_, 1) => self.list_utf8_completions(&[lead]).map(score).min()?,
            (0xe2, _) => ['’', '“', '”', '–'].into_iter().map(score).min()? - GAP_COST / 2,
            _ => return Some(0),
        };
        let is_plausible = !is_isolated || completed < self.language.get().score_as_noise(&self.text[word]);
        is_plausible.then(|| (completed - score(GAP)).max(-GAP_COST / 2))
    }

    /// Scores `replacement` in place of `range`, with the ASCII around it: the rest of its word is still garbled.
    fn score_replacement(&self, range: &Range<usize>, replacement: &[char]) -> i32 {
        let word = expand_to_word(self.text, range);
        let prefix = self.text[word.start..range.start].rsplit(|it: char| !it.is_ascii()).next().unwrap_or_default();
        let suffix = self.text[range.end..word.end].chars().take_while(char::is_ascii);
        self.language.get().score_chars(prefix.chars().chain(replacement.iter().copied()).chain(suffix))
    }

    /// Lists the characters whose UTF-8 is `known` with one droppable byte inserted.
    fn list_utf8_completions(&self, known: &[u8]) -> impl Iterator<Item = char> {
        let droppable = &self.get_preserved_characters().droppable;
        let insertions = (1..=known.len()).flat_map(|index| droppable.iter().map(move |&byte| (index, byte)));
        insertions.filter_map(|(index, byte)| {
            std::str::from_utf8(&[&known[..index], &[byte], &known[index..]].concat()).ok()?.chars().next()
        })
    }
}
