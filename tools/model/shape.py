"""The character class model: letter case, script changes, and separators between words.

Every character has a class and a cost within it; a state machine scores the sequence of classes. The costs are in
bits, and are estimates for running text on the web, set by judgement and normalised here.
"""

import math
import string
from functools import cache
from typing import NamedTuple

import unicodedata2
from fontTools.unicodedata import script as iso_script
from languages import SCRIPTS

COST_UNITS_PER_BIT = 4
MODELLED = {"Latn": "latin", "Cyrl": "cyrillic", "Grek": "greek", "Hebr": "hebrew", "Arab": "arabic", "Thai": "thai"}
MODELLED |= dict.fromkeys(["Hani", "Hira", "Kana", "Hang", "Bopo"], "cjk")
CASED = ("latin", "cyrillic", "greek")
# Scripts in common use that have no n-grams, and the cost in bits of one letter.
UNMODELLED_SCRIPT_COSTS = dict.fromkeys(
    ["Deva", "Beng", "Guru", "Gujr", "Orya", "Telu", "Knda", "Mlym", "Sinh", "Khmr", "Mymr"], 6.0
)
UNMODELLED_SCRIPT_COSTS |= {"Taml": 5.5, "Laoo": 6.0, "Tibt": 6.5, "Geor": 5.5, "Armn": 5.8, "Ethi": 8.0, "Thaa": 5.8}
RARE_SCRIPT, RARE_LETTER = "rare", 9.0

# The scorer's action for a character; the modelled scripts follow in their order.
BETWEEN_WORDS, SKIP_CHARACTER, UNMODELLED = 0, 1, 2
ACTIONS = {script.name: number for number, script in enumerate(SCRIPTS, UNMODELLED + 1)}

