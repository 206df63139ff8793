//! The minimum that any proposed original text must meet.

use unicode_normalization::char::is_public_assigned;

/// Returns true if `text` has only assigned, printable characters, and no word mixes Latin, Greek and Cyrillic.
pub(crate) fn is_well_formed_text(text: &str) -> bool {
    let is_printable = |character: char| match character {
        '\t' | '\n' | '\r' => true,
        char::REPLACEMENT_CHARACTER => false,
        _ => !character.is_control() && is_public_assigned(character),
    };
    let scripts = || text.chars().map(find_confusable_script);
    text.chars().all(is_printable)
        && scripts().zip(scripts().skip(1)).all(|pair| !matches!(pair, (Some(left), Some(right)) if left != right))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ConfusableScript {
    Latin,
    Greek,
    Cyrillic,
}

fn find_confusable_script(character: char) -> Option<ConfusableScript> {
    match character {
        // These are also unit symbols, as in `μg` and `kΩ`.
        'μ' | 'Ω' | 'Δ' => None,
        _ if !character.is_alphabetic() => None,
        'A'..='z' | 'À'..='ɏ' | 'Ḁ'..='ỿ' => Some(ConfusableScript::Latin),
        'Ͱ'..='Ͽ' => Some(ConfusableScript::Greek),
        'Ѐ'..='ԯ' => Some(ConfusableScript::Cyrillic),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_controls_unassigned_code_points_and_mixed_words() {
        assert!(["café", "41 μg", "Linux版", "Debian и GNU", "😀"].into_iter().all(is_well_formed_text));
        assert!(!["a\u{8f}", "\u{378}", "\u{ebec}", "cafе", "a\u{fffd}"].into_iter().any(is_well_formed_text));
    }
}
