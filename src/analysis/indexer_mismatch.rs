//! Pages that the chosen consumer decodes correctly and a plain indexer, or Chromium, does not.

use super::PageAnalysis;
use super::misdecoding::{Misdecoding, find_misdecodings};
use crate::charset::declaration::{Declaration, Source};
use crate::charset::reader::{Decoding, Reader};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MismatchReason {
    Conflict,
    LateMeta,
    NoMeta,
    UnknownLabel,
    NarrowLabel,
    Undeclared,
}

pub(crate) struct IndexerMismatch<'a> {
    pub reason: MismatchReason,
    /// A plain indexer, or [`Reader::BROWSER`] for Chromium where it departs from the standards.
    pub indexer: Reader,
    pub decoding: Decoding,
    /// The declaration that causes the mismatch.
    pub declaration: Option<Declaration<'a>>,
    pub misdecoding: Misdecoding,
}

/// Returns at most one mismatch for each reason.
pub(super) fn find_indexer_mismatches<'a>(analysis: &PageAnalysis<'a>) -> Vec<IndexerMismatch<'a>> {
    use MismatchReason::*;

    let (page, declarations, decoded) = (&analysis.page, &analysis.declarations, analysis.decoded());
    let is_visible = |misdecoding: &Misdecoding| {
        misdecoding.ranges.iter().any(|range| analysis.find_region(range.start).is_user_visible())
    };
    let is_ascii = analysis.excerpt().text.is_empty() && decoded.main.is_ascii_compatible();
    let mut mismatches: Vec<IndexerMismatch> = Vec::new();
    if is_ascii || analysis.misdecodings().iter().any(is_visible) {
        return mismatches;
    }
    let indexers =
        Reader::PLAIN_INDEXERS.into_iter().map(|indexer| (indexer, indexer.select_encoding(page, declarations)));
    let chromium =
        (analysis.consumer() == Reader::BROWSER).then(|| Reader::select_chromium_declaration(page, declarations));
    for (indexer, selection) in indexers.chain(chromium.flatten().map(|selection| (Reader::BROWSER, selection))) {
        let Some(decoding) = selection.decoding().filter(|&decoding| decoding != analysis.decoding()) else { continue };
        let misdecoding = find_misdecodings(analysis, decoding).into_iter().find(is_visible);
        let is_subset_only = misdecoding.is_none();
        let find_unsupported =
            || Misdecoding { source_charset: decoded.main, ranges: decoded.find_unsupported_ranges(decoding) };
        let Some(misdecoding) = misdecoding.or_else(|| Some(find_unsupported()).filter(is_visible)) else { continue };

        let is_unknown = |it: &&Declaration| it.is_markup() && indexer.resolve_label(it, page.body).is_none();
        let (reason, declaration) = match &selection.declaration {
            Some(effective) => (if is_subset_only { NarrowLabel } else { Conflict }, Some(effective)),
            None if let Some(unknown) = declarations.iter().find(is_unknown) => (UnknownLabel, Some(unknown)),
            None if let Some(meta) = declarations.find_by_source(Source::Meta) => (LateMeta, Some(meta)),
            None if analysis.is_undeclared() => (Undeclared, None),
            None => {
                // A consumer that detects the charset follows none of the declarations.
                let first = declarations.iter().find(|declaration| declaration.is_markup());
                (NoMeta, analysis.selection().declaration.as_ref().or(first))
            }
        };
        if mismatches.iter().all(|mismatch| mismatch.reason != reason) {
            mismatches.push(IndexerMismatch {
                reason,
                indexer,
                decoding,
                declaration: declaration.cloned(),
                misdecoding,
            });
        }
    }
    mismatches
}
