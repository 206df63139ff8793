//! The lazy analysis of one page.

use std::cell::OnceCell;
use std::ops::Range;

use super::indexer_mismatch::{IndexerMismatch, find_indexer_mismatches};
use super::misdecoding::{Misdecoding, find_misdecodings};
use super::replacements::ReplacementRuns;
use crate::charset::declaration::{self, Declarations};
use crate::charset::reader::{Decoding, DecodingMethod, EncodingSelection, Reader};
use crate::charset::{CharsetHints, detect_browser_charset};
use crate::markup::{Place, ReferenceSyntax, RegionIndex, Span};
use crate::mojibake::{ChainSearch, Excerpt, RunBounds, find_delimited_range};
use crate::page::{Kind, Page};
use crate::text::{DecodedPage, Segmentation, VisibleText};

/// A page as one consumer decodes it. Offsets count bytes of [`text`](Self::text) unless stated otherwise.
///
/// Construction only reads the declarations. Everything else is computed on first use.
pub(crate) struct PageAnalysis<'a> {
    pub page: Page<'a>,
    pub declarations: Declarations<'a>,
    pub notation: ReferenceSyntax,
    /// Whether detectors may join neighbouring occurrences to save memory.
    pub joins_occurrences: bool,
    decoded: OnceCell<DecodedPage<'a>>,
    regions: RegionIndex,
    excerpt: OnceCell<Excerpt>,
    search: OnceCell<ChainSearch>,
    replacements: OnceCell<ReplacementRuns>,
    consumer: ConsumerState<'a>,
}

/// The part of the analysis that depends on the consumer profile.
struct ConsumerState<'a> {
    profile: Reader,
    selection: EncodingSelection<'a>,
    decoding: OnceCell<Decoding>,
    displayed: OnceCell<DecodedPage<'a>>,
    misdecodings: OnceCell<Vec<Misdecoding>>,
    indexer_mismatches: OnceCell<Vec<IndexerMismatch<'a>>>,
}

impl<'a> ConsumerState<'a> {
    fn new(profile: Reader, page: &Page<'a>, declarations: &Declarations<'a>) -> Self {
        let (decoding, displayed, misdecodings, indexer_mismatches) = Default::default();
        Self {
            profile,
            selection: profile.select_encoding(page, declarations),
            decoding,
            displayed,
            misdecodings,
            indexer_mismatches,
        }
    }
}

impl<'a> PageAnalysis<'a> {
    pub fn new(page: &Page<'a>, consumer: Reader) -> Self {
        let declarations = declaration::find_declarations(page);
        Self {
            page: *page,
            consumer: ConsumerState::new(consumer, page, &declarations),
            declarations,
            notation: ReferenceSyntax::from_kind(page.kind),
            joins_occurrences: false,
            decoded: OnceCell::new(),
            regions: RegionIndex::new(page.kind),
            excerpt: OnceCell::new(),
            search: OnceCell::new(),
            replacements: OnceCell::new(),
        }
    }

    /// Creates an analysis for a caller that counts and samples occurrences, and needs no original of the others.
    pub fn new_for_sampling(page: &Page<'a>, consumer: Reader) -> Self {
        Self { joins_occurrences: true, ..Self::new(page, consumer) }
    }

    /// Switches to another consumer profile, and keeps all results that do not depend on it.
    pub fn set_consumer(&mut self, consumer: Reader) {
        self.consumer = ConsumerState::new(consumer, &self.page, &self.declarations);
    }

    pub fn consumer(&self) -> Reader {
        self.consumer.profile
    }

