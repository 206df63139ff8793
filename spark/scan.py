#!/usr/bin/env python3
"""Run `mojiscope scan` over many archives on Spark, and merge the results with `mojiscope report`.

    python spark/scan.py paths.txt --format html -o report.html
    spark-submit --master yarn spark/scan.py paths.txt --results s3a://bucket/run-1 --format html -o report.html

Options that are not listed here go to `mojiscope report`, whose exit status is the job's.
"""

import argparse
import contextlib
import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pyspark import SparkContext, SparkFiles, StorageLevel, TaskContext

EXIT_INCOMPLETE = 2

# `local[*]` aborts on a task's first failure, whereas a cluster makes four attempts. spark-submit ignores this.
LOCAL_SUBMIT_ARGUMENTS = "--master local[*,4] pyspark-shell"


@dataclass(frozen=True)
class Scanner:
    """The function of one task. `binary` and `config` name files that Spark has sent to the worker."""

    binary: str
    config: str | None
    options: list[str]

    def __call__(self, inputs: Iterable[str]) -> Iterator[str]:
        """Yields the rows of a scan of `inputs`. Spark keeps only the rows of one successful attempt."""
        task = TaskContext.get()
        # With --shard, a --uri that is in another task's archives is not reported as missing.
        command = [SparkFiles.get(self.binary), "scan", "--format=jsonl", "--exit-zero", "--shard=0/1"]
        command += build_config_options(self.config and SparkFiles.get(self.config))
        command += [f"--threads={task.cpus() if task else 1}", *self.options, "--inputs-from=-"]
        row = "{}"
        # Input URLs may contain credentials, so they appear neither in the process list nor in an exception.
        with tempfile.TemporaryFile() as input_list:
            input_list.writelines(f"{name}\n".encode() for name in inputs)
            input_list.seek(0)
            with subprocess.Popen(command, stdin=input_list, stdout=subprocess.PIPE, encoding="utf-8") as scan:
                for row in scan.stdout or ():
                    yield row.rstrip("\n")
        # A corrupt archive is a result, which `report` turns into exit 2. An aborted scan is retried.
        if scan.returncode not in (0, EXIT_INCOMPLETE) or json.loads(row).get("type") != "summary":
            partition = task.partitionId() if task else 0
            raise RuntimeError(f"the scan of partition {partition} did not finish: exit status {scan.returncode}")


def build_config_options(config: str | None) -> list[str]:
    return ["--config", config] if config else ["--no-config"]


def join_base(base: str, path: str) -> str:
    """Append `path` to the path of `base`. The query of a base URL, such as a shared access signature, stays last."""
    base, _, query = base.partition("?") if "://" in base else (base, "", "")
    joined = f"{base.rstrip('/')}/{path.lstrip('/')}"
    return f"{joined}{'&' if '?' in path else '?'}{query}" if query else joined


def read_inputs(path: str, base: str | None) -> list[str]:
    """Returns the distinct inputs listed in `path`. Paths are made absolute, as workers use another directory."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as lines:
        names = [name for line in lines if (name := line.strip()) and not name.startswith("#")]
    if base:
        names = [name if "://" in name else join_base(base, name) for name in names]
    if not names:
        raise ValueError("the list contains no archive path or URL")
    return list(dict.fromkeys(name if "://" in name else os.path.abspath(name) for name in names))


def run_report(command: list[str], rows: Iterable[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, encoding="utf-8") as merge:
        assert merge.stdin
        try:
            # If `report` closes its stdin, it has already printed the error.
            with contextlib.suppress(BrokenPipeError):
                merge.stdin.writelines(f"{row}\n" for row in rows)
        except BaseException:
            # Terminate first, so that `report` does not treat EOF as the end of the results.
            merge.terminate()
            merge.wait()
            raise
        finally:
            with contextlib.suppress(BrokenPipeError):
                merge.stdin.close()
    return merge.returncode


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    formatter_class = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter_class, allow_abbrev=False)
    parser.add_argument("list", help="a text file, plain or .gz, with one path or http(s) URL per line")
    parser.add_argument("--base-url", metavar="URL", help="a URL or directory to prepend to each path in the list")
    parser.add_argument("--per-task", type=int, default=1, metavar="N", help="archives for each task (default: 1)")
    parser.add_argument(
        "--results", metavar="URI", help="also save the rows to this new directory, on any Spark storage"
    )
    parser.add_argument("--config", metavar="FILE", help="a mojiscope.toml for the workers and the report")
    parser.add_argument("--scan-options", default="", metavar="TEXT", help="as in --scan-options='--reader tika'")
    parser.add_argument("--binary", default=os.environ.get("MOJISCOPE", "mojiscope"), help="default: from PATH")
    parser.add_argument("--worker-binary", metavar="FILE", help="the build to send to workers of another platform")
    args, report_options = parser.parse_known_args()
    if args.per_task < 1:
        parser.error(f"--per-task must be at least 1, got {args.per_task}")
    if "://" in args.list:
        parser.error("the list must be a local file, not a URL")
    args.binary = shutil.which(args.binary) or parser.error(f"cannot find {args.binary}; set its path with --binary")
    try:
        args.inputs = read_inputs(args.list, args.base_url)
    except (OSError, EOFError, ValueError) as error:
        parser.error(f"cannot read the list {args.list}: {error}")
    return args, report_options


def main() -> int:
    args, report_options = parse_arguments()
    worker_binary = args.worker_binary or args.binary
    scanner = Scanner(Path(worker_binary).name, args.config and Path(args.config).name, shlex.split(args.scan_options))
    merge = [args.binary, "report", *build_config_options(args.config), *report_options, "-"]
    # With --help last, the options are only parsed, so an invalid one fails before the job starts.
    for command in (merge, [args.binary, "scan", *scanner.options]):
        if subprocess.run([*command, "--help"], stdout=subprocess.DEVNULL, check=False).returncode:
            return EXIT_INCOMPLETE

    os.environ.setdefault("PYSPARK_SUBMIT_ARGS", LOCAL_SUBMIT_ARGUMENTS)
    with SparkContext(appName="mojiscope") as spark:
        for file in filter(None, (worker_binary, args.config)):
            spark.addFile(os.path.abspath(file))
        batches = [args.inputs[n : n + args.per_task] for n in range(0, len(args.inputs), args.per_task)]
        rows = spark.parallelize(batches, len(batches)).flatMap(scanner).persist(StorageLevel.DISK_ONLY)
        # toLocalIterator fetches one partition at a time, so compute all partitions in parallel first.
        if args.results:
            rows.saveAsTextFile(args.results)
        else:
            rows.count()
        return run_report(merge, rows.toLocalIterator(prefetchPartitions=True))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        # An uncaught exception exits with 1, which is the status for findings.
        traceback.print_exc()
        sys.exit(EXIT_INCOMPLETE)
