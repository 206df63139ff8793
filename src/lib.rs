//! Finds garbled text (mojibake) in web archives, proves it with the bytes and names the step that caused it.
//!
//! | To | Start at |
//! | --- | --- |
//! | Scan archives on all cores | [`scan::Scanner`] |
//! | Check one page | [`rules::diagnose`] |
//! | Explain one string | [`mojibake::explain`] |
//! | Compare two versions of a page, or of a crawl | [`diff::compare`], [`diff::Diff`] |
//! | Process each page or record | [`pipeline::Pipeline`] |
//! | Write a WARC | [`archive::writer`] |
//!
//! ```
//! use mojiscope::http::Page;
//! use mojiscope::rules::{Settings, diagnose};
//!
//! let page = Page::html("<p>Un cafÃ© crÃ¨me".as_bytes(), Some("UTF-8"));
//! let finding = &diagnose(&page, &Settings::default()).findings[0];
//! assert_eq!(finding.chain.to_string(), "written as UTF-8 and read as windows-1252");
//! assert_eq!(finding.samples[0].meant.as_deref(), Some("é"));
//! ```
//!
//! The library never prints or exits. Turn off the default feature `cli` to build it without the command's dependencies.
//! Items that this documentation hides serve the command and its tests, and can change in any release.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "the command uses these items"))]

mod analysis;
pub mod archive;
mod cdx;
pub mod charset;
#[cfg(feature = "cli")]
#[doc(hidden)]
#[allow(rustdoc::bare_urls, reason = "its comments are the text of --help")]
pub mod cli;
pub mod diff;
mod explain;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod extract;
mod fs;
pub mod http;
pub mod markup;
mod media_type;
pub mod mojibake;
mod page;
mod panic_boundary;
mod parallel;
mod parameter;
pub mod pipeline;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod repair;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod report;
pub mod rules;
pub mod scan;
mod simd;
mod text;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod trace;
mod uri;

pub use parameter::Parameter;
