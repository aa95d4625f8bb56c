"""Deleting, compacting, verifying and inspecting."""

import pytest

import skipstone


@pytest.fixture(autouse=True)
def _table(db):
    db.load("t", {"n": range(1_000), "odd": [n % 2 == 1 for n in range(1_000)]}, page_rows=100)


def test_delete_takes_a_condition_keys_or_both(db):
    assert db.delete("t", "n >= 6") == 994
    assert db.delete("t", keys=[0, 500], on="n") == 1
    assert db.delete("t", "odd", keys=[1, 2], on="n") == 1
    assert db.delete("t", keys=db.sql("SELECT max(n) AS n FROM t"), on="n") == 1
    assert db.sql("SELECT n FROM t").fetchall() == [(2,), (3,), (4,)]
    assert db.sql("SELECT count(*), min(n), max(n) FROM t").fetchall() == [(3, 2, 4)]


def test_tables_and_results_keep_their_version(db):
    table, result = db.table("t"), db.sql("SELECT count(*) FROM t WHERE odd")
    assert result.fetchall() == [(500,)]
    skipstone.connect(db.directory).delete("t", "odd")
    assert (len(table), table.count(), result.fetchall()) == (1_000, 1_000, [(500,)])
    assert (len(db.table("t")), db.sql("SELECT n FROM t").count()) == (500, 500)


def test_compact_keeps_the_rows_and_merges_segments(db):
    db.load("t", {"n": [-1], "odd": [True]}, mode="append")
    db.delete("t", "n > 1")
    db.compact("t", sort_by="n")
    table = db.table("t")
    assert table.fetchall() == [(-1, True), (0, False), (1, True)]
    assert table.profile["scans"][0]["segments_total"] == 1


def test_damage_is_listed_by_verify_and_stops_a_query(db):
    assert db.verify("t") == []
    segment = max((db.directory / "t").rglob("*.seg"))
    segment.write_bytes(bytes(byte ^ 0x10 for byte in segment.read_bytes()))
    assert segment.name in db.verify("t")[0]
    with pytest.raises(skipstone.CorruptError):
        db.table("t").fetchall()
    with pytest.raises(skipstone.CorruptError):
        db.sql("SELECT sum(n) FROM t").fetchall()


def test_inspect_describes_the_table_a_column_or_a_key(db):
    table = db.table("t")
    assert table.inspect()["rows"] == 1_000
    assert "odd" in repr(table.inspect())
    assert [column["name"] for column in table.inspect("n")["columns"]] == ["n"]
    assert table.inspect("n")["key"] is None
    assert table.inspect("n", key=0)["key"] is not None
