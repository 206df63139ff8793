//! `list`, and the selection and indexes that all commands share.

use serde_json::{Value, json};

use crate::support::{
    CLEAN_PAGE, CommandOutput, Sandbox, build_archive, build_raw_record, build_response_record,
    build_response_with_headers, compress_gzip,
};

const HOME_URI: &str = "http://a.example/";
const URI_WITH_SPACE: &str = "http://a.example/two words";

/// Creates a sandbox whose `crawl.warc.gz` has one record of each common type.
fn create_sandbox() -> Sandbox {
    let http = [("Content-Type", "application/http")];
    let records = [
        build_raw_record("warcinfo", "", &[("Content-Type", "application/warc-fields")], b"software: test\r\n"),
        build_raw_record("request", HOME_URI, &http, b"GET / HTTP/1.1\r\n\r\n"),
        build_response_record(HOME_URI, "Text/HTML; charset=utf-8", CLEAN_PAGE),
        build_response_record("http://a.example/logo.png", "image/png", b"\x89PNG"),
        build_raw_record("response", "http://a.example/gone?id=1", &http, b"HTTP/1.1 404 Not Found\r\n\r\n"),
        build_raw_record("resource", URI_WITH_SPACE, &[("Content-Type", "text/plain")], b"words"),
        build_response_record("https://b.example/", "text/html", CLEAN_PAGE),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("crawl.warc.gz", records.iter().flat_map(|record| compress_gzip(record)).collect::<Vec<_>>());
    sandbox
}

fn run_list(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    sandbox.run(&[&["list", "--format", "jsonl"], args].concat())
}

fn get_column(run: &CommandOutput, field: &str) -> Value {
    run.rows("record").iter().map(|row| row[field].clone()).collect()
}

fn list_uris(sandbox: &Sandbox, selection: &[&str]) -> Value {
    get_column(&run_list(sandbox, &[&["crawl.warc.gz"], selection].concat()).assert_exit_code(0), "uri")
}

#[test]
fn every_stored_record_has_a_row_with_the_type_of_its_payload() {
    let run = run_list(&create_sandbox(), &["crawl.warc.gz"]).assert_exit_code(0);
    let types = ["warcinfo", "request", "response", "response", "response", "resource", "response"];
    assert_eq!(get_column(&run, "warc_type"), json!(types));
    let media_types =
        json!(["application/warc-fields", null, "text/html", "image/png", null, "text/plain", "text/html"]);
    assert_eq!(get_column(&run, "media_type"), media_types);
    assert_eq!(run.summary()["records"], 7);
}

#[test]
fn exclude_overrides_include_and_conditions_combine() {
    let sandbox = create_sandbox();
    let patterns = ["--include", r"\.png$", "--include", "^https:", "--include", "gone", "--exclude", "id="];
    assert_eq!(list_uris(&sandbox, &patterns), json!(["http://a.example/logo.png", "https://b.example/"]));
    assert_eq!(list_uris(&sandbox, &["--status", "3xx,400-404"]), json!(["http://a.example/gone?id=1"]));
    assert_eq!(
        list_uris(&sandbox, &["--media-type", "TEXT/*", "--exclude", "^https"]),
        json!([HOME_URI, URI_WITH_SPACE])
    );
    assert_eq!(list_uris(&sandbox, &["--uri", HOME_URI, "--warc-type", "request"]), json!([HOME_URI]));
    assert_eq!(list_uris(&sandbox, &["--uri", HOME_URI, "--exclude", "example"]), json!([]));
}

#[test]
fn a_uri_with_spaces_is_tried_whole_and_then_as_several() {
    let sandbox = create_sandbox();
    assert_eq!(list_uris(&sandbox, &["--uri", URI_WITH_SPACE]), json!([URI_WITH_SPACE]));
    let several = "https://b.example/ http://a.example/logo.png";
    let expected = json!(["http://a.example/logo.png", "https://b.example/"]);
    assert_eq!(list_uris(&sandbox, &["--uri", several]), expected);
    let piped =
        sandbox.run_with_stdin(&["list", "--format=jsonl", "-", "--uri", several], &sandbox.read("crawl.warc.gz"));
    assert_eq!(get_column(&piped.assert_exit_code(0), "uri"), expected);
}

#[test]
fn a_missing_uri_is_a_problem_that_names_the_nearest() {
    let run = run_list(&create_sandbox(), &["crawl.warc.gz", "--uri", "http://b.example", "--uri", URI_WITH_SPACE])
        .assert_exit_code(2);
    assert_eq!(get_column(&run, "uri"), json!([URI_WITH_SPACE]));
    let message = run.rows("problem")[0]["message"].to_string();
    assert!(message.contains("http://b.example is not in the input; nearest: https://b.example/"), "{message}");
}

#[test]
fn uri_lists_accept_bom_crlf_comments_and_utf16() {
    let sandbox = create_sandbox();
    let text = format!("\u{feff}# requested\r\n\r\n  https://b.example/\t\r\n{URI_WITH_SPACE}");
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("uris.txt", bytes);
        assert_eq!(list_uris(&sandbox, &["--uris-from", "uris.txt"]), json!([URI_WITH_SPACE, "https://b.example/"]));
    }
    sandbox.write("uris.txt", "\n");
    run_list(&sandbox, &["crawl.warc.gz", "--uris-from", "uris.txt"])
        .assert_exit_code(2)
        .assert_stderr_contains("lists no URIs");
    sandbox.write("uris.txt", b"http://a.example/caf\xe9");
    run_list(&sandbox, &["crawl.warc.gz", "--uris-from", "uris.txt"])
        .assert_exit_code(2)
        .assert_stderr_contains("not UTF-8");
}

