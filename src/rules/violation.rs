//! The result of a detector: one cause, with all of its occurrences as ranges of the analysed text.

use std::borrow::Cow;
use std::ops::Range;

use super::finding_builder::MAX_DETAILED_SAMPLES;
use super::{RuleId, Severity};
use crate::analysis::PageAnalysis;
use crate::charset::find_non_ascii_runs;
use crate::charset::reader::Decoding;
use crate::markup::Place;
use crate::mojibake::Chain;

/// The number of occurrences that are never joined, and the maximum length in bytes of a joined one.
const MAX_SEPARATE_COUNT: usize = 4 * MAX_DETAILED_SAMPLES;
const MAX_JOINED_LENGTH: usize = 1024;

/// The rule that a violation is reported under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuleRef<'a> {
    BuiltIn(RuleId),
    /// The name of a rule from the user's configuration.
    Custom(&'a str),
}

impl<'a> RuleRef<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::BuiltIn(id) => id.name(),
            Self::Custom(name) => name,
        }
    }

    pub fn id(self) -> Option<RuleId> {
        if let Self::BuiltIn(id) = self { Some(id) } else { None }
    }
}

/// One cause, with every occurrence.
#[derive(Clone)]
pub(crate) struct Violation<'a> {
    pub rule: RuleRef<'a>,
    pub severity: Severity,
    pub message: String,
    pub chain: Chain,
    /// In ascending order.
    pub occurrences: Vec<Occurrence<'a>>,
    /// Occurrences outside user-visible text that a misdecoding of the whole page also caused.
    pub hidden_occurrences: Vec<Occurrence<'a>>,
    /// The decoding under which the damage shows, if it is not the consumer's.
    pub decoding: Option<Decoding>,
    /// True if it is invisible or may be intentional. Such a violation is never repaired, whatever its severity.
    pub is_uncertain: bool,
}

#[derive(Clone)]
pub(crate) struct Occurrence<'a> {
    /// A range of [`PageAnalysis::text`].
    pub range: Range<usize>,
    pub region: Place,
    /// The text before the damage; `None` if it is lost or unknown.
    pub original: Option<Cow<'a, str>>,
    /// The number of neighbouring occurrences that this one stands for. See [`Occurrence::collect_occurrences`].
    pub count: u32,
}

impl<'a> Occurrence<'a> {
    pub fn new(analysis: &PageAnalysis, range: Range<usize>, original: Option<Cow<'a, str>>) -> Self {
        Self { region: analysis.find_region(range.start), range, original, count: 1 }
    }

    /// Collects `occurrences`, which are in ascending order.
    ///
    /// If the analysis only counts them, then beyond those that can become samples it joins non-ASCII neighbours with
    /// only ASCII between them, in the same kind of region. A joined occurrence has no original.
    pub fn collect_occurrences(analysis: &PageAnalysis, mut occurrences: impl Iterator<Item = Self>) -> Vec<Self> {
        let separate_count = if analysis.joins_occurrences { MAX_SEPARATE_COUNT } else { usize::MAX };
        let mut collected: Vec<_> = occurrences.by_ref().take(separate_count).collect();
        let text = analysis.text().as_bytes();
        for next in occurrences {
            let can_join = |last: &&mut Self| {
                next.range.end - last.range.start <= MAX_JOINED_LENGTH
                    && !text[last.range.start].is_ascii()
                    && !text[next.range.start].is_ascii()
                    && text.get(last.range.end..next.range.start).is_some_and(<[u8]>::is_ascii)
                    && last.region == next.region
            };
            match collected[separate_count..].last_mut().filter(can_join) {
                Some(last) => (last.range.end, last.original, last.count) = (next.range.end, None, last.count + 1),
                None => collected.push(next),
            }
        }
        collected
    }

    /// Undoes a join, as far as the runs of non-ASCII bytes show it.
    pub fn split_by_non_ascii_runs(self, analysis: &'a PageAnalysis) -> impl Iterator<Item = Self> {
        let (start, region) = (self.range.start, self.region);
        let joined = if self.count > 1 { &analysis.text()[self.range.clone()] } else { "" };
        let parts = find_non_ascii_runs(joined.as_bytes()).map(move |run| Self {
            range: start + run.start..start + run.end,
            region,
            original: None,
            count: 1,
        });
        (self.count == 1).then_some(self).into_iter().chain(parts)
    }

    /// Creates occurrences of text that is stored correctly, whatever a consumer displays for it.
    pub fn from_intact_ranges(analysis: &'a PageAnalysis, ranges: &[Range<usize>]) -> Vec<Self> {
        let text = analysis.text();
        Self::collect_occurrences(
            analysis,
            ranges.iter().map(|range| Self::new(analysis, range.clone(), Some(text[range.clone()].into()))),
        )
    }

    /// Creates occurrences whose original text is lost.
    pub fn from_lost_ranges(analysis: &PageAnalysis, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Self> {
        Self::collect_occurrences(analysis, ranges.into_iter().map(|range| Self::new(analysis, range, None)))
    }
}

impl<'a> Violation<'a> {
    /// Creates an error for the user-visible `occurrences`, or if there are none, a notice for the others.
    pub fn new(
        rule: RuleId,
        mut occurrences: Vec<Occurrence<'a>>,
        chain: Chain,
        message: impl Into<String>,
    ) -> Option<Self> {
        let is_visible = occurrences.iter().any(|occurrence| occurrence.region.is_user_visible());
        occurrences.retain(|occurrence| occurrence.region.is_user_visible() == is_visible);
        let (severity, suffix) =
            if is_visible { (Severity::Error, "") } else { (Severity::Notice, ", but not in text that people read") };
        (!occurrences.is_empty()).then(|| Self {
            rule: RuleRef::BuiltIn(rule),
            severity,
            message: message.into() + suffix,
            chain,
            occurrences,
            hidden_occurrences: Vec::new(),
            decoding: None,
            is_uncertain: !is_visible,
        })
    }

    /// Creates a violation for pattern matches in any region. Matches imply no chain and no repair.
    pub fn from_matches(
        rule: RuleRef<'a>,
        severity: Severity,
        occurrences: Vec<Occurrence<'a>>,
        message: impl Into<String>,
    ) -> Option<Self> {
        (!occurrences.is_empty()).then(|| Self {
            rule,
            severity,
            message: message.into(),
            chain: Chain::default(),
            occurrences,
            hidden_occurrences: Vec::new(),
            decoding: None,
            is_uncertain: true,
        })
    }

    pub fn count_occurrences(&self) -> usize {
        self.occurrences.iter().map(|occurrence| occurrence.count as usize).sum()
    }

    /// Downgrades to a notice, and appends `reason` to the message.
    pub fn into_notice(mut self, reason: &str) -> Self {
        if self.severity > Severity::Notice {
            self.severity = Severity::Notice;
            self.is_uncertain = true;
            self.message += reason;
        }
        self
    }
}
