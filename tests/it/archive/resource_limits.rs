//! Archives that exceed resource limits. Each is reported as a problem, and the following record is still read.

use mojiscope::archive::{Limits, ReadOptions};
use zip::CompressionMethod;

use super::fixtures::*;
use crate::support::{build_raw_record, compress_gzip};

fn build_page(uri: &str) -> Vec<u8> {
    build_raw_record("response", uri, &[], b"HTTP/1.1 200 OK\r\n\r\n<p>Text")
}

/// Reads `invalid_record` between two pages: uncompressed, as its own member, and in one stream.
fn read_between_pages(invalid_record: &[u8], limits: Limits) -> [ReadOutcome; 3] {
    let records = [&build_page("before"), invalid_record, &build_page("after")];
    [records.concat(), records.map(compress_gzip).concat(), compress_gzip(&records.concat())]
        .map(|bytes| read_all(&create_reader(&bytes, ReadOptions { limits, ..create_read_options(2) })))
}

#[test]
fn an_oversized_header_is_a_problem() {
    let invalid_record = build_raw_record("response", &"a".repeat(3 << 20), &[], b"");
    for outcome in read_between_pages(&invalid_record, Limits::default()) {
        assert_eq!(outcome.assert_one_problem("max_header").uris(), ["before", "after"]);
    }
    for outcome in read_between_pages(&invalid_record, Limits { max_header: 4 << 20, ..Limits::default() }) {
        assert_eq!(outcome.assert_no_problems().records.len(), 3);
    }
}

#[test]
fn an_oversized_content_length_is_a_problem() {
    for length in ["9223372036854775808", "18446744073709551615", "99999999999999999999999999"] {
        let invalid_record = build_raw_record("response", "huge", &[("Content-Length", length)], b"short");
        for outcome in read_between_pages(&invalid_record, Limits::default()) {
            assert_eq!(outcome.assert_one_problem("max_record").uris(), ["before", "after"]);
        }
        for outcome in read_between_pages(&invalid_record, Limits { max_record: u64::MAX, ..Limits::default() }) {
            assert_eq!(outcome.assert_one_problem("huge").uris(), ["before", "after"]);
        }
    }
}

#[test]
fn a_block_over_the_limit_is_not_buffered() {
    let block = vec![b' '; 3 << 20];
    for invalid_record in [
        build_raw_record("response", "http://bomb", &[], &block),
        build_raw_record("response", "http://bomb", &[], &compress_gzip(&block)),
    ] {
        for outcome in read_between_pages(&invalid_record, Limits { max_block: 2 << 20, ..Limits::default() }) {
            let outcome = outcome.assert_one_problem("max_block");
            assert_eq!(outcome.uris(), ["before", "http://bomb", "after"]);
            assert!(!outcome.records[1].is_whole && outcome.records[1].block.len() <= 64 << 10);
        }
    }
}

#[test]
fn repeated_gzip_magic_is_one_problem() {
    let stored_block_header = b"\x1f\x8b\x08\0\0\0\0\0\0\0\0\xff\xff\0\0";
    for start in [&b"\x1f\x8b\x08"[..], b"\x1f\x8b\x08\0", b"\x1f\x8b\x08\x08aaaaaa", stored_block_header] {
        let bytes =
            [compress_gzip(&build_page("before")), start.repeat(20_000), compress_gzip(&build_page("after"))].concat();
        assert_eq!(read_bytes(&bytes).assert_one_problem("corrupt").uris(), ["before", "after"], "{start:?}");
    }
}

#[test]
fn repeated_warc_magic_is_one_problem() {
    for start in ["WARC/1.0\r\n", "x: WARC/1.0\r\n", "WARC/", "WARC/1.0\r\nWARC-Type: a\r\n\r\n"] {
        for outcome in read_between_pages(start.repeat(100_000).as_bytes(), Limits::default()) {
            assert_eq!((outcome.uris(), outcome.problems.len()), (vec!["before", "after"], 1), "{start:?}");
        }
    }
}

#[test]
fn a_zip_bomb_is_a_problem() {
    let files = [("archive/1.warc", &*vec![0; 9 << 20]), ("archive/2.warc", &build_page("after"))];
    assert_eq!(
        read_bytes(&build_zip(&files, CompressionMethod::Deflated)).assert_one_problem("max_zip_ratio").uris(),
        ["after"]
    );
}

#[test]
fn duplicate_or_overlapping_zip_entries_are_problems() {
    let files = [("archive/1.warc", &*build_page("first").repeat(9)), ("archive/2.warc", &build_page("second"))];
    let bytes = build_zip(&files, CompressionMethod::Stored);
    let mut duplicate_names = bytes.clone();
    memchr::memmem::find_iter(&bytes, b"2.warc").for_each(|offset| duplicate_names[offset] = b'1');
    read_bytes(&duplicate_names).assert_one_problem("duplicate file names");

    // The second entry of the directory gets the checksum and sizes of the first.
    let directory: Vec<_> = memchr::memmem::find_iter(&bytes, b"PK\x01\x02").collect();
    let mut overlapping = bytes;
    overlapping.copy_within(directory[0] + 16..directory[0] + 28, directory[1] + 16);
    read_bytes(&overlapping).assert_one_problem("overlap");
}

#[test]
fn a_zstd_window_or_dictionary_over_the_limit_is_a_problem() {
    let create_limited_options =
        || ReadOptions { limits: Limits { max_zstd_window: 64 << 10, ..Limits::default() }, ..create_read_options(2) };
    let large_window_frame = compress_zstd(&build_raw_record("response", "wide", &[], &vec![b' '; 1 << 20]), b"");
    let bytes = [
        zstd::bulk::compress(&build_page("before"), 1).unwrap(),
        large_window_frame,
        zstd::bulk::compress(&build_page("after"), 1).unwrap(),
    ]
    .concat();
    assert_eq!(read_bytes(&bytes).assert_no_problems().uris(), ["before", "wide", "after"]);
    assert_eq!(
        read_all(&create_reader(&bytes, create_limited_options())).assert_one_problem("max_zstd_window").uris(),
        ["before", "after"]
    );

    let dictionary = [b' '; 100_000];
    let bytes = [
        build_skippable_frame(0x5d, &compress_zstd(&dictionary, b"")),
        compress_zstd(&build_page("page"), &dictionary),
    ]
    .concat();
    assert_eq!(read_bytes(&bytes).assert_no_problems().uris(), ["page"]);
    read_all(&create_reader(&bytes, create_limited_options())).assert_one_problem("max_zstd_window");
}

#[test]
fn empty_members_are_skipped() {
    for compress in [compress_gzip, |bytes: &[u8]| compress_zstd(bytes, b"")] {
        let empty = compress(b"").repeat(60_000);
        let bytes = [&empty[..], &compress(&build_page("before")), &empty, &compress(&build_page("after"))].concat();
        assert_eq!(read_bytes(&bytes).assert_no_problems().uris(), ["before", "after"]);
    }
}