#[test]
fn inputs_come_from_a_compressed_list_with_a_base() {
    let sandbox = Sandbox::new();
    sandbox.write("store/2026/a.warc.gz", build_archive(&[(HOME_URI, CLEAN_PAGE)]));
    sandbox.write("warc.paths.gz", compress_gzip(b"2026/a.warc.gz\n"));
    let run = run_list(&sandbox, &["--inputs-from", "warc.paths.gz", "--base-url", "store/"]).assert_exit_code(0);
    assert_eq!(get_column(&run, "file"), json!(["store/2026/a.warc.gz"]));
}

#[test]
fn cdxj_is_sorted_and_its_offsets_frame_the_records() {
    let sandbox = create_sandbox();
    let run = sandbox.run(&["list", "crawl.warc.gz", "--format", "cdxj"]).assert_exit_code(0);
    let lines: Vec<_> = run.stdout_text().lines().map(|line| line.split_once(" 20260101000000 ").unwrap()).collect();
    let keys = ["example,a)/", "example,a)/gone?id=1", "example,a)/logo.png", "example,a)/two%20words", "example,b)/"];
    assert_eq!(lines.iter().map(|&(key, _)| key).collect::<Vec<_>>(), keys);

    let logo: Value = serde_json::from_str(lines[2].1).unwrap();
    let number = |name: &str| logo[name].as_str().unwrap().parse::<usize>().unwrap();
    let member = &sandbox.read("crawl.warc.gz")[number("offset")..][..number("length")];
    assert_eq!(member, compress_gzip(&build_response_record("http://a.example/logo.png", "image/png", b"\x89PNG")));
    assert_eq!([&logo["mime"], &logo["status"], &logo["filename"]], ["image/png", "200", "crawl.warc.gz"]);
}

/// Returns the key and the JSON fields of each CDXJ line.
fn parse_cdxj(run: &CommandOutput) -> Vec<(&str, Value)> {
    let lines = run.stdout_text().lines().map(|line| line.split_once(" 20260101000000 ").unwrap());
    lines.map(|(key, fields)| (key, serde_json::from_str(fields).unwrap())).collect()
}

