//! The `label:value` digests of blocks and payloads.

use std::{fmt, io};

use data_encoding::{BASE32, BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, Encoding, HEXUPPER};
use sha1::Digest as _;

pub(crate) const BLOCK_DIGEST: &str = "WARC-Block-Digest";
pub(crate) const PAYLOAD_DIGEST: &str = "WARC-Payload-Digest";

/// A hash algorithm used in WARC digest fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DigestAlgorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl DigestAlgorithm {
    const ALL: [Self; 6] = [Self::Sha1, Self::Sha256, Self::Sha512, Self::Md5, Self::Sha224, Self::Sha384];

    fn label(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha224 => "sha224",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    fn output_len(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha224 => 28,
            Self::Sha256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }
}

/// A digest value. Equality ignores the text encoding. It is displayed in base32, as most crawlers write it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digest {
    pub algorithm: DigestAlgorithm,
    value: Vec<u8>,
}

impl Digest {
    pub fn compute(algorithm: DigestAlgorithm, bytes: &[u8]) -> Self {
        let mut hasher = DigestHasher::new(algorithm);
        hasher.update(bytes);
        hasher.finish()
    }

    /// Parses a field value in base32, hex, base64 or base64url. Returns `None` for an unknown algorithm or encoding.
    pub fn parse(field: &[u8]) -> Option<Self> {
        parse_digest_field(field).map(|(digest, _)| digest)
    }
}

/// The algorithm, label and text encoding of a digest field. Indexes and replay tools compare digests as strings, so a
/// recomputed digest keeps the format of the one that it replaces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DigestFormat<'a> {
    pub algorithm: DigestAlgorithm,
    label: &'a str,
    encoding: &'static Encoding,
    is_lowercase: bool,
    is_padded: bool,
}

impl<'a> DigestFormat<'a> {
    /// SHA-1 in base32, which every replay and deduplication tool understands.
    pub const DEFAULT: Self = Self {
        algorithm: DigestAlgorithm::Sha1,
        label: "sha1",
        encoding: &BASE32_NOPAD,
        is_lowercase: false,
        is_padded: false,
    };

    /// Returns the format of the value `field`, or `None` if [`Digest::parse`] rejects it.
    pub fn parse(field: &'a [u8]) -> Option<Self> {
        parse_digest_field(field).map(|(_, format)| format)
    }

    /// Returns the field value for `digest`, which must have been computed with `self.algorithm`.
    pub fn format_digest(&self, digest: &Digest) -> String {
        let mut text = self.encoding.encode(&digest.value);
        if self.is_lowercase {
            text.make_ascii_lowercase();
        }
        if self.is_padded {
            let block_len = if self.encoding.bit_width() == 5 { 8 } else { 4 };
            text.push_str(&"=".repeat(text.len().next_multiple_of(block_len) - text.len()));
        }
        format!("{}:{text}", self.label)
    }

    /// Returns the field value for the digest of `bytes`.
    pub fn hash_bytes(&self, bytes: &[u8]) -> String {
        self.format_digest(&Digest::compute(self.algorithm, bytes))
    }
}

fn parse_digest_field(field: &[u8]) -> Option<(Digest, DigestFormat<'_>)> {
    /// Each encoding, and whether it is case-insensitive.
    static ENCODINGS: [(Encoding, bool); 4] =
        [(BASE32_NOPAD, true), (HEXUPPER, true), (BASE64_NOPAD, false), (BASE64URL_NOPAD, false)];
    let (label, padded) = str::from_utf8(field).ok()?.split_once(':')?;
    let (label, padded) = (label.trim(), padded.trim());
    let name = label.replace('-', "");
    let algorithm = DigestAlgorithm::ALL.into_iter().find(|candidate| candidate.label().eq_ignore_ascii_case(&name))?;
    let text = padded.trim_end_matches('=');
    let upper = text.to_ascii_uppercase();
    ENCODINGS.iter().find_map(|(encoding, ignores_case)| {
        let value = encoding.decode(if *ignores_case { &upper } else { text }.as_bytes()).ok()?;
        let (is_lowercase, is_padded) = (*ignores_case && upper != text, padded != text);
        let format = DigestFormat { algorithm, label, encoding, is_lowercase, is_padded };
        (value.len() == algorithm.output_len()).then_some((Digest { algorithm, value }, format))
    })
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.label(), BASE32.encode(&self.value))
    }
}

/// Computes a [`Digest`] incrementally.
#[derive(Clone)]
pub(crate) enum DigestHasher {
    Md5(md5::Md5),
    Sha1(sha1::Sha1),
    Sha224(sha2::Sha224),
    Sha256(sha2::Sha256),
    Sha384(sha2::Sha384),
    Sha512(sha2::Sha512),
}

impl DigestHasher {
    pub fn new(algorithm: DigestAlgorithm) -> Self {
        match algorithm {
            DigestAlgorithm::Md5 => Self::Md5(Default::default()),
            DigestAlgorithm::Sha1 => Self::Sha1(Default::default()),
            DigestAlgorithm::Sha224 => Self::Sha224(Default::default()),
            DigestAlgorithm::Sha256 => Self::Sha256(Default::default()),
            DigestAlgorithm::Sha384 => Self::Sha384(Default::default()),
            DigestAlgorithm::Sha512 => Self::Sha512(Default::default()),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Md5(hasher) => hasher.update(bytes),
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha224(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
            Self::Sha384(hasher) => hasher.update(bytes),
            Self::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> Digest {
        let (algorithm, value) = match self {
            Self::Md5(hasher) => (DigestAlgorithm::Md5, hasher.finalize().to_vec()),
            Self::Sha1(hasher) => (DigestAlgorithm::Sha1, hasher.finalize().to_vec()),
            Self::Sha224(hasher) => (DigestAlgorithm::Sha224, hasher.finalize().to_vec()),
            Self::Sha256(hasher) => (DigestAlgorithm::Sha256, hasher.finalize().to_vec()),
            Self::Sha384(hasher) => (DigestAlgorithm::Sha384, hasher.finalize().to_vec()),
            Self::Sha512(hasher) => (DigestAlgorithm::Sha512, hasher.finalize().to_vec()),
        };
        Digest { algorithm, value }
    }
}

impl io::Write for DigestHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_equal_in_every_encoding() {
        let empty = Digest::compute(DigestAlgorithm::Sha1, b"");
        assert_eq!(empty.to_string(), "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ");
        for field in [
            "SHA-1:3i42h3s6nnfq2msvx7xzkyayscx5qbyj",
            "sha1:da39a3ee5e6b4b0d3255bfef95601890afd80709",
            "sha1:2jmj7l5rSw0yVb/vlWAYkK/YBwk=",
            "sha1:2jmj7l5rSw0yVb_vlWAYkK_YBwk",
        ] {
            assert_eq!(Digest::parse(field.as_bytes()).as_ref(), Some(&empty), "{field}");
        }
        assert_eq!(Digest::parse(b"sha1:da39"), None);
    }
}
