"""The `jsoup` and `requests` consumer profiles decode pages as the real libraries do.

Needs requests, a JDK and Debian's libjsoup-java (or the path of a jsoup jar in $JSOUP).
"""

import json
import os
import re
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import requests

ROOT = Path(__file__).parents[2]
MARKED_TEXT = re.compile(r"\[\[.*\]\]", re.DOTALL)

# Text with characters that only the browser's superset of the labelled charset has.
SUPERSET_SAMPLES = [
    ("iso-8859-1", "cp1252", "“café”"),
    ("us-ascii", "cp1252", "café"),
    ("iso-8859-9", "cp1254", "ağ €"),
    ("tis-620", "cp874", "ก…"),
    ("gb2312", "gbk", "瞭望"),
    ("euc-kr", "cp949", "한똠"),
    ("shift_jis", "cp932", "表①"),
]
SAMPLES = {"utf-8": "café €", "cp1251": "Привет", "cp1250": "Příliš", "gbk": "你好", "shift_jis": "表示"}


class Page(NamedTuple):
    label: str | None
    body: bytes
    media_type: str = "text/html"

    def format_response(self) -> bytes:
        content_type = f"{self.media_type}; charset={self.label}" if self.label else self.media_type
        return f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nConnection: close\r\n\r\n".encode() + self.body


def build_html(text: bytes, head: str = "", start: bytes = b"") -> bytes:
    return start + f"<html><head>{head}</head><body>[[".encode() + text + b"]]</body></html>"


def generate_declaration_pages() -> Iterator[Page]:
    """Yields every combination of header label, BOM or XML declaration, and meta."""
    meta = "<meta charset=windows-1251>"
    pragma = '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">'
    heads = ["", meta, pragma, f"<!--{meta}-->", f"<script>'{meta}'</script>", f"<meta charset=nonsense>{meta}"]
    heads += [f"<!--{'x' * length}-->{meta}" for length in (2000, 6000)] + [f"</head><body><p>{meta}"]
    for label in (None, "utf-8", "iso-8859-2", "nonsense"):
        for start in (b"", b"\xef\xbb\xbf", b'<?xml version="1.0" encoding="iso-8859-5"?>'):
            for head in heads:
                yield Page(label, build_html("café".encode(), head, start))


def generate_irregular_headers() -> Iterator[Page]:
    for content_type in [
        "text/html; CHARSET=koi8-r",
        "text/html; charset = koi8-r",
        "text/html; charset= koi8-r",
        "text/html; charset='koi8-r'",
        'text/html; charset=" koi8-r "',
        'text/html; "charset"=koi8-r',
        "text/html charset=koi8-r",
        "text/html, charset=koi8-r",
        "text/html; xcharset=koi8-r",
        "text/html; x-charset=koi8-r",
        "text/html; charset=charset=koi8-r",
        "text/html; charset=koi8-r; charset=latin2",
        "text/html; charset=nonsense; charset=latin2",
        "text/html; charset=koi8-r, text/html",
        "text/html; charset=",
        "text/html; charset",
        "text/html; charset=koi8-r\r\nContent-Type: text/html",
        "text/html; charset=koi8-r\r\nContent-Type: text/html; charset=latin2",
        "text/html\r\nContent-Type: text/html; charset=koi8-r",
        "text/xml",
        "text/plain",
        "text/json",
        "application/json",
    ]:
        yield Page(None, build_html("café".encode()), content_type)


def generate_irregular_metas() -> Iterator[Page]:
    pragma = "<meta http-equiv=content-type content='text/html; charset={}'{}>".format
    for head in [
        "<meta id=encoding charset=koi8-r />",
        "<meta charset=koi8-r/>",
        "<meta charset='koi8-r;'>",
        "<meta charset='\"koi8-r\"'>",
        "<meta charset='koi8&#45;r'>",
        "<meta charset=koi8-r charset=latin2>",
        "<meta charset=''><meta charset=koi8-r>",
        "<meta name=content-type content='text/html; charset=koi8-r'>",
        "<meta http-equiv=refresh content='9; charset=koi8-r'>",
        "<meta http-equiv=refresh content='9; charset=koi8-r' charset=latin2>",
        "<meta http-equiv=content-type content='text/html&#59; charset&#61;koi8-r'>",
        "<meta http-equiv=content-type content='text/html; charset =koi8-r'>",
        "<noscript><meta charset=koi8-r></noscript>",
        "<title><meta charset=koi8-r></title>",
        pragma("koi8-r", " charset=latin2"),
        pragma("nonsense", " charset=latin2"),
        pragma("nonsense", "") + "<meta charset=koi8-r>",
        pragma("koi8-r,", ""),
        *(f"{' ' * length}<meta charset=koi8-r>" for length in (5086, 5087)),
    ]:
        yield Page(None, build_html("café".encode(), head))


