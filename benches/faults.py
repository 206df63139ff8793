"""Fault injection for generalisation.py: transformations that garble a clean UTF-8 page."""

import base64
import codecs
import html
import random
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

MIN_CHANGED_CHARACTERS = 4
MIN_NODE_LETTERS = 4
MIN_CHARSET_COVERAGE = 0.95
CHARSET_COVERAGE_TOLERANCE = 0.02
WRAP_WIDTH_BYTES = 16

# Group 1 is a text node. The other alternatives consume markup and elements whose content is not prose.
HTML_TOKEN = re.compile(r"<!--.*?-->|<(?:script|style|pre|code)\b.*?</(?:script|style|pre|code)>|<[^>]*>|([^<]+)", re.S)
NON_ASCII = re.compile(r"[^\x00-\x7f]")
NON_ASCII_LETTER = re.compile(r"[^\x00-\x7f\W\d]")

# Each group holds the legacy charsets of one writing system. An earlier group wins a tie in coverage.
CHARSET_GROUPS = [
    ("cp1252", "cp850", "mac_roman"),
    ("cp1250", "iso8859_2", "cp852"),
    ("cp1254", "cp857"),
    ("cp1257", "iso8859_4"),
    ("cp1251", "koi8_r", "cp866", "iso8859_5"),
    ("cp1253", "iso8859_7", "cp737"),
    ("cp1256", "iso8859_6"),
    ("shift_jis", "euc_jp"),
    ("gb2312",),
    ("big5",),
    ("euc_kr",),
]
SPACING_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0306\u0307\u0308\u030a\u030b\u030c", "`´ˆ˜˘˙¨˚˝ˇ", strict=True))
SPACING_HOOKS = {"\u0327": "¸", "\u0328": "˛"}
# Code point to glyph index, in a font that stores each alphabet contiguously.
GLYPH_INDEXES = {code: code - 0x1D6 for code in range(0x410, 0x450)} | {
    code: code - 0x19F for code in range(0x386, 0x3CF)
}
# ISO 6937 writes a diacritic as a prefix byte before the base letter, and has single bytes for other characters.
ISO_6937_PREFIXES = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u0327\u030b\u0328\u030c",
        b"\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xca\xcb\xcd\xce\xcf",
        strict=True,
    )
)
ISO_6937_BYTES = dict(
    zip("‘“’”ÆĐŁØŒæđıłøœß", b"\xa9\xaa\xb9\xba\xe1\xe2\xe8\xe9\xea\xf1\xf2\xf5\xf8\xf9\xfa\xfb", strict=True)
)
ACCENTED_LETTERS = "àáâãäçèéêëìíîïñòóôõöùúûüýÿÀÁÂÃÄÇÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝ"
UNACCENTED_LETTERS = b"aaaaaceeeeiiiinooooouuuuyyAAAAACEEEEIIIINOOOOOUUUUY"
SYMBOL_FONT_OFFSET = 0xF000


def extract_visible_text(markup: str) -> str:
    return html.unescape("".join(HTML_TOKEN.findall(markup)))


@dataclass
class CleanPage:
    markup: str

    @cached_property
    def character_counts(self) -> Counter[str]:
        """Occurrences of each visible non-ASCII character, white space excluded."""
        return Counter(c for c in NON_ASCII.findall(extract_visible_text(self.markup)) if not c.isspace())

    @cached_property
    def node_spans(self) -> list[tuple[int, int]]:
        """Spans of the text nodes with at least MIN_NODE_LETTERS non-ASCII letters and no character reference."""
        nodes = (match for match in HTML_TOKEN.finditer(self.markup) if match[1] and "&" not in match[1])
        return [node.span() for node in nodes if len(NON_ASCII_LETTER.findall(node[1])) >= MIN_NODE_LETTERS]

    @cached_property
    def legacy_charsets(self) -> tuple[str, ...]:
        """The group of CHARSET_GROUPS that encodes the page's non-ASCII letters, or an empty tuple."""
        letters = Counter({c: count for c, count in self.character_counts.items() if c.isalpha()})
        coverages = [
            sum(count for c, count in letters.items() if c.encode(group[0], "ignore")) / max(1, letters.total())
            for group in CHARSET_GROUPS
        ]
        threshold = max(MIN_CHARSET_COVERAGE, max(coverages) - CHARSET_COVERAGE_TOLERANCE)
        return next((group for group, share in zip(CHARSET_GROUPS, coverages, strict=True) if share >= threshold), ())


@dataclass(frozen=True)
class Fault:
    """`transform` takes the text, then `charset_count` distinct legacy charsets of the page.

    It returns the stored bytes or text, or `None` if the fault does not apply.
    """

    name: str
    scope: Literal["page", "node"]
    transform: Callable[..., bytes | str | None]
    charset_count: int = 0
    changes_case: bool = False

    def apply_to(self, page: CleanPage, rng: random.Random) -> bytes | None:
        """Returns the damaged payload, or `None` if under MIN_CHANGED_CHARACTERS visible characters change."""
        if page.character_counts.total() < MIN_CHANGED_CHARACTERS or len(page.legacy_charsets) < self.charset_count:
            return None
        spans = page.node_spans if self.scope == "node" else [(0, len(page.markup))]
        if not spans:
            return None
        start, end = rng.choice(spans)
        original = page.markup[start:end]
        output = self.transform(original, *rng.sample(page.legacy_charsets, self.charset_count))
        if output is None or output == original:
            return None
        stored = output.encode() if isinstance(output, str) else output
        before = CleanPage(original).character_counts if self.scope == "node" else page.character_counts
        after = Counter(extract_visible_text(stored.decode(errors="replace")))
        if (before - after).total() < MIN_CHANGED_CHARACTERS:
            return None
        return page.markup[:start].encode() + stored + page.markup[end:].encode()


def extend_byte_signs(text: str) -> str:
    """Casts signed UTF-8 bytes to 16-bit characters, as `(char) bytes[i]` does in Java: `é` becomes `ￃﾩ`."""
    return "".join(chr(byte if byte < 0x80 else 0xFF00 | byte) for byte in text.encode())


def replace_quote_class_bytes(text: str) -> bytes | None:
    """Runs `s/[‘’“”]/'/g` in byte mode, where the class matches E2, 80, 98, 99, 9C and 9D in any character.

    Returns `None` if the output is valid UTF-8, that is, if the class matched whole characters only.
    """
    output = re.sub("[‘’“”]".encode(), b"'", text.encode())
    return output if "\ufffd" in output.decode(errors="replace") else None


def emit_glyph_indexes(text: str) -> str:
    """Emits glyph indexes, as PDF extraction does for a font without a ToUnicode map: `Общие` becomes `Ɉɛɳɢɟ`."""
    return text.translate(GLYPH_INDEXES)


def detach_accents(text: str) -> str:
    """Emits each accent as a spacing character, as extraction from TeX output does: `für` becomes `f¨ur`."""

    def detach_accent(match: re.Match[str]) -> str:
        base, *marks = list(unicodedata.normalize("NFD", match[0]))
        if base.isascii() and len(marks) == 1:
            if marks[0] in SPACING_ACCENTS:
                return SPACING_ACCENTS[marks[0]] + base.replace("i", "ı")
            if marks[0] in SPACING_HOOKS:
                return base + SPACING_HOOKS[marks[0]]
        return match[0]

    return NON_ASCII.sub(detach_accent, text)


def encode_without_three_byte_branch(text: str) -> bytes:
    """Encodes UTF-8 with the two-byte formula alone, so the lead byte overflows from U+0800 up."""
    return b"".join(
        bytes([code] if code < 0x80 else [(0xC0 | code >> 6) & 0xFF, 0x80 | code & 0x3F]) for code in map(ord, text)
    )


def translate_accent_table_bytes(text: str) -> bytes:
    """Runs PHP's `strtr($text, "àá…", "aa…")` from a UTF-8 source file, which pairs the two tables byte by byte."""
    source_bytes = ACCENTED_LETTERS.encode()[: len(UNACCENTED_LETTERS)]
    return text.encode().translate(bytes.maketrans(source_bytes, UNACCENTED_LETTERS))


