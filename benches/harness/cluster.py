"""What do global filters save? The queries on a scheduler and two executors, on loopback.

Times are the profile's, from planning to the last row, so starting the processes is left out.
"""

import csv
import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path

from harness import workload
from harness.results import CLUSTER, CLUSTER_SHUFFLED, CLUSTER_UNFILTERED, Measurement
from harness.worker import canonical

EXECUTORS = 2
FLAGS = {
    CLUSTER_UNFILTERED: ["--strategy=shuffle", "--no-runtime-filters"],
    CLUSTER_SHUFFLED: ["--strategy=shuffle"],
    CLUSTER: [],
}


@contextmanager
def running(program: Path, threads: int) -> Iterator[list[str]]:
    """Gives the command that sends it a query."""
    with ExitStack() as stack:

        def serve(*arguments: str) -> str:
            command = [str(program), *arguments, "--stop-with-stdin"]
            server = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            return next(stack.enter_context(server).stdout or iter([""])).split()[-1]

        scheduler = f"--scheduler={serve('scheduler', '--listen=127.0.0.1:0')}"
        for _ in range(EXECUTORS):
            serve("executor", scheduler, f"--threads={max(threads // EXECUTORS, 1)}")
        yield [str(program), "sql", scheduler, f"--partitions={2 * threads}"]


def measure(
    program: Path, threads: int, engine: str, database: Path, queries: list[str], repeats: int
) -> Iterator[tuple[str, Measurement]]:
    with running(program, threads) as client:
        for query in queries:
            command = [*client, str(database), workload.queries()[query], *FLAGS[engine]]
            command += ["--format=csv", "--profile=json"]
            runs = [
                subprocess.run(command, capture_output=True, text=True) for _ in range(repeats + 1)
            ]
            if failed := next(
                (run for run in runs if run.returncode or run.stdout != runs[0].stdout), None
            ):
                raise SystemExit(f"error: {query} failed, or changed its answer: {failed.stderr}")
            profiles = [json.loads(run.stderr) for run in runs[1:]]
            _, row = csv.reader(runs[0].stdout.splitlines())
            answer = canonical([value_of(cell) for cell in row])
            yield query, Measurement(answer, [each["time_ms"] for each in profiles], profiles[-1])


def value_of(cell: str) -> object:
    return Decimal(cell) if cell.replace(".", "", 1).lstrip("-").isdigit() else cell or None
