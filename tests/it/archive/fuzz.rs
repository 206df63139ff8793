//! Format-aware mutations, which get past the initial validation of each parser.

use std::io::Read;

use mojiscope::archive::writer::{WriteError, WriteOptions, Writer};
use mojiscope::archive::{Input, Limits, Problem, ReadOptions};
use mojiscope::pipeline::{CdxjIndexer, CdxjWriter, IndexEvent, Indexes, Options, Pipeline, Selection};
use mojiscope::{extract, repair};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::fixtures::*;
use crate::support::{
    CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_raw_record, build_response_record, build_response_with_headers,
    check_property, compress_gzip,
};

/// Tokens of WARC, ARC, HTTP and CDX, separated by `|`.
const TOKENS: &str = "\r\n|\n|\r\n\r\n|\r\n | |:|;|,|\"|<|>|%|?|/|{|}|\0|0|1|7|ffff|99999999999999999999|-1|\
    WARC/1.0\r\n|WARC-Type: revisit\r\n|WARC-Type: continuation\r\n|WARC-Segment-Number: 1\r\n|Content-Length: 0\r\n|\
    WARC-Segment-Total-Length: 9\r\n|WARC-Truncated: length\r\n|Uncompressed-Content-Length: 5\r\n|\
    WARC-Payload-Digest: sha1:\r\n|HTTP/1.1 100 Go\r\n\r\n|Transfer-Encoding: chunked\r\n|0\r\n\r\n|\
    Content-Encoding: br, deflate\r\n|Content-Type: text/html; charset=\"\r\n|Content-Range: bytes 0-1/2\r\n|\
    \nhttp://b.example/ 0.0.0.0 20260101000000 - 3\n| CDX N b a V g\n|\"offset\": 0, ";

/// The replacement of up to `deleted_len` bytes at `position`.
#[derive(Clone, Debug)]
struct Mutation {
    position: Index,
    /// Moves `position` back to the start of its line, where most tokens are significant.
    at_line_start: bool,
    deleted_len: usize,
    replacement: Replacement,
}

#[derive(Clone, Debug)]
enum Replacement {
    /// Up to `len` bytes of the input itself.
    Copy {
        start: Index,
        len: usize,
    },
    Byte(Option<u8>),
    Token(&'static str),
}

fn generate_mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let replacement = prop_oneof![
        1 => (any::<Index>(), 0..200_usize).prop_map(|(start, len)| Replacement::Copy { start, len }),
        1 => any::<Option<u8>>().prop_map(Replacement::Byte),
        3 => select(TOKENS.split('|').collect::<Vec<_>>()).prop_map(Replacement::Token),
    ];
    let mutation = (any::<Index>(), any::<bool>(), select(vec![0_usize, 0, 1, 2, 30]), replacement).prop_map(
        |(position, at_line_start, deleted_len, replacement)| Mutation {
            position,
            at_line_start,
            deleted_len,
            replacement,
        },
    );
    vec(mutation, 1..5)
}

fn apply_mutations(bytes: &mut Vec<u8>, mutations: &[Mutation]) {
    for mutation in mutations {
        let mut offset = mutation.position.index(bytes.len() + 1);
        if mutation.at_line_start {
            offset = memchr::memrchr(b'\n', &bytes[..offset]).map_or(0, |end| end + 1);
        }
        let replacement: Vec<u8> = match mutation.replacement {
            Replacement::Copy { start, len } => {
                bytes[start.index(bytes.len() + 1)..].iter().take(len).copied().collect()
            }
            Replacement::Byte(byte) => byte.into_iter().collect(),
            Replacement::Token(token) => token.into(),
        };
        bytes.splice(offset..bytes.len().min(offset + mutation.deleted_len), replacement);
    }
}

