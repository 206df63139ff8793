"""Builds and caches the benchmark archives."""

import gzip
import itertools
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import brotli
import lz4.frame
import pages
import zstandard
from pages import Page

# Archive sizes at --scale 1.
PAYLOAD_BYTES = 100_000_000
SMALL_PAGE_COUNT = 50_000
SMALL_FILE_COUNT = 10_000

ArchiveBuilder = Callable[[Path], object]

compress_gzip: Callable[[bytes], bytes] = partial(gzip.compress, compresslevel=6, mtime=0)
CODINGS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": compress_gzip,
    "br": partial(brotli.compress, quality=5),
    "zstd": zstandard.compress,
}
SCRIPTS = {
    "cyrillic": ("ru", "windows-1251"),
    "chinese": ("zh_Hans", "gbk"),
    "japanese": ("ja", "shift_jis"),
    "arabic": ("ar", "windows-1256"),
}


def format_uri(number: int) -> str:
    return f"https://host{number % 997}.example/page/{number}"


def build_warc_header(number: int, length: int, fields: str = "", warc_type: str = "response") -> bytes:
    return (
        f"WARC/1.1\r\nWARC-Type: {warc_type}\r\nWARC-Record-ID: <urn:uuid:{uuid.UUID(int=number)}>\r\n"
        f"WARC-Date: 2026-01-01T00:00:00Z\r\nWARC-Target-URI: {format_uri(number)}\r\n{fields}"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def build_http_response(page: Page) -> bytes:
    coding = f"Content-Encoding: {page.coding}\r\n" if page.coding else ""
    header = f"HTTP/1.1 200 OK\r\nContent-Type: {page.content_type}\r\n{coding}Content-Length: {len(page.body)}\r\n\r\n"
    return header.encode() + page.body


def build_record(number: int, page: Page) -> bytes:
    block = build_http_response(page)
    return build_warc_header(number, len(block)) + block + b"\r\n\r\n"


def build_arc_record(number: int, page: Page) -> bytes:
    block = build_http_response(page)
    return f"{format_uri(number)} 127.0.0.1 20260101000000 text/html {len(block)}\n".encode() + block + b"\n"


def build_arc_header() -> bytes:
    block = "1 0 benchmark\nURL IP-address Archive-date Content-type Archive-length\n"
    return f"filedesc://web.arc 0.0.0.0 20260101000000 text/plain {len(block)}\n{block}\n".encode()


def write_members(path: Path, records: Iterable[bytes], compress: Callable[[bytes], bytes] = compress_gzip) -> None:
    remaining = iter(records)
    with path.open("wb") as output, ThreadPoolExecutor() as pool:
        while batch := list(itertools.islice(remaining, 256)):
            output.writelines(pool.map(compress, batch))


def rewrite_markup(page: Page) -> Page:
    """Returns `page` with equivalent markup, as a harmless filter would write it."""
    return Page(page.body.replace(b"&nbsp;", b"&#160;").replace(b">\n", b">"), page.content_type)


class ArchiveCache:
    """Maps an archive name to its path, and builds the archive on first access."""

    def __init__(self, directory: Path, scale: float, real_pages: Path | None) -> None:
        self.directory, self.scale = directory, scale
        self.load_web_pages = cache(
            lambda: pages.load_html_pages(real_pages) if real_pages else pages.generate_web_pages()
        )
        self.builders = self.create_container_builders() | self.create_content_builders() | self.create_size_builders()

    def __getitem__(self, name: str) -> Path:
        path, temporary_path = self.directory / name, self.directory / f"{name}.unfinished"
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            if temporary_path.is_dir():
                shutil.rmtree(temporary_path)
            self.builders[name](temporary_path)
            temporary_path.rename(path)
        return path

    def scale_count(self, count: float) -> int:
        return max(1, round(count * self.scale))

    def compute_record_numbers(self, source: list[Page]) -> range:
        """Returns the record numbers needed to reach the scaled PAYLOAD_BYTES with the pages of `source`."""
        return range(self.scale_count(PAYLOAD_BYTES * len(source) / sum(len(page.body) for page in source)))

    def generate_records(self, source: list[Page], numbers: Iterable[int] | None = None) -> Iterator[bytes]:
        return (
            build_record(n, source[n % len(source)])
            for n in (self.compute_record_numbers(source) if numbers is None else numbers)
        )

    def create_repeating_builder(self, source: Callable[[], list[Page]], coding: str | None = None) -> ArchiveBuilder:
        """Repeats precompressed members, which is fast. URIs repeat, so the archive is unsuitable for `diff`."""

        def write(path: Path) -> None:
            source_pages = source()
            encoded_pages = (
                [Page(CODINGS[coding](page.body), page.content_type, coding) for page in source_pages]
                if coding
                else source_pages
            )
            members = [compress_gzip(build_record(n, page)) for n, page in enumerate(encoded_pages)]
            with path.open("wb") as output:
                output.writelines(members[n % len(members)] for n in self.compute_record_numbers(source_pages))

        return write

    def write_single_stream(self, path: Path) -> None:
        with gzip.open(path, "wb", compresslevel=6) as output:
            output.writelines(self.generate_records(self.load_web_pages()))

    def write_arc(self, path: Path) -> None:
        web = self.load_web_pages()
        write_members(
            path,
            itertools.chain(
                [build_arc_header()], (build_arc_record(n, web[n % len(web)]) for n in self.compute_record_numbers(web))
            ),
        )

    def write_wacz(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as output:
            output.write(self["web.warc.gz"], "archive/data.warc.gz")
            output.writestr("datapackage.json", '{"profile": "data-package", "wacz_version": "1.1.1", "resources": []}')

    def write_small_files(self, path: Path) -> None:
        path.mkdir()
        for n, data in enumerate(
            self.generate_records(pages.generate_small_pages(), range(self.scale_count(SMALL_FILE_COUNT)))
        ):
            (path / f"{n:07}.warc.gz").write_bytes(compress_gzip(data))

    def create_container_builders(self) -> dict[str, ArchiveBuilder]:
        web = self.load_web_pages
        return {
            "web.warc.gz": lambda path: write_members(path, self.generate_records(web())),
            "web.warc": lambda path: write_members(path, self.generate_records(web()), bytes),
            "web.warc.zst": lambda path: write_members(path, self.generate_records(web()), zstandard.compress),
            "web.warc.lz4": lambda path: write_members(path, self.generate_records(web()), lz4.frame.compress),
            "web.arc.gz": self.write_arc,
            "web.wacz": self.write_wacz,
            "one-stream.warc.gz": self.write_single_stream,
        }

    def create_content_builders(self) -> dict[str, ArchiveBuilder]:
        web = self.load_web_pages
        builders: dict[str, ArchiveBuilder] = {
            "reversed.warc.gz": lambda path: write_members(
                path, self.generate_records(web(), self.compute_record_numbers(web())[::-1])
            ),
            "rewritten.warc.gz": lambda path: write_members(
                path,
                self.generate_records([rewrite_markup(page) for page in web()], self.compute_record_numbers(web())),
            ),
            "half-damaged.warc.gz": self.create_repeating_builder(pages.generate_half_damaged_pages),
            "images.warc.gz": self.create_repeating_builder(lambda: pages.interleave_images(web())),
            "named-references.warc.gz": self.create_repeating_builder(partial(pages.generate_entity_pages, "el")),
            "numeric-references.warc.gz": self.create_repeating_builder(partial(pages.generate_entity_pages, "ru")),
        }
        for script, (language, legacy) in SCRIPTS.items():
            for charset in ("utf-8", legacy):
                builders[f"{script}-{charset}.warc.gz"] = self.create_repeating_builder(
                    partial(pages.generate_encoded_pages, language, charset)
                )
        return builders | {f"coded-{coding}.warc.gz": self.create_repeating_builder(web, coding) for coding in CODINGS}

    def create_size_builders(self) -> dict[str, ArchiveBuilder]:
        def write(damaged: bool, count: int, path: Path) -> None:
            source = [pages.double_encode(page) if damaged else page for page in pages.generate_small_pages()]
            write_members(path, self.generate_records(source, range(count)))

        return {
            "one-page.warc.gz": lambda path: write_members(path, self.generate_records(self.load_web_pages(), [0])),
            "small.warc.gz": partial(write, False, self.scale_count(SMALL_PAGE_COUNT)),
            "small-damaged.warc.gz": partial(write, True, self.scale_count(SMALL_PAGE_COUNT)),
            "ten-damaged.warc.gz": partial(write, True, 10),
            "small-files": self.write_small_files,
        }
