//! Determines in advance which records will be repaired. A revisit or a continuation may precede the record that it
//! depends on, so inputs that contain one need this extra pass.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use super::record::UpdatedMetadata;
use super::{PageRepairer, RepairOutcome};
use crate::archive::{Format, Record, RecordLocation, RecordType};
use crate::page::Kind;
use crate::pipeline::{Revisit, Visit};

#[derive(Default)]
pub(super) struct RepairPlan {
    repaired: HashMap<RecordLocation, UpdatedMetadata>,
    /// The location of the original, for each revisit of a repaired page.
    originals: HashMap<RecordLocation, RecordLocation>,
    /// The record ids of the repaired pages that were stored in segments.
    joined: HashSet<Vec<u8>>,
}

enum RepairDependency {
    Repaired { metadata: UpdatedMetadata, first_segment: Option<Vec<u8>> },
    Revisit(Revisit),
}

/// Returns true if `visit` is a revisit whose media type is not image, video, audio or font.
pub(super) fn may_revisit_page(visit: &Visit<'_>) -> bool {
    let is_media = |media_type: &str| {
        Kind::of_media_type(media_type).is_none()
            && ["image/", "video/", "audio/", "font/"].iter().any(|it| media_type.starts_with(it))
    };
    visit.record.header.record_type() == RecordType::Revisit && !visit.capture.media_type().is_some_and(is_media)
}

impl RepairPlan {
    pub fn new(repairer: &PageRepairer<'_>) -> Self {
        let pipeline = repairer.pipeline;
        let (mut plan, mut revisits, mut locations) = (Self::default(), Vec::new(), Vec::new());
        let work = |visit: &Visit<'_>| Some((get_location(visit.record), find_dependency(visit, repairer)?));
        let Ok(_) = pipeline.everything::<_, Infallible>(work, |dependency| {
            match dependency {
                Ok((location, RepairDependency::Repaired { metadata, first_segment })) => {
                    plan.repaired.insert(location, metadata);
                    plan.joined.extend(first_segment);
                }
                Ok((location, RepairDependency::Revisit(revisit))) => {
                    revisits.push(revisit);
                    locations.push(location);
                }
                // The main pass reports the same problems.
                Err(_) => {}
            }
            Ok(())
        });
        if !plan.repaired.is_empty() && !revisits.is_empty() {
            let pairs = locations.into_iter().zip(pipeline.originals(&revisits));
            let keep_if_repaired = |(revisit, original): (_, Option<_>)| {
                Some((revisit, original.filter(|it| plan.repaired.contains_key(it))?))
            };
            plan.originals = pairs.filter_map(keep_if_repaired).collect();
        }
        plan
    }

    /// Returns the new metadata of the original of `revisit`, if that original is repaired.
    pub fn find_original_metadata(&self, revisit: &Record<'_>) -> Option<&UpdatedMetadata> {
        self.repaired.get(self.originals.get(&get_location(revisit))?)
    }

    /// Returns true if `continuation` belongs to a repaired page, which is written as a single record.
    pub fn is_joined_continuation(&self, continuation: &Record<'_>) -> bool {
        continuation.header.get_uri("WARC-Segment-Origin-ID").is_some_and(|id| self.joined.contains(id))
    }
}

fn get_location(record: &Record<'_>) -> RecordLocation {
    (record.input, record.locator)
}

fn find_dependency(visit: &Visit<'_>, repairer: &PageRepairer<'_>) -> Option<RepairDependency> {
    let Some(found) = &visit.found else {
        return may_revisit_page(visit)
            .then(|| Revisit::from_header(&visit.record.header))?
            .map(RepairDependency::Revisit);
    };
    let (RepairOutcome::Changed { page, .. }, _) = repairer.repair_page(found) else { return None };
    let id = visit.record.header.get_uri("WARC-Record-ID").filter(|_| visit.record.format == Format::Segmented);
    Some(RepairDependency::Repaired {
        metadata: UpdatedMetadata::new(found, &page),
        first_segment: id.map(<[u8]>::to_vec),
    })
}
