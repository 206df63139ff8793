//! URL inputs, tested against a server on the loopback interface.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mojiscope::archive::remote::{Options, RemoteReader};

use crate::list::build_stored_wacz;
use crate::support::{
    CLEAN_PAGE, CommandOutput, GARBLED_PAGE, Sandbox, build_archive, build_raw_record, compress_gzip,
};

/// A request that the server received.
#[derive(Clone, Debug, PartialEq)]
struct Request {
    /// The zero-based index of the request.
    number: usize,
    path: String,
    range_start: Option<usize>,
    if_range: Option<String>,
    authorization: Option<String>,
}

struct Server {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Calls `handler` for each request, and then closes the connection.
    fn new(handler: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, handler) = (server.requests.clone(), Arc::new(handler));
        std::thread::spawn(move || {
            for (number, mut stream) in listener.incoming().flatten().enumerate() {
                let request = read_request(number, &stream);
                requests.lock().unwrap().push(request.clone());
                let handler = handler.clone();
                std::thread::spawn(move || handler(&request, &mut stream));
            }
        });
        server
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    fn download(&self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let read =
            RemoteReader::open(&self.url, &create_options()).and_then(|mut remote| remote.read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|error| error.to_string())
    }
}

fn create_options() -> Options {
    Options { timeout: Duration::from_secs(20), retries: 2, min_retry_delay: Duration::ZERO, ..Options::default() }
}

fn read_request(number: usize, stream: &TcpStream) -> Request {
    let lines: Vec<_> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let field = |start: &str| lines.iter().find_map(|line| line.strip_prefix(start));
    Request {
        number,
        path: field("GET ").and_then(|rest| rest.split(' ').next()).unwrap_or_default().into(),
        range_start: field("range: bytes=").map(|range| range.trim_end_matches('-').parse().unwrap()),
        if_range: field("if-range: ").map(str::to_owned),
        authorization: field("authorization: ").map(str::to_owned),
    }
}

fn send_response(stream: &mut TcpStream, status: &str, fields: &str, body: &[u8]) {
    // The client may already have disconnected.
    let _ = stream
        .write_all(&[format!("HTTP/1.1 {status}\r\nConnection: close\r\n{fields}\r\n").as_bytes(), body].concat());
}

/// Serves `file` from the offset `range_start`, and closes the connection after `max_bytes` bytes.
fn send_file(stream: &mut TcpStream, file: &[u8], fields: &str, range_start: Option<usize>, max_bytes: usize) {
    let rest = &file[range_start.unwrap_or(0)..];
    let range = range_start
        .map(|range_start| format!("Content-Range: bytes {range_start}-{}/{}\r\n", file.len() - 1, file.len()));
    let status = if range.is_some() { "206 Partial Content" } else { "200 OK" };
    let fields = format!("{fields}Content-Length: {}\r\n{}", rest.len(), range.unwrap_or_default());
    send_response(stream, status, &fields, &rest[..rest.len().min(max_bytes)]);
}

const ETAG_HEADER: &str = "ETag: \"1\"\r\n";

fn generate_body(length: usize) -> Vec<u8> {
    crate::writer::generate_random_bytes(7, length)
}

/// Runs the command without proxy variables.
fn run_without_proxy(sandbox: &Sandbox, args: &[&str]) -> CommandOutput {
    run_with_environment(sandbox, args, &[])
}

