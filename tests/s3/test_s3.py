"""Tables in a real S3 server, through the command line, Python and a cluster.

Needs the `skipstone` package, SeaweedFS's `weed` on the PATH, and a built `skipstone-cluster`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

import skipstone
from harness import relay, s3_server
from harness.relay import Fault

ROOT = Path(__file__).parents[2]
CLUSTER = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "skipstone-cluster"
SKIPSTONE = [sys.executable, "-m", "skipstone"]
REMOTE = f"s3://{s3_server.BUCKET}/my db"
JOIN = "SELECT count(*), max(note) FROM events JOIN users USING (user_id) WHERE town = 7"
LOOKUP = ["join", "{db}/events", "--inner", "{db}/users", "user_id", "--where", "town = 7"]
EVER = 1 << 30


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Events in four segments, some deleted, and a table whose manifest needs lists."""
    directory, random = tmp_path_factory.mktemp("db"), Random(1)
    users = [random.getrandbits(60) for _ in range(100_000)]
    events = {
        "user_id": [random.choice(users) for _ in range(200_000)],
        "note": [random.randbytes(16).hex() for _ in range(200_000)],
    }
    db = skipstone.connect(directory)
    db.load("events", events, index="user_id", page_rows=128, segment_rows=50_000)
    db.delete("events", "note < '1'")
    db.load("users", {"user_id": users[:1000], "town": [n % 200 for n in range(1000)]})
    db.load("many", {"n": list(range(200))}, page_rows=1, segment_rows=1)
    return directory


@pytest.fixture(scope="module")
def s3(local, tmp_path_factory):
    with s3_server.serve(tmp_path_factory.mktemp("s3")) as server:
        assert server.upload(local, "my db") == REMOTE
        with relay.relay_to(server.port) as between:
            yield between


@pytest.fixture
def run(s3):
    """Runs a command on a database, with only the server's own settings for AWS."""
    s3.fail(None)

    def run(program, arguments, db=REMOTE, **settings):
        environment = {name: value for name, value in os.environ.items() if "AWS_" not in name}
        environment |= s3_server.environment(s3.port) | {"AWS_MAX_ATTEMPTS": "5"} | settings
        command = [*program, *(argument.replace("{db}", str(db)) for argument in arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    return run


def lines(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return sorted(outcome.stdout.splitlines())


@pytest.mark.parametrize(
    "arguments",
    [
        LOOKUP,
        ["scan", "{db}/events"],
        ["scan", "{db}/many/", "--where", "n > 150"],
        ["sql", "{db}", JOIN],
        ["sql", "{db}/", "SHOW TABLES"],
    ],
)
def test_a_copy_in_s3_gives_the_same_rows(run, local, arguments):
    found = lines(run(SKIPSTONE, arguments))
    assert found == lines(run(SKIPSTONE, arguments, local)) and len(found) > 1


def test_it_can_be_inspected_and_verified(run):
    assert "user_id" in "".join(lines(run(SKIPSTONE, ["inspect", "{db}/events"])))
    assert run(SKIPSTONE, ["verify", "{db}/events"]).returncode == 0


def test_python_and_a_cluster_read_it_too(run, local):
    wanted = lines(run(SKIPSTONE, ["sql", "{db}", JOIN], local))
    assert lines(run([CLUSTER], ["local", "{db}", JOIN, "--strategy=shuffle"])) == wanted
    script = "import skipstone; db = skipstone.connect('{db}')\n"
    script += "print(db.tables(), db.table('many').count())"
    assert lines(run([sys.executable], ["-c", script])) == ["['events', 'many', 'users'] 200"]


def test_a_lookup_fetches_little_and_its_profile_counts_it(run, s3):
    scans = json.loads(run(SKIPSTONE, [*LOOKUP, "--profile=json"]).stderr)["scans"]
    requests, fetched = (
        sum(each[key] for each in scans) for key in ("read_requests", "bytes_fetched")
    )
    # The rest are for the manifests and the deleted rows.
    assert requests < s3.requests <= requests + 4
    assert fetched < s3.bytes_sent < scans[0]["bytes_total"] / 4
    assert scans[0]["read_rounds"] <= 5


@pytest.mark.parametrize(
    "arguments",
    [
        ["load", "{db}/new", __file__],
        ["load", "{db}/events", __file__, "--append"],
        ["delete", "{db}/events", "--where", "true"],
        ["compact", "{db}/events"],
        ["demo", "{db}/demo"],
        ["load", "unwritten", __file__, "--rejects", "{db}/rejects"],
        ["scan", "{db}/users", "--output", "{db}/users.csv"],
    ],
)
def test_writing_is_refused(run, arguments):
    outcome = run(SKIPSTONE, arguments)
    assert outcome.returncode == 1 and "S3 is only read" in outcome.stderr
    assert not Path("s3:").exists()


def test_a_wrong_key_or_path_is_named(run):
    refused = run(SKIPSTONE, ["scan", "{db}/users"], AWS_SECRET_ACCESS_KEY="wrong")
    assert "AWS_SECRET_ACCESS_KEY" in refused.stderr
    assert "there is no table at s3://" in run(SKIPSTONE, ["scan", "{db}/nothing"]).stderr
    assert "there is no database at" in run(SKIPSTONE, ["sql", "{db}/no", "SHOW TABLES"]).stderr


@pytest.mark.parametrize(
    "name, value",
    [
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1 "),
        ("AWS_ACCESS_KEY_ID", "key\r"),
        ("AWS_SESSION_TOKEN", "token\n"),
        ("AWS_MAX_ATTEMPTS", "0"),
    ],
)
def test_a_malformed_variable_is_named(run, name, value):
    outcome = run(SKIPSTONE, ["scan", "{db}/users"], **{name: value})
    assert outcome.returncode == 1 and name in outcome.stderr and "panic" not in outcome.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["load", "unwritten", "{db}/ids.csv"],
        ["join", "{db}/events", "--semi", "{db}/ids.csv", "user_id"],
        ["sql", "{db}", "SELECT * FROM '{db}/ids.csv'"],
    ],
)
def test_files_must_be_local(run, arguments):
    assert "only tables are read from S3" in run(SKIPSTONE, arguments).stderr


@pytest.mark.parametrize("fault", list(Fault))
@pytest.mark.parametrize("first", [0, 4, 15, 30])
def test_a_server_that_goes_on_failing_gives_an_error(run, s3, fault, first):
    s3.fail(fault, range(first, EVER))
    outcome = run(SKIPSTONE, LOOKUP, AWS_TIMEOUT="200ms")
    cause = "is damaged" if fault == Fault.FLIP else "S3 failed"
    assert outcome.returncode == 1 and cause in outcome.stderr, outcome


@pytest.mark.parametrize("fault", [Fault.ERROR, Fault.STALL, Fault.CUT])
def test_a_passing_failure_changes_nothing(run, s3, local, fault):
    s3.fail(fault, range(10, 13))
    assert lines(run(SKIPSTONE, LOOKUP, AWS_TIMEOUT="1s")) == lines(run(SKIPSTONE, LOOKUP, local))


@pytest.mark.parametrize("fault", [Fault.ERROR, Fault.STALL])
def test_a_failure_under_an_executor_fails_the_query(run, s3, fault):
    lines(run([CLUSTER], ["local", "{db}", JOIN]))
    s3.fail(fault, range(s3.requests - 10, EVER))
    outcome = run([CLUSTER], ["local", "{db}", JOIN], AWS_TIMEOUT="200ms")
    assert outcome.returncode == 1 and "S3 failed" in outcome.stderr, outcome
    assert not outcome.stdout.splitlines()[1:]
