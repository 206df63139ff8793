//! Detects the legacy charset of some bytes: the one whose decoding has the lowest cost.
//!
//! This is a beam search. Every charset scores the first chunk of a sample, and only the best ones continue, so most of
//! the sample is scored once or twice.

use std::ops::Range;

use super::sample::{is_separator, is_short_input, sample};
use super::{BIT, Costs, Language, LanguageContext, costs, costs_of};
use crate::charset::Charset::{self, *};

/// The first chunk ends with the word that reaches this many non-ASCII bytes. Each later chunk has twice as many.
const FIRST_CHUNK_BYTES: usize = 3;
/// A candidate whose cost exceeds the best by this much is suspended. One invalid byte costs less than this.
const BEAM_WIDTH: i32 = 56 * BIT;
/// The estimated cost per unscored byte of a suspended candidate. Correct text costs about this much, so the candidate
/// resumes if the best one does worse. A higher value is faster, but fails more often on text with a misleading start.
const ESTIMATED_COST_PER_BYTE: i32 = 4 * BIT;
/// A candidate that has been suspended for more chunks than this, and so has scored an eighth as much, is rejected.
const MAX_SUSPENDED_CHUNKS: usize = 2;

/// A charset that the bytes may be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The charset.
    pub charset: Charset,
    /// The likeliest language of the text in that charset.
    pub language: Language,
    /// The cost of that text, with the priors of the language and of the charset.
    pub cost: i32,
}

/// Returns the legacy charsets that `bytes` may be in, best first; never empty. Long input is reduced to its
/// [`sample`].
///
/// Of charsets that give the same text, only the most likely is listed. Very unlikely charsets are omitted.
pub fn guess(bytes: &[u8]) -> Vec<Candidate> {
    detect_charsets_in_context(bytes, &LanguageContext::default(), |_| true)
}

/// Like [`guess`], for bytes in a page whose languages are known.
pub(crate) fn detect_charsets_in_context(
    bytes: &[u8],
    context: &LanguageContext,
    is_possible: impl Fn(Charset) -> bool,
) -> Vec<Candidate> {
    let split_sample = SplitSample::new(bytes, context);
    let mut decodings = split_sample.list_distinct_decodings(is_possible);
    for chunk_index in 0..=split_sample.chunks.len() {
        split_sample.advance_beam(&mut decodings, chunk_index);
    }
    split_sample.rank_scored_candidates(&decodings)
}

/// Ranks the charsets that satisfy `is_possible` and decode `bytes` differently from `current`, best first.
///
/// Returns an empty list if `current` is far better. For clean text, that is decided after the first few chunks.
pub(crate) fn find_alternative_charsets(
    bytes: &[u8],
    current: Charset,
    context: &LanguageContext,
    is_possible: impl Fn(Charset) -> bool,
) -> Vec<Candidate> {
    let split_sample = SplitSample::new(bytes, context);
    let mut decodings = split_sample.list_distinct_decodings(|charset| charset == current || is_possible(charset));
    decodings.retain(|decoding| decoding.charset != current && !decoding.equivalent_charsets.contains(&current));
    if decodings.is_empty() {
        return Vec::new();
    }
    decodings.insert(0, DecodingCandidate::new(current, split_sample.context));
    for chunk_index in 0..=split_sample.chunks.len() {
        if decodings[1..].iter().all(|decoding| decoding.scored_chunk_count + MAX_SUSPENDED_CHUNKS < chunk_index) {
            return Vec::new();
        }
        split_sample.advance_beam(&mut decodings, chunk_index);
    }
    split_sample.rank_scored_candidates(&decodings[1..])
}

/// Returns the score that [`guess`] would give `charset`, which may be any charset, including UTF-8.
///
/// UTF-16 and ISO-2022-JP cannot be sampled by words and are scored in full, so compare them on short input only.
pub fn weigh(bytes: &[u8], charset: Charset) -> Candidate {
    score_charset(bytes, charset, &LanguageContext::default())
}

/// Like [`weigh`], for bytes in a page whose languages are known.
pub(crate) fn score_charset(bytes: &[u8], charset: Charset, context: &LanguageContext) -> Candidate {
    if !charset.is_ascii_compatible() {
        return Candidate::new(charset, &score_bytes(bytes, charset));
    }
    let split_sample = SplitSample::new(bytes, context);
    let chunks = split_sample.chunks.iter().map(|chunk| score_bytes(&split_sample.words[chunk.clone()], charset));
    Candidate::new(charset, &chunks.fold(split_sample.context, |sum, costs| sum + costs))
}

impl Candidate {
    fn new(charset: Charset, costs: &Costs) -> Self {
        let (language, cost) = costs.best_in(charset);
        Self { charset, language, cost }
    }
}

/// A sample, split into ASCII words, which all charsets decode identically, and the other words.
struct SplitSample {
    /// The cost of the words that are ASCII.
    context: Costs,
    /// The other words.
    words: Vec<u8>,
    chunks: Vec<Range<usize>>,
}

