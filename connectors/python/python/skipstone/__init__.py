"""Skipstone: a columnar storage engine whose joins skip the pages that cannot match.

>>> db = skipstone.connect("db")
>>> db.load("events", "events-*.csv.gz")
>>> db.table("events").join([17, 42], on="user_id", how="semi").fetchall()
>>> db.sql("SELECT action, count(*) FROM events GROUP BY action")
"""

from skipstone._native import VERSION as __version__
from skipstone.database import Database, LoadReport, connect
from skipstone.errors import (
    ConflictError,
    CorruptError,
    Error,
    InputError,
    QueryError,
    StorageError,
    TableExistsError,
    TableNotFoundError,
)
from skipstone.query import Query, Table
from skipstone.result import Report, Result

__all__ = [
    "ConflictError",
    "CorruptError",
    "Database",
    "Error",
    "InputError",
    "LoadReport",
    "Query",
    "QueryError",
    "Report",
    "Result",
    "StorageError",
    "Table",
    "TableExistsError",
    "TableNotFoundError",
    "__version__",
    "connect",
]
