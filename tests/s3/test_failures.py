"""Outages, error codes, unusual keys and unsupported URLs, against a mock S3 server.

Needs the `skipstone` package, and for the cluster's tests a built `skipstone-cluster`.
"""

import signal
import subprocess
import sys
import threading

import pytest
from mock_server import LIST, serve_objects
from test_s3 import CLUSTER, SKIPSTONE

import skipstone

DATABASE = "s3://tables/db"
TABLE = f"{DATABASE}/numbers"
SUM_QUERY = "SELECT sum(n) AS total FROM numbers"
SUM_OUTPUT = "total\n4950\n"
SLOW_DOWN = (503, "SlowDown")
CONNECT = f"import skipstone; db = skipstone.connect('{DATABASE}')\n"


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    root = tmp_path_factory.mktemp("bucket")
    skipstone.connect(root / "db").load("numbers", {"n": list(range(100))}, segment_rows=100)
    files = [path for path in root.rglob("*") if path.is_file()]
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


@pytest.fixture
def server(objects):
    with serve_objects(dict(objects)) as server:
        yield server


@pytest.fixture
def run_command(server, tmp_path):
    def run_command(*arguments, program=SKIPSTONE, **variables):
        environment = server.get_environment() | variables
        options = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run([*program, *arguments], env=environment, cwd=tmp_path, **options)

    return run_command


def fail_requests(server, pattern, failure, count=float("inf")):
    """Answers the first `count` requests that contain `pattern` with `failure`."""

    def choose_failure(request):
        match_count = sum(pattern in earlier for earlier in server.requests)
        return failure if pattern in request and match_count <= count else None

    server.choose_failure = choose_failure


@pytest.mark.parametrize(
    "failure", [(403, "SignatureDoesNotMatch"), (400, "ExpiredToken"), SLOW_DOWN]
)
@pytest.mark.parametrize(
    "pattern, arguments",
    [
        ("", ["sql", DATABASE, SUM_QUERY]),
        ("numbers/manifest", ["sql", DATABASE, SUM_QUERY]),
        (LIST, ["sql", DATABASE, "SHOW TABLES"]),
        (".seg", ["scan", TABLE]),
        ("manifest", ["verify", TABLE]),
        (".seg", ["verify", TABLE]),
        (".seg", ["inspect", TABLE]),
    ],
)
def test_failed_request_reports_error_code(server, run_command, failure, pattern, arguments):
    fail_requests(server, pattern, failure)
    result = run_command(*arguments, AWS_MAX_ATTEMPTS="1")
    assert result.returncode == 1 and f"{failure[1]}: Mock failure" in result.stderr, result
    assert "is a table" not in result.stderr and "damaged" not in result.stderr + result.stdout


@pytest.mark.parametrize(
    "failure, expected", [((301, "PermanentRedirect"), "region"), ((404, "NoSuchBucket"), "Bucket")]
)
def test_wrong_region_or_bucket_is_reported_without_retry(server, run_command, failure, expected):
    fail_requests(server, "", failure)
    result = run_command("sql", DATABASE, SUM_QUERY)
    assert result.returncode == 1 and expected in result.stderr, result
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "query", ["SHOW TABLES", "SELECT table_name FROM information_schema.tables"]
)
def test_listing_that_fails_after_connect_is_an_error(server, run_command, query):
    listing = f"{LIST} db/"
    server.choose_failure = lambda _: SLOW_DOWN if server.requests.count(listing) > 1 else None
    result = run_command("sql", DATABASE, query, AWS_MAX_ATTEMPTS="1")
    assert result.returncode == 1 and "SlowDown" in result.stderr, result


def test_listing_keeps_denied_table_and_fails_on_outage(server, run_command):
    fail_requests(server, "numbers/manifest", (403, "AccessDenied"))
    assert run_command("sql", DATABASE, "SHOW TABLES").stdout == "name\nnumbers\n"
    fail_requests(server, "numbers/manifest", SLOW_DOWN)
    assert "SlowDown" in run_command("sql", DATABASE, "SHOW TABLES", AWS_MAX_ATTEMPTS="1").stderr


def test_verify_reports_missing_segment_as_corruption(server, run_command):
    fail_requests(server, ".seg", (404, "NoSuchKey"))
    assert "is damaged: the file is missing" in run_command("verify", TABLE).stderr


@pytest.mark.parametrize(
    "pattern, failure", [("db/manifest", SLOW_DOWN), (LIST, SLOW_DOWN), (".seg", (0, ""))]
)
def test_transient_failure_is_retried_past_five_attempts(server, run_command, pattern, failure):
    fail_requests(server, pattern, failure, count=12)
    result = run_command("sql", DATABASE, SUM_QUERY)
    assert result.stdout == SUM_OUTPUT, result
    assert sum(pattern in request for request in server.requests) > 12


