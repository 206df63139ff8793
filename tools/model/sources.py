"""Turns public word lists and n-gram tables into trigram frequencies. A space stands for a word boundary."""

import json
import math
import random
import re
import struct
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable
from importlib.metadata import distribution
from itertools import accumulate
from pathlib import Path

import babel
import ducer
import opencc
import unicodedata2
import wordfreq
from languages import LETTER_EQUIVALENTS, TONES, Language

Frequencies = dict[str, float]

LINGUA_VERSION = "1.3.0"
TESSERACT_VERSION = "1:4.1.0-2"
WORDS_PER_LIST = 150_000
# The share of running text that words of 1, 2, 3... letters make up, for lists that carry no frequencies.
SHARE_BY_LENGTH = (2, 12, 14, 13, 13, 12, 10, 8, 6, 4, 3, 2, 1)
ARABIC_YEH, ARABIC_KEYS = str.maketrans("ی", "ي"), str.maketrans("یک", "يك")
# Emoticons of bare jamo are frequent in Korean forums, but wordfreq omits them.
KOREAN_CHAT = (0.001, {"ㅋㅋㅋ": 4.0, "ㅎㅎ": 2.0, "ㅠㅠ": 2.0, "ㅜㅜ": 1.0})
THAI_PHRASE_COUNT, MAX_THAI_PHRASE_WORDS = 200_000, 10


def normalise_counts(counts: Frequencies) -> Frequencies:
    total = sum(counts.values())
    return {key: count / total for key, count in counts.items()}


def mix_distributions(*parts: tuple[float, Frequencies]) -> Frequencies:
    mixture: Frequencies = defaultdict(float)
    for weight, part in parts:
        for key, share in normalise_counts(part).items():
            mixture[key] += weight * share
    return normalise_counts(mixture)


def split_letter_runs(words: Frequencies) -> Frequencies:
    """Splits `words` at non-letters as the scorer does, skipping Hebrew and Arabic vowel points."""
    frequencies: Frequencies = defaultdict(float)
    for word, frequency in words.items():
        unpointed = re.sub("[\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0670\u0640]", "", word)
        for run in re.findall(r"(?:[^\W\d_]|[\u0e31-\u0e4d\u0300-\u036f])+", unpointed):
            frequencies[run] += frequency
    return frequencies


def count_trigrams(words: Frequencies) -> Frequencies:
    counts: Frequencies = defaultdict(float)
    for word, frequency in split_letter_runs(words).items():
        padded = f"  {word} "
        for start in range(len(word) + 1):
            counts[padded[start : start + 3]] += frequency
    return counts


def load_wordfreq_words(code: str) -> Frequencies:
    return dict(list(wordfreq.get_frequency_dict(code).items())[:WORDS_PER_LIST])


def load_traditional_words(conversion: str) -> Frequencies:
    convert = opencc.OpenCC(conversion).convert
    words: Frequencies = defaultdict(float)
    for word, frequency in load_wordfreq_words("zh").items():
        words[convert(word)] += frequency
    return words


def generate_thai_phrases(name: str) -> Frequencies:
    """Thai has no spaces between words, so words drawn by their frequency are joined."""
    text = Path(str(distribution("pythainlp").locate_file(f"pythainlp/corpus/{name}"))).read_text("utf-8")
    words, counts = zip(*(line.split("\t") for line in text.splitlines()), strict=True)
    rng, totals = random.Random(0), list(accumulate(map(int, counts)))
    lengths = (1 + number % MAX_THAI_PHRASE_WORDS for number in range(THAI_PHRASE_COUNT))
    return dict(Counter("".join(rng.choices(words, cum_weights=totals, k=length)) for length in lengths))


def load_cldr_words(code: str) -> Frequencies:
    locale = babel.Locale.parse(code)
    tables = (locale.languages, locale.territories, locale.scripts, locale.currencies)
    dates = (locale.months["format"]["wide"], locale.days["format"]["wide"])
    return {word: 1.0 for table in (*tables, *dates) for name in table.values() for word in name.lower().split()}


def load_tesseract_words(code: str, download_directory: Path) -> Frequencies:
    directory = download_directory / f"tesseract-{code}"
    if not (directory / "words").exists():
        directory.mkdir(parents=True, exist_ok=True)
        steps = (
            f"apt-get -qq download tesseract-ocr-{code}={TESSERACT_VERSION} && dpkg -x *.deb . && "
            f"combine_tessdata -u usr/share/tesseract-ocr/*/tessdata/{code}.traineddata part. && "
            "dawg2wordlist part.lstm-unicharset part.lstm-word-dawg words"
        )
        subprocess.run(steps, shell=True, cwd=directory, check=True, capture_output=True)
    # Capitalised entries are largely foreign names.
    words = [word for word in (directory / "words").read_text("utf-8").split() if word == word.lower()]
    lengths = Counter(map(len, words))
    return {word: SHARE_BY_LENGTH[min(len(word), len(SHARE_BY_LENGTH)) - 1] / lengths[len(word)] for word in words}


