"""How does a run read on a terminal? Its mode's tables, its targets, and whether answers agree."""

from collections.abc import Callable

from harness import tables, targets
from harness.results import Mode, Results
from harness.tables import Row

NOTABLE_CORES_TAKEN = 0.15


def report(results: Results) -> str:
    by_mode: dict[Mode, list[Callable[[Results], list[Row]]]] = {
        Mode.WARM: [tables.sizes, tables.loading, tables.reads, tables.times, tables.family_times],
        Mode.COLD: [tables.reads, tables.times, tables.family_times, tables.cold_bytes],
        Mode.CLI: [tables.times, lambda run: tables.process_means([run])],
        Mode.TECHNIQUES: [tables.techniques, tables.family_techniques],
        Mode.SQL: [tables.times, tables.family_times],
        Mode.TPCH: [tables.tpch_times],
        Mode.S3: [tables.s3_reads],
        Mode.CLUSTER: [tables.cluster_bytes, tables.cluster_times],
    }
    made = [*(make(results) for make in by_mode[results.mode]), targets.table([results])]
    sections = [heading(results), *map(table, filter(None, made))]
    return "\n\n".join([*sections, warnings(results) + verdict(results)])


def heading(results: Results) -> str:
    versions = ", ".join(f"{engine} {load.version}" for engine, load in results.loads.items())
    return (
        f"Scale {results.scale:g}, seed {results.seed}, threads {results.threads}, {results.mode}, "
        f"on {results.machine}.\nVersions: {versions}."
    )


def warnings(results: Results) -> str:
    return "".join(
        f"Do not trust {engine}'s times: other processes kept {cores:.1f} cores busy meanwhile.\n"
        for engine, cores in results.cores_taken_by_others.items()
        if cores > NOTABLE_CORES_TAKEN
    )


def table(rows: list[Row]) -> str:
    """Rows under their keys as headings: the first column to the left, the rest to the right."""
    lines = [[cell.replace("`", "") for cell in row] for row in [rows[0], *map(dict.values, rows)]]
    first_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([first.ljust(first_width), *map(str.rjust, rest, widths)])
        for first, *rest in lines
    )


def verdict(results: Results) -> str:
    engines = len(next(iter(results.queries.values())))
    if engines < 2:
        return "Only one engine ran, so no answer was checked."
    lines = []
    for query in results.disagreements():
        lines.append(f"ANSWERS DIFFER on {query}:")
        for name, each in results.queries[query].items():
            agreed = "right" if results.mode == Mode.TPCH else each.answer
            lines.append(f"  {name}: {each.fault or agreed}")
    return "\n".join(lines) or f"All {engines} agree on every answer."
