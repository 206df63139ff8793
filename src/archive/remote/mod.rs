//! Reads inputs from `http://` and `https://` URLs as streams of the unmodified response body.
//!
//! Only the given URL and its redirect targets are requested.

mod client;
mod proxy;
mod retry;

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use ureq::{Body, BodyReader, ResponseExt};

use crate::uri;
use client::HttpClient;
use retry::run_with_retries;

/// Maximum number of resumptions of one download. Progress resets the retry count, so this is the overall limit.
const MAX_RESUMPTIONS: u32 = 1000;

/// Maximum forward seek, in bytes, for which discarding data is faster than a new request.
const MAX_SKIP_BYTES: u64 = 256 << 10;

/// Timeout, retry, redirect, proxy and TLS options for HTTP requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The timeout for connecting, for receiving the response header, and for each read of the body.
    pub timeout: Duration,
    /// The maximum number of retries after a transient failure.
    pub retries: u32,
    /// The minimum delay before a retry. The delay doubles with each consecutive failure.
    pub min_retry_delay: Duration,
    /// The maximum number of redirects to follow. Browsers stop at 20.
    pub max_redirects: u32,
    /// Whether to use `HTTPS_PROXY`, `NO_PROXY` and the related environment variables.
    pub use_proxy_variables: bool,
    /// A PEM file of CA certificates that replace the built-in roots, as on an intranet.
    pub ca_file: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            retries: 3,
            min_retry_delay: Duration::from_secs(1),
            max_redirects: 20,
            use_proxy_variables: false,
            ca_file: None,
        }
    }
}

/// Returns true if `input` is an HTTP or HTTPS URL rather than a path.
pub fn is_http_url(input: &str) -> bool {
    input
        .split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|expected| scheme.eq_ignore_ascii_case(expected)))
}

/// The metadata of the first response. Every later response must match it.
struct RemoteResource {
    client: HttpClient,
    final_url: String,
    header_block: Vec<u8>,
    length: Option<u64>,
    supports_ranges: bool,
    validator: Option<HeaderValue>,
}

/// A seekable reader for the body at a URL. It uses range requests to seek and to resume after a connection failure.
pub struct RemoteReader {
    resource: Arc<RemoteResource>,
    position: u64,
    /// An open response, with the offset of its next byte.
    connection: Option<(BodyReader<'static>, u64)>,
    resumption_count: u32,
}

/// A failed request, classified by whether a retry may succeed.
enum RequestError {
    Transient { error: io::Error, retry_after: Option<Duration> },
    Permanent(io::Error),
}

impl RemoteReader {
    /// Requests `url`. An unsuccessful status is an error, so that an error page is never read as the input.
    pub fn open(url: &str, options: &Options) -> io::Result<Self> {
        let client = HttpClient::new(url, options)?;
        let response = run_with_retries(options, || client.fetch_response(&HeaderMap::new()))?;
        let resource = RemoteResource {
            final_url: uri::redact_parameters(&response.get_uri().to_string()),
            header_block: serialize_header(&response),
            length: get_complete_length(&response)?,
            supports_ranges: response.headers().get(header::ACCEPT_RANGES).is_some_and(|unit| unit == "bytes"),
            validator: get_if_range_validator(&response).cloned(),
            client,
        };
        let connection = Some((response.into_body().into_reader(), 0));
        Ok(Self { resource: Arc::new(resource), position: 0, connection, resumption_count: 0 })
    }

    /// Returns the URL after all redirects, with its credentials redacted.
    pub fn final_url(&self) -> &str {
        &self.resource.final_url
    }

    /// Returns the HTTP header, including its blank line. Followed by the body, it forms the block of a `response`
    /// record.
    pub fn response_header(&self) -> &[u8] {
        &self.resource.header_block
    }

    /// Returns the length of the body in bytes, if the server declared it.
    pub fn length(&self) -> Option<u64> {
        self.resource.length
    }

    /// Returns true if the server advertises range requests. Otherwise a backward seek restarts the download.
    pub fn supports_ranges(&self) -> bool {
        self.resource.supports_ranges
    }

    /// Returns a new reader for the same body, positioned at `offset`. It connects on its first read.
    pub fn clone_at(&self, offset: u64) -> Self {
        Self { resource: Arc::clone(&self.resource), position: offset, connection: None, resumption_count: 0 }
    }

    fn read_without_retry(&mut self, buffer: &mut [u8]) -> Result<usize, RequestError> {
        let can_skip_from =
            |next_offset: u64| self.position.checked_sub(next_offset).is_some_and(|gap| gap <= MAX_SKIP_BYTES);
        let (mut body, next_offset) = match self.connection.take() {
            Some((body, next_offset)) if can_skip_from(next_offset) => (body, next_offset),
            _ => self.resource.request_body_from_offset(self.position)?,
        };
        let read = io::copy(&mut body.by_ref().take(self.position - next_offset), &mut io::sink())
            .and_then(|_| body.read(buffer))
            .and_then(|count| match (count, self.resource.length) {
                (0, Some(_)) => Err(io::ErrorKind::UnexpectedEof.into()),
                _ => Ok(count),
            });
        let count = read.map_err(|error| self.classify_read_error(error))?;
        self.position += count as u64;
        self.connection = Some((body, self.position));
        Ok(count)
    }

