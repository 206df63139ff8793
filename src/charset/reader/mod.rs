//! Consumer profiles: how each browser, indexer or library selects the charset of a page.

mod decoding;
mod header;
mod labels;
mod meta;
mod profiles;
mod tika_detection;

use std::borrow::Cow;
use std::fmt;

pub use decoding::{CharsetSubset, Decoding};
pub(crate) use header::hash_header_labels;
use profiles::{CHROMIUM, ConsumerProfile, DecodingFallback, LookupOrder, LookupStep, PROFILES};

use super::Charset;
use super::declaration::{Declaration, Declarations, Declared, Source};
use crate::page::{Kind, Page};

/// A consumer of pages: a browser, an indexer or a library.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reader(u8);

/// The encoding that a consumer selects from the declarations of a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodingSelection<'a> {
    /// The effective declaration.
    pub declaration: Option<Declaration<'a>>,
    /// The decoding method.
    pub method: DecodingMethod,
}

/// The method by which a consumer decodes a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodingMethod {
    /// By a declaration or a fixed default.
    Decodes(Decoding),
    /// By charset detection.
    Detects {
        /// True if the detector can return UTF-8. Browsers never detect it for a page fetched over HTTP.
        detects_utf8: bool,
    },
}

/// The error for an unknown reader name.
#[derive(Debug, thiserror::Error)]
#[error("no reader is called {0:?}; the readers are {names}", names = Reader::names().collect::<Vec<_>>().join(", "))]
pub struct ParseReaderError(String);

impl EncodingSelection<'_> {
    /// Returns the decoding, or `None` if the consumer detects the charset.
    pub fn decoding(&self) -> Option<Decoding> {
        match self.method {
            DecodingMethod::Decodes(decoding) => Some(decoding),
            DecodingMethod::Detects { .. } => None,
        }
    }

    /// Returns the report form of the effective declaration.
    pub fn to_declared(&self) -> Option<Declared> {
        Some(self.declaration.as_ref()?.to_declared(self.decoding()?.charset))
    }
}

impl Reader {
    /// A current web browser.
    pub const BROWSER: Self = Self(0);
    /// An indexer that reads only the meta.
    pub const META_INDEXER: Self = Self(1);
    /// An indexer that reads the header, then the first 1024 bytes.
    pub const HEADER_INDEXER: Self = Self(2);
    /// The readers whose disagreement with a browser makes a page risky.
    pub const PLAIN_INDEXERS: [Self; 2] = [Self::META_INDEXER, Self::HEADER_INDEXER];

