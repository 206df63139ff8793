//! A language model that scores the plausibility of text, and a charset detector built on it.
//!
//! A cost is a code length: the number of bits needed to encode the text under the model of a language. Decodings of
//! the same bytes are therefore comparable even if their lengths differ. A difference of 10 bits means odds of 1,000 to
//! 1.
//!
//! ```
//! use mojiscope::charset::{Charset, model};
//!
//! assert!(model::cost("café") + 20 * model::BIT < model::cost("cafÃ©"));
//! assert_eq!(model::guess(b"p\xf8\xedli\x9a mnoho")[0].charset, Charset::Windows1250);
//! ```

mod character_classes;
mod context;
mod costs;
mod detect;
mod language;
mod language_charsets;
mod letter_frequency;
mod ngrams;
mod page_context;
mod plausibility;
mod prior;
mod sample;
mod scorer;
#[cfg(test)]
pub(crate) mod tests;
mod utf16_iso2022;

pub(crate) use character_classes::{BigramClass, has_script_mixture, is_unassigned};
pub use character_classes::{is_letter, is_ordinary};
pub(crate) use context::{GAP_COST, LanguageContext, find_languages, has_common_language};
pub use costs::Costs;
pub use detect::{Candidate, guess, weigh};
pub(crate) use detect::{detect_charsets_in_context, find_alternative_charsets, score_charset};
pub use language::Language;
pub use letter_frequency::is_unremarkable;
pub(crate) use page_context::LazyLanguageContext;
pub use plausibility::{is_fluent, is_plausible};
pub use prior::prior;
pub use sample::{sample, sample_of};
pub use scorer::{cost, costs, costs_of};
pub use utf16_iso2022::{is_iso_2022_jp, utf16};

/// One bit, in the unit of all costs.
pub const BIT: i32 = 8;
