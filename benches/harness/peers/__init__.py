"""The engines that Skipstone is compared with, each set up to be as fast as we can make it.

A peer's module is imported only by the process that runs it, so no two share a heap or a pool.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.schema import Table

# Name: (the class, as `pkgutil.resolve_name` reads it; the package that gives its version).
PEERS = {
    "duckdb": ("harness.peers.duckdb:DuckDb", "duckdb"),
    "duckdb-art": ("harness.peers.duckdb:DuckDbArt", "duckdb"),
    "duckdb-parquet": ("harness.peers.duckdb:DuckDbParquet", "duckdb"),
    "clickhouse": ("harness.peers.clickhouse:ClickHouse", "chdb-core"),
    "datafusion": ("harness.peers.datafusion:DataFusion", "datafusion"),
    "polars": ("harness.peers.polars:Polars", "polars"),
}
# All that `worker.py` can run.
WORKERS = PEERS | {"skipstone": ("harness.peers.skipstone:Skipstone", "skipstone")}


class Peer(ABC):
    """A running engine, whose tables are in `directory`."""

    @abstractmethod
    def __init__(self, directory: Path, threads: int) -> None: ...

    @abstractmethod
    def load(self, csv: Path, table: Table) -> None:
        """Stores the file as a table named by its stem, in place of any, leaving no work undone."""

    def open(self, tables: list[str]) -> None:  # noqa: B027 (a database knows its own tables)
        """Makes these tables known to queries."""

    @abstractmethod
    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        """Plans and runs a query from scratch, and gives all its rows."""

    def each_setting(self) -> Iterator[None]:
        """Switches in turn to each setting that is the best for some of TPC-H's queries."""
        yield

    def profile(self) -> dict[str, Any] | None:
        """Of the last query. Only Skipstone has one."""
        return None

    def close(self) -> None:  # noqa: B027 (an engine that only reads files has nothing to close)
        """Leaves the directory as the next process should find it."""
