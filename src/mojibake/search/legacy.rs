//! Finds the pair of legacy charsets that best explains suspect text. No structure shows it, only the language.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;

use super::selection::{GainThresholds, select_edits};
use super::utf8::identify_decoder;
use crate::charset::model::{self, BIT};
use crate::charset::{Charset, iter_non_ascii_chars};
use crate::mojibake::correction::{Correction, Edit, EditAssumptions, EditList, GAP};
use crate::mojibake::detect::{
    DetectionState, WordAnomaly, is_unspaced_spanish_question, is_well_formed_word, sample_words,
};
use crate::mojibake::steps::code_pages::{CodePage, CodePageSet, is_east_asian, is_private_use_character};
use crate::mojibake::steps::legacy_misread::LegacyMisread;
use crate::mojibake::steps::{Step, StepFamily};
use crate::mojibake::words::{count_non_ascii, expand_to_word, find_c1_controls, is_c1_control, map_c1_control};

/// The prior of such a misreading, on top of the priors of its two charsets.
const PRIOR: i32 = 4 * BIT;

/// The same where C1 controls prove that some misreading happened.
const PRIOR_WITH_CONTROLS: i32 = -6 * BIT;

/// The extra prior where well-formed words would be in a language that the rest of the page does not show.
const UNSUPPORTED_LANGUAGE_PRIOR: i32 = 12 * BIT;

/// The extra prior where the misreading is not the usual one, as windows-1252.
const NON_WESTERN_PRIOR: i32 = 10 * BIT;

/// The minimum gain for each changed character. A language that the model lacks gains less from a related one.
const MIN_GAIN_PER_CHARACTER: i32 = 3 * BIT;

/// A lower bound for the cost of a character in any reading.
const MIN_CHARACTER_COST: i32 = 2 * BIT;

/// Upper bounds for the gain of a short sample over noise: once, and for each non-ASCII character.
const MAX_WORD_GAIN: i32 = 12 * BIT;
const MAX_CHARACTER_GAIN: i32 = 6 * BIT;

/// A sample with this many non-ASCII characters is not short.
const MIN_UNBOUNDED_COUNT: i32 = 12;

/// A charset with a prior below this is usual for the page.
const MAX_USUAL_CHARSET_PRIOR: i32 = 6 * BIT;

/// With this much evidence, no other code page is tried.
const DECISIVE_EVIDENCE: i32 = 80 * BIT;

/// A reading that gives other text must cost at least this much more.
const MIN_MARGIN: i32 = 2 * BIT;

/// The maximum number of distinct byte sequences into which a sample is encoded.
const MAX_ENCODING_COUNT: usize = 5;

/// The maximum number of words from which a second sample is taken.
const MAX_RESAMPLED_COUNT: usize = 256;

/// The number of words, and of bytes, that are tested before the whole sample.
const LEADING_WORD_COUNT: usize = 8;
const MAX_LEADING_LENGTH: usize = 128;

/// Korean chat uses these single letters, which are kana in EUC-JP.
const CHAT_LETTERS: [char; 10] = ['ㅋ', 'ㅎ', 'ㅠ', 'ㅜ', 'ㅡ', 'ㅇ', 'ㅅ', 'ㄷ', 'ㅁ', 'ㄱ'];

struct LegacyHypothesis {
    misread: LegacyMisread,
    /// The gain minus all priors.
    evidence: i32,
    /// Other source charsets that the evidence does not rule out.
    alternatives: Vec<Charset>,
    /// Other code pages that give the same bytes for most of the sample.
    rivals: Vec<CodePage>,
}

impl From<LegacyMisread> for LegacyHypothesis {
    fn from(misread: LegacyMisread) -> Self {
        Self { misread, evidence: 0, alternatives: Vec::new(), rivals: Vec::new() }
    }
}

/// Explains a text that does not read as any language. `literal` is the text with referenced characters masked.
pub(super) fn propose_text_correction<'a>(
    detection: &DetectionState,
    literal: &dyn Fn() -> Cow<'a, str>,
) -> Option<Correction> {
    // In a sparse text, `propose_word_correction` examines every character.
    if !StepFamily::LegacyMisread.is_enabled() || detection.has_sparse_non_ascii() || detection.is_plausible_text() {
        return None;
    }
    let literal = literal();
    let sample = sample_words(&unmask_as_base_letters(detection.text, &literal, 0..literal.len()));
    // Most such text is clean, which a few words show. If only those are, `propose_word_correction` finds the rest.
    let leading_words: String =
        sample.split_inclusive(' ').filter(|word| !word.is_ascii()).take(LEADING_WORD_COUNT).collect();
    if leading_words.len() * 2 < sample.len() {
        find_best_hypothesis(detection, &leading_words[..leading_words.floor_char_boundary(MAX_LEADING_LENGTH)], 0)?;
    }
    let hypothesis = find_best_hypothesis(detection, &sample, PRIOR)?;
    build_correction(detection, &literal, hypothesis)
}

