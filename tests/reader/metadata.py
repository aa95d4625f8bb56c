"""Parses manifests, lists, deletions and footers, keeping the fields that this reader uses."""

from typing import NamedTuple

from cursor import Cursor, require

UINT64, DECIMAL, TIMESTAMP, TEXT, BINARY = 8, 11, 13, 14, 15


class Type(NamedTuple):
    tag: int
    precision: int = 0
    scale: int = 0  # or a timestamp's unit


class Entry(NamedTuple):
    id: int
    size: int
    rows: int
    page_rows: int
    columns: list[tuple[int, Type]]
    deleted: tuple[int, int] | None  # the deletion file's id, and how many rows


class Pages(NamedTuple):
    data: slice
    directory: slice


class Column(NamedTuple):
    type: Type
    pages: Pages
    dictionary: tuple[int, Pages] | None  # how many entries, and where
    indexes: tuple[int | None, slice, slice] | None  # an exact filter's min, the filter, the blooms


def type_(c: Cursor) -> Type:
    tag = c.uint()
    require(tag <= BINARY, f"unknown type {tag}")
    if tag == TIMESTAMP:
        unit, _time_zone = c.uint(), c.maybe(Cursor.blob)
        return Type(tag, scale=unit)
    return Type(tag, c.fixed(1), c.fixed(1)) if tag == DECIMAL else Type(tag)


def key(c: Cursor) -> int | bytes:
    return c.blob() if c.uint() else c.sint()


def zone(c: Cursor) -> object:
    return c.uint(), c.maybe(lambda c: (key(c), key(c)))


def extent(c: Cursor) -> slice:
    offset = c.uint()
    return slice(offset, offset + c.uint())


def entry_column(c: Cursor) -> tuple[int, Type]:
    column_id, stored, _zone, _indexed = c.uint(), type_(c), zone(c), c.fixed(1)
    return column_id, stored


def entry(c: Cursor) -> Entry:
    head = c.uint(), c.uint(), c.uint(), c.uint()
    return Entry(*head, c.many(entry_column), c.maybe(lambda c: (c.uint(), c.uint())))


def manifest(c: Cursor) -> tuple[dict[str, tuple[int, Type]], list[int], list[Entry]]:
    """Each column's id and type by name, the ids of the lists, and the entries that follow them."""
    _id, _rewrites, _page_rows, _segment_rows = c.uint(), c.uint(), c.uint(), c.uint()
    _indexed = c.many(Cursor.blob) if c.uint() == 2 else []
    _sort_by = c.many(Cursor.blob)
    columns = c.many(lambda c: (c.uint(), c.blob().decode(), type_(c)))
    _sketches, _zones = c.many(Cursor.blob), c.many(zone)
    return {name: (i, t) for i, name, t in columns}, c.many(Cursor.uint), c.many(entry)


def segment_list(c: Cursor) -> tuple[int, list[Entry]]:
    return c.uint(), c.many(entry)


def deletions(c: Cursor) -> tuple[int, dict[int, bytes]]:
    return c.uint(), dict(c.many(lambda c: (c.uint(), c.blob())))


def pages(c: Cursor) -> Pages:
    data, directory, _model = extent(c), extent(c), extent(c)
    _encodings = c.many(lambda c: (c.uint(), c.uint()))
    return Pages(data, directory)


def column(c: Cursor) -> Column:
    _name, stored, _zone, _distinct, _string_bytes = c.blob(), type_(c), zone(c), c.uint(), c.uint()
    values, _page_zones = pages(c), extent(c)
    dictionary = c.maybe(lambda c: (c.uint(), pages(c), extent(c)))
    indexes = c.maybe(lambda c: (c.sint() if c.uint() else None, extent(c), extent(c)))
    return Column(stored, values, dictionary[:2] if dictionary else None, indexes)


def footer(c: Cursor) -> tuple[int, int, list[Column]]:
    return c.uint(), c.uint(), c.many(column)
