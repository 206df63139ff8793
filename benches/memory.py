"""Measures the peak memory of scan, show and diff on one large page that is garbled throughout.

    python benches/memory.py target/release/mojiscope [MEGABYTES...]

Each figure is the memory beyond that of a run on one paragraph, as a multiple of the garbled page's size.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from archives import build_record, format_uri, write_members
from pages import Page
from timing import Command

PAGE_PREFIX = "<!doctype html><title>Library</title>"
FRENCH = "<p>La bibliothèque est fermée le dimanche. Les élèves préfèrent la salle du deuxième étage en été.</p>\n"
RUSSIAN = "<p>Библиотека закрыта по воскресеньям. Ученики предпочитают читальный зал на втором этаже.</p>\n"


def double_encode(text: str) -> Page:
    return Page(text.encode().decode("latin-1").encode())


def mislabel_as_latin1(text: str) -> Page:
    return Page(text.encode(), "text/html; charset=iso-8859-1")


def add_unclosed_fonts(text: str) -> Page:
    paragraphs = text.split("<p>")
    return double_encode("".join(f"<p><font color={index}>{paragraph}" for index, paragraph in enumerate(paragraphs)))


FAULTS: dict[str, tuple[str, Callable[[str], Page]]] = {
    "saved-mojibake-french": (FRENCH, double_encode),
    "saved-mojibake-russian": (RUSSIAN, double_encode),
    "unclosed-font-tags": (FRENCH, add_unclosed_fonts),
    "utf8-in-legacy-page-french": (FRENCH, mislabel_as_latin1),
    "utf8-in-legacy-page-russian": (RUSSIAN, mislabel_as_latin1),
    "legacy-in-utf8-page-french": (FRENCH, lambda text: Page(text.encode("cp1252"))),
    "legacy-in-utf8-page-russian": (RUSSIAN, lambda text: Page(text.encode("cp1251"))),
    "replacement-characters": (FRENCH, lambda text: Page(text.encode("cp1252").decode(errors="replace").encode())),
    "question-marks": (FRENCH, lambda text: Page(text.encode("ascii", "replace"))),
    "escaped-twice": (FRENCH, lambda text: Page(text.encode("ascii", "xmlcharrefreplace").replace(b"&", b"&amp;"))),
}


def measure_megabytes(binary: str, directory: Path, text: str, garbled: Page) -> dict[str, float]:
    before, after = directory / "before.warc.gz", directory / "after.warc.gz"
    write_members(before, [build_record(0, Page(text.encode()))])
    write_members(after, [build_record(0, garbled)])
    commands = {"scan": [str(after)], "show": [str(after), "--uri", format_uri(0)], "diff": [str(before), str(after)]}
    peaks = {}
    for command, arguments in commands.items():
        status, _, peaks[command] = Command([binary, command, *arguments], directory / "output").measure_peak_memory()
        if status != 1:
            raise SystemExit(f"{command} exited with status {status}, expected 1")
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("megabytes", nargs="*", type=int, default=[3, 30])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name, (paragraph, garble) in FAULTS.items():
            baseline = measure_megabytes(
                args.binary, Path(directory), PAGE_PREFIX + paragraph, garble(PAGE_PREFIX + paragraph)
            )
            for size in args.megabytes:
                text = PAGE_PREFIX + paragraph * (size * 1_000_000 // len(garble(paragraph).body))
                garbled = garble(text)
                peaks = measure_megabytes(args.binary, Path(directory), text, garbled)
                ratios = (f"{key} {(peaks[key] - baseline[key]) * 1e6 / len(garbled.body):4.1f}x" for key in peaks)
                print(f"{name:28} {size:3} MB ", "  ".join(ratios), flush=True)


if __name__ == "__main__":
    main()
