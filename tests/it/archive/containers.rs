//! Valid archives in every container format.

use std::io::Read;
use std::ops::ControlFlow;

use mojiscope::archive::{Event, Locator, ReadOptions};

use super::fixtures::*;
use crate::support::{Sandbox, build_raw_record, compress_gzip};

#[test]
fn every_container_gives_the_same_records_at_any_thread_count() {
    for ContainerFixture { name, bytes, .. } in &*LARGE_CONTAINERS {
        let single_threaded = read_all(&create_reader(bytes, create_read_options(1)));
        assert_eq!(single_threaded.problems, [], "{name}");
        assert!(single_threaded.entries() == *LARGE_ENTRIES, "{name}");
        assert!(read_all(&create_reader(bytes, create_read_options(5))) == single_threaded, "{name}");
    }
}

#[test]
fn stdin_and_a_file_give_the_same_records() {
    let sandbox = Sandbox::new();
    for ContainerFixture { name, bytes, .. } in &*LARGE_CONTAINERS {
        sandbox.write("input", bytes);
        let list_records = |input, stdin| {
            let rows =
                sandbox.run_with_stdin(&["list", "--format", "jsonl", input], stdin).assert_exit_code(0).rows("record");
            rows.into_iter().map(|row| (row["uri"].clone(), row["locator"].clone())).collect::<Vec<_>>()
        };
        assert_eq!(list_records("-", bytes), list_records("input", b""), "{name}");
    }
}

#[test]
fn every_locator_resolves_to_its_record() {
    for ContainerFixture { name, bytes, .. } in &*LARGE_CONTAINERS {
        let reader = create_reader(bytes, create_read_options(2));
        for captured in read_all(&reader).records.iter().rev().step_by(11) {
            let locator: Locator = captured.locator.to_string().parse().unwrap();
            let fetched = reader.fetch(0, locator).unwrap();
            assert!(fetched.as_record().block == captured.block && fetched.as_record().locator == locator, "{name}");
            let mut streamed = Vec::new();
            reader.stream(0, locator).unwrap().read_to_end(&mut streamed).unwrap();
            assert!(streamed == captured.block || *name == "funnelback", "{name}");
        }
        for offset in [u64::MAX, u64::MAX - 1, 1 << 63, bytes.len() as u64] {
            assert!(reader.fetch(0, Locator::at(offset)).is_err(), "{name}");
        }
    }
}

#[test]
fn a_record_has_member_bytes_only_if_it_is_alone_in_its_member() {
    let records: Vec<_> = generate_entries(2, 3, 1000).iter().map(build_warc_record).collect();
    let own_member = compress_gzip(&records[0]);
    let outcome =
        read_bytes(&[own_member.clone(), compress_gzip(&records[1..].concat())].concat()).assert_no_problems();
    let members: Vec<_> = outcome.records.into_iter().map(|captured| (captured.stored_len, captured.member)).collect();
    assert_eq!(members, [(Some(own_member.len() as u64), Some(own_member)), (None, None), (None, None)]);
}

#[test]
fn an_archive_stored_in_a_record_stays_a_payload() {
    let inner = generate_entries(3, 100, 80_000);
    let compressors: [Compressor; 2] = [<[u8]>::to_vec, compress_gzip];
    for compress in compressors {
        let mut outer = generate_entries(4, 5, 1000);
        outer[2].1.extend(inner.iter().flat_map(|entry| compress(&build_warc_record(entry))));
        let bytes: Vec<u8> = outer.iter().flat_map(|entry| compress(&build_warc_record(entry))).collect();
        assert!(read_all(&create_reader(&bytes, create_read_options(4))).assert_no_problems().entries() == outer);
    }
}

#[test]
fn an_unneeded_block_is_not_buffered_but_can_be_streamed() {
    let mut entries = generate_entries(5, 3, 1000);
    entries[1] =
        ("http://a.example/film.mp4".into(), [b"HTTP/1.1 200 OK\r\n\r\n", &*b"frame".repeat(2 << 20)].concat());
    for ContainerFixture { name, bytes, .. } in
        build_all_containers(&entries).into_iter().filter(|container| !container.name.contains("deflated"))
    {
        let reader = create_reader(&bytes, create_read_options(2));
        let outcome = read_all(&reader).assert_no_problems();
        let video = &outcome.records[1];
        assert!(!video.is_whole && video.block == entries[1].1[..64 << 10], "{name}");
        assert_eq!(outcome.entries()[2], entries[2], "{name}");
        let mut streamed = Vec::new();
        reader.stream(0, video.locator).unwrap().read_to_end(&mut streamed).unwrap();
        assert!(streamed == entries[1].1 || name == "funnelback", "{name}");
    }
}