    fn classify_read_error(&mut self, error: io::Error) -> RequestError {
        let cause = self.resource.client.describe_error(error.into());
        let error = |detail: &str| {
            io::Error::other(format!("the download was interrupted at byte {}: {cause}{detail}", self.position))
        };
        self.resumption_count += 1;
        if self.resource.validator.is_none() {
            RequestError::Permanent(error(
                "; the server gives no ETag or Last-Modified, so it cannot be resumed safely",
            ))
        } else if self.resumption_count > MAX_RESUMPTIONS {
            RequestError::Permanent(error(&format!("; it was resumed {MAX_RESUMPTIONS} times")))
        } else {
            RequestError::Transient { error: error(""), retry_after: None }
        }
    }
}

impl RemoteResource {
    /// Requests the body from `offset`. Returns it with its actual start offset, which is 0 if the server ignores
    /// `Range`.
    fn request_body_from_offset(&self, offset: u64) -> Result<(BodyReader<'static>, u64), RequestError> {
        let range = HeaderValue::try_from(format!("bytes={offset}-")).expect("the value is ASCII");
        let mut headers = HeaderMap::from_iter([(header::RANGE, range)]);
        headers.extend(self.validator.clone().map(|validator| (header::IF_RANGE, validator)));
        let response = self.client.fetch_response(&headers)?;
        let create_permanent_error = |message: &str| RequestError::Permanent(io::Error::other(message));
        let (start, length) = match response.status() {
            StatusCode::PARTIAL_CONTENT => parse_content_range(&response)
                // Without `self.length`, the end of a shorter range would be mistaken for the end of the file.
                .filter(|(range, total)| range.start <= offset && (self.length.is_some() || *total == Some(range.end)))
                .map(|(range, total)| (range.start, total))
                .ok_or_else(|| {
                    let actual = get_content_range_text(&response);
                    create_permanent_error(&format!(
                        "the server answered Range: bytes={offset}- with Content-Range: {actual}"
                    ))
                })?,
            _ => (0, get_complete_length(&response).map_err(RequestError::Permanent)?),
        };
        // A 206 status implies that If-Range matched, so the response need not repeat the validator.
        let is_validated_by_status =
            response.status() == StatusCode::PARTIAL_CONTENT && get_if_range_validator(&response).is_none();
        let is_same_length = length.zip(self.length).is_none_or(|(actual, expected)| actual == expected);
        if !is_same_length || !(is_validated_by_status || get_if_range_validator(&response) == self.validator.as_ref())
        {
            return Err(create_permanent_error("the file changed on the server while it was being read; run again"));
        }
        Ok((response.into_body().into_reader(), start))
    }
}

impl Read for RemoteReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() || self.resource.length.is_some_and(|length| self.position >= length) {
            return Ok(0);
        }
        let options = self.resource.client.options.clone();
        run_with_retries(&options, || self.read_without_retry(buffer))
    }
}

impl Seek for RemoteReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let create_length_error = || {
            io::Error::new(io::ErrorKind::Unsupported, "cannot seek from the end: the response has no Content-Length")
        };
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
            SeekFrom::End(delta) => self.resource.length.ok_or_else(create_length_error)?.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Returns the length of a response that must contain the whole resource, if known. A partial response is an error.
fn get_complete_length(response: &Response<Body>) -> io::Result<Option<u64>> {
    match parse_content_range(response) {
        Some((range, total)) if range.start == 0 && total == Some(range.end) => Ok(total),
        None if response.status() != StatusCode::PARTIAL_CONTENT => Ok(response.body().content_length()),
        _ => Err(io::Error::other(format!(
            "the server answered {} with only part of the file (Content-Range: {}); \
             check any cache or proxy in between, or download the file first",
            response.status(),
            get_content_range_text(response),
        ))),
    }
}

/// Returns the value of `Content-Range` for an error message.
fn get_content_range_text(response: &Response<Body>) -> &str {
    response.headers().get(header::CONTENT_RANGE).and_then(|value| value.to_str().ok()).unwrap_or("missing")
}

/// Serializes the response header. `Transfer-Encoding: chunked` is omitted because the client has decoded the chunks.
fn serialize_header(response: &Response<Body>) -> Vec<u8> {
    let mut header_block = format!("{:?} {}\r\n", response.version(), response.status()).into_bytes();
    for (name, value) in response.headers() {
        if name != header::TRANSFER_ENCODING || !value.as_bytes().eq_ignore_ascii_case(b"chunked") {
            // These headers may repeat the request URL.
            let has_url = [header::CONTENT_LOCATION, header::LOCATION, header::LINK].contains(name);
            let redacted = value.to_str().ok().filter(|_| has_url).map(uri::redact_urls);
            let value = redacted.as_deref().map_or(value.as_bytes(), str::as_bytes);
            header_block.extend([name.as_str().as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    header_block.extend(b"\r\n");
    header_block
}

/// Returns the strong ETag, or else Last-Modified. If-Range does not allow a weak ETag (RFC 9110, section 13.1.5).
fn get_if_range_validator(response: &Response<Body>) -> Option<&HeaderValue> {
    let strong_tag = response.headers().get(header::ETAG).filter(|tag| !tag.as_bytes().starts_with(b"W/"));
    strong_tag.or_else(|| response.headers().get(header::LAST_MODIFIED))
}

/// Parses the byte range and the total size from a header such as `Content-Range: bytes 10-99/100`.
fn parse_content_range(response: &Response<Body>) -> Option<(Range<u64>, Option<u64>)> {
    let (range, total) = response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?.split_once('/')?;
    let (first, last) = range.strip_prefix("bytes").unwrap_or(range).trim_start_matches([' ', '=']).split_once('-')?;
    Some((first.parse().ok()?..last.trim().parse::<u64>().ok()?.checked_add(1)?, total.trim().parse().ok()))
}
