//! Prints one part of a record, from memory or, if it exceeds `Limits::max_block`, as a stream.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result};

use super::super::{Output, Status, stderr};
use super::select::SelectedCapture;
use super::terminal_escape;
use crate::archive::{self, BlockStream, Format, Locator, OwnedRecord, Problem, Record};
use crate::charset::reader::Reader;
use crate::http::{Capture, Decoder, Doubt, Head, NotAPage};
use crate::panic_boundary::catch_panic;
use crate::rules;

/// Read buffer size, large enough to keep the system call count low on multi-gigabyte records.
const BUFFER_BYTES: usize = 256 << 10;

/// The part of a record to print.
#[derive(Clone, Copy)]
pub enum RecordPart {
    Payload,
    Headers,
    Raw,
    Text(Reader),
}

pub struct RecordPrinter<'a> {
    archives: &'a archive::Reader,
    part: RecordPart,
    decoder: Decoder,
}

impl<'a> RecordPrinter<'a> {
    pub fn new(archives: &'a archive::Reader, part: RecordPart) -> Self {
        Self { archives, part, decoder: Decoder::new(&archives.options().limits) }
    }

    /// Prints as much of the record as can be read. Returns `Status::Incomplete` if that is not all of it.
    pub fn print_record(&mut self, mut selected: SelectedCapture, output: &mut Output) -> Result<Status> {
        let revisit = selected.revisit_record.take();
        let record = match self.load_record(selected) {
            Ok(record) => record,
            Err(problem) => return Ok(warn_incomplete_record(problem)),
        };
        let record = record.as_record();
        let capture = match (self.part, &revisit) {
            (RecordPart::Text(_), Some(revisit)) => {
                Capture::from_record(&revisit.as_record()).resolve_revisit(Capture::from_record(&record))
            }
            _ => Capture::from_record(&record),
        };
        let printed = catch_panic(|| match self.part {
            RecordPart::Headers => print_headers(&record, &capture, output).map(|()| None),
            RecordPart::Raw => self.print_raw_record(&record, output).map(|()| None),
            RecordPart::Payload => self.print_payload(&record, &capture, output),
            RecordPart::Text(reader) => self.print_text(&record, &capture, reader, output),
        });
        let incomplete_reason = printed.unwrap_or_else(|error| {
            *self = Self::new(self.archives, self.part);
            Ok(Some(error.to_string()))
        });
        let incomplete_reason =
            incomplete_reason.with_context(|| record.problem(format!("{} was not printed in full", record.uri())))?;
        Ok(incomplete_reason.map_or(Status::Passed, |reason| {
            warn_incomplete_record(record.problem(format!("{}: {reason}", record.uri())))
        }))
    }

    /// Loads the record. Of one that will be streamed it loads only the start, since a fetch would read to its end.
    fn load_record(&self, selected: SelectedCapture) -> Result<OwnedRecord, Problem> {
        let SelectedCapture { input, locator, buffered: kept, row, .. } = selected;
        match kept {
            Some(record) => Ok(record),
            None if row.length <= self.archives.options().limits.max_block => self.archives.fetch(input, locator),
            None => Ok(self.open_block_stream(input, locator)?.record().to_owned_record()),
        }
    }

    fn print_raw_record(&self, record: &Record, output: &mut Output) -> Result<()> {
        if record.is_whole() {
            write_bytes(record.raw, output)?;
        } else {
            write_bytes(
                record.raw[..record.raw.len().saturating_sub(record.block.len())]
                    .chain(self.open_block_reader(record)?),
                output,
            )?;
        }
        let terminator: &[u8] = match record.format {
            Format::Loose => b"",
            Format::Arc => b"\n",
            _ => b"\r\n\r\n",
        };
        Ok(write_bytes(terminator, output)?)
    }

    fn print_payload(&mut self, record: &Record, capture: &Capture, output: &mut Output) -> Result<Option<String>> {
        let block = (!record.is_whole()).then(|| self.open_block_reader(record)).transpose()?;
        let payload = capture.payload(&mut self.decoder);
        let is_partial = block.is_some() || record.header.is_truncated();
        let payload_error =
            payload.doubt.filter(|payload_error| !(is_partial && matches!(payload_error, Doubt::BreaksOff(_))));
        match block {
            _ if matches!(payload_error, Some(Doubt::TooLarge(_))) => {}
            None => write_bytes(payload.bytes, output)?,
            Some(mut block) => {
                let header_length = capture.head.as_ref().map_or(0, Head::body_start);
                io::copy(&mut block.by_ref().take(header_length as u64), &mut io::sink())?;
                let limit = self.archives.options().limits.max_record;
                let mut decoded = payload.stream(block)?.take(limit);
                write_bytes(&mut decoded, output)?;
                if !decoded.into_inner().fill_buf()?.is_empty() {
                    return Ok(Some(format!("the payload is larger than {limit} bytes (--max-record-size)")));
                }
            }
        }
        Ok(payload_error.map(|payload_error| payload_error.to_string()))
    }

    fn print_text(
        &mut self,
        record: &Record,
        capture: &Capture,
        reader: Reader,
        output: &mut Output,
    ) -> Result<Option<String>> {
        let (uri, limit) = (record.uri(), self.decoder.limit());
        let reason = match capture.page(&uri, true, &mut self.decoder) {
            Ok((page, _)) if record.is_whole() => {
                let decoding = rules::resolve_decoding(&page, reader);
                write_bytes(
                    decoding.decode(&page.body[decoding.get_stripped_bom_length(page.body)..]).as_bytes(),
                    output,
                )?;
                return Ok(None);
            }
            Err(NotAPage::Skipped(reason)) => {
                format!("it is not a page ({}); omit --text to print its bytes", reason.name())
            }
            Err(NotAPage::Unreliable(payload_error)) if record.is_whole() => payload_error.to_string(),
            _ => Doubt::TooLarge(limit).to_string(),
        };
        Ok(Some(reason))
    }

    fn open_block_reader(&self, record: &Record) -> Result<impl BufRead + use<>> {
        Ok(BufReader::with_capacity(BUFFER_BYTES, self.open_block_stream(record.input, record.locator)?))
    }

    fn open_block_stream(&self, input: usize, locator: Locator) -> Result<BlockStream, Problem> {
        if self.archives.options().join_segments {
            self.archives.stream_joined(input, locator)
        } else {
            self.archives.stream(input, locator)
        }
    }
}

fn print_headers(record: &Record, capture: &Capture, output: &mut Output) -> Result<()> {
    let record_header = match record.format {
        Format::Loose => &[][..],
        _ => record.header.as_bytes(),
    };
    Ok(write_bytes(record_header.chain(&record.block[..capture.head.as_ref().map_or(0, Head::body_start)]), output)?)
}

fn write_bytes(mut bytes: impl BufRead, output: &mut Output) -> io::Result<()> {
    if output.is_terminal() {
        return terminal_escape::copy_escaped_text(&mut bytes, output);
    }
    while let chunk @ [_, ..] = bytes.fill_buf()? {
        io::Write::write_all(output, chunk)?;
        let length = chunk.len();
        bytes.consume(length);
    }
    Ok(())
}

fn warn_incomplete_record(problem: Problem) -> Status {
    stderr::print_warning(problem);
    Status::Incomplete
}
