//! File system utilities.

mod record_spool;

pub(crate) use record_spool::RecordSpool;