/// Explains the most anomalous word, and the other suspect words that share characters with it.
pub(super) fn propose_word_correction<'a>(
    detection: &DetectionState,
    literal: &dyn Fn() -> Cow<'a, str>,
) -> Option<Correction> {
    let text = detection.text;
    let get_word = |anomaly: &WordAnomaly| &text[anomaly.range.clone()];
    let anomalies = || {
        detection.get_anomalies().iter().filter(|it| {
            (it.score > -8 * BIT || detection.compute_shape_cost(get_word(it)) > 0) && !get_word(it).contains(GAP)
        })
    };
    // The markup is read only if visibility can decide between two words.
    let is_strong = |anomaly: &WordAnomaly| anomaly.score > 6 * BIT;
    let is_visible = |anomaly: &WordAnomaly| is_strong(anomaly) && (detection.find_run)(anomaly.range.start).is_visible;
    let has_several = anomalies().filter(|it| is_strong(it)).nth(1).is_some();
    let worst = anomalies()
        .max_by_key(|it| (has_several && is_visible(it), it.score))
        .filter(|_| StepFamily::LegacyMisread.is_enabled())?;
    let is_related = |anomaly: &&WordAnomaly| {
        iter_non_ascii_chars(get_word(anomaly)).any(|(_, character)| get_word(worst).contains(character))
            || anomaly.range.start.abs_diff(worst.range.start) < 160 && anomaly.score > 0
    };
    let literal = literal();
    let sample = anomalies()
        .filter(is_related)
        .map(|anomaly| unmask_as_base_letters(text, &literal, anomaly.range.clone()) + " ")
        .collect::<String>();
    // Of many words, some look better in another charset by chance.
    let selection_cost =
        (detection.stats.non_ascii_count / count_non_ascii(&sample).max(1)).max(1).ilog2() as i32 * BIT;
    let mut hypothesis = find_best_hypothesis(detection, &sample, PRIOR + selection_cost)?;
    // The suspect words may lack the characters on which two source charsets differ.
    let correction = build_correction(detection, &literal, LegacyHypothesis::from(hypothesis.misread))?;
    let words = correction.edits.list.iter().map(|edit| expand_to_word(text, &edit.stored));
    let garbled: String =
        words.take(MAX_RESAMPLED_COUNT).map(|word| unmask_as_base_letters(text, &literal, word) + " ").collect();
    hypothesis = find_best_hypothesis(detection, &sample_words(&garbled), PRIOR).unwrap_or(hypothesis);
    build_correction(detection, &literal, hypothesis)
}

/// Explains C1 controls as windows-1252 punctuation that was decoded as strict ISO-8859-1.
pub(super) fn propose_c1_control_correction(detection: &DetectionState) -> Option<Correction> {
    let text = if detection.stats.unlikely.is_empty() || !StepFamily::LegacyMisread.is_enabled() {
        ""
    } else {
        detection.text
    };
    let mut edits = EditList::default();
    // Beside U+FFFD, a control is two bytes of legacy text that were valid UTF-8 by chance.
    let is_punctuation = |&(offset, control): &(usize, char)| {
        map_c1_control(control) != control
            && !text[expand_to_word(text, &(offset..offset + control.len_utf8()))].contains(GAP)
    };
    for (offset, control) in find_c1_controls(text).filter(is_punctuation) {
        edits.append(offset..offset + control.len_utf8(), map_c1_control(control), EditAssumptions::default(), 24);
    }
    let steps = vec![Step::Misread { written: Charset::Windows1252, read: Charset::Latin1 }];
    (!edits.list.is_empty()).then(|| Correction { steps, edits, prior: 0, is_whole: false, remainders: Vec::new() })
}

