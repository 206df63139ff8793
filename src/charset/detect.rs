//! Splits a payload into runs and detects the encoding of each.

use super::detect_legacy::{CharsetHints, is_legacy_charset};
use super::encoding_runs::{EncodingRun, EncodingRuns, RunEncoding};
use super::model::{self, BIT};
use super::non_ascii::{count_non_ascii_bytes, count_utf8_errors};
use super::{Charset, damaged_utf8, detect_mixed, find_non_ascii_runs};

/// The margin that UTF-8 needs over a declared legacy charset when the whole page is valid in both.
const UTF8_MARGIN: i32 = 4 * BIT;

/// Damaged UTF-8 has at least this many non-ASCII bytes for each error; legacy text has two or fewer.
const MIN_BYTES_PER_ERROR: usize = 5;

/// The maximum number of UTF-8 errors that one truncated character causes.
const MAX_TRUNCATION_ERROR_COUNT: usize = 3;

impl EncodingRuns {
    /// Detects the runs of `body`. `utf8` is `body` as a string, if it is valid UTF-8.
    pub(crate) fn detect(body: &[u8], utf8: Option<&str>, hints: CharsetHints) -> Self {
        let uniform = |main| Self { main, ambiguous_charsets: Vec::new(), runs: Vec::new() };
        if let Some(utf16) = detect_utf16(body, utf8.is_some(), hints) {
            return uniform(utf16);
        }
        if let Some(runs) = find_iso_2022_jp_runs(body, hints) {
            return runs;
        }
        if let Some(text) = utf8 {
            return uniform(detect_valid_utf8(text, hints));
        }
        let error_count = count_utf8_errors(body);
        let has_few_errors = error_count <= MAX_TRUNCATION_ERROR_COUNT && hints.effective == Some(Charset::Utf8);
        let is_broken_utf8 = || hints.effective == Some(Charset::Utf8) && damaged_utf8::has_broken_sequences(body);
        if has_few_errors || error_count * MIN_BYTES_PER_ERROR < count_non_ascii_bytes(body) || is_broken_utf8() {
            return damaged_utf8::find_runs(body, hints, true);
        }
        detect_mixed::find_runs(body, hints).unwrap_or_else(|| damaged_utf8::find_runs(body, hints, false))
    }
}

fn detect_utf16(body: &[u8], is_utf8: bool, hints: CharsetHints) -> Option<Charset> {
    match body {
        [0xff, 0xfe, ..] => Some(Charset::Utf16Le),
        [0xfe, 0xff, ..] => Some(Charset::Utf16Be),
        // An ASCII end tag shows that any UTF-16 is only a fragment of the page.
        _ => model::utf16(body)
            .filter(|_| memchr::memmem::find(&body[..body.len().min(512)], b"</").is_none())
            .or_else(|| {
                let declared =
                    hints.effective.filter(|charset| matches!(charset, Charset::Utf16Le | Charset::Utf16Be))?;
                let is_bytewise =
                    memchr::memchr(0, body).is_none() && is_utf8 || memchr::memmem::find(body, b"</").is_some();
                (!is_bytewise).then_some(declared)
            }),
    }
}

/// Returns the runs of an ISO-2022-JP page into which a template inserted some non-ASCII bytes.
fn find_iso_2022_jp_runs(body: &[u8], hints: CharsetHints) -> Option<EncodingRuns> {
    const MAX_PROBE_LENGTH: usize = 4096;
    let is_declared = hints.list_charsets().any(|charset| charset == Charset::Iso2022Jp);
    let first_escape =
        memchr::memchr(0x1b, if is_declared { body } else { &body[..body.len().min(MAX_PROBE_LENGTH)] })?;
    let escape_count = memchr::memmem::find_iter(&body[first_escape..], b"\x1b$B").count();
    if body.is_ascii() || escape_count < if is_declared { 1 } else { count_non_ascii_bytes(body) } {
        return None;
    }
    let (mut embedded_runs, mut is_ascii_mode, mut scanned) = (Vec::new(), true, 0);
    for range in find_non_ascii_runs(body) {
        let last_escape = memchr::memrchr(0x1b, &body[scanned..range.start]).map(|index| &body[scanned + index..]);
        is_ascii_mode =
            last_escape.map_or(is_ascii_mode, |escape| escape.starts_with(b"\x1b(B") || escape.starts_with(b"\x1b(J"));
        scanned = range.end;
        // Inside Japanese text the decoder must keep its state, and it reports the bytes as malformed.
        if is_ascii_mode {
            let is_utf8 = std::str::from_utf8(&body[range.clone()]).is_ok();
            embedded_runs.push(EncodingRun {
                range,
                encoding: if is_utf8 { RunEncoding::Charset(Charset::Utf8) } else { RunEncoding::Invalid },
            });
        }
    }
    Some(EncodingRuns {
        main: Charset::Iso2022Jp,
        ..EncodingRuns::with_embedded_runs(body, Charset::Iso2022Jp, embedded_runs, Vec::new())
    })
}

fn detect_valid_utf8(text: &str, hints: CharsetHints) -> Charset {
    let declared = hints.effective.filter(|&charset| is_legacy_charset(charset));
    if text.is_ascii() {
        let has_escapes = hints.effective == Some(Charset::Iso2022Jp) || model::is_iso_2022_jp(text.as_bytes());
        return if has_escapes { Charset::Iso2022Jp } else { declared.unwrap_or(Charset::Utf8) };
    }
    // Short legacy text can be valid UTF-8 by chance, as `CAFÉ…` is.
    let Some(declared) = declared.filter(|_| !text.starts_with('\u{feff}')) else { return Charset::Utf8 };
    let sample = model::sample(text.as_bytes());
    let cost_in = |charset: Charset| model::cost(&charset.decode(&sample));
    // The UTF-8 of a C1 control is windows-1252 punctuation that was converted as ISO-8859-1, not `Â’`.
    let has_controls =
        declared == Charset::Windows1252 && sample.windows(2).any(|pair| matches!(pair, [0xc2, 0x80..0xa0]));
    if has_controls || cost_in(Charset::Utf8) + UTF8_MARGIN < cost_in(declared) { Charset::Utf8 } else { declared }
}
