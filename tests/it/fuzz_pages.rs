//! Pages with binary and mixed content, under every declared charset and kind, through every per-page operation.

use std::time::{Duration, Instant};

use mojiscope::archive::writer::{WriteError, WriteOptions, Writer};
use mojiscope::archive::{Input, OwnedRecord, Problem};
use mojiscope::charset::Charset;
use mojiscope::charset::reader::Reader;
use mojiscope::diff;
use mojiscope::http::{Capture, Kind, Page};
use mojiscope::mojibake::explain_bytes;
use mojiscope::pipeline::{Options, Pipeline};
use mojiscope::repair::{self, RepairRow};
use mojiscope::rules::{self, Finding, Sample, Settings, Verdict};
use mojiscope::scan::PageRow;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{Sandbox, build_response_record, compress_gzip, create_proptest_config};
use crate::writer::read_records;

const DEFAULT_CASES: u32 = 150;
/// A page takes milliseconds; the margin is for a debug build on a busy machine.
const MAX_DURATION: Duration = Duration::from_secs(20);

const KINDS: &[Kind] =
    &[Kind::Html, Kind::Html, Kind::Html, Kind::Xml, Kind::Json, Kind::Plain, Kind::Script, Kind::Style];

const PHRASES: &[&str] = &[
    "Le musée ferme à l’été. ",
    "Grüße aus Köln ",
    "Zażółć gęślą jaźń ",
    "Библиотека открыта с утра ",
    "Καλημέρα σας ",
    "図書館のソフト表示 ",
    "明天图书馆开放 ",
    "도서관은 아홉 시에 엽니다 ",
    "שלום לכולם ",
    "“ok” 😀\u{a0}",
];

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "<p>", "</p>", "<script>", "</script>", "<img alt=\"", "\">", "<!--", "-->", "<pre>", "<textarea>", "<title>",
    "<![CDATA[", "]]>", "<meta charset=gbk>", "<?xml version='1.0' encoding='koi8-r'?>", "{\"a\":\"", "\"}",
    " ", "\n", "word ", "http://a.example/", "?", "mo?na ", "\0", "\u{93}", "\u{fffd}", "\u{feff}", "\x1b$B", "\x1b(B",
    "&amp;", "amp;", "&eacute;", "&#55357;", "&#56832;", "&#129;", "&Atilde;", "&copy;", "&nvlt;", "&#x", "&#233",
    "%C3%A9", "%E2%80", "%u00e9", "\\u00e9", "\\ud83d", "u00e9", "\\xc3\\xa9", "\\303\\251", "\\", "=C3=A9", "=\r\n",
    "=?UTF-8?B?w6k=?=", "<U+00E9>", "Ã ", "â€", "Â", "锟斤拷", "¿",
];

/// UTF-16 byte order marks, a CESU-8 pair, and a Shift_JIS character whose trail byte is a backslash.
const BYTE_TOKENS: &[&[u8]] = &[b"\xff\xfe", b"\xfe\xff", b"\xed\xa0\xbd\xed\xb8\x80", b"\x83\x5c"];

/// A Content-Type, a consumer profile and two payloads.
#[derive(Clone)]
struct FuzzCase {
    kind: Kind,
    label: Option<&'static str>,
    consumer: Reader,
    body: Vec<u8>,
    other_body: Vec<u8>,
}

impl std::fmt::Debug for FuzzCase {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, label, consumer, body, other_body } = self;
        write!(
            formatter,
            "{kind:?} {label:?} {consumer} b\"{}\" b\"{}\"",
            body.escape_ascii(),
            other_body.escape_ascii()
        )
    }
}

/// Encodes `text` in `charset`, or in UTF-8 if that lacks a character.
fn encode_text(text: &str, charset: Charset) -> Vec<u8> {
    charset.encode(text).unwrap_or_else(|| text.into())
}

fn generate_fragment() -> impl Strategy<Value = Vec<u8>> {
    let encoded = || (select(PHRASES), select(Charset::ALL)).prop_map(|(text, charset)| encode_text(text, charset));
    let misread_as = prop_oneof![Just(Charset::Windows1252), select(Charset::ALL)];
    let utf16 = (select(PHRASES), select(&[Charset::Utf16Le, Charset::Utf16Be][..]));
    prop_oneof![
        8 => select(TOKENS).prop_map(Vec::from),
        4 => encoded(),
        4 => (encoded(), misread_as).prop_map(|(bytes, charset)| charset.decode(&bytes).into_owned().into()),
        2 => (encoded(), 1..4_usize, 0..4_usize).prop_map(|(bytes, start, trim)| bytes[start..bytes.len() - trim].into()),
        2 => vec(any::<u8>(), 1..24),
        1 => utf16.prop_map(|(text, charset)| encode_text(text, charset)),
        1 => encoded().prop_map(|bytes| [b"<b>Warning</b>: headers already sent<br>\n", &compress_gzip(&bytes)[..]].concat()),
        1 => select(BYTE_TOKENS).prop_map(Vec::from),
    ]
}

