"""Tests the GitHub Action's script in a simulated runner environment."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ.get("MOJISCOPE", "target/release/mojiscope"))
BEFORE, AFTER = (str(ROOT / f"corpus/incident/{name}.warc.gz") for name in ("before", "after"))


def run_action(directory: Path, **inputs: str) -> tuple[str, dict[str, str]]:
    """Runs the script with `inputs`, and returns its stdout and its step outputs."""
    runner = {"RUNNER_TEMP": str(directory), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary"}
    unset = dict.fromkeys(["BEFORE", "FAIL_ON", "BASELINE", "OPTIONS"], "")
    environment = {**os.environ, **runner, **unset, **inputs, "MOJISCOPE": BINARY}
    process = subprocess.run(
        ROOT / ".github/gate.sh", cwd=directory, env=environment, stdout=subprocess.PIPE, check=False
    )
    outputs = dict(line.split("=", 1) for line in (directory / "outputs").read_text().splitlines())
    assert outputs["status"] == str(process.returncode)
    return process.stdout.decode(), outputs


def test_new_damage_fails_and_renders_every_format(tmp_path: Path) -> None:
    annotations, outputs = run_action(tmp_path, BEFORE=BEFORE, AFTER=AFTER)
    results = Path(outputs["results"])
    assert outputs["status"] == "1"
    assert "::error" in annotations
    assert "forum" in (tmp_path / "summary").read_text()
    assert "forum" in (results / "report.html").read_text()
    assert json.loads((results / "report.sarif").read_text())["runs"][0]["results"]


@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({"AFTER": BEFORE}, "0"),
        ({"AFTER": AFTER}, "1"),
        ({"AFTER": AFTER, "BEFORE": AFTER}, "0"),
        ({"AFTER": AFTER, "FAIL_ON": "never"}, "0"),
        ({"AFTER": AFTER, "OPTIONS": "--include\nno such page\n"}, "2"),
        ({"AFTER": "missing file.warc"}, "2"),
    ],
)
def test_status_output_equals_the_exit_code(tmp_path: Path, inputs: dict[str, str], status: str) -> None:
    assert run_action(tmp_path, **inputs)[1]["status"] == status


@pytest.mark.parametrize(
    ("options", "config", "status"),
    [
        ("", "", "passed"),
        ("--fail-on=warning", "", "failed"),
        ("--fail-on\nwarning", "fail-on = 'never'", "failed"),
        ("", "[scan]\nfail-on = 'warning'", "failed"),
        ("--fail-on=never", "fail-on = 'warning'", "passed"),
    ],
)
def test_the_annotation_has_the_status_of_the_step(tmp_path: Path, options: str, config: str, status: str) -> None:
    (tmp_path / "mojiscope.toml").write_text(f"{config}\n[severity]\nutf8-in-legacy-page = 'warning'\n")
    annotations, outputs = run_action(tmp_path, AFTER=AFTER, OPTIONS=options)
    assert outputs["status"] == {"passed": "0", "failed": "1"}[status]
    assert f"title=mojiscope scan {status}::" in annotations
    assert f"mojiscope scan {status}" in (tmp_path / "summary").read_text()


def test_the_cache_is_saved_before_the_check_step() -> None:
    action = (ROOT / "action.yml").read_text()
    assert action.index("cargo install") < action.index("actions/cache/save@") < action.index("id: gate")
