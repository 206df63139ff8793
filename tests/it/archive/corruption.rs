//! Truncated and corrupt archives: no panic, no spurious record, no silent loss, and the same rows at any thread count.

use std::ops::Range;

use mojiscope::archive::ReadOptions;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::fixtures::*;
use crate::support::{Sandbox, build_raw_record, check_property, compress_gzip};

/// An edit of an archive's bytes.
#[derive(Clone, Debug)]
enum Corruption {
    FlipBit(u8),
    Overwrite(Vec<u8>),
    Delete(usize),
    Insert(Vec<u8>),
}

/// Generates a corruption and its position.
fn generate_corruption() -> impl Strategy<Value = (Corruption, Index)> {
    let corruption = prop_oneof![
        (0..8_u8).prop_map(Corruption::FlipBit),
        vec(any::<u8>(), 1..300).prop_map(Corruption::Overwrite),
        vec(Just(0), 1..300).prop_map(Corruption::Overwrite),
        (1..300_usize).prop_map(Corruption::Delete),
        vec(any::<u8>(), 1..300).prop_map(Corruption::Insert),
    ];
    (corruption, any::<Index>())
}

/// Applies `corruption` to `bytes` at `position`, and returns the affected range of the original bytes.
fn corrupt_bytes(bytes: &mut Vec<u8>, (corruption, position): &(Corruption, Index)) -> Range<usize> {
    let start = position.index(bytes.len());
    let affected_len = match corruption {
        Corruption::FlipBit(_) | Corruption::Insert(_) => 1,
        Corruption::Overwrite(replacement) => replacement.len(),
        Corruption::Delete(len) => *len,
    };
    let range = start..bytes.len().min(start + affected_len);
    match corruption {
        Corruption::FlipBit(bit) => bytes[start] ^= 1 << bit,
        Corruption::Overwrite(replacement) => bytes[range.clone()].copy_from_slice(&replacement[..range.len()]),
        Corruption::Delete(_) => drop(bytes.drain(range.clone())),
        Corruption::Insert(inserted) => drop(bytes.splice(start..start, inserted.iter().copied())),
    }
    range
}

fn assert_recovery(
    entries: &[Entry],
    container: &ContainerFixture,
    outcome: &ReadOutcome,
    corrupted_range: Range<usize>,
    case: &str,
) {
    let actual = outcome.entries();
    // An uncompressed header has no checksum, so corruption may change its URI.
    let is_same_entry = |a: &Entry, b: &Entry| a.1 == b.1 && (a.0 == b.0 || container.name == "funnelback");
    let spurious_count =
        actual.iter().filter(|entry| !entries.iter().any(|original| is_same_entry(entry, original))).count();
    assert!(
        spurious_count <= if container.has_checksum && container.name != "funnelback" { 0 } else { 2 },
        "{case}: spurious records"
    );
    assert!(outcome.records.is_sorted_by(|a, b| a.locator < b.locator), "{case}: order");
    assert!(actual.len() == entries.len() || !outcome.problems.is_empty(), "{case}: silent loss");
    let Some(ends) = &container.entry_end_offsets else { return };
    for (index, entry) in entries.iter().enumerate() {
        let start = index.checked_sub(1).map_or(0, |before| ends[before]);
        // An ARC entry's end is known only by the line that follows it.
        let end = ends[index] + if container.name == "arc" { 5 } else { 0 };
        let is_intact =
            end <= corrupted_range.start || start >= corrupted_range.end + usize::from(container.name == "arc");
        assert!(
            !is_intact || actual.contains(entry),
            "{case}: lost {index} ({corrupted_range:?}): {:?}",
            outcome.problems
        );
    }
}

#[test]
fn corruption_loses_only_the_affected_records() {
    let entries = generate_entries(7, 12, 3000);
    for container in build_all_containers(&entries) {
        check_property(60, generate_corruption(), |corruption| {
            let mut bytes = container.bytes.clone();
            let corrupted_range = corrupt_bytes(&mut bytes, &corruption);
            assert_recovery(&entries, &container, &read_bytes(&bytes), corrupted_range, container.name);
        });
    }
}