def generate_label_pages(table: str) -> Iterator[Page]:
    """Yields a page for each single-byte label in `table`, and for some labels that only browsers support."""
    lines = [line.split() for line in (ROOT / "src/charset/reader" / table).read_text().splitlines()[1:]]
    is_single_byte = re.compile(r"iso-8859|windows-(125|874)|koi8|ibm|tis|us-|.*mac").match
    names = [name for charset, *names in lines if is_single_byte(charset) for name in names]
    for label in [*names, "macintosh", "iso-8859-8-i", "x-cp1251", "iso88591", "latin-1", "windows-874"]:
        yield Page(label, build_html(b"\xe1 \xe4 \xe9"))
    for codec, text in SAMPLES.items():
        yield Page(codec, build_html(text.encode(codec)))
    yield Page("windows-1252", build_html(b"\x81\x93"))
    for label in ("utf-16", "utf-16le"):
        yield Page(label, build_html(b"cafe").decode().replace("cafe", "café").encode(label))


def run_scan(reader: str, pages: list[Page], *options: str) -> dict[int, dict[str, object]]:
    records = []
    for number, page in enumerate(pages):
        block = page.format_response()
        head = f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: page:{number}\r\nContent-Length: {len(block)}"
        records.append(head.encode() + b"\r\n\r\n" + block + b"\r\n\r\n")
    command = [os.environ["MOJISCOPE"], "scan", "--reader", reader, "--format", "jsonl", *options, "-"]
    process = subprocess.run(command, input=b"".join(records), capture_output=True, check=False)
    assert process.returncode in (0, 1), process.stderr
    rows = (json.loads(line) for line in process.stdout.splitlines())
    return {int(row["uri"].removeprefix("page:")): row for row in rows if row["type"] == "page"}


@contextmanager
def serve_pages(pages: list[Page]) -> Iterator[list[str]]:
    """Yields a loopback URL for each page, so that the libraries parse the header themselves."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(pages[int(self.path[1:])].format_response())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield [f"http://127.0.0.1:{server.server_port}/{index}" for index in range(len(pages))]
        finally:
            server.shutdown()


def check_text(reader: str, pages: list[Page], texts: list[str]) -> None:
    by_text = defaultdict(list)
    for page, text in zip(pages, texts, strict=True):
        marked = MARKED_TEXT.search(text)
        assert marked, (page, text)
        by_text[marked[0]].append(page)
    mismatches = []
    for text, same_text_pages in by_text.items():
        matching_rows = run_scan(reader, same_text_pages, "--shows", text)
        mismatches += [
            (text, page._replace(body=page.body[:120]))
            for number, page in enumerate(same_text_pages)
            if number not in matching_rows
        ]
    assert not mismatches


def check_narrow_labels(reader: str, texts: list[str]) -> None:
    """Decoders differ in how many U+FFFD they write, so only the verdict is compared."""
    rows = run_scan(reader, build_narrow_label_pages(), "--all")
    for number, (label, _, original) in enumerate(SUPERSET_SAMPLES):
        assert original not in texts[number], label
        assert rows[number]["verdict"] == "damaged", label


def build_narrow_label_pages() -> list[Page]:
    return [Page(label, build_html(text.encode(codec))) for label, codec, text in SUPERSET_SAMPLES]


def fetch_with_jsoup(pages: list[Page]) -> list[str]:
    jar = os.environ.get("JSOUP", "/usr/share/java/jsoup.jar")
    command = ["java", "-cp", jar, str(ROOT / "tests/peers/JsoupText.java")]
    with serve_pages(pages) as urls:
        output = subprocess.run(command, input="\n".join(urls), text=True, capture_output=True, check=True).stdout
    return [bytes.fromhex(line).decode() for line in output.splitlines()]


def fetch_with_requests(pages: list[Page]) -> list[str]:
    with serve_pages(pages) as urls, requests.Session() as session:
        session.trust_env = False
        return [session.get(url, timeout=30).text for url in urls]


def test_jsoup_profile_matches_the_library() -> None:
    pages = [
        *generate_declaration_pages(),
        *generate_irregular_headers(),
        *generate_irregular_metas(),
        *generate_label_pages("java.txt"),
    ]
    pages.append(Page(None, build_html("café".encode(), "<meta charset='koi8-r'/>"), "application/xhtml+xml"))
    check_text("jsoup", pages, fetch_with_jsoup(pages))
    check_narrow_labels("jsoup", fetch_with_jsoup(build_narrow_label_pages()))


def test_requests_profile_matches_the_library() -> None:
    pages = [*generate_declaration_pages(), *generate_irregular_headers(), *generate_label_pages("python.txt")]
    check_text("requests", pages, fetch_with_requests(pages))
    check_narrow_labels("requests", fetch_with_requests(build_narrow_label_pages()))
