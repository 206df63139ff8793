//! Locates the text, attributes, scripts and character references in the bytes of a page.

mod character_reference;
mod element_path;
mod lexer;
mod region;
mod region_index;
mod tag;

pub(crate) use character_reference::ReferenceSyntax;
pub(crate) use character_reference::{CharacterReference, expand_references, parse_reference};
pub(crate) use element_path::build_element_paths;
pub(crate) use lexer::{Span, SpanLexer, lex_spans};
pub use region::Place;
pub(crate) use region_index::RegionIndex;
pub(crate) use tag::is_name_terminator;
