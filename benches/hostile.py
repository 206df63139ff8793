"""Archives that stress time and memory limits. Each ends in a garbled page that must still be found."""

import itertools
import random
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import brotli
import pages
import zstandard
from archives import (
    ArchiveBuilder,
    ArchiveCache,
    build_http_response,
    build_record,
    build_warc_header,
    compress_gzip,
    format_uri,
)
from pages import Page

MEGABYTE = 1 << 20
BOMB_MEGABYTES = 1024
PAGE_PREFIX = b"<!doctype html><meta charset=utf-8><title>Menu</title><body>"

LAST_NUMBER = 424_242
LAST_URI = format_uri(LAST_NUMBER)
LAST_PAGE = Page(PAGE_PREFIX + "<p>Un cafÃ© crÃ¨me, sâ€™il vous plaÃ®t.".encode())
LAST_MEMBER = compress_gzip(build_record(LAST_NUMBER, LAST_PAGE))


def generate_padding(megabytes: int) -> Iterator[bytes]:
    return itertools.repeat(b"a" * MEGABYTE, megabytes)


def compress_stream(parts: Iterable[bytes]) -> bytes:
    """Compresses `parts` into one gzip member without buffering the uncompressed data."""
    encoder = zlib.compressobj(6, wbits=31, strategy=zlib.Z_RLE)
    return b"".join(map(encoder.compress, parts)) + encoder.flush()


def build_coding_bomb(coding: str, megabytes: int) -> bytes:
    parts = itertools.chain([PAGE_PREFIX], generate_padding(megabytes))
    if coding == "br":
        encoder = brotli.Compressor(quality=2)
        body = b"".join(map(encoder.process, parts)) + encoder.finish()
    elif coding == "zstd":
        frame = zstandard.ZstdCompressor().compressobj()
        body = b"".join(map(frame.compress, parts)) + frame.flush()
    else:
        body = compress_stream(parts)
    return compress_gzip(build_record(0, Page(body, coding=coding)))


def generate_huge_record(prefix: bytes, megabytes: int, suffix: bytes = b"") -> Iterator[bytes]:
    yield build_warc_header(0, len(prefix) + megabytes * MEGABYTE + len(suffix)) + prefix
    yield from generate_padding(megabytes)
    yield suffix + b"\r\n\r\n"


def generate_huge_page(megabytes: int) -> Iterator[bytes]:
    return generate_huge_record(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + PAGE_PREFIX, megabytes)


def build_long_warc_line(megabytes: int) -> bytes:
    rest = build_record(0, Page(PAGE_PREFIX)).removeprefix(b"WARC/1.1")
    return compress_stream([b"WARC/1.1\r\nX-Long: ", *generate_padding(megabytes), rest])


def build_long_http_line(megabytes: int) -> bytes:
    suffix = b"\r\nContent-Type: text/html\r\n\r\n" + PAGE_PREFIX
    return compress_stream(generate_huge_record(b"HTTP/1.1 200 OK\r\nX-Long: ", megabytes, suffix))


def build_false_gzip_headers(count: int) -> bytes:
    """Returns a record in stored deflate blocks whose payload is `count` gzip headers."""
    return zlib.compress(build_record(0, Page(compress_gzip(b"")[:10] * count, "application/gzip")), level=0, wbits=31)


def build_segment_cycle(count: int) -> bytes:
    def build_segment(number: int) -> bytes:
        origin = f"<urn:uuid:00000000-0000-0000-0000-{(number + 1) % count:012x}>"
        fields = f"WARC-Segment-Origin-ID: {origin}\r\nWARC-Segment-Number: 2\r\n"
        return compress_gzip(build_warc_header(number, 4, fields, "continuation") + b"text\r\n\r\n")

    return b"".join(map(build_segment, range(count)))


def build_many_parameters(count: int) -> bytes:
    return compress_gzip(
        build_record(0, Page(PAGE_PREFIX, "text/html" + "".join(f";p{number}=1" for number in range(count))))
    )


