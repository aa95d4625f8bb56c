"""What tables do results make? Each is a list of rows, and is empty if it was not measured."""

from collections.abc import Callable
from statistics import geometric_mean

from harness import figures, schema, workload
from harness.figures import ByEngine
from harness.results import (
    CLUSTER,
    CLUSTER_SHUFFLED,
    CLUSTER_UNFILTERED,
    NO_FILTERS,
    SKIPSTONE,
    ZONE_MAPS,
    Results,
)

Row = dict[str, str]

TITLES = {
    SKIPSTONE: "Skipstone",
    "duckdb": "DuckDB",
    "duckdb-art": "DuckDB, ART",
    "duckdb-parquet": "DuckDB, Parquet",
    "clickhouse": "ClickHouse",
    "datafusion": "DataFusion",
    "polars": "Polars",
}


def number(value: float) -> str:
    return f"{value:,.{3 if value < 0.1 else 2 if value < 10 else 1 if value < 100 else 0}f}"


def ratio(value: float) -> str:
    return f"{number(value)}x"


def mebibytes(size: float) -> str:
    return number(size / 2**20)


def mean_ms(queries: list[ByEngine], engine: str) -> float:
    return geometric_mean(by_engine[engine].median_ms for by_engine in queries)


def by_query(results: Results, heading: str, cells: Callable[[list[ByEngine]], Row]) -> list[Row]:
    return [{heading: f"`{name}`", **cells([each])} for name, each in results.queries.items()]


def by_query_with_mean(
    results: Results, heading: str, cells: Callable[[list[ByEngine]], Row]
) -> list[Row]:
    mean = {heading: "Geometric mean", **cells(list(results.queries.values()))}
    return [*by_query(results, heading, cells), mean]


def by_family(results: Results, heading: str, cells: Callable[[list[ByEngine]], Row]) -> list[Row]:
    families = figures.families(results).items()
    return [{heading: f"`{name}`", **cells(queries)} for name, queries in families]


def time_cells(queries: list[ByEngine]) -> Row:
    cells = {TITLES[engine]: number(mean_ms(queries, engine)) for engine in queries[0]}
    if SKIPSTONE in queries[0] and figures.peers(queries[0]):
        cells["Speed-up"] = ratio(geometric_mean(map(figures.speedup, queries)))
    return cells


