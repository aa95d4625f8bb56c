"""What a query gives: rows that any Arrow library can take, and a profile."""

import html
import json
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from skipstone import _native, _values
from skipstone._fork import check_process

_PREVIEW_ROWS = 10


@dataclass(frozen=True)
class Settings:
    """How a connection runs its queries."""

    threads: int | None
    memory_limit: int | None
    temp_dir: object
    runtime_filters: bool
    session: _native.Session | None = None
    """The SQL session whose time zone governs conditions."""


class Report:
    """A profile, or what `inspect` found: text for people, and fields for programs."""

    def __init__(self, text: str, fields: str) -> None:
        self._text = text
        self._fields: dict[str, Any] = json.loads(fields)

    def to_dict(self) -> dict[str, Any]:
        return self._fields

    def __getitem__(self, field: str) -> Any:  # noqa: ANN401
        return self._fields[field]

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class _StreamWithoutViews:
    """A run as an Arrow stream without view arrays, which many of pyarrow's kernels refuse."""

    run: _native.Run

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.run.stream(requested_schema, avoids_views=True)


class Result:
    """The rows of a query. It runs each time that they are read, on the same table versions."""

    def __init__(self, plan: _native.Query | _native.SqlQuery, settings: Settings) -> None:
        self._plan = plan
        self._settings = settings
        self._last_run: _native.Run | None = None

    def _run(self) -> _native.Run:
        run = self._last_run = self._start(self._plan)
        return run

    def _start(self, plan: _native.Query | _native.SqlQuery) -> _native.Run:
        check_process()
        return plan.execute(self._settings)

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._plan.columns()]

    @property
    def types(self) -> list[str]:
        return [type_name for _, type_name in self._plan.columns()]

    @property
    def profile(self) -> Report:
        """What the last run read and skipped. If there has been none, this makes one."""
        run = self._last_run
        if run is None:
            run = self._run()
            run.count()
        profile = run.profile()
        return Report(profile.text(), profile.json())

    def count(self) -> int:
        """How many rows there are."""
        return self._run().count()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        run = self._run()
        readers = [_values.reader_of(type_name) for _, type_name in run.columns()]
        while (columns := run.next_columns()) is not None:
            for at, read in enumerate(readers):
                if read:
                    columns[at] = [None if text is None else read(text) for text in columns[at]]
            yield from zip(*columns, strict=True)

    def fetchall(self) -> list[tuple[Any, ...]]:
        """Every row, as a tuple of Python values.

        Lists, structs, intervals and times of day are text here, and themselves in `to_arrow`.
        """
        return list(self)

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, or None if there is none. Each call runs the query anew."""
        return next(iter(self), None)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._run().stream(requested_schema, avoids_views=False)

    def _read_by(self, reader: Callable[["Result"], object]) -> object:
        try:
            return reader(self)
        except Exception:
            # If Ctrl-C was the cause, its signal is pending, and any call lets Python raise it.
            time.sleep(0)
            raise

    def to_arrow(self) -> Any:  # noqa: ANN401
        """The rows as a `pyarrow.Table`, with text as `large_string`."""
        read_table = import_module("pyarrow").table
        return self._read_by(lambda result: read_table(_StreamWithoutViews(result._run())))

    def to_pandas(self) -> Any:  # noqa: ANN401
        """The rows as a `pandas.DataFrame`, by way of pyarrow. Integers with NULLs stay exact."""
        table, pandas = self.to_arrow(), import_module("pandas")
        frame = table.to_pandas()
        for at, column in enumerate(table.columns):
            if column.null_count and import_module("pyarrow").types.is_integer(column.type):
                nullable = pandas.api.types.pandas_dtype(
                    str(column.type).title().replace("Ui", "UI")
                )
                frame.isetitem(at, nullable.__from_arrow__(column))
        return frame

    def to_polars(self) -> Any:  # noqa: ANN401
        """The rows as a `polars.DataFrame`."""
        return self._read_by(import_module("polars").DataFrame)

    def _preview(self) -> tuple[str, list[list[str]], str]:
        run = self._start(self._plan.limit(_PREVIEW_ROWS + 1))
        text, cells, has_more = run.preview(_PREVIEW_ROWS, shutil.get_terminal_size().columns)
        rows, columns = len(cells) - 2, len(cells[0])
        shape = f"{rows} row{'s' * (rows != 1)} of {columns} column{'s' * (columns != 1)}"
        return text, cells, f"The first {shape}" if has_more else shape

    def _is_explanation(self) -> bool:
        return isinstance(self._plan, _native.SqlQuery) and self.columns == ["plan_type", "plan"]

    def _explanation(self) -> str:
        """The plans that EXPLAIN gives, whole, and with their lines."""
        text = "\n\n".join(f"{kind}\n{plan}".rstrip() for kind, plan in self)
        return "".join(c if c == "\n" or c.isprintable() else repr(c)[1:-1] for c in text)

    def __repr__(self) -> str:
        if self._is_explanation():
            return self._explanation()
        text, _, footer = self._preview()
        return f"{text}\n\n{footer}" if self.columns else footer

    def _repr_html_(self) -> str:
        if self._is_explanation():
            return f"<pre>{html.escape(self._explanation())}</pre>"
        _, (names, types, *rows), footer = self._preview()

        def line(tag: str, cells: list[str]) -> str:
            shortened = (cell if len(cell) <= 80 else f"{cell[:79]}…" for cell in cells)
            return (
                f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in shortened)}</tr>"
            )

        body = "".join(line("td", row) for row in rows)
        head = line("th", names) + line("td", types)
        # The classes keep notebooks from reading dollar signs as mathematics.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<thead>{head}</thead><tbody>{body}</tbody></table><p>{footer}</p>"
