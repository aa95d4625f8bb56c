"""What did a run measure? These records, field for field, are also its JSON file."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, Self

from harness import tpch, workload
from harness.answers import Cell

SKIPSTONE = "skipstone"
# Skipstone with techniques turned off.
NO_FILTERS = "skipstone-no-filters"
ZONE_MAPS = "skipstone-zone-maps"
# Skipstone on a cluster: as it chooses, and made to shuffle, with filters and without.
CLUSTER = "cluster"
CLUSTER_SHUFFLED = "cluster-shuffled"
CLUSTER_UNFILTERED = "cluster-shuffled-no-filters"


class Mode(StrEnum):
    WARM = auto()
    COLD = auto()
    CLI = auto()
    TECHNIQUES = auto()
    SQL = auto()
    TPCH = auto()
    S3 = auto()
    CLUSTER = auto()

    @property
    def is_sql(self) -> bool:
        """Whether Skipstone is called through SQL from Python."""
        return self in (Mode.SQL, Mode.TPCH, Mode.S3)

    @property
    def queries(self) -> list[str]:
        """The queries that its globs choose from."""
        return list(tpch.QUERIES if self == Mode.TPCH else workload.queries())

    @property
    def globs(self) -> list[str]:
        """The queries that it runs by default."""
        return {
            Mode.WARM: ["*"],
            Mode.COLD: ["lookup_*_10", "lookup_*_1k"],
            Mode.CLI: ["lookup_*_10"],
            Mode.TECHNIQUES: workload.CORE,
            Mode.SQL: ["*"],
            Mode.TPCH: ["tpch_*"],
            Mode.S3: ["lookup_*_10"],
            Mode.CLUSTER: ["star_*"],
        }[self]


@dataclass
class Load:
    """One engine's tables so far. A size is 0 until all the tables that it counts are loaded."""

    version: str
    threads: int
    seconds_by_table: dict[str, float] = field(default_factory=dict)
    bytes: int = 0  # Of the core tables.
    extra_bytes: int = 0
    peak_memory_bytes: int | None = None
    build: str = ""


@dataclass(frozen=True)
class Measurement:
    """One query on one engine."""

    answer: list[str | None]  # Its one row or, in TPC-H, how many rows it has.
    times_ms: list[float]
    profile: dict[str, Any] | None = None  # Skipstone's, of its last run.
    bytes_read: list[int] = field(default_factory=list)  # From the disk or S3, in each run.
    requests: int = 0  # To S3, in the last run.
    row_sets: list[list[list[Cell]]] = field(default_factory=list)  # TPC-H's, until checked.
    fault: str = ""  # How those rows differed from DuckDB's.

    @property
    def median_ms(self) -> float:
        return statistics.median(self.times_ms)

    @property
    def median_bytes(self) -> float:
        return statistics.median(self.bytes_read)


@dataclass
class Results:
    started: str
    mode: Mode
    machine: str
    scale: float
    seed: int
    threads: int
    loads: dict[str, Load] = field(default_factory=dict)  # By engine; perhaps of an earlier run.
    queries: dict[str, dict[str, Measurement]] = field(default_factory=dict)  # By query, engine.
    cores_taken_by_others: dict[str, float] = field(default_factory=dict)  # While each engine ran.
    index_bytes: dict[str, int] = field(default_factory=dict)  # Skipstone's, by table.
    spawn_ms: float = 0  # Of `skipstone --version`, where processes are timed.

    @property
    def file_name(self) -> str:
        setting = f"scale{self.scale:g}-seed{self.seed}-threads{self.threads}"
        return f"{self.started}-{setting}-{self.mode}.json"

    def save(self, directory: Path) -> Path:
        directory.mkdir(exist_ok=True)
        (directory / self.file_name).write_text(json.dumps(asdict(self), indent=1))
        return directory / self.file_name

    @classmethod
    def read(cls, file: Path) -> Self:
        fields = json.loads(file.read_text())
        fields["mode"] = Mode(fields["mode"])
        fields["loads"] = {engine: Load(**load) for engine, load in fields["loads"].items()}
        fields["queries"] = {
            query: {engine: Measurement(**each) for engine, each in by_engine.items()}
            for query, by_engine in fields["queries"].items()
        }
        return cls(**fields)

    def disagreements(self) -> list[str]:
        """The queries to which some two engines gave different answers."""
        return [
            query
            for query, by_engine in self.queries.items()
            if len({tuple(measured.answer) for measured in by_engine.values()}) > 1
            or any(measured.fault for measured in by_engine.values())
        ]
