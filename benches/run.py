#!/usr/bin/env python3
"""Time mojiscope beside FastWARC only reading the same archives, and print Markdown tables.

    pip install -r benches/requirements.txt
    python benches/run.py                       everything, on 100 MB for each workload
    python benches/run.py web 'diff-*' --scale 30

Runs alternate and medians are reported. FastWARC is timed inside this process, without its start-up, on its one
thread; mojiscope is timed as a whole process, on all cores. The serial share is the busiest thread's part of all CPU
time in a run with 32 threads, so an even split is 3%. Exits 1 if any run gave a wrong result.
"""

import argparse
import fnmatch
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import hostile
from archives import CODINGS, SCRIPTS, ArchiveCache, format_uri
from timing import Command, time_fastwarc

ROOT = Path(__file__).resolve().parent.parent
FORMATS = ["text", "jsonl", "csv", "html", "markdown", "sarif", "junit", "github"]
SCAN = "scan --format jsonl"
SHARE_THREAD_COUNT = "32"
# Shorter runs are dominated by start-up, and too short for sampling the threads.
MIN_CPU_SECONDS_FOR_SHARE = 0.03
# On smaller inputs start-up dominates, and FastWARC's time excludes its start-up.
MIN_COMPARISON_BYTES = 500_000


@dataclass(frozen=True)
class Workload:
    """`inputs` follow `arguments`. FastWARC reads `peer_inputs` if set, which contain the same pages, else `inputs`."""

    arguments: str
    inputs: tuple[str, ...]
    status: int = 0
    peer_inputs: tuple[str, ...] | None = None


def create_workloads() -> dict[str, Workload]:
    web, damaged = ("web.warc.gz",), ("half-damaged.warc.gz",)
    clean_names = ["web", "one-page", "small", "one-stream", "images", "named-references", "numeric-references"]
    clean_names += [f"{script}-{charset}" for script, (_, legacy) in SCRIPTS.items() for charset in ("utf-8", legacy)]
    clean_names += [f"coded-{coding}" for coding in CODINGS]
    return {
        **{name: Workload(SCAN, (f"{name}.warc.gz",)) for name in clean_names},
        "half-damaged": Workload(SCAN, damaged, 1),
        "web-one-thread": Workload(f"{SCAN} --threads 1", web),
        "web-piped": Workload(f"{SCAN} -", web),
        "web-plain": Workload(SCAN, ("web.warc",)),
        "web-lz4": Workload(SCAN, ("web.warc.lz4",)),
        "web-zstd": Workload(SCAN, ("web.warc.zst",)),
        "web-arc": Workload(SCAN, ("web.arc.gz",), peer_inputs=web),
        "web-wacz": Workload(SCAN, ("web.wacz",), peer_inputs=web),
        "small-files": Workload(SCAN, ("small-files",)),
        "library": Workload("LIBRARY", web),
        "library-one-page": Workload("LIBRARY", ("one-page.warc.gz",)),
        "shows": Workload(f"{SCAN} --shows Â", damaged, 1),
        "list": Workload("list --format jsonl", web),
        "list-cdxj": Workload("list --format cdxj", web),
        "cat": Workload(f"cat --uri {format_uri(0)}", web),
        "show": Workload(f"show --uri {format_uri(0)}", web),
        "diff-same": Workload("diff --format jsonl", (*web, "reversed.warc.gz")),
        "diff-rewritten": Workload("diff --format jsonl", (*web, "rewritten.warc.gz")),
        "diff-small-damaged": Workload("diff --format jsonl", ("small.warc.gz", "small-damaged.warc.gz"), 1),
        "extract": Workload("extract --force --format jsonl -o OUT", web),
        "repair": Workload("repair --force --format jsonl -o OUT", web),
        "repair-half-damaged": Workload("repair --force --format jsonl -o OUT", damaged, 1),
        "trace-probes": Workload("trace --filter a=cat", ()),
        "explain": Workload("explain cafÃ©", (), 1),
        "version": Workload("--version", ()),
        "report": Workload("report --format html", ("results.jsonl",), 1, peer_inputs=()),
        **{f"format-{name}": Workload(f"scan --format {name}", ("small-damaged.warc.gz",), 1) for name in FORMATS},
        **{f"ten-{name}": Workload(f"scan --format {name}", ("ten-damaged.warc.gz",), 1) for name in FORMATS},
    }


