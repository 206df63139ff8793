//! The charsets that text gets misread as, and the mapping from a character back to its bytes in each.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use crate::charset::Charset::{self, *};
use crate::charset::model::BIT;

/// Each charset that text gets misread as, with its prior in bits. The order settles ties.
#[rustfmt::skip]
const PRIORS: [(Charset, i32); 42] = [
    (Windows1252, 3), (Windows1251, 10), (Windows1250, 10), (Iso8859_2, 11), (Macintosh, 12), (Iso8859_15, 12),
    (Windows1254, 12), (Windows1256, 13), (Windows1257, 13), (Windows1253, 13), (Windows1255, 14), (Windows874, 14),
    (Ibm437, 14), (Ibm850, 14), (Koi8R, 14), (Ibm866, 15), (Iso8859_7, 15), (Iso8859_5, 16), (Windows1258, 16),
    (Koi8U, 16), (MacCyrillic, 17), (Iso8859_13, 17), (Ibm852, 17), (Iso8859_4, 18), (Iso8859_8, 18), (Iso8859_6, 18),
    (Iso8859_16, 18), (Iso8859_3, 19), (Iso8859_10, 19), (Iso8859_14, 19), (Ibm857, 20), (Ibm737, 20), (Ibm775, 20),
    (Ibm862, 20), (MacCentralEurope, 20), (MacGreek, 21), (MacTurkish, 21),
    (Gbk, 13), (ShiftJis, 14), (EucKr, 15), (Big5, 15), (EucJp, 16),
];

/// The number of single-byte charsets, which come first in [`PRIORS`].
const SINGLE_BYTE_COUNT: usize = 37;

/// The size of the tables that [`get_table_index`] indexes.
const TABLE_SIZE: usize = 0x2600;

/// A charset that text gets misread as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodePage(usize);

impl CodePage {
    pub(crate) const COUNT: usize = PRIORS.len();
    pub(crate) const WESTERN: Self = Self(0);

    pub(crate) fn list_code_pages() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT).map(Self)
    }

    pub(crate) fn from_charset(charset: Charset) -> Option<Self> {
        Self::list_code_pages().find(|code_page| code_page.charset() == charset)
    }

    pub(crate) fn index(self) -> usize {
        self.0
    }

    pub(crate) fn charset(self) -> Charset {
        PRIORS[self.0].0
    }

    /// The cost of the hypothesis that text was misread as this code page.
    pub(crate) fn get_prior_cost(self) -> i32 {
        PRIORS[self.0].1 * BIT
    }

    /// Returns `None` for a multi-byte charset.
    pub(crate) fn get_byte_table(self) -> Option<&'static ByteTable> {
        static TABLES: [OnceLock<ByteTable>; SINGLE_BYTE_COUNT] = [const { OnceLock::new() }; SINGLE_BYTE_COUNT];
        Some(TABLES.get(self.0)?.get_or_init(|| {
            let mut table = vec![0; TABLE_SIZE].into_boxed_slice();
            for (character, byte) in self.list_characters() {
                get_table_index(character).into_iter().for_each(|index| table[index] = byte);
            }
            ByteTable(table)
        }))
    }

    /// Appends the bytes that decode to `character`. Returns false if there are none.
    pub(crate) fn encode_character_into(self, character: char, bytes: &mut Vec<u8>) -> bool {
        match self.get_byte_table() {
            Some(table) if !character.is_ascii() => table.get(character).map(|byte| bytes.push(byte)).is_some(),
            None if character <= '\u{ffff}' && !character.is_ascii() => self.encode_character_cached(character, bytes),
            _ => self.encode_character_uncached(character, bytes),
        }
    }

    /// Encodes in a multi-byte charset. The search tries each character many times, and encoding_rs is slow to start.
    fn encode_character_cached(self, character: char, bytes: &mut Vec<u8>) -> bool {
        const UNKNOWN: u16 = 0;
        const UNMAPPED: u16 = 1;
        static CODES: [[AtomicU16; 0x1_0000]; CodePage::COUNT - SINGLE_BYTE_COUNT] =
            [const { [const { AtomicU16::new(UNKNOWN) }; _] }; _];
        let entry = &CODES[self.0 - SINGLE_BYTE_COUNT][character as usize];
        let start = bytes.len();
        match entry.load(Relaxed) {
            UNKNOWN if !self.encode_character_uncached(character, bytes) => entry.store(UNMAPPED, Relaxed),
            UNKNOWN => entry.store(bytes[start..].try_into().map_or(UNKNOWN, u16::from_be_bytes), Relaxed),
            UNMAPPED => {}
            code => bytes.extend(code.to_be_bytes()),
        }
        bytes.len() > start
    }

    fn encode_character_uncached(self, character: char, bytes: &mut Vec<u8>) -> bool {
        // Windows decodes the four single bytes that Shift_JIS lacks as private-use characters.
        if self.charset() == ShiftJis
            && let Some(index) = ('\u{f8f0}'..='\u{f8f3}').position(|private| private == character)
        {
            bytes.push([0xa0, 0xfd, 0xfe, 0xff][index]);
            return true;
        }
        self.charset().encode_into(character, bytes)
            || self.charset() == Big5 && encode_hkscs(character).map(|code| bytes.extend(code)).is_some()
    }

    /// Lists the upper half. C1 controls map to their own bytes, as the ISO counterpart of a code page decodes them.
    pub(super) fn list_characters(self) -> impl Iterator<Item = (char, u8)> {
        let charset = self.charset();
        let has_iso_counterpart = matches!(charset, Windows1252 | Windows1254);
        let controls = (0x80..0xa0).filter(move |_| has_iso_counterpart).map(|byte| (char::from(byte), byte));
        let own = (0x80..=0xff).map(move |byte| (charset.character(byte), byte));
        controls.chain(own).filter(|&(character, _)| character != char::REPLACEMENT_CHARACTER)
    }
}

