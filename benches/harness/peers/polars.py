"""Polars, scanning Parquet of its own writing with the streaming engine."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from harness.peers import Peer
from harness.schema import Table, Type

TYPES: dict[Type, pl.DataType] = {
    Type.INT: pl.Int32(),
    Type.BIGINT: pl.Int64(),
    Type.DOUBLE: pl.Float64(),
    Type.MONEY: pl.Decimal(15, 2),
    Type.DATE: pl.Date(),
    Type.TIMESTAMP: pl.Datetime("us"),
    Type.TEXT: pl.String(),
    Type.LABEL: pl.String(),
}

# Polars sums 32-bit integers in 32 bits, and wraps around in silence.
SUMMED_INTEGERS = pl.selectors.by_name(
    "e_millis", "l_quantity", "pr_cents", "d_views", "f_distance", "f_dep_delay", require_all=False
)


class Polars(Peer):
    def __init__(self, directory: Path, threads: int) -> None:
        if pl.thread_pool_size() != threads:
            raise SystemExit(f"error: set POLARS_MAX_THREADS={threads} before importing Polars")
        self.directory = directory
        self.context = pl.SQLContext()

    def open(self, tables: list[str]) -> None:
        for table in tables:
            scan = pl.scan_parquet(self.directory / f"{table}.parquet")
            self.context.register(table, scan.cast({SUMMED_INTEGERS: pl.Int64}))

    def load(self, csv: Path, table: Table) -> None:
        schema = {name: TYPES[kind] for name, kind in table.columns.items()}
        file = self.directory / f"{csv.stem}.parquet"
        pl.scan_csv(csv, schema=schema).sink_parquet(file, compression="lz4")

    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        return self.context.execute(sql).collect(engine="streaming").rows()
