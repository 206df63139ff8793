use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::charset::declaration::Declarations;
use crate::charset::{Charset, CharsetHints, EncodingRuns, RunEncoding};
use crate::page::Page;
use crate::rules::{Settings, diagnose_all_occurrences};
use crate::text::{DecodedPage, to_hex};

const TEXTS: &[&str] =
    &["<p>", " café ", "Часы работы зала", "予約表について、ソフトの機能", "图书馆开放时间", "도서관", "😀", "&#233;"];

/// CESU-8, a cut character, ISO-2022-JP escapes, a GB18030 prefix, a Big5 pair and a UTF-16 high surrogate.
const BYTE_SEQUENCES: &[&[u8]] = &[
    b"\xed\xa0\xbd\xed\xb8\x80",
    b"\xe2\x80",
    b"\x1b$B",
    b"\x1b(B",
    b"\x1b$",
    b"\x81\x30\x81",
    b"\x88\x62",
    b"\xd8\xd8",
];

/// Generates a charset and a payload that mixes text in it, UTF-8, malformed sequences and random bytes.
fn generate_payload() -> impl Strategy<Value = (Charset, Vec<u8>)> {
    select(Charset::ALL).prop_flat_map(|charset| {
        let segment = prop_oneof![
            select(TEXTS).prop_map(move |text| charset.encode_lossy(text)),
            select(TEXTS).prop_map(|text| text.as_bytes().to_vec()),
            select(BYTE_SEQUENCES).prop_map(<[u8]>::to_vec),
            prop::collection::vec(any::<u8>(), 0..16),
        ];
        (Just(charset), prop::collection::vec(segment, 0..12).prop_map(|segments| segments.concat()))
    })
}

fn decode_as(body: &[u8], charset: Charset) -> DecodedPage<'_> {
    DecodedPage::from_encoding_runs(
        body,
        EncodingRuns { main: charset, ambiguous_charsets: Vec::new(), runs: Vec::new() },
    )
}

fn assert_consistent_offsets(page: &DecodedPage) {
    let (mut ascending, mut previous_start) = (page.offset_cursor(), 0);
    for (offset, character) in page.text.char_indices() {
        let range = offset..offset + character.len_utf8();
        let bytes = ascending.find_payload_range(&range);
        assert_eq!(bytes, page.offset_cursor().find_payload_range(&range), "depends on earlier queries");
        assert!(previous_start <= bytes.start && bytes.start <= bytes.end && bytes.end <= page.body.len());
        previous_start = bytes.start;
        // ISO-2022-JP cannot be decoded from the middle.
        if let RunEncoding::Charset(charset) = page.find_run(|run| run.text.start <= offset).encoding
            && charset != Charset::Iso2022Jp
        {
            assert!(charset.decode(&page.body[bytes.clone()]).contains(character), "{character:?} at {bytes:?}");
            let round_trip = page.offset_cursor().find_text_range(&bytes);
            assert!(round_trip.start <= range.start && range.end <= round_trip.end);
        }
    }
    let mut descending = page.offset_cursor();
    for offset in (0..page.body.len()).rev() {
        let range = descending.find_text_range(&(offset..offset + 1));
        assert_eq!(range, ascending.find_text_range(&(offset..offset + 1)), "depends on earlier queries");
        assert!(page.text.get(range).is_some(), "payload offset {offset} splits a character");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn offsets_are_consistent_in_a_forced_charset((charset, body) in generate_payload()) {
        assert_consistent_offsets(&decode_as(&body, charset));
    }

    #[test]
    fn offsets_are_consistent_in_detected_runs((charset, body) in generate_payload()) {
        let hints = CharsetHints { effective: Some(charset), declarations: &Declarations::default() };
        assert_consistent_offsets(&DecodedPage::new(&body, hints));
    }

    #[test]
    fn samples_quote_the_payload((charset, body) in generate_payload()) {
        let diagnosis = diagnose_all_occurrences(&Page::html(&body, Some(charset.name())), &Settings::default());
        for sample in diagnosis.findings.iter().flat_map(|finding| &finding.samples) {
            prop_assert_eq!(&to_hex(&body[sample.range()]), &sample.hex);
        }
    }
}

#[test]
fn valid_text_maps_to_the_length_of_its_encoded_prefix() {
    for (charset, text) in [(Charset::ShiftJis, TEXTS[3]), (Charset::Windows1251, TEXTS[2]), (Charset::Utf16Be, "a😀é")]
    {
        let text = format!("<p>{text}</p>").repeat(9);
        let body = charset.encode_lossy(&text);
        let page = decode_as(&body, charset);
        let mut cursor = page.offset_cursor();
        for (offset, _) in text.char_indices().step_by(7).chain(text.char_indices().rev()) {
            let expected = charset.encode_lossy(&text[..offset]).len();
            assert_eq!(cursor.find_payload_offset(offset), expected);
            assert_eq!(cursor.find_text_range(&(expected..expected)), offset..offset);
        }
    }
}

#[test]
fn ascii_after_a_malformed_lead_byte_keeps_its_offset() {
    let body = b"\x12\xfb\x39\xfa\x20\xfb\x92\x9d\x90\xad\x55\x9d\x7d";
    let page = decode_as(body, Charset::Gbk);
    let offsets = ['9', ' '].map(|ascii| page.offset_cursor().find_payload_offset(page.text.find(ascii).unwrap()));
    assert_eq!(offsets, [2, 4]);
    assert!(
        !diagnose_all_occurrences(&Page::html(body, Some("windows-1251")), &Settings::default()).findings.is_empty()
    );
}
