//! The chunked transfer coding (RFC 9112, section 7.1).

use std::io::{self, BufRead, Read};

/// Maximum length of a size line with its extensions. It bounds the search for one in a body that is not chunked.
const MAX_SIZE_LINE_BYTES: usize = 4096;

/// The element of the framing that a [`ChunkedDecoder`] is reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum ChunkState {
    #[default]
    Size,
    /// White space after the size.
    Padding,
    Extension,
    Data,
    /// The line terminator after the data.
    Terminator {
        has_carriage_return: bool,
    },
    /// White space in place of a size line, which only more white space may follow.
    TrailingSpace,
    /// The size line of the last chunk has been read. Trailers are not consumed.
    Finished,
}

enum ChunkEvent<'a> {
    /// The end of a size line.
    Start,
    Data(&'a [u8]),
    /// The end of the line terminator after the data.
    End,
}

/// An incremental decoder of chunked framing. The default is strict, except that a bare LF may end a line.
#[derive(Default)]
pub(crate) struct ChunkedDecoder {
    state: ChunkState,
    /// The size parsed so far or, in [`ChunkState::Data`], the number of bytes that remain in the chunk.
    size: u64,
    size_line_len: usize,
    is_lenient: bool,
    /// Whether a syntax error stopped decoding. `state` is then the element that contains the error.
    has_error: bool,
}

impl ChunkedDecoder {
    /// Creates a decoder that accepts any text after a size, and any number of line terminators between chunks.
    pub fn new_lenient() -> Self {
        Self { is_lenient: true, ..Self::default() }
    }

    /// Returns true if the framing has a syntax error. All input after the error is ignored.
    pub fn has_error(&self) -> bool {
        self.has_error
    }

    /// Consumes the next bytes of the body from `input`, and passes the chunk data in them to `sink`.
    pub fn decode_fragment(&mut self, mut input: &[u8], mut sink: impl FnMut(&[u8])) {
        while let Some(event) = self.read_event(&mut input) {
            if let ChunkEvent::Data(data) = event {
                sink(data);
            }
        }
    }

    fn is_stopped(&self) -> bool {
        self.has_error || self.state == ChunkState::Finished
    }

    /// Advances `input` past the next event. Returns `None` if `input` is exhausted or the decoder has stopped.
    fn read_event<'a>(&mut self, input: &mut &'a [u8]) -> Option<ChunkEvent<'a>> {
        while !self.is_stopped() && !input.is_empty() {
            let event = match self.state {
                ChunkState::Data => Some(self.read_chunk_data(input)),
                ChunkState::Terminator { has_carriage_return } => {
                    self.push_terminator_byte(*input.split_off_first()?, has_carriage_return)
                }
                _ => self.push_size_line_byte(*input.split_off_first()?),
            };
            if event.is_some() {
                return event;
            }
        }
        None
    }

    fn read_chunk_data<'a>(&mut self, input: &mut &'a [u8]) -> ChunkEvent<'a> {
        let (data, rest) = input.split_at(self.size.min(input.len() as u64) as usize);
        *input = rest;
        self.size -= data.len() as u64;
        if self.size == 0 {
            self.state =
                if self.is_lenient { ChunkState::Size } else { ChunkState::Terminator { has_carriage_return: false } };
        }
        ChunkEvent::Data(data)
    }

    fn push_terminator_byte(&mut self, byte: u8, has_carriage_return: bool) -> Option<ChunkEvent<'static>> {
        match byte {
            b'\n' => {
                self.state = ChunkState::Size;
                return Some(ChunkEvent::End);
            }
            b'\r' if !has_carriage_return => self.state = ChunkState::Terminator { has_carriage_return: true },
            _ => self.has_error = true,
        }
        None
    }

    fn push_size_line_byte(&mut self, byte: u8) -> Option<ChunkEvent<'static>> {
        let is_line_start = self.size_line_len == 0;
        self.size_line_len += 1;
        match (self.state, char::from(byte).to_digit(16)) {
            _ if self.size_line_len > MAX_SIZE_LINE_BYTES && !self.is_lenient => self.has_error = true,
            (ChunkState::TrailingSpace, _) => self.has_error = !byte.is_ascii_whitespace(),
            (ChunkState::Size, Some(_)) if self.size > u64::MAX >> 4 => self.has_error = true,
            (ChunkState::Size, Some(digit)) => self.size = self.size << 4 | u64::from(digit),
            _ if is_line_start && self.is_lenient && matches!(byte, b'\r' | b'\n') => self.size_line_len = 0,
            _ if is_line_start && !self.is_lenient && byte.is_ascii_whitespace() => {
                self.state = ChunkState::TrailingSpace
            }
            _ if is_line_start => self.has_error = true,
            _ if byte == b'\n' => {
                self.size_line_len = 0;
                self.state = if self.size == 0 { ChunkState::Finished } else { ChunkState::Data };
                return Some(ChunkEvent::Start);
            }
            (ChunkState::Extension, _) => {}
            _ if byte == b';' || self.is_lenient => self.state = ChunkState::Extension,
            _ if byte.is_ascii_whitespace() => self.state = ChunkState::Padding,
            _ => self.has_error = true,
        }
        None
    }
}

