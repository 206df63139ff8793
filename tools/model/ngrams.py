"""Smooths n-gram frequencies and packs them into the tables that src/charset/model/ngrams.rs reads.

A row holds one n-gram's cost in each language. Backing off needs no second lookup: every row includes the backoff
cost of the context it creates, and the row of a longer n-gram subtracts it (Heafield's "pessimistic" form).
"""

import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from languages import CJK, CODE_PAGE_CHARACTERS, Script
from numpy.typing import NDArray
from shape import COST_UNITS_PER_BIT, get_script
from sources import Frequencies

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

ROW_OFFSET_BITS = 16
HASH_MULTIPLIER = 0x9E3779B1
BOUNDARY, UNLISTED = 0, 1

# The context frequency at which both orders have equal weight: about 20 occurrences per million letters.
TRIGRAM_PRIOR_WEIGHT, BIGRAM_PRIOR_WEIGHT = 2e-5, 5e-5
# The minimum weight of the lower order, which accounts for names, abbreviations and jargon.
TRIGRAM_MIN_BACKOFF, BIGRAM_MIN_BACKOFF = 0.06, 0.02
OWN_LETTER_FLOOR, LOAN_LETTER_FLOOR, FOREIGN_LETTER_FLOOR = 2.0**-13, 2.0**-16, 2.0**-19
MIN_BIGRAM_FREQUENCY = 2e-7
# Candidate decodings differ in their non-ASCII letters, so trigrams that contain one have more weight.
NON_ASCII_WEIGHT = 6
MAX_SURPRISAL = 20

# Chinese and Japanese runs end at punctuation, Korean ones at spaces.
RUN_END = {"zh-Hans": 0.12, "zh-Hant": 0.12, "ja": 0.09, "ko": 0.3}
# Each language's national charset, and the lead bytes of its first and second levels of characters.
LEVELS = {
    "zh-Hans": ("gb2312", range(0xB0, 0xD8), range(0xD8, 0xF8)),
    "zh-Hant": ("big5", range(0xA4, 0xC6), range(0xC9, 0xFA)),
    "ja": ("euc_jp", (0xA4, 0xA5, *range(0xB0, 0xD0)), range(0xD0, 0xF5)),
    "ko": ("euc_kr", range(0xB0, 0xC9), range(0xCA, 0xFE)),
}
LEVEL_FLOORS, CJK_FLOOR, CJK_UNLISTED = (2.0**-19, 2.0**-21.5), 2.0**-25, 2.0**-12
CJK_BIGRAM_WEIGHT = 0.85
# Characters at least this frequent make up about 99.9% of a language's text.
CJK_COMMON = 2.0**-19


@dataclass
class Model:
    """A script's packed table, and the statistics that the other tables are built from."""

    symbols: dict[str, int]
    table: bytes
    # The highest frequency in any of the languages: of each pair of symbols, or for CJK of each symbol.
    max_frequencies: Floats


@dataclass
class LetterStats:
    """For each symbol: a bit mask of the languages that use it, and its surprisal among non-ASCII letters."""

    language_masks: list[int]
    surprisals: Floats


def compute_cost_bits(probability: Floats) -> Floats:
    return -np.log2(probability)


def assign_slots(keys: Integers, gains: Floats, slot_bits: int) -> tuple[Integers, Integers]:
    """Returns the occupied slots, and for each the index of the key with the highest gain that hashes to it."""
    order = np.argsort(-gains, kind="stable")
    slots, first = np.unique((keys[order] * HASH_MULTIPLIER % 2**32) >> (32 - slot_bits), return_index=True)
    return slots, order[first]


def quantize_costs(script: Script, costs: Floats) -> NDArray[np.uint8]:
    rows = np.full((len(costs), script.lanes), 255, np.uint8)
    rows[:, : costs.shape[1]] = np.clip(np.rint((costs + ROW_OFFSET_BITS) * COST_UNITS_PER_BIT), 0, 255)
    return rows


def pack_table(
    script: Script, slots: Integers, keys: Integers, shorter: Integers, rows: Floats, letters: LetterStats
) -> bytes:
    """Serializes a table. `rows` starts with the rows of the hashed `keys`; `shorter` indexes the rest."""
    size = 2**script.slot_bits
    all_keys = np.full(size, 2**32 - 1, "<u4")
    all_keys[slots] = keys
    all_rows = np.zeros((size + len(rows) - len(slots), script.lanes), np.uint8)
    all_rows[np.concatenate([slots, np.arange(size, len(all_rows))])] = quantize_costs(script, rows)
    header = struct.pack("<3I", script.slot_bits, len(letters.language_masks), shorter.size)
    language_masks, surprisals = np.array(letters.language_masks, "<u8"), quantize_costs(script, letters.surprisals)
    return header + b"".join(
        part.tobytes() for part in (language_masks, surprisals, all_keys, shorter.astype("<u2"), all_rows)
    )


