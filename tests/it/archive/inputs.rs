//! Directories, loose pages, and files that are neither page nor archive.

use mojiscope::archive::{Format, Input, Reader};
use zip::CompressionMethod;

use super::fixtures::*;
use crate::support::{CLEAN_PAGE, Sandbox, build_archive, build_raw_record, compress_gzip};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0";

fn read_path(sandbox: &Sandbox, name: &str) -> ReadOutcome {
    read_all(&Reader::new([Input::path(sandbox.path(name))], create_read_options(3)))
}

#[test]
fn a_directory_is_read_in_order_and_skipped_files_are_counted() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..200).map(|number| format!("{:02}/{number:03}", number / 10)).collect();
    for name in names.iter().rev() {
        sandbox.write(&format!("crawl/{name}.warc.gz"), build_archive(&[(name, CLEAN_PAGE)]));
    }
    sandbox.write("crawl/logo.png", PNG);
    sandbox.write("crawl/index.cdx", " CDX N b a m s k r M S V g\n");
    sandbox.write("crawl/index.cdxj.gz", compress_gzip(b"example,a)/ 20260101000000 {}\n"));
    sandbox.write("crawl/notes.zip", build_zip(&[("logo.png", PNG)], CompressionMethod::Stored));
    sandbox.write("crawl/lock", "");
    sandbox.write("crawl/fetch.py", "PAGE = '<html><body>Hello'\n");
    sandbox.write("crawl/README.rst", "<p align=center>Notes</p>\n");
    #[cfg(unix)]
    for (link, target) in [("crawl/00/loop", "crawl"), ("crawl/again", "crawl/01")] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    let outcome = read_path(&sandbox, "crawl").assert_no_problems();
    assert_eq!((outcome.uris(), outcome.skipped), (names.iter().map(String::as_str).collect(), 7));
}

#[test]
fn saved_pages_are_one_record_each() {
    let sandbox = Sandbox::new();
    let with_http_header = [b"HTTP/2 200\r\ncontent-type: text/html\r\n\r\n", CLEAN_PAGE].concat();
    let utf16: Vec<u8> = "\u{feff}<p>café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let quoting = [b"<pre>\n", &*build_raw_record("resource", "quoted", &[], b"")].concat();
    let pages = [
        ("curl", &*with_http_header),
        ("index.php?t=1", CLEAN_PAGE),
        ("notes.txt", b"plain"),
        ("quoting", &quoting),
        ("wide", &utf16),
    ];
    pages.iter().for_each(|(name, bytes)| drop(sandbox.write(&format!("site/{name}"), bytes)));
    sandbox.write("site/zipped.gz", compress_gzip(CLEAN_PAGE));
    let outcome = read_path(&sandbox, "site").assert_no_problems();
    let expected: Vec<_> =
        pages.iter().chain(&[("zipped.gz", CLEAN_PAGE)]).map(|&(name, bytes)| (name.into(), bytes.into())).collect();
    assert_eq!(outcome.entries(), expected);
    assert!(outcome.records.iter().all(|captured| captured.format == Format::Loose && captured.is_whole));
}

#[test]
fn a_named_file_that_cannot_be_read_is_a_problem() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("directory")).unwrap();
    let files = [("empty", &b""[..]), ("logo.png", PNG), ("words", b"some words"), ("error.warc.gz", CLEAN_PAGE)];
    files.iter().for_each(|(name, bytes)| drop(sandbox.write(name, bytes)));
    for (name, expected_message) in [
        ("absent", "cannot be opened"),
        ("directory", "no files"),
        ("empty", "empty"),
        ("logo.png", "not a web archive"),
        ("words", "not a web archive"),
        ("error.warc.gz", "despite its name"),
    ] {
        assert_eq!(read_path(&sandbox, name).assert_one_problem(expected_message).records, [], "{name}");
    }
}

#[test]
fn an_archive_with_a_corrupt_start_is_neither_skipped_nor_a_page() {
    let entries = generate_entries(15, 4, 3000);
    for container in
        build_all_containers(&entries).into_iter().filter(|container| container.entry_end_offsets.is_some())
    {
        for (name, len) in [("crawl/unnamed", 4), ("crawl/unnamed", 150), ("crawl/named.warc", 400)] {
            let (sandbox, mut bytes) = (Sandbox::new(), container.bytes.clone());
            bytes[..len.min(container.entry_end_offsets.as_ref().unwrap()[0] - 5)].fill(0);
            sandbox.write(name, bytes);
            assert!(
                read_path(&sandbox, "crawl").assert_one_problem("lost").entries() == entries[1..],
                "{} {len}",
                container.name
            );
        }
    }
}

