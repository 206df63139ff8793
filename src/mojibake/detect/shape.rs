//! Tells the shapes of garbled words from those of names, emoticons and transcriptions.

use foldhash::HashSet;

use unicode_normalization::UnicodeNormalization;

use crate::charset::model::{BIT, LanguageContext, is_letter, is_unassigned};
use crate::mojibake::correction::GAP;
use crate::mojibake::steps::code_pages::{CodePageSet, is_east_asian, is_private_use_character};
use crate::mojibake::words::{count_non_ascii, is_c1_control, is_combining_accent};

/// A word without ASCII letters needs this many distinct non-ASCII characters to differ from an ornament.
const MIN_DISTINCT_COUNT: usize = 4;

/// Cyrillic letters that look like Latin ones, which spam and mixed keyboard layouts put into Latin words.
const HOMOGLYPHS: [(&str, &str); 2] = [("аеорсухіјѕ", "aeopcyxijs"), ("АВЕКМНОРСТХІЈЅ", "ABEKMHOPCTXIJS")];

pub(super) const SPACING_ACCENTS: [char; 10] = ['´', '¨', '¸', 'ˆ', 'ˇ', '˘', '˙', '˚', '˜', '˝'];

/// Returns the Latin letter that `character` looks like.
pub(super) fn find_latin_homoglyph(character: char) -> Option<char> {
    HOMOGLYPHS.iter().find_map(|(cyrillic, latin)| latin.chars().nth(cyrillic.chars().position(|it| it == character)?))
}

fn is_latin_letter(character: char) -> bool {
    matches!(character, 'À'..'\u{2b0}' | '\u{1e00}'..'\u{1f00}') && !matches!(character, '÷' | 'ƒ')
}

/// Returns true if `word` could be a name or a word in some language that the model lacks, however it is spelled.
pub(in crate::mojibake) fn is_well_formed_word(word: &str) -> bool {
    const MAX_CONSECUTIVE_COUNT: usize = 3;
    if word.bytes().any(|byte| (0xce..=0xdb).contains(&byte)) && is_in_one_alphabet(word) {
        return true;
    }
    let predecessors = [' '].into_iter().chain(word.chars());
    let successors = word.chars().skip(1).chain([' ']);
    let mut consecutive_count = 0;
    predecessors.zip(word.chars()).zip(successors).all(|((previous, character), next)| {
        consecutive_count = if matches!(character, 'À'..='ÿ') { consecutive_count + 1 } else { 0 };
        let is_isolated = previous.is_ascii() && next.is_ascii();
        match character {
            _ if character.is_ascii() => true,
            _ if consecutive_count > MAX_CONSECUTIVE_COUNT || previous == '+' => false,
            'Ã' | 'Â' if !previous.is_uppercase() && !next.is_alphabetic() => false,
            _ if is_latin_letter(character) && character.is_uppercase() => {
                !(previous.is_lowercase() || previous.is_uppercase() && next.is_lowercase())
            }
            _ if is_latin_letter(character) => previous.is_alphabetic() || !next.is_ascii_uppercase(),
            // Combining marks follow a letter, unless normalisation split a spacing accent.
            '\u{300}'..'\u{370}' => {
                previous != ' ' && (next.is_ascii() || is_letter(next) || ('\u{300}'..'\u{370}').contains(&next))
            }
            '\u{ad}' | '\u{a0}' | '\u{200b}'..='\u{200f}' | '\u{feff}' => !matches!(previous, 'Ã' | 'Â'),
            '‘' | '’' | '´' | '·' | '–' | '—' | '…' | '“' | '”' | '«' | '»' | '™' | '®' | '\u{2b0}'..'\u{2c6}' => {
                !matches!(previous, 'Ã' | 'Â' | '€')
            }
            '¡' | '¿' => !previous.is_alphanumeric(),
            '©' | '„' => {
                !next.is_alphanumeric() && previous.is_ascii() || !previous.is_alphabetic() && character == '„'
            }
            '×' | '†' | '•' | '⁄' | 'ⁿ' | 'Α'..='ω' | '\u{591}'..'\u{5d0}' | '\u{64b}'..'\u{660}' => {
                is_isolated
            }
            _ => is_isolated && find_latin_homoglyph(character).is_some(),
        }
    })
}

/// Returns true if `word` is well-formed apart from one capital, as when only its ASCII letters were lower-cased.
pub(in crate::mojibake) fn has_misplaced_capital(word: &str) -> bool {
    count_non_ascii(word) == 1
        && !word.contains(|it: char| it.is_ascii_uppercase() || matches!(it, 'Ã' | 'Â'))
        && is_well_formed_word(&word.to_lowercase())
}

