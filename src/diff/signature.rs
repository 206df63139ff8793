//! Hashes that identify a page whose URI changed, even if its non-ASCII characters were garbled.

use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::PageAnalysis;
use crate::page::Page;
use crate::rules::{Diagnosis, SamplingMode, Settings, Verdict};
use crate::text::Segmentation;

/// Minimum number of hashed bytes. Shorter sequences may be equal by coincidence.
const MIN_SIGNATURE_BYTES: usize = 16;

/// Number of consecutive non-ASCII letters that indicates a script other than Latin.
const MIN_NON_LATIN_RUN: usize = 4;

/// Hashes of the ASCII letters and digits of one page. `None` matches nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct ContentSignature {
    /// Over the payload, markup included. Unaffected by a change of the charset label.
    pub payload: Option<u64>,
    /// Over the displayed text. Unaffected by a change of the markup.
    pub text: Option<u64>,
}

impl ContentSignature {
    /// `is_later_version` is true for a page of the later stage.
    pub fn new(page: &Page, settings: &Settings, is_later_version: bool) -> Self {
        let analysis = PageAnalysis::new(page, settings.reader);
        let displayed = analysis.extract_displayed_text(Segmentation::Lines);
        // In other scripts the ASCII may be only the site's template, so an undamaged page may be a different one.
        let is_damaged =
            || Diagnosis::from_analysis(&analysis, settings, SamplingMode::Brief).verdict == Verdict::Damaged;
        if is_later_version && has_non_latin_word(&displayed.text) && !is_damaged() {
            return Self::default();
        }
        Self { payload: hash_alphanumerics(page.body), text: hash_alphanumerics(displayed.text.as_bytes()) }
    }
}

fn hash_alphanumerics(bytes: &[u8]) -> Option<u64> {
    let alphanumerics: Vec<_> = bytes.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    (alphanumerics.len() >= MIN_SIGNATURE_BYTES).then(|| xxh3_64(&alphanumerics))
}

fn has_non_latin_word(text: &str) -> bool {
    text.split(|character: char| character.is_ascii() || !character.is_alphabetic())
        .any(|run| run.chars().nth(MIN_NON_LATIN_RUN - 1).is_some())
}
