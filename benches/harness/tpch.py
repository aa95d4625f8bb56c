"""What are TPC-H's 22 queries? The `tpchgen` crate's templates, with the validation parameters.

Every engine gets the same text. The templates leave out the row limits, so those are added here.
"""

import json
import re
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    parameters: str  # For :1, :2 and so on, between commas.
    order: tuple[int, ...] = ()  # Where the columns of its ORDER BY are in a row.
    limit: int | None = None


QUERIES = {
    "tpch_01": Query("90", (0, 1)),
    "tpch_02": Query("15,BRASS,EUROPE", (0, 2, 1, 3), 100),
    "tpch_03": Query("BUILDING,1995-03-15", (1, 2), 10),
    "tpch_04": Query("1993-07-01", (0,)),
    "tpch_05": Query("ASIA,1994-01-01", (1,)),
    "tpch_06": Query("1994-01-01,0.06,24"),
    "tpch_07": Query("FRANCE,GERMANY", (0, 1, 2)),
    "tpch_08": Query("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", (0,)),
    "tpch_09": Query("green", (0, 1)),
    "tpch_10": Query("1993-10-01", (2,), 20),
    "tpch_11": Query("GERMANY,{fraction:.12f}", (1,)),
    "tpch_12": Query("MAIL,SHIP,1994-01-01", (0,)),
    "tpch_13": Query("special,requests", (1, 0)),
    "tpch_14": Query("1995-09-01"),
    "tpch_15": Query("1996-01-01", (0,)),
    "tpch_16": Query("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", (3, 0, 1, 2)),
    "tpch_17": Query("Brand#23,MED BOX"),
    "tpch_18": Query("300", (4, 3), 100),
    "tpch_19": Query("Brand#12,Brand#23,Brand#34,1,10,20"),
    "tpch_20": Query("forest,1994-01-01,CANADA", (0,)),
    "tpch_21": Query("SAUDI ARABIA", (1, 0), 100),
    "tpch_22": Query("13,31,23,29,30,18,17", (0,)),
}
TABLES = ["lineitem", "orders", "customer", "part", "partsupp", "supplier", "nation", "region"]

VIEW = re.compile(r"create view (.*?\bas)\b(.*?);(.*?);\s*drop view .*", re.DOTALL)


def templates(bench_command: list[str]) -> list[str]:
    printed: list[str] = json.loads(subprocess.check_output([*bench_command, "tpch-queries"]))
    return printed


def texts(templates: list[str], scale: float, spare_rows: int = 0) -> dict[str, str]:
    """Each query's SQL by its name, with any limit raised by `spare_rows`."""
    pairs = zip(QUERIES.items(), templates, strict=True)
    return {name: fill(template, query, scale, spare_rows) for (name, query), template in pairs}


def fill(template: str, query: Query, scale: float, spare_rows: int) -> str:
    values = query.parameters.format(fraction=0.0001 / scale).split(",")
    sql = re.sub(r":(\d+)", lambda found: values[int(found[1]) - 1], template)
    sql = sql.replace(" day (3)", " day")  # The peers take no precision on an interval.
    sql = VIEW.sub(r"with \1 (\2) \3", sql.replace("revenue:s", "revenue0"))
    sql = sql.strip().removesuffix(";")
    return f"{sql}\nlimit {query.limit + spare_rows}" if query.limit else sql
