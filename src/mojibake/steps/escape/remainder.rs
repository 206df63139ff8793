//! Checks that decoding the escapes of a run leaves nothing of their notation, and involves no guess.

use super::Escape;
use super::evidence::may_be_url_or_code;
use super::form::{EscapeToken, EscapeValue};
use super::word::EscapedWord;

/// Returns true for a word such as `hearing;`, whose only escape is an ambiguous name at its end.
pub(super) fn is_ordinary_word_ending(word: &EscapedWord) -> bool {
    let [token] = word.tokens else { return false };
    let spelling = &word.run[token.range.clone()];
    token.escape == Escape::BrokenReference
        && token.is_ambiguous
        && token.range.end == word.range.end
        && spelling.starts_with(char::is_alphabetic)
        && word.as_str() != "amp;"
}

/// Returns true if decoding `tokens` would leave part of the notation in `run`, or would be a guess.
pub(super) fn has_remainder(run: &str, tokens: &[EscapeToken], words: &[EscapedWord]) -> bool {
    let escape = tokens[0].escape;
    let has_stray = |opener: &[&str]| {
        words.iter().filter(|word| !may_be_url_or_code(word)).any(|word| {
            let masked = word.mask_escapes(" ");
            opener.iter().any(|opener| masked.contains(opener))
        })
    };
    match escape {
        // With a literal `=` in the run, `=20` may be literal too.
        Escape::QuotedPrintable => {
            let has_ascii =
                tokens.iter().any(|token| matches!(token.value, EscapeValue::Byte(..0x80) | EscapeValue::Empty));
            has_stray(&["="]) || has_ascii && run.matches('=').count() > tokens.len()
        }
        Escape::Percent => {
            let is_form_value = !run.trim().contains(char::is_whitespace);
            let is_truncated =
                |word: &EscapedWord| word.run[word.tokens[word.tokens.len() - 1].range.end..].starts_with('%');
            words.iter().any(is_truncated) || !is_form_value && has_stray(&["+"])
        }
        Escape::Backslash => has_stray(&[r"\u", r"\x", r"\U"]),
        Escape::Rtf | Escape::Octal => has_stray(&[r"\u", r"\'", r"\2", r"\3"]),
        // The space after a CSS escape is part of it only if the encoder always writes one.
        Escape::Css => {
            let spaced_count = tokens.iter().filter(|token| run[..token.range.end].ends_with(' ')).count();
            has_stray(&[r"\"]) || spaced_count > 0 && (spaced_count < tokens.len() || spaced_count < 3)
        }
        // `\r\n` without backslashes cannot be told from letters, nor `u{225}` from the letter u before `{225}`.
        Escape::BackslashStripped => {
            let brace_count = tokens.iter().filter(|token| run[..token.range.end].ends_with('}')).count();
            brace_count > 0 && run.matches('{').count() > brace_count
                || ["rnrn", ".rn", ".nn", "!rn", ",rn"].iter().any(|line_break| run.contains(line_break))
        }
        Escape::Reference | Escape::BrokenReference => {
            words.iter().any(is_ordinary_word_ending)
                || has_stray(&["&"])
                || has_unknown_entity_name(words)
                || has_ambiguous_trailing_digits(run, tokens)
        }
        Escape::AngleBrackets => has_stray(&["<U"]),
        Escape::Underscore | Escape::EncodedWord => false,
    }
}

/// Returns true if a `;` inside a word may end a name that only counts with its `&`, such as `alpha;`.
fn has_unknown_entity_name(words: &[EscapedWord]) -> bool {
    let mut broken = words.iter().filter(|word| word.tokens[0].escape == Escape::BrokenReference);
    broken.any(|word| word.mask_escapes("0").trim_end_matches(';').contains(';'))
}

/// Returns true if a reference without its `;` may have run into a number, as `&#160` does before `7.1`.
fn has_ambiguous_trailing_digits(run: &str, tokens: &[EscapeToken]) -> bool {
    let find_block = |token: &EscapeToken| match token.value {
        EscapeValue::Char('\u{3000}'..'\u{3400}' | '\u{4e00}'..='\u{ffff}') => Some(0x30),
        EscapeValue::Char(character @ ('\u{250}'..'\u{2000}' | '\u{2200}'..'\u{1f000}')) => {
            Some(u32::from(character) >> 8)
        }
        _ => None,
    };
    let mut block_counts = foldhash::HashMap::<_, usize>::default();
    tokens.iter().filter_map(find_block).for_each(|block| *block_counts.entry(block).or_default() += 1);
    tokens.iter().filter(|token| run[..token.range.end].ends_with(|last: char| last.is_ascii_digit())).any(|token| {
        let is_after_space = run[token.range.clone()].strip_prefix("&#160").is_some_and(|digits| !digits.is_empty());
        is_after_space && run[token.range.end..].starts_with(|next: char| next == '.' || next.is_ascii_digit())
            || find_block(token).is_some_and(|block| block_counts[&block] == 1)
    })
}
