//! Explains one string by the same analysis and rules as a page.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::PageAnalysis;
use crate::charset::reader::Reader;
use crate::markup::ReferenceSyntax;
use crate::mojibake::steps::escape::unescape_text;
use crate::mojibake::steps::question_marks::has_question_mark_losses;
use crate::mojibake::{Chain, Loss, Stage, Step};
use crate::page::{Kind, Page};
use crate::rules::{self, RuleId, Severity};
use crate::text::{apply_edits, to_hex};

/// Minimum number of letters that the language model needs to classify a string.
const MIN_LETTER_COUNT: usize = 4;

/// The result of [`explain`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The text as given.
    pub input: String,
    /// The text with its verified encoding faults repaired and nothing else changed. U+FFFD or `?` marks lost text.
    pub repaired: String,
    /// The steps that garbled it; of several causes, the most frequent. Empty if it is clean or the cause is unknown.
    pub chain: Chain,
    /// The text and its bytes at each step, from `repaired` to `input`.
    #[serde(default)]
    pub stages: Vec<Stage>,
    /// Whether some of the text is garbled by an unknown cause. That part is unchanged in `repaired`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unexplained: bool,
    /// Whether no fault was found, but the text is too short to rule one out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_short: bool,
}

impl Explanation {
    /// Returns true if the text is garbled, whether or not the cause is known.
    pub fn is_garbled(&self) -> bool {
        self.unexplained || !self.chain.0.is_empty()
    }
}

/// Finds the verified chain of steps that turns plausible text into `text`.
///
/// ```
/// let explanation = mojiscope::mojibake::explain("cafÃ©");
/// assert_eq!(explanation.repaired, "café");
/// assert_eq!(explanation.chain.to_string(), "written as UTF-8 and read as windows-1252");
/// ```
pub fn explain(text: &str) -> Explanation {
    explain_bytes(text.as_bytes())
}

/// Like [`explain`], for bytes that should be UTF-8 and may not be.
pub fn explain_bytes(bytes: &[u8]) -> Explanation {
    // The caller already suspects the string, so its escapes need less evidence than those of a page.
    let (unescaped, escaping) = std::str::from_utf8(bytes).map(unescape_text).ok().unzip();
    let page =
        Page { kind: Kind::Plain, ..Page::html(unescaped.as_ref().map_or(bytes, String::as_bytes), Some("UTF-8")) };
    let mut analysis = PageAnalysis::new(&page, Reader::BROWSER);
    // A string is often copied from the source of a page.
    analysis.notation = ReferenceSyntax::References;
    let mut violations = rules::detect_violations(&analysis);
    violations.retain(|violation| violation.severity == Severity::Error);

    let text = analysis.text();
    let mut edits: Vec<_> = violations.iter().flat_map(|violation| &violation.occurrences).collect();
    edits.retain(|edit| edit.original.as_deref().is_some_and(|original| original != &text[edit.range.clone()]));
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup_by(|next, previous| next.range.start < previous.range.end);
    let edits = edits.iter().map(|edit| (edit.range.clone(), edit.original.as_deref().unwrap_or_default()));
    let repaired = apply_edits(text, edits);

    let is_misdecoding = |rule: Option<RuleId>| rule == Some(RuleId::LegacyInUtf8Page);
    let saved_violations = violations.iter().rev().filter(|it| !is_misdecoding(it.rule.id()) && !it.chain.0.is_empty());
    let mut chain =
        saved_violations.max_by_key(|it| it.occurrences.len()).map(|it| it.chain.clone()).unwrap_or_default();
    chain.0.extend(violations.iter().filter(|it| is_misdecoding(it.rule.id())).take(1).flat_map(|it| &it.chain.0));
    chain.0.extend(escaping.unwrap_or_default().0);
    if chain.is_reversible()
        && let Some(loss) = detect_character_loss(&repaired).filter(|_| unescaped.is_some())
    {
        chain.0.insert(0, Step::Lost { loss });
    }
    let input = String::from_utf8_lossy(bytes).into_owned();
    let mut stages = chain.stages(&repaired);
    // The chain is replayed on all of the text, though it may have affected only a part.
    if let [_, .., last] = &mut stages[..] {
        (last.text, last.hex) = (input.clone(), to_hex(input.as_bytes()));
    }
    let unexplained = violations.iter().any(|violation| violation.chain.0.is_empty());
    let too_short = chain.0.is_empty() && !unexplained && has_too_few_letters(&input);
    Explanation { input, repaired, chain, stages, unexplained, too_short }
}

/// Returns true if `text` has too few letters to classify. CJK is exempt: one character is enough evidence.
fn has_too_few_letters(text: &str) -> bool {
    let can_be_misdecoded = |character: char| !character.is_ascii() && character < '\u{2600}';
    text.contains(can_be_misdecoded)
        && text.chars().filter(|character| character.is_alphabetic()).count() < MIN_LETTER_COUNT
}

fn detect_character_loss(text: &str) -> Option<Loss> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        Some(Loss::Replacement)
    } else {
        has_question_mark_losses(text).then_some(Loss::QuestionMark)
    }
}
