"""Skipstone through SQL from Python, driven like a peer, on the tables of `skipstone-bench`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from harness.peers import Peer
from harness.schema import Table


class Skipstone(Peer):
    def __init__(self, directory: Path | str, threads: int) -> None:
        # By name, so that the harness can be type-checked without building the package.
        self.db = import_module("skipstone").connect(str(directory), threads=threads)
        self.result: Any = None

    def load(self, csv: Path, table: Table) -> None:
        raise SystemExit("error: Skipstone's tables are loaded by `skipstone-bench load`")

    def rows(self, sql: str) -> Sequence[Sequence[object]]:
        self.result = self.db.sql(sql)
        rows: list[tuple[object, ...]] = self.result.fetchall()
        return rows

    def profile(self) -> dict[str, Any] | None:
        profile: dict[str, Any] = self.result.profile.to_dict()
        return profile