#[test]
fn cdxj_has_a_computed_digest_where_the_record_has_none() {
    use sha1::Digest;
    let (chunked_body, large_body) = (b"2\r\nhi\r\n0\r\n\r\n", vec![b'x'; 3 << 20]);
    let records = [
        build_response_with_headers("http://a.example/1", &[("Transfer-Encoding", "chunked")], chunked_body),
        build_response_record("http://a.example/2", "video/mp4", &large_body),
        build_raw_record("resource", "http://a.example/3", &[("WARC-Payload-Digest", "sha1:STORED")], b"text"),
        build_raw_record("revisit", "http://a.example/4", &[], b""),
    ];
    let (sandbox, file) = (Sandbox::new(), records.map(|record| compress_gzip(&record)).concat());
    sandbox.write("a.warc.gz", &file);
    let run = sandbox.run(&["list", "a.warc.gz", "--format", "cdxj"]).assert_exit_code(0);
    let digests: Value = parse_cdxj(&run).iter().map(|(_, fields)| fields["digest"].clone()).collect();
    let compute_sha1 = |bytes: &[u8]| data_encoding::BASE32.encode(&sha1::Sha1::digest(bytes));
    assert_eq!(digests, json!([compute_sha1(chunked_body), compute_sha1(&large_body), "STORED", null]));
    sandbox
        .run_with_stdin(&["list", "-", "--format", "cdxj"], &file)
        .assert_exit_code(2)
        .assert_stderr_contains("save the archive to a file");
}

#[test]
fn cdxj_keys_a_response_by_its_request_in_either_order() {
    let build_pair = |id: &str, request_line: &str, is_request_first: bool| {
        let request = format!("{request_line}\r\nContent-Type: application/json\r\n\r\n{{\"id\": {id}}}");
        let mut blocks = [("request", &*request), ("response", "HTTP/1.1 200 OK\r\n\r\ntext")];
        blocks.rotate_left(usize::from(!is_request_first));
        let fields = [("WARC-Record-ID", id), ("WARC-Concurrent-To", id)];
        [0, 1]
            .map(|index| build_raw_record(blocks[index].0, HOME_URI, &[fields[index]], blocks[index].1.as_bytes()))
            .concat()
    };
    let sandbox = Sandbox::new();
    let pairs = [("1", "POST /", true), ("2", "GET /", true), ("3", "PUT /", false), ("4", "HEAD /", false)];
    sandbox.write("a.warc", pairs.map(|(id, line, is_request_first)| build_pair(id, line, is_request_first)).concat());
    let run = sandbox.run(&["list", "a.warc", "--format", "cdxj", "--status", "200"]).assert_exit_code(0);
    let lines = parse_cdxj(&run);
    let queries: Vec<_> = lines.iter().map(|(key, _)| key.strip_prefix("example,a)/").unwrap()).collect();
    assert_eq!(queries, ["", "?__wb_method=head", "?__wb_method=post&id=1", "?__wb_method=put&id=3"]);
    assert_eq!([&lines[2].1["url"], &lines[2].1["method"], &lines[2].1["requestBody"]], [HOME_URI, "POST", "id=1"]);

    sandbox.write("a.cdxj", &run.stdout);
    let lookup = run_list(&sandbox, &["a.warc", "--uri", HOME_URI, "--status", "200"]).assert_exit_code(0);
    assert_eq!((lookup.rows("record").len(), &lookup.summary()["records"], &*lookup.stderr), (4, &json!(4), ""));
}

#[test]
fn one_gzip_stream_cannot_be_indexed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "one.warc.gz",
        compress_gzip(
            &[
                build_response_record(HOME_URI, "text/html", CLEAN_PAGE),
                build_response_record(URI_WITH_SPACE, "text/html", CLEAN_PAGE),
            ]
            .concat(),
        ),
    );
    sandbox
        .run(&["list", "one.warc.gz", "--format", "cdxj"])
        .assert_exit_code(2)
        .assert_stderr_contains("without a seekable offset");
}

/// Returns twenty pages, two of them at `HOME_URI`.
fn build_pages() -> Vec<(String, &'static [u8])> {
    (0..20)
        .map(|number| (if number % 10 == 3 { HOME_URI.into() } else { format!("{HOME_URI}{number:02}") }, CLEAN_PAGE))
        .collect()
}

fn write_pages(sandbox: &Sandbox, pages: &[(String, &[u8])]) {
    sandbox.write("crawl.warc.gz", build_archive(&pages.iter().map(|(uri, body)| (&**uri, *body)).collect::<Vec<_>>()));
}

fn create_indexed_sandbox(index: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    write_pages(&sandbox, &build_pages());
    sandbox.write(index, sandbox.run(&["list", "crawl.warc.gz", "--format", "cdxj"]).assert_exit_code(0).stdout);
    sandbox
}