def emit_symbol_font_codes(text: str, font_charset: str) -> str:
    """Emits U+F000 plus the `font_charset` byte, as converters do if the font for non-ASCII letters is symbolic."""

    def emit_codes(match: re.Match[str]) -> str:
        return "".join(chr(SYMBOL_FONT_OFFSET + byte) for byte in match[0].encode(font_charset, "ignore")) or match[0]

    return NON_ASCII_LETTER.sub(emit_codes, text)


def misread_iso_6937(text: str) -> str:
    """Reads ISO 6937, the default charset of DVB programme guides, as Latin-1: `für` becomes `fÈur`.

    Characters that are in neither ISO_6937_PREFIXES nor ISO_6937_BYTES are unchanged.
    """

    def misread_character(match: re.Match[str]) -> str:
        base, *marks = list(unicodedata.normalize("NFD", match[0]))
        if base.isascii() and len(marks) == 1 and marks[0] in ISO_6937_PREFIXES:
            return chr(ISO_6937_PREFIXES[marks[0]]) + base
        return chr(ISO_6937_BYTES.get(match[0], ord(match[0])))

    return NON_ASCII.sub(misread_character, text)


def swap_utf16_byte_order(text: str) -> str:
    """Reads a UTF-16LE database field as UTF-16BE: `für` becomes `昀ﰀ爀`."""
    return html.escape(text.encode("utf-16-le").decode("utf-16-be", "replace"), quote=False)


