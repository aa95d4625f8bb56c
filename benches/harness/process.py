"""How long does a lookup take as a whole `skipstone join` process, from spawn to exit?

The process opens the table, parses the keys from their CSV file, and writes every matching row as
CSV to a pipe. The answer is folded from those rows afterwards. Only key-list queries can be run.
"""

import csv
import os
import re
import subprocess
import time
from decimal import Decimal
from pathlib import Path

from harness import schema, workload
from harness.results import Measurement
from harness.schema import Type
from harness.worker import canonical

LOOKUP = re.compile(r"SELECT count\(\*\), (.*)\sFROM (\w+) JOIN (\w+) ON (\w+) = k", re.DOTALL)
NUMBERS = (Type.INT, Type.BIGINT, Type.MONEY)


def is_lookup(query: str) -> bool:
    return LOOKUP.fullmatch(workload.queries()[query]) is not None


def spawn(command: list[str]) -> tuple[float, bytes]:
    """Milliseconds and output. `subprocess` would add work of its own to a time this short."""
    environment = dict(os.environb)
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        redirect = [(os.POSIX_SPAWN_DUP2, writing, 1)]
        start = time.perf_counter()
        child = os.posix_spawn(command[0], command, environment, file_actions=redirect)
        os.close(writing)
        output = pipe.readall()
        _, status = os.waitpid(child, 0)
        time_ms = (time.perf_counter() - start) * 1000
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time_ms, output


def measure(
    cli: list[str], query: str, database: Path, csv_directory: Path, repeats: int
) -> Measurement:
    """`cli` is the command up to `join` and its options. One more run comes first, to warm up."""
    ((selected, table, keys, key),) = LOOKUP.findall(workload.queries()[query])
    aggregates = re.findall(r"(sum|max)\((\w+)\)", selected)
    command = [*cli, str(database / table), "--inner", str(csv_directory / f"{keys}.csv")]
    command += [f"{key}=k", "--select", ",".join(name for _, name in aggregates), "--format=csv"]
    lines = spawn(command)[1].decode().splitlines()
    expected, times_ms = sorted(lines), []
    for _ in range(repeats):
        time_ms, output = spawn(command)
        if sorted(output.decode().splitlines()) != expected:
            raise SystemExit(f"error: {query} gave different rows in two runs")
        times_ms.append(time_ms)
    return Measurement(fold(lines, aggregates, schema.TABLES[table]), times_ms)


def fold(
    lines: list[str], aggregates: list[tuple[str, str]], table: schema.Table
) -> list[str | None]:
    rows = list(csv.DictReader(lines))
    answer: list[object] = [len(rows)]
    for function, name in aggregates:
        cells = [row[name] for row in rows if row[name]]
        if not cells:
            answer.append(None)
        elif function == "sum":
            answer.append(sum(map(Decimal, cells)))
        else:
            answer.append(max(cells, key=Decimal if table.columns[name] in NUMBERS else str))
    return canonical(answer)
