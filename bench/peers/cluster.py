"""The Dask cluster that Keyseat and dask.dataframe share: two worker processes of one thread."""

import gc
import logging
import sys
import time
from collections.abc import Callable
from functools import cache

import dask.dataframe as dd
from distributed import Client, LocalCluster, wait

from harness import services

WORKERS = 2
LEAST_PARTITIONS = 4
PARTITION_ROWS = 2_500_000


@cache
def client() -> Client:
    cluster = LocalCluster(
        n_workers=WORKERS,
        silence_logs=logging.ERROR,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    return services.enter_context(Client(services.enter_context(cluster)))


def partition_count(rows: int) -> int:
    return max(LEAST_PARTITIONS, rows // PARTITION_ROWS)


def persisted(plan: Callable[[], dd.DataFrame]) -> dd.DataFrame:
    result = plan().persist()
    wait(result)
    return result


def task_count() -> int:
    return len(client().cluster.scheduler.tasks)


def wait_for_release(tasks: int) -> None:
    """Until the cluster holds no more than `tasks`, so that no run finds another's results."""
    deadline = time.monotonic() + 30
    while task_count() > tasks:
        if time.monotonic() > deadline:
            sys.exit("peers: the cluster still holds the result of an earlier run")
        gc.collect()
        time.sleep(0.02)
