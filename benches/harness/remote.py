"""What does a lookup fetch from S3? Each run is a new process, behind a relay that counts.

Run as a module, this is that process. DataFusion is tried with Parquet filter pushdown on and off,
and the setting that fetches less counts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from harness import relay, s3_server, work, workload
from harness.peers import Peer
from harness.peers.skipstone import Skipstone
from harness.results import SKIPSTONE, Measurement
from harness.worker import canonical


def measure(
    dataset: Path, queries: list[str], repeats: int, threads: int
) -> Iterator[dict[str, object]]:
    with tempfile.TemporaryDirectory(dir=dataset) as data, s3_server.serve(Path(data)) as server:
        work.note("Copying the tables to S3")
        for table in workload.tables_of(queries):
            for key in (f"{SKIPSTONE}/{table}", f"datafusion/{table}.parquet"):
                server.upload(dataset / key, key)
        with relay.relay_to(server.port) as counter:
            for query in queries:
                for engine, settings in {SKIPSTONE: [""], "datafusion": ["true", "false"]}.items():
                    command = [
                        sys.executable,
                        "-m",
                        "harness.remote",
                        "run",
                        engine,
                        query,
                        f"{threads}",
                    ]
                    tried = [timed([*command, each], counter, repeats) for each in settings]
                    best = min(tried, key=lambda measured: measured.median_bytes)
                    yield {"query": query, "engine": engine, **vars(best)}


def timed(command: list[str], counter: relay.Relay, repeats: int) -> Measurement:
    environment, runs = os.environ | s3_server.environment(counter.port), []
    for _ in range(repeats):
        counter.fail(None)
        run = Measurement(**json.loads(subprocess.check_output(command, env=environment)))
        runs.append(replace(run, bytes_read=[counter.bytes_sent], requests=counter.requests))
    times_ms, bytes_read = [run.times_ms[0] for run in runs], [run.bytes_read[0] for run in runs]
    return replace(runs[-1], times_ms=times_ms, bytes_read=bytes_read)


def run(engine: str, query: str, threads: str, pushdown: str) -> Measurement:
    url, peer = f"s3://{s3_server.BUCKET}/{engine}", opener(engine)
    start = time.perf_counter()
    opened = peer(url, workload.tables_of([query]), int(threads), pushdown)
    (row,) = opened.rows(workload.queries()[query])
    time_ms = (time.perf_counter() - start) * 1000
    return Measurement(canonical(row), [time_ms], opened.profile())


def opener(engine: str) -> Callable[[str, list[str], int, str], Peer]:
    if engine == SKIPSTONE:
        import_module("skipstone")
        return lambda url, _tables, threads, _pushdown: Skipstone(url, threads)
    from harness.peers.datafusion import DataFusion

    return DataFusion.in_s3


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", *arguments]:
            print(json.dumps(vars(run(*arguments))))
        case [dataset, repeats, threads, *queries]:
            for record in measure(Path(dataset), queries, int(repeats), int(threads)):
                print(json.dumps(record), flush=True)
