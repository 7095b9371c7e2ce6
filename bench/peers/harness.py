"""The timing loop: check that the contenders of a case agree, then time them in turn."""

import contextlib
import gc
import math
import operator
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

import keyseat

KEYSEAT = "Keyseat"
ROOT = Path(__file__).resolve().parents[2]

# By name, with their packages. They have ratios of their own, and are never "the fastest peer".
OPTIONAL_PEERS = {"Hyper": "tableauhyperapi", "DataFusion": "datafusion"}
# Reported beside the peers. It reads no files, so it is never "the fastest peer" either.
INDEXED_POSTGRES = "PostgreSQL, indexed"

# A faster call is repeated within a sample, so that the clock and cold caches do not decide it.
MIN_SAMPLE_SECONDS = 0.02
COLD_START_SECONDS = 0.5  # a fast call's first run, which loads libraries, takes less

# A peer is not timed again if its checking run took this many times another peer's, and longer than
# a cold start explains. It cannot be the fastest, and it would take most of the benchmark's time.
FAR_BEHIND_FACTOR = 1.7
FAR_BEHIND_SECONDS = 0.15

# Servers and clusters that several cases share. They are stopped after the last case.
services = contextlib.ExitStack()

Run = Callable[[], Any]


class Failure(Exception):
    """Keyseat failed in another process."""


@dataclass(frozen=True)
class Comparison:
    keyseat: Run
    peers: list[tuple[str, Run]]  # a peer may have several entries; its fastest counts
    agree: Callable[[Any, Any], bool] = operator.eq  # given Keyseat's digest and a peer's
    remark: Callable[[], str] = str  # for the table, called after the timing
    digest: Callable[[Any], Any] = lambda result: result  # the part of a result that is compared
    reset: Callable[[], None] | None = None  # untimed, after each run
    calls_per_run: int = 1  # for a run that loops in C++


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    prepare: Callable[[int], Comparison]  # makes and loads the data, for that many threads


@dataclass(frozen=True)
class Timing:
    median: float  # seconds
    spread: float | None  # half the range, as a share of the median; None for a single run

    @staticmethod
    def of(samples: list[float]) -> "Timing":
        median = statistics.median(samples)
        return Timing(median, (max(samples) - min(samples)) / 2 / median)


@dataclass(frozen=True)
class Outcome:
    case: Case
    timings: dict[str, Timing] = field(default_factory=dict)  # empty if it was not timed
    note: str = ""
    failed: bool = False

    @property
    def seconds(self) -> float:
        return self.timings[KEYSEAT].median

    @property
    def ratio(self) -> float:
        """The fastest peer's time over Keyseat's."""
        peers = self.timings.keys() - {KEYSEAT, INDEXED_POSTGRES, *OPTIONAL_PEERS}
        return min(map(self.ratio_against, peers))

    def ratio_against(self, peer: str) -> float:
        return self.timings[peer].median / self.seconds


@dataclass(frozen=True)
class _Entry:
    name: str
    run: Run
    first_seconds: float  # of the checking run


def seconds_per_call(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def _checking_run(comparison: Comparison, name: str, run: Run) -> tuple[_Entry, Any]:
    start = time.perf_counter()
    result = run()
    entry = _Entry(name, run, time.perf_counter() - start)
    result = comparison.digest(result)
    if comparison.reset:
        comparison.reset()
    return entry, result


def _runs_per_sample(comparison: Comparison, entry: _Entry) -> int:
    if comparison.reset or entry.first_seconds > COLD_START_SECONDS:
        return 1
    # The best of three, since a peer's threads may still be busy after its checking run.
    return math.ceil(MIN_SAMPLE_SECONDS / min(seconds_per_call(entry.run, 1) for _ in range(3)))


def _time_in_turn(comparison: Comparison, entries: list[_Entry], repeats: int) -> list[Timing]:
    runs = [_runs_per_sample(comparison, entry) for entry in entries]
    samples: list[list[float]] = [[] for _ in entries]
    for repeat in range(repeats):
        gc.collect()
        for turn in range(len(entries)):
            index = (repeat + turn) % len(entries)  # nobody always goes first
            seconds = seconds_per_call(entries[index].run, runs[index])
            samples[index].append(seconds / comparison.calls_per_run)
            if comparison.reset:
                comparison.reset()
    return list(map(Timing.of, samples))


def _fastest_timings(
    comparison: Comparison, ours: _Entry, peers: list[_Entry], repeats: int
) -> dict[str, Timing]:
    usual = [peer for peer in peers if peer.name not in OPTIONAL_PEERS]
    fastest = min((p.first_seconds for p in usual if p.name != INDEXED_POSTGRES), default=0)
    limit = max(fastest * FAR_BEHIND_FACTOR, FAR_BEHIND_SECONDS)
    behind = {
        peer.name: Timing(peer.first_seconds / comparison.calls_per_run, None)
        for peer in sorted(usual, key=lambda peer: -peer.first_seconds)
        if peer.first_seconds > limit
    }
    close = [ours, *(peer for peer in peers if peer not in usual or peer.first_seconds <= limit)]
    timed = zip(close, _time_in_turn(comparison, close, repeats), strict=True)
    slowest_first = sorted(timed, key=lambda pair: -pair[1].median)
    return behind | {entry.name: timing for entry, timing in slowest_first}


def run_case(case: Case, threads: int, repeats: int) -> Outcome:
    comparison = case.prepare(threads)
    try:
        ours, our_digest = _checking_run(comparison, KEYSEAT, comparison.keyseat)
    except keyseat.Error as error:
        return Outcome(case, note=str(error), failed=error.code != "unsupported")
    except Failure as error:
        return Outcome(case, note=str(error), failed=True)
    differing, unable, peers = set(), set(), []
    for name, run in comparison.peers:
        try:
            peer, their_digest = _checking_run(comparison, name, run)
        except (pl.exceptions.ComputeError, duckdb.NotImplementedException):
            unable.add(name)
            continue
        peers.append(peer)
        if not comparison.agree(our_digest, their_digest):
            differing.add(name)
        del their_digest
    if differing:
        note = f"the result differs from {', '.join(sorted(differing))}"
        return Outcome(case, note=note, failed=True)
    del our_digest

    timings = _fastest_timings(comparison, ours, peers, repeats)
    remarks = [comparison.remark(), *(f"{name} fails on it" for name in sorted(unable))]
    return Outcome(case, timings, "; ".join(filter(None, remarks)))