def times(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = time_cells(queries)
        if scan := figures.largest_scan(queries[0]):
            row["Pages read"] = f"{scan['pages_read']:,} of {scan['pages_total']:,}"
            row["With a match"] = f"{scan['pages_with_match']:,}"
        return row

    return by_query(results, "Median, ms", cells)


def family_times(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = time_cells(queries)
        if figures.is_compared(results):
            row["Least"] = ratio(min(map(figures.speedup, queries)))
        return row

    return by_family(results, "Geometric mean, ms", cells)


def tpch_times(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = {TITLES[engine]: number(mean_ms(queries, engine)) for engine in queries[0]}
        for peer in queries[0]:
            if peer != SKIPSTONE:
                row[f"Against {TITLES[peer]}"] = ratio(figures.speedup_over(peer, queries))
        return row

    return by_query_with_mean(results, "Median, ms", cells)


def cold_bytes(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = {
            TITLES[engine]: mebibytes(geometric_mean(each[engine].median_bytes for each in queries))
            for engine in queries[0]
        }
        for title, peer in [("Fewer than DuckDB", "duckdb"), ("Than any peer", None)]:
            if figures.is_compared(results) and peer in (None, *queries[0]):
                row[title] = ratio(geometric_mean(figures.fewer_bytes(q, peer) for q in queries))
        return row

    return by_query_with_mean(results, "Read cold, MiB", cells)


def reads(results: Results) -> list[Row]:
    counters = {
        "Segments": "segments_total",
        "Pages with a match": "pages_with_match",
        "Requests": "read_requests",
        "Rounds after the manifest": "read_rounds",
    }
    names = workload.matching(["lookup_*_10"])
    scans = {name: figures.largest_scan(results.queries.get(name, {})) for name in names}
    return [
        {"Reads": f"`{name}`", **{title: f"{scan[key]:,}" for title, key in counters.items()}}
        for name, scan in scans.items()
        if scan
    ]


def s3_reads(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = {}
        for engine in queries[0]:
            runs, title = [each[engine] for each in queries], TITLES[engine]
            row[f"{title}, MiB"] = mebibytes(geometric_mean(run.median_bytes for run in runs))
            row[f"{title}, requests"] = f"{geometric_mean(run.requests for run in runs):,.0f}"
            row[f"{title}, ms"] = number(mean_ms(queries, engine))
        return row | {"Fewer bytes": ratio(geometric_mean(map(figures.fewer_bytes, queries)))}

    return by_query_with_mean(results, "From S3", cells)


def cluster_bytes(results: Results) -> list[Row]:
    def cells(queries: list[ByEngine]) -> Row:
        row = {}
        for title, count in {
            "Shuffled": figures.probe_bytes_shuffled,
            "Read": figures.bytes_read,
        }.items():
            off, on = (
                geometric_mean(count(each, engine) for each in queries)
                for engine in (CLUSTER_UNFILTERED, CLUSTER_SHUFFLED)
            )
            row[f"{title}, filters off"], row[f"{title}, on"] = mebibytes(off), mebibytes(on)
            row[f"{title}, fewer"] = ratio(off / on)
        return row

    return by_query_with_mean(results, "MiB", cells)


def cluster_times(results: Results) -> list[Row]:
    titles = {
        CLUSTER_UNFILTERED: "Shuffled, filters off",
        CLUSTER_SHUFFLED: "Shuffled, on",
        CLUSTER: "As it chooses",
        SKIPSTONE: "One process, no SQL",
    }

    def cells(queries: list[ByEngine]) -> Row:
        return {title: number(mean_ms(queries, engine)) for engine, title in titles.items()}

    return by_query_with_mean(results, "Median, ms", cells)


def technique_cells(queries: list[ByEngine]) -> Row:
    none, zones, blooms = (mean_ms(queries, each) for each in (NO_FILTERS, ZONE_MAPS, SKIPSTONE))
    return {
        "No runtime filters": number(none),
        "Filters and zone maps": number(zones),
        "Page blooms too": number(blooms),
        "Gain from filters": ratio(none / zones),
        "From blooms": ratio(zones / blooms),
    }


def techniques(results: Results) -> list[Row]:
    return by_query(results, "Median, ms", technique_cells)


def family_techniques(results: Results) -> list[Row]:
    return by_family(results, "Geometric mean, ms", technique_cells)


def sizes(results: Results) -> list[Row]:
    pairs = {TITLES[name]: (load.bytes, load.extra_bytes) for name, load in results.loads.items()}
    if ours := results.loads.get(SKIPSTONE):
        pairs["Skipstone without blooms"] = (
            ours.bytes - figures.index_bytes(results, schema.CORE),
            ours.extra_bytes - figures.index_bytes(results, schema.EXTRA),
        )
    parquet = pairs.get(TITLES["duckdb-parquet"])
    rows = []
    for title, pair in sorted(pairs.items(), key=lambda item: item[1]):
        row = {"Size, MiB": title}
        for at, kind in enumerate(["Core", "Extra"]):
            row[f"{kind} tables"] = mebibytes(pair[at])
            if parquet:
                row[f"{kind}, against zstd Parquet"] = ratio(pair[at] / parquet[at])
        rows.append(row)
    return rows


def loading(results: Results) -> list[Row]:
    if not results.loads.keys() >= {SKIPSTONE, "duckdb"}:
        return []
    parts = {f"`{table}`": [table] for table in ("lineitem", "events", "documents")}
    rows = []
    for title, names in {**parts, "All core tables": list(schema.CORE)}.items():
        ours, theirs = (
            figures.load_seconds(results.loads[engine], names) for engine in (SKIPSTONE, "duckdb")
        )
        seconds = {"Skipstone": number(ours), "DuckDB": number(theirs)}
        rows.append({"Loading, s": title, **seconds, "Speed-up": ratio(theirs / ours)})
    peaks = {TITLES[name]: results.loads[name].peak_memory_bytes for name in (SKIPSTONE, "duckdb")}
    memory = {title: mebibytes(peak) if peak else "" for title, peak in peaks.items()}
    rows.append({"Loading, s": "Peak memory, MiB", **memory, "Speed-up": ""})
    return rows


def run_cells(results: Results) -> Row:
    return {
        "Scale": f"{results.scale:g}",
        "Seed": f"{results.seed}",
        "Threads": f"{results.threads}",
    }


def process_means(runs: list[Results]) -> list[Row]:
    """Over the scattered keys, beside a process that only prints its version."""
    return [
        run_cells(run) | time_cells(queries) | {"`skipstone --version`": number(run.spawn_ms)}
        for run in runs
        if (queries := figures.all_of(run, figures.SCATTERED_LOOKUPS))
    ]


def runs_compared(runs: list[Results]) -> list[Row]:
    """Each family's mean speed-up, in each run."""
    globs = dict.fromkeys(family for run in runs for family in figures.families(run))

    def mean(run: Results, glob: str) -> str:
        queries = figures.all_of(run, [glob])
        return ratio(geometric_mean(map(figures.speedup, queries))) if queries else ""

    return [
        run_cells(run)
        | {"Peers": f"{len(run.loads) - 1}"}
        | {f"`{g}`": mean(run, g) for g in globs}
        for run in runs
    ]
