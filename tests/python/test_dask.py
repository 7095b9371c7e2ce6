"""keyseat.dask on a cluster of worker processes, against DuckDB."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import dask
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, WorkerPlugin

import keyseat
from dask_support import (
    KINDS,
    computed,
    expected,
    frame,
    local_cluster,
    no_broadcast,
    partitions,
    rows,
    side,
    steps,
    write,
)

LEFT, RIGHT = side(0, 900, "int32"), side(1, 600)
# As docs/dask.md advises. With Dask's defaults, only a timer keeps such a worker under its limit.
SMALL_WORKERS = {
    "distributed.worker.memory.target": 0.05,
    "distributed.worker.transfer.message-bytes-limit": "10MB",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("workers")) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=120)
    with cluster.as_current():
        yield cluster


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    return write(root / "left", LEFT), write(root / "right", RIGHT)


@pytest.mark.parametrize("how", KINDS)
def test_shuffles_int32_against_int64_with_null_keys(client, folders, how):
    with no_broadcast():
        merged = keyseat.dask.merge(*folders, "k", how, npartitions=3)
    assert (merged.npartitions, steps(merged)["broadcast"]) == (3, 0)
    assert list(merged.columns) == keyseat.join(LEFT, RIGHT, "k", how).column_names
    assert rows(computed(merged)) == expected(LEFT, RIGHT, how)


@pytest.mark.parametrize("how", ["inner", "left", "right", "semi", "anti"])
def test_broadcasts(client, folders, how):
    merged = keyseat.dask.merge(*folders, "k", how, npartitions=4)
    assert (steps(merged)["broadcast"], steps(merged)["partition"]) == (1, 0)
    assert rows(computed(merged)) == expected(LEFT, RIGHT, how)


def test_sorts(client, folders):
    table = computed(keyseat.dask.merge(*folders, "k", "left", npartitions=4, sort=True))
    assert rows(table) == expected(LEFT, RIGHT, "left")
    assert table["k"] == table["k"].sort()


def test_takes_frames_that_are_persisted_or_shuffled(client):
    left, right = frame(LEFT, 3).persist(), frame(RIGHT, 2).shuffle("id")
    merged = keyseat.dask.merge(left, right, "k", "full")
    assert rows(computed(merged)) == expected(LEFT, RIGHT, "full")
    assert merged["id_right"].count().compute() == merged["text1"].count().compute() > len(RIGHT)


def test_a_hot_key_leaves_most_partitions_empty(client):
    left = pa.table({"k": [5] * 20_000 + [6], "id": range(20_001)})
    right = pa.table({"k": [5, 5, 5, 7], "id": range(4)})
    for sort in (False, True):
        merged = keyseat.dask.merge(frame(left, 2), frame(right, 2), "k", "inner", 6, sort)
        parts = partitions(merged)
        assert sorted(map(len, parts)) == [0] * 5 + [60_000]
        assert rows(pa.concat_tables(parts)) == expected(left, right, "inner")


def test_sums_the_profiles_of_the_workers(client, folders):
    totals = []
    for runs in (1, 2):
        with keyseat.dask.profile() as profile:
            for run in range(runs):
                with no_broadcast():  # Other partitions, so that no task's result is still there.
                    merged = keyseat.dask.merge(*folders, "k", npartitions=2 * runs + run)
                merged.compute()
        assert {"cpu_decode", "cpu_hash", "cpu_join"} <= {entry.plugin for entry in profile.entries}
        totals.append(sum(entry.rows for entry in profile.entries if entry.plugin == "cpu_decode"))
    assert totals[1] == 2 * totals[0] > len(LEFT) + len(RIGHT)
    assert str(profile).split()[:3] == ["share", "total", "calls"]


AGGREGATES = {"n": "count(*)", "s": "sum(id)", "d": "count(distinct id % 2)", "t": "max(text0)"}


def expected_groups():
    with duckdb.connect() as database:
        database.register("l", LEFT)
        query = f"SELECT k, {', '.join(AGGREGATES.values())} FROM l WHERE id > 9 GROUP BY k"
        return Counter(database.sql(query).fetchall())


def grouped(source, npartitions=None, partition_bytes=1):
    with dask.config.set({"keyseat.partition-bytes": partition_bytes}):
        return keyseat.dask.group_by(source, "k", AGGREGATES, "id > 9", npartitions=npartitions)


@pytest.mark.parametrize("npartitions", [1, 3], ids=["tree", "shuffle"])
def test_groups_files_and_frames(client, folders, npartitions):
    for source in (folders[0], frame(LEFT, 3)):
        with keyseat.dask.profile() as profile:
            assert rows(computed(grouped(source, npartitions))) == expected_groups()
        assert {"group", "aggregate"} <= {entry.operation for entry in profile.entries}


def test_a_persisted_frame_is_sampled_on_its_own_cluster(cluster):
    source = cluster.persist(frame(LEFT, 16))
    for partition_bytes, is_tree in ((10**6, True), (20_000, False)):
        groups = grouped(source, None, partition_bytes)
        result = cluster.compute(groups).result()
        assert (groups.npartitions == 1) == is_tree
        assert rows(pa.Table.from_pandas(result, preserve_index=False)) == expected_groups()


def test_an_asynchronous_client_takes_no_sample(cluster):
    async def group():
        async with Client(cluster.scheduler.address, asynchronous=True) as client:
            return await client.compute(grouped(frame(LEFT, 16)))

    result = asyncio.run(group())
    assert rows(pa.Table.from_pandas(result, preserve_index=False)) == expected_groups()


class DieOnce(WorkerPlugin):
    """The first worker to finish two tasks of a step kills itself."""

    def __init__(self, step, marker):
        self.step, self.marker, self.finished = step, marker, 0

    def transition(self, key, start, finish, **_):
        self.finished += (start, finish) == ("executing", "memory") and key[0].startswith(self.step)
        if self.finished == 2:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def computed_despite_a_death(client, result, step, folder):
    before = set(client.run(os.getpid).values())
    client.register_plugin(DieOnce(step, folder / "killed"), name="die-once")
    table = computed(result)
    client.wait_for_workers(2, timeout=120)
    client.unregister_worker_plugin("die-once")
    assert len(before - set(client.run(os.getpid).values())) == 1
    return table


@pytest.mark.parametrize("step", ["partition-range", pytest.param("join", marks=pytest.mark.slow)])
def test_is_whole_after_a_worker_is_killed(client, folders, tmp_path, step):
    merged = keyseat.dask.merge(*folders, "k", "full", npartitions=6, sort=True)
    table = computed_despite_a_death(client, merged, step, tmp_path)
    assert rows(table) == expected(LEFT, RIGHT, "full")


@pytest.mark.parametrize(
    ("npartitions", "step"), [(6, "group"), pytest.param(1, "states", marks=pytest.mark.slow)]
)
def test_no_row_counts_twice_after_a_worker_is_killed(client, folders, tmp_path, npartitions, step):
    table = computed_despite_a_death(client, grouped(folders[0], npartitions), step, tmp_path)
    assert rows(table) == expected_groups()


def test_workers_load_the_plugins_of_the_client(client, build_folder, tmp_path):
    """In a client of its own, since a plugin is never unloaded."""
    program = Path(__file__).with_name("dask_plugin_client.py")
    plugins = build_folder / "tests" / "check"
    command = [sys.executable, program, client.scheduler.address, plugins, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_the_demo_prints_the_profile(client, repository, tmp_path):
    demo = repository / "hosts" / "examples" / "dask_demo.py"
    options = ["--scale=0.001", f"--data={tmp_path}", f"--scheduler={client.scheduler.address}"]
    output = subprocess.check_output([sys.executable, demo, *options], text=True)
    for text in ("cpu_decode", "cpu_join", "cpu_copy", "DuckDB agrees: 6,005"):
        assert text in output


def spilled_bytes(dask_worker):
    return dask_worker.data.cumulative_metrics.get(("disk-write", "bytes"), 0)


@pytest.mark.slow
def test_inputs_larger_than_the_workers_memory(tmp_path):
    limit, files, length = 550_000_000, 36, 1 << 18
    rng = np.random.default_rng(6)
    for name in ("left", "right"):
        (tmp_path / name).mkdir()
        for number, keys in enumerate(np.split(rng.permutation(files * length), files)):
            table = pa.table({"k": keys} | {f"{name}{n}": keys + n for n in range(7)})
            path = tmp_path / name / f"{number}.parquet"
            pq.write_table(
                table, path, row_group_size=length // 2, use_dictionary=False, compression="none"
            )
    assert 2 * files * table.nbytes > 2 * limit

    def summary(part):
        return np.array([len(part), part.k.sum(), (part.right6 - part.left0).sum()])

    with (
        dask.config.set(SMALL_WORKERS),
        local_cluster(tmp_path, limit) as client,
        client.as_current(),
    ):
        workers = client.run(os.getpid)
        merged = keyseat.dask.merge(tmp_path / "left", tmp_path / "right", "k")
        totals = sum(dask.compute(*map(dask.delayed(summary), merged.to_delayed())))
        assert client.run(os.getpid) == workers
        assert sum(client.run(spilled_bytes).values()) > 0
    count = files * length
    assert list(totals) == [count, count * (count - 1) // 2, 6 * count]


@pytest.mark.slow
def test_the_benchmark_against_dask_dataframe_agrees_and_reports(repository):
    peers = [sys.executable, repository / "bench" / "peers", "merges"]
    command = [*peers, "--rows", "100", "1000", "--sort", "yes", "--repeats=1"]
    output = subprocess.check_output(command, text=True)
    assert output.count("| merge sorted ") == output.count("The bar for") == 2


@pytest.mark.slow
def test_the_benchmark_of_group_by_agrees_and_reports(repository):
    peers = [sys.executable, repository / "bench" / "peers", "dask_groups"]
    output = subprocess.check_output([*peers, "--rows=1000", "--repeats=1"], text=True)
    assert (output.count(" 1000 |"), output.count("The bar for")) == (8, 1)
