//! Verification: a change stands only if it is plausible by itself and leaves no garbled remainder.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::changes::{ChangeCause, TextChange, TextChanges};
use super::remainder::find_remainders;
use super::selection::MAX_CHANCE_LENGTH;
use crate::charset::Charset;
use crate::charset::model::{BIT, has_script_mixture, is_letter, is_unassigned};
use crate::mojibake::correction::GAP;
use crate::mojibake::detect::{DetectionState, WordAnomaly};
use crate::mojibake::steps::code_pages::is_east_asian;
use crate::mojibake::words::{expand_to_word, is_c1_control, is_word_separator};
use crate::text::{OffsetMap, RangeSet};

/// The prior of a fault that no registered chain describes.
const UNKNOWN_CAUSE_PRIOR: i32 = 16 * BIT;

/// The additional prior where one chain already explains the whole text.
const ESTABLISHED_CHAIN_BONUS: i32 = 24 * BIT;

/// The maximum anomaly of a proposed word where the chain is uncertain.
const MAX_STRICT_ANOMALY: i32 = 4 * BIT;

/// A word whose stored form is cheaper than the proposed one by this much is clean text.
const CLEAN_WORD_MARGIN: i32 = 12 * BIT;

/// Beside unexplained damage, a cause must explain this many times as many bytes.
const MIN_EXPLAINED_RATIO: usize = 4;

/// With more changes than this, a cause is established, and words without an unlikely bigram are not scored.
const MIN_ESTABLISHED_COUNT: usize = 16;

/// The continuation bytes whose capitals in windows-1252 are continuation bytes too.
const CASED_CONTINUATIONS: [char; 3] = ['š', 'œ', 'ž'];

#[derive(Clone, Copy, PartialEq, Eq)]
enum WordVerdict {
    Verified,
    /// The stored word is clean text.
    Clean,
    /// The proposed word is no better than an unknown cause.
    Implausible,
}

/// Checks the changes against the detection results for the repaired text.
pub(super) struct ChangeVerifier<'a> {
    /// The excerpt as stored.
    pub stored: &'a str,
    /// The detection results for the excerpt with all changes applied.
    pub repaired: &'a DetectionState<'a>,
    pub offsets: &'a OffsetMap,
}

