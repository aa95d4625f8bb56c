"""Reads bytes front to back: fixed-width integers, and postcard's primitives."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class FormatError(Exception):
    """The bytes are not what format-spec.md describes."""


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise FormatError(problem)


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        require(self.at <= len(self.data), "data ends early")
        return self.data[self.at - size : self.at]

    def fixed(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def bits(self, count: int) -> list[int]:
        return [byte >> i & 1 for byte in self.take((count + 7) // 8) for i in range(8)][:count]

    def uint(self) -> int:
        byte = self.fixed(1)
        return byte if byte < 128 else byte - 128 | self.uint() << 7

    def sint(self) -> int:
        zigzag = self.uint()
        return zigzag >> 1 ^ -(zigzag & 1)

    def blob(self) -> bytes:
        return self.take(self.uint())

    def many(self, item: Callable[["Cursor"], T]) -> list[T]:
        return [item(self) for _ in range(self.uint())]

    def maybe(self, item: Callable[["Cursor"], T]) -> T | None:
        return item(self) if self.fixed(1) else None

    def rest(self, item: Callable[["Cursor"], T]) -> T:
        """Reads a value that must use up the remaining bytes."""
        value = item(self)
        require(self.at == len(self.data), "bytes left over")
        return value
