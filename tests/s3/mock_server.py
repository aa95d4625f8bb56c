"""A read-only S3 server on loopback, for keys and error responses that SeaweedFS cannot produce."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from harness import s3_server

LIST = "LIST"
Failure = tuple[int, str]
"""An HTTP status and S3's error code. Status 0 closes the connection without a response."""


@dataclass
class MockServer:
    objects: dict[str, bytes]
    port: int = 0
    requests: list[str] = field(default_factory=list)
    """The key of each request, or for a listing `LIST` and its prefix."""
    choose_failure: Callable[[str], Failure | None] = lambda request: None

    def get_environment(self) -> dict[str, str]:
        """Returns this process's environment, with only this server's AWS settings."""
        inherited = {name: value for name, value in os.environ.items() if "AWS_" not in name}
        return inherited | s3_server.environment(self.port)

    def list_objects(self, query: dict[str, str]) -> str:
        prefix, entries = query.get("prefix", ""), set()
        for key in self.objects:
            if key.startswith(prefix) and key > query.get("start-after", ""):
                name, delimiter, _ = key.removeprefix(prefix).partition("/")
                entries.add((prefix + name + delimiter, bool(delimiter)))
        token, page_size = query.get("continuation-token", ""), int(query.get("max-keys", 1000))
        remaining = sorted(entry for entry in entries if entry[0] > token)
        page = remaining[:page_size]
        elements = [
            f"<CommonPrefixes><Prefix>{escape(key)}</Prefix></CommonPrefixes>"
            if is_directory
            else f"<Contents><Key>{escape(key)}</Key><Size>0</Size>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key, is_directory in page
        ]
        if len(remaining) > page_size:
            elements.append(f"<NextContinuationToken>{escape(page[-1][0])}</NextContinuationToken>")
        return f"<ListBucketResult>{''.join(elements)}</ListBucketResult>"


class RequestHandler(BaseHTTPRequestHandler):
    mock: MockServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        key, query = unquote(url.path[1:].partition("/")[2]), dict(parse_qsl(url.query))
        request = f"{LIST} {query.get('prefix', '')}" if "list-type" in query else key
        self.mock.requests.append(request)
        if failure := self.mock.choose_failure(request):
            self.send_failure(*failure)
        elif "list-type" in query:
            self.send_body(200, self.mock.list_objects(query).encode())
        elif key not in self.mock.objects:
            self.send_failure(404, "NoSuchKey")
        elif byte_range := self.headers["Range"]:
            first, last = map(int, byte_range.removeprefix("bytes=").split("-"))
            body = self.mock.objects[key]
            self.send_body(206, body[first : last + 1], f"bytes {first}-{last}/{len(body)}")
        else:
            self.send_body(200, self.mock.objects[key])

    def send_failure(self, status: int, code: str) -> None:
        if status:
            body = f"<Error><Code>{code}</Code><Message>Mock failure.</Message></Error>"
            self.send_body(status, body.encode())

    def send_body(self, status: int, body: bytes, content_range: str | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Suppresses the access log."""


@contextmanager
def serve_objects(objects: dict[str, bytes]) -> Iterator[MockServer]:
    mock = MockServer(objects)
    handler = type("BoundRequestHandler", (RequestHandler,), {"mock": mock})
    with ThreadingHTTPServer((s3_server.HOST, 0), handler) as server:
        mock.port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        server.shutdown()
