"""The `skipstone` command that the wheel installs, and above all `skipstone sql`."""

import json
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skipstone

COMMAND = Path(sysconfig.get_path("scripts"), "skipstone")
QUERY = "SELECT id, day FROM orders WHERE id IN (1, 100) ORDER BY id"
CSV = "id,day\n1,2024-01-01\n100,2024-01-02\n"


def run(*arguments, stdin="", status=0):
    command = [COMMAND, *arguments]
    ended = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)
    assert ended.returncode == status, ended.stderr
    return ended


def test_the_module_is_the_command_too():
    printed = subprocess.check_output([sys.executable, "-m", "skipstone", "--version"], text=True)
    assert printed == run("--version").stdout == f"skipstone {skipstone.__version__}\n"


def test_the_command_and_the_package_share_tables(db):
    run("load", db.directory / "t", "-", stdin="n,word\n1,a\n")
    db.load("t", {"n": [2], "word": ["b"]}, mode="append")
    assert run("scan", db.directory / "t").stdout == "n,word\n1,a\n2,b\n"


def test_the_query_is_an_argument_a_file_or_standard_input(shop, tmp_path):
    file = tmp_path / "query.sql"
    file.write_text(f"-- Two orders\n{QUERY};\n", encoding="utf-8-sig")
    assert run("sql", shop.directory, QUERY).stdout == CSV
    assert run("sql", shop.directory, "--file", file).stdout == CSV
    assert run("sql", shop.directory, stdin=QUERY).stdout == CSV
    assert run("sql", shop.directory, "-", stdin=QUERY).stdout == CSV


def test_output_flags(shop):
    def output(*flags):
        return run("sql", shop.directory, QUERY, *flags).stdout

    rows = [{"id": 1, "day": "2024-01-01"}, {"id": 100, "day": "2024-01-02"}]
    assert json.loads(output("--format", "json")) == rows
    assert list(map(json.loads, output("--format", "jsonl").splitlines())) == rows
    assert "2024-01-02" in output("--format", "table")
    assert output("--limit", "1") == "id,day\n1,2024-01-01\n"


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.parquet", pq.read_table), ("out.arrow", lambda f: pa.ipc.open_file(f).read_all())],
)
def test_output_to_a_file(shop, tmp_path, name, read):
    assert run("sql", shop.directory, QUERY, "--output", tmp_path / name).stdout == ""
    assert read(tmp_path / name).to_pydict() == shop.sql(QUERY).to_arrow().to_pydict()


def test_the_profile_goes_to_standard_error(shop):
    ended = run("sql", shop.directory, QUERY, "--profile")
    assert ended.stdout == CSV
    assert "after zone maps" in ended.stderr
    [scan] = json.loads(run("sql", shop.directory, QUERY, "--profile=json").stderr)["scans"]
    assert (scan["pages_total"], scan["pages_read"]) == (200, 2)


def test_names_match_in_any_case_and_keep_their_spelling(db):
    db.load("People", {"UserID": [1], "Full Name": ["Ann"]})
    sql = """SELECT userid, P."FULL NAME", USERID + 1 AS Next FROM people p WHERE "userId" = 1"""
    assert run("sql", db.directory, sql).stdout == "UserID,Full Name,Next\n1,Ann,2\n"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["SELECT * FROM nowhere"], 1, "The tables are customers, orders"),
        (["SELECT nothing_here FROM orders"], 1, "nothing_here"),
        (["SELECT ("], 1, "Expected"),
        (["DROP TABLE orders"], 1, "only reads"),
        ([], 1, "empty"),
        (["--file", "absent.sql"], 1, "cannot read absent.sql"),
        ([QUERY, "--file", "query.sql"], 2, "cannot be used with"),
    ],
)
def test_errors(shop, arguments, status, words):
    ended = run("sql", shop.directory, *arguments, status=status)
    assert ended.stdout == ""
    assert words in ended.stderr


def test_a_missing_database_is_not_made(tmp_path):
    assert "absent" in run("sql", tmp_path / "absent", "SELECT 1", status=1).stderr
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (lambda process: process.stdout.close(), 0),
        (lambda process: process.send_signal(signal.SIGINT), -signal.SIGINT),
    ],
    ids=["closed pipe", "ctrl-c"],
)
def test_an_endless_query_stops_quietly(shop, stop, status):
    command = [COMMAND, "sql", shop.directory, "SELECT a.id FROM orders a, orders b, customers"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"id\n"
            stop(process)
            assert (process.wait(30), process.stderr.read()) == (status, b"")
        finally:
            process.kill()