fn build_correction(detection: &DetectionState, literal: &str, hypothesis: LegacyHypothesis) -> Option<Correction> {
    let LegacyHypothesis { misread, alternatives, rivals, .. } = hypothesis;
    let mut edits = misread.compute_inverse_edits(literal);
    add_referenced_characters(detection.text, literal, &mut edits);
    // Beside clean words, a word must pay for a charset that is unusual for the page by itself.
    let charset_prior = detection.get_language_context().get_charset_prior(misread.source);
    let word = 8 * BIT + if charset_prior > MAX_USUAL_CHARSET_PRIOR { charset_prior } else { 0 };
    let thresholds = GainThresholds { run: 4 * BIT, whole: -14 * BIT, word, is_structural: false };

    let mut selection = select_edits(detection, &mut edits, &thresholds);
    for source in alternatives {
        let other = LegacyMisread { source, ..misread }.compute_inverse_edits(literal);
        let agrees = |stored: &Range<usize>, original: &str| {
            other.find_edit_at(stored.start).is_some_and(|it| other.get_original_text(it) == original)
        };
        let disputed = edits.list.iter().filter(|edit| !agrees(&edit.stored, edits.get_original_text(edit)));
        selection.undecided.extend(disputed.map(|edit| edit.stored.clone()));
        edits.list.retain(|edit| agrees(&edit.stored, &edits.buffer[edit.original.clone()]));
    }
    for rival in rivals {
        selection.undecided.extend(remove_ambiguous_edits(detection, &mut edits, misread, rival));
    }
    let steps = vec![Step::Misread {
        written: misread.source,
        read: identify_decoder(detection.text, misread.code_page, &edits),
    }];
    let prior = misread.code_page.get_prior_cost() + charset_prior.min(8 * BIT);
    let is_empty = edits.list.is_empty() && selection.undecided.is_empty();
    (!is_empty).then_some(Correction {
        steps,
        edits,
        prior,
        is_whole: selection.is_whole,
        remainders: selection.undecided,
    })
}

/// Removes and returns the edits that read at least as well if the text was decoded as `rival`.
fn remove_ambiguous_edits(
    detection: &DetectionState,
    edits: &mut EditList,
    misread: LegacyMisread,
    rival: CodePage,
) -> Vec<Range<usize>> {
    let (text, EditList { list, buffer, .. }) = (detection.text, edits);
    let (Some(table), Some(rival_table)) = (misread.code_page.get_byte_table(), rival.get_byte_table()) else {
        return Vec::new();
    };
    let is_disputed = |edit: &mut Edit| {
        let stored = &text[edit.stored.clone()];
        if iter_non_ascii_chars(stored).all(|(_, character)| table.get(character) == rival_table.get(character)) {
            return false;
        }
        let mut bytes = Vec::new();
        let word = expand_to_word(text, &edit.stored);
        let score = |original: &str| {
            let parts = [&text[word.start..edit.stored.start], original, &text[edit.stored.end..word.end]];
            detection.get_language_context().score_text(&parts.concat())
        };
        stored.chars().all(|character| rival.encode_character_into(character, &mut bytes))
            && score(&misread.source.decode(&bytes)) < score(&buffer[edit.original.clone()]) + MIN_MARGIN
    };
    list.extract_if(.., is_disputed).map(|edit| edit.stored).collect()
}

/// Returns `range` of `literal` with each masked letter of `text` as its ASCII base letter, which keeps its word whole.
fn unmask_as_base_letters(text: &str, literal: &str, range: Range<usize>) -> String {
    if text[range.clone()] == literal[range.clone()] {
        return text[range].to_owned();
    }
    let characters = text[range.clone()].char_indices().map(|(offset, character)| {
        let is_masked = !character.is_ascii() && literal.as_bytes()[range.start + offset].is_ascii();
        if is_masked { character.nfd().next().filter(char::is_ascii_alphabetic).unwrap_or(' ') } else { character }
    });
    characters.collect()
}

/// References pass through a misreading unchanged, so each gets an edit that changes nothing.
fn add_referenced_characters(text: &str, literal: &str, edits: &mut EditList) {
    if text != literal {
        for (offset, character) in
            iter_non_ascii_chars(text).filter(|&(offset, _)| literal.as_bytes()[offset].is_ascii())
        {
            let range = offset..offset + character.len_utf8();
            edits.push(range.clone(), &text[range], EditAssumptions::default());
        }
        edits.list.sort_by_key(|edit| edit.stored.start);
    }
}

