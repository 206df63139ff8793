"""Measures a command and FastWARC. Linux only: memory needs GNU time, and thread times need /proc."""

import contextlib
import os
import resource
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fastwarc.warc import ArchiveIterator, WarcRecordType

TIMEOUT_SECONDS = 600
POLL_SECONDS = 0.001


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


@dataclass(frozen=True)
class Command:
    """A command whose stdout goes to `output`, and whose stdin is a pipe from the file `stdin_path`."""

    command: list[str]
    output: Path
    stdin_path: Path | None = None

    @contextlib.contextmanager
    def start_process(self, *wrapper: str) -> Iterator[subprocess.Popen[bytes]]:
        with contextlib.ExitStack() as stack:
            stdout = stack.enter_context(self.output.open("wb"))
            stderr = stack.enter_context(self.output.with_suffix(".err").open("wb"))
            cat = self.stdin_path and stack.enter_context(
                subprocess.Popen(["cat", self.stdin_path], stdout=subprocess.PIPE)
            )
            stdin = cat.stdout if cat else subprocess.DEVNULL
            command = [*wrapper, *self.command]
            yield stack.enter_context(subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr))

    def measure_time(self) -> Timing:
        start, cpu = time.perf_counter(), get_children_cpu_seconds()
        with self.start_process() as process:
            process.wait()
        return Timing(time.perf_counter() - start, get_children_cpu_seconds() - cpu)

    def measure_peak_memory(self) -> tuple[int, Timing, float]:
        """Returns exit status, timing and peak MB. Uses GNU time, because a direct child inherits Python's peak RSS."""
        time_output = self.output.with_suffix(".time")
        with self.start_process(
            "time", "-f", "%e %U %S %M", "-o", str(time_output), "timeout", str(TIMEOUT_SECONDS)
        ) as process:
            status = process.wait()
        wall, user, system, kilobytes = map(float, time_output.read_text().splitlines()[-1].split())
        return status, Timing(wall, user + system), kilobytes * 1024 / 1e6

    def measure_busiest_thread_share(self) -> float:
        """Returns the busiest thread's share of all CPU time. Its inverse bounds the parallel speedup."""
        nanoseconds: dict[str, int] = {}
        cpu = get_children_cpu_seconds()
        with self.start_process() as process:
            # The process is left unreaped until its main thread's final count has been read.
            has_exited = False
            while not has_exited:
                time.sleep(POLL_SECONDS)
                has_exited = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
                for thread in os.listdir(f"/proc/{process.pid}/task"):
                    with contextlib.suppress(OSError):
                        nanoseconds[thread] = int(
                            Path(f"/proc/{process.pid}/task/{thread}/schedstat").read_text().split()[0]
                        )
        return max(nanoseconds.values(), default=0) / 1e9 / (get_children_cpu_seconds() - cpu)


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_fastwarc(inputs: list[Path], decode: bool) -> tuple[Timing, int, int]:
    """Returns FastWARC's time to read every payload of `inputs`, the payload count and the byte count."""
    files = [file for path in inputs for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    start, cpu, count, size = time.perf_counter(), time.process_time(), 0, 0
    for file in files:
        with file.open("rb") as stream:
            coding: Literal["all", "none"] = "all" if decode else "none"
            for record in ArchiveIterator(stream, record_types=WarcRecordType.response, auto_decode=coding):
                count, size = count + 1, size + len(record.reader.read())
    return Timing(time.perf_counter() - start, time.process_time() - cpu), count, size