def compute_surprisals(frequencies: Floats) -> Floats:
    """Returns each letter's cost (rows) in each language (columns), minus the language's mean letter cost."""
    shares = frequencies / frequencies.sum(0).clip(1e-30)
    costs = compute_cost_bits(shares.clip(1e-30))
    return np.asarray((costs - (shares * costs).sum(0)).clip(max=MAX_SURPRISAL))


def interpolate(count: Floats, context: Floats, shorter: Floats, prior_weight: float, min_backoff: float) -> Floats:
    return (1 - min_backoff) * (count + prior_weight * shorter) / (context + prior_weight) + min_backoff * shorter


class LanguageModel:
    """One alphabetic language's smoothed probabilities."""

    def __init__(self, trigrams: Frequencies, symbols: dict[str, int], floors: Floats) -> None:
        self.size = len(floors)
        a, b, c = np.array([[symbols[letter] for letter in trigram] for trigram in trigrams]).T
        counts = np.array(list(trigrams.values()))
        self.counts = dict(zip((a << 16 | b << 8 | c).tolist(), counts.tolist(), strict=True))
        self.contexts, self.pairs = np.zeros((2, self.size, self.size))
        np.add.at(self.contexts, (a, b), counts)
        np.add.at(self.pairs, (b, c), counts)
        unigram = self.pairs.sum(0) + floors
        self.unigram = unigram / unigram.sum()
        totals = self.pairs.sum(1, keepdims=True)
        self.bigram = interpolate(self.pairs, totals, self.unigram, BIGRAM_PRIOR_WEIGHT, BIGRAM_MIN_BACKOFF)

    def compute_trigram_probabilities(self, keys: Integers) -> Floats:
        a, b, c = unpack_keys(keys)
        counts = np.array([self.counts.get(key, 0.0) for key in keys.tolist()])
        return interpolate(counts, self.contexts[a, b], self.bigram[b, c], TRIGRAM_PRIOR_WEIGHT, TRIGRAM_MIN_BACKOFF)

    def compute_gains(self, keys: Integers) -> Floats:
        """Returns the approximate bits per letter that each trigram of `keys` saves."""
        a, b, c = unpack_keys(keys)
        longer, shorter = self.compute_trigram_probabilities(keys), self.bigram[b, c]
        return np.asarray(self.contexts[a, b] * (longer * np.log(longer / shorter) - longer + shorter))

    def compute_cost_rows(self, keys: Integers, kept: NDArray[np.bool_]) -> Floats:
        """Returns the costs of the trigrams `keys`, then of each symbol, then of the `kept` pairs."""
        weight = (self.bigram * ~kept).sum(1).clip(1e-9) / (self.unigram * ~kept).sum(1).clip(1e-9)
        bigram = np.where(kept, self.bigram, weight[:, None] * self.unigram)
        a, b, c = unpack_keys(keys)
        trigram = self.compute_trigram_probabilities(keys)
        remaining_mass, remaining_lower_order_mass = np.ones((2, self.size, self.size))
        np.subtract.at(remaining_mass, (a, b), trigram)
        np.subtract.at(remaining_lower_order_mass, (a, b), bigram[b, c])
        from_letter = compute_cost_bits(weight)
        from_pair = compute_cost_bits(remaining_mass.clip(1e-4) / remaining_lower_order_mass.clip(1e-4)) + from_letter
        return np.concatenate([
            compute_cost_bits(trigram) - from_pair[a, b] + from_pair[b, c],
            compute_cost_bits(self.unigram) + from_letter,
            (compute_cost_bits(bigram) - from_letter[:, None] + from_pair)[kept],
        ])  # fmt: skip


def unpack_keys(keys: Integers) -> tuple[Integers, Integers, Integers]:
    return keys >> 16, keys >> 8 & 255, keys & 255


def assign_symbols(letters: set[str]) -> dict[str, int]:
    return {" ": BOUNDARY} | {letter: number for number, letter in enumerate(sorted(letters), UNLISTED + 1)}


def compute_letter_stats(script: Script, symbols: dict[str, int], lanes: list[LanguageModel]) -> LetterStats:
    letters = ["", "", *list(symbols)[1:]]
    in_alphabet = np.array([[not c.isascii() and c in each.letters for each in script.languages] for c in letters])
    surprisals = compute_surprisals(np.stack([lane.unigram for lane in lanes], axis=1) * in_alphabet)
    # A letter that is in no legacy charset cannot result from misdecoding, so it penalizes no language.
    is_non_legacy = [letter not in CODE_PAGE_CHARACTERS for letter in letters]
    in_alphabet[is_non_legacy], surprisals[is_non_legacy] = True, surprisals[is_non_legacy].clip(max=0)
    return LetterStats((in_alphabet @ (1 << np.arange(len(lanes)))).tolist(), surprisals)


