//! Which characters outside ASCII the later page still has. A codec removes all of a Unicode block; an editor leaves some.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashSet;

use crate::analysis::{Alignment, RangePair};
use crate::charset::find_non_ascii_runs;
use crate::text::{VisibleText, is_format_character, normalize_text};

/// The visible characters outside ASCII in the later page.
pub(super) struct RemainingCharacters<'a> {
    alignment: &'a Alignment<'a>,
    /// Anywhere, and in the body text.
    sets: [OnceCell<CharacterSet>; 2],
}

pub(super) struct CharacterSet {
    characters: HashSet<char>,
    blocks: HashSet<u32>,
}

impl<'a> RemainingCharacters<'a> {
    pub fn new(alignment: &'a Alignment<'a>) -> Self {
        Self { alignment, sets: Default::default() }
    }

    /// Returns the characters that a filter which changed `pair` has kept. Many filters work on the body text alone.
    pub fn get_kept_characters(&self, pair: &RangePair) -> &CharacterSet {
        let Alignment { old, new, .. } = *self.alignment;
        let is_body = old.find_fragment(pair.old.start).is_some_and(|fragment| fragment.is_body_text());
        self.sets[usize::from(is_body)].get_or_init(|| {
            let fragments = new
                .fragments
                .iter()
                .filter(|fragment| fragment.is_body_text() || !is_body)
                .map(|fragment| new.get_substring(&fragment.range));
            let runs = fragments.flat_map(|text| find_non_ascii_runs(text.as_bytes()).map(|run| &text[run]));
            let characters = runs.flat_map(str::chars).collect::<HashSet<_>>();
            let characters: HashSet<_> =
                characters.into_iter().filter(|&character| is_visible_character(character)).collect();
            CharacterSet { blocks: characters.iter().copied().map(find_unicode_block).collect(), characters }
        })
    }
}

impl CharacterSet {
    pub fn is_empty(&self) -> bool {
        self.characters.is_empty()
    }

    pub fn contains(&self, character: char) -> bool {
        self.characters.contains(&character)
    }

    pub fn has_same_block_character(&self, character: char) -> bool {
        self.blocks.contains(&find_unicode_block(character))
    }
}

/// Returns the normalized characters of `ranges`.
pub(super) fn collect_characters<'r>(
    visible: &VisibleText,
    ranges: impl IntoIterator<Item = &'r Range<usize>>,
) -> HashSet<char> {
    let mut characters = HashSet::default();
    for range in ranges {
        normalize_text(&visible.text, range, |token| _ = characters.insert(token.character));
    }
    characters
}

/// Whether encoders write `character` for one that they lack. Oracle's write `¿` and IBM's the control SUB; other
/// controls are the low byte of a dash or a curly quote.
pub(super) fn is_substitute_character(character: char) -> bool {
    matches!(character, '?' | '\u{e}'..='\u{1f}' | '¿' | char::REPLACEMENT_CHARACTER)
}

/// Cleaners remove spaces, controls, format characters and U+FFFD on purpose, and no reader misses them.
pub(super) fn is_visible_character(character: char) -> bool {
    !(is_format_character(character)
        || is_substitute_character(character)
        || character.is_whitespace()
        || character.is_control())
}

/// Returns true for kana, ideographs and Hangul, which are so many that any edit may add or eliminate one.
pub(super) fn is_cjk_character(character: char) -> bool {
    ('\u{3040}'..='\u{d7ff}').contains(&character)
}

pub(super) fn is_latin_letter(letter: char) -> bool {
    find_unicode_block(letter) <= LATIN_EXTENDED
}

const LATIN_EXTENDED: u32 = 0x100;

/// Roughly the blocks of Unicode that a charset has or lacks as a whole, each by its first code point.
fn find_unicode_block(character: char) -> u32 {
    match u32::from(character) {
        0x100..=0x36f | 0x1e00..=0x1eff => LATIN_EXTENDED,
        0x2000..=0x2bff => 0x2000,
        0x1100..=0x11ff | 0x2e80..=0xffff => 0x2e80,
        0x1_0000.. => 0x1_0000,
        other => other & !0x7f,
    }
}
