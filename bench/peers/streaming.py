"""Peak memory of streams from a Parquet file, and from files ten times its size, in Markdown.

Run it as `python bench/peers/streaming.py`. Exits with 1 if a peak grows by more than 20%.
"""

import os
import re
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 1 << 20
GROUP_ROWS = 1 << 18
MOST_GROWTH = 1.2
BUILT_ROWS = 1 << 17
STREAMS = ("scan", "join", "join and group-by")
# What is measured is a process that holds nothing but the stream. Every row has one match, and
# a larger file repeats the rows, so it has the same groups.
PROGRAM = """
import sys, keyseat
stream, path, built, threads = *sys.argv[1:4], int(sys.argv[4])
scan = keyseat.scan_parquet(path, threads=threads)
if "join" in stream:
    scan = scan.join(keyseat.read_parquet(built, threads=threads), "customer")
if "group-by" in stream:
    aggregates = {"rows": "count(*)", "total": "sum(price)"}
    groups = keyseat.group_by(scan, "name", aggregates, threads=threads)
else:
    n_rows = sum(map(len, scan))
status = open("/proc/self/status").read()  # before pyarrow is loaded
if "group-by" in stream:
    n_rows = sum(groups["rows"].to_arrow().to_pylist())
print(n_rows, status, sep="\\n")
"""


def _table(seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    keys = pa.array(rng.integers(0, 1 << 62, ROWS))
    return pa.table(
        {
            "key": keys,
            "customer": rng.integers(0, BUILT_ROWS, ROWS),
            "price": pa.array(rng.random(ROWS), mask=rng.random(ROWS) < 0.3),
            "city": pa.array([f"city number {i}" for i in range(500)]).take(
                rng.integers(0, 500, ROWS)
            ),
            "comment": keys.cast(pa.string()),
        }
    )


def _customers() -> pa.Table:
    names = [f"customer number {i}" for i in range(BUILT_ROWS)]
    return pa.table({"customer": np.arange(BUILT_ROWS), "name": names})


def _peak_mib(stream: str, path: Path, built: Path, n_rows: int, threads: int) -> float:
    arguments = [stream, os.fspath(path), os.fspath(built), str(threads)]
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *arguments], text=True)
    count, status = output.split("\n", 1)
    if int(count) != n_rows:
        sys.exit(f"streaming: the {stream} gave {count} rows, not {n_rows}")
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024


def main() -> int:
    table = _table(1)
    shapes = [(1, GROUP_ROWS), (10, GROUP_ROWS), (10, 10 * GROUP_ROWS)]
    first: dict[tuple[str, int], float] = {}
    worst = 0.0
    print("| stream | file, MB | rows a row group | threads | peak resident, MiB | growth |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path, built = Path(folder) / "stream.parquet", Path(folder) / "customers.parquet"
        pq.write_table(_customers(), built)
        for times, group_rows in shapes:
            pq.write_table(pa.concat_tables([table] * times), path, row_group_size=group_rows)
            shape = f"{path.stat().st_size / 1e6:.0f} | {group_rows:,}"
            for stream, threads in product(STREAMS, (1, 2)):
                peak = _peak_mib(stream, path, built, times * ROWS, threads)
                growth = peak / first.setdefault((stream, threads), peak)
                worst = max(worst, growth)
                print(f"| {stream} | {shape} | {threads} | {peak:.1f} | {growth:.2f} |")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
