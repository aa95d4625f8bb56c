"""Long work lets other threads run, Ctrl-C stops it, and a fork does not hang."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

# The signal comes from a Python thread, which can only send it if the work has let go of the GIL.
# Each piece of work is too long ever to end by itself.
INTERRUPTED = """
import signal, sys, threading
import pyarrow, skipstone

db = skipstone.connect(sys.argv[1], threads=2)
db.load("t", {{"k": [1] * 10_000}})
t = db.table("t")
join = t.join(t.alias("a"), "k").join(t.alias("b"), "k").join(t.alias("c"), "k")
sql = db.sql("SELECT sum(a.k + b.k + c.k) FROM t a, t b, t c")
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    {work}
except KeyboardInterrupt:
    print("stopped", db.tables(), db.sql("SELECT sum(k) FROM t").fetchall())
"""


@pytest.mark.parametrize(
    "work",
    [
        "join.count()",
        "sql.fetchall()",
        "sql.to_arrow()",
        "db.load('u', join)",
    ],
)
def test_ctrl_c_stops_work_and_leaves_the_database_usable(tmp_path, work):
    command = [sys.executable, "-c", INTERRUPTED.format(work=work), tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert ended.stdout == "stopped ['t'] [(10000,)]\n", ended.stderr


def test_a_forked_process_is_told_to_spawn(tmp_path):
    script = """
import multiprocessing, sys, skipstone
db = skipstone.connect(sys.argv[1])
child = multiprocessing.get_context("fork").Process(target=db.sql, args=["SELECT 1"], daemon=True)
child.start()
child.join(20)
"""
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "get_context('spawn')" in ended.stderr


def test_threads_share_a_database(shop):
    def counts(rows):
        [(by_sql,)] = shop.sql(f"SELECT count(*) FROM orders WHERE id < {rows}")
        return by_sql, shop.table("orders").join(range(rows), "id").count()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(counts, range(1, 21))) == [(n, n) for n in range(1, 21)]