def test_endpoint_that_never_responds_gets_five_attempts(server, run_command):
    fail_requests(server, "", (0, ""))
    assert "S3 failed" in run_command("scan", TABLE).stderr
    assert len(server.requests) == 5


def test_persistent_outage_ends_in_an_error(server, run_command):
    fail_requests(server, ".seg", SLOW_DOWN)
    result = run_command("sql", DATABASE, SUM_QUERY)
    assert result.returncode == 1 and "SlowDown" in result.stderr, result


def test_prefix_that_is_no_table_is_not_listed(server, run_command):
    server.objects |= {f"db/logs/{index}.json": b"" for index in range(3000)}
    server.objects |= {f"db/{index}.csv": b"" for index in range(1500)}
    assert run_command("sql", DATABASE, "SHOW TABLES").stdout == "name\nnumbers\n"
    assert "there is no table" in run_command("scan", f"{DATABASE}/logs").stderr
    assert f"{LIST} db/logs/" not in server.requests and len(server.requests) < 15


def test_invalid_keys_are_skipped_in_listing(server, run_command):
    manifest = server.objects["db/numbers/manifest"]
    names = ["+first", *(f"t{index:02}" for index in range(20))]
    server.objects |= {f"db/{name}/manifest": manifest for name in names}
    invalid_keys = ["db//x", "db//y/z", "db/./x", "db/..", "db/t07\tcopy", "db/z\tcopy/x"]
    server.objects |= dict.fromkeys(invalid_keys, b"")
    result = run_command("sql", DATABASE, "SHOW TABLES")
    assert result.stdout.split() == ["name", *sorted([*names, "numbers"])], result


@pytest.mark.parametrize(
    "pattern, script",
    [
        ("db/manifest", CONNECT),
        ("numbers/manifest", CONNECT + "db.tables()"),
        ("numbers/manifest", CONNECT + "db.table('numbers')"),
        ("numbers/manifest", CONNECT + f"db.sql('{SUM_QUERY}')"),
        (".seg", CONNECT + "db.table('numbers').filter('n <> 7').count()"),
        (".seg", CONNECT + f"db.sql('{SUM_QUERY}').fetchall()"),
    ],
)
def test_ctrl_c_interrupts_pending_request(server, pattern, script):
    is_pending, is_released = threading.Event(), threading.Event()

    def block_request(request):
        if pattern in request:
            is_pending.set()
            is_released.wait()
            return (0, "")

    server.choose_failure = block_request
    # A shell starts background jobs with SIGINT ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n" + script
    environment = server.get_environment() | {"AWS_TIMEOUT": "1h"}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert is_pending.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            process.kill()
            is_released.set()


@pytest.mark.parametrize("url", ["gs://bucket/db", "s3a://bucket/db", "gs:/bucket/db"])
def test_unsupported_scheme_is_refused(server, run_command, tmp_path, url):
    (tmp_path / "rows.csv").write_text("n\n1\n")
    results = [
        run_command("load", f"{url}/t", "rows.csv"),
        run_command("scan", f"{url}/t"),
        run_command("sql", url, "SHOW TABLES"),
        run_command(
            "-c", f"import skipstone; skipstone.connect('{url}')", program=[sys.executable]
        ),
    ]
    assert all(":// is not supported" in result.stderr for result in results), results
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"] and not server.requests


def test_pathlib_path_of_s3_url_reads_s3(run_command, tmp_path):
    script = f"import pathlib, skipstone; db = skipstone.connect(pathlib.Path('{DATABASE}'))\n"
    result = run_command(
        "-c", script + "print(db.table('numbers').count())", program=[sys.executable]
    )
    assert result.stdout == "100\n" and not list(tmp_path.iterdir()), result


def test_cluster_retries_task_after_failed_read(server, run_command):
    fail_requests(server, ".seg", SLOW_DOWN, count=2)
    result = run_command("local", DATABASE, SUM_QUERY, program=[CLUSTER], AWS_MAX_ATTEMPTS="1")
    assert result.stdout == SUM_OUTPUT, result


def test_cluster_reports_read_that_fails_in_every_attempt(server, run_command):
    fail_requests(server, ".seg", (403, "AccessDenied"))
    result = run_command("local", DATABASE, SUM_QUERY, program=[CLUSTER])
    assert result.stderr.startswith("error: on an executor: cannot read s3://tables/db/"), result
    assert "AccessDenied" in result.stderr and result.stderr.endswith("the bucket's policy\n")
