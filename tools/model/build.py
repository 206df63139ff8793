#!/usr/bin/env python3
"""Rebuild the language model's tables. docs/model.md lists what must be installed."""

import argparse
import sys
from pathlib import Path

import ngrams
import sources
from characters import build_character_table, build_transition_table, describe_character
from languages import ALPHABETS, CJK, SCRIPTS
from pairs import build_pair_table

ROOT = Path(__file__).resolve().parents[2]


def build_tables(download_directory: Path) -> dict[str, bytes]:
    models = {
        script.name: ngrams.build_alphabet_model(
            script, [sources.load_trigrams(language, download_directory) for language in script.languages]
        )
        for script in ALPHABETS
    }
    models[CJK.name] = ngrams.build_cjk_model(
        [sources.load_words(language, download_directory) for language in CJK.languages]
    )
    characters = [describe_character(chr(code), models) for code in range(sys.maxunicode + 1)]
    codes = (language.code for script in SCRIPTS for language in script.languages)
    return {f"{name}.bin": model.table for name, model in models.items()} | {
        "characters.bin": build_character_table(characters),
        "transitions.bin": build_transition_table(characters),
        "pairs.bin": build_pair_table(characters, models),
        "languages.txt": "".join(f"{code}\n" for code in codes).encode(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--downloads", type=Path, default=ROOT / "target/model", help="where to keep the sources")
    parser.add_argument("--out", type=Path, default=ROOT / "src/charset/model/tables", help="where to write")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name, table in build_tables(args.downloads.resolve()).items():
        (args.out / name).write_bytes(table)
        print(f"{len(table):>9,} {name}")


if __name__ == "__main__":
    main()
