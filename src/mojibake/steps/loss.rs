//! Steps that destroy information.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A way to lose information.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// The byte A0, read as a no-break space, became a plain space. What is left often shows which character it was.
    NoBreakSpace,
    /// Garbled text was put in lower or upper case. What is left often shows which characters it was.
    LetterCase,
    /// A decoder wrote U+FFFD.
    Replacement,
    /// An encoder wrote `?`.
    QuestionMark,
    /// An encoder wrote `¿`.
    InvertedQuestionMark,
    /// An encoder wrote U+001A, the substitute character of ASCII.
    SubstituteControl,
    /// Characters were left out.
    Dropped,
    /// The end was cut off.
    Cut,
}

impl Loss {
    /// Applies the loss to every character of `text` that a decoder can leave unmapped.
    pub(super) fn apply_to_text(self, text: &str) -> String {
        let is_c1_control = |character: char| ('\u{80}'..'\u{a0}').contains(&character);
        match self {
            Self::NoBreakSpace => text.replace('\u{a0}', " "),
            Self::LetterCase => text.to_lowercase(),
            Self::Replacement => text.replace(is_c1_control, "\u{fffd}"),
            Self::QuestionMark => text.replace(|character| is_c1_control(character) || character == '\u{fffd}', "?"),
            Self::InvertedQuestionMark => text.replace(|character| character > 'ÿ', "¿"),
            Self::SubstituteControl => text.replace(|character: char| !character.is_ascii(), "\u{1a}"),
            Self::Dropped => text.replace(is_c1_control, ""),
            Self::Cut => text.into(),
        }
    }

    pub(super) fn is_reversible(self) -> bool {
        matches!(self, Self::NoBreakSpace | Self::LetterCase)
    }

    pub(super) fn get_description(self) -> &'static str {
        match self {
            Self::NoBreakSpace => "no-break spaces made plain",
            Self::LetterCase => "letter case changed",
            Self::Replacement => "characters replaced by U+FFFD",
            Self::QuestionMark => "characters replaced by ?",
            Self::InvertedQuestionMark => "characters replaced by ¿",
            Self::SubstituteControl => "characters replaced by U+001A",
            Self::Dropped => "characters dropped",
            Self::Cut => "cut off",
        }
    }
}
