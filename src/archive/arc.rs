//! Parses the one-line header of an ARC entry and converts it to a WARC header.

use memchr::{memchr, memrchr};

use super::file_name::find_media_type;
use super::header::{HeaderIndex, HeaderParseError, parse_decimal, synthesize_header};

/// Field counts to try. A line has five fields in ARC version 1 and ten in version 2; the URL may contain spaces.
const FIELDS_AFTER_DATE: [usize; 4] = [2, VERSION_2_FIELDS_AFTER_DATE, 3, 4];
const VERSION_2_FIELDS_AFTER_DATE: usize = 7;

pub struct ArcHeaderLine<'a> {
    /// The line length in bytes, including the line terminator.
    pub len: usize,
    url: &'a [u8],
    ip_address: &'a [u8],
    date: &'a [u8],
    media_type: &'a [u8],
    content_length: u64,
}

/// Returns true if `bytes` start with a URL scheme, or are a prefix of one.
pub fn starts_with_scheme(bytes: &[u8]) -> bool {
    const MAX_SCHEME_LEN: usize = 16;
    match bytes.iter().take(MAX_SCHEME_LEN).position(|byte| !byte.is_ascii_alphabetic()) {
        Some(end) => end >= 2 && bytes[end] == b':',
        None => bytes.len() < MAX_SCHEME_LEN,
    }
}

/// Returns true if `bytes` start with, or are a prefix of, a scheme that crawlers write. Rejects the suffix of a
/// scheme.
pub fn starts_with_known_scheme(bytes: &[u8]) -> bool {
    let schemes = ["http:", "https:", "dns:", "ftp:", "whois:", "news:", "filedesc:", "WARC/"].map(str::as_bytes);
    schemes.iter().any(|scheme| bytes.starts_with(scheme) || scheme.starts_with(bytes))
}

impl<'a> ArcHeaderLine<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, HeaderParseError> {
        if !starts_with_scheme(bytes) {
            return Err(HeaderParseError::NotAHeader);
        }
        let end = memchr(b'\n', bytes).ok_or(HeaderParseError::Incomplete)?;
        FIELDS_AFTER_DATE
            .iter()
            .find_map(|&count| Self::split_fields(&bytes[..=end], count))
            .ok_or(HeaderParseError::NotAHeader)
    }

    fn split_fields(line: &'a [u8], after_date: usize) -> Option<Self> {
        let mut rest = line.trim_ascii_end();
        let mut field = || {
            let space = memrchr(b' ', rest)?;
            let field = &rest[space + 1..];
            rest = &rest[..space];
            Some(field)
        };
        let content_length = parse_decimal(field()?)?;
        let date = (0..after_date).map(|_| field()).last()??;
        let ip_address = field()?;
        // The media type follows the date. In version 1 it extends to the length field and may contain spaces.
        let tail = line[rest.len() + ip_address.len() + date.len() + 3..].trim_ascii_end();
        let type_end = if after_date == VERSION_2_FIELDS_AFTER_DATE { memchr(b' ', tail) } else { memrchr(b' ', tail) };
        let media_type = &tail[..type_end?];
        // Dates have 14 digits, though a few early crawlers wrote 12 or 16.
        let is_date = (12..=16).contains(&date.len()) && parse_decimal(date).is_some();
        let is_ip_address = ip_address.iter().all(|byte| byte.is_ascii_hexdigit() || b".:-".contains(byte));
        (is_date && is_ip_address).then_some(Self {
            len: line.len(),
            url: rest,
            ip_address,
            date,
            media_type,
            content_length,
        })
    }

    /// Returns the type of an entry without an HTTP header. Crawlers write `no-type` or the like if they have none.
    fn resolve_media_type(&self) -> &[u8] {
        let by_extension = str::from_utf8(self.url).ok().and_then(find_media_type).map(str::as_bytes);
        match self.media_type {
            b"application/octet-stream" => by_extension.unwrap_or(self.media_type),
            declared if declared.contains(&b'/') => declared,
            _ => by_extension.unwrap_or_default(),
        }
    }

    pub fn to_warc_header(&self, output: &mut Vec<u8>) -> HeaderIndex {
        let digits = |start: usize, len: usize| self.date.get(start..start + len).unwrap_or(b"00");
        let day = [digits(0, 4), digits(4, 2), digits(6, 2)].join(&b'-');
        let time = [digits(8, 2), digits(10, 2), digits(12, 2)].join(&b':');
        let date = [&day[..], b"T", &time, b"Z"].concat();
        let (record_type, content_type): (&[u8], &[u8]) = match self.url {
            url if url.starts_with(b"filedesc:") => (b"warcinfo", b"text/plain"),
            url if url.starts_with(b"http") => (b"response", b"application/http; msgtype=response"),
            url if url.starts_with(b"dns:") => (b"response", b"text/dns"),
            _ => (b"response", self.resolve_media_type()),
        };
        let fields = [
            ("WARC-Type", record_type),
            ("WARC-Target-URI", self.url),
            ("WARC-Date", &date),
            ("WARC-IP-Address", self.ip_address),
            ("Content-Type", content_type),
        ];
        synthesize_header(&fields, self.content_length, output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_split_from_the_right() {
        for (line, url) in [
            ("http://a.example/ 192.0.2.1 20080430204825 text/html 39\n", "http://a.example/"),
            ("http://a.example/a b 192.0.2.1 20080430204825  39\n", "http://a.example/a b"),
            ("http://a.example/ 192.0.2.1 20080430204825 text/html; charset=x 39\r\n", "http://a.example/"),
            ("http://a.example/ 192.0.2.1 20080430204825 text/html 200 fa - 9 a.arc 39\n", "http://a.example/"),
        ] {
            let parsed = ArcHeaderLine::parse(line.as_bytes()).unwrap();
            assert_eq!((parsed.url, parsed.content_length, parsed.len), (url.as_bytes(), 39, line.len()));
        }
        assert!(ArcHeaderLine::parse(b"Date: Wed, 30 Apr 2008 20:48:25\n").is_err());
    }

    #[test]
    fn media_type_is_parsed_in_both_versions() {
        for (tail, expected) in [
            ("text/plain; charset=x 3", "text/plain; charset=x"),
            ("text/csv 200 fa - 9 a.arc 3", "text/csv"),
            (" 3", ""),
        ] {
            let line = format!("ftp://a.example/a 192.0.2.1 20080430204825 {tail}\n");
            assert_eq!(ArcHeaderLine::parse(line.as_bytes()).unwrap().resolve_media_type(), expected.as_bytes());
        }
    }
}
