//! Plays a chain forwards, to show the text and its bytes at each step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Chain, Step};
use crate::charset::Charset;
use crate::text::to_hex;

/// A text on its way through a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    /// The step that gave this text; absent for what was first written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
    /// The text.
    pub text: String,
    /// Its bytes: as written for the misreading that comes next, or else in UTF-8.
    pub hex: String,
}

impl Chain {
    /// Returns `original`, then the result of each step.
    pub fn stages(&self, original: &str) -> Vec<Stage> {
        let mut stages = Vec::new();
        let mut bytes = original.as_bytes().to_vec();
        for index in 0..=self.0.len() {
            let (step, next) = (index.checked_sub(1).map(|previous| self.0[previous]), self.0.get(index));
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let hex = match next {
                Some(&Step::Misread { written, .. }) if written != Charset::Utf8 => {
                    to_hex(&written.encode_lossy(&text))
                }
                _ => to_hex(&bytes),
            };
            stages.push(Stage { step, text, hex });
            bytes = next.map(|next| next.apply_to_bytes(&bytes)).unwrap_or_default();
        }
        stages
    }
}
