//! Charset declarations, the charset that each consumer selects, and detection of the actual charset.

mod byte_edit;
mod code_page_tables;
mod damaged_utf8;
pub mod declaration;
mod detect;
mod detect_legacy;
mod detect_mixed;
mod edited_utf8;
mod encoding;
mod encoding_runs;
pub mod model;
mod non_ascii;
pub mod reader;

pub use byte_edit::ByteEdit;
pub(crate) use detect_legacy::{CharsetHints, detect_browser_charset};
pub use encoding::Charset;
pub(crate) use encoding_runs::{EncodingRun, EncodingRuns, RunEncoding};
pub(crate) use non_ascii::{count_non_ascii_chars, decode_char_at, find_non_ascii_runs, iter_non_ascii_chars};