fn generate_case() -> impl Strategy<Value = FuzzCase> {
    let charset = prop_oneof![Just(Charset::Utf8), select(Charset::ALL)];
    let label = proptest::option::weighted(0.9, charset.prop_map(Charset::name));
    let consumer = prop_oneof![Just(Reader::BROWSER), select(Reader::all().collect::<Vec<_>>())];
    let fragments = vec((generate_fragment(), proptest::bool::weighted(0.8)), 1..16);
    (select(KINDS), label, consumer, fragments).prop_map(|(kind, label, consumer, fragments)| {
        let body = fragments.iter().flat_map(|(bytes, _)| bytes).copied().collect();
        let other_body =
            fragments.into_iter().filter(|(_, is_shared)| *is_shared).flat_map(|(bytes, _)| bytes).collect();
        FuzzCase { kind, label, consumer, body, other_body }
    })
}

#[track_caller]
fn assert_sample_matches(sample: &Sample, body: &[u8]) {
    for (offset, hex) in [(sample.offset, &sample.hex), (sample.context.offset, &sample.context.hex)] {
        let bytes: Vec<_> = hex.split_whitespace().map(|digits| u8::from_str_radix(digits, 16).unwrap()).collect();
        assert_eq!(body.get(offset..offset + bytes.len()), Some(&bytes[..]), "{sample:?}");
    }
}

fn list_samples(findings: &[Finding]) -> impl Iterator<Item = &Sample> {
    findings.iter().flat_map(|finding| &finding.samples)
}

fn check_diagnosis(page: &Page, settings: &Settings) {
    let (brief, complete) = (rules::diagnose(page, settings), rules::diagnose_all_occurrences(page, settings));
    assert_eq!(brief.verdict, complete.verdict);
    for sample in list_samples(&brief.findings).chain(list_samples(&complete.findings)) {
        assert!(!sample.hex.is_empty(), "{sample:?}");
        assert_sample_matches(sample, page.body);
    }
}

fn check_comparison(before: &Page, after: &Page, settings: &Settings) {
    for sample in list_samples(&diff::compare(before, after, settings).findings) {
        assert_sample_matches(sample, after.body);
        sample.before.iter().for_each(|earlier| assert_sample_matches(earlier, before.body));
    }
}

fn open_pipeline(input: Input) -> Pipeline {
    Pipeline::new([input], Options { scripts: true, ..Options::default() })
}

/// The pipeline converts a panic into a problem, which this converts back into a failure.
fn check_detail(record: &[u8], settings: &Settings) {
    let pipeline = open_pipeline(Input::bytes("page.warc", record.to_vec()));
    pipeline
        .pages(|found| Some(PageRow::with_detail(found, settings)), |row: Result<_, Problem>| row.map(drop))
        .unwrap();
}

/// Repairs the archive `input`, and returns its row if the page changed, and the last record of the output.
fn repair_record(input: Input, settings: &Settings) -> (Option<RepairRow>, OwnedRecord) {
    let (sandbox, mut repair_row) = (Sandbox::new(), None);
    let writer = Writer::create(sandbox.path("output.warc"), WriteOptions::default()).unwrap();
    let options = repair::RepairOptions { settings: settings.clone(), include_risky: false };
    let keep_row = |row: Result<RepairRow, Problem>| {
        repair_row = Some(row.unwrap()).filter(|row| !row.mended.is_empty());
        Ok::<(), WriteError>(())
    };
    repair::run_repair(&open_pipeline(input), &options, Some(&writer), keep_row).unwrap();
    writer.finish().unwrap();
    (repair_row, read_records([sandbox.path("output.warc")]).pop().unwrap())
}

fn check_repair(record: &[u8], body: &[u8], settings: &Settings) {
    let (row, output) = repair_record(Input::bytes("page.warc", record.to_vec()), settings);
    let output = output.as_record();
    let Some(row) = row else { return assert!(record.starts_with(output.raw), "an unrepaired record changed") };
    assert_eq!(row.was, Verdict::Damaged);
    list_samples(&row.mended).for_each(|sample| assert_sample_matches(sample, body));
    list_samples(&row.findings)
        .for_each(|sample| assert_sample_matches(sample, Capture::from_record(&output).stored_body));
    let (second_row, _) = repair_record(Input::bytes("output.warc", [output.raw, b"\r\n\r\n"].concat()), settings);
    assert_eq!(second_row, None, "a second repair changed the page");
}

proptest! {
    #![proptest_config(create_proptest_config(DEFAULT_CASES))]

    #[test]
    fn no_page_panics_and_every_sample_is_at_its_offset(case in generate_case()) {
        let start_time = Instant::now();
        let settings = Settings { reader: case.consumer, ..Settings::default() };
        let page = Page { kind: case.kind, ..Page::html(&case.body, case.label) };
        check_diagnosis(&page, &Settings { shows: Some("Ã".into()), ..settings.clone() });
        for other in [Page { body: &case.other_body, ..page }, Page { header_label: Some("utf-8"), ..page }] {
            check_comparison(&other, &page, &settings);
            check_comparison(&page, &other, &settings);
        }
        explain_bytes(&case.body);

        let parameter = case.label.map(|label| format!("; charset={label}")).unwrap_or_default();
        let record = build_response_record("http://a.example/", &format!("{}{parameter}", case.kind.media_type()), &case.body);
        check_detail(&record, &settings);
        check_repair(&record, &case.body, &settings);
        prop_assert!(start_time.elapsed() < MAX_DURATION, "took {:?}", start_time.elapsed());
    }
}
