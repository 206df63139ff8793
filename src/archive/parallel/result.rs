//! Results that workers pass to the ordered sink.

use crate::archive::parser::{ParsedRecord, RecordParser};
use crate::archive::{Event, Header, Job, OwnedRecord, Problem, Record, RecordType};

pub enum ResultItem<T> {
    /// A record's result, with the offset of its member if that checksum is not verified yet.
    Record {
        result: RecordResult<T>,
        unchecked_member: Option<u64>,
        byte_size: usize,
    },
    Problem(Box<Problem>),
    /// The member at this offset is corrupt.
    CorruptMember(u64),
    /// An event that ends a sequence of records.
    Event(Box<Event<T>>),
}

pub enum RecordResult<T> {
    Output(T),
    /// A segment, to be joined on the calling thread.
    Segment(Box<OwnedRecord>),
}

impl<T> ResultItem<T> {
    pub fn from_event(event: Event<T>) -> Self {
        Self::Event(Box::new(event))
    }

    pub fn from_problem(problem: Problem) -> Self {
        Self::Problem(Box::new(problem))
    }

    fn get_heap_size(&self) -> usize {
        match self {
            Self::Record { byte_size, .. } => *byte_size,
            Self::Problem(problem) => size_of::<Problem>() + problem.message.len(),
            Self::CorruptMember(_) | Self::Event(_) => 0,
        }
    }
}

/// Result items with their total size in bytes.
pub struct ResultList<T> {
    pub entries: Vec<ResultItem<T>>,
    pub byte_size: usize,
}

impl<T> Default for ResultList<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), byte_size: 0 }
    }
}

impl<T> ResultList<T> {
    pub fn push(&mut self, item: ResultItem<T>) {
        self.byte_size += size_of_val(&item) + item.get_heap_size();
        self.entries.push(item);
    }
}

/// A record processor, with the options that control which records it receives.
pub struct RecordRunner<'a, J> {
    pub processor: &'a J,
    pub join_segments: bool,
}

impl<J> Clone for RecordRunner<'_, J> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<J> Copy for RecordRunner<'_, J> {}

impl<J: Job> RecordRunner<'_, J> {
    /// Returns true if the block must be buffered. Joining fetches segments again, so those from a pipe are always
    /// buffered.
    pub fn needs_block(&self, header: &Header<'_>, prefix: &[u8], is_pipe: bool) -> bool {
        let is_segment = header.record_type() == RecordType::Continuation || header.segment_number().is_some();
        is_pipe && self.join_segments && is_segment || self.processor.needs_block(header, prefix)
    }

    pub fn process_record(
        &self,
        state: &mut J::State,
        record: &Record<'_>,
        unchecked_member: Option<u64>,
    ) -> ResultItem<J::Output> {
        if self.join_segments && record.header.segment_number().is_some() {
            let result = RecordResult::Segment(Box::new(record.to_owned_record()));
            return ResultItem::Record { result, unchecked_member, byte_size: record.raw.len() };
        }
        let output = self.processor.work(state, record);
        ResultItem::Record {
            byte_size: self.processor.weight(&output, record),
            result: RecordResult::Output(output),
            unchecked_member,
        }
    }

    /// Appends the problem, if any, and the result for the record that `parser` has just parsed.
    pub fn process_parsed_record(
        &self,
        state: &mut J::State,
        parser: &RecordParser<'_>,
        parsed: &ParsedRecord,
        items: &mut ResultList<J::Output>,
    ) {
        if let Some(problem) = parser.get_record_problem(parsed) {
            items.push(ResultItem::from_problem(problem));
        }
        if !parsed.is_corrupt {
            items.push(self.process_record(state, &parser.get_record(parsed), parsed.unchecked_member));
        }
    }
}
