"""ClickHouse, in process: one MergeTree part a table, in the file's order, with bloom indexes."""

import json
import time
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from chdb.session import Session

from harness.peers import Peer
from harness.schema import Table, Type

TYPES = {
    Type.INT: "Int32",
    Type.BIGINT: "Int64",
    Type.DOUBLE: "Float64",
    Type.MONEY: "Decimal(15, 2)",
    Type.DATE: "Date",
    Type.TIMESTAMP: "DateTime('UTC')",
    Type.TEXT: "String",
    Type.LABEL: "LowCardinality(String)",
}

SETTINGS = {
    # These two would let a run reuse the work of the run before it.
    "use_query_cache": 0,
    "use_query_condition_cache": 0,
    "enable_join_runtime_filters": 1,
    "enable_join_runtime_filters_index_analysis": 1,
    "materialize_statistics_on_insert": 1,
    "join_use_nulls": 1,
    "output_format_json_quote_64bit_integers": 0,
}

# False positives add up over a join's keys, so the default of 0.025 prunes little past ten.
BLOOM_FALSE_POSITIVES = 0.001


class ClickHouse(Peer):
    def __init__(self, directory: Path, threads: int) -> None:
        self.session = Session(str(directory))
        for name, value in {**SETTINGS, "max_threads": threads}.items():
            self.session.query(f"SET {name} = {value}")
        self.session.query("CREATE DATABASE IF NOT EXISTS bench")
        self.session.query("USE bench")
        # Tables are attached in the background, and this waits for them.
        self.session.query("SELECT count() FROM system.parts")

    def load(self, csv: Path, table: Table) -> None:
        columns = [
            f"{name} Nullable({TYPES[kind]})" if name in table.nullable else f"{name} {TYPES[kind]}"
            for name, kind in table.columns.items()
        ]
        indexes = [
            f"INDEX {key}_bloom {key} TYPE bloom_filter({BLOOM_FALSE_POSITIVES}) GRANULARITY 1"
            for key in table.scattered_keys
        ]
        self.session.query(f"DROP TABLE IF EXISTS {csv.stem} SYNC")
        self.session.query(
            f"CREATE TABLE {csv.stem} ({', '.join(columns + indexes)}) "
            f"ENGINE = MergeTree ORDER BY {table.sorted_by or 'tuple()'}"
        )
        self.session.query(
            f"INSERT INTO {csv.stem} SELECT * FROM file({{csv:String}}, CSVWithNames)",
            params={"csv": str(csv)},
        )
        # Otherwise merges would go on in the background while queries are timed.
        self.session.query(f"OPTIMIZE TABLE {csv.stem} FINAL")

    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        lines = self.session.query(sql, "JSONCompactEachRow").bytes().splitlines()
        return [json.loads(line, parse_float=Decimal) for line in lines]

    def close(self) -> None:
        # Parts that were merged away linger until a background sweep, and would double the size.
        for _ in range(100):
            if not self.rows("SELECT count() FROM system.parts WHERE NOT active")[0][0]:
                break
            self.session.query("SYSTEM START CLEANUP")
            time.sleep(0.1)
        self.session.close()
