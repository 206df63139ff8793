//! Fixtures for every container format, and a record processor that captures its input.

use std::io::{Cursor, Write};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use mojiscope::archive::{Event, Format, Header, Input, Job, Locator, Problem, ReadOptions, Reader, Record};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::{build_raw_record, compress_gzip};

/// A URI and its block.
pub type Entry = (String, Vec<u8>);

/// Entries that span several chunks of the parallel reader in every container.
pub static LARGE_ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| generate_entries(1, 130, 80_000));
/// [`LARGE_ENTRIES`] in every container, compressed once for all tests.
pub static LARGE_CONTAINERS: LazyLock<Vec<ContainerFixture>> = LazyLock::new(|| build_all_containers(&LARGE_ENTRIES));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CapturedRecord {
    pub uri: String,
    pub block: Vec<u8>,
    pub is_whole: bool,
    pub is_truncated: bool,
    pub format: Format,
    pub locator: Locator,
    pub stored_len: Option<u64>,
    pub member: Option<Vec<u8>>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ReadOutcome {
    pub records: Vec<CapturedRecord>,
    pub problems: Vec<Problem>,
    pub skipped: usize,
}

impl ReadOutcome {
    pub fn entries(&self) -> Vec<Entry> {
        self.records.iter().map(|captured| (captured.uri.clone(), captured.block.clone())).collect()
    }

    pub fn uris(&self) -> Vec<&str> {
        self.records.iter().map(|captured| &*captured.uri).collect()
    }

    /// Asserts that there is exactly one problem, and that its message contains `expected`.
    #[track_caller]
    pub fn assert_one_problem(self, expected: &str) -> Self {
        assert!(
            matches!(&*self.problems, [only] if only.message.contains(expected)),
            "{expected}: {:?}",
            self.problems
        );
        self
    }

    #[track_caller]
    pub fn assert_no_problems(self) -> Self {
        assert_eq!(self.problems, []);
        self
    }
}

/// Captures every record. Requests all blocks except those of `.mp4` URIs.
pub struct RecordCapturer;

impl Job for RecordCapturer {
    type State = ();
    type Output = CapturedRecord;

    fn state(&self) {}

    fn work(&self, (): &mut (), record: &Record<'_>) -> CapturedRecord {
        CapturedRecord {
            uri: record.uri().into_owned(),
            block: record.block.to_vec(),
            is_whole: record.is_whole(),
            is_truncated: record.header.is_truncated(),
            format: record.format,
            locator: record.locator,
            stored_len: record.stored_len,
            member: record.member.map(<[u8]>::to_vec),
        }
    }

    fn needs_block(&self, header: &Header<'_>, _: &[u8]) -> bool {
        !header.target_uri().is_some_and(|uri| uri.ends_with(b".mp4"))
    }
}

pub fn create_read_options(create_read_options: usize) -> ReadOptions {
    ReadOptions { threads: create_read_options, ..ReadOptions::default() }
}

pub fn read_all(reader: &Reader) -> ReadOutcome {
    let mut outcome = ReadOutcome::default();
    let _: ControlFlow<()> = reader.read(&RecordCapturer, |event| {
        match event {
            Event::Record(captured) => outcome.records.push(captured),
            Event::Problem(problem) => outcome.problems.push(problem),
            Event::Skipped(_) | Event::SkippedEntry(..) => outcome.skipped += 1,
            Event::Progress(_) | Event::Finished(_) => {}
        }
        ControlFlow::Continue(())
    });
    outcome
}

/// Creates a reader of `bytes` under a name that implies no format.
pub fn create_reader(bytes: &[u8], options: ReadOptions) -> Reader {
    Reader::new([Input::bytes("input", bytes)], options)
}

pub fn read_bytes(bytes: &[u8]) -> ReadOutcome {
    read_all(&create_reader(bytes, create_read_options(2)))
}

/// Generates `count` responses of up to `max_len` bytes. Half is random, so they deflate to about 50%.
pub fn generate_entries(seed: u64, count: usize, max_len: usize) -> Vec<Entry> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let entry = |number| {
        let mut random_bytes = vec![0; rng.usize(..max_len / 2)];
        rng.fill(&mut random_bytes);
        let text = format!("<p>Paragraph of page {number}, which mentions WARC/1.0 in passing.</p>\n");
        let text = text.repeat(random_bytes.len() / text.len());
        let block =
            [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", text.as_bytes(), &random_bytes, b"."].concat();
        (format!("http://a.example/{number}"), block)
    };
    (0..count).map(entry).collect()
}

pub fn build_warc_record((uri, block): &Entry) -> Vec<u8> {
    build_raw_record("response", uri, &[], block)
}

pub fn build_arc_record((uri, block): &Entry) -> Vec<u8> {
    [format!("{uri} 192.0.2.1 20260101000000 text/html {}\n", block.len()).as_bytes(), block, b"\n"].concat()
}

pub fn compress_zstd(bytes: &[u8], dictionary: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::with_dictionary(Vec::new(), 1, dictionary).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn compress_lz4(bytes: &[u8]) -> Vec<u8> {
    let frame = lz4_flex::frame::FrameInfo::new().content_checksum(true);
    let mut encoder = lz4_flex::frame::FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn build_zip(files: &[(&str, &[u8])], method: CompressionMethod) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn compress_xz(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn compress_bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn build_tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn build_skippable_frame(kind: u8, bytes: &[u8]) -> Vec<u8> {
    [&[kind, 0x2a, 0x4d, 0x18], &(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

/// Entries encoded in one container format.
pub struct ContainerFixture {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// The end offset of each entry, if entries are compressed independently.
    pub entry_end_offsets: Option<Vec<usize>>,
    /// Whether a checksum covers every byte of every block.
    pub has_checksum: bool,
}

pub fn build_all_containers(entries: &[Entry]) -> Vec<ContainerFixture> {
    const DICTIONARY: &[u8] =
        b"WARC/1.1\r\nWARC-Type: response\r\nWARC-Record-ID: HTTP/1.1 200 OK\r\nContent-Type: text/html";
    let build_per_record = |name, has_checksum, encode_entry: &dyn Fn(&Entry) -> Vec<u8>| {
        let mut bytes = Vec::new();
        let entry_end_offsets = entries.iter().map(|entry| {
            bytes.extend(encode_entry(entry));
            bytes.len()
        });
        ContainerFixture { name, entry_end_offsets: Some(entry_end_offsets.collect()), bytes, has_checksum }
    };
    let build_whole_file = |name, bytes| ContainerFixture { name, bytes, entry_end_offsets: None, has_checksum: true };
    let plain: Vec<u8> = entries.iter().flat_map(build_warc_record).collect();
    let (first, second) = entries.split_at(entries.len() / 2);
    let first: Vec<u8> = first.iter().flat_map(|entry| compress_gzip(&build_warc_record(entry))).collect();
    let second: Vec<u8> = second.iter().flat_map(build_warc_record).collect();
    let files = [("datapackage.json", &b"{}"[..]), ("archive/1.warc.gz", &first), ("archive/2.warc", &second)];
    let with_dictionary = entries.iter().flat_map(|entry| compress_zstd(&build_warc_record(entry), DICTIONARY));
    let compress_in_two_frames = |entry| {
        let record = build_warc_record(entry);
        [compress_zstd(&record[..100], b""), compress_zstd(&record[100..], b""), build_skippable_frame(0x50, b"note")]
            .concat()
    };
    vec![
        build_per_record("plain", false, &build_warc_record),
        build_per_record("gzip", true, &|entry| compress_gzip(&build_warc_record(entry))),
        build_per_record("zstd", true, &|entry| compress_zstd(&build_warc_record(entry), b"")),
        build_per_record("lz4", true, &|entry| compress_lz4(&build_warc_record(entry))),
        build_per_record("arc", false, &build_arc_record),
        build_per_record("arc gzip", true, &|entry| compress_gzip(&build_arc_record(entry))),
        build_per_record("funnelback", true, &|(uri, block)| {
            build_raw_record("response", uri, &[], &compress_gzip(block))
        }),
        build_whole_file("one gzip stream", compress_gzip(&plain)),
        build_whole_file("one zstd frame", compress_zstd(&plain, b"")),
        build_whole_file("one lz4 frame", compress_lz4(&plain)),
        build_whole_file("gzip off the borders", plain.chunks(7001).flat_map(compress_gzip).collect()),
        build_whole_file(
            "zstd dictionary",
            build_skippable_frame(0x5d, &compress_zstd(DICTIONARY, b"")).into_iter().chain(with_dictionary).collect(),
        ),
        build_whole_file("zstd split", entries.iter().flat_map(compress_in_two_frames).collect()),
        build_whole_file("wacz", build_zip(&files, CompressionMethod::Stored)),
        build_whole_file("wacz deflated", build_zip(&files, CompressionMethod::Deflated)),
    ]
}

/// A function that compresses one record.
pub type Compressor = fn(&[u8]) -> Vec<u8>;
