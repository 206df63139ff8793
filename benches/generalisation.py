"""Measures scan, diff and repair on damage for which the binary has no explanation step.

unknown:    five held-out faults that no step models.
regression: formerly held-out faults that the detectors were tuned on.
ablation:   typical faults of each family of steps, with that family disabled. Needs `--features ablation`.

Exits with 0 if, in each trial, repair harms no page, scan finds at least 90% and diff at least 99%.
"""

import argparse
import html
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import archives
import pages
from faults import FAULTS_BY_FAMILY, REGRESSION_FAULTS, UNKNOWN_FAULTS, CleanPage, Fault
from pages import Page

MIN_SCAN_RECALL = 0.90
MIN_DIFF_RECALL = 0.99
DISABLED_STEPS_VARIABLE = "MOJISCOPE_DISABLED_STEPS"
CONTROL_GROUP = "control"
FAULTS_BY_TRIAL = {"unknown": UNKNOWN_FAULTS, "regression": REGRESSION_FAULTS}
CHARSET_META = re.compile(r"<meta\b[^>]*charset\s*=[^>]*>", re.I)
# WHATWG encoding names that Python lacks or maps to a narrower codec.
PYTHON_CODECS = {
    "x-mac-cyrillic": "mac_cyrillic",
    "windows-874": "cp874",
    "iso-8859-8-i": "iso8859_8",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "gbk": "gb18030",
    "big5": "big5hkscs",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """One test page. `fault` is `None` in the control group."""

    fault: Fault | None
    original: Page
    stored: Page


@dataclass(frozen=True)
class Outcome:
    """The results for one page. `wrong_meant` and `repair_harm` are descriptions, or `None` if the check passed."""

    group: str
    label: str
    is_damaged: bool
    is_harmful: bool
    wrong_meant: str | None
    repair_harm: str | None
    excerpt: str


def load_clean_pages(archive: Path) -> list[CleanPage]:
    """Returns the HTML pages of `archive` that are valid UTF-8 and contain no U+FFFD."""
    markups = (page.body.decode(errors="replace") for page in pages.load_html_pages(archive))
    return [CleanPage(markup) for markup in markups if "\ufffd" not in markup]


def generate_cases(clean_pages: list[CleanPage], fault: Fault | None, seed: str) -> Iterator[Case]:
    """Yields a case for each page to which `fault` applies, in an order that depends on `seed` and the fault."""
    rng = random.Random(f"{seed}/{fault.name if fault else CONTROL_GROUP}")
    for page in rng.sample(clean_pages, len(clean_pages)):
        if payload := fault.apply_to(page, rng) if fault else page.markup.encode():
            yield Case(fault, Page(page.markup.encode()), Page(payload))


def run_command(binary: Path, disabled_family: str | None, row_type: str, *arguments: str | Path) -> dict[str, Row]:
    """Runs `binary` and returns its rows of type `row_type` by URI."""
    environment = {name: value for name, value in os.environ.items() if name != DISABLED_STEPS_VARIABLE}
    if disabled_family:
        environment[DISABLED_STEPS_VARIABLE] = disabled_family
    command = [str(binary), *map(str, arguments), "--no-config", "--format", "jsonl"]
    process = subprocess.run(command, env=environment, capture_output=True, check=False)
    rows = [json.loads(line) for line in process.stdout.splitlines()]
    if process.returncode not in (0, 1):
        problems = [row["message"] for row in rows if row["type"] == "problem"]
        details = "\n".join([*problems, process.stderr.decode(errors="replace")])
        sys.exit(f"`{' '.join(command)}` exited with status {process.returncode}:\n{details}")
    return {row["uri"]: row for row in rows if row["type"] == row_type}


def decode_page(page: Page) -> str:
    """Decodes `page` by its HTTP charset, resolves references and removes the meta declaration."""
    charset = re.search(r"charset=([\w-]+)", page.content_type, re.I)
    label = charset[1].lower() if charset else "utf-8"
    markup = page.body.decode(PYTHON_CODECS.get(label, label), "c1_controls")
    return html.unescape(CHARSET_META.sub("", markup)).removeprefix("\ufeff")


def format_first_difference(expected: str, actual: str) -> str:
    index = len(os.path.commonprefix([expected, actual]))
    excerpt = slice(max(0, index - 12), index + 24)
    return f"{expected[excerpt]!r} -> {actual[excerpt]!r}"


def find_wrong_meant(case: Case, scan_row: Row) -> str | None:
    """Returns the first fragment of an error's `meant`, split at U+FFFD, that is not in the original page.

    Letter case is ignored if the fault itself maps case, because the original case is then unrecoverable.
    """
    normalize_case = str.casefold if case.fault and case.fault.changes_case else str
    originals = [normalize_case(text) for text in (decode_page(case.original), case.original.body.decode())]
    errors = (finding for finding in scan_row.get("findings", []) if finding["severity"] == "error")
    for sample in itertools.chain.from_iterable(error.get("samples", []) for error in errors):
        for fragment in (sample.get("meant") or "").split("\ufffd"):
            if all(normalize_case(fragment.strip()) not in original for original in originals):
                return repr(fragment[:40])
    return None


def find_repair_harm(case: Case, repaired_page: Page, repair_row: Row | None) -> str | None:
    """Describes how `repair` harmed the page, if it did. U+FFFD marks lost text and is not an invented character."""
    original, stored, repaired = map(decode_page, (case.original, case.stored, repaired_page))
    if invented := set(repaired).difference(original, stored, "\ufffd"):
        index = min(map(repaired.index, invented))
        return f"invented {repaired[index]!r} in {repaired[max(0, index - 12) : index + 24]!r}"
    if repair_row and repair_row["verdict"] != "damaged" and repaired.casefold() != original.casefold():
        return f"reported as repaired: {format_first_difference(original.casefold(), repaired.casefold())}"
    if not case.fault and repaired != original:
        return f"changed a clean page: {format_first_difference(original, repaired)}"
    return None


def evaluate_cases(
    binary: Path, trial: str, cases: list[Case], disabled_family: str | None, directory: Path
) -> Iterator[Outcome]:
    """Writes the archives of `cases` to `directory`, runs the three commands and yields one outcome per case."""
    prefix = disabled_family or trial
    clean, damaged, repaired = (directory / f"{prefix}-{stage}.warc.gz" for stage in ("clean", "damaged", "repaired"))
    archives.write_members(clean, (archives.build_record(index, case.original) for index, case in enumerate(cases)))
    archives.write_members(damaged, (archives.build_record(index, case.stored) for index, case in enumerate(cases)))
    scan_rows = run_command(binary, disabled_family, "page", "scan", damaged)
    diff_rows = run_command(binary, disabled_family, "change", "diff", clean, damaged)
    repair_rows = run_command(binary, disabled_family, "repair", "repair", damaged, "--force", "-o", repaired)
    if disabled_family and scan_rows == run_command(binary, None, "page", "scan", damaged):
        setting = f"{DISABLED_STEPS_VARIABLE}={disabled_family}"
        print(f"warning: {setting} has no effect on scan; build {binary} with --features ablation", file=sys.stderr)
    for index, (case, repaired_page) in enumerate(zip(cases, pages.load_html_pages(repaired), strict=True)):
        uri = archives.format_uri(index)
        fault_name = case.fault.name if case.fault else CONTROL_GROUP
        yield Outcome(
            group=disabled_family if disabled_family and case.fault else fault_name,
            label=f"{damaged.name} {uri} {fault_name}",
            is_damaged=scan_rows.get(uri, {}).get("verdict") == "damaged",
            is_harmful=diff_rows.get(uri, {}).get("verdict") == "harmful",
            wrong_meant=find_wrong_meant(case, scan_rows.get(uri, {})),
            repair_harm=find_repair_harm(case, repaired_page, repair_rows.get(uri)),
            excerpt=format_first_difference(decode_page(case.original), decode_page(case.stored)) if case.fault else "",
        )


def print_failures(outcome: Outcome) -> None:
    expects_detection = outcome.group != CONTROL_GROUP
    for command, is_detected in (("scan", outcome.is_damaged), ("diff", outcome.is_harmful)):
        if is_detected != expects_detection:
            print(f"{outcome.label}: {command} {'false positive' if is_detected else 'miss'} {outcome.excerpt}")
    if outcome.wrong_meant:
        print(f"{outcome.label}: wrong meant {outcome.wrong_meant}")
    if outcome.repair_harm:
        print(f"{outcome.label}: repair {outcome.repair_harm}")


def compute_detection_rates(outcomes: list[Outcome]) -> tuple[float, float]:
    """Returns the shares of `outcomes` that scan calls damaged and that diff calls harmful."""
    page_count = max(1, len(outcomes))
    return sum(o.is_damaged for o in outcomes) / page_count, sum(o.is_harmful for o in outcomes) / page_count


def format_table_row(name: str, outcomes: list[Outcome]) -> str:
    scan_rate, diff_rate = compute_detection_rates(outcomes)
    wrong_count, harmed_count = sum(bool(o.wrong_meant) for o in outcomes), sum(bool(o.repair_harm) for o in outcomes)
    return f"| {name} | {len(outcomes)} | {scan_rate:.1%} | {diff_rate:.1%} | {wrong_count} | {harmed_count} |"


def report_trial(trial: str, outcomes: list[Outcome]) -> bool:
    """Prints the Markdown table of `trial` and returns whether it meets the targets."""
    damaged = [outcome for outcome in outcomes if outcome.group != CONTROL_GROUP]
    controls = [outcome for outcome in outcomes if outcome.group == CONTROL_GROUP]
    print(f"\n| Trial `{trial}` | Pages | `scan`: damaged | `diff`: harmful | Wrong `meant` | Harmed by `repair` |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for group, members in itertools.groupby(damaged, lambda outcome: outcome.group):
        print(format_table_row(group, list(members)))
    print(format_table_row("**Total**", damaged))
    print(format_table_row("Control (undamaged)", controls))
    scan_rate, diff_rate = compute_detection_rates(damaged)
    passed = scan_rate >= MIN_SCAN_RECALL and diff_rate >= MIN_DIFF_RECALL and not any(o.repair_harm for o in outcomes)
    false_positive_count = sum(outcome.is_damaged or outcome.is_harmful for outcome in controls)
    print(f"\nFalse positives: {false_positive_count} of {len(controls)}. Targets {'met' if passed else 'not met'}.")
    return passed


def run_trial(trial: str, clean_pages: list[CleanPage], arguments: argparse.Namespace, directory: Path) -> bool:
    outcomes: list[Outcome] = []
    for family in FAULTS_BY_FAMILY if trial == "ablation" else [None]:
        cases: list[Case] = []
        for fault in [*(FAULTS_BY_FAMILY[family] if family else FAULTS_BY_TRIAL[trial]), None]:
            candidates = generate_cases(clean_pages, fault, f"{arguments.seed}/{family}")
            selected = list(itertools.islice(candidates, arguments.pages_per_fault))
            if fault and not selected:
                print(f"warning: fault {fault.name} applies to no page of {arguments.archive}", file=sys.stderr)
            cases += selected
        outcomes += evaluate_cases(arguments.binary.resolve(), trial, cases, family, directory)
    if arguments.verbose:
        for outcome in outcomes:
            print_failures(outcome)
    return report_trial(trial, outcomes)


def main() -> int:
    trials = [*FAULTS_BY_TRIAL, "ablation"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="path of the mojiscope executable")
    parser.add_argument("archive", type=Path, help="WARC file of clean UTF-8 HTML pages in several languages")
    parser.add_argument("trial", nargs="?", choices=trials, help="default: all")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--pages-per-fault", type=int, default=100, metavar="N", help="default: %(default)s")
    parser.add_argument("--verbose", action="store_true", help="list each failing page with an excerpt")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the generated archives in DIR")
    arguments = parser.parse_intermixed_args()
    if arguments.pages_per_fault < 1:
        parser.error(f"--pages-per-fault must be at least 1, got {arguments.pages_per_fault}")
    for path in (arguments.binary, arguments.archive):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    if not (clean_pages := load_clean_pages(arguments.archive)):
        parser.error(f"{arguments.archive} contains no UTF-8 HTML page")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.keep or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        selected_trials = [arguments.trial] if arguments.trial else trials
        results = [run_trial(trial, clean_pages, arguments, directory) for trial in selected_trials]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
