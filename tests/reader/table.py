"""Reads a Skipstone table from format-spec.md alone, as a check on it and a worked example.

    table = Table(Path("tests/fixtures/v1/encodings"))
    table.integers("frame")  # [None, ...]
    table.find("row", 2000)  # [(0, 3)]: segment 0, page 3

It takes no lock, so nothing may write to the table meanwhile.
"""

import struct
from collections.abc import Callable
from pathlib import Path
from zlib import crc32

import decode
import metadata
from cursor import Cursor, T, require
from hashes import hash_key
from indexes import bloom_may_hold, bloom_pages, has_bit
from metadata import BINARY, DECIMAL, TEXT, UINT64, Column, Entry, Pages, Type

VERSION = 1
BLOCK = 4096


def read_framed(path: Path, magic: bytes, parse: Callable[[Cursor], T]) -> T:
    data = path.read_bytes()
    require(len(data) >= 16 and data[:8] == magic, f"{path}: bad magic")
    require(Cursor(data[8:12]).fixed(4) == VERSION, f"{path}: unknown version")
    require(Cursor(data[-4:]).fixed(4) == crc32(data[:-4]), f"{path}: bad checksum")
    return Cursor(data[12:-4]).rest(parse)


def bias(stored: Type, wanted: Type) -> int:
    """What to add to a segment's key to get the table's value, or a decimal's digits."""
    for t in stored, wanted:
        is_integer = t.tag <= UINT64 or (t.tag == DECIMAL and t.precision <= 18)
        if not is_integer or t.scale != wanted.scale:
            raise NotImplementedError(f"reading {stored} as {wanted}")
    return 2**63 if stored.tag == UINT64 else 0


class Segment:
    def __init__(self, path: Path, entry: Entry) -> None:
        self.path, self.entry, self.data = path, entry, path.read_bytes()
        trailer = self.data[-40:]
        require(len(trailer) == 40 and trailer[32:] == b"SKIP.SGM", f"{path}: bad magic")
        segment_id, footer, self.body, version, crc = struct.unpack_from("<QQQII", trailer)
        require(version == VERSION, f"{path}: unknown version")
        require(crc == crc32(trailer[:28]), f"{path}: bad checksum of the trailer")
        size = self.body + 4 * -(-self.body // BLOCK) + 40
        require(size == len(self.data) == entry.size, f"{path}: wrong size")
        require(segment_id == entry.id, f"{path}: wrong id")
        rows, page_rows, columns = Cursor(self.read(slice(footer, self.body))).rest(metadata.footer)
        require(
            (rows, page_rows) == (entry.rows, entry.page_rows)
            and [c.type for c in columns] == [t for _, t in entry.columns],
            f"{path}: the footer disagrees with the entry",
        )
        # The footer has no column ids: the entry gives them, by position.
        self.columns = {i: c for (i, _), c in zip(entry.columns, columns, strict=True)}

    def read(self, extent: slice) -> bytes:
        require(extent.start <= extent.stop <= self.body, f"{self.path}: extent outside the body")
        for b in range(extent.start // BLOCK, -(-extent.stop // BLOCK)):
            block = self.data[b * BLOCK : min((b + 1) * BLOCK, self.body)]
            (stored,) = struct.unpack_from("<I", self.data, self.body + 4 * b)
            crc = crc32(block, (self.entry.id ^ b) % 2**32)
            require(crc == stored, f"{self.path}: bad checksum of block {b}")
        return self.data[extent]

    def values(self, pages: Pages, rows: int, page_rows: int) -> list[int | None]:
        return decode.pages(self.read(pages.data), self.read(pages.directory), rows, page_rows)

    def keys(self, column: Column) -> list[int | None]:
        values = self.values(column.pages, self.entry.rows, self.entry.page_rows)
        if column.dictionary is None:
            return values
        count, pages = column.dictionary
        entries = self.values(pages, count, 1024)
        require(all(v is None or 0 <= v < count for v in values), f"{self.path}: bad code")
        return [None if code is None else entries[code] for code in values]

    def find(self, column: Column, key: int | bytes) -> list[int]:
        pages = -(-self.entry.rows // self.entry.page_rows)
        if column.indexes is None:
            return list(range(pages))
        least, segment_filter, blooms = column.indexes
        bits, h = self.read(segment_filter), hash_key(key)
        if least is None:
            may_hold = bloom_may_hold(bits, h)
        else:
            may_hold = isinstance(key, int) and has_bit(bits, key - least)
        return bloom_pages(self.read(blooms), pages, h) if may_hold else []


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.columns, lists, newest = read_framed(path / "manifest", b"SKIP.TAB", metadata.manifest)
        entries = []
        for i in lists:
            entries += self.read_file(i, "list", b"SKIP.LST", metadata.segment_list)
        self.segments = [Segment(path / f"{e.id:016x}.seg", e) for e in entries + newest]

    def read_file(
        self, file_id: int, suffix: str, magic: bytes, parse: Callable[[Cursor], tuple[int, T]]
    ) -> T:
        path = self.path / f"{file_id:016x}.{suffix}"
        stored_id, value = read_framed(path, magic, parse)
        require(stored_id == file_id, f"{path}: wrong id")
        return value

    def deleted(self, entry: Entry) -> set[int]:
        if entry.deleted is None:
            return set()
        file_id, count = entry.deleted
        bitmaps = self.read_file(file_id, "del", b"SKIP.DEL", metadata.deletions)
        rows = Cursor(bitmaps.get(entry.id, b"")).rest(decode.roaring)
        require(len(rows) == count, f"segment {entry.id:016x}: wrong number of deleted rows")
        return rows

    def integers(self, name: str) -> list[int | None]:
        """The values of a column in the rows that are not deleted, with None for NULL."""
        column_id, wanted = self.columns[name]
        values: list[int | None] = []
        for segment in self.segments:
            rows: list[int | None] = [None] * segment.entry.rows
            if column := segment.columns.get(column_id):
                add = bias(column.type, wanted)
                rows = [None if key is None else key + add for key in segment.keys(column)]
            deleted = self.deleted(segment.entry)
            values += [value for row, value in enumerate(rows) if row not in deleted]
        return values

    def find(self, name: str, value: int | str) -> list[tuple[int, int]]:
        """The (segment, page) pairs that may hold a value, perhaps in a deleted row."""
        column_id, wanted = self.columns[name]
        found = []
        for number, segment in enumerate(self.segments):
            if column := segment.columns.get(column_id):
                # An index holds keys of the segment's type, which need not be the table's.
                if isinstance(value, int):
                    pages = segment.find(column, value - bias(column.type, wanted))
                elif column.type.tag in (TEXT, BINARY):
                    pages = segment.find(column, value.encode())
                else:
                    raise TypeError(f"{name} does not hold text")
                found += [(number, page) for page in pages]
        return found
