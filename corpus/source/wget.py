"""Captures corpus/wget.warc.gz: wget crawls a small site that this script serves on the loopback interface.

The server acts as wget's proxy, so the archive holds an example host and no port.
Run it from anywhere: python3 corpus/source/wget.py
"""

import gzip
import os
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

SITE = "http://museo.example/"
ARCHIVE = Path(__file__).resolve().parents[1] / "wget.warc.gz"
# Small enough that some chunks end inside a character.
CHUNK_BYTES = 37


def build_html(title: str, content: str) -> str:
    return (
        f'<!DOCTYPE html>\n<html lang="es">\n<head>\n<meta charset="utf-8">\n<title>{title}</title>\n</head>\n'
        f"<body>\n<h1>{title}</h1>\n{content}\n</body>\n</html>\n"
    )


PAGES = {
    "/": build_html(
        "Museo del Río",
        '<p>Consulte la <a href="/coleccion">colección</a>, el <a href="/horario">horario</a> '
        'y cómo <a href="/visitas">reservar una visita</a>.</p>',
    ).encode(),
    "/coleccion": build_html(
        "Colección", "<p>Cerámica, mapas y fotografías de más de cien años de navegación.</p>"
    ).encode(),
    # An editor saved this page as Latin-1.
    "/horario": build_html("Horario", "<p>Abrimos de miércoles a sábado por la mañana. Los niños no pagan.</p>").encode(
        "latin-1"
    ),
}


class SiteHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server_version, sys_version = "Museo", ""

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        body = PAGES.get(path, build_html("No encontrado", "<p>Esta página ya no existe.</p>").encode())
        self.send_response(200 if path in PAGES else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        if path == "/coleccion":
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body, mtime=0)
        self.end_headers()
        for start in range(0, len(body), CHUNK_BYTES):
            chunk = body[start : start + CHUNK_BYTES]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


def main() -> None:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), SiteHandler) as server,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = f"http_proxy=http://127.0.0.1:{server.server_port}"
        options = ["--no-config", "--quiet", "--recursive", "--no-warc-keep-log", "--warc-file=wget"]
        settings = ["-e", "robots=off", "-e", "use_proxy=on", "-e", proxy]
        # Pass only PATH, so that the caller's proxy variables cannot redirect the crawl.
        environment = {"PATH": os.environ["PATH"]}
        process = subprocess.run(
            ["wget", *options, *settings, SITE], cwd=temporary_directory, env=environment, check=False
        )
        server.shutdown()
        # wget exits with 8 (server error) because of the one broken link.
        if process.returncode != 8:
            raise SystemExit(f"wget exited with status {process.returncode}, expected 8")
        ARCHIVE.write_bytes(Path(temporary_directory, "wget.warc.gz").read_bytes())


if __name__ == "__main__":
    main()
