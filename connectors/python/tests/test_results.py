"""Results leave as Arrow streams, as Python values, and as previews for people."""

import math
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

MOMENT = datetime(2024, 2, 29, 13, 45, 1, 250_000)
VALUES = [
    (pa.bool_(), [True, False]),
    *((pa.type_for_alias(f"int{n}"), [-(2 ** (n - 1)), 2 ** (n - 1) - 1]) for n in (8, 16, 32, 64)),
    *((pa.type_for_alias(f"uint{n}"), [0, 2**n - 1]) for n in (8, 16, 32, 64)),
    (pa.float32(), [1.5, -math.inf]),
    (pa.float64(), [0.1, -0.0, math.nan]),
    (pa.decimal128(38, 2), [Decimal("-0.50"), Decimal("9" * 36 + ".99")]),
    (pa.string(), ["", "it's \0 ☃ and longer than a view"]),
    (pa.dictionary(pa.int32(), pa.string()), ["a", "b", "a"]),
    (pa.binary(), [b"", b"\x00\xff"]),
    (pa.date32(), [date.min, date.max]),
    (pa.timestamp("s"), [datetime(1969, 12, 31, 23, 59, 59)]),
    (pa.timestamp("us"), [MOMENT, datetime.min, datetime.max]),
    (pa.timestamp("ns"), [MOMENT]),
    (pa.timestamp("ms", "Asia/Tokyo"), [MOMENT.replace(tzinfo=UTC)]),
]
READERS = {
    "pyarrow": lambda result: pa.table(result).to_pydict(),
    "polars": lambda result: pl.DataFrame(result).to_dict(as_series=False),
    "duckdb": lambda result: pa.table(duckdb.from_arrow(result)).to_pydict(),
    "to_arrow": lambda result: result.to_arrow().to_pydict(),
    "to_pandas": lambda result: result.to_pandas().to_dict("list"),
    "to_polars": lambda result: result.to_polars().to_dict(as_series=False),
}


@pytest.mark.parametrize(("arrow_type", "values"), VALUES, ids=[str(ty) for ty, _ in VALUES])
def test_values_come_back_as_they_were(db, arrow_type, values):
    db.load("t", pa.table({"v": pa.array([*values, None], arrow_type)}))
    # Unlike ==, repr tells -0.0 from 0.0 and 1 from True, and lets NaN be itself.
    expected = repr([(value,) for value in [*values, None]])
    assert repr(db.table("t").fetchall()) == expected
    assert repr(db.sql("SELECT v FROM t").fetchall()) == expected


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (2**70, 2**70),
        (Decimal("1.25"), Decimal("1.25")),
        (b"\xff", b"\xff"),
        (date(2024, 2, 29), date(2024, 2, 29)),
        (MOMENT.replace(hour=15, tzinfo=timezone(timedelta(hours=2))), MOMENT.replace(tzinfo=UTC)),
        (pd.Timestamp(MOMENT), MOMENT),
        (np.datetime64(MOMENT, "ns"), MOMENT),
        (np.int32(7), 7),
        (pa.scalar(7), 7),
    ],
)
def test_python_values_load_and_match_as_keys(db, given, stored):
    db.load("t", {"v": [given, None, pd.NA, pd.NaT]})
    assert db.table("t").fetchall() == [(stored,), (None,), (None,), (None,)]
    assert db.table("t").join([given], "v", "semi").fetchall() == [(stored,)]
    assert db.delete("t", keys=[], on="v") == 0


@pytest.mark.parametrize("reader", READERS)
def test_other_libraries_read_a_result_again_and_again(shop, shop_tables, reader):
    expected = shop_tables["orders"].select(["id", "day", "total"]).to_pydict()
    sql = "SELECT id, day, total FROM orders ORDER BY id"
    for result in [shop.table("orders").select(expected), shop.sql(sql)] * 2:
        assert READERS[reader](result) == expected


def test_an_empty_result_keeps_its_columns(shop):
    result = shop.sql("SELECT id, status FROM orders WHERE id < 0")
    assert (result.columns, result.types) == (["id", "status"], ["int64", "text"])
    assert pa.table(result).shape == (0, 2)
    assert repr(result).endswith("0 rows of 2 columns")


def test_a_preview_has_the_first_rows(shop):
    text = repr(shop.table("customers"))
    assert "name 1009" in text
    assert "name 1010" not in text
    assert text.endswith("The first 10 rows of 3 columns")


def test_a_plan_is_shown_whole(shop):
    result = shop.sql("EXPLAIN SELECT count(*) FROM orders WHERE status = '<b>'")
    assert all(plan.rstrip() in repr(result) for _, plan in result)
    assert "&lt;b&gt;" in result._repr_html_()


def test_text_in_a_preview_stays_text(db):
    db.load("t", {"<i>name": ["<script>&", "\x1b[2J"]})
    for result in (db.table("t"), db.sql("SELECT * FROM t")):
        page = result._repr_html_()
        assert "<th>&lt;i&gt;name</th>" in page
        assert "<td>&lt;script&gt;&amp;</td>" in page
        assert "\x1b" not in repr(result)
