//! The languages of the model.

use super::language_charsets::{self, CharsetPriors};

/// A language of the model. Text in a script for which it has no statistics is [`Language::OTHER`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Language(u8);

/// Each language's code, its rarity, and the charsets that it is written in, in the order of the tables.
///
/// Rarity is in bits: about half of what the language's share of the web would give, since any one archive may be
/// all in a small language.
#[rustfmt::skip]
pub(super) const LANGUAGES: [(&str, i16, CharsetPriors); 62] = {
    use language_charsets::*;
    [
        ("en", 0, WESTERN), ("de", 2, WESTERN), ("fr", 2, WESTERN), ("es", 2, WESTERN), ("pt", 2, WESTERN),
        ("it", 2, WESTERN), ("nl", 3, WESTERN), ("pl", 3, CENTRAL), ("tr", 3, TURKISH), ("vi", 3, VIETNAMESE),
        ("cs", 3, CENTRAL), ("id", 4, WESTERN), ("sv", 3, WESTERN), ("hu", 3, CENTRAL), ("ro", 4, ROMANIAN),
        ("da", 4, WESTERN), ("fi", 4, WESTERN), ("sk", 4, CENTRAL), ("no", 4, WESTERN), ("hr", 4, CENTRAL),
        ("lt", 4, BALTIC), ("sl", 5, CENTRAL), ("ca", 5, WESTERN), ("et", 5, ESTONIAN), ("lv", 5, BALTIC),
        ("az", 6, TURKISH), ("is", 6, NORDIC), ("sq", 6, WESTERN), ("eu", 7, WESTERN), ("gl", 7, WESTERN),
        ("af", 7, WESTERN), ("cy", 7, CELTIC), ("ga", 7, CELTIC), ("mt", 7, SOUTHERN), ("eo", 7, SOUTHERN),
        ("ku", 8, TURKISH), ("fo", 8, NORDIC), ("br", 8, CELTIC), ("gd", 8, CELTIC), ("se", 9, SAMI),
        ("ru", 2, RUSSIAN), ("uk", 3, UKRAINIAN), ("bg", 4, CYRILLIC), ("sr", 5, CYRILLIC), ("be", 6, CYRILLIC),
        ("mk", 6, CYRILLIC), ("kk", 6, CYRILLIC), ("mn", 7, CYRILLIC),
        ("el", 4, GREEK),
        ("he", 4, HEBREW), ("he-visual", 7, VISUAL_HEBREW), ("yi", 9, HEBREW),
        ("ar", 3, ARABIC), ("fa", 3, ARABIC), ("ur", 6, ARABIC), ("ps", 8, ARABIC),
        ("th", 4, THAI),
        ("zh-Hans", 2, SIMPLIFIED), ("zh-Hant", 3, TRADITIONAL), ("ja", 2, JAPANESE), ("ko", 3, KOREAN),
        ("und", 4, &[]),
    ]
};

impl Language {
    /// English, whose words have a low cost in every language.
    pub const ENGLISH: Self = Self(0);
    /// Any language in a script that has no statistics, such as Hindi, Georgian or Amharic.
    pub const OTHER: Self = Self(LANGUAGES.len() as u8 - 1);

    /// Returns every language.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len()).map(Self::from_index)
    }

    /// Returns the BCP 47 tag, or `he-visual` for Hebrew stored left to right.
    pub fn code(self) -> &'static str {
        LANGUAGES[self.index()].0
    }

    pub(super) const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    pub(super) const fn index(self) -> usize {
        self.0 as usize
    }
}

impl std::fmt::Debug for Language {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn languages_are_in_the_order_of_the_generated_tables() {
        let generated = include_str!("tables/languages.txt").lines().chain(["und"]);
        assert_eq!(Language::all().map(Language::code).collect::<Vec<_>>(), generated.collect::<Vec<_>>());
    }
}