    /// Returns every reader, starting with the browser.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).take(PROFILES.len()).map(Self)
    }

    /// Returns the name of every reader.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().map(Self::name)
    }

    /// Returns the name that `--reader` accepts.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// Returns a short description of its lookup order.
    pub fn summary(self) -> &'static str {
        self.profile().summary
    }

    /// Returns the specification or software version that the profile models.
    pub fn source(self) -> &'static str {
        self.profile().source
    }

    /// Returns the behaviour that the profile does not model.
    pub fn limits(self) -> &'static str {
        self.profile().limits
    }

    /// Returns the encoding that this reader selects for `page`.
    pub fn select_encoding<'a>(self, page: &Page<'a>, declarations: &Declarations<'a>) -> EncodingSelection<'a> {
        self.select_by_lookup_order(self.profile().get_lookup_order(page), page, declarations)
    }

    /// Returns the declaration that Chromium follows, if that may differ from the one of [`BROWSER`](Self::BROWSER).
    pub(crate) fn select_chromium_declaration<'a>(
        page: &Page<'a>,
        declarations: &Declarations<'a>,
    ) -> Option<EncodingSelection<'a>> {
        let may_differ = page.kind == Kind::Json || page.kind == Kind::Html && declarations.has_parser_dependent_meta();
        let selection = may_differ.then(|| Self::BROWSER.select_by_lookup_order(CHROMIUM, page, declarations));
        selection.filter(|selection| selection.declaration.is_some())
    }

    /// Returns the decoding that this reader detects for `body`, which is in `actual`.
    pub(crate) fn detect_decoding(self, body: &[u8], actual: Charset) -> Decoding {
        self.profile().detector.map_or(actual.into(), |detect| detect(body, actual))
    }

    /// Returns the client change that makes this library decode a clean page correctly. `None` for other consumers.
    pub(crate) fn get_client_fix(self) -> Option<&'static str> {
        self.profile().client_fix
    }

    /// Returns a label for a superset of `subset` under which this reader and browsers decode all of `body`.
    pub(crate) fn find_superset_label(self, subset: Decoding, body: &[u8]) -> Option<&'static str> {
        let labels: &[_] = match subset.to_web_superset() {
            Charset::Gbk => &["GBK", "gb18030"],
            Charset::ShiftJis => &["windows-31j", "ms932"],
            Charset::EucKr => &["windows-949"],
            Charset::Big5 => &["Big5-HKSCS"],
            other => &[other.name()],
        };
        labels.iter().copied().find(|label| {
            let decoding = self.profile().label_table.resolve_label(label.as_bytes(), body);
            decoding.is_some_and(|decoding| decoding.find_first_difference(body).is_none())
        })
    }

    #[inline]
    fn select_by_lookup_order<'a>(
        self,
        order: LookupOrder,
        page: &Page<'a>,
        declarations: &Declarations<'a>,
    ) -> EncodingSelection<'a> {
        let mut fallback = order.fallback;
        'steps: for step in order.steps {
            let parsed = step.parser.and_then(|parse| parse(page, declarations));
            for declaration in
                parsed.iter().chain(declarations.iter().filter(|declaration| step.matches_declaration(declaration)))
            {
                if let Some(decoding) =
                    self.resolve_label(declaration, page.body).filter(|found| step.accepts_decoding(found))
                {
                    return EncodingSelection {
                        declaration: Some(declaration.clone()),
                        method: DecodingMethod::Decodes(decoding),
                    };
                }
                if let LookupStep { on_unknown: Some(charset), .. } = *step {
                    fallback = DecodingFallback::Assume(charset);
                    break 'steps;
                }
            }
        }
        let method = match fallback {
            DecodingFallback::Assume(charset) => DecodingMethod::Decodes(self.with_bom_handling(charset.into())),
            DecodingFallback::Compute(get_default) => match get_default(page) {
                Some(charset) => DecodingMethod::Decodes(self.with_bom_handling(charset.into())),
                None => DecodingMethod::Detects { detects_utf8: true },
            },
            DecodingFallback::Detect => DecodingMethod::Detects { detects_utf8: true },
            DecodingFallback::DetectLegacy => DecodingMethod::Detects { detects_utf8: !page.head_known },
        };
        EncodingSelection { declaration: None, method }
    }

    /// Resolves the label of `declaration` in `body`. Returns `None` if this reader does not support the label.
    pub fn resolve_label(self, declaration: &Declaration, body: &[u8]) -> Option<Decoding> {
        let decoding = match declaration {
            Declaration { source: Source::Bom, charset, .. }
            | Declaration { source: Source::Xml, range: None, charset, .. } => {
                return charset.map(Decoding::from);
            }
            _ => self.profile().label_table.resolve_declaration(declaration, body)?,
        };
        Some(self.with_bom_handling(decoding))
    }

    fn with_bom_handling(self, decoding: Decoding) -> Decoding {
        Decoding { keeps_bom: self.profile().keeps_utf8_bom && decoding.charset == Charset::Utf8, ..decoding }
    }

    fn profile(self) -> &'static ConsumerProfile {
        &PROFILES[usize::from(self.0)]
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::BROWSER
    }
}

impl std::str::FromStr for Reader {
    type Err = ParseReaderError;

    fn from_str(name: &str) -> Result<Self, ParseReaderError> {
        Self::all().find(|reader| reader.name().eq_ignore_ascii_case(name)).ok_or_else(|| ParseReaderError(name.into()))
    }
}

impl fmt::Display for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl serde::Serialize for Reader {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Reader {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Reader {
    fn schema_name() -> Cow<'static, str> {
        "Reader".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": Self::names().collect::<Vec<_>>() })
    }
}

#[cfg(test)]
mod tests;
