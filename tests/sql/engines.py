"""Runs one statement in Skipstone and in DuckDB, and compares their rows."""

import datetime as dt
import math
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

import skipstone

Row = tuple[Any, ...]

# Floats are added in different orders, and the two math libraries round differently.
FLOAT_TOLERANCE = 1e-9


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET timezone = 'UTC'; SET threads = 1")
    return connection


def connect_skipstone(directory: Path, memory_limit: int | None = None) -> skipstone.Database:
    return skipstone.connect(directory, threads=2, memory_limit=memory_limit)


def read_column(column: pa.ChunkedArray) -> list[Any]:
    """Returns values that are equal if they are in DuckDB, whatever their Arrow type."""
    if pa.types.is_timestamp(column.type):
        kind = "instant" if column.type.tz else "local"
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[column.type.unit]
        ticks = column.cast(pa.int64()).to_pylist()
        return [None if n is None else (kind, n * 10**9 // per_second) for n in ticks]
    if pa.types.is_date32(column.type):
        return [None if n is None else ("day", n) for n in column.cast(pa.int32()).to_pylist()]
    values: list[Any] = column.to_pylist()
    # Skipstone stores UUIDs as binary, and DuckDB exports them as text.
    if "binary" in str(column.type):
        return [None if value is None else str(uuid.UUID(bytes=value)) for value in values]
    if pa.types.is_interval(column.type):
        return [
            None
            if value is None
            else dt.timedelta(value.months * 30 + value.days, 0, value.nanoseconds // 1000)
            for value in values
        ]
    return values


def read_rows(result: object) -> list[Row]:
    table = result if isinstance(result, pa.Table) else pa.table(result)
    return list(zip(*map(read_column, table.columns), strict=True))


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def are_values_equal(expected: Any, actual: Any) -> bool:  # noqa: ANN401
    if not (is_number(expected) and is_number(actual)):
        return type(expected) is type(actual) and bool(expected == actual)
    if isinstance(expected, float) or isinstance(actual, float):
        if math.isnan(expected) or math.isnan(actual):
            return math.isnan(expected) and math.isnan(actual)
        return math.isclose(expected, actual, rel_tol=FLOAT_TOLERANCE, abs_tol=FLOAT_TOLERANCE)
    return bool(expected == actual)


def are_rows_equal(expected: Row, actual: Row) -> bool:
    return len(expected) == len(actual) and all(map(are_values_equal, expected, actual))


def get_sort_key(row: Row) -> str:
    return repr([f"{float(value) + 0.0:.7g}" if is_number(value) else value for value in row])


def find_difference(expected: list[Row], actual: list[Row], is_ordered: bool) -> str | None:
    """Returns a description of the first difference, or None if the rows agree."""
    if len(expected) != len(actual):
        return f"{len(actual)} rows, expected {len(expected)}"
    if not is_ordered:
        expected, actual = sorted(expected, key=get_sort_key), sorted(actual, key=get_sort_key)
    pairs = [pair for pair in zip(expected, actual, strict=True) if not are_rows_equal(*pair)]
    # Rows whose floats differ within the tolerance can sort apart.
    unmatched = [actual_row for _, actual_row in pairs]
    for expected_row, actual_row in pairs:
        matches = (row for row in unmatched if are_rows_equal(expected_row, row))
        match = None if is_ordered else next(matches, None)
        if match is None:
            return f"row {actual_row}, expected {expected_row}"
        unmatched.remove(match)
    return None
