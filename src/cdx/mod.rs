//! The CDX and CDXJ index formats: SURT keys, line parsing, binary search and CDXJ output.

pub(crate) mod cdxj_writer;
mod host;
pub(crate) mod parser;
pub(crate) mod request;
pub(crate) mod search;
pub(crate) mod surt;