/// Lists the responses at `uri`, and asserts that a full scan gives the same rows.
fn look_up(sandbox: &Sandbox, uri: &str, extra_args: &[&str]) -> CommandOutput {
    let args = [&["crawl.warc.gz", "--warc-type", "response", "--uri", uri], extra_args].concat();
    let (run, full) = (run_list(sandbox, &args), run_list(sandbox, &[&args[..], &["--no-index"]].concat()));
    assert_eq!(
        (run.code, run.rows("record"), run.rows("problem")),
        (full.code, full.rows("record"), full.rows("problem"))
    );
    run
}

#[test]
fn an_index_lookup_reads_only_matching_records() {
    let sibling_indexes = ["crawl.cdxj", "crawl.warc.gz.cdxj", "index.cdxj"].map(|name| (name, vec![]));
    for (name, args) in sibling_indexes.into_iter().chain([("elsewhere/all", vec!["--index", "elsewhere/all"])]) {
        let run = look_up(&create_indexed_sandbox(name), HOME_URI, &args).assert_exit_code(0);
        assert_eq!((run.rows("record").len(), &run.summary()["records"], &*run.stderr), (2, &json!(2), ""), "{name}");
    }
}

pub fn build_stored_wacz(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(
            name,
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
        std::io::Write::write_all(&mut zip, bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_wacz_index_is_used_only_if_it_covers_every_archive() {
    let sandbox = create_indexed_sandbox("other");
    let (first, added) = (sandbox.read("crawl.warc.gz"), build_archive(&[(HOME_URI, CLEAN_PAGE)]));
    sandbox.write("crawl.warc.gz", build_stored_wacz(&[("archive/a.warc.gz", &first)]));
    let index = compress_gzip(&sandbox.run(&["list", "crawl.warc.gz", "--format", "cdxj"]).assert_exit_code(0).stdout);
    let files = [("archive/a.warc.gz", &first[..]), ("indexes/index.cdx.gz", &index), ("archive/b.warc.gz", &added)];
    sandbox.write("crawl.warc.gz", build_stored_wacz(&files[..2]));
    assert_eq!(look_up(&sandbox, HOME_URI, &[]).assert_exit_code(0).summary()["records"], 2);
    sandbox.write("crawl.warc.gz", build_stored_wacz(&files));
    assert_eq!(
        look_up(&sandbox, HOME_URI, &[]).assert_exit_code(0).assert_stderr_contains("is stale").rows("record").len(),
        3
    );
}

#[test]
fn a_stale_index_is_detected_regardless_of_mtime() {
    let grown = [build_pages(), vec![(HOME_URI.into(), CLEAN_PAGE)]].concat();
    let mut swapped = build_pages();
    swapped.swap(2, 3);
    for (changed, captures) in [(grown, 3), (swapped, 2), (build_pages()[..10].to_vec(), 1)] {
        let sandbox = create_indexed_sandbox("crawl.cdxj");
        write_pages(&sandbox, &changed);
        sandbox.write("crawl.cdxj", sandbox.read("crawl.cdxj"));
        assert_eq!(
            look_up(&sandbox, HOME_URI, &[])
                .assert_exit_code(0)
                .assert_stderr_contains("is stale")
                .rows("record")
                .len(),
            captures
        );
    }
}

#[test]
fn an_incomplete_or_invalid_index_falls_back_to_a_full_scan() {
    let sandbox = create_indexed_sandbox("crawl.cdxj");
    let partial = sandbox.run(&["list", "crawl.warc.gz", "--format", "cdxj", "--exclude", "05"]).stdout;
    sandbox.write("crawl.cdxj", partial);
    assert_eq!(look_up(&sandbox, "http://a.example/05", &[]).assert_exit_code(0).rows("record").len(), 1);
    look_up(&sandbox, "http://a.example/99", &[]).assert_exit_code(2);
    sandbox.write("crawl.cdxj", "<html>Not found</html>");
    look_up(&sandbox, HOME_URI, &[]).assert_exit_code(0).assert_stderr_contains("neither CDX nor CDXJ");
}
