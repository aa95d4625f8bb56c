"""Loading: each kind of source, the modes, and the options for CSV."""

import gzip

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skipstone

COLUMNS = {"id": [1, 2, 3], "name": ["a", None, "ç"]}
ROWS = [(1, "a"), (2, None), (3, "ç")]
SOURCES = {
    "dict": lambda: COLUMNS,
    "records": lambda: pa.table(COLUMNS).to_pylist(),
    "arrow table": lambda: pa.table(COLUMNS),
    "arrow batch": lambda: pa.record_batch(COLUMNS),
    "arrow reader": lambda: pa.table(COLUMNS).to_reader(max_chunksize=1),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, filtered": lambda: pd.DataFrame(COLUMNS, index=[7, 2, 40]),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "duckdb": lambda: duckdb.from_arrow(pa.table(COLUMNS)),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_rows_load_from(db, kind):
    assert db.load("t", SOURCES[kind]()).rows == 3
    assert db.table("t").columns == ["id", "name"]
    assert db.table("t").fetchall() == ROWS


@pytest.mark.parametrize("kind", [list, iter, pd.Series, pl.Series])
def test_bare_values_make_one_column(db, kind):
    db.load("t", kind([3, 1, 2]), column="n")
    assert db.table("t").to_arrow().to_pydict() == {"n": [3, 1, 2]}


def test_a_named_pandas_index_is_a_column(db):
    db.load("t", pd.DataFrame({"id": [5, 1, 9], "n": [1, 2, 3]}).set_index("id"))
    assert db.table("t").select("id", "n").fetchall() == [(5, 1), (1, 2), (9, 3)]


def test_a_result_loads_as_a_table(db):
    db.load("t", COLUMNS)
    db.load("u", db.sql("SELECT id * 2 AS twice FROM t ORDER BY id"))
    db.load("t", db.table("t").filter("id > 1"), mode="replace")
    assert db.table("u").fetchall() == [(2,), (4,), (6,)]
    assert db.table("t").fetchall() == ROWS[1:]


def test_files_load_by_name_glob_or_list(db, tmp_path):
    first, second = tmp_path / "1.csv", tmp_path / "2.csv.gz"
    first.write_text("id,name\n1,a\n2,\n")
    second.write_bytes(gzip.compress("id,name\n3,ç\n".encode()))
    pq.write_table(pa.table(COLUMNS), tmp_path / "all.parquet")
    db.load("one", first)
    db.load("glob", str(tmp_path / "*.csv*"))
    db.load("list", [first, second])
    db.load("parquet", tmp_path / "all.parquet")
    assert db.tables() == ["glob", "list", "one", "parquet"]
    assert [db.table(name).fetchall() for name in db.tables()] == [ROWS, ROWS, ROWS[:2], ROWS]


def test_csv_options_override_the_guesses(db, tmp_path):
    file = tmp_path / "t.csv"
    file.write_bytes("id;name\n1;é\n2;?\n".encode("latin-1"))
    db.load("t", file, types={"id": "text"}, null="?", delimiter=";", encoding="latin1")
    assert db.table("t").fetchall() == [("1", "é"), ("2", None)]


def test_bad_csv_rows_can_be_set_aside(db, tmp_path):
    file, rejects = tmp_path / "t.csv", tmp_path / "rejects.csv"
    file.write_text("id,name\n1,a\noops,b\n")
    report = db.load("t", file, types={"id": "int64"}, rejects=rejects)
    assert (report.rows, report.rejected_rows) == (1, 1)
    assert "oops" in rejects.read_text()


def test_append_adds_and_replace_starts_again(db):
    db.load("t", COLUMNS)
    assert db.load("t", {"id": [4], "name": ["d"]}, mode="append").rows == 1
    assert db.sql("SELECT * FROM t").fetchall() == [*ROWS, (4, "d")]
    db.load("t", {"other": [True]}, mode="replace")
    assert db.sql("SELECT * FROM t").fetchall() == [(True,)]


def test_sort_by_orders_the_rows(db):
    db.load("t", {"n": [2, None, 1]}, sort_by="n")
    assert db.table("t").fetchall() == [(1,), (2,), (None,)]


def test_a_stream_that_fails_leaves_the_table_as_it_was(db):
    def batches():
        yield pa.record_batch(COLUMNS)
        raise ValueError("the source broke")

    db.load("t", COLUMNS)
    reader = pa.RecordBatchReader.from_batches(pa.table(COLUMNS).schema, batches())
    with pytest.raises(skipstone.InputError, match="the source broke"):
        db.load("t", reader, mode="append")
    assert db.table("t").fetchall() == ROWS
