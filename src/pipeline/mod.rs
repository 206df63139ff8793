//! Record and page access for all commands. Records are selected, decoded and processed in parallel, and the results
//! are delivered in archive order.
//!
//! ```
//! use mojiscope::archive::{Input, Problem};
//! use mojiscope::pipeline::{Options, Pipeline};
//!
//! let warc = "WARC/1.1\r\nWARC-Type: resource\r\nContent-Type: text/html\r\nContent-Length: 5\r\n\r\n<p>Hi\r\n\r\n";
//! let pipeline = Pipeline::new([Input::bytes("small.warc", warc)], Options::default());
//! let mut sizes = Vec::new();
//! let tally = pipeline.pages(|found| Some(found.page.body.len()), |size| size.map(|size| sizes.push(size)))?;
//! assert_eq!((tally.pages, sizes), (1, vec![5]));
//! # Ok::<(), Problem>(())
//! ```

mod capture_log;
mod index;
mod missing_body;
mod options;
mod record_row;
mod requested_uris;
mod revisit;
mod revisit_check;
mod run;
mod selection;
mod shard;
mod stats;
mod stats_collector;
mod visitor;

pub(crate) use capture_log::{CaptureEntry, CaptureLog, OriginalRecord, REVISIT_BATCH_SIZE, describe_log_error};
#[doc(hidden)]
pub use index::{CdxjIndexer, CdxjLine, CdxjWriter, IndexEvent};
pub use options::{Indexes, Notice, Options};
pub(crate) use record_row::RecordRow;
pub use requested_uris::Missing;
pub use revisit::Revisit;
pub use run::Pipeline;
pub use selection::Selection;
pub use shard::{Shard, ShardError};
pub use stats::Tally;
pub use visitor::{Found, Visit};
