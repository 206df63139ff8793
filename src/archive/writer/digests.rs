//! Computes the `Content-Length` and the digest fields of a record.

use super::NewHeader;
use crate::archive::digest::{BLOCK_DIGEST, DigestHasher, PAYLOAD_DIGEST};
use crate::http::find_header_end;

/// The digest fields to compute. The others keep their existing values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DigestScope {
    BlockAndPayload,
    Block,
    Neither,
}

/// Computes the length and the digests of a block incrementally.
pub(super) struct DigestCalculator {
    len: u64,
    block: Option<DigestHasher>,
    /// The offset of the payload in the block, and its hasher.
    payload: Option<(u64, DigestHasher)>,
}

impl DigestCalculator {
    /// `block_prefix` must contain the whole HTTP header, if there is one. It is not hashed here.
    pub fn new(header: &NewHeader, block_prefix: &[u8], scope: DigestScope) -> Self {
        let create_hasher = |name| DigestHasher::new(header.get_digest_format(name).algorithm);
        let payload_offset =
            (scope == DigestScope::BlockAndPayload).then(|| find_payload_offset(header, block_prefix)).flatten();
        Self {
            len: 0,
            block: (scope != DigestScope::Neither).then(|| create_hasher(BLOCK_DIGEST)),
            payload: payload_offset.map(|offset| (offset as u64, create_hasher(PAYLOAD_DIGEST))),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.block.iter_mut().for_each(|hasher| hasher.update(bytes));
        if let Some((start, hasher)) = &mut self.payload {
            hasher.update(&bytes[start.saturating_sub(self.len).min(bytes.len() as u64) as usize..]);
        }
        self.len += bytes.len() as u64;
    }

    /// Writes the length and the digests into `header`. Returns the length.
    pub fn update_header_fields(self, header: &mut NewHeader) -> u64 {
        for (name, hasher) in [(BLOCK_DIGEST, self.block), (PAYLOAD_DIGEST, self.payload.map(|(_, hasher)| hasher))] {
            if let Some(hasher) = hasher {
                header.set_field_unchecked(name, header.get_digest_format(name).format_digest(&hasher.finish()));
            }
        }
        header.set_field_unchecked("Content-Length", self.len);
        self.len
    }
}

/// Returns the offset of the payload in `block`, or `None` if the record has no whole payload or its body has a
/// transfer coding. The standard hashes a chunked body without its framing, but most readers include the framing.
fn find_payload_offset(header: &NewHeader, block: &[u8]) -> Option<usize> {
    if header.get("WARC-Segment-Number").is_some() {
        return None;
    }
    if header.has_record_type("resource") || header.has_record_type("conversion") {
        return Some(0);
    }
    let content_type = header.get("Content-Type")?.to_ascii_lowercase();
    let is_message = if header.has_record_type("response") {
        block.starts_with(b"HTTP/")
    } else {
        header.has_record_type("request")
    };
    if !is_message || !content_type.starts_with(b"application/http") {
        return None;
    }
    let header_end = find_header_end(block)?;
    let lines = block[..header_end].split(|&byte| byte == b'\n').skip(1);
    let mut names = lines.filter_map(|line| line.split(|&byte| byte == b':').next());
    (!names.any(|name| name.trim_ascii().eq_ignore_ascii_case(b"Transfer-Encoding"))).then_some(header_end)
}
