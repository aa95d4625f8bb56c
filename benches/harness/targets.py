"""Does Skipstone meet its targets? They are set for scale 5. One not measured has no row."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from harness import figures, schema
from harness.results import CLUSTER_SHUFFLED, CLUSTER_UNFILTERED, SKIPSTONE, Mode, Results
from harness.tables import Row, ratio

# Queries: the mean speed-up that they must reach, the mean to aim for, and the least allowed.
SPEEDUPS = {
    "lookup_*": (10, 20, 2),
    "lookup_*_1k": (8, 20, None),
    "range_outages": (5, 20, None),
    "star_*": (4, 5, 1.5),
    "dense_*": (1.5, 2, 1),
}


@dataclass(frozen=True)
class Target:
    measure: str
    value: float
    must: float | None
    aim: float | None = None
    is_ceiling: bool = False
    unit: str = "x"

    def cell(self, bound: float | None) -> str:
        if bound is None:
            return ""
        met = self.value <= bound if self.is_ceiling else self.value >= bound
        return f"{bound:g}{self.unit}: {'met' if met else 'missed'}"

    def row(self) -> Row:
        return {
            "Target": self.measure,
            "Measured": ratio(self.value) if self.unit else f"{self.value:g}",
            "Must reach": self.cell(self.must),
            "Aim": self.cell(self.aim),
        }


def warm(results: Results) -> Iterator[Target]:
    for glob, (must, aim, least) in SPEEDUPS.items():
        if speedups := [figures.speedup(each) for each in figures.all_of(results, [glob])]:
            yield Target(f"`{glob}`, mean speed-up", geometric_mean(speedups), must, aim)
            if least:
                yield Target(f"`{glob}`, least speed-up", min(speedups), least)
    ours = results.loads[SKIPSTONE]
    if parquet := results.loads.get("duckdb-parquet"):
        bare = (ours.bytes - figures.index_bytes(results, schema.CORE)) / parquet.bytes
        title = "Core tables against Parquet with zstd"
        yield Target(f"{title}, without blooms", bare, 1, is_ceiling=True)
        yield Target(f"{title}, with blooms", ours.bytes / parquet.bytes, 1.2, 1, is_ceiling=True)
    if (duckdb := results.loads.get("duckdb")) and duckdb.threads == ours.threads:
        speedup = figures.load_seconds(duckdb) / figures.load_seconds(ours)
        yield Target("Loading, against DuckDB", speedup, 2, 3)


def cold(results: Results) -> Iterator[Target]:
    if queries := figures.all_of(results, Mode.COLD.globs):
        if "duckdb" in results.loads:
            fewer = geometric_mean(figures.fewer_bytes(each, "duckdb") for each in queries)
            yield Target("Cold lookups, fewer bytes than DuckDB", fewer, 10)
        fewer = geometric_mean(map(figures.fewer_bytes, queries))
        yield Target("Cold lookups, fewer bytes than any peer", fewer, None, 10)
        yield Target("Cold lookups, least speed-up", min(map(figures.speedup, queries)), 1)
    scans = map(figures.largest_scan, figures.all_of(results, ["lookup_*_10"]))
    if rounds := [1 + scan["read_rounds"] for scan in scans]:
        title = "10-key lookups, most dependent rounds of reads, with the manifest's"
        yield Target(title, max(rounds), 6, 4, is_ceiling=True, unit="")


def cli(results: Results) -> Iterator[Target]:
    if queries := figures.all_of(results, figures.SCATTERED_LOOKUPS):
        speedup = geometric_mean(map(figures.speedup, queries))
        yield Target("10 scattered keys as a whole process, against DuckDB's query", speedup, 10)


def sql(results: Results) -> Iterator[Target]:
    for glob, must in {"lookup_*": 5, "star_*": 3}.items():
        if speedups := [figures.speedup(each) for each in figures.all_of(results, [glob])]:
            yield Target(f"`{glob}` through SQL, mean speed-up", geometric_mean(speedups), must)


def tpch(results: Results) -> Iterator[Target]:
    bounds = {"datafusion": ("DataFusion on Parquet", 2, None), "duckdb": ("DuckDB", None, 2)}
    queries = figures.all_of(results, Mode.TPCH.globs)
    for peer, (title, must, aim) in bounds.items():
        if queries and peer in results.loads:
            speedup = figures.speedup_over(peer, queries)
            yield Target(f"TPC-H's queries, mean speed-up against {title}", speedup, must, aim)


def s3(results: Results) -> Iterator[Target]:
    if queries := figures.all_of(results, figures.SCATTERED_LOOKUPS):
        ratios = [figures.fewer_bytes(query) for query in queries]
        title = "10 scattered keys from S3, fewer bytes than DataFusion"
        yield Target(f"{title}, mean", geometric_mean(ratios), 10)
        yield Target(f"{title}, least", min(ratios), 10)


def cluster(results: Results) -> Iterator[Target]:
    if queries := figures.all_of(results, Mode.CLUSTER.globs):
        shuffled = figures.probe_bytes_shuffled
        least = min(
            shuffled(q, CLUSTER_UNFILTERED) / shuffled(q, CLUSTER_SHUFFLED) for q in queries
        )
        yield Target("`star_*`, fewer probe bytes shuffled with global filters, least", least, 10)


def table(runs: list[Results]) -> list[Row]:
    by_mode = {
        Mode.WARM: warm,
        Mode.COLD: cold,
        Mode.CLI: cli,
        Mode.SQL: sql,
        Mode.TPCH: tpch,
        Mode.S3: s3,
        Mode.CLUSTER: cluster,
    }
    compared = [run for run in runs if run.mode in by_mode and figures.is_compared(run)]
    return [target.row() for run in compared for target in by_mode[run.mode](run)]
