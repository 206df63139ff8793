//! The Rust examples that release 0.1.0 documented. They must keep working unchanged.

#[test]
fn archive_reader_example_works() {
    use mojiscope::archive::{Event, Input, Job, ReadOptions, Reader, Record};
    use std::ops::ControlFlow;

    struct Uris;

    impl Job for Uris {
        type State = ();
        type Output = String;
        fn state(&self) {}
        fn work(&self, _: &mut (), record: &Record<'_>) -> String {
            record.uri().into_owned()
        }
    }

    let warc = "WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: urn:x\r\nContent-Length: 2\r\n\r\nhi\r\n\r\n";
    let reader = Reader::new([Input::bytes("one.warc", warc)], ReadOptions::default());
    let first = reader.read(&Uris, |event| match event {
        Event::Record(uri) => ControlFlow::Break(uri),
        _ => ControlFlow::Continue(()),
    });
    assert_eq!(first, ControlFlow::Break("urn:x".to_owned()));
}

#[test]
fn new_header_example_works() -> Result<(), mojiscope::archive::writer::WriteError> {
    use mojiscope::archive::writer::NewHeader;

    let mut header = NewHeader::new("metadata")?;
    header.append("WARC-Concurrent-To", "<urn:a>")?.append("WARC-Concurrent-To", "<urn:b>")?;
    assert_eq!(header.get("warc-concurrent-to"), Some(&b"<urn:a>"[..]));
    assert!(header.set("Note", "two\r\nlines").is_err());
    assert!(header.encode().starts_with(b"WARC/1.1\r\nWARC-Type: metadata\r\nWARC-Record-ID: <urn:uuid:"));
    Ok(())
}

#[test]
fn writer_example_works_1() -> Result<(), Box<dyn std::error::Error>> {
    use mojiscope::archive::writer::{NewHeader, WriteOptions, Writer};

    let folder = tempfile::tempdir()?;
    let writer = Writer::create(folder.path().join("notes.warc.gz"), WriteOptions::default())?;
    let mut header = NewHeader::new("resource")?;
    header.set("WARC-Target-URI", "https://example.org/note.txt")?.set("Content-Type", "text/plain")?;
    writer.write(header, "any reader, of any length".as_bytes())?;
    assert!(writer.finish()?[0].ends_with("notes.warc.gz"));
    Ok(())
}

#[test]
fn writer_example_works_2() -> Result<(), Box<dyn std::error::Error>> {
    use mojiscope::archive::writer::{NewHeader, WriteOptions, Writer};

    let folder = tempfile::tempdir()?;
    let options = WriteOptions { max_size: Some(1 << 30), ..WriteOptions::default() };
    let writer = Writer::create(folder.path().join("crawl-%s.warc.zst"), options)?;
    let encode = |uri| writer.encoder().encode(NewHeader::response(uri)?, b"HTTP/1.1 204 No Content\r\n\r\n");
    std::thread::scope(|scope| {
        let workers = ["https://example.org/a", "https://example.org/b"].map(|uri| scope.spawn(move || encode(uri)));
        workers.into_iter().try_for_each(|worker| writer.append(worker.join().unwrap()?))
    })?;
    assert_eq!(writer.finish()?.len(), 1);
    Ok(())
}

#[test]
fn output_file_example_works() -> Result<(), Box<dyn std::error::Error>> {
    use mojiscope::archive::writer::{OutputFile, Safeguards};
    use std::io::Write;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("result.txt");
    let mut file = OutputFile::create(&path, &Safeguards::default())?;
    file.write_all(b"done")?;
    assert!(!path.exists());
    file.finish()?;
    assert_eq!(std::fs::read(&path)?, b"done");
    Ok(())
}

#[test]
fn language_model_example_works() {
    use mojiscope::charset::{Charset, model};

    assert!(model::cost("café") + 20 * model::BIT < model::cost("cafÃ©"));
    assert_eq!(model::guess(b"p\xf8\xedli\x9a mnoho")[0].charset, Charset::Windows1250);
}

#[test]
fn compare_example_works() {
    use mojiscope::diff::{Change, compare};
    use mojiscope::{http::Page, rules::Settings};

    let page = |body| Page::html(body, Some("ISO-8859-1"));
    let verdict = |after| compare(&page(b"<p>Room&#160;12"), &page(after), &Settings::default()).verdict;
    assert_eq!(verdict(b"<p>Room\xa012"), Change::Harmless);
    assert_eq!(verdict(b"<p>Room\xc2\xa012"), Change::Harmful);
}

#[test]
fn http_head_example_works() {
    let block = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\ncontent-type : text/html\n\n<p>";
    let head = mojiscope::http::Head::parse(block).unwrap();
    assert_eq!(head.status(), Some(200));
    assert_eq!(head.get("Content-Type"), Some(&b"text/html"[..]));
    assert_eq!(&block[head.body_start()..], b"<p>");
}

#[test]
fn crate_overview_example_works() {
    use mojiscope::http::Page;
    use mojiscope::rules::{Settings, diagnose};

    let page = Page::html("<p>Un cafÃ© crÃ¨me".as_bytes(), Some("UTF-8"));
    let finding = &diagnose(&page, &Settings::default()).findings[0];
    assert_eq!(finding.chain.to_string(), "written as UTF-8 and read as windows-1252");
    assert_eq!(finding.samples[0].meant.as_deref(), Some("é"));
}

#[test]
fn explain_example_works() {
    let explanation = mojiscope::mojibake::explain("cafÃ©");
    assert_eq!(explanation.repaired, "café");
    assert_eq!(explanation.chain.to_string(), "written as UTF-8 and read as windows-1252");
}

#[test]
fn pipeline_example_works() -> Result<(), mojiscope::archive::Problem> {
    use mojiscope::archive::{Input, Problem};
    use mojiscope::pipeline::{Options, Pipeline};

    let warc = "WARC/1.1\r\nWARC-Type: resource\r\nContent-Type: text/html\r\nContent-Length: 5\r\n\r\n<p>Hi\r\n\r\n";
    let pipeline = Pipeline::new([Input::bytes("small.warc", warc)], Options::default());
    let mut sizes = Vec::new();
    let tally = pipeline.pages(|found| Some(found.page.body.len()), |size| size.map(|size| sizes.push(size)))?;
    assert_eq!((tally.pages, sizes), (1, vec![5]));
    Ok::<(), Problem>(())
}

#[test]
fn diagnose_example_works() {
    use mojiscope::http::Page;
    use mojiscope::rules::{Settings, Verdict, diagnose};

    let page = Page::html("<p>Room\u{a0}12".as_bytes(), Some("ISO-8859-1"));
    let diagnosis = diagnose(&page, &Settings::default());
    assert_eq!(diagnosis.verdict, Verdict::Damaged);
    assert_eq!(diagnosis.findings[0].samples[0].hex, "c2 a0");
}

#[test]
fn scanner_example_works() -> Result<(), mojiscope::archive::Problem> {
    use mojiscope::archive::Problem;
    use mojiscope::scan::Scanner;

    let mut pages = Vec::new();
    // `?` ends the scan at the first thing that cannot be read. Go on instead to get all that can.
    let tally = Scanner::default().scan(["corpus/incident/after.warc.gz"], |page| {
        pages.push(page?);
        Ok::<(), Problem>(())
    })?;

    assert_eq!(tally.pages, 1);
    let finding = &pages[0].findings[0];
    assert_eq!((&*finding.rule, finding.count), ("utf8-in-legacy-page", 3));
    assert_eq!(finding.samples[0].hex, "c2 a0");
    Ok::<(), Problem>(())
}
