//! Looks up the region of a byte, lexing no more of the page than necessary.

use std::cell::RefCell;

use super::{Place, Span, SpanLexer, lex_spans};
use crate::page::Kind;

/// The spans of one page, lexed on demand: most clean pages need none.
///
/// It does not borrow the page, so that one struct can own both. Every call must pass the same `body`.
pub(crate) struct RegionIndex {
    kind: Kind,
    state: RefCell<RegionIndexState>,
}

#[derive(Default)]
struct RegionIndexState {
    lexer: Option<SpanLexer<'static>>,
    spans: Vec<Span>,
    /// The index in `spans` of the last result. Queries are mostly in ascending order.
    last_index: usize,
}

impl RegionIndex {
    pub(crate) fn new(kind: Kind) -> Self {
        Self { kind, state: RefCell::default() }
    }

    /// Returns the span, or the markup between two spans, that contains the byte at `offset`.
    pub(crate) fn find_span(&self, body: &[u8], offset: usize) -> Span {
        let RegionIndexState { lexer, spans: lexed_spans, last_index } = &mut *self.state.borrow_mut();
        if lexed_spans.last().is_none_or(|span| span.range.end <= offset) {
            let mut remaining = lexer.take().map(|lexer| lexer.with_body(body)).unwrap_or_else(|| {
                lexed_spans.reserve(body.len().min(1 << 16) / 32);
                lex_spans(body, self.kind)
            });
            *last_index = lexed_spans.len();
            for span in &mut remaining {
                let is_reached = span.range.end > offset;
                lexed_spans.push(span);
                if is_reached {
                    break;
                }
                *last_index += 1;
            }
            *lexer = Some(remaining.with_body(&[]));
        } else if lexed_spans.get(*last_index).is_none_or(|span| !span.range.contains(&offset)) {
            *last_index = lexed_spans.partition_point(|span| span.range.end <= offset);
        }
        match lexed_spans.get(*last_index) {
            Some(span) if span.range.start <= offset => span.clone(),
            next => {
                let start = last_index.checked_sub(1).map_or(0, |previous| lexed_spans[previous].range.end);
                let end = next.map_or(body.len(), |span| span.range.start);
                Span { range: start..end, place: Place::Markup, literal: false }
            }
        }
    }

    #[inline]
    pub(crate) fn find_region(&self, body: &[u8], offset: usize) -> Place {
        if let state = self.state.borrow()
            && let Some(span) = state.spans.get(state.last_index).filter(|span| span.range.contains(&offset))
        {
            return span.place;
        }
        self.find_span(body, offset).place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_queries_in_any_order() {
        let index = RegionIndex::new(Kind::Html);
        let regions = [21, 0, 25, 3, 19, 8, 13].map(|offset| index.find_region(b"<p>a<!--b--><i alt=c>d</i>", offset));
        use Place::*;
        assert_eq!(regions, [Body, Markup, Markup, Body, Attribute, Comment, Markup]);
    }
}
