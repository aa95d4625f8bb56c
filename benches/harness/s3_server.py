"""A real S3 server on loopback: SeaweedFS's `weed`, which must be on the PATH."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

HOST = "127.0.0.1"
BUCKET = "tables"
ACCESS_KEY, SECRET_KEY, REGION = "skipstone", "skipstone-secret", "us-east-1"
START_SECONDS = 60


def environment(port: int) -> dict[str, str]:
    """What a client needs to reach the server, or a relay to it, on `port`."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "NO_PROXY": HOST,
    }


@dataclass(frozen=True)
class Server:
    port: int

    def client(self) -> fs.S3FileSystem:
        return fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=f"http://{HOST}:{self.port}",
            allow_bucket_creation=True,
        )

    def upload(self, source: Path, key: str) -> str:
        """Copies a file or a directory as any S3 tool would, and gives its new path."""
        fs.copy_files(str(source), f"{BUCKET}/{key}", destination_filesystem=self.client())
        return f"s3://{BUCKET}/{key}"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def serve(directory: Path) -> Iterator[Server]:
    """Keeps its data and its log in `directory`."""
    weed = shutil.which("weed")
    if not weed:
        raise SystemExit("error: this needs SeaweedFS's `weed` on the PATH; conda-forge has it")
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        weed,
        "server",
        "-dir=.",
        f"-ip={HOST}",
        f"-ip.bind={HOST}",
        "-s3",
        "-s3.config=s3.json",
    ]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"]
    command += ["-master.volumeSizeLimitMB=1024", "-volume.max=100"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (
        (directory / "weed.log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as process,
    ):
        try:
            server = Server(ports["s3.port"])
            make_bucket(server, directory)
            yield server
        finally:
            process.kill()


def make_bucket(server: Server, directory: Path) -> None:
    """Waits until the server can store an object."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            socket.create_connection((HOST, server.port)).close()
            server.client().create_dir(BUCKET)
            server.upload(directory / "s3.json", "ready")
            return
        except OSError as error:
            if time.monotonic() > deadline:
                raise SystemExit(f"error: see {directory / 'weed.log'}: {error}") from error
            time.sleep(0.2)
