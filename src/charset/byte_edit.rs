//! Byte-wise edits that treat UTF-8 as single-byte text and corrupt its sequences, and their inverses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A byte-wise edit of UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ByteEdit {
    /// A white-space pattern matched the byte A0 and replaced it by a space.
    A0ToSpace,
    /// A white-space pattern matched the byte 85 and replaced it by a space.
    NelToSpace,
    /// A line-break pattern matched the byte 85 and replaced it by a line feed.
    NelToLineFeed,
    /// The bytes were converted to lower case as ISO-8859-1.
    Lowercased,
    /// The bytes were converted to upper case as ISO-8859-1.
    Uppercased,
    /// A line break was inserted inside a character.
    LineBreakInserted,
}

/// The line breaks that wrapping inserts, longest first.
const LINE_BREAKS: [&[u8]; 6] = [b"\r\n ", b"\r\n\t", b"\r\n", b"\n ", b"\n", b"\r"];

impl ByteEdit {
    pub(crate) const ALL: [Self; 6] = [
        Self::LineBreakInserted,
        Self::A0ToSpace,
        Self::NelToSpace,
        Self::NelToLineFeed,
        Self::Lowercased,
        Self::Uppercased,
    ];

    /// Applies the edit. A line break is inserted after the first lead byte.
    pub(crate) fn apply_to_bytes(self, bytes: &[u8]) -> Vec<u8> {
        let mut edited: Vec<u8> = bytes.iter().map(|&byte| self.map_byte(byte)).collect();
        if let Some(lead) = bytes.iter().position(|&byte| byte >= 0xc2).filter(|_| self == Self::LineBreakInserted) {
            edited.insert(lead + 1, b'\n');
        }
        edited
    }

    fn map_byte(self, byte: u8) -> u8 {
        match (self, byte) {
            (Self::A0ToSpace, 0xa0) | (Self::NelToSpace, 0x85) => b' ',
            (Self::NelToLineFeed, 0x85) => b'\n',
            (Self::Lowercased, b'A'..=b'Z' | 0xc0..=0xd6 | 0xd8..=0xde) => byte + 0x20,
            (Self::Uppercased, b'a'..=b'z' | 0xe0..=0xf6 | 0xf8..=0xfe) => byte - 0x20,
            _ => byte,
        }
    }

    /// Returns the byte that the edit replaces by white space.
    pub(super) fn get_replaced_byte(self) -> Option<u8> {
        [0xa0, 0x85].into_iter().find(|&byte| self.map_byte(byte) != byte)
    }

    /// Returns the character that the edit turned into a prefix of `stored`, and the length of that prefix.
    pub(super) fn recover_character(self, stored: &[u8]) -> Option<(char, usize)> {
        let first = *stored.first()?;
        // The longer sequence comes first: upper-casing turns a lead of three bytes into a valid lead of two.
        let mut leads =
            [first | 0x20, first & !0x20].into_iter().filter(|&lead| lead >= 0xc2 && self.map_byte(lead) == first);
        leads.find_map(|lead| {
            let (mut bytes, mut length, width) = ([lead, 0, 0, 0], 1, lead.leading_ones() as usize);
            for byte in bytes.get_mut(1..width)? {
                let line_break = LINE_BREAKS.iter().find(|line_break| stored[length..].starts_with(line_break));
                length +=
                    line_break.filter(|_| self == Self::LineBreakInserted).map_or(0, |line_break| line_break.len());
                let next = *stored.get(length)?;
                *byte = self.get_replaced_byte().filter(|&replaced| self.map_byte(replaced) == next).unwrap_or(next);
                length += 1;
            }
            let character = std::str::from_utf8(&bytes[..width]).ok()?.chars().next()?;
            (stored[..length] != bytes[..width] && !character.is_control()).then_some((character, length))
        })
    }

    pub(crate) fn get_description(self) -> &'static str {
        match self {
            Self::A0ToSpace => "the byte A0 replaced by a space",
            Self::NelToSpace => "the byte 85 replaced by a space",
            Self::NelToLineFeed => "the byte 85 replaced by a line feed",
            Self::Lowercased => "converted to lower case byte by byte",
            Self::Uppercased => "converted to upper case byte by byte",
            Self::LineBreakInserted => "a line break inserted inside a character",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invert_reverses_every_edit() {
        for (edit, character) in
            ByteEdit::ALL.into_iter().flat_map(|edit| "àąРх’習😅".chars().map(move |it| (edit, it)))
        {
            let original = character.to_string().into_bytes();
            let stored = edit.apply_to_bytes(&original);
            if stored != original {
                assert_eq!(edit.recover_character(&stored), Some((character, stored.len())), "{edit:?} {character}");
            }
        }
    }
}
