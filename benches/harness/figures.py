"""What do the measurements come to? The ratios that tables, targets and the chart share.

A speed-up is the fastest peer's time over Skipstone's, with that peer chosen query by query.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import geometric_mean
from typing import Any

from harness import schema, workload
from harness.results import CLUSTER_UNFILTERED, SKIPSTONE, Load, Measurement, Results

ByEngine = dict[str, Measurement]

# `l_orderkey` follows its table's order, so zone maps find those keys, in any engine.
SCATTERED_LOOKUPS = [f"lookup_{key}_10" for key in ("part", "user", "session", "sku")]


def peers(by_engine: ByEngine) -> list[Measurement]:
    return [measured for engine, measured in by_engine.items() if engine != SKIPSTONE]


def is_compared(results: Results) -> bool:
    """Whether Skipstone ran, and something else too."""
    return all(SKIPSTONE in each and peers(each) for each in results.queries.values())


def speedup(by_engine: ByEngine) -> float:
    return min(peer.median_ms for peer in peers(by_engine)) / by_engine[SKIPSTONE].median_ms


def speedup_over(peer: str, queries: list[ByEngine]) -> float:
    """The geometric mean, against one peer."""
    return geometric_mean(each[peer].median_ms / each[SKIPSTONE].median_ms for each in queries)


def fewer_bytes(by_engine: ByEngine, than: str | None = None) -> float:
    """How many times Skipstone's bytes a peer read: by default, the peer that read least."""
    others = [by_engine[than]] if than else peers(by_engine)
    return min(peer.median_bytes for peer in others) / by_engine[SKIPSTONE].median_bytes


def families(results: Results) -> dict[str, list[ByEngine]]:
    grouped = defaultdict(list)
    for query, by_engine in results.queries.items():
        grouped[f"{workload.family(query)}_*"].append(by_engine)
    return grouped


def all_of(results: Results, globs: list[str]) -> list[ByEngine]:
    """The queries that match, or none unless every one of them was run."""
    names = workload.matching(globs, results.mode.queries)
    return [results.queries[name] for name in names] if results.queries.keys() >= {*names} else []


def largest_scan(by_engine: ByEngine) -> dict[str, Any]:
    """Skipstone's counters for the query's largest table, which is the one worth pruning."""
    profile = by_engine[SKIPSTONE].profile if SKIPSTONE in by_engine else None
    scans: list[dict[str, Any]] = profile["scans"] if profile else []
    return max(scans, key=lambda scan: scan["pages_total"], default={})


def over_scans(by_engine: ByEngine, engine: str, counter: str, path: str | None = None) -> int:
    """The sum of a counter over the scans of one table or of all, those for filters included."""
    scans = (by_engine[engine].profile or {})["scans"]
    return sum(scan[counter] for scan in scans if path in (None, scan["path"]))


def probe_bytes_shuffled(by_engine: ByEngine, engine: str) -> int:
    """Of the table that shuffles the most without filters."""
    scans = (by_engine[CLUSTER_UNFILTERED].profile or {})["scans"]
    probe = max(scans, key=lambda scan: scan["bytes_shuffled"])
    return over_scans(by_engine, engine, "bytes_shuffled", probe["path"])


def bytes_read(by_engine: ByEngine, engine: str) -> int:
    return over_scans(by_engine, engine, "bytes_read")


def index_bytes(results: Results, tables: Iterable[str]) -> int:
    return sum(results.index_bytes.get(table, 0) for table in tables)


def load_seconds(load: Load, tables: Iterable[str] = schema.CORE) -> float:
    return sum(load.seconds_by_table[table] for table in tables)
