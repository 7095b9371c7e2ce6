"""The results, in Markdown."""

import os
import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

import keyseat
from bars import Bar, Verdict
from harness import INDEXED_POSTGRES, KEYSEAT, OPTIONAL_PEERS, Outcome, Timing

PACKAGES = ("duckdb", "polars", "pyarrow", "scipy", "dask", "pandas")


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(timing: Timing | None, units_per_second: float) -> str:
    if timing is None:
        return "-"
    time = timing.median * units_per_second
    figure = f"{time:,.0f}" if time >= 100 else f"{time:.3g}"
    return f"({figure})" if timing.spread is None else f"{figure} ±{timing.spread:.0%}"


def _mean_cell(ratios: Iterable[float]) -> str:
    return f"**{geometric_mean(ratios):.2f}x**"


def _optional_table(timed: list[Outcome], units_per_second: float) -> Iterator[str]:
    """Each optional peer's times, and those over Keyseat's."""
    peers = [peer for peer in OPTIONAL_PEERS if any(peer in outcome.timings for outcome in timed)]
    if not peers:
        return
    timed = [outcome for outcome in timed if outcome.timings.keys() >= set(peers)]
    yield "\nAgainst the optional peers:\n"
    yield _row(["case", KEYSEAT, *peers, *(f"ratio to {peer}" for peer in peers)])
    yield _row(["---", *["--:"] * (1 + 2 * len(peers))])
    for outcome in timed:
        times = [_cell(outcome.timings[name], units_per_second) for name in (KEYSEAT, *peers)]
        ratios = [f"{outcome.ratio_against(peer):.2f}x" for peer in peers]
        yield _row([outcome.case.name, *times, *ratios])
    means = [_mean_cell(outcome.ratio_against(peer) for outcome in timed) for peer in peers]
    yield _row(["**geometric mean**", *[""] * (1 + len(peers)), *means])


def _table(timed: list[Outcome]) -> Iterator[str]:
    is_brief = max(outcome.seconds for outcome in timed) < 1e-4
    yield "In microseconds.\n" if is_brief else "In milliseconds.\n"
    units_per_second = 1e6 if is_brief else 1e3
    peers = sorted(
        {name for outcome in timed for name in outcome.timings} - {KEYSEAT, *OPTIONAL_PEERS}
    )
    names = [KEYSEAT, *peers]
    headings = [*names, "ratio"] if peers else names
    yield _row(["case", *headings])
    yield _row(["---", *["--:"] * len(headings)])
    for outcome in timed:
        cells = [_cell(outcome.timings.get(name), units_per_second) for name in names]
        if peers:
            cells.append(f"{outcome.ratio:.2f}x")
        yield _row([outcome.case.name + (f" ({outcome.note})" if outcome.note else ""), *cells])
    if peers:
        mean = _mean_cell(outcome.ratio for outcome in timed)
        yield _row(["**geometric mean**", *[""] * len(names), mean])
    yield from _optional_table(timed, units_per_second)


def _suite(title: str, outcomes: list[Outcome], verdicts: list[Verdict]) -> Iterator[str]:
    yield f"\n### {title}\n"
    if timed := [outcome for outcome in outcomes if outcome.timings]:
        yield from _table(timed)
    for outcome in outcomes:
        if not outcome.timings:
            label = "FAILED" if outcome.failed else "Not timed"
            yield f"\n{label}: `{outcome.case.name}`: {outcome.note}"
    yield from (f"\n{verdict}" for verdict in verdicts)


def show(outcomes: list[Outcome], bars: Iterable[Bar], threads: int, repeats: int) -> bool:
    """Prints the report. Returns False if a case failed, or a required bar was missed."""
    names = {name for outcome in outcomes for name in outcome.timings}
    packages = [*PACKAGES, *(package for peer, package in OPTIONAL_PEERS.items() if peer in names)]
    print(
        f"## {threads} thread{'s' if threads > 1 else ''}\n",
        f"{_processor()}, {len(os.sched_getaffinity(0))} usable cores. "
        f"Keyseat {keyseat.__version__}, "
        f"{', '.join(f'{package} {version(package)}' for package in packages)}.",
        f"Times are the median of {repeats}, ± half their range; "
        "in brackets, the one run of a peer that was far behind. "
        "The ratio is the fastest peer's time over Keyseat's.",
        'Outside joins, "Acero" is Arrow\'s own function for the work.',
        sep="\n",
    )
    if INDEXED_POSTGRES in names:
        print(f'"{INDEXED_POSTGRES}" has its own loaded tables, and is left out of the ratio.')
    if "Hyper" in names:
        print("Hyper only aggregates each column of its result, where the others return the rows.")
    passed = not any(outcome.failed for outcome in outcomes)
    for title, group in groupby(outcomes, lambda outcome: outcome.case.suite):
        suite = list(group)
        timed = [outcome for outcome in suite if outcome.timings]
        verdicts = list(filter(None, (bar.judge(timed) for bar in bars if bar.suite == title)))
        print(*_suite(title, suite, verdicts), sep="\n")
        passed &= all(verdict.is_met for verdict in verdicts if verdict.is_required)
    print(flush=True)
    return passed
