//! The one explanation type: the wrong steps that lead from what was written to what is seen.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;

/// The steps that garbled a text, earliest first. Empty for clean text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Chain(pub Vec<Step>);

impl Chain {
    /// Whether the whole text can be had back.
    pub fn is_reversible(&self) -> bool {
        self.0.iter().all(|step| step.is_reversible())
    }
}

impl<const N: usize> From<[Step; N]> for Chain {
    fn from(steps: [Step; N]) -> Self {
        Self(steps.into())
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            write!(formatter, "{}{step}", if index == 0 { "" } else { ", then " })?;
        }
        Ok(())
    }
}