/// The classification of a body that may be chunked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChunkFraming {
    /// The body is not chunked.
    Absent,
    /// Every chunk is complete, and the last (zero-length) chunk is present.
    Complete,
    /// Every chunk is complete, but the last chunk was not stored.
    Unterminated,
    /// The body ends inside a chunk.
    Truncated,
    /// The body is chunked, but the sizes do not match the data.
    Invalid,
}

/// Replaces the contents of `output` with the chunk data of the whole body `stored`, and classifies its framing.
pub(super) fn decode_body(stored: &[u8], output: &mut Vec<u8>) -> ChunkFraming {
    output.clear();
    let (mut decoder, mut rest) = (ChunkedDecoder::default(), stored);
    let (mut chunk_offset, mut data_offset) = (0, 0);
    while let Some(event) = decoder.read_event(&mut rest) {
        match event {
            ChunkEvent::Start => data_offset = stored.len() - rest.len(),
            ChunkEvent::Data(data) => output.extend_from_slice(data),
            ChunkEvent::End => chunk_offset = stored.len() - rest.len(),
        }
    }
    let (is_first_chunk, (before_data, data)) = (chunk_offset == 0, stored.split_at(data_offset));
    // Plain text may start with a line that parses as a size, such as a year, so one size line is weak evidence.
    let may_be_text = is_first_chunk && !ends_with_last_chunk(stored);
    match decoder.state {
        ChunkState::Finished if has_only_trailers(data) => ChunkFraming::Complete,
        ChunkState::Data if may_be_text && (data.is_empty() || !before_data.ends_with(b"\r\n")) => ChunkFraming::Absent,
        ChunkState::Data if ends_with_last_chunk(data) => ChunkFraming::Invalid,
        ChunkState::Data => ChunkFraming::Truncated,
        ChunkState::Terminator { .. } if !decoder.has_error => ChunkFraming::Unterminated,
        ChunkState::Terminator { .. } if may_be_text => ChunkFraming::Absent,
        ChunkState::Terminator { .. } => ChunkFraming::Invalid,
        _ if is_first_chunk => ChunkFraming::Absent,
        ChunkState::Finished => ChunkFraming::Invalid,
        _ if stored[chunk_offset..].trim_ascii_end().iter().all(u8::is_ascii_hexdigit) => ChunkFraming::Unterminated,
        _ => ChunkFraming::Invalid,
    }
}

/// Returns true if `stored` starts and ends like a chunked body, regardless of its header.
pub(super) fn has_chunked_framing(stored: &[u8]) -> bool {
    stored.first().is_some_and(u8::is_ascii_hexdigit) && ends_with_last_chunk(stored)
}

fn ends_with_last_chunk(stored: &[u8]) -> bool {
    stored.trim_ascii_end().ends_with(b"\r\n0") && stored.ends_with(b"\r\n")
}

fn has_only_trailers(rest: &[u8]) -> bool {
    let mut lines = rest.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).take_while(|line| !line.is_empty());
    lines.all(|line| line.contains(&b':'))
}

/// Reads the chunk data of a body that is too large to buffer.
pub(super) struct ChunkedReader<R> {
    stored: R,
    decoder: ChunkedDecoder,
}

impl<R: BufRead> ChunkedReader<R> {
    pub(super) fn new(stored: R) -> Self {
        Self { stored, decoder: ChunkedDecoder::default() }
    }

