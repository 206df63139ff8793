//! Escapes untrusted archive text for display.

use std::borrow::Cow;
use std::fmt::Write;

/// Returns `text` with each control, invisible or bidirectional formatting character escaped, as in `<U+00A0>`.
///
/// The result is one line that cannot control a terminal, reorder adjacent text or hide a difference.
pub fn escape_invisible_chars(text: &str) -> Cow<'_, str> {
    let is_plain_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.chars().any(is_invisible_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if is_invisible_char(character) {
            let _ = write!(escaped, "<U+{:04X}>", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Like [`escape_invisible_chars`], but replaces everything after the first `max_chars` characters with `…`.
pub(crate) fn escape_and_truncate(text: &str, max_chars: usize) -> Cow<'_, str> {
    match (text.len() > max_chars).then(|| text.char_indices().nth(max_chars)).flatten() {
        Some((end, _)) => format!("{}…", escape_invisible_chars(&text[..end])).into(),
        None => escape_invisible_chars(text),
    }
}

/// Returns true for control characters, line separators and bidirectional formatting characters.
pub(super) fn is_terminal_control(character: char) -> bool {
    character.is_control()
        || matches!(u32::from(character), 0x61c | 0x200e | 0x200f | 0x2028..=0x202e | 0x2066..=0x2069)
}

/// Returns true for control characters, whitespace other than U+0020, default ignorable code points, noncharacters and
/// private use characters.
fn is_invisible_char(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    let code = u32::from(character);
    character.is_control()
        || character.is_whitespace()
        || code & 0xfffe == 0xfffe
        || matches!(code,
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x202a..=0x202e | 0x2060..=0x206f | 0x3164 | 0xe000..=0xf8ff | 0xfdd0..=0xfdef | 0xfe00..=0xfe0f
            | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_control_and_invisible_characters() {
        assert_eq!(
            escape_invisible_chars("a\x1b[2J\n\u{9b}\u{202e}Â\u{a0}"),
            "a<U+001B>[2J<U+000A><U+009B><U+202E>Â<U+00A0>"
        );
        assert_eq!(escape_invisible_chars("\u{feff}\u{ffff}\u{e0041}\u{2028}"), "<U+FEFF><U+FFFF><U+E0041><U+2028>");
    }

    #[test]
    fn preserves_letters_of_all_scripts() {
        let text = "café שלום 日本語 😀 \u{fffd}";
        assert!(matches!(escape_invisible_chars(text), Cow::Borrowed(same) if same == text));
    }

    #[test]
    fn truncates_at_character_boundary() {
        assert_eq!(escape_and_truncate("éééé", 2), "éé…");
        assert_eq!(escape_and_truncate("éé", 2), "éé");
    }
}
