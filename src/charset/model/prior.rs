//! The prior cost of each charset, given a language.

use super::BIT;
use super::language::{LANGUAGES, Language};
use crate::charset::Charset::{self, *};

/// Added to a charset's rarity when the language is not usually written in it.
const UNCOMMON_CHARSET_BITS: i16 = 9;
/// The same for English, which sites everywhere publish in their local charset.
const UNCOMMON_CHARSET_BITS_FOR_ENGLISH: i16 = 4;

/// Returns the cost in bits of a legacy charset across the whole web.
const fn get_rarity_bits(charset: Charset) -> i16 {
    match charset {
        Windows1252 | Latin1 | Ascii => 0,
        Windows1251 | Gbk => 2,
        Windows1250 | Iso8859_2 | ShiftJis | EucKr => 3,
        Iso8859_15 | Windows1254 | Windows1256 | EucJp | Big5 => 4,
        Windows1253 | Iso8859_7 | Windows1255 | Windows1257 | Windows874 | Koi8R | Gb18030 => 5,
        _ if charset as usize > Ascii as usize => 12,
        _ => 8,
    }
}

pub(super) static PRIORS: [[i16; LANGUAGES.len()]; Charset::ALL.len()] = {
    let mut priors = [[0; LANGUAGES.len()]; Charset::ALL.len()];
    let mut row = 0;
    while row < priors.len() {
        let mut language = 0;
        while language < LANGUAGES.len() {
            priors[row][language] = compute_prior_bits(Charset::ALL[row], language) * BIT as i16;
            language += 1;
        }
        row += 1;
    }
    priors
};

const fn compute_prior_bits(charset: Charset, language: usize) -> i16 {
    let listed_as = match charset {
        Utf8 | Utf16Le | Utf16Be => return 0,
        Latin1 | Ascii => Windows1252,
        other => other,
    };
    let mut common_charsets = LANGUAGES[language].2;
    while let [(common, bits), rest @ ..] = common_charsets {
        if *common as usize == listed_as as usize {
            return *bits;
        }
        common_charsets = rest;
    }
    get_rarity_bits(charset)
        + if language == Language::ENGLISH.index() { UNCOMMON_CHARSET_BITS_FOR_ENGLISH } else { UNCOMMON_CHARSET_BITS }
}

/// Returns the cost of text in `language` being stored in `charset` rather than in another legacy one; 0 for Unicode.
pub fn prior(charset: Charset, language: Language) -> i32 {
    i32::from(PRIORS[charset as usize][language.index()])
}