# The cost of each class of non-letter (rows) by what came before it (columns).
CONTEXTS = ("space", "word", "cjk", "digit", "open", "close", "join", "sign", "money", "box", "emoji", "wide", "junk")
SEPARATOR_COSTS = {
    #           space  word  cjk digit  open close  join  sign money   box emoji  wide  junk
    "space":     (3,   0.4,   2,  1.5,    6,  0.5,  2.5,    1,  1.5,    2,    1,    3,    2),
    "nbsp":      (6,     7,   9,    6,    5,    6,    8,    6,    6,    7,    8,    9,   10),
    "digit":     (4.5,   7,   5,    1,    4,    4,    3,    4,    1,    9,    8,    4,    5),
    "stop":      (8,   2.7,   4,    3,    7,    3,    6,    4,    4,    9,    6,    7,    5),
    "joiner":    (5.5, 4.5,   5,  3.5,    6,    4,    3,    5,    5,    8,    7,    6,    5),
    "bracket":   (6,     9,   6,    8,    7,    7,    7,    8,    8,   10,    9,    7,    7),
    "unbracket": (10,    6,   6,    5,    7,    5,    7,    6,    6,   10,    8,    7,    7),
    "apostrophe": (12, 6.5,  11,   10,   12,    9,   12,   13,   13,   16,   14,   11,   12),
    "quote":     (7,    10,   7,   12,    9,   10,    9,   13,   13,   16,   14,    7,   12),
    "unquote":   (9,   7.5,   7,    9,   12,    6,   11,   10,   11,   16,   10,    6,   12),
    "opener":    (9,    19,  16,   17,   10,   13,   11,   16,   16,   18,   16,   15,   14),
    "dash":      (7.5,  10,   9,    7,   11,   10,    9,   11,   11,   14,   12,    9,   12),
    "ellipsis":  (11,    9,   8,   11,    9,    9,   10,   13,   13,   16,   11,    8,   12),
    "dot":       (10,   13,   8,   11,   13,   13,    8,   11,   14,   14,   13,   10,   12),
    "suffix":    (12,   11,  12,    7,   14,   10,   13,   12,   14,   16,   15,   13,   12),
    "money":     (10,   17,  14,    8,    9,   13,   10,   13,    9,   18,   15,   11,   12),
    "sign":      (8.5,  16,   9,    9,   10,   11,   10,    5,   13,    9,    8,    7,   10),
    "box":       (14,   21,  15,   17,   15,   16,   14,   11,   18,  0.7,   14,   12,   12),
    "emoji":     (10,   13,  10,   13,   11,    9,   12,    9,   14,   13,  1.5,    9,   12),
    "wide":      (9,    10, 1.2,    7,   10,    9,   10,    7,   10,    9,    8,    3,   12),
    "junk":      (28,   30,  28,   30,   30,   30,   30,   28,   30,   28,   28,   28,   20),
}  # fmt: skip
# The context after each class, and the cost of a following word: first if the separator stands alone, then if it
# directly follows another word.
SEPARATOR_TRANSITIONS = {
    "space": ("space", 0.3, 0.3), "nbsp": ("space", 0.6, 0.6), "digit": ("digit", 4.5, 3), "stop": ("close", 4, 4.5),
    "joiner": ("join", 1, 0.7), "bracket": ("open", 0.4, 0.7), "unbracket": ("close", 5, 5),
    "apostrophe": ("close", 1.5, -2), "quote": ("open", 0.3, 9), "unquote": ("close", 2, 10),
    "opener": ("open", 0.3, 3), "dash": ("close", 3, -0.5), "ellipsis": ("close", 2, 4), "dot": ("sign", 3, 0),
    "suffix": ("close", 3, 9), "money": ("money", 7, 8), "sign": ("sign", 4, 6), "box": ("box", 7, 7),
    "emoji": ("emoji", 4, 4), "wide": ("wide", 0.5, 0.5), "junk": ("junk", 1, 1),
}  # fmt: skip
# The members of each class and their cost within it. Other characters are classified by Unicode category.
CLASS_MEMBERS: dict[str, dict[str, float]] = {
    "space": {" ": 0.3, "\n": 3.5, "\r\t<>": 5, "\f": 10},
    "nbsp": {"\xa0": 0.1, "\u202f\u2009\u2002\u2003": 6},
    "digit": {string.digits: 3.3},
    "stop": {".,": 1.4, ":": 3.5, ";!?": 4.5, "।॥።፣։՝՞၊။។་": 6},
    "arabic-stop": {"،": 1, "؟؛۔": 3},
    "hebrew-joiner": {"־׳״": 3},
    "joiner": {"-": 2, "/'\"": 3, "=_&": 4, "#%*+@|$": 6, "\\^`~": 8, "‐‑": 7},
    "bracket": {"(": 0.4, "[": 2.5, "{": 4},
    "unbracket": {")": 0.4, "]": 2.5, "}": 4},
    "apostrophe": {"’": 0.1, "´": 4.5, "ʼʻ": 6, "′ʿʾʹ": 8},
    "quote": {"“«": 1.3, "‘": 2.7, "‹": 6},
    "unquote": {"”»": 1.1, "›": 4.5, "″": 7},
    "opener": {"„": 1, "¿": 2, "¡": 2.7, "‚": 4, "µ": 5},
    "dash": {"–": 0.8, "—": 1.4, "―−": 5.5},
    "ellipsis": {"…": 0, "‥⋯": 7},
    "dot": {"·": 0.7, "•": 1.5, "‧∙": 7},
    "suffix": {"°®": 2, "™º": 3, "²ª": 4, "³": 6, "¹†‰℃": 7, "‡": 9},
    "money": {"€": 0.8, "£": 1.8, "¥¢₽₹₺₪₫₴₩฿": 6, "½": 4, "¼¾": 5.5},
    "sign": {
        "©": 2.3, "×": 3.5, "→№§": 4.5, "←★☆●■►▼▲○◆※✓✔♥↑↓±": 6.5, "¶÷≤≥≈∞□◇◎△▽♪⇒": 8.5, "¤¦¨¬¯¸ƒˆ˜ˇ˘˙˛˝˚΄΅": 12,
    },
    "box": {"─━│═": 3},
    "wide": {
        "，。、": 2.2, "\u3000：（）「」！？・": 5, "；《》【】『』～〜／": 7,
        "０１２３４５６７８９．－％＆〈〉〔〕": 8, "｡｢｣､･": 12,
    },
}  # fmt: skip
LISTED_CHARACTERS = {
    c: (name, cost) for name, groups in CLASS_MEMBERS.items() for group, cost in groups.items() for c in group
}
# Punctuation that belongs to one script: the class it behaves like and that script; then its extra cost elsewhere.
SCRIPT_PUNCTUATION = {"arabic-stop": ("stop", "arabic"), "hebrew-joiner": ("joiner", "hebrew")}
AFTER_NON_LETTER, AFTER_OTHER_SCRIPT = 5, 10
# Characters that may stand inside a word without ending it.
WORD_INTERNAL_CLASSES = ("mark", "point", "voicing", "soft-hyphen", "format")

