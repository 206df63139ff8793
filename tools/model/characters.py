"""The tables that give every code point its class, cost and symbol, and every state its transitions."""

import struct
from typing import NamedTuple

import numpy as np
import unicodedata2
from languages import LETTER_EQUIVALENTS
from ngrams import UNLISTED, Model
from shape import COST_UNITS_PER_BIT, CharacterClass, classify, compute_transition, list_reachable_states

BLOCK_SIZE = 128
CLASS_SLOTS = 64
# Costs in bits of a letter without a symbol, and of a ligature, presentation form or rare accent of one with a symbol.
UNLISTED_LETTER, UNLISTED_CJK, VARIANT = 8.0, 15.0, 11.0
POLYTONIC = 5.0


class Character(NamedTuple):
    kind: CharacterClass
    cost: float
    symbol: int


def describe_character(character: str, models: dict[str, Model]) -> Character:
    kind, cost = classify(character)
    script = "latin" if kind.name == "mark" else kind.script
    if script not in models:
        return Character(kind, cost, 0)
    symbols = models[script].symbols
    if kind.name == "half-width":
        character = unicodedata2.normalize("NFKC", character)
    if (lowercase := character.lower()[0].translate(LETTER_EQUIVALENTS)) in symbols:
        return Character(kind, cost, symbols[lowercase])
    if (base := unicodedata2.normalize("NFKD", lowercase)[0]) in symbols and base != " ":
        return Character(kind, POLYTONIC if "\u1f00" <= lowercase <= "\u1fff" else VARIANT, symbols[base])
    return Character(kind, UNLISTED_CJK if script == "cjk" else UNLISTED_LETTER, UNLISTED)


def list_classes(characters: list[Character]) -> list[CharacterClass]:
    classes = sorted({character.kind for character in characters})
    assert len(classes) <= CLASS_SLOTS
    return classes


def build_character_table(characters: list[Character]) -> bytes:
    """Returns a block number for each 128 code points, then the distinct blocks, ASCII first."""
    numbers = {kind: number for number, kind in enumerate(list_classes(characters))}
    entries = [
        struct.pack("<BBH", numbers[kind], round(cost * COST_UNITS_PER_BIT), symbol)
        for kind, cost, symbol in characters
    ]
    blocks: dict[bytes, int] = {}
    index = [
        blocks.setdefault(b"".join(entries[offset : offset + BLOCK_SIZE]), len(blocks))
        for offset in range(0, len(entries), BLOCK_SIZE)
    ]
    return np.array(index, "<u2").tobytes() + b"".join(blocks)


def build_transition_table(characters: list[Character]) -> bytes:
    """Returns the next state, the action and the cost for each state and class."""
    classes = list_classes(characters)
    numbers = {state: number for number, state in enumerate(list_reachable_states(classes))}
    table = b""
    for state in numbers:
        steps = (compute_transition(state, kind) for kind in classes)
        row = (
            struct.pack("<BBH", numbers[next_state], action, round(cost * COST_UNITS_PER_BIT))
            for next_state, cost, action in steps
        )
        table += b"".join(row).ljust(4 * CLASS_SLOTS, b"\0")
    return table
