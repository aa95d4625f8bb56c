"""Stands between S3 clients and their server, counting what passes, and failing if told to."""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum, auto
from io import BufferedReader
from itertools import takewhile

from harness.s3_server import HOST

SERVER_ERROR = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n"


class Fault(StrEnum):
    ERROR = auto()
    STALL = auto()
    CUT = auto()  # The connection closes a few bytes short of an answer's end.
    FLIP = auto()  # An answer's last byte is wrong.


@dataclass
class Relay:
    """Its clients must send requests without bodies, as readers do."""

    port: int
    server_port: int
    requests: int = 0
    bytes_sent: int = 0  # By the server, headers included.
    fault: Fault | None = None
    faulty: range = range(0)  # The numbers of the requests that meet it.
    lock: threading.Lock = field(default_factory=threading.Lock)

    def fail(self, fault: Fault | None, faulty: range = range(0)) -> None:
        """Also starts the counts again."""
        self.requests, self.bytes_sent, self.fault, self.faulty = 0, 0, fault, faulty

    def accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with (
            suppress(OSError),
            client,
            socket.create_connection((HOST, self.server_port)) as server,
        ):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            asks, answers = client.makefile("rb"), server.makefile("rb")
            while request := head(asks):
                with self.lock:
                    fault = self.fault if self.requests in self.faulty else None
                    self.requests += 1
                if fault == Fault.ERROR:
                    client.sendall(SERVER_ERROR)
                elif fault != Fault.STALL:
                    server.sendall(request)
                    answer = whole_answer(answers, has_body=not request.startswith(b"HEAD"))
                    with self.lock:
                        self.bytes_sent += len(answer)
                    if fault == Fault.CUT:
                        return client.sendall(answer[:-3])
                    if fault == Fault.FLIP:
                        answer = answer[:-1] + bytes([answer[-1] ^ 1])
                    client.sendall(answer)


def head(stream: BufferedReader) -> bytes:
    lines = list(takewhile(bytes.strip, stream))
    return b"".join([*lines, b"\r\n"]) if lines else b""


def whole_answer(stream: BufferedReader, has_body: bool) -> bytes:
    answer = head(stream)
    if length := re.search(rb"(?im)^content-length: *(\d+)", answer):
        return answer + stream.read(int(length[1]) * has_body)
    while has_body and (line := stream.readline()):  # In chunks.
        answer += line + stream.read(int(line, 16) + 2)
        has_body = int(line, 16) > 0
    return answer


@contextmanager
def relay_to(server_port: int) -> Iterator[Relay]:
    with socket.create_server((HOST, 0), backlog=256) as listener:
        relay = Relay(listener.getsockname()[1], server_port)
        threading.Thread(target=relay.accept, args=[listener], daemon=True).start()
        yield relay
        listener.shutdown(socket.SHUT_RDWR)