#[test]
fn file_that_shrinks_after_listing_is_a_problem() {
    let records: Vec<_> = generate_entries(18, 4, 3000).iter().map(build_warc_record).collect();
    let members: Vec<_> = records.iter().map(|record| compress_gzip(record)).collect();
    let page = vec![CLEAN_PAGE.to_vec(); 4];
    for chunks in [records, members, page] {
        for kept_count in [0, 2] {
            let sandbox = Sandbox::new();
            let reader = Reader::new([Input::path(sandbox.write("input", chunks.concat()))], create_read_options(2));
            sandbox.write("input", chunks[..kept_count].concat());
            read_all(&reader).assert_one_problem("shrank");
        }
    }
}

#[test]
fn loose_text_files_get_the_media_type_of_their_extension() {
    let sandbox = Sandbox::new();
    let expected = [
        ("a.csv", "text/csv"),
        ("b.tsv", "text/tab-separated-values"),
        ("c.md", "text/markdown"),
        ("d.vtt", "text/vtt"),
        ("e.ics", "text/calendar"),
        ("f.svg", "image/svg+xml"),
    ];
    expected.iter().for_each(|(name, _)| drop(sandbox.write(&format!("site/{name}"), "café")));
    let rows = sandbox.run(&["list", "--format", "jsonl", "site"]).assert_exit_code(0).rows("record");
    let actual: Vec<_> =
        rows.iter().map(|row| (row["uri"].as_str().unwrap(), row["media_type"].as_str().unwrap())).collect();
    assert_eq!(actual, expected);
}

#[test]
fn arc_ftp_text_entries_are_pages() {
    let entries = [("README", "text/plain"), ("a.txt", "no-type"), ("a.png", "image/png")]
        .map(|(path, media_type)| format!("ftp://a.example/{path} 192.0.2.1 20260101000000 {media_type} 5\nnotes\n"));
    let run = Sandbox::new().run_with_stdin(&["scan", "--format", "jsonl", "-"], entries.concat().as_bytes());
    let summary = run.assert_exit_code(0).summary();
    assert_eq!((&summary["pages"], &summary["skipped"]["not-text"]), (&2.into(), &1.into()));
}

#[test]
fn unsupported_container_in_a_directory_is_a_problem() {
    let files = [
        ("download", &b"7z\xbc\xaf\x27\x1c\0\x04"[..], "(7z) is not supported"),
        ("site.rar", b"Rar!\x1a\x07\x01\0", "(RAR) is not supported"),
        ("page.mhtml", b"MIME-Version: 1.0\r\n\r\n<html>", "(mhtml) is not supported"),
        ("crawl.warc.br", b"\x1b\x03\0", "(Brotli) is not supported"),
        ("page.gz", &compress_gzip(&compress_gzip(CLEAN_PAGE)), "compressed twice"),
        ("site.zip", PNG, "despite its name"),
        ("site.tar", PNG, "tar file is truncated or corrupt"),
    ];
    for (name, content, message) in files {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("site/{name}"), content);
        read_path(&sandbox, "site").assert_one_problem(message);
    }
}

#[test]
fn skipped_files_are_named() {
    let sandbox = Sandbox::new();
    (0..5).for_each(|index| drop(sandbox.write(&format!("site/{index}.png"), PNG)));
    sandbox.write(
        "site/a.zip",
        build_zip(&[("index.html", CLEAN_PAGE), ("b.pdf", b"%PDF-1.7")], CompressionMethod::Stored),
    );
    sandbox.write("site/c.docx", build_zip(&[("word/document.xml", b"<w:document/>")], CompressionMethod::Stored));
    let run = sandbox.run(&["scan", "--format", "jsonl", "site"]).assert_exit_code(0);
    let summary = run
        .assert_stderr_contains("c.docx")
        .assert_stderr_contains("a.zip/b.pdf")
        .assert_stderr_contains("2.png and 2 more .png")
        .summary();
    assert_eq!((&summary["pages"], &summary["skipped"]["other-file"]), (&1.into(), &7.into()));
}

#[test]
fn a_funnelback_store_is_found_by_its_stem() {
    let sandbox = Sandbox::new();
    let block = [b"Content-Type: text/html\n\n", CLEAN_PAGE].concat();
    sandbox.write(
        "funnelback-web-crawl.warc",
        build_raw_record("response", "http://a.example/", &[], &compress_gzip(&block)),
    );
    let outcome = read_path(&sandbox, "funnelback-web-crawl").assert_no_problems();
    assert_eq!((&outcome.records[0].block, outcome.records[0].format), (&block, Format::Funnelback));
}