    /// The declaration that the consumer follows, and its decoding method.
    pub fn selection(&self) -> &EncodingSelection<'a> {
        &self.consumer.selection
    }

    /// The decoding that the consumer uses, by detection if it has no declaration or default.
    pub fn decoding(&self) -> Decoding {
        *self.consumer.decoding.get_or_init(|| match self.selection().method {
            DecodingMethod::Decodes(decoding) => decoding,
            DecodingMethod::Detects { detects_utf8: true } => {
                self.consumer().detect_decoding(self.page.body, self.decoded().main)
            }
            DecodingMethod::Detects { detects_utf8: false } => {
                detect_browser_charset(self.page.body, self.decoded().main).into()
            }
        })
    }

    /// The payload decoded in its detected charsets, which do not depend on the consumer.
    pub fn decoded(&self) -> &DecodedPage<'a> {
        self.decoded.get_or_init(|| {
            let effective = self.select_browser_decoding().map(Decoding::to_web_superset);
            DecodedPage::new(self.page.body, CharsetHints { effective, declarations: &self.declarations })
        })
    }

    /// Extracts the user-visible text as the consumer displays it.
    pub fn extract_displayed_text(&self, segmentation: Segmentation) -> VisibleText<'_> {
        let page = self.consumer.displayed.get_or_init(|| DecodedPage::from_decoding(self.page.body, self.decoding()));
        VisibleText::new(page, self.decoding(), self.page.kind, segmentation)
    }

    fn select_browser_decoding(&self) -> Option<Decoding> {
        if self.consumer() == Reader::BROWSER {
            self.selection().decoding()
        } else {
            Reader::BROWSER.select_encoding(&self.page, &self.declarations).decoding()
        }
    }

    /// The text of [`decoded`](Self::decoded), markup included.
    #[inline]
    pub fn text(&self) -> &str {
        &self.decoded().text
    }

    /// Returns the span, or the markup between two spans, that contains `offset`.
    pub fn find_span(&self, offset: usize) -> Span {
        self.regions.find_span(self.text().as_bytes(), offset)
    }

    #[inline]
    pub fn find_region(&self, offset: usize) -> Place {
        self.regions.find_region(self.text().as_bytes(), offset)
    }

    /// The non-ASCII characters of the text, with context.
    pub fn excerpt(&self) -> &Excerpt {
        self.excerpt.get_or_init(|| Excerpt::new(self.text(), self.notation))
    }

    /// The result of the chain search over [`excerpt`](Self::excerpt).
    pub fn chain_search(&self) -> &ChainSearch {
        self.search.get_or_init(|| ChainSearch::new(self.text(), self.excerpt(), &|offset| self.find_run(offset)))
    }

    /// Returns the text node, attribute value, JSON string or line that contains `offset`.
    fn find_run(&self, offset: usize) -> RunBounds {
        match self.page.kind {
            Kind::Html | Kind::Xml => {
                let span = self.find_span(offset);
                RunBounds { range: span.range, is_visible: span.place.is_user_visible() }
            }
            Kind::Json => RunBounds { range: find_delimited_range(self.text(), offset, b'"'), is_visible: true },
            _ => RunBounds { range: find_delimited_range(self.text(), offset, b'\n'), is_visible: true },
        }
    }

    /// Returns true if `offset` is part of saved mojibake.
    pub fn is_mojibake_at(&self, offset: usize) -> bool {
        self.excerpt().find_excerpt_offset(offset).is_some_and(|offset| self.chain_search().is_garbled_at(offset))
    }

    /// The runs of U+FFFD that the payload stores, outside saved mojibake.
    pub fn stored_replacements(&self) -> &[Range<usize>] {
        &self.replacements.get_or_init(|| ReplacementRuns::new(self)).stored
    }

    /// The runs of U+FFFD that stand for malformed bytes.
    pub fn malformed_ranges(&self) -> &[Range<usize>] {
        &self.replacements.get_or_init(|| ReplacementRuns::new(self)).malformed
    }

    /// The correctly stored text that the consumer decodes in a wrong charset.
    pub fn misdecodings(&self) -> &[Misdecoding] {
        self.consumer.misdecodings.get_or_init(|| find_misdecodings(self, self.decoding()))
    }

    /// The ways in which a plain indexer gets the page wrong although the consumer does not.
    pub fn indexer_mismatches(&self) -> &[IndexerMismatch<'a>] {
        self.consumer.indexer_mismatches.get_or_init(|| find_indexer_mismatches(self))
    }

    /// Returns true if the consumer displays exactly [`text`](Self::text).
    pub fn is_decoded_correctly(&self) -> bool {
        self.misdecodings().is_empty() && self.decoding().find_first_difference(self.page.body).is_none()
    }

    /// Returns true if the page has no declaration and its media type has no default charset.
    pub fn is_undeclared(&self) -> bool {
        !self.declarations.iter().any(|declaration| declaration.is_markup()) && self.select_browser_decoding().is_none()
    }
}
