//! The supported charsets: those of the WHATWG Encoding Standard, and a few that only libraries implement.

use std::borrow::Cow;
use std::sync::OnceLock;

use encoding_rs::{EncoderResult, Encoding};

use super::non_ascii::count_non_ascii_bytes;

/// Declares `Charset` and its lookup methods from one list, to keep them consistent.
macro_rules! charsets {
    (web: $($web:ident = $encoding:ident),*; other: $($other:ident = $name:literal),*) => {
        /// A character encoding. Those in the WHATWG Encoding Standard use its names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum Charset { $($web,)* $($other,)* }

        impl Charset {
            /// Every charset, indexed by `charset as usize`.
            pub const ALL: &[Charset] = &[$(Self::$web,)* $(Self::$other,)*];

            /// Returns the WHATWG encoding, or `None` if browsers do not support this charset.
            pub fn to_encoding_rs(self) -> Option<&'static Encoding> {
                match self { $(Self::$web => Some(encoding_rs::$encoding),)* _ => None }
            }

            /// Returns the name used in reports.
            pub fn name(self) -> &'static str {
                match self { $(Self::$web => encoding_rs::$encoding.name(),)* $(Self::$other => $name,)* }
            }
        }
    };
}

charsets! {
    web: Utf8 = UTF_8, Windows1252 = WINDOWS_1252, Windows1251 = WINDOWS_1251, Windows1250 = WINDOWS_1250,
        Iso8859_2 = ISO_8859_2, Iso8859_15 = ISO_8859_15, Windows1254 = WINDOWS_1254, Windows1256 = WINDOWS_1256,
        Windows1253 = WINDOWS_1253, Iso8859_7 = ISO_8859_7, Windows1255 = WINDOWS_1255, Windows1257 = WINDOWS_1257,
        Windows874 = WINDOWS_874, Koi8R = KOI8_R, Koi8U = KOI8_U, Windows1258 = WINDOWS_1258, Ibm866 = IBM866,
        Iso8859_5 = ISO_8859_5, Macintosh = MACINTOSH, MacCyrillic = X_MAC_CYRILLIC, Iso8859_8 = ISO_8859_8,
        Iso8859_8I = ISO_8859_8_I, Iso8859_6 = ISO_8859_6, Iso8859_13 = ISO_8859_13, Iso8859_4 = ISO_8859_4,
        Iso8859_16 = ISO_8859_16, Iso8859_3 = ISO_8859_3, Iso8859_10 = ISO_8859_10, Iso8859_14 = ISO_8859_14,
        Gbk = GBK, Gb18030 = GB18030, ShiftJis = SHIFT_JIS, EucJp = EUC_JP, EucKr = EUC_KR, Big5 = BIG5,
        Iso2022Jp = ISO_2022_JP, Utf16Le = UTF_16LE, Utf16Be = UTF_16BE, Replacement = REPLACEMENT,
        UserDefined = X_USER_DEFINED;
    other: Latin1 = "ISO-8859-1", Ascii = "US-ASCII", Ibm437 = "IBM437", Ibm850 = "IBM850",
        Ibm852 = "IBM852", Ibm857 = "IBM857", Ibm737 = "IBM737", Ibm775 = "IBM775", Ibm862 = "IBM862",
        MacCentralEurope = "x-mac-ce", MacGreek = "x-mac-greek", MacTurkish = "x-mac-turkish"
}

impl Charset {
    /// Returns the charset that a browser uses for `label`: `iso-8859-1` gives windows-1252.
    pub fn for_label(label: &[u8]) -> Option<Self> {
        if label.eq_ignore_ascii_case(b"utf-8") { Some(Self::Utf8) } else { Encoding::for_label(label).map(Self::from) }
    }

