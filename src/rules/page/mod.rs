//! Detectors that check one page. A detector may report several rules.

mod ascii_damage;
mod bad_reference;
mod client_misdecoding;
mod control_characters;
mod indexer_mismatch;
mod invalid_bytes;
mod inversions;
mod misdecoding;
mod narrow_label;
mod question_marks;
mod replacement_characters;
mod saved_mojibake;
pub(super) mod shown_text;
mod stray_bom;
mod substitutes;
mod surrogate_halves;
mod undeclared_charset;
pub(super) mod unexplained_mojibake;

use super::Violation;
use crate::analysis::PageAnalysis;

type PageDetector = for<'a> fn(&'a PageAnalysis) -> Vec<Violation<'a>>;

/// The detectors that run on every page. The order of findings is that of the registry, not of this list.
pub(super) const DETECTORS: &[PageDetector] = &[
    ascii_damage::detect,
    bad_reference::detect,
    control_characters::detect,
    indexer_mismatch::detect,
    invalid_bytes::detect,
    misdecoding::detect,
    narrow_label::detect,
    question_marks::detect,
    replacement_characters::detect,
    saved_mojibake::detect,
    stray_bom::detect,
    substitutes::detect,
    surrogate_halves::detect,
    undeclared_charset::detect,
];
