"""Are an engine's rows for a TPC-H query right? Each must be one of DuckDB's, in a rightful place.

Text, dates and integers must be equal. Rows that tie under the ORDER BY may come in any order, and
where a LIMIT cuts through a tie, any of the tied rows will do, up to `SPARE_ROWS` past the limit.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby

from harness.tpch import Query

Cell = int | float | str | None

SPARE_ROWS = 1000
RELATIVE_TOLERANCE = 1e-10
# DataFusion cuts a decimal average or quotient off at six places, where DuckDB gives a double.
ABSOLUTE_TOLERANCE = 1e-6


def plain(rows: Sequence[Sequence[object]]) -> list[list[Cell]]:
    """The rows in JSON's types."""

    def cell(value: object) -> Cell:
        if isinstance(value, Decimal):
            return float(value)
        return value if value is None or isinstance(value, int | float) else str(value)

    return [[cell(value) for value in row] for row in rows]


def same_cell(one: Cell, other: Cell) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        if isinstance(one, int) and isinstance(other, int):
            return one == other
        return math.isclose(one, other, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    return one == other


def same_row(one: list[Cell], other: list[Cell]) -> bool:
    return len(one) == len(other) and all(map(same_cell, one, other))


def fault(query: Query, rows: list[list[Cell]], reference: list[list[Cell]]) -> str:
    """The first thing wrong with `rows`, or nothing. `reference` runs on past the query's limit."""
    if len(rows) != (expected := len(reference[: query.limit])):
        return f"{len(rows)} rows, where DuckDB has {expected}"
    start = 0
    for _, group in groupby(reference, lambda row: [row[column] for column in query.order]):
        tied = list(group)
        end = start + len(tied)
        for number, row in enumerate(rows[start:end], start + 1):
            match = next((each for each in tied if same_row(row, each)), None)
            if match is None:
                return f"row {number} is {row}, where DuckDB has {tied[0]}"
            tied.remove(match)
        start = end
    return ""
