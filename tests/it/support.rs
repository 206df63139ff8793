//! Helpers to run the command, build small archives and parse rows.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

/// A page that every consumer decodes correctly.
pub const CLEAN_PAGE: &[u8] =
    "<!doctype html><meta charset=utf-8><title>Menu</title><p>Un café crème, s’il vous plaît.".as_bytes();

/// The same page after its UTF-8 was read as windows-1252 and saved again.
pub const GARBLED_PAGE: &[u8] =
    "<!doctype html><meta charset=utf-8><title>Menu</title><p>Un cafÃ© crÃ¨me, sâ€™il vous plaÃ®t.".as_bytes();

/// A temporary working directory for the command, removed on drop.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes `content` to the file `name`, creating its parent directories.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Returns the sorted file names in `directory`, including hidden ones.
    pub fn list_file_names(&self, directory: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Returns the command with `args`, configured to run in this directory.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mojiscope"));
        command.args(args).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> CommandOutput {
        self.command(args).output().unwrap().into()
    }

    pub fn run_with_stdin(&self, args: &[&str], input: &[u8]) -> CommandOutput {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // The command may exit before it has read all of `input`.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap().into()
        })
    }
}

/// The exit status and output of a finished command.
pub struct CommandOutput {
    /// The exit status, or -1 after a signal.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let stderr = String::from_utf8(output.stderr).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr }
    }
}

impl CommandOutput {
    /// Asserts the exit status.
    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", String::from_utf8_lossy(&self.stdout), self.stderr);
        self
    }

    /// Asserts that stderr contains `expected`.
    #[track_caller]
    pub fn assert_stderr_contains(self, expected: &str) -> Self {
        assert!(self.stderr.contains(expected), "{expected:?} is not in: {}", self.stderr);
        self
    }

    pub fn stdout_text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    /// Returns the JSON Lines rows on stdout whose `type` is `kind`.
    pub fn rows(&self, kind: &str) -> Vec<Value> {
        parse_rows(&self.stdout, kind)
    }

    #[track_caller]
    pub fn summary(&self) -> Value {
        self.rows("summary").pop().expect("a summary row")
    }
}

/// Returns the rows of `jsonl` whose `type` is `kind`.
pub fn parse_rows(jsonl: &[u8], kind: &str) -> Vec<Value> {
    let all = std::str::from_utf8(jsonl).unwrap().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|row| row["type"] == kind).collect()
}

/// Returns the absolute path of the file `name` in `corpus/`.
pub fn get_corpus_path(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name).to_str().unwrap().to_owned()
}

/// Builds an uncompressed WARC/1.1 record. `fields` extend or override the mandatory fields.
pub fn build_raw_record(warc_type: &str, uri: &str, fields: &[(&str, &str)], block: &[u8]) -> Vec<u8> {
    let id = uuid::Uuid::from_u128(xxhash_rust::xxh3::xxh3_128(&[uri.as_bytes(), block].concat()));
    let (id, length) = (format!("<urn:uuid:{id}>"), block.len().to_string());
    let default_fields = [
        ("WARC-Type", warc_type),
        ("WARC-Record-ID", &id),
        ("WARC-Date", "2026-01-01T00:00:00Z"),
        ("WARC-Target-URI", uri),
        ("Content-Length", &length),
    ];
    let retained_defaults =
        default_fields.iter().filter(|(name, _)| fields.iter().all(|(override_name, _)| override_name != name));
    let header_block: String =
        retained_defaults.chain(fields).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    [b"WARC/1.1\r\n", header_block.as_bytes(), b"\r\n", block, b"\r\n\r\n"].concat()
}

/// Builds a `response` record with status 200 and the HTTP `headers`.
pub fn build_response_with_headers(uri: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let header_block: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let block = [b"HTTP/1.1 200 OK\r\n", header_block.as_bytes(), b"\r\n", body].concat();
    build_raw_record("response", uri, &[("Content-Type", "application/http; msgtype=response")], &block)
}

/// Builds a `response` record with status 200, `Content-Type` and `Content-Length`.
pub fn build_response_record(uri: &str, content_type: &str, body: &[u8]) -> Vec<u8> {
    build_response_with_headers(
        uri,
        &[("Content-Type", content_type), ("Content-Length", &body.len().to_string())],
        body,
    )
}

/// Compresses `bytes` into one gzip member.
pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Builds a `.warc.gz` with one `text/html` member for each URI and body in `pages`.
pub fn build_archive(pages: &[(&str, &[u8])]) -> Vec<u8> {
    pages.iter().flat_map(|(uri, body)| compress_gzip(&build_response_record(uri, "text/html", body))).collect()
}

/// Returns a proptest configuration with a fixed seed and `default_cases` cases.
///
/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` override them.
pub fn create_proptest_config(default_cases: u32) -> Config {
    let config = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { config.cases } else { default_cases },
        rng_seed: if matches!(config.rng_seed, RngSeed::Random) { RngSeed::Fixed(1) } else { config.rng_seed },
        failure_persistence: None,
        ..config
    }
}

/// Runs `assert_property` on values of `strategy`, and panics with the minimal failing value.
///
/// Unlike `proptest!`, this lets all cases share an expensive fixture.
#[track_caller]
pub fn check_property<S: Strategy>(default_cases: u32, strategy: S, assert_property: impl Fn(S::Value)) {
    let result = TestRunner::new(create_proptest_config(default_cases)).run(&strategy, |value| {
        assert_property(value);
        Ok(())
    });
    if let Err(error) = result {
        panic!("{error}");
    }
}

/// Formats `bytes` as the `hex` field of a sample does.
pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}