    /// Returns an error unless the input may end in the current state: after the last chunk or between two chunks.
    fn check_end_of_input(&self) -> io::Result<()> {
        let ChunkedDecoder { state, size, size_line_len, has_error, .. } = self.decoder;
        if state == ChunkState::Data {
            let message = format!("the body ends inside a chunk, of which {size} bytes are missing");
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
        if has_error || (size_line_len > 0 && state != ChunkState::TrailingSpace) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the chunk sizes do not match the body"));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for ChunkedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        while !self.decoder.is_stopped() {
            let input = self.stored.fill_buf()?;
            // Chunk data is never longer than its input, so it fits in `buffer`.
            let (input_len, mut output_len) = (input.len().min(buffer.len()), 0);
            if input_len == 0 {
                break;
            }
            self.decoder.decode_fragment(&input[..input_len], |data| {
                buffer[output_len..][..data.len()].copy_from_slice(data);
                output_len += data.len();
            });
            self.stored.consume(input_len);
            if output_len > 0 {
                return Ok(output_len);
            }
        }
        self.check_end_of_input().map(|()| 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_text(stored: &str) -> (ChunkFraming, String) {
        let mut data = Vec::new();
        (decode_body(stored.as_bytes(), &mut data), String::from_utf8(data).unwrap())
    }

    fn read_stream(stored: &str, buffer_len: usize) -> Result<String, io::ErrorKind> {
        let reader = ChunkedReader::new(io::BufReader::with_capacity(buffer_len, stored.as_bytes()));
        io::read_to_string(reader).map_err(|error| error.kind())
    }

    #[test]
    fn extensions_trailers_padding_and_bare_line_feeds_are_accepted() {
        let stored = "2;n=1\r\nab\r\n00A  \ncdefghijkl\n0\r\nExpires: never\r\n\r\n";
        assert_eq!(decode_text(stored), (ChunkFraming::Complete, "abcdefghijkl".into()));
        for buffer_len in 1..=stored.len() {
            assert_eq!(read_stream(stored, buffer_len).unwrap(), "abcdefghijkl");
        }
    }

    #[test]
    fn text_that_starts_with_a_number_is_not_chunked() {
        for text in ["<p>", "", "42", "42\r\n", "2024\nwas a year", "1\r\nfirst line\r\n", "0\r\nzero", "face it\r\n"] {
            assert_eq!(decode_text(text).0, ChunkFraming::Absent, "{text:?}");
        }
    }

    #[test]
    fn truncation_is_distinguished_from_invalid_sizes() {
        assert_eq!(decode_text("2\r\nab\r\n"), (ChunkFraming::Unterminated, "ab".into()));
        assert_eq!(decode_text("2\r\nab\r\n9\r\ncd"), (ChunkFraming::Truncated, "abcd".into()));
        for stored in ["4\r\nab\r\n0\r\n\r\n", "1\r\nabc\r\n0\r\n\r\n", "ffffffffffffffff\r\nab\r\n0\r\n\r\n"] {
            assert_eq!(decode_text(stored).0, ChunkFraming::Invalid, "{stored:?}");
        }
        assert_eq!(read_stream("2\r\nab\r\n\r\n", 4), Ok("ab".into()));
        assert_eq!(read_stream("2\r\nab\r\n", 4), Ok("ab".into()));
        assert_eq!(read_stream("2\r\nab\r\n9\r\ncd", 4), Err(io::ErrorKind::UnexpectedEof));
        assert_eq!(read_stream("1\r\nabc\r\n0\r\n\r\n", 4), Err(io::ErrorKind::InvalidData));
    }

    #[test]
    fn only_the_lenient_decoder_accepts_irregular_separators() {
        let stored = "2 x\r\nab\r\n\r\n1\r\nc1\r\nd\r\n0\r\n\r\n";
        let (mut decoder, mut data) = (ChunkedDecoder::new_lenient(), Vec::new());
        decoder.decode_fragment(stored.as_bytes(), |bytes| data.extend_from_slice(bytes));
        assert_eq!((&data[..], decoder.has_error()), (&b"abcd"[..], false));
        assert_eq!(read_stream(stored, 64), Err(io::ErrorKind::InvalidData));
    }
}