    /// Returns the charset with this [`name`](Self::name), ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|charset| charset.name().eq_ignore_ascii_case(name))
    }

    /// Returns true if each byte is one character, with ASCII in the lower half.
    pub fn is_single_byte(self) -> bool {
        self != Self::Utf8 && !(Self::Gbk..=Self::Replacement).contains(&self)
    }

    /// Returns true if markup can be parsed without decoding the bytes.
    pub fn is_ascii_compatible(self) -> bool {
        self.to_encoding_rs().is_none_or(Encoding::is_ascii_compatible)
    }

    /// Returns the characters of the bytes 80 to FF, with U+FFFD for unassigned bytes. `None` unless single-byte.
    pub fn upper_half(self) -> Option<&'static [char; 128]> {
        static UPPER_HALVES: [OnceLock<[char; 128]>; Charset::ALL.len()] =
            [const { OnceLock::new() }; Charset::ALL.len()];
        self.is_single_byte().then(|| UPPER_HALVES[self as usize].get_or_init(|| self.build_upper_half()))
    }

    fn build_upper_half(self) -> [char; 128] {
        let bytes: [u8; 128] = std::array::from_fn(|index| index as u8 | 0x80);
        let text = match (self, self.to_encoding_rs()) {
            (_, Some(encoding)) => encoding.decode_without_bom_handling(&bytes).0,
            (Self::Latin1, _) => encoding_rs::mem::decode_latin1(&bytes),
            _ => super::code_page_tables::get_upper_half(self).into(),
        };
        let mut characters = text.chars();
        std::array::from_fn(|_| characters.next().unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    /// Decodes `bytes`, replacing malformed sequences with U+FFFD. A byte order mark is not removed.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.to_encoding_rs() {
            // Several times faster than the validation in encoding_rs.
            _ if self == Self::Utf8
                && let Ok(text) = simdutf8::basic::from_utf8(bytes) =>
            {
                text.into()
            }
            Some(encoding) if !self.is_single_byte() || is_mostly_ascii(bytes) => {
                encoding.decode_without_bom_handling(bytes).0
            }
            _ => self.decode_by_table(bytes).into(),
        }
    }

    /// Four times as fast as encoding_rs on Cyrillic or Arabic text, where that switches loops at every space.
    fn decode_by_table(self, bytes: &[u8]) -> String {
        const CHUNK_SIZE: usize = 32;
        /// The UTF-8 encoding of each byte, with its length in the last element.
        static UTF8_TABLES: [OnceLock<[[u8; 4]; 256]>; Charset::ALL.len()] =
            [const { OnceLock::new() }; Charset::ALL.len()];
        let utf8_table = UTF8_TABLES[self as usize].get_or_init(|| {
            std::array::from_fn(|byte| {
                let mut sequence = [0; 4];
                sequence[3] = self.character(byte as u8).encode_utf8(&mut sequence).len() as u8;
                sequence
            })
        });
        let mut text = Vec::with_capacity(bytes.len() + count_non_ascii_bytes(bytes) + CHUNK_SIZE);
        let mut buffer = [0; 4 * CHUNK_SIZE + 4];
        for chunk in bytes.chunks(CHUNK_SIZE) {
            if let Ok(full_chunk) = <&[u8; CHUNK_SIZE]>::try_from(chunk)
                && full_chunk.iter().fold(0, |any, byte| any | byte).is_ascii()
            {
                text.extend_from_slice(full_chunk);
                continue;
            }
            let mut length = 0;
            for &byte in chunk {
                let sequence = utf8_table[usize::from(byte)];
                buffer[length % (4 * CHUNK_SIZE)..][..4].copy_from_slice(&sequence);
                length += usize::from(sequence[3]);
            }
            text.extend_from_slice(&buffer[..length]);
        }
        simdutf8::basic::from_utf8(&text).unwrap_or_default().to_owned()
    }

    /// Returns the character that `byte` decodes to on its own.
    pub fn character(self, byte: u8) -> char {
        match self.upper_half() {
            _ if byte.is_ascii() => char::from(byte),
            Some(half) => half[usize::from(byte & 0x7f)],
            None => char::REPLACEMENT_CHARACTER,
        }
    }

    /// Appends the encoding of `character` to `bytes`. Returns false if it is unmappable or does not round-trip.
    pub fn encode_into(self, character: char, bytes: &mut Vec<u8>) -> bool {
        let (mut utf8, mut encoded) = ([0; 4], [0; 16]);
        let text = &*character.encode_utf8(&mut utf8);
        match (self, self.upper_half(), self.to_encoding_rs()) {
            (Self::Utf16Le, ..) => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            (Self::Utf16Be, ..) => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            _ if self == Self::Utf8 || character.is_ascii() => bytes.extend(text.as_bytes()),
            (_, Some(half), _) => match half.iter().position(|&other| other == character) {
                Some(index) if character != char::REPLACEMENT_CHARACTER => bytes.push(index as u8 | 0x80),
                _ => return false,
            },
            // The Japanese encoders write these three as other characters.
            (Self::ShiftJis | Self::EucJp | Self::Iso2022Jp, ..) if matches!(character, '¥' | '‾' | '−') => {
                return false;
            }
            (_, _, Some(encoding)) if self != Self::Replacement => {
                match encoding.new_encoder().encode_from_utf8_without_replacement(text, &mut encoded, true) {
                    (EncoderResult::InputEmpty, _, length) => bytes.extend(&encoded[..length]),
                    _ => return false,
                }
            }
            _ => return false,
        }
        true
    }

    /// Encodes `text`, replacing each unmappable character with `?`.
    pub(crate) fn encode_lossy(self, text: &str) -> Vec<u8> {
        if let Some(encoding) = self.to_encoding_rs().filter(|&encoding| encoding.output_encoding() == encoding)
            && let (bytes, _, false) = encoding.encode(text)
        {
            return bytes.into_owned();
        }
        let mut bytes = Vec::with_capacity(text.len());
        for character in text.chars() {
            if !self.encode_into(character, &mut bytes) {
                bytes.push(b'?');
            }
        }
        bytes
    }

    /// Encodes `text`. Returns `None` if any character is unmappable.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        text.chars().all(|character| self.encode_into(character, &mut bytes)).then_some(bytes)
    }
}

