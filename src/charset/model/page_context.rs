//! Samples the clean words of a page without parsing its markup, to learn its languages.

use std::cell::OnceCell;

use memchr::{memchr, memmem};

use super::{LanguageContext, is_letter, is_ordinary};
use crate::simd::{MatchPositions, MinBytePredicate};

/// The number of evenly spaced positions at which text around a non-ASCII byte is sampled.
const PROBE_COUNT: usize = 8;

/// The number of bytes sampled on each side of a position.
const PROBE_RADIUS: usize = 48;

/// A shorter sample is extended with text from the start of the page.
const MIN_SAMPLE_LENGTH: usize = 200;

/// With this many lower-case words, capitalised ones are left out.
const MIN_LOWERCASE_COUNT: usize = 10;

/// The number of bytes at the start of the page that are searched for text, and for the `lang` attribute.
const MAX_FILL_SEARCH_LENGTH: usize = 16 << 10;
const MAX_LANG_SEARCH_LENGTH: usize = 1 << 10;

/// The language context of a page, derived on first use. Most clean pages never need it.
pub(crate) struct LazyLanguageContext<'a> {
    page: &'a [u8],
    context: OnceCell<LanguageContext>,
}

impl<'a> LazyLanguageContext<'a> {
    pub(crate) fn new(page: &'a [u8]) -> Self {
        Self { page, context: OnceCell::new() }
    }

    pub(crate) fn get(&self) -> &LanguageContext {
        self.context.get_or_init(|| LanguageContext::from_page(self.page))
    }
}

impl LanguageContext {
    /// Derives the context from the words of `page` that are ASCII or plausible UTF-8.
    pub(crate) fn from_page(page: &[u8]) -> Self {
        let (mut sample, mut sampled_end) = (String::with_capacity(2 * MIN_SAMPLE_LENGTH), 0);
        for index in 0..PROBE_COUNT {
            if sample.len() >= MIN_SAMPLE_LENGTH {
                break;
            }
            let from = (page.len() / PROBE_COUNT * index).max(sampled_end);
            let Some(length) = MatchPositions::new(&page[from..], MinBytePredicate(0x80)).next() else { break };
            let offset = from + length;
            let before =
                page[sampled_end..offset].iter().rev().take(PROBE_RADIUS).take_while(|&&byte| is_prose_byte(byte));
            let after = page[offset..].iter().take(PROBE_RADIUS).take_while(|&&byte| is_prose_byte(byte));
            let start = offset - before.count();
            sampled_end = offset + after.count();
            append_clean_words(&page[start..sampled_end], &mut sample);
        }
        let mut rest = &page[..page.len().min(MAX_FILL_SEARCH_LENGTH)];
        while sample.len() < MIN_SAMPLE_LENGTH
            && let Some(tag_end) = memchr(b'>', rest)
        {
            rest = &rest[tag_end + 1..];
            let length = rest.iter().take(MIN_SAMPLE_LENGTH).take_while(|&&byte| is_prose_byte(byte)).count();
            if rest.get(length).is_none_or(|&next| next == b'<' || is_prose_byte(next)) && rest[..length].is_ascii() {
                append_clean_words(&rest[..length], &mut sample);
            }
        }
        // Names say little about the language, so capitalised words count only where there is little else.
        let lowercase =
            || sample.split_ascii_whitespace().filter(|word| !word.starts_with(|it: char| it.is_ascii_uppercase()));
        if lowercase().nth(MIN_LOWERCASE_COUNT - 1).is_some() {
            let mut words = String::with_capacity(sample.len());
            lowercase().for_each(|word| words.extend([word, " "]));
            sample = words;
        }
        Self::new(&sample, find_declared_language(page))
    }
}

fn is_prose_byte(byte: u8) -> bool {
    const MARKUP: u128 = 1 << b'<' | 1 << b'>' | 1 << b'"' | 1 << b'{' | 1 << b'}' | 1 << b'=';
    MARKUP.unbounded_shr(byte.into()) & 1 == 0
}

fn append_clean_words(bytes: &[u8], sample: &mut String) {
    // A probe can start and end inside a character, and a page can have invalid bytes anywhere.
    for (index, chunk) in bytes.utf8_chunks().enumerate() {
        let mut text = chunk.valid();
        if index > 0 {
            text = text.trim_start_matches(|character: char| !character.is_ascii_whitespace());
        }
        let is_truncated = chunk.invalid().as_ptr_range().end == bytes.as_ptr_range().end;
        if !chunk.invalid().is_empty() {
            let complete = text.trim_end_matches(|character: char| !character.is_ascii_whitespace());
            text = if is_truncated && !text[complete.len()..].is_ascii() { text } else { complete };
        }
        for word in text.split_ascii_whitespace().map(trim_punctuation).filter(|word| is_clean_word(word)) {
            sample.push_str(word);
            sample.push(' ');
        }
    }
}

fn trim_punctuation(word: &str) -> &str {
    let is_punctuation = |byte: &u8| matches!(byte, b'.' | b',' | b':' | b'!' | b'?' | b'(' | b')');
    let word = &word[word.bytes().take_while(is_punctuation).count()..];
    &word[..word.len() - word.bytes().rev().take_while(is_punctuation).count()]
}

fn is_clean_word(word: &str) -> bool {
    // Words with only Latin-1 letters may be another code page misdecoded as windows-1252.
    let is_beyond_latin1 =
        |character| character > 'ƒ' && is_letter(character) || matches!(character, 'Ā'..'Œ' | 'Ŕ'..'Š' | 'Ţ'..'Ÿ');
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        || word.bytes().any(|byte| byte >= 0xc4)
            && word.contains(is_beyond_latin1)
            && word.chars().zip(word.chars().skip(1)).all(|(first, second)| is_ordinary(first, second))
}

/// Returns the primary subtag of the first `lang` attribute.
fn find_declared_language(page: &[u8]) -> Option<&str> {
    let start = &page[..page.len().min(MAX_LANG_SEARCH_LENGTH)];
    let value = &start[memmem::find(start, b" lang=")? + b" lang=".len()..];
    let value = value.strip_prefix(b"\"").or(value.strip_prefix(b"'")).unwrap_or(value);
    std::str::from_utf8(&value[..value.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]).ok()
}
