//! The final stage before the sink: buffers results until their member's checksum is verified, and joins segments.

use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use super::result::{RecordResult, ResultItem, ResultList};
use crate::archive::decompress::{DecompressingReader, ReadBounds, StreamError};
use crate::archive::open::ArchiveFile;
use crate::archive::segments::SegmentJoiner;
use crate::archive::{Event, Job, Reader};

/// Maximum result bytes buffered for one member. Above this, a seekable member is decompressed a second time to verify
/// its checksum early.
const MAX_BUFFERED_BYTES: usize = 32 << 20;

/// The verification state of a member that contains several records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ChecksumState {
    Pending,
    /// Results are forwarded: the checksum is valid, or the input is a pipe and cannot be verified early.
    Accepted,
    Failed,
}

pub struct OrderedSink<'a, J: Job, B> {
    /// The current large file, and the offset up to which progress has been reported.
    current_file: Option<(Arc<ArchiveFile>, u64)>,
    processor: &'a J,
    joiner: SegmentJoiner<'a>,
    sink: &'a mut dyn FnMut(Event<J::Output>) -> ControlFlow<B>,
    member: Option<(u64, ChecksumState)>,
    buffered: ResultList<J::Output>,
}

impl<'a, J: Job, B> OrderedSink<'a, J, B> {
    pub fn new(
        reader: &'a Reader,
        processor: &'a J,
        sink: &'a mut dyn FnMut(Event<J::Output>) -> ControlFlow<B>,
    ) -> Self {
        Self {
            current_file: None,
            processor,
            joiner: SegmentJoiner::new(reader),
            sink,
            member: None,
            buffered: ResultList::default(),
        }
    }

    pub fn begin_file(&mut self, archive_file: &Arc<ArchiveFile>) {
        self.current_file = Some((archive_file.clone(), 0));
    }

    /// Reports progress up to `offset`. `u64::MAX` means the end of the file.
    pub fn report_progress(&mut self, offset: u64) -> ControlFlow<B> {
        let Some((archive_file, reported_offset)) = &mut self.current_file else { return Continue(()) };
        let offset = if offset == u64::MAX { archive_file.source.len().unwrap_or(0) } else { offset };
        if offset <= *reported_offset {
            return Continue(());
        }
        (self.sink)(Event::Progress(offset - std::mem::replace(reported_offset, offset)))
    }

    pub fn end_file(&mut self, state: &mut J::State) -> ControlFlow<B> {
        self.flush_member(state)?;
        self.report_progress(u64::MAX)?;
        self.current_file = None;
        Continue(())
    }

    pub fn extend(&mut self, items: Vec<ResultItem<J::Output>>, state: &mut J::State) -> ControlFlow<B> {
        items.into_iter().try_for_each(|item| self.push(item, state))
    }

    pub fn push(&mut self, item: ResultItem<J::Output>, state: &mut J::State) -> ControlFlow<B> {
        match &item {
            ResultItem::CorruptMember(member) => return self.invalidate_member(*member, state),
            // The parser has passed the previous member without an error, so that member is valid.
            ResultItem::Record { unchecked_member, .. }
                if *unchecked_member != self.member.map(|(member, _)| member) =>
            {
                self.flush_member(state)?;
                self.member = unchecked_member.map(|member| (member, ChecksumState::Pending));
            }
            ResultItem::Event(_) => self.flush_member(state)?,
            ResultItem::Record { .. } | ResultItem::Problem(_) => {}
        }
        match self.member {
            Some((member, ChecksumState::Pending)) => {
                self.buffered.push(item);
                if self.buffered.byte_size > MAX_BUFFERED_BYTES {
                    self.apply_checksum_state(member, self.verify_member_checksum(member), state)
                } else {
                    Continue(())
                }
            }
            Some((_, ChecksumState::Failed)) if matches!(item, ResultItem::Record { .. }) => Continue(()),
            _ => self.emit_item(item, state),
        }
    }

    fn verify_member_checksum(&self, member: u64) -> ChecksumState {
        let Some((archive_file, _)) =
            self.current_file.as_ref().filter(|(archive_file, _)| archive_file.source.len().is_some())
        else {
            return ChecksumState::Accepted;
        };
        let mut stream = DecompressingReader::default();
        stream.attach_source(
            &archive_file.source,
            &archive_file.codec,
            member,
            ReadBounds::with_expected_end(u64::MAX),
        );
        match stream.fill_buffer(0).and_then(|_| stream.finish_member(u64::MAX)) {
            Err(StreamError::Corrupt { .. }) => ChecksumState::Failed,
            _ => ChecksumState::Accepted,
        }
    }

    fn apply_checksum_state(
        &mut self,
        member: u64,
        checksum_state: ChecksumState,
        state: &mut J::State,
    ) -> ControlFlow<B> {
        self.member = Some((member, checksum_state));
        let mut buffered = std::mem::take(&mut self.buffered).entries;
        buffered.retain(|item| checksum_state == ChecksumState::Accepted || !matches!(item, ResultItem::Record { .. }));
        buffered.into_iter().try_for_each(|item| self.emit_item(item, state))
    }

    fn flush_member(&mut self, state: &mut J::State) -> ControlFlow<B> {
        if let Some((member, _)) = self.member {
            self.apply_checksum_state(member, ChecksumState::Accepted, state)?;
        }
        self.member = None;
        Continue(())
    }

    fn invalidate_member(&mut self, failed_offset: u64, state: &mut J::State) -> ControlFlow<B> {
        match (self.member.filter(|(member, _)| *member == failed_offset), &self.current_file) {
            (Some((_, ChecksumState::Accepted)), Some((archive_file, _))) => {
                let member = archive_file.codec.get_member_name();
                let message = format!(
                    "the preceding results from this {member} are unreliable: it failed verification at its end"
                );
                (self.sink)(Event::Problem(archive_file.build_problem(failed_offset, &message)))
            }
            (Some(_), _) => self.apply_checksum_state(failed_offset, ChecksumState::Failed, state),
            (None, _) => Continue(()),
        }
    }

    fn emit_item(&mut self, item: ResultItem<J::Output>, state: &mut J::State) -> ControlFlow<B> {
        match item {
            ResultItem::Record { result: RecordResult::Output(output), .. } => (self.sink)(Event::Record(output)),
            ResultItem::Record { result: RecordResult::Segment(segment), .. } => {
                self.joiner.push_segment(&segment, self.processor, state, self.sink)
            }
            ResultItem::Problem(problem) => (self.sink)(Event::Problem(*problem)),
            ResultItem::CorruptMember(_) => Continue(()),
            ResultItem::Event(event) => {
                if let Event::Finished(_) = *event {
                    self.joiner.finish_input(self.processor, state, self.sink)?;
                }
                (self.sink)(*event)
            }
        }
    }
}
