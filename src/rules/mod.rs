//! From a page to its findings.
//!
//! ```
//! use mojiscope::http::Page;
//! use mojiscope::rules::{Settings, Verdict, diagnose};
//!
//! let page = Page::html("<p>Room\u{a0}12".as_bytes(), Some("ISO-8859-1"));
//! let diagnosis = diagnose(&page, &Settings::default());
//! assert_eq!(diagnosis.verdict, Verdict::Damaged);
//! assert_eq!(diagnosis.findings[0].samples[0].hex, "c2 a0");
//! ```

pub(crate) mod comparison;
mod custom_rule;
mod diagnosis;
mod finding;
mod finding_builder;
mod ignore;
mod page;
mod quoted_examples;
mod registry;
pub(crate) mod run;
mod settings;
mod violation;
mod word_hashes;

pub use custom_rule::{Matcher, Pattern};
pub(crate) use diagnosis::resolve_decoding;
pub use diagnosis::{Diagnosis, diagnose, diagnose_all_occurrences};
pub(crate) use diagnosis::{apply_settings, detect_violations, has_visible_damage};
pub use finding::{Actual, Context, Finding, Sample, Severity, Verdict};
pub(crate) use finding_builder::{MAX_SAMPLES, SamplingMode, build_finding};
pub use ignore::{Ignore, IgnoreSet};
pub(crate) use registry::search_rules;
pub use registry::{Rule, RuleId, Scope, find_rule, list_rules};
pub use settings::{Settings, Suppression};
pub(crate) use violation::{Occurrence, Violation};
pub(crate) use word_hashes::WORD_HASH_LENGTH;