/// Returns true if `word` has only letters of one non-Latin alphabet, in a usual pattern of letter case.
fn is_in_one_alphabet(word: &str) -> bool {
    let core = word.trim_matches(|it: char| it.is_ascii_punctuation() || "«»“”„،؛؟…".contains(it));
    // Caucasian languages write their palochka with the first of these letters, and typists mix in the homoglyphs.
    let mut parts = core.split(['-', '\'', '’', 'I', 'l', 'І', '1', '\u{200c}', 'a', 'e', 'o', 'c', 'p']);
    let is_one_script = [('Ά', 'ώ'), ('Ѐ', 'ԯ'), ('\u{591}', '״'), ('ؠ', 'ۿ')]
        .iter()
        .any(|&(first, last)| parts.clone().flat_map(str::chars).all(|character| (first..=last).contains(&character)));
    // Misread UTF-8 has the same lead byte in every other position.
    let lead_count = core.chars().filter(|character| "РСГВΞΟطظ׳".contains(*character)).count();
    is_one_script
        && count_non_ascii(core) * 3 >= core.chars().count() * 2
        && lead_count * 5 < core.chars().count() * 2
        && parts.all(|part| !part.chars().skip(1).any(char::is_uppercase) || !part.chars().any(char::is_lowercase))
}

/// Returns the cost of `words` in a Latin-script language that the model lacks: each accented letter is paid for once.
pub(super) fn score_words_as_unknown_language(words: &str, context: &LanguageContext) -> Option<i32> {
    const PRIOR: i32 = 4 * BIT;
    const NEW_LETTER_COST: i32 = 10 * BIT;
    const ACCENT_COST: i32 = 3 * BIT;
    let letters = || words.chars().filter(|&character| is_latin_letter(character));
    letters().next()?;
    words.split(' ').all(is_well_formed_word).then(|| {
        let distinct_count = letters().collect::<HashSet<_>>().len() as i32;
        let unaccented = words.nfd().filter(|&character| !is_combining_accent(character));
        PRIOR
            + context.score_chars(unaccented)
            + distinct_count * NEW_LETTER_COST
            + letters().count() as i32 * ACCENT_COST
    })
}

/// Returns true for a word whose last one or two letters follow an en dash, as in `Mu–oz`.
pub(super) fn has_en_dash_before_suffix(word: &str) -> bool {
    let is_letters = |text: &str| text.bytes().all(|byte| byte.is_ascii_lowercase());
    word.trim_end_matches(|it: char| it.is_ascii_punctuation()).split_once('–').is_some_and(|(stem, ending)| {
        stem.len() >= 2
            && stem.ends_with(|it: char| it.is_ascii_lowercase())
            && matches!(ending.len(), 1 | 2)
            && is_letters(ending)
    })
}

/// Returns true if an accent stands before or after its letter instead of on it, as in `f¨ur`.
pub(super) fn has_detached_accent(word: &str) -> bool {
    /// Many writers type `´` for the apostrophe after these.
    const ELISIONS: [&str; 9] = ["qu", "ll", "un", "ch", "st", "nt", "om", "ov", "os"];
    !has_ornament_symbol(word)
        && word.match_indices(SPACING_ACCENTS).any(|(offset, accent)| {
            let (before, after) = (&word[..offset], &word[offset + accent.len()..]);
            let letter_count = before.bytes().rev().take_while(u8::is_ascii_alphabetic).count();
            match accent {
                "´" => {
                    letter_count >= 2
                        && after.starts_with(['a', 'e', 'i', 'o', 'u', 'ı'])
                        && !ELISIONS.iter().any(|it| before.to_ascii_lowercase().ends_with(it))
                }
                _ => letter_count >= 1 && after.starts_with(|it: char| it.is_ascii_alphabetic()),
            }
        })
}

/// Returns true for a word made only of rare Latin letters, as a wrong glyph mapping makes of another alphabet.
pub(super) fn has_only_rare_latin_letters(word: &str) -> bool {
    const MIN_LETTER_COUNT: usize = 4;
    let core = word.trim_matches(|character: char| character.is_ascii_punctuation() && character != '/');
    core.chars().all(|character| ('\u{180}'..'\u{2b0}').contains(&character))
        && core.chars().count() >= MIN_LETTER_COUNT
}

/// Returns true for a word spelled in private-use characters, as with a font-specific encoding. Icons stand alone or repeat.
pub(super) fn is_private_use_word(word: &str) -> bool {
    /// A star rating has three distinct icons: full, half and empty.
    const MIN_LETTER_COUNT: usize = 4;
    word.split(|character| !is_private_use_character(character))
        .filter(|part| part.chars().nth(MIN_LETTER_COUNT - 1).is_some())
        .any(|part| {
            let distinct_count = part.chars().collect::<HashSet<_>>().len();
            distinct_count >= MIN_LETTER_COUNT && !is_alphabet_listing(part, distinct_count)
        })
}

