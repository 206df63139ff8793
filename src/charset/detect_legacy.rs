//! Detects the legacy charset of some bytes, given the declarations of the page.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use super::Charset;
use super::declaration::Declarations;
use super::model::{self, BIT, Candidate, LanguageContext};
use crate::mojibake::words::is_word_separator;

/// The margin that another charset needs over the effective declaration. On clean pages, foreign names and symbols
/// cause margins of up to half this value.
const EFFECTIVE_BONUS: i32 = 28 * BIT;

/// The bonus of any other declaration, which is often correct but overruled.
const OVERRIDDEN_BONUS: i32 = 10 * BIT;

/// A charset that overrules a declaration must give text that is at most this much less plausible than noise.
const MAX_ANOMALY: i32 = 12 * BIT;

/// Text with an anomaly score below this value is accepted as correctly decoded.
const CLEAR_ANOMALY: i32 = -24 * BIT;

/// Charsets whose costs differ by less than this, odds of eight to one, are ambiguous.
const AMBIGUITY_MARGIN: i32 = 3 * BIT;

/// If these are the only non-ASCII characters, the declaration is accepted. Uzbek and Hawaiian use quotation marks
/// inside words, and Macintosh maps the same bytes to letters.
const PUNCTUATION: &str = "‘’“”–—…\u{a0}";

/// The declarations of a page.
#[derive(Clone, Copy)]
pub(crate) struct CharsetHints<'a> {
    /// The charset of the effective declaration, unless a browser must detect one.
    pub effective: Option<Charset>,
    pub declarations: &'a Declarations<'a>,
}

impl CharsetHints<'_> {
    pub(super) fn list_charsets(self) -> impl Iterator<Item = Charset> {
        self.effective.into_iter().chain(self.declarations.iter().filter_map(|declaration| declaration.charset))
    }

    fn get_declaration_bonus(self, charset: Charset) -> i32 {
        match self.list_charsets().position(|declared| declared == charset) {
            Some(0) if self.effective.is_some() => EFFECTIVE_BONUS,
            Some(_) => OVERRIDDEN_BONUS,
            None => 0,
        }
    }
}

/// A detected legacy charset, and the charsets that give different but nearly as plausible text.
pub(super) struct LegacyMatch {
    pub charset: Charset,
    pub ambiguous_charsets: Vec<Charset>,
}

pub(super) fn is_legacy_charset(charset: Charset) -> bool {
    charset != Charset::Utf8 && charset != Charset::UserDefined && charset.is_ascii_compatible()
}

/// Returns the charset of `sample`, which is not UTF-8. `context` describes any UTF-8 text around it.
///
/// Returns `None` if the page declares UTF-8 and no legacy charset gives plausible text.
pub(super) fn detect_charset(
    sample: &[u8],
    hints: CharsetHints,
    context: Option<&LanguageContext>,
) -> Option<LegacyMatch> {
    let no_context = LanguageContext::default();
    let context = context.unwrap_or(&no_context);
    if let Some(charset) = hints.effective.filter(|&charset| is_legacy_charset(charset))
        && let text = charset.decode(sample)
        && (text.chars().all(|character| character.is_ascii() || PUNCTUATION.contains(character))
            || model::is_fluent(&text)
            || !charset.is_single_byte()
                && model::find_alternative_charsets(sample, charset, context, |_| true).is_empty())
    {
        return Some(LegacyMatch { charset, ambiguous_charsets: Vec::new() });
    }
    let mut candidates =
        model::detect_charsets_in_context(sample, context, |charset| charset.to_encoding_rs().is_some());
    let mut anomaly = score_sample_anomaly(sample, candidates[0].charset, context);
    // OEM and Mac code pages are rare, and matter only where no other gives clearly plausible text.
    if anomaly > CLEAR_ANOMALY {
        candidates = model::detect_charsets_in_context(sample, context, |_| true);
        anomaly = score_sample_anomaly(sample, candidates[0].charset, context);
    }
    let best_charset = candidates[0].charset;
    for declared in hints.list_charsets().filter(|&charset| is_legacy_charset(charset)) {
        if candidates.iter().all(|candidate| candidate.charset != declared) {
            candidates.push(model::score_charset(sample, declared, context));
        }
    }
    let cost = |candidate: &Candidate| candidate.cost - hints.get_declaration_bonus(candidate.charset);
    candidates.sort_by_key(cost);
    let best = &candidates[0];
    // The best candidate may still be wrong: it must also score better than random noise.
    if let Some(declared) = hints.effective.filter(|&declared| declared != best.charset)
        && let anomaly =
            if best.charset == best_charset { anomaly } else { score_sample_anomaly(sample, best.charset, context) }
        && anomaly + context.get_charset_prior(best.charset) >= MAX_ANOMALY
    {
        return is_legacy_charset(declared)
            .then_some(LegacyMatch { charset: declared, ambiguous_charsets: Vec::new() });
    }
    // A declared charset that wins only by its bonus is also ambiguous.
    let is_close = |other: &&Candidate| {
        cost(other) < cost(best) + AMBIGUITY_MARGIN || Some(best.charset) == hints.effective && other.cost < best.cost
    };
    let close = candidates[1..].iter().filter(is_close).map(|other| other.charset);
    let ambiguous_charsets =
        close.filter(|other| other.decode(sample) != best.charset.decode(sample)).take(3).collect();
    Some(LegacyMatch { charset: best.charset, ambiguous_charsets })
}

/// Scores the first words of `sample` that are not ASCII.
fn score_sample_anomaly(sample: &[u8], charset: Charset, context: &LanguageContext) -> i32 {
    const MAX_WORD_COUNT: usize = 12;
    let words = sample.split(|&byte| is_word_separator(byte.into())).filter(|word| !word.is_ascii());
    let words = words.take(MAX_WORD_COUNT).collect::<Vec<_>>().join(&b' ');
    score_decoded_anomaly(&charset.decode(&words), charset, context)
}

/// Returns by how much random bytes explain the start of `text`, which was decoded from `charset`, better.
pub(super) fn score_decoded_anomaly(text: &str, charset: Charset, context: &LanguageContext) -> i32 {
    const MAX_SCORED_LENGTH: usize = 192;
    /// In a multi-byte charset, punctuation takes two random bytes too.
    const TRAIL_BYTE_COST: i32 = 7 * BIT;
    let text = &text[..text.floor_char_boundary(MAX_SCORED_LENGTH)];
    let narrow_count = text.chars().filter(|character| ('\u{80}'..'\u{2600}').contains(character)).count() as i32;
    context.score_anomaly(text) - if charset.is_single_byte() { 0 } else { narrow_count * TRAIL_BYTE_COST }
}

/// Returns the charset that a browser detects for `body`, which is in `actual`.
pub(crate) fn detect_browser_charset(body: &[u8], actual: Charset) -> Charset {
    use Charset::*;
    match actual {
        Utf8 | Utf16Le | Utf16Be => Windows1252,
        _ if actual.to_encoding_rs().is_none() => Windows1252,
        // Firefox's detector never returns these. Its result is used only if it is clearly worse than `actual`.
        Macintosh | MacCyrillic | Iso8859_3 | Iso8859_10 | Iso8859_14 | Iso8859_15 | Iso8859_16 => {
            let sample = model::sample(body);
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&sample, true);
            let detected = Charset::from(detector.guess(None, Utf8Detection::Deny));
            let margin = model::weigh(&sample, detected).cost - model::weigh(&sample, actual).cost;
            if margin > EFFECTIVE_BONUS { detected } else { actual }
        }
        _ => actual,
    }
}