def build_page_member(body: str) -> bytes:
    return compress_gzip(build_record(0, Page(PAGE_PREFIX + body.encode())))


def build_random_page(language: str, count: int) -> bytes:
    words = " ".join(pages.load_sentences(language)).split()
    return build_page_member("<p>" + " ".join(random.Random(0).choices(words, k=count)))


def write_zip_bomb(megabytes: int, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as output:
        with output.open("archive/bomb.warc", "w", force_zip64=True) as entry:
            entry.writelines(generate_huge_page(megabytes))
        output.writestr("archive/last.warc.gz", LAST_MEMBER, zipfile.ZIP_STORED)


def write_symlink_loop(path: Path) -> None:
    path.mkdir()
    (path / "again").symlink_to(".")
    (path / "last.warc.gz").write_bytes(LAST_MEMBER)


def create_scan_builders(archives: ArchiveCache) -> dict[str, ArchiveBuilder]:
    """Returns the archive builders for `scan`, by name."""
    scale_count = archives.scale_count
    prefix_builders: dict[str, Callable[[], bytes]] = {
        "gzip-bomb": partial(build_coding_bomb, "gzip", scale_count(BOMB_MEGABYTES)),
        "brotli-bomb": partial(build_coding_bomb, "br", scale_count(BOMB_MEGABYTES)),
        "zstd-bomb": partial(build_coding_bomb, "zstd", scale_count(BOMB_MEGABYTES)),
        "member-bomb": lambda: compress_stream(generate_huge_page(scale_count(BOMB_MEGABYTES))),
        "long-warc-line": partial(build_long_warc_line, scale_count(300)),
        "long-http-line": partial(build_long_http_line, scale_count(300)),
        "length-2-63": lambda: compress_gzip(
            build_warc_header(0, 2**63) + build_http_response(Page(PAGE_PREFIX)) + b"\r\n\r\n"
        ),
        "false-gzip-starts": partial(build_false_gzip_headers, scale_count(1_000_000)),
        "false-starts-after-damage": lambda: build_page_member("") + compress_gzip(b"")[:10] * scale_count(1_000_000),
        "empty-members": lambda: compress_gzip(b"") * scale_count(1_000_000),
        "many-parameters": partial(build_many_parameters, scale_count(500_000)),
        "segment-circle": partial(build_segment_cycle, scale_count(10_000)),
        "nested-faults": lambda: build_page_member("<div>cafÃ© " * scale_count(500_000)),
        "repeated-amp": lambda: build_page_member("<p>" + "&amp;" * scale_count(2_000_000)),
        "nested-amp": lambda: build_page_member("<p>&" + "amp;" * scale_count(2_000_000)),
        "one-attribute": lambda: build_page_member('<img alt="' + "cafÃ© crÃ¨me " * scale_count(500_000) + '">'),
    }
    files = {name: partial(write_with_last_page, prefix) for name, prefix in prefix_builders.items()}
    return {**files, "zip-bomb": partial(write_zip_bomb, scale_count(BOMB_MEGABYTES)), "link-loop": write_symlink_loop}


def create_diff_builders(archives: ArchiveCache) -> dict[str, ArchiveBuilder]:
    """Returns builders of two large, unrelated pages. The last page is clean in the first archive."""
    words = archives.scale_count(1_000_000)
    clean_member = compress_gzip(build_record(LAST_NUMBER, Page(LAST_PAGE.body.decode().encode("cp1252"))))
    return {
        "unrelated-before": lambda path: path.write_bytes(build_random_page("fr", words) + clean_member),
        "unrelated-after": partial(write_with_last_page, partial(build_random_page, "pl", words)),
    }


def write_with_last_page(prefix: Callable[[], bytes], path: Path) -> None:
    path.write_bytes(prefix() + LAST_MEMBER)