/// Returns true if adjacent characters of `word` differ only in their high byte. In any alphabet it is the low byte that varies.
pub(super) fn has_constant_low_byte(word: &str) -> bool {
    const LENGTH: usize = 4;
    const MIN_HIGH_BYTE_COUNT: usize = 3;
    let mut window = ['\0'; LENGTH];
    word.chars().any(|character| {
        window.rotate_left(1);
        window[LENGTH - 1] = character;
        // Ideographic spaces and several frequent ideographs share the low byte 00.
        window.iter().all(|&it| it > 'ÿ' && it != '\u{3000}' && it as u8 == character as u8)
            && !window.iter().all(|it| ('\u{4e00}'..'\u{a000}').contains(it))
            && window.iter().collect::<HashSet<_>>().len() >= MIN_HIGH_BYTE_COUNT
    })
}

/// Returns true if `word` has several unassigned code points. Emoji do not count, since new ones appear every year.
pub(super) fn has_unassigned_characters(word: &str) -> bool {
    word.chars().filter(|&it| !('\u{1f000}'..'\u{20000}').contains(&it) && is_unassigned(it)).nth(1).is_some()
}

/// Returns true if `+` or `-` precedes many distinct Latin-1 characters, as where best-fit mapping replaced each lead byte.
pub(super) fn has_best_fit_lead_bytes(word: &str) -> bool {
    let followers = word.split(['+', '-']).skip(1).filter_map(|rest| rest.chars().next());
    followers.filter(|character| ('¡'..='ÿ').contains(character)).collect::<HashSet<_>>().len() >= MIN_DISTINCT_COUNT
}

/// Returns true for a Spanish question that follows a word without a space, as in `pero¿cuándo`.
pub(in crate::mojibake) fn is_unspaced_spanish_question(word: &str) -> bool {
    const INTERROGATIVE_STEMS: [&str; 7] = ["qu", "cu", "cóm", "com", "dón", "don", "por"];
    word.split_once('¿').is_some_and(|(before, after)| {
        INTERROGATIVE_STEMS.iter().any(|stem| after.to_lowercase().starts_with(stem))
            && is_well_formed_word(before)
            && is_well_formed_word(after)
    })
}

/// Returns true for an English contraction with another character in place of its apostrophe, as in `youíre`.
pub(in crate::mojibake) fn has_substituted_apostrophe(word: &str) -> bool {
    const CONTRACTIONS: [(&str, &[&str]); 5] = [
        ("s", &["it", "that", "there", "what", "here", "she", "who"]),
        ("t", &["don", "doesn", "didn", "can", "won", "isn", "wasn", "aren", "couldn", "wouldn", "haven", "hasn"]),
        ("re", &["you", "we", "they"]),
        ("ve", &["i", "you", "we", "they"]),
        ("ll", &["i", "you", "we", "they"]),
    ];
    let word = word.trim_matches(|character: char| character.is_ascii_punctuation());
    if !word.ends_with(['s', 't', 'e', 'l']) || word.len() > 12 {
        return false;
    }
    let is_substitute = |character: char| character == '?' || !character.is_ascii() && !"’‘´ʼ′".contains(character);
    word.split_once(is_substitute).is_some_and(|(stem, ending)| {
        CONTRACTIONS
            .iter()
            .any(|(clitic, stems)| *clitic == ending && stems.iter().any(|it| it.eq_ignore_ascii_case(stem)))
    })
}

/// Returns the non-Latin part of a word that joins it to a Latin one, as Arabic prefixes and CJK text do.
pub(super) fn extract_non_latin_part(word: &str) -> Option<&str> {
    let core = word.trim_end_matches(['،', '؛', '。', '，']).trim_matches(|character: char| character.is_ascii());
    let is_word = core.chars().all(|it| ('\u{590}'..'\u{1e00}').contains(&it))
        || core.chars().all(|it| ('а'..='џ').contains(&it)) && core.chars().count() >= 2;
    (core.len() < word.len() && !core.is_empty() && is_word).then_some(core)
}

