"""How do saved results reach the docs? Between markers in `benchmarks.md`, and as its chart.

For each mode, scale, seed and thread count, the newest run that is whole counts: one that compared
Skipstone with something on all the queries that its mode needs. Text outside the markers is kept,
and so are the figures of a mode that has no such run.
"""

import re
from collections.abc import Callable
from pathlib import Path

from harness import chart, figures, report, tables, targets, work, workload
from harness.results import Mode, Results
from harness.tables import Row

PAGE = workload.BENCHES.parent / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".svg")
SECTION = re.compile(r"(<!-- begin ([\w-]+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)

Setting = tuple[float, int, int]  # Scale, seed and threads.

# A marker's name: the run that its table is made from, and how.
TABLES: dict[str, tuple[Mode, Callable[[Results], list[Row]]]] = {
    "families": (Mode.WARM, tables.family_times),
    "queries": (Mode.WARM, tables.times),
    "loading": (Mode.WARM, tables.loading),
    "size": (Mode.WARM, tables.sizes),
    "cold-bytes": (Mode.COLD, tables.cold_bytes),
    "cold-times": (Mode.COLD, tables.times),
    "reads": (Mode.COLD, tables.reads),
    "cli": (Mode.CLI, tables.times),
    "techniques": (Mode.TECHNIQUES, tables.family_techniques),
    "techniques-by-query": (Mode.TECHNIQUES, tables.techniques),
    "sql-families": (Mode.SQL, tables.family_times),
    "sql-queries": (Mode.SQL, tables.times),
    "tpch": (Mode.TPCH, tables.tpch_times),
    "s3": (Mode.S3, tables.s3_reads),
    "cluster-bytes": (Mode.CLUSTER, tables.cluster_bytes),
    "cluster-times": (Mode.CLUSTER, tables.cluster_times),
}
HEADINGS = {
    "setting": Mode.WARM,
    "sql-setting": Mode.SQL,
    "tpch-setting": Mode.TPCH,
    "s3-setting": Mode.S3,
    "cluster-setting": Mode.CLUSTER,
}
TARGETS = {
    "targets": [Mode.WARM, Mode.COLD, Mode.CLI],
    "sql-targets": [Mode.SQL, Mode.TPCH],
    "cluster-targets": [Mode.S3, Mode.CLUSTER],
}
MEANS = {"runs": (Mode.WARM, tables.runs_compared), "cli-means": (Mode.CLI, tables.process_means)}
MARKERS = [*TABLES, *HEADINGS, *TARGETS, *MEANS, "chart"]


def newest_runs(directory: Path) -> dict[tuple[Setting, Mode], Results]:
    runs = {}
    for mode in Mode:
        needed = workload.CORE if mode in (Mode.WARM, Mode.SQL) else mode.globs
        for file in sorted(directory.glob(f"*-{mode}.json")):
            run = Results.read(file)
            if figures.is_compared(run) and figures.all_of(run, needed):
                runs[(run.scale, run.seed, run.threads), mode] = run
    return dict(sorted(runs.items()))


def markdown(rows: list[Row]) -> str:
    if not rows:
        return "Not measured."
    headings, *lines = ("| " + " | ".join(row) + " |" for row in [rows[0], *map(dict.values, rows)])
    return "\n".join([headings, "|---|" + "--:|" * (len(rows[0]) - 1), *lines])


def with_older_rows(new: str, old: str) -> str:
    """The new table's rows over the old one's, matched by their first cells."""
    lines = [line for line in [*old.splitlines(), *new.splitlines()] if line.startswith("|")]
    return "\n".join({line.split("|")[1]: line for line in lines}.values()) or new


def publish(directory: Path, setting: Setting) -> None:
    """Gives the runs of `setting` in full, and the means of all the others."""
    runs = newest_runs(directory)
    for run in runs.values():
        work.note(f"Using {run.file_name}\n{report.warnings(run)}".strip())
        if run.disagreements():
            raise SystemExit(f"error: nothing was published\n{report.verdict(run)}")
    main = {mode: runs[setting, mode] for mode in Mode if (setting, mode) in runs}
    # The cluster's run is published at whatever scale it has.
    main = {mode: run for (_, mode), run in runs.items() if mode == Mode.CLUSTER} | main
    if not main:
        wanted = "scale {:g}, seed {} and {} threads".format(*setting)
        raise SystemExit(f"error: {directory} has no whole run at {wanted}; run benches/run first")

    page = PAGE.read_text()
    sections = {name: text.strip() for _, name, text, _ in SECTION.findall(page)}
    if unknown := sections.keys() - MARKERS:
        raise SystemExit(f"error: {PAGE} marks {min(unknown)!r}, not one of {', '.join(MARKERS)}")
    for name, (mode, make) in TABLES.items():
        if mode in main:
            sections[name] = markdown(make(main[mode]))
    for name, mode in HEADINGS.items():
        if mode in main:
            sections[name] = report.heading(main[mode])
    for name, (mode, compare) in MEANS.items():
        if mode in main:
            sections[name] = markdown(compare([run for run in runs.values() if run.mode == mode]))
    for name, modes in TARGETS.items():
        measured = [main[mode] for mode in modes if mode in main]
        older = sections.get(name, "") if len(measured) < len(modes) else ""
        sections[name] = with_older_rows(markdown(targets.table(measured)), older)
    if Mode.WARM in main:
        sections["chart"] = f"![The speed-up on each query]({CHART.name})"
        CHART.write_text(chart.svg(main[Mode.WARM]))
        work.note(f"Wrote {CHART}")

    PAGE.write_text(SECTION.sub(lambda at: f"{at[1]}\n{sections[at[2]]}\n\n{at[4]}", page))
    work.note(f"Wrote {PAGE}")
    if rows := targets.table(list(main.values())):
        print(report.table(rows))
