"""Tables, and the scans, filters and joins that start from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from skipstone import _native, _values
from skipstone._values import Names, Rows
from skipstone.errors import InputError
from skipstone.result import Report, Result, Settings

How = Literal["inner", "left", "right", "full", "semi", "anti", "right_semi", "right_anti"]
# Names that both sides share, or each probe column with its build column.
Keys = Names | Mapping[str, str]


@dataclass(frozen=True)
class Join:
    """A join, as the engine reads it."""

    build: _native.Query
    how: str
    keys: list[tuple[str, str]]
    condition: str | None = None
    null_safe: bool = False
    not_in: bool = False


def build_side(
    probe: _native.Query, other: "Query | Rows", on: Keys
) -> tuple[_native.Query, list[tuple[str, str]]]:
    """`other` as a query, and `on` as pairs of a probe column and one of its columns."""
    keys = list(on.items()) if isinstance(on, Mapping) else [(k, k) for k in _values.names(on)]
    if not keys:
        raise InputError("a join needs a key: pass on='column'")
    if isinstance(other, Query):
        return other._query, keys
    columns = [build for _, build in keys]
    if _values.is_stream(other):
        return _native.Query.of_batches("keys", _values.to_batches(other, columns)), keys
    lists = _values.to_lists(other, columns)
    # A list with no value in it has no type. One more row, which is then cut off, lends it one.
    examples = {
        build: _values.example_of(probe.select([column]).columns()[0][1])
        for column, build in keys
        if build in lists and all(value is None for value in lists[build])
    }
    if examples:
        lists = {name: [*values, examples.get(name)] for name, values in lists.items()}
    query = _native.Query.of_batches("keys", _native.Batches.of_lists(list(lists.items())))
    return query.limit(len(lists[min(examples)]) - 1) if examples else query, keys


class Query(Result):
    """Rows of a table, filtered, joined and projected in the order written."""

    def __init__(self, query: _native.Query, settings: Settings) -> None:
        super().__init__(query, settings)
        self._query = query

    def _then(self, query: _native.Query) -> "Query":
        return Query(query, self._settings)

    def scan(
        self, select: Names | None = None, *, where: str | None = None, limit: int | None = None
    ) -> "Query":
        """The rows for which the SQL condition `where` is true: the first `limit`, in `select`."""
        query = self if where is None else self.filter(where)
        query = query if select is None else query.select(select)
        return query if limit is None else query.limit(limit)

    def filter(self, condition: str) -> "Query":
        """Keeps the rows for which a SQL condition is true."""
        return self._then(self._query.filter(condition))

    def select(self, *columns: Names) -> "Query":
        """Keeps these columns, in this order."""
        return self._then(self._query.select([n for some in columns for n in _values.names(some)]))

    def limit(self, rows: int) -> "Query":
        _values.check_count("limit", rows, "rows")
        return self._then(self._query.limit(rows))

    def alias(self, name: str) -> "Query":
        """Makes `name` the table name of all the columns so far."""
        return self._then(self._query.alias(name))

    def join(
        self,
        other: "Query | Rows",
        on: Keys,
        how: How = "inner",
        *,
        condition: str | None = None,
        null_safe: bool = False,
        not_in: bool = False,
    ) -> "Query":
        """Joins with a query, an Arrow table, a dict of lists, or a list of keys.

        `condition` is SQL that a pair must also meet. With `null_safe`, NULL matches NULL. With
        `not_in`, an anti join treats NULL as SQL's NOT IN does.
        """
        build, keys = build_side(self._query, other, on)
        return self._then(self._query.join(Join(build, how, keys, condition, null_safe, not_in)))

    def count(self) -> int:
        """How many rows there are. Only what the filters and joins need is decoded."""
        run = self._last_run = self._start(self._query.select([]))
        return run.count()


class Table(Query):
    """One version of a stored table. Ask the database again to see later changes."""

    def __init__(self, table: _native.Table, settings: Settings) -> None:
        super().__init__(table.scan(), settings)
        self._table = table

    def __len__(self) -> int:
        return self._table.row_count()

    def inspect(self, column: str | None = None, *, key: object = None) -> Report:
        """How the table is stored, and what would make it prune better.

        With a `column`, only that one; with a `key` too, which pages each index keeps for it.
        """
        if key is not None and column is None:
            raise InputError("say which column the key is of: inspect('column', key=...)")
        keyed = None if column is None or key is None else (column, _values.to_native(key))
        return Report(*self._table.inspect(column, keyed))
