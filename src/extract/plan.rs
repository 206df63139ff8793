//! The set of records to copy, and the keys that identify their related records.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use super::record_key::RecordKey;
use super::{Reason, run_record_pass};
use crate::archive::{Problem, Record, RecordLocation, RecordType};
use crate::pipeline::{Pipeline, Revisit};

/// The metadata kept for a record that will be copied.
pub(super) struct SelectedRecord {
    location: RecordLocation,
    fetch_keys: Vec<RecordKey>,
    first_segment: Option<RecordKey>,
    /// The revisit, and the problem to report if its original is not found.
    revisit: Option<(Revisit, Problem)>,
}

impl SelectedRecord {
    pub fn from_record(record: &Record<'_>) -> Self {
        let header = &record.header;
        let has_request =
            matches!(header.record_type(), RecordType::Response | RecordType::Resource | RecordType::Revisit);
        let hint = "is copied without its payload; add the archive that contains its original";
        let revisit = Revisit::from_header(header)
            .map(|it| (it, record.problem(format!("the revisit of {} {hint}", record.uri()))));
        Self {
            location: (record.input, record.locator),
            fetch_keys: if has_request { RecordKey::list_fetch_keys(header) } else { Vec::new() },
            first_segment: RecordKey::from_segment(header),
            revisit,
        }
    }
}

#[derive(Default)]
pub(super) struct ExtractPlan {
    reasons: HashMap<RecordLocation, Reason>,
    fetch_keys: HashSet<RecordKey>,
    first_segments: HashSet<RecordKey>,
    revisits: Vec<(Revisit, Problem)>,
}

impl ExtractPlan {
    pub fn is_empty(&self) -> bool {
        self.reasons.is_empty()
    }

    pub fn has_segments(&self) -> bool {
        !self.first_segments.is_empty()
    }

    pub fn add_record(&mut self, selected: SelectedRecord, reason: Reason) {
        self.reasons.entry(selected.location).or_insert(reason);
        self.fetch_keys.extend(selected.fetch_keys);
        self.first_segments.extend(selected.first_segment);
        self.revisits.extend(selected.revisit);
    }

    /// Adds the original of each revisit, and returns a problem for each that has none in the inputs.
    pub fn add_originals(&mut self, pipeline: &Pipeline) -> Vec<Problem> {
        let (revisits, problems): (Vec<_>, Vec<_>) = std::mem::take(&mut self.revisits).into_iter().unzip();
        let originals = if revisits.is_empty() { Vec::new() } else { pipeline.originals(&revisits) };
        let unplanned: HashSet<&RecordLocation> =
            originals.iter().flatten().filter(|location| !self.reasons.contains_key(location)).collect();
        if !unplanned.is_empty() {
            let original = |record: &Record<'_>| {
                unplanned.contains(&(record.input, record.locator)).then(|| SelectedRecord::from_record(record))
            };
            let Ok(()) = run_record_pass::<_, Infallible>(pipeline.reader(), original, |selected| {
                self.add_record(selected, Reason::Original);
                Ok(())
            });
        }
        originals.iter().zip(problems).filter_map(|(original, problem)| original.is_none().then_some(problem)).collect()
    }

    pub fn find_extract_reason(&self, record: &Record<'_>) -> Option<Reason> {
        let header = &record.header;
        let is_request = || {
            header.record_type() == RecordType::Request
                && RecordKey::list_fetch_keys(header).iter().any(|key| self.fetch_keys.contains(key))
        };
        let is_segment = || RecordKey::from_segment(header).is_some_and(|key| self.first_segments.contains(&key));
        (self.reasons.get(&(record.input, record.locator)).copied())
            .or_else(|| is_request().then_some(Reason::Request))
            .or_else(|| is_segment().then_some(Reason::Segment))
    }
}
