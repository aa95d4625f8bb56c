"""A forked process has the engine's thread pools and none of their threads, so it would hang."""

import os

from skipstone.errors import Error

_first_user: int | None = None


def check_process() -> None:
    """Refuses to go on in a fork of a process that had already used the engine."""
    global _first_user
    _first_user = _first_user or os.getpid()
    if _first_user != os.getpid():
        raise Error(
            "Skipstone cannot be used in a process forked from one that had connected. Use "
            "threads, or start processes with multiprocessing.get_context('spawn')"
        )
