"""Seeded tables that both engines hold. In Skipstone they have an added column and deleted rows."""

import datetime as dt
import uuid
from dataclasses import dataclass
from decimal import Decimal
from random import Random
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

import skipstone

TABLE_NAMES = ["t0", "t1", "t2", "t3"]
TIME_ZONES = ["UTC", "UTC", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
NAN, INFINITY = float("nan"), float("inf")

# Sums of these are exact in any order.
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.0, 2.5, -2.5, 3.25, 1024.0]
FLOATS += [NAN, -NAN, INFINITY, -INFINITY]
TEXTS = ["", "a", "A", "ab", "b", "abc", " a ", "a%", "a_c", "C:\\a", "é", "Straße", "1", "02"]
TEXTS += ["2.5", "-3", "true", "2024-03-10", "2024-11-03 01:30:00", "a long text, past 12 bytes"]
DECIMALS = ["0", "1", "-1", "0.01", "0.1", "1.5", "2", "2.5", "-2.5", "19.99", "3.25", "1000.45"]
DATES = ["2024-03-10", "2024-03-09", "2024-11-03", "2024-02-29", "2024-01-31", "1969-12-31"]
# They surround New York's changes of daylight saving time, in local time and in UTC.
TIMESTAMPS = [
    *("2024-03-10 00:00:00", "2024-03-10 02:30:00", "2024-03-10 07:00:00", "2024-03-09 07:30:00"),
    *("2024-11-03 01:30:00", "2024-11-03 05:30:00", "2024-11-03 06:30:00", "2024-11-03 00:00:00"),
    *("2024-02-29 23:59:59.999999", "2024-01-31 12:00:00.5", "1969-12-31 23:59:59.25"),
]
UUIDS = [str(uuid.UUID(int=number * 0x1F3D5B79_1F3D5B79_1F3D5B79_1F3D5B79)) for number in range(4)]


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    arrow_type: pa.DataType
    values: list[Any]


def to_datetimes(texts: list[str]) -> list[dt.datetime]:
    return [dt.datetime.fromisoformat(text) for text in texts]


# Every table also has `n`, which is unique, and the join key `id`.
COLUMNS = [
    Column("k", "integer", pa.int32(), [0, 1, 2, 3, -1, -2, 7, 100]),
    Column("s", "text", pa.string(), TEXTS),
    Column("f", "float", pa.float64(), FLOATS),
    Column("r", "float", pa.float32(), FLOATS),
    Column("d", "decimal", pa.decimal128(10, 2), [Decimal(text) for text in DECIMALS]),
    Column("b", "boolean", pa.bool_(), [True, False]),
    Column("dt", "date", pa.date32(), [moment.date() for moment in to_datetimes(DATES)]),
    Column("ts", "timestamp", pa.timestamp("us"), to_datetimes(TIMESTAMPS)),
    Column("tz", "zoned", pa.timestamp("us", "Asia/Tokyo"), to_datetimes(TIMESTAMPS)),
    Column("u", "uuid", pa.uuid(), [uuid.UUID(text).bytes for text in UUIDS]),
    Column("added", "integer", pa.int64(), [0, 1, 2, 5, -7]),
]
COLUMN_KINDS = {"n": "integer", "id": "integer"} | {each.name: each.kind for each in COLUMNS}


def generate_table(random: Random, row_count: int) -> pa.Table:
    generator = np.random.default_rng(random.getrandbits(32))

    def generate_nulls() -> Any:  # noqa: ANN401
        return generator.random(row_count) < random.choice([0, 0.1, 0.1, 0.3, 0.9])

    keys = generator.integers(0, max(6, row_count // 2), row_count)
    columns = {"n": pa.array(np.arange(row_count)), "id": pa.array(keys, mask=generate_nulls())}
    for column in COLUMNS:
        indexes = generator.integers(0, len(column.values), row_count)
        values = pa.array(column.values, column.arrow_type)
        columns[column.name] = values.take(pa.array(indexes, mask=generate_nulls()))
    return pa.table(columns)


def create_tables(
    random: Random,
    is_large: bool,
    database: skipstone.Database,
    reference: duckdb.DuckDBPyConnection,
) -> None:
    for name in TABLE_NAMES:
        row_counts = [2_000, 90_000, 150_000] if is_large else [0, 1, 5, 12, 12, 20, 30, 30]
        table = generate_table(random, random.choice(row_counts))
        first_count = random.randint(0, len(table))
        first, second = table.slice(0, first_count).drop_columns("added"), table.slice(first_count)
        page_rows = 1024 if is_large else random.choice([2, 4, 8])
        database.load(
            name,
            first,
            page_rows=page_rows,
            segment_rows=page_rows * random.choice([2, 64]),
            sort_by=random.choice([None, "id", "s", "f", "tz"]),
            index=random.choice([None, ["id", "k", "s", "f", "d"]]),
        )
        database.load(name, second, mode="append")
        reference.from_arrow(second).create(name)
        reference.register("first_rows", first)
        reference.execute(f"INSERT INTO {name} BY NAME FROM first_rows")
        if random.random() < 0.7:
            condition = f"k = {random.randint(0, 3)} OR n = {random.randint(0, 9)}"
            database.delete(name, condition)
            reference.execute(f"DELETE FROM {name} WHERE {condition}")
