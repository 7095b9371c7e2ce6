"""How calls run: memory limits, threads, forks, Ctrl-C and profiles."""

import contextlib
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyseat

ROWS = 300_000
TABLE = pa.table({"k": np.arange(ROWS) * 1_000_003})
INDICES = pa.array(np.arange(ROWS)[::-1])


@pytest.fixture(scope="module")
def parquet_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("execution") / "file.parquet"
    pq.write_table(TABLE, path, row_group_size=ROWS // 30)
    return path


CALLS = {
    "hash": lambda _, **options: len(keyseat.hash(TABLE, **options)),
    "equal": lambda _, **options: len(keyseat.equal(TABLE, TABLE, **options)),
    "take": lambda _, **options: len(keyseat.take(TABLE, INDICES, **options)),
    "join": lambda _, **options: len(keyseat.join(TABLE, TABLE, "k", **options)),
    "join_indices": lambda _, **options: len(keyseat.join_indices(TABLE, TABLE, "k", **options)),
    "join_count": lambda _, **options: keyseat.join_count(TABLE, TABLE, "k", **options),
    "group_by": lambda _, **options: len(
        keyseat.group_by(TABLE, "k", {"n": "count(*)"}, **options)
    ),
    "distinct": lambda _, **options: len(keyseat.distinct(TABLE, **options)),
    "read_parquet": lambda path, **options: len(keyseat.read_parquet(path, **options)),
    "scan_parquet": lambda path, **options: sum(map(len, keyseat.scan_parquet(path, **options))),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_memory_limit_holds(name, parquet_file):
    with pytest.raises(keyseat.Error) as raised:
        CALLS[name](parquet_file, memory_limit=10_000)
    assert raised.value.code == "out of memory"
    assert CALLS[name](parquet_file, memory_limit=2**30) == ROWS


def test_a_scan_fits_where_the_whole_file_does_not(parquet_file):
    assert CALLS["scan_parquet"](parquet_file, memory_limit=ROWS * 4, threads=1) == ROWS
    with pytest.raises(keyseat.Error, match="memory"):
        CALLS["read_parquet"](parquet_file, memory_limit=ROWS * 4, threads=1)


@pytest.mark.parametrize("name", CALLS)
def test_a_pinned_plugin_does_all_the_work(name, parquet_file):
    with keyseat.profile() as profile:
        assert CALLS[name](parquet_file, plugin="reference", threads=3) == ROWS
    plugins = {plugin.name for plugin in keyseat.plugins()}
    assert {entry.plugin for entry in profile.entries} & plugins == {"reference"}


def test_a_pool_starts_once():
    def threads():
        return set(os.listdir("/proc/self/task"))

    before = threads()
    keyseat.hash(TABLE, threads=1)
    assert threads() <= before
    expected = pa.chunked_array(keyseat.hash(TABLE, threads=11))
    started = threads() - before
    assert len(started) == 10
    assert pa.chunked_array(keyseat.hash(TABLE, threads=11)) == expected
    assert threads() - before == started


def test_python_threads_share_a_pool(parquet_file):
    with ThreadPoolExecutor(4) as callers:
        counts = callers.map(lambda name: CALLS[name](parquet_file, threads=2), [*CALLS] * 2)
        assert set(counts) == {ROWS}


def hash_in_child():
    assert len(keyseat.hash(TABLE, threads=2)) == ROWS
    assert len(os.listdir("/proc/self/task")) >= 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_its_own_pool():
    keyseat.hash(TABLE, threads=2)
    child = multiprocessing.get_context("fork").Process(target=hash_in_child, daemon=True)
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 0


def work_in_child(parquet_file, inherited):
    assert len(keyseat.take(TABLE, inherited, threads=2)) == ROWS
    for name in ("join_count", "read_parquet"):
        assert CALLS[name](parquet_file, threads=2) == ROWS


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_is_forked_among_busy_threads(parquet_file):
    over = threading.Event()
    inherited = keyseat.sort_indices(TABLE, "k")

    def keep_busy(name):
        while not over.is_set():
            assert CALLS[name](parquet_file, threads=2) == ROWS

    with ThreadPoolExecutor(2) as callers:
        busy = [callers.submit(keep_busy, name) for name in ("join", "scan_parquet")]
        try:
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(
                    target=work_in_child, args=(parquet_file, inherited), daemon=True
                )
                child.start()
                child.join(timeout=60)
                assert child.exitcode == 0
        finally:
            over.set()
    for each in busy:
        each.result()


@pytest.fixture
def ctrl_c_once_working():
    """A profile. Another thread presses Ctrl-C when it shows work, which needs the GIL free."""
    over = threading.Event()

    def press(profile):
        while not over.wait(0.001):
            if any(entry.rows for entry in profile.entries):
                os.kill(os.getpid(), signal.SIGINT)
                return

    # A process that was started in the background ignores SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with keyseat.profile() as profile:
        presser = threading.Thread(target=press, args=[profile])
        presser.start()
        yield profile
    over.set()
    presser.join()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_call(ctrl_c_once_working, threads):
    billions = pa.concat_tables([TABLE] * 10_000)
    with pytest.raises(KeyboardInterrupt):
        keyseat.join_count(billions, TABLE, "k", threads=threads)
    assert sum(entry.rows for entry in ctrl_c_once_working.entries) < len(billions) / 2
    assert keyseat.join_count(TABLE, TABLE, "k", threads=threads) == ROWS


def test_ctrl_c_stops_a_scan_that_another_library_drives(ctrl_c_once_working, tmp_path):
    nulls = pa.table({"k": pa.nulls(1_000_000, pa.bool_())})
    with pq.ParquetWriter(tmp_path / "long.parquet", nulls.schema) as writer:
        for _ in range(4):
            writer.write_table(nulls)
    groups = [0, 1, 2, 3] * 1000
    scan = keyseat.scan_parquet(tmp_path / "long.parquet", row_groups=groups, threads=1)
    # pyarrow reports the failed stream, and the interrupt follows as soon as Python code runs.
    with pytest.raises(KeyboardInterrupt) as raised, contextlib.suppress(OSError):
        pa.table(scan)
    assert "cancelled by a signal handler" in str(raised.value.__context__)


def test_a_profile_holds_the_calls_of_its_block():
    with keyseat.profile() as outer:
        keyseat.hash(TABLE)
        with keyseat.profile() as inner:
            keyseat.take(TABLE, INDICES)
        keyseat.hash(TABLE)
    keyseat.hash(TABLE)
    (entry,) = outer.entries
    assert (entry.operation, entry.plugin, entry.rows) == ("hash", "cpu_hash", 2 * ROWS)
    assert entry.min_ns <= entry.total_ns / entry.calls <= entry.max_ns
    assert {entry.operation for entry in inner.entries} & {"gather", "hash"} == {"gather"}
    heading, *lines = str(outer).splitlines()
    assert "calls" in heading
    assert any(entry.kernel in line and "cpu_hash" in line for line in lines)


def test_a_profile_leaves_out_other_threads():
    with ThreadPoolExecutor(1) as other:
        other.submit(int).result()  # Starts the thread outside the block.
        with keyseat.profile() as profile:
            assert len(other.submit(keyseat.hash, TABLE).result()) == ROWS
    assert profile.entries == []
