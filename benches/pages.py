"""Pages for the benchmark.

Their text is what translators wrote for Django's message catalogues, and their scripts are those of its admin site,
both read from the installed package. No page repeats a sentence, so they compress as real pages do.
"""

import html
import html.entities
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import django
import polib
from fastwarc.warc import ArchiveIterator, WarcRecordType

DJANGO_DIRECTORY = Path(django.__file__).parent
DISTINCT_PAGE_COUNT = 200
NAMED_ENTITIES = {code: f"&{name};" for code, name in html.entities.codepoint2name.items() if code > 127}


@dataclass(frozen=True)
class Page:
    body: bytes
    content_type: str = "text/html; charset=utf-8"
    coding: str | None = None


@cache
def load_sentences(language: str) -> list[str]:
    """Returns the messages of `language` without placeholders or markup. For "en", these are the source strings."""
    files = sorted(DJANGO_DIRECTORY.rglob(f"locale/{'fr' if language == 'en' else language}/LC_MESSAGES/*.po"))
    texts = (entry.msgid if language == "en" else entry.msgstr for file in files for entry in polib.pofile(file))
    return sorted({text for text in texts if len(text) > 1 and not re.search(r"[%{<&]", text)})


@cache
def load_scripts() -> str:
    return "".join(
        file.read_text("utf-8") for file in sorted(DJANGO_DIRECTORY.glob("contrib/admin/static/admin/js/*.js"))
    )


def sample_sentences(language: str, count: int, rng: random.Random) -> list[str]:
    return [html.escape(text, quote=False) for text in rng.sample(load_sentences(language), count)]


def build_document(title: str, body: str, charset: str = "utf-8") -> str:
    return f'<!doctype html>\n<html><head><meta charset="{charset}"><title>{title}</title></head>\n<body>{body}</body>'


def generate_article(language: str, rng: random.Random, charset: str = "utf-8") -> str:
    """Returns a page that is almost entirely text."""
    title, *texts = sample_sentences(language, 300, rng)
    return build_document(title, "".join(f"<p>{' '.join(texts[n : n + 6])}</p>\n" for n in range(0, 300, 6)), charset)


def generate_portal_page(rng: random.Random) -> str:
    """Returns a page that is mostly markup and script, like most web pages."""
    title, *texts = sample_sentences(rng.choice(["en", "en", "en", "de", "es", "fr"]), 180, rng)
    start = rng.randrange(len(load_scripts()) // 2)
    items = "".join(
        f'  <div class="card card--{rng.choice(["wide", "small", "lead"])}" data-id="{rng.getrandbits(32):x}">\n'
        f'    <a class="card__link" href="/news/{rng.randrange(10**6)}?from=home&amp;n={n}">'
        f'<img src="/media/{rng.getrandbits(48):x}.jpg" loading="lazy" alt=""></a>\n'
        f'    <p class="card__text">{text}&nbsp;&rarr;</p>\n  </div>\n'
        for n, text in enumerate(texts)
    )
    return build_document(
        title, f"{items}<script>{load_scripts()[start : start + 20_000].replace('</', '< /')}</script>"
    )


def create_rngs() -> Iterator[random.Random]:
    return map(random.Random, range(DISTINCT_PAGE_COUNT))


def generate_web_pages() -> list[Page]:
    return [Page(generate_portal_page(rng).encode()) for rng in create_rngs()]


def load_html_pages(archive: Path) -> list[Page]:
    with archive.open("rb") as stream:
        records = ArchiveIterator(stream, record_types=WarcRecordType.response, auto_decode="all")
        responses = (Page(record.reader.read(), record.http_headers.get("Content-Type") or "") for record in records)
        return [page for page in responses if "html" in page.content_type]


def generate_encoded_pages(language: str, charset: str) -> list[Page]:
    texts = (generate_article(language, rng, charset) for rng in create_rngs())
    return [Page(text.encode(charset, "xmlcharrefreplace"), f"text/html; charset={charset}") for text in texts]


def generate_entity_pages(language: str) -> list[Page]:
    texts = (generate_article(language, rng).translate(NAMED_ENTITIES) for rng in create_rngs())
    return [Page(text.encode("ascii", "xmlcharrefreplace")) for text in texts]


def generate_small_pages() -> list[Page]:
    return [
        Page(build_document("Note", "<p>" + " ".join(sample_sentences("fr", 8, rng))).encode()) for rng in create_rngs()
    ]


def double_encode(page: Page) -> Page:
    return Page(page.body.decode("cp1252", "replace").encode())


def generate_half_damaged_pages() -> list[Page]:
    """Returns articles in four scripts. Every second one is double-encoded or has a charset mismatch."""
    pages = []
    for n, rng in enumerate(create_rngs()):
        page = Page(generate_article(rng.choice(["de", "fr", "pl", "ru", "ja", "ar"]), rng).encode())
        pages.append([page, double_encode(page), page, Page(page.body, "text/html; charset=iso-8859-1")][n % 4])
    return pages


def interleave_images(pages: list[Page]) -> list[Page]:
    images = [Page(b"\xff\xd8\xff\xe0" + rng.randbytes(80_000), "image/jpeg") for rng in create_rngs()]
    return [pages[n % len(pages)] if n % 10 == 0 else image for n, image in enumerate(images)]
