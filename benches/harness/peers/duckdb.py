"""DuckDB: on its own format, with ART indexes too, and on zstd Parquet, the yardstick for size."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from harness.peers import Peer
from harness.schema import Table, Type

TYPES = {
    Type.INT: "INTEGER",
    Type.BIGINT: "BIGINT",
    Type.DOUBLE: "DOUBLE",
    Type.MONEY: "DECIMAL(15, 2)",
    Type.DATE: "DATE",
    Type.TIMESTAMP: "TIMESTAMP",
    Type.TEXT: "VARCHAR",
    Type.LABEL: "VARCHAR",
}

# A join uses an index only if it has at most so many keys (by default 50), which match at most so
# many rows (by default 2,048, or a thousandth). Fetching costs 1 to 15 microseconds a row, so past
# these limits a scan wins at scale 5. Where a scan wins sooner, plain DuckDB is there to show it.
ART_SETTINGS = {"dynamic_or_filter_threshold": 16_384, "index_scan_max_count": 65_536}


class DuckDb(Peer):
    def __init__(self, directory: Path, threads: int) -> None:
        # Without `latest`, files are written for old readers and lack the newer encodings.
        self.db = duckdb.connect(
            directory / "tables.duckdb",
            config={"threads": threads, "storage_compatibility_version": "latest"},
        )

    def read_csv(self, csv: Path, table: Table) -> duckdb.DuckDBPyRelation:
        columns = {name: TYPES[kind] for name, kind in table.columns.items()}
        return self.db.read_csv(str(csv), header=True, auto_detect=False, columns=columns)

    def load(self, csv: Path, table: Table) -> None:
        self.db.execute(f"DROP TABLE IF EXISTS {csv.stem}")
        self.read_csv(csv, table).create(csv.stem)
        self.db.execute("CHECKPOINT")

    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        return self.db.execute(sql).fetchall()

    def close(self) -> None:
        self.db.close()


class DuckDbArt(DuckDb):
    """A database of its own, with an index on every join key."""

    def __init__(self, directory: Path, threads: int) -> None:
        super().__init__(directory, threads)
        for name, value in ART_SETTINGS.items():
            self.db.execute(f"SET {name} = {value}")

    def load(self, csv: Path, table: Table) -> None:
        super().load(csv, table)
        for key in filter(None, [table.sorted_by, *table.scattered_keys]):
            self.db.execute(f"CREATE INDEX {key}_art ON {csv.stem} ({key})")
            self.db.execute("CHECKPOINT")


class DuckDbParquet(DuckDb):
    def __init__(self, directory: Path, threads: int) -> None:
        self.directory = directory
        self.db = duckdb.connect(config={"threads": threads})
        self.db.execute("SET parquet_metadata_cache = true")

    def open(self, tables: list[str]) -> None:
        for table in tables:
            self.db.read_parquet(str(self.directory / f"{table}.parquet")).create_view(table)

    def load(self, csv: Path, table: Table) -> None:
        file = self.directory / f"{csv.stem}.parquet"
        self.read_csv(csv, table).to_parquet(str(file), compression="zstd")
