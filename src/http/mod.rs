//! Decodes a stored block to a payload: the HTTP header, chunked framing, content codings and the media type.

mod capture;
mod chunked;
mod completeness;
mod content_coding;
mod content_type;
mod header_end;
mod payload;
mod raw_content_type;
mod response_header;
mod sniff;
#[cfg(test)]
mod tests;

pub use crate::page::{Kind, Page};
pub use capture::{Capture, NotAPage, SkipReason};
pub(crate) use chunked::ChunkedDecoder;
pub(crate) use completeness::is_bodyless_status;
pub use content_coding::Coding;
pub use content_type::ContentType;
pub(crate) use content_type::parse_mime;
pub(crate) use header_end::{HeaderEndScanner, find_header_end};
pub use payload::{Decoder, Doubt, Payload};
pub use raw_content_type::RawContentType;
pub use response_header::{Field, Head};
pub(crate) use sniff::sniff_markup_kind;
