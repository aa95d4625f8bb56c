"""Python's values and collections on their way to the engine, and values on their way back."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from numbers import Integral
from typing import Any, Protocol
from uuid import UUID

from skipstone import _native
from skipstone._frames import prepare_stream
from skipstone.errors import InputError, QueryError


class ArrowStream(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or a Skipstone result."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


# An Arrow stream, a list for each column, a dict for each row, or one list of keys.
Rows = ArrowStream | Mapping[str, Iterable[object]] | Iterable[object]
Names = str | Iterable[str]

_PLAIN = (int, str, float, bytes, bool, type(None))


def names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def to_native(value: object) -> object:
    """`value` in one of the forms that the engine reads."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, date):
        return None if value != value else (value.isoformat(),)  # pandas' NaT
    if isinstance(value, Decimal) and value.is_finite():
        whole, _, fraction = f"{value:f}".partition(".")
        return int(whole + fraction), len(fraction)
    if isinstance(value, UUID):
        return str(value)
    kind = type(value).__name__
    if kind == "NAType":  # pandas
        return None
    # NumPy's `item` gives a time in nanoseconds, or a duration, as a plain number.
    if kind == "datetime64":
        return None if value != value else (str(value),)
    for method in ("item", "as_py"):  # The scalars of NumPy and pyarrow
        if hasattr(value, method) and kind != "timedelta64" and not getattr(value, "ndim", 0):
            plain = getattr(value, method)()
            if type(plain) is not type(value):
                return to_native(plain)
    raise InputError(f"{value!r} is not a number, text, bytes, a date or a timestamp")


def is_stream(rows: object) -> bool:
    return hasattr(rows, "__arrow_c_stream__")


def _is_list(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes)


def _lists_of(rows: list[Any], columns: list[str]) -> Mapping[str, list[Any]]:
    """The columns of a list of dicts, of tuples, or of bare values."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        fields = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in fields}
    if all(isinstance(row, tuple | list) and len(row) == len(columns) for row in rows):
        return {name: [row[at] for row in rows] for at, name in enumerate(columns)}
    if len(columns) > 1:
        raise InputError(f"each key must be a tuple of {', '.join(columns)}")
    if isinstance(rows[0], tuple | list):
        raise InputError("these rows have no column names: give a dict of lists or a list of dicts")
    return {columns[0]: rows}


def to_batches(rows: Any, columns: list[str]) -> _native.Batches:  # noqa: ANN401
    """`Rows` in memory. Bare values, or tuples of them, get the names in `columns`."""
    if is_stream(rows):
        return _native.Batches.of_stream(prepare_stream(rows), columns[0])
    return _native.Batches.of_lists(list(to_lists(rows, columns).items()))


def to_lists(rows: Any, columns: list[str]) -> dict[str, list[object]]:  # noqa: ANN401
    """`Rows` that are no Arrow stream, as lists of one length that the engine can read."""
    if not _is_list(rows):
        kind = type(rows).__name__
        raise InputError(f"rows are an Arrow table, a dict of lists or a list, and not {kind}")
    lists = rows if isinstance(rows, Mapping) else _lists_of(list(rows), columns)
    if not lists:
        raise InputError("these rows have no columns")
    for name, values in lists.items():
        if not _is_list(values) or isinstance(values, Mapping):
            raise InputError(f"column {name!r} must be a list, and not {type(values).__name__}")
    converted = {str(name): list(map(to_native, values)) for name, values in lists.items()}
    if len({len(values) for values in converted.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(values)}" for name, values in converted.items())
        raise InputError(f"the lists must have one length, but {lengths}")
    return converted


def example_of(type_name: str) -> object:
    """Some value that can be compared with a column of this type."""
    if type_name.startswith("timestamp"):
        zone = UTC if type_name.startswith("timestamptz") else None
        return to_native(datetime(2000, 1, 1, tzinfo=zone))
    others = {"text": "", "binary": b"", "boolean": False, "date": date(2000, 1, 1)}
    return to_native(others.get(type_name, 0))


def check_count(name: str, count: object, unit: str) -> None:
    """Refuses an option that is given, and is not a size."""
    if count is not None and not (isinstance(count, Integral) and 0 <= int(count) < 2**63):
        raise InputError(f"{name} is a number of {unit}, and not {count!r}")


def reader_of(type_name: str) -> Callable[[str], object] | None:
    """What turns the text of a column of this type into its values, unless they come as such."""
    if type_name.startswith("decimal"):
        return Decimal
    if type_name.startswith("timestamp"):
        return partial(_read_time, datetime)
    return partial(_read_time, date) if type_name == "date" else None


def _read_time(kind: type[date], text: str) -> date:
    try:
        return kind.fromisoformat(text)
    except ValueError:
        raise QueryError(
            f"Python's dates lie in the years 1 to 9999, and {text} does not: use to_arrow()"
        ) from None