def fetch_lingua_crate(name: str, download_directory: Path) -> Path:
    """Downloads the Lingua model of the language `name` with Cargo, and returns its directory."""
    crate, manifest = f"lingua-{name}-language-model", download_directory / f"lingua-{name}" / "Cargo.toml"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest_header = '[workspace]\n[package]\nname = "sources"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
    manifest.write_text(f'{manifest_header}[dependencies]\n{crate} = "={LINGUA_VERSION}"\n')
    command = ["cargo", "metadata", "--quiet", "--format-version=1", f"--manifest-path={manifest}"]
    packages = json.loads(subprocess.check_output(command))["packages"]
    return next(Path(package["manifest_path"]).parent for package in packages if package["name"] == crate)


def load_lingua_trigrams(name: str, download_directory: Path) -> Frequencies:
    """Lingua stores ln P(last letter | prefix) within words. Mass that no longer n-gram covers is a word boundary."""
    table = fetch_lingua_crate(name, download_directory) / "models" / "ngrams.fst"
    counts: Frequencies = {"": 1.0}
    for key, bits in ducer.Map(table.read_bytes()).items():
        if len(gram := key.decode()) <= 3:
            counts[gram] = counts[gram[:-1]] * math.exp(struct.unpack("d", struct.pack("Q", bits))[0])
    frequencies: Frequencies = defaultdict(float)
    for gram, count in counts.items():
        if len(gram) == 3:
            a, b, c = tuple(gram)
            signs = [(gram, 1), (f" {b}{c}", -1), (f"{a}{b} ", -1), (f" {b} ", 1)]
        elif len(gram) == 2:
            a, b = tuple(gram)
            signs = [(f" {gram}", 1), (f"{gram} ", 1), (f"  {b}", -1), (f" {a} ", -1), (f" {b} ", -1)]
        else:
            signs = [(f"  {gram}", 1), (f" {gram} ", 1)] if gram else []
        for trigram, sign in signs:
            frequencies[trigram] += sign * count
    return {trigram: count for trigram, count in frequencies.items() if count > 1e-12}


def load_source_words(source: str, download_directory: Path) -> Frequencies:
    kind, name = source.split(":")
    loaders: dict[str, Callable[[str], Frequencies]] = {
        "wordfreq": load_wordfreq_words,
        "traditional": load_traditional_words,
        "thai": generate_thai_phrases,
        "cldr": load_cldr_words,
        "tesseract": lambda code: load_tesseract_words(code, download_directory),
    }
    return loaders[kind](name)


def load_source_trigrams(source: str, download_directory: Path) -> Frequencies:
    if source.startswith("lingua:"):
        return load_lingua_trigrams(source.removeprefix("lingua:"), download_directory)
    return count_trigrams(load_source_words(source, download_directory))


def translate_trigrams(trigrams: Frequencies, table: dict[int, int]) -> Frequencies:
    counts: Frequencies = defaultdict(float)
    for trigram, count in trigrams.items():
        counts[trigram.translate(table)] += count
    return counts


def reverse_trigrams(trigrams: Frequencies) -> Frequencies:
    counts: Frequencies = defaultdict(float)
    for trigram, count in trigrams.items():
        if not trigram.startswith("  "):
            counts[trigram[::-1]] += count
        if trigram.endswith(" "):
            counts[f"  {trigram[1]}"] += count
    return counts


def count_decomposed_tone_trigrams(precomposed: str) -> Frequencies:
    """Counts Vietnamese as in windows-1258: tones are combining marks, except on the letters in `precomposed`."""

    def split(letter: str) -> str:
        parts = unicodedata2.normalize("NFD", letter)
        toneless = unicodedata2.normalize("NFC", "".join(part for part in parts if part not in TONES))
        return letter if letter in precomposed else toneless + "".join(part for part in parts if part in TONES)

    return count_trigrams({"".join(map(split, word)): share for word, share in load_wordfreq_words("vi").items()})


def add_legacy_spellings(code: str, trigrams: Frequencies) -> Frequencies:
    """Mixes in the spelling variants that legacy charsets impose on the language `code`."""
    match code:
        case "ro":
            return translate_trigrams(trigrams, LETTER_EQUIVALENTS)
        case "fa":
            return mix_distributions(
                (2, trigrams),
                (1, translate_trigrams(trigrams, ARABIC_YEH)),
                (1, translate_trigrams(trigrams, ARABIC_KEYS)),
            )
        case "ur":
            return mix_distributions((3, trigrams), (1, translate_trigrams(trigrams, ARABIC_YEH)))
        case "vi":
            return mix_distributions(
                (3, trigrams),
                (1, count_decomposed_tone_trigrams("àáèéíóùú")),
                (0.5, count_decomposed_tone_trigrams("")),
            )
        case "he-visual":
            return reverse_trigrams(trigrams)
    return trigrams


def load_trigrams(language: Language, download_directory: Path) -> Frequencies:
    """Web corpora contain mojibake (Turkish `ý`, Romanian `º`), so only the letters of `language` are counted."""
    alphabet = set(f" {language.letters}{language.loan_letters}")
    mixture = mix_distributions(*((1, load_source_trigrams(source, download_directory)) for source in language.sources))
    spelled = add_legacy_spellings(language.code, mixture)
    return normalise_counts({trigram: count for trigram, count in spelled.items() if alphabet.issuperset(trigram)})


def load_words(language: Language, download_directory: Path) -> Frequencies:
    parts = [(1.0, split_letter_runs(load_source_words(source, download_directory))) for source in language.sources]
    return mix_distributions(*parts, *([KOREAN_CHAT] if language.code == "ko" else []))
