//! A builder for WARC record headers.

use std::fmt::Display;

use jiff::Timestamp;
use uuid::Uuid;

use super::WriteError;
use crate::archive::Header;
use crate::archive::digest::{BLOCK_DIGEST, DigestFormat, PAYLOAD_DIGEST};

const MANDATORY_FIELDS: [&str; 3] = ["WARC-Type", "WARC-Record-ID", "WARC-Date"];

/// The fields of a WARC 1.1 record, in order and including duplicates. Names are case-insensitive.
///
/// ```
/// use mojiscope::archive::writer::NewHeader;
///
/// let mut header = NewHeader::new("metadata")?;
/// header.append("WARC-Concurrent-To", "<urn:a>")?.append("WARC-Concurrent-To", "<urn:b>")?;
/// assert_eq!(header.get("warc-concurrent-to"), Some(&b"<urn:a>"[..]));
/// assert!(header.set("Note", "two\r\nlines").is_err());
/// assert!(header.encode().starts_with(b"WARC/1.1\r\nWARC-Type: metadata\r\nWARC-Record-ID: <urn:uuid:"));
/// # Ok::<(), mojiscope::archive::writer::WriteError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewHeader {
    fields: Vec<(String, Vec<u8>)>,
}

impl NewHeader {
    /// Creates a header with `warc_type` as its `WARC-Type`, a unique record id and the current date.
    pub fn new(warc_type: &str) -> Result<Self, WriteError> {
        let mut header = Self { fields: Vec::new() };
        header.append("WARC-Type", warc_type)?;
        header.add_missing_id_and_date();
        Ok(header)
    }

    /// Creates a header for an HTTP response from `uri`.
    pub fn response(uri: impl AsRef<[u8]>) -> Result<Self, WriteError> {
        let mut header = Self::new("response")?;
        header.append("WARC-Target-URI", uri)?.append("Content-Type", "application/http; msgtype=response")?;
        Ok(header)
    }

    /// Adds `WARC-Record-ID` and `WARC-Date` if they are missing.
    fn add_missing_id_and_date(&mut self) {
        if self.get("WARC-Record-ID").is_none() {
            self.set_field_unchecked("WARC-Record-ID", format_args!("<{}>", Uuid::new_v4().urn()));
        }
        if self.get("WARC-Date").is_none() {
            self.set_field_unchecked("WARC-Date", format_args!("{:.0}", Timestamp::now()));
        }
    }

    /// Returns the name and value of each field.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_slice()))
    }

    /// Returns the first value of the field `name`.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.fields().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Sets the field `name` to `value` and removes its duplicates. An existing field keeps its position.
    pub fn set(&mut self, name: &str, value: impl AsRef<[u8]>) -> Result<&mut Self, WriteError> {
        validate_field(name, value.as_ref())?;
        self.replace_field(name, value.as_ref().to_vec());
        Ok(self)
    }

    /// Appends a field, even if one called `name` exists.
    pub fn append(&mut self, name: &str, value: impl AsRef<[u8]>) -> Result<&mut Self, WriteError> {
        validate_field(name, value.as_ref())?;
        self.fields.push((name.to_owned(), value.as_ref().to_vec()));
        Ok(self)
    }

    /// Removes every field called `name`, and returns the first value.
    pub fn remove(&mut self, name: &str) -> Option<Vec<u8>> {
        let removed: Vec<_> =
            self.fields.extract_if(.., |(candidate, _)| candidate.eq_ignore_ascii_case(name)).collect();
        removed.into_iter().next().map(|(_, value)| value)
    }

    /// Serializes the header, from the version line through the blank line.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = b"WARC/1.1\r\n".to_vec();
        for (name, value) in self.fields() {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].into_iter().flatten());
        }
        bytes.extend(b"\r\n");
        bytes
    }

    /// Like [`set`](Self::set) without validation, for names and values that this crate generates.
    pub(crate) fn set_field_unchecked(&mut self, name: &'static str, value: impl Display) {
        self.replace_field(name, value.to_string().into_bytes());
    }

    /// Replaces each value by `map(name, value)`, which must add no line break. Returns true if any value changed.
    pub(crate) fn map_values(&mut self, map: impl Fn(&str, &[u8]) -> Vec<u8>) -> bool {
        let mut has_changed = false;
        for (name, value) in &mut self.fields {
            let new_value = map(name, value);
            has_changed |= new_value != *value;
            *value = new_value;
        }
        has_changed
    }

    /// Returns the format for the digest field `name`: its current one, else that of the other digest field, else the
    /// default.
    pub(crate) fn get_digest_format(&self, name: &str) -> DigestFormat<'_> {
        let mut values = [name, PAYLOAD_DIGEST, BLOCK_DIGEST].into_iter().filter_map(|name| self.get(name));
        values.find_map(DigestFormat::parse).unwrap_or(DigestFormat::DEFAULT)
    }

    pub(super) fn has_record_type(&self, warc_type: &str) -> bool {
        self.get("WARC-Type").is_some_and(|candidate| candidate.eq_ignore_ascii_case(warc_type.as_bytes()))
    }

    pub(super) fn check_mandatory_fields(&self) -> Result<(), WriteError> {
        let missing = MANDATORY_FIELDS.into_iter().find(|name| self.get(name).is_none());
        missing.map_or(Ok(()), |name| Err(WriteError::MissingField(name)))
    }

    fn replace_field(&mut self, name: &str, value: Vec<u8>) {
        let index = self.fields.iter().position(|(candidate, _)| candidate.eq_ignore_ascii_case(name));
        self.remove(name);
        self.fields.insert(index.unwrap_or(self.fields.len()), (name.to_owned(), value));
    }
}