/// Big5 decoders produce the Hong Kong supplement, but its encoders refuse it.
fn encode_hkscs(character: char) -> Option<[u8; 2]> {
    static CODES: OnceLock<Vec<(char, [u8; 2])>> = OnceLock::new();
    let codes = CODES.get_or_init(|| {
        let codes = (0x87..=0xa0).flat_map(|lead| (0x40..=0xfe).map(move |trail| [lead, trail]));
        let mut codes: Vec<_> = codes.filter_map(|code| Some((Big5.decode(&code).chars().next()?, code))).collect();
        codes.retain(|&(character, _)| character != char::REPLACEMENT_CHARACTER);
        codes.sort_unstable();
        codes
    });
    Some(codes[codes.binary_search_by_key(&character, |code| code.0).ok()?].1)
}

/// The bytes of one single-byte code page, by character.
pub(crate) struct ByteTable(Box<[u8]>);

impl ByteTable {
    /// Returns the non-ASCII byte that decodes to `character`.
    #[inline(always)]
    pub(crate) fn get(&self, character: char) -> Option<u8> {
        get_table_index(character).map(|index| self.0[index]).filter(|&byte| byte != 0)
    }
}

#[inline(always)]
fn get_table_index(character: char) -> Option<usize> {
    match character {
        '\u{80}'..'\u{2600}' => Some(character as usize),
        'ﬁ' => Some(1),
        'ﬂ' => Some(2),
        '\u{f8ff}' => Some(3),
        _ => None,
    }
}

/// A set of non-ASCII bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ByteBitSet(u128);

impl ByteBitSet {
    pub(super) const EMPTY: Self = Self(0);

    pub(super) const fn from_range(first: u8, last: u8) -> Self {
        Self(u128::MAX >> (0xff - last) & u128::MAX << (first - 0x80))
    }

    pub(super) const fn from_byte(byte: u8) -> Self {
        Self::from_range(byte, byte)
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns the member if there is exactly one.
    pub(super) fn to_byte(self) -> Option<u8> {
        self.0.is_power_of_two().then(|| 0x80 | self.0.trailing_zeros() as u8)
    }
}

/// A set of code pages.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct CodePageSet(u64);

impl CodePageSet {
    const MULTI_BYTE: u64 = (1 << CodePage::COUNT) - (1 << SINGLE_BYTE_COUNT);

