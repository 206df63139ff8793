//! Scans for meta elements that declare a charset.
//!
//! Tags and attributes are parsed as in the HTML standard's "prescan a byte stream". Like browsers, and unlike that
//! algorithm, the scan distinguishes script text from markup and continues to the end of the head.

use std::ops::Range;

use fearless_simd::prelude::*;
use memchr::{memchr, memchr_iter};

use super::meta_tag::{MetaAttributes, MetaTag};
use super::{DeclarationContext, MAX_META_SEARCH_BYTES};
use crate::markup::is_name_terminator;
use crate::simd::{BytePredicate, MatchPositions, SimdBlock};

/// Elements whose content is text, not markup.
const RAW_TEXT: [&[u8]; 8] = [b"script", b"style", b"title", b"textarea", b"xmp", b"iframe", b"noembed", b"noframes"];

/// The tags that do not end the head for Chrome's `HTMLMetaCharsetParser`, apart from `<html>` and `<head>`.
const HEAD_TAGS: [&[u8]; 8] = [b"meta", b"link", b"script", b"style", b"title", b"noscript", b"base", b"object"];

/// Calls `visit` for each meta in the head or in the first `max_bytes` bytes, until it returns false.
pub(super) fn scan_metas<'a>(body: &'a [u8], max_bytes: usize, mut visit: impl FnMut(&MetaTag<'a>) -> bool) {
    // `None` only signals the end of the scan.
    let _ =
        MetaScanner { body, max_bytes: max_bytes.min(body.len()), position: 0, in_head: true }.scan_tags(&mut visit);
}

struct MetaScanner<'a> {
    body: &'a [u8],
    max_bytes: usize,
    position: usize,
    in_head: bool,
}

