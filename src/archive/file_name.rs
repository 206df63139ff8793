//! File name extensions, and the media types that they suggest.

use crate::media_type;

/// Suffixes for compression or for an incomplete file, which say nothing about the content.
const WRAPPER_EXTENSIONS: &str = "gz zst zstd lz4 xz bz2 open invalid part tmp";

pub fn is_extension_in_list(extension: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(extension))
}

/// Returns the last extension of `name`, ignoring `WRAPPER_EXTENSIONS` and any URL query.
pub fn get_extension(name: &str) -> &str {
    let name = name.split('?').next().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or(name);
    let extensions = name.split_once('.').map_or("", |(_, extensions)| extensions);
    extensions.rsplit('.').find(|extension| !is_extension_in_list(extension, WRAPPER_EXTENSIONS)).unwrap_or_default()
}

/// Returns the text media type that the extension of `name` suggests, ignoring any compression suffix.
pub fn find_media_type(name: &str) -> Option<&'static str> {
    media_type::find_by_extension(get_extension(name))
}
