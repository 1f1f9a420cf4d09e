"""Serves the report, since a browser follows no link from Dagster's pages to a file."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from premia.folder.workspace import Workspace


@contextmanager
def serving_report(folder: Path, host: str) -> Iterator[str]:
    """Gives the report's address, which leads to nothing else in the folder."""
    path = f"/{secrets.token_urlsafe(8)}/report.html"

    class Page(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path != path or not (report := Workspace(folder).report_path).is_file():
                self.send_error(404, "There is no report here yet")
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(report.read_bytes())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((host, 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}{path}"
        finally:
            server.shutdown()
