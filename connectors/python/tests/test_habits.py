"""What DuckDB's users try first works, or says what to write in Python's own terms."""

from datetime import date

import pyarrow as pa
import pytest

import skipstone


def test_pandas_gets_large_integers_whole_beside_nulls(tmp_path):
    db = skipstone.connect(tmp_path)
    big = pa.array([2**64 - 1, None], pa.uint64())
    db.load("t", pa.table({"id": [1234567890123456789, None], "big": big, "n": [1, 2]}))
    frame = db.table("t").to_pandas()
    assert list(map(str, frame.dtypes)) == ["Int64", "UInt64", "int64"]
    assert (frame["id"][0], frame["big"][0]) == (1234567890123456789, 2**64 - 1)


def test_advice_names_keywords_that_work(tmp_path):
    db, file = skipstone.connect(tmp_path), tmp_path / "dates.csv"
    file.write_text("d\n03/04/2024\n")
    with pytest.warns(UserWarning, match="stays text"):
        assert "date_order='dmy'" in "".join(db.load("guessed", file).notes)
    with pytest.raises(skipstone.InputError, match="pass date_order='dmy' or 'mdy'"):
        db.load("t", file, types={"d": "date"})
    db.load("t", file, date_order="dmy")
    assert db.table("t").fetchone() == (date(2024, 4, 3),)


def test_python_types_and_parameters_are_refused_with_the_way_out(tmp_path):
    db = skipstone.connect(tmp_path)
    with pytest.raises(skipstone.InputError, match="by name"):
        db.load("t", "any.csv", types={"year": int})
    with pytest.raises(skipstone.InputError, match=r"n=\[3\]"):
        db.sql("SELECT $n", n=3)
    assert db.sql("SELECT (SELECT n FROM n)", n=[3]).fetchone() == (3,)