impl<'a> MetaScanner<'a> {
    fn scan_tags(&mut self, visit: &mut impl FnMut(&MetaTag<'a>) -> bool) -> Option<()> {
        let mut next_keyword_offset = 0;
        loop {
            // Every declaration contains `charset`, so the scan can stop if no occurrence remains. This does not apply
            // in the head, which may extend beyond `max_bytes`.
            if (!self.in_head || self.max_bytes == self.body.len()) && self.position >= next_keyword_offset {
                next_keyword_offset =
                    self.position + find_word(self.body.get(self.position..self.max_bytes)?, b"charset")? + 1;
            }
            self.position += memchr(b'<', &self.body[self.position..])?;
            match self.body[self.position + 1..] {
                [b'!', b'-', b'-', ..] => {
                    self.skip_text(self.find_comment_end(), DeclarationContext::Comment, visit)?
                }
                [b'/', letter, ..] if letter.is_ascii_alphabetic() => self.parse_end_tag()?,
                [letter, ..] if letter.is_ascii_alphabetic() => self.parse_start_tag(visit)?,
                [b'!' | b'/' | b'?', ..] => self.position += memchr(b'>', &self.body[self.position..])?,
                _ => self.position += 1,
            }
        }
    }

    fn parse_start_tag(&mut self, visit: &mut impl FnMut(&MetaTag<'a>) -> bool) -> Option<()> {
        let start = self.position;
        let name = self.parse_tag_name(start + 1);
        if name.eq_ignore_ascii_case(b"meta") {
            let context = if self.in_head { DeclarationContext::Head } else { DeclarationContext::Body };
            return self.parse_meta(start, context)?.as_ref().is_none_or(visit).then_some(());
        }
        while self.parse_attribute()?.is_some() {}
        self.in_head &= matches_any_name(name, &HEAD_TAGS) || matches_any_name(name, &[b"html", b"head"]);
        if matches_any_name(name, &RAW_TEXT) {
            self.skip_text(self.find_raw_text_end(name), DeclarationContext::RawText, visit)?;
        }
        Some(())
    }

    fn parse_end_tag(&mut self) -> Option<()> {
        self.in_head &= matches_any_name(self.parse_tag_name(self.position + 2), &HEAD_TAGS);
        while self.parse_attribute()?.is_some() {}
        Some(())
    }

    fn parse_tag_name(&mut self, start: usize) -> &'a [u8] {
        self.position = start;
        self.skip_while(|byte| !is_name_terminator(byte));
        &self.body[start..self.position]
    }

    /// The dashes of `<!--` may also be those of `-->`.
    fn find_comment_end(&self) -> usize {
        let text = &self.body[self.position + 2..];
        let is_terminator =
            |&offset: &usize| text[..offset].ends_with(b"--") || (offset > 4 && text[..offset].ends_with(b"--!"));
        memchr_iter(b'>', text).find(is_terminator).map_or(self.body.len(), |offset| self.position + 2 + offset)
    }

    fn find_raw_text_end(&self, name: &[u8]) -> usize {
        let text = &self.body[self.position..];
        let is_terminator = |&offset: &usize| match text[offset + 1..].split_at_checked(name.len() + 1) {
            Some(([b'/', tag @ ..], [next, ..])) => tag.eq_ignore_ascii_case(name) && is_name_terminator(*next),
            _ => false,
        };
        memchr_iter(b'<', text).find(is_terminator).map_or(self.body.len(), |offset| self.position + offset)
    }

    /// Advances to `end`, visiting the metas in the skipped text, which regex-based consumers find.
    fn skip_text(
        &mut self,
        end: usize,
        context: DeclarationContext,
        visit: &mut impl FnMut(&MetaTag<'a>) -> bool,
    ) -> Option<()> {
        let mut inner = MetaScanner { body: &self.body[..end.min(MAX_META_SEARCH_BYTES)], ..*self };
        self.position = end;
        while let Some(tag) = inner.body.get(inner.position..).and_then(|text| find_word(text, b"<meta")) {
            let start = inner.position + tag;
            if inner.parse_tag_name(start + 1).eq_ignore_ascii_case(b"meta") {
                let Some(meta) = inner.parse_meta(start, context) else { break };
                meta.as_ref().is_none_or(&mut *visit).then_some(())?;
            }
        }
        Some(())
    }

    /// Parses the attributes of a meta. The outer `None` means that the input ended inside the tag.
    fn parse_meta(&mut self, start: usize, context: DeclarationContext) -> Option<Option<MetaTag<'a>>> {
        let (mut attributes, mut duplicates) = (MetaAttributes::default(), MetaAttributes::default());
        while let Some((name, value)) = self.parse_attribute()? {
            let slot = match attributes.get_value_range_mut(name) {
                Some(Some(_)) => duplicates.get_value_range_mut(name),
                first => first,
            };
            if let Some(slot) = slot {
                *slot = Some(value);
            }
        }
        let may_declare = attributes.charset.is_some() || attributes.http_equiv.is_some();
        Some(may_declare.then_some(MetaTag { body: self.body, start, context, attributes, duplicates }))
    }

    /// The standard's "get an attribute". Returns the name and value range, or `Some(None)` at the end of the tag.
    fn parse_attribute(&mut self) -> Option<Option<(&'a [u8], Range<usize>)>> {
        if self.skip_while(|byte| byte.is_ascii_whitespace() || byte == b'/')? == b'>' {
            return Some(None);
        }
        let start = self.position;
        self.position += 1;
        self.skip_while(|byte| !is_name_terminator(byte) && byte != b'=')?;
        let name = &self.body[start..self.position];
        if self.skip_while(|byte| byte.is_ascii_whitespace())? != b'=' {
            return Some(Some((name, self.position..self.position)));
        }
        self.position += 1;
        let first = self.skip_while(|byte| byte.is_ascii_whitespace())?;
        let start = self.position;
        if matches!(first, b'"' | b'\'') {
            self.position += memchr(first, &self.body[start + 1..])? + 2;
            return Some(Some((name, start + 1..self.position - 1)));
        }
        self.skip_while(|byte| !byte.is_ascii_whitespace() && byte != b'>')?;
        Some(Some((name, start..self.position)))
    }

    /// Advances to the first byte that fails `predicate`, and returns it.
    fn skip_while(&mut self, predicate: impl Fn(u8) -> bool) -> Option<u8> {
        self.position += self.body[self.position..].iter().take_while(|&&byte| predicate(byte)).count();
        self.body.get(self.position).copied()
    }
}

/// Returns the offset of the first case-insensitive match of `word`, which must be lower case and at least 4 bytes.
pub(super) fn find_word(text: &[u8], word: &[u8]) -> Option<usize> {
    let is_word =
        |&offset: &usize| text[offset..].get(..word.len()).is_some_and(|slice| slice.eq_ignore_ascii_case(word));
    MatchPositions::new(text, WordPrefilter([word[0], word[1], word[3]])).find(is_word)
}

/// Matches the first, second and fourth byte of a word, ignoring case.
#[derive(Clone, Copy)]
struct WordPrefilter([u8; 3]);

impl BytePredicate for WordPrefilter {
    #[inline(always)]
    fn match_mask<S: Simd>(self, block: SimdBlock<S>) -> u64 {
        (block.match_byte_ignore_case(0, self.0[0])
            & block.match_byte_ignore_case(1, self.0[1])
            & block.match_byte_ignore_case(3, self.0[2]))
        .to_bitmask()
    }
}

fn matches_any_name(name: &[u8], names: &[&[u8]]) -> bool {
    names.iter().any(|candidate| name.eq_ignore_ascii_case(candidate))
}
