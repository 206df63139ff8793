//! xz, bzip2, and zero padding after compressed data.

use mojiscope::archive::{Limits, ReadOptions};

use super::fixtures::*;
use crate::support::{build_raw_record, compress_gzip};

const CODECS: [Compressor; 2] = [compress_xz, compress_bzip2];

#[test]
fn xz_and_bzip2_are_read_with_any_stream_boundaries() {
    // Larger than one chunk of the parallel reader.
    let expected = generate_entries(20, 40, 80_000);
    let records: Vec<_> = expected.iter().map(build_warc_record).collect();
    for compress in CODECS {
        let per_record = records.iter().flat_map(|record| compress(record)).collect();
        let fixed_size = records.concat().chunks(100_000).flat_map(compress).collect();
        for bytes in [compress(&records.concat()), per_record, fixed_size] {
            let reader = create_reader(&bytes, create_read_options(3));
            let outcome = read_all(&reader).assert_no_problems();
            assert!(outcome.entries() == expected);
            let fetched = reader.fetch(0, outcome.records[30].locator).unwrap();
            assert!(fetched.as_record().block == expected[30].1);
        }
    }
}

#[test]
fn damaged_xz_or_bzip2_stream_loses_only_its_records() {
    let expected = generate_entries(21, 3, 3000);
    for compress in CODECS {
        let mut streams: Vec<_> = expected.iter().map(|entry| compress(&build_warc_record(entry))).collect();
        let intact = streams.concat();
        assert_eq!(read_bytes(&intact[..intact.len() - 100]).assert_one_problem("truncated").entries(), expected[..2]);
        let middle = streams[1].len() / 2;
        streams[1][middle] ^= 1;
        assert_eq!(
            read_bytes(&streams.concat()).assert_one_problem("corrupt").uris(),
            [&expected[0].0, &expected[2].0]
        );
    }
}

#[test]
fn xz_dictionary_over_the_limit_is_a_problem() {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(3)).unwrap();
    std::io::Write::write_all(&mut encoder, &build_raw_record("resource", "page", &[], b"text")).unwrap();
    let options =
        ReadOptions { limits: Limits { max_zstd_window: 64 << 10, ..Limits::default() }, ..create_read_options(1) };
    read_all(&create_reader(&encoder.finish().unwrap(), options)).assert_one_problem("max_zstd_window");
}

#[test]
fn bzip2_bomb_is_a_problem() {
    let header = build_raw_record("resource", "bomb.mp4", &[("Content-Length", "8000000000")], b"");
    let bytes = [compress_bzip2(&header), compress_bzip2(&vec![0; 8 << 20]).repeat(1000)].concat();
    assert!(read_bytes(&bytes).problems.iter().any(|problem| problem.message.contains("max_zip_ratio")));
}

#[test]
fn zero_padding_is_accepted_only_after_the_last_member() {
    let expected = generate_entries(22, 2, 3000);
    let codecs: [Compressor; 4] = [compress_gzip, |bytes| compress_zstd(bytes, b""), compress_xz, compress_bzip2];
    for compress in codecs {
        let [first, second] = [0, 1].map(|index| compress(&build_warc_record(&expected[index])));
        for padding in [vec![0], vec![0; (1 << 20) + 1]] {
            assert_eq!(read_bytes(&[&first[..], &second, &padding].concat()).assert_no_problems().entries(), expected);
            assert_eq!(
                read_bytes(&[&first[..], &padding, &second].concat()).assert_one_problem("stray").entries(),
                expected
            );
            assert_eq!(
                read_bytes(&[&first[..], &second, &padding, b"x"].concat()).assert_one_problem("stray").entries(),
                expected
            );
        }
    }
}

#[test]
fn xz_stream_padding_is_accepted() {
    let expected = generate_entries(23, 2, 3000);
    let streams: Vec<_> = expected.iter().map(|entry| compress_xz(&build_warc_record(entry))).collect();
    assert_eq!(read_bytes(&streams.join(&[0; 8][..])).assert_no_problems().entries(), expected);
}
