"""Validates the output of `repair`, `extract` and `list` with warcio, FastWARC and pywb."""

import gzip
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator
from warcio.warcwriter import WARCWriter

CORPUS = Path(__file__).resolve().parents[2] / "corpus"
INPUTS = [CORPUS / "site.warc.gz", CORPUS / "wget.warc.gz", CORPUS / "incident/after.warc.gz"]


def write_archive(command: str, output_path: Path) -> Path:
    process = subprocess.run(
        [os.environ["MOJISCOPE"], command, *INPUTS, "-o", output_path], stdout=subprocess.PIPE, check=False
    )
    assert process.returncode in (0, 1)
    return output_path


def read_record_ids(path: Path) -> list[str | None]:
    with path.open("rb") as stream:
        return [record.record_id for record in ArchiveIterator(stream, parse_http=False, verify_digests=True)]


@pytest.mark.parametrize("name", ["out.warc", "out.warc.gz"])
def test_warcio_validates_every_digest(tmp_path: Path, name: str) -> None:
    subprocess.run(["warcio", "check", write_archive("repair", tmp_path / name)], check=True)


def test_redacted_records_have_valid_digests(tmp_path: Path) -> None:
    source, output = tmp_path / "in.warc", tmp_path / "out.warc.gz"
    with source.open("wb") as stream:
        writer = WARCWriter(stream, gzip=False)
        for warc_type, block in [
            ("request", b"POST / HTTP/1.1\r\nCookie: a=SECRET\r\nContent-Length: 8\r\n\r\np=SECRET"),
            ("response", b"HTTP/1.1 200 OK\r\nSet-Cookie: a=SECRET\r\n\r\n<p>text"),
        ]:
            writer.write_record(writer.create_warc_record("http://a.example/", warc_type, BytesIO(block), len(block)))
    subprocess.run([os.environ["MOJISCOPE"], "extract", source, "--include", "example", "-o", output], check=True)
    assert b"SECRET" not in gzip.decompress(output.read_bytes())
    subprocess.run(["warcio", "check", output], check=True)
    assert read_record_ids(output)[1:] == read_record_ids(source)


@pytest.mark.parametrize("command", ["repair", "extract"])
@pytest.mark.parametrize("name", ["out.warc", "out.warc.gz", "out.warc.zst"])
def test_fastwarc_reads_every_record(tmp_path: Path, command: str, name: str) -> None:
    expected = [record_id for path in INPUTS for record_id in read_record_ids(path)]
    assert read_record_ids(write_archive(command, tmp_path / name)) == expected


@pytest.fixture(scope="module")
def replay_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Yields the loopback URL of pywb, which serves the repaired archive with its own index and with ours."""
    directory = tmp_path_factory.mktemp("pywb")
    # pywb pins old versions of common packages, so it gets an environment of its own.
    bin_directory = Path(os.environ.get("PYWB_VENV", directory / "venv"), "bin")
    if not (bin_directory / "wayback").exists():
        subprocess.run(["python3", "-m", "venv", bin_directory.parent], check=True)
        subprocess.run([bin_directory / "pip", "install", "--quiet", "pywb", "setuptools<81"], check=True)
    repaired_archive = write_archive("repair", directory / "repaired.warc.gz")
    for arguments in (["init", "theirs"], ["add", "theirs", str(repaired_archive)], ["init", "ours"]):
        subprocess.run([bin_directory / "wb-manager", *arguments], cwd=directory, check=True)
    shutil.copy(repaired_archive, directory / "collections/ours/archive")
    index = directory / "collections/ours/indexes/index.cdxj"
    subprocess.run([os.environ["MOJISCOPE"], "list", repaired_archive, "--format", "cdxj", "-o", index], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [bin_directory / "wayback", "--bind", "127.0.0.1", "--port", str(port)], cwd=directory
    ) as server:
        try:
            wait_for_port(port, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def wait_for_port(port: int, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("pywb did not start")


@pytest.mark.parametrize("index", ["theirs", "ours"])
@pytest.mark.parametrize(
    ("date", "uri", "expected_text"),
    [
        ("20260302090000", "https://zeitung.example/archiv/bruecke", "Die Brücke über den Fluss"),
        ("20260302090000", "http://travel.example/ru/poezda", "Расписание поездов"),
        ("20260302090000", "http://boulangerie.example/", "© Boulangerie du Marché"),
        # The revisit of the page above.
        ("20260309090000", "http://boulangerie.example/", "© Boulangerie du Marché"),
        # Chunked transfer coding.
        ("2027", "http://museo.example/horario", "de miércoles a sábado"),
    ],
)
def test_pywb_replays_the_repaired_text(replay_url: str, index: str, date: str, uri: str, expected_text: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{replay_url}/{index}/{date}id_/{uri}") as response:
        assert expected_text in response.read().decode(response.headers.get_content_charset())