/// Returns the misreading of `sample` that most exceeds `prior` and the priors of its charsets.
fn find_best_hypothesis(detection: &DetectionState, sample: &str, prior: i32) -> Option<LegacyHypothesis> {
    let sample: String =
        sample.split_inclusive(' ').filter(|word| !is_unspaced_spanish_question(word.trim_end())).collect();
    let sample = &sample.replace(CHAT_LETTERS, "");
    let mut best: Option<LegacyHypothesis> = None;
    let mut tried: Vec<Vec<u8>> = Vec::new();
    // Well-formed Latin words justify no misreading but the likeliest.
    let is_weak = !sample.contains(|character| ('Ͱ'..'\u{2000}').contains(&character))
        && sample
            .split_ascii_whitespace()
            .all(|word| word.is_ascii() || is_well_formed_word(word) && detection.compute_shape_cost(word) == 0);
    for code_page in list_max_coverage_code_pages(sample).take(if is_weak { 1 } else { usize::MAX }) {
        let (stored, bytes) = encode_words(sample, code_page);
        if count_non_ascii(&stored) * 2 < count_non_ascii(sample)
            || !has_word_of_min_length(&stored)
            || tried.contains(&bytes)
        {
            continue;
        }
        let hypothesis = find_source_charset(detection, &stored, &bytes, code_page, prior);
        best = best
            .into_iter()
            .chain(hypothesis)
            .reduce(|best, next| if next.evidence > best.evidence { next } else { best });
        tried.push(bytes);
        if tried.len() == MAX_ENCODING_COUNT || best.as_ref().is_some_and(|best| best.evidence > DECISIVE_EVIDENCE) {
            break;
        }
    }
    let mut best = best?;
    let code_page = best.misread.code_page;
    // The prior of windows-1252 settles any tie.
    if code_page != CodePage::WESTERN {
        let is_rival = |other: &CodePage| *other != code_page && has_similar_byte_mapping(sample, code_page, *other);
        best.rivals = list_max_coverage_code_pages(sample).filter(is_rival).collect();
    }
    Some(best)
}

/// Returns true if two single-byte code pages have the same byte for most non-ASCII characters of `sample`.
fn has_similar_byte_mapping(sample: &str, first: CodePage, second: CodePage) -> bool {
    first.get_byte_table().zip(second.get_byte_table()).is_some_and(|(first, second)| {
        let agreed =
            iter_non_ascii_chars(sample).filter(|&(_, character)| first.get(character) == second.get(character));
        agreed.count() * 4 >= count_non_ascii(sample) * 3
    })
}

/// Returns the charset that explains `bytes` best, if it beats `stored`, which is what `code_page` decodes them to.
fn find_source_charset(
    detection: &DetectionState,
    stored: &str,
    bytes: &[u8],
    code_page: CodePage,
    prior: i32,
) -> Option<LegacyHypothesis> {
    let context = detection.get_language_context();
    let has_controls = stored.contains(|character| map_c1_control(character) != character);
    let prior = code_page.get_prior_cost()
        + detection.compute_decorative_prior()
        + if has_controls { PRIOR_WITH_CONTROLS } else { prior }
        + if code_page == CodePage::WESTERN { 0 } else { NON_WESTERN_PRIOR };
    let stored: String = stored.chars().map(map_c1_control).collect();
    let shape_cost: i32 = stored.split(' ').map(|word| detection.compute_shape_cost(word)).sum();
    let stored_cost = if shape_cost > 0 {
        detection.score_word_as_written(&stored) + shape_cost
    } else {
        detection.score_words_in_any_language(&stored)
    };

    let is_well_formed = shape_cost == 0 && !has_controls && stored.split(' ').all(is_well_formed_word);
    let character_count = count_non_ascii(&stored) as i32;
    let mut max_charset_prior = stored_cost - prior - MIN_CHARACTER_COST * stored.chars().count() as i32;
    if max_charset_prior > 0 && character_count < MIN_UNBOUNDED_COUNT {
        let max_gain =
            stored_cost - context.score_as_noise(&stored) + MAX_WORD_GAIN + MAX_CHARACTER_GAIN * character_count;
        max_charset_prior = max_charset_prior.min(max_gain - prior);
    }
    // Names are far likelier than well-formed words in a charset that is unusual for the page.
    if is_well_formed && character_count < MIN_UNBOUNDED_COUNT {
        max_charset_prior = max_charset_prior.min(MAX_USUAL_CHARSET_PRIOR);
    }
    if max_charset_prior <= 0 {
        return None;
    }
    let is_possible = |charset| context.get_charset_prior(charset) < max_charset_prior;
    let candidates = model::find_alternative_charsets(bytes, code_page.charset(), context, is_possible);
    let (first, others) = candidates.split_first()?;
    let is_unsupported = context.language() != Some(first.language) && is_well_formed;
    let gain = stored_cost - first.cost;
    let evidence = gain - prior - if is_unsupported { UNSUPPORTED_LANGUAGE_PRIOR } else { 0 };
    let original = first.charset.decode(bytes);
    let contradicts_page =
        context.language().is_some_and(|language| language != first.language) && count_letters(&original) >= 4;
    // Only windows-1252 and Mac Roman are confused often enough for punctuation alone to show it.
    let is_verified = evidence > 0
        && gain > MIN_GAIN_PER_CHARACTER * list_changed_characters(&stored, &original).count() as i32
        && (list_changed_characters(&stored, &original)
            .filter(|&it| model::is_letter(it))
            .collect::<HashSet<_>>()
            .len()
            >= 2
            || matches!(code_page.charset(), Charset::Windows1252 | Charset::Macintosh)
                && original.chars().all(is_common_character))
        && !original.contains(is_c1_control)
        && std::str::from_utf8(bytes).map_or(true, |utf8| context.score_text(utf8) > first.cost)
        && context.score_anomaly(&original)
            < get_max_anomaly_score(code_page == CodePage::WESTERN && !contradicts_page, &original) + shape_cost / 2;
    let alternatives = others.iter().filter(|other| other.cost < first.cost + MIN_MARGIN).map(|other| other.charset);
    is_verified.then(|| LegacyHypothesis {
        misread: LegacyMisread { source: first.charset, code_page },
        evidence,
        alternatives: alternatives.collect(),
        rivals: Vec::new(),
    })
}