#[test]
fn truncation_keeps_all_preceding_records() {
    let entries = generate_entries(8, 12, 3000);
    for container in build_all_containers(&entries) {
        check_property(40, 1..container.bytes.len(), |truncated_len| {
            let (outcome, case) =
                (read_bytes(&container.bytes[..truncated_len]), format!("{}, cut at {truncated_len}", container.name));
            assert!(entries.starts_with(&outcome.entries()), "{case}");
            let Some(ends) = &container.entry_end_offsets else { return };
            assert!(outcome.records.len() >= ends.partition_point(|&end| end <= truncated_len), "{case}");
            // Truncation between records leaves a valid archive.
            let is_between = ends.iter().any(|&end| (end - 4..=end).contains(&truncated_len));
            assert!(is_between || outcome.problems.len() == 1, "{case}: {:?}", outcome.problems);
        });
    }
}

#[test]
fn damage_in_a_large_file_gives_the_same_rows_at_any_thread_count() {
    for container in &*LARGE_CONTAINERS {
        check_property(1, (generate_corruption(), vec(generate_corruption(), 8)), |(first, others)| {
            let (mut bytes, case) = (container.bytes.clone(), container.name);
            let corrupted_range = corrupt_bytes(&mut bytes, &first);
            assert_recovery(&LARGE_ENTRIES, container, &read_bytes(&bytes), corrupted_range, case);
            for corruption in &others {
                corrupt_bytes(&mut bytes, corruption);
            }
            assert!(
                read_all(&create_reader(&bytes, create_read_options(1)))
                    == read_all(&create_reader(&bytes, create_read_options(7))),
                "{case}"
            );
        });
    }
}

#[test]
fn a_wrong_length_loses_one_record() {
    let mut entries = generate_entries(10, 5, 3000);
    entries.push(("http://a.example/filler".into(), b"HTTP/1.1 200 OK\r\n\r\n".repeat(100_000)));
    for (uri, error) in [("page", -200), ("page", 200), ("page", 1 << 40), ("page", 1 << 30), ("film.mp4", 1_500_000)] {
        let mut records: Vec<_> = entries.iter().map(build_warc_record).collect();
        records.insert(
            2,
            build_raw_record("response", uri, &[("Content-Length", &(1000_i64 + error).to_string())], &[b'x'; 1000]),
        );
        let members: Vec<_> = records.iter().map(|record| compress_gzip(record)).collect();
        for bytes in [records.concat(), members.concat(), compress_gzip(&records.concat())] {
            let outcome = read_bytes(&bytes).assert_one_problem(uri);
            assert!(outcome.entries() == entries, "{uri} {error}");
        }
    }
}

#[test]
fn a_problem_reports_the_offset_and_the_lost_byte_count() {
    let mut members: Vec<_> =
        generate_entries(11, 3, 3000).iter().map(|entry| compress_gzip(&build_warc_record(entry))).collect();
    let (start, len) = (members[0].len(), members[1].len());
    members[1][len - 6] ^= 1;
    let loss = format!("{len} bytes lost, up to the next record at offset {}", start + len);
    let message = format!("wrong checksum), in the record of http://a.example/1; {loss}");
    let reader = create_reader(&members.concat(), create_read_options(1));
    let outcome = read_all(&reader).assert_one_problem(&message);
    assert_eq!((outcome.problems[0].offset, outcome.records.len()), (start as u64, 2));
    assert!(reader.fetch(0, mojiscope::archive::Locator::at(start as u64)).is_err());
}

#[test]
fn a_stream_that_fails_its_checksum_yields_no_records() {
    let block = b"HTTP/1.1 200 OK\r\n\r\n".repeat(30_000);
    // 70 records exceed the reader's buffer, so it must verify the checksum by reading ahead.
    for count in [3, 70] {
        let mut bytes = compress_gzip(&build_raw_record("response", "page", &[], &block).repeat(count));
        let checksum = bytes.len() - 6;
        bytes[checksum] ^= 1;
        bytes.extend(compress_gzip(&build_raw_record("response", "after", &[], b"")));
        let reader = create_reader(&bytes, create_read_options(2));
        assert_eq!(read_all(&reader).assert_one_problem("wrong checksum").uris(), ["after"]);
        assert!(reader.fetch(0, "0".parse().unwrap()).is_err());
    }
}