#[test]
fn irregular_headers_and_record_terminators_are_accepted() {
    let irregular = "\u{feff}WARC/0.18\nWARC-Type: Response\nWARC-Target-URI: <a b>\nContent-Length: 1\n\n1\n\n\n\
               warc/1.0\r\nwarc-type: resource\r\nWARC-Target-URI:\r\n  folded\r\ncontent-length:\r\n\t1\r\n\r\n2\
               WARC/1.1\r\nWARC-Type: conversion\r\nWARC-Target-URI: last\r\nContent-Length: 0\r\n\r\n";
    let expected = [("a b", "1"), ("folded", "2"), ("last", "")].map(|(uri, block)| (uri.to_owned(), block.into()));
    assert_eq!(read_bytes(irregular.as_bytes()).assert_no_problems().entries(), expected);
    assert_eq!(read_bytes(&compress_gzip(b"")).assert_no_problems().entries(), []);
}

#[test]
fn a_gzip_payload_is_not_detected_as_a_funnelback_block() {
    let file = compress_gzip(b"a download");
    assert_eq!(
        read_bytes(&build_raw_record("resource", "http://a.example/a.gz", &[], &file)).assert_no_problems().records[0]
            .block,
        file
    );
}

#[test]
fn the_sink_can_stop_early_and_progress_sums_to_the_input_size() {
    let bytes: Vec<u8> = LARGE_ENTRIES.iter().flat_map(|entry| compress_gzip(&build_warc_record(entry))).collect();
    let (reader, mut progress) = (create_reader(&bytes, ReadOptions::default()), 0);
    let first = reader.read(&RecordCapturer, |event| match event {
        Event::Record(captured) => ControlFlow::Break(captured.uri),
        _ => ControlFlow::Continue(()),
    });
    assert_eq!(first, ControlFlow::Break("http://a.example/0".into()));
    let _: ControlFlow<()> = reader.read(&RecordCapturer, |event| {
        progress += if let Event::Progress(bytes) = event { bytes } else { 0 };
        ControlFlow::Continue(())
    });
    assert_eq!(progress, bytes.len() as u64);
}

/// Decompresses the gzip members in `bytes` with miniz_oxide, up to the first invalid one.
fn inflate_with_miniz(mut bytes: &[u8]) -> Vec<u8> {
    use miniz_oxide::inflate::stream::{InflateState, inflate};
    use miniz_oxide::{DataFormat, MZFlush, MZStatus};
    let (mut output, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    while let [0x1f, 0x8b, 8, flags, _, _, _, _, _, _, ref rest @ ..] = *bytes {
        bytes = rest;
        if flags & 4 != 0 {
            bytes = &bytes[2 + usize::from(u16::from_le_bytes([bytes[0], bytes[1]]))..];
        }
        for _ in 0..(flags & (8 | 16)).count_ones() {
            bytes = &bytes[bytes.iter().position(|&byte| byte == 0).unwrap() + 1..];
        }
        bytes = &bytes[usize::from(flags & 2)..];
        let mut state = InflateState::new_boxed(DataFormat::Raw);
        loop {
            let step = inflate(&mut state, bytes, &mut buffer, MZFlush::None);
            output.extend_from_slice(&buffer[..step.bytes_written]);
            bytes = &bytes[step.bytes_consumed..];
            match step.status {
                Ok(MZStatus::Ok) => {}
                Ok(_) => break,
                Err(_) => return output,
            }
        }
        bytes = bytes.get(8..).unwrap_or_default();
    }
    output
}

/// Set `MOJISCOPE_ARCHIVES` to a directory to also compare all gzip archives in it.
#[test]
fn decompression_matches_miniz_oxide() {
    let directories = std::env::var("MOJISCOPE_ARCHIVES").into_iter().chain([crate::support::get_corpus_path("")]);
    let files = mojiscope::archive::Input::expand(directories.map(mojiscope::archive::Input::path));
    let corpus_archives =
        files.iter().map(|file| (file.name().to_string(), std::fs::read(file.as_path().unwrap()).unwrap()));
    let plain: Vec<u8> = generate_entries(6, 40, 80_000).iter().flat_map(build_warc_record).collect();
    let generated_archives = [0, 1, 6, 10].map(|level| {
        let member = compress_gzip(&plain);
        let deflated = miniz_oxide::deflate::compress_to_vec(&plain, level);
        (format!("level {level}"), [&member[..10], &deflated, &member[member.len() - 8..]].concat())
    });
    for (name, bytes) in corpus_archives.chain(generated_archives).filter(|(_, bytes)| bytes.starts_with(b"\x1f\x8b")) {
        let create_unjoined_options = || ReadOptions { join_segments: false, ..create_read_options(2) };
        let actual = read_all(&create_reader(&bytes, create_unjoined_options()));
        let expected = read_all(&create_reader(&inflate_with_miniz(&bytes), create_unjoined_options()));
        // The results differ from the first corrupt member on, because the miniz_oxide path ignores checksums.
        let corruption_offset = actual.problems.first().map_or(u64::MAX, |problem| problem.offset);
        let valid_count =
            actual.records.iter().take_while(|captured| captured.locator.offset < corruption_offset).count();
        assert!(actual.entries()[..valid_count] == expected.entries()[..valid_count], "{name}");
        assert!(corruption_offset < u64::MAX || valid_count == expected.records.len(), "{name}");
    }
}
