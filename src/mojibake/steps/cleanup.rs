//! Changes that a later step makes to text that is already garbled.
//!
//! Each works character by character, so its inverse is derived from its forward function: see [`InverseStepTable`].

use std::sync::OnceLock;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::code_pages::{ByteBitSet, CodePage};
use super::{Loss, Step};
use crate::charset::Charset;

/// A change to text that was already garbled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cleanup {
    /// C1 controls and soft hyphens were removed.
    ControlsDropped,
    /// The text was converted to upper case.
    Uppercased,
    /// Unicode normalisation form D.
    Nfd,
    /// Unicode normalisation form KC.
    Nfkc,
    /// Unicode normalisation form KD.
    Nfkd,
    /// Typographic quotes and dashes were replaced by ASCII.
    QuotesStraightened,
    /// Accents were removed from letters.
    AccentsStripped,
    /// Characters that windows-1252 lacks were replaced by similar ones.
    BestFit,
}

impl Cleanup {
    pub(super) fn apply_to_text(self, text: &str) -> String {
        match self {
            Self::ControlsDropped => text.replace(|character| matches!(character, '\u{80}'..'\u{a0}' | '\u{ad}'), ""),
            Self::Uppercased => text.to_uppercase(),
            Self::Nfd => text.nfd().collect(),
            Self::Nfkc => text.nfkc().collect(),
            Self::Nfkd => text.nfkd().collect(),
            Self::QuotesStraightened => text.chars().map(straighten_quote).collect(),
            Self::AccentsStripped => text.nfd().filter(|&character| !is_combining_mark(character)).collect(),
            Self::BestFit => text.chars().map(find_best_fit).collect(),
        }
    }

    pub(super) fn is_reversible(self) -> bool {
        matches!(self, Self::Uppercased | Self::Nfd | Self::Nfkc | Self::Nfkd)
    }

    pub(super) fn get_description(self) -> &'static str {
        match self {
            Self::ControlsDropped => "controls and soft hyphens dropped",
            Self::Uppercased => "converted to upper case",
            Self::Nfd => "normalised to NFD",
            Self::Nfkc => "normalised to NFKC",
            Self::Nfkd => "normalised to NFKD",
            Self::QuotesStraightened => "quotes and dashes straightened",
            Self::AccentsStripped => "accents stripped",
            Self::BestFit => "best-fit mapped to windows-1252",
        }
    }
}

fn straighten_quote(character: char) -> char {
    match character {
        '‘' | '’' | '‚' => '\'',
        '“' | '”' | '„' => '"',
        '–' | '—' => '-',
        other => other,
    }
}

/// The substitutes that Windows picks for the characters of IBM437 that windows-1252 lacks.
fn find_best_fit(character: char) -> char {
    const SOURCES: &str = "₧⌐αΓπΣστΦΘΩδ∞φε∩≡≥≤⌠⌡≈∙√ⁿ■▄▀";
    const TARGETS: &str = "P¬aGpSstFTOd8fen===()˜·vn¦_¯";
    match character {
        _ if let Some(index) = SOURCES.chars().position(|source| source == character) => {
            TARGETS.chars().nth(index).unwrap_or(character)
        }
        '─' | '═' | '┬' | '┴' | '╩' | '╦' | '╧' | '╨' | '╤' | '╥' => '-',
        '│' | '║' | '┤' | '╡' | '╢' | '╣' | '╞' | '╟' | '╠' | '\u{2580}'..'\u{25a0}' => '¦',
        '\u{2500}'..'\u{2580}' => '+',
        other => other,
    }
}

/// The steps that the search tries after a misreading, each with the code page that it is tried with.
pub(crate) const FOLLOW_UP_STEPS: [(Charset, Step); 9] = {
    const fn create_windows_1252_follow_up(cleanup: Cleanup) -> (Charset, Step) {
        (Charset::Windows1252, Step::Cleaned { cleanup })
    }
    [
        create_windows_1252_follow_up(Cleanup::ControlsDropped),
        (Charset::Windows1252, Step::Lost { loss: Loss::LetterCase }),
        create_windows_1252_follow_up(Cleanup::Uppercased),
        create_windows_1252_follow_up(Cleanup::QuotesStraightened),
        create_windows_1252_follow_up(Cleanup::Nfkc),
        create_windows_1252_follow_up(Cleanup::Nfd),
        create_windows_1252_follow_up(Cleanup::Nfkd),
        create_windows_1252_follow_up(Cleanup::AccentsStripped),
        (Charset::Ibm437, Step::Cleaned { cleanup: Cleanup::BestFit }),
    ]
};

/// The inverse of one entry of [`FOLLOW_UP_STEPS`]: from the stored text to the bytes that can have produced it.
pub(crate) struct InverseStepTable {
    pub step: Step,
    pub code_page: CodePage,
    /// The images by their first character, longest first.
    images: HashMap<char, Vec<(String, ByteBitSet)>>,
}

impl InverseStepTable {
    pub(crate) fn list_tables() -> &'static [Self] {
        static TABLES: OnceLock<[InverseStepTable; FOLLOW_UP_STEPS.len()]> = OnceLock::new();
        TABLES.get_or_init(|| FOLLOW_UP_STEPS.map(|(charset, step)| Self::new(charset, step)))
    }

    fn new(charset: Charset, step: Step) -> Self {
        let code_page = CodePage::from_charset(charset).unwrap_or(CodePage::WESTERN);
        let mut images: HashMap<char, Vec<(String, ByteBitSet)>> = HashMap::default();
        for (character, byte) in code_page.list_characters() {
            let image = String::from_utf8_lossy(&step.apply_to_bytes(character.to_string().as_bytes())).into_owned();
            let Some(first) = image.chars().next() else { continue };
            let entries = images.entry(first).or_default();
            match entries.iter_mut().find(|(known, _)| *known == image) {
                Some((_, bytes)) => *bytes = bytes.union(ByteBitSet::from_byte(byte)),
                None => entries.push((image, ByteBitSet::from_byte(byte))),
            }
        }
        images.values_mut().for_each(|entries| entries.sort_by_key(|(image, _)| std::cmp::Reverse(image.len())));
        Self { step, code_page, images }
    }

    /// Returns the bytes whose image starts with `first`.
    pub(super) fn find_source_bytes(&self, first: char) -> ByteBitSet {
        self.images.get(&first).into_iter().flatten().fold(ByteBitSet::EMPTY, |all, (_, bytes)| all.union(*bytes))
    }

    /// Returns the `allowed` bytes with the longest image that `text` starts with, and the length of that image.
    pub(super) fn match_prefix(&self, text: &str, allowed: ByteBitSet) -> Option<(ByteBitSet, usize)> {
        let entries = self.images.get(&text.chars().next()?)?.iter();
        let mut matches = entries.map(|(image, bytes)| (image, bytes.intersection(allowed)));
        matches
            .find(|(image, bytes)| !bytes.is_empty() && text.starts_with(*image))
            .map(|(image, bytes)| (bytes, image.len()))
    }
}
