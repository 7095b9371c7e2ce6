"""How large partitions should be, for the cluster that there is when a plan is made."""

import math
from typing import NamedTuple

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from keyseat._error import Error
from keyseat.dask._profile import current_client

_LEAST_PARTITION_BYTES = 8 << 20  # Below this, tasks cost more than their threads gain.
_MOST_PARTITION_BYTES = 128 << 20
_BROADCAST_BYTES = 16 << 20
# A join holds both sides twice, a hash table and its result, in the fifth of a worker's memory that
# lies between where Dask starts to spill and where it pauses.
_MEMORY_SHARE = 1 / 32


class Sizing(NamedTuple):
    threads: int
    least_bytes: float  # of a partition
    most_bytes: float
    broadcast_bytes: int

    def partition_bytes(self, size: float) -> float:
        """For an input of this size, to give each thread a partition."""
        return min(max(size / self.threads, self.least_bytes), self.most_bytes)

    def count(self, size: float) -> int:
        """The number of those partitions."""
        for_threads = min(self.threads, math.ceil(size / self.least_bytes))
        return max(1, for_threads, math.ceil(size / self.most_bytes))


def _setting(name: str, least: int) -> int | None:
    value = dask.config.get(name, None)
    if value is None:
        return None
    try:
        size = int(parse_bytes(value))
    except (ValueError, AttributeError):
        size = -1
    if size < least:
        raise Error(f"the Dask setting {name} must be a size of at least {least}, not {value!r}")
    return size


def choose() -> Sizing:
    client = current_client()
    workers = list(client.scheduler_info(n_workers=-1)["workers"].values()) if client else []
    threads = sum(worker["nthreads"] for worker in workers) or CPU_COUNT
    shares = [
        w["memory_limit"] / w["nthreads"] * _MEMORY_SHARE for w in workers if w["memory_limit"]
    ]
    most = min([_MOST_PARTITION_BYTES, *shares])
    partition = _setting("keyseat.partition-bytes", 1)
    broadcast = _setting("keyseat.broadcast-bytes", 0)
    return Sizing(
        threads,
        partition or _LEAST_PARTITION_BYTES,
        partition or most,
        int(min(_BROADCAST_BYTES, most)) if broadcast is None else broadcast,
    )
