//! The character-level edit script of a hunk, without the harmless changes.

use std::ops::Range;

use foldhash::HashSet;

use super::sequence::{DiffRun, diff_sequences};
use super::{Alignment, RangePair};
use crate::text::{NormalizedToken, VisibleText, normalize_text};

/// A maximal run of differing characters. `old` and `new` are normalized.
pub(crate) struct CharacterEdit {
    pub pair: RangePair,
    pub old: Vec<char>,
    pub new: Vec<char>,
    /// The normalized characters before and after `old`, or around `new` in an insertion; a space at the ends of the hunk.
    pub neighbours: [char; 2],
}

pub(crate) struct EditScript {
    pub edits: Vec<CharacterEdit>,
    /// The characters, other than spaces, that are in no edit.
    pub kept: Vec<char>,
    /// True if both sides have words of the same lengths, and were aligned by index.
    pub is_one_to_one: bool,
}

impl EditScript {
    /// Returns true if `edits` change so much of the hunk that its other edits may be chance alignments.
    pub fn is_reworded_by<'e>(&self, edits: impl IntoIterator<Item = &'e CharacterEdit>) -> bool {
        const MIN_KEPT_PER_REWORDED: usize = 8;
        let reworded_count: usize = edits.into_iter().map(|edit| edit.old.len().max(edit.new.len())).sum();
        reworded_count * MIN_KEPT_PER_REWORDED > self.kept.len()
    }
}

impl Alignment<'_> {
    pub fn diff_characters(&self, hunk: &RangePair) -> EditScript {
        let (mut old, mut new) = (tokenize(self.old, &hunk.old), tokenize(self.new, &hunk.new));
        // A one-to-one map keeps the length of every word. A diff would match its letters by chance.
        let is_one_to_one =
            old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| old.character != ' ' || new.key == ' ');
        let runs = if is_one_to_one {
            match_by_index(&old, &new)
        } else {
            let [old_keys, new_keys] = [&mut old, &mut new].map(|tokens| {
                tokens.dedup_by(|next, previous| next.character == ' ' && previous.key == ' ');
                tokens.iter().map(|token| u64::from(token.key)).collect::<Vec<_>>()
            });
            match_ascii_runs(&old, &new)
                .unwrap_or_else(|| merge_insertions(diff_sequences(&old_keys, &new_keys), &new_keys))
        };
        let to_chars = |tokens: &[NormalizedToken]| tokens.iter().map(|token| token.character).collect::<Vec<_>>();
        let mut script = EditScript { edits: Vec::new(), kept: Vec::new(), is_one_to_one };
        for (old_run, new_run, is_equal) in runs {
            if is_equal || old[old_run.clone()].iter().map(|it| it.key).eq(new[new_run.clone()].iter().map(|it| it.key))
            {
                script.kept.extend(old[old_run].iter().filter(|token| token.key != ' ').map(|token| token.character));
                continue;
            }
            // Spacing, numbers and the length of dashes change freely.
            if [&old[old_run.clone()], &new[new_run.clone()]]
                .into_iter()
                .flatten()
                .all(|it| matches!(it.key, ' ' | '0' | '-'))
                && !is_dash_deletion(&old, &old_run, &new_run)
            {
                continue;
            }
            let (old_run, new_run) = if is_one_to_one {
                (old_run, new_run)
            } else {
                (trim_spaces(&old, old_run), trim_spaces(&new, new_run))
            };
            let pair = RangePair {
                old: find_text_range(&old, &old_run, hunk.old.start),
                new: find_text_range(&new, &new_run, hunk.new.start),
            };
            // Upper case merges letters that lower case keeps apart, such as `ß` and `ss`.
            let (old_text, new_text) = (self.old.get_substring(&pair.old), self.new.get_substring(&pair.new));
            if old_text.to_uppercase() != new_text {
                let (tokens, run) = if old_run.is_empty() { (&new, &new_run) } else { (&old, &old_run) };
                let neighbours = [tokens[..run.start].last(), tokens.get(run.end)];
                script.edits.push(CharacterEdit {
                    pair,
                    neighbours: neighbours.map(|token| token.map_or(' ', |token| token.key)),
                    old: to_chars(&old[old_run]),
                    new: to_chars(&new[new_run]),
                });
            }
        }
        script
    }
}

