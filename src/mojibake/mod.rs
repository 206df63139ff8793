//! How text got garbled: detection, the search for the [`Chain`] of steps, and its verification.

mod chain;
mod correction;
mod detect;
mod excerpt;
mod infer_chain;
mod replay;
mod search;
pub(crate) mod steps;
pub(crate) mod words;

pub use crate::explain::{Explanation, explain, explain_bytes};
pub use chain::Chain;
pub(crate) use detect::RunBounds;
pub(crate) use excerpt::Excerpt;
pub(crate) use infer_chain::infer_chain;
pub use replay::Stage;
pub(crate) use search::{ChainSearch, find_delimited_range};
pub use steps::{Cleanup, Escape, Loss, Step};
pub(crate) use words::find_c1_controls;

pub use crate::charset::ByteEdit;
