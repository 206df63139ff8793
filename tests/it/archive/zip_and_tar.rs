//! Zip, WACZ and tar files of pages, archives and other containers.

use mojiscope::archive::{Input, Reader};
use serde_json::json;
use zip::CompressionMethod::{Deflated, Stored};

use super::fixtures::*;
use crate::support::{CLEAN_PAGE, GARBLED_PAGE, Sandbox, build_archive, compress_gzip};

const URI: &str = "http://a.example/";

fn build_containers(files: &[(&str, &[u8])]) -> Vec<(&'static str, Vec<u8>)> {
    let tar = build_tar(files);
    vec![
        ("stored.zip", build_zip(files, Stored)),
        ("deflated.zip", build_zip(files, Deflated)),
        ("a.zip.gz", compress_gzip(&build_zip(files, Stored))),
        ("a.tgz", compress_gzip(&tar)),
        ("a.tar.xz", compress_xz(&tar)),
        ("a.tar.bz2", compress_bzip2(&tar)),
        ("a.tar.zst", compress_zstd(&tar, b"")),
        ("a.tar", tar),
    ]
}

fn build_wacz(archives: &[(&str, &[u8])], manifest_entries: &[(&str, usize)]) -> Vec<u8> {
    let resources: Vec<_> = manifest_entries.iter().map(|(path, size)| json!({"path": path, "bytes": size})).collect();
    let manifest = json!({"resources": resources}).to_string();
    build_zip(&[archives, &[("datapackage.json", manifest.as_bytes()), ("pages/pages.jsonl", b"{}")]].concat(), Stored)
}

#[test]
fn every_container_is_read_from_a_file_a_directory_and_stdin() {
    let (warc, long_path) = (build_archive(&[(URI, CLEAN_PAGE)]), format!("{}index.html", "directory/".repeat(20)));
    let files =
        [(&*long_path, GARBLED_PAGE), ("logo.png", b"\x89PNG\0\0"), ("._a.warc.gz", b"\0"), ("a.warc.gz", &warc)];
    for (name, bytes) in build_containers(&files) {
        let (sandbox, path) = (Sandbox::new(), format!("site/{name}"));
        sandbox.write(&path, &bytes);
        for (input, expected_uri) in [(&*path, &long_path), ("-", &long_path), ("site", &format!("{name}/{long_path}"))]
        {
            let run = sandbox.run_with_stdin(&["scan", "--format", "jsonl", input], &bytes).assert_exit_code(1);
            let (summary, page) = (run.summary(), &run.rows("page")[0]);
            assert_eq!((&summary["pages"], &summary["skipped"]["other-file"]), (&2.into(), &1.into()), "{name}");
            assert_eq!((&page["uri"], &page["locator"]), (&json!(expected_uri), &json!("1:0")), "{name}");
        }
        assert_eq!(sandbox.run(&["cat", &path, "--at", "0:0"]).assert_exit_code(0).stdout, CLEAN_PAGE);
        assert_eq!(sandbox.run(&["cat", &path, "--at", "1:0"]).assert_exit_code(0).stdout, GARBLED_PAGE);
        sandbox.run(&["cat", &path, "--at", "1:5"]).assert_exit_code(2).assert_stderr_contains("one record");
        sandbox
            .run(&["cat", &path, "--at", "2:0"])
            .assert_exit_code(2)
            .assert_stderr_contains("neither an archive nor a page");
    }
}

#[test]
fn diff_and_extract_address_pages_by_their_path() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "before.zip",
        build_zip(&[("a.html", CLEAN_PAGE), ("b.html", GARBLED_PAGE), ("c.html", CLEAN_PAGE)], Deflated),
    );
    sandbox.write(
        "after.tgz",
        compress_gzip(&build_tar(&[("./c.html", GARBLED_PAGE), ("b.html", GARBLED_PAGE), ("a.html", CLEAN_PAGE)])),
    );
    let changes =
        sandbox.run(&["diff", "--format", "jsonl", "before.zip", "after.tgz"]).assert_exit_code(1).rows("change");
    let verdicts: Vec<_> = changes.iter().map(|row| (&row["uri"], &row["verdict"])).collect();
    assert_eq!(verdicts, [(&json!("c.html"), &json!("harmful"))]);
    sandbox.run(&["extract", "after.tgz", "--uri", "c.html", "-o", "out.warc.gz"]).assert_exit_code(0);
    assert_eq!(sandbox.run(&["cat", "out.warc.gz", "--uri", "c.html"]).assert_exit_code(0).stdout, GARBLED_PAGE);
}

