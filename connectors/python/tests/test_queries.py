"""Scans, joins and SQL give DuckDB's answers."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

KEYS = {"customer": [17, 1_042, 4_999, -1]}


@pytest.mark.parametrize(
    "where",
    [
        "id BETWEEN 250 AND 320",
        "customer IS NULL OR status LIKE 'p%'",
        "day = DATE '2024-02-29' AND total > 50.5",
        "status NOT IN ('new', NULL)",
    ],
)
def test_scan(shop, assert_as_duckdb, where):
    rows = shop.table("orders").scan(["total", "id"], where=where)
    assert_as_duckdb(rows, f"SELECT total, id FROM orders WHERE {where}")
    assert rows.count() == len(rows.fetchall())


def test_a_limited_scan_keeps_the_order_of_loading(shop):
    assert shop.table("orders").scan("id", where="id > 98", limit=2).fetchall() == [(99,), (100,)]


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
def test_join(shop, assert_as_duckdb, how):
    columns = ["id"] if how in ("semi", "anti") else ["id", "name"]
    rows = shop.table("orders").join(shop.table("customers"), "customer", how).select(columns)
    sql = f"SELECT {', '.join(columns)} FROM orders {how} JOIN customers USING (customer)"
    assert_as_duckdb(rows, sql)


@pytest.mark.parametrize(
    ("options", "where"),
    [
        ({"how": "anti", "not_in": True}, "customer NOT IN (17, NULL)"),
        ({"how": "semi", "null_safe": True}, "customer = 17 OR customer IS NULL"),
        ({"how": "semi", "condition": "total > 50"}, "customer = 17 AND total > 50"),
    ],
)
def test_join_options(shop, assert_as_duckdb, options, where):
    rows = shop.table("orders").join([17, None], "customer", **options)
    assert_as_duckdb(rows, f"SELECT * FROM orders WHERE {where}")


@pytest.mark.parametrize(
    "make",
    [
        lambda keys: keys["customer"],
        lambda keys: set(keys["customer"]),
        lambda keys: pd.Series(keys["customer"]),
        lambda keys: pd.Series(keys["customer"]).to_numpy(),
        lambda keys: pa.array(keys["customer"]),
        lambda keys: duckdb.from_arrow(pa.table(keys)),
        dict,
        pa.table,
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_any_rows_can_be_a_build_side(shop, assert_as_duckdb, make):
    expected = "SELECT * FROM orders WHERE customer IN (17, 1042, 4999)"
    assert_as_duckdb(shop.table("orders").join(make(KEYS), "customer", "semi"), expected)
    sql = "SELECT * FROM orders WHERE customer IN (SELECT * FROM wanted)"
    assert_as_duckdb(shop.sql(sql, wanted=make(KEYS)), expected)


@pytest.mark.parametrize("keys", [[], [None]])
def test_no_keys_match_no_rows(shop, keys):
    assert shop.table("orders").join(keys, "id", "semi").count() == 0
    assert shop.table("orders").join(keys, "day", "anti").count() == 20_000
    assert shop.table("orders").join(keys, "id", "right").count() == len(keys)


def test_keys_can_be_tuples_or_have_another_name(db):
    db.load("t", {"a": [1, 1, 2], "b": ["x", "y", "y"]})
    assert db.table("t").join([(1, "y"), (2, "x")], ["a", "b"]).fetchall() == [(1, "y")]
    assert db.table("t").join({"k": [2]}, {"a": "k"}).fetchall() == [(2, "y", 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT city, count(*), sum(total) FROM orders JOIN customers USING (customer) GROUP BY 1",
        "SELECT id, name FROM orders o FULL JOIN customers c ON o.customer = c.customer AND id < 9",
        "SELECT id FROM orders WHERE customer NOT IN (SELECT customer FROM customers)",
        "SELECT name FROM customers c WHERE NOT EXISTS "
        "(SELECT 1 FROM orders o WHERE o.customer = c.customer AND total > 20)",
        "SELECT id, n FROM orders JOIN (SELECT customer, count(*) AS n FROM orders GROUP BY 1) c "
        "USING (customer) WHERE n > 9",
        "SELECT id, total FROM orders ORDER BY total DESC, id LIMIT 7",
        "SELECT id, rank() OVER (PARTITION BY day ORDER BY total) FROM orders WHERE id < 300",
        'SELECT Status, max("DAY") FROM ORDERS GROUP BY STATUS',
    ],
)
def test_sql(shop, assert_as_duckdb, sql):
    assert_as_duckdb(shop.sql(sql), sql)


def test_sql_reads_a_file_named_in_quotes(shop, assert_as_duckdb, tmp_path):
    (tmp_path / "Ids.csv").write_text("id,note\n5,a\n19999,b\n")
    sql = f"SELECT note, day FROM orders JOIN '{tmp_path / 'Ids.csv'}' USING (id)"
    assert_as_duckdb(shop.sql(sql), sql)


def test_views_last_and_given_tables_do_not(db):
    db.load("t", {"n": [1, 2]})
    db.sql("CREATE VIEW big AS SELECT n FROM t WHERE n > 1")
    assert db.sql("SELECT * FROM t", t=[7]).fetchall() == [(7,)]
    assert db.sql("SELECT * FROM big").fetchall() == [(2,)]
    assert db.sql("SELECT * FROM t").fetchall() == [(1,), (2,)]
