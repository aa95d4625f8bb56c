"""Runs the sqllogictest scripts. DuckDB must give each expected result too.

DuckDB runs `CREATE TABLE`, and Skipstone loads its rows. `onlyif skipstone` marks a refusal or an
extension.
"""

import re
from pathlib import Path

import pyarrow as pa
import pytest

import skipstone
from engines import connect_duckdb, connect_skipstone

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.slt"))


def format_value(value, type_letter):
    if value is None:
        return "NULL"
    if type_letter == "R":
        return f"{float(value):.12g}"
    return str(value).lower() if isinstance(value, bool) else str(value) or "(empty)"


def format_rows(table, type_letters, is_sorted):
    columns = zip(table.columns, type_letters, strict=True)
    cells = [
        [format_value(value, letter) for value in column.to_pylist()] for column, letter in columns
    ]
    lines = [" ".join(row) for row in zip(*cells, strict=True)]
    return sorted(lines) if is_sorted else lines


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script_gives_expected_results(script, tmp_path):
    database, reference = connect_skipstone(tmp_path), connect_duckdb()
    text = re.sub(r"(?m)^#.*\n", "", script.read_text(encoding="utf-8"))
    failures = []
    for record in text.strip().split("\n\n"):
        is_shared = not record.startswith("onlyif skipstone\n")
        header, _, body = record.removeprefix("onlyif skipstone\n").partition("\n")
        sql, _, expected = body.partition("\n----")
        kind, argument, *rest = header.split(" ", 2)
        if created := re.match(r"CREATE TABLE (\w+)", sql):
            reference.execute(f"SET arrow_lossless_conversion = true; {sql}")
            rows = reference.table(created[1]).to_arrow_table()
            reference.execute("RESET arrow_lossless_conversion")
            database.load(created[1], rows, **({"page_rows": 2} if len(rows) < 100 else {}))
        elif argument == "error":
            with pytest.raises(skipstone.QueryError, match=rest[0]):
                database.sql(sql).fetchall()
        elif kind == "statement":
            database.sql(sql)
            reference.execute(sql)
        else:
            results = {"skipstone": pa.table(database.sql(sql))}
            if is_shared:
                results["duckdb"] = reference.sql(sql).to_arrow_table()
            for engine, table in results.items():
                actual = format_rows(table, argument, rest == ["rowsort"])
                if actual != expected.splitlines()[1:]:
                    failures.append(f"{engine}: {sql}\ngave {actual}")
    assert not failures, "\n".join(failures)
