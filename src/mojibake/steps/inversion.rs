//! The result of reversing one step in one run of text.

use std::ops::Range;

use super::StepFamily;
use crate::mojibake::Chain;
use crate::text::apply_edits;

/// The damage in one run that one chain explains. Ranges count bytes of the run.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChainInversion {
    /// Empty if the cause is unknown.
    pub chain: Chain,
    /// In ascending order, each with its original text if that is verified.
    pub occurrences: Vec<(Range<usize>, Option<String>)>,
    /// The words that are evidence of damage, each with its score.
    pub scored_words: Vec<(Range<usize>, u32)>,
}

impl ChainInversion {
    /// Returns the total score of the distinct words of `run`.
    pub(crate) fn compute_score(&self, run: &str) -> u32 {
        let words = self.scored_words.iter().map(|(range, score)| (&run[range.clone()], *score));
        words.collect::<foldhash::HashMap<_, _>>().values().sum()
    }

    /// Returns `run` with the occurrences reversed, or `None` if one has no original text.
    pub(crate) fn restore_run(&self, run: &str) -> Option<String> {
        let edits = self.occurrences.iter().map(|(range, original)| Some((range.clone(), original.as_deref()?)));
        Some(apply_edits(run, edits.collect::<Option<Vec<_>>>()?))
    }

    /// Removes the original text from all occurrences.
    pub(crate) fn discard_original_texts(&mut self) {
        self.occurrences.iter_mut().for_each(|(_, original)| *original = None);
    }

    /// Removes the chain and the original texts if `family` is disabled.
    pub(crate) fn clear_chain_if_disabled(mut self, family: StepFamily) -> Self {
        if !family.is_enabled() {
            self.chain = Chain::default();
            self.discard_original_texts();
        }
        self
    }
}

/// Extends `range` over the letters on each side of it, up to the length of a long word.
pub(crate) fn expand_range_over_letters(text: &str, range: Range<usize>) -> Range<usize> {
    const MAX_LETTERS: usize = 24;
    let measure = |characters: &mut dyn Iterator<Item = char>| -> usize {
        characters.take(MAX_LETTERS).take_while(|character| character.is_alphabetic()).map(char::len_utf8).sum()
    };
    range.start - measure(&mut text[..range.start].chars().rev())..range.end + measure(&mut text[range.end..].chars())
}
