"""How is a peer's run made cold, and what did it really read from the disk? Only Linux tells.

The page cache drops a file's pages on request, except those that are dirty or mapped. Caches below
the kernel, such as a hypervisor's, are out of reach.
"""

import os
from contextlib import suppress
from pathlib import Path


def evict(directory: Path) -> None:
    for path in filter(Path.is_file, directory.rglob("*")):
        # ClickHouse removes files of its own in the background.
        with suppress(FileNotFoundError), path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_read() -> int:
    """What the kernel has fetched from storage for this process so far, read-ahead included."""
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["read_bytes"])
