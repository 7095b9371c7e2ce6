"""Compares Keyseat's speed with that of other engines, and prints Markdown tables.

Exits with 1 if Keyseat fails, if its result differs from a peer's, or if `postgres` or `footprint`
misses a bar. Any other missed bar is only reported.
"""

import argparse
import importlib
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

import optional_peers
import report
from bars import Bar
from harness import OPTIONAL_PEERS, ROOT, Case, run_case, services

POLARS_THREADS = "POLARS_MAX_THREADS"
# Each is a module with `cases` and `BARS`, and is imported only if it is chosen.
GROUPS = ("tables", "levels", "to_sparse", "merges", "dask_groups", "postgres", "footprint")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def thread_counts(text: str) -> list[int]:
    return [positive(count) for count in text.split(",")]


def optional_peer_names(text: str) -> list[str]:
    peers = {peer.lower(): peer for peer in OPTIONAL_PEERS}
    names = dict.fromkeys(text.lower().split(","))
    for name in names.keys() - peers.keys():
        raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(peers)}")
    return [peers[name] for name in names]


def regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def scale_factor(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/peers", description=__doc__)
    add = parser.add_argument
    add("group", nargs="?", choices=GROUPS, default="tables", help="of cases (default: tables)")
    add("--filter", type=regex, default="", help="a regular expression on the case name")
    add("--list", action="store_true", help="print the case names, and stop")
    add("--repeats", type=positive, default=5, help="samples a case (default: 5)")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add = parser.add_argument_group("tables").add_argument
    add("--threads", type=thread_counts, default=[1], help="counts, such as 1,2 (default: 1)")
    add(
        "--also",
        type=optional_peer_names,
        default=[],
        metavar="PEERS",
        help="install hyper, datafusion or hyper,datafusion into the build folder, "
        "and time the joins against them too",
    )
    add = parser.add_argument_group("merges and dask_groups").add_argument
    add(
        "--rows", type=positive, nargs="+", help="of an input (default: 20M, and for merges 2M too)"
    )
    add("--sort", choices=("no", "yes"), nargs="+", default=["no", "yes"], help="a merge's result")
    add = parser.add_argument_group("postgres").add_argument
    add("--scale", type=scale_factor, default=1, help="TPC-H scale factor (default: 1)")
    add("--data", type=Path, default=ROOT / "build" / "tpch", help="where generated files are kept")
    add("--no-load", action="store_true", help="leave out PostgreSQL's own tables")
    return parser


def run_here(cases: list[Case], bars: Iterable[Bar], threads: int, repeats: int) -> int:
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(threads)
    outcomes = []
    with services:
        for number, case in enumerate(cases, 1):
            print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr, flush=True)
            outcomes.append(run_case(case, threads, repeats))
    return 0 if report.show(outcomes, bars, threads, repeats) else 1


def run_in_child(threads: int) -> int:
    """Polars fixes its number of threads for the life of a process.

    The child gets only so many cores, since an export to Arrow takes no count of threads.
    """
    command = [sys.executable, str(Path(__file__).parent), *sys.argv[1:], f"--threads={threads}"]
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:threads])
    return subprocess.call(command, env=os.environ | {POLARS_THREADS: str(threads)}, preexec_fn=pin)


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    counts = arguments.threads
    if arguments.group != "tables" and counts != [1]:
        parser.error(f"{arguments.group} runs on one thread")
    if arguments.group != "tables" and arguments.also:
        parser.error(f"{arguments.group} has no optional peers")
    group = importlib.import_module(arguments.group)
    cases = [case for case in group.cases(arguments) if arguments.filter.search(case.name)]
    if not cases:
        parser.error("no case matches the filter; --list shows their names")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0
    if arguments.group == "tables":
        if len(counts) > 1 or os.environ.get(POLARS_THREADS) != str(counts[0]):
            statuses = [run_in_child(threads) for threads in counts]
            return int(any(statuses))
        if pl.thread_pool_size() != counts[0]:
            sys.exit(f"peers: Polars has {pl.thread_pool_size()} threads, not {counts[0]}")
    for peer in arguments.also:
        optional_peers.enable(peer, arguments.build)
    return run_here(cases, group.BARS, counts[0], arguments.repeats)


if __name__ == "__main__":
    sys.exit(main())
