//! The Content-Type of a response before parsing. Consumers other than browsers have their own parsers for it.

use super::Page;
use super::response_header::parse_fields;

/// The unparsed Content-Type of a response.
#[derive(Clone, Copy, Debug)]
pub enum RawContentType<'a> {
    /// The value of the only field.
    Value(&'a [u8]),
    /// Lines of the HTTP header that include every Content-Type field. Empty if there is no such field.
    Lines(&'a [u8]),
}

impl<'a> RawContentType<'a> {
    /// Returns the value of each field, in order.
    pub fn list_values(self) -> impl Iterator<Item = &'a [u8]> {
        let (value, lines) = match self {
            Self::Value(value) => (Some(value), &[][..]),
            Self::Lines(lines) => (None, lines),
        };
        let fields = parse_fields(lines, 0).filter(|field| field.is("content-type"));
        value.into_iter().chain(fields.map(|field| field.value))
    }
}

impl<'a> Page<'a> {
    /// Returns this page with a well-formed Content-Type whose charset is `label`, or unchanged if `label` is `None`.
    pub(crate) fn replace_header_label(self, label: Option<&'a str>) -> Self {
        if label.is_some() { Self { header_label: label, raw_content_type: None, ..self } } else { self }
    }
}
