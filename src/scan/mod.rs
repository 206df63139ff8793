//! Finds garbled pages, and reports the location and cause of each error.
//!
//! ```
//! use mojiscope::archive::Problem;
//! use mojiscope::scan::Scanner;
//!
//! let mut pages = Vec::new();
//! // `?` ends the scan at the first read error. Handle the error instead to scan all readable records.
//! let tally = Scanner::default().scan(["corpus/incident/after.warc.gz"], |page| {
//!     pages.push(page?);
//!     Ok::<(), Problem>(())
//! })?;
//!
//! assert_eq!(tally.pages, 1);
//! let finding = &pages[0].findings[0];
//! assert_eq!((&*finding.rule, finding.count), ("utf8-in-legacy-page", 3));
//! assert_eq!(finding.samples[0].hex, "c2 a0");
//! # Ok::<(), Problem>(())
//! ```

mod detail;
mod row;

use std::ffi::OsStr;

pub use detail::{ConsumerDetail, DeclarationDetail, Detail};
pub use row::PageRow;

use crate::archive::{Input, Problem};
use crate::pipeline::{Found, Options, Pipeline, Tally};
use crate::rules::{self, Settings};

/// Checks every page of a set of archives in parallel.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    /// The consumer profile and rule settings.
    pub settings: Settings,
    /// If true, pages without findings also get a row.
    pub all: bool,
}

impl Scanner {
    /// Scans files, directories or `http(s)://` URLs with the default limits.
    ///
    /// `sink` receives the rows and read errors in archive order. An error from `sink` ends the scan.
    pub fn scan<E>(
        &self,
        inputs: impl IntoIterator<Item = impl AsRef<OsStr>>,
        sink: impl FnMut(Result<PageRow, Problem>) -> Result<(), E>,
    ) -> Result<Tally, E> {
        Pipeline::new(inputs.into_iter().map(Input::new), Options::default()).pages(|found| self.row(found), sink)
    }

    /// Checks one page. Pass this to [`Pipeline::pages`] to control the selection, thread count and limits.
    pub fn row(&self, found: &Found<'_>) -> Option<PageRow> {
        let diagnosis = rules::diagnose(&found.page, &self.settings);
        (self.all || !diagnosis.findings.is_empty()).then(|| PageRow::new(found, diagnosis))
    }
}
