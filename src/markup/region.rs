//! The regions of a page, which determine the severity of a finding.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The part of a page that a byte belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The document's title.
    Title,
    /// Running text.
    Body,
    /// Text inside `code`, `pre` and the like, which often quotes odd things on purpose.
    Code,
    /// The description or keywords that a meta element gives to search engines.
    Description,
    /// An attribute that people read, such as `alt`, `title` or `placeholder`.
    Attribute,
    /// A script.
    Script,
    /// A style sheet.
    Style,
    /// A comment.
    Comment,
    /// Tags, URLs and all other attributes.
    Markup,
}

impl Place {
    /// Returns true if users see or search the text of this region.
    pub fn is_user_visible(self) -> bool {
        !matches!(self, Self::Script | Self::Style | Self::Comment | Self::Markup)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Title => "the title",
            Self::Body => "body text",
            Self::Code => "a code sample",
            Self::Description => "the description",
            Self::Attribute => "a readable attribute",
            Self::Script => "a script",
            Self::Style => "a style sheet",
            Self::Comment => "a comment",
            Self::Markup => "markup",
        })
    }
}
