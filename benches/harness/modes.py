"""What does each mode run? Every engine takes its turn alone, once all are loaded."""

import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import answers, cluster, machine, process, tpch, work
from harness.engine import Engine
from harness.results import NO_FILTERS, SKIPSTONE, ZONE_MAPS, Measurement, Mode, Results
from harness.workload import BENCHES

Turn = Callable[[], Iterable[tuple[str, Measurement]]]

TECHNIQUES = {NO_FILTERS: ["--no-runtime-filters"], ZONE_MAPS: ["--no-page-blooms"], SKIPSTONE: []}
# A process takes about a millisecond, which the scheduler's noise can double.
SPAWNS_PER_REPEAT = 20


def measure(
    results: Results,
    engines: list[Engine],
    queries: list[str],
    repeats: int,
    cli: Path | None,
    tpch_templates: list[str],
) -> None:
    """Fills in `results`. Where a mode needs Skipstone, it is the first engine."""
    run = Engine.run_cold if results.mode == Mode.COLD else Engine.run
    turns: dict[str, Turn] = {each.name: partial(run, each, queries, repeats) for each in engines}
    ours = engines[0]
    if results.mode == Mode.TECHNIQUES:
        turns = {
            name: partial(ours.run, queries, repeats, *flags) for name, flags in TECHNIQUES.items()
        }
    elif results.mode == Mode.TPCH:
        turns = tpch_turns(engines, queries, repeats, tpch_templates, results.scale)
    elif results.mode == Mode.S3:
        turns = s3_turns(engines, queries, repeats)
    elif cli and results.mode == Mode.CLUSTER:
        on_cluster = partial(cluster.measure, cli, ours.threads)
        turns |= {
            name: partial(on_cluster, name, ours.database, queries, repeats)
            for name in cluster.FLAGS
        }
    elif cli:
        spawns = repeats * SPAWNS_PER_REPEAT
        turns[SKIPSTONE] = partial(run_processes, cli, ours, queries, spawns)
        floor = (process.spawn([str(cli), "--version"])[0] for _ in range(spawns))
        results.spawn_ms = statistics.median(floor)
    for name, turn in turns.items():
        work.note(f"Running {name}")
        disturbance = machine.Disturbance()
        for query, measured in turn():
            results.queries.setdefault(query, {})[name] = measured
        results.cores_taken_by_others[name] = disturbance.cores_taken()


def tpch_turns(
    engines: list[Engine], queries: list[str], repeats: int, templates: list[str], scale: float
) -> dict[str, Turn]:
    """First gets the rows to check against, from an untimed run of DuckDB with higher limits."""
    duckdb = next(engine for engine in engines if engine.name == "duckdb")
    timed, longer = duckdb.dataset / "tpch.json", duckdb.dataset / "tpch-reference.json"
    timed.write_text(json.dumps(tpch.texts(templates, scale)))
    longer.write_text(json.dumps(tpch.texts(templates, scale, answers.SPARE_ROWS)))
    work.note("Getting DuckDB's answers")
    reference = dict(duckdb.run(queries, 0, f"--tpch={longer}"))

    def turn(engine: Engine) -> Iterator[tuple[str, Measurement]]:
        # The engine finishes first, or checking one query would take a core from the next.
        for query, measured in list(engine.run(queries, repeats, f"--tpch={timed}")):
            (right,) = reference[query].row_sets
            faults = (answers.fault(tpch.QUERIES[query], rows, right) for rows in measured.row_sets)
            yield query, replace(measured, row_sets=[], fault=next(filter(None, faults), ""))

    return {engine.name: partial(turn, engine) for engine in engines}


def s3_turns(engines: list[Engine], queries: list[str], repeats: int) -> dict[str, Turn]:
    """Runs them all at once, on one server, in the Python that has the peers."""
    ours, by_engine = engines[0], defaultdict(list)
    command = [
        ours.command[0],
        "-m",
        "harness.remote",
        str(ours.dataset),
        f"{repeats}",
        f"{ours.threads}",
    ]
    for line in subprocess.check_output([*command, *queries], cwd=BENCHES).splitlines():
        record = json.loads(line)
        by_engine[record.pop("engine")].append((record.pop("query"), Measurement(**record)))
    return {engine: measured.copy for engine, measured in by_engine.items()}


def run_processes(
    cli: Path, ours: Engine, queries: list[str], spawns: int
) -> Iterator[tuple[str, Measurement]]:
    threads = [] if ours.threads == machine.cores() else [f"--threads={ours.threads}"]
    command = [str(cli), "join", *threads]
    for query in queries:
        yield query, process.measure(command, query, ours.database, ours.dataset / "csv", spawns)
