"""Helpers shared by the tests of the formats and of the HTML report."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Text that each format must escape. All hosts are reserved names that do not resolve.
INJECTION_URIS = [
    "javascript:document.title='changed'",
    "http://odd.example/</script><script>document.title='changed'</script>",
    "http://odd.example/\"><img/src=//odd.invalid/a.png/onerror=document.title='changed'>",
    "http://odd.example/`|[link](//odd.invalid)@someone{0}]]>",
    "=1+1",
]
INJECTION_PAGE = (
    "<meta charset=utf-8><p>Un cafÃ©&lt;/mark&gt;&lt;img src=//odd.invalid/b.png&gt; ```|\x1b[2J\uffff crÃ¨me, sâ€™il"
).encode()


def run_mojiscope(*arguments: str | Path, status: int) -> bytes:
    """Runs mojiscope, asserts that it exits with `status`, and returns its stdout."""
    process = subprocess.run([Path(os.environ["MOJISCOPE"]).resolve(), *arguments], cwd=ROOT, capture_output=True)
    assert process.returncode == status, process.stderr.decode()
    return process.stdout


def write_injection_archive(directory: Path) -> Path:
    """Writes an archive with a garbled page at each of INJECTION_URIS."""
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + INJECTION_PAGE
    header_template = "WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {}\r\nContent-Length: {}\r\n\r\n"
    path = directory / "odd pages.warc"
    path.write_bytes(
        b"".join(header_template.format(uri, len(block)).encode() + block + b"\r\n\r\n" for uri in INJECTION_URIS)
    )
    return path


def write_large_result(directory: Path, page_count: int) -> Path:
    """Writes a saved result with the incident's finding on `page_count` pages."""
    page, summary = map(
        json.loads, run_mojiscope("scan", "corpus/incident/after.warc.gz", "--format=jsonl", status=1).splitlines()
    )
    path = directory / "large.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for number in range(page_count):
            print(json.dumps(page | {"uri": f"http://host{number % 50}.example/{number}"}), file=file)
        print(json.dumps(summary | dict.fromkeys(["records", "pages", "damaged", "errors"], page_count)), file=file)
    return path
