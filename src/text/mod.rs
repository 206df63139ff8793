//! The decoded text of a page, and conversions between text offsets and payload offsets.

mod byte_set;
mod decoded_page;
mod displayed_text;
mod edits;
mod equivalence;
mod hex;
mod offset_cursor;
mod offset_map;
mod range_set;
mod visible_text;

pub(crate) use byte_set::{ByteSet, GRAPHIC_ASCII, NON_WHITESPACE, strip_whitespace};
pub(crate) use decoded_page::DecodedPage;
pub(crate) use displayed_text::DisplayedText;
pub(crate) use edits::apply_edits;
pub(crate) use equivalence::{NormalizedToken, is_format_character, normalize_text};
pub(crate) use hex::to_hex;
pub(crate) use offset_cursor::OffsetCursor;
pub(crate) use offset_map::{OffsetAnchor, OffsetMap};
pub(crate) use range_set::RangeSet;
pub(crate) use visible_text::{SEPARATOR, Segmentation, TextFragment, VisibleText};
