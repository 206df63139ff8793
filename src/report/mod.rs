//! Results as a stream of rows, and one formatter for each output format.

mod baseline;
mod config_usage;
mod display_limits;
mod escape;
mod format;
mod grouping;
mod hexdump;
mod log_commands;
mod merge;
mod messages;
mod page_view;
mod row;
mod row_encoder;
mod stats;
mod summary;
mod uri_coverage;
mod writer;

pub use baseline::{Baseline, BaselineError, BaselineStats};
pub use config_usage::ConfigUsage;
pub use escape::escape_invisible_chars;
pub use format::{OutputFormat, ParseFormatError};
pub use grouping::{Cause, Encodings, Example, HostCount, Hosts};
pub use log_commands::{EscapeSyntax, LogCommandEscaper};
pub use merge::ResultMerger;
pub use row::{Row, generate_schema};
pub use row_encoder::{EncodedRow, RowEncoder};
pub use stats::RowCounts;
pub use summary::{CommandKind, FORMAT_VERSION, Status, Summary, Totals};
pub use uri_coverage::UriCoverage;
pub use writer::{Report, ReportOptions};
