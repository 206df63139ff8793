//! Tests of the command and the library as users call them.

mod abstention;
mod archive;
mod ascii_damage;
mod baseline_migration;
mod cat;
mod chains;
mod config;
mod diff;
mod docs;
mod explain;
mod extract;
mod formats;
mod fuzz_pages;
mod list;
mod panic_isolation;
mod remote;
mod repair;
mod repair_payload;
mod report;
mod rules;
mod scan;
mod shard;
mod show;
mod support;
mod trace;
mod writer;
