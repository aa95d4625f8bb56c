"""How is an engine loaded and timed? As a child process that prints a JSON line for each step.

Skipstone's binary and `worker.py` take the same commands, so one class drives both. Engines time
themselves, so starting the process is outside every figure.
"""

import hashlib
import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness import schema, work
from harness.results import SKIPSTONE, Load, Measurement
from harness.workload import BENCHES


@dataclass(frozen=True)
class Engine:
    name: str
    command: list[str]
    dataset: Path
    threads: int

    @property
    def database(self) -> Path:
        return self.dataset / self.name

    @property
    def load_record(self) -> Path:
        return self.dataset / f"{self.name}.json"

    def earlier_load(self) -> Load | None:
        """The load that made the present tables, if they can still be used."""
        if not (self.load_record.exists() and self.database.exists()):
            return None
        load = Load(**json.loads(self.load_record.read_text()))
        return load if load.version == self.version() and load.build == self.build() else None

    def build(self) -> str:
        """A peer's files go with its version; ours can change from one build to the next."""
        if self.name != SKIPSTONE:
            return ""
        return hashlib.sha256(Path(self.command[0]).read_bytes()).hexdigest()

    def load(self, afresh: bool) -> Load:
        """Loads the tables that are missing: the core ones first, so that their size is known."""
        load = None if afresh else self.earlier_load()
        if load is None:
            self.load_record.unlink(missing_ok=True)
            work.make_empty(self.database)
            load = Load(self.version(), self.threads, build=self.build())
        if not load.bytes:
            load.peak_memory_bytes = self.load_missing(schema.CORE, load)
            load.bytes = work.bytes_in(self.database)
            self.save(load)
        if not load.extra_bytes or schema.EXTRA.keys() - load.seconds_by_table.keys():
            self.load_missing(schema.EXTRA, load)
            load.extra_bytes = work.bytes_in(self.database) - load.bytes
            self.save(load)
        return load

    def load_missing(self, tables: Iterable[str], load: Load) -> int | None:
        """Records each table as it is done, and gives the most memory that the engine held."""
        csv = self.dataset / "csv"
        missing = sorted(set(tables) - load.seconds_by_table.keys())
        if not missing:
            return None
        work.note(f"Loading {len(missing)} tables into {self.name}")
        work.read_into_cache(csv / f"{table}.csv" for table in missing)
        usages: list[resource.struct_rusage] = []
        for record in self.records("load", str(csv), str(self.database), *missing, usages=usages):
            load.seconds_by_table[record["table"]] = record["seconds"]
            self.save(load)
        os.sync()  # Or the kernel would write these tables out while something else is timed.
        return usages[0].ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def save(self, load: Load) -> None:
        unfinished = self.load_record.with_suffix(".unfinished")
        unfinished.write_text(json.dumps(asdict(load), indent=1))
        unfinished.replace(self.load_record)

    def run(
        self, queries: list[str], repeats: int, *flags: str
    ) -> Iterator[tuple[str, Measurement]]:
        arguments = [str(self.database), *queries, f"--repeats={repeats}", *flags]
        for record in self.records("run", *arguments):
            yield record.pop("query"), Measurement(**record)

    def run_cold(self, queries: list[str], repeats: int) -> Iterator[tuple[str, Measurement]]:
        """Each run has a process of its own, so that no buffer pool or mapping survives."""
        for query in queries:
            runs = [run for _ in range(repeats) for _, run in self.run([query], 1, "--cold")]
            if any(run.answer != runs[0].answer for run in runs):
                raise SystemExit(f"error: {self.name} gave different answers to {query}")
            times_ms = [run.times_ms[0] for run in runs]
            bytes_read = [run.bytes_read[0] for run in runs]
            yield query, replace(runs[-1], times_ms=times_ms, bytes_read=bytes_read)

    def index_bytes(self) -> dict[str, int]:
        """By table. Only Skipstone can tell."""
        sizes = self.records("sizes", str(self.database))
        return {record["table"]: record["index_bytes"] for record in sizes}

    def version(self) -> str:
        return subprocess.check_output([*self.command, "version"], cwd=BENCHES, text=True).strip()

    def records(
        self, *arguments: str, usages: list[resource.struct_rusage] | None = None
    ) -> Iterator[dict[str, Any]]:
        """The child's lines. What it used of the machine is then added to `usages`."""
        command = [*self.command, *arguments, f"--threads={self.threads}", "--json"]
        with subprocess.Popen(command, cwd=BENCHES, stdout=subprocess.PIPE, text=True) as child:
            yield from map(json.loads, child.stdout or ())
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if usages is not None:
            usages.append(usage)
        if child.returncode != 0:
            raise subprocess.CalledProcessError(child.returncode, f"{self.name} {arguments[0]}")


def peer_command(python: Path, peer: str) -> list[str]:
    return [str(python), "-m", "harness.worker", peer]


def build(package: str) -> Path:
    """Builds a package for release, and gives its binary wherever Cargo has put it."""
    command = ["cargo", "build", "--release", "--package", package]
    output = subprocess.check_output(
        [*command, "--message-format=json-render-diagnostics"], cwd=BENCHES, text=True
    )
    paths = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(filter(None, paths)))
