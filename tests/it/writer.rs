//! The WARC writer, and the corpus that it builds.

#[path = "../../corpus/source/archives.rs"]
mod archives;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mojiscope::archive::writer::{NewHeader, Safeguards, WriteError, WriteOptions, Writer};
use mojiscope::archive::{Event, Input, Job, OwnedRecord, ReadOptions, Reader, Record, RecordType};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::{CLEAN_PAGE, Sandbox, build_response_record, check_property, compress_gzip, get_corpus_path};

/// Returns every record of `paths`. Panics on any problem or digest mismatch.
pub fn read_records(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Vec<OwnedRecord> {
    struct RecordCollector;
    impl Job for RecordCollector {
        type State = ();
        type Output = OwnedRecord;
        fn state(&self) {}
        fn work(&self, (): &mut (), record: &Record<'_>) -> OwnedRecord {
            record.to_owned_record()
        }
    }
    let options = ReadOptions { verify_digests: true, ..ReadOptions::default() };
    let mut records = Vec::new();
    let _ = Reader::new(paths.into_iter().map(Input::path), options).read::<_, ()>(&RecordCollector, |event| {
        match event {
            Event::Record(record) => records.push(record),
            Event::Problem(problem) => panic!("{problem}"),
            _ => {}
        }
        std::ops::ControlFlow::Continue(())
    });
    records
}

pub fn get_field(record: &OwnedRecord, name: &str) -> Option<String> {
    record.as_record().header.get(name).map(|value| String::from_utf8_lossy(value).into_owned())
}

/// Returns `length` incompressible bytes, determined by `seed`.
pub fn generate_random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn build_resource_header(uri: &str) -> NewHeader {
    let mut header = NewHeader::new("resource").unwrap();
    header.set("WARC-Target-URI", uri).unwrap().set("Content-Type", "application/octet-stream").unwrap();
    header
}

#[test]
fn concurrent_writes_round_trip_in_per_thread_order() {
    let generate_block = || {
        prop_oneof![
        1 => Just(Vec::new()),
        1 => (any::<u64>(), 60_000..150_000_usize).prop_map(|(seed, length)| generate_random_bytes(seed, length)),
        1 => (1..9_usize).prop_map(|count| b"\r\n\r\nWARC/1.1\r\nWARC-Type: resource\r\nContent-Length: 0\r\n\r\n".repeat(count)),
        17 => (any::<u64>(), 0..3000_usize).prop_map(|(seed, length)| generate_random_bytes(seed, length)),
        ]
    };
    for (name, segment) in
        ["a-%s.warc", "a-%s.warc.gz", "a-%s.warc.zst"].into_iter().flat_map(|name| [(name, false), (name, true)])
    {
        check_property(1, (20_000..60_000_u64, vec(vec(generate_block(), 15), 8)), |(max_size, blocks_by_thread)| {
            let written: BTreeMap<String, Vec<Vec<u8>>> =
                (0..).map(|thread| format!("test:{thread}")).zip(blocks_by_thread).collect();

            let sandbox = Sandbox::new();
            let options = WriteOptions { max_size: Some(max_size), segment, ..WriteOptions::default() };
            let writer = Writer::create(sandbox.path(name), options).unwrap();
            std::thread::scope(|scope| {
                let writer = &writer;
                for (uri, blocks) in &written {
                    scope.spawn(move || {
                        blocks.iter().for_each(|block| writer.write(build_resource_header(uri), &block[..]).unwrap())
                    });
                }
            });
            let paths = writer.finish().unwrap();

            assert!(paths.len() > 3 && paths.is_sorted(), "{name}, segment: {segment}");
            assert_eq!(paths, sandbox.list_file_names(".").iter().map(|name| sandbox.path(name)).collect::<Vec<_>>());
            let mut read_blocks: BTreeMap<String, Vec<Vec<u8>>> = BTreeMap::new();
            let mut types = vec![Vec::new(); paths.len()];
            for record in read_records(&paths).iter().map(OwnedRecord::as_record) {
                types[record.input].push(record.header.record_type());
                if record.header.record_type() == RecordType::Resource {
                    read_blocks.entry(record.uri().into_owned()).or_default().push(record.block.to_vec());
                }
            }
            assert!(read_blocks == written, "{name}, segment: {segment}");
            for (path, types) in paths.iter().zip(types) {
                assert_eq!(types[0], RecordType::Warcinfo);
                let is_lone_record = types.len() == 2 && !segment;
                assert!(is_lone_record || path.metadata().unwrap().len() <= max_size, "{path:?}");
            }
        });
    }
}

#[test]
fn a_stream_of_unknown_length_gets_its_length_and_digests() {
    let sandbox = Sandbox::new();
    let (http_header, body) =
        (b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n", generate_random_bytes(1, 5 << 20));
    for name in ["big.warc", "big.warc.gz", "big.warc.zst"] {
        let writer = Writer::create(sandbox.path(name), WriteOptions::default()).unwrap();
        writer.write(NewHeader::response("http://a.example/").unwrap(), http_header.chain(&body[..])).unwrap();
        let records = read_records(writer.finish().unwrap());
        assert!(records[1].as_record().block == [&http_header[..], &body].concat());
        assert!(
            get_field(&records[1], "WARC-Payload-Digest").is_some()
                && get_field(&records[1], "WARC-Block-Digest").is_some()
        );
    }
    assert_eq!(sandbox.list_file_names("."), ["big.warc", "big.warc.gz", "big.warc.zst"]);
}

#[test]
fn a_write_error_poisons_the_writer_and_leaves_no_file() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    let sandbox = Sandbox::new();
    let writer = Writer::create(sandbox.path("a.warc"), WriteOptions::default()).unwrap();
    writer.write(build_resource_header("test:1"), &b"fine"[..]).unwrap();
    assert!(!sandbox.path("a.warc").exists());
    assert!(matches!(
        writer.write(build_resource_header("test:2"), b"start".chain(FailingReader)),
        Err(WriteError::Block(_))
    ));
    assert!(matches!(writer.write(build_resource_header("test:3"), &b"fine"[..]), Err(WriteError::Poisoned)));
    assert!(matches!(writer.finish(), Err(WriteError::Poisoned)));
    assert!(sandbox.list_file_names(".").is_empty());
}

#[cfg(unix)]
#[test]
fn an_input_is_never_replaced_under_any_name() {
    let sandbox = Sandbox::new();
    let input = sandbox.write("in.warc", "precious");
    std::fs::hard_link(&input, sandbox.path("hard.warc")).unwrap();
    std::os::unix::fs::symlink(&input, sandbox.path("soft.warc")).unwrap();
    for name in ["in.warc", "./in.warc", "hard.warc", "soft.warc"] {
        let safeguards = Safeguards { inputs: vec![input.clone()], force: true };
        let writer = Writer::create(sandbox.path(name), WriteOptions { safeguards, ..WriteOptions::default() });
        assert!(matches!(writer, Err(WriteError::IsInput(_))), "{name}");
    }
    assert_eq!(sandbox.read("in.warc"), b"precious");
}

#[test]
fn a_concurrently_created_file_is_not_replaced() {
    let sandbox = Sandbox::new();
    let writer = Writer::create(sandbox.path("a.warc"), WriteOptions::default()).unwrap();
    sandbox.write("a.warc", "theirs");
    assert!(matches!(writer.finish(), Err(WriteError::Exists(_))));
    assert_eq!((sandbox.read("a.warc"), sandbox.list_file_names(".").len()), (b"theirs".to_vec(), 1));
}

#[test]
fn rotation_needs_a_pattern() {
    let options = WriteOptions { max_size: Some(1000), ..WriteOptions::default() };
    assert!(matches!(Writer::create(Sandbox::new().path("a.warc"), options), Err(WriteError::NoPattern(_))));
}

#[test]
fn the_corpus_matches_its_source() {
    let decompress = |path: &Path| {
        let mut bytes = Vec::new();
        flate2::read::MultiGzDecoder::new(std::fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
        bytes
    };
    let sandbox = Sandbox::new();
    for name in archives::build_archives(&sandbox.path("")).unwrap() {
        let is_current = decompress(&sandbox.path(name)) == decompress(get_corpus_path(name).as_ref());
        assert!(is_current, "corpus/{name} is stale: run `cargo run --example corpus`");
    }
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let path = sandbox.write("out.warc", "earlier");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    let safeguards = Safeguards { force: true, ..Safeguards::default() };
    Writer::create(&path, WriteOptions { safeguards, ..WriteOptions::default() }).unwrap().finish().unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn only_a_new_archive_replaces_an_archive() {
    let sandbox = Sandbox::new();
    let warc = build_response_record("http://a.example/", "text/html", CLEAN_PAGE);
    sandbox.write("in.warc", &warc);
    let archives = [
        ("a.warc.gz", compress_gzip(&warc)),
        ("empty.WARC.gz.open", Vec::new()),
        ("corrupt.wacz", b"unreadable".to_vec()),
        ("plain.html", warc.clone()),
        ("gzip", compress_gzip(&warc)),
        ("zstd", zstd::encode_all(&warc[..], 0).unwrap()),
        ("arc", b"filedesc://in.arc 0.0.0.0 20050102030405 text/plain 4\n1 0\n\n".to_vec()),
        ("truncated-zip", b"PK\x03\x04\x14\0".to_vec()),
    ];
    let commands: [&[&str]; 7] = [
        &["scan", "in.warc", "--format=html", "-o"],
        &["scan", "in.warc", "--write-baseline"],
        &["list", "in.warc", "--format=cdxj", "-o"],
        &["cat", "in.warc", "-o"],
        &["diff", "in.warc", "in.warc", "-o"],
        &["report", "--schema", "-o"],
        &["rules", "-o"],
    ];
    for (name, content) in &archives {
        sandbox.write(name, content);
        for command in commands {
            sandbox.run(&[command, &[name]].concat()).assert_exit_code(2).assert_stderr_contains(name);
            assert!(sandbox.read(name) == *content, "{command:?} replaced {name}");
        }
    }
    sandbox.run(&["scan", "-o", "a.warc.gz", "in.warc"]).assert_exit_code(2).assert_stderr_contains("is an archive");
    sandbox.run(&["extract", "in.warc", "-o", "empty.WARC.gz.open", "--force"]).assert_exit_code(0);
    assert_eq!(sandbox.list_file_names(".").len(), archives.len() + 1);
}

#[test]
fn a_report_replaces_an_earlier_report() {
    let (sandbox, input) = (Sandbox::new(), get_corpus_path("wget.warc.gz"));
    for format in ["text", "jsonl", "html", "csv", "markdown", "junit", "sarif", "text"] {
        sandbox.run(&["scan", &input, "--format", format, "-o", "wget.warc.gz.report"]).assert_exit_code(1);
    }
}