impl SplitSample {
    fn new(bytes: &[u8], context: &LanguageContext) -> Self {
        let sample = if is_short_input(bytes) { bytes } else { &sample(bytes) };
        let (mut ascii, mut words) = (Vec::with_capacity(sample.len()), Vec::with_capacity(sample.len()));
        let mut chunks = Vec::new();
        let (mut start, mut non_ascii_count) = (0, 0);
        for word in sample.split_inclusive(|&byte| is_separator(byte)) {
            if word.is_ascii() {
                ascii.extend_from_slice(word);
                continue;
            }
            words.extend_from_slice(word);
            non_ascii_count += word.iter().filter(|byte| !byte.is_ascii()).count();
            if non_ascii_count >= FIRST_CHUNK_BYTES << chunks.len() {
                chunks.push(start..words.len());
                (start, non_ascii_count) = (words.len(), 0);
            }
        }
        chunks.extend((start < words.len()).then_some(start..words.len()));
        Self {
            context: if ascii.is_empty() {
                context.penalties
            } else {
                score_bytes(&ascii, Windows1252) + context.penalties
            },
            words,
            chunks,
        }
    }

    /// Scores the chunk at `chunk_index` for the candidates in the beam. After the last chunk, resumes suspended ones.
    fn advance_beam(&self, decodings: &mut [DecodingCandidate], chunk_index: usize) {
        let active = decodings.iter().filter(|decoding| decoding.scored_chunk_count == chunk_index);
        let (min_cost, position) =
            active.map(|decoding| (decoding.cost, decoding.scored_byte_count)).min().unwrap_or_default();
        let estimate_cost = |decoding: &DecodingCandidate| {
            decoding.cost + ESTIMATED_COST_PER_BYTE * (position - decoding.scored_byte_count) as i32
        };
        for decoding in decodings {
            while decoding.scored_chunk_count < self.chunks.len().min(chunk_index + 1)
                && estimate_cost(decoding) < min_cost + BEAM_WIDTH
            {
                decoding.score_next_chunk(self);
            }
        }
    }

    fn rank_scored_candidates(&self, decodings: &[DecodingCandidate]) -> Vec<Candidate> {
        let completed = decodings.iter().filter(|decoding| decoding.scored_chunk_count == self.chunks.len());
        let mut candidates: Vec<_> = completed.filter_map(DecodingCandidate::to_candidate).collect();
        candidates.sort_by_key(|candidate| (candidate.cost, candidate.charset));
        candidates
    }

    fn list_distinct_decodings(&self, is_possible: impl Fn(Charset) -> bool) -> Vec<DecodingCandidate> {
        let mut is_present = [false; 256];
        self.words.iter().for_each(|&byte| is_present[usize::from(byte)] = true);
        let non_ascii_indices: Vec<usize> = (0..128).filter(|index| is_present[0x80 + index]).collect();
        let is_legacy = |charset: &Charset| {
            charset.is_ascii_compatible() && !matches!(charset, Utf8 | UserDefined | Latin1 | Ascii)
        };
        let mut decodings: Vec<DecodingCandidate> = Vec::with_capacity(Charset::ALL.len());
        for charset in Charset::ALL.iter().copied().filter(is_legacy).filter(|&charset| is_possible(charset)) {
            let upper_half = charset.upper_half();
            let is_equivalent = |decoding: &&mut DecodingCandidate| match (decoding.upper_half, upper_half) {
                (Some(one), Some(other)) => non_ascii_indices.iter().all(|&index| one[index] == other[index]),
                _ => non_ascii_indices.is_empty() || (decoding.charset, charset) == (Gbk, Gb18030),
            };
            match decodings.iter_mut().find(is_equivalent) {
                Some(decoding) => decoding.equivalent_charsets.push(charset),
                None => decodings.push(DecodingCandidate::new(charset, self.context)),
            }
        }
        decodings
    }
}

/// One decoding of a sample, and its scoring progress.
struct DecodingCandidate {
    charset: Charset,
    upper_half: Option<&'static [char; 128]>,
    /// The other charsets that give the same text.
    equivalent_charsets: Vec<Charset>,
    costs: Box<Costs>,
    /// The minimum of `costs`.
    cost: i32,
    scored_chunk_count: usize,
    scored_byte_count: usize,
}

impl DecodingCandidate {
    fn new(charset: Charset, context: Costs) -> Self {
        let (upper_half, costs) = (charset.upper_half(), Box::new(context));
        Self {
            charset,
            upper_half,
            equivalent_charsets: Vec::new(),
            costs,
            cost: 0,
            scored_chunk_count: 0,
            scored_byte_count: 0,
        }
    }

    fn score_next_chunk(&mut self, split_sample: &SplitSample) {
        let chunk = split_sample.chunks[self.scored_chunk_count].clone();
        (self.scored_chunk_count, self.scored_byte_count) = (self.scored_chunk_count + 1, chunk.end);
        *self.costs += score_bytes(&split_sample.words[chunk], self.charset);
        self.cost = self.costs.0.into_iter().fold(i32::MAX, i32::min);
    }

    fn to_candidate(&self) -> Option<Candidate> {
        let charsets = std::iter::once(&self.charset).chain(&self.equivalent_charsets);
        charsets.map(|&charset| Candidate::new(charset, &self.costs)).min_by_key(|candidate| candidate.cost)
    }
}

fn score_bytes(bytes: &[u8], charset: Charset) -> Costs {
    let Some(upper) = charset.upper_half() else { return costs(&charset.decode(bytes)) };
    costs_of(bytes.iter().map(|&byte| {
        std::hint::select_unpredictable(byte.is_ascii(), char::from(byte), upper[usize::from(byte & 0x7f)])
    }))
}