WORD_CASE = {"lower": 0.4, "upper": 2.1}
# By the case of the word so far: the cost of a small letter, an ASCII capital (camelCase) and another capital.
CASE = {"lower": (0, 9, 14), "upper": (0.2, 3, 3.5), "capitals": (8, 0, 0)}
SCRIPT_CHANGE_COST, LATIN_SCRIPT_CHANGE_COSTS = (
    20.0,
    {"cjk": 5.0, "thai": 8.0, "greek": 12.0, "hebrew": 14.0, "arabic": 14.0},
)
HALF_WIDTH_KANA, RARE_SCRIPT_WORD = 9.0, 12.0


class CharacterClass(NamedTuple):
    """A kind of character; letters have a script."""

    name: str
    script: str = ""


class State(NamedTuple):
    """The class at the end of the text. `follows_word` is true for a non-letter directly after a word."""

    name: str
    script: str = ""
    follows_word: bool = False


@cache
def get_script(character: str) -> str:
    """Returns the script of a letter, or of a mark that is modelled as one, and otherwise an empty string."""
    if character in "ー々〆〇ｰ":
        return "cjk"
    category, script = unicodedata2.category(character), iso_script(character)
    is_letter = category[0] == "L" or (category[0] == "M" and script not in ("Hebr", "Arab", "Cyrl"))
    if not is_letter or character in LISTED_CHARACTERS or script in ("Zyyy", "Zinh") or "Ａ" <= character <= "ｚ":
        return ""
    return MODELLED.get(script) or (script if script in UNMODELLED_SCRIPT_COSTS else RARE_SCRIPT)


def classify(character: str) -> tuple[CharacterClass, float]:
    """Returns the class of `character` and its cost within it, excluding the n-gram cost."""
    script = get_script(character)
    if not script:
        name, cost = LISTED_CHARACTERS.get(character) or classify_unlisted(character)
        return CharacterClass(name), cost
    if script in CASED and character != character.lower():
        return CharacterClass("ascii-upper" if character.isascii() else "upper", script), 0
    if "ｦ" <= character <= "ﾝ":
        return CharacterClass("half-width", script), 1
    # German capitals often keep their ß.
    name = "caseless" if character == "ß" else "lower"
    return CharacterClass(name, script), 0 if script in ACTIONS else UNMODELLED_SCRIPT_COSTS.get(script, RARE_LETTER)


def classify_unlisted(character: str) -> tuple[str, float]:
    code, category = ord(character), unicodedata2.category(character)
    if category in ("Cc", "Cn", "Co", "Cs") or character == "\ufffd":
        return "junk", {"Cc": 4, "Co": 6, "So": 4}.get(category, 12)
    if character == "\xad":
        return "soft-hyphen", 0
    if character in "ﾞﾟ\u3099\u309a":
        return "voicing", 0
    if category == "Cf" or 0xFE00 <= code <= 0xFE0F or code == 0x20E3:
        return "format", 0 if character in "\u200b\u200c\u200d\u200e\u200f\ufe0f" else 6
    if 0x300 <= code < 0x370:
        return "mark", 0
    if character == "ـ" or (category == "Mn" and 0x590 <= code < 0x700):
        return "point", 3 if character == "ـ" or 0x64B <= code <= 0x652 or 0x5B0 <= code <= 0x5C2 else 7
    if 0x1F000 <= code < 0x1FB00 or 0x2600 <= code < 0x27C0 or 0x2B00 <= code < 0x2B60:
        return "emoji", 9.5
    if 0x2500 <= code < 0x25A0:
        return "box", 7.5
    if 0x3000 <= code < 0x3040 or 0xFF00 <= code < 0xFF66 or 0xFFE0 <= code < 0xFFE7 or 0xFE30 <= code < 0xFE70:
        return "wide", 10.5
    if category == "Nd":
        return "digit", 7 if code < 0x1000 else 13
    if category[0] == "Z":
        return "nbsp", 10
    if 0x2070 <= code < 0x20A0:
        return "suffix", 9
    if category == "Sc":
        return "money", 11
    return "sign", 12 if 0x2000 <= code < 0x2600 else 16


