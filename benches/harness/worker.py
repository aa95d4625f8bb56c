"""Loads or queries one peer, in a process of its own.

Takes the commands that `skipstone-bench` takes and prints the same JSON lines, one for each table
or query, so that `engine.py` drives them all alike.
"""

import argparse
import json
import os
import pkgutil
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path

from harness import answers, cold, schema, tpch, workload
from harness.peers import WORKERS, Peer


def load(peer: Peer, csv_directory: Path, tables: list[str]) -> Iterator[dict[str, object]]:
    for table in tables:
        start = time.perf_counter()
        peer.load(csv_directory / f"{table}.csv", schema.TABLES[table])
        yield {"table": table, "seconds": time.perf_counter() - start}


def timed(peer: Peer, sql: str) -> tuple[float, Sequence[Sequence[object]]]:
    start = time.perf_counter()
    rows = peer.rows(sql)
    return (time.perf_counter() - start) * 1000, rows


def run(peer: Peer, names: list[str], repeats: int) -> Iterator[dict[str, object]]:
    queries = workload.queries()
    peer.open(workload.tables_of(names))
    for name in names:
        answer = canonical(peer.rows(queries[name])[0])  # Also the warm-up.
        times_ms = []
        for _ in range(repeats):
            time_ms, (row,) = timed(peer, queries[name])
            times_ms.append(time_ms)
            if canonical(row) != answer:
                raise SystemExit(f"error: {name} gave {answer}, and then {canonical(row)}")
        yield {"query": name, "answer": answer, "times_ms": times_ms, "profile": peer.profile()}


def run_tpch(
    peer: Peer, texts: dict[str, str], names: list[str], repeats: int
) -> Iterator[dict[str, object]]:
    """Gives each distinct answer, the warm-up's too, for the harness to check."""
    peer.open(tpch.TABLES)
    for name in names:
        by_setting, distinct = [], set()
        for _ in peer.each_setting():
            times_ms = []
            for _ in range(1 + repeats):
                time_ms, rows = timed(peer, texts[name])
                times_ms.append(time_ms)
                # As text, so that no timed run pays for the garbage collector to walk them.
                distinct.add(json.dumps(answers.plain(rows)))
            by_setting.append(times_ms[1:])
        best = min(by_setting, key=lambda times: statistics.median(times or [0]))
        measured = {"answer": [str(len(rows))], "times_ms": best, "profile": peer.profile()}
        yield {"query": name, **measured, "row_sets": [json.loads(each) for each in distinct]}


def run_cold(peer: Peer, database: Path, name: str) -> dict[str, object]:
    """Times opening the query's files and answering it, on an engine that has already started.

    So DuckDB and ClickHouse have read their catalogs, which cover tables that are not used.
    """
    sql, tables = workload.queries()[name], workload.tables_of([name])
    peer.rows("SELECT 1")  # Starts threads, and finishes imports that were put off.
    cold.evict(database)
    before, start = cold.bytes_read(), time.perf_counter()
    peer.open(tables)
    (row,) = peer.rows(sql)
    time_ms, read = (time.perf_counter() - start) * 1000, cold.bytes_read() - before
    if not read:
        raise SystemExit("error: nothing was read from a disk: keep the tables on a local one")
    return {"query": name, "answer": canonical(row), "times_ms": [time_ms], "bytes_read": [read]}


def canonical(row: Sequence[object]) -> list[str | None]:
    """The row as text that is equal only if the values are. Its first value is `count(*)`."""
    if row[0] == 0:
        # ClickHouse and Polars give zeros over no rows, where SQL gives NULL.
        return ["0", *[None] * (len(row) - 1)]
    return [text(value) for value in row]


def text(value: object) -> str | None:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return None if value is None else str(value)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("peer", choices=WORKERS)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--threads", type=int, required=True)
    shared.add_argument("--json", action="store_true", required=True)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("version")
    loading = commands.add_parser("load", parents=[shared])
    loading.add_argument("csv", type=Path)
    loading.add_argument("database", type=Path)
    loading.add_argument("tables", nargs="+")
    running = commands.add_parser("run", parents=[shared])
    running.add_argument("database", type=Path)
    running.add_argument("queries", nargs="+")
    running.add_argument("--repeats", type=int, required=True)
    running.add_argument("--cold", action="store_true")
    running.add_argument("--tpch", type=Path, help="a JSON file of each query's SQL by its name")
    args = parser.parse_args()
    if args.command == "run" and args.cold and len(args.queries) * args.repeats != 1:
        parser.error("only a process's first run is cold: give one query and --repeats=1")

    class_name, package = WORKERS[args.peer]
    if args.command == "version":
        print(version(package))
        return
    os.environ["POLARS_MAX_THREADS"] = str(args.threads)  # Read once, on import.
    with closing(pkgutil.resolve_name(class_name)(args.database, args.threads)) as peer:
        if args.command == "load":
            records = load(peer, args.csv, args.tables)
        elif args.tpch:
            records = run_tpch(peer, json.loads(args.tpch.read_text()), args.queries, args.repeats)
        elif args.cold:
            records = iter([run_cold(peer, args.database, args.queries[0])])
        else:
            records = run(peer, args.queries, args.repeats)
        for record in records:
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
