"""Decodes integer blocks, pages of them, and Roaring bitmaps."""

from functools import partial
from itertools import accumulate, pairwise

from cursor import Cursor, require

RUNS = 4


def frame(c: Cursor, tag: int, count: int) -> list[int]:
    width, base = c.fixed(1), c.fixed(8, signed=True)
    require(tag <= 3 and (width <= 56 or width == 64), f"bad frame: tag {tag}, width {width}")
    step = c.fixed(8, signed=True) if tag & 1 else 1
    slope = c.fixed(8, signed=True) if tag & 2 else 0
    packed = c.fixed((count * width + 7) // 8)
    offsets = ((packed >> i * width) % 2**width for i in range(count))
    return [wrap(base + step * (o + (wrap(slope * i) >> 10))) for i, o in enumerate(offsets)]


def wrap(n: int) -> int:
    return (n + 2**63) % 2**64 - 2**63


def block(c: Cursor, count: int) -> list[int]:
    """An integer block, but not a scaled one, which only floats have."""
    tag = c.fixed(1)
    if tag != RUNS:
        return frame(c, tag, count)
    starts = c.bits(count)
    require(starts[0] == 1, "row 0 starts no run")
    values = frame(c, c.fixed(1), sum(starts))
    return [values[run - 1] for run in accumulate(starts)]


def page(c: Cursor, count: int) -> list[int | None]:
    kind = c.fixed(1)
    require(kind <= 2, f"unknown kind of page {kind}")
    if kind == 2:
        return [None] * count
    present = c.bits(count) if kind == 1 else [1] * count
    return [value if has else None for value, has in zip(block(c, count), present, strict=True)]


def pages(data: bytes, directory: bytes, rows: int, page_rows: int) -> list[int | None]:
    counts = [min(page_rows, rows - first) for first in range(0, rows, page_rows)]
    ends = Cursor(directory).rest(partial(block, count=len(counts)))
    values = []
    for count, (start, end) in zip(counts, pairwise([0, *ends]), strict=True):
        values += Cursor(data[start:end]).rest(partial(page, count=count))
    return values


def roaring(c: Cursor) -> set[int]:
    """The members of a 32-bit Roaring bitmap in its portable form."""
    cookie = c.fixed(4)
    has_runs = cookie % 2**16 == 12347
    require(has_runs or cookie == 12346, "not a Roaring bitmap")
    count = (cookie >> 16) + 1 if has_runs else c.fixed(4)
    is_runs = c.bits(count) if has_runs else [0] * count
    containers = [(c.fixed(2) << 16, c.fixed(2) + 1, runs) for runs in is_runs]
    if not has_runs or count >= 4:
        c.take(4 * count)  # the containers' offsets, needed only to seek
    members: set[int] = set()
    for high, size, runs in containers:
        if runs:
            for _ in range(c.fixed(2)):
                first = high + c.fixed(2)
                members.update(range(first, first + c.fixed(2) + 1))
        elif size > 4096:
            members.update(high + i for i, bit in enumerate(c.bits(2**16)) if bit)
        else:
            members.update(high + c.fixed(2) for _ in range(size))
    return members