#[test]
fn nested_containers_are_read_and_their_locators_resolve() {
    let build_inner = |uri| build_wacz(&[("archive/data.warc.gz", &build_archive(&[(uri, CLEAN_PAGE)]))], &[]);
    let (first, second) = (build_inner("urn:1"), build_inner("urn:2"));
    let outer = build_wacz(&[("1.wacz", &first), ("2.wacz", &second)], &[("1.wacz", first.len())]);
    assert_eq!(read_bytes(&outer).assert_no_problems().uris(), ["urn:1", "urn:2"]);
    let pages = compress_gzip(&build_tar(&[("index.html", CLEAN_PAGE)]));
    for (name, bytes) in build_containers(&[("all.wacz", &outer), ("pages.tar.gz", &pages)]) {
        let reader = create_reader(&bytes, create_read_options(2));
        let outcome = read_all(&reader).assert_no_problems();
        assert_eq!(outcome.uris(), ["urn:1", "urn:2", "pages.tar.gz/index.html"], "{name}");
        for record in outcome.records {
            assert_eq!(reader.fetch(0, record.locator).unwrap().as_record().block, record.block, "{name}");
        }
    }
}

#[test]
fn nesting_depth_and_total_ratio_are_limited() {
    let nest =
        |depth| (1..depth).fold(build_tar(&[("a.html", CLEAN_PAGE)]), |inner, _| build_tar(&[("a.tar", &inner)]));
    assert_eq!(read_bytes(&nest(4)).assert_no_problems().records.len(), 1);
    read_bytes(&nest(5)).assert_one_problem("nested over the limit of 4");
    let zeros = vec![0; 5 << 20];
    let files = [("1.bin", &*zeros), ("2.bin", &zeros)];
    read_bytes(&compress_gzip(&build_tar(&files))).assert_one_problem("max_zip_ratio");
    read_bytes(&build_zip(&[("a.zip", &build_zip(&files, Deflated))], Deflated)).assert_one_problem("max_zip_ratio");
}

#[test]
fn unreadable_entry_is_a_problem_and_other_entries_are_read() {
    let inner = build_zip(&[("a.html", CLEAN_PAGE)], Stored);
    for (path, content, message) in [
        ("a.7z", &b"7z\xbc\xaf\x27\x1c"[..], "in a.7z: it may contain pages"),
        ("download", &inner, "in download: it is a zip or tar file"),
        ("a.zip", &inner[..50], "in a.zip: the zip file is truncated"),
        ("a.warc", CLEAN_PAGE, "in a.warc: it is not a web archive"),
    ] {
        let outcome = read_bytes(&build_tar(&[(path, content), ("b.html", CLEAN_PAGE)])).assert_one_problem(message);
        assert_eq!(outcome.uris(), ["b.html"]);
    }
}

#[test]
fn truncated_or_corrupt_tar_file_is_a_problem() {
    let tar = build_tar(&[("a.html", CLEAN_PAGE), ("b.html", CLEAN_PAGE)]);
    // Between the entries, in the second header, and in the second page.
    for len in [1024, 1100, 1560] {
        assert_eq!(read_bytes(&tar[..len]).assert_one_problem("truncated").uris(), ["a.html"]);
    }
    let mut zeroed_header = tar.clone();
    zeroed_header[1024..1536].fill(0);
    read_bytes(&zeroed_header).assert_one_problem("corrupt");
    let mut compressed = compress_gzip(&[tar.clone(), vec![0; 1 << 20]].concat());
    let crc_offset = compressed.len() - 6;
    assert_eq!(read_bytes(&compressed[..crc_offset]).assert_one_problem("truncated").records.len(), 2);
    compressed[crc_offset] ^= 1;
    assert_eq!(read_bytes(&compressed).assert_one_problem("wrong checksum").records, []);
    assert_eq!(read_bytes(&tar.repeat(2)).assert_no_problems().records.len(), 4);
}

#[test]
fn wacz_must_match_its_manifest() {
    let warc = build_archive(&[(URI, CLEAN_PAGE)]);
    let (files, listed) = ([("archive/a.warc.gz", &*warc)], ("archive/a.warc.gz", warc.len()));
    assert_eq!(read_bytes(&build_wacz(&files, &[listed])).assert_no_problems().uris(), [URI]);
    let incomplete = build_wacz(&files, &[listed, ("archive/b.warc.gz", 1)]);
    assert_eq!(read_bytes(&incomplete).assert_one_problem("archive/b.warc.gz is listed").uris(), [URI]);
    read_bytes(&build_tar(&[("a.wacz", &incomplete)])).assert_one_problem("in a.wacz: archive/b.warc.gz is listed");
    read_bytes(&build_wacz(&[], &[listed])).assert_one_problem("missing from the WACZ");
    read_bytes(&build_wacz(&files, &[(listed.0, 7)])).assert_one_problem("lists it with 7");
    read_bytes(&build_zip(&[files[0], ("datapackage.json", b"{")], Stored))
        .assert_one_problem("datapackage.json is unreadable");
    let without_archive = Input::bytes("a.wacz", build_wacz(&[], &[]));
    read_all(&Reader::new([without_archive], create_read_options(1))).assert_one_problem("contains no WARC");
}