impl ChangeVerifier<'_> {
    /// Removes the changes that fail. Returns the garbled ranges of the excerpt that no remaining change explains.
    ///
    /// `remainders` are ranges of the excerpt that a correction found damaged but could not explain.
    pub(super) fn verify_changes(
        &self,
        changes: &mut TextChanges,
        mut remainders: Vec<Range<usize>>,
    ) -> Vec<Range<usize>> {
        if changes.list.is_empty() {
            remainders.extend(self.find_anomalous_ranges(changes, &[]));
            return RangeSet::from_iter(remainders).into_ranges();
        }
        remainders.retain(|range| !changes.contains_offset(range.start));
        remainders
            .extend(find_remainders(self.repaired, changes).iter().map(|range| self.offsets.find_source_range(range)));
        let mut verdicts = self.classify_changed_words(changes, false);
        let mut unexplained = self.find_anomalous_ranges(changes, &verdicts);
        // With damage that it cannot explain, a chain may be only a close relative of the true one.
        let has_lowercased_byte = self.has_lowercased_byte(changes);
        if !remainders.is_empty()
            || !unexplained.is_empty()
            || verdicts.contains(&WordVerdict::Implausible)
            || has_lowercased_byte
        {
            verdicts = self.classify_changed_words(changes, true);
        }
        for (change, verdict) in changes.list.iter().zip(&mut verdicts).filter(|_| has_lowercased_byte) {
            if self.stored[change.stored.clone()].contains(CASED_CONTINUATIONS) {
                *verdict = WordVerdict::Implausible;
            }
        }
        let implausible =
            changes.list.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == WordVerdict::Implausible);
        remainders.extend(implausible.map(|(change, _)| change.stored.clone()));
        let verified = changes.list.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == WordVerdict::Verified);
        changes.list = verified.map(|(change, _)| change.clone()).collect();
        if !changes.list.is_empty() || !unexplained.is_empty() || self.has_garbled_words(&remainders) {
            unexplained.extend(remainders);
        }
        self.reject_coincidental_sequences(changes, &mut unexplained);
        self.reject_isolated_cjk_characters(changes, &mut unexplained);
        self.reject_inconsistent_runs(changes, &mut unexplained);
        reject_low_coverage_causes(changes, &mut unexplained);
        RangeSet::from_iter(unexplained).into_ranges()
    }

    /// Where most damage is unexplained, moves to `unexplained` the short changes that it can contain by chance.
    fn reject_coincidental_sequences(&self, changes: &mut TextChanges, unexplained: &mut Vec<Range<usize>>) {
        let explained_length = || changes.list.iter().map(|change| change.stored.len()).sum::<usize>();
        if unexplained.is_empty()
            || unexplained.iter().map(Range::len).sum::<usize>() < explained_length() * MIN_EXPLAINED_RATIO
        {
            return;
        }
        let text = self.repaired.text;
        let is_chance = |change: &mut TextChange| {
            let Range { start, end } = change.original;
            let neighbours =
                [text[..start].chars().next_back(), text[end..].chars().next()].map(|it| it.unwrap_or(' '));
            let is_in_latin_word = neighbours.iter().any(char::is_ascii_alphabetic);
            end - start <= MAX_CHANCE_LENGTH
                && (!neighbours.iter().all(char::is_ascii)
                    || !is_in_latin_word && text[start..end].chars().all(|it| it.len_utf8() == 2))
        };
        unexplained.extend(changes.list.extract_if(.., is_chance).map(|change| change.stored));
    }

    /// Moves to `unexplained` the East Asian characters of a text without East Asian words, if it has unexplained damage
    /// or if CJK punctuation would open a Latin word.
    ///
    /// A code page that is not registered can turn the lead byte of Western punctuation into that of CJK punctuation.
    fn reject_isolated_cjk_characters(&self, changes: &mut TextChanges, unexplained: &mut Vec<Range<usize>>) {
        let text = self.repaired.text;
        let is_foreign = |change: &TextChange| text[change.original.clone()].contains(is_east_asian);
        // Box-drawing characters turn into the rare ideographs of Extension A, which therefore do not count.
        let letters = || text.chars().map(|it| matches!(it, 'ぁ'..='ー' | '\u{4e00}'..'\u{a000}' | '가'..='힣'));
        let has_word = || letters().zip(letters().skip(1)).any(|(first, second)| first && second);
        let opens_latin_word = |change: &TextChange| {
            matches!(text.as_bytes()[change.original.start..], [0xe3, 0x80, 0x81..=0xbf, b'a'..=b'z', ..])
        };
        let is_in_doubt =
            |change: &TextChange| opens_latin_word(change) || !unexplained.is_empty() && is_foreign(change);
        if changes.list.iter().any(is_in_doubt) && !has_word() {
            unexplained.extend(changes.list.extract_if(.., |change| is_foreign(change)).map(|change| change.stored));
        }
    }

    /// Moves to `unexplained` the changes in each run that has a remainder, or that has two unrelated causes.
    fn reject_inconsistent_runs(&self, changes: &mut TextChanges, unexplained: &mut Vec<Range<usize>>) {
        let find_run = |offset: usize| (self.repaired.find_run)(offset).range.start;
        let mut garbled_runs: HashSet<usize> =
            unexplained.iter().map(|range| find_run(self.offsets.find_derived_range(range).start)).collect();
        for pair in changes.list.windows(2).filter(|pair| pair[0].cause != pair[1].cause) {
            let run = find_run(pair[0].original.start);
            if !pair.iter().all(|change| changes.causes[change.cause].is_common_misread())
                && run == find_run(pair[1].original.start)
            {
                garbled_runs.insert(run);
            }
        }
        if !garbled_runs.is_empty() {
            let rejected =
                changes.list.extract_if(.., |change| garbled_runs.contains(&find_run(change.original.start)));
            unexplained.extend(rejected.map(|change| change.stored));
        }
    }

    /// Returns a verdict for each change. Unless `is_strict`, an established chain needs little scoring.
    fn classify_changed_words(&self, changes: &TextChanges, is_strict: bool) -> Vec<WordVerdict> {
        let (text, unlikely) = (self.repaired.text, &self.repaired.stats.unlikely);
        let mut verdicts = vec![WordVerdict::Verified; changes.list.len()];
        let is_established = |cause: &ChangeCause| {
            !is_strict
                && !cause.has_cleanup_step()
                && (cause.is_whole && cause.is_common_misread() || changes.list.len() > MIN_ESTABLISHED_COUNT)
        };
        if unlikely.is_empty() && changes.causes.iter().all(is_established) {
            return verdicts;
        }
        let mut cache: HashMap<&str, WordVerdict> = HashMap::default();
        let is_same_word = |first: &TextChange, second: &TextChange| {
            first.original.start / 64 == second.original.start / 64
                && !text[first.original.end..second.original.start].contains(is_word_separator)
        };
        let (mut start, mut next_unlikely) = (0, 0);
        for word in changes.list.chunk_by(is_same_word) {
            let word_verdicts = &mut verdicts[start..start + word.len()];
            start += word.len();
            let (cause, changed) =
                (&changes.causes[word[0].cause], word[0].original.start..word[word.len() - 1].original.end);
            next_unlikely += unlikely[next_unlikely..].iter().take_while(|&&offset| offset + 3 < changed.start).count();
            if is_established(cause) && unlikely.get(next_unlikely).is_none_or(|&offset| offset >= changed.end) {
                continue;
            }
            let range = expand_to_word(text, &changed);
            let (original, stored) = (&text[range.clone()], &self.stored[self.offsets.find_source_range(&range)]);
            let proposal = ProposedWord {
                stored,
                original,
                changed: &text[changed],
                cause,
                is_alone: changes.list.len() == word.len(),
                is_rare: changes.list.len() <= MIN_ESTABLISHED_COUNT,
            };
            word_verdicts
                .fill(*cache.entry(stored).or_insert_with(|| self.classify_proposed_word(&proposal, is_strict)));
        }
        verdicts
    }

    fn classify_proposed_word(&self, proposal: &ProposedWord, is_strict: bool) -> WordVerdict {
        let &ProposedWord { stored, original, changed, cause, is_alone, is_rare } = proposal;
        let context = self.repaired.get_language_context();
        let original_cost = context.score_text(original);
        if original_cost > context.score_text(stored) + CLEAN_WORD_MARGIN && context.score_anomaly(stored) < 0 {
            return WordVerdict::Clean;
        }
        let is_trusted = cause.is_whole && !cause.has_cleanup_step() && (!is_strict || cause.is_common_misread());
        let unknown_prior = match (is_trusted, is_alone) {
            (true, _) => UNKNOWN_CAUSE_PRIOR + ESTABLISHED_CHAIN_BONUS + changed.len() as i32 * 2 * BIT,
            (false, false) => UNKNOWN_CAUSE_PRIOR,
            (false, true) => UNKNOWN_CAUSE_PRIOR - cause.prior / 2,
        };
        let adds_mixture = || has_script_mixture(original) && !has_script_mixture(stored) && !is_greek_symbol(changed);
        let is_foreign_punctuation = || {
            changed.chars().all(|character| is_east_asian(character) && !is_letter(character))
                && !self.repaired.text.contains(|character| is_east_asian(character) && is_letter(character))
        };
        // Between lost bytes, the halves of two multi-byte characters often form a short sequence.
        let is_chance_between_gaps = || {
            changed.matches(GAP).count() * 3 >= changed.chars().count()
                && changed.contains(|it: char| it.len_utf8() == 2)
                && stored.contains(is_east_asian)
        };
        // Related code pages differ in a few letters, and few words may not show which one it was.
        let has_rivals = is_rare
            && !cause.is_common_misread()
            && cause.starts_with_utf8_misread()
            && changed.contains(|it: char| it.len_utf8() == 2)
            && original.contains(|it: char| it.is_ascii_alphabetic());
        let is_in_doubt = (is_strict || has_rivals || cause.has_cleanup_step()) && changed.contains(is_letter);
        let max_anomaly = if cause.is_common_misread() { 3 * MAX_STRICT_ANOMALY } else { MAX_STRICT_ANOMALY };
        let is_implausible = changed.contains(|character| is_unassigned(character) || is_c1_control(character))
            || !(is_trusted && cause.starts_with_utf8_misread()) && (adds_mixture() || is_foreign_punctuation())
            || is_chance_between_gaps()
            || !cause.starts_with_utf8_misread() && has_symbol_before_letter(changed)
            || is_strict && stored.contains(CASED_CONTINUATIONS) && self.may_be_lowercased_text()
            || original_cost > context.score_as_noise(stored) + unknown_prior
            || is_in_doubt && original_cost > context.score_as_noise(original) + max_anomaly;
        if is_implausible { WordVerdict::Implausible } else { WordVerdict::Verified }
    }

    /// Returns true if the text may have been lower-cased, which makes some continuation bytes ambiguous.
    fn may_be_lowercased_text(&self) -> bool {
        !self.stored.contains(|character: char| !character.is_ascii() && character.is_uppercase())
    }

    /// Returns true if the garbled text has no capital, and decodes better with one in place of a small letter.
    fn has_lowercased_byte(&self, changes: &TextChanges) -> bool {
        const MAX_SCORED_COUNT: usize = 32;
        let get_stored = |change: &TextChange| &self.stored[change.stored.clone()];
        let has_better_capital = |change: &TextChange| {
            let (text, stored) = (self.repaired.text, get_stored(change));
            let word = expand_to_word(text, &change.original);
            let score = |variant: &str| {
                let decoded = String::from_utf8(Charset::Windows1252.encode(variant)?).ok()?;
                let parts = [&text[word.start..change.original.start], &decoded, &text[change.original.end..word.end]];
                Some(self.repaired.get_language_context().score_text(&parts.concat()))
            };
            stored.match_indices(CASED_CONTINUATIONS).any(|(offset, letter)| {
                let variant = [&stored[..offset], &letter.to_uppercase(), &stored[offset + letter.len()..]].concat();
                let costs = score(&variant).zip(score(stored));
                costs.is_some_and(|(uppercase, lowercase)| uppercase + MAX_STRICT_ANOMALY < lowercase)
            })
        };
        let cased = changes.list.iter().filter(|change| get_stored(change).contains(CASED_CONTINUATIONS));
        !changes.list.iter().any(|change| get_stored(change).contains(char::is_uppercase))
            && cased.take(MAX_SCORED_COUNT).any(has_better_capital)
    }

    /// Returns the ranges of the excerpt whose words are garbled even with all changes applied.
    fn find_anomalous_ranges(&self, changes: &TextChanges, verdicts: &[WordVerdict]) -> Vec<Range<usize>> {
        let detection = self.repaired;
        let is_candidate = |anomaly: &&WordAnomaly| {
            anomaly.compute_evidence() > 0
                && !verdicts[changes.find_overlapping_changes(&anomaly.range)].contains(&WordVerdict::Clean)
        };
        let mut anomalies: Vec<&WordAnomaly> = detection.get_anomalies().iter().filter(is_candidate).collect();
        // The markup is read only if all suspects together are enough.
        let is_garbled = detection.indicates_garbled_text(anomalies.iter().copied()) && {
            anomalies.retain(|anomaly| (detection.find_run)(anomaly.range.start).is_visible);
            detection.indicates_garbled_text(anomalies.iter().copied())
        };
        if !is_garbled {
            return Vec::new();
        }
        // Only distinct words were scored, and only so many.
        let garbled: HashSet<&str> = anomalies.iter().map(|anomaly| &detection.text[anomaly.range.clone()]).collect();
        let is_widespread =
            anomalies.len() * 2 > detection.get_anomalies().len() && anomalies.len() >= MIN_ESTABLISHED_COUNT;
        let repeats = detection
            .list_suspect_words()
            .filter(|word| is_widespread || garbled.contains(&detection.text[word.clone()]));
        let ranges = repeats.chain(anomalies.iter().map(|anomaly| anomaly.range.clone()));
        ranges.filter_map(|range| trim_ascii(self.stored, self.offsets.find_source_range(&range))).collect()
    }

    /// Returns true if the words at `ranges` of the excerpt are garbled, whatever the cause.
    fn has_garbled_words(&self, ranges: &[Range<usize>]) -> bool {
        const MAX_SCORED_COUNT: usize = 64;
        let mut seen = HashSet::default();
        let words = ranges
            .iter()
            .map(|range| expand_to_word(self.stored, range))
            .filter(|word| seen.insert(&self.stored[word.clone()]));
        let score = |word: Range<usize>| WordAnomaly::new(self.repaired, &self.stored[word.clone()], word);
        self.repaired.indicates_garbled_text(words.take(MAX_SCORED_COUNT).map(score).collect::<Vec<_>>().iter())
    }
}

