//! The first test of verification: the steps of a correction, applied forwards, must give the stored text.

use crate::mojibake::correction::{Correction, Edit, GAP};
use crate::mojibake::words::map_c1_control;
use crate::mojibake::{Loss, Step};

/// Moves the edits of `correction` that its steps do not reproduce to its remainders.
pub(super) fn reject_unreproducible_edits(text: &str, correction: &mut Correction) {
    let Correction { steps, edits, remainders, .. } = correction;
    let replay =
        |original: &str| steps.iter().fold(original.as_bytes().to_vec(), |bytes, step| step.apply_to_bytes(&bytes));
    // One pass over all edits is much cheaper than one for each.
    let replayed = replay(&edits.list.iter().map(|edit| edits.get_original_text(edit)).collect::<String>());
    let rest =
        edits.list.iter().try_fold(&replayed[..], |rest, edit| rest.strip_prefix(text[edit.stored.clone()].as_bytes()));
    if rest.is_some_and(<[u8]>::is_empty) {
        return;
    }
    // Losses hit some characters and not others, so they are undone on the stored side.
    let lossless: Vec<Step> = steps
        .iter()
        .copied()
        .filter(|step| !matches!(step, Step::Lost { loss } if *loss != Loss::LetterCase))
        .collect();
    let is_multi_byte = steps.iter().any(|step| matches!(step, Step::Misread { read, .. } if !read.is_single_byte()));
    let normalize = |text: &str| -> String {
        text.chars().map(map_c1_control).filter(|it| !matches!(it, ' ' | '\u{a0}')).collect()
    };
    let replay = |fragment: &str, has_surrogates: bool| {
        let steps = lossless.iter().filter(|&&step| has_surrogates || step != Step::SplitIntoSurrogates);
        normalize(&String::from_utf8_lossy(
            &steps.fold(fragment.as_bytes().to_vec(), |bytes, step| step.apply_to_bytes(&bytes)),
        ))
    };
    let replays = |edit: &Edit| {
        let (original, stored) = (&edits.buffer[edit.original.clone()], normalize(&text[edit.stored.clone()]));
        let has_surrogates = edit.assumptions.has_surrogates;
        if !edit.assumptions.has_gap {
            return replay(original, has_surrogates) == stored;
        }
        // After a gap, the characters of a multi-byte charset are out of step with those of the fragment.
        let fragments = original.split(GAP).take(if is_multi_byte { 1 } else { usize::MAX });
        let mut images = fragments.map(|fragment| replay(fragment, has_surrogates));
        images.try_fold(&stored[..], |rest, image| Some(rest.split_once(image.trim_end_matches(GAP))?.1)).is_some()
    };
    let (replayed, failed): (Vec<_>, Vec<_>) = edits.list.iter().cloned().partition(replays);
    edits.list = replayed;
    remainders.extend(failed.into_iter().map(|edit| edit.stored));
}