/// Copies the fields of a stored record, adding a missing id or date. Invalid fields are omitted.
impl From<&Header<'_>> for NewHeader {
    fn from(stored: &Header<'_>) -> Self {
        let mut header = Self { fields: Vec::new() };
        for (name, value) in stored.fields() {
            let name = String::from_utf8_lossy(name);
            // WARC 1.0 encloses the URI in angle brackets; WARC 1.1 does not.
            let uri = stored.target_uri().filter(|_| name.eq_ignore_ascii_case("WARC-Target-URI"));
            let value: Vec<u8> = uri.unwrap_or(value).iter().copied().filter(|&byte| byte != b'\r').collect();
            if validate_field(&name, &value).is_ok() {
                header.fields.push((name.into_owned(), value));
            }
        }
        // The first entry of an ARC file has both fields, which the standard forbids in a `warcinfo`.
        if header.has_record_type("warcinfo") {
            header.remove("WARC-Target-URI");
            header.remove("WARC-IP-Address");
        }
        header.add_missing_id_and_date();
        header
    }
}

fn validate_field(name: &str, value: &[u8]) -> Result<(), WriteError> {
    let is_token = |byte: u8| byte.is_ascii_graphic() && !br#"()<>@,;:\"/[]?={}"#.contains(&byte);
    if name.is_empty() || !name.bytes().all(is_token) {
        return Err(WriteError::BadName(name.to_owned()));
    }
    if memchr::memchr2(b'\r', b'\n', value).is_some() {
        return Err(WriteError::LineBreak(name.to_owned()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_header_has_its_own_id_and_the_current_date() {
        let (first, second) = (NewHeader::new("resource").unwrap(), NewHeader::new("resource").unwrap());
        assert_ne!(first.get("WARC-Record-ID"), second.get("WARC-Record-ID"));
        let date: Timestamp = str::from_utf8(first.get("WARC-Date").unwrap()).unwrap().parse().unwrap();
        assert!(Timestamp::now().duration_since(date).as_secs().abs() < 600);
    }

    #[test]
    fn set_keeps_the_position_and_removes_duplicates() {
        let mut header = NewHeader { fields: Vec::new() };
        for (name, value) in [("A", "1"), ("B", "2"), ("a", "3"), ("B", "4")] {
            header.append(name, value).unwrap();
        }
        header.set("A", b"\xff").unwrap();
        assert_eq!(header.encode(), b"WARC/1.1\r\nA: \xff\r\nB: 2\r\nB: 4\r\n\r\n");
    }

    #[test]
    fn line_breaks_and_invalid_names_are_rejected() {
        let mut header = NewHeader::new("resource").unwrap();
        let before = header.clone();
        for (name, value) in [("A", "1\n"), ("A", "1\rB: 2"), ("A: 1\r\nB", "2"), ("", "1"), ("A B", "1")] {
            assert!(header.set(name, value).is_err() && header.append(name, value).is_err(), "{name:?} {value:?}");
        }
        assert_eq!(header, before);
        assert!(NewHeader::new("a\nb").is_err());
    }
}
