"""A mistake raises the exception of its kind, with words that say what it was."""

import pyarrow as pa
import pytest

import skipstone
from skipstone import InputError, QueryError, StorageError, TableExistsError, TableNotFoundError

MISTAKES = [
    (TableNotFoundError, "nowhere", lambda db: db.table("nowhere")),
    (TableNotFoundError, "nowhere", lambda db: db.compact("nowhere")),
    (TableExistsError, "mode='append'", lambda db: db.load("t", [1])),
    (QueryError, "nothing", lambda db: db.table("t").select("nothing")),
    (QueryError, "nothing", lambda db: db.table("t").filter("nothing > 1")),
    (QueryError, "text", lambda db: db.table("t").join(["one"], "n")),
    (QueryError, "nothing", lambda db: db.sql("SELECT nothing_here FROM t")),
    (QueryError, "The tables are t", lambda db: db.sql("SELECT * FROM nowhere")),
    (QueryError, "Expected", lambda db: db.sql("SELECT (")),
    (QueryError, "only reads", lambda db: db.sql("DROP TABLE t")),
    (skipstone.QueryError, "zero", lambda db: db.sql("SELECT 1 % (n - n) FROM t").fetchall()),
    (QueryError, "9999", lambda db: db.sql("SELECT DATE '9999-12-31' + 1").fetchall()),
    (InputError, "sideways", lambda db: db.table("t").join([1], "n", "sideways")),
    (InputError, "needs a key", lambda db: db.table("t").join([1], [])),
    (InputError, "-1", lambda db: db.table("t").limit(-1)),
    (InputError, "which rows", lambda db: db.delete("t")),
    (InputError, "give keys too", lambda db: db.delete("t", "true", on="n")),
    (InputError, "cannot name a table", lambda db: db.load("../u", [1])),
    (InputError, "absent.csv", lambda db: db.load("u", db.directory / "absent.csv")),
    (InputError, "files or values", lambda db: db.load("u", ["a.csv"])),
    (InputError, "upsert", lambda db: db.load("u", [1], mode="upsert")),
    (InputError, "CSV files only", lambda db: db.load("u", [1], header=True)),
    (InputError, "one character", lambda db: db.load("u", "u.csv", delimiter="::")),
    (InputError, "page_rows", lambda db: db.load("u", [1], page_rows=-1)),
    (InputError, "mixed", lambda db: db.load("u", {"mixed": [1, "two"]})),
    (InputError, "must be a list", lambda db: db.load("u", {"a": "text"})),
    (InputError, "'b' has 1", lambda db: db.load("u", {"a": [1, 2], "b": [1]})),
    (InputError, "nested", lambda db: db.load("u", pa.table({"nested": [[1]]}))),
    (InputError, "threads", lambda db: skipstone.connect(db.directory, threads=0)),
    (InputError, "bytes", lambda db: skipstone.connect(db.directory, memory_limit="1GB")),
    (StorageError, "as a database", lambda db: skipstone.connect(__file__)),
]


@pytest.mark.parametrize(("kind", "words", "mistake"), MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(db, kind, words, mistake):
    db.load("t", {"n": [1, 2]})
    with pytest.raises(kind, match=words) as raised:
        mistake(db)
    assert isinstance(raised.value, skipstone.Error)
    assert db.tables() == ["t"]
    assert db.table("t").fetchall() == [(1,), (2,)]


def test_an_error_crosses_an_arrow_stream(shop):
    with pytest.raises(pa.ArrowException, match="zero"):
        pa.table(shop.sql("SELECT 1 % (id - id) FROM orders"))