/// Faults work on bytes, so their output comes from the repertoire of one charset and lies inside words.
pub(super) fn has_mojibake_structure(word: &str) -> bool {
    // Normalisation adds combining marks, the fraction slash and Greek mu.
    let is_ignored = |character: char| matches!(character, '\0'..'\u{80}' | '\u{300}'..'\u{370}' | '⁄' | 'μ');
    let characters = || word.chars().filter(|&character| !is_ignored(character));
    let is_narrow = CodePageSet::has_single_byte_repertoire(characters());
    let is_wide = characters().filter(|&character| is_east_asian(character)).count() * 2 > characters().count();
    let has_ascii_word = word.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphabetic)).count()
        >= 1
        && word.bytes().filter(u8::is_ascii_alphabetic).count() >= 3;
    let is_inside_word = has_ascii_word && count_non_ascii(word) > 0 && !word.starts_with('/') && !word.ends_with('/');
    let is_varied = || {
        let distinct: HashSet<char> = characters().collect();
        let letter_count =
            distinct.iter().filter(|&&character| is_letter(character) || is_c1_control(character)).count();
        distinct.len() >= MIN_DISTINCT_COUNT && letter_count >= 2 && !is_alphabet_listing(word, distinct.len())
    };
    !word.contains(GAP) && (is_narrow && is_inside_word || (is_narrow || is_wide) && is_varied())
        || is_wide
            && is_inside_word
            && !word.contains(['(', ')', GAP])
            && !word.contains(|it| ('ぁ'..='ー').contains(&it))
}

/// Font samples and keyboards list many letters in order without repeating one.
fn is_alphabet_listing(word: &str, distinct_count: usize) -> bool {
    let ascending_count = word.chars().zip(word.chars().skip(1)).filter(|(first, second)| first < second).count();
    distinct_count >= 5
        && distinct_count == count_non_ascii(word)
        && (distinct_count >= 16 || ascending_count * 5 >= distinct_count * 4)
}

fn is_palindrome(text: &str) -> bool {
    text.chars().nth(2).is_some() && !text.contains(is_letter) && text.chars().eq(text.chars().rev())
}

pub(super) fn has_ornament_symbol(text: &str) -> bool {
    text.contains(['(', ')', '*', '^', '`', '|', '_', '/', '\\', '~', '（', '）'])
}

/// Returns the cost of `text` as an emoticon or line art, which draw on all scripts and repeat their characters.
pub(super) fn score_text_as_ornament(text: &str) -> Option<i32> {
    /// The prior with ASCII symbols, which mojibake seldom contains; without them; and with only Latin-1 letters.
    const SYMBOL_PRIOR: i32 = 0;
    const PLAIN_PRIOR: i32 = 12 * BIT;
    const LETTERS_PRIOR: i32 = 28 * BIT;
    const REPEAT_COST: i32 = 3 * BIT;
    const NARROW_COST: i32 = 8 * BIT;
    const WIDE_COST: i32 = 11 * BIT;
    /// Mojibake repeats its lead bytes too, so only a short word or a word with symbols gains from repetition.
    const MAX_REPEATING_LENGTH: usize = 9;
    /// Text with a larger share of ASCII letters, or with more distinct characters, is no ornament.
    const MAX_ASCII_LETTER_PERCENT: usize = 40;
    const MAX_DISTINCT_COUNT: usize = 20;

    let ascii_letter_count = text.bytes().filter(u8::is_ascii_alphabetic).count();
    if text.contains(is_c1_control)
        || ascii_letter_count >= 3 && ascii_letter_count * 100 > text.chars().count() * MAX_ASCII_LETTER_PERCENT
    {
        return None;
    }
    let is_line_art = text.chars().all(|character| matches!(character, '\0'..'\u{80}' | '\u{2500}'..'\u{25a0}'));
    let has_symbol = is_line_art || has_ornament_symbol(text) || is_palindrome(text.trim_end());
    let can_repeat = has_symbol || text.len() <= MAX_REPEATING_LENGTH;
    let has_only_letters = text.chars().all(|it| it.is_ascii() || matches!(it, '\u{a0}' | '«' | '»' | 'À'..='ÿ'));
    let prior = if has_symbol {
        SYMBOL_PRIOR
    } else if has_only_letters {
        LETTERS_PRIOR
    } else {
        PLAIN_PRIOR
    };
    let (mut seen, mut cost) = (Vec::new(), prior);
    for (previous, character) in [' '].into_iter().chain(text.chars()).zip(text.chars()) {
        let is_repeat = character.is_ascii() || seen.contains(&character);
        seen.extend((!is_repeat).then_some(character));
        cost += match character {
            _ if seen.len() > MAX_DISTINCT_COUNT => return None,
            'a'..='z' | 'A'..='Z' => NARROW_COST,
            _ if character.is_ascii() || is_repeat && can_repeat || character == previous => REPEAT_COST,
            '\u{2500}'..'\u{25a0}' if is_line_art => REPEAT_COST,
            '\u{ff61}'..'\u{ffa0}' => NARROW_COST,
            _ if is_east_asian(character) && (has_symbol || is_repeat || !is_letter(character)) => WIDE_COST,
            _ if is_east_asian(character) => 2 * WIDE_COST,
            _ if has_symbol => NARROW_COST,
            _ => NARROW_COST + BIT,
        };
    }
    Some(cost)
}
