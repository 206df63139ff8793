//! Facts about one page, or two versions of it, that several rules and commands share, each computed at most once.

mod alignment;
mod indexer_mismatch;
mod misdecoding;
mod page;
mod replacements;
mod runs;

pub(crate) use alignment::{Alignment, CharacterEdit, EditScript, Hunk, RangePair};
pub(crate) use indexer_mismatch::{IndexerMismatch, MismatchReason};
pub(crate) use misdecoding::Misdecoding;
pub(crate) use page::PageAnalysis;
pub(crate) use runs::{TextRun, extract_surrounding_text, find_runs, list_runs};