/// One word with its changes applied.
struct ProposedWord<'a> {
    stored: &'a str,
    original: &'a str,
    /// The part of `original` from its first change to its last.
    changed: &'a str,
    cause: &'a ChangeCause,
    /// Whether the text has no other change.
    is_alone: bool,
    /// Whether it has too few changes to establish a cause.
    is_rare: bool,
}

/// Moves to `unexplained` the changes of each cause that explains little of a page with unexplained damage, or
/// with another uncommon cause.
///
/// Where a fault is unknown, some of its output fits a known chain by chance.
fn reject_low_coverage_causes(changes: &mut TextChanges, unexplained: &mut Vec<Range<usize>>) {
    let mut lengths = vec![0; changes.causes.len()];
    changes.list.iter().for_each(|change| lengths[change.cause] += change.stored.len());
    let unexplained_length: usize = unexplained.iter().map(Range::len).sum();
    // After a cleanup, what looks like a plain misreading may have been changed too.
    let has_cleanup = changes.causes.iter().any(ChangeCause::has_cleanup_step);
    let is_minor: Vec<bool> = (changes.causes.iter().zip(&lengths))
        .map(|(cause, &length)| {
            let others = changes.causes.iter().zip(&lengths).filter(|(other, _)| {
                if other.is_common_misread() { cause.has_cleanup_step() } else { !other.has_nested_chain(cause) }
            });
            let other_length = if cause.is_common_misread() { 0 } else { others.map(|(_, length)| length).sum() };
            length < (unexplained_length + other_length) * MIN_EXPLAINED_RATIO
                && (has_cleanup || !cause.is_common_misread())
        })
        .collect();
    unexplained.extend(changes.list.extract_if(.., |change| is_minor[change.cause]).map(|change| change.stored));
}

/// Related charsets differ in which of these bytes are letters, so such a symbol in a word shows the wrong one.
fn has_symbol_before_letter(text: &str) -> bool {
    text.match_indices(['¢', '¤', '¦', '¬', '¶', '¹', '³', '¼', '¾']).any(|(offset, symbol)| {
        text[offset + symbol.len()..].starts_with(|next: char| !next.is_ascii() && next.is_lowercase())
    })
}

/// Scientific names have single Greek letters inside Latin words.
fn is_greek_symbol(text: &str) -> bool {
    text.len() == 2 && text.starts_with(|character| ('Α'..='ω').contains(&character))
}

/// Shrinks `range` to its first and last non-ASCII character.
fn trim_ascii(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let bytes = &text.as_bytes()[range.clone()];
    let (first, last) =
        (bytes.iter().position(|byte| !byte.is_ascii())?, bytes.iter().rposition(|byte| !byte.is_ascii())?);
    Some(range.start + first..range.start + last + 1)
}
