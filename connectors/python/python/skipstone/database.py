"""A database: a directory of tables."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from skipstone import _native, _values
from skipstone._fork import check_process
from skipstone._frames import prepare_stream
from skipstone._values import Names, Rows
from skipstone.errors import InputError, StorageError
from skipstone.query import Join, Keys, Query, Table, build_side
from skipstone.result import Result, Settings

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class LoadReport:
    rows: int
    rejected_rows: int = 0
    notes: list[str] = field(default_factory=list)
    """What was guessed about the files, in words."""


@dataclass(frozen=True)
class _Layout:
    sort_by: list[str] | None
    index: list[str] | None
    page_rows: int | None
    segment_rows: int | None
    memory_limit: int | None


@dataclass(frozen=True)
class _Csv:
    types: list[tuple[str, str]] = field(default_factory=list)
    all_text: bool = False
    null: list[str] = field(default_factory=list)
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    rejects: StrPath | None = None
    skip: int | None = None
    trim: bool | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    keeps_empty_rows: bool | None = None


def _load_files(path: str, files: list[Path], mode: str, layout: _Layout, csv: _Csv) -> LoadReport:
    row_count, rejected_count, notes, messages = _native.load_files(path, files, mode, layout, csv)
    for message in messages:
        warnings.warn(message, stacklevel=3)
    return LoadReport(row_count, rejected_count, notes)


def _is_first(option: str, given: str | None, first: str, second: str) -> bool | None:
    if given not in (None, first, second):
        raise InputError(f"{option} is {first!r} or {second!r}, and not {given!r}")
    return None if given is None else given == first


def connect(
    directory: StrPath,
    *,
    threads: int | None = None,
    memory_limit: int | None = None,
    temp_dir: StrPath | None = None,
    runtime_filters: bool = True,
) -> "Database":
    """Opens the database in `directory`, making the directory if need be, or at an `s3://` path.

    Queries use `threads` threads, and spill to `temp_dir` past `memory_limit` bytes. The defaults
    are one a core, half the machine's memory, and the system's temporary directory.
    """
    if threads is not None and not 1 <= threads <= 1024:
        raise InputError(f"threads is from 1 to 1,024, and not {threads}")
    _values.check_count("memory_limit", memory_limit, "bytes")
    check_process()
    settings = Settings(threads, memory_limit, temp_dir, runtime_filters)
    if _native.is_remote(url := os.fspath(directory)):
        return Database(url.rstrip("/"), settings)
    path = Path(directory).absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot use {directory} as a database: {error.strerror}") from error
    return Database(path, settings)


class Database:
    """Made by `connect`. Threads can share it, and other processes can use the same tables.

    A process that was forked after a connection was made must not use Skipstone: spawn it instead.
    """

    def __init__(self, directory: Path | str, settings: Settings) -> None:
        self.directory = directory
        self._session = _native.Session(directory, settings)
        self._settings = replace(settings, session=self._session)
        self._tables = _native.TableCache()

    def __repr__(self) -> str:
        return f"<skipstone database at {self.directory} with tables {self.tables()}>"

    def _path(self, name: str) -> str:
        if name in ("", "..") or Path(name).name != name:
            raise InputError(f"{name!r} cannot name a table, which is one directory of a database")
        check_process()
        return f"{self.directory}/{name}"

    def _latest(self, name: str) -> _native.Table:
        return self._tables.open_table(self._path(name))

    def _layout(
        self,
        sort_by: Names | None,
        index: Names | None,
        page_rows: int | None,
        segment_rows: int | None,
    ) -> _Layout:
        _values.check_count("page_rows", page_rows, "rows")
        _values.check_count("segment_rows", segment_rows, "rows")
        order, indexed = (
            None if each is None else _values.names(each) for each in (sort_by, index)
        )
        return _Layout(order, indexed, page_rows, segment_rows, self._settings.memory_limit)

    def tables(self) -> list[str]:
        return _native.table_names(self.directory)

    def table(self, name: str) -> Table:
        """The latest version of a table."""
        return Table(self._latest(name), self._settings)

    def sql(self, query: str, /, **tables: Rows) -> Result:
        """A SQL query on the database's tables, on files named in quotes, and on `tables`.

        A plain list among `tables` has one column, of its own name.
        """
        check_process()
        for name, rows in tables.items():
            if isinstance(rows, int | float | str):
                raise InputError(
                    f"each keyword is a table, and SQL has no parameters: pass {name}=[{rows!r}], "
                    f"and write (SELECT {name} FROM {name})"
                )
        given = [(name, _values.to_batches(rows, [name])) for name, rows in tables.items()]
        plan = self._session.sql(query, given)
        for note in plan.notes():
            warnings.warn(note, stacklevel=2)
        return Result(plan, self._settings)

    def load(
        self,
        name: str,
        source: StrPath | Iterable[StrPath] | Rows,
        *,
        mode: Literal["create", "append", "replace"] = "create",
        column: str | None = None,
        sort_by: Names | None = None,
        index: Names | None = None,
        page_rows: int | None = None,
        segment_rows: int | None = None,
        types: Mapping[str, str] | None = None,
        all_text: bool = False,
        null: Names = (),
        header: bool | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        rejects: StrPath | None = None,
        skip: int | None = None,
        trim: bool | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        empty_rows: Literal["keep", "skip"] | None = None,
    ) -> LoadReport:
        """Makes, adds to or replaces a table, all at once or not at all.

        `source` is a CSV or Parquet file, a directory or a glob, a list of `Path`s, an Arrow table
        or stream, a dict of lists, a list of dicts, or a list of values for one `column`. The
        options from `types` on are for CSV. An ambiguous file gives a warning.
        """
        if delimiter is not None and len(delimiter) != 1:
            raise InputError(f"the delimiter is one character, and not {delimiter!r}")
        path, layout = self._path(name), self._layout(sort_by, index, page_rows, segment_rows)
        typed = list((types or {}).items())
        if not all(isinstance(type_name, str) for _, type_name in typed):
            raise InputError("types are given by name, as in types={'year': 'int32'}")
        _values.check_count("skip", skip, "lines")
        csv = _Csv(
            typed,
            all_text,
            _values.names(null),
            header,
            delimiter,
            encoding,
            rejects,
            skip,
            trim,
            _is_first("date_order", date_order, "dmy", "mdy"),
            _is_first("decimal", decimal, "comma", "point"),
            _is_first("empty_rows", empty_rows, "keep", "skip"),
        )
        if isinstance(source, str | os.PathLike):
            return _load_files(path, [Path(source)], mode, layout, csv)
        if _values.is_stream(source):
            rows = prepare_stream(source, column or name)
        else:
            if isinstance(source, Iterable) and not isinstance(source, Mapping) and not column:
                source = list(source)
                if source and all(isinstance(item, os.PathLike) for item in source):
                    files = [Path(item) for item in source if isinstance(item, os.PathLike)]
                    return _load_files(path, files, mode, layout, csv)
                if any(isinstance(item, str) for item in source):
                    raise InputError(
                        "a list of text could be files or values: give files as pathlib.Path, or "
                        "name the values' column with column='name'"
                    )
            rows = _values.to_batches(source, [column or name])
        if csv != _Csv():
            raise InputError("types, null, header and the like are for CSV files only")
        return LoadReport(_native.load_rows(path, rows, column or name, mode, layout))

    def delete(
        self,
        name: str,
        where: str | None = None,
        *,
        keys: Query | Rows | None = None,
        on: Keys = (),
    ) -> int:
        """Deletes the rows that meet `where` and have one of `keys`. Returns how many they were."""
        if where is None and keys is None:
            raise InputError("say which rows to delete, with where or keys; where='true' is all")
        if keys is None and on:
            raise InputError("on names the column of some keys: give keys too")
        table, join = self._latest(name), None
        if keys is not None:
            build, pairs = build_side(table.scan(), keys, on)
            join = Join(build, "semi", pairs)
        return table.delete(where, join, self._settings)

    def compact(
        self,
        name: str,
        *,
        sort_by: Names | None = None,
        index: Names | None = None,
        page_rows: int | None = None,
        segment_rows: int | None = None,
    ) -> None:
        """Merges small segments and removes deleted rows, or sorts and indexes the table anew.

        Warns if a table or a result that is still open keeps deleted rows on disk.
        """
        layout = self._layout(sort_by, index, page_rows, segment_rows)
        if warning := _native.compact(self._path(name), layout):
            warnings.warn(warning, stacklevel=2)

    def verify(self, name: str) -> list[str]:
        """Checks every checksum and index of a table. Returns all that is wrong with it."""
        return _native.verify(self._path(name))
