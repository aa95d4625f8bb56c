"""Frames, Parquet files and results cross to and from other libraries with nothing lost."""

import subprocess
import sys
import warnings
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest

import skipstone


def read_columns(db, name="t"):
    return db.table(name).to_arrow().to_pydict()


def run_cli(*arguments):
    subprocess.run([sys.executable, "-m", "skipstone", *map(str, arguments)], check=True)


@pytest.mark.parametrize("ids", [[101, 102, 103], [9, 5, 1], [5, 1, 9]])
def test_named_index_is_loaded_from_frame_series_and_parquet(db, tmp_path, ids):
    frame = pd.DataFrame({"id": ids, "n": [1, 2, 3]}).set_index("id")
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=2)
    for source, column in [(frame, None), (frame["n"], "n"), (tmp_path / "in.parquet", None)]:
        db.load("t", source, column=column, mode="replace")
        assert read_columns(db) == {"n": [1, 2, 3], "id": ids}
    assert db.sql("SELECT sum(id) FROM frame", frame=frame).fetchall() == [(sum(ids),)]
    assert list(frame.columns) == ["n"]


def test_unnamed_index_of_labels_is_loaded(db):
    db.load("t", pd.DataFrame({"index": [1]}, index=pd.to_datetime(["2024-01-03"])))
    assert read_columns(db) == {"index": [1], "index_": [datetime(2024, 1, 3)]}


def test_range_index_of_other_length_gives_warning(db, tmp_path):
    table = pa.table(pd.DataFrame({"n": [1, 2, 3]}, index=pd.RangeIndex(3, name="id")))
    pq.write_table(table.slice(1), tmp_path / "in.parquet")
    with pytest.warns(UserWarning, match="pandas index 'id' is not loaded"):
        db.load("t", tmp_path / "in.parquet")


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "15min", "ms"]
)
def test_period_is_loaded_as_its_start(db, tmp_path, frequency):
    periods = pd.PeriodIndex(["1969-03-05 10:15", "2024-11-20 23:45"], freq=frequency)
    frame = pd.DataFrame({"period": periods})
    frame.to_parquet(tmp_path / "in.parquet")
    for source in (frame, frame.astype("category"), tmp_path / "in.parquet"):
        db.load("t", source, mode="replace")
        assert list(map(pd.Timestamp, read_columns(db)["period"])) == list(periods.start_time)


def test_negative_zero_in_list_keeps_its_sign(db):
    db.load("t", {"x": [-0.0, 1, None]})
    assert str(read_columns(db)["x"]) == "[-0.0, 1.0, None]"


def test_spaces_around_key_in_sql_file_give_warning(db, tmp_path):
    db.load("t", {"code": ["a", "b"]})
    (tmp_path / "keys.csv").write_text("code,note\na, x\nb ,y\n")
    with pytest.warns(UserWarning, match='the spaces in "b "') as caught:
        result = db.sql(f"SELECT code FROM t JOIN '{tmp_path}/keys.csv' USING (code)")
    assert (result.fetchall(), len(caught)) == ([("a",)], 1)


def test_polars_null_and_int128_columns_are_loaded(db):
    db.load("t", pl.DataFrame({"none": [None], "wide": pl.Series([10**30], dtype=pl.Int128)}))
    assert read_columns(db) == {"none": [None], "wide": [Decimal(10**30)]}


def test_polars_int128_file_is_not_called_damaged(db, tmp_path):
    pl.DataFrame({"wide": pl.Series([1], dtype=pl.Int128)}).write_parquet(tmp_path / "in.parquet")
    with pytest.raises(skipstone.InputError, match="Int128 in the column 'wide'"):
        db.load("t", tmp_path / "in.parquet")


class HexKeyWrapper(encryption.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return key_bytes.hex()


@pytest.mark.parametrize("column", ["first", "second"])
@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_parquet_is_named(db, tmp_path, plaintext_footer, column):
    configuration = encryption.EncryptionConfiguration(
        footer_key="footer", column_keys={"data": [column]}, plaintext_footer=plaintext_footer
    )
    factory = encryption.CryptoFactory(lambda _: HexKeyWrapper())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), configuration)
    table = pa.table({"first": [1], "second": [2]})
    pq.write_table(table, tmp_path / "in.parquet", encryption_properties=properties)
    with pytest.raises(skipstone.InputError, match="it is encrypted"):
        db.load("t", tmp_path / "in.parquet")


def test_hive_partitions_are_columns(db, tmp_path):
    rows = {"id": [1, 2], "city": ["a/b", None], "day": [date(2024, 1, 1), date(2024, 1, 2)]}
    pq.write_to_dataset(pa.table(rows), tmp_path / "events", partition_cols=["day", "city"])
    for source in ("events", "events/**/*.parquet"):
        db.load("t", tmp_path / source, mode="replace")
        assert read_columns(db) == rows
    pq.write_to_dataset(pa.table({"id": [3], "city": ["7"]}), tmp_path / "new", ["city"])
    db.load("t", tmp_path / "new", mode="append")
    assert read_columns(db)["city"] == ["a/b", None, "7"]