@cache
def compute_separator_costs(state: State) -> dict[str, float]:
    """Returns the cost of each class of non-letter, and of a word, after `state`."""
    if state.script:
        context, costs = "cjk" if state.script == "cjk" else "word", {}
    else:
        context, standalone_cost, follows_word = SEPARATOR_TRANSITIONS[state.name]
        if state.follows_word and state.name == "quote":
            context = "close"
        costs = {"word": follows_word if state.follows_word else standalone_cost}
    costs |= {name: row[CONTEXTS.index(context)] for name, row in SEPARATOR_COSTS.items()}
    total = math.log2(sum(2**-cost for cost in costs.values()))
    return {name: cost + total for name, cost in costs.items()}


def start_word(state: State, kind: CharacterClass) -> tuple[State, float]:
    name = {"ascii-upper": "upper", "caseless": "lower"}.get(kind.name, kind.name)
    if state.script:
        pair = {state.script, kind.script}
        cost = (
            LATIN_SCRIPT_CHANGE_COSTS.get((pair - {"latin"}).pop(), SCRIPT_CHANGE_COST)
            if "latin" in pair
            else SCRIPT_CHANGE_COST
        )
    else:
        cost = compute_separator_costs(state)["word"]
        # CJK has no spaces, so its words touch punctuation on both sides.
        cost = min(cost, 3) if kind.script == "cjk" else cost
    cost += WORD_CASE[name] if kind.script in CASED else 0
    cost += HALF_WIDTH_KANA * (name == "half-width") + RARE_SCRIPT_WORD * (kind.script == RARE_SCRIPT)
    return State(name, kind.script), cost


def continue_word(state: State, kind: CharacterClass) -> tuple[State, float]:
    if kind.name == "caseless":
        return state, 3 * (state.name == "capitals")
    if kind.script in CASED:
        cost = CASE[state.name][("lower", "ascii-upper", "upper").index(kind.name)]
        name = "lower" if kind.name == "lower" else "upper" if state.name == "lower" else "capitals"
        return State(name, kind.script), cost
    if state.name == "pointed":
        return state, 1
    return State(kind.name, kind.script), HALF_WIDTH_KANA * (kind.name != state.name)


def compute_internal_transition(state: State, name: str) -> tuple[State, float, int]:
    if name == "mark" and state.script == "latin":
        return state, 0, ACTIONS["latin"]
    if name == "point" and state.script in ("hebrew", "arabic"):
        return State("pointed", state.script), 1 if state.name == "pointed" else 6, SKIP_CHARACTER
    known_cost = {
        "mark": 12 if state.script in CASED else None,
        "voicing": 2 if state.name == "half-width" else 12 if state.script == "cjk" else None,
        "soft-hyphen": 11 if state.script and state.name != "upper" else 18,
        "format": 3
        if state.name in ("emoji", "sign")
        else 7
        if state.script in ("arabic", *UNMODELLED_SCRIPT_COSTS)
        else 13,
    }.get(name)
    return state, known_cost or 24, SKIP_CHARACTER


def compute_transition(state: State, kind: CharacterClass) -> tuple[State, float, int]:
    """Returns the next state, the cost and the scorer's action for a character of class `kind` after `state`."""
    if kind.name in WORD_INTERNAL_CLASSES:
        return compute_internal_transition(state, kind.name)
    if not kind.script:
        follows_word = bool(state.script) and state.script != "cjk"
        name, native_script = SCRIPT_PUNCTUATION.get(kind.name, (kind.name, state.script))
        script_penalty = (
            0 if native_script == state.script else AFTER_OTHER_SCRIPT if state.script else AFTER_NON_LETTER
        )
        return (
            State(name, follows_word=follows_word),
            compute_separator_costs(state)[name] + script_penalty,
            BETWEEN_WORDS,
        )
    next_state, cost = (continue_word if state.script == kind.script else start_word)(state, kind)
    return next_state, cost, ACTIONS.get(kind.script, UNMODELLED)


def list_reachable_states(classes: list[CharacterClass]) -> list[State]:
    """Returns all reachable states, the initial state first."""
    reachable = [State("space")]
    for state in reachable:
        reachable.extend(sorted({compute_transition(state, kind)[0] for kind in classes}.difference(reachable)))
    return reachable
