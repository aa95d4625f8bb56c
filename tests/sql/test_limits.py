"""Large statements give an answer or a refusal, and queries spill under a memory limit."""

import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import skipstone
from engines import connect_duckdb, connect_skipstone, find_difference, read_rows


def nest_sql(template, depth, innermost="k"):
    for _ in range(depth):
        innermost = template.format(innermost)
    return innermost


def chain_ctes(template, count):
    ctes = [f"c{index + 1} AS ({template.format(f'c{index}')})" for index in range(count)]
    return f"WITH c0 AS (FROM t), {', '.join(ctes)} SELECT count(*) FROM c{count}"


def count_where(condition):
    return f"SELECT count(*) FROM t WHERE {condition}"


LARGE_STATEMENTS = {
    "or_chain": (count_where(" OR ".join(f"k = {n}" for n in range(3000))), "2"),
    "and_chain": (count_where(" AND ".join(f"k + 1 <> {n}" for n in range(2, 1000))), "1"),
    "sum_chain": (count_where(" + ".join(["k"] * 200) + " > 0"), "2"),
    "nested_coalesce": (count_where(nest_sql("coalesce(nullif({}, 1), 2)", 10) + " = 2"), "2"),
    "cte_chain": (chain_ctes("SELECT k + 1 AS k FROM {}", 100), "3"),
    "too_many_ors": (count_where(" OR ".join(["k = 1"] * 30_000)), "ANDs and ORs"),
    "too_long_sum": (count_where(" + ".join(["k"] * 200_000) + " > 0"), "levels of nested"),
    "too_long_and_invalid": (count_where(" + ".join(["k"] * 200_000) + " +"), "Expected"),
    "too_many_casts": (count_where("k" + "::int" * 100_000 + " > 0"), "levels of nested"),
    "too_many_parentheses": (count_where(nest_sql("({})", 10_000) + " > 0"), "too deeply"),
    "too_many_unions": (" UNION ALL ".join(["SELECT 1"] * 50_000), "set operations"),
    "too_many_tables": ("SELECT 1 FROM " + ", ".join(["t"] * 5000), "tables and subqueries"),
    "doubling_ctes": (chain_ctes("FROM {0} UNION ALL FROM {0}", 60), "tables and subqueries"),
    "doubling_between": (
        count_where(nest_sql("({} BETWEEN false AND true)", 22, "k > 0")),
        "terms",
    ),
    "too_many_bytes": (count_where("k > 0" + " " * (16 << 20)), "bytes"),
}

# A thread with a small stack, in a process whose crash is not the test runner's.
RUN_STATEMENT = """
import sys, threading, skipstone
def run_statement():
    try:
        print(skipstone.connect(sys.argv[1]).sql(sys.stdin.read()).fetchone()[0])
    except skipstone.QueryError as error:
        print(error)
threading.stack_size(1 << 20)
threading.Thread(target=run_statement).start()
"""


@pytest.mark.parametrize("name", LARGE_STATEMENTS)
def test_large_statement_is_answered_or_refused(tmp_path, name):
    sql, expected = LARGE_STATEMENTS[name]
    skipstone.connect(tmp_path).load("t", {"k": [1, 2, -1]})
    command = [sys.executable, "-c", RUN_STATEMENT, tmp_path]
    output = subprocess.run(command, input=sql, capture_output=True, text=True, check=True).stdout
    assert output.strip() == expected if expected.isdigit() else expected in output


def test_select_star_returns_every_column_of_a_wide_table(tmp_path):
    database = skipstone.connect(tmp_path)
    database.load("t", pa.table({f"c{index}": [index, -index] for index in range(3000)}))
    result = database.sql("SELECT * FROM t WHERE c1 <> 0 ORDER BY c2 LIMIT 1")
    assert result.fetchall() == [tuple(range(0, -3000, -1))]


@pytest.fixture(scope="module")
def large_tables(tmp_path_factory):
    directory, reference = tmp_path_factory.mktemp("large"), connect_duckdb()
    for seed, name in enumerate(["t", "u"]):
        keys = np.random.default_rng(seed).permutation(120_000) + seed * 1000
        columns = {"k": keys, "g": keys % 3, "name": [f"{key:0100}" for key in keys]}
        connect_skipstone(directory).load(name, pa.table(columns))
        reference.from_arrow(pa.table(columns)).create(name)
    return directory, reference


SPILLING_QUERIES = {
    "sort": "SELECT k, name FROM t ORDER BY name",
    "groups": "SELECT count(*), sum(n) FROM (SELECT name, count(*) AS n FROM t GROUP BY name)",
    "distinct": "SELECT g, count(DISTINCT name), count(DISTINCT (k, g)), sum(k) FROM t GROUP BY g",
    "window": "SELECT sum(k * n) FROM (SELECT k, row_number() OVER (PARTITION BY g ORDER BY name) "
    "AS n FROM t)",
    "expression_join": "SELECT count(*), max(u.name) FROM t FULL JOIN u "
    "ON t.name || 'x' = u.name || 'x'",
    "mark_join": "SELECT count(*) FROM t WHERE k = 1 OR name IN (SELECT name FROM u)",
    "not_in": "SELECT count(*) FROM t WHERE k = 1001 OR name NOT IN (SELECT name FROM u)",
    "correlated_not_in": "SELECT count(*) FROM t WHERE name NOT IN "
    "(SELECT name FROM u WHERE u.k = t.k)",
}


@pytest.mark.parametrize("name", SPILLING_QUERIES)
def test_query_spills_with_the_same_rows(large_tables, tmp_path, name):
    (directory, reference), sql = large_tables, SPILLING_QUERIES[name]
    database = skipstone.connect(directory, threads=16, memory_limit=8 << 20, temp_dir=tmp_path)
    expected, actual = read_rows(reference.sql(sql).to_arrow_table()), read_rows(database.sql(sql))
    assert find_difference(expected, actual, is_ordered=name == "sort") is None


def test_step_that_cannot_spill_names_the_memory_limit(large_tables):
    database = skipstone.connect(large_tables[0], memory_limit=4 << 20)
    with pytest.raises(skipstone.QueryError, match="raise the memory limit"):
        database.sql("SELECT array_agg(name) FROM t").fetchall()


@pytest.mark.parametrize("call", ["arg_min(a, b)", "arg_max(a, b)", "regexp_extract(text, 'b+')"])
def test_suggested_replacement_gives_duckdb_result(tmp_path, call):
    rows = "(VALUES (1, 5, 'abbc'), (NULL, 9, 'x'), (3, NULL, NULL), (4, 7, 'a\nb')) v(a, b, text)"
    database = skipstone.connect(tmp_path)
    with pytest.raises(skipstone.QueryError) as error:
        database.sql(f"SELECT {call} FROM {rows}")
    replacement = re.sub(r".*?: write ", "", str(error.value)).replace("pattern", "b+")
    expected = connect_duckdb().execute(f"SELECT {call} FROM {rows}").fetchall()
    assert database.sql(f"SELECT {replacement} FROM {rows}").fetchall() == expected