/// Single characters that stand alone fit some charset whatever they are.
fn has_word_of_min_length(words: &str) -> bool {
    words
        .split(' ')
        .any(|word| word.chars().filter(|&character| !character.is_ascii() || character.is_alphabetic()).count() >= 3)
}

/// A result must be better than noise, and clearly so unless the misreading and the language are the usual ones.
fn get_max_anomaly_score(is_usual: bool, original: &str) -> i32 {
    if is_usual { 6 * BIT } else { 4 * BIT - count_letters(original).min(16) * 3 * BIT / 2 }
}

fn is_common_character(character: char) -> bool {
    character.is_ascii()
        || model::is_letter(character)
        || CodePageSet::from_character(character).contains(CodePage::WESTERN)
}

fn count_letters(text: &str) -> i32 {
    iter_non_ascii_chars(text).filter(|&(_, character)| model::is_letter(character)).count() as i32
}

/// Lists the non-ASCII characters of `original` that differ from their counterparts in `stored`.
fn list_changed_characters(stored: &str, original: &str) -> impl Iterator<Item = char> {
    let pairs = iter_non_ascii_chars(stored).zip(iter_non_ascii_chars(original));
    pairs.filter_map(|((_, stored), (_, original))| (stored != original).then_some(original))
}

/// Lists the code pages that have about as many of the characters of `sample` as any, likeliest first.
fn list_max_coverage_code_pages(sample: &str) -> impl Iterator<Item = CodePage> {
    let mut counts = [0; CodePage::COUNT];
    for (_, character) in iter_non_ascii_chars(sample) {
        CodePageSet::from_character(character).iter().for_each(|code_page| counts[code_page.index()] += 1);
    }
    let east_asian = iter_non_ascii_chars(sample)
        .filter(|&(_, character)| is_east_asian(character) && !is_private_use_character(character));
    let can_be_multi_byte = east_asian.count() * 4 >= count_non_ascii(sample);
    let code_pages = CodePage::list_code_pages().filter(move |code_page| match code_page.charset() {
        // Its combining accents seem to explain any decomposed text.
        Charset::Windows1258 => false,
        charset => can_be_multi_byte || charset.is_single_byte(),
    });
    let max_count = code_pages.clone().map(|code_page| counts[code_page.index()]).max().unwrap_or(0);
    code_pages.filter(move |code_page| max_count > 0 && counts[code_page.index()] * 20 >= max_count * 19)
}

/// Returns the words of `sample` that `code_page` can encode, as text and as bytes.
fn encode_words(sample: &str, code_page: CodePage) -> (String, Vec<u8>) {
    let (mut text, mut bytes) = (String::with_capacity(sample.len()), Vec::with_capacity(sample.len()));
    for word in sample.split_ascii_whitespace().filter(|word| !word.is_ascii()) {
        let start = bytes.len();
        if word.chars().all(|character| code_page.encode_character_into(character, &mut bytes)) {
            text.extend([word, " "]);
            bytes.push(b' ');
        } else {
            bytes.truncate(start);
        }
    }
    (text, bytes)
}
