"""Asks a segment filter and page blooms about a key."""

from cursor import require
from hashes import GOLDEN, word

SALT = "47b6137b 44974d91 8824ad5b a2b7289d 705495c7 2df1424b 9efc4947 5c6bfb31"


def has_bit(bitmap: bytes, i: int) -> bool:
    return 0 <= i < 8 * len(bitmap) and bitmap[i // 8] >> i % 8 & 1 == 1


def bloom_may_hold(bloom: bytes, h: int) -> bool:
    high, low = divmod(h, 2**32)
    block = high * (len(bloom) // 32) >> 32
    return all(
        has_bit(bloom, 256 * block + 32 * w + (low * int(salt, 16) % 2**32 >> 27))
        for w, salt in enumerate(SALT.split())
    )


def bloom_pages(blooms: bytes, pages: int, h: int) -> list[int]:
    size = (pages + 7) // 8
    groups, spare = divmod(len(blooms), 32 * size)
    require(groups > 0 and spare == 0, "page blooms are not whole groups")
    high, low = divmod(h, 2**32)
    places = h * GOLDEN % 2**64 >> 32
    found = -1
    for j in range(8):
        group = (low + j // 2 * high) % 2**32 * groups >> 32
        bitmap = group * 32 + j % 2 * 16 + (places >> 4 * j) % 16
        found &= word(blooms, bitmap * size, size)
    return [page for page in range(pages) if found >> page & 1]