def drop_base64_plus_signs(text: str) -> bytes:
    """Decodes Base64 whose `+` became a space in a query string. The decoder skips it, so later bits shift by 6."""
    digits = base64.b64encode(text.encode()).rstrip(b"=").replace(b"+", b"")
    data = base64.b64decode(digits + b"A" * (-len(digits) % 4))[: len(digits) * 6 // 8]
    return html.escape(data.decode("latin_1"), quote=False).encode("latin_1")


def confuse_reference_radix(text: str) -> str:
    """Writes decimal digits into hexadecimal references, which a parser then expands: `é` becomes `&#x233;`, or `ȳ`."""
    return NON_ASCII_LETTER.sub(lambda match: chr(min(int(str(ord(match[0])), 16), sys.maxunicode)), text)


def lowercase_trail_bytes(text: str, charset: str) -> str:
    """Runs an ASCII `strtolower` over the non-ASCII words of a double-byte `charset`, which changes trail bytes."""

    def lowercase_character(match: re.Match[str]) -> str:
        return match[0].encode(charset, "ignore").lower().decode(charset, "replace") or match[0]

    return NON_ASCII_LETTER.sub(lowercase_character, text)


def leave_utf7_undecoded(text: str) -> str:
    """Reads UTF-7 as ASCII, as a mail archiver without that codec does: `für` becomes `f+APw-r`."""
    return text.encode("utf-7").decode("ascii")


def reverse_word_bytes(text: str) -> bytes:
    """Runs a byte-mode `strrev` on each non-ASCII sequence, as code that converts to visual order does."""
    return re.sub(rb"[\x80-\xff]+", lambda match: match[0][::-1], text.encode())


def pack_utf8_bytes(text: str) -> str:
    """Takes the two UTF-8 bytes of a letter for its code point, as a C multi-character constant does: `é` is `쎩`."""

    def pack_bytes(match: re.Match[str]) -> str:
        data = match[0].encode()
        return data.decode("utf-16-be", "replace") if len(data) == len(b"\xc3\xa9") else match[0]

    return NON_ASCII_LETTER.sub(pack_bytes, text)


def apply_incomplete_repair_table(text: str) -> str:
    """Misreads UTF-8, then runs a short list of replacements that ends with catch-all entries for `Ã` and `Â`."""
    stored = misread_utf8(text)
    for character in "éèêç’":
        stored = stored.replace(misread_utf8(character), character)
    return stored.replace("Ã", "à").replace("Â", "")


def remove_space_class_bytes(text: str) -> bytes | None:
    """Runs `s/[\\xC2\\xA0]//g` in byte mode to remove no-break spaces. Returns `None` if the output is valid UTF-8."""
    output = text.encode().translate(None, b"\xc2\xa0")
    return output if "\ufffd" in output.decode(errors="replace") else None


def misalign_utf16(text: str) -> str:
    """Reads a UTF-16LE field from its second byte, as after a length prefix of the wrong size."""
    return html.escape((text.encode("utf-16-le")[1:] + b"\0").decode("utf-16-le", "replace"), quote=False)


def strip_iso_2022_escapes(text: str) -> str | None:
    """Removes ESC from ISO-2022-JP, as a control-character filter does: `日本` becomes `$BF|K\\(B`."""
    try:
        return html.escape(text.encode("iso2022_jp").decode("ascii").replace("\x1b", ""), quote=False)
    except UnicodeEncodeError:
        return None


def substitute_undefined_byte(error: UnicodeError) -> tuple[str, int]:
    """Maps an undefined byte of a single-byte charset in 80-9F to its C1 control, and any other to U+FFFD."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start]
    return (chr(byte) if error.encoding == "charmap" and byte < 0xA0 else "\ufffd"), error.end


codecs.register_error("c1_controls", substitute_undefined_byte)


def misread_utf8(text: str, read_charset: str = "cp1252") -> str:
    return text.encode().decode(read_charset, "c1_controls")


def misread_legacy(text: str, written_charset: str, read_charset: str = "cp1252") -> str:
    return text.encode(written_charset, "xmlcharrefreplace").decode(read_charset, "c1_controls")


def normalize_mojibake(form: Literal["NFD", "NFKC"], text: str) -> str:
    return unicodedata.normalize(form, misread_utf8(text))


def strip_mojibake_controls(text: str) -> str:
    return re.sub(r"[\x80-\x9f]", "", misread_utf8(text, "latin_1"))


def lowercase_latin1_bytes(text: str) -> bytes:
    return misread_utf8(text, "latin_1").lower().encode("latin_1")


def break_lines_in_characters(text: str) -> bytes:
    """Inserts a line feed at each multiple of WRAP_WIDTH_BYTES that is inside a multi-byte character."""
    data = text.encode()
    lines = (data[start : start + WRAP_WIDTH_BYTES] for start in range(0, len(data), WRAP_WIDTH_BYTES))
    return b"".join(b"\n" + line if 0x80 <= line[0] < 0xC0 else line for line in lines)


def escape_code_points(template: str, text: str) -> str:
    return NON_ASCII.sub(lambda match: template.format(ord(match[0])), text)


def escape_utf8_bytes(template: str, text: str) -> str:
    return escape_code_points(template, misread_utf8(text, "latin_1"))


# Held-out faults. Adding an explanation step for one of them invalidates the `unknown` trial:
# move the fault to REGRESSION_FAULTS and add a new one. The same applies if a detector is tuned on it.
UNKNOWN_FAULTS = [
    Fault("packed-utf-8-bytes", "page", pack_utf8_bytes),
    Fault("incomplete-repair-table", "page", apply_incomplete_repair_table),
    Fault("byte-mode-space-class", "page", remove_space_class_bytes),
    Fault("misaligned-utf-16", "node", misalign_utf16),
    Fault("iso-2022-escapes-stripped", "node", strip_iso_2022_escapes),
]

# Faults that were known during design. They detect regressions and do not measure generalisation.
REGRESSION_FAULTS = [
    Fault("sign-extension", "page", extend_byte_signs),
    Fault("byte-mode-quote-class", "page", replace_quote_class_bytes),
    Fault("glyph-indexes", "page", emit_glyph_indexes),
    Fault("detached-accents", "node", detach_accents),
    Fault("two-byte-encoder", "node", encode_without_three_byte_branch),
    Fault("byte-mode-accent-table", "page", translate_accent_table_bytes),
    Fault("symbol-font-codes", "page", emit_symbol_font_codes, charset_count=1),
    Fault("iso-6937-as-latin-1", "page", misread_iso_6937),
    Fault("utf-16-byte-order", "node", swap_utf16_byte_order),
    Fault("base64-plus-dropped", "node", drop_base64_plus_signs),
    Fault("reference-radix", "page", confuse_reference_radix),
    Fault("utf-8-as-roman-8", "page", partial(misread_utf8, read_charset="hp_roman8")),
    Fault("lowercased-trail-bytes", "page", lowercase_trail_bytes, charset_count=1),
    Fault("undecoded-utf-7", "node", leave_utf7_undecoded),
    Fault("byte-mode-reversal", "node", reverse_word_bytes),
]

# The keys are the values of MOJISCOPE_DISABLED_STEPS.
FAULTS_BY_FAMILY = {
    "Utf8Misread": [
        Fault("windows-1252-page", "page", misread_utf8),
        Fault("windows-1252-node", "node", misread_utf8),
        Fault("windows-1252-twice", "page", lambda text: misread_utf8(misread_utf8(text))),
        Fault("local-charset-node", "node", misread_utf8, charset_count=1),
    ],
    "LegacyMisread": [
        Fault("as-windows-1252-page", "page", misread_legacy, charset_count=1),
        Fault("as-windows-1252-node", "node", misread_legacy, charset_count=1),
        Fault("as-related-charset-page", "page", misread_legacy, charset_count=2),
    ],
    "Cleanup": [
        Fault("nfkc", "page", partial(normalize_mojibake, "NFKC")),
        Fault("nfd", "page", partial(normalize_mojibake, "NFD")),
        Fault("lowercase", "node", lambda text: misread_utf8(text).lower(), changes_case=True),
        Fault("controls-stripped", "node", strip_mojibake_controls),
    ],
    "ByteEdit": [
        Fault("a0-to-space", "page", lambda text: text.encode().replace(b"\xa0", b" ")),
        Fault("85-to-line-feed", "page", lambda text: text.encode().replace(b"\x85", b"\n")),
        Fault("lowercase-bytes", "node", lowercase_latin1_bytes, changes_case=True),
        Fault("line-break-in-character", "node", break_lines_in_characters),
    ],
    "Escape": [
        Fault("backslash-u", "node", partial(escape_code_points, "\\u{:04x}")),
        Fault("escaped-reference", "node", partial(escape_code_points, "&amp;#{};")),
        Fault("percent", "node", partial(escape_utf8_bytes, "%{:02X}")),
        Fault("quoted-printable", "node", partial(escape_utf8_bytes, "={:02X}")),
    ],
}
