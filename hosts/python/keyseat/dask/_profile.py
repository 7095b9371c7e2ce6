"""One profile for the work of all workers."""

import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from distributed import Client, Worker, WorkerPlugin

from keyseat._profile import ProfileEntry

_HEADINGS = (
    "share",
    "total",
    "calls",
    "mean",
    "min",
    "max",
    "rows",
    "operation",
    "kernel",
    "plugin",
)
_NUMERIC_COLUMNS = 7


def _time(nanoseconds: int) -> str:
    for unit, size in (("s", 10**9), ("ms", 10**6), ("us", 10**3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.2f} {unit}"
    return f"{nanoseconds} ns"


def _cells(entry: ProfileEntry, all_ns: int) -> tuple[str, ...]:
    times = map(_time, (entry.total_ns // entry.calls, entry.min_ns, entry.max_ns))
    share = f"{entry.total_ns / max(all_ns, 1):.1%}"
    return share, _time(entry.total_ns), str(entry.calls), *times, str(entry.rows), *entry[:3]


class ProfileSum:
    """Profiles added together, kernel by kernel. It reads and prints like `keyseat.Profile`."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, str], ProfileEntry] = {}

    def add(self, entries: Iterable[ProfileEntry]) -> None:
        for entry in entries:
            if earlier := self._entries.get(entry[:3]):
                entry = entry._replace(
                    calls=earlier.calls + entry.calls,
                    rows=earlier.rows + entry.rows,
                    total_ns=earlier.total_ns + entry.total_ns,
                    min_ns=min(earlier.min_ns, entry.min_ns),
                    max_ns=max(earlier.max_ns, entry.max_ns),
                )
            self._entries[entry[:3]] = entry

    @property
    def entries(self) -> list[ProfileEntry]:
        return list(self._entries.values())

    def __str__(self) -> str:
        entries = sorted(self.entries, key=lambda entry: -entry.total_ns)
        all_ns = sum(entry.total_ns for entry in entries)
        rows = [_HEADINGS, *(_cells(entry, all_ns) for entry in entries)]
        columns = []
        for number, cells in enumerate(zip(*rows, strict=True)):
            align = str.rjust if number < _NUMERIC_COLUMNS else str.ljust
            columns.append([align(cell, max(map(len, cells))) for cell in cells])
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    __repr__ = __str__


_lock = threading.Lock()
_open_sums: dict[str, ProfileSum] = {}  # of this process, by the name of their `with` block


def is_profiling() -> bool:
    return bool(_open_sums)


def record(entries: list[ProfileEntry]) -> None:
    with _lock:
        for total in _open_sums.values():
            total.add(entries)


def _start(name: str) -> None:
    with _lock:
        _open_sums.setdefault(name, ProfileSum())


def _finish(name: str) -> list[ProfileEntry]:
    """Workers may share a process, and then only the first that is asked gives its entries."""
    with _lock:
        return _open_sums.pop(name, ProfileSum()).entries


class _Collector(WorkerPlugin):  # type: ignore[misc]
    """Lets the scheduler start the profile on workers that join later too."""

    def __init__(self, name: str) -> None:
        self.name = name

    def setup(self, worker: Worker) -> None:
        _start(self.name)

    def teardown(self, worker: Worker) -> None:
        _finish(self.name)


def _any_client() -> Client | None:
    try:
        client: Client = Client.current()
    except ValueError:
        return None
    return client


def is_asynchronous() -> bool:
    """Whether the current client's calls must be awaited."""
    client = _any_client()
    return client is not None and bool(client.asynchronous)


def current_client() -> Client | None:
    return None if is_asynchronous() else _any_client()


@contextmanager
def profile(client: Client | None = None) -> Iterator[ProfileSum]:
    """Sums the kernels of every task that runs during the `with` block, when the block ends.

    It covers this process and the workers of `client`, by default the current one.
    """
    client = client or current_client()
    name = f"keyseat-profile-{uuid.uuid4().hex}"
    total = ProfileSum()
    if client:
        client.register_plugin(_Collector(name))
    _start(name)
    try:
        yield total
        if client:
            for entries in client.run(_finish, name).values():
                total.add(entries)
    finally:
        total.add(_finish(name))
        if client and client.status == "running":
            client.unregister_worker_plugin(name)
