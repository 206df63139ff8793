//! Segmented records.

use std::io::Read;

use mojiscope::archive::{Input, Limits, ReadOptions, Reader};

use super::fixtures::*;
use crate::support::{GARBLED_PAGE, Sandbox, build_raw_record, compress_gzip};

const URI: &str = "http://a.example/long";

fn build_block() -> Vec<u8> {
    [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", GARBLED_PAGE].concat()
}

fn build_continuation(id: &str, origin: &str, number: &str, fields: &[(&str, &str)], block: &[u8]) -> Vec<u8> {
    let segment_fields = [("WARC-Record-ID", id), ("WARC-Segment-Origin-ID", origin), ("WARC-Segment-Number", number)];
    build_raw_record("continuation", URI, &[&segment_fields, fields].concat(), block)
}

fn build_segments() -> [Vec<u8>; 3] {
    let block = build_block();
    let last = [("WARC-Segment-Total-Length", &*block.len().to_string()), ("WARC-Truncated", "time")];
    [
        build_raw_record("response", URI, &[("WARC-Record-ID", "<urn:1>"), ("WARC-Segment-Number", "1")], &block[..20]),
        build_continuation("<urn:2>", "<urn:1>", "2", &[], &block[20..90]),
        build_continuation("<urn:3>", "<urn:1>", "3", &last, &block[90..]),
    ]
}

fn format_file_name(serial: usize) -> String {
    format!("crawl-20260101000000-{serial:05}-host.warc.gz")
}

fn create_sandbox_reader(sandbox: &Sandbox, names: &[&str], patience: u64) -> Reader {
    let limits = Limits { patience, ..Limits::default() };
    Reader::new(
        names.iter().map(|name| Input::path(sandbox.path(name))),
        ReadOptions { limits, ..create_read_options(2) },
    )
}

#[test]
fn segments_in_one_file_are_joined_in_number_order() {
    let [first, second, third] = build_segments();
    for (records, page_index) in [([&first, &second, &third], 0), ([&third, &first, &second], 1)] {
        let records = records.map(|record| &record[..]);
        for bytes in [records.concat(), records.map(compress_gzip).concat(), compress_gzip(&records.concat())] {
            let reader = create_reader(&bytes, create_read_options(2));
            let outcome = read_all(&reader).assert_no_problems();
            let page = &outcome.records[page_index];
            assert_eq!(
                (&page.block, page.is_whole, page.is_truncated, outcome.records.len()),
                (&build_block(), true, true, 3)
            );
            for captured in &outcome.records {
                assert_eq!(reader.fetch(0, captured.locator).unwrap().as_record().block, build_block());
                let mut streamed = Vec::new();
                reader.stream_joined(0, captured.locator).unwrap().read_to_end(&mut streamed).unwrap();
                assert_eq!(streamed, build_block());
            }
        }
    }
}

#[test]
fn a_page_counts_once_however_the_files_are_split_between_runs() {
    let sandbox = Sandbox::new();
    let names = [format_file_name(9), format_file_name(10), "crawl-20260202000000-00000-host.warc.gz".into()];
    names.iter().zip(build_segments()).for_each(|(name, segment)| drop(sandbox.write(name, compress_gzip(&segment))));
    let pages = |name: &String| {
        let outcome = read_all(&create_sandbox_reader(&sandbox, &[name], 1 << 20)).assert_no_problems();
        outcome.records.iter().filter(|captured| captured.block == build_block()).count()
    };
    assert_eq!(names.each_ref().map(pages), [1, 0, 0]);
}

#[test]
fn segments_are_found_among_inputs_in_any_directory() {
    let (sandbox, names) = (Sandbox::new(), ["c/x", "a/y", "b/z"]);
    names.iter().zip(build_segments()).for_each(|(name, segment)| drop(sandbox.write(name, segment)));
    assert_eq!(
        read_all(&create_sandbox_reader(&sandbox, &names, 1 << 20)).assert_no_problems().records[0].block,
        build_block()
    );
}

#[test]
fn segments_in_a_pipe_are_joined() {
    let run = Sandbox::new()
        .run_with_stdin(&["scan", "--format", "jsonl", "-"], &build_segments().concat())
        .assert_exit_code(1);
    assert_eq!((&run.summary()["pages"], &run.summary()["records"]), (&1.into(), &3.into()));
}

#[test]
fn a_missing_segment_is_a_problem_only_when_joining() {
    let [first, second, third] = build_segments();
    let outcome = read_bytes(&[&first[..], &third].concat()).assert_one_problem("segment 2");
    assert!(!outcome.records[0].is_whole);
    read_bytes(&second).assert_one_problem("segment 1");
    assert!(
        read_all(&create_reader(&first, ReadOptions { join_segments: false, ..create_read_options(1) }))
            .assert_no_problems()
            .records[0]
            .is_whole
    );
}

#[test]
fn cyclic_segment_references_are_problems() {
    let cycle = [("<urn:a>", "<urn:b>", "2"), ("<urn:b>", "<urn:a>", "2"), ("<urn:c>", "<urn:c>", "1")];
    let bytes = cycle.map(|(id, origin, number)| build_continuation(id, origin, number, &[], b"x")).concat();
    let outcome = read_bytes(&[bytes, build_raw_record("resource", "after", &[], b"")].concat());
    assert_eq!((outcome.problems.len(), outcome.uris()[3]), (3, "after"));
}

/// Compresses `record` into a gzip member with wget's `sl` extra field.
fn compress_with_size_field(record: &[u8]) -> Vec<u8> {
    let member = compress_gzip(record);
    let sizes = [member.len() + 14, record.len()].map(|size| (size as u32).to_le_bytes()).concat();
    [&member[..3], &[4], &member[4..10], b"\x0c\0sl\x08\0", &sizes, &member[10..]].concat()
}

#[test]
fn the_segment_search_limit_excludes_skipped_bytes() {
    let mut random_bytes = vec![0; 1 << 20];
    fastrand::Rng::with_seed(16).fill(&mut random_bytes);
    let filler = build_raw_record("resource", "filler.mp4", &[], &random_bytes);
    let [first, second, third] = build_segments();
    let compressors: [(Compressor, bool); 3] =
        [(<[u8]>::to_vec, true), (compress_with_size_field, true), (compress_gzip, false)];
    for (compress, is_skippable) in compressors {
        let sandbox = Sandbox::new();
        sandbox.write(&format_file_name(0), &first);
        sandbox.write(&format_file_name(1), [&filler, &filler, &second].map(|record| compress(record)).concat());
        sandbox.write(&format_file_name(2), [&filler, &filler, &third].map(|record| compress(record)).concat());
        let limited_outcome = read_all(&create_sandbox_reader(&sandbox, &[&format_file_name(0)], 400_000));
        assert_eq!(
            (if is_skippable {
                limited_outcome.assert_no_problems()
            } else {
                limited_outcome.assert_one_problem("patience")
            })
            .records[0]
                .is_whole,
            is_skippable
        );
        // The limit is below the size of both files, but resets when a segment is found.
        assert_eq!(
            read_all(&create_sandbox_reader(&sandbox, &[&format_file_name(0)], 3_500_000)).assert_no_problems().records
                [0]
            .block,
            build_block()
        );
    }
}

#[test]
fn the_segment_search_limit_applies_in_one_gzip_stream_and_resets_only_on_success() {
    let [first, second, third] = build_segments();
    let filler: Vec<_> = generate_entries(17, 60, 80_000).iter().map(build_warc_record).collect();
    let orphans = (0..20).flat_map(|number| build_continuation("<urn:x>", &format!("<urn:x{number}>"), "2", &[], b"x"));
    let records = [&filler[..], &[second, third]].concat();
    for sibling in [compress_gzip(&records.concat()), records.iter().flat_map(|record| compress_gzip(record)).collect()]
    {
        let sandbox = Sandbox::new();
        sandbox.write(&format_file_name(0), orphans.clone().chain(first.clone()).collect::<Vec<_>>());
        sandbox.write(&format_file_name(1), sibling);
        let problems =
            |patience| read_all(&create_sandbox_reader(&sandbox, &[&format_file_name(0)], patience)).problems;
        assert!(problems(400_000)[20].message.contains("patience"));
        assert_eq!(problems(4_000_000).len(), 20);
    }
}

#[test]
fn continuations_join_only_one_first_segment() {
    let [first, second, third] = build_segments();
    let outcome =
        read_bytes(&[first.clone(), first, second, third].concat()).assert_one_problem("the id of an earlier one");
    assert_eq!((outcome.records[0].is_whole, outcome.records[1].is_whole), (true, false));
}

#[test]
fn segments_are_joined_across_the_entries_of_a_compressed_tar_file() {
    let [first, second, third] = build_segments();
    let files = [("1.warc", &*first), ("index.html", GARBLED_PAGE), ("2", &second), ("3.warc", &third)];
    assert_eq!(read_bytes(&compress_gzip(&build_tar(&files))).assert_no_problems().records[0].block, build_block());
}

#[test]
fn segments_are_found_after_every_file_was_searched_for_a_missing_one() {
    let (sandbox, orphan_count) = (Sandbox::new(), 300);
    for serial in 0..orphan_count {
        sandbox.write(
            &format_file_name(serial),
            build_continuation("<urn:x>", &format!("<urn:x{serial}>"), "2", &[], b"x"),
        );
    }
    (orphan_count..)
        .zip(build_segments())
        .for_each(|(serial, segment)| drop(sandbox.write(&format_file_name(serial), segment)));
    let outcome = read_all(&create_sandbox_reader(&sandbox, &[""], 1 << 30));
    assert_eq!((outcome.problems.len(), &outcome.records[orphan_count].block), (orphan_count, &build_block()));
}