    /// Returns the code pages that decode some UTF-8 sequence to two adjacent characters of `text`.
    pub(crate) fn find_utf8_decoders(text: &str) -> Self {
        let pairs = text.chars().zip(text.chars().skip(1).chain([' ']));
        Self(pairs.fold(0, |set, (first, second)| {
            set | match second {
                _ if is_east_asian(first) => Self::MULTI_BYTE,
                ' ' | '?' | char::REPLACEMENT_CHARACTER => get_byte_roles(first).leads,
                _ => get_byte_roles(first).leads & get_byte_roles(second).continues,
            }
        }))
    }

    /// Returns false if, in every single-byte code page, few of `bigrams` are a lead and a continuation byte.
    pub(crate) fn may_be_misread_utf8(bigrams: impl ExactSizeIterator<Item = [char; 2]>) -> bool {
        /// A sequence has at most four bytes.
        const MAX_BIGRAMS_PER_SEQUENCE: usize = 4;
        let (mut sequence_counts, bigram_count) = ([0; SINGLE_BYTE_COUNT], bigrams.len());
        for [first, second] in bigrams.map(|bigram| bigram.map(get_byte_roles)) {
            if first.contains == 0 {
                return true;
            }
            Self(first.leads & second.continues).iter().for_each(|code_page| sequence_counts[code_page.0] += 1);
        }
        sequence_counts.into_iter().any(|count| count * MAX_BIGRAMS_PER_SEQUENCE >= bigram_count)
    }

    /// Returns the code pages that have `character`, and the multi-byte charsets if they may have it.
    pub(crate) fn from_character(character: char) -> Self {
        let multi_byte = if ('\u{370}'..='\u{ffff}').contains(&character) { Self::MULTI_BYTE } else { 0 };
        Self(get_byte_roles(character).contains | multi_byte)
    }

    /// Returns true if one single-byte code page has all of `characters`.
    pub(crate) fn has_single_byte_repertoire(characters: impl Iterator<Item = char>) -> bool {
        characters.fold(u64::MAX, |set, character| set & get_byte_roles(character).contains) != 0
    }

    pub(crate) fn contains(self, code_page: CodePage) -> bool {
        self.0 >> code_page.0 & 1 == 1
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = CodePage> {
        let remainders = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        remainders.take_while(|&rest| rest != 0).map(|rest| CodePage(rest.trailing_zeros() as usize))
    }
}

impl std::ops::BitOrAssign for CodePageSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Kana, Han, Hangul, their full- and half-width forms, and the private-use characters of their charsets.
pub(crate) fn is_east_asian(character: char) -> bool {
    matches!(character, '\u{2e80}'..'\u{fb00}' | '\u{ff00}'..'\u{fff0}') && character != '\u{f8ff}'
}

/// The private-use characters, except those that stand for Shift_JIS bytes and the Apple logo.
pub(crate) fn is_private_use_character(character: char) -> bool {
    ('\u{e000}'..'\u{f8f0}').contains(&character)
}

/// The single-byte code pages in which a character exists, is a UTF-8 lead byte, and is a continuation byte.
#[derive(Clone, Copy, Default)]
struct CharacterByteRoles {
    contains: u64,
    leads: u64,
    continues: u64,
}

fn get_byte_roles(character: char) -> CharacterByteRoles {
    static ROLES: OnceLock<Box<[CharacterByteRoles]>> = OnceLock::new();
    let table = ROLES.get_or_init(|| {
        let mut table = vec![CharacterByteRoles::default(); TABLE_SIZE].into_boxed_slice();
        for code_page in CodePage::list_code_pages().take(SINGLE_BYTE_COUNT) {
            for (character, byte) in code_page.list_characters() {
                let Some(index) = get_table_index(character) else { continue };
                table[index].contains |= 1 << code_page.0;
                table[index].leads |= u64::from((0xc2..=0xf4).contains(&byte)) << code_page.0;
                table[index].continues |= u64::from(byte < 0xc0) << code_page.0;
            }
        }
        table
    });
    get_table_index(character).map_or_else(CharacterByteRoles::default, |index| table[index])
}