/// Returns true if the runs of ASCII in `bytes` are long enough for encoding_rs to be faster than a table.
fn is_mostly_ascii(bytes: &[u8]) -> bool {
    const MIN_BYTES_PER_NON_ASCII: usize = 64;
    bytes.is_ascii()
        || bytes.len() >= MIN_BYTES_PER_NON_ASCII
            && count_non_ascii_bytes(bytes) * MIN_BYTES_PER_NON_ASCII <= bytes.len()
}

impl From<&'static Encoding> for Charset {
    fn from(encoding: &'static Encoding) -> Self {
        Self::ALL
            .iter()
            .copied()
            .find(|charset| charset.to_encoding_rs() == Some(encoding))
            .unwrap_or(Self::Replacement)
    }
}

impl std::fmt::Display for Charset {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

impl serde::Serialize for Charset {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Charset {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Cow::<str>::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown charset {name:?}")))
    }
}

impl schemars::JsonSchema for Charset {
    fn schema_name() -> Cow<'static, str> {
        "Charset".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let names: Vec<_> = Self::ALL.iter().map(|charset| charset.name()).collect();
        schemars::json_schema!({ "type": "string", "enum": names })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_decoding_matches_encoding_rs() {
        let bytes: Vec<u8> = (0..=255).chain((0..=255).rev()).skip(5).collect();
        for charset in Charset::ALL.iter().filter(|charset| charset.is_single_byte()) {
            if let Some(encoding) = charset.to_encoding_rs() {
                assert_eq!(charset.decode(&bytes), encoding.decode_without_bom_handling(&bytes).0);
            }
        }
    }

    #[test]
    fn dos_code_pages_fill_their_upper_half() {
        assert_eq!(Charset::Ibm437.decode(b"\x80\xc4\xe1\xff"), "Ç─ß\u{a0}");
        assert_eq!(Charset::Ibm850.decode(b"\x80\xb5\xe1\xff"), "ÇÁß\u{a0}");
    }

    #[test]
    fn the_latin1_label_means_windows_1252_but_its_name_means_the_strict_charset() {
        assert_eq!(Charset::for_label(b"ISO-8859-1").unwrap().decode(b"\x93"), "“");
        assert_eq!(Charset::named("ISO-8859-1").unwrap().decode(b"\x93"), "\u{93}");
    }
}
