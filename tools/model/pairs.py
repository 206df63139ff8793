"""Builds the table of character bigrams that are likely in some language."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from characters import Character
from languages import CODE_PAGE_CHARACTERS, CODE_PAGES, DOUBLE_BYTE, RUSSIAN, VIETNAMESE
from ngrams import BOUNDARY, Model
from shape import RARE_SCRIPT, WORD_INTERNAL_CLASSES, CharacterClass, State, compute_transition

# Code points past the emoji share the last entry.
CODE_POINTS = 0x20000
GROUP_SLOTS = 1024

MIN_LETTER_PAIR_FREQUENCY = 2.0**-21
# CJK characters have three frequency tiers: rare (0), uncommon (1), common (2). A pair's tiers must sum to 3.
CJK_TIERS, CJK_COMMON_TIER, CJK_PAIR_TIERS = (2.0**-22, 2.0**-18.5), 2, 3
# Maximum costs in bits: of a non-letter, of one after a space, of a word after one, and of a letter in a word.
MAX_SEPARATOR_COST, MAX_COST_AFTER_SPACE, MAX_WORD_START_COST, MAX_COST_IN_WORD = 17.0, 23.0, 10.5, 8.5
# A symbol with a higher cost is likely only if no letter follows it.
MAX_COST_BEFORE_LETTER = 8.0
# Letter pairs this frequent (Ukrainian `Рі`) stay likely even though misdecoded UTF-8 also produces them.
MIN_EXEMPT_PAIR_FREQUENCY = 2.0**-16
# So does a non-Latin letter before these classes: whole words are garbled there, so other pairs detect them.
WORD_ENDINGS = ("nbsp", "arabic-stop", "unquote", "quote", "ellipsis", "apostrophe")


class PairFeatures(NamedTuple):
    """The features of a character that determine whether its bigrams are likely."""

    kind: CharacterClass
    cost: float
    # For CJK, the tier.
    symbol: int
    # Whether a single-byte charset has it. Apart from CJK, misdecoding rarely produces other characters.
    is_legacy: bool
    # The character itself, if it occurs in misdecoded UTF-8.
    name: str

    @property
    def script(self) -> str:
        return "latin" if self.kind.name == "mark" else self.kind.script


@cache
def compute_transition_cost(first: CharacterClass, second: CharacterClass) -> float:
    return compute_transition(compute_transition(State("space"), first)[0], second)[1]


class PairClassifier:
    def __init__(self, models: dict[str, Model]) -> None:
        self.models = models
        self.mojibake_pairs = set(generate_mojibake_pairs())
        self.mojibake_characters = {character for pair in self.mojibake_pairs for character in pair}

    def extract_features(self, character: str, described: Character) -> PairFeatures:
        kind, cost, symbol = described
        if kind.script == "cjk":
            symbol = 0 if cost else int(np.searchsorted(CJK_TIERS, self.models["cjk"].max_frequencies[symbol]))
        name = character if character in self.mojibake_characters else ""
        return PairFeatures(kind, cost, symbol, character in CODE_PAGE_CHARACTERS, name)

    def get_frequency(self, script: str, first: int, second: int) -> float:
        return float(self.models[script].max_frequencies[first, second] if script in self.models else 1)

    def is_likely_letter_pair(self, first: PairFeatures, second: PairFeatures) -> bool:
        if first.script == "cjk":
            return first.symbol + second.symbol >= CJK_PAIR_TIERS
        is_frequent = self.get_frequency(first.script, first.symbol, second.symbol) >= MIN_LETTER_PAIR_FREQUENCY
        return is_frequent or not (first.is_legacy and second.is_legacy)

    def can_end_word(self, letter: PairFeatures) -> bool:
        return self.is_likely_letter_pair(letter, get_word_boundary(letter))

    def can_start_word(self, letter: PairFeatures) -> bool:
        return self.is_likely_letter_pair(get_word_boundary(letter), letter)

    def is_plausible(self, first: PairFeatures, second: PairFeatures) -> bool:
        if any(each.kind.name == "junk" or each.script == RARE_SCRIPT for each in (first, second)):
            return False
        if any(each.script == "cjk" and each.symbol == 0 for each in (first, second)):
            return False
        if any(not (each.script or each.is_legacy) for each in (first, second)):
            return True
        if first.kind.name in WORD_INTERNAL_CLASSES:
            return True
        cost = compute_transition_cost(first.kind, second.kind)
        if first.script and first.script == second.script:
            return cost <= MAX_COST_IN_WORD and self.is_likely_letter_pair(first, second)
        if second.kind.name in WORD_INTERNAL_CLASSES:
            return cost + second.cost <= MAX_SEPARATOR_COST
        # Thai has no spaces between words, so samples and lines cut it anywhere.
        if {first.script or first.kind.name, second.script or second.kind.name} == {"thai", "space"}:
            return True
        if first.script and not self.can_end_word(first):
            return False
        if not second.script:
            return cost + second.cost <= (MAX_COST_AFTER_SPACE if first.kind.name == "space" else MAX_SEPARATOR_COST)
        can_be_adjacent = first.cost <= MAX_COST_BEFORE_LETTER or second.script == "cjk" or first.kind.name == "emoji"
        return can_be_adjacent and cost <= MAX_WORD_START_COST and self.can_start_word(second)

    def is_common(self, first: PairFeatures, second: PairFeatures) -> bool:
        if first.script == "cjk" or first.kind == CharacterClass("upper", "latin"):
            return False
        if first.script and first.script == second.script:
            return self.get_frequency(first.script, first.symbol, second.symbol) >= MIN_EXEMPT_PAIR_FREQUENCY
        return first.script not in ("", "latin") and second.kind.name in WORD_ENDINGS

    def is_likely(self, first: PairFeatures, second: PairFeatures) -> bool:
        is_suspect = (first.name, second.name) in self.mojibake_pairs and not self.is_common(first, second)
        return not is_suspect and self.is_plausible(first, second)


def get_word_boundary(letter: PairFeatures) -> PairFeatures:
    """Returns the word boundary in the script of `letter`."""
    return letter._replace(symbol=CJK_COMMON_TIER if letter.script == "cjk" else BOUNDARY, is_legacy=True)


def generate_mojibake_pairs() -> Iterator[tuple[str, str]]:
    """Yields the characteristic pairs that the UTF-8 of common characters produces in legacy charsets."""
    common = sorted(c for c in CODE_PAGE_CHARACTERS.union(VIETNAMESE, "əƏ") if "\xa0" <= c <= "\u07ff")
    endings = [c.encode()[-2:] for c in (*common, *VIETNAMESE) if c != "ễ"]  # `ễ` ends in `»…`
    for page, ending in product(CODE_PAGES, endings):
        if len(decoded := ending.decode(page, "ignore")) == 2:
            yield decoded[0], decoded[1]
    # CJK and Thai may be adjacent to Latin letters, but not as in `caf茅`.
    accented = [c.encode() for c in common if c.islower() and c < "\u0250"]
    for codec, sequence, letter in product((*DOUBLE_BYTE, "cp874"), accented, ascii_lowercase):
        if decoded := sequence.decode(codec, "ignore"):
            yield letter, decoded[0]
        if len(decoded) == 1 and codec in DOUBLE_BYTE:
            yield decoded, letter
    # Russian decoded as CJK consists of a few dozen characters, some common, that are otherwise never adjacent.
    for codec in DOUBLE_BYTE:
        yield from permutations("".join(letter.encode().decode(codec, "ignore") for letter in RUSSIAN), 2)


def build_pair_table(characters: list[Character], models: dict[str, Model]) -> bytes:
    """Returns the group of each code point, then a bit for each pair of groups."""
    classifier = PairClassifier(models)
    all_features = [
        classifier.extract_features(chr(code), described) for code, described in enumerate(characters[:CODE_POINTS])
    ]
    numbers = {features: number for number, features in enumerate(dict.fromkeys(all_features))}
    likely = np.array([[classifier.is_likely(first, second) for second in numbers] for first in numbers])
    _, representatives, groups = np.unique(
        np.hstack([likely, likely.T]), axis=0, return_index=True, return_inverse=True
    )
    assert len(representatives) <= GROUP_SLOTS, f"{len(representatives)} groups"
    matrix = np.zeros((GROUP_SLOTS, GROUP_SLOTS), bool)
    matrix[: len(representatives), : len(representatives)] = likely[np.ix_(representatives, representatives)]
    index = groups[[numbers[features] for features in all_features]].astype("<u2")
    return bytes(index.tobytes() + np.packbits(matrix, bitorder="little").tobytes())
