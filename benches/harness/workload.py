"""Which queries are there? Reads `queries.sql`, where a `-- name:` line opens each one."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from harness import schema

BENCHES = Path(__file__).resolve().parent.parent

# The queries that the targets are set on.
CORE = ["lookup_*", "star_*", "range_*", "dense_*"]


def queries() -> dict[str, str]:
    """Each query's SQL by its name, in the file's order."""
    _preamble, *blocks = (BENCHES / "queries.sql").read_text().split("\n-- name: ")
    named = (block.split("\n", 1) for block in blocks)
    return {name: sql.strip().removesuffix(";") for name, sql in named}


def matching(globs: list[str], among: list[str] | None = None) -> list[str]:
    return [name for name in among or queries() if any(fnmatchcase(name, glob) for glob in globs)]


def tables_of(names: list[str]) -> list[str]:
    """The tables that these queries read."""
    sql = queries()
    words = {word for name in names for word in re.findall(r"\w+", sql[name])}
    return [table for table in schema.TABLES if table in words]


def family(query: str) -> str:
    return query.partition("_")[0]