/// Builds one record of each type. `block_mutations` apply before framing, so the records stay valid.
fn build_records(block_mutations: &[Option<Vec<Mutation>>]) -> Vec<Vec<u8>> {
    let mut block_mutations = block_mutations.iter();
    let mut block = |fields: &str, body: &[u8]| {
        let mut block = [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n", fields.as_bytes(), b"\r\n", body].concat();
        if let Some(Some(mutations)) = block_mutations.next() {
            apply_mutations(&mut block, mutations);
        }
        block
    };
    let chunks =
        [format!("{:x};a=b\r\n", GARBLED_PAGE.len()).as_bytes(), GARBLED_PAGE, b"\r\n0\r\nA: b\r\n\r\n"].concat();
    let (long, first) = (block("", GARBLED_PAGE), ("WARC-Record-ID", "<urn:1>"));
    let total = ("WARC-Segment-Total-Length", &*long.len().to_string());
    let second = [("WARC-Segment-Origin-ID", "<urn:1>"), ("WARC-Segment-Number", "2"), total];
    vec![
        build_raw_record("response", "http://a.example/chunks", &[], &block("Transfer-Encoding: chunked\r\n", &chunks)),
        build_raw_record(
            "response",
            "http://a.example/gzip?b=1&a=%41",
            &[],
            &block("Content-Encoding: gzip\r\n", &compress_gzip(GARBLED_PAGE)),
        ),
        build_raw_record("response", "http://a.example/funnelback", &[], &compress_gzip(&block("", GARBLED_PAGE))),
        build_raw_record(
            "response",
            "http://a.example/long",
            &[first, ("WARC-Segment-Number", "1")],
            &long[..long.len() / 2],
        ),
        build_raw_record("continuation", "http://a.example/long", &second, &long[long.len() / 2..]),
        build_raw_record("revisit", "http://a.example/long", &[("WARC-Refers-To", "<urn:1>")], &block("", b"")),
        build_raw_record(
            "resource",
            "file:///a.html",
            &[("Content-Type", "text/html;\r\n charset=utf-8")],
            GARBLED_PAGE,
        ),
        build_response_with_headers(
            "http://a.example/zstd",
            &[("Content-Encoding", "zstd")],
            &compress_zstd(CLEAN_PAGE, b""),
        ),
    ]
}

fn generate_archive() -> impl Strategy<Value = Vec<u8>> {
    let unmutated = prop_oneof![
        1 => Just(generate_entries(1, 6, 400).iter().map(build_arc_record).collect::<Vec<_>>()),
        4 => vec(proptest::option::of(generate_mutations()), 5).prop_map(|mutations| build_records(&mutations)),
    ];
    let record_mutations = vec((any::<Index>(), generate_mutations()), 0..3);
    (unmutated, record_mutations, 0..5_u8, 20..3000_usize).prop_map(
        |(mut records, record_mutations, compression, member_len)| {
            for (index, mutations) in record_mutations {
                apply_mutations(index.get_mut::<Vec<u8>>(&mut records), &mutations);
            }
            match compression {
                0 | 1 => records.concat(),
                2 => records.iter().flat_map(|record| compress_gzip(record)).collect(),
                3 => records.iter().flat_map(|record| compress_zstd(record, b"")).collect(),
                _ => records.concat().chunks(member_len).flat_map(compress_gzip).collect(),
            }
        },
    )
}

/// Returns the URI and payload of each page, and the problems.
fn collect_pages(pipeline: &Pipeline) -> Vec<Result<Entry, Problem>> {
    let mut rows = Vec::new();
    let Ok(_) = pipeline.pages::<_, std::convert::Infallible>(
        |found| Some((found.page.uri.to_owned(), found.page.body.to_vec())),
        |row| {
            rows.push(row);
            Ok(())
        },
    );
    rows
}

#[test]
fn listed_records_can_be_fetched_and_written_archives_are_valid() {
    let strategy = (generate_archive(), select(vec![200, 1 << 20, 1 << 20]), any::<bool>(), any::<bool>());
    check_property(150, strategy, |(bytes, max_block, verify_digests, is_repair)| {
        let sandbox = Sandbox::new();
        let create_unjoined_options = || ReadOptions { join_segments: false, ..create_read_options(1) };
        let reader = create_reader(&bytes, create_unjoined_options());
        for captured in read_all(&reader).records {
            let fetched = reader.fetch(0, captured.locator).unwrap();
            assert!(fetched.as_record().block == captured.block, "at {}", captured.locator);
            reader.stream(0, captured.locator).unwrap().read_to_end(&mut Vec::new()).unwrap();
        }

        let limits = Limits { max_block, ..Limits::default() };
        let read = ReadOptions { limits, verify_digests, ..create_read_options(1) };
        let pipeline = Pipeline::new([Input::bytes("input", bytes)], Options { read, ..Options::default() });
        let writer = Writer::create(sandbox.path("out-%s.warc"), WriteOptions::default()).unwrap();
        let result = match is_repair {
            true => repair::run_repair::<WriteError>(&pipeline, &Default::default(), Some(&writer), |_| Ok(())),
            false => extract::run_extract(&pipeline, &Default::default(), &writer, |_| Ok(())),
        };
        result.unwrap();
        let path = writer.finish().unwrap().remove(0);
        let written = read_all(&create_reader(&std::fs::read(&path).unwrap(), create_unjoined_options()));
        assert_eq!(written.problems, []);
    });
}

#[test]
fn a_corrupt_index_does_not_change_the_rows() {
    let uri = |number| format!("http://www.a.example/{}/page?n={number}", number % 7);
    let sandbox = Sandbox::new();
    let bytes: Vec<u8> =
        (0..1500).flat_map(|number| build_response_record(&uri(number), "text/html", CLEAN_PAGE)).collect();
    let archive = sandbox.write("crawl.warc", bytes);
    let pipeline = |uris, indexes| {
        let selection = Selection { uris, ..Selection::default() };
        Pipeline::new(
            [Input::path(&archive)],
            Options { selection, indexes, read: create_read_options(1), ..Options::default() },
        )
    };
    let (mut sorter, mut cdxj) = (CdxjWriter::default(), Vec::new());

    CdxjIndexer::new([Input::path(&archive)], Options::default())
        .index_records(
            |event| if let IndexEvent::Line(line) = event { sorter.push(&line) } else { panic!("{event:?}") },
        )
        .unwrap();
    sorter.finish(&mut cdxj).unwrap();
    let convert_to_cdx = |line: &str| {
        let (key, json) = line.split_at(line.find('{').unwrap());
        let fields: serde_json::Value = serde_json::from_str(json).unwrap();
        let [url, offset] = ["url", "offset"].map(|name| fields[name].as_str().unwrap());
        format!("{key}{url} text/html 200 - - - - {offset} crawl.warc\n")
    };
    let cdx = str::from_utf8(&cdxj).unwrap().lines().map(convert_to_cdx).collect::<String>().into_bytes();

    check_property(60, (any::<bool>(), 0..1500, generate_mutations()), |(is_cdxj, number, mutations)| {
        let (mut index, requested_uri) = (if is_cdxj { cdxj.clone() } else { cdx.clone() }, uri(number));
        // Corrupt the range that the search reads: around the line of the requested URI.
        let uri_offset = memchr::memmem::find(&index, requested_uri.as_bytes()).unwrap();
        let range = uri_offset.saturating_sub(200)..index.len().min(uri_offset + 300);
        let mut nearby_bytes = index[range.clone()].to_vec();
        apply_mutations(&mut nearby_bytes, &mutations);
        index.splice(range, nearby_bytes);
        sandbox.write("crawl.cdxj", index);
        assert_eq!(
            collect_pages(&pipeline(vec![requested_uri.clone()], Indexes::Nearby)),
            [Ok((requested_uri, CLEAN_PAGE.to_vec()))]
        );
    });
}
