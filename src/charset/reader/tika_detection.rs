//! The fixed rules of Tika's `UniversalEncodingDetector`, which runs if no meta declares a charset.

use super::labels::LabelTable;
use super::meta::get_prefix;
use super::{CharsetSubset, Decoding};
use crate::charset::Charset::{self, *};

/// `UniversalEncodingDetector.DEFAULT_MARK_LIMIT`.
const SAMPLE_BYTES: usize = 16 * 1024;

/// Returns the decoding that Tika detects for `body`, which is in `actual`.
///
/// Where juniversalchardet has a model of `actual`, its statistical result is assumed to be correct.
pub(super) fn detect_decoding(body: &[u8], actual: Charset) -> Decoding {
    let sample = get_prefix(body, SAMPLE_BYTES);
    // juniversalchardet does not count a no-break space as a non-ASCII byte.
    let is_ascii = sample.iter().all(|&byte| byte.is_ascii() || byte == 0xa0);
    let java_name = match actual {
        Iso2022Jp if sample.contains(&0x1b) => return actual.into(),
        _ if is_ascii => return select_western_decoding(sample),
        // It has one model for the Latin script and none for UTF-16.
        Windows1250 | Windows1252 | Windows1254 | Windows1257 | Windows1258 | Iso8859_2 | Iso8859_3 | Iso8859_4
        | Iso8859_10 | Iso8859_13 | Iso8859_14 | Iso8859_15 | Iso8859_16 | Macintosh | Utf16Le | Utf16Be => {
            return select_western_decoding(sample);
        }
        _ if actual.to_encoding_rs().is_none() => return select_western_decoding(sample),
        Gbk => Gb18030.name(),
        Koi8U => Koi8R.name(),
        Windows874 => "tis-620",
        _ => actual.name(),
    };
    LabelTable::Java.resolve_label(java_name.as_bytes(), body).unwrap_or(actual.into())
}

/// `UniversalEncodingListener.report`: windows-1252 only if `sample` has a carriage return and no unassigned byte.
fn select_western_decoding(sample: &[u8]) -> Decoding {
    let has_unassigned_byte = sample.iter().any(|byte| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d));
    if sample.contains(&b'\r') && !has_unassigned_byte {
        Decoding { subset: Some(CharsetSubset::StrictWindows), ..Windows1252.into() }
    } else if sample.contains(&0xa4) {
        Iso8859_15.into()
    } else {
        Latin1.into()
    }
}
