"""Times the same queries on Skipstone and on its peers, and checks that the answers agree.

Installs the peers, makes the data and loads each engine, keeping all that for the next run. Then
each engine in turn gets a process of its own, opens its tables once, and runs each query once to
warm up and several times for the median. No cache of results or of matching rows is allowed.

The speed-up is the fastest peer's time over Skipstone's, query by query. Pages are those
of the query's largest table. Exits 1 if answers differ or an engine fails.

examples:
  benches/run                                     everything; needs about 30 GB of disk
  benches/run --scale 0.1                         a quick look
  benches/run 'lookup_*_1k' --peers clickhouse    a round of tuning
  benches/run --cold                              time and bytes read, from the disk
  benches/run --sql                               Skipstone too through SQL from Python
  benches/run --tpch 'tpch_0[1-6]'                some of TPC-H's 22 queries, likewise
  benches/run --cluster --scale 1                 what global filters save on two executors
  benches/run --publish                           rewrite the figures in docs/benchmarks.md
"""

import argparse
import math
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from harness import machine, modes, process, publish, report, tpch, work, workload
from harness.engine import Engine, build, peer_command
from harness.peers import PEERS
from harness.results import SKIPSTONE, Mode, Results

SMALLEST_SCALE = 0.01
MODE_HELP = {
    Mode.COLD: "give each run a new process and evict its files, and count the bytes read",
    Mode.CLI: "time whole `skipstone join` processes against DuckDB's query alone",
    Mode.TECHNIQUES: "time Skipstone with no runtime filters, with zone maps only, and with all",
    Mode.SQL: "time Skipstone through SQL from Python, as the peers are",
    Mode.TPCH: "time TPC-H's 22 queries through SQL, by default against duckdb and datafusion",
    Mode.S3: "count the bytes and requests of lookups in S3, against DataFusion; needs `weed`",
    Mode.CLUSTER: "run on a scheduler and two executors, with global filters and without",
}
FIXED_PEERS = {Mode.CLI: ["duckdb"], Mode.TECHNIQUES: [], Mode.S3: ["datafusion"], Mode.CLUSTER: []}
PROGRAMS = {Mode.CLI: "skipstone-cli", Mode.CLUSTER: "skipstone-ballista"}
TPCH_PEERS = ["duckdb", "datafusion"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("globs", nargs="*", metavar="GLOB", help="queries to run (default: all, or the mode's own)")
    add("--scale", type=float, default=5, help="5, the default, is 30 million lineitem rows")
    add("--seed", type=int, default=1, help="for the click stream and the key lists (default: 1)")
    add(
        "--peers",
        type=parse_peers,
        metavar="LIST",
        help=f"all (the default), none, or some of {','.join(PEERS)}",
    )
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="timed runs a query (default: 5, or 3 if cold, in S3 or on a cluster)",
    )
    add("--threads", type=int, default=machine.cores(), metavar="N", help="(default: one a core)")
    add("--reload", action="store_true", help="load this run's engines again")
    add(
        "--work",
        type=Path,
        default=workload.BENCHES / "work",
        metavar="DIR",
        help="where packages, data, tables and results are kept (default: benches/work)",
    )
    ours = parser.add_mutually_exclusive_group().add_argument
    ours("--no-skipstone", action="store_true", help="run only the peers")
    ours("--binary", type=Path, metavar="FILE", help="a skipstone-bench that is already built")
    add(
        "--cli-binary",
        type=Path,
        metavar="FILE",
        help="a skipstone, or for --cluster a skipstone-cluster, that is already built",
    )
    add(
        "--wheel",
        type=Path,
        metavar="FILE",
        help="for --sql, --tpch and --s3, a Python package that is already built",
    )
    instead = parser.add_argument_group("instead of warm runs").add_mutually_exclusive_group()
    for mode, purpose in MODE_HELP.items():
        described = f"{purpose} (default queries: {' '.join(mode.globs)})"
        instead.add_argument(
            f"--{mode}", dest="mode", action="store_const", const=mode, help=described
        )
    instead.add_argument(
        "--publish",
        action="store_true",
        help="write the newest saved results, and a chart, to docs/benchmarks.md: those of "
        "--scale, --seed and --threads in full, and the others' means",
    )

    args = parser.parse_args()
    args.mode = args.mode or Mode.WARM
    args.globs = args.globs or args.mode.globs
    if args.repeats is None:
        args.repeats = 3 if args.mode in (Mode.COLD, Mode.S3, Mode.CLUSTER) else 5
    if args.mode in FIXED_PEERS:
        if args.peers is not None or args.no_skipstone:
            parser.error(f"--{args.mode} chooses its own engines")
        args.peers = FIXED_PEERS[args.mode]
    elif args.peers is None:
        args.peers = TPCH_PEERS if args.mode == Mode.TPCH else list(PEERS)
    check(parser, args)
    return args


