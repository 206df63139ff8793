"""`trace` over real jsoup filters (Debian's libjsoup-java and default-jdk-headless)."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
JSOUP = "/usr/share/java/jsoup.jar"


@pytest.fixture(scope="module")
def jsoup(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Returns the command line of the filter, without its mode argument."""
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-cp", JSOUP, "-d", classes, ROOT / "tests/peers/JsoupFilter.java"], check=True)
    return shlex.join(["java", "-XX:TieredStopAtLevel=1", "-cp", f"{JSOUP}:{classes}", "JsoupFilter"])


def run_trace(archive: str, *filters: str) -> tuple[int, list[dict[str, Any]]]:
    options = [f"--filter={each}" for each in filters]
    command = [os.environ["MOJISCOPE"], "trace", str(ROOT / archive), "--format=jsonl", *options]
    process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return process.returncode, [json.loads(line) for line in process.stdout.splitlines()]


def test_the_faulty_filter_is_identified(jsoup: str) -> None:
    filters = [f"tidy={jsoup} keep-charset", f"scraper={jsoup} xml-entities", "last=cat"]
    status, rows = run_trace("corpus/incident/before.warc.gz", *filters)
    assert status == 1
    [change] = [row for row in rows if row["type"] == "change"]
    assert change["stage"] == "scraper"
    assert change["findings"][0]["samples"][0]["hex"] == "c2 a0"
    reproducers = [row for row in rows if row["type"] == "culprit"]
    assert {row["filter"] for row in reproducers} == {"scraper"}
    assert reproducers[0]["input"]["length"] < 100


def test_correct_filters_pass(jsoup: str) -> None:
    status, rows = run_trace("corpus/incident/before.warc.gz", f"tidy={jsoup} keep-charset", f"convert={jsoup} to-utf8")
    assert (status, rows[-1]["comparison"]["harmless"]) == (0, 1)