def build_alphabet_model(script: Script, trigrams: list[Frequencies]) -> Model:
    """Builds a hash table of trigrams that backs off to a dense table of bigrams."""
    legacy = {c for c in CODE_PAGE_CHARACTERS if get_script(c) == script.name and c == c.lower()}
    symbols = assign_symbols(
        legacy.union(script.extra_letters, *(each.letters + each.loan_letters for each in script.languages))
    )
    size = len(symbols) + 1
    assert size <= 256, "a key holds three symbols of a byte each"
    lanes = []
    for language, counts in zip(script.languages, trigrams, strict=True):
        floors = np.full(size, FOREIGN_LETTER_FLOOR)
        floors[[UNLISTED, *(symbols[letter] for letter in language.loan_letters + script.extra_letters)]] = (
            LOAN_LETTER_FLOOR
        )
        floors[[symbols[letter] for letter in language.letters]] = OWN_LETTER_FLOOR
        lanes.append(LanguageModel(counts, symbols, floors))

    max_frequencies = np.max([lane.pairs for lane in lanes], axis=0)
    kept = max_frequencies > MIN_BIGRAM_FREQUENCY
    kept[BOUNDARY, :] = kept[:, BOUNDARY] = True
    keys = np.array(sorted({key for lane in lanes for key in lane.counts}))
    a, b, c = unpack_keys(keys)
    keys = keys[kept[a, b] & kept[b, c] & (b != BOUNDARY)]
    weight = np.where(np.max(unpack_keys(keys), axis=0) > symbols.get("z", 0), NON_ASCII_WEIGHT, 1)
    slots, key_indexes = assign_slots(
        keys, weight * np.sum([lane.compute_gains(keys) for lane in lanes], axis=0), script.slot_bits
    )
    shorter = np.tile(np.arange(size), (size, 1))
    shorter[kept] = size + np.arange(kept.sum())
    rows = np.stack([lane.compute_cost_rows(keys[key_indexes], kept) for lane in lanes], axis=1)
    letters = compute_letter_stats(script, symbols, lanes)
    return Model(symbols, pack_table(script, slots, keys[key_indexes], shorter, rows, letters), max_frequencies)


def compute_cjk_floors(code: str) -> Frequencies:
    codec, *levels = LEVELS[code]
    return {
        character: floor
        for leads, floor in zip(levels, LEVEL_FLOORS, strict=True)
        for lead in leads
        for trail in range(0x40, 0xFF)
        for character in bytes([lead, trail]).decode(codec, "ignore")
        if get_script(character) == CJK.name
    }


def count_cjk_ngrams(words: Frequencies) -> tuple[Frequencies, Frequencies]:
    singles: Frequencies = defaultdict(float)
    pairs: Frequencies = defaultdict(float)
    words = {word: share for word, share in words.items() if all(get_script(c) == CJK.name for c in word)}
    total = sum(share * len(word) for word, share in words.items())
    for word, share in words.items():
        for start, character in enumerate(word):
            singles[character] += share / total
            if start:
                pairs[word[start - 1 : start + 1]] += share / total
    return singles, pairs


def build_cjk_model(words: list[Frequencies]) -> Model:
    """Builds a hash table of bigrams that backs off to a table of unigrams."""
    singles, pairs = zip(*map(count_cjk_ngrams, words), strict=True)
    floors = [compute_cjk_floors(language.code) for language in CJK.languages]
    symbols = assign_symbols(set().union(*singles, *floors))
    letters = ["", "", *list(symbols)[1:]]
    counts = np.array([[lane.get(letter, 0.0) for lane in singles] for letter in letters])
    unigram = counts + np.array([[lane.get(letter, CJK_FLOOR) for lane in floors] for letter in letters])
    max_frequencies = unigram.max(1)
    single = LetterStats(((unigram >= CJK_COMMON) @ (1 << np.arange(CJK.lanes))).tolist(), compute_surprisals(unigram))
    end = np.array([RUN_END[language.code] for language in CJK.languages])
    unigram[UNLISTED] = CJK_UNLISTED
    unigram *= (1 - end) / unigram.sum(0)
    unigram[BOUNDARY] = end

    names = sorted(set().union(*pairs))
    joint = np.array([[lane.get(name, 0.0) for lane in pairs] for name in names])
    b, c = np.array([[symbols[letter] for letter in name] for name in names]).T
    share = CJK_BIGRAM_WEIGHT * joint / (counts[b] + CJK_COMMON / 8)
    slots, key_indexes = assign_slots(b << 16 | c, (joint * np.log1p(share / unigram[c])).sum(1), CJK.slot_bits)
    b, c, share = b[key_indexes], c[key_indexes], share[key_indexes]
    remaining_mass = np.ones_like(unigram)
    np.subtract.at(remaining_mass, b, share)
    rows = np.concatenate(
        [
            compute_cost_bits(share / remaining_mass[b] + unigram[c]) + compute_cost_bits(remaining_mass[c]),
            compute_cost_bits(unigram) + compute_cost_bits(remaining_mass),
        ]
    )
    return Model(symbols, pack_table(CJK, slots, b << 16 | c, np.arange(len(letters)), rows, single), max_frequencies)