class Benchmark:
    def __init__(self, args: argparse.Namespace, temporary_directory: Path) -> None:
        self.args, self.temporary_directory, self.all_passed = args, temporary_directory, True
        label = f"scale-{args.scale:g}" + (f"-{args.pages.name}" if args.pages else "")
        self.archives = ArchiveCache(args.data / label, args.scale, args.pages)
        self.hostile_builders = hostile.create_scan_builders(self.archives)
        self.archives.builders |= self.hostile_builders | hostile.create_diff_builders(self.archives)
        self.archives.builders["results.jsonl"] = self.save_results

    def save_results(self, path: Path) -> None:
        replace(self.build_command(Workload(SCAN, ("small-damaged.warc.gz",))), output=path).measure_time()

    def build_command(self, workload: Workload) -> Command:
        arguments = workload.arguments.replace("OUT", str(self.temporary_directory / "out.warc.gz")).split()
        command = [str(self.args.build / "mojiscope"), *arguments]
        if arguments == ["LIBRARY"]:
            command = [str(self.args.build / "examples/scan")]
        inputs = [self.archives[name] for name in workload.inputs]
        if arguments[-1] == "-":
            return Command(command, self.temporary_directory / "stdout", inputs[0])
        return Command([*command, *map(str, inputs)], self.temporary_directory / "stdout")

    def validate_result(self, workload: Workload, invocation: Command, status: int, record_count: int) -> str | None:
        """Returns an error message if `status` or the number of records is wrong. Real pages may have findings."""
        if status != workload.status and not (self.args.pages and status == 1):
            return f"exit {status}: {invocation.output.with_suffix('.err').read_text().strip()[:100]!r}"
        if "jsonl" in workload.arguments:
            with invocation.output.open("rb") as rows:
                read_count = json.loads(deque(rows, maxlen=1)[0])["records"]
            # An ARC file's own header is a record too.
            if read_count not in (record_count, record_count + 1):
                return f"read {read_count} of {record_count} records"
        return None

    def measure_speed_row(self, name: str, workload: Workload) -> list[str]:
        invocation = self.build_command(workload)
        peer_names = workload.inputs if workload.peer_inputs is None else workload.peer_inputs
        peer_inputs, decode = [self.archives[name] for name in peer_names], name.startswith("coded-")
        _, record_count, size = time_fastwarc(peer_inputs, decode)
        status, _, memory = invocation.measure_peak_memory()
        if error := self.validate_result(workload, invocation, status, record_count):
            self.all_passed = False
            return [name, f"**{error}**"]
        timing_pairs = [
            (time_fastwarc(peer_inputs, decode)[0], invocation.measure_time()) for _ in range(self.args.runs)
        ]
        wall, cpu = (
            statistics.median(own.wall for _, own in timing_pairs),
            statistics.median(own.cpu for _, own in timing_pairs),
        )
        comparison_cells = ["", "", "", ""]
        if size > MIN_COMPARISON_BYTES:
            speed = statistics.median(peer.wall / own.wall for peer, own in timing_pairs)
            per_core = statistics.median(peer.cpu / own.cpu for peer, own in timing_pairs)
            comparison_cells = [f"{size / 1e6:,.1f}", f"{size / 1e6 / wall:,.0f}", f"{speed:.2f}x", f"{per_core:.2f}x"]
        share = ""
        if (
            cpu > MIN_CPU_SECONDS_FOR_SHARE
            and record_count
            and not {"--threads", "LIBRARY"} & set(workload.arguments.split())
        ):
            threaded = replace(invocation, command=[*invocation.command, "--threads", SHARE_THREAD_COUNT])
            share = f"{threaded.measure_busiest_thread_share():.0%}"
        return [name, f"{wall * 1000:,.1f}", f"{cpu * 1000:,.1f}", *comparison_cells, f"{memory:.0f}", share]

    def measure_hostile_row(self, name: str, workload: Workload) -> list[str]:
        invocation = self.build_command(workload)
        status, timing, memory = invocation.measure_peak_memory()
        with invocation.output.open("rb") as lines:
            found = any(row.get("uri") == hostile.LAST_URI and row.get("findings") for row in map(json.loads, lines))
        self.all_passed &= found and status in (1, 2)
        return [
            name,
            f"{timing.wall:.2f}",
            f"{timing.cpu:.2f}",
            f"{memory:.0f}",
            str(status),
            "yes" if found else "**no**",
        ]

    def create_hostile_workloads(self) -> dict[str, Workload]:
        cases = {f"hostile-{name}": Workload(SCAN, (name,)) for name in self.hostile_builders}
        cases["hostile-unrelated-diff"] = Workload("diff --format jsonl", ("unrelated-before", "unrelated-after"))
        cases["hostile-nested-faults-show"] = Workload(
            f"show --format jsonl --uri {format_uri(0)} --uri {hostile.LAST_URI}", ("nested-faults",)
        )
        return cases


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(cells: list[str]) -> None:
    print()
    print_row(cells)
    print_row(["---", *["---:"] * (len(cells) - 1)])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], metavar="WORKLOAD", help="names or patterns (default: all)")
    parser.add_argument("--list", action="store_true", help="print the names of the workloads")
    parser.add_argument("--scale", type=float, default=1, help="1 is 100 MB, or 50,000 small pages, or 10,000 files")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each, after one to warm up (default: 3)")
    parser.add_argument("--pages", type=Path, metavar="WARC", help="real pages to use instead of the synthetic `web`")
    parser.add_argument("--data", type=Path, default=ROOT / "target/bench", help="where the archives are kept")
    parser.add_argument("--build", type=Path, help="a directory like target/release to time, instead of a new build")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark = Benchmark(args, Path(temporary_directory))
        speed_workloads, hostile_workloads = create_workloads(), benchmark.create_hostile_workloads()
        if unknown := [
            pattern for pattern in args.names if not fnmatch.filter(speed_workloads | hostile_workloads, pattern)
        ]:
            sys.exit(f"no workload matches {unknown[0]!r}; see --list")
        selected_names = {
            name for pattern in args.names for name in fnmatch.filter(speed_workloads | hostile_workloads, pattern)
        }
        if args.list:
            print(*(name for name in speed_workloads | hostile_workloads if name in selected_names), sep="\n")
            return 0
        if not args.build:
            subprocess.run(["cargo", "build", "--release", "--bins", "--example", "scan"], cwd=ROOT, check=True)
            args.build = ROOT / "target/release"
        print(f"{os.cpu_count()} cores, scale {args.scale:g}, median of {args.runs}")
        speed = ["Workload", "ms", "CPU ms", "MB", "MB/s", "Against FastWARC", "By CPU time", "Peak MB", "Serial share"]
        limits = ["Hostile input", "Seconds", "CPU seconds", "Peak MB", "Exit", "Page behind it found"]
        for header, table, row in (
            (speed, speed_workloads, benchmark.measure_speed_row),
            (limits, hostile_workloads, benchmark.measure_hostile_row),
        ):
            if names := [name for name in table if name in selected_names]:
                print_header(header)
                for name in names:
                    print_row(row(name, table[name]))
    return 0 if benchmark.all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
