//! One fetch of a synthetic crawl, and the records that a crawler would write for it.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use mojiscope::archive::writer::{NewHeader, Safeguards, WriteError, WriteOptions, Writer};
use sha1::{Digest, Sha1};
use xxhash_rust::xxh3::xxh3_128;

const FIRST_VISIT: &str = "2026-03-02T09:00:00Z";
const SECOND_VISIT: &str = "2026-03-09T09:00:00Z";
const IDENTICAL_PAYLOAD: &str = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest";

#[derive(Clone)]
pub struct Capture {
    uri: String,
    fields: String,
    body: Vec<u8>,
    is_revisit: bool,
}

impl Capture {
    pub fn page(uri: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let fields = format!("Content-Type: {content_type}\r\n");
        Self { uri: uri.to_owned(), fields, body: body.into(), is_revisit: false }
    }

    pub fn with_gzip_encoding(self) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let body = encoder.write_all(&self.body).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail");
        Self { fields: self.fields + "Content-Encoding: gzip\r\n", body, ..self }
    }

    /// Returns a later fetch with the same payload.
    pub fn revisit(&self) -> Self {
        Self { is_revisit: true, ..self.clone() }
    }

    fn write(&self, archive: &str, writer: &Writer) -> Result<(), WriteError> {
        let id = |warc_type: &str, date: &str| derive_record_id(&[archive, &self.uri, warc_type, date]);
        let (warc_type, date) = if self.is_revisit { ("revisit", SECOND_VISIT) } else { ("response", FIRST_VISIT) };
        let header = |warc_type: &str, message: &str| {
            let mut header = NewHeader::new(warc_type)?;
            header.set("WARC-Record-ID", id(warc_type, date))?.set("WARC-Date", date)?;
            header.set("WARC-Target-URI", &self.uri)?;
            header.set("Content-Type", format!("application/http; msgtype={message}"))?;
            Ok::<_, WriteError>(header)
        };

        let mut response = header(warc_type, "response")?;
        let http_header = format!("HTTP/1.1 200 OK\r\n{}Content-Length: {}\r\n\r\n", self.fields, self.body.len());
        let mut block = http_header.into_bytes();
        if self.is_revisit {
            let digest = format!("sha1:{}", data_encoding::BASE32.encode(&Sha1::digest(&self.body)));
            response.set("WARC-Profile", IDENTICAL_PAYLOAD)?.set("WARC-Payload-Digest", digest)?;
            response.set("WARC-Refers-To", id("response", FIRST_VISIT))?;
            response.set("WARC-Refers-To-Target-URI", &self.uri)?.set("WARC-Refers-To-Date", FIRST_VISIT)?;
        } else {
            block.extend(&self.body);
        }
        writer.write(response, &block[..])?;

        let mut request = header("request", "request")?;
        request.set("WARC-Concurrent-To", id(warc_type, date))?;
        let url = url::Url::parse(&self.uri).expect("corpus URIs are valid");
        let block = format!("GET {} HTTP/1.1\r\nHost: {}\r\n\r\n", url.path(), url.authority());
        writer.write(request, block.as_bytes())
    }
}

/// Writes `captures` to `directory`/`name`. IDs and dates are fixed, so the output is reproducible.
pub fn write_archive(directory: &Path, name: &str, captures: &[Capture]) -> Result<(), WriteError> {
    let safeguards = Safeguards { force: true, ..Safeguards::default() };
    let writer = Writer::create(directory.join(name), WriteOptions { safeguards, ..WriteOptions::default() })?;
    let mut warcinfo = NewHeader::new("warcinfo")?;
    warcinfo.set("WARC-Record-ID", derive_record_id(&[name]))?.set("WARC-Date", FIRST_VISIT)?;
    warcinfo.set("Content-Type", "application/warc-fields")?;
    writer
        .write(warcinfo, "software: mojiscope\r\ndescription: Invented pages for examples and tests\r\n".as_bytes())?;
    captures.iter().try_for_each(|capture| capture.write(name, &writer))?;
    writer.finish().map(drop)
}

fn derive_record_id(parts: &[&str]) -> String {
    let hash = xxh3_128(parts.join(" ").as_bytes()).to_be_bytes();
    format!("<{}>", uuid::Builder::from_custom_bytes(hash).into_uuid().urn())
}
