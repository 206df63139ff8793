//! Filters for the bytes of a text that a change of layout, or damage, leaves unchanged.

/// For each byte, whether it is kept.
pub(crate) struct ByteSet([bool; 256]);

/// All but ASCII white space.
pub(crate) const NON_WHITESPACE: ByteSet = ByteSet::from_range(0..=0xff).without_bytes(b" \t\n\x0c\r");

/// What damage leaves of a text: its visible ASCII, except the `?` that lost characters become.
pub(crate) const GRAPHIC_ASCII: ByteSet = ByteSet::from_range(b'!'..=b'~').without_bytes(b"?");

impl ByteSet {
    const fn from_range(range: std::ops::RangeInclusive<u8>) -> Self {
        let (mut kept, mut byte) = ([false; 256], *range.start() as usize);
        while byte <= *range.end() as usize {
            kept[byte] = true;
            byte += 1;
        }
        Self(kept)
    }

    const fn without_bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[*byte as usize] = false;
            bytes = rest;
        }
        self
    }

    /// The kept bytes one by one, for a caller that may stop early.
    pub fn filter_bytes(&self, text: &str) -> impl DoubleEndedIterator<Item = u8> {
        text.bytes().filter(|&byte| self.0[usize::from(byte)])
    }

    /// Returns true if `later` has the kept bytes of `earlier`, in order.
    pub fn is_subsequence(&self, earlier: &str, later: &str) -> bool {
        let mut later = self.filter_bytes(later);
        self.filter_bytes(earlier).all(|byte| later.any(|other| other == byte))
    }

    /// All kept bytes. Copying each and then deciding whether to advance avoids a branch that cannot be predicted.
    pub fn filter_bytes_into<'b>(&self, text: &str, buffer: &'b mut Vec<u8>) -> &'b [u8] {
        buffer.resize(buffer.len().max(text.len()), 0);
        let (slots, mut length) = (&mut buffer[..], 0);
        for byte in text.bytes() {
            slots[length] = byte;
            length += usize::from(self.0[usize::from(byte)]);
        }
        &slots[..length]
    }
}

/// `text` without ASCII white space, in which changes of markup and layout leave no trace.
pub(crate) fn strip_whitespace(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let length = NON_WHITESPACE.filter_bytes_into(text, &mut bytes).len();
    bytes.truncate(length);
    bytes
}
