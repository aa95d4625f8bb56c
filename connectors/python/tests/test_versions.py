"""Erasure, lost updates, and what a connection's settings govern."""

import resource
import shutil
import warnings
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest

import skipstone

SECRET = "zz.erase.me"


def contains_secret(directory: Path) -> bool:
    files = [path for path in directory.rglob("*") if path.is_file()]
    return any(SECRET.encode() in path.read_bytes() for path in files)


def test_idle_connections_do_not_prevent_erasure(db):
    db.load("t", {"name": ["kept", SECRET]})
    connections = [db, skipstone.connect(db.directory)]
    for connection in connections:
        connection.sql("CREATE VIEW v AS FROM t")
        assert connection.sql("FROM v").count() == connection.table("t").count() == 2
    db.delete("t", f"name = '{SECRET}'")
    with warnings.catch_warnings(action="error"):
        db.compact("t")
    assert not contains_secret(db.directory)
    assert connections[1].sql("FROM v").fetchall() == [("kept",)]


def test_compact_warns_while_result_holds_deleted_rows(db):
    db.load("t", {"name": ["kept", SECRET]})
    result = db.sql("FROM t")
    db.delete("t", f"name = '{SECRET}'")
    with pytest.warns(UserWarning, match="deleted rows may still be on disk"):
        db.compact("t")
    assert result.count() == 2
    del result
    db.compact("t")
    assert not contains_secret(db.directory)


def stream_through_generator(result: skipstone.Result) -> pa.RecordBatchReader:
    reader = pa.RecordBatchReader.from_stream(result)
    return pa.RecordBatchReader.from_batches(reader.schema, (batch for batch in reader))


@pytest.mark.parametrize(
    "wrap", [lambda result: result, pa.RecordBatchReader.from_stream, stream_through_generator]
)
@pytest.mark.parametrize(
    "create_query",
    [lambda db: db.table("t").filter("n > 1"), lambda db: db.sql("SELECT n FROM t WHERE n > 1")],
)
def test_replace_from_superseded_snapshot_is_a_conflict(db, create_query, wrap):
    db.load("t", {"n": [1, 2]})
    source = wrap(create_query(db))
    db.load("t", {"n": [3]}, mode="append")
    with pytest.raises(skipstone.ConflictError):
        db.load("t", source, mode="replace")
    assert db.table("t").fetchall() == [(1,), (2,), (3,)]
    db.load("t", wrap(create_query(db)), mode="replace")
    assert sorted(db.table("t")) == [(2,), (3,)]


def test_connection_holds_no_file_descriptor_for_idle_tables(db):
    db.load("t0", {"n": [1]})
    for index in range(1, 300):
        shutil.copytree(db.directory / "t0", db.directory / f"t{index}")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        counts = [db.sql(f"FROM t{n}").count() + db.table(f"t{n}").count() for n in range(300)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert counts == [2] * 300


def test_delete_uses_memory_limit_and_temp_dir_of_connection(db, tmp_path):
    db.load("t", {"n": range(50_000)})
    keys = list(range(0, 100_000, 2))
    limited = skipstone.connect(db.directory, memory_limit=100_000, temp_dir=tmp_path / "spill")
    shutil.rmtree(tmp_path / "spill", ignore_errors=True)
    with pytest.raises(skipstone.StorageError, match="cannot spill"):
        limited.delete("t", keys=keys, on="n")
    (tmp_path / "spill").mkdir()
    assert limited.delete("t", keys=keys, on="n") == 25_000


def test_filter_join_and_delete_use_time_zone_of_sql_session(db):
    instants = pa.array([datetime(2024, 2, 29, 15, tzinfo=UTC)], pa.timestamp("us", "Europe/Oslo"))
    db.load("t", pa.table({"instant": instants}))
    table, condition = db.table("t"), "instant = '2024-03-01 00:00:00'"
    queries = [table.filter(condition), table.join([datetime(2024, 3, 1)], on="instant")]
    assert [query.count() for query in queries] == [0, 0]
    assert db.delete("t", condition) == 0
    db.sql("SET timezone = 'Asia/Tokyo'")
    assert [query.count() for query in queries] == [1, 1]
    assert db.delete("t", condition) == 1


def test_uuid_column_matches_uuid_objects_and_text(db):
    ids = [UUID(int=0xABCDEF << 64 | number) for number in range(3)]
    db.load("t", pa.table({"id": pa.array([each.bytes for each in ids], pa.uuid())}))
    assert db.delete("t", keys=[ids[0]], on="id") == 1
    assert db.delete("t", f"id = '{str(ids[1]).upper()}'") == 1
    assert db.table("t").fetchall() == [(ids[2].bytes,)]
