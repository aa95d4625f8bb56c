"""Compares Skipstone's SQL with DuckDB's on generated queries. A seed reproduces its query."""

import argparse
import re
import secrets
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from pathlib import Path
from random import Random

import duckdb

import skipstone
from datasets import TIME_ZONES, create_tables
from engines import Row, connect_duckdb, connect_skipstone, find_difference, read_rows
from queries import Query, QueryGenerator

QUERIES_PER_DATASET = 250
SPILLING_MEMORY_BYTES = 8 << 20


class Outcome(Enum):
    AGREED = "agreed"
    REFUSED = "refused by Skipstone"
    REFERENCE_FAILED = "refused by DuckDB"
    REFERENCE_INCONSISTENT = "agreed only with DuckDB's optimizer off"
    WRONG = "wrong"
    PANICKED = "panicked"


@dataclass(frozen=True)
class Trial:
    seed: int
    sql: str
    outcome: Outcome
    detail: str = ""

    def is_failure(self) -> bool:
        return self.outcome in (Outcome.WRONG, Outcome.PANICKED)


def run_reference(reference: duckdb.DuckDBPyConnection, sql: str) -> list[Row]:
    return read_rows(reference.sql(sql).to_arrow_table())


def compare_engines(
    query: Query, database: skipstone.Database, reference: duckdb.DuckDBPyConnection
) -> tuple[Outcome, str]:
    refusal, actual = None, []
    try:
        actual = read_rows(database.sql(query.sql).to_arrow())
    except (skipstone.Error, OSError, ValueError) as error:
        refusal = str(error)
    if refusal and "panicked" in refusal:
        return Outcome.PANICKED, refusal
    try:
        expected = run_reference(reference, query.sql)
    except duckdb.Error as error:
        return Outcome.REFERENCE_FAILED, str(error)
    if refusal:
        return Outcome.REFUSED, refusal
    difference = find_difference(expected, actual, query.is_ordered)
    if difference is None:
        return Outcome.AGREED, ""
    try:
        reference.execute("PRAGMA disable_optimizer")
        if find_difference(run_reference(reference, query.sql), actual, query.is_ordered) is None:
            return Outcome.REFERENCE_INCONSISTENT, difference
    except duckdb.Error:
        pass
    finally:
        reference.execute("PRAGMA enable_optimizer")
    return Outcome.WRONG, difference


def open_dataset(
    dataset_seed: int, is_large: bool, directory: Path
) -> tuple[skipstone.Database, duckdb.DuckDBPyConnection]:
    """Returns both engines with the same tables and time zone. Every other large dataset spills."""
    random = Random(f"dataset {dataset_seed}")
    reference = connect_duckdb()
    create_tables(random, is_large, connect_skipstone(directory), reference)
    is_spilling = is_large and dataset_seed % 2 == 1
    database = connect_skipstone(directory, SPILLING_MEMORY_BYTES if is_spilling else None)
    setting = f"SET timezone = '{random.choice(TIME_ZONES)}'"
    database.sql(setting)
    reference.execute(setting)
    return database, reference


def run_trials(seeds: range, is_large: bool) -> Iterator[Trial]:
    for dataset_seed, query_seeds in groupby(seeds, lambda seed: seed // QUERIES_PER_DATASET):
        with tempfile.TemporaryDirectory() as directory:
            database, reference = open_dataset(dataset_seed, is_large, Path(directory))
            for seed in query_seeds:
                query = QueryGenerator(Random(seed), is_large).generate_statement()
                yield Trial(seed, query.sql, *compare_engines(query, database, reference))


def summarize_error(message: str) -> str:
    return re.sub(r"\d+|\"[^\"]*\"|'[^']*'", "_", message.splitlines()[0])[:90]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="the number of queries")
    parser.add_argument("--seed", type=int, help="the first query's seed (default: a random one)")
    parser.add_argument("--large", action="store_true", help="use tables that run in parallel")
    arguments = parser.parse_args()
    first_seed = secrets.randbelow(10**12) if arguments.seed is None else arguments.seed
    print(f"first seed: {first_seed}", flush=True)
    outcomes: Counter[Outcome] = Counter()
    errors: dict[str, list[int]] = {}
    for trial in run_trials(range(first_seed, first_seed + arguments.count), arguments.large):
        outcomes[trial.outcome] += 1
        if trial.is_failure():
            print(
                f"seed {trial.seed} {trial.outcome.value}: {trial.detail}\n  {trial.sql}",
                flush=True,
            )
        elif trial.outcome != Outcome.AGREED:
            has_error = trial.outcome != Outcome.REFERENCE_INCONSISTENT
            reason = f": {summarize_error(trial.detail)}" if has_error else ""
            errors.setdefault(trial.outcome.value + reason, []).append(trial.seed)
    for reason, seeds in sorted(errors.items(), key=lambda item: -len(item[1])):
        print(f"{len(seeds):7} {reason} (seed {seeds[0]})")
    print(", ".join(f"{outcomes[outcome]} {outcome.value}" for outcome in Outcome))
    return 1 if outcomes[Outcome.WRONG] or outcomes[Outcome.PANICKED] else 0


if __name__ == "__main__":
    sys.exit(main())
