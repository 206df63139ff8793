//! The input of the comparison detectors.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use crate::analysis::{Alignment, PageAnalysis};
use crate::rules::diagnosis::{apply_settings, detect_violations};
use crate::rules::{Settings, Severity, Violation};
use crate::text::{OffsetCursor, RangeSet, VisibleText};

/// Two versions of a page. The page rules run on each at most once, and only if their result can matter.
pub(crate) struct PagePair<'a> {
    pub(super) alignment: &'a Alignment<'a>,
    pub(super) earlier: PageVersion<'a>,
    pub(super) later: PageVersion<'a>,
    pub(super) settings: &'a Settings,
    old_damage: OnceCell<RangeSet>,
    ignored_damage: OnceCell<RangeSet>,
}

/// One version. Violations refer to the text that its bytes hold, the alignment to the text that the consumer displays.
pub(super) struct PageVersion<'a> {
    pub analysis: &'a PageAnalysis<'a>,
    pub visible: &'a VisibleText<'a>,
    settings: &'a Settings,
    detected: OnceCell<Vec<Violation<'a>>>,
    reported: OnceCell<Vec<Violation<'a>>>,
    cursor: OnceCell<RefCell<OffsetCursor<'a>>>,
}

impl<'a> PagePair<'a> {
    pub fn new(
        [earlier, later]: [&'a PageAnalysis<'a>; 2],
        alignment: &'a Alignment<'a>,
        settings: &'a Settings,
    ) -> Self {
        let new_version = |analysis, visible| PageVersion {
            analysis,
            visible,
            settings,
            detected: OnceCell::new(),
            reported: OnceCell::new(),
            cursor: OnceCell::new(),
        };
        let (earlier, later) = (new_version(earlier, alignment.old), new_version(later, alignment.new));
        Self { alignment, earlier, later, settings, old_damage: OnceCell::new(), ignored_damage: OnceCell::new() }
    }

    /// Returns true if `range` of the earlier text was damaged already, whatever the user's settings report.
    pub(super) fn has_earlier_damage(&self, range: &Range<usize>) -> bool {
        self.old_damage.get_or_init(|| self.earlier.collect_damaged_ranges(|_| true)).overlaps_or_adjoins(range)
    }

    /// Returns true if `range` of the later text has damage under a rule that the user has disabled or downgraded.
    pub(super) fn has_ignored_damage(&self, range: &Range<usize>) -> bool {
        let (settings, uri) = (self.settings, self.later.analysis.page.uri);
        let is_downgraded = |rule: &str| settings.severity_for(rule, uri, Severity::Error) != Some(Severity::Error);
        (!settings.severities.is_empty() || !settings.ignores.is_empty())
            && self
                .ignored_damage
                .get_or_init(|| self.later.collect_damaged_ranges(is_downgraded))
                .overlaps_or_adjoins(range)
    }
}

impl<'a> PageVersion<'a> {
    /// The violations of the built-in page rules, with their default severities.
    fn detected_violations(&self) -> &[Violation<'a>] {
        self.detected.get_or_init(|| detect_violations(self.analysis))
    }

    /// The violations that `scan` would report.
    pub fn violations(&self) -> &[Violation<'a>] {
        self.reported
            .get_or_init(|| apply_settings(self.detected_violations().to_vec(), self.analysis, self.settings).0)
    }

    /// Converts a range of the analysed text to the visible text; `None` if it is not user-visible.
    pub fn find_visible_range(&self, analysed: &Range<usize>) -> Option<Range<usize>> {
        self.visible.find_text_range(&self.cursor().borrow_mut().find_payload_range(analysed))
    }

    /// Converts a range of the payload to the analysed text.
    pub fn find_analysed_range(&self, payload: &Range<usize>) -> Range<usize> {
        self.cursor().borrow_mut().find_text_range(payload)
    }

    fn cursor(&self) -> &RefCell<OffsetCursor<'a>> {
        self.cursor.get_or_init(|| RefCell::new(self.analysis.decoded().offset_cursor()))
    }

    /// Returns the visible ranges of the occurrences of `violations`.
    pub fn collect_visible_ranges<'v>(&self, violations: impl Iterator<Item = &'v Violation<'v>>) -> RangeSet {
        let occurrences = violations.flat_map(|violation| &violation.occurrences);
        occurrences
            .flat_map(|occurrence| occurrence.clone().split_by_non_ascii_runs(self.analysis))
            .filter_map(|occurrence| self.find_visible_range(&occurrence.range))
            .collect()
    }

    fn collect_damaged_ranges(&self, rule_predicate: impl Fn(&str) -> bool) -> RangeSet {
        let is_damage = |it: &&Violation| it.severity == Severity::Error;
        self.collect_visible_ranges(
            self.detected_violations().iter().filter(is_damage).filter(|it| rule_predicate(it.rule.name())),
        )
    }
}
