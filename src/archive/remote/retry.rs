//! Retries of failed requests: exponential backoff with jitter, and `Retry-After`.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::strtime;
use ureq::http::{HeaderMap, header};

use super::{Options, RequestError};
use crate::Parameter;

const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// A longer `Retry-After` fails the request, because an earlier retry would disobey it.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// The three formats of an HTTP date (RFC 9110, section 5.6.7), without the weekday.
const DATE_FORMATS: [&str; 3] = ["%d %b %Y %H:%M:%S GMT", "%d-%b-%y %H:%M:%S GMT", "%b %e %H:%M:%S %Y"];

pub(super) fn run_with_retries<T>(
    options: &Options,
    mut attempt: impl FnMut() -> Result<T, RequestError>,
) -> io::Result<T> {
    let mut retry_count = 0;
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(RequestError::Transient { error, retry_after: Some(retry_after) }) if retry_after > MAX_RETRY_AFTER => {
                let (seconds, limit) = (retry_after.as_secs(), MAX_RETRY_AFTER.as_secs());
                let message =
                    format!("{error} with Retry-After {seconds} s, over the limit of {limit} s; run again later");
                return Err(io::Error::other(message));
            }
            Err(RequestError::Transient { retry_after: wait, .. }) if retry_count < options.retries => {
                std::thread::sleep(compute_retry_delay(options.min_retry_delay, retry_count, wait, fastrand::f64()));
                retry_count += 1;
            }
            Err(RequestError::Transient { error, .. }) if retry_count > 0 => {
                return Err(io::Error::other(format!(
                    "{error}; tried {} times {}",
                    retry_count + 1,
                    Parameter::Retries
                )));
            }
            Err(RequestError::Transient { error, .. } | RequestError::Permanent(error)) => return Err(error),
        }
    }
}

/// Returns the delay after `retry_count` earlier retries. `jitter`, from 0 to 1, adds up to half of the backoff.
fn compute_retry_delay(min_delay: Duration, retry_count: u32, retry_after: Option<Duration>, jitter: f64) -> Duration {
    let backoff = min_delay.saturating_mul(2_u32.saturating_pow(retry_count)).min(MAX_BACKOFF);
    backoff.max(min_delay).max(retry_after.unwrap_or_default()).saturating_add(backoff.mul_f64(jitter / 2.0))
}

/// Parses `Retry-After`. A date is relative to the response's `Date`, which avoids clock skew, or else to `now`.
pub(super) fn parse_retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let get_header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let value = get_header(header::RETRY_AFTER)?;
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(value.parse().unwrap_or(u64::MAX)));
    }
    let response_time = get_header(header::DATE).and_then(parse_http_date).unwrap_or(now);
    Some(parse_http_date(value)?.duration_since(response_time).try_into().unwrap_or_default())
}

fn parse_http_date(text: &str) -> Option<Timestamp> {
    let date = format!("{} +0000", text.split_once(' ')?.1);
    DATE_FORMATS.iter().find_map(|format| strtime::parse(format!("{format} %z"), &date).ok()?.to_timestamp().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_delay_starts_at_one_second_and_doubles() {
        let compute_seconds = |retry_count, retry_after: Option<u64>, jitter| {
            let min_delay = Options::default().min_retry_delay;
            compute_retry_delay(min_delay, retry_count, retry_after.map(Duration::from_secs), jitter).as_secs_f64()
        };
        assert_eq!([0, 1, 2, u32::MAX].map(|count| compute_seconds(count, None, 0.0)), [1.0, 2.0, 4.0, 60.0]);
        assert_eq!([0, 2].map(|count| compute_seconds(count, None, 1.0)), [1.5, 6.0]);
        assert_eq!([0, 120].map(|seconds| compute_seconds(0, Some(seconds), 0.5)), [1.25, 120.25]);
    }

    #[test]
    fn retry_after_is_parsed_as_seconds_or_as_a_date() {
        let now: Timestamp = "1994-11-06T08:49:00Z".parse().unwrap();
        for (retry_after, date, expected_seconds) in [
            ("120", "", Some(120)),
            ("99999999999999999999999", "", Some(u64::MAX)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", "", Some(37)),
            ("Sunday, 06-Nov-94 08:49:37 GMT", "", Some(37)),
            ("Sun Nov  6 08:49:37 1994", "", Some(37)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:30 GMT", Some(7)),
            ("Sat, 05 Nov 1994 08:49:37 GMT", "", Some(0)),
            ("-1", "", None),
        ] {
            let headers = [(header::RETRY_AFTER, retry_after), (header::DATE, date)];
            let headers = headers.into_iter().map(|(name, value)| (name, value.parse().unwrap())).collect();
            assert_eq!(parse_retry_after(&headers, now), expected_seconds.map(Duration::from_secs), "{retry_after}");
        }
    }
}