/// Undoes a chance match inside a replacement: in `éa` to `%c3%a9a`, the kept `a` is the last one and not the first.
fn merge_insertions(runs: Vec<DiffRun>, new: &[u64]) -> Vec<DiffRun> {
    let mut merged: Vec<DiffRun> = Vec::with_capacity(runs.len());
    for run in runs {
        match (&mut merged[..], &run) {
            ([.., (_, edit, false), (_, kept, true)], (old, inserted, false))
                if old.is_empty() && new[..inserted.end].ends_with(&new[kept.clone()]) =>
            {
                edit.end = inserted.end - kept.len();
                *kept = edit.end..inserted.end;
            }
            ([.., (old, new, true)], (next_old, next_new, true)) => (old.end, new.end) = (next_old.end, next_new.end),
            _ => merged.push(run),
        }
    }
    merged
}

/// Aligns on the ASCII of `old`, if `new` has all of it and none of the other characters.
///
/// A diff would match that ASCII with parts of the replacements, which may be long.
fn match_ascii_runs(old: &[NormalizedToken], new: &[NormalizedToken]) -> Option<Vec<DiffRun>> {
    let is_ascii = |token: &NormalizedToken| token.character.is_ascii();
    let later: HashSet<_> = new.iter().map(|token| token.character).collect();
    let mut others = old.iter().filter(|token| !is_ascii(token)).peekable();
    others.peek()?;
    if others.any(|token| later.contains(&token.character)) {
        return None;
    }
    // One byte for each token, so that offsets are token indexes.
    let to_bytes = |tokens: &[NormalizedToken]| -> Vec<u8> {
        tokens.iter().map(|it| if is_ascii(it) { it.character as u8 } else { 0x80 }).collect()
    };
    let (old, new) = (to_bytes(old), to_bytes(new));
    let (mut runs, mut old_end, mut new_end) = (Vec::new(), 0, 0);
    let mut replaced_start = 0;
    for chunk in old.chunk_by(|one, next| one.is_ascii() == next.is_ascii()) {
        let old_start = old_end;
        old_end += chunk.len();
        if !chunk[0].is_ascii() {
            continue;
        }
        let new_start = match (old_start, old_end == old.len()) {
            (0, _) => new.starts_with(chunk).then_some(0)?,
            (_, true) => new[new_end..].strip_suffix(chunk)?.len() + new_end,
            _ => memchr::memmem::find(&new[new_end..], chunk)? + new_end,
        };
        runs.extend((old_start > 0).then_some((replaced_start..old_start, new_end..new_start, false)));
        (replaced_start, new_end) = (old_end, new_start + chunk.len());
        runs.push((old_start..old_end, new_start..new_end, true));
    }
    runs.extend((replaced_start < old.len()).then_some((replaced_start..old.len(), new_end..new.len(), false)));
    Some(runs)
}

fn match_by_index(old: &[NormalizedToken], new: &[NormalizedToken]) -> Vec<DiffRun> {
    let is_equal: Vec<_> = old.iter().zip(new).map(|(old, new)| old.key == new.key).collect();
    let mut end = 0;
    let runs = is_equal.chunk_by(|one, next| one == next).map(|chunk| {
        let range = end..end + chunk.len();
        end = range.end;
        (range.clone(), range, chunk[0])
    });
    runs.collect()
}

fn tokenize(visible: &VisibleText, range: &Range<usize>) -> Vec<NormalizedToken> {
    let mut tokens = Vec::with_capacity(range.len());
    normalize_text(&visible.text, range, |token| tokens.push(token));
    tokens
}

/// Returns true if the edit deletes a dash that has no other beside it.
fn is_dash_deletion(old: &[NormalizedToken], old_run: &Range<usize>, new_run: &Range<usize>) -> bool {
    let around = &old[old_run.start.saturating_sub(1)..old.len().min(old_run.end + 1)];
    new_run.is_empty()
        && old_run.len() == 1
        && old[old_run.start].key == '-'
        && around.iter().filter(|it| it.key == '-').count() == 1
}

fn trim_spaces(tokens: &[NormalizedToken], run: Range<usize>) -> Range<usize> {
    let is_significant = |index: &usize| tokens[*index].character != ' ';
    let start = run.clone().find(is_significant).unwrap_or(run.start);
    start..run.rev().find(is_significant).map_or(start, |last| last + 1)
}

/// An empty run lies at the end of the token before it, or else at `origin`.
fn find_text_range(tokens: &[NormalizedToken], run: &Range<usize>, origin: usize) -> Range<usize> {
    let end = tokens[..run.end].last().map_or(origin, |last| last.range.end);
    tokens[run.clone()].first().map_or(end, |first| first.range.start)..end
}
