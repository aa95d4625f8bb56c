"""An empty database, and a small shop that both Skipstone and DuckDB hold."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
import pyarrow as pa
import pytest

import skipstone


@pytest.fixture
def db(tmp_path: Path) -> skipstone.Database:
    return skipstone.connect(tmp_path / "db")


@pytest.fixture(scope="session")
def shop_tables() -> dict[str, pa.Table]:
    """Orders lie in the order of `id`, with `customer` scattered, and NULL keys on both sides."""
    random, ids = Random(7), range(20_000)
    orders = {
        "id": ids,
        "customer": [None if n % 97 == 0 else random.randrange(5_000) for n in ids],
        "day": [date(2024, 1, 1) + timedelta(n // 100) for n in ids],
        "total": [Decimal(random.randrange(10_000)) / 100 for _ in ids],
        "status": [random.choice(["new", "paid", "sent", None]) for _ in ids],
    }
    keys = [*range(1_000, 5_500), None]
    customers = {
        "customer": keys,
        "name": [f"name {key}" for key in keys],
        "city": [random.choice(["Oslo", "Lima", "Köln", None]) for _ in keys],
    }
    return {"orders": pa.table(orders), "customers": pa.table(customers)}


@pytest.fixture(scope="session")
def shop(
    tmp_path_factory: pytest.TempPathFactory, shop_tables: dict[str, pa.Table]
) -> skipstone.Database:
    """Orders take 200 pages. No test may change it."""
    shop = skipstone.connect(tmp_path_factory.mktemp("shop"), threads=2)
    for name, table in shop_tables.items():
        shop.load(name, table, page_rows=100, index="customer")
    return shop


@pytest.fixture(scope="session")
def assert_as_duckdb(shop_tables: dict[str, pa.Table]) -> Callable[[Iterable[object], str], None]:
    """Checks that some rows are, in any order, DuckDB's answer to a query on the shop."""
    duck = duckdb.connect(config={"threads": 1})
    for name, table in shop_tables.items():
        duck.from_arrow(table).create(name)

    def check(rows: Iterable[object], sql: str) -> None:
        assert Counter(rows) == Counter(duck.sql(sql).fetchall())

    return check