/// Runs the command with `variables` as its only proxy settings.
fn run_with_environment(sandbox: &Sandbox, args: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    let mut command = sandbox.command(args);
    for name in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn an_interrupted_download_resumes_by_range_while_it_makes_progress() {
    let server =
        Server::new(|request, stream| send_file(stream, &generate_body(5000), ETAG_HEADER, request.range_start, 1000));
    assert_eq!(server.download(), Ok(generate_body(5000)));
    let requests = server.requests();
    assert_eq!(
        (requests.len(), requests[4].range_start, requests[4].if_range.as_deref()),
        (5, Some(4000), Some("\"1\""))
    );
}

#[test]
fn a_server_without_ranges_is_read_again_from_the_start() {
    let server = Server::new(|request, stream| {
        send_file(stream, &generate_body(5000), ETAG_HEADER, None, 3000 * (request.number + 1))
    });
    assert_eq!(server.download(), Ok(generate_body(5000)));
}

#[test]
fn two_versions_of_a_file_are_never_spliced() {
    let changing_etag = Server::new(|request, stream| {
        send_file(
            stream,
            &generate_body(5000),
            &format!("ETag: \"{}\"\r\n", request.number),
            request.range_start,
            3000,
        );
    });
    assert!(changing_etag.download().unwrap_err().contains("changed on the server"));
    let without_validator =
        Server::new(|request, stream| send_file(stream, &generate_body(5000), "", request.range_start, 3000));
    assert!(without_validator.download().unwrap_err().contains("interrupted at byte 3000"));
}

#[test]
fn transient_failures_are_retried_and_permanent_ones_are_not() {
    let initially_unavailable = Server::new(|request, stream| match request.number {
        0 => {}
        1 => send_response(stream, "503 Slow Down", "Retry-After: 0\r\n", b""),
        _ => send_response(stream, "200 OK", "", CLEAN_PAGE),
    });
    assert_eq!(initially_unavailable.download().unwrap(), CLEAN_PAGE);
    for (status, requests) in [("503 Service Unavailable", 3), ("404 Not Found", 1)] {
        let server = Server::new(move |_, stream| send_response(stream, status, "Retry-After: 0\r\n", CLEAN_PAGE));
        assert!(server.download().unwrap_err().contains(status));
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn redirects_are_limited() {
    let server = Server::new(|request, stream| {
        send_response(stream, "302 Found", &format!("Location: /{}\r\n", request.number), b"")
    });
    assert!(server.download().unwrap_err().contains("redirected more than 20 times"));
}

#[test]
fn a_seek_sends_a_range_request() {
    let server = Server::new(|request, stream| {
        send_file(stream, &generate_body(1 << 20), ETAG_HEADER, request.range_start, usize::MAX)
    });
    let (mut remote, mut end) = (RemoteReader::open(&server.url, &create_options()).unwrap(), Vec::new());
    remote.seek(SeekFrom::End(-10)).unwrap();
    remote.read_to_end(&mut end).unwrap();
    assert_eq!(
        (&end[..], server.requests()[1].range_start),
        (&generate_body(1 << 20)[(1 << 20) - 10..], Some((1 << 20) - 10))
    );
}

#[test]
fn a_stall_before_or_in_the_body_is_a_problem() {
    for sends_response in [false, true] {
        let server = Server::new(move |_, stream| {
            if sends_response {
                send_file(stream, CLEAN_PAGE, ETAG_HEADER, None, 10);
            }
            // Keeps the connection open until the client times out.
            let _ = stream.read(&mut [0]);
        });
        let args = ["list", &server.url, "--format", "jsonl", "--fetch-timeout", "0.3", "--retries", "1"];
        let problem = run_without_proxy(&Sandbox::new(), &args).assert_exit_code(2).rows("problem").remove(0);
        assert!(problem["message"].to_string().contains("stalled"), "{problem}");
    }
}

#[test]
fn a_fetched_page_keeps_its_header_and_payload() {
    let server = Server::new(|request, stream| match &*request.path {
        "/old" => send_response(stream, "301 Moved", "Location: /new\r\n", b""),
        _ => {
            let compressed = compress_gzip(GARBLED_PAGE);
            let body = [format!("{:x}\r\n", compressed.len()).as_bytes(), &compressed, b"\r\n0\r\n\r\n"].concat();
            let fields =
                "Content-Type: text/html; charset=UTF-8\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n";
            send_response(stream, "200 OK", fields, &body);
        }
    });
    let (sandbox, url) = (Sandbox::new(), format!("{}/old", server.url));
    assert_eq!(run_without_proxy(&sandbox, &["cat", &url]).assert_exit_code(0).stdout, GARBLED_PAGE);
    assert!(
        run_without_proxy(&sandbox, &["cat", &url, "--headers"])
            .assert_exit_code(0)
            .stdout_text()
            .contains("text/html; charset=UTF-8")
    );
    let row =
        run_without_proxy(&sandbox, &["list", &url, "--format", "jsonl"]).assert_exit_code(0).rows("record").remove(0);
    assert_eq!([&row["uri"], &row["warc_type"]], [&format!("{}/new", server.url), "response"]);
}

#[test]
fn an_unbounded_body_stops_at_the_page_size_limit() {
    let server = Server::new(|_, stream| {
        send_response(stream, "200 OK", "Content-Type: text/html\r\n", CLEAN_PAGE);
        while stream.write_all(&CLEAN_PAGE.repeat(1000)).is_ok() {}
    });
    run_without_proxy(&Sandbox::new(), &["cat", &server.url, "--text", "--max-page-size", "2M"]).assert_exit_code(2);
}

#[test]
fn a_remote_archive_is_read_sequentially_or_at_a_locator() {
    let big = generate_body(1 << 20);
    let file = build_archive(&[("http://a.example/big", &big), ("http://a.example/", CLEAN_PAGE)]);
    let server =
        Server::new(move |request, stream| send_file(stream, &file, ETAG_HEADER, request.range_start, 700_000));
    let sandbox = Sandbox::new();
    sandbox.write("warc.paths", "crawl/a.warc.gz\n");
    let list_args = ["list", "--inputs-from", "warc.paths", "--base-url", &server.url, "--format", "jsonl"];
    let rows = run_without_proxy(&sandbox, &list_args).assert_exit_code(0).rows("record");
    let (url, locator) = (rows[1]["file"].as_str().unwrap(), rows[1]["locator"].as_str().unwrap());
    assert_eq!(url, format!("{}/crawl/a.warc.gz", server.url));
    assert!(
        run_without_proxy(&sandbox, &["cat", url, "--uri", "http://a.example/big"]).assert_exit_code(0).stdout == big
    );

    let before = server.requests().len();
    assert_eq!(run_without_proxy(&sandbox, &["cat", url, "--at", locator]).assert_exit_code(0).stdout, CLEAN_PAGE);
    let ranges: Vec<_> = server.requests()[before..].iter().filter_map(|request| request.range_start).collect();
    assert!(!ranges.is_empty() && ranges.iter().all(|&range_start| range_start > 900_000), "{ranges:?}");
}

#[test]
fn a_remote_wacz_is_read_by_range() {
    let (big, small) = (
        build_archive(&[("http://a.example/big", &generate_body(4 << 20))]),
        build_archive(&[("http://a.example/", CLEAN_PAGE)]),
    );
    let file = build_stored_wacz(&[("archive/a.warc.gz", &big), ("archive/b.warc.gz", &small)]);
    let fields = format!("{ETAG_HEADER}Accept-Ranges: bytes\r\n");
    // A full download would have to resume at byte 3,000,000.
    let server = Server::new(move |request, stream| send_file(stream, &file, &fields, request.range_start, 3_000_000));
    let (sandbox, url) = (Sandbox::new(), format!("{}/crawl.wacz", server.url));
    assert_eq!(run_without_proxy(&sandbox, &["cat", &url, "--at", "1:0"]).assert_exit_code(0).stdout, CLEAN_PAGE);
    let ranges: Vec<_> = server.requests().iter().filter_map(|request| request.range_start).collect();
    assert!(ranges.len() < 30 && !ranges.contains(&3_000_000), "{ranges:?}");
    assert_eq!(
        run_without_proxy(&sandbox, &["list", &url, "--format", "jsonl"]).assert_exit_code(0).rows("record").len(),
        2
    );
}

#[test]
fn no_url_from_an_archive_or_index_is_fetched() {
    let server = Server::new(|_, stream| send_response(stream, "200 OK", "", CLEAN_PAGE));
    let (sandbox, url) = (Sandbox::new(), format!("{}/a.warc", server.url));
    sandbox.write("a.warc", build_raw_record("revisit", &url, &[("WARC-Refers-To-Target-URI", &url)], b""));
    sandbox.write("a.cdxj", format!(r#"key 2026 {{"url": "{url}", "offset": "0", "filename": "{url}"}}"#));
    run_without_proxy(&sandbox, &["cat", "a.warc", "--uri", &url])
        .assert_exit_code(2)
        .assert_stderr_contains("is a revisit");
    assert_eq!(server.requests(), []);
}

#[test]
fn a_password_in_a_url_is_sent_but_never_printed() {
    let server = Server::new(|_, stream| send_response(stream, "200 OK", "Content-Type: text/html\r\n", GARBLED_PAGE));
    let url = server.url.replace("//", "//admin:secret@");
    let run = run_without_proxy(&Sandbox::new(), &["scan", "--format", "jsonl", &url]).assert_exit_code(1);
    assert_eq!(server.requests()[0].authorization.as_deref(), Some("Basic YWRtaW46c2VjcmV0"));
    assert!(run.stdout_text().contains(&server.url) && !run.stdout_text().contains("secret"));
}

fn serve_damaged_page() -> Server {
    Server::new(|_, stream| send_response(stream, "200 OK", "Content-Type: text/html\r\n", GARBLED_PAGE))
}

fn serve_redirect(location: String) -> Server {
    Server::new(move |_, stream| send_response(stream, "302 Found", &format!("Location: {location}\r\n"), b""))
}

#[track_caller]
fn assert_no_secret(run: &CommandOutput) {
    let output = format!("{}{}", run.stdout_text(), run.stderr);
    assert!(!output.is_empty() && !output.contains("SECRET"), "{output}");
}

#[test]
fn a_signature_is_sent_but_appears_in_no_output() {
    let server = Server::new(|_, stream| {
        send_response(stream, "200 OK", "", &build_archive(&[("http://a.example/", GARBLED_PAGE)]))
    });
    let (sandbox, base_url) = (Sandbox::new(), format!("{}/crawl?sig=SECRET", server.url));
    sandbox.write("paths", "a.warc.gz\n");
    let input_args = ["--inputs-from", "paths", "--base-url", &base_url];
    for format in ["text", "jsonl", "html", "markdown", "junit", "csv", "sarif", "github"] {
        assert_no_secret(
            &run_without_proxy(&sandbox, &[&["scan", "--format", format], &input_args[..]].concat())
                .assert_exit_code(1),
        );
    }
    assert_eq!(server.requests()[0].path, "/crawl/a.warc.gz?sig=SECRET");
    let index =
        run_without_proxy(&sandbox, &[&["list", "--format", "cdxj"], &input_args[..]].concat()).assert_exit_code(0);
    assert!(index.stdout_text().contains(r#""filename": "a.warc.gz""#), "{}", index.stdout_text());
    assert!(!format!("{:?}", mojiscope::archive::Input::url(&base_url)).contains("SECRET"));
}

#[test]
fn inputs_that_differ_only_in_a_token_have_separate_results() {
    let (server, sandbox) = (serve_damaged_page(), Sandbox::new());
    let urls = [1, 2].map(|index| format!("{}/download?token=SECRET{index}", server.url));
    assert_no_secret(
        &run_without_proxy(&sandbox, &["scan", &urls[0], &urls[1], "--output-dir", "results", "--resume"])
            .assert_exit_code(1),
    );
    let file_names = sandbox.list_file_names("results");
    assert_eq!((file_names.iter().filter(|name| name.ends_with(".jsonl")).count(), server.requests().len()), (2, 2));
    assert!(!file_names.concat().contains("SECRET"), "{file_names:?}");
    assert_no_secret(&run_without_proxy(&sandbox, &["show", &urls[0], "--uri", &urls[0]]));
    run_without_proxy(&sandbox, &["scan", &urls[0], "--uri", &urls[0]]).assert_exit_code(1);
}

#[test]
fn a_redirect_target_is_redacted_and_gets_no_password_for_another_origin() {
    let target = serve_damaged_page();
    let redirect = serve_redirect(format!("{}/page?id=7&token=SECRET", target.url));
    let url = redirect.url.replace("//", "//admin:a%2Fb@");
    let row = run_without_proxy(&Sandbox::new(), &["scan", "--format", "jsonl", &url])
        .assert_exit_code(1)
        .rows("page")
        .remove(0);
    assert_eq!(row["uri"], format!("{}/page?id=7&token=REDACTED", target.url));
    assert_eq!(redirect.requests()[0].authorization.as_deref(), Some("Basic YWRtaW46YS9i"));
    assert_eq!(target.requests()[0].authorization, None);
}

#[test]
fn error_messages_contain_no_credentials() {
    let redirect = serve_redirect("http://[invalid/?token=SECRET".into());
    let build_url = |prefix: &str| redirect.url.replace("http://", prefix);
    for url in
        ["http://user:SECRET/SECRET@", "http://user:SECRET#SECRET@", "ftp://user:SECRET@", "http://"].map(build_url)
    {
        assert_no_secret(&run_without_proxy(&Sandbox::new(), &["scan", &url]).assert_exit_code(2));
        assert_no_secret(&run_without_proxy(&Sandbox::new(), &["scan", "--inputs-from", &url]).assert_exit_code(2));
    }
}

#[test]
fn a_response_that_is_not_the_whole_file_is_an_error() {
    for (status, header, is_complete) in [
        ("206 Partial Content", "Content-Range: bytes 0-3/4\r\n", true),
        ("206 Partial Content", "Content-Range: bytes 0-3/8\r\n", false),
        ("206 Partial Content", "Content-Range: bytes 4-7/8\r\n", false),
        ("206 Partial Content", "Content-Range: bytes 0-3/*\r\n", false),
        ("206 Partial Content", "Content-Range: bytes 0-7/8\r\n", false),
        ("206 Partial Content", "", false),
        ("200 OK", "Content-Range: bytes 0-3/8\r\n", false),
        ("202 Accepted", "", false),
    ] {
        let server = Server::new(move |_, stream| send_response(stream, status, header, b"text"));
        assert_eq!(server.download().is_ok(), is_complete, "{status} {header}");
    }
}

#[test]
fn a_long_retry_after_is_not_retried_early() {
    let server = Server::new(|_, stream| send_response(stream, "429 Too Many Requests", "Retry-After: 3600\r\n", b""));
    assert!(server.download().unwrap_err().contains("Retry-After 3600 s"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_socks_proxy_is_used() {
    let (origin, listener) = (serve_damaged_page(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy_url = format!("socks5://{}", listener.local_addr().unwrap());
    // After the handshake of RFC 1928, the mock proxy answers the HTTP request itself.
    std::thread::spawn(move || {
        let (mut stream, mut greeting) = (listener.accept().unwrap().0, [0; 2]);
        stream.read_exact(&mut greeting).unwrap();
        stream.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        stream.read_exact(&mut [0; 10]).unwrap();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        read_request(0, &stream);
        send_response(&mut stream, "200 OK", "Content-Type: text/html\r\n", CLEAN_PAGE);
    });
    let run = run_with_environment(&Sandbox::new(), &["cat", &origin.url], &[("ALL_PROXY", &proxy_url)]);
    assert_eq!((&run.assert_exit_code(0).stdout[..], origin.requests().len()), (CLEAN_PAGE, 0));
}

#[test]
fn the_proxy_is_selected_again_for_a_redirect() {
    let (target, proxy) = (serve_damaged_page(), serve_damaged_page());
    let redirect = serve_redirect(format!("{}/page", target.url));
    let variables = [
        ("http_proxy", &*proxy.url),
        ("https_proxy", "invalid://"),
        ("no_proxy", redirect.url.trim_start_matches("http://")),
    ];
    run_with_environment(&Sandbox::new(), &["cat", &redirect.url], &variables).assert_exit_code(0);
    assert_eq!([&redirect, &proxy, &target].map(|server| server.requests().len()), [1, 1, 0]);
    assert_eq!(proxy.requests()[0].path, format!("{}/page", target.url));
}

#[test]
fn ssl_cert_file_is_read_for_https_only() {
    let (server, sandbox, variables) = (serve_damaged_page(), Sandbox::new(), [("SSL_CERT_FILE", "missing.pem")]);
    run_with_environment(&sandbox, &["cat", &server.url], &variables).assert_exit_code(0);
    let https_url = server.url.replace("http", "https");
    run_with_environment(&sandbox, &["cat", &https_url], &variables)
        .assert_exit_code(2)
        .assert_stderr_contains("cannot use missing.pem");
}
