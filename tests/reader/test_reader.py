"""Runs the reader over the frozen version 1 tables."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from cursor import FormatError
from hashes import hash_key
from indexes import bloom_pages
from table import Table

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
ROWS, PAGE_ROWS, PAGES = 4200, 512, 9


def signed(n):
    return (n + 2**63) % 2**64 - 2**63


def mix(n):
    odd = signed((n + 1) * 0x2545F4914F6CDD1D)
    return signed((odd ^ odd >> 29) * 0x5851F42D4C957F2D)


INTEGERS = {
    "row": lambda row: row,
    "constant": lambda row: None if row // 1024 == 1 else row // 1024,
    "frame": lambda row: mix(row) >> 44 if row % 50 else None,
    "full_width": lambda row: mix(row) % 2**64 if row >= 4096 else None,
    "stepped": lambda row: (mix(row) >> 54) * 25,
    "delta": lambda row: -row * 50 + (mix(row) >> 59),
    "runs": lambda row: row // 23 * 37 % 251,
    "int_codes": lambda row: mix(mix(row) % 1100),
}
COLUMNS = INTEGERS | {
    "text_codes": lambda row: f"customer/é/{mix(mix(row) % 1100) >> 48}",
    "template": lambda row: f"id-{mix(row) % 2**64 >> 40:06x}",
}
# Values like an indexed column's own, most of which it does not hold.
OTHERS = {
    "row": lambda n: n - 1000 if n < 1000 else n + ROWS - 1000,
    "frame": lambda n: mix(ROWS + n) >> 44,
    "int_codes": lambda n: mix(1100 + n),
    "text_codes": lambda n: f"customer/é/{mix(1100 + n) >> 48}",
    "template": lambda n: COLUMNS["template"](ROWS + n),
}


@pytest.fixture(scope="module")
def encodings():
    return Table(FIXTURES / "encodings")


def pages_by_value(name):
    pages = defaultdict(set)
    for row in range(ROWS):
        pages[COLUMNS[name](row)].add((0, row // PAGE_ROWS))
    pages.pop(None, None)
    return pages


@pytest.mark.parametrize("name", INTEGERS)
def test_every_integer_encoding(encodings, name):
    assert encodings.integers(name) == [INTEGERS[name](row) for row in range(ROWS)]


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("kind", ["int", "uint"])
def test_every_integer_type(kind, bits):
    table, name = Table(FIXTURES / "types"), f"{kind}{bits}"
    least = -(2 ** (bits - 1)) if kind == "int" else 0
    greatest = least + 2**bits - 1
    assert table.integers(name) == [least, 7, None, greatest]
    found = [table.find(name, value) for value in (least, 7, greatest, 8)]
    assert found == [[(0, 0)], [(0, 0)], [(0, 1)], []]


def test_lists_widening_and_deletions():
    table = Table(FIXTURES / "history")
    assert len(table.segments) == 66
    assert table.integers("n") == [n for n in range(130) if n % 7] + [2**40, 2**40 + 1]


def test_sloped_runs_under_another_types_keys_and_large_deletions():
    table = Table(FIXTURES / "changes")
    kept = [*range(0, 9216, 2), *range(9216, 10_000), *range(11_000, 12_000)]
    assert table.integers("count") == [n // 23 * 1000 + n // 23 % 3 for n in kept] + [2**64 - 1]
    assert [table.find("count", value) for value in (100_001, 2**64 - 1)] == [[(0, 2)], [(2, 0)]]


@pytest.mark.parametrize("name", OTHERS)
def test_a_stored_key_gives_its_pages_and_few_others(encodings, name):
    stored, extra = pages_by_value(name), 0
    for value, pages in stored.items():
        found = set(encodings.find(name, value))
        assert found >= pages
        extra += len(found - pages)
    without = sum(PAGES - len(pages) for pages in stored.values())
    assert extra < without / 500


@pytest.mark.parametrize("name", OTHERS)
def test_an_absent_key_seldom_gives_a_page(encodings, name):
    absent = {OTHERS[name](n) for n in range(2000)} - pages_by_value(name).keys()
    assert len(absent) > 1900
    assert sum(bool(encodings.find(name, value)) for value in absent) <= 2


@pytest.mark.parametrize("name", ["row", "frame"])  # an exact filter, and a bloom
def test_the_segment_filter_stops_keys_that_the_page_blooms_pass(encodings, name):
    (segment,) = encodings.segments
    _, _, extent = segment.columns[encodings.columns[name][0]].indexes
    blooms = segment.read(extent)
    absent = range(2**20, 2**20 + 10_000)
    passed = [key for key in absent if bloom_pages(blooms, PAGES, hash_key(key))]
    assert 10 < len(passed) < 100
    assert sum(bool(encodings.find(name, key)) for key in passed) <= 2


def test_without_an_index_every_page_may_hold_a_key(encodings):
    assert encodings.find("delta", 1) == [(0, page) for page in range(PAGES)]


@pytest.mark.parametrize(
    "file", ["manifest", "18dcd0945ec00001.del", "18dcd0945ec00002.list", "2954296471100001.seg"]
)
def test_a_flipped_byte_is_reported(tmp_path, file):
    copy = shutil.copytree(FIXTURES / "history", tmp_path / "history")
    good = (copy / file).read_bytes()
    size = len(good)
    # Every field of the framing and the trailer, and a sample of what lies between.
    for at in {0, 8, *range(12, size, size // 8), *range(size - 44, size, 4)}:
        (copy / file).write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        with pytest.raises(FormatError, match=file):
            Table(copy).integers("n")


def test_a_flipped_byte_is_reported_when_its_block_is_read(tmp_path, encodings):
    copy = shutil.copytree(FIXTURES / "encodings", tmp_path / "encodings")
    (segment,) = encodings.segments
    at = segment.columns[encodings.columns["frame"][0]].pages.data.stop - 1
    data = bytearray(segment.data)
    data[at] ^= 1
    (copy / segment.path.name).write_bytes(data)
    table = Table(copy)
    assert table.integers("int_codes") == encodings.integers("int_codes")
    with pytest.raises(FormatError, match=f"checksum of block {at // 4096}$"):
        table.integers("frame")


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        # From the spec.
        (0, 0xE220A8397B1DCDAF),
        (1, 0x910A2DEC89025CC1),
        (-1, 0xE4D971771B652C20),
        (-(2**63), 0x481EC0A212A9F3DB),
        (b"", 0x2D06800538D394C2),
        (b"a", 0xE6C632B61E964E1F),
        (b"skipstone", 0x949D3B46C6385212),
        # From the xxhash package, for the lengths that take other paths.
        (bytes(range(6)), 0xA6584D1D9A6AE704),
        (bytes(range(17)), 0x9EF341A99DE37328),
        (bytes(range(33)), 0xE68C56BA88991E58),
        (bytes(range(128)), 0x85C6174C7FF4C46B),
    ],
)
def test_hashes(key, expected):
    assert hash_key(key) == expected
