"""The Spark job in local mode produces the same output as a single `scan`."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

BINARY = os.path.abspath(os.environ.get("MOJISCOPE", "target/release/mojiscope"))
JOB_SCRIPT = Path(__file__).with_name("scan.py")
SPARK_SUBMIT = Path(pyspark.__file__).parent / "bin/spark-submit"


def build_record(uri: str, text: str) -> bytes:
    block = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<meta charset=utf-8><p>{text}".encode()
    header = f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {uri}\r\nContent-Length: {len(block)}\r\n\r\n"
    return header.encode() + block + b"\r\n\r\n"


@pytest.fixture
def archives(tmp_path: Path) -> list[Path]:
    paths = [tmp_path / f"part {n}.warc" for n in range(5)]
    for n, path in enumerate(paths):
        texts = ["Un café crème"] * 3 + ["Un cafÃ© crÃ¨me"] * n
        path.write_bytes(
            b"".join(build_record(f"https://site{n}.example/{page}", text) for page, text in enumerate(texts))
        )
    (tmp_path / "list").write_text("\ufeff" + "".join(f"{path.name}\r\n\r\n" for path in paths), encoding="utf-8")
    return paths


def run_command(directory: Path, *command: str | Path) -> tuple[int, bytes]:
    environment = {**os.environ, "MOJISCOPE": BINARY, "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    process = subprocess.run(command, cwd=directory, env=environment, stdout=subprocess.PIPE, timeout=600, check=False)
    return process.returncode, process.stdout


def test_a_retried_task_is_counted_once(tmp_path: Path, archives: list[Path]) -> None:
    flaky = tmp_path / "flaky"
    # The first task to finish has printed all its rows when it is killed.
    flaky.write_text(f'#!/bin/sh\n"{BINARY}" "$@"\nmkdir "{tmp_path}/killed" 2>/dev/null && kill -9 $$\nexit 0\n')
    flaky.chmod(0o755)
    expected = run_command(tmp_path, BINARY, "scan", "--format", "jsonl", *archives)
    assert expected[0] == 1
    assert (
        run_command(tmp_path, sys.executable, JOB_SCRIPT, "list", "--worker-binary", flaky, "--format", "jsonl")
        == expected
    )
    assert (tmp_path / "killed").exists()


def test_spark_submit_saves_results_and_reports_a_truncated_archive(tmp_path: Path, archives: list[Path]) -> None:
    archives[2].write_bytes(archives[2].read_bytes()[:-20])
    expected = run_command(tmp_path, BINARY, "scan", "--format", "jsonl", *archives)
    assert expected[0] == 2
    options = ["--per-task", "2", "--results", "saved", "--format", "jsonl", "-o", "merged.jsonl"]
    assert run_command(tmp_path, SPARK_SUBMIT, "--master", "local[2]", JOB_SCRIPT, "list", *options)[0] == 2
    assert (tmp_path / "merged.jsonl").read_bytes() == expected[1]
    assert (
        run_command(tmp_path, BINARY, "report", "--format", "jsonl", *sorted(tmp_path.glob("saved/part-*"))) == expected
    )


def test_an_unknown_option_is_rejected_before_scanning(tmp_path: Path, archives: list[Path]) -> None:
    assert run_command(tmp_path, sys.executable, JOB_SCRIPT, "list", "--results", "saved", "--formt", "html") == (
        2,
        b"",
    )
    assert not (tmp_path / "saved").exists()


def test_a_failed_task_does_not_print_credentials(tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    failing_binary = tmp_path / "failing"
    failing_binary.write_text('#!/bin/sh\necho "arguments: $*" >&2\nexit 9\n')
    failing_binary.chmod(0o755)
    (tmp_path / "list").write_text("https://user:SECRET@archive.invalid/a.warc.gz?token=SECRET\n")
    assert run_command(tmp_path, sys.executable, JOB_SCRIPT, "list", "--worker-binary", failing_binary)[0] == 2
    stderr = capfd.readouterr().err
    assert "exit status 9" in stderr
    assert "SECRET" not in stderr
