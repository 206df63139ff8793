#!/usr/bin/env python3
"""Count how often `mojiscope scan` names a wrong charset for undeclared text in legacy charsets."""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from build import ROOT
from sources import fetch_lingua_crate

# Python's codecs, by the languages written in them.
CHARSETS = {
    "afrikaans albanian basque catalan danish dutch english finnish": "cp1252 iso8859_15 mac_roman",
    "bokmal french german irish italian portuguese spanish swedish": "cp1252 iso8859_15 mac_roman",
    "croatian czech hungarian polish romanian slovak slovene": "cp1250 iso8859_2",
    "estonian latvian lithuanian": "cp1257 iso8859_13 iso8859_4",
    "belarusian bulgarian macedonian russian serbian": "cp1251 iso8859_5 mac_cyrillic",
    "russian": "koi8_r cp866", "ukrainian": "cp1251 koi8_u", "greek": "cp1253 iso8859_7",
    "icelandic": "cp1252 iso8859_10", "welsh": "iso8859_14", "esperanto": "iso8859_3", "turkish": "cp1254 iso8859_3",
    "hebrew": "cp1255 iso8859_8", "arabic": "cp1256 iso8859_6", "persian urdu": "cp1256", "thai": "cp874",
    "chinese": "gbk", "japanese": "cp932 euc_jp", "korean": "cp949",
}  # fmt: skip
CODECS = {"windows-874": "cp874", "x-mac-cyrillic": "mac_cyrillic", "Shift_JIS": "cp932", "EUC-KR": "cp949"}
# The corpora themselves contain some mojibake.
ALREADY_GARBLED = re.compile("[\x80-\x9f\ufffd]|[ÂÃÄÅĂĹ][\xa0-\xbfˇ›™Ť]|â€|ďż|ï¿")
SAMPLE_LENGTHS = (20, 100, 1000)
SAMPLES_PER_CHARSET = 40


def generate_samples(download_directory: Path, length: int) -> Iterator[tuple[str, str, bytes]]:
    for languages, codecs in CHARSETS.items():
        for language in languages.split():
            crate = fetch_lingua_crate(language, download_directory)
            lines = (crate / "testdata/sentences.txt").read_text("utf-8").splitlines()
            text = " ".join(line for line in lines if not ALREADY_GARBLED.search(line))
            for codec in codecs.split():
                chunks = (
                    text[offset : offset + length].encode(codec, "ignore") for offset in range(0, len(text), length)
                )
                for chunk in [chunk for chunk in chunks if not chunk.isascii()][:SAMPLES_PER_CHARSET]:
                    yield language, codec, chunk


def detect_charsets(binary: Path, bodies: list[bytes]) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        archive = Path(directory) / "samples.warc"
        archive.write_bytes(b"".join(build_record(number, body) for number, body in enumerate(bodies)))
        scan = subprocess.check_output([binary, "scan", "--all", "--format=jsonl", "--fail-on=never", archive])
    return [row["actual"]["encoding"] for row in map(json.loads, scan.splitlines()) if row["type"] == "page"]


def build_record(number: int, body: bytes) -> bytes:
    response = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\n" + body
    header = (
        f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://example.com/{number}\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(response)}\r\n\r\n"
    )
    return header.encode() + response + b"\r\n\r\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--downloads", type=Path, default=ROOT / "target/model", help="where to keep the sources")
    args = parser.parse_args()
    for length in SAMPLE_LENGTHS:
        cases = list(generate_samples(args.downloads.resolve(), length))
        detected_charsets = detect_charsets(args.binary, [body for _, _, body in cases])
        errors = Counter(
            f"{language} in {codec}"
            for (language, codec, body), detected in zip(cases, detected_charsets, strict=True)
            if body.decode(CODECS.get(detected, detected), "replace") != body.decode(codec)
        )
        print(f"{length} characters: {errors.total()} of {len(cases)} wrong, most often {errors.most_common(4)}")


if __name__ == "__main__":
    main()