#[test]
fn a_truncated_record_does_not_yield_the_records_in_its_payload() {
    let mut outer = generate_entries(12, 3, 1000);
    outer[2].1.extend(generate_entries(13, 40, 8000).iter().flat_map(|entry| compress_gzip(&build_warc_record(entry))));
    let compress_stored =
        |entry| sirocco::compress(sirocco::Format::Gzip, sirocco::deflate::Level::NONE, &build_warc_record(entry));
    let bytes: Vec<u8> = outer.iter().flat_map(compress_stored).collect();
    assert_eq!(read_bytes(&bytes[..bytes.len() - 5000]).assert_one_problem("truncated").entries(), outer[..2]);
}

#[test]
fn corrupt_stdin_is_recovered_like_a_file() {
    let intact = &LARGE_CONTAINERS.iter().find(|container| container.name == "gzip").unwrap().bytes;
    check_property(1, vec(generate_corruption(), 8), |corruptions| {
        let mut bytes = intact.clone();
        for corruption in &corruptions {
            corrupt_bytes(&mut bytes, corruption);
        }
        let (expected, run) = (
            read_bytes(&bytes),
            Sandbox::new().run_with_stdin(&["list", "--format", "jsonl", "-"], &bytes).assert_exit_code(2),
        );
        assert_eq!(
            (run.rows("record").len(), run.rows("problem").len()),
            (expected.records.len(), expected.problems.len())
        );
    });
}

#[test]
fn digests_are_checked_on_request() {
    let valid_digest = ("WARC-Block-Digest", "sha1:VGMT4NSHA2AWVOR6EVYXQUGCNSONBWE5");
    let video = b"abc".repeat(1 << 20);
    let records = [("right", &b"abc"[..]), ("wrong", b"abd"), ("wrong.mp4", &video)];
    let bytes = records.map(|(uri, block)| build_raw_record("resource", uri, &[valid_digest], block)).concat();
    assert_eq!(read_bytes(&bytes).assert_no_problems().records.len(), 3);
    let outcome = read_all(&create_reader(&bytes, ReadOptions { verify_digests: true, ..create_read_options(2) }));
    assert_eq!((outcome.uris(), outcome.problems.len()), (vec!["right"], 2));
}

#[test]
fn no_flipped_bit_in_the_directory_of_a_wacz_hides_an_archive() {
    let entries = generate_entries(15, 4, 200);
    let bytes = build_all_containers(&entries).into_iter().find(|container| container.name == "wacz").unwrap().bytes;
    let directory = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap();
    let mut undetected = Vec::new();
    for (offset, bit) in (directory..bytes.len()).flat_map(|offset| (0..8).map(move |bit| (offset, bit))) {
        let mut corrupted = bytes.clone();
        corrupted[offset] ^= 1 << bit;
        let outcome = read_bytes(&corrupted);
        undetected.extend(
            (outcome.problems.is_empty() && outcome.entries() != entries).then_some((bytes.len() - offset, bit)),
        );
    }
    assert_eq!(undetected, [], "undetected flips, as (offset from the end, bit)");
}

#[test]
fn a_wrong_length_that_ends_at_a_blank_line_of_the_next_record_loses_one_record() {
    let entries = generate_entries(16, 2, 3000);
    let next = build_warc_record(&entries[0]);
    for blank_line in memchr::memmem::find_iter(&next, b"\r\n\r\n").take(2) {
        let wrong = build_raw_record("response", "wrong", &[("Content-Length", &(5 + blank_line).to_string())], b"x");
        assert_eq!(
            read_bytes(&[wrong, next.clone(), build_warc_record(&entries[1])].concat())
                .assert_one_problem("wrong")
                .entries(),
            entries
        );
    }
}
