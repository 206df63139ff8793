//! The registry of steps. Each submodule holds one family: its forward function and its inverse.

pub(crate) mod cleanup;
pub(super) mod code_pages;
pub(crate) mod escape;
mod family;
pub(crate) mod high_bit;
mod inversion;
pub(super) mod legacy_misread;
pub(crate) mod loss;
mod missing_bytes;
pub(crate) mod question_marks;
pub(crate) mod substitutes;
pub(crate) mod trail_byte;
pub(crate) mod utf16;
pub(super) mod utf8_misread;
mod well_formed;

use std::fmt;

pub use cleanup::Cleanup;
pub use escape::Escape;
pub(crate) use family::StepFamily;
pub(crate) use inversion::{ChainInversion, expand_range_over_letters};
pub use loss::Loss;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use well_formed::is_well_formed_text;

use crate::charset::{ByteEdit, Charset};
use crate::markup::expand_references;

/// One thing that happened to a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum Step {
    /// Bytes in one charset were decoded as another.
    Misread {
        /// The charset of the bytes.
        written: Charset,
        /// The charset that they were taken for.
        read: Charset,
    },
    /// Characters beyond U+FFFF were written as two surrogate halves each, as CESU-8 does.
    SplitIntoSurrogates,
    /// Character references were replaced by the characters themselves. Harmless by itself.
    ReferencesExpanded,
    /// Characters were replaced by character references. Harmless by itself.
    WrittenAsReferences,
    /// Text was escaped once more than it is unescaped, so the escapes show.
    Escaped {
        /// The notation that shows.
        escape: Escape,
    },
    /// The text was encoded in a legacy charset, whose bytes the next step works on. Harmless by itself.
    Encoded {
        /// The charset of the bytes.
        charset: Charset,
    },
    /// The high bit of each byte was cleared.
    HighBitStripped,
    /// Each UTF-16 code unit was cut down to its low byte.
    HighByteDropped,
    /// The byte 5C was doubled where it ends a character, as if it were a backslash.
    TrailByteDoubled {
        /// The charset of the bytes.
        charset: Charset,
    },
    /// The byte 5C was removed where it ends a character, as if it were a backslash.
    TrailByteStripped {
        /// The charset of the bytes.
        charset: Charset,
    },
    /// Text that was already garbled was changed further.
    Cleaned {
        /// The change.
        cleanup: Cleanup,
    },
    /// UTF-8 was edited as if each byte were a character.
    BytesEdited {
        /// The edit.
        edit: ByteEdit,
    },
    /// Something was destroyed.
    Lost {
        /// What took its place.
        loss: Loss,
    },
}

impl Step {
    /// Applies the step to `input`, which is UTF-8 unless an earlier step edited its bytes.
    pub(crate) fn apply_to_bytes(self, input: &[u8]) -> Vec<u8> {
        let text = || String::from_utf8_lossy(input);
        match self {
            Self::Misread { written: Charset::Utf8, read } => read.decode(input).into_owned().into(),
            Self::Misread { written, read } => read.decode(&written.encode_lossy(&text())).into_owned().into(),
            Self::SplitIntoSurrogates => encode_cesu8(&text()),
            Self::ReferencesExpanded => expand_references(&text(), false).into_owned().into(),
            Self::WrittenAsReferences => escape::encode_as_references(&text()).into(),
            Self::Escaped { escape } => escape.escape_bytes(input).into(),
            Self::Encoded { charset } => charset.encode_lossy(&text()),
            Self::HighBitStripped => high_bit::strip_high_bits(input),
            Self::HighByteDropped => utf16::drop_high_bytes(&text()).into(),
            Self::TrailByteDoubled { charset } => trail_byte::repeat_backslashes(&text(), charset, 2).into(),
            Self::TrailByteStripped { charset } => trail_byte::repeat_backslashes(&text(), charset, 0).into(),
            Self::Cleaned { cleanup } => cleanup.apply_to_text(&text()).into(),
            Self::BytesEdited { edit } => edit.apply_to_bytes(input),
            Self::Lost { loss } => loss.apply_to_text(&text()).into(),
        }
    }

    /// Returns false if the step destroys characters.
    pub(crate) fn is_reversible(self) -> bool {
        match self {
            Self::Lost { loss } => loss.is_reversible(),
            Self::TrailByteStripped { .. } => false,
            Self::Cleaned { cleanup } => cleanup.is_reversible(),
            _ => true,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Misread { written, read } => return write!(formatter, "written as {written} and read as {read}"),
            Self::SplitIntoSurrogates => "split into surrogate halves",
            Self::ReferencesExpanded => "references expanded",
            Self::WrittenAsReferences => "written as references",
            Self::Escaped { escape } => escape.get_description(),
            Self::Encoded { charset } => return write!(formatter, "written as {charset}"),
            Self::HighBitStripped => "high bits cleared",
            Self::HighByteDropped => "high bytes of UTF-16 dropped",
            Self::TrailByteDoubled { charset } => return write!(formatter, "trail byte 5C of {charset} doubled"),
            Self::TrailByteStripped { charset } => return write!(formatter, "trail byte 5C of {charset} removed"),
            Self::Cleaned { cleanup } => cleanup.get_description(),
            Self::BytesEdited { edit } => edit.get_description(),
            Self::Lost { loss } => loss.get_description(),
        })
    }
}

fn encode_cesu8(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match character.encode_utf16(&mut [0; 2]) {
            [_] => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
            pair => bytes.extend(
                pair.iter().flat_map(|unit| [0xed, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]),
            ),
        }
    }
    bytes
}