FAR, NEAR = datetime(9999, 12, 31), datetime(2024, 1, 1)


@pytest.mark.parametrize(
    ("first", "second", "expected_type", "expected"),
    [
        (pa.array([Decimal("3.25")]), pa.array([0.1]), "decimal(3,2)", ["3.25", "0.10"]),
        (pa.array([Decimal("3.25")]), pa.array([0.125]), "decimal(18,3)", ["3.250", "0.125"]),
        (pa.array([0.5]), pa.array([Decimal("0.10")]), "float64", ["0.5", "0.1"]),
        (pa.array([2**60]), pa.array([2.0]), "int64", [2**60, 2]),
        (pa.array([FAR]), pa.array([NEAR], pa.timestamp("ns")), "timestamp", [FAR, NEAR]),
        (pa.array([NEAR], pa.timestamp("ns")), pa.array([FAR]), "timestamp", [NEAR, FAR]),
    ],
)
def test_append_converts_values_that_print_the_same(db, first, second, expected_type, expected):
    db.load("t", pa.table({"x": first}))
    db.load("t", pa.table({"x": second}), mode="append")
    assert db.table("t").types == [expected_type]
    assert [str(value) for (value,) in db.table("t")] == list(map(str, expected))
    assert db.verify("t") == []


def test_append_refuses_nanoseconds_that_table_cannot_hold(db):
    db.load("t", pa.table({"x": [FAR]}))
    with pytest.raises(skipstone.InputError, match="no type holds both"):
        db.load("t", pa.table({"x": pa.array([1], pa.timestamp("ns"))}), mode="append")
    assert read_columns(db) == {"x": [FAR]}


def test_rewriting_append_keeps_other_columns_and_deletions(db):
    db.load("t", {"id": [1, 2], "x": [Decimal("0.10"), Decimal("0.20")]})
    db.load("t", {"id": [3], "note": ["added"]}, mode="append")
    db.delete("t", "id = 2")
    db.load("t", {"x": [float("inf")], "id": [4]}, mode="append")
    assert db.table("t").fetchall() == [(1, 0.1, None), (3, None, "added"), (4, float("inf"), None)]


def test_only_ambiguous_files_give_warnings(db, tmp_path):
    file = tmp_path / "in.csv"
    file.write_text("item;qty\nbolt;5\nnut;NA\n")
    with warnings.catch_warnings(action="error"):
        db.load("t", file)
    file.write_text("item,qty\nbolt,5\n,\nTotal,5\n")
    with pytest.warns(UserWarning, match="line 4: the last row, 'Total'") as caught:
        assert db.load("u", file, empty_rows="skip").rows == 2
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(("value", "requested"), [(2**40, pa.int32()), (1.5, pa.int64())])
def test_requested_schema_changes_no_value(db, value, requested):
    db.load("t", {"n": [1, value]})
    schema = pa.schema([("n", requested)])
    assert pa.table(db.table("t").limit(1), schema=schema) == pa.table({"n": [1]}, schema=schema)
    with pytest.raises(pa.ArrowException):
        pa.table(db.table("t"), schema=schema)


def test_error_with_nul_byte_is_raised_from_stream(db):
    db.load("t", {"name": ["a\0b"]})
    with pytest.raises((pa.ArrowException, skipstone.Error)):
        db.sql("SELECT cast(name AS int) FROM t").to_arrow()


def test_to_arrow_text_can_be_sorted(db):
    db.load("t", {"name": ["b", "a"], "bytes": [b"1", b"2"]})
    assert db.table("t").to_arrow().sort_by("name")["bytes"].to_pylist() == [b"2", b"1"]


def test_exported_files_are_read_by_other_libraries(db, tmp_path):
    db.load("t", {"n": [1, None, 3], "name": ["a", None, "c"]})
    run_cli("scan", db.directory / "t", "--output", tmp_path / "out.arrow")
    assert len(pd.read_feather(tmp_path / "out.arrow")) == 3
    for columns in ("n", "name", "n,name"):
        run_cli("scan", db.directory / "t", "--select", columns, "--output", tmp_path / "out.csv")
        assert pd.read_csv(tmp_path / "out.csv").isna().all(axis=1).tolist() == [False, True, False]
    sql = "SELECT named_struct('n', n, 'name', name) AS pair, n + 10 AS sum FROM t WHERE n = 1"
    run_cli("sql", db.directory, sql, "--output", tmp_path / "out.parquet")
    expected = [{"pair": {"n": 1, "name": "a"}, "sum": 11}]
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == expected


def test_appended_rows_match_columns_in_any_letter_case(tmp_path):
    db = skipstone.connect(tmp_path)
    db.load("t", {"id": [1]})
    db.load("t", {"ID": [2]}, mode="append")
    assert (db.table("t").columns, db.table("t").fetchall()) == (["id"], [(1,), (2,)])
