"""Hashes keys: SplitMix64 for integers, and XXH3 for byte strings of up to 128 bytes."""

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
# The first 128 bytes of XXH3's default secret, which are all that such short strings use.
SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671f"
    "cb79e64eccc0e578825ad07dccff7221b8084674f743248ee03590e6813a264c"
    "3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364"
)


def hash_key(key: int | bytes) -> int:
    if isinstance(key, bytes):
        return xxh3(key)
    h = key + GOLDEN & MASK
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 & MASK
    h = (h ^ h >> 27) * 0x94D049BB133111EB & MASK
    return h ^ h >> 31


def word(data: bytes, at: int, size: int = 8) -> int:
    return int.from_bytes(data[at : at + size], "little")


def secret(at: int, size: int = 8) -> int:
    return word(SECRET, at, size) ^ word(SECRET, at + size, size)


def fold(a: int, b: int) -> int:
    return (a * b ^ a * b >> 64) & MASK


def xxh3(data: bytes) -> int:
    n = len(data)
    if n > 128:
        raise NotImplementedError("keys of over 128 bytes")
    if n <= 3:
        h = secret(56)
        if data:
            h = (data[-1] | n << 8 | data[0] << 16 | data[n // 2] << 24) ^ secret(0, 4)
        h = (h ^ h >> 33) * 0xC2B2AE3D27D4EB4F & MASK
        h = (h ^ h >> 29) * 0x165667B19E3779F9 & MASK
        return h ^ h >> 32
    if n <= 8:
        h = (word(data, 0, 4) << 32 | word(data, n - 4, 4)) ^ secret(8)
        h = (h ^ h << 49 ^ h >> 15 ^ h << 24 ^ h >> 40) * 0x9FB21C651E98DF25 & MASK
        h = (h ^ (h >> 35) + n) * 0x9FB21C651E98DF25 & MASK
        return h ^ h >> 28
    if n <= 16:
        low, high = word(data, 0) ^ secret(24), word(data, n - 8) ^ secret(40)
        h = n + int.from_bytes(low.to_bytes(8, "little"), "big") + high + fold(low, high)
    else:
        h = n * 0x9E3779B185EBCA87
        for i in range(0, (n + 1) // 2, 16):  # 16 bytes from each end, until they meet
            for at, salt in (i, 2 * i), (n - 16 - i, 2 * i + 16):
                mixed = word(data, at, 16) ^ word(SECRET, salt, 16)
                h += fold(mixed & MASK, mixed >> 64)
    h &= MASK
    h = (h ^ h >> 37) * 0x165667919E3779F9 & MASK
    return h ^ h >> 32