def check(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    for glob in args.globs:
        if not workload.matching([glob], args.mode.queries):
            parser.error(f"no query matches {glob!r}; there are {', '.join(args.mode.queries)}")
    if not SMALLEST_SCALE <= args.scale < math.inf:
        parser.error(f"--scale must be at least {SMALLEST_SCALE}")
    if args.repeats < 1 or args.threads < 1 or args.seed < 0:
        parser.error("--repeats and --threads must be at least 1, and --seed at least 0")
    if args.no_skipstone and not args.peers:
        parser.error("--no-skipstone with --peers none leaves nothing to run")
    if args.mode.is_sql and args.no_skipstone:
        parser.error(f"--{args.mode} times Skipstone, so it cannot go with --no-skipstone")
    if args.wheel and not args.mode.is_sql:
        parser.error("--wheel is for --sql, --tpch and --s3")
    if args.mode == Mode.TPCH and "duckdb" not in args.peers:
        parser.error("--tpch checks the answers against duckdb: add it to --peers")
    if args.mode == Mode.COLD and sys.platform != "linux":
        parser.error("--cold needs Linux")
    for query in workload.matching(args.globs) if args.mode == Mode.CLI else []:
        if not process.is_lookup(query):
            parser.error(f"--cli runs only joins with a list of keys, and {query} is not one")


def parse_peers(text: str) -> list[str]:
    if text in ("all", "none"):
        return list(PEERS) if text == "all" else []
    names = text.split(",")
    for name in names:
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(PEERS)}")
    return names


def prepare_engines(args: argparse.Namespace) -> list[Engine]:
    directory = args.work.resolve()
    commands = {}
    if not args.no_skipstone:  # First, so that a failed build is known at once.
        commands[SKIPSTONE] = [str((args.binary or build("skipstone-bench")).resolve(strict=True))]
    python = work.prepare_python(directory)
    if args.mode.is_sql:
        work.install_skipstone(python, args.wheel)
    commands |= {peer: peer_command(python, peer) for peer in args.peers}
    dataset = work.prepare_data(directory, python, args.scale, args.seed)
    return [Engine(name, command, dataset, args.threads) for name, command in commands.items()]


def measure(args: argparse.Namespace) -> Results:
    cli = None
    if args.mode in PROGRAMS:
        cli = (args.cli_binary or build(PROGRAMS[args.mode])).resolve(strict=True)
    engines = prepare_engines(args)
    templates = tpch.templates(engines[0].command) if args.mode == Mode.TPCH else []
    started = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    results = Results(
        started, args.mode, machine.description(), args.scale, args.seed, args.threads
    )
    for engine in engines:
        results.loads[engine.name] = engine.load(afresh=args.reload)
        if engine.name == SKIPSTONE:
            results.index_bytes = engine.index_bytes()
    if args.mode.is_sql:  # The same tables, queried by another process.
        python = work.prepare_python(args.work.resolve())
        engines[0] = replace(engines[0], command=peer_command(python, SKIPSTONE))
    queries = workload.matching(args.globs, args.mode.queries)
    modes.measure(results, engines, queries, args.repeats, cli, templates)
    return results


def main() -> int:
    args = parse_arguments()
    try:
        if args.publish:
            publish.publish(args.work / "results", (args.scale, args.seed, args.threads))
            return 0
        results = measure(args)
        work.note(f"Saved {results.save(args.work / 'results')}")
    except (OSError, subprocess.CalledProcessError) as error:
        work.note(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"\n{report.report(results)}")
    return 1 if results.disagreements() else 0
