"""What is this machine, and is anything else using it? Only Linux answers the second."""

import os
import platform
import re
import time
from pathlib import Path


def cores() -> int:
    """Those this process may use, which under `taskset` are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def description() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.machine()} ({cores()} cores, {platform.system()})"


class Disturbance:
    """Watches the processor time of everything but this process and its finished children."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.start_seconds = _seconds_of_others()

    def cores_taken(self) -> float:
        """On average since the start. Under a second, the kernel's ticks are too coarse to tell."""
        elapsed = max(time.monotonic() - self.start, 1)
        return max(_seconds_of_others() - self.start_seconds, 0) / elapsed


def _seconds_of_others() -> float:
    stat = Path("/proc/stat")
    if not stat.exists():
        return 0
    user, nice, system = map(int, stat.read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
